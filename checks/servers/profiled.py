"""A decode that runs CANN's profiler for a few steps, as a script with torch_npu would.

Its table has the stand-in device's own times of superkernels. It serves until it is interrupted.
"""

import argparse
import csv
import ctypes
import os
import signal
import time
from collections.abc import Iterator
from ctypes import byref, c_int32, c_size_t, c_uint64
from pathlib import Path
from typing import NamedTuple

import serve

DEVICE = 0
WARM_UP_STEPS = 5
PROFILED_STEPS = 8
PAUSE_S = 0.02
COLUMNS = ["Model ID", "Name", "Type", "Accelerator Core", "Start Time(us)", "Duration(us)"]


class Launch(NamedTuple):
    scope_id: int
    start_ns: int
    end_ns: int


def timed_launches(cann: serve.Cann) -> Iterator[Launch]:
    words = (c_uint64 * 3)()
    while cann.runtime.standin_take_timed_launch(words) == 0:
        identity, start_ns, end_ns = words
        yield Launch(identity >> 16 & 0xFFFF, start_ns, end_ns)


def write_table(path: Path, launches: Iterator[Launch], overhead_ns: int) -> None:
    epoch_ns = time.time_ns() - time.monotonic_ns()
    path.parent.mkdir()
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for scope_id, start_ns, end_ns in launches:
            times = (epoch_ns + start_ns - overhead_ns // 2, end_ns - start_ns + overhead_ns)
            start, duration = (f"{ns // 1000}.{ns % 1000:03}" for ns in times)
            name = f"sk_{scope_id}_scope_start_first_end_last"
            table.writerow([48, name, "SuperKernel", "MIX_AIC", start, duration])


def decode(model: serve.Model, steps: int) -> None:
    for _ in range(steps):
        model.step(1)
        time.sleep(PAUSE_S)


def profile(model: serve.Model, options: argparse.Namespace) -> None:
    started = time.strftime("%Y%m%d%H%M%S") + f"{time.time_ns() // 1_000_000 % 1000:03}"
    folder = options.output / f"worker_{os.getpid()}_{started}_ascend_pt"
    raw = folder / f"PROF_000001_{started}_SIMULATED"
    raw.mkdir(parents=True)
    (folder / "profiler_info_0.json").write_text('{"rank_id": 0}')

    profiler = ctypes.CDLL("libprofapi.so")
    profiler.standin_profiler_start(bytes(raw), byref(c_int32(DEVICE)), c_size_t(1))
    model.cann.call("standin_time_launches", 1)
    decode(model, PROFILED_STEPS)
    model.cann.call("standin_time_launches", 0)
    profiler.standin_profiler_stop()

    time.sleep(options.parsing)
    table = folder / "ASCEND_PROFILER_OUTPUT/kernel_details.csv"
    write_table(table, timed_launches(model.cann), options.overhead_ns)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("output", type=Path, help="the profiler's folder")
    add("--parsing", type=float, default=0, metavar="SECONDS", help="how long parsing takes")
    add("--overhead-ns", type=int, default=2000, help="by which a row is longer than its launch")
    parser.set_defaults(layers=1, no_fusion=False, no_scopes=False)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    # A shell starts its background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    cann = serve.Cann(handle_only=False)
    cann.call("aclInit", None)
    cann.call("aclrtSetDevice", DEVICE)
    model = serve.Model(cann, serve.make_kernels(cann), options)
    model.compile()
    try:
        decode(model, WARM_UP_STEPS)
        profile(model, options)
        while True:
            decode(model, 1)
    except KeyboardInterrupt:
        model.destroy()
        cann.call("aclrtResetDevice", DEVICE)
        cann.call("aclFinalize")


if __name__ == "__main__":
    main()
