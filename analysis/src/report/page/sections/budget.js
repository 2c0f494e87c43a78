// Where the mean step goes, and where fusion stops.

/** @import { AccountedModel, Overview, Page, Part, ScopeBreak } from "skprof/answers.js" */
import { fillLater } from "skprof/base/ask.js";
import { operatorsOf, swatch } from "skprof/base/colours.js";
import { modelColumn, numberColumn, shareColumn, textColumn, timeColumn, wideColumn } from "skprof/base/columns.js";
import { el, note, section, subheading, withCode } from "skprof/base/dom.js";
import { clip, count, largest, time } from "skprof/base/format.js";
import { insidePlace, placeLink } from "skprof/base/links.js";
import { firstPage, table } from "skprof/base/table.js";
import { UNTRIED } from "skprof/sections/findings.js";

/**
 * A model's mean step time, split three ways.
 * @param {Overview} overview
 * @param {AccountedModel} model
 */
export function budgetBar({ level }, { budget, account, whole_steps: steps, total_ns: totalNs }) {
  if (steps === 0) return null;
  const rest = level === "kernel" ? ["idle", "No task runs"] : ["unseen (unfused kernels, or idle)", "The ordinary profiler's table of the same run tells them apart"];
  const parts = [
    { name: "compute", help: "Anything but a collective runs", colour: "var(--accent)", ns: budget.compute_ns },
    { name: "communication", help: "Only collectives run", colour: "var(--good)", ns: budget.communication_ns },
    { name: rest[0], help: rest[1], colour: "var(--faint)", ns: budget.unseen_ns },
  ].filter((part) => part.ns > 0);
  const pauses = account?.parts.filter((part) => part.kind === "between_steps") ?? [];
  const pauseNs = pauses.reduce((sum, part) => sum + part.total_ns, 0) / (account?.steps ?? 1);
  return el("div", { id: "budget-bar" },
    el("h3", {}, "The mean step takes ", placeLink(time(totalNs / steps), { at: "budget" }, { title: "Show its parts" }),
      pauseNs > 0 && el("span", { class: "aside" }, `, after ${time(pauseNs)} between steps`)),
    el("div", { class: "split" }, parts.map((part) => el("i", { style: `flex:${part.ns / totalNs};background:${part.colour}` }))),
    el("div", { class: "legend" }, parts.map((part) =>
      el("span", { title: part.help }, swatch(part.colour), `${part.name} ${time(part.ns / steps)}`))));
}

/** @param {Part} part */
function partName({ words, operators, inside }) {
  const name = operators ? operatorsOf(operators) : clip(words, 160);
  return inside ? placeLink(name, insidePlace(inside)) : name;
}

/**
 * One network's models side by side.
 * @param {AccountedModel[]} models
 */
function account(models) {
  /** @typedef {{ part: Part, means: Map<AccountedModel, number> }} Line */
  /** @type {Map<string, Line>} */
  const byName = new Map();
  /** @param {AccountedModel} model */
  const meanOf = ({ account }) => (account ? account.total_ns / account.steps : 0);
  for (const model of models) {
    const { parts = [], steps = 1 } = model.account ?? {};
    for (const part of parts) {
      const name = `${part.kind} ${part.words}`;
      const line = byName.get(name) ?? { part, means: new Map() };
      line.means.set(model, (line.means.get(model) ?? 0) + part.total_ns / steps);
      byName.set(name, line);
    }
  }
  const lines = [...byName.values()].sort((a, b) => largest([...b.means.values()]) - largest([...a.means.values()]));
  const [first] = models;
  return table(`Parts of a step of model ${first.model}`, lines, [
    wideColumn("Part", (line) => line.part.words, (line) => partName(line.part)),
    models.length === 1 && shareColumn(lines, (line) => (line.means.get(first) ?? 0) / meanOf(first)),
    ...models.map((model) =>
      timeColumn(`Model ${clip(model.model, 16)}: ${time(meanOf(model))}`, (/** @type {Line} */ line) => line.means.get(model))),
  ]);
}

/** @param {Overview} overview */
async function scopeBreaks(overview) {
  /** @type {Page<ScopeBreak>} */
  const page = await firstPage("scope_breaks");
  return table("Scope breaks", page, [
    timeColumn("Gaps", (row) => row.cost_per_step_ns, "In the mean step, the kernels' own time included"),
    numberColumn("Places", (row) => row.count, count),
    overview.totals.models > 1 && modelColumn(),
    textColumn("Kernels", (row) => clip(row.kernels, 60)),
    textColumn("Reason", (row) => row.reason ?? "unknown"),
    wideColumn("To try", (row) => row.advice ?? "", (row) => withCode(row.advice ?? "")),
  ], { sortedBy: "Gaps" });
}

/** @param {Overview} overview */
export function budget(overview) {
  const accounted = overview.models.filter((model) => model.account);
  if (accounted.length === 0) return null;
  const networks = [...new Set(accounted.map((model) => model.network))];
  const tables = networks.map((network) => {
    const models = accounted.filter((model) => model.network === network);
    return account(models.sort((a, b) => (a.p50_ns ?? 0) - (b.p50_ns ?? 0)));
  });
  const isOfPeriods = accounted.every((model) => model.account?.is_of_periods);
  const controls = note(isOfPeriods ? "The parts add up to the mean period" : "The parts add up to the mean period or, without one, step time");
  const others = overview.totals.models - overview.models.length;
  return section({ id: "budget", title: "Where the mean step goes", listedAs: "Budget", controls },
    tables,
    others > 0 && note(`${count(others)} smaller models are not shown; choose one with `, el("code", {}, "--model"), "."),
    overview.totals.scope_breaks > 0 && [subheading("Scope breaks"), fillLater(el("div"), scopeBreaks(overview)), note(UNTRIED)]);
}
