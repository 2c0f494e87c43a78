// One superkernel: its typical and slowest launch, its nodes, and its cores.

const isSame = (a, b) => a.id === b.id && a.model === b.model && a.family === b.family;
const chartOf = (row) => hasCores && data.charts.find((chart) => isSame(chart, row));
const choosable = summary.superkernels.filter((row) => row.launches > 0).sort((a, b) => b.share - a.share);
const inside = el("div", { class: "stack" });
let chooser;

function nodeTable(row, marked) {
  const sides = (node) => [node.cube, node.vector];
  const worse = (node) => sides(node).filter(Boolean).sort((a, b) => b.imbalance - a.imbalance)[0];
  const blocks = (node) => sides(node).map((side, kind) => side && `${side.blocks} ${KINDS[kind]}`).filter(Boolean).join(" + ");
  const shapes = (node) => node.inputs.length + node.outputs.length > 0 &&
    el("div", { class: "shape" }, `${node.inputs.join(" ")} → ${node.outputs.join(" ")}`);
  const straggler = (side) => side?.blocks > 1 && [`core ${side.straggler} `, el("span", { class: "soft" }, `${Math.round(100 * side.straggler_share)}%`)];
  return table("Nodes", [
    numberColumn("Node", (node) => node.id, String),
    textColumn("Operator", (node) => node.operator, (node) => [el("span", { title: node.name }, operator(node.operator)), shapes(node)], { wide: true }),
    shareColumn(row.nodes, (node) => node.own_ns / (row.total_ns || 1)),
    timeColumn("p50", (node) => node.p50_ns),
    timeColumn("max", (node) => node.max_ns),
    timeColumn("Wait", (node) => node.wait.p50_ns, { help: "Median time before it in which no node runs" }),
    ...(row.nodes.some((node) => node.inner_wait_ns > 0) ? [
      timeColumn("Inner wait", (node) => node.inner_wait_ns / node.launches, { help: "Mean time at its start in which it only waits for another node" }),
    ] : []),
    timeColumn("Overlap", (node) => node.overlap_ns / node.launches, { help: "Mean time in which Cube and Vector run different nodes" }),
    textColumn("Blocks", blocks),
    numberColumn("Imbalance", (node) => worse(node)?.imbalance, (ratio) => `${ratio?.toFixed(2)}×`, { help: "Longest block over mean block, on the worse kind of core" }),
    { title: "Straggler", help: "The core that most often ends last, and how often", value: (node) => worse(node)?.straggler_share, show: (node) => straggler(worse(node)) },
  ], row.nodes, { marked: (node) => node.id === marked });
}

const CORE_REACH = 0.3;

function coreMap(row, chart, width) {
  const names = new Map([...chart.slowest.nodes, ...row.nodes].map((node) => [node.id, node.operator]));
  const ascending = (numbers) => [...new Set(numbers)].sort((a, b) => a - b);
  const ids = ascending(chart.heat.map((cell) => cell[2]));
  const cores = [0, 1].map((kind) => ascending(chart.heat.filter((cell) => cell[1] === kind).map(([core]) => core)));
  const left = Math.min(190, width / 3);
  const size = Math.min(40, (width - left - 16) / (cores[0].length + cores[1].length));
  const x = (kind, core) => left + size * cores[kind].indexOf(core) + (kind && cores[0].length ? size * cores[0].length + 14 : 0);
  const y = (id) => 18 + 20 * ids.indexOf(id);
  const bottom = 18 + 20 * ids.length;
  const name = (id) => names.get(id) ?? `node_${id}`;
  const cells = chart.heat.map(([core, kind, id, ns, ratio]) => svg("rect", {
    class: "cell", x: x(kind, core), y: y(id), width: Math.max(1, size - 1), height: 19, style: `fill:${heatColour(ratio, CORE_REACH)}`,
    tip: () => `${KINDS[kind]} core ${core} in ${name(id)}\n${time(ns)} a block, ${signed(percent(ratio - 1))} against the mean block`,
  }));
  const rows = ids.map((id) => [
    svg("rect", { x: 0, y: y(id) + 4, width: 10, height: 10, rx: 2, fill: colourOf(name(id))[0] }),
    svg("text", { x: 15, y: y(id) + 13 }, clip(`${id} ${name(id)}`, Math.floor((left - 20) / 6.4))),
  ]);
  const every = Math.ceil(16 / size);
  const columns = cores.map((list, kind) => list.length > 0 && [
    svg("text", { class: "strong", x: x(kind, list[0]), y: 11 }, list.length * size > 80 ? `${KINDS[kind]} cores` : KINDS[kind]),
    list.map((core, at) => at % every === 0 && svg("text", { x: x(kind, core) + size / 2, y: bottom + 12, "text-anchor": "middle" }, core)),
  ]);
  return svg("svg", { width, height: bottom + 16, role: "img", "aria-label": "Block time by core and node" }, rows, columns, cells);
}

function launchPair(chart, named) {
  const chosen = chart.named.find((it) => it.id === named && it.id !== chart.slowest.id);
  const [typical, slow] = [chart.typical, chosen ?? chart.slowest];
  const rows = [0, 1].map((kind) => largest([typical, slow].map((launch) => coresOf(launch, kind).length)));
  const hatch = `hatch${drawings++}`;
  const key = legend(
    [[hatching(hatch), svg("rect", { width: 14, height: 10, fill: `url(#${hatch})` })], "wait: no node runs"],
    ...([typical, slow].some((launch) => launch.nodes.some((node) => node.inner_wait_ns > 0)) ? [
      [[svg("rect", { width: 14, height: 10, fill: colourOf("")[0] }), svg("rect", { class: "veil", width: 14, height: 10 })], "pale: a node waits for another"],
    ] : []),
    [pointer(3, 5), "straggler: the core that ends last"],
    [svg("rect", { class: "parent", width: 14, height: 10 }), "in the superkernel, between nodes"],
  );
  // One scale makes the two comparable, until it would squeeze the typical launch into a line.
  const shared = slow.duration_ns <= 3 * typical.duration_ns;
  key.append(el("span", {}, `Drag to zoom; double-click to reset.${shared ? "" : " The two time scales differ."}`));
  const both = Math.max(typical.duration_ns, slow.duration_ns);
  const panels = typical.id === slow.id ? launchPanel("Launch", typical, rows, both) : [
    launchPanel("Typical launch", typical, rows, shared ? both : typical.duration_ns),
    launchPanel(chosen ? "Chosen launch" : "Slowest launch", slow, rows, both),
  ];
  return [key, el("div", { class: "pair" }, panels)];
}

/** What the profiler says of one of its kernels. */
function kernelFacts(row) {
  const counters = Object.entries(row.counters ?? {});
  const facts = [
    ["Runs on", row.core],
    ["Shapes", row.shapes],
    ["Pipes busy", counters.filter(isPipe).map(counterText).join(", ")],
    ["Instruction cache misses", counters.filter((it) => !isPipe(it)).map(counterText).join(", ")],
  ].filter(([, text]) => text);
  return facts.length > 0 && el("div", { id: "facts" }, facts.map(([title, text]) => el("p", {}, el("strong", {}, `${title}: `), text)));
}

function drawSuperkernel(row, { launch, node } = {}) {
  chooser.selectedIndex = choosable.indexOf(row);
  const chart = chartOf(row);
  const sibling = !chart && choosable.find((other) => other.family === row.family && chartOf(other));
  const uncharted = hasCores && empty(
    "Its launches are left out, to keep this file small. ",
    sibling && [link(`Superkernel ${sibling.id}`, () => showSuperkernel(sibling)), " of the same family has them. "],
    "To draw them, run the report with ", el("code", {}, `--superkernel ${row.id}`), ".");
  const rank = data.totals.ranks > 1 && chart ? `, on rank ${parseInt(chart.slowest.id.slice(1), 10)}` : "";
  const spread = row.launches > 1 ? `p50 ${time(row.p50_ns)}, p99 ${time(row.p99_ns)}, max ${time(row.max_ns)}` : time(row.max_ns);
  replace(inside,
    el("div", { id: "chosen" },
      el("h3", { title: row.name }, clip(row.short_name, 200)),
      note(`Model ${clip(row.model, 60)} · ${launches(row.launches)} · ${spread} · ${row.setup ? "set-up" : `a share of ${percent(row.share)}`} · family ${row.family}`),
    ),
    !hasCores && kernelFacts(row),
    chart ? launchPair(chart, launch) : uncharted,
    hasCores && row.nodes.length > 0 && [el("h3", { class: "part" }, "Nodes"), nodeTable(row, node)],
    chart?.heat?.length > 0 && [
      el("h3", { class: "part", id: "cores", tabindex: -1 }, `Block time by core and node${rank}`),
      chartBox((width) => coreMap(row, chart, width)),
      heatLegend(CORE_REACH, "the node's mean block, in up to 16 launches picked by chance"),
    ],
  );
  fitCharts();
}

/** Opens a superkernel, with the `launch` or the `node` that is of interest. */
function showSuperkernel(wanted, interest) {
  const row = choosable.find((it) => isSame(it, wanted));
  if (row) drawSuperkernel(row, interest);
  else replace(inside, empty("That one has no complete launch, or is left out to keep this file small."));
  goTo("superkernel");
}

function showFamily(id) {
  const members = choosable.filter((row) => row.family === id);
  showSuperkernel(members.find(chartOf) ?? members[0] ?? {});
}

function superkernel() {
  const label = (row) => {
    const model = summary.models.length > 1 ? ` of ${clip(row.model, 16)}` : "";
    return `${row.id}${model}: ${clip(`${familyName(row.family)} ${row.shapes ?? ""}`.trim(), 64)}${hasCores && !chartOf(row) ? " (no chart)" : ""}`;
  };
  chooser = choice(capital(summary.level), choosable.map((row) => [row, label(row)]), (row) => drawSuperkernel(row));
  if (choosable.length) drawSuperkernel(choosable.find((row) => data.charts[0] && isSame(row, data.charts[0])) ?? choosable[0]);
  return section("superkernel", `Inside a ${summary.level}`, chooser, inside);
}

