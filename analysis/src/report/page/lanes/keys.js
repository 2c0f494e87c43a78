// The keyboard does all that the pointer does. Its cursor is the chosen bar.

import { middle, overlap } from "skprof/lanes/zoom.js";

/** @import { Board } from "skprof/lanes/board.js" */
/** @import { Actions } from "skprof/lanes/main.js" */
/** @import { Bar, Hit, LaneLayout, Row } from "skprof/lanes/types.js" */
/** @typedef {{ lane: LaneLayout, row: Row, top: number, height: number }} Line */

export const KEYS = [
  ["+ −", "zoom"], ["← →", "pan"], ["↑ ↓", "choose a row"], ["Shift ← →", "choose a bar"], ["PgUp PgDn", "open another rank"],
  ["Enter", "open what is chosen"], ["Z", "zoom to it"], ["P N", "previous and next step"], ["0", "this step"], ["Home", "whole run"],
];

/**
 * The rows of a lane that have a bar in view, from the top, each with only those bars.
 * @param {Board} board
 * @param {number} at the lane's position
 * @returns {Line[]}
 */
function linesOf(board, at) {
  if (at < 0 || at >= board.outline.ranks.length) return [];
  const lane = board.layOutAt(at, board.scale);
  /** @type {Map<string, Line>} */
  const lines = new Map();
  for (const slot of lane.slots.filter(({ row }) => row.band !== "blocks")) {
    const { row, top, height } = slot;
    const key = `${row.band} ${row.track}`;
    const bars = row.bars.filter((bar) => overlap(bar, slot) && overlap(bar, board.zoom.goal));
    const all = [...(lines.get(key)?.row.bars ?? []), ...bars].sort((a, b) => a.from - b.from);
    if (all.length > 0) lines.set(key, { lane, row: { ...row, bars: all }, top, height });
  }
  return [...lines.values()].sort((a, b) => a.top - b.top || Number(a.row.band === "gaps") - Number(b.row.band === "gaps"));
}

/** @type {(bars: Bar[], time: number) => Bar} */
function nearest(bars, time) {
  /** @type {(bar: Bar) => number} */
  const distance = (bar) => Math.max(0, bar.from - time, time - bar.to);
  return bars.reduce((best, bar) => (distance(bar) < distance(best) ? bar : best));
}

/**
 * @param {Board} board
 * @param {Actions} actions
 */
export function listenToKeys(board, actions) {
  const { zoom, scroller } = board;
  /** The time that the cursor keeps from row to row. */
  let column = NaN;
  /** @type {Hit | null} The cursor that it holds for. */
  let onColumn = null;

  const pivot = () => {
    const bar = board.cursor?.bar;
    if (!bar || !overlap(bar, zoom.goal)) return middle(zoom.goal);
    const isIn = column >= Math.max(bar.from, zoom.goal.from) && column <= Math.min(bar.to, zoom.goal.to);
    return isIn ? column : middle({ from: Math.max(bar.from, zoom.goal.from), to: Math.min(bar.to, zoom.goal.to) });
  };
  /** @type {(line: Line, bar: Bar) => void} */
  const put = ({ lane, row, top, height }, bar) => {
    const [upper, lower] = [lane.top + top - 20, lane.top + top + Math.min(height, 40) + 20];
    scroller.scrollTop = Math.min(upper, Math.max(scroller.scrollTop, lower - scroller.clientHeight));
    actions.mark({ rank: lane.head.rank, row, bar });
  };
  /** @type {(lines: Line[], cursor: Hit) => number} */
  const lineOf = (lines, { rank, row }) =>
    lines.findIndex((it) => it.lane.head.rank === rank && it.row.band === row.band && it.row.track === row.track);

  /** @param {number} way */
  const changeRow = (way) => {
    const { cursor, cause } = board;
    const at = board.positions.get(cursor?.rank ?? board.open) ?? 0;
    const lines = [at - 1, at, at + 1].flatMap((it) => linesOf(board, it));
    const own = cursor ? lineOf(lines, cursor) : -1;
    const rank = board.outline.ranks[at].rank;
    const ownLines = lines.filter((it) => it.lane.head.rank === rank);
    const line = own >= 0 ? lines[own + way] : (ownLines.find((it) => it.row.band === "device") ?? ownLines[0]);
    if (!cursor && cause && overlap(cause, zoom.goal)) column = middle(cause);
    else if (!cursor || cursor !== onColumn || column < zoom.goal.from || column > zoom.goal.to) column = pivot();
    if (line) put(line, nearest(line.row.bars, column));
    onColumn = board.cursor;
  };
  /** @param {number} way */
  const changeBar = (way) => {
    const { cursor } = board;
    const lines = cursor ? linesOf(board, board.positions.get(cursor.rank) ?? 0) : [];
    const line = cursor && lines[lineOf(lines, cursor)];
    if (!cursor || !line) return changeRow(0);
    const { bars } = line.row;
    const bar = way > 0 ? bars.find((it) => it.from > cursor.bar.from) : bars.findLast((it) => it.from < cursor.bar.from);
    if (bar) put(line, bar);
    else move(() => zoom.pan(way / 2, true));
  };
  /** @param {number} way */
  const changeLane = (way) => {
    const head = board.outline.ranks[(board.positions.get(board.open) ?? 0) + way];
    if (head) actions.openLane(head.rank);
  };
  /** @param {() => void} change */
  const move = (change) => {
    change();
    actions.moved();
  };

  /** @type {Record<string, (isShifted: boolean) => void>} */
  const keys = {
    "+": () => move(() => zoom.scale(0.5, pivot(), true)),
    "=": () => keys["+"](false),
    "-": () => move(() => zoom.scale(2, pivot(), true)),
    arrowleft: (isShifted) => (isShifted ? changeBar(-1) : move(() => zoom.pan(-0.2, true))),
    arrowright: (isShifted) => (isShifted ? changeBar(1) : move(() => zoom.pan(0.2, true))),
    arrowup: () => changeRow(-1),
    arrowdown: () => changeRow(1),
    pageup: () => changeLane(-1),
    pagedown: () => changeLane(1),
    enter: () => board.cursor && actions.open(board.cursor),
    escape: () => actions.mark(null),
    z: () => board.cursor && actions.zoomTo(board.cursor),
    p: () => actions.turn("previous"),
    n: () => actions.turn("next"),
    0: () => actions.showStep(),
    home: () => actions.showRun(),
  };
  scroller.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, key)) return;
    event.preventDefault();
    keys[key](event.shiftKey);
  });
}
