// Ranks side by side, and who is waited for.

const RANK_REACH = 0.2;

function rankMap() {
  const columns = summary.families.slice(0, 24).filter((family) => summary.ranks.some((rank) => rank.families.some((it) => it.family === family.id)));
  const head = (family) => {
    const parts = family.name.split("+");
    const swatches = parts.slice(0, 6).map((part) => el("i", { class: "swatch", style: `background:${colourOf(part.replace(/\*\d+$/, ""))[0]}` }));
    return el("th", { scope: "col", tip: () => family.name }, el("div", {}, swatches),
      el("div", {}, clip(parts[0], 18)), el("div", {}, parts.length > 1 ? `… ${clip(parts.at(-1), 16)}` : "\u00a0"));
  };
  const cell = (rank, family) => {
    const own = rank.families.find((it) => it.family === family.id);
    if (!own) return el("td", { class: "soft" }, "–");
    const tip = () => `${capital(rank.label)}\n${family.name}\n${time(own.typical_ns)} in ${launches(own.launches)}, ${signed(percent(own.ratio - 1))} against the median rank`;
    const stands = Math.abs(own.ratio - 1) >= 0.03;
    return el("td", { tip, style: `background:${heatColour(own.ratio, RANK_REACH)}` },
      stands ? el("strong", {}, `${time(own.typical_ns)} (${signed(percent(own.ratio - 1))})`) : time(own.typical_ns));
  };
  const rows = [...summary.ranks].sort((a, b) => a.rank - b.rank).map((rank) => el("tr", { id: `rank${rank.rank}` },
    el("th", { scope: "row", class: "text", tip: () => rank.file }, clip(capital(rank.label), 40), !rank.complete && el("span", { class: "warn" }, " (lossy)")),
    el("td", {}, signed(time(rank.excess_ns))),
    columns.map((family) => cell(rank, family)),
  ));
  const heads = el("tr", {}, el("th"), el("th", { scope: "col" }, "Excess over", el("br"), "the median rank"), columns.map(head));
  return el("div", { class: "scroll", tabindex: 0 },
    el("table", { class: "heat", "aria-label": "Typical launch time by rank and family" }, el("thead", {}, heads), el("tbody", {}, rows)));
}

function collectives({ rows, clock, ranks, sampled, unmatched }) {
  const title = el("h3", { class: "part", id: "collectives", tabindex: -1 }, "Last to arrive at each collective");
  if (!rows.length) {
    return [title, note(ranks.length < 2 ? "Unknown: it takes clock anchors on two ranks or more." : "Unknown: the ranks' recordings share no collective.")];
  }
  return [title, table("Collectives", [
    numberColumn("Superkernel", (row) => row.superkernel, String),
    textColumn("Collective", (row) => row.operator, (row) => operator(row.operator), { wide: true }),
    numberColumn("Last", (row) => row.last_rank, (rank) => `rank ${rank}`),
    numberColumn("How often", (row) => row.last_share, percent),
    numberColumn("Count", (row) => row.count, count),
    timeColumn("Lag p50", (row) => row.lag.p50_ns),
    timeColumn("Lag max", (row) => row.lag.max_ns),
    numberColumn("By", (row) => row.max_lag_rank, (rank) => `rank ${rank}`),
  ], rows), note(`${capital(clock)}${sampled ? "; only the first steps were compared" : ""}.`,
    unmatched > 0 ? ` Occurrences left out, as they were not found on every rank: ${count(unmatched)}.` : "")];
}

function showRank(rank, late) {
  for (const row of document.querySelectorAll(".heat tbody tr")) row.classList.toggle("marked", row.id === `rank${rank}`);
  document.getElementById(`rank${rank}`)?.scrollIntoView({ block: "center" });
  goTo(late ? "collectives" : "ranks");
}

function ranks() {
  return section("ranks", "Ranks", note("Typical launch time of each family"),
    rankMap(), heatLegend(RANK_REACH, "the median rank"), summary.collectives && collectives(summary.collectives));
}

