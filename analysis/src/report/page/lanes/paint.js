// Draws lanes on a canvas. Every position is worked out in doubles and cut to the screen first, since a canvas has only floats.

import { PATH_HEIGHT } from "skprof/lanes/layout.js";
import { caption } from "skprof/lanes/words.js";

/** @import { Bar, Cause, Hit, LaneLayout, Slot, Stretch } from "skprof/lanes/types.js" */
/** @import { Looks } from "skprof/lanes/looks.js" */

/** The room on the left for the names of ranks and rows. */
export const GUTTER = 112;
const LEAST_TEXT_WIDTH = 22;
const LEAST_TEXT_HEIGHT = 12;
const LEAST_LETTERS = 5;
const LEAST_LOSS_TEXT_WIDTH = 60;
/** More lines from rank to rank than this would only hide the bars. */
const MOST_CROSSINGS = 24;

/** The axis on a canvas of some width. */
export class Scale {
  /**
   * @param {Stretch} view
   * @param {number} width
   */
  constructor(view, width) {
    this.view = view;
    this.width = width;
    this.pixel = (view.to - view.from) / Math.max(1, width - GUTTER);
  }

  /** @type {(time: number) => number} It is at most a little off the screen. */
  x = (time) => Math.min(this.width + 4, Math.max(GUTTER - 4, GUTTER + (time - this.view.from) / this.pixel));

  /** @type {(x: number) => number} */
  time = (x) => this.view.from + (x - GUTTER) * this.pixel;
}

/**
 * In a folded lane, a launch that runs beside another is a strip at its foot.
 * @type {(slot: Slot, bar: Bar) => [top: number, height: number]}
 */
export const placeIn = ({ top, height, isFolded }, bar) => (isFolded && bar.isBeside ? [top + height - 6, 6] : [top, height]);

/** @type {(one: Hit | null, slot: Slot, bar: Bar) => boolean} Another sheet has the same bar as another object. */
const isHit = (one, { rank, row }, bar) =>
  one !== null && one.bar.from === bar.from && one.bar.to === bar.to && one.rank === rank && one.row.band === row.band
  && (row.band !== "cores" || one.row.track === row.track);

export class Painter {
  /** @type {Set<string>} The kinds of thing that have been drawn, for the legend. */
  shown = new Set();

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Looks} looks
   * @param {Scale} scale
   * @param {{ cursor: Hit | null, launch: string | null, cause: Cause | null, group: number, lacking: string }} marks
   */
  constructor(pen, looks, scale, marks) {
    this.pen = pen;
    this.looks = looks;
    this.scale = scale;
    this.marks = marks;
    pen.textBaseline = "middle";
  }

  /** @type {(fill: string | CanvasPattern, x: number, y: number, width: number, height: number) => void} */
  #box = (fill, x, y, width, height) => {
    this.pen.fillStyle = fill;
    this.pen.fillRect(x, y, width, height);
  };

  /**
   * Writes as much of a text as fits.
   * @param {string} text
   * @param {string} ink
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  #write(text, ink, x, y, room) {
    const { pen } = this;
    let letters = Array.from(text);
    let shown = text;
    for (let width = pen.measureText(shown).width; width > room; width = pen.measureText(shown).width) {
      letters = letters.slice(0, Math.min(letters.length - 1, Math.floor((letters.length * room) / width)));
      if (letters.length < LEAST_LETTERS || /^\d+$/.test(text)) return;
      shown = `${letters.join("")}…`;
    }
    pen.fillStyle = ink;
    pen.fillText(shown, x, y);
  }

  /**
   * @param {LaneLayout} lane
   * @param {number} top on the canvas
   * @param {number[]} ticks
   */
  lane(lane, top, ticks) {
    const { pen, looks, scale } = this;
    pen.save();
    pen.translate(0, Math.round(top));
    this.#head(lane);
    pen.beginPath();
    pen.rect(GUTTER, 0, scale.width - GUTTER, lane.height);
    pen.clip();
    for (const tick of ticks) this.#box(looks.colour("wash"), Math.round(scale.x(tick)), 0, 1, lane.height - 1);
    for (const { from, to } of lane.unknown) {
      const [left, right] = [scale.x(from), scale.x(to)];
      this.#box(looks.colour("page"), left, 1, right - left, lane.height - 2);
      this.#write(this.marks.lacking, looks.colour("soft"), Math.max(left, GUTTER) + 8, lane.height / 2, right - left - 16);
    }
    /** @type {[number, number, number, number][]} */
    const outlines = [];
    const launches = lane.slots.filter((slot) => slot.row.band === "device").map((slot) => slot.row.bars);
    const isCovered = (/** @type {Bar} */ gap) => launches.some((bars) => bars.some((it) => gap.from < it.from && it.to < gap.to));
    for (const slot of lane.slots) this.#slot(slot, outlines, isCovered);
    this.#cause(lane);
    pen.lineWidth = 2;
    pen.strokeStyle = looks.colour("ink");
    for (const outline of outlines) pen.strokeRect(...outline);
    pen.restore();
  }

  /** @param {LaneLayout} lane */
  #head({ head, isOpen, height, captions }) {
    const { pen, looks } = this;
    if (isOpen) this.#box(looks.colour("wash"), 0, 0, GUTTER - 1, height);
    this.#box(looks.colour("line"), 0, height - 1, this.scale.width, 1);
    const isAtFault = this.marks.cause?.stands_out && this.marks.cause.rank === head.rank;
    pen.font = `600 12px ${looks.font}`;
    this.#write(`${isOpen ? "▾" : "▸"} Rank ${head.rank}`, looks.colour(isAtFault ? "warn" : "ink"), 4, 11, GUTTER - 8);
    pen.font = `11px ${looks.font}`;
    const remarks = [head.group !== this.marks.group && "not aligned", !head.complete && "incomplete"].filter(Boolean);
    if (captions.length === 0) {
      remarks.forEach((text, at) => this.#write(`${text}`, looks.colour("warn"), 16, 24 + 11 * at, GUTTER - 20));
    }
    for (const { text, top, height } of captions) this.#write(text, looks.colour("soft"), 16, top + height / 2, GUTTER - 20);
  }

  /**
   * @param {Slot} slot
   * @param {[number, number, number, number][]} outlines of the chosen bars, which are drawn last
   * @param {(gap: Bar) => boolean} isCovered whether other work is drawn over a gap, and so over its name
   */
  #slot(slot, outlines, isCovered) {
    const { looks, scale, marks } = this;
    const { band, bars } = slot.row;
    const [from, to] = [Math.max(slot.from, scale.view.from), Math.min(slot.to, scale.view.to)];
    this.pen.globalAlpha = band === "typical" ? 0.75 : 1;
    let reached = -Infinity;
    for (const bar of bars) {
      if (bar.from > to) break;
      if (bar.to < from) continue;
      const left = scale.x(Math.max(bar.from, slot.from));
      const length = scale.x(Math.min(bar.to, slot.to)) - left;
      const isSlow = bar.label.kind === "slow_step";
      const [top, height] = placeIn(slot, bar);
      const isChosen = isHit(marks.cursor, slot, bar) || (band === "device" && bar.count === 1 && bar.launch !== null && bar.launch === marks.launch);
      if (isChosen) outlines.push([left, top, Math.max(length, 1), height - 1]);
      const isHidden = length < 1 && (band === "gaps" || bar.label.kind === "unrecorded" || left + length <= reached);
      if (isHidden && !isSlow) continue;

      // A seam parts neighbours that have room for one.
      const width = Math.max(isSlow ? 3 : 1, length > 4 && band !== "path" && band !== "loss" ? length - 1 : length);
      reached = left + width;
      if (band === "path") {
        this.#box(looks.colour("lanes-path"), left, top + 1, width, PATH_HEIGHT - 2);
        this.shown.add("path");
        continue;
      }
      const [fill, ink] = band === "blocks" ? [looks.colour("line"), ""] : looks.of(bar.label);
      this.#box(fill, left, top, width, height - 1);
      this.shown.add(bar.label.kind);
      if (bar.isPartial && band === "device") this.#box(looks.lost, left, top, width, height - 1);
      if (width >= LEAST_TEXT_WIDTH && height >= LEAST_TEXT_HEIGHT && !(band === "gaps" && isCovered(bar))) {
        const start = Math.max(left, GUTTER) + 3;
        const middle = band === "loss" ? top + 9 : top + Math.min(height, slot.isFolded && (band === "device" || band === "gaps") ? 17 : 20) / 2;
        const text = caption(bar, width);
        const room = Math.min(left + width, scale.width) - start - 2;
        // Text cannot be read on hatching.
        if (band === "loss" && room < LEAST_LOSS_TEXT_WIDTH) continue;
        if (band === "loss") this.#box(looks.colour("card"), start - 2, top + 2, Math.min(room, this.pen.measureText(text).width) + 4, 14);
        this.#write(text, ink, start, middle, room);
      }
    }
    this.pen.globalAlpha = 1;
  }

  /** @param {LaneLayout} lane */
  #cause({ head, deviceTop, pathTop }) {
    const { pen, scale } = this;
    const { cause } = this.marks;
    if (cause?.rank !== head.rank || cause.to < scale.view.from || cause.from > scale.view.to) return;
    const left = scale.x(cause.from);
    pen.lineWidth = 2;
    pen.strokeStyle = this.looks.colour("lanes-cause");
    pen.strokeRect(left, deviceTop, Math.max(2, scale.x(cause.to) - left), pathTop - deviceTop - 1);
    this.shown.add("cause");
  }

  /**
   * Joins the critical path where it goes from one rank to another.
   * @param {{ time: number, ranks: [number, number] }[]} crossings
   * @param {(rank: number) => number} yOf
   */
  crossings(crossings, yOf) {
    const { scale } = this;
    const seen = crossings.filter(({ time }) => time >= scale.view.from && time <= scale.view.to);
    if (seen.length > MOST_CROSSINGS) return;
    this.pen.globalAlpha = 0.55;
    for (const { time, ranks } of seen) {
      const [top, bottom] = ranks.map((rank) => Math.max(-1, yOf(rank))).sort((a, b) => a - b);
      this.#box(this.looks.colour("lanes-path"), Math.round(scale.x(time)), top, 1, bottom - top);
    }
    this.pen.globalAlpha = 1;
  }
}
