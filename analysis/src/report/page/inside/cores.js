// Block time by core and node.

/** @import { Chart, HeatRow, Superkernel } from "skprof/answers.js" */
import { fitted, labelWidth } from "skprof/base/axis.js";
import { colourOf, heatColour, heatLegend } from "skprof/base/colours.js";
import { chartBox, el, note, svg } from "skprof/base/dom.js";
import { KINDS, ascendingSet, count, largest, launches, lines, percent, signed, time } from "skprof/base/format.js";

/** A block this far from the mean one has the full colour. */
const REACH = 0.3;
const [TOP, ROW_HEIGHT, BETWEEN_KINDS] = [18, 20, 14];

/**
 * @param {HeatRow[]} heat
 * @param {number | null} markedCore
 * @param {number} width
 */
function draw(heat, markedCore, width) {
  const cells = heat.flatMap((row) => row.cells);
  const cores = KINDS.map((_, kind) => ascendingSet(cells.filter((cell) => cell[1] === kind).map(([core]) => core)));
  const left = Math.min(220, width / 3);
  const size = Math.min(40, (width - left - 2 * BETWEEN_KINDS) / (cores[0].length + cores[1].length));
  const starts = [left, cores[0].length > 0 ? left + size * cores[0].length + BETWEEN_KINDS : left];
  /** @type {(kind: number, core: number) => number} */
  const x = (kind, core) => starts[kind] + size * cores[kind].indexOf(core);
  const bottom = TOP + ROW_HEIGHT * heat.length;

  const rows = heat.map(({ node, operator, cells: own }, at) => {
    const y = TOP + ROW_HEIGHT * at;
    return [
      svg("rect", { x: 0, y: y + 4, width: 10, height: 10, rx: 2, fill: colourOf(operator)[0] }),
      svg("text", { class: "row-name", x: 15, y: y + 13 }, fitted(`${node} ${operator}`, left - 22)),
      own.map(([core, kind, ns, thousandths]) => svg("rect", {
        class: "cell", x: x(kind, core), y, width: Math.max(1, size - 1), height: ROW_HEIGHT - 1,
        style: `fill:${heatColour(thousandths / 1000, REACH)}`,
        tip: () => lines(`${KINDS[kind]} core ${core} in ${operator}`, `${time(ns)} a block, ${signed(percent(thousandths / 1000 - 1))} against the mean block`),
      })),
    ];
  });

  const every = Math.ceil((labelWidth(String(largest(cores.flat()))) + 8) / size);
  const columns = cores.map((list, kind) => {
    if (list.length === 0) return null;
    const markedAt = markedCore === null ? -1 : list.indexOf(markedCore);
    const phase = Math.max(0, markedAt) % every;
    /** @type {(core: number, at: number) => SVGElement | false} */
    const number = (core, at) => at % every === phase && svg("text", {
      class: at === markedAt ? "core-number strong" : "core-number", x: x(kind, core) + size / 2, y: bottom + 13, "text-anchor": "middle",
    }, core);
    return [
      svg("text", { class: "strong", x: starts[kind], y: 11 }, list.length * size > 80 ? `${KINDS[kind]} cores` : KINDS[kind]),
      list.map(number),
      markedAt >= 0 && svg("rect", { class: "chosen inert", x: starts[kind] + size * markedAt - 1, y: TOP - 1, width: size + 1, height: bottom - TOP + 1 }),
    ];
  });
  return svg("svg", { width, height: bottom + 17, role: "img", "aria-label": "Block time by core and node" }, rows, columns);
}

/**
 * @param {Superkernel} superkernel
 * @param {Chart} chart
 * @param {number | null} markedCore
 */
export function coreMap({ all_nodes: all }, { heat, heat_launches: sampled, rank }, markedCore) {
  return heat.length > 0 && el("div", { id: "cores", class: "stack" },
    el("h3", { class: "part" }, `Block time by core and node, on rank ${rank}`),
    chartBox((width) => draw(heat, markedCore, width)),
    heatLegend(REACH, `the node's mean block, in ${launches(sampled)} picked by chance`),
    heat.length < all && note(`These are the ${heat.length} costliest of its ${count(all)} nodes.`));
}
