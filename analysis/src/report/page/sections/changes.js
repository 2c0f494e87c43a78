// How a change and its verdict are shown.

/** @import { Child, Column } from "skprof/base/types.js" */
/** @import { Certainty, Change, ComparedTimes, Verdict } from "skprof/answers.js" */
import { textColumn, timeColumn } from "skprof/base/columns.js";
import { el, svg } from "skprof/base/dom.js";
import { counted, largest, lines, percent, signed, time } from "skprof/base/format.js";

const LABELS = { regressed: "▲ regressed", beneficial: "▼ beneficial", neutral: "neutral", insufficient_evidence: "insufficient evidence" };
export const MEASURES = { step_time: "step time", period: "period" };
const BAR_WIDTH = 72;

/** @type {(verdict: Verdict, label?: string) => HTMLElement} */
export const verdictTag = (verdict, label = LABELS[verdict]) => el("span", { class: `tag ${verdict}` }, label);

/**
 * A change, and its share of the time before.
 * @param {number} changeNs
 * @param {number | null} baseNs
 */
export const changeText = (changeNs, baseNs) =>
  [signed(time(changeNs)), Boolean(baseNs) && el("span", { class: "soft" }, ` ${signed(percent(changeNs / Number(baseNs)))}`)];

/**
 * Where the true change lies, as shares of the time before.
 * @param {Certainty | null | undefined} certainty
 * @param {number | null} baseNs
 */
export function intervalText(certainty, baseNs) {
  if (!certainty || !baseNs) return "";
  return [certainty.low_ns, certainty.high_ns].map((ns) => signed(percent(ns / baseNs))).join(" to ");
}

/**
 * Two bars for the medians, each with a line from the least to the most.
 * @param {Change} change
 */
function beforeAndAfter({ base, new: after, verdict }) {
  const scale = BAR_WIDTH / (largest([base.p50_ns ?? 0, after.p50_ns ?? 0]) * 1.1 || 1);
  /** @param {number | null} ns */
  const x = (ns) => Math.min(BAR_WIDTH, (ns ?? 0) * scale);
  /** @type {(times: ComparedTimes, y: number, kind: string) => Child} */
  const side = (times, y, kind) => times.count > 0 && [
    svg("rect", { class: `side ${kind}`, y, height: 8, width: x(times.p50_ns) }),
    svg("line", { class: "whisker", x1: x(times.min_ns), x2: x(times.max_ns), y1: y + 4, y2: y + 4 }),
  ];
  /** @type {(name: string, times: ComparedTimes) => string} */
  const words = (name, it) => `${name}: ${time(it.min_ns)} to ${time(it.max_ns)}, p50 ${time(it.p50_ns)}, ${counted(it.count, "time")}`;
  const text = lines(words("Before", base), words("After", after));
  return svg("svg", { width: BAR_WIDTH, height: 19, role: "img", "aria-label": text, tip: () => text },
    side(base, 0, "before"), side(after, 10, verdict));
}

/**
 * @template {Change} Row
 * @param {(row: Row) => Child} [underVerdict]
 * @returns {Column<Row>[]}
 */
export function changeColumns(underVerdict) {
  /** @param {Row} row */
  const change = ({ base, new: after, change_ns: changeNs, certainty }) => base.count > 0 && after.count > 0 && [
    changeText(changeNs, base.p50_ns),
    certainty && el("div", { class: "small" }, intervalText(certainty, base.p50_ns)),
  ];
  return [
    timeColumn("Before", (row) => row.base.p50_ns),
    timeColumn("After", (row) => row.new.p50_ns),
    { title: "", show: beforeAndAfter },
    { title: "Change", help: "Of the median, over its 99% interval", value: (row) => row.change_ns, show: change },
    textColumn("Verdict", (row) => row.verdict, (row) => [verdictTag(row.verdict), underVerdict?.(row)]),
  ];
}
