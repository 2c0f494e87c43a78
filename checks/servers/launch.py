"""Runs a stand-in server: each worker plays the same script, and prints what became of it.

    launch.py vllm|sglang spawn|fork WORKERS SCRIPT

WORKERS is a JSON list of the arguments of each worker's `Engine`. SCRIPT is one of requests,
each a method of it and its arguments. Nothing in this folder knows of skprof.
"""

import importlib
import json
import multiprocessing
import os
import sys
from importlib.metadata import entry_points
from typing import Any

PLUGIN_GROUPS = {"vllm": "vllm.general_plugins", "sglang": "sglang.srt.plugins"}
WORKER_MODULES = {"vllm": "vllm_ascend.worker.worker", "sglang": "sglang.srt.managers.scheduler"}


def load_plugins(server: str) -> None:
    for entry in entry_points(group=PLUGIN_GROUPS[server]):
        entry.load()()


def work(server: str, arguments: dict[str, Any], script: list[list[Any]]) -> None:
    # SGLang loads plugins from inside its scheduler's module, and vLLM before its worker's.
    if server == "sglang":
        importlib.import_module(WORKER_MODULES[server])
    load_plugins(server)
    load_plugins(server)
    engine = importlib.import_module(WORKER_MODULES[server]).Engine(**arguments)
    outcomes = []
    for request, *request_arguments in script:
        try:
            outcomes.append(getattr(engine, request)(*request_arguments))
        except Exception as error:
            outcomes.append(f"{error!r} from {error.__context__!r}")
    engine.device.close()
    os.write(sys.stdout.fileno(), f"{engine.device.replays} replays: {outcomes}\n".encode())


def main(server: str, start_method: str, workers: str, script: str) -> int:
    load_plugins(server)
    assert len(os.listdir("/proc/self/task")) == 1, "a plugin has started a thread"
    packages = {name.split(".")[0] for name in sys.modules}
    assert not packages & {"vllm", "vllm_ascend", "sglang", "torch_npu"}, "a plugin imports early"

    context: Any = multiprocessing.get_context(start_method)
    processes = [
        context.Process(target=work, args=(server, arguments, json.loads(script)))
        for arguments in json.loads(workers)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return int(any(process.exitcode != 0 for process in processes))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
