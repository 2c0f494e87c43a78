// Launch time over the run, and the slowest launches.

/** @import { Overview, Series, SeriesColumn, SlowLaunch } from "skprof/answers.js" */
import { ask, canAsk, fillLater } from "skprof/base/ask.js";
import { legend } from "skprof/base/axis.js";
import { numberColumn, textColumn, timeColumn, wideColumn } from "skprof/base/columns.js";
import { choice, el, empty, section, subheading, svg } from "skprof/base/dom.js";
import { clip, count, signed, time } from "skprof/base/format.js";
import { insidePlace, placeLink } from "skprof/base/links.js";
import { pickableChart } from "skprof/base/picker.js";
import { follow, go, numberOf, placeOf } from "skprof/base/place.js";
import { Table } from "skprof/base/table.js";
import { drawRun, isFar } from "skprof/sections/run-chart.js";

/** @param {Series[]} all */
function key(all) {
  /** @param {(column: SeriesColumn) => unknown} has */
  const any = (has) => all.some((series) => series.columns.some(has));
  const hasOutliers = any((it) => it.worst && isFar(it.worst));
  return legend(
    [svg("path", { class: "mean", d: "M0 5H14" }), `${all.length > 1 ? "a rank's launches" : "launches"}, against their own medians`],
    all.length === 1 && [svg("circle", { class: "dot", cx: 7, cy: 5, r: 2 }), "slowest at that time"],
    hasOutliers && [svg("circle", { class: "dot far", cx: 7, cy: 5, r: 4 }), "outlier: choose it to open it"],
    hasOutliers && [svg("rect", { class: "parent", width: 14, height: 10 }), "compressed scale"],
    any((it) => it.gap) && [svg("rect", { class: "gap", width: 14, height: 10 }), "gap in recording"],
    any((it) => it.partial) && [svg("rect", { class: "lost", y: 5, width: 14, height: 5 }), "partial launches"]);
}

/**
 * @param {SlowLaunch[]} rows
 * @param {AbortSignal} signal
 */
function slowestTable(rows, signal) {
  const slowest = new Table("Slowest launches", rows, [
    textColumn("Launch", (row) => row.launch, (row) => placeLink(el("code", {}, row.launch), insidePlace(row.inside))),
    numberColumn("Excess", (row) => row.excess_ns, (ns) => signed(time(ns))),
    timeColumn("Time", (row) => row.duration_ns),
    timeColumn("Median", (row) => row.median_ns),
    numberColumn("Step", (row) => row.step || null),
    wideColumn("What grew most", (row) => clip(row.words, 160)),
  ], { sortedBy: "Excess" });
  follow(["launch"], () => slowest.mark((row) => row.launch === placeOf("launch")), signal);
  return slowest.box;
}

/**
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
export function run({ ranks, leading_ranks: leading, totals, slowest }, signal) {
  const together = leading.length < ranks.length ? `${leading.length} of the ${count(ranks.length)} ranks` : "All ranks";
  /** @type {[number | null, string][]} */
  const options = ranks.map((rank) => [rank, `Rank ${rank}${canAsk("series", { rank }) ? "" : " (left out)"}`]);
  const select = choice("Ranks over the run", [[null, together], ...options], (series) => go({ series }));
  const box = el("div");
  let redraw = () => {};

  /** @param {number[]} wanted */
  const chartOf = async (wanted) => {
    /** @type {Series[]} */
    const all = await Promise.all(wanted.map((rank) => ask("series", { rank })));
    const chart = pickableChart("Launch time against its own median, over the run", (width) => drawRun(all, width));
    redraw = chart.redraw;
    return [chart, key(all)];
  };
  const isSingle = totals.launches + totals.partial_launches === 1;
  if (!isSingle) {
    follow(["series"], () => {
      const rank = numberOf("series");
      select.value = String(rank);
      fillLater(box, chartOf(rank === null ? leading : [rank]));
    }, signal);
    follow(["launch"], () => redraw(), signal);
  }
  return section({ id: "run", title: "Launch time over the run", listedAs: "Launches", controls: ranks.length > 1 && select },
    isSingle ? empty("It takes more than one launch to show a trend.") : box,
    slowest.length > 0 && [subheading("Slowest launches, against their own median"), slowestTable(slowest, signal)]);
}
