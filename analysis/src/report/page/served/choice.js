// The choice of run, snapshot, base and filters. The address holds whatever differs from the command line.

import { placeOf } from "skprof/base/place.js";

/** @typedef {import("./types.js").Choice} Choice */
/** @typedef {import("./types.js").Status} Status */

/** Each of the command's filters: its flag, its label and an example. */
export const FILTERS = [
  ["rank", "Ranks", "0,8-15"],
  ["step", "Steps", "5 or 3-"],
  ["time", "Time", "20ms..1.5s"],
  ["name", "Names with", "matmul"],
  ["model", "Models", "48_1"],
  ["superkernel", "Superkernels", "7,20-24"],
  ["family", "Families", "3fa2c41e"],
  ["window", "Windows", "2"],
  ["device", "Devices", "0,2-3"],
];

/** The address's keys that hold the choice. */
export const KEYS = ["run", "snapshot", "base", ...FILTERS.map(([name]) => `f.${name}`)];

/** What `base` is in the address when the command line's base is put aside. */
export const NO_BASE = "none";

/**
 * A snapshot is always named, so that a newer one cannot slip in between two answers.
 * @param {Status} status
 * @returns {Choice}
 */
export function choiceOf(status) {
  const run = givenRun(status, placeOf("run")) ?? 0;
  const base = placeOf("base");
  /** @type {Record<string, string>} */
  const filter = {};
  for (const [name] of FILTERS) {
    const text = placeOf(`f.${name}`);
    if (text !== null) filter[name] = text;
  }
  return {
    edition: status.edition,
    run,
    snapshot: placeOf("snapshot") ?? status.runs[run].opened,
    base: base === null ? status.base : givenRun(status, base),
    filter,
  };
}

/**
 * @param {Status} status
 * @param {string | null} text
 */
function givenRun(status, text) {
  const at = status.runs.findIndex((_, at) => String(at) === text);
  return at < 0 ? null : at;
}

/** The keys of the address that say where in a run the reader is. */
export function placeKeys() {
  const keys = [...new URLSearchParams(location.hash.slice(1)).keys()];
  return keys.filter((key) => !KEYS.includes(key));
}
