// The one tooltip.

/** @type {WeakMap<Node, (event?: PointerEvent) => unknown>} */
export const tips = new WeakMap();

const tip = /** @type {HTMLElement} */ (document.getElementById("tip"));

/**
 * Shows a text beside a point of the window. Without one, hides the tooltip.
 * @param {unknown} [text]
 */
export function showTip(text, x = 0, y = 0) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = String(text);
  const { width, height } = tip.getBoundingClientRect();
  tip.style.left = `${Math.max(4, x + 14 + width > innerWidth ? x - 14 - width : x + 14)}px`;
  tip.style.top = `${Math.max(4, y + 14 + height > innerHeight ? y - 14 - height : y + 14)}px`;
}

/**
 * Shows an element's tooltip beside it, for the keyboard.
 * @param {Element} node
 */
export function showTipAt(node) {
  const box = node.getBoundingClientRect();
  showTip(tips.get(node)?.(), box.left + box.width / 2, box.bottom);
}

document.addEventListener("pointermove", (event) => {
  let node = /** @type {Node | null} */ (event.target);
  while (node && !tips.has(node)) node = node.parentNode;
  showTip(node && tips.get(node)?.(event), event.clientX, event.clientY);
});
document.addEventListener("keydown", (event) => event.key === "Escape" && showTip());
for (const name of ["wheel", "focusout", "click"]) {
  document.addEventListener(name, () => showTip(), { capture: true, passive: true });
}
