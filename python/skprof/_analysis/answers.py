"""What the questions give, and what is shown of it."""

from __future__ import annotations

import html
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._reading import counted, time
from .display import Block, Grid, Paragraph, Shown
from .errors import as_text

if TYPE_CHECKING:
    from typing_extensions import Self

MOST_SENTENCES = 5
REPORT_PIXELS = 720


class _Answer(Shown, dict[str, Any]):
    """The command's JSON. `dict(answer)` shows all of it."""

    # What the command says in words, where the JSON has only the facts.
    _sentences: Sequence[str] = ()

    @classmethod
    def _of(cls, text: str, sentences: list[str]) -> Self:
        answer = cls(json.loads(text))
        answer._sentences = sentences
        return answer

    def _blocks(self) -> Iterable[Block]:
        keys = Paragraph("Keys", ", ".join(map(str, self)))
        try:
            return [*self._outline(), keys]
        except (KeyError, TypeError):
            # It is a dict, and the user has changed it.
            return [keys]

    def _outline(self) -> Iterator[Block]:
        raise NotImplementedError


class Summary(_Answer):
    """A dict of what `skprof summary --json` prints."""

    # What it was asked to group by, which the JSON does not depend on.
    _by: str | None = None

    def _outline(self) -> Iterator[Block]:
        if self._sentences:
            yield Paragraph(*self._sentences)
        yield Paragraph(
            f"{counted(len(self['ranks']), 'rank')}: {counted(self['records'], 'record')}, "
            f"{counted(self['launches'], 'launch')}; {_whole(self)}",
            None if self["launches"] else "No complete launch passes the filters.",
            _setup(self.get("setup")),
            *_first([f"Rank {it['rank']}: {it['message']}" for it in self["losses"]]),
            *_first([f"Caution: {it['message']}" for it in self["cautions"]]),
        )
        yield Grid(
            "Steps",
            "model|>steps|>p50|>period p50|>period p99|>period max",
            [
                [it["model"], f"{it['steps']:,}", *_times(it, "p50")]
                + _times(it.get("period"), "p50", "p99", "max")
                for it in self["models"]
            ],
        )
        yield from map(_account, [it for it in self["models"][:MOST_SENTENCES] if it["account"]])
        yield self._groups()
        yield from map(_step_parts, self.get("step", []))
        if launch := self.get("launch"):
            yield _launch_nodes(launch)
        yield Grid(
            "Launches by host range",
            ">share|>launches|>p50|>p99|range",
            [
                [f"{it['share']:.1%}", f"{it['count']:,}", *_times(it, "p50", "p99"), it["name"]]
                for it in self.get("ranges", [])
            ],
        )
        yield Grid(
            "Steps by phase",
            "phase|>batch size|>batches|>tokens|>host p50|"
            "model|>steps|>p50|>period p50|>period p99",
            [row for phase in self.get("phases", []) for row in _phase_rows(phase)],
        )
        for path in self.get("critical_paths", []):
            yield _path_parts(path)
            yield from _prediction(path)
        yield Grid(
            "Slowest steps, against their model's median",
            ">excess|>step|>rank|model|cause",
            [
                [_signed(it["excess_ns"]), it["step"], it["rank"], it["model"], _cause(it["cause"])]
                for it in self["slowest_steps"]
            ],
            most=MOST_SENTENCES,
        )
        yield from _findings(self["findings"])

    def _groups(self) -> Grid:
        if self._by == "break":
            breaks = [
                [*_times(it, "cost_per_step"), it["count"], it["reason"] or "", it["kernels"]]
                for it in self["scope_breaks"]
            ]
            return Grid("Scope breaks", ">a step|>places|reason|unfused kernels", breaks)
        lists = {"operator": "operators", "superkernel": "superkernels"}
        key = lists.get(self._by or "", "families")
        rows = [
            [f"{it['share']:.1%}", f"{it.get('launches', it.get('count')):,}"]
            + [*_times(it, "p50", "p99", "max"), it.get("id", ""), it.get("short_name", it["name"])]
            for it in sorted(self[key], key=lambda it: it["share"], reverse=True)
        ]
        return Grid(key.capitalize(), ">of launch time|>launches|>p50|>p99|>max|id|name", rows)


class Comparison(_Answer):
    """A dict of what `skprof diff --json` prints."""

    def _outline(self) -> Iterator[Block]:
        verdicts = Counter(row["verdict"] for row in self["rows"])
        yield Paragraph(
            " ".join(self._sentences),
            "Rows: "
            + ", ".join(
                [f"{count:,} {verdict}" for verdict, count in verdicts.items()]
                + [f"{len(self['unmatched']):,} unmatched"]
            ),
            *(
                f"The {side} run: {counted(self[side]['launches'], 'launch')}; {_whole(self[side])}"
                for side in ("base", "new")
            ),
            *_first([f"Caution: {text}" for step in self["steps"] for text in step["cautions"]]),
        )
        change = "verdict|>change|>share|>interval|>base p50|>new p50"
        yield Grid(
            "Steps",
            f"model|judged|{change}",
            [[it["model"], it["judged"], *_change(it)] for it in self["steps"]],
        )
        yield Grid(
            "Rows",
            f"{change}|>rank|most in|name",
            [[*_change(it), it["rank"], _place(it["cause"]), it["name"]] for it in self["rows"]],
        )


class Sweep(_Answer):
    """A dict of what `skprof sweep --json` prints."""

    def _outline(self) -> Iterator[Block]:
        def row(it: dict[str, Any]) -> list[object]:
            judged = [it["verdict"], _signed(it["change_ns"]), _interval(it["certainty"])]
            change = ["base", "", ""] if it["label"] == self["base"] else judged
            return [it["label"], *change, *_times(it, "p50", "p90"), it["runs"], _whole(it)]

        variants = self["variants"]
        titles = "variant|verdict|>change|>interval|>p50|>p90|>runs|data"
        yield Grid("Variants, best first", titles, list(map(row, variants)), most=len(variants))
        if self._sentences:
            yield Paragraph("Notes", *self._sentences)


class Report:
    """The page that `skprof report` writes. A notebook shows it in place."""

    def __init__(self, page: Path | str) -> None:
        self._page = page

    @property
    def html(self) -> str:
        """The whole page."""
        return self._page if isinstance(self._page, str) else self._page.read_text("utf-8")

    def __repr__(self) -> str:
        place = "in memory" if isinstance(self._page, str) else as_text(self._page)
        return f"<skprof.Report {place}>"

    def _repr_html_(self) -> str:
        # Without a base of its own, a link within the page would lead to the notebook's address.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="skprof report" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
            f'style="width:100%;height:{REPORT_PIXELS}px;border:0"></iframe>'
        )


def _findings(findings: list[dict[str, Any]]) -> Iterator[Block]:
    shown = findings[:MOST_SENTENCES]
    for finding in shown:
        stake_ns = finding.get("stake_per_step_ns")
        yield Paragraph(
            finding["title"] + (f" ({time(stake_ns)} a step)" if stake_ns else ""),
            finding["evidence"],
            finding["advice"] and f"Try: {finding['advice']}",
        )
    if len(findings) > len(shown):
        yield Paragraph(f"{len(findings) - len(shown)} more under 'findings'")
    if any(finding["advice"] for finding in shown):
        yield Paragraph("No advice has been tried on an NPU", "Judge each change with skprof.diff.")


def _setup(setup: dict[str, Any] | None) -> str | None:
    if not setup:
        return None
    launches = counted(setup["launches"], "launch")
    return f"Set-up, in no step and no share: {launches}, {time(setup['total_ns'])}"


def _account(model: dict[str, Any]) -> Grid:
    account = model["account"]
    rows = [
        [f"{it['total_ns'] / (account['total_ns'] or 1):.1%}"]
        + [time(it["total_ns"] / account["steps"]), it["kind"], it["name"]]
        for it in sorted(account["parts"], key=lambda it: it["total_ns"], reverse=True)
    ]
    whole = "period" if account["is_of_periods"] else "step"
    caption = f"Where the mean {whole} of model {model['model']} goes"
    return Grid(caption, ">share|>time|kind|name", rows)


def _phase_rows(phase: dict[str, Any]) -> list[list[object]]:
    """One for each model, or one alone for a phase that replays no graph."""
    host = phase["host"]
    batches = host and host["count"]
    mean_tokens = round(phase["tokens"] / batches) if phase["tokens"] and batches else None
    facts = [phase["phase"], phase["batch_size"], batches, mean_tokens]
    on_host = ["" if it is None else it for it in facts] + _times(host, "p50")
    on_device = [
        [it["model"], it["whole_steps"], *_times(it, "p50"), *_times(it["period"], "p50", "p99")]
        for it in phase["models"]
    ]
    return [on_host + steps for steps in on_device or [[""] * 5]]


def _step_parts(step: dict[str, Any]) -> Grid:
    def growth_ns(part: dict[str, Any]) -> float:
        return float(part["total_ns"] - (part["typical_ns"] or 0))

    rows = [
        [_signed(growth_ns(it)), *_times(it, "total", "typical"), it["launch"] or ""]
        + [it["kind"], it["name"]]
        for it in sorted(step["parts"], key=growth_ns, reverse=True)
    ]
    caption = f"Step {step['step']} of model {step['model']}, against the typical step"
    return Grid(caption, ">growth|>time|>typical|launch|kind|name", rows)


def _launch_nodes(launch: dict[str, Any]) -> Grid:
    rows = [
        [it["id"], *_times(it, "start", "duration", "wait"), it["operator"]]
        for it in launch["nodes"]
    ]
    return Grid(f"The nodes of launch {launch['id']}", ">node|>start|>time|>wait|operator", rows)


def _path_parts(path: dict[str, Any]) -> Grid:
    rows = [
        [f"{it['total_ns'] / (path['total_ns'] or 1):.1%}", it["kind"], it["name"]]
        for it in path["parts"]
    ]
    return Grid(f"The critical path of model {path['model']}", ">share|kind|name", rows)


def _prediction(path: dict[str, Any]) -> Iterator[Block]:
    if prediction := path.get("prediction"):
        step = f"{time(prediction['step_ns'])} to {time(prediction['new_step_ns'])}"
        outcome = f"would go from {step}" if prediction["applies"] else "has no such operator"
        yield Paragraph(f"The step of model {path['model']} {outcome}")


def _first(sentences: list[str]) -> list[str]:
    more = len(sentences) - MOST_SENTENCES
    return sentences if more <= 0 else [*sentences[:MOST_SENTENCES], f"and {more:,} more"]


def _whole(data: dict[str, Any]) -> str:
    return "complete" if data["complete"] else "NOT complete"


def _times(times: dict[str, Any] | None, *which: str) -> list[object]:
    known = ((times or {}).get(f"{name}_ns") for name in which)
    return ["" if ns is None else time(ns) for ns in known]


def _signed(ns: float | None) -> str:
    return "" if ns is None else ("-" if ns < 0 else "+") + time(abs(ns))


def _interval(certainty: dict[str, Any] | None) -> str:
    return f"{_signed(certainty['low_ns'])} to {_signed(certainty['high_ns'])}" if certainty else ""


def _change(row: dict[str, Any]) -> list[object]:
    change_ns, base_ns = row["change_ns"], row["base"]["p50_ns"]
    share = f"{change_ns / base_ns:+.1%}" if change_ns is not None and base_ns else ""
    change = [row["verdict"], _signed(change_ns), share, _interval(row["certainty"])]
    return [*change, *_times(row["base"], "p50"), *_times(row["new"], "p50")]


def _place(cause: dict[str, Any] | None) -> str:
    """The node, wait or tail that grew most in a launch."""
    if not cause:
        return ""
    words = {"wait": "the wait before ", "tail": "the tail after "}
    return f"{words.get(cause['kind'], '')}{cause.get('operator') or 'a node'}"


def _cause(cause: dict[str, Any]) -> str:
    launch = cause["kernel"] or cause["launch"]
    if cause["kind"] == "launch":
        return " in ".join(filter(None, [_place(cause.get("node")), launch]))
    return f"the gap before {launch}" if cause["kind"] == "gap" else "the time between steps"
