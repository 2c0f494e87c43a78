"""A simulated decode as the profiler's CSV and as its database, written without skprof.

usage: profiler_files.py FOLDER ROWS
"""

import csv
import itertools
import random
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

EPOCH = 1_790_000_000_123_456_789
MODEL = 48
ALL_REDUCE = "hcom_allReduce_"
# An operator, its core, its inputs and its usual time in nanoseconds.
LAYER = [
    ("AddRmsNormQuant", "AI_VECTOR_CORE", "16,6144;16,6144;6144;6144;6144", 6_100),
    ("QuantBatchMatmulV3", "AI_CORE", "16,6144;48,384,16,32;1536;;1536", 21_000),
    ("SplitVD", "AI_VECTOR_CORE", "16,1536", 2_400),
    ("ReshapeAndCache", "AI_VECTOR_CORE", "16,1,128;16,1,128;9021,128,1,128;16", 3_900),
    ("FusedInferAttentionScore", "MIX_AIC", "16,8,1,128;9021,128,128;9021,128,128;16,256", 37_000),
    ("MatMulV2", "AI_CORE", "16,1024;6144,1024", 14_000),
    (ALL_REDUCE, "COMMUNICATION", "", 36_000),
    ("Cast", "AI_VECTOR_CORE", "16,6144", 2_800),
    ("MoeGatingTopK", "AI_VECTOR_CORE", "16,256;256", 5_200),
    ("GroupedMatmul", "MIX_AIC", "128,6144;16,128,384,16,32;16,4096;16;128", 52_000),
    ("DequantSwigluQuant", "AI_VECTOR_CORE", "128,4096;16,4096;128;16", 9_300),
    (ALL_REDUCE, "COMMUNICATION", "", 36_000),
]
PIPES = {"aic": "mac scalar mte1 mte2 fixpipe", "aiv": "vec scalar mte2 mte3"}
# The database has these too, as zeros.
IDLE_PIPES = ["aiv_mac_time", "aiv_mac_ratio", "aiv_mte1_time", "aiv_mte1_ratio"]
TITLES = (
    "Step Id,Device_id,Model ID,Task ID,Stream ID,Name,Type,OP State,Accelerator Core,"
    "Start Time(us),Duration(us),Wait Time(us),Block Dim,Mix Block Dim,HF32 Eligible,Input Shapes,"
    "Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats,Context ID"
)
SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT);
    CREATE TABLE TASK (startNs, endNs, deviceId, connectionId, globalTaskId, globalPid, taskType,
        contextId, streamId, taskId, modelId);
    CREATE TABLE COMPUTE_TASK_INFO (name, globalTaskId INTEGER PRIMARY KEY, blockDim, mixBlockDim,
        taskType, opType, inputFormats, inputDataTypes, inputShapes, outputFormats,
        outputDataTypes, outputShapes);
    CREATE TABLE COMMUNICATION_OP (opName, startNs, endNs, connectionId, opId INTEGER PRIMARY KEY,
        opType);
    CREATE TABLE COMMUNICATION_TASK_INFO (globalTaskId, opId);
    CREATE TABLE CANN_API (startNs, endNs, connectionId INTEGER PRIMARY KEY);
    CREATE TABLE STEP_TIME (id, startNs, endNs);
    CREATE TABLE TASK_PMU_INFO (globalTaskId INTEGER, name INTEGER, value NUMERIC);
"""


def metric_names(side: str) -> list[str]:
    """A kind of core's metrics as the database names them."""
    pipes = [f"{pipe}_{what}" for pipe in PIPES[side].split() for what in ("time", "ratio")]
    return [f"{side}_{name}" for name in ["total_time", "total_cycles", *pipes, "icache_miss_rate"]]


METRICS = [name for side in PIPES for name in metric_names(side)]


class Task(NamedTuple):
    """One row. A collective has no stream, id, shapes or metrics."""

    step: int
    name: str
    operator: str
    core: str
    start: int
    dur: int
    stream: int | None = None
    id: int | None = None
    shapes: str = ""
    metrics: tuple[float, ...] = ()

    def tensors(self) -> list[str]:
        """The shapes, types and formats of its inputs, and then of its output."""
        sides = [self.shapes.split(";"), self.shapes.split(";")[:1]]
        cells = []
        for shapes in sides:
            cells.append('"' + ";".join(shapes) + '"')
            cells += [";".join([word] * len(shapes)) for word in ("INT8", "ND")]
        return cells


def metrics(rng: random.Random, core: str, dur: int) -> tuple[float, ...]:
    """A value for each of METRICS, with zeros on the kind of core that is not used."""
    values: list[float] = []
    for side, idle_on in [("aic", "AI_VECTOR_CORE"), ("aiv", "AI_CORE")]:
        own = [dur / 1000, dur * 40]
        for _ in PIPES[side].split():
            ratio = rng.randint(1, 999) / 1000
            own += [round(ratio * dur) / 1000, ratio]
        own.append(rng.randint(0, 90) / 1000)
        values += [0.0] * len(own) if core == idle_on else own
    return tuple(values)


def decode(layers: int, origin: int = EPOCH) -> Iterator[Task]:
    """Endless steps of a graph. The Cast runs on a second stream, beside the kernel after it."""
    rng = random.Random(1)
    now = origin
    for step in itertools.count(1):
        now += 900_000
        for place, (operator, core, shapes, usual) in enumerate(LAYER * layers):
            dur = round(usual * rng.lognormvariate(0, 0.02))
            if operator == ALL_REDUCE:
                yield Task(
                    step, f"{operator}_586_{step * 10_000 + place}_1", operator, core, now, dur
                )
            else:
                name = f"aclnn{operator}_{operator}AiCore_{operator}"
                ids = 3 if operator == "Cast" else 2, place
                yield Task(
                    step, name, operator, core, now, dur, *ids, shapes, metrics(rng, core, dur)
                )
            now += rng.randint(0, 1_400) + (0 if operator == "Cast" else dur)


def write_csv(path: Path, tasks: Iterable[Task]) -> Path:
    """Writes a kernel_details.csv of Level1, with 47 columns."""
    with path.open("w", newline="") as file:
        out = csv.writer(file)
        titles = [f"{name}(us)" if name.endswith("time") else name for name in METRICS]
        out.writerow([*TITLES.split(","), *titles, "cube_utilization(%)"])
        for it in tasks:
            start, dur = (f"{ns // 1000}.{ns % 1000:03}" for ns in (it.start, it.dur))
            what = [it.name, it.operator, "static", it.core, f"{start}\t", dur, 0.7, 24]
            if it.operator == ALL_REDUCE:
                out.writerow([it.step, 0, MODEL, "N/A", "N/A", *what, *["N/A"] * 34])
            else:
                rest = [0, "NO", *it.tensors(), "N/A", *it.metrics, 66.301]
                out.writerow([it.step, 0, MODEL, it.id, it.stream, *what, *rest])
    return path


def write_database(path: Path, tasks: Iterable[Task]) -> Path:
    """Writes an ascend_pytorch_profiler.db, with a call for each task and 28 metrics a kernel."""
    strings: dict[str, int] = {}
    steps: dict[int, list[int]] = {}

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    with closing(sqlite3.connect(path)) as db:

        def add(table: str, *cells: object) -> None:
            db.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(cells))})", cells)

        db.executescript(f"{SCHEMA} CREATE TEMP TABLE wide (id, {','.join(METRICS)});")
        for number, it in enumerate(tasks):
            end, call = it.start + it.dur, it.start - 2_000_000
            steps.setdefault(it.step, [call, call])[1] = call
            add("CANN_API", call, call + 900, number)
            add("TASK", it.start, end, 0, number, number, 77, 0, 0, it.stream, it.id, MODEL)
            if it.operator == ALL_REDUCE:
                add(
                    "COMMUNICATION_OP",
                    text(it.name),
                    it.start,
                    end,
                    number,
                    number,
                    text(it.operator),
                )
                add("COMMUNICATION_TASK_INFO", number, number)
            else:
                cells = [text(cell) for cell in it.tensors()]
                kinds = text(it.core), text(it.operator), *cells[2::-1], *cells[:2:-1]
                add("COMPUTE_TASK_INFO", text(it.name), number, 24, 0, *kinds)
                add("wide", number, *it.metrics)
        for name in METRICS + IDLE_PIPES:
            value = name if name in METRICS else 0
            db.execute(f"INSERT INTO TASK_PMU_INFO SELECT id, {text(name)}, {value} FROM wide")
        for step, times in steps.items():
            add("STEP_TIME", step, *times)
        db.executemany("INSERT INTO STRING_IDS (value, id) VALUES (?, ?)", strings.items())
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")
    return path


if __name__ == "__main__":
    folder, rows = Path(sys.argv[1]), int(sys.argv[2])
    write_csv(folder / "kernel_details.csv", itertools.islice(decode(80), rows))
    write_database(folder / "ascend_pytorch_profiler.db", itertools.islice(decode(80), rows))
