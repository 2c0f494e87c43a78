// What is worth a look, and what to try.

/** @import { Place } from "skprof/base/types.js" */
/** @import { Finding, Overview } from "skprof/answers.js" */
import { runnable } from "skprof/base/command.js";
import { el, empty, meter, note, section, withCode } from "skprof/base/dom.js";
import { counted, largest, prose, time } from "skprof/base/format.js";
import { insidePlace, placeLink, stepPlace } from "skprof/base/links.js";
import { shortList } from "skprof/sections/short-list.js";

export const UNTRIED = "No advice has been tried on an NPU.";

/**
 * @param {Finding} finding
 * @returns {Place}
 */
function evidenceOf({ kind, step, inside, rank }) {
  if (step) return stepPlace(step);
  if (inside) return insidePlace(inside);
  return { at: kind === "late_rank" ? "collectives" : "ranks", marked: rank };
}

/** @param {Overview} overview */
function whyNone({ slowest_steps: steps, cautions, level, opening }) {
  if (opening?.is_failure) return "The steps before that have no finding.";
  if (steps.some((step) => step.stands_out)) return "None beyond the slowest steps.";
  if (cautions.some(({ kind }) => kind === "too_few_steps")) return "None beyond the caution above.";
  return level === "kernel" ? "No finding in this run." : "This run has no outlier, long wait, straggling core, narrow kernel or lost overlap.";
}

/** @param {Overview} overview */
export function findings(overview) {
  const all = overview.findings;
  const most = largest(all.map((finding) => finding.stake_per_step_ns)) || 1;
  /** @param {string} text */
  const advice = (text) => withCode(text.replace(/(?<=`)skprof \w+ INPUT/g, (command) => runnable(overview, command)));
  /** @param {Finding} finding */
  const item = (finding) => el("li", {},
    el("div", { class: "stake" }, time(finding.stake_per_step_ns), meter(finding.stake_per_step_ns / most)),
    el("div", {},
      el("h3", {}, placeLink(prose(finding.title), evidenceOf(finding), { title: "Show the evidence" })),
      note(withCode(`${finding.evidence}.`)),
      finding.advice && el("p", { class: "advice" }, el("strong", {}, "Try: "), advice(finding.advice))));
  const controls = all.length > 0 && note("With what each adds to the mean step");
  const leftOut = overview.findings_left_out;
  return section({ id: "findings", title: "What to change", listedAs: "Findings", controls },
    all.length > 0 ? shortList("Findings", all, item) : empty(whyNone(overview)),
    leftOut > 0 && note(`${counted(leftOut, "smaller finding is", "smaller findings are")} not shown.`),
    all.some((finding) => finding.advice) && note(UNTRIED));
}
