"""usage: INPUT TABLE whole|streamed

Prints the seconds from opening the input to pyarrow's having its last row, and the bytes by which
the process's peak memory grew.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import pyarrow  # type: ignore
from skprof import open as open_run


def peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def measure(path: str, name: Any, way: str) -> list[float]:
    # pyarrow imports pandas at its first table, if that is installed.
    pyarrow.table({"first": [0]})
    before_bytes = peak_bytes()
    began_s = time.perf_counter()
    table = open_run(path).table(name)
    if way == "whole":
        table = pyarrow.table(table)
    else:
        for _ in pyarrow.RecordBatchReader.from_stream(table):
            pass
    return [time.perf_counter() - began_s, peak_bytes() - before_bytes]


if __name__ == "__main__":
    json.dump(measure(*sys.argv[1:]), sys.stdout)
