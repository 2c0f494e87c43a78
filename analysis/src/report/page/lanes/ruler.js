// Above the lanes: the whole run with the view's place in it, and the times of the view.

import { TIME_UNITS } from "skprof/base/format.js";
import { GUTTER, Scale } from "skprof/lanes/paint.js";

/** @import { Place, Stretch } from "skprof/lanes/types.js" */
/** @import { Looks } from "skprof/lanes/looks.js" */

export const RULER_HEIGHT = 36;
export const MAP_HEIGHT = 16;
const PIXELS_FOR_A_TICK = 90;

/** @type {(time: number, size: number) => string} Exactly, in the unit that suits a size. */
function exact(time, size) {
  const [unit, name] = TIME_UNITS.find(([least]) => Math.abs(size) >= least) ?? [1, "ns"];
  return `${time / unit} ${name}`;
}

/**
 * Round times in the view. Deep in a run they are counted from a round base, or each would need a dozen digits.
 * @param {Scale} scale
 */
export function ticksOf({ view, pixel }) {
  const rough = Math.max(1, pixel * PIXELS_FOR_A_TICK);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= rough) ?? 10);
  const times = [];
  for (let at = Math.max(0, Math.ceil(view.from / step)); at * step <= view.to; at++) times.push(at * step);
  const block = 10 ** Math.ceil(Math.log10(view.to - view.from));
  const base = view.from > 100 * block ? Math.floor(view.from / block) * block : 0;
  return { times, base };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Looks} looks
 * @param {Scale} scale
 * @param {{ whole: Stretch, length: number, places: Place[] }} run
 */
export function paintRuler(pen, looks, scale, { whole, length, places }) {
  const map = new Scale(whole, scale.width);
  /** @type {(colour: string, stretch: Stretch, top: number, height: number) => void} */
  const mark = (colour, { from, to }, top, height) => {
    pen.fillStyle = looks.colour(colour);
    pen.fillRect(map.x(from), top, Math.max(3, map.x(to) - map.x(from)), height);
  };
  mark("line", { from: 0, to: length }, 5, 5);
  for (const place of places) if (place.why === "slow") mark("lanes-slow_step", place, 5, 5);
  pen.strokeStyle = looks.colour("accent");
  pen.lineWidth = 2;
  pen.strokeRect(map.x(scale.view.from) + 1, 2, Math.max(2, map.x(scale.view.to) - map.x(scale.view.from) - 2), 11);

  const { times, base } = ticksOf(scale);
  pen.font = `11px ${looks.font}`;
  pen.textBaseline = "middle";
  pen.fillStyle = looks.colour("soft");
  pen.fillText("whole run", 4, 8);
  if (base > 0) pen.fillText(exact(base, base), 4, RULER_HEIGHT - 9, GUTTER - 8);
  for (const time of times) {
    const x = Math.round(scale.x(time));
    const text = `${base > 0 ? "+" : ""}${exact(time - base, scale.view.to - base)}`;
    pen.fillRect(x, RULER_HEIGHT - 14, 1, 14);
    if (x + 4 + pen.measureText(text).width < scale.width) pen.fillText(text, x + 4, RULER_HEIGHT - 9);
  }
}
