// The colours of bars, which follow the theme, and their legend.

import { colourOf } from "skprof/base/colours.js";
import { el } from "skprof/base/dom.js";

/** @import { BarKind, Label } from "skprof/lanes/types.js" */
/** @typedef {[fill: string | CanvasPattern, ink: string]} Look */

const FAMILY_SHADES = 4;

/** @type {[BarKind | "path" | "cause", string][]} */
const LEGEND = [
  ["step", "step"], ["slow_step", "slow step"], ["range", "host range"], ["call", "runtime call"], ["superkernel", "superkernel"],
  ["kernel", "unfused kernel"], ["communication", "communication"], ["gap", "gap"], ["idle", "idle"],
  ["between_steps", "between steps"], ["lost", "records lost"], ["unknown", "idle or lost"], ["unrecorded", "not recorded"],
  ["path", "critical path"], ["cause", "what grew"],
];

/** @param {Set<string>} shown */
export function legend(shown) {
  const items = LEGEND.filter(([kind]) => shown.has(kind));
  return items.map(([kind, text]) => el("span", {}, el("i", { class: `swatch lanes-${kind}` }), text));
}

/** @param {string} text */
function shadeOf(text) {
  let hash = 0;
  for (const letter of text) hash = (hash * 31 + (letter.codePointAt(0) ?? 0)) % 65521;
  return hash % FAMILY_SHADES;
}

/** The looks of one theme. */
export class Looks {
  /** @type {Map<string, string>} */
  #colours = new Map();
  /** @type {WeakMap<Label, Look>} */
  #looks = new WeakMap();

  /**
   * @param {Element} box
   * @param {CanvasRenderingContext2D} context
   */
  constructor(box, context) {
    this.style = getComputedStyle(box);
    this.context = context;
    this.font = this.style.fontFamily;
    this.lost = this.#hatch("hot");
    this.faint = this.#hatch("lanes-faint");
  }

  /** @param {string} name of a variable of the style sheet */
  colour(name) {
    const colour = this.#colours.get(name) ?? this.style.getPropertyValue(`--${name}`).trim();
    this.#colours.set(name, colour);
    return colour;
  }

  /** @param {Label} label */
  of(label) {
    const look = this.#looks.get(label) ?? this.#choose(label);
    this.#looks.set(label, look);
    return look;
  }

  /**
   * @param {Label} label
   * @returns {Look}
   */
  #choose({ kind, name }) {
    const [ink, soft] = [this.colour("ink"), this.colour("soft")];
    switch (kind) {
      case "node": return /** @type {Look} */ (colourOf(name));
      case "superkernel": return [this.colour(`lanes-family-${shadeOf(name)}`), ink];
      case "slow_step": return [this.colour("lanes-slow_step"), "#000"];
      case "lost": return [this.lost, this.colour("warn")];
      case "unknown": case "unrecorded": return [this.faint, soft];
      case "idle": case "between_steps": case "wait": return [this.colour("wash"), soft];
      default: return [this.colour(`lanes-${kind}`), ink];
    }
  }

  /** @param {string} name of the lines' colour */
  #hatch(name) {
    const SIZE = 7;
    const tile = Object.assign(document.createElement("canvas"), { width: SIZE, height: SIZE });
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.fillStyle = this.colour(name);
    for (let at = 0; at < SIZE; at++) pen.fillRect(at, SIZE - 1 - at, 1, 1);
    return this.context.createPattern(tile, "repeat") ?? this.colour(name);
  }
}
