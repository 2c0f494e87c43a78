// Operators' colours, and the colours of heat maps.

/** @import { Operators } from "skprof/answers.js" */
import { el } from "skprof/base/dom.js";
import { clamp, clip } from "skprof/base/format.js";

/**
 * Okabe and Ito's and Paul Tol's colours for colour-blind readers, each with the ink that reads on it.
 * @type {[string, string][]}
 */
const PALETTE = [
  ["#0072b2", "#fff"], ["#e69f00", "#000"], ["#009e73", "#000"], ["#cc79a7", "#000"],
  ["#56b4e9", "#000"], ["#d55e00", "#000"], ["#ddcc77", "#000"], ["#7766cc", "#fff"],
  ["#99ddcc", "#000"], ["#aa3377", "#fff"], ["#999933", "#000"], ["#ffaabb", "#000"],
];

const MOST_OPERATORS_SHOWN = 8;

/** @type {Map<string, number>} */
const chosen = new Map();

/**
 * Gives each operator a colour. Where colours must repeat, they avoid the same family.
 * @param {string[]} operators The costliest first.
 * @param {number[][]} families Each as the places of its operators in that list.
 */
export function chooseColours(operators, families) {
  chosen.clear();
  const uses = PALETTE.map(() => 0);
  operators.forEach((name, place) => {
    const costs = [...uses];
    for (const neighbour of families.filter((family) => family.includes(place)).flat()) {
      const taken = chosen.get(operators[neighbour]);
      if (taken !== undefined) costs[taken] += operators.length;
    }
    const best = costs.indexOf(Math.min(...costs));
    uses[best] += 1;
    chosen.set(name, best);
  });
}

/**
 * An operator's fill, and the ink that reads on it.
 * @param {string} name
 * @returns {[string, string]}
 */
export const colourOf = (name) => PALETTE[chosen.get(name) ?? -1] ?? ["#8a94a3", "#000"];

/** @param {string} colour */
export const swatch = (colour) => el("i", { class: "swatch", style: `background:${colour}` });

/**
 * An operator's name after its colour.
 * @param {string} name
 */
export function operator(name, times = 1) {
  return el("span", { class: "operator" }, swatch(colourOf(name)[0]), clip(name, 120), times > 1 && ` ×${times}`);
}

/**
 * A family's operators, each in its colour.
 * @param {Operators} operators
 */
export function operatorsOf(operators) {
  const shown = operators.slice(0, MOST_OPERATORS_SHOWN).map(([name, times]) => [operator(name, times), " "]);
  return [shown, operators.length > shown.length && el("span", { class: "soft" }, "and more")];
}

/**
 * The same as plain text.
 * @param {Operators} operators
 */
export const operatorsText = (operators) => operators.map(([name, times]) => (times > 1 ? `${name} ×${times}` : name)).join(", ");

/**
 * Orange above 1 and blue below, at full strength `reach` away.
 * @param {number} ratio
 * @param {number} reach
 */
export function heatColour(ratio, reach) {
  const strength = Math.round(100 * clamp(Math.abs(ratio - 1) / reach, 0, 1));
  return `color-mix(in srgb, var(${ratio > 1 ? "--heat-hot" : "--heat-cold"}) ${strength}%, var(--wash))`;
}

/**
 * @param {number} reach
 * @param {string} against What a ratio of 1 is.
 */
export function heatLegend(reach, against) {
  const step = `${Math.round(reach * 100)}%`;
  /** @type {(ratio: number, text: string) => HTMLElement} */
  const item = (ratio, text) => el("span", {}, swatch(heatColour(ratio, reach)), text);
  return el("div", { class: "legend" },
    item(1 - reach, `${step} faster or more`), item(1, against), item(1 + reach, `${step} slower or more`));
}
