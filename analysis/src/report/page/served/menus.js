// The toolbar's menus of runs, snapshots and bases.

import { button, el } from "skprof/base/dom.js";
import { clipStart } from "skprof/base/format.js";
import { go, placeOf } from "skprof/base/place.js";
import { NO_BASE, placeKeys } from "skprof/served/choice.js";

/** @typedef {import("./types.js").Choice} Choice */
/** @typedef {import("./types.js").Status} Status */

const PATH_CHARS = 28;

/** Paths differ at their ends, and a variant's label comes before its path. @param {string} name */
function shortName(name) {
  const label = /^[^/=]*=/.exec(name)?.[0] ?? "";
  return label + clipStart(name.slice(label.length), PATH_CHARS);
}

/**
 * @param {Status} status
 * @param {Choice} choice
 */
export function menus(status, choice) {
  const runs = status.runs.map(({ name }, at) => [String(at), shortName(name)]);
  const { snapshots } = status.runs[choice.run];
  const newest = snapshots[0];
  /** @param {string} run */
  const showRun = (run) => {
    // To choose the base as the run swaps the two.
    const base = run === String(choice.base) ? String(choice.run) : placeOf("base");
    leaveFor({ run, snapshot: null, base });
  };
  return [
    runs.length > 1 && menu("Run", runs, String(choice.run), showRun),
    runs.length > 1 && menu("Base", [[NO_BASE, "None"], ...runs], String(choice.base ?? NO_BASE), (base) => go({ base })),
    newest && menu("Snapshot", snapshots.map((id) => [id, id]), choice.snapshot, (snapshot) => leaveFor({ snapshot })),
    newest && choice.snapshot !== newest && button("Show the newest", () => leaveFor({ snapshot: newest }), { id: "newest", class: "news" }),
  ];
}

/**
 * Sets the first run of a variant against that of another, and goes to the verdict.
 * @param {Status} status
 * @param {string} label
 * @param {string} baseLabel
 */
export function compareVariants(status, label, baseLabel) {
  const [run, base] = [label, baseLabel].map((wanted) => String(status.runs.findIndex((it) => it.label === wanted)));
  go({ ...nowhere(), run, base, snapshot: null, at: "verdict" });
}

/** What takes the reader's place in a run out of the address. */
const nowhere = () => Object.fromEntries(placeKeys().map((key) => [key, null]));

/**
 * Another recording has other launches and steps, so it opens at its top.
 * @param {Record<string, string | null>} changes
 */
function leaveFor(changes) {
  go({ ...nowhere(), ...changes });
  scrollTo(0, 0);
}

/**
 * @param {string} label
 * @param {string[][]} options values and their texts
 * @param {string | null} chosen
 * @param {(value: string) => void} choose
 */
function menu(label, options, chosen, choose) {
  const items = options.map(([value, text]) => el("option", { value }, text));
  const select = el("select", { id: `menu-${label.toLowerCase()}`, "aria-label": label }, items);
  select.value = chosen ?? "";
  select.addEventListener("change", () => choose(select.value));
  return el("label", {}, label, select);
}
