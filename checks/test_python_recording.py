"""The Python package's windows, ranges, marks, counters, snapshots and rank, in real processes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hosts import HostEvents, enter_standins

EVERY_CALL = """
@skprof.window()
@skprof.range("decorated")
def work():
    with skprof.range("block"):
        skprof.mark("here")
        skprof.counter("depth", 2.5)
    return 7
"""


@pytest.fixture(autouse=True)
def cann(standins, monkeypatch, tmp_path):
    enter_standins(monkeypatch, standins, tmp_path)


def python(program):
    return [sys.executable, "-c", f"import skprof\n{program}"]


def run_alone(program):
    done = subprocess.run(python(program), capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    return done


def record(skprof, program, *flags):
    """The program has a `device`. It must also run with no recorder."""
    opening = "from device import Device\ndevice = Device()\ndevice.decode(1)\n"
    program = f"{opening}{program}\ndevice.decode(1)\ndevice.close()"
    run_alone(program)
    done = skprof("record", "-o", "run", *flags, "--", *python(program))
    assert done.stdout == ""
    return done


def meta():
    [path] = Path("run").glob("*/sk_meta.json")
    return json.loads(path.read_text())


def test_with_no_recorder_nothing_happens_and_nothing_heavy_is_loaded():
    program = f"""
import os, sys
heavy = {{"torch", "typing", "threading", "skprof._reading", "skprof._analysis"}}
assert not heavy & (set(sys.modules) - before)
{EVERY_CALL}
skprof.set_rank(3)
assert (work(), skprof.snapshot("why"), skprof.flush()) == (7, False, None)
assert len(os.listdir("/proc/self/task")) == 1
assert "libskprof.so" not in open("/proc/self/maps").read()
"""
    words = [sys.executable, "-c", f"import sys; before = set(sys.modules); import skprof{program}"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("stock_switch", [False, True])
def test_a_thread_that_lists_libraries_through_python_causes_no_deadlock(monkeypatch, stock_switch):
    if stock_switch:
        monkeypatch.setenv("ASCEND_PROF_SK_ON", "64")
    run_alone("""
import ctypes, faulthandler, threading, time
faulthandler.dump_traceback_later(120, exit=True)

@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
def visit(*_):
    time.sleep(0.3)
    return 1

lister = threading.Thread(target=lambda: ctypes.CDLL(None).dl_iterate_phdr(visit, None))
lister.start()
while lister.is_alive():
    with skprof.range("decode"):
        skprof.flush()
""")


def test_ranges_can_be_copied_and_a_star_import_hides_no_builtin():
    run_alone("""
import builtins, copy, pickle
decode = skprof.range("decode")
assert pickle.loads(pickle.dumps(decode)) is decode is copy.deepcopy(decode)
from skprof import *
assert (range, open, diff) == (builtins.range, builtins.open, skprof.diff)
""")


@pytest.mark.parametrize("call", ["start", "stop"])
def test_ctrl_c_at_a_windows_edge_leaves_later_windows_working(skprof, call):
    program = f"""
import contextlib
real = skprof._recording.{call}
def interrupted():
    real()
    raise KeyboardInterrupt
skprof._recording.{call} = interrupted
with contextlib.suppress(KeyboardInterrupt), skprof.window():
    pass
skprof._recording.{call} = real
device.decode(1)
with skprof.window():
    device.decode(1)
"""
    record(skprof, program, "--start", "manual")
    assert json.loads(skprof("summary", "run", "--json").stdout)["models"][0]["whole_steps"] == 1


def test_a_block_that_began_before_the_window_leaves_another_threads_alone(skprof):
    program = """
from concurrent.futures import ThreadPoolExecutor

def block():
    with skprof.range("shared"):
        yield

early, late = block(), block()
with ThreadPoolExecutor(1) as other:
    other.submit(next, early).result()
    with skprof.window():
        next(late)
        other.submit(next, early, None).result()
        with skprof.range("inner"):
            skprof.mark("at")
        next(late, None)
        skprof.mark("at")
        device.decode(1)
"""
    record(skprof, program, "--start", "manual")
    assert HostEvents(skprof, "run").ranges_around("at", {"shared"}) == [{"shared"}, set()]


def check_every_call(skprof):
    timeline = HostEvents(skprof, "run")
    assert timeline.ranges_around("here", {"decorated", "block"}) == [{"decorated", "block"}]
    assert timeline.values("depth") == [2.5]
    assert [
        it["rank"] for it in json.loads(skprof("summary", "run", "--json").stdout)["ranks"]
    ] == [3]


def test_every_call_reaches_the_preload(skprof):
    program = f"{EVERY_CALL}\nskprof.set_rank(3)\nwith skprof.window(): work(), device.decode(1)"
    record(skprof, program, "--start", "manual")
    check_every_call(skprof)


@pytest.mark.parametrize("link", ["global", "dependency", "inside"])
def test_every_call_reaches_a_linked_recorder_that_is_loaded_later(skprof, monkeypatch, link):
    beside = Path(skprof.program).parent
    library = next(
        it for it in (beside / "libskprof.so", beside / "../lib/libskprof.so.0") if it.exists()
    )
    # To the loader, a library of another name that exports skprof is one that links it statically.
    shutil.copy(library, "libcompiler.so" if link == "inside" else "libskprof.so.0")
    if link == "dependency":
        flags = "-shared -o libcompiler.so -Wl,--no-as-needed,-rpath,$ORIGIN ./libskprof.so.0"
        subprocess.run(["cc", *flags.split()], check=True)
    loaded = '"./libskprof.so.0", ctypes.RTLD_GLOBAL' if link == "global" else '"./libcompiler.so"'
    settings = {"SKPROF_SLOT_KIB": "64", "SKPROF_DIR": "run/%pid", "SKPROF_START": "manual"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    run_alone(f"""
import ctypes, struct, time
from device import Device
{EVERY_CALL}
skprof.set_rank(3)
work()
device = Device()
compiler = ctypes.CDLL({loaded})
assert compiler.skprof_init() == 0
args = ctypes.create_string_buffer(struct.pack("<24xI12xQ32x", 48, 80))
nodes, size = ctypes.c_size_t(0), ctypes.c_size_t(80)
assert compiler.skprof_register_superkernel(b"1_1", 1, b"sk", None, nodes, args, size) == 0
assert compiler.skprof_start() == 0
time.sleep(0.2)
skprof.mark("first call since the load")
work()
device.close()
""")
    check_every_call(skprof)
    assert HostEvents(skprof, "run").marks("first call since the load")


def test_decorated_functions_keep_their_kind_and_are_in_range_only_while_they_run(skprof):
    program = """
import asyncio, inspect, pytest

@skprof.range
def bare(first, second=2):
    "Its text."
    skprof.mark("at")
    return first / second

@skprof.range("generator")
def generator():
    try:
        skprof.mark("at")
        yield (yield 1)
    except KeyError:
        skprof.mark("at")
        return "caught"

@skprof.range("coroutine")
async def coroutine():
    skprof.mark("at")
    await asyncio.sleep(0)
    skprof.mark("at")
    return 5

@skprof.range("stream")
async def stream():
    try:
        yield (yield 1)
    except KeyError:
        yield "caught"
    finally:
        await asyncio.sleep(0)
        skprof.mark("at")

async def bystander():
    skprof.mark("at")

async def main():
    assert await asyncio.gather(coroutine(), bystander()) == [5, None]
    items = stream()
    got = [await items.asend(None), await items.asend("sent"), await items.athrow(KeyError())]
    assert got == [1, "sent", "caught"]
    await items.aclose()
    assert [it async for it in stream()] == [1, None]

assert (bare.__doc__, str(inspect.signature(bare))) == ("Its text.", "(first, second=2)")
assert bare(6) == 3
with pytest.raises(ZeroDivisionError):
    bare(1, second=0)
items = generator()
assert (next(items), skprof.mark("at"), items.send("sent")) == (1, None, "sent")
with pytest.raises(StopIteration, match="caught"):
    items.throw(KeyError())
asyncio.run(main())
assert inspect.isgeneratorfunction(generator) and inspect.iscoroutinefunction(coroutine)
assert inspect.isasyncgenfunction(stream)
"""
    record(skprof, program)
    expected = ["bare", "bare", "generator", None, "generator"]
    expected += ["coroutine", None, "coroutine", "stream", "stream"]
    found = HostEvents(skprof, "run").ranges_around("at", set(expected) - {None})
    assert found == [{name} - {None} for name in expected]


def test_blocks_that_end_out_of_turn_or_on_another_thread_keep_their_own_times(skprof):
    program = """
from concurrent.futures import ThreadPoolExecutor

def block(name):
    with skprof.range(name):
        yield

first, second, moved = block("first"), block("second"), block("moved")
for each in (first, second, first, second):
    next(each, None)
    skprof.mark("at")

next(moved)
with ThreadPoolExecutor(1) as pool:
    pool.submit(next, moved, None).result()
with skprof.range("first"):
    skprof.mark("at")

@skprof.range("shared")
def nest(depth):
    return depth and nest(depth - 1)

with ThreadPoolExecutor(4) as pool:
    list(pool.map(nest, [2] * 100))
"""
    record(skprof, program)
    timeline = HostEvents(skprof, "run")
    found = timeline.ranges_around("at", {"first", "second", "moved"})
    assert found == [{"first"}, {"first", "second"}, {"second"}, set(), {"first"}]
    assert len(timeline.spans("shared")) == 300
    assert meta()["run"]["host_events"] == {"dropped": 0, "unbalanced": 0}


def test_windows_nest_and_overlap_and_close_on_an_exception(skprof):
    program = """
import pytest

@skprof.window()
def held():
    yield

with pytest.raises(KeyError), skprof.window():
    with skprof.window():
        device.decode(1)
    device.decode(1)
    raise KeyError
device.decode(1)
holder = held()
with skprof.window():
    next(holder)
for _ in range(3):
    device.decode(1)
holder.close()
"""
    record(skprof, program, "--start", "manual")
    summaries = (skprof("summary", "run", "--json", "--window", it).stdout for it in (1, 2))
    assert [json.loads(it)["models"][0]["whole_steps"] for it in summaries] == [2, 3]


def test_a_window_may_hold_the_first_compile(skprof):
    program = "from device import Device\nwith skprof.window():\n  it = Device(); it.decode(1)"
    skprof("record", "-o", "run", "--start", "manual", "--", *python(f"{program}\nit.close()"))
    assert json.loads(skprof("summary", "run", "--json").stdout)["models"][0]["whole_steps"] == 1


def test_a_snapshot_is_saved_and_a_window_does_not_end_the_flight_recorder(skprof):
    program = """
with skprof.window():
    pass
device.decode(1)
assert skprof.snapshot("a late token") == skprof._recording.is_preloaded()
skprof.flush()
"""
    record(skprof, program, "--keep", "10s", "--save-on", "none")
    summary = json.loads(skprof("summary", "run", "--json").stdout)
    assert "a late token" in json.dumps(summary["snapshot"])
    assert summary["models"][0]["whole_steps"] >= 2


def test_a_forked_child_leaves_its_parents_window_and_range_alone(skprof):
    program = """
import os
with skprof.window(), skprof.range("parent"):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        device.decode(1)
        skprof.mark("at")
if not child:
    with skprof.window(), skprof.range("child"):
        skprof.mark("at")
    os._exit(0)
"""
    record(skprof, program, "--start", "manual")
    assert HostEvents(skprof, "run").ranges_around("at", {"parent", "child"}) == [{"parent"}]


def test_wrong_arguments_never_raise(skprof):
    program = r"""
class Unprintable:
    def __str__(self):
        raise ValueError
for name in (7, "nul\0", "half\ud800", "层", Unprintable(), Unprintable, Unprintable().__str__):
    with skprof.range(name):
        skprof.mark(name)
    skprof.counter(name, "many")
    skprof.set_rank(name if name != 7 else -1)
    skprof.snapshot(name)
"""
    done = record(skprof, program)
    assert done.stderr.count("is not a number") == done.stderr.count("the rank is not set") == 1
    timeline = HostEvents(skprof, "run")
    for name in ("7", "nul\ufffd", "half\ufffd\ufffd\ufffd", "层", "(unprintable)"):
        assert (len(timeline.spans(name)), len(timeline.marks(name))) == (2, 1), name
