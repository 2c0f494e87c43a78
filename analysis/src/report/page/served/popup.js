// A button of the toolbar that opens a panel below itself.

import { el } from "skprof/base/dom.js";

/**
 * Escape, or a click elsewhere, closes it.
 * @param {string} id
 * @param {() => HTMLElement} content is called each time that it opens
 */
export function popup(id, content) {
  const label = el("summary");
  const box = el("details", { id, class: "popup" }, label);
  const close = () => {
    box.open = false;
    label.focus();
  };
  label.addEventListener("click", () => box.open || box.replaceChildren(label, content()));
  box.addEventListener("toggle", () => box.open && box.querySelector("input")?.focus());
  box.addEventListener("keydown", (event) => event.key === "Escape" && close());
  addEventListener("pointerdown", (event) => {
    if (!event.composedPath().includes(box)) box.open = false;
  });
  return { box, label, close };
}
