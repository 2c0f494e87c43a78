// The profiler's pipe ratios and cache misses.

import { percent } from "skprof/base/format.js";

/** @typedef {Record<string, number> | undefined} Counters */

/** @param {string} name */
const isPipe = (name) => name.endsWith("_ratio");

/**
 * The busiest first.
 * @param {Counters} counters
 */
export const pipesOf = (counters = {}) => Object.entries(counters).filter(([name]) => isPipe(name)).sort((a, b) => b[1] - a[1]);

/** @param {Counters} counters */
export const missesOf = (counters = {}) => Object.entries(counters).filter(([name]) => !isPipe(name));

/** @param {[string, number][]} counters */
export function counterText(counters) {
  return counters.map(([name, ratio]) => `${name.replace(/_ratio$|_icache_miss_rate$/, "")} ${percent(ratio)}`).join(", ");
}
