// Puts the page together.

function footer() {
  const uncharted = hasCores ? data.totals.superkernels - data.charts.length : 0;
  const cuts = [
    summary.launches > 2 && hasCores && "all launches but the typical and the slowest",
    summary.launches > 0 && uncharted > 0 && `the launch charts of ${count(uncharted)} of ${counted(data.totals.superkernels, "superkernel")}`,
    data.series.length < data.totals.ranks && `the launch times over the run of ${counted(data.totals.ranks - data.series.length, "rank")}`,
    ...data.left_out,
  ].filter(Boolean);
  return el("footer", {},
    cuts.length > 0 && note(el("strong", {}, "Left out, to keep this file small: "), `${cuts.join("; ")}. `,
      el("code", {}, "skprof summary --json"), " has every number, and filters choose what is drawn."),
    note(`Made by skprof ${data.version}.`));
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  document.getElementById("theme").textContent = dark ? "Light" : "Dark";
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");
setTheme(systemDark.matches);
systemDark.addEventListener("change", () => setTheme(systemDark.matches));
document.getElementById("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));

const whyEmpty = summary.partial_launches ? "No launch is complete, so there are no statistics." : "No launch passes the filters.";
fill(document.querySelector("main"), {}, [
  header(),
  data.diff && diff(data.diff),
  summary.launches > 0
    ? [findings(), step(), shares(), run(), superkernel(), data.totals.ranks > 1 && ranks()]
    : summary.records > 0 && [section("shares", "Where the launch time goes", null, empty(whyEmpty)), summary.partial_launches > 1 && run()],
  footer(),
]);
fill(document.getElementById("links"), {}, [...document.querySelectorAll("section")].map((it) => el("a", { href: `#${it.id}` }, it.dataset.title)));
fitCharts();
addEventListener("resize", fitCharts);
