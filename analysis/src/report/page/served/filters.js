// The form that changes the filters.

import { button, el } from "skprof/base/dom.js";
import { go } from "skprof/base/place.js";
import { FILTERS } from "skprof/served/choice.js";
import { popup } from "skprof/served/popup.js";

/** The rank that is open may be filtered out. The step and the superkernel are then shown on another. */
const OF_NO_RANK = { rank: null, on: null, launch: null, "t.open": null };

/** As on the command line. @type {Record<string, string>} */
let given = {};
/** As in the address. @type {Record<string, string>} */
let current = {};

const { box, label, close } = popup("filters", form);
export const filterPopup = box;

/**
 * @param {import("./types.js").Status} status
 * @param {import("./types.js").Choice} choice
 */
export function showFilters(status, choice) {
  given = status.filter;
  current = { ...given, ...choice.filter };
  const set = FILTERS.filter(([name]) => current[name]).map(([name]) => `${name} ${current[name]}`);
  label.textContent = set.length > 0 ? `Filters: ${set.join("; ")}` : "Filters";
  label.classList.toggle("set", set.length > 0);
}

function form() {
  const fields = FILTERS.map(([name, title, example]) =>
    el("label", {}, title, el("input", { name, value: current[name], placeholder: `such as ${example}`, autocomplete: "off", spellcheck: "false" })));
  const buttons = el("div", { class: "buttons" }, el("button", { type: "submit" }, "Apply"), button("Clear all", () => apply(() => "")));
  const all = el("form", { class: "panel" }, fields, buttons);
  all.addEventListener("submit", (event) => {
    event.preventDefault();
    const texts = new FormData(all);
    apply((name) => String(texts.get(name)).trim());
  });
  return all;
}

/** @param {(name: string) => string} textOf */
function apply(textOf) {
  close();
  const filters = FILTERS.map(([name]) => [`f.${name}`, textOf(name) === given[name] ? null : textOf(name)]);
  const changesRanks = ["rank", "device"].some((name) => textOf(name) !== current[name]);
  go({ ...Object.fromEntries(filters), ...(changesRanks ? OF_NO_RANK : {}) });
}
