// A typical launch beside another, with one zoom for both.

/** @import { Launch, Overview, Target } from "skprof/answers.js" */
/** @import { Scene } from "skprof/inside/launch-chart.js" */
import { legend } from "skprof/base/axis.js";
import { colourOf } from "skprof/base/colours.js";
import { runnable } from "skprof/base/command.js";
import { button, chartBox, code, el, note, svg } from "skprof/base/dom.js";
import { KINDS, clamp, count, largest, signed, time } from "skprof/base/format.js";
import { placeLink, stepPlace } from "skprof/base/links.js";
import { showTipAt } from "skprof/base/tip.js";
import { coresOf, drawLaunch, hatching, pointer } from "skprof/inside/launch-chart.js";
import { Zoom, steer } from "skprof/inside/zoom.js";

/** One scale makes two launches comparable, until it would squeeze the typical one into a line. */
const MOST_RATIO_ON_ONE_SCALE = 3;

/**
 * The command that cuts one launch out for Perfetto.
 * @param {Overview} overview
 * @param {string} id
 */
function exportCommand(overview, id) {
  const text = runnable(overview, `skprof export INPUT --launch ${id} --format perfetto -o launch.pftrace`);
  const command = code(text);
  const copy = button("Copy", async () => {
    getSelection()?.selectAllChildren(command);
    const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    copy.textContent = isCopied ? "Copied" : "Selected";
  }, { "aria-label": `Copy the command that exports launch ${id} to Perfetto` });
  return el("div", { class: "command" }, command, copy);
}

/**
 * @param {Overview} overview
 * @param {string} title
 * @param {Scene} scene
 * @param {Zoom} zoom
 * @param {number} wholeNs The time that the axis spans when zoomed out.
 */
function panel(overview, title, scene, zoom, wholeNs) {
  const { launch, typical } = scene;
  const chart = chartBox((width) => drawLaunch(scene, zoom.viewOf(wholeNs), width), {
    class: "chart zoomable", tabindex: 0, role: "group",
    "aria-label": `${title}. Plus and minus zoom, left and right pan, up and down go through the nodes, 0 resets.`,
  });
  zoom.onChange(chart.redraw);
  let cursor = -1;
  /** @param {number} by */
  const visitNode = (by) => {
    const bars = chart.querySelectorAll(".node");
    cursor = clamp(cursor + by, 0, bars.length - 1);
    if (bars.length > 0) showTipAt(bars[cursor]);
  };
  const keys = steer(chart, zoom, wholeNs, { ArrowUp: () => visitNode(-1), ArrowDown: () => visitNode(1) });

  const growth = typical && el("span", { class: "soft" }, ` ${signed(time(launch.duration_ns - typical.duration_ns))}`);
  return el("div", { class: "launch stack", "data-launch": launch.id },
    el("div", { class: "bar" },
      el("div", {},
        el("h3", {}, `${title}: ${time(launch.duration_ns)}`, launch.complete ? growth : el("span", { class: "warn" }, ", not complete")),
        note(`Rank ${launch.rank}, `, launch.step > 0 && [placeLink(`step ${launch.step}`, stepPlace(launch)), ", "], el("code", {}, launch.id))),
      button("−", keys["-"], { "aria-label": "Zoom out" }), button("+", keys["+"], { "aria-label": "Zoom in" }), button("Reset", keys[0])),
    chart,
    launch.all_nodes > launch.nodes.length && note(`Only the ${launch.nodes.length} longest of its ${count(launch.all_nodes)} nodes are drawn.`),
    exportCommand(overview, launch.id));
}

/** @param {Launch[]} launches */
function key(launches) {
  const { pattern, fill } = hatching();
  const size = { width: 14, height: 10 };
  const hasInnerWait = launches.some((launch) => launch.nodes.some((node) => node.inner_wait_ns > 0));
  return legend(
    [[pattern, svg("rect", { ...size, fill })], "wait: no node runs"],
    hasInnerWait && [[svg("rect", { ...size, fill: colourOf("")[0] }), svg("rect", { ...size, class: "veil" })], "pale: a node waits for another"],
    [pointer(3, 5), "the core that ends last"],
    [svg("rect", { ...size, class: "parent" }), "between nodes"]);
}

/**
 * @param {Overview} overview
 * @param {{ typical?: Launch, other?: Launch, title: string, isChosen: boolean }} pair `title` is the other's.
 * @param {Target} marks
 */
export function launchPair(overview, { typical, other, title, isChosen }, marks) {
  const usual = typical?.id === other?.id ? undefined : typical;
  const launches = [usual, other].filter((launch) => !!launch);
  if (launches.length === 0) return null;
  const rows = KINDS.map((_, kind) => largest(launches.map((launch) => coresOf(launch, kind).length)));
  const longestNs = largest(launches.map((launch) => launch.duration_ns), 1);
  const hasOneScale = !usual || longestNs <= MOST_RATIO_ON_ONE_SCALE * usual.duration_ns;
  const zoom = new Zoom(longestNs);

  const left = usual && panel(overview, "Typical launch", { launch: usual, rows, marks }, zoom, hasOneScale ? longestNs : Math.max(1, usual.duration_ns));
  const right = other && panel(overview, typical === usual ? title : "Launch", { launch: other, typical: usual, rows, marks }, zoom, longestNs);
  right?.classList.toggle("marked", isChosen);
  const hints = key(launches);
  hints.append(el("span", {}, "Drag to zoom, then to pan; double-click to reset.", !hasOneScale && " Until then, the two scales differ."));
  return [hints, el("div", { class: "pair" }, left, right)];
}
