// The bar that only a served page has: the choice, how far reading has come, and what went wrong.

import { el, note, replace, withCode } from "skprof/base/dom.js";
import { counted } from "skprof/base/format.js";
import { filterPopup, showFilters } from "skprof/served/filters.js";
import { menus } from "skprof/served/menus.js";
import { popup } from "skprof/served/popup.js";
import { savePopup } from "skprof/served/saving.js";

/** @typedef {import("./types.js").Choice} Choice */
/** @typedef {import("./types.js").Status} Status */

const menuBox = el("span", { class: "menus" });
const activity = el("span", { id: "activity", class: "soft" });
const alert = el("p", { id: "trouble", role: "alert", hidden: "" });
const controls = el("div", { class: "controls", hidden: "" });
/** @type {string[]} */
let warnings = [];
const warningPopup = popup("warnings", () => el("ul", { class: "panel" }, warnings.map((it) => el("li", {}, it))));
/** What the menus were made of. To make them again would close an open one. */
let menuState = "";

/** @param {() => Choice | null} shownChoice */
export function mountToolbar(shownChoice) {
  replace(controls, menuBox, filterPopup, activity, warningPopup.box, savePopup(shownChoice));
  document.getElementById("toolbar")?.append(controls, alert);
  showWarnings([]);
}

/**
 * @param {Status} status
 * @param {Choice} choice
 */
export function showChoice(status, choice) {
  controls.hidden = status.edition === null;
  showFilters(status, choice);
  const state = JSON.stringify([status.runs, choice]);
  if (state === menuState) return;
  menuState = state;
  const focused = menuBox.contains(document.activeElement) ? document.activeElement?.id : null;
  replace(menuBox, menus(status, choice));
  if (focused) (document.getElementById(focused) ?? menuBox.querySelector("select"))?.focus();
}

/** @param {string[]} texts */
export function showWarnings(texts) {
  warnings = texts;
  warningPopup.label.textContent = counted(texts.length, "warning");
  warningPopup.box.hidden = texts.length === 0;
}

/** @param {string | null} text */
export function showTrouble(text) {
  if (alert.textContent !== (text ?? "")) alert.textContent = text;
  alert.hidden = !text;
}

/** @param {NonNullable<Status["reading"]>} reading */
function progress({ stage, share }) {
  const bar = el("progress", { "aria-label": stage, value: share > 0 ? share : null });
  return [bar, ` ${stage}${share > 0 ? ` ${Math.floor(100 * share)}%` : "…"}`];
}

/**
 * @param {Status["reading"]} reading
 * @param {Date | null} updated when the page was last drawn because the inputs had changed
 */
export function showActivity(reading, updated) {
  replace(activity, reading ? progress(reading) : updated && `Updated at ${updated.toLocaleTimeString()}`);
}

/**
 * Fills the empty page until there is something to draw.
 * @param {Status} status
 */
export function showFirstRead({ reading, trouble, runs }) {
  const { name } = runs[0];
  const parts = trouble
    ? [el("h1", {}, `Waiting for a recording in ${name}`), el("p", {}, "It will appear here by itself."), note(withCode(trouble))]
    : [el("h1", {}, `Reading ${name}`), el("p", {}, progress(reading ?? { stage: "reading", share: 0 })), note("Only this first read takes long.")];
  document.querySelector("main")?.replaceChildren(el("div", { id: "first-read", class: "stack" }, parts));
}
