// One launch, core by time.

/** Where the nodes' bars and the cores' rows go. `rows` is the most cores of each kind to make room for. */
function launchLayout(launch, rows) {
  const laneEnds = [];
  const lanes = new Map(launch.nodes.map((node) => {
    let lane = laneEnds.findIndex((end) => end <= node.start_ns);
    if (lane < 0) lane = Math.min(laneEnds.length, 5);
    laneEnds[lane] = node.start_ns + node.duration_ns;
    return [node.id, lane];
  }));
  const rowHeight = clamp(Math.floor(330 / (rows[0] + rows[1])), 3, 18);
  let y = 10 + 20 * Math.max(1, laneEnds.length);
  const groups = [0, 1].map((kind) => {
    const top = y;
    const cores = coresOf(launch, kind);
    y += rows[kind] ? rows[kind] * rowHeight + 12 : 0;
    return { kind, top, cores };
  });
  const rowOf = (kind, core) => groups[kind].top + groups[kind].cores.indexOf(core) * rowHeight;
  return { lanes, groups, rowHeight, rowOf, bottom: y - 8 };
}

function coresOf(launch, kind) {
  return [...new Set(launch.records.filter((it) => it[1] === kind).map(([core]) => core))].sort((a, b) => a - b);
}

const pointer = (x, y) => svg("path", { class: "mark inert", d: `M${x} ${y}l8 -4.5v9z` });
let drawings = 0;

function hatching(id) {
  const pattern = { id, width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
  return svg("pattern", pattern, svg("line", { class: "hatch", x1: 1, x2: 1, y1: 0, y2: 5 }));
}

function describeNode(node) {
  const sides = [node.cube, node.vector].map((side, kind) => side &&
    `${KINDS[kind]}: ${counted(side.blocks, "block")}, imbalance ${side.imbalance.toFixed(2)}, core ${side.straggler} ends last`);
  const times = `${time(node.duration_ns)} from ${time(node.start_ns)}, after a wait of ${time(node.wait_ns)}`;
  const inner = node.inner_wait_ns > 0 && `It waits for another node for its first ${time(node.inner_wait_ns)}`;
  return [`Node ${node.id}: ${node.operator}`, times, inner, ...sides].filter(Boolean).join("\n");
}

const [LAUNCH_LEFT, LAUNCH_RIGHT] = [62, 22];

function drawLaunch(launch, rows, [from, to], width) {
  const { lanes, groups, rowHeight, rowOf, bottom } = launchLayout(launch, rows);
  const [left, right, hatch] = [LAUNCH_LEFT, width - LAUNCH_RIGHT, `hatch${drawings++}`];
  const x = (ns) => left + ((right - left) * (clamp(ns, from, to) - from)) / (to - from);
  const bar = (start, duration, y, height, more) => start <= to && start + duration >= from &&
    svg("rect", { x: x(start), width: Math.max(0.75, x(start + duration) - x(start)), y, height, ...more });
  const nodes = new Map(launch.nodes.map((node) => [node.id, node]));
  const thickness = rowHeight > 3 ? rowHeight - 1 : 2.4;

  const records = (ofNodes) => launch.records.filter((it) => it[2] >= 0 === ofNodes).map(([core, kind, id, start, duration]) => {
    const name = ofNodes ? nodes.get(id).operator : "Whole superkernel";
    const tip = () => `${name}\n${KINDS[kind]} core ${core}\n${time(duration)} from ${time(start)}`;
    const look = ofNodes ? { class: "block", fill: colourOf(name)[0] } : { class: "parent" };
    const side = ofNodes && [nodes.get(id).cube, nodes.get(id).vector][kind];
    const waiting = side ? Math.min(duration, side.start_ns + side.inner_wait_ns - start) : 0;
    return [
      bar(start, duration, rowOf(kind, core), thickness, { tip, ...look }),
      waiting > 0 && bar(start, waiting, rowOf(kind, core), thickness, { class: "veil inert" }),
    ];
  });
  const waits = launch.nodes.filter((node) => node.wait_ns > 0).map((node) => {
    const start = node.start_ns - node.wait_ns;
    const tip = () => `Wait before ${node.operator}\n${time(node.wait_ns)} in which no node runs`;
    const room = x(node.start_ns) - x(start);
    return room > 1.5 && [
      bar(start, node.wait_ns, 24, bottom - 24, { class: "wait", fill: `url(#${hatch})`, tip }),
      room > 46 && svg("text", { class: "strong", x: x(start) + room / 2, y: 15, "text-anchor": "middle" }, `${room > 76 ? "wait " : ""}${time(node.wait_ns)}`),
    ];
  });
  const envelopes = launch.nodes.map((node) => {
    const [fill, ink] = colourOf(node.operator);
    const y = 2 + 20 * lanes.get(node.id);
    const letters = Math.floor((x(node.start_ns + node.duration_ns) - x(node.start_ns) - 8) / 6.6);
    return [
      bar(node.start_ns, node.duration_ns, y, 18, { class: "node", fill, rx: 3, tip: () => describeNode(node) }),
      letters > 3 && svg("text", { x: x(node.start_ns) + 5, y: y + 13, style: `fill:${ink}` }, clip(node.operator, letters)),
    ];
  });
  const stragglers = launch.nodes.map((node) => [node.cube, node.vector].map((side, kind) => {
    const end = side?.start_ns + side?.duration_ns;
    if (!side || side.blocks < 2 || end < from || end > to) return null;
    const y = rowOf(kind, side.straggler) + thickness / 2;
    const named = side.imbalance >= 1.1 && x(end) - x(side.start_ns) > 40;
    const place = x(end) + 56 < width ? { x: x(end) + 11, y: y + 4 } : { x: x(end) + 8, y: y + 16, "text-anchor": "end" };
    return [pointer(x(end), y), named && svg("text", { class: "strong halo", ...place }, `core ${side.straggler}`)];
  }));
  const labels = groups.filter((group) => group.cores.length).map(({ kind, top, cores }) => [
    svg("text", { class: "strong", x: 0, y: top + 10 }, KINDS[kind]),
    cores.length * rowHeight > 24 && svg("text", { x: 0, y: top + 24 }, counted(cores.length, "core")),
  ]);
  return svg("svg", { width, height: bottom + 20, role: "img", "aria-label": `Cores by time in launch ${launch.id}` },
    hatching(hatch), timeAxis(from, to, x, 0, bottom), svg("text", { class: "strong", x: 0, y: 15 }, "Nodes"),
    labels, records(false), waits, records(true), envelopes, stragglers);
}

/** A launch's chart with its zoom. `length` is the time that the axis spans when zoomed out. */
function launchPanel(title, launch, rows, length) {
  length = Math.max(1, length);
  let view = [0, length];
  const chart = chartBox((width) => drawLaunch(launch, rows, view, width), {
    class: "chart zoomable", tabindex: 0, role: "group",
    "aria-label": "Launch chart. Plus and minus zoom, left and right pan, up and down go through the nodes, 0 resets.",
  });
  const look = (from, span) => {
    span = clamp(span, Math.min(20, length), length);
    from = clamp(from, 0, length - span);
    view = [from, from + span];
    chart.redraw();
  };
  const span = () => view[1] - view[0];
  const zoom = (factor, at = view[0] + span() / 2) => look(at - (at - view[0]) * factor, span() * factor);
  const place = (event) => clamp(event.clientX - chart.getBoundingClientRect().left, LAUNCH_LEFT, chart.clientWidth - LAUNCH_RIGHT);
  const timeAt = (x) => view[0] + (span() * (x - LAUNCH_LEFT)) / (chart.clientWidth - LAUNCH_LEFT - LAUNCH_RIGHT);

  let drag = null;
  let cursor = -1;
  const step = (by) => {
    const bars = chart.querySelectorAll(".node");
    cursor = clamp(cursor + by, 0, bars.length - 1);
    if (bars.length) showTipAt(bars[cursor]);
  };
  const keys = {
    "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: () => look(0, length),
    ArrowLeft: () => look(view[0] - span() / 4, span()), ArrowRight: () => look(view[0] + span() / 4, span()),
    ArrowUp: () => step(-1), ArrowDown: () => step(1),
  };
  fill(chart, {
    onkeydown: (event) => {
      if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    },
    onwheel: (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(place(event)));
    },
    ondblclick: keys[0],
    onpointerdown: (event) => {
      if (event.button !== 0) return;
      drag = { x: place(event), brush: chart.firstChild.appendChild(svg("rect", { class: "brush inert", height: "100%" })) };
      chart.setPointerCapture(event.pointerId);
    },
    onpointermove: (event) => drag && fill(drag.brush, { x: Math.min(drag.x, place(event)), width: Math.abs(place(event) - drag.x) }, []),
    onpointerup: (event) => {
      if (!drag) return;
      const [from, to] = [drag.x, place(event)].sort((a, b) => a - b);
      if (to - from > 4) look(timeAt(from), timeAt(to) - timeAt(from));
    },
    onlostpointercapture: () => {
      drag?.brush.remove();
      drag = null;
    },
  }, []);

  const facts = `step ${launch.step}, ${time(launch.overlap_ns)} of overlap`;
  const cut = launch.all_nodes > launch.nodes.length && note(`Only the ${launch.nodes.length} longest of its ${count(launch.all_nodes)} nodes are drawn.`);
  return el("div", { class: "launch stack", "data-launch": launch.id },
    el("div", { class: "bar" },
      el("h3", {}, `${title}: ${time(launch.duration_ns)} `, el("span", { class: "note", style: "font-weight:400" }, facts)),
      button("−", keys["-"], { "aria-label": "Zoom out" }), button("+", keys["+"], { "aria-label": "Zoom in" }), button("Reset", keys[0]),
    ),
    chart, cut, commandBox(launch.id));
}

