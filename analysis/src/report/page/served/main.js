// The served page. It follows both the address and the server, and draws again when either changes.

import { answerWith } from "skprof/base/ask.js";
import { adjust, follow } from "skprof/base/place.js";
import { drawPage } from "skprof/page.js";
import { compareVariantsWith } from "skprof/sections/sweep.js";
import { KEYS, choiceOf, placeKeys } from "skprof/served/choice.js";
import { compareVariants } from "skprof/served/menus.js";
import { isReaderBusy } from "skprof/served/reader.js";
import { request } from "skprof/served/server.js";
import { mountToolbar, showActivity, showChoice, showFirstRead, showTrouble, showWarnings } from "skprof/served/toolbar.js";

/** @typedef {import("./types.js").Choice} Choice */
/** @typedef {import("./types.js").Status} Status */

/** The time between two questions for the status. */
const BUSY_POLL_MS = 200;
const IDLE_POLL_MS = 1000;

/** @type {Status | null} */
let status = null;
/** What is drawn, and so what all questions are about. @type {Choice | null} */
let shown = null;
/** The choice of the last draw that was begun. */
let wanted = "";
/** That draw, until it is done. @type {AbortController | null} */
let drawing = null;
/** Why it failed. @type {string | null} */
let refusal = null;
/** @type {Date | null} */
let updated = null;

/** @param {unknown} error */
const wordsOf = (error) => /** @type {Error} */ (error).message;

async function drawIfChanged() {
  if (!status) return;
  const choice = choiceOf(status);
  showChoice(status, choice);
  const state = JSON.stringify(choice);
  if (status.edition === null || state === wanted) return;
  wanted = state;
  drawing?.abort();
  const own = (drawing = new AbortController());
  try {
    // The server reads for this first question. Until then, the page stays as it is and can be used.
    const response = await request("warnings", choice, {}, own.signal);
    showWarnings(await response.json());
    shown = choice;
    refusal = null;
    showTrouble(null);
    await drawPage();
  } catch (error) {
    if (own.signal.aborted) return;
    refusal = `${wordsOf(error)}.${shown ? " The page is as it was." : ""}`;
    if (!shown) document.querySelector("main")?.replaceChildren();
    showTrouble(refusal);
  }
  if (drawing === own) drawing = null;
}

/** A newer snapshot takes the page only from a reader who has not begun on this one. @param {Status} next */
function keepSnapshot(next) {
  if (!shown?.snapshot) return;
  const hasBegun = scrollY > 0 || placeKeys().length > 0;
  const { run, snapshot } = choiceOf(next);
  if (hasBegun && run === shown.run && snapshot !== shown.snapshot && !refusal) adjust({ snapshot: shown.snapshot });
}

async function look() {
  /** @type {Status} */
  const next = await (await request("status", null)).json();
  if (shown && next.edition !== status?.edition) {
    // A draw is not thrown away for growth, or a busy capture would never be drawn.
    if (drawing || isReaderBusy()) return showActivity(next.reading, updated);
    keepSnapshot(next);
    updated = new Date();
  }
  status = next;
  if (next.edition === null) showFirstRead(next);
  else showTrouble(refusal ?? (next.trouble && `${next.trouble}. The page has what was read before.`));
  showActivity(next.reading, updated);
  void drawIfChanged();
}

async function keepLooking() {
  for (;;) {
    // The server reads nothing new for a page that nobody sees.
    if (!document.hidden || !shown) {
      await look().catch((error) => {
        showTrouble(wordsOf(error));
        // Whatever failed meanwhile is drawn once the server is back.
        wanted = "";
        refusal = null;
      });
    }
    const isBusy = status?.reading || drawing || (status?.edition === null && !status.trouble);
    await new Promise((wake) => setTimeout(wake, isBusy ? BUSY_POLL_MS : IDLE_POLL_MS));
  }
}

answerWith(async (kind, parameters) => (await request(kind, shown, parameters)).json());
compareVariantsWith((label, base) => status && compareVariants(status, label, base));
mountToolbar(() => shown);
follow(KEYS, drawIfChanged);
void keepLooking();
