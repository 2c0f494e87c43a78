#!/usr/bin/env python3
"""A simulated inference server. It knows CANN's libraries and nothing else.

    LD_LIBRARY_PATH=$(examples/server/build) examples/server/serve.py --workers 2

Each worker is a process with a device. It captures a model, has it fused, serves some steps and
reports a result that depends on every kernel of every step, and on their order.
"""

from __future__ import annotations

import argparse
import ctypes
import multiprocessing
import os
import signal
import struct
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_uint64, c_void_p
from enum import IntEnum
from multiprocessing.connection import Connection

HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE = 1, 2, 3
GLOBAL_CAPTURE = 0
CUBE, VECTOR, MIX_1_1, MIX_1_2, UNFUSIBLE = 1, 2, 5, 6, 255
WORD_BYTES = c_size_t(8)
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# The type and the microseconds of each.
KERNELS = {
    "Embedding": (VECTOR, 4),
    "RmsNorm": (VECTOR, 3),
    "MatMul": (CUBE, 12),
    "RopeCache": (VECTOR, 5),
    "FlashAttention": (MIX_1_2, 30),
    "AllReduce": (UNFUSIBLE, 15),
    "AllGather": (UNFUSIBLE, 35),
    "GroupedMatmul": (MIX_1_1, 20),
    "SwiGlu": (VECTOR, 4),
    "Add": (VECTOR, 2),
    "Cast": (VECTOR, 2),
    "ExpertLoad": (UNFUSIBLE, 6),
    "Softmax": (VECTOR, 5),
    "Sample": (VECTOR, 3),
}


class Word(IntEnum):
    """A model's activations, of one word each."""

    TOKEN = 0
    HIDDEN = 1
    NORMED = 2
    QUERY = 3
    CACHE = 4
    GATHERED = 5
    ROUTES = 6
    EXPERTS = 7
    LOAD = 8
    OUTPUT = 9


TOKEN, HIDDEN, NORMED, QUERY, CACHE, GATHERED, ROUTES, EXPERTS, LOAD, OUTPUT = Word
# The two words that a kernel reads and the one that it writes.
Operands = tuple[Word, Word, Word]


class Cann:
    """CANN's libraries, loaded and searched as torch_npu does it."""

    def __init__(self, handle_only: bool) -> None:
        self.runtime = ctypes.CDLL("libacl_rt.so", os.RTLD_LOCAL)
        self.compiler = ctypes.CDLL("libascendsk.so", os.RTLD_LOCAL)
        preloaded = bool(os.environ.get("LD_PRELOAD"))
        self.first = ctypes.CDLL(None) if preloaded and not handle_only else None
        self.found: dict[str, Callable[..., int]] = {}

    def find(self, name: str) -> Callable[..., int]:
        if name not in self.found:
            library = self.compiler if name.startswith("aclsk") else self.runtime
            self.found[name] = getattr(self.first, name, None) or getattr(library, name)
        return self.found[name]

    def call(self, name: str, *args: object) -> None:
        # The stand-in's injected faults are not meant for the server, so it asks to be spared.
        self.runtime.standin_spare_next(name.encode())
        if status := self.find(name)(*args):
            self.runtime.standin_check_rules()
            raise RuntimeError(f"{name} failed with {status}")

    def make(self, name: str, *args: object) -> c_void_p:
        """Calls a function whose last parameter receives a handle."""
        handle = c_void_p()
        self.call(name, *args, byref(handle))
        return handle

    def device_count(self, name: str, device: int) -> int:
        """Reads one of the stand-in's 64-bit counts."""
        function = self.runtime[name]
        function.restype = c_uint64
        return int(function(device))


def shapes(blocks: int, widths: tuple[int, int]) -> bytes:
    """A shape blob with one input and one output, both bfloat16 matrices of 16 rows."""
    nd, bf16 = 2, 27
    blob = struct.pack("<2I36xI", 0, blocks, len(widths))
    for direction, width in enumerate(widths):
        blob += struct.pack("<5I24x", direction, nd, bf16, 16, width)
    return blob


def report(line: str) -> None:
    """Writes to stderr in one piece, since workers share it."""
    os.write(sys.stderr.fileno(), f"{line}\n".encode())


class Model:
    """A mixture-of-experts decoder on two streams."""

    def __init__(self, cann: Cann, kernels: dict[str, c_void_p], options: argparse.Namespace):
        self.cann = cann
        self.kernels = kernels
        self.options = options
        self.memory = c_void_p()
        size = c_size_t(len(Word) * WORD_BYTES.value)
        cann.call("aclrtMalloc", byref(self.memory), size, 0)
        cann.call("aclrtMemset", self.memory, size, 0, size)
        self.main = cann.make("aclrtCreateStream")
        self.side = cann.make("aclrtCreateStream")
        self.graph = c_void_p()
        self.events: list[c_void_p] = []
        self.launches = 0

    def compile(self) -> None:
        self.cann.call("aclmdlRICaptureBegin", self.main, GLOBAL_CAPTURE)
        self.capture(self.main, "Embedding", 8, (TOKEN, OUTPUT, NORMED), (1, 4096))
        self.copy(self.address(HIDDEN), self.address(NORMED), DEVICE_TO_DEVICE)
        for _ in range(self.options.layers):
            self.capture_layer()
        self.capture_head()
        self.graph = self.cann.make("aclmdlRICaptureEnd", self.main)
        # Frameworks ask for the id too, and that starts no optimise.
        self.cann.call("aclmdlRIGetId", self.graph, byref(ctypes.c_uint32()))
        if not self.options.no_fusion:
            self.cann.call("aclskOptimize", self.graph, None)

    def capture_layer(self) -> None:
        main, side = self.main, self.side
        first_event = len(self.events)
        with self.scope(b"attention"):
            self.capture(main, "RmsNorm", 8, (HIDDEN, HIDDEN, NORMED), (4096, 4096))
            self.wait(side, self.record(main))
            self.capture(main, "MatMul", 24, (NORMED, HIDDEN, QUERY), (4096, 6144))
            self.capture(side, "RopeCache", 16, (NORMED, CACHE, CACHE), (4096, 1024))
            self.wait(main, self.record(side))
            self.capture(main, "FlashAttention", 24, (QUERY, CACHE, QUERY), (6144, 4096))
            self.capture(main, "MatMul", 20, (QUERY, HIDDEN, HIDDEN), (4096, 4096))

        self.capture(main, "AllReduce", 8, (HIDDEN, HIDDEN, HIDDEN), (4096, 4096))
        self.wait(side, self.record(main))
        self.capture(side, "AllGather", 8, (HIDDEN, CACHE, GATHERED), (4096, 8192))
        gathered = self.record(side)

        with self.scope(b"moe"):
            self.capture(main, "RmsNorm", 8, (HIDDEN, HIDDEN, NORMED), (4096, 4096))
            self.capture(main, "MatMul", 4, (NORMED, HIDDEN, ROUTES), (4096, 256))
            with self.scope(b"experts"):
                self.wait(main, gathered)
                self.capture(main, "GroupedMatmul", 16, (ROUTES, GATHERED, EXPERTS), (8192, 3072))
                self.capture(main, "SwiGlu", 16, (EXPERTS, ROUTES, ROUTES), (3072, 1536))
                routed = self.record(main)
                self.capture(main, "GroupedMatmul", 16, (ROUTES, EXPERTS, EXPERTS), (1536, 4096))
            self.capture(main, "Add", 32, (EXPERTS, HIDDEN, HIDDEN), (4096, 4096))
            self.capture(main, "Cast", 8, (HIDDEN, NORMED, HIDDEN), (4096, 4096))

        self.wait(side, routed)
        self.capture(side, "ExpertLoad", 1, (ROUTES, LOAD, LOAD), (1536, 256))
        self.wait(main, self.record(side))
        for event in self.events[first_event:]:
            self.cann.call("aclrtResetEvent", event, main)

    def capture_head(self) -> None:
        with self.scope(b"head"):
            self.capture(self.main, "MatMul", 24, (HIDDEN, HIDDEN, QUERY), (4096, 1024))
            self.capture(self.main, "MatMul", 24, (QUERY, HIDDEN, HIDDEN), (1024, 32000))
            with self.scope(None):
                self.capture(self.main, "Softmax", 16, (HIDDEN, QUERY, HIDDEN), (32000, 32000))

    def step(self, token: int) -> int:
        word = c_uint64(token)
        self.copy(self.address(TOKEN), byref(word), HOST_TO_DEVICE)
        self.cann.call("aclmdlRIExecuteAsync", self.graph, self.main)
        self.cann.call("aclrtSynchronizeStream", self.main)
        self.launch(self.main, "Sample", 1, (HIDDEN, LOAD, OUTPUT), 0)
        self.cann.call("aclrtSynchronizeStream", self.main)
        output = self.address(OUTPUT)
        self.cann.call("aclrtMemcpy", byref(word), WORD_BYTES, output, WORD_BYTES, DEVICE_TO_HOST)
        return word.value

    def superkernels(self) -> Iterator[tuple[int, str]]:
        """The identity word and the entry of each."""
        get = self.cann.find("standin_get_superkernel")
        identity = c_uint64()
        entry = ctypes.create_string_buffer(256)
        index = 0
        while get(self.graph, c_size_t(index), byref(identity), entry, c_size_t(len(entry))) == 0:
            yield identity.value, entry.value.decode()
            index += 1

    def destroy(self) -> None:
        self.cann.call("aclmdlRIDestroy", self.graph)
        for event in self.events:
            self.cann.call("aclrtDestroyEvent", event)
        self.cann.call("aclrtDestroyStream", self.main)
        self.cann.call("aclrtDestroyStream", self.side)
        self.cann.call("aclrtFree", self.memory)

    def address(self, word: Word) -> c_void_p:
        return c_void_p((self.memory.value or 0) + word * WORD_BYTES.value)

    def copy(self, to: object, source: object, kind: int) -> None:
        self.cann.call("aclrtMemcpyAsync", to, WORD_BYTES, source, WORD_BYTES, kind, self.main)

    def launch(
        self, stream: c_void_p, kernel: str, blocks: int, operands: Operands, constant: int
    ) -> None:
        args = struct.pack("<4Q", *(self.address(word).value for word in operands), constant)
        self.cann.call(
            "aclrtLaunchKernelWithHostArgs",
            self.kernels[kernel],
            blocks,
            stream,
            None,
            args,
            c_size_t(len(args)),
            None,
            c_size_t(0),
        )

    def capture(
        self,
        stream: c_void_p,
        kernel: str,
        blocks: int,
        operands: Operands,
        widths: tuple[int, int],
    ) -> None:
        self.launches += 1
        self.launch(stream, kernel, blocks, operands, self.launches)
        blob = shapes(blocks, widths)
        self.cann.call("standin_set_last_shapes", stream, blob, c_size_t(len(blob)))

    def record(self, stream: c_void_p) -> c_void_p:
        event = self.cann.make("aclrtCreateEvent")
        self.events.append(event)
        self.cann.call("aclrtRecordEvent", event, stream)
        return event

    def wait(self, stream: c_void_p, event: c_void_p) -> None:
        self.cann.call("aclrtStreamWaitEvent", stream, event)

    @contextmanager
    def scope(self, name: bytes | None) -> Iterator[None]:
        if self.options.no_scopes:
            yield
            return
        self.cann.call("aclskScopeBegin", name, self.main)
        yield
        self.cann.call("aclskScopeEnd", name, self.main)


def make_kernels(cann: Cann) -> dict[str, c_void_p]:
    return {
        name: cann.make("standin_make_kernel", name.encode(), kind, c_uint64(duration_us * 1000))
        for name, (kind, duration_us) in KERNELS.items()
    }


def compile_all(cann: Cann, models: list[Model]) -> None:
    if len(models) == 1:
        models[0].compile()
        return
    context = cann.make("aclrtGetCurrentContext")

    def compile_one(model: Model) -> None:
        cann.call("aclrtSetCurrentContext", context)
        model.compile()

    with ThreadPoolExecutor(len(models)) as threads:
        list(threads.map(compile_one, models))


def on_stop_signal(action: Callable[[], None]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda _number, _frame: action())


def serve(options: argparse.Namespace, device: int, results: Connection) -> None:
    """A worker's whole life."""
    stopping = False

    def stop() -> None:
        nonlocal stopping
        stopping = True
        # A signal to the whole group comes again from the parent, maybe while Python is exiting.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)

    if options.forever:
        on_stop_signal(stop)
    cann = Cann(options.handle_only)
    cann.call("aclInit", None)
    cann.call("aclrtSetDevice", device)
    kernels = make_kernels(cann)
    models = [Model(cann, kernels, options) for _ in range(options.threads)]
    compile_all(cann, models)

    token = device + 1
    steps = 0
    while (options.forever or steps < options.steps) and not stopping:
        for model in models:
            token = model.step(token)
        steps += 1
        time.sleep(options.pause)

    cann.call("aclrtSynchronizeDevice")
    for model in models:
        if options.inspect:
            for identity, entry in model.superkernels():
                report(f"device {device} superkernel {identity:#x} {entry}")
        model.destroy()
    if options.inspect:
        records = cann.device_count("standin_attempted_records", device)
        allocated = cann.device_count("standin_allocated_bytes", device)
        report(f"device {device} records {records}")
        report(f"device {device} allocated {allocated}")
    cann.call("aclrtResetDevice", device)
    cann.call("aclFinalize")
    # A forked worker ends without exit handlers, where the stand-in would otherwise object.
    cann.runtime.standin_check_rules()
    results.send(f"worker {device}: {token:016x} after {steps} steps")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="A simulated inference server.")
    add = parser.add_argument
    add("--workers", type=int, default=1, help="processes with a device each")
    add("--start-method", choices=["spawn", "fork"], default="spawn")
    add("--threads", type=int, default=1, help="models that each worker compiles at once")
    add("--layers", type=int, default=4, help="layers in a model, of 51 tasks each")
    add("--steps", type=int, default=10, help="steps to serve")
    add("--forever", action="store_true", help="serve until SIGINT or SIGTERM")
    add("--pause", type=float, default=0, metavar="SECONDS", help="rest between steps")
    add("--no-fusion", action="store_true", help="do not call aclskOptimize")
    add("--no-scopes", action="store_true", help="mark no scopes, so all that can be fused is")
    add("--handle-only", action="store_true", help="find functions as torch_npu 26.0 does")
    add("--inspect", action="store_true", help="print superkernels, records and leaked memory")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    forks = options.start_method == "fork"
    context = multiprocessing.get_context("fork") if forks else multiprocessing.get_context("spawn")
    workers = []
    for device in range(options.workers):
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=serve, args=(options, device, sender))
        process.start()
        sender.close()
        workers.append((process, receiver))

    def stop_workers() -> None:
        for process, _ in workers:
            process.terminate()

    if options.forever:
        on_stop_signal(stop_workers)
    status = 0
    for device, (process, receiver) in enumerate(workers):
        process.join()
        if process.exitcode == 0:
            print(receiver.recv())
        else:
            report(f"serve: worker {device} ended with status {process.exitcode}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
