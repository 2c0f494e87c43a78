// Launch time over the run, and the slowest launches.

/** A launch this far above its median is drawn as an outlier. */
const isFar = ([, took, median]) => took > 1.5 * median && took - median > 5000;

/**
 * A logarithmic scale for the `usual` ratios. One outlier would flatten them, so what lies above
 * them, up to `peak`, gets a strip of its own. The scale's `fold` is where that strip begins.
 */
function ratioScale(usual, peak, top, bottom) {
  const high = Math.log(largest(usual, 1.12)) * 1.08;
  const low = -Math.max(Math.log(largest(usual.map((ratio) => 1 / ratio), 1.06)) * 1.08, high / 8);
  const fold = Math.log(peak) > high ? top + 64 : top;
  const scale = (ratio) => {
    const log = Math.log(ratio);
    if (log <= high || fold === top) return bottom - ((bottom - fold) * (log - low)) / (high - low);
    return fold - 8 - ((fold - top - 16) * (log - high)) / (Math.log(peak) - high);
  };
  return Object.assign(scale, { fold });
}

function runChart(all, width) {
  const [left, right, top, bottom] = [48, width - 24, 18, 220];
  const length = largest(all.map((series) => series.length_ns));
  const x = (ns) => left + ((right - left) * ns) / length;
  const against = (took, median) => (median > 0 && took > 0 ? took / median : 1);
  const columns = all.map((series) => series.columns.map((column, at) => {
    const step = series.length_ns / series.columns.length;
    return { ...column, rank: series.rank, from: at * step, to: (at + 1) * step, x: x((at + 0.5) * step) };
  }));
  const timed = columns.flat().filter((column) => column.worst);
  // The line is there to show drift, so an outlier, which has its own dot, does not bend it.
  const mean = ({ time_ns, usual_ns, worst }) =>
    isFar(worst) ? against(time_ns - worst[1], usual_ns - worst[2]) : against(time_ns, usual_ns);
  const worst = (column) => against(column.worst[1], column.worst[2]);
  const far = timed.filter((it) => isFar(it.worst));
  const near = all.length > 1 ? [] : timed.filter((it) => !isFar(it.worst));
  const y = ratioScale([...timed.map(mean), ...near.map(worst)], largest(far.map(worst)), top, bottom);

  const levels = [];
  for (const ratio of [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 0.1, 0.01, 2, 0.5, 5, 20, 50, 1.5, 1.2, 1.1, 0.9, 0.8, 1.05, 0.95]) {
    const fits = y(ratio) >= top && y(ratio) <= bottom;
    if (fits && levels.every((other) => Math.abs(y(other) - y(ratio)) > 20)) levels.push(ratio);
  }
  const grid = levels.map((ratio) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(ratio), y2: y(ratio) }),
    svg("text", { x: left - 6, y: y(ratio) + 4, "text-anchor": "end" }, `${count(ratio)}×`),
  ]);
  const band = (kind, y1, y2, has) => svg("path", {
    class: kind,
    d: columns.flat().filter(has).map((it) => `M${x(it.from)} ${y1}H${x(it.to)}V${y2}H${x(it.from)}z`).join(""),
  });
  const lines = columns.map((list) => {
    // The line breaks where nothing ran for long.
    const points = list.filter((it) => it.worst).map((it, at, all) =>
      `${at > 0 && it.x - all[at - 1].x < width / 16 ? "L" : "M"}${it.x.toFixed(1)} ${y(mean(it)).toFixed(1)}h0`);
    return points.length > 0 && svg("path", { class: "mean", opacity: all.length > 1 ? 0.4 : 1, d: points.join("") });
  });
  const dots = [...near, ...far].map((it) =>
    svg("circle", { class: isFar(it.worst) ? "dot far" : "dot", cx: it.x, cy: y(worst(it)), r: isFar(it.worst) ? 4 : 1.6 }));
  const peak = far.reduce((a, b) => (worst(b) > worst(a) ? b : a), far[0]);
  const flip = peak?.x > width / 2;
  const label = peak && svg("text", { class: "strong halo", x: peak.x + (flip ? -12 : 12), y: y(worst(peak)) + 4, "text-anchor": flip ? "end" : "start" },
    `${peak.worst[0]}: ${time(peak.worst[1])}`);
  const edges = all.length > 1 ? [] : all[0].windows.map(([index, ns]) => [
    svg("line", { class: "edge", x1: x(ns), x2: x(ns), y1: top - 12, y2: bottom }),
    all[0].windows.length < 12 && svg("text", { x: x(ns) + 4, y: top - 4 }, `window ${index}`),
  ]);

  const candidates = columns.flat().filter((it) => it.worst || it.partial || it.gap);
  const nearest = (event) => {
    const box = chart.getBoundingClientRect();
    const distance = (it) => Math.hypot(it.x - event.clientX + box.left, ((it.worst ? y(worst(it)) : bottom) - event.clientY + box.top) / 4);
    return candidates.reduce((a, b) => (distance(b) < distance(a) ? b : a), candidates[0]);
  };
  const describe = (it) => it && [
    `Rank ${it.rank}, at ${time(it.from)}`,
    it.worst && `${launches(it.launches)}, typically ${mean(it).toFixed(2)}× their medians`,
    it.worst && `Slowest: ${it.worst[0]}, ${time(it.worst[1])} against ${time(it.worst[2])}`,
    it.partial && `${count(it.partial)} partial`,
    it.gap && "Recording has a gap here",
  ].filter(Boolean).join("\n");
  const chart = svg("svg", {
    width, height: bottom + 22, role: "img", "aria-label": "Launch time against its own median, over the run",
    tip: (event) => describe(nearest(event)),
    onclick: (event) => nearest(event)?.worst && pickLaunch(nearest(event).worst[0]),
  }, svg("rect", { class: "parent", x: left, y: top, width: right - left, height: y.fold - top }),
  band("gap", top, bottom, (it) => it.gap), timeAxis(0, length, x, top, bottom), grid, edges,
  band("lost", bottom - 5, bottom, (it) => it.partial), lines, dots, label);
  return chart;
}

const picked = el("div");

function pickLaunch(id) {
  replace(picked, commandBox(id));
}

function slowestTable() {
  const open = (row) => {
    pickLaunch(row.launch);
    showSuperkernel({ ...row, id: row.superkernel }, { launch: row.launch, node: row.cause?.node });
  };
  const part = ({ kind, core }) => ({ node: "", wait: "wait before ", tail: `tail on core ${core}, after ` })[kind];
  const wait = (row) => row.waited_for !== null && `a wait for rank ${row.waited_for}, in `;
  const cause = (row) => [wait(row), row.cause ? [part(row.cause), operator(row.cause.operator)] : clip(familyName(row.family), 80)];
  return table("Slowest launches", [
    textColumn("Launch", (row) => row.launch, (row) => link(el("code", {}, row.launch), () => open(row))),
    numberColumn("Excess", (row) => row.excess_ns, (ns) => signed(time(ns))),
    timeColumn("Time", (row) => row.duration_ns),
    timeColumn("Median", (row) => row.median_ns),
    numberColumn("Step", (row) => row.step, count),
    textColumn("What grew most", (row) => row.cause?.operator ?? "", cause, { wide: true }),
  ], summary.slowest, { sortedBy: "Excess" });
}

function run() {
  let shown = data.series;
  const chart = chartBox((width) => runChart(shown, width));
  const all = data.series.length < data.totals.ranks ? `${data.series.length} of the ranks` : "All ranks";
  const ranks = [[data.series, all], ...data.series.map((series) => [[series], `Rank ${series.rank}`])];
  const select = data.series.length > 1 && choice("Rank", ranks, (chosen) => {
    shown = chosen;
    chart.redraw();
  });
  const any = (has) => data.series.some((series) => series.columns.some(has));
  const outliers = any((it) => it.worst && isFar(it.worst));
  const key = legend(
    [svg("path", { class: "mean", d: "M0 5H14" }), data.series.length > 1 ? "a rank's launches, against their own medians" : "launches, against their own medians"],
    data.series.length === 1 && [svg("circle", { class: "dot", cx: 7, cy: 5, r: 2 }), "slowest at that time"],
    outliers && [svg("circle", { class: "dot far", cx: 7, cy: 5, r: 4 }), hasCores ? "outlier (click for its export command)" : "outlier"],
    outliers && [svg("rect", { class: "parent", width: 14, height: 10 }), "compressed scale"],
    any((it) => it.gap) && [svg("rect", { class: "gap", width: 14, height: 10 }), "gap in recording"],
    any((it) => it.partial) && [svg("rect", { class: "lost", y: 5, width: 14, height: 5 }), "partial launches"],
  );
  const single = summary.launches + summary.partial_launches === 1;
  return section("run", "Launch time over the run", select,
    single || !data.series.length ? empty("It takes more than one launch to show a trend.") : [chart, key, picked],
    summary.slowest.length > 0 && [el("h3", { class: "part" }, "Slowest launches, against their own median"), slowestTable()]);
}

