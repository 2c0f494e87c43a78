// Where the launch time goes: by family, superkernel, operator or host range; and each model's steps.

/** @import { Column, Columns } from "skprof/base/types.js" */
/** @import { FamilyRow, Model, Overview, Page, RangeRow, ShareRow, SuperkernelRow } from "skprof/answers.js" */
import { fillLater } from "skprof/base/ask.js";
import { operator, operatorsOf } from "skprof/base/colours.js";
import { modelColumn, numberColumn, percentileColumns, secondLine, shareColumn, timeColumn, wideColumn } from "skprof/base/columns.js";
import { button, el, note, section, svg } from "skprof/base/dom.js";
import { capital, count, largest, launches, lines, time } from "skprof/base/format.js";
import { insidePlace, placeLink } from "skprof/base/links.js";
import { follow, go, placeOf } from "skprof/base/place.js";
import { Table, firstPage, searchBox } from "skprof/base/table.js";
import { counterText, pipesOf } from "skprof/inside/counters.js";

/** @param {FamilyRow} family */
function histogram({ histogram: { from_ns: fromNs, to_ns: toNs, bins, beyond }, count: all, p50_ns: p50Ns, max_ns: maxNs }) {
  if (all === 0) return null;
  const most = largest([...bins, beyond]);
  /** @type {(number: number, x: number, kind: string) => SVGElement | false} */
  const bar = (number, x, kind) => {
    const height = Math.max(2, 20 * Math.sqrt(number / most));
    return number > 0 && svg("rect", { class: kind, x, width: 3, y: 21 - height, height });
  };
  const text = lines(`The axis runs from ${time(fromNs)} to ${time(toNs)}`, beyond > 0 && `${count(beyond)} beyond, up to ${time(maxNs)}`);
  const reach = p50Ns ? toNs / p50Ns - 1 : 0;
  return svg("svg", { width: 166, height: 22, role: "img", "aria-label": text, tip: () => text },
    svg("line", { class: "grid", x1: 0, x2: 96, y1: 21.5, y2: 21.5 }),
    bins.map((number, at) => bar(number, 4 * at, "count")),
    bar(beyond, 102, "lost"),
    svg("text", { x: 110, y: 16 }, reach < 1 ? `±${Math.round(100 * reach)}%` : `to ${Math.round(reach + 1)}×`));
}

/**
 * @param {ShareRow[]} rows
 * @returns {Columns<ShareRow>}
 */
function shareColumns(rows) {
  /** @param {ShareRow} row */
  const busiest = (row) => pipesOf(row.counters).at(0);
  /** @type {Column<ShareRow>} */
  const pipe = {
    title: "Busiest pipe",
    help: "The share of the core's cycles in which it was busy",
    value: (row) => busiest(row)?.[1],
    show: (row) => counterText(pipesOf(row.counters).slice(0, 1)),
  };
  return [
    shareColumn(rows, (row) => row.share),
    timeColumn("Total", (row) => row.total_ns),
    numberColumn("Count", (row) => row.count, count),
    ...percentileColumns(),
    rows.some(busiest) && pipe,
  ];
}

/** @param {Page<FamilyRow>} page */
function families(page) {
  /** @param {FamilyRow} row */
  const name = (row) => (row.inside ? placeLink(operatorsOf(row.operators), insidePlace(row.inside)) : operatorsOf(row.operators));
  return new Table("Families", page, [
    wideColumn("Family", (row) => row.name, name),
    ...shareColumns(page.rows),
    { title: "Distribution around p50", text: true, show: histogram },
  ], { sortedBy: "Share", words: (row) => `${row.name} ${row.id}` });
}

/** @param {Page<SuperkernelRow>} page */
function superkernels(page) {
  /** @param {SuperkernelRow} row */
  const name = (row) => [
    placeLink(operatorsOf(row.operators), insidePlace({ sk: row.sk })), row.setup && el("span", { class: "tag" }, "set-up"), secondLine(row.shapes),
  ];
  return new Table("Superkernels", page, [
    numberColumn("Id", (row) => row.id),
    modelColumn(),
    wideColumn("Operators", (row) => row.operators.join(), name),
    ...shareColumns(page.rows),
  ], { sortedBy: "Share", words: (row) => `${row.name} ${row.family} ${row.operators.map(([it]) => it).join("+")}` });
}

/** @param {Page<ShareRow>} page */
function operators(page) {
  return new Table("Operators", page, [
    wideColumn("Operator", (row) => row.name, (row) => operator(row.name)),
    ...shareColumns(page.rows),
  ], { sortedBy: "Share" });
}

/** @param {Page<RangeRow>} page */
function ranges(page) {
  return new Table("Host ranges", page, [
    wideColumn("Launches in the range", (row) => row.name),
    ...shareColumns(page.rows),
    numberColumn("Opened", (row) => row.host?.count, count, "How often the range itself was open"),
    timeColumn("Open for, p50", (row) => row.host?.p50_ns, "The range's own time, on the host"),
  ], { sortedBy: "Share" });
}

/**
 * @param {Page<Model>} page
 * @param {Overview} overview
 */
function steps(page, { level }) {
  /** @type {(part: keyof Model["budget"]) => (model: Model) => number | null} */
  const mean = (part) => (model) => (model.whole_steps > 0 ? model.budget[part] / model.whole_steps : null);
  /** @param {Model} model */
  const leftOut = (model) => model.longest_left_out && `${count(model.left_out_steps)}, up to ${time(model.longest_left_out.duration_ns)}`;
  const rest = level === "kernel" ? ["Idle", "No task runs"] : ["Unseen", "Idle, or in kernels that were not fused"];
  return new Table("Steps", page, [
    modelColumn(),
    numberColumn("Steps", (model) => model.steps, count),
    timeColumn("p50", (model) => model.p50_ns),
    timeColumn("max", (model) => model.max_ns),
    timeColumn("Period p50", (model) => model.period.p50_ns, "From the end of the step before to its own end"),
    timeColumn("Compute", mean("compute_ns"), "In the mean step: anything but a collective runs"),
    timeColumn("Communication", mean("communication_ns"), "Only collectives run"),
    timeColumn(rest[0], mean("unseen_ns"), rest[1]),
    page.rows.some(leftOut) && { title: "Not whole", help: "Steps that are left out", show: leftOut },
  ]);
}

/**
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
export function shares(overview, signal) {
  const { level, totals, setup } = overview;
  const views = [
    { name: "families", title: "Families", make: families },
    { name: "superkernels", title: `${capital(level)}s`, make: superkernels },
    { name: "operators", title: "Operators", make: operators },
    totals.ranges > 0 && { name: "ranges", title: "Host ranges", make: ranges },
    totals.models > 0 && { name: "models", title: "Steps", make: steps },
  ].filter((view) => !!view);
  const tabs = views.map(({ name, title }) => button(title, () => go({ table: name })));
  const holder = el("div");
  /** @type {Promise<Table<any>> | undefined} */
  let shown;
  /** @param {string} text */
  const search = (text) => void shown?.then((it) => it.search(text), () => {});
  const field = searchBox("Search the table", "find", search, signal);
  follow(["table"], () => {
    const view = views.find(({ name }) => name === placeOf("table")) ?? views[0];
    tabs.forEach((tab, at) => tab.setAttribute("aria-pressed", String(views[at] === view)));
    shown = firstPage(view.name).then((page) => view.make(page, overview));
    search(field.value);
    fillLater(holder, shown.then((it) => it.box));
  }, signal);

  const basis = overview.shares_from_whole_steps ? "the launch time in whole steps" : "all launch time";
  return section({ id: "shares", title: "Where the launch time goes", listedAs: "Shares", controls: [tabs, field] },
    holder,
    note(`A family is the ${level}s with the same operators. Shares are of ${basis}; ranges nest.`,
      setup && ` Set-up has no share: ${launches(setup.launches)}, ${time(setup.total_ns)}.`,
      overview.estimated && " Percentiles are within 0.1%."));
}
