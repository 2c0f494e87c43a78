// The verdict on the step against a base run, and the parts that explain it.

/** @import { AlikeChanges, Change, Overview, Page, StepChange, Verdicts } from "skprof/answers.js" */
import { fillLater } from "skprof/base/ask.js";
import { operatorsOf } from "skprof/base/colours.js";
import { numberColumn, textColumn, timeColumn, wideColumn } from "skprof/base/columns.js";
import { el, note, section, subheading, withCode } from "skprof/base/dom.js";
import { capital, clip, clipStart, count, counted } from "skprof/base/format.js";
import { insidePlace, placeLink } from "skprof/base/links.js";
import { firstPage, table } from "skprof/base/table.js";
import { MEASURES, changeColumns, changeText, verdictTag } from "skprof/sections/changes.js";

/** @type {<T>(base: T, after: T) => string} */
const oneOrBoth = (base, after) => (base === after ? String(after) : `${base} → ${after}`);

/**
 * A model's judged time, its worst rank, and the time that is only shown.
 * @param {StepChange} step
 * @returns {(Change & { model: string, label: string })[]}
 */
function stepLines(step) {
  const model = clip(oneOrBoth(step.base_model, step.model), 48);
  const other = step.judged === "period" ? "step_time" : "period";
  const worst = step.worst_rank;
  return [
    { ...step[step.judged], model, label: MEASURES[step.judged] },
    ...(worst ? [{ ...worst, model, label: `worst rank ${oneOrBoth(worst.base_rank, worst.rank)}` }] : []),
    { ...step[other], model, label: `${MEASURES[other]}, not judged` },
  ];
}

/** @param {StepChange[]} steps */
function stepTable(steps) {
  return table("Compared steps", steps.flatMap(stepLines), [
    textColumn("Model", (line) => line.model),
    textColumn("Time", (line) => line.label),
    ...changeColumns(),
    timeColumn("p90 before", (line) => line.base.p90_ns),
    timeColumn("p90 after", (line) => line.new.p90_ns),
    { title: "Steps", show: (line) => `${count(line.base.count)}/${count(line.new.count)}` },
  ]);
}

/**
 * Layers repeat, so what is said of many superkernels of a family is said once.
 * @param {string} title
 * @param {string} name The table's.
 */
function alikeChanges(title, name) {
  /** @param {Page<AlikeChanges>} page */
  const draw = (page) => table(title, page, [
    textColumn("Part", (row) => row.part, (row) => (row.inside ? placeLink(clip(row.part, 60), insidePlace(row.inside)) : clip(row.part, 60))),
    { title: "Change in each", value: (row) => row.change_ns, show: (row) => changeText(row.change_ns, row.base_ns) },
    numberColumn("Places", (row) => row.rows, count, "The superkernels, on all ranks, of which this is said"),
    wideColumn("Family", (row) => row.operators.join(), (row) => operatorsOf(row.operators)),
  ]);
  return [subheading(title), fillLater(el("div", { class: "short" }), firstPage(name).then(draw))];
}

/**
 * @param {Overview} overview
 * @param {Verdicts} verdicts
 */
export function verdict({ level, filter, inputs, ranks, sweep }, { headline, base_path: basePath, base, new: after, steps, reasons, cautions, counts, totals }) {
  const tone = headline.hides_longer_period ? "warn" : headline.verdict;
  const regressed = counts.find(([it]) => it === "regressed")?.[1] ?? 0;
  const parts = ranks.length > 1 ? `some ${level}s` : counted(regressed, level);
  const title = el("span", { class: "headline" }, el("span", { class: tone }, headline.text),
    headline.verdict !== "regressed" && regressed > 0 && el("span", { class: "warn" }, `; ${parts} regressed`));
  const controls = note(el("code", { title: inputs }, clipStart(inputs, 48)), " against the base ",
    el("code", { id: "base", title: basePath }, clipStart(basePath, 48)));
  const tags = counts.filter(([, number]) => number > 0).map(([it, number]) => verdictTag(it, `${count(number)} ${it.replace("_", " ")}`));
  const incomplete = [!base.complete && "base", !after.complete && "new"].filter(Boolean);
  return section({ id: "verdict", title, listedAs: "Verdict", controls },
    el("div", { class: "tags" }, placeLink(`${capital(level)}s`, { at: "comparison" }), tags,
      totals.unmatched > 0 && el("span", { class: "tag" }, `${count(totals.unmatched)} not matched`)),
    steps.length > 0 && stepTable(steps),
    reasons.map((text) => note(withCode(text))),
    [...cautions, ...incomplete.map((side) => `The ${side} run is not complete.`)].map((text) => el("p", { class: "note warn" }, withCode(text))),
    sweep?.variants.some((it) => it.runs > 1)
      && el("p", { class: "note warn" }, "This sets one run against one. The sweep above has repeats, so it can tell smaller changes."),
    filter && note("Of the filters, only ranks and devices apply to the comparison."),
    totals.causes > 0 && alikeChanges("What explains the changes", "causes"),
    totals.changed_nodes > 0 && alikeChanges("Nodes that changed where the whole launch did not", "changed_nodes"));
}
