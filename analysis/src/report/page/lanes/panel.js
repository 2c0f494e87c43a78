// The words and the controls around the lanes.

import { LeftOut, canAsk, failure } from "skprof/base/ask.js";
import { button, el, link, replace, withCode } from "skprof/base/dom.js";
import { capital, clip, percent, prose, time } from "skprof/base/format.js";
import { insidePlace, placeLink } from "skprof/base/links.js";
import { KEYS } from "skprof/lanes/keys.js";
import { legend } from "skprof/lanes/looks.js";
import { nameOf } from "skprof/lanes/supply.js";
import { describe, isStep } from "skprof/lanes/words.js";
import { middle } from "skprof/lanes/zoom.js";

/** @import { Board } from "skprof/lanes/board.js" */
/** @import { Actions } from "skprof/lanes/main.js" */
/** @import { Hit, PathAnswer, Place, Step } from "skprof/lanes/types.js" */

const HELP = "Drag to pan. Zoom with Ctrl and the wheel, or double-click a bar.";

export class Panel {
  #title = el("h3", {}, "The whole run");
  #number = /** @type {HTMLInputElement} */ (el("input", { type: "number", min: 0, "aria-label": "Go to step" }));
  #facts = el("p", { class: "lanes-facts" });
  #chosen = el("p", { class: "lanes-chosen", "aria-live": "polite" });
  #legend = el("div", { class: "legend" });
  #path = el("span", {});
  #lack = el("div", { class: "lanes-lack" });
  #legendKey = "";
  /** @type {unknown} */
  #error = null;

  /**
   * @param {HTMLElement} box
   * @param {Board} board
   * @param {Actions} actions
   * @param {boolean} hasCores
   */
  constructor(box, board, actions, hasCores) {
    this.help = hasCores ? `${HELP} Nodes and cores appear as you go in.` : HELP;
    this.box = box;
    this.board = board;
    this.actions = actions;
    const { outline, zoom } = board;
    this.hasRanks = outline.ranks.length > 1;
    this.previous = button("‹", () => actions.turn("previous"), { "aria-label": "Previous step" });
    this.next = button("›", () => actions.turn("next"), { "aria-label": "Next step" });
    this.#number.addEventListener("change", () => this.#number.value !== "" && actions.goToNumber(this.#number.valueAsNumber));

    /** @type {(place: Place) => string} */
    const placeName = ({ rank, step, why }) => `Step ${step}${this.hasRanks ? ` of rank ${rank}` : ""}: ${why}`;
    const option = (/** @type {Place} */ place) => el("option", { disabled: canAsk("lanes-step", nameOf(place)) ? null : "" }, placeName(place));
    const options = outline.places.map(option);
    const places = /** @type {HTMLSelectElement} */ (el("select", { "aria-label": "Steps worth a look" }, el("option", {}, "Worth a look…"), options));
    places.addEventListener("change", () => places.selectedIndex > 0 && actions.goTo(outline.places[places.selectedIndex - 1]));
    this.places = places;
    /** @type {(label: string, name: string, factor: number) => HTMLElement} */
    const zoomer = (label, name, factor) => button(label, () => {
      zoom.scale(factor, middle(zoom.goal), true);
      actions.moved();
    }, { "aria-label": name });

    const notes = [outline.alignment && `${capital(prose(outline.alignment))}. `];
    if (outline.lacks_anchors) notes.push("Host events are not drawn: without clock anchors their times on the device are unknown. ");
    const keys = KEYS.map(([key, what]) => el("span", {}, el("kbd", {}, key), ` ${what}`));
    replace(
      box,
      el("div", { class: "bar" }, this.#title,
        el("span", { class: "lanes-group" }, this.previous, this.#number, this.next), outline.places.length > 0 && places,
        el("span", { class: "lanes-group" }, button("Whole run", actions.showRun), button("This step", actions.showStep)),
        el("span", { class: "lanes-group" }, zoomer("−", "Zoom out", 2), zoomer("+", "Zoom in", 0.5))),
      this.#facts,
      el("div", { class: "lanes-frame" }, board.ruler, board.scroller, this.#chosen),
      this.#legend,
      el("p", { class: "note" }, notes, this.#path),
      this.#lack,
      el("details", { class: "note" }, el("summary", {}, "Keys"), el("div", { class: "legend" }, keys)),
    );
    this.showChosen(null);
  }

  /**
   * @param {Step | null} step
   * @param {unknown} error why there is none
   */
  showStep(step, error = null) {
    this.previous.toggleAttribute("disabled", !step?.previous);
    this.next.toggleAttribute("disabled", !step?.next);
    const isIt = (/** @type {Place} */ it) => it.rank === step?.rank && it.model === step.model && it.step === step.step;
    this.places.selectedIndex = this.board.outline.places.findIndex(isIt) + 1;
    if (!step) {
      replace(this.#title, "The whole run");
      replace(this.#facts, error ? failure(error, "This step") : "These inputs have no step.");
      return;
    }
    this.#number.value = `${step.step}`;
    replace(this.#title, `Step ${step.step}`, this.hasRanks && ` of rank ${step.rank}`, el("span", { class: "soft" }, ` · model ${clip(step.model, 40)}`));
    replace(this.#facts, times(step), " ", this.#cause(step));
  }

  /** @param {Step} step */
  #cause({ cause, rank, is_whole }) {
    if (!is_whole) return el("span", { class: "warn" }, "It is not whole, so it is not judged and has no critical path.");
    if (!cause) return null;
    const what = cause.stands_out ? "Cause" : "Grew most";
    const where = cause.rank === rank ? what : `${what}, in step ${cause.step} of rank ${cause.rank}`;
    const alone = cause.is_of_one_rank && " Other ranks were not asked; the critical path shows whom it waited for.";
    return [
      el("strong", { class: cause.stands_out ? "warn" : null }, `${where}: `), withCode(`${cause.text}.`), alone,
      " ", link("Zoom to it", this.actions.showCause),
      cause.launch && [" · ", placeLink("Show the launch", insidePlace({ launch: cause.launch }))],
    ];
  }

  /**
   * @param {PathAnswer | null} path
   * @param {unknown} [error] why there is none
   */
  showPath(path, error) {
    if (error instanceof Error && !(error instanceof LeftOut)) {
      return void replace(this.#path, `The critical path is not shown: ${error.message}.`);
    }
    const total = path?.ranks.reduce((sum, [, ns]) => sum + ns, 0) ?? 0;
    if (!path || !this.hasRanks || total === 0) return void replace(this.#path);
    const [rank, ns] = path.ranks[0];
    const all = this.board.outline.ranks.length;
    const [joined, others] = path.joined_ranks < all
      ? [`${path.joined_ranks} of ${all}`, " The others are not seen to leave this step's collectives with them."]
      : [all, ""];
    const text = path.joined_ranks > 1
      ? `The critical path can cross between ${joined} ranks, and ${percent(ns / total)} of it runs on rank ${rank}.${others}`
      : `The critical path is that of rank ${rank} alone, which is not seen to meet another.`;
    replace(this.#path, text);
  }

  /** @param {Hit | null} hit */
  showChosen(hit) {
    if (!hit) return void replace(this.#chosen, el("span", { class: "soft" }, this.help));
    const [name, ...more] = describe(hit);
    const opens = isStep(hit.bar) ? "Go to this step" : hit.bar.launch && "Open this launch";
    replace(
      this.#chosen,
      el("span", {}, el("strong", {}, clip(name, 70)), ` · ${more.join(" · ")}`),
      link("Zoom to it", () => this.actions.zoomTo(hit)),
      opens && link(opens, () => this.actions.open(hit)),
    );
  }

  /**
   * @param {Set<string>} shown the kinds of thing in view
   * @param {boolean} isBusy
   */
  drawn(shown, isBusy) {
    this.box.setAttribute("aria-busy", `${isBusy}`);
    if (isBusy && this.#legendKey) return;
    const key = [...shown].sort().join();
    if (key !== this.#legendKey) replace(this.#legend, legend(shown));
    this.#legendKey = key;
    const { error } = this.board.supply;
    if (error !== this.#error) replace(this.#lack, error ? failure(error, "More of this view") : null);
    this.#error = error;
  }
}

/** @param {Step} step */
function times({ period_ns, duration_ns, typical_period_ns, typical_duration_ns, is_whole }) {
  /** @type {(ns: number, typical: number | null) => string} */
  const against = (ns, typical) =>
    time(ns) + (typical === null || !is_whole ? "" : ` (typically ${time(typical)})`);
  const own = against(duration_ns, typical_duration_ns);
  return period_ns === null ? `Step time ${own}.` : `Period ${against(period_ns, typical_period_ns)}, step time ${own}.`;
}
