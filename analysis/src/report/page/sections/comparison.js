// Each superkernel against the base run, and its nodes.

/** @import { Child, Columns } from "skprof/base/types.js" */
/** @import { ComparedRow, Overview, Page, Unmatched, Verdicts } from "skprof/answers.js" */
import { ask, fillLater } from "skprof/base/ask.js";
import { operator, operatorsOf } from "skprof/base/colours.js";
import { modelColumn, numberColumn, secondLine, textColumn, wideColumn } from "skprof/base/columns.js";
import { el, empty, note, section, subheading, withCode } from "skprof/base/dom.js";
import { clip, count, prose, signed, time } from "skprof/base/format.js";
import { insidePlace, placeLink } from "skprof/base/links.js";
import { follow, numberOf } from "skprof/base/place.js";
import { Table, firstPage, searchBox, table } from "skprof/base/table.js";
import { changeColumns } from "skprof/sections/changes.js";

/** @param {ComparedRow} row */
function basis({ verdict, beyond_chance: isSure, base, new: after }) {
  const isDoubtful = ["regressed", "beneficial"].includes(verdict) && !isSure;
  return el("div", { class: "small" }, `${count(base.count)}/${count(after.count)} launches`, isDoubtful && el("div", {}, "may be chance"));
}

/**
 * @param {(row: ComparedRow) => Child} name
 * @returns {Columns<ComparedRow>}
 */
const rowColumns = (name) => [
  numberColumn("Rank", (row) => row.rank),
  modelColumn(),
  numberColumn("Id", (row) => row.id),
  wideColumn("Name", (row) => row.name, (row) => [name(row), secondLine(row.name !== row.family && row.name), secondLine(row.shapes)]),
  ...changeColumns(basis),
];

/** @param {ComparedRow} row */
function nodesOf({ nodes, all_nodes: all, id, rank, inside }) {
  if (nodes.length === 0) return null;
  return [
    el("div", { class: "bar part" },
      el("h3", {}, `Nodes of superkernel ${id ?? ""} on rank ${rank}, before and after`),
      inside && placeLink("Show its launches", insidePlace(inside))),
    table("Compared nodes", nodes, [
      numberColumn("Node", (node) => node.id),
      wideColumn("Operator", (node) => node.operator, (node) => operator(node.operator)),
      ...changeColumns(),
      numberColumn("Wait change", (node) => node.wait.change_ns, (ns) => signed(time(ns))),
    ]),
    nodes.length < all && note(`These are the ${nodes.length} of its ${count(all)} nodes that changed most.`),
  ];
}

/**
 * The row at a place in the table, from the pages that the table itself asks for.
 * @param {number} place
 */
async function rowAt(place) {
  let from = 0;
  for (;;) {
    /** @type {Page<ComparedRow>} */
    const { rows } = await ask("rows", { table: "compared", from });
    if (rows.length === 0 || place < from + rows.length) return rows.at(place - from);
    from += rows.length;
  }
}

/**
 * @param {HTMLElement} bar Where the search goes.
 * @param {AbortSignal} signal
 */
async function rows(bar, signal) {
  /** @type {Page<ComparedRow>} */
  const page = await firstPage("compared");
  /** @param {ComparedRow} row */
  const name = (row) => (row.inside ? placeLink(operatorsOf(row.operators), insidePlace(row.inside)) : operatorsOf(row.operators));
  /** @param {ComparedRow} row */
  const why = (row) => el("div", { class: "why" }, row.why && `${prose(row.why)}. `,
    row.nodes.length > 0 && placeLink("Nodes", { at: "compared-nodes", row: row.row }));
  const verdicts = new Table("Verdicts", page, [...rowColumns(name), textColumn("Why", (row) => row.why, why)],
    { words: (row) => `${row.family} ${row.verdict}` });
  bar.append(searchBox("Search the comparison", "find-row", (text) => verdicts.search(text), signal));

  const nodes = el("div", { id: "compared-nodes", class: "stack", tabindex: -1 });
  follow(["row"], () => {
    verdicts.mark((row) => row.row === numberOf("row"));
    fillLater(nodes, rowAt(numberOf("row") ?? 0).then((row) => row && nodesOf(row)));
  }, signal);
  return [verdicts.box, nodes];
}

/** @param {Page<ComparedRow>} page */
const pooled = (page) => table("Layers together", page, rowColumns((row) => operatorsOf(row.operators)));

/** @param {Page<Unmatched>} page */
const unmatched = (page) => table("Not matched", page, [
  textColumn("Only in", (row) => row.side),
  numberColumn("Rank", (row) => row.rank),
  modelColumn(),
  wideColumn("Name", (row) => clip(row.name, 160)),
  wideColumn("Reason", (row) => row.reason, (row) => withCode(row.reason)),
]);

/**
 * @param {Overview} overview
 * @param {Verdicts} verdicts
 * @param {AbortSignal} signal
 */
export function comparison({ level }, { totals }, signal) {
  const controls = el("span");
  return section({ id: "comparison", title: `Each ${level} against the base`, listedAs: "Comparison", controls },
    note("Medians before and after, and the change's 99% interval. By CANN's rule a change counts if it is 1 µs or more and beyond",
      " the noise of both runs, and a verdict needs 4 launches on each side, or 3 that agree."),
    totals.rows > 0 ? fillLater(el("div", { class: "stack" }), rows(controls, signal)) : empty(`No ${level} of the two runs matches.`),
    totals.pooled > 0 && [subheading("Layers together, where one alone ran too rarely"), fillLater(el("div"), firstPage("pooled").then(pooled))],
    totals.unmatched > 0 && [subheading("Not matched"), fillLater(el("div"), firstPage("unmatched").then(unmatched))]);
}
