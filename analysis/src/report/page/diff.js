// The comparison with a base run.

const VERDICTS = { regressed: "▲ regressed", beneficial: "▼ beneficial", neutral: "neutral", insufficient_evidence: "insufficient evidence" };
const verdictTag = (verdict, label = VERDICTS[verdict]) => el("span", { class: `verdict ${verdict}` }, label);

/** Two bars for the medians, each with a line from the least to the most. */
function beforeAndAfter({ base, new: after, verdict }) {
  const scale = 120 / (largest([base.p50_ns, after.p50_ns]) * 1.1 || 1);
  const colour = { regressed: "--hot", beneficial: "--cold" }[verdict] ?? "--soft";
  const side = (times, y, style) => times.count > 0 && [
    svg("rect", { y, height: 8, width: times.p50_ns * scale, style }),
    svg("line", { x1: times.min_ns * scale, x2: Math.min(120, times.max_ns * scale), y1: y + 4, y2: y + 4, style: "stroke:var(--ink)" }),
  ];
  const words = (name, it) => `${name}: ${time(it.min_ns)} to ${time(it.max_ns)}, p50 ${time(it.p50_ns)}, ${launches(it.count)}`;
  const text = `${words("Before", base)}\n${words("After", after)}`;
  return svg("svg", { width: 120, height: 19, role: "img", "aria-label": text, tip: () => text },
    side(base, 0, "fill:var(--soft);opacity:0.35"), side(after, 10, `fill:var(${colour})`));
}

const changeColumns = () => [
  timeColumn("Before", (row) => row.base.p50_ns),
  timeColumn("After", (row) => row.new.p50_ns),
  { title: "", show: beforeAndAfter },
  { title: "Change", value: (row) => row.change_ns, show: (row) => [
    signed(time(row.change_ns)), row.base.p50_ns > 0 && el("span", { class: "soft" }, ` ${signed(percent(row.change_ns / row.base.p50_ns))}`),
  ] },
  textColumn("Verdict", (row) => row.verdict, (row) => verdictTag(row.verdict)),
];

function explanation({ cause, replaced }) {
  if (replaced) return `replaces ${counted(replaced.operators.length, "operator")}${replaced.lost_parallelism ? "; parallelism lost" : ""}`;
  if (!cause) return "";
  return [cause.kind === "tail" ? "wait after the last node " : [cause.kind === "wait" && "wait before ", operator(cause.operator)], signed(time(cause.change_ns))];
}

function diff({ rows, unmatched, base, new: after }) {
  const nodes = el("div", { class: "stack" });
  const idOf = (row) => row.new_ids[0] ?? row.base_ids[0];
  const open = (row) => replace(nodes, row.nodes.length > 0 && [
    el("h3", { class: "part" }, `Nodes of superkernel ${idOf(row) ?? ""}, before and after`),
    table("Compared nodes", [
      numberColumn("Node", (node) => node.id, String),
      textColumn("Operator", (node) => node.operator, (node) => operator(node.operator), { wide: true }),
      ...changeColumns(),
      numberColumn("Wait change", (node) => node.wait.change_ns, (ns) => signed(time(ns))),
    ], [...row.nodes].sort((a, b) => a.id - b.id)),
  ]);
  const name = (row) => (row.nodes.length ? link(operatorsOf(row.family), () => open(row).scrollIntoView({ block: "nearest" })) : operatorsOf(row.family));
  const verdicts = table("Verdicts", [
    data.totals.ranks > 1 && numberColumn("Rank", (row) => row.rank, String),
    numberColumn("Id", idOf, (id) => String(id ?? "–")),
    textColumn("Operators", (row) => row.family, (row) => [name(row), shapesOf(row)], { wide: true }),
    ...changeColumns(),
    { title: "Why", text: true, show: explanation },
  ], rows, { words: (row) => `${row.name} ${row.family} ${row.shapes ?? ""} ${row.verdict}` });
  if (rows.length) open(rows[0]);
  const counts = data.totals.verdicts.filter(([, number]) => number).map(([verdict, number]) => verdictTag(verdict, `${count(number)} ${verdict.replace("_", " ")}`));
  const lossy = [!base.complete && "base", !after.complete && "new"].filter(Boolean);
  return section("diff", "Against the base", [counts, searchBox("Search the comparison", verdicts.search)],
    note("Medians before and after. A change counts if it is 1 µs or more and beyond the noise of both runs.",
      data.filtered && " Of the filters, only rank and device apply here.",
      lossy.map((side) => el("span", { class: "warn" }, ` The ${side} run is not complete.`))),
    rows.length ? [verdicts, nodes] : empty("Nothing in the two runs matches."),
    unmatched.length > 0 && [el("h3", { class: "part" }, "Not matched"), table("Not matched", [
      textColumn("Only in", (row) => row.side), numberColumn("Rank", (row) => row.rank, String),
      textColumn("Name", (row) => row.name, (row) => clip(row.name, 160), { wide: true }),
      textColumn("Reason", (row) => row.reason, undefined, { wide: true }),
    ], unmatched)]);
}

