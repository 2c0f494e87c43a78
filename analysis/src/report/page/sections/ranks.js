// Ranks side by side, and who is waited for.

/** @import { Column } from "skprof/base/types.js" */
/** @import { CollectiveRow, Operators, Overview, Page, RankRow } from "skprof/answers.js" */
import { fillLater } from "skprof/base/ask.js";
import { colourOf, heatColour, heatLegend, operator, operatorsText, swatch } from "skprof/base/colours.js";
import { numberColumn, timeColumn, wideColumn } from "skprof/base/columns.js";
import { el, note, section } from "skprof/base/dom.js";
import { capital, clip, count, launches, lines, percent, prose, signed, time } from "skprof/base/format.js";
import { follow, numberOf } from "skprof/base/place.js";
import { Table, firstPage } from "skprof/base/table.js";

/** A rank this far from the median one has the full colour. */
const REACH = 0.2;
/** One this far has its difference written out. */
const NOTABLE = 0.03;

/**
 * @param {Operators} operators
 * @param {number} at The family's place in a rank's cells.
 * @returns {Column<RankRow>}
 */
function familyColumn(operators, at) {
  const names = operators.map(([name]) => name);
  const title = operatorsText(operators);
  const head = [
    el("div", {}, names.slice(0, 6).map((name) => swatch(colourOf(name)[0]))),
    el("div", {}, clip(names[0], 18)),
    el("div", {}, names.length > 1 ? `… ${clip(names[names.length - 1], 16)}` : "\u00a0"),
  ];
  return {
    title,
    head,
    help: title,
    show({ cells }) {
      const [typicalNs, ratio = 1] = cells[at] ?? [];
      return Math.abs(ratio - 1) >= NOTABLE ? el("strong", {}, `${time(typicalNs)} (${signed(percent(ratio - 1))})`) : time(typicalNs);
    },
    cell({ cells, label }) {
      const cell = cells[at];
      if (!cell) return {};
      const [typicalNs, ratio, all] = cell;
      const tip = () => lines(capital(label), title, `${time(typicalNs)} in ${launches(all)}, ${signed(percent(ratio - 1))} against the median rank`);
      return { class: "warmth", tip, style: `background:${heatColour(ratio, REACH)}` };
    },
  };
}

/**
 * @param {Operators[]} families
 * @param {AbortSignal} signal
 */
async function rankMap(families, signal) {
  /** @type {Page<RankRow>} */
  const page = await firstPage("ranks");
  /** @type {Column<RankRow>} */
  const name = {
    title: "Rank",
    text: true,
    value: (row) => row.rank,
    show: (row) => [clip(capital(row.label), 40), !row.complete && el("span", { class: "warn" }, " (not complete)")],
    cell: (row) => ({ tip: () => row.file }),
  };
  const map = new Table("Typical launch time by rank and family", page, [
    name,
    numberColumn("Excess", (row) => row.excess_ns, (ns) => signed(time(ns)), "Over the median rank, in all its launches"),
    ...families.map(familyColumn),
  ]);
  map.box.className = "heat";
  follow(["marked"], () => map.mark((row) => row.rank === numberOf("marked")), signal);
  return map.box;
}

/**
 * @param {NonNullable<Overview["collectives"]>} collectives
 * @param {AbortSignal} signal
 */
async function lastToArrive({ rows, clock, ranks, sampled, unmatched }, signal) {
  if (rows === 0) {
    return note(ranks < 2 ? "Unknown: it takes clock anchors on two ranks or more." : "Unknown: the ranks' recordings share no collective.");
  }
  /** @type {Page<CollectiveRow>} */
  const page = await firstPage("collectives");
  const collectives = new Table("Collectives", page, [
    numberColumn("Superkernel", (row) => row.superkernel),
    wideColumn("Collective", (row) => row.operator, (row) => operator(row.operator)),
    numberColumn("Last", (row) => row.last_rank, (rank) => `rank ${rank}`),
    numberColumn("How often", (row) => row.last_share, percent),
    numberColumn("Count", (row) => row.count, count),
    timeColumn("Lag p50", (row) => row.lag.p50_ns),
    timeColumn("Lag max", (row) => row.lag.max_ns),
    numberColumn("By", (row) => row.max_lag_rank, (rank) => `rank ${rank}`),
  ]);
  follow(["marked"], () => collectives.mark((row) => row.last_rank === numberOf("marked")), signal);
  return [collectives.box, note(prose(capital(clock)), sampled ? "; only the first steps were compared." : ".",
    unmatched > 0 && ` Occurrences left out, as they were not found on every rank: ${count(unmatched)}.`)];
}

/**
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
export function ranks({ rank_families: families, collectives }, signal) {
  return section({ id: "ranks", title: "Ranks", listedAs: "Ranks", controls: note("Typical launch time of each family") },
    fillLater(el("div"), rankMap(families, signal)),
    heatLegend(REACH, "the median rank"),
    collectives && [
      el("h3", { class: "part", id: "collectives", tabindex: -1 }, "Last to arrive at each collective"),
      fillLater(el("div", { class: "stack" }), lastToArrive(collectives, signal)),
    ]);
}
