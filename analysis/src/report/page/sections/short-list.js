// A list that shows only its leading items until it is asked for all.

import { el, link } from "skprof/base/dom.js";

/**
 * @template {{ leads: boolean }} Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {(row: Row) => HTMLElement} draw
 */
export function shortList(label, rows, draw) {
  const items = rows.map(draw);
  const rest = items.filter((_, at) => !rows[at].leads);
  const toggle = link("", () => show(toggle.getAttribute("aria-expanded") !== "true"));
  /** @param {boolean} isOpen */
  function show(isOpen) {
    for (const item of rest) item.hidden = !isOpen;
    toggle.setAttribute("aria-expanded", String(isOpen));
    toggle.textContent = isOpen ? "Show fewer" : `Show ${rest.length} more`;
  }
  show(false);
  return el("div", {}, el("ol", { class: "stakes", "aria-label": label }, items), rest.length > 0 && toggle);
}
