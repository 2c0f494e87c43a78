"""Trace JSON, written and read without skprof, with times as exact integers."""

import json
import random
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple


class Record(NamedTuple):
    """One core's part in a node, or with no `node` in a whole superkernel."""

    kind: str
    core: int
    start: int
    dur: int
    sk: int
    node: int | None
    name: str
    block: int = 0
    blocks: int = 1
    model: str = "1_1"


def write(path: Path, records: Iterable[Record]) -> Path:
    """Writes the stock recorder's dialect."""

    def line(it: Record) -> str:
        space = " " if it.node is None else ""
        name = json.dumps(f"[{it.block}/{it.blocks}]{space}{it.name}")
        args = {"modelId": it.model, "skId": it.sk} | ({} if space else {"nodeId": it.node})
        ts, dur = (f"{ns // 1000}.{ns % 1000:03}" for ns in (it.start, it.dur))
        place = f'"pid":"{it.kind}","tid":{it.core},"ts":{ts},"dur":{dur}'
        return f'{{"ph":"X","name":{name},{place},"args":{json.dumps(args)}}}'

    path.write_text("[" + ",\n".join(map(line, records)) + "]")
    return path


def read(path: Path) -> list[Record]:
    """Reads the stock recorder's dialect."""
    records = []
    for event in json.loads(path.read_text(), parse_float=Decimal):
        blocks, name = event["name"][1:].split("]", 1)
        block, count = map(int, blocks.split("/"))
        start, dur = (int(event[key] * 1000) for key in ("ts", "dur"))
        args = event["args"]
        ids = args["skId"], args.get("nodeId"), name.removeprefix(" "), block, count
        records.append(Record(event["pid"], event["tid"], start, dur, *ids, args["modelId"]))
    return records


def tight(seed: int, origin: int, launches: int = 150) -> Iterator[Record]:
    """Launches on four cores in which most times are equal and many lengths are zero."""
    rng = random.Random(seed)
    cores = [("AIC", 0, 0), ("AIC", 1, 1), ("AIV", 25, 0), ("AIV", 26, 1)]
    now = dict.fromkeys(cores, origin)
    for launch in range(launches):
        sk = launch % 5
        for kind, core, block in cores:
            start = at = now[kind, core, block] + rng.choice([0, 0, 1])
            for node in range(sk % 3 + 1):
                at += rng.choice([0, 0, 0, 1])
                dur = rng.choice([0, 1, 7])
                yield Record(kind, core, at, dur, sk, node, f"op{node}", block, 2)
                at += dur
            # One nanosecond at least, so that it is plain which launch a node belongs to.
            at = max(at + rng.choice([0, 0, 1]), start + 1)
            yield Record(kind, core, start, at - start, sk, None, f"sk{sk}", block, 2)
            now[kind, core, block] = at
