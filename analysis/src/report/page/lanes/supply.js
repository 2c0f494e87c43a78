// Asks for what the view lacks. One question is out at a time, and the next is about the view as it then is.

import { ask, canAsk, LeftOut } from "skprof/base/ask.js";
import { Sheets } from "skprof/lanes/sheets.js";
import { overlap, widened } from "skprof/lanes/zoom.js";

/** @import { Outline, Place, Step, StepName, Stretch, ViewQuestion } from "skprof/lanes/types.js" */
/** @typedef {{ view: Stretch, pixel: number, ranks: number[], open: number }} Need */

const MOST_RANKS = 24;
/** Questions lie on a grid of so many pixels, so that a small move asks nothing new. */
const GRID_PIXELS = 128;

export class Supply {
  sheets = new Sheets();
  isBusy = false;
  /** @type {unknown} Why the view lacks something, if it does and nothing more will come. */
  error = null;
  /** A file has only the views that were chosen for it. */
  isFile = !canAsk("lanes-view");
  /** @type {ViewQuestion[]} Those that have not been taken yet. */
  #filedViews;
  /** @type {Place[]} The steps whose views are not known yet. */
  #filedPlaces;
  #last = "";

  /**
   * @param {Outline} outline
   * @param {() => Need | null} need
   * @param {() => void} changed
   */
  constructor(outline, need, changed) {
    this.outline = outline;
    this.need = need;
    this.changed = changed;
    this.#filedViews = [outline.filed];
    this.#filedPlaces = outline.places.filter((place) => canAsk("lanes-step", nameOf(place)));
  }

  /** Asks the next question, if none is out and the view lacks something. */
  fetch() {
    const asking = this.isBusy ? null : this.#next();
    if (!asking) return;
    this.isBusy = true;
    void asking.catch((error) => (this.error = error)).finally(() => {
      this.isBusy = false;
      this.changed();
    });
  }

  /** @returns {Promise<void> | null} */
  #next() {
    const need = this.need();
    if (!need) return null;
    const view = { from: Math.max(0, need.view.from), to: Math.min(this.outline.length, need.view.to) };
    const lacking = need.ranks.filter((rank) => !this.sheets.suffice(rank, view, need.pixel, rank === need.open));
    if (lacking.length === 0 || view.to <= view.from) {
      this.error = null;
      return null;
    }
    if (this.isFile) return this.#nextOfFile(view);

    const question = questionFor(need);
    question.ranks = lacking.filter((rank) => !this.sheets.has(question, rank)).slice(0, MOST_RANKS);
    // One that has just failed would only fail again.
    if (question.ranks.length === 0 || (this.error && JSON.stringify(question) === this.#last)) return null;
    this.#last = JSON.stringify(question);
    this.error = null;
    return this.#take(question);
  }

  /** @param {Stretch} view */
  #nextOfFile(view) {
    const question = this.#filedViews.find((it) => overlap(it, view));
    if (question) {
      this.#filedViews = this.#filedViews.filter((it) => it !== question);
      return this.#take(question);
    }
    const place = this.#filedPlaces.find((it) => overlap(it, view));
    if (place) {
      this.#filedPlaces = this.#filedPlaces.filter((it) => it !== place);
      return ask("lanes-step", nameOf(place)).then((/** @type {Step} */ step) => void this.#filedViews.push(...step.filed));
    }
    this.error ??= new LeftOut();
    return null;
  }

  /** @param {ViewQuestion} question */
  async #take(question) {
    const { lanes } = await ask("lanes-view", { ...question }, { remember: false });
    this.sheets.add(question, lanes, this.isFile);
  }
}

/** @type {(name: StepName) => { rank: number, model: string, step: number }} A step's name and nothing else, as a question has it. */
export const nameOf = ({ rank, model, step }) => ({ rank, model, step });

/**
 * @param {Need} need
 * @returns {ViewQuestion}
 */
function questionFor({ view, pixel, open }) {
  const rounded = 2 ** Math.round(Math.log2(pixel));
  const grid = Math.max(1, rounded * GRID_PIXELS);
  const wide = widened(view, 0.25);
  const [from, to] = [Math.floor(wide.from / grid) * grid, Math.ceil(wide.to / grid) * grid];
  return { ranks: [], open, from, to, width: Math.round((to - from) / rounded) };
}
