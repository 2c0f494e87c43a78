// The ruler and the lanes on the screen. Only the lanes that are scrolled into view are laid out, drawn and asked for.

import { el } from "skprof/base/dom.js";
import { foldedHeight, layOut, PATH_HEIGHT } from "skprof/lanes/layout.js";
import { Looks } from "skprof/lanes/looks.js";
import { Painter, placeIn, Scale } from "skprof/lanes/paint.js";
import { paintRuler, RULER_HEIGHT, ticksOf } from "skprof/lanes/ruler.js";
import { rowsOf } from "skprof/lanes/sheets.js";
import { Supply } from "skprof/lanes/supply.js";
import { Zoom } from "skprof/lanes/zoom.js";

/** @import { Need } from "skprof/lanes/supply.js" */
/** @import { Cause, Hit, LaneLayout, Outline, PathAnswer, Row } from "skprof/lanes/types.js" */

/** The pointer finds a bar that is so many pixels away. */
const REACH = 2;
/** Lanes this near the screen are asked for too. */
const SPARE_LANES = 2;

/** @type {(canvas: HTMLCanvasElement) => CanvasRenderingContext2D} */
const penOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/**
 * Gives a canvas a size in the page's pixels, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function prepare(canvas, width, height) {
  const [across, down] = [width, height].map((it) => Math.round(it * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = penOf(canvas);
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return pen;
}

export class Board {
  ruler = /** @type {HTMLCanvasElement} */ (el("canvas", { class: "lanes-ruler", "aria-hidden": "true" }));
  canvas = /** @type {HTMLCanvasElement} */ (el("canvas", {}));
  #spacer = el("div", {}, this.canvas);
  scroller = el("div", { class: "lanes-scroller", tabindex: 0, role: "application", "aria-label": "Timeline" }, this.#spacer);

  /** @type {Hit | null} */
  cursor = null;
  /** @type {string | null} */
  launch = null;
  /** @type {Cause | null} */
  cause = null;
  /** A shorter view is a close one, which may show cores. */
  closeLength = Infinity;
  /** Nothing is asked for until the first place is known. */
  isPlaced = false;
  /** @type {LaneLayout[]} Those that were drawn last. */
  lanes = [];

  #openAt = 0;
  #openHeight = 0;
  /** @type {Map<string, Row>} */
  #lasting = new Map();
  /** @type {Map<number, Row>} */
  #path = new Map();
  /** @type {{ time: number, ranks: [number, number] }[]} */
  #crossings = [];
  /** @type {Looks | null} */
  #looks = null;
  #isDue = false;
  /** @type {number | null} */
  #wantedTop = null;

  /**
   * @param {Outline} outline
   * @param {(shown: Set<string>) => void} drawn is told the kinds of thing that are in view
   * @param {AbortSignal} signal
   */
  constructor(outline, drawn, signal) {
    this.outline = outline;
    this.drawn = drawn;
    this.signal = signal;
    this.folded = foldedHeight(outline.has_host);
    this.positions = new Map(outline.ranks.map((head, at) => [head.rank, at]));
    this.zoom = new Zoom(outline.length, () => this.redraw());
    this.supply = new Supply(outline, () => this.#need(), () => this.redraw());

    const resizes = new ResizeObserver(() => this.redraw());
    resizes.observe(this.scroller);
    signal.addEventListener("abort", () => resizes.disconnect());
    this.scroller.addEventListener("scroll", () => this.redraw());
    addEventListener("themechange", () => {
      this.#looks = null;
      this.redraw();
    }, { signal });
  }

  get open() {
    return this.outline.ranks[this.#openAt].rank;
  }

  get scale() {
    return new Scale(this.zoom.now(), this.scroller.clientWidth);
  }

  /** Whether more is about to be drawn. */
  get isBusy() {
    return !this.isPlaced || this.supply.isBusy || this.zoom.glide !== null;
  }

  /** @param {number} rank whose lane opens, and is scrolled to unless it is in view */
  openLane(rank) {
    const at = this.positions.get(rank) ?? 0;
    const isInView = this.lanes.some((lane) => lane.head.rank === rank);
    if (at !== this.#openAt) this.#lasting = new Map();
    // With one lane above it, it is plain that there are others.
    if (at !== this.#openAt || !isInView) this.#wantedTop = Math.max(0, at - 1) * this.folded;
    this.#openAt = at;
    this.redraw();
  }

  /** @param {PathAnswer | null} path */
  showPath(path) {
    this.#path = new Map(path?.lanes.map((lane) => [lane.rank, rowsOf(lane)[0]]));
    const legs = [...this.#path].flatMap(([rank, row]) => row.bars.map((bar) => ({ rank, time: bar.from })));
    legs.sort((a, b) => a.time - b.time);
    this.#crossings = legs.slice(1).flatMap(({ rank, time }, at) => (rank === legs[at].rank ? [] : [{ time, ranks: [legs[at].rank, rank] }]));
    this.redraw();
  }

  redraw() {
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  /** @type {(at: number) => number} */
  #topOf = (at) => at * this.folded + (at > this.#openAt ? this.#openHeight - this.folded : 0);

  /** @type {(spare: number) => number[]} The positions of the lanes in view, and of so many more on each side. */
  #inView = (spare) => {
    const top = this.scroller.scrollTop - spare * this.folded;
    const bottom = top + this.scroller.clientHeight + 2 * spare * this.folded;
    return [...this.outline.ranks.keys()].filter((at) => this.#topOf(at + 1) > top && this.#topOf(at) < bottom);
  };

  /** @returns {Need | null} */
  #need() {
    if (!this.isPlaced || this.signal.aborted || this.scroller.clientWidth === 0) return null;
    const { view, pixel } = new Scale(this.zoom.goal, this.scroller.clientWidth);
    const ranks = this.#inView(this.supply.isFile ? 0 : SPARE_LANES).map((at) => this.outline.ranks[at].rank);
    return { view, pixel, ranks, open: this.open };
  }

  /**
   * @param {number} at
   * @param {Scale} scale
   * @returns {LaneLayout}
   */
  layOutAt(at, scale) {
    const { view, pixel } = scale;
    const head = this.outline.ranks[at];
    const isOpen = at === this.#openAt;
    const inRun = { from: Math.max(0, view.from), to: Math.min(this.outline.length, view.to) };
    const patches = this.supply.sheets.patches(head.rank, inRun, pixel, isOpen);
    const more = {
      hasHost: this.outline.has_host,
      isClose: view.to - view.from < this.closeLength,
      lasting: isOpen ? this.#lasting : null,
      path: this.#path.get(head.rank),
    };
    return { ...layOut(head, patches, scale, more), top: this.#topOf(at) };
  }

  #draw() {
    this.#isDue = false;
    if (this.signal.aborted) return;
    const { scroller, outline } = this;
    const open = this.layOutAt(this.#openAt, this.scale);
    // Lanes that are in view stay where they are, when the open one above them changes.
    const isAbove = open.top + this.#openHeight <= scroller.scrollTop;
    const top = this.#wantedTop ?? scroller.scrollTop + (isAbove ? open.height - this.#openHeight : 0);
    this.#openHeight = open.height;
    this.#spacer.style.height = `${this.#topOf(outline.ranks.length)}px`;
    if (top !== scroller.scrollTop) scroller.scrollTop = top;
    this.supply.fetch();
    // Until the open lane has its height, there may be no room to scroll that far.
    if (open.unknown.length === 0 || !this.isBusy) this.#wantedTop = null;

    const { scale } = this;
    this.lanes = this.#inView(0).map((at) => (at === this.#openAt ? open : this.layOutAt(at, scale)));
    const pen = prepare(this.canvas, scale.width, scroller.clientHeight);
    const looks = (this.#looks ??= new Looks(scroller, pen));
    const lacking = this.supply.error ? (this.supply.isFile ? "not in this file" : "") : "…";
    const { cursor, launch, cause } = this;
    const painter = new Painter(pen, looks, scale, { cursor, launch, cause, lacking, group: open.head.group });
    const ticks = ticksOf(scale).times;
    for (const lane of this.lanes) painter.lane(lane, lane.top - scroller.scrollTop, ticks);
    painter.crossings(this.#crossings, (rank) => {
      const at = this.positions.get(rank) ?? 0;
      const pathTop = at === this.#openAt ? open.pathTop : this.folded - PATH_HEIGHT - 3;
      return Math.min(scroller.clientHeight, this.#topOf(at) + pathTop + 2 - scroller.scrollTop);
    });
    paintRuler(prepare(this.ruler, scale.width, RULER_HEIGHT), looks, scale, { ...outline, whole: this.zoom.whole });

    if (this.zoom.glide) this.redraw();
    this.drawn(painter.shown);
  }

  /** @param {number} y on the canvas */
  laneAt(y) {
    const down = y + this.scroller.scrollTop;
    return this.lanes.find((lane) => lane.top <= down && down < lane.top + lane.height);
  }

  /**
   * The bar at a point of the canvas. Loss is drawn over all else, and is found last.
   * @param {number} x
   * @param {number} y
   * @returns {Hit | null}
   */
  hitAt(x, y) {
    const lane = this.laneAt(y);
    if (!lane) return null;
    const down = y + this.scroller.scrollTop - lane.top;
    const { scale } = this;
    const time = scale.time(x);
    const slots = lane.slots.filter((slot) => slot.from <= time && time <= slot.to).reverse();
    slots.sort((a, b) => Number(a.row.band === "loss") - Number(b.row.band === "loss"));
    for (const reach of [0, REACH * scale.pixel]) {
      for (const slot of slots) {
        const bar = slot.row.bars.findLast((it) => {
          const [top, height] = placeIn(slot, it);
          return it.from - reach <= time && time <= it.to + reach && top <= down && down < top + height;
        });
        if (bar) return { rank: slot.rank, row: slot.row, bar };
      }
    }
    return null;
  }
}
