// What every part of the page uses: the data, elements, numbers, colours and the tooltip.
// Names come from users, so they reach the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const summary = data.summary;
const hasCores = summary.level !== "kernel";
const KINDS = ["Cube", "Vector"];
const families = new Map(summary.families.map((family) => [family.id, family]));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "tip") tips.set(node, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

/** An HTML element. Attributes named on... are listeners; `tip` is a function that gives a tooltip. */
function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function replace(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

const button = (label, onclick, more = {}) => el("button", { type: "button", onclick, ...more }, label);
const link = (label, onclick) => button(label, onclick, { class: "link" });
const note = (...text) => el("p", { class: "note" }, text);
const empty = (...text) => el("p", { class: "empty" }, text);
const meter = (share) => el("span", { class: "meter" }, el("i", { style: `width:${100 * share}%` }));
const largest = (numbers, least = 0) => numbers.reduce((a, b) => Math.max(a, b), least);
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));
const clip = (text, most) => (text.length > most ? `${text.slice(0, Math.max(0, most - 1))}…` : text);

/** A drop-down of [value, label] pairs. */
function choice(label, options, onchange) {
  const items = options.map(([, text], at) => el("option", { value: at }, text));
  const select = el("select", { "aria-label": label }, items);
  select.addEventListener("change", () => onchange(options[select.selectedIndex][0]));
  return select;
}

function section(id, title, controls, ...children) {
  const head = el("div", { class: "bar" }, el("h2", {}, title), controls);
  return el("section", { id, tabindex: -1, "data-title": title }, head, children);
}

function goTo(id) {
  const target = document.getElementById(id);
  target.scrollIntoView();
  target.focus({ preventScroll: true });
}

/** Calls `draw(width)` whenever the returned box has a new width, and on `box.redraw()`. */
function chartBox(draw, attributes = {}) {
  const box = el("div", { class: "chart", ...attributes });
  let width = 0;
  box.redraw = () => width && replace(box, draw(width));
  box.fit = () => {
    if (box.clientWidth === width) return;
    width = box.clientWidth;
    box.redraw();
  };
  return box;
}

function fitCharts() {
  for (const box of document.querySelectorAll(".chart")) box.fit();
}

function time(ns) {
  if (ns === null || ns === undefined) return "–";
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [scale, unit] = units.find(([scale]) => Math.abs(ns) >= scale * 0.9995) ?? [];
  if (!unit) return `${Math.round(ns)} ns`;
  const size = Math.abs(ns / scale);
  return `${(ns / scale).toFixed(size < 9.995 ? 2 : size < 99.95 ? 1 : 0)} ${unit}`;
}

/** A sentence of the summary, which spells its times for a terminal. */
const prose = (text) => text.replace(/(\d) us\b/g, "$1 µs");
/** The same, with what stands between backticks as code. */
const withCode = (text) => prose(text).split("`").map((piece, at) => (at % 2 ? el("code", {}, piece) : piece));
const UNTRIED = "No advice has been tried on an NPU.";
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const count = (number) => number.toLocaleString("en-US");
const signed = (text) => (text.startsWith("-") ? `−${text.slice(1)}` : `+${text}`);
const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const launches = (number) => counted(number, "launch", "launches");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const familyName = (id) => families.get(id)?.name ?? id;

/** Grid lines and labels at round times between `from` and `to`. */
function timeAxis(from, to, x, top, bottom) {
  const rough = Math.max(1, ((to - from) * 90) / Math.max(90, x(to) - x(from)));
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
  const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([it]) => to >= it) ?? [1, "ns"];
  const ticks = [];
  for (let at = Math.ceil(from / step); at * step <= to && ticks.length < 80; at++) {
    const place = x(at * step);
    const label = `${Number(((at * step) / scale).toPrecision(12))} ${unit}`;
    ticks.push(
      svg("line", { class: "grid", x1: place, x2: place, y1: top, y2: bottom }),
      svg("text", { x: place, y: bottom + 14, "text-anchor": "middle" }, label),
    );
  }
  return ticks;
}

// Okabe and Ito's and Paul Tol's colours for colour-blind readers, each with the ink that reads on it.
const PALETTE = [
  ["#0072b2", "#fff"], ["#e69f00", "#000"], ["#009e73", "#000"], ["#cc79a7", "#000"],
  ["#56b4e9", "#000"], ["#d55e00", "#000"], ["#ddcc77", "#000"], ["#7766cc", "#fff"],
  ["#99ddcc", "#000"], ["#aa3377", "#fff"], ["#999933", "#000"], ["#ffaabb", "#000"],
];

/** One colour for each operator. Where colours must repeat, they avoid the same superkernel. */
const colours = (() => {
  const neighbours = new Map();
  for (const row of summary.superkernels) {
    const names = new Set(row.nodes.map((node) => node.operator));
    for (const name of names) neighbours.set(name, neighbours.get(name) ?? new Set());
    for (const name of names) for (const other of names) neighbours.get(name).add(other);
  }
  const uses = PALETTE.map(() => 0);
  const chosen = new Map();
  for (const { name } of summary.operators) {
    const costs = [...uses];
    for (const other of neighbours.get(name) ?? []) if (chosen.has(other)) costs[chosen.get(other)] += 1e4;
    const best = costs.indexOf(Math.min(...costs));
    uses[best] += 1;
    chosen.set(name, best);
  }
  return chosen;
})();

const colourOf = (name) => PALETTE[colours.get(name)] ?? ["#8a94a3", "#000"];

function operator(name, label = name) {
  const swatch = el("i", { class: "swatch", style: `background:${colourOf(name)[0]}` });
  return el("span", { class: "operator" }, swatch, clip(label, 120));
}

/** A family's operators, each in its colour. */
function operatorsOf(name) {
  const parts = name.split("+");
  const shown = parts.slice(0, 8).map((part) => operator(part.replace(/\*\d+$/, ""), part.replace(/\*(\d+)$/, " ×$1")));
  return [shown, parts.length > 8 && el("span", { class: "soft" }, "and more")];
}

/** Orange above 1 and blue below, at full strength `reach` away. */
function heatColour(ratio, reach) {
  const strength = Math.round(100 * clamp(Math.abs(ratio - 1) / reach, 0, 1));
  return `color-mix(in srgb, var(${ratio > 1 ? "--hot" : "--cold"}) ${strength}%, var(--wash))`;
}

function heatLegend(reach, against) {
  const swatch = (ratio) => el("i", { class: "swatch", style: `background:${heatColour(ratio, reach)}` });
  const step = `${Math.round(reach * 100)}%`;
  const items = [[1 - reach, `${step} faster or more`], [1, against], [1 + reach, `${step} slower or more`]];
  return el("div", { class: "legend" }, items.map(([ratio, text]) => el("span", {}, swatch(ratio), text)));
}

function legend(...items) {
  const item = ([shape, text]) => el("span", {}, svg("svg", { width: 14, height: 10 }, shape), text);
  return el("div", { class: "legend" }, items.filter(Boolean).map(item));
}

const tips = new WeakMap();
const tip = document.getElementById("tip");

function showTip(text, x, y) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const { width, height } = tip.getBoundingClientRect();
  tip.style.left = `${Math.max(4, x + 14 + width > innerWidth ? x - 14 - width : x + 14)}px`;
  tip.style.top = `${Math.max(4, y + 14 + height > innerHeight ? y - 14 - height : y + 14)}px`;
}

/** Shows an element's tooltip beside it, for the keyboard. */
function showTipAt(node) {
  const box = node.getBoundingClientRect();
  showTip(tips.get(node)?.(), box.left + box.width / 2, box.bottom);
}

document.addEventListener("pointermove", (event) => {
  let node = event.target;
  while (node && !tips.has(node)) node = node.parentNode;
  showTip(node && tips.get(node)(event), event.clientX, event.clientY);
});
document.addEventListener("keydown", (event) => event.key === "Escape" && showTip());
for (const name of ["scroll", "focusout", "click"]) document.addEventListener(name, () => showTip(), true);

/** The command that cuts one launch out for Perfetto. */
function exportCommand(id) {
  return `skprof export ${data.inputs} --launch ${id} --format perfetto -o launch.pftrace`;
}

function commandBox(id) {
  if (!hasCores) return null;
  const code = el("code", {}, exportCommand(id));
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    copy.textContent = copied ? "Copied" : "Selected";
  }, { "aria-label": `Copy the command that exports launch ${id} to Perfetto` });
  return el("div", { class: "command" }, code, copy);
}

