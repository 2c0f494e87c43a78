// What was read, and how far it can be trusted.

/** @import { Overview } from "skprof/answers.js" */
import { el, withCode } from "skprof/base/dom.js";
import { capital, clip, clipStart, counted, launches } from "skprof/base/format.js";

/** @param {Overview} overview */
export function header({ ranks, socs, totals, level, inputs, filter, complete, verdict }) {
  const title = counted(ranks.length, "rank") + (socs.length > 0 ? ` of ${socs.join(", ")}` : "");
  document.title = `skprof: ${clipStart(inputs, 40)}`;
  const facts = [
    `${launches(totals.launches)} of ${counted(totals.superkernels, level)}`,
    level === "superkernel" && counted(totals.records, "record"),
  ];
  // Beside a verdict, green would be taken for good news about the change.
  const isWhole = complete && totals.records > 0;
  const whole = { id: "completeness", class: verdict ? "tag" : "tag good", title: "There is no sign of loss, and no partial launch" };
  return el("header", {},
    el("h1", {}, title),
    el("code", { class: "inputs", title: inputs }, clipStart(inputs, 56)),
    el("span", { class: "note", id: "totals" }, facts.filter(Boolean).join(", ")),
    filter && el("span", { id: "filter", class: "tag filter" }, "Only ", el("code", {}, clip(filter, 200))),
    isWhole && el("span", whole, "Complete"));
}

/** @param {Overview} overview */
function incompleteness({ totals, complete, losses, ranks }) {
  if (complete && totals.records > 0) return null;
  const banner = el("div", { id: "completeness", class: "banner" });
  if (complete) {
    banner.append(el("strong", { class: "warn" }, "No events."),
      ...withCode(" With `--start manual`, open a window: `skprof trigger DIR --for 2s`. Otherwise no superkernel ran while recording was on"
        + " or, for CANN's own recorder, ASCEND_PROF_SK_ON was not set when the graph was compiled."));
    return banner;
  }
  const items = losses.map((loss) => {
    const isOnlyRank = ranks.length === 1 && ranks[0] === loss.rank && !loss.is_shared;
    const where = loss.is_shared ? `Ranks ${loss.ranks}; on rank ${loss.rank}, ` : `Rank ${loss.rank}: `;
    const text = isOnlyRank ? capital(loss.message) : where + loss.message;
    return el("li", {}, withCode(`${text}. `), loss.remedy && [el("strong", {}, "Next time: "), withCode(`${loss.remedy}.`)]);
  });
  const partial = totals.partial_launches;
  const lead = partial > 0
    ? `${counted(partial, "partial launch is", "partial launches are")} left out of every number here.`
    : "Records are missing.";
  banner.append(el("strong", { class: "warn" }, "Not complete."), ` ${lead}`, el("ul", {}, items));
  return banner;
}

/** @param {Overview} overview */
export function cautions(overview) {
  const runs = overview.earlier_runs + 1;
  return [
    incompleteness(overview),
    runs > 1 && el("p", { class: "banner" }, `This is the newest of ${runs} runs in this place.`),
    overview.cautions.map(({ message }) =>
      el("p", { class: "banner" }, el("strong", { class: "warn" }, "Caution: "), withCode(`${message}.`))),
  ];
}
