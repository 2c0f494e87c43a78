// The timeline: ties the address, the answers about a step, the board and its controls together.
//
// The address has `rank`, `model` and `step`. Once the view has been moved it also has `t.from`, `t.to` and `t.open`,
// which hold only for the step that `t.of` names. So any link to a step shows all of that step.

import { ask, failure } from "skprof/base/ask.js";
import { replace } from "skprof/base/dom.js";
import { time } from "skprof/base/format.js";
import { insidePlace, openLaunch } from "skprof/base/links.js";
import { adjust, follow, go, numberOf, placeOf } from "skprof/base/place.js";
import { Board } from "skprof/lanes/board.js";
import { listenToKeys } from "skprof/lanes/keys.js";
import { Panel } from "skprof/lanes/panel.js";
import { listenToPointer } from "skprof/lanes/pointer.js";
import { noteSelection } from "skprof/lanes/selection.js";
import { nameOf } from "skprof/lanes/supply.js";
import { isStep } from "skprof/lanes/words.js";
import { widened } from "skprof/lanes/zoom.js";

/** @import { Overview } from "skprof/answers.js" */
/** @import { Hit, Outline, Step, StepName, Stretch } from "skprof/lanes/types.js" */
/** @typedef {Timeline} Actions */

/** The address follows a moving view after this pause. Browsers refuse to change it at every frame. */
const SETTLE_MS = 150;
/** A view of less than this share of the step's is a close one. */
const CLOSE_SHARE = 0.9;
const UNMOVED = { "t.from": null, "t.to": null, "t.open": null, "t.of": null };

/** @type {(key: string) => number | null} A view may begin before 0. */
function integerOf(key) {
  const number = Number(placeOf(key) || NaN);
  return Number.isSafeInteger(number) ? number : null;
}

const stepKey = () => ["rank", "model", "step"].map((key) => placeOf(key) ?? "").join(".");

/**
 * @param {HTMLElement} box
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
export function mountLanes(box, overview, signal) {
  box.classList.add("lanes");
  box.setAttribute("aria-busy", "true");
  ask("lanes", {}).then(
    (outline) => signal.aborted || new Timeline(box, outline, overview.level !== "kernel", signal),
    (error) => replace(box, failure(error)).setAttribute("aria-busy", "false"),
  );
}

class Timeline {
  /** @type {Step | null} */
  #step = null;
  /** @type {string | null} The address's step, when it was last asked for. */
  #asked = null;
  /** The questions about a step that are out. */
  #pending = 0;
  /** A path reads every rank, so it comes after the lanes, and only one is asked for at a time. */
  #lastPath = Promise.resolve();
  #timer = 0;

  /**
   * @param {HTMLElement} box
   * @param {Outline} outline
   * @param {boolean} hasCores
   * @param {AbortSignal} signal
   */
  constructor(box, outline, hasCores, signal) {
    this.signal = signal;
    this.board = new Board(outline, (shown) => this.panel.drawn(shown, this.board.isBusy || this.#pending > 0 || this.#timer !== 0), signal);
    this.panel = new Panel(box, this.board, this, hasCores);
    listenToPointer(this.board, this);
    listenToKeys(this.board, this);
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
    follow(["rank", "model", "step", ...Object.keys(UNMOVED)], () => void this.#follow(), signal);
    follow(["launch"], () => {
      this.board.launch = placeOf("launch");
      this.board.redraw();
    }, signal);
  }

  async #follow() {
    const key = stepKey();
    if (key === this.#asked) return this.#showPlace();
    this.#asked = key;
    this.#forgetMove();
    const isStale = () => this.#asked !== key || this.signal.aborted;
    const { board, panel } = this;
    this.#pending += 1;
    panel.box.setAttribute("aria-busy", "true");
    const [step, error] = await this.#askStep().then((it) => [it, null], (it) => [null, it]);
    if (!isStale()) {
      this.#step = step;
      board.cause = step?.cause ?? null;
      board.showPath(null);
      panel.showStep(step, error);
      panel.showPath(null);
      this.mark(null);
      this.#showPlace();
      if (step) await (this.#lastPath = this.#lastPath.then(() => this.#showPath(step, isStale)));
    }
    this.#pending -= 1;
    board.redraw();
  }

  /**
   * @param {Step} step
   * @param {() => boolean} isStale
   */
  async #showPath(step, isStale) {
    if (isStale()) return;
    const [path, error] = await ask("lanes-path", nameOf(step)).then((it) => [it, null], (it) => [null, it]);
    if (isStale()) return;
    this.board.showPath(path);
    this.panel.showPath(path, error);
  }

  /** @returns {Promise<Step | null>} */
  async #askStep() {
    const number = numberOf("step");
    const { places } = this.board.outline;
    const [rank, model] = [numberOf("rank"), placeOf("model")];
    const fits = (/** @type {StepName} */ it) => (rank ?? it.rank) === it.rank && (model ?? it.model) === it.model;
    // A file finds a step only by its whole name.
    const place = number === null ? (places.find(fits) ?? places[0]) : places.find((it) => it.step === number && fits(it));
    if (place) return ask("lanes-step", nameOf(place));
    return number === null ? null : ask("lanes-step", { rank, model, step: number });
  }

  #showPlace() {
    const { board } = this;
    const step = this.#step;
    const isMoved = placeOf("t.of") === stepKey();
    const [from, to, open] = ["t.from", "t.to", "t.open"].map((key) => (isMoved ? integerOf(key) : null));
    const moved = from !== null && to !== null && from < to ? { from, to } : null;
    const view = moved ?? step ?? board.zoom.whole;
    const { goal } = board.zoom;
    const isThere = Math.abs(goal.from - view.from) <= 1 && Math.abs(goal.to - view.to) <= 1;
    if (!isThere && this.#timer === 0) board.zoom.show(view, board.isPlaced);
    const rank = open ?? step?.rank ?? board.open;
    if (rank !== board.open || !moved) board.openLane(rank);
    // A jump to a launch shows its cores, even if it is most of its step.
    board.closeLength = step && !(moved && open !== null) ? CLOSE_SHARE * (step.to - step.from) : Infinity;
    board.isPlaced = true;
    board.redraw();

    const ranks = board.outline.ranks.length > 1 ? " of all ranks" : "";
    if (moved) noteSelection({ ...moved, words: `the ${time(moved.to - moved.from)} in view${ranks}` });
    else noteSelection(step ? { ...nameOf(step), words: `step ${step.step}${ranks}` } : {});
  }

  #forgetMove() {
    clearTimeout(this.#timer);
    this.#timer = 0;
  }

  /**
   * @param {Record<string, string | null>} changes to the keys of a moved view
   * @param {(place: Record<string, string | null>) => void} write
   */
  #write(changes, write) {
    const stale = placeOf("t.of") === stepKey() ? {} : UNMOVED;
    write({ ...stale, ...changes, "t.of": stepKey() });
  }

  /** @type {(stretch: Stretch) => Record<string, string>} */
  #keysOf = ({ from, to }) => ({ "t.from": `${Math.round(from)}`, "t.to": `${Math.round(to)}` });

  /** The view has been moved by hand. */
  moved = () => {
    this.#forgetMove();
    this.#timer = setTimeout(() => {
      this.#timer = 0;
      this.#write(this.#keysOf(this.board.zoom.goal), adjust);
      this.board.redraw();
    }, SETTLE_MS);
    this.panel.box.setAttribute("aria-busy", "true");
  };

  /**
   * A jump that Back undoes.
   * @param {Stretch} stretch
   * @param {number} rank whose lane opens
   */
  #jump(stretch, rank = this.board.open) {
    this.#forgetMove();
    this.board.zoom.show(stretch, true);
    this.panel.box.setAttribute("aria-busy", "true");
    this.#write({ ...this.#keysOf(this.board.zoom.goal), "t.open": `${rank}` }, go);
  }

  /** @type {(name: StepName) => void} */
  goTo = ({ rank, model, step }) => {
    this.#forgetMove();
    go({ rank: `${rank}`, model, step: `${step}`, ...UNMOVED });
  };

  /** @type {(step: number) => void} */
  goToNumber = (step) => go({ rank: `${this.board.open}`, model: null, step: `${step}`, ...UNMOVED });

  /** @type {(way: "previous" | "next") => void} */
  turn = (way) => {
    const name = this.#step?.[way];
    if (name) this.goTo(name);
  };

  showRun = () => this.#jump(this.board.zoom.whole);

  showStep = () => {
    this.#forgetMove();
    go(UNMOVED);
    this.#showPlace();
  };

  showCause = () => {
    const { cause } = this.board;
    if (cause) this.#jump(widened(cause, 0.25), cause.rank);
  };

  /** @type {(rank: number) => void} */
  openLane = (rank) => this.#write({ "t.open": `${rank}` }, adjust);

  /** @type {(hit: Hit) => void} A launch's cores show only in the open lane. */
  zoomTo = ({ rank, bar }) => this.#jump(widened(bar, bar.count > 1 ? 2 : 0.25), bar.launch ? rank : undefined);

  /** @type {(hit: Hit | null) => void} */
  mark = (hit) => {
    this.board.cursor = hit;
    this.board.redraw();
    this.panel.showChosen(hit);
  };

  /** @type {(hit: Hit | null) => void} A click. The page shows a launch at once, but scrolls to it only on `open`. */
  choose = (hit) => {
    this.mark(hit);
    if (hit && isStep(hit.bar)) this.open(hit);
    else if (hit?.bar.launch && hit.bar.count === 1) adjust({ ...insidePlace({ launch: hit.bar.launch }), at: "step" });
  };

  /** @type {(hit: Hit) => void} */
  open = ({ rank, row, bar }) => {
    if (isStep(bar)) this.goTo({ rank, model: bar.label.name, step: bar.number ?? 0 });
    else if (bar.launch) openLaunch(bar.launch, { node: bar.number ?? undefined, core: row.band === "cores" ? row.track : undefined });
  };
}
