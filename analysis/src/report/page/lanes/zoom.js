// The stretch of the axis that is shown, and the glide to another.

/** @import { Stretch } from "skprof/lanes/types.js" */

const SHORTEST_NS = 100;
const GLIDE_MS = 220;
/** The share of the run's length by which the view may go past its ends. */
const OVERHANG = 0.05;

export class Zoom {
  /**
   * @param {number} length of the run
   * @param {() => void} changed
   */
  constructor(length, changed) {
    this.changed = changed;
    /** @type {Stretch} */
    this.whole = { from: -OVERHANG * length, to: Math.max(SHORTEST_NS, (1 + OVERHANG) * length) };
    /** Where it is, or is gliding to. */
    this.goal = this.whole;
    /** @type {{ origin: Stretch, began: number } | null} */
    this.glide = null;
  }

  /** @returns {Stretch} what is shown at this instant */
  now() {
    if (!this.glide) return this.goal;
    const share = (performance.now() - this.glide.began) / GLIDE_MS;
    if (share >= 1) {
      this.glide = null;
      return this.goal;
    }
    return between(this.glide.origin, this.goal, 1 - (1 - share) ** 3);
  }

  /**
   * @param {Stretch} wanted
   * @param {boolean} glides
   */
  show(wanted, glides = false) {
    const { whole } = this;
    const length = Math.min(whole.to - whole.from, Math.max(SHORTEST_NS, wanted.to - wanted.from));
    const centred = (wanted.from + wanted.to - length) / 2;
    const from = Math.min(whole.to - length, Math.max(whole.from, centred));
    const isStill = !glides || matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.glide = isStill ? null : { origin: this.now(), began: performance.now() };
    this.goal = { from, to: from + length };
    this.changed();
  }

  /**
   * Makes the view so many times as long, while one time keeps its place.
   * @param {number} factor
   * @param {number} pivot
   * @param {boolean} glides
   */
  scale(factor, pivot, glides = false) {
    const { from, to } = this.goal;
    const bounded = Math.max(factor, SHORTEST_NS / (to - from));
    this.show({ from: pivot - (pivot - from) * bounded, to: pivot + (to - pivot) * bounded }, glides);
  }

  /**
   * @param {number} share of the view's length
   * @param {boolean} glides
   */
  pan(share, glides = false) {
    const { from, to } = this.goal;
    const shift = share * (to - from);
    this.show({ from: from + shift, to: to + shift }, glides);
  }
}

/**
 * The length changes by the same factor in each instant, or a dive from the whole run would seem to stand still and then jump.
 * @param {Stretch} origin
 * @param {Stretch} goal
 * @param {number} share
 * @returns {Stretch}
 */
function between(origin, goal, share) {
  const [first, last] = [origin.to - origin.from, goal.to - goal.from];
  const length = first * (last / first) ** share;
  const way = Math.abs(last / first - 1) < 1e-3 ? share : (length - first) / (last - first);
  const from = origin.from + (goal.from - origin.from) * way;
  return { from, to: from + length };
}

/** @type {(stretch: Stretch) => number} */
export const middle = ({ from, to }) => (from + to) / 2;

/** @type {(one: Stretch, other: Stretch) => boolean} */
export const overlap = (one, other) => one.from <= other.to && other.from <= one.to;

/** @type {(stretch: Stretch, share: number) => Stretch} With a share of its length more on each side. */
export const widened = ({ from, to }, share) => ({ from: from - share * (to - from), to: to + share * (to - from) });
