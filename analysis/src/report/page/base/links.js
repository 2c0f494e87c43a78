// Links from one part of the page to another.

/** @import { Attributes, Child, Place } from "skprof/base/types.js" */
/** @import { StepName, Target } from "skprof/answers.js" */
import { el, fill } from "skprof/base/dom.js";
import { addressOf, go } from "skprof/base/place.js";

/**
 * @param {Child} label
 * @param {Place} place
 * @param {Attributes} more
 */
export function placeLink(label, place, more = {}) {
  return leadTo(el("a", more, label), place);
}

/**
 * Makes an `a` element lead to a place. It can be copied or opened in a new tab like any link.
 * @template {Element} T
 * @param {T} anchor
 * @param {Place} place
 */
export function leadTo(anchor, place) {
  const renew = () => anchor.setAttribute("href", addressOf(place));
  renew();
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(place);
  };
  return fill(anchor, { onclick, onpointerenter: renew, onfocus: renew });
}

/**
 * The inside of a superkernel, with nothing left over from the one before.
 * @param {Target} target
 * @returns {Place}
 */
export function insidePlace({ sk, on, launch, node, core }) {
  return { at: "inside", sk, on, launch, node, core, zoom: null };
}

/**
 * @param {StepName} name
 * @returns {Place}
 */
export const stepPlace = ({ model, step, rank }) => ({ at: "step", model, step, rank });

/**
 * Goes down to a launch, its nodes and its cores.
 * @param {string} launch
 * @param {{ node?: number | null, core?: number | null }} marks
 */
export function openLaunch(launch, marks = {}) {
  go(insidePlace({ launch, ...marks }));
}
