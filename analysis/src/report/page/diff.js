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
  const words = (name, it) => `${name}: ${time(it.min_ns)} to ${time(it.max_ns)}, p50 ${time(it.p50_ns)}, ${counted(it.count, "time")}`;
  const text = `${words("Before", base)}\n${words("After", after)}`;
  return svg("svg", { width: 120, height: 19, role: "img", "aria-label": text, tip: () => text },
    side(base, 0, "fill:var(--soft);opacity:0.35"), side(after, 10, `fill:var(${colour})`));
}

const intervalOf = ({ certainty, base }) => certainty && base.p50_ns > 0
  && [certainty.low_ns, certainty.high_ns].map((ns) => signed(percent(ns / base.p50_ns))).join(" to ");

/** `underChange` and `underVerdict` give a row's second line in those columns. */
const changeColumns = ({ underChange, underVerdict } = {}) => [
  timeColumn("Before", (row) => row.base.p50_ns),
  timeColumn("After", (row) => row.new.p50_ns),
  { title: "", show: beforeAndAfter },
  { title: "Change", value: (row) => row.change_ns, show: (row) => [
    signed(time(row.change_ns)), row.base.p50_ns > 0 && el("span", { class: "soft" }, ` ${signed(percent(row.change_ns / row.base.p50_ns))}`),
    underChange?.(row),
  ] },
  textColumn("Verdict", (row) => row.verdict, (row) => [verdictTag(row.verdict), underVerdict?.(row)]),
];

const intervalColumn = () => ({ title: "99% interval", help: "Where the true change lies", show: intervalOf });

const STEP_HEADLINES = {
  regressed: "The step regressed",
  beneficial: "The step got faster",
  neutral: "The step is about the same",
  insufficient_evidence: "The step has too little evidence for a verdict",
};
const MEASURES = { step_time: "step time", period: "period" };
const beforeOrBoth = (base, after) => (base === after ? String(after) : `${base} → ${after}`);

/** A model's judged time, its worst rank, and the time that is only shown. */
function stepLines(step) {
  const model = clip(beforeOrBoth(step.base_model, step.model), 48);
  const other = step.judged === "period" ? "step_time" : "period";
  const worst = step.worst_rank;
  return [
    { ...step[step.judged], model, label: MEASURES[step.judged] },
    worst && { ...worst, model, label: `worst rank ${beforeOrBoth(worst.base_rank, worst.rank)}` },
    { ...step[other], model, label: `${MEASURES[other]}, not judged` },
  ].filter(Boolean);
}

/** Each remark once, after the models that it is about unless that is all of them. */
function remarksOn(changes, remarksOf) {
  const models = new Map();
  for (const step of changes) {
    for (const remark of remarksOf(step)) models.set(remark, [...(models.get(remark) ?? []), step.model]);
  }
  const lead = (ids) => (ids.length === changes.length ? "Here" : `${clip(ids.join(", "), 120)}:`);
  const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));
  return [...models].map(([remark, ids]) => [`${lead(ids)} `, withCode(remark), "."]);
}

/** The steps come with the most pressing verdict first. */
function comparedSteps(changes) {
  if (!changes.length) return note("No step is compared: no model is clearly in both runs.");
  const { verdict } = changes[0];
  const alike = changes.filter((step) => step.verdict === verdict).length;
  const which = changes.length > 1 ? ` in ${alike} of ${counted(changes.length, "model")}` : "";
  const hidesLongerPeriod = verdict !== "regressed" && changes.some((step) => step.period.verdict === "regressed");
  const tone = hidesLongerPeriod ? "warn" : verdict;
  return [
    el("h3", { class: `headline ${tone}` }, STEP_HEADLINES[verdict], which, hidesLongerPeriod && ", but the period grew"),
    table("Compared steps", [
      textColumn("Model", (line) => line.model),
      textColumn("Time", (line) => line.label),
      ...changeColumns(),
      intervalColumn(),
      timeColumn("p90 before", (line) => line.base.p90_ns),
      timeColumn("p90 after", (line) => line.new.p90_ns),
      { title: "Steps", show: (line) => `${count(line.base.count)}/${count(line.new.count)}` },
    ], changes.flatMap(stepLines)),
    remarksOn(changes, (step) => [step.reason]).map((remark) => note(remark)),
    remarksOn(changes, (step) => step.cautions).map((remark) => el("p", { class: "note warn" }, remark)),
  ];
}

/** The table of rows is too wide to give these columns of their own. */
const SECOND_LINES = {
  underChange: (row) => row.certainty && el("div", { class: "note", title: "99% interval" }, intervalOf(row)),
  underVerdict: ({ verdict, beyond_chance: isSure }) =>
    ["regressed", "beneficial"].includes(verdict) && !isSure && el("div", { class: "note" }, "may be chance"),
};

function explanation({ cause, replaced, verdict, base, new: after }) {
  if (verdict === "insufficient_evidence") return `ran ${count(base.count)} and ${counted(after.count, "time")}`;
  if (replaced) return `replaces ${counted(replaced.operators.length, "operator")}${replaced.lost_parallelism ? "; parallelism lost" : ""}`;
  if (!cause) return "";
  return [cause.kind === "tail" ? "wait after the last node " : [cause.kind === "wait" && "wait before ", operator(cause.operator)], signed(time(cause.change_ns))];
}

function diff({ steps: stepChanges, rows, families: pooled, unmatched, base, new: after }) {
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
  const hasModels = new Set(rows.map((row) => row.model)).size > 1;
  const modelColumn = hasModels && textColumn("Model", (row) => row.model, (row) => clip(row.model, 24));
  const verdicts = table("Verdicts", [
    data.totals.ranks > 1 && numberColumn("Rank", (row) => row.rank, String),
    modelColumn,
    numberColumn("Id", idOf, (id) => String(id ?? "–")),
    textColumn("Operators", (row) => row.family, (row) => [name(row), shapesOf(row)], { wide: true }),
    ...changeColumns(SECOND_LINES),
    { title: "Why", text: true, show: (row) => el("div", { class: "wraps" }, explanation(row)) },
  ], rows, { words: (row) => `${row.name} ${row.family} ${row.shapes ?? ""} ${row.verdict}` });
  if (rows.length) open(rows[0]);
  const counts = data.totals.verdicts.filter(([, number]) => number).map(([verdict, number]) => verdictTag(verdict, `${count(number)} ${verdict.replace("_", " ")}`));
  const lossy = [!base.complete && "base", !after.complete && "new"].filter(Boolean);
  return section("diff", "Against the base", note("The base is ", el("code", {}, clip(data.base, 120))),
    comparedSteps(stepChanges),
    el("div", { class: "bar part" }, el("h3", {}, `${capital(summary.level)}s`), counts, searchBox("Search the comparison", verdicts.search)),
    note("Medians before and after, and the change's 99% interval. By CANN's rule a change counts if it is 1 µs or more and beyond the noise of both runs,",
      " and a verdict needs 4 launches on each side, or 3 that agree.",
      data.filtered && " Of the filters, only rank and device apply here.",
      lossy.map((side) => el("span", { class: "warn" }, ` The ${side} run is not complete.`))),
    rows.length ? [verdicts, nodes] : empty(`No ${summary.level} of the two runs matches.`),
    pooled.length > 0 && [el("h3", { class: "part" }, "Layers together, where one alone ran too rarely"), table("Layers together", [
      data.totals.ranks > 1 && numberColumn("Rank", (row) => row.rank, String),
      modelColumn,
      textColumn("Operators", (row) => row.family, (row) => [operatorsOf(row.family), shapesOf(row)], { wide: true }),
      ...changeColumns(),
      intervalColumn(),
    ], pooled)],
    unmatched.length > 0 && [el("h3", { class: "part" }, "Not matched"), table("Not matched", [
      textColumn("Only in", (row) => row.side), numberColumn("Rank", (row) => row.rank, String),
      textColumn("Name", (row) => row.name, (row) => clip(row.name, 160), { wide: true }),
      textColumn("Reason", (row) => row.reason, undefined, { wide: true }),
    ], unmatched)]);
}

