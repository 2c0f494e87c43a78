// Puts the page together: what was asked about leads, then why a token was late, then the detail.

/** @import { Overview } from "skprof/answers.js" */
import "skprof/base/theme.js";
import { ask, forgetAnswers, nameInputs, settled } from "skprof/base/ask.js";
import { chooseColours } from "skprof/base/colours.js";
import { byId, el, empty, replace, section } from "skprof/base/dom.js";
import { placeLink } from "skprof/base/links.js";
import { placeOf, resume } from "skprof/base/place.js";
import { inside } from "skprof/inside/section.js";
import { mountLanes } from "skprof/lanes/main.js";
import { budget } from "skprof/sections/budget.js";
import { comparison } from "skprof/sections/comparison.js";
import { findings } from "skprof/sections/findings.js";
import { cautions, header } from "skprof/sections/header.js";
import { lateTokens } from "skprof/sections/late.js";
import { opening } from "skprof/sections/opening.js";
import { ranks } from "skprof/sections/ranks.js";
import { run } from "skprof/sections/run.js";
import { shares } from "skprof/sections/shares.js";
import { sweep } from "skprof/sections/sweep.js";
import { verdict } from "skprof/sections/verdict.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/** @type {AbortController | undefined} Ends what the page that is shown listens to. */
let shown;
let drawings = 0;

/**
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
function statistics(overview, signal) {
  const { launches, partial_launches: partial, records } = overview.totals;
  const hasSteps = overview.models.length > 0;
  const step = hasSteps && section({ id: "step", title: "One step, rank by rank", listedAs: "Step" }, el("div", { id: "lanes" }));
  if (launches === 0) {
    const why = partial > 0 ? "No launch is complete, so there are no statistics." : "No launch passes the filters.";
    return records > 0 && [empty(why), step, partial > 1 && run(overview, signal)];
  }
  return [
    el("div", { class: "lead" }, hasSteps && lateTokens(overview, signal), findings(overview)),
    step,
    inside(overview, signal),
    budget(overview),
    shares(overview, signal),
    run(overview, signal),
    overview.ranks.length > 1 && ranks(overview, signal),
  ];
}

function listSections() {
  const sections = [...main.querySelectorAll("section")];
  replace(byId("links"), sections.map((it) => placeLink(it.dataset.listedAs, { at: it.id })));
}

/** Returns what scrolls a new drawing to the section that is being read. Those above it may grow. */
function rememberScroll() {
  const top = scrollY;
  const inView = [...main.querySelectorAll("section")].filter((it) => {
    const box = it.getBoundingClientRect();
    return box.bottom > 0 && box.top < innerHeight;
  });
  const read = inView.find((it) => it.contains(document.activeElement)) ?? (top > 0 ? inView.at(0) : undefined);
  const offset = read?.getBoundingClientRect().top ?? 0;
  return () => {
    const again = read && document.getElementById(read.id);
    scrollTo(0, again ? scrollY + again.getBoundingClientRect().top - offset : top);
  };
}

/** Returns what gives the focus to the same control of a new drawing, or at least to its section. */
function rememberFocus() {
  const focused = document.activeElement;
  const id = focused?.closest("main section")?.id;
  const label = focused?.getAttribute("aria-label");
  return () => {
    const section = id && document.getElementById(id);
    if (!section || document.activeElement !== document.body) return;
    const control = label ? section.querySelector(`[aria-label="${CSS.escape(label)}"]`) : null;
    /** @type {HTMLElement} */ (control ?? section).focus({ preventScroll: true });
  };
}

/** Asks for everything anew and draws it. The place stays, and so do the scroll and the focus. */
export async function drawPage() {
  const drawing = ++drawings;
  forgetAnswers();
  /** @type {Overview} */
  const overview = await ask("overview");
  if (drawing !== drawings) return;

  const isFirst = !shown;
  // A link may lead to a section that only this drawing has.
  const wantedId = placeOf("at");
  const wasMissing = wantedId !== null && !document.getElementById(wantedId);
  shown?.abort();
  shown = new AbortController();
  const { signal } = shown;
  nameInputs(overview.inputs);
  chooseColours(overview.colours.operators, overview.colours.families);

  // The parts come one by one, and a page that shrank meanwhile would lose its scroll.
  const scrollBack = rememberScroll();
  const refocus = rememberFocus();
  main.style.minHeight = `${main.offsetHeight}px`;
  main.style.overflowAnchor = "none";
  replace(main,
    header(overview),
    overview.sweep && sweep(overview.sweep),
    overview.verdict && verdict(overview, overview.verdict),
    overview.opening && opening(overview.opening),
    cautions(overview),
    overview.verdict && comparison(overview, overview.verdict, signal),
    statistics(overview, signal));
  listSections();
  const lanes = document.getElementById("lanes");
  if (lanes) mountLanes(lanes, overview, signal);
  const goesToPlace = isFirst || (wasMissing && document.getElementById(wantedId) !== null);
  if (!goesToPlace) scrollBack();
  const scrolledTo = scrollY;

  await (goesToPlace ? resume() : settled());
  if (drawing !== drawings) return;
  refocus();
  const hasStayed = !goesToPlace && scrollY === scrolledTo;
  main.removeAttribute("style");
  if (hasStayed) scrollBack();
  main.dataset.drawn = String(drawing);
}

// A section that is scrolled to must clear the navigation, whose toolbar may wrap.
new ResizeObserver(() => {
  document.documentElement.style.setProperty("--under-navigation", `${byId("top").offsetHeight + 10}px`);
}).observe(byId("top"));
