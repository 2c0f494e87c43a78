// Why a token was late: the period over the run, its budget, and the slowest steps with their causes.

/** @import { AccountedModel, Overview, SlowStep } from "skprof/answers.js" */
import { ask, fillLater } from "skprof/base/ask.js";
import { choice, el, note, section, withCode } from "skprof/base/dom.js";
import { capital, clip, count, counted, signed, time } from "skprof/base/format.js";
import { insidePlace, placeLink, stepPlace } from "skprof/base/links.js";
import { follow, go, placeOf } from "skprof/base/place.js";
import { budgetBar } from "skprof/sections/budget.js";
import { periodChart } from "skprof/sections/periods.js";
import { shortList } from "skprof/sections/short-list.js";

/**
 * A step's number, with its model and rank where there are several.
 * @param {Overview} overview
 * @param {SlowStep} step
 */
function nameOf({ totals, ranks }, { step, model, rank }) {
  const ofModel = totals.models > 1 ? ` of model ${clip(model, 24)}` : "";
  return `Step ${step}${ofModel}${ranks.length > 1 ? ` on rank ${rank}` : ""}`;
}

/**
 * The worst of the steps that stand out. A server that was idle made no token late, so such a step comes last.
 * @param {Overview} overview
 */
function worstStep({ slowest_steps: steps }) {
  const late = steps.filter((step) => step.stands_out);
  return late.find((step) => !step.may_be_idle) ?? late.at(0);
}

/**
 * @param {Overview} overview
 * @param {SlowStep | undefined} worst
 */
function headline(overview, worst) {
  if (worst?.may_be_idle) return `${nameOf(overview, worst)} came after a pause, ${time(worst.excess_ns)} later than usual`;
  if (worst) return el("span", { class: "warn" }, `${nameOf(overview, worst)} was ${time(worst.excess_ns)} late`);
  const isTooFew = overview.cautions.some(({ kind }) => kind === "too_few_steps")
    || overview.models.every((model) => model.whole_steps < 3);
  if (isTooFew) return "Too few steps to tell a late one";
  return overview.opening?.is_failure ? "Before that, no step stands out" : "No step stands out";
}

/**
 * @param {Overview} overview
 * @param {SlowStep} step
 */
function slowStep(overview, step) {
  return el("li", { class: step.stands_out ? "stands-out" : null },
    el("div", { class: "stake" }, signed(time(step.excess_ns))),
    el("p", {},
      placeLink(nameOf(overview, step), stepPlace(step)), ": ", withCode(`${step.words}. `),
      step.inside && placeLink("Show the launch", insidePlace(step.inside), { class: "whole" })));
}

/**
 * The period, which is the time between tokens, or the step time if no step has one.
 * @param {Overview} overview
 * @param {AccountedModel} model
 */
function figures({ ranks }, model) {
  const hasPeriod = model.period.p50_ns !== null;
  const times = hasPeriod ? model.period : model;
  /** @type {(label: string, value: string) => HTMLElement} */
  const figure = (label, value) => el("div", {}, el("dt", {}, label), el("dd", {}, value));
  const isPooled = ranks.length > 1;
  const steps = isPooled
    ? figure("Steps × ranks, pooled", `${count(model.steps)} × ${count(ranks.length)}`)
    : figure("Steps", count(model.steps));
  if (model.steps === 1) {
    return el("dl", { class: "figures" },
      figure(isPooled ? "Step time, median rank" : "Step time", time(model.p50_ns)),
      isPooled && figure("Slowest rank", time(model.max_ns)),
      steps);
  }
  return el("dl", { class: "figures" },
    figure(hasPeriod ? "Period p50" : "Step time p50", time(times.p50_ns)),
    figure("p90", time(times.p90_ns)),
    figure("p99", time(times.p99_ns)),
    figure("max", time(times.max_ns)),
    steps);
}

/**
 * @param {Overview} overview
 * @param {AccountedModel} model
 * @param {AbortSignal} signal
 */
async function modelOverRun(overview, model, signal) {
  const columns = await ask("periods", { model: overview.models.indexOf(model) });
  const longest = model.longest_left_out;
  return [
    model.whole_steps > 0 && figures(overview, model),
    model.steps > 1 && periodChart(overview, model, columns, signal),
    longest && note(`${capital(counted(model.left_out_steps, "step is", "steps are"))} not whole, and in no number here;`,
      ` the longest took at least ${time(longest.duration_ns)}.`),
    budgetBar(overview, model),
  ];
}

/**
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
export function lateTokens(overview, signal) {
  const { models, slowest_steps: steps } = overview;
  const box = el("div", { class: "stack" });
  /** @type {[string, string][]} */
  const options = models.map(({ model }) => [model, `Model ${clip(model, 20)}`]);
  const select = choice("Model", options, (model) => go({ model, step: null, rank: null }));
  /** @type {AccountedModel | undefined} */
  let shown;
  follow(["model"], () => {
    const wanted = placeOf("model") ?? overview.first_step?.model;
    const model = models.find((it) => it.model === wanted) ?? models[0];
    if (model === shown) return;
    shown = model;
    select.value = model.model;
    fillLater(box, modelOverRun(overview, model, signal));
  }, signal);

  const list = steps.length > 0 && [
    el("h3", {}, "Slowest steps, against their model's median"),
    shortList("Slowest steps", steps, (step) => slowStep(overview, step)),
  ];
  const worst = worstStep(overview);
  return section({ id: "late", title: headline(overview, worst), listedAs: "Late tokens", controls: models.length > 1 && select },
    worst && el("p", { id: "cause" }, el("strong", {}, "Why: "), withCode(`${worst.words}.`),
      worst.inside && [" ", placeLink("Look inside", insidePlace(worst.inside), { class: "whole" })]),
    box,
    list);
}
