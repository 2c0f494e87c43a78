// The parts of a step, the slowest steps and the scope breaks. Their words come with the data.

/** One network's models side by side. The parts that were cut from the data make one row. */
function account(models) {
  const rows = new Map();
  const add = (key, name, model, ns) => {
    const row = rows.get(key) ?? { name, means: new Map() };
    row.means.set(model, (row.means.get(model) ?? 0) + ns / model.account.steps);
    rows.set(key, row);
  };
  for (const model of models) {
    const names = data.words.parts[summary.models.indexOf(model)];
    model.account.parts.forEach((part, at) => add(`${part.kind} ${names[at]}`, names[at], model, part.total_ns));
  }
  for (const model of models) {
    const rest = model.account.parts.reduce((left, part) => left - part.total_ns, model.account.total_ns);
    if (rest !== 0) add("rest", "smaller parts", model, rest);
  }
  const mean = (model) => model.account.total_ns / model.account.steps;
  const parts = [...rows.values()].sort((a, b) => largest([...b.means.values()]) - largest([...a.means.values()]));
  const [first] = models;
  return table(`Parts of a step of model ${first.model}`, [
    textColumn("Part", (row) => row.name, (row) => clip(row.name, 160), { wide: true }),
    models.length === 1 && shareColumn(parts, (row) => row.means.get(first) / mean(first)),
    ...models.map((model) => timeColumn(`Model ${clip(model.model, 16)}: ${time(mean(model))}`, (row) => row.means.get(model))),
  ], parts);
}

function accounts() {
  const networks = new Map();
  for (const model of summary.models.filter((it) => it.account)) {
    networks.set(model.network, [...(networks.get(model.network) ?? []), model]);
  }
  return [...networks.values()].map((models) => account(models.sort((a, b) => a.p50_ns - b.p50_ns)));
}

function slowestSteps() {
  const cause = (step) => prose(data.words.slowest_steps[summary.slowest_steps.indexOf(step)]);
  return summary.slowest_steps.length > 0 && [el("h3", {}, "Slowest steps"), table("Slowest steps", [
    timeColumn("Excess", (step) => step.excess_ns, { help: "Its period over its model's median" }),
    numberColumn("Step", (step) => step.step, String),
    summary.models.length > 1 && textColumn("Model", (step) => clip(step.model, 24)),
    data.totals.ranks > 1 && numberColumn("Rank", (step) => step.rank, String),
    textColumn("Cause", cause, cause, { wide: true }),
  ], summary.slowest_steps, { sortedBy: "Excess", marked: (step) => step.stands_out })];
}

function scopeBreaks() {
  return summary.scope_breaks.length > 0 && [el("h3", {}, "Scope breaks"), table("Scope breaks", [
    timeColumn("Gaps", (row) => row.cost_per_step_ns, { help: "In the mean step, the kernels' own time included" }),
    numberColumn("Places", (row) => row.count, count),
    summary.models.length > 1 && textColumn("Model", (row) => clip(row.model, 24)),
    textColumn("Kernels", (row) => clip(row.kernels, 60)),
    textColumn("Reason", (row) => row.reason ?? "unknown"),
    textColumn("To try", (row) => row.advice ?? "", (row) => withCode(row.advice ?? ""), { wide: true }),
  ], summary.scope_breaks, { sortedBy: "Gaps" }), note(UNTRIED)];
}

function step() {
  const tables = accounts();
  const remark = note("The parts add up to the mean period, which is the time between tokens");
  return tables.length > 0 && section("step", "The step", remark, tables, slowestSteps(), scopeBreaks());
}
