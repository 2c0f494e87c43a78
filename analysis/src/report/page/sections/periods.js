// One model's period over the run, step by step.

/** @import { Point } from "skprof/base/types.js" */
/** @import { Model, Overview, PeriodColumn, TimedStep } from "skprof/answers.js" */
import { roundNumbers, tickLabel } from "skprof/base/axis.js";
import { el, svg } from "skprof/base/dom.js";
import { clamp, count, largest, lines, signed, time } from "skprof/base/format.js";
import { leadTo, stepPlace } from "skprof/base/links.js";
import { pickableChart } from "skprof/base/picker.js";
import { follow, numberOf } from "skprof/base/place.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [58, 4, 20, 128];
/** The axis ends at so many medians, or one stall would flatten all other steps. */
const MOST_MEDIANS = 4;

/** @type {(step: TimedStep, medianNs: number) => string} */
const describe = ({ ns, has_period: hasPeriod }, medianNs) =>
  hasPeriod ? `${time(ns)}, ${signed(time(ns - medianNs))} against the median` : `A step time of ${time(ns)}; the step before it is not known`;

/**
 * @param {Overview} overview
 * @param {Model} model
 * @param {PeriodColumn[]} columns
 * @param {number} width
 */
function draw(overview, model, columns, width) {
  const medianNs = model.period.p50_ns ?? model.p50_ns ?? 0;
  const tallestNs = largest(columns.map((it) => Math.max(it.longest?.ns ?? 0, it.left_out?.ns ?? 0)), 1);
  const ceilingNs = medianNs > 0 ? Math.min(tallestNs, MOST_MEDIANS * medianNs) : tallestNs;
  const [first, end] = [columns[0].first_step, columns[columns.length - 1].last_step + 1];
  /** @param {number} step */
  const x = (step) => LEFT + ((width - LEFT - RIGHT) * (step - first)) / (end - first);
  /** @param {number} ns */
  const y = (ns) => BOTTOM - (BOTTOM - TOP) * Math.min(1, ns / ceilingNs);
  const late = overview.slowest_steps.filter((it) => it.model === model.model && it.stands_out);
  const chosen = numberOf("step") ?? overview.first_step?.step;

  const bars = columns.flatMap((column) => {
    const tallest = column.longest ?? column.left_out;
    if (!tallest) return [];
    /** @param {number | undefined} step */
    const holds = (step) => step !== undefined && column.first_step <= step && step <= column.last_step;
    const cause = late.find((it) => holds(it.step));
    const room = x(column.last_step + 1) - x(column.first_step);
    const barWidth = room > 4 ? Math.min(room - 2, 40) : Math.max(room, cause ? 2 : 1);
    const middle = x(column.first_step) + room / 2;
    const name = cause ?? { ...tallest, model: model.model };
    const isOne = column.first_step === column.last_step;
    const tip = () => lines(
      `Step ${name.step}${overview.ranks.length > 1 ? ` on rank ${name.rank}` : ""}`,
      column.longest ? describe(tallest, medianNs) : "It is not whole",
      !isOne && `The longest of steps ${column.first_step} to ${column.last_step}; the shortest took ${time(column.shortest_ns)}`,
      column.longest && column.left_out && `Step ${column.left_out.step} on rank ${column.left_out.rank} is not whole`);
    const lacksPeriod = !tallest.has_period && model.period.p50_ns !== null;
    const ordinary = lacksPeriod ? "first" : "usual";
    const kind = cause ? "late" : column.longest ? ordinary : "partial";
    const top = y(tallest.ns);
    const shape = [
      svg("rect", { class: `period ${kind}`, x: middle - barWidth / 2, width: barWidth, y: top, height: BOTTOM - top }),
      tallest.ns > ceilingNs && svg("rect", { class: "break", x: middle - barWidth / 2, width: barWidth, y: TOP + 8, height: 3 }),
      holds(chosen) && svg("path", { class: "mark", d: `M${middle} ${BOTTOM}l4.5 7h-9z` }),
    ];
    return [{ x: middle, y: top, tip, place: stepPlace(name), shape, name, ns: tallest.ns, isLate: Boolean(cause) }];
  });

  const peak = bars.filter((bar) => bar.isLate).sort((a, b) => b.ns - a.ns).at(0);
  const label = peak && leadTo(svg("a", { tabindex: -1 },
    svg("text", { class: "strong halo", x: clamp(peak.x, LEFT + 60, width - 70), y: peak.y - 6, "text-anchor": "middle" },
      `step ${peak.name.step}: ${time(peak.ns)}`)), peak.place);
  const grid = roundNumbers(0, ceilingNs, ceilingNs / 4).map((ns) => [
    svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(ns), y2: y(ns) }),
    svg("text", { x: LEFT - 6, y: y(ns) + 4, "text-anchor": "end" }, tickLabel(ns, ceilingNs)),
  ]);
  const ticks = roundNumbers(first, end - 1, ((end - first) * 64) / width).filter((step) => x(step + 0.5) < width - 20)
    .map((step) => svg("text", { x: x(step + 0.5), y: BOTTOM + 18, "text-anchor": "middle" }, count(step)));
  const picture = svg("svg", { width, height: BOTTOM + 22 },
    grid, bars.map((bar) => bar.shape), ticks, label,
    svg("text", { x: LEFT - 18, y: BOTTOM + 18, "text-anchor": "end" }, "step"),
    medianNs > 0 && svg("line", { class: "edge inert", x1: LEFT, x2: width - RIGHT, y1: y(medianNs), y2: y(medianNs) }));
  /** @type {Point[]} */
  const points = bars;
  return { picture, points, stops: points, first: peak };
}

/**
 * @param {Overview} overview
 * @param {Model} model
 * @param {PeriodColumn[]} columns
 * @param {AbortSignal} signal
 */
export function periodChart(overview, model, columns, signal) {
  if (columns.length === 0) return null;
  const chart = pickableChart("The period of each step", (width) => draw(overview, model, columns, width));
  follow(["step"], chart.redraw, signal);
  const [shown, all] = [overview.leading_ranks.length, overview.ranks.length];
  const which = shown < all ? `, the longest of ${shown} of the ${count(all)} ranks` : all > 1 ? ", the longest of all ranks" : "";
  const what = model.period.p50_ns === null ? "The step time" : "The time between tokens";
  return el("div", {}, chart, el("p", { class: "legend" }, `${what}${which}. Choose a step to open it.`));
}
