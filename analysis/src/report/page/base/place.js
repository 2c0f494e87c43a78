// The address holds the place: what is chosen, and in `at` the section that is looked at.

/** @import { Place } from "skprof/base/types.js" */
import { settled } from "skprof/base/ask.js";

/** Browsers refuse to change the history too often. */
const QUIET_MS = 250;

const changes = new EventTarget();
const current = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} key */
export const placeOf = (key) => current().get(key);

/**
 * The same of a key that holds a whole number.
 * @param {string} key
 */
export function numberOf(key) {
  const text = placeOf(key) ?? "";
  return /^\d+$/.test(text) ? Number(text) : null;
}

/**
 * The address of this place with some keys changed.
 * @param {Place} place
 */
export function addressOf(place) {
  const keys = current();
  for (const [key, value] of Object.entries(place)) {
    if (value === null || value === undefined) keys.delete(key);
    else keys.set(key, String(value));
  }
  return `#${keys.toString().replaceAll("%40", "@")}`;
}

/**
 * Goes to another place, from which Back returns. With `at`, scrolls there.
 * @param {Place} place
 */
export function go(place) {
  noteScroll();
  if (addressOf(place) !== addressOf({})) history.pushState(null, "", addressOf(place));
  changes.dispatchEvent(new Event("change"));
  if (place.at) {
    showSection();
    void afterDrawing(showSection);
  }
}

/**
 * Changes the place without a step in the history, as for a zoom or a search.
 * @param {Place} place
 */
export function adjust(place) {
  history.replaceState(history.state, "", addressOf(place));
  changes.dispatchEvent(new Event("change"));
}

/**
 * Calls `listener` now, and whenever one of the keys has changed.
 * @param {string[]} keys
 * @param {() => unknown} listener
 * @param {AbortSignal} [signal]
 */
export function follow(keys, listener, signal) {
  const values = () => JSON.stringify(keys.map(placeOf));
  let last = values();
  changes.addEventListener("change", () => {
    if (values() === last) return;
    last = values();
    listener();
  }, { signal });
  listener();
}

function showSection() {
  const id = placeOf("at");
  if (id === null) return scrollTo(0, 0);
  // It may come with the next drawing. To scroll now would be noted as the reader's place.
  const target = document.getElementById(id);
  if (!target) return;
  target.scrollIntoView();
  if (!target.contains(document.activeElement)) target.focus({ preventScroll: true });
}

/** Counts moves, so that a scroll that had to wait does not undo a later one. */
let moves = 0;

/** @param {() => void} scroll */
async function afterDrawing(scroll) {
  const move = ++moves;
  await settled();
  if (move === moves) scroll();
}

/** Scrolls to where the reader was at this place, or else to its section. */
export function resume() {
  const top = history.state?.top;
  return afterDrawing(() => (typeof top === "number" ? scrollTo(0, top) : showSection()));
}

function noteScroll() {
  clearTimeout(scrollTimer);
  history.replaceState({ top: scrollY }, "");
}

let scrollTimer = 0;
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(noteScroll, QUIET_MS);
});
for (const name of ["wheel", "pointerdown", "keydown"]) {
  addEventListener(name, () => moves++, { capture: true, passive: true });
}
addEventListener("popstate", () => {
  clearTimeout(scrollTimer);
  changes.dispatchEvent(new Event("change"));
  void resume();
});
