// The header, the findings, and where the launch time goes.

function tile(label, value, remark) {
  return el("div", { class: "tile" }, el("dt", {}, label), el("dd", {}, value, el("small", {}, remark)));
}

/** Why a snapshot was saved, or where recordings end in mid-launch. */
function opening({ title, is_failure, quotation, sentences, remark }) {
  return el("div", { id: "opening", class: is_failure ? "opening failure" : "opening" },
    el("h2", {}, prose(title)),
    quotation && el("blockquote", {}, quotation),
    sentences.length > 0 && el("ul", {}, sentences.map((sentence) => el("li", {}, withCode(sentence)))),
    remark && note(remark));
}

function header() {
  const socs = [...new Set(summary.ranks.map((rank) => rank.soc).filter(Boolean))];
  const graphs = summary.models.filter((it) => it.model !== "eager");
  const leaders = graphs.length ? graphs : summary.models;
  const model = leaders.reduce((a, b) => (b.whole_steps > a.whole_steps ? b : a), leaders[0]);
  const steps = summary.models.reduce((sum, it) => sum + it.steps, 0);
  const models = summary.models.length === 1 ? `of model ${clip(model.model, 24)}` : `of ${counted(summary.models.length, "model")}`;
  const which = summary.models.length > 1 ? `, in ${clip(model.model, 16)}` : "";
  const timed = model?.whole_steps > 0;
  const title = `${counted(data.totals.ranks, "rank")} of ${socs.join(", ") || "an unknown chip"}`;
  document.title = `skprof: ${title}`;
  return el("header", {},
    el("div", {},
      el("h1", {}, title),
      note(el("code", {}, clip(data.inputs, 200)), data.filtered && " · filtered: only some launches are counted"),
    ),
    data.is_snapshot && opening(data.opening),
    summary.launches > 0 && el("dl", { class: "tiles" },
      tile("Steps", count(steps), models),
      timed && model.period.p50_ns !== null && tile("Period, p50", time(model.period.p50_ns), `p99 ${time(model.period.p99_ns)}${which}`),
      timed && tile("Step time, p50", time(model.p50_ns), `max ${time(model.max_ns)}${which}`),
      timed && tile(`In ${summary.level}s`, percent(model.busy_share), `${launches(model.launches_per_step)} a step`),
      tile("Launches", count(summary.launches), `${time(summary.total_ns)} in all`),
      tile(`${capital(summary.level)}s`, count(data.totals.superkernels), `in ${counted(data.totals.families, "family", "families")}`),
      hasCores && tile("Records", count(summary.records), summary.complete ? "none known lost" : "some are missing"),
    ),
    completeness(),
    !data.is_snapshot && data.opening && opening(data.opening),
    summary.cautions.map((caution) => note(el("strong", {}, "Caution: "), withCode(`${caution.message}.`))),
  );
}

function completeness() {
  const banner = (lossy, lead, ...rest) =>
    el("div", { id: "completeness", class: lossy ? "banner lossy" : "banner" }, el("strong", { class: lossy ? "warn" : "good" }, lead), " ", rest);
  if (summary.records === 0 && summary.complete) {
    return banner(true, "No events.", "Either no superkernel ran while recording was on, or ASCEND_PROF_SK_ON was not set when the graph was compiled.");
  }
  if (summary.complete) return banner(false, "Complete.", "There is no sign of loss, and no partial launch.");
  const byCause = new Map();
  for (const loss of summary.losses) byCause.set(loss.cause, [...(byCause.get(loss.cause) ?? []), loss]);
  const neediestFirst = (losses) => losses.sort((a, b) => (b.suggested_slot_kib ?? 0) - (a.suggested_slot_kib ?? 0));
  const items = [...byCause.values()].map(neediestFirst).map(([first, ...others]) => {
    const likewise = others.length ? ` Likewise on rank ${clip(others.map((it) => it.rank).join(", "), 120)}.` : "";
    const text = data.totals.ranks > 1 ? `Rank ${first.rank}: ${first.message}` : capital(first.message);
    return el("li", {}, `${prose(text)}.${likewise}`, first.remedy && [el("br"), el("strong", {}, "Next time: "), `${prose(first.remedy)}.`]);
  });
  const partial = summary.partial_launches;
  const lead = partial ? `${counted(partial, "partial launch is", "partial launches are")} left out of every number here.` : "Records are missing.";
  return banner(true, "Not complete.", lead, el("ul", {}, items));
}

/** Each model's steps: their times, their period and where the mean one goes. */
function steps() {
  const mean = (part) => (model) => (model.whole_steps ? model.budget[part] / model.whole_steps : null);
  const leftOut = (model) => model.left_out_steps > 0 && `${count(model.left_out_steps)}, up to ${time(model.longest_left_out.duration_ns)}`;
  const rest = hasCores ? ["Unseen", "Idle, or in kernels that were not fused"] : ["Idle", "No task runs"];
  return table("Steps", [
    textColumn("Model", (model) => clip(model.model, 24)),
    numberColumn("Steps", (model) => model.steps, count),
    timeColumn("p50", (model) => model.p50_ns),
    timeColumn("max", (model) => model.max_ns),
    timeColumn("Period p50", (model) => model.period.p50_ns, { help: "From the end of the step before to its own end" }),
    timeColumn("Compute", mean("compute_ns"), { help: "In the mean step: anything but a collective runs" }),
    timeColumn("Communication", mean("communication_ns"), { help: "Only collectives run" }),
    timeColumn(rest[0], mean("unseen_ns"), { help: rest[1] }),
    summary.models.some(leftOut) && { title: "Not whole", help: "Steps that are left out", show: leftOut },
  ], summary.models, { words: (model) => model.model });
}

function showEvidence(finding) {
  if (finding.kind === "stall") return goTo("step");
  if (finding.superkernel !== undefined) {
    return showSuperkernel({ model: finding.model, id: finding.superkernel, family: finding.family }, finding);
  }
  if (finding.core === undefined) return showRank(finding.rank, finding.kind === "late_rank");
  const lag = (chart) => largest(chart.heat.filter(([core]) => core === finding.core).map((cell) => cell[3] * (cell[4] - 1)));
  const worst = data.charts.reduce((a, b) => (lag(b) > lag(a) ? b : a), data.charts[0]);
  return showSuperkernel(worst ?? {}, finding);
}

function findings() {
  const most = largest(summary.findings.map((finding) => finding.stake_per_step_ns)) || 1;
  const items = summary.findings.map((finding) => el("li", {},
    el("div", { class: "stake" }, time(finding.stake_per_step_ns), meter(finding.stake_per_step_ns / most)),
    el("div", {}, el("h3", {}, finding.title), note(withCode(`${finding.evidence}.`)),
      finding.advice && note(el("strong", {}, "Try: "), withCode(finding.advice))),
    button("Show evidence", () => showEvidence(finding), { class: "link", "aria-label": `Show evidence: ${finding.title}` }),
  ));
  const untried = summary.findings.some((finding) => finding.advice) ? ` ${UNTRIED}` : "";
  const remark = items.length > 0 && note(`With what each adds to the mean step, on its critical path.${untried}`);
  const hasSlowStep = summary.slowest_steps.some((slow) => slow.stands_out);
  const cannotTell = summary.cautions.some((caution) => caution.kind === "too_few_steps");
  const nothing = hasCores ? "Nothing stands out: no outlier, long wait, straggling core, narrow kernel or lost overlap." : "Nothing stands out.";
  const none = cannotTell ? "None beyond the caution above." : nothing;
  return section("findings", "Findings", remark,
    items.length ? el("ol", { class: "findings" }, items) : empty(hasSlowStep ? "None beyond the slowest steps, below." : none),
    summary.findings_left_out > 0 && note(`${counted(summary.findings_left_out, "smaller finding is", "smaller findings are")} not shown.`));
}

function histogram(family) {
  const { from_ns, to_ns, bins, beyond } = data.histograms[summary.families.indexOf(family)];
  if (!family.launches) return "";
  const most = largest([...bins, beyond]);
  const bar = (number, x, kind) => {
    const height = Math.max(2, 20 * Math.sqrt(number / most));
    return number > 0 && svg("rect", { class: kind, x, width: 3, y: 21 - height, height });
  };
  const text = `The axis runs from ${time(from_ns)} to ${time(to_ns)}${beyond ? `\n${count(beyond)} beyond, up to ${time(family.max_ns)}` : ""}`;
  const reach = family.p50_ns > 0 ? to_ns / family.p50_ns - 1 : 0;
  return svg("svg", { width: 166, height: 22, role: "img", "aria-label": text, tip: () => text },
    svg("line", { class: "grid", x1: 0, x2: 96, y1: 21.5, y2: 21.5 }),
    bins.map((number, at) => bar(number, 4 * at, "count")),
    bar(beyond, 102, "lost"),
    svg("text", { x: 110, y: 16 }, reach < 1 ? `±${Math.round(100 * reach)}%` : `to ${Math.round(reach + 1)}×`),
  );
}

const isPipe = ([name]) => name.endsWith("_ratio");
const counterText = ([name, ratio]) => `${name.replace(/_ratio$|_icache_miss_rate$/, "")} ${percent(ratio)}`;
const shapesOf = (row) => row.shapes && el("div", { class: "shape" }, clip(row.shapes, 240));

function pipeColumn(rows) {
  const busiest = (row) => Object.entries(row.counters ?? {}).filter(isPipe).sort((a, b) => b[1] - a[1])[0];
  return rows.some(busiest) && {
    title: "Busiest pipe", help: "The share of the core's cycles in which it was busy",
    value: (row) => busiest(row)?.[1], show: (row) => busiest(row) && counterText(busiest(row)),
  };
}

function shares() {
  const make = (label, rows, first, words, ...more) => table(label, [
    ...first, shareColumn(rows), timeColumn("Total", (row) => row.total_ns),
    numberColumn("Count", (row) => row.launches ?? row.count, count), ...percentileColumns(), pipeColumn(rows), ...more,
  ], rows.filter((row) => !row.setup).sort((a, b) => b.share - a.share), { sortedBy: "Share", words });
  const name = (title, show) => textColumn(title, (row) => row.name, show, { wide: true });
  const open = (row) => [link(operatorsOf(familyName(row.family)), () => showSuperkernel(row)), shapesOf(row)];
  const views = [
    ["Families", () => make("Families", summary.families,
      [name("Family", (row) => link(operatorsOf(row.name), () => showFamily(row.id)))],
      (row) => `${row.name} ${row.id}`, { title: "Distribution around p50", text: true, show: histogram })],
    [`${capital(summary.level)}s`, () => make("Superkernels", summary.superkernels,
      [numberColumn("Id", (row) => row.id, String), textColumn("Model", (row) => clip(row.model, 24)),
        textColumn("Operators", (row) => familyName(row.family), open, { wide: true })],
      (row) => `${row.id} ${row.model} ${row.short_name} ${familyName(row.family)} ${row.shapes ?? ""}`)],
    summary.operators.length > 0 && ["Operators", () => make("Operators", summary.operators,
      [name("Operator", (row) => operator(row.name))], (row) => row.name)],
    summary.ranges?.length > 0 && ["Host ranges", () => make("Host ranges", summary.ranges,
      [name("Host range")], (row) => row.name)],
    summary.models.length > 0 && ["Steps", steps],
  ].filter(Boolean);
  const holder = el("div");
  const search = searchBox("Search the table", (text) => holder.firstChild.search(text));
  const tabs = views.map(([title, view]) => {
    const tab = button(title, () => {
      for (const other of tabs) other.setAttribute("aria-pressed", other === tab);
      replace(holder, view()).firstChild.search(search.value);
    });
    return tab;
  });
  tabs[0].click();
  const estimate = summary.estimated ? " Percentiles are within 0.1%." : "";
  const basis = summary.shares_from_whole_steps ? "the launch time in whole steps" : "all launch time";
  const setup = summary.setup ? ` Set-up is left out: ${launches(summary.setup.launches)}, ${time(summary.setup.total_ns)}.` : "";
  return section("shares", "Where the launch time goes", [tabs, search], holder,
    note(`A family is the ${summary.level}s with the same operators. Shares are of ${basis}; operators may overlap, and ranges nest.${setup}${estimate}`));
}

