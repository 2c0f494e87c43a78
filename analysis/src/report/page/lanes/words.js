// What to call a bar: on the bar itself, and in its tooltip.

import { count, signed, time } from "skprof/base/format.js";

/** @import { Bar, Hit, Label, Row } from "skprof/lanes/types.js" */

/** @type {(launch: string) => string} */
const superkernelOf = (launch) => launch.slice(launch.indexOf("sk") + 2, launch.indexOf("@"));

/** @param {Label} label */
function title({ kind, name }) {
  switch (kind) {
    case "gap": return name ? `gap with ${name}` : "gap: unfused kernels or idle";
    case "between_steps": return name ? `between steps, with ${name}` : "between steps";
    case "idle": return "idle";
    case "unknown": return "idle, or launches that were not recorded";
    case "wait": return `wait for ${name}`;
    default: return name || kind;
  }
}

/** @type {(bar: Bar) => boolean} */
export const isStep = ({ label }) => label.kind === "step" || label.kind === "slow_step";

/**
 * @param {Bar} bar
 * @param {number} room in pixels
 */
export function caption(bar, room) {
  if (bar.count > 1) return "";
  if (isStep(bar)) return room < 60 ? `${bar.number}` : `step ${bar.number}${bar.isPartial ? ", not whole" : ""}`;
  return bar.label.kind === "gap" && bar.label.name && room < 120 ? bar.label.name : title(bar.label);
}

/** @type {(row: Row, bar: Bar) => string} */
function sort({ band, name }, { label, launch, number }) {
  const superkernel = launch && `superkernel ${superkernelOf(launch)}`;
  switch (band) {
    case "steps": return `Model ${label.name}`;
    case "ranges": return name ? `Host range on ${name}` : "Host range";
    case "calls": return `Runtime call on ${name}`;
    case "typical": return "In the typical step";
    case "path": {
      // The profiler's plain tasks have launch ids too, and no nodes.
      const isInside = superkernel && (number !== null || label.kind === "superkernel");
      return isInside ? `On the critical path, in ${superkernel}` : "On the critical path";
    }
    case "cube": return `Node ${number} of ${superkernel}, on Cube cores`;
    case "vector": return `Node ${number} of ${superkernel}, on Vector cores`;
    case "cores": return `Node ${number} of ${superkernel}, on ${name}`;
    case "blocks": return `In ${superkernel}, and in none of its nodes`;
    case "device": {
      const what = label.kind === "kernel" ? "Unfused kernel" : label.kind === "communication" ? "Communication" : "Superkernel";
      return [launch && what === "Superkernel" ? `${what} ${superkernelOf(launch)}` : what, name].filter(Boolean).join(", ");
    }
    default: return "";
  }
}

/**
 * @param {Hit} hit
 * @returns {string[]} its name, and then what else is known
 */
export function describe({ rank, row, bar }) {
  const duration = bar.to - bar.from;
  const name = isStep(bar) ? `${bar.label.kind === "slow_step" ? "slow " : ""}step ${bar.number}` : title(bar.label);
  const where = [sort(row, bar), `rank ${rank}`].filter(Boolean).join(", ");
  if (row.band === "loss") return [name, where, "What ran here cannot be told."];
  if (bar.count > 1) {
    return [`${count(bar.count)} too small to draw apart`, where, `${time(duration)} in all, with ${name}`];
  }
  const typical = bar.typical === null ? "" : `, typically ${time(bar.typical)} (${signed(time(duration - bar.typical))})`;
  const lines = [name, where, time(duration) + typical];
  if (bar.isPartial) lines.push(isStep(bar) ? "Not whole: some of it was not recorded." : "Not complete: some of its records are missing.");
  return lines;
}
