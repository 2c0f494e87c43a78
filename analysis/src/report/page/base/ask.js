// The one way to data. A file has its answers inside, and `skprof view` is asked for each.

/** @import { Child } from "skprof/base/types.js" */
import { el, empty, replace } from "skprof/base/dom.js";

/** @typedef {Record<string, unknown>} Parameters */

/** The file had no room for an answer. */
export class LeftOut extends Error {}

const MOST_REMEMBERED = 64;

/** @type {(kind: string, parameters: Parameters) => Promise<any>} */
let answer = () => Promise.reject(new LeftOut());
/** @type {(key: string) => boolean} */
let hasAnswer = () => true;
/** @type {Map<string, Promise<any>>} */
const remembered = new Map();
/** @type {Set<Promise<unknown>>} */
const awaited = new Set();
let inputs = "INPUT";

/**
 * Says where answers come from.
 * @param {typeof answer} source
 * @param {typeof hasAnswer} [has] Whether it has the answer with some `keyOf`. By default it has all.
 */
export function answerWith(source, has = () => true) {
  answer = source;
  hasAnswer = has;
}

/** Drops the answers so far, which were about other inputs or filters. */
export function forgetAnswers() {
  remembered.clear();
}

/**
 * Says what stands for the inputs in the hint to run `skprof view`.
 * @param {string} words
 */
export function nameInputs(words) {
  inputs = words;
}

/** @param {Parameters} parameters */
function given(parameters) {
  const entries = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== null);
  return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** @type {(kind: string, parameters: Parameters) => string} */
export const keyOf = (kind, parameters) => kind + JSON.stringify(given(parameters));

/**
 * Whether asking will not end in `LeftOut`.
 * @type {(kind: string, parameters?: Parameters) => boolean}
 */
export const canAsk = (kind, parameters = {}) => hasAnswer(keyOf(kind, parameters));

/**
 * Gets an answer. Others may get the same object, so it must not be changed.
 * @param {string} kind
 * @param {Parameters} parameters
 * @param {{ remember?: boolean }} options A caller that asks hundreds of questions keeps its own answers.
 * @returns {Promise<any>}
 */
export function ask(kind, parameters = {}, { remember = true } = {}) {
  const key = keyOf(kind, parameters);
  const known = remembered.get(key);
  if (known) return known;
  const promise = answer(kind, given(parameters));
  if (remember) remembered.set(key, promise);
  if (remembered.size > MOST_REMEMBERED) remembered.delete([...remembered.keys()][0]);
  const ended = promise.catch(() => remembered.delete(key)).finally(() => awaited.delete(ended));
  awaited.add(ended);
  return promise;
}

/** Waits until no answer is awaited, and what came has been drawn. */
export async function settled() {
  do {
    await Promise.all(awaited);
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
  } while (awaited.size > 0);
}

/**
 * What to show in place of an answer that did not come.
 * @param {unknown} error
 */
export function failure(error, what = "This") {
  if (error instanceof LeftOut) {
    const hint = empty(`${what} is left out, to keep the file small. `, el("code", {}, `skprof view ${inputs}`), " shows everything.");
    hint.classList.add("left-out");
    return hint;
  }
  // Those are mistakes of the page's own, and belong in the console too.
  if (error instanceof TypeError || error instanceof ReferenceError) console.error(error);
  return el("p", { class: "empty warn", role: "alert" }, error instanceof Error ? error.message : String(error));
}

/** @type {WeakMap<Element, Promise<Child>>} */
const latest = new WeakMap();

/**
 * Fills a box once its content has come, unless it has been promised newer content meanwhile.
 * @template {Element} T
 * @param {T} box
 * @param {Promise<Child>} content
 */
export function fillLater(box, content) {
  latest.set(box, content);
  box.setAttribute("aria-busy", "true");
  void content.catch(failure).then((children) => {
    if (latest.get(box) !== content) return;
    replace(box, children).removeAttribute("aria-busy");
  });
  return box;
}
