// Where each row of a lane goes. One lane is open, with a line for each track. The others are folded to one height.

import { SLACK } from "skprof/lanes/sheets.js";

/** @import { Scale } from "skprof/lanes/paint.js" */
/** @import { Band, Bar, Caption, LaneHead, LaneLayout, Patch, Row, Sheet, Slot } from "skprof/lanes/types.js" */
/** @typedef {{ top: number, height: number }} Line */
/** @typedef {{ height: number, pathTop: number, deviceTop: number, captions: Caption[], lineOf: (row: Row) => Line | undefined }} Plan */

const PAD = 3;
export const PATH_HEIGHT = 5;
const STEP_HEIGHT = 13;
const LINE_HEIGHT = 15;
const DEVICE_HEIGHT = 20;
const CORE_HEIGHT = 4;
const FOLDED_CALLS_HEIGHT = 5;
const CORES_FOR_A_CAPTION = 12;
/** In a folded lane nodes lie over their launch, and need pixels of this share of the time to be more than specks. */
const FOLDED_NODES_SHARE = 0.25;
/** The open lane keeps the lines of these when they are empty, so that zooming does not shake it. */
const LASTING = ["steps", "ranges", "calls", "device", "typical"];

/** @type {(hasHost: boolean) => number} */
export const foldedHeight = (hasHost) => foldedPlan(hasHost).height;

/**
 * @param {boolean} hasHost
 * @returns {Plan}
 */
function foldedPlan(hasHost) {
  const hostTop = PAD + STEP_HEIGHT;
  const deviceTop = hostTop + (hasHost ? STEP_HEIGHT + FOLDED_CALLS_HEIGHT : 0);
  const device = { top: deviceTop, height: DEVICE_HEIGHT };
  const pathTop = deviceTop + DEVICE_HEIGHT;
  /** @type {Partial<Record<Band, Line>>} */
  const lines = {
    steps: { top: PAD, height: STEP_HEIGHT },
    ranges: { top: hostTop, height: STEP_HEIGHT },
    calls: { top: hostTop + STEP_HEIGHT, height: FOLDED_CALLS_HEIGHT },
    gaps: device,
    device,
    cube: { top: pathTop - 7, height: 4 },
    vector: { top: pathTop - 4, height: 4 },
  };
  return { height: pathTop + PATH_HEIGHT + PAD, pathTop, deviceTop, captions: [], lineOf: (row) => lines[row.band] };
}

/**
 * @param {Pick<Row, "band" | "track" | "name">[]} rows
 * @returns {Plan}
 */
function openPlan(rows) {
  /** @type {Map<string, Line>} */
  const lines = new Map();
  /** @type {Caption[]} */
  const captions = [];
  let top = PAD;
  /** @type {(band: Band, height: number, caption: (name: string, at: number) => string) => void} */
  const stack = (band, height, caption) => {
    const names = new Map(rows.filter((row) => row.band === band).map((row) => [row.track, row.name]));
    for (const [at, [track, name]] of [...names].sort((a, b) => a[0] - b[0]).entries()) {
      const line = { top, height: band === "device" && at > 0 ? LINE_HEIGHT : height };
      lines.set(`${band} ${track}`, line);
      captions.push({ text: caption(name, at), top, height: Math.max(line.height, 10) });
      top += line.height;
    }
  };
  /** @type {(text: string) => (name: string, at: number) => string} */
  const first = (text) => (_, at) => (at === 0 ? text : "");

  stack("steps", LINE_HEIGHT, () => "");
  top = Math.max(top, PAD + LINE_HEIGHT);
  const threads = new Set(rows.filter((row) => row.band === "ranges" && row.name).map((row) => row.name));
  stack("ranges", LINE_HEIGHT, threads.size > 1 ? (name) => name : first("host ranges"));
  stack("calls", LINE_HEIGHT, () => "runtime calls");
  const deviceTop = top;
  stack("device", DEVICE_HEIGHT, (name, at) => name || (at === 0 ? "device" : ""));
  top = Math.max(top, deviceTop + DEVICE_HEIGHT);
  lines.set("gaps 0", { top: deviceTop, height: top - deviceTop });
  const pathTop = top;
  top += PATH_HEIGHT + 1;
  stack("typical", LINE_HEIGHT + 1, first("typical step"));
  if (rows.some((row) => row.band === "cube" || row.band === "vector")) top += PAD;
  stack("cube", LINE_HEIGHT, first("Cube nodes"));
  stack("vector", LINE_HEIGHT, first("Vector nodes"));
  if (rows.some((row) => row.band === "cores")) top += 2 * PAD;
  stack("cores", CORE_HEIGHT, (name, at) => (at % CORES_FOR_A_CAPTION === 0 ? name : ""));

  /** @type {Plan["lineOf"]} */
  const lineOf = ({ band, track }) => lines.get(`${band === "blocks" ? "cores" : band} ${track}`);
  return { height: top + 2 * PAD, pathTop, deviceTop, captions: captions.filter((it) => it.text), lineOf };
}

/**
 * A sheet's rows without those that are too small to see.
 * @param {Sheet} sheet
 * @param {Scale} scale
 * @param {boolean} isOpen
 * @param {boolean} isClose
 */
function visibleRows({ rows, limits }, { view, pixel }, isOpen, isClose) {
  const fillsView = (/** @type {Bar} */ bar) => Math.min(bar.to, view.to) - Math.max(bar.from, view.from) > (view.to - view.from) / 2;
  const hasOneLaunch = rows.some((row) => row.band === "device" && row.bars.some(fillsView));
  const hasCores = isOpen && isClose && (pixel <= SLACK * limits.cores_ns || hasOneLaunch);
  const hasNodes = pixel <= (isOpen ? SLACK : FOLDED_NODES_SHARE) * limits.nodes_ns;
  /** @type {Partial<Record<Band, boolean>>} */
  const isShown = { cube: hasNodes, vector: hasNodes, blocks: hasCores, cores: hasCores };
  return rows.filter((row) => isShown[row.band] ?? true);
}

/**
 * @param {LaneHead} head
 * @param {Patch[]} patches
 * @param {Scale} scale
 * @param {object} more
 * @param {boolean} more.hasHost
 * @param {boolean} more.isClose The reader has gone into the step. Until then, cores would push the other ranks out of sight.
 * @param {Map<string, Row> | null} more.lasting The rows that the lane has had, if it is the open one.
 * @param {Row | undefined} more.path
 * @returns {LaneLayout} with its top at 0
 */
export function layOut(head, patches, scale, { hasHost, isClose, lasting, path }) {
  const drawn = patches.flatMap(({ from, to, sheet }) =>
    (sheet ? [{ from, to, sheet, rows: visibleRows(sheet, scale, lasting !== null, isClose) }] : []));
  const isFolded = !lasting || (drawn[0]?.sheet.isCoarse ?? true);
  let plan = foldedPlan(hasHost);
  if (!isFolded) {
    const rows = drawn.flatMap((patch) => patch.rows).reverse();
    for (const row of rows) if (LASTING.includes(row.band)) lasting.set(`${row.band} ${row.track}`, { ...row, bars: [] });
    plan = openPlan([...lasting.values(), ...rows]);
  }

  /** @type {Slot[]} */
  const slots = [];
  const all = { top: 1, height: plan.height - 2 };
  const tall = { top: PAD, height: plan.pathTop - PAD };
  for (const { from, to, sheet, rows } of drawn) {
    const stepTracks = rows.filter((row) => row.band === "steps").length;
    for (const row of rows) {
      let line = row.band === "loss" ? all : plan.lineOf(row);
      if (row.band === "steps" && sheet.isCoarse) {
        line = { top: tall.top + (row.track * tall.height) / stepTracks, height: tall.height / stepTracks };
      }
      if (line) slots.push({ rank: head.rank, row, from, to, isFolded, ...line });
    }
  }
  if (path) slots.push({ rank: head.rank, row: path, from: -Infinity, to: Infinity, isFolded, top: plan.pathTop, height: PATH_HEIGHT });
  const unknown = patches.filter((patch) => !patch.sheet);
  const { height, captions, pathTop, deviceTop } = plan;
  return { head, isOpen: lasting !== null, top: 0, height, slots, captions, unknown, pathTop, deviceTop };
}
