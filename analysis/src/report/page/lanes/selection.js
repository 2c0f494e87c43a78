// What the timeline shows, for whoever saves it.

/** @typedef {{ rank?: number, model?: string, step?: number, from?: number, to?: number, words?: string }} Selection */

/** @type {Selection} */
let selection = {};

/** @param {Selection} shown */
export function noteSelection(shown) {
  selection = shown;
}

/** The step or, once the view has been moved off it, the stretch of time. `ranks: [...]` may be added for some ranks alone. */
export const timelineSelection = () => ({ ...selection });
