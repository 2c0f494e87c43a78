// One launch, core by time.

/** @import { Attributes } from "skprof/base/types.js" */
/** @import { Launch, LaunchNode, Target } from "skprof/answers.js" */
import { fitted, labelWidth, timeAxis } from "skprof/base/axis.js";
import { colourOf } from "skprof/base/colours.js";
import { svg } from "skprof/base/dom.js";
import { KINDS, ascendingSet, clamp, counted, lines, signed, time } from "skprof/base/format.js";
import { growthOf } from "skprof/inside/nodes.js";

export const [LEFT, RIGHT] = [62, 22];
const [LANE_HEIGHT, MOST_LANES, CORES_HEIGHT] = [20, 6, 300];
/** A straggler is named from this imbalance on. */
const NOTABLE_IMBALANCE = 1.1;

/**
 * @typedef {object} Scene
 * @property {Launch} launch
 * @property {Launch} [typical] What its nodes' growth is measured from.
 * @property {number[]} rows The cores of each kind to make room for.
 * @property {Target} marks
 */

/** @type {(launch: Launch, kind: number) => number[]} */
export const coresOf = ({ records }, kind) => ascendingSet(records.filter((record) => record[1] === kind).map(([core]) => core));

/** @type {(x: number, y: number) => SVGElement} */
export const pointer = (x, y) => svg("path", { class: "mark inert", d: `M${x} ${y}l8 -4.5v9z` });

let hatchings = 0;

/** A pattern for waits, and the fill that uses it. */
export function hatching() {
  const id = `hatch${hatchings++}`;
  const size = { width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
  return { pattern: svg("pattern", { id, ...size }, svg("line", { class: "hatch", x1: 1, x2: 1, y1: 0, y2: 5 })), fill: `url(#${id})` };
}

/**
 * Where the nodes' bars and the cores' rows go.
 * @param {Scene} scene
 */
function layout({ launch, rows }) {
  /** @type {number[]} */
  const laneEnds = [];
  const laneTops = launch.nodes.map((node) => {
    const free = laneEnds.findIndex((end) => end <= node.start_ns);
    const lane = free >= 0 ? free : Math.min(laneEnds.length, MOST_LANES - 1);
    laneEnds[lane] = node.start_ns + node.duration_ns;
    return 2 + LANE_HEIGHT * lane;
  });
  const rowHeight = clamp(Math.floor(CORES_HEIGHT / (rows[0] + rows[1])), 3, 18);
  let y = 10 + LANE_HEIGHT * Math.max(1, laneEnds.length);
  const groups = KINDS.map((_, kind) => {
    const top = y;
    y += rows[kind] > 0 ? rows[kind] * rowHeight + 12 : 0;
    return { top, cores: coresOf(launch, kind) };
  });
  /** @type {(kind: number, core: number) => number} */
  const rowOf = (kind, core) => groups[kind].top + groups[kind].cores.indexOf(core) * rowHeight;
  return { laneTops, groups, rowHeight, thickness: rowHeight > 3 ? rowHeight - 1 : 2.4, rowOf, bottom: y - 8 };
}

/**
 * @param {Scene} scene
 * @param {[number, number]} view
 * @param {number} width
 */
function canvasOf(scene, [fromNs, toNs], width) {
  /** @param {number} ns */
  const x = (ns) => LEFT + ((width - LEFT - RIGHT) * (clamp(ns, fromNs, toNs) - fromNs)) / (toNs - fromNs);
  /** @type {(startNs: number, durationNs: number, more: Attributes) => SVGElement | false} */
  const bar = (startNs, durationNs, more) => startNs <= toNs && startNs + durationNs >= fromNs
    && svg("rect", { x: x(startNs), width: Math.max(0.75, x(startNs + durationNs) - x(startNs)), ...more });
  return { ...scene, ...layout(scene), x, bar, fromNs, toNs, width };
}

/** @typedef {ReturnType<typeof canvasOf>} Canvas */

/**
 * The records of the superkernel itself, and those of its nodes.
 * @param {Canvas} canvas
 */
function blocks({ launch, bar, rowOf, thickness }) {
  const nodes = new Map(launch.nodes.map((node) => [node.id, node]));
  const bars = launch.records.map(([core, kind, id, startNs, durationNs]) => {
    const node = nodes.get(id);
    const tip = () => lines(node?.operator ?? "Whole superkernel", `${KINDS[kind]} core ${core}`, `${time(durationNs)} from ${time(startNs)}`);
    const row = { y: rowOf(kind, core), height: thickness };
    if (!node) return { isOwn: true, shapes: bar(startNs, durationNs, { ...row, tip, class: "parent" }) };
    const side = [node.cube, node.vector][kind];
    const waitingNs = side ? Math.min(durationNs, side.start_ns + side.inner_wait_ns - startNs) : 0;
    const shapes = [
      bar(startNs, durationNs, { ...row, tip, class: "block", fill: colourOf(node.operator)[0] }),
      waitingNs > 0 && bar(startNs, waitingNs, { ...row, class: "veil inert" }),
    ];
    return { isOwn: false, shapes };
  });
  return [true, false].map((isOwn) => bars.filter((it) => it.isOwn === isOwn).map((it) => it.shapes));
}

/** @param {Canvas} canvas */
function waits({ launch, bar, x, bottom }) {
  const { pattern, fill } = hatching();
  return [pattern, launch.nodes.map((node) => {
    const startNs = node.start_ns - node.wait_ns;
    const room = x(node.start_ns) - x(startNs);
    const tip = () => lines(`Wait before ${node.operator}`, `${time(node.wait_ns)} in which no node runs`);
    const label = [`wait ${time(node.wait_ns)}`, time(node.wait_ns)].find((text) => 1.15 * labelWidth(text) < room);
    return room > 1.5 && [
      bar(startNs, node.wait_ns, { y: 24, height: bottom - 24, class: "wait", fill, tip }),
      label && svg("text", { class: "strong", x: x(startNs) + room / 2, y: 15, "text-anchor": "middle" }, label),
    ];
  })];
}

/**
 * @param {LaunchNode} node
 * @param {string | undefined} growth
 */
function describeNode(node, growth) {
  const sides = [node.cube, node.vector].map((side, kind) =>
    side && `${KINDS[kind]}: ${counted(side.blocks, "block")}, imbalance ${side.imbalance.toFixed(2)}, core ${side.straggler} ends last`);
  return lines(
    `Node ${node.id}: ${node.operator}`,
    `${time(node.duration_ns)} from ${time(node.start_ns)}, after a wait of ${time(node.wait_ns)}`,
    growth && `${growth} against the typical launch`,
    node.inner_wait_ns > 0 && `It waits for another node for its first ${time(node.inner_wait_ns)}`,
    ...sides);
}

/** @param {Canvas} canvas */
function envelopes({ launch, typical, marks, laneTops, bar, x }) {
  return launch.nodes.map((node, at) => {
    const [fill, ink] = colourOf(node.operator);
    const y = laneTops[at];
    const grown = typical && growthOf(launch, typical, node.id);
    const growth = grown && signed(time(grown.nodeNs));
    const room = x(node.start_ns + node.duration_ns) - x(node.start_ns) - 8;
    const withGrowth = `${node.operator} ${growth}`;
    const label = growth && labelWidth(withGrowth) <= room ? withGrowth : fitted(node.operator, room);
    const kind = node.id === marks.node ? "node marked" : "node";
    return [
      bar(node.start_ns, node.duration_ns, { y, height: LANE_HEIGHT - 2, class: kind, fill, rx: 3, tip: () => describeNode(node, growth) }),
      label && svg("text", { class: "node-name", x: x(node.start_ns) + 5, y: y + 13, style: `fill:${ink}` }, label),
    ];
  });
}

/** @param {Canvas} canvas */
function stragglers({ launch, x, rowOf, thickness, fromNs, toNs, width }) {
  return launch.nodes.map((node) => [node.cube, node.vector].map((side, kind) => {
    if (!side || side.blocks < 2 || side.straggler === null) return null;
    const endNs = side.start_ns + side.duration_ns;
    if (endNs < fromNs || endNs > toNs) return null;
    const y = rowOf(kind, side.straggler) + thickness / 2;
    const isNamed = side.imbalance >= NOTABLE_IMBALANCE && x(endNs) - x(side.start_ns) > 40;
    const place = x(endNs) + 64 < width ? { x: x(endNs) + 11, y: y + 4 } : { x: x(endNs) + 8, y: y + 16, "text-anchor": "end" };
    return [pointer(x(endNs), y), isNamed && svg("text", { class: "strong halo", ...place }, `core ${side.straggler}`)];
  }));
}

/** @param {Canvas} canvas */
function rowLabels({ groups, rowHeight, marks, rowOf, width }) {
  return groups.map(({ top, cores }, kind) => cores.length > 0 && [
    svg("text", { class: "strong", x: 0, y: top + 10 }, KINDS[kind]),
    cores.length * rowHeight > 24 && svg("text", { x: 0, y: top + 24 }, counted(cores.length, "core")),
    typeof marks.core === "number" && cores.includes(marks.core) && svg("rect", {
      class: "chosen inert", "data-core": marks.core, x: LEFT - 2, width: width - LEFT - RIGHT + 4, y: rowOf(kind, marks.core) - 1, height: rowHeight + 1,
    }),
  ]);
}

/**
 * @param {Scene} scene
 * @param {[number, number]} view The times that the axis spans.
 * @param {number} width
 */
export function drawLaunch(scene, view, width) {
  const canvas = canvasOf(scene, view, width);
  const [own, ofNodes] = blocks(canvas);
  return svg("svg", { width, height: canvas.bottom + 20, role: "img", "aria-label": `Cores by time in launch ${scene.launch.id}` },
    svg("g", { class: "axis" }, timeAxis(view[0], view[1], canvas.x, 0, canvas.bottom)),
    svg("text", { class: "strong", x: 0, y: 15 }, "Nodes"),
    own, waits(canvas), ofNodes, envelopes(canvas), rowLabels(canvas), stragglers(canvas));
}
