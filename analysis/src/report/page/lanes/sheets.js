// The answers that have come, rank by rank, and which of them to draw where.

import { overlap } from "skprof/lanes/zoom.js";

/** @import { Bar, PackedLane, Patch, Row, Sheet, Stretch, ViewQuestion } from "skprof/lanes/types.js" */

/** A sheet serves until its pixels are so many times too large, or its nodes too small. */
export const SLACK = 1.5;
const SHEETS_OF_A_RANK = 8;
const MOST_RANKS = 72;

/**
 * @param {PackedLane} lane
 * @returns {Row[]}
 */
export function rowsOf({ labels, rows }) {
  return rows.map((row) => ({
    ...row,
    bars: row.bars.map(([from, duration, label, count, flags, typical, number, launch]) => /** @type {Bar} */ ({
      from,
      to: from + duration,
      label: labels[label],
      count,
      isPartial: (flags & 1) !== 0,
      isBeside: (flags & 2) !== 0,
      typical,
      number: number ?? null,
      launch: launch ?? null,
    })),
  }));
}

/** @type {(question: ViewQuestion, rank: number) => string} */
const keyOf = ({ from, to, width, open }, rank) => `${from} ${to} ${width} ${open === rank}`;

/** @type {(sheet: Sheet, pixel: number, isOpen: boolean) => boolean} */
const isFineEnough = (sheet, pixel, isOpen) =>
  pixel * SLACK >= sheet.limits.finest_ns && (sheet.isOpen || sheet.isCoarse || !isOpen);

export class Sheets {
  /** @type {Map<number, Sheet[]>} The rank that was answered last is last, and so is its newest sheet. */
  #byRank = new Map();

  /**
   * @param {ViewQuestion} question
   * @param {PackedLane[]} lanes
   * @param {boolean} isForGood as a report file's few sheets are
   */
  add(question, lanes, isForGood) {
    for (const lane of lanes) {
      const rows = rowsOf(lane);
      const sheet = {
        key: keyOf(question, lane.rank),
        from: question.from,
        to: question.to,
        pixel: (question.to - question.from) / question.width,
        isOpen: question.open === lane.rank,
        isCoarse: !rows.some((row) => row.band === "device" || row.band === "gaps"),
        limits: lane.limits,
        rows,
      };
      const sheets = [...(this.#byRank.get(lane.rank) ?? []), sheet];
      // The longest stays, so that zooming out always has something to show.
      const longest = sheets.reduce((a, b) => (a.to - a.from > b.to - b.from ? a : b));
      if (!isForGood && sheets.length > SHEETS_OF_A_RANK) sheets.splice(sheets[0] === longest ? 1 : 0, 1);
      this.#byRank.delete(lane.rank);
      this.#byRank.set(lane.rank, sheets);
    }
    for (const rank of this.#byRank.keys()) {
      if (!isForGood && this.#byRank.size > MOST_RANKS) this.#byRank.delete(rank);
    }
  }

  /** @type {(question: ViewQuestion, rank: number) => boolean} */
  has = (question, rank) => (this.#byRank.get(rank) ?? []).some((sheet) => sheet.key === keyOf(question, rank));

  /**
   * Cuts the view into parts, each with the best sheet that has it.
   * @param {number} rank
   * @param {Stretch} view
   * @param {number} pixel
   * @param {boolean} isOpen
   * @returns {Patch[]}
   */
  patches(rank, view, pixel, isOpen) {
    /** @type {(sheet: Sheet) => number} */
    const demerit = (sheet) => {
      const distance = Math.abs(Math.log2(sheet.pixel / pixel));
      if (sheet.to - sheet.from < (view.to - view.from) / 4) return 300 + distance;
      if (!isFineEnough(sheet, pixel, isOpen)) return 200 + Math.log2(sheet.pixel / pixel) - Number(sheet.isOpen);
      return sheet.from <= view.from && view.to <= sheet.to ? distance : 100 + distance;
    };
    const sheets = (this.#byRank.get(rank) ?? []).filter((sheet) => overlap(sheet, view));
    /** @type {Patch[]} */
    const patches = [];
    let holes = [view];
    for (const sheet of sheets.sort((a, b) => demerit(a) - demerit(b))) {
      const inside = holes.map(({ from, to }) => ({ from: Math.max(from, sheet.from), to: Math.min(to, sheet.to), sheet }));
      patches.push(...inside.filter(({ from, to }) => from < to));
      const outside = holes.flatMap(({ from, to }) => [{ from, to: Math.min(to, sheet.from) }, { from: Math.max(from, sheet.to), to }]);
      holes = outside.filter(({ from, to }) => from < to);
    }
    return [...patches, ...holes.map((hole) => ({ ...hole, sheet: null }))];
  }

  /** @type {(rank: number, view: Stretch, pixel: number, isOpen: boolean) => boolean} Whether asking would show no more. */
  suffice = (rank, view, pixel, isOpen) =>
    this.patches(rank, view, pixel, isOpen).every(({ sheet }) => sheet && isFineEnough(sheet, pixel, isOpen));
}
