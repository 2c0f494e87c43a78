"""Prints the CPU nanoseconds of a `with` block: of an empty context manager, and of a range."""

import json
import sys
import time
import timeit

import skprof

BLOCKS = 5_000
ROUNDS = 40
# The recorder collects a thread's events meanwhile.
PAUSE_SECONDS = 0.02


class Empty:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass


def least_times() -> list[float]:
    names = {"empty": Empty(), "skprof": skprof}
    # The baseline is made once, which is the least that it can cost.
    contexts = ["empty", "skprof.range('decode')"]
    timers = [
        timeit.Timer(f"with {context}: pass", timer=time.thread_time_ns, globals=names)
        for context in contexts
    ]
    rounds = []
    for _ in range(ROUNDS):
        rounds.append([timer.timeit(BLOCKS) / BLOCKS for timer in timers])
        time.sleep(PAUSE_SECONDS)
    return [min(times) for times in zip(*rounds, strict=True)]


if __name__ == "__main__":
    from device import Device

    device = Device()
    json.dump(least_times(), sys.stdout)
    device.close()
