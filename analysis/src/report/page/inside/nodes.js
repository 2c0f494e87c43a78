// A superkernel's nodes over all its launches, and how each grew in one of them.

/** @import { Column } from "skprof/base/types.js" */
/** @import { Launch, NodeRow, Superkernel } from "skprof/answers.js" */
import { operator } from "skprof/base/colours.js";
import { numberColumn, secondLine, shareColumn, textColumn, timeColumn, wideColumn } from "skprof/base/columns.js";
import { el, note, subheading } from "skprof/base/dom.js";
import { KINDS, count, signed, time } from "skprof/base/format.js";
import { Table } from "skprof/base/table.js";

/** Some core must end last. One that does so in fewer launches than this is not named. */
const TELLING_SHARE = 0.25;

/**
 * What a node, and the wait before it, took beyond those of the typical launch.
 * @param {Launch} launch
 * @param {Launch} typical
 * @param {number} id
 */
export function growthOf(launch, typical, id) {
  const [own, usual] = [launch, typical].map(({ nodes }) => nodes.find((node) => node.id === id));
  return own && usual && { nodeNs: own.duration_ns - usual.duration_ns, waitNs: own.wait_ns - usual.wait_ns };
}

/** @param {NodeRow} node */
const worseSide = ({ cube, vector }) => [cube, vector].filter((side) => !!side).sort((a, b) => b.imbalance - a.imbalance).at(0);

/** @param {NodeRow} node */
const blocks = ({ cube, vector }) => [cube, vector].flatMap((side, kind) => (side ? `${side.blocks} ${KINDS[kind]}` : [])).join(" + ");

/** @param {NodeRow} node */
function straggler(node) {
  const side = worseSide(node);
  if (!side || side.blocks < 2) return null;
  if (side.straggler_share < TELLING_SHARE) return el("span", { class: "soft" }, "varies");
  return [`core ${side.straggler}`, secondLine(`in ${Math.round(100 * side.straggler_share)}% of launches`)];
}

/** @param {NodeRow} node */
function name(node) {
  const hasShapes = node.inputs.length + node.outputs.length > 0;
  return [el("span", { title: node.name }, operator(node.operator)), secondLine(hasShapes && `${node.inputs.join(" ")} → ${node.outputs.join(" ")}`)];
}

/**
 * @param {Launch} typical
 * @param {Launch} other
 * @returns {Column<NodeRow>}
 */
function growthColumn(typical, other) {
  return {
    title: "Growth",
    help: "In the right launch against the left one",
    value(node) {
      const growth = growthOf(other, typical, node.id);
      return growth && growth.nodeNs + growth.waitNs;
    },
    show(node) {
      const growth = growthOf(other, typical, node.id);
      if (!growth) return "–";
      return [signed(time(growth.nodeNs)), growth.waitNs !== 0 && el("div", { class: "small" }, `wait before ${signed(time(growth.waitNs))}`)];
    },
  };
}

/**
 * @param {Superkernel} superkernel
 * @param {Launch | undefined} typical
 * @param {Launch | undefined} other
 * @param {number | null} marked A node's id.
 */
export function nodeTable({ nodes, all_nodes: all, total_ns: totalNs }, typical, other, marked) {
  if (nodes.length === 0) return null;
  const growth = typical && other && typical.id !== other.id && growthColumn(typical, other);
  const table = new Table("Nodes", nodes, [
    numberColumn("Node", (node) => node.id),
    wideColumn("Operator", (node) => node.operator, name),
    shareColumn(nodes, (node) => node.own_ns / (totalNs || 1)),
    timeColumn("p50", (node) => node.p50_ns),
    timeColumn("max", (node) => node.max_ns),
    timeColumn("Wait", (node) => node.wait.p50_ns, "Median time before it in which no node runs"),
    growth,
    nodes.some((node) => node.inner_wait_ns > 0)
      && timeColumn("Inner wait", (node) => node.inner_wait_ns / node.launches, "Mean time at its start in which it only waits for another node"),
    timeColumn("Overlap", (node) => node.overlap_ns / node.launches, "Mean time in which Cube and Vector run different nodes"),
    textColumn("Blocks", blocks),
    numberColumn("Imbalance", (node) => worseSide(node)?.imbalance, (ratio) => `${ratio.toFixed(2)}×`, "Longest block over mean block, on the worse kind of core"),
    { title: "Ends last", help: "The core that most often does", value: (node) => worseSide(node)?.straggler_share, show: straggler },
  ]);
  table.mark((node) => node.id === marked);
  return [
    subheading("Nodes, over all launches and ranks"),
    table.box,
    growth && note("Growth is of the right launch above, against the typical one on its left. The other columns cover all launches."),
    nodes.length < all && note(`These are the ${nodes.length} costliest of its ${count(all)} nodes.`),
  ];
}
