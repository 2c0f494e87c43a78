// Each launch against its own median, over the run.

/** @import { Series } from "skprof/answers.js" */
import { timeAxis } from "skprof/base/axis.js";
import { svg } from "skprof/base/dom.js";
import { count, largest, launches, lines, time } from "skprof/base/format.js";
import { insidePlace, leadTo } from "skprof/base/links.js";
import { placeOf } from "skprof/base/place.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [48, 24, 18, 220];
/** The ratios that may get a grid line, the most wanted first. */
const LEVELS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 0.1, 0.01, 2, 0.5, 5, 20, 50, 1.5, 1.2, 1.1, 0.9, 0.8, 1.05, 0.95];

/**
 * A launch this far above its median is drawn as an outlier.
 * @param {[string, number, number]} launch
 */
export const isFar = ([, tookNs, medianNs]) => tookNs > 1.5 * medianNs && tookNs - medianNs > 5000;

/** @type {(tookNs: number, medianNs: number) => number} */
const against = (tookNs, medianNs) => (medianNs > 0 && tookNs > 0 ? tookNs / medianNs : 1);

/**
 * A logarithmic scale for the `usual` ratios. One outlier would flatten them, so what lies above
 * them, up to `peak`, gets a strip of its own, which ends at `fold`.
 * @param {number[]} usual
 * @param {number} peak
 */
function ratioScale(usual, peak) {
  const high = Math.log(largest(usual, 1.12)) * 1.08;
  const low = -Math.max(Math.log(largest(usual.map((ratio) => 1 / ratio), 1.06)) * 1.08, high / 8);
  const fold = Math.log(peak) > high ? TOP + 64 : TOP;
  /** @param {number} ratio */
  const y = (ratio) => {
    const log = Math.log(ratio);
    if (log <= high || fold === TOP) return BOTTOM - ((BOTTOM - fold) * (log - low)) / (high - low);
    return fold - 8 - ((fold - TOP - 16) * (log - high)) / (Math.log(peak) - high);
  };
  return { y, fold };
}

/**
 * A series' columns, each with its stretch of time and its ratios.
 * @param {Series} series
 */
function columnsOf({ rank, length_ns: lengthNs, columns }) {
  const stepNs = lengthNs / columns.length;
  return columns.map((column, at) => {
    const { worst, time_ns: timeNs = 0, usual_ns: usualNs = 0 } = column;
    const isOutlier = worst !== undefined && isFar(worst);
    // The line is there to show drift, so an outlier, which has its own dot, does not bend it.
    const mean = isOutlier ? against(timeNs - worst[1], usualNs - worst[2]) : against(timeNs, usualNs);
    const ratio = worst ? against(worst[1], worst[2]) : 1;
    return { ...column, rank, fromNs: at * stepNs, toNs: (at + 1) * stepNs, isOutlier, mean, ratio };
  });
}

/** @typedef {ReturnType<typeof columnsOf>[number]} Column */

/** @param {Column} column */
function describe({ rank, fromNs, worst, launches: all = 0, mean, partial, gap }) {
  return lines(
    worst ? `${worst[0]}: ${time(worst[1])}, against a median of ${time(worst[2])}` : "No complete launch",
    `Rank ${rank}, at ${time(fromNs)}`,
    all > 1 && `The slowest of ${launches(all)}, which typically take ${mean.toFixed(2)}× their medians`,
    partial && `${count(partial)} partial`,
    gap && "Recording has a gap here");
}

/**
 * @param {(ratio: number) => number} y
 * @param {number} right
 */
function ratioGrid(y, right) {
  /** @type {number[]} */
  const levels = [];
  for (const ratio of LEVELS) {
    const fits = y(ratio) >= TOP && y(ratio) <= BOTTOM;
    if (fits && levels.every((other) => Math.abs(y(other) - y(ratio)) > 20)) levels.push(ratio);
  }
  return levels.map((ratio) => [
    svg("line", { class: "grid", x1: LEFT, x2: right, y1: y(ratio), y2: y(ratio) }),
    svg("text", { x: LEFT - 6, y: y(ratio) + 4, "text-anchor": "end" }, `${count(ratio)}×`),
  ]);
}

/**
 * @param {Series[]} all
 * @param {number} width
 */
export function drawRun(all, width) {
  const right = width - RIGHT;
  const lengthNs = largest(all.map((series) => series.length_ns));
  /** @param {number} ns */
  const x = (ns) => LEFT + ((right - LEFT) * ns) / lengthNs;
  /** @param {Column} column */
  const middle = (column) => x((column.fromNs + column.toNs) / 2);
  const byRank = all.map(columnsOf);
  const columns = byRank.flat();
  const timed = columns.filter((column) => column.worst);
  const far = timed.filter((column) => column.isOutlier);
  const near = all.length > 1 ? [] : timed.filter((column) => !column.isOutlier);
  const usual = [...timed.map((column) => column.mean), ...near.map((column) => column.ratio)];
  const { y, fold } = ratioScale(usual, largest(far.map((column) => column.ratio)));

  /** @type {(kind: string, top: number, chosen: Column[]) => SVGElement} */
  const band = (kind, top, chosen) =>
    svg("path", { class: kind, d: chosen.map((it) => `M${x(it.fromNs)} ${top}H${x(it.toNs)}V${BOTTOM}H${x(it.fromNs)}z`).join("") });
  const drift = byRank.map((list) => {
    const moves = list.filter((it) => it.worst).map((it, at, kept) => {
      // The line breaks where nothing ran for long.
      const isJoined = at > 0 && middle(it) - middle(kept[at - 1]) < width / 16;
      return `${isJoined ? "L" : "M"}${middle(it).toFixed(1)} ${y(it.mean).toFixed(1)}h0`;
    });
    return moves.length > 0 && svg("path", { class: "mean", opacity: all.length > 1 ? 0.4 : 1, d: moves.join("") });
  });
  const windows = all.length > 1 ? [] : all[0].windows;
  const edges = windows.map(([index, ns]) => [
    svg("line", { class: "edge", x1: x(ns), x2: x(ns), y1: TOP - 12, y2: BOTTOM }),
    windows.length < 12 && svg("text", { x: x(ns) + 4, y: TOP - 4 }, `window ${index}`),
  ]);

  /** @param {Column} column */
  const pointOf = (column) => ({
    x: middle(column),
    y: column.worst ? y(column.ratio) : BOTTOM,
    tip: () => describe(column),
    place: column.worst && insidePlace({ launch: column.worst[0] }),
    column,
  });
  const dotted = [...near, ...far].map(pointOf);
  const outliers = dotted.filter(({ column }) => column.isOutlier);
  const dots = dotted.map(({ x: cx, y: cy, column }) => [
    svg("circle", { class: column.isOutlier ? "dot far" : "dot", cx, cy, r: column.isOutlier ? 4 : 1.6 }),
    column.worst?.[0] === placeOf("launch") && svg("circle", { class: "chosen", cx, cy, r: 8, "data-launch": placeOf("launch") }),
  ]);
  const peak = [...outliers].sort((a, b) => b.column.ratio - a.column.ratio).at(0);
  const isOnRight = (peak?.x ?? 0) > width / 2;
  const label = peak?.place && peak.column.worst && leadTo(svg("a", {},
    svg("text", { class: "strong halo", x: peak.x + (isOnRight ? -12 : 12), y: peak.y + 4, "text-anchor": isOnRight ? "end" : "start" },
      `${peak.column.worst[0]}: ${time(peak.column.worst[1])}`)), peak.place);

  const picture = svg("svg", { width, height: BOTTOM + 22 },
    svg("rect", { class: "parent", x: LEFT, y: TOP, width: right - LEFT, height: fold - TOP }),
    band("gap", TOP, columns.filter((it) => it.gap)),
    timeAxis(0, lengthNs, x, TOP, BOTTOM), ratioGrid(y, right), edges,
    band("lost", BOTTOM - 5, columns.filter((it) => it.partial)),
    drift, dots, label);
  const points = [...dotted, ...columns.filter((it) => !it.worst && (it.partial || it.gap)).map(pointOf)];
  const stops = [...(outliers.length > 0 ? outliers : dotted)].sort((a, b) => a.x - b.x);
  return { picture, points, stops, first: peak };
}
