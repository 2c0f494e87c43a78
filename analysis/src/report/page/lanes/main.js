// One step as lanes.

/** @import { Overview } from "skprof/answers.js" */
import { el, empty, replace } from "skprof/base/dom.js";
import { follow, placeOf } from "skprof/base/place.js";

/**
 * @param {HTMLElement} box
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
export function mountLanes(box, overview, signal) {
  follow(["step"], () => {
    const step = placeOf("step") ?? overview.first_step?.step;
    replace(box, empty(el("code", {}, `skprof summary ${overview.inputs} --step ${step}`), " lists its parts."));
  }, signal);
}
