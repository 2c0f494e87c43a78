// One stretch of time for several charts, and the pointer and keys that change it.

import { fill, svg } from "skprof/base/dom.js";
import { clamp } from "skprof/base/format.js";
import { addressOf, adjust, placeOf } from "skprof/base/place.js";
import { LEFT, RIGHT } from "skprof/inside/launch-chart.js";

const LEAST_SPAN_NS = 20;
const LEAST_DRAG = 4;
/** The address follows once the view has rested so long. */
const REST_MS = 150;

export class Zoom {
  /** @type {[number, number] | null} Without one, each chart shows its whole length. */
  #view = null;
  #lengthNs;
  /** @type {(() => void)[]} */
  #listeners = [];
  #timer = 0;

  /** @param {number} lengthNs That of the longest chart. */
  constructor(lengthNs) {
    this.#lengthNs = lengthNs;
    const [fromNs, toNs] = (placeOf("zoom") ?? "").split("-").map(Number);
    if (toNs > fromNs) this.#view = this.#within(fromNs, toNs - fromNs);
  }

  /**
   * What a chart shows.
   * @param {number} wholeNs Its own length.
   * @returns {[number, number]}
   */
  viewOf(wholeNs) {
    return this.#view ?? [0, wholeNs];
  }

  get isZoomed() {
    return this.#view !== null;
  }

  /** @param {() => void} listener */
  onChange(listener) {
    this.#listeners.push(listener);
  }

  /**
   * @param {number} fromNs
   * @param {number} spanNs
   */
  look(fromNs, spanNs) {
    this.#view = this.#within(fromNs, spanNs);
    for (const listener of this.#listeners) listener();
    const address = addressOf({});
    const zoom = this.#view?.map(Math.round).join("-");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => addressOf({}) === address && adjust({ zoom }), REST_MS);
  }

  reset() {
    this.look(0, this.#lengthNs);
  }

  /**
   * @param {number} fromNs
   * @param {number} spanNs
   * @returns {[number, number] | null}
   */
  #within(fromNs, spanNs) {
    const span = Math.max(spanNs, LEAST_SPAN_NS);
    if (span >= this.#lengthNs) return null;
    const from = clamp(fromNs, 0, this.#lengthNs - span);
    return [from, from + span];
  }
}

/**
 * Lets the pointer and the keys zoom and pan a chart, and returns what each key does.
 * @param {HTMLElement} chart
 * @param {Zoom} zoom
 * @param {number} wholeNs The chart's own length.
 * @param {Record<string, () => void>} otherKeys
 */
export function steer(chart, zoom, wholeNs, otherKeys) {
  const from = () => zoom.viewOf(wholeNs)[0];
  const span = () => zoom.viewOf(wholeNs)[1] - from();
  const nsPerPixel = () => span() / (chart.clientWidth - LEFT - RIGHT);
  /** @param {MouseEvent} event */
  const xOf = (event) => clamp(event.clientX - chart.getBoundingClientRect().left, LEFT, chart.clientWidth - RIGHT);
  /** @param {number} x */
  const timeAt = (x) => from() + (x - LEFT) * nsPerPixel();
  /** @param {number} factor */
  const scale = (factor, atNs = from() + span() / 2) => zoom.look(atNs - (atNs - from()) * factor, span() * factor);
  /** @param {number} byNs */
  const pan = (byNs) => {
    if (zoom.isZoomed) zoom.look(from() + byNs, span());
  };

  /** @type {Record<string, () => void>} */
  const keys = {
    "+": () => scale(0.5),
    "=": () => scale(0.5),
    "-": () => scale(2),
    0: () => zoom.reset(),
    ArrowLeft: () => pan(-span() / 4),
    ArrowRight: () => pan(span() / 4),
    ...otherKeys,
  };

  /** @type {{ x: number, brush: SVGElement | null } | null} A drag selects with a brush, and pans without. */
  let drag = null;
  const showMode = () => chart.classList.toggle("zoomed", zoom.isZoomed);
  zoom.onChange(showMode);
  showMode();
  fill(chart, {
    onkeydown: (event) => {
      if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    },
    onwheel: (event) => {
      const isSideways = zoom.isZoomed && (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY));
      if (!event.ctrlKey && !isSideways) return;
      event.preventDefault();
      if (event.ctrlKey) scale(event.deltaY > 0 ? 1.25 : 0.8, timeAt(xOf(event)));
      else pan((event.deltaX || event.deltaY) * nsPerPixel());
    },
    ondblclick: keys[0],
    onpointerdown: (event) => {
      if (event.button !== 0) return;
      const selects = event.shiftKey || !zoom.isZoomed;
      drag = { x: xOf(event), brush: selects ? svg("rect", { class: "brush inert", height: "100%" }) : null };
      if (drag.brush) chart.firstElementChild?.append(drag.brush);
      chart.setPointerCapture(event.pointerId);
    },
    onpointermove: (event) => {
      if (!drag) return;
      const x = xOf(event);
      if (drag.brush) {
        fill(drag.brush, { x: Math.min(drag.x, x), width: Math.abs(x - drag.x) });
      } else {
        pan((drag.x - x) * nsPerPixel());
        drag.x = x;
      }
    },
    onpointerup: (event) => {
      if (!drag?.brush) return;
      const width = Math.abs(xOf(event) - drag.x);
      if (width > LEAST_DRAG) zoom.look(timeAt(Math.min(drag.x, xOf(event))), width * nsPerPixel());
    },
    onlostpointercapture: () => {
      drag?.brush?.remove();
      drag = null;
    },
  });
  return keys;
}
