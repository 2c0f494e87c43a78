// The buttons that save the selection, for Perfetto or as a report.

import { button, el, note, replace } from "skprof/base/dom.js";
import { placeOf } from "skprof/base/place.js";
import { popup } from "skprof/served/popup.js";
import { request } from "skprof/served/server.js";
import { timelineSelection } from "skprof/lanes/selection.js";

/** @typedef {import("./types.js").Choice} Choice */
/** @typedef {{ words: string, stem: string, parameters: object }} Offer `stem` goes into the file's name. */

/** The browser has begun its download by then. */
const FILE_KEPT_MS = 60_000;

/** Whether the reader is at the timeline, and not at the launch below it. */
function isAtTimeline() {
  const bottom = document.getElementById("step")?.getBoundingClientRect().bottom ?? 0;
  return bottom > innerHeight / 2;
}

/**
 * A file's name says which of several runs or snapshots it is of.
 * @param {Choice | null} choice
 * @param {string} stem
 */
function fileName(choice, stem) {
  const parts = ["skprof", choice && choice.run > 0 && `run ${choice.run + 1}`, choice?.snapshot, stem];
  return parts.filter(Boolean).join("-").replace(/[^\w.@]+/g, "-");
}

/**
 * What can be saved, the narrowest first.
 * @returns {Offer[]}
 */
function selections() {
  const drawn = [...document.querySelectorAll("#inside [data-launch]")].map((it) => it.getAttribute("data-launch"));
  const launches = new Set([placeOf("launch"), ...drawn.reverse()].filter((it) => it !== null));
  const { words, ...timeline } = timelineSelection();
  const alone = timeline.rank === undefined ? null : words?.replace("all ranks", `rank ${timeline.rank}`);
  const { from, to, step } = timeline;
  const when = from === undefined || to === undefined ? `step ${step}` : `${Math.floor(from / 1000)} to ${Math.ceil(to / 1000)} us`;
  /** @type {(words: string, stem: string, timeline: object) => Offer} */
  const ofTimeline = (words, stem, timeline) => ({ words: `The timeline: ${words}`, stem, parameters: { timeline } });
  return [
    ...[...launches].map((launch) => ({ words: `Launch ${launch}`, stem: launch, parameters: { launch } })),
    ...(words ? [ofTimeline(words, when, timeline)] : []),
    ...(alone && alone !== words ? [ofTimeline(alone, `${when} rank ${timeline.rank}`, { ...timeline, ranks: [timeline.rank] })] : []),
    { words: "All that the filters leave", stem: "all", parameters: {} },
  ];
}

/** @param {() => Choice | null} shownChoice */
export function savePopup(shownChoice) {
  // It outlasts the panel, which may be closed and opened while a file is written.
  const state = el("p", { class: "note", role: "status" });
  let saving = new AbortController();

  /**
   * @param {string} kind
   * @param {string} extension
   * @param {Offer} offer
   */
  async function save(kind, extension, { stem, parameters }) {
    const name = `${fileName(shownChoice(), stem)}.${extension}`;
    saving.abort();
    const own = (saving = new AbortController());
    replace(state, `Writing ${name}… `, button("Cancel", () => own.abort(), { class: "link" }));
    try {
      const response = await request(kind, shownChoice(), parameters, own.signal);
      download(await response.blob(), name);
      replace(state, `Saved ${name}.`, kind === "perfetto" && " Open it at ui.perfetto.dev.");
    } catch (error) {
      const cause = own.signal.aborted ? "cancelled" : /** @type {Error} */ (error).message;
      if (own === saving) replace(state, el("span", { class: "warn" }, `Not saved: ${cause}`));
    }
  }

  const { box, label } = popup("save", () => {
    const offered = selections();
    const inView = isAtTimeline() ? Math.max(0, offered.findIndex(({ parameters }) => "timeline" in parameters)) : 0;
    const radios = offered.map((_, at) => el("input", { type: "radio", name: "selection", checked: at === inView ? "" : null }));
    const chosen = () => offered[radios.findIndex((radio) => radio.checked)];
    return el("div", { class: "panel" },
      el("div", { role: "radiogroup", "aria-label": "What to save" }, offered.map(({ words }, at) => el("label", {}, radios[at], words))),
      el("div", { class: "buttons" },
        button("For Perfetto", () => save("perfetto", "pftrace", chosen())),
        button("As a report", () => save("report", "html", chosen()))),
      note("A report is one file that opens offline. It names your kernels, paths and hosts."),
      state);
  });
  label.textContent = "Save";
  return box;
}

/**
 * @param {Blob} file
 * @param {string} name
 */
function download(file, name) {
  const href = URL.createObjectURL(file);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), FILE_KEPT_MS);
}
