#!/usr/bin/env python3
"""Plays calls noted from CANN's graph compiler against whatever library is preloaded.

    LD_LIBRARY_PATH=$(examples/server/build) standin/replay/replay.py FILE

The file is JSON, gzipped if its name ends in .gz. Its `calls` are, in order: each aclmdlRIGetId
with the graph as it then was, each entry that was looked up, each task that was disabled or set,
and each aclmdlRIUpdate. The stand-in runtime answers questions about the graphs. None is run.
"""

import argparse
import ctypes
import gzip
import json
import os
import struct
import subprocess
import tempfile
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
DEVICE = 0
KERNEL = 1
PARAMS_BYTES = 200
SHAPES_OFFSET = 24
UNION_OFFSET = 72

Json = dict[str, Any]
Buffer = ctypes.Array[ctypes.c_char]


def call(library: ctypes.CDLL, name: str, *args: object) -> None:
    if status := library[name](*args):
        raise SystemExit(f"replay: {name} failed with {status}")


def make(library: ctypes.CDLL, name: str, *args: object) -> c_void_p:
    """Calls a function whose last parameter receives a handle."""
    handle = c_void_p()
    call(library, name, *args, byref(handle))
    return handle


def buffer_of(hex_text: str) -> Buffer:
    content = bytes.fromhex(hex_text)
    return ctypes.create_string_buffer(content, len(content))


def kernel_union(function: int, args: int, on_host: bool, size: int, blocks: int) -> bytes:
    return struct.pack("<Q8xQI4xQI", function, args, on_host, size, blocks)


def params_of(task_type: int, union: bytes, shapes: Buffer) -> Buffer:
    """An aclmdlRITaskParams. It points into `shapes`, which the caller keeps alive."""
    params = ctypes.create_string_buffer(PARAMS_BYTES)
    struct.pack_into("<I", params, 0, task_type)
    if len(shapes) > 0:
        struct.pack_into("<2Q", params, SHAPES_OFFSET, ctypes.addressof(shapes), len(shapes))
    struct.pack_into(f"{len(union)}s", params, UNION_OFFSET, union)
    return params


def build_shim(folder: Path) -> Path:
    """Its imports are left to the loader, which finds them as it does the real compiler's."""
    searched = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    shim = folder / "libascendsk.so"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", f"-I{HERE.parent / 'include'}"]
    command += [f"-L{path}" for path in searched if path]
    command += [str(HERE / "shim.c"), "-lacl_rt", "-o", str(shim)]
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    subprocess.run(command, check=True, env=environment)
    return shim


class Player:
    def __init__(self, runtime: ctypes.CDLL, compiler: ctypes.CDLL) -> None:
        self.runtime = runtime
        self.compiler = compiler
        runtime.standin_entry_binary.restype = c_void_p
        self.binary = c_void_p(runtime.standin_entry_binary())
        self.models: dict[int, c_void_p] = {}
        # Of the optimise in progress.
        self.model = c_void_p()
        self.tasks: dict[int, c_void_p] = {}
        self.entries: dict[str, int] = {}

    def play(self, noted: Json) -> None:
        match noted["call"]:
            case "aclmdlRIGetId":
                self.define_model(noted)
                call(self.compiler, "replay_get_id", self.model, byref(ctypes.c_uint32()))
            case "aclrtBinaryGetFunction":
                name = noted["name"]
                entry = make(self.compiler, "replay_get_function", self.binary, name.encode())
                self.entries[name] = entry.value or 0
            case "aclmdlRITaskSetParams":
                self.set_params(noted)
            case "aclmdlRITaskDisable":
                call(self.compiler, "replay_disable", self.tasks[noted["seq"]])
            case "aclmdlRIUpdate":
                call(self.compiler, "replay_update", self.model)
            case other:
                raise SystemExit(f"replay: cannot play {other}")

    def define_model(self, noted: Json) -> None:
        model_id = noted["model"]
        # An id is only given out again after its model has been destroyed.
        if model_id in self.models:
            call(self.runtime, "aclmdlRIDestroy", self.models[model_id])
        self.model = make(self.runtime, "standin_script_model", model_id)
        self.models[model_id] = self.model
        self.tasks = {}
        for stream in noted["streams"]:
            handle = make(self.runtime, "standin_script_stream", self.model, stream["id"])
            for task in stream["tasks"]:
                self.tasks[task["seq"]] = self.define_task(handle, task)

    def define_task(self, stream: c_void_p, task: Json) -> c_void_p:
        shapes = buffer_of(task.get("blob", ""))
        if task["type"] == KERNEL:
            size = task["args_size"]
            function, address = task["function_handle"], task["args_address"]
            union = kernel_union(function, address, False, size, task["blocks"])
            name = task["function"].encode()
            args = task.get("args_text", "").encode().ljust(size, b"\0")
        else:
            union = bytes.fromhex(task["union"])
            name = args = None
        params = params_of(task["type"], union, shapes)
        place = (self.model, stream, task["seq"])
        return make(self.runtime, "standin_script_task", *place, params, name, args)

    def set_params(self, noted: Json) -> None:
        task = self.tasks[noted["seq"]]
        shapes = buffer_of(noted.get("blob", ""))
        if noted["type"] == KERNEL:
            args = buffer_of(noted["host_args"])
            size = len(args)
            call(self.runtime, "standin_announce_args", task, args, c_size_t(size), None, None)
            # The handle is whatever the look-up gave, which a preloaded library may have swapped.
            entry = self.entries[noted["function"]]
            union = kernel_union(entry, ctypes.addressof(args), True, size, noted["blocks"])
        else:
            union = bytes.fromhex(noted["union"])
        call(self.compiler, "replay_set_params", task, params_of(noted["type"], union, shapes))


def main() -> None:
    parser = argparse.ArgumentParser(description="Plays calls noted from CANN's graph compiler.")
    parser.add_argument("file", type=Path)
    file = parser.parse_args().file
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()

    runtime = ctypes.CDLL("libacl_rt.so", os.RTLD_LOCAL)
    with tempfile.TemporaryDirectory() as folder:
        player = Player(runtime, ctypes.CDLL(str(build_shim(Path(folder))), os.RTLD_LOCAL))
        call(runtime, "aclInit", None)
        call(runtime, "aclrtSetDevice", DEVICE)
        for noted in json.loads(content)["calls"]:
            player.play(noted)
        call(runtime, "aclrtResetDevice", DEVICE)
        call(runtime, "aclFinalize")


if __name__ == "__main__":
    main()
