// Elements. Names come from users, so they reach the page only as text nodes.

/** @import { Attributes, Child } from "skprof/base/types.js" */
import { prose } from "skprof/base/format.js";
import { tips } from "skprof/base/tip.js";

/**
 * Gives an element more attributes and children.
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {Child} [children]
 */
export function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value !== "function") {
      if (value !== undefined && value !== null) node.setAttribute(name, String(value));
    } else if (name === "tip") {
      tips.set(node, value);
    } else {
      node.addEventListener(name.slice("on".length), value);
    }
  }
  append(node, children);
  return node;
}

/**
 * @param {Element} node
 * @param {Child} child
 */
function append(node, child) {
  if (Array.isArray(child)) {
    for (const item of child) append(node, item);
  } else if (typeof child === "number") {
    node.append(String(child));
  } else if (child) {
    node.append(child);
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Child[]} children
 */
export function replace(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

/**
 * An element of the template.
 * @param {string} id
 */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(label: Child, onclick: (event: MouseEvent) => unknown, more?: Attributes) => HTMLButtonElement} */
export const button = (label, onclick, more = {}) => el("button", { type: "button", onclick, ...more }, label);

/** @type {(label: Child, onclick: (event: MouseEvent) => unknown) => HTMLButtonElement} */
export const link = (label, onclick) => button(label, onclick, { class: "link" });

/** @param {Child[]} text */
export const note = (...text) => el("p", { class: "note" }, text);

/** @param {Child[]} text */
export const empty = (...text) => el("p", { class: "empty" }, text);

/** @param {Child[]} text */
export const subheading = (...text) => el("h3", { class: "part" }, text);

/** @param {number} share */
export const meter = (share) => el("span", { class: "meter" }, el("i", { style: `width:${100 * share}%` }));

/**
 * Code that does not break after the dashes of a flag.
 * @param {string} text
 */
export function code(text) {
  const pieces = text.split(/(?<= )(--?[a-z-]{1,24})/);
  return el("code", {}, pieces.map((piece, at) => (at % 2 ? el("span", { class: "whole" }, piece) : piece)));
}

/**
 * A sentence of the summary, with what stands between backticks as code.
 * @param {string} text
 */
export function withCode(text) {
  return text.split("`").map((piece, at) => (at % 2 ? code(piece) : prose(piece)));
}

/**
 * A drop-down.
 * @template T
 * @param {string} label
 * @param {[T, string][]} options Each value with its label.
 * @param {(value: T) => unknown} onchange
 */
export function choice(label, options, onchange) {
  const items = options.map(([value, text]) => el("option", { value: String(value) }, text));
  const select = el("select", { "aria-label": label }, items);
  return fill(select, { onchange: () => onchange(options[select.selectedIndex][0]) });
}

/**
 * A card that the address can name by its id, and that the navigation lists.
 * @param {{ id: string, title: Child, listedAs: string, controls?: Child }} head
 * @param {Child[]} children
 */
export function section({ id, title, listedAs, controls }, ...children) {
  const bar = el("div", { class: "bar" }, el("h2", {}, title), controls);
  return el("section", { id, tabindex: -1, "data-listed-as": listedAs }, bar, children);
}

/**
 * A box that calls `draw` whenever it has a new width, and on `redraw`.
 * @param {(width: number) => Child} draw
 * @param {Attributes} attributes
 */
export function chartBox(draw, attributes = {}) {
  const box = el("div", { class: "chart", ...attributes });
  let width = 0;
  const redraw = () => {
    if (width > 0) replace(box, draw(width));
  };
  const observer = new ResizeObserver(() => {
    if (box.clientWidth === width) return;
    width = box.clientWidth;
    // Drawing changes the box's height, of which an observer must not hear in the same frame.
    observer.unobserve(box);
    redraw();
    requestAnimationFrame(() => box.isConnected && observer.observe(box));
  });
  observer.observe(box);
  return Object.assign(box, { redraw });
}
