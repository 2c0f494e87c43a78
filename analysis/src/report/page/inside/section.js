// Inside a superkernel: which one, on which rank, and which launch of it.

/** @import { Chart, Launch, Overview, Page, Superkernel, SuperkernelRow } from "skprof/answers.js" */
import { LeftOut, ask, canAsk, failure, fillLater } from "skprof/base/ask.js";
import { operatorsText } from "skprof/base/colours.js";
import { el, note, replace, section } from "skprof/base/dom.js";
import { capital, clip, launches, percent, time } from "skprof/base/format.js";
import { insidePlace, placeLink } from "skprof/base/links.js";
import { follow, go, numberOf, placeOf } from "skprof/base/place.js";
import { firstPage } from "skprof/base/table.js";
import { coreMap } from "skprof/inside/cores.js";
import { kernelFacts } from "skprof/inside/kernel.js";
import { nodeTable } from "skprof/inside/nodes.js";
import { launchPair } from "skprof/inside/pair.js";

/**
 * An answer, or what to show in its place.
 * @template T
 * @typedef {{ answer?: T, instead?: HTMLElement }} Attempt
 */

/**
 * @param {string} what Its name in a sentence.
 * @param {string} kind
 * @param {Record<string, unknown>} parameters
 * @returns {Promise<Attempt<any>>}
 */
function attempt(what, kind, parameters) {
  return ask(kind, parameters).then((answer) => ({ answer }), (error) => ({ instead: failure(error, what) }));
}

/**
 * The rank and the scope id that a launch's id holds.
 * @param {string | null} id
 */
function partsOf(id) {
  const match = id?.match(/^r(\d+)\.sk(\d+)@/);
  return match ? { rank: Number(match[1]), scope: Number(match[2]) } : null;
}

/** @returns {Promise<SuperkernelRow[]>} */
const listed = () => firstPage("superkernels").then((/** @type {Page<SuperkernelRow>} */ page) => page.rows);

/**
 * The superkernel of a launch that is left out.
 * @param {number} scope
 */
async function superkernelWith(scope) {
  const linked = placeOf("sk");
  if (linked?.startsWith(`${scope}.`)) return linked;
  const rows = (await listed()).filter((row) => row.id === scope);
  const row = rows.find((it) => it.model === placeOf("model")) ?? rows.at(0);
  if (!row) throw new LeftOut();
  return row.sk;
}

/**
 * What the address asks for, as far as it is there.
 * @param {Overview} overview
 */
async function chosen(overview) {
  const id = placeOf("launch");
  const parts = partsOf(id);
  const isAsked = placeOf("sk") !== null || id !== null;
  /** @type {Attempt<Launch>} */
  const named = id === null ? {} : await attempt(`Launch ${id}`, "launch", { id });
  const fallback = async () => (parts ? superkernelWith(parts.scope) : (placeOf("sk") ?? overview.first_inside?.sk));
  const sk = named.answer ? named.answer.sk : await fallback();
  /** @type {Superkernel | null} A filter may leave a launch's superkernel out. */
  const superkernel = sk ? await ask("superkernel", { sk }) : null;
  const usualRanks = superkernel ? [superkernel.slowest_rank, superkernel.first_rank] : [];
  const usualRank = usualRanks.find((rank) => canAsk("chart", { sk, rank })) ?? usualRanks[0];
  const rank = parts?.rank ?? numberOf("on") ?? (isAsked ? null : overview.first_inside?.on) ?? usualRank;
  return { named, superkernel, rank };
}

/**
 * @param {Overview} overview
 * @param {Superkernel} row
 */
function heading({ filter }, row) {
  const share = `a share of ${percent(row.share)}${filter ? " of what the filters leave" : ""}`;
  const spread = row.count > 1 ? `p50 ${time(row.p50_ns)}, p99 ${time(row.p99_ns)}, max ${time(row.max_ns)}` : row.count > 0 && time(row.max_ns);
  const facts = [`Model ${clip(row.model, 60)}`, launches(row.count), spread, row.setup ? "set-up" : share, `family ${row.family}`];
  return el("div", { id: "chosen" }, el("h3", { title: row.full_name }, clip(row.name, 200)), note(facts.filter(Boolean).join(" · ")));
}

/**
 * A superkernel's launches on one rank, its nodes and its cores.
 * @param {Overview} overview
 * @param {Superkernel} superkernel
 * @param {number} rank
 * @param {Attempt<Launch>} named
 */
async function launchesOf(overview, superkernel, rank, named) {
  /** @type {Attempt<Chart>} */
  const { answer: chart, instead } = superkernel.count > 0
    ? await attempt(`Its chart on rank ${rank}`, "chart", { sk: superkernel.sk, rank })
    : { instead: note("None of its launches is complete, so it has no typical launch and no map of cores.") };
  /** @type {Attempt<Launch>[]} */
  const [typical, slowest] = await Promise.all([
    chart ? attempt("Its typical launch", "launch", { id: chart.typical }) : {},
    chart && !named.answer ? attempt("Its slowest launch", "launch", { id: chart.slowest }) : {},
  ]);
  const other = named.answer ?? slowest.answer;
  const title = other?.id === chart?.slowest ? "Slowest launch" : "Chosen launch";
  const marks = { node: numberOf("node"), core: numberOf("core") };
  const isSlowestElsewhere = superkernel.slowest_rank !== rank && canAsk("chart", { sk: superkernel.sk, rank: superkernel.slowest_rank });
  return [
    named.instead, instead, typical.instead, slowest.instead,
    launchPair(overview, { typical: typical.answer, other, title, isChosen: Boolean(named.answer) }, marks),
    isSlowestElsewhere && note("Its slowest launch of all is on ",
      placeLink(`rank ${superkernel.slowest_rank}`, insidePlace({ sk: superkernel.sk, on: superkernel.slowest_rank })), "."),
    nodeTable(superkernel, typical.answer, other, marks.node),
    chart && coreMap(superkernel, chart, marks.core),
  ];
}

/**
 * Makes a drop-down show the current choice, even if it is not among those listed.
 * @param {HTMLSelectElement} select
 * @param {[string | number, string][]} options
 * @param {[string | number, string]} current
 */
function offer(select, options, current) {
  const all = options.some(([value]) => value === current[0]) ? options : [current, ...options];
  replace(select, all.map(([value, label]) => el("option", { value }, label)));
  select.value = String(current[0]);
}

/**
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
export function inside(overview, signal) {
  const { level, ranks } = overview;
  const hasCores = level === "superkernel";
  /** @type {HTMLSelectElement} */
  const which = el("select", {
    "aria-label": capital(level),
    onchange: () => go(insidePlace({ sk: which.value, on: numberOf("on") })),
  });
  /** @type {HTMLSelectElement} */
  const where = el("select", {
    "aria-label": "Rank of the launches",
    onchange: () => go(insidePlace({ sk: which.value, on: Number(where.value), node: numberOf("node"), core: numberOf("core") })),
  });

  /** @type {(row: SuperkernelRow) => [string, string]} */
  const optionOf = (row) => {
    const model = overview.totals.models > 1 ? ` of ${clip(row.model, 16)}` : "";
    const name = clip(`${operatorsText(row.operators)} ${row.shapes ?? ""}`.trim(), 60);
    return [row.sk, `${row.id}${model}: ${name}${canAsk("superkernel", { sk: row.sk }) ? "" : " (left out)"}`];
  };

  let turns = 0;
  const draw = async () => {
    const turn = ++turns;
    const options = (await listed()).filter((row) => row.count > 0).map(optionOf);
    const asked = placeOf("sk") ?? "";
    const { named, superkernel, rank } = await chosen(overview).catch((error) => {
      if (turn === turns) offer(which, options, [asked, "Choose one"]);
      throw error;
    });
    if (turn !== turns) return null;
    offer(which, options, superkernel ? optionOf(superkernel) : ["", "Choose one"]);
    /** @type {(it: number) => [number, string]} */
    const rankOption = (it) => [it, `Rank ${it}${canAsk("chart", { sk: superkernel?.sk, rank: it }) ? "" : " (left out)"}`];
    offer(where, ranks.map(rankOption), rankOption(rank));
    if (!superkernel) return [named.instead, hasCores && launchPair(overview, { other: named.answer, title: "Chosen launch", isChosen: true }, {})];
    if (!hasCores) return [heading(overview, superkernel), named.instead, kernelFacts(superkernel, named.answer)];
    return [heading(overview, superkernel), await launchesOf(overview, superkernel, rank, named)];
  };

  const box = el("div", { class: "stack" });
  follow(["sk", "on", "launch", "node", "core"], () => fillLater(box, draw()), signal);
  const controls = [which, hasCores && ranks.length > 1 && where];
  return section({ id: "inside", title: `Inside a ${level}`, listedAs: capital(level), controls }, box);
}
