// Variants of one job, ranked by their step.

/** @import { Sweep, Variant } from "skprof/answers.js" */
import { numberColumn, textColumn, timeColumn, wideColumn } from "skprof/base/columns.js";
import { el, link, note, section, svg, withCode } from "skprof/base/dom.js";
import { clip, largest, percent } from "skprof/base/format.js";
import { table } from "skprof/base/table.js";
import { MEASURES, changeText, intervalText, verdictTag } from "skprof/sections/changes.js";

const PLOT_WIDTH = 200;

/** @typedef {(label: string, base: string) => void} Compare */

/** None in a file, which has only one comparison. @type {Compare | null} */
let compare = null;

/**
 * Says how to set a variant against the base.
 * @param {Compare} action
 */
export function compareVariantsWith(action) {
  compare = action;
}

/** @param {Variant} variant */
const baseNsOf = ({ p50_ns: p50Ns, change_ns: changeNs }) => (p50Ns === null || changeNs === null ? null : p50Ns - changeNs);

/** @param {Sweep} sweep */
function headline({ base, variants }) {
  const best = variants.find((variant) => variant.verdict === "beneficial");
  if (!best) return el("span", { class: "headline" }, `No variant is shown to be faster than ${clip(base, 40)}`);
  const gain = percent(-Number(best.change_ns) / Number(baseNsOf(best)));
  const text = `${clip(best.label, 40)} has a ${MEASURES[best.judged]} ${gain} shorter than ${clip(base, 40)}`;
  return el("span", { class: "headline beneficial" }, text);
}

/**
 * A change with its interval, on an axis that has the base in its middle.
 * @param {Variant} variant
 * @param {number} reachNs
 */
function intervalPlot({ change_ns: changeNs, certainty, verdict }, reachNs) {
  /** @param {number} ns */
  const x = (ns) => PLOT_WIDTH / 2 + ((PLOT_WIDTH / 2 - 6) * ns) / reachNs;
  return svg("svg", { width: PLOT_WIDTH, height: 20, "aria-hidden": true },
    svg("line", { class: "edge", x1: x(0), x2: x(0), y1: 0, y2: 20 }),
    certainty && svg("line", { class: "whisker", x1: x(certainty.low_ns), x2: x(certainty.high_ns), y1: 10, y2: 10 }),
    changeNs !== null && svg("circle", { class: `side ${verdict}`, cx: x(changeNs), cy: 10, r: 4.5 }));
}

/** @param {Sweep} sweep */
export function sweep(sweep) {
  const { base, variants, notes } = sweep;
  const ends = variants.flatMap((it) => [it.change_ns, it.certainty?.low_ns, it.certainty?.high_ns]);
  const reachNs = largest(ends.map((ns) => Math.abs(ns ?? 0)), 1);
  /** @param {Variant} it */
  const change = (it) => it.label !== base && it.change_ns !== null && changeText(it.change_ns, baseNsOf(it));
  return section({ id: "sweep", title: headline(sweep), listedAs: "Sweep", controls: note("The fastest first") },
    table("Variants", variants, [
      wideColumn("Variant", (it) => clip(it.label, 80)),
      textColumn("Verdict", (it) => it.verdict, (it) => (it.label === base ? verdictTag("neutral", "base") : verdictTag(it.verdict))),
      { title: "Change", value: (it) => it.change_ns, show: change },
      { title: "", show: (it) => intervalPlot(it, reachNs) },
      { title: "95% interval", help: "Where the true change lies", show: (it) => intervalText(it.certainty, baseNsOf(it)) },
      timeColumn("p50", (it) => it.p50_ns),
      timeColumn("p90", (it) => it.p90_ns),
      numberColumn("Runs", (it) => it.runs),
      textColumn("Judged", (it) => (it.runs > 0 ? MEASURES[it.judged] : "")),
      compare && { title: "", show: (it) => it.label !== base && it.runs > 0 && link("Compare", () => compare?.(it.label, base)) },
    ]),
    variants.some((it) => it.runs > 0 && it.judged === "step_time")
      && note("A shorter step brings tokens sooner only if the host keeps up. Set a variant against the base to see its period."),
    notes.map((text) => note(withCode(text))));
}
