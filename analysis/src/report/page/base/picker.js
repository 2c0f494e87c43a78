// Charts whose points can be chosen, by the pointer or by the keyboard.

/** @import { Point } from "skprof/base/types.js" */
import { chartBox, fill, svg } from "skprof/base/dom.js";
import { clamp } from "skprof/base/format.js";
import { go } from "skprof/base/place.js";
import { showTip } from "skprof/base/tip.js";

/** Columns are narrow, so the pointer's height counts for less than its place along the axis. */
const HEIGHT_WEIGHT = 0.25;

/**
 * @typedef {object} Drawing
 * @property {SVGSVGElement} picture
 * @property {Point[]} points What the pointer can choose.
 * @property {Point[]} stops What the arrow keys go through, from left to right.
 * @property {Point} [first] The stop at which they begin.
 */

/**
 * @param {string} label
 * @param {(width: number) => Drawing} draw
 */
export function pickableChart(label, draw) {
  /** @type {Drawing | undefined} */
  let drawing;
  let cursor = -1;
  const ring = svg("circle", { class: "cursor inert", r: 7, visibility: "hidden" });
  const box = chartBox((width) => {
    drawing = draw(width);
    return fill(drawing.picture, { role: "img", "aria-label": label }, ring);
  });

  /** @param {Point | undefined} point */
  const pointAt = (point) => fill(ring, { visibility: point ? "visible" : "hidden", cx: point?.x, cy: point?.y });

  /** @param {MouseEvent} event */
  const nearest = (event) => {
    const { left, top } = box.getBoundingClientRect();
    /** @param {Point} it */
    const distance = (it) => Math.hypot(left + it.x - event.clientX, HEIGHT_WEIGHT * (top + it.y - event.clientY));
    const points = drawing?.points ?? [];
    return points.length > 0 ? points.reduce((a, b) => (distance(b) < distance(a) ? b : a)) : undefined;
  };

  /** @param {number} by */
  const move = (by) => {
    if (!drawing?.stops.length) return;
    const { stops, first } = drawing;
    const isFresh = cursor < 0 && Number.isFinite(by);
    cursor = clamp(isFresh ? stops.indexOf(first ?? stops[0]) : cursor + by, 0, stops.length - 1);
    const point = stops[cursor];
    const { left, top } = box.getBoundingClientRect();
    pointAt(point);
    showTip(point.tip(), left + point.x, top + point.y);
  };

  /** @param {Point | undefined} point */
  const open = (point) => point?.place && go(point.place);

  /** @type {Record<string, () => unknown>} */
  const keys = {
    ArrowLeft: () => move(-1),
    ArrowRight: () => move(1),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
    Enter: () => open(drawing?.stops[cursor] ?? drawing?.first),
  };

  return fill(box, {
    class: "chart pickable",
    tabindex: 0,
    role: "group",
    "aria-label": `${label}. Left and right go through it, and Enter opens.`,
    tip: (event) => {
      const isOnLink = event.target.closest("a") !== null;
      const point = isOnLink ? undefined : nearest(event);
      pointAt(point);
      return point?.tip();
    },
    onclick: (event) => open(nearest(event)),
    onpointerleave: () => pointAt(undefined),
    onblur: () => pointAt(undefined),
    onkeydown: (event) => {
      if (event.target !== box || !Object.hasOwn(keys, event.key) || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    },
  });
}
