// What charts share: axes, legends, and labels that fit.

/** @import { Child } from "skprof/base/types.js" */
import { el, svg } from "skprof/base/dom.js";
import { TIME_UNITS } from "skprof/base/format.js";

const MOST_TICKS = 80;

/**
 * Round whole numbers between `from` and `to`, at least `apart` apart.
 * @param {number} from
 * @param {number} to
 * @param {number} apart
 */
export function roundNumbers(from, to, apart) {
  const least = Math.max(1, apart);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  const numbers = [];
  for (let at = Math.ceil(from / step); at * step <= to && numbers.length < MOST_TICKS; at++) numbers.push(at * step);
  return numbers;
}

/**
 * A round time, in the unit that suits the axis' `largestNs`.
 * @param {number} ns
 * @param {number} largestNs
 */
export function tickLabel(ns, largestNs) {
  const [scale, unit] = TIME_UNITS.find(([size]) => largestNs >= size) ?? [1, "ns"];
  return `${Number((ns / scale).toPrecision(12))} ${unit}`;
}

/**
 * Grid lines and labels at round times between `from` and `to`.
 * @param {number} from
 * @param {number} to
 * @param {(ns: number) => number} x
 * @param {number} top
 * @param {number} bottom
 */
export function timeAxis(from, to, x, top, bottom) {
  const apart = ((to - from) * 90) / Math.max(90, x(to) - x(from));
  return roundNumbers(from, to, apart).flatMap((ns) => [
    svg("line", { class: "grid", x1: x(ns), x2: x(ns), y1: top, y2: bottom }),
    svg("text", { x: x(ns), y: bottom + 14, "text-anchor": "middle" }, tickLabel(ns, to)),
  ]);
}

/** @param {([Child, string] | false | null | undefined)[]} items Each shape with its meaning. */
export function legend(...items) {
  const entries = items.map((item) => item && el("span", {}, svg("svg", { width: 14, height: 10 }, item[0]), item[1]));
  return el("div", { class: "legend" }, entries);
}

const ruler = /** @type {CanvasRenderingContext2D} */ (el("canvas").getContext("2d"));
ruler.font = `11px ${getComputedStyle(document.body).fontFamily}`;

/**
 * The width of a chart's label. Letters differ, and a Chinese one takes the room of two.
 * @param {string} text
 */
export const labelWidth = (text) => ruler.measureText(text).width;

/**
 * As much of a chart's label as fits; nothing, if that is too little to read.
 * @param {string} text
 * @param {number} width
 */
export function fitted(text, width) {
  if (labelWidth(text) <= width) return text;
  const letters = [...text].slice(0, Math.max(0, Math.floor(width / 3)));
  while (letters.length > 0 && labelWidth(`${letters.join("")}…`) > width) letters.pop();
  return letters.length > 2 ? `${letters.join("")}…` : "";
}
