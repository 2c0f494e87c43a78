"""Long calls from Python: memory, threads, progress, Ctrl-C and forks. Each has a process."""

import os
import pty
import re
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

RANKS = 24
PRELUDE = """
import os, signal, sys, threading, time, warnings
from pathlib import Path
import skprof
from skprof._analysis import audience

warnings.simplefilter("ignore")
signal.signal(signal.SIGINT, signal.default_int_handler)
run = skprof.open(sys.argv[1])

def threads():
    names = []
    for task in Path("/proc/self/task").iterdir():
        try:
            names.append((task / "comm").read_text())
        except OSError:
            pass
    return names.count("skprof-call\\n")

def wait_until(condition):
    while not condition():
        time.sleep(0.01)

def interrupt():
    os.kill(os.getpid(), signal.SIGINT)
"""


@pytest.fixture(scope="module")
def many(overflow, tmp_path_factory):
    """Millions of records, as copies of one capture."""
    folder = tmp_path_factory.mktemp("many")
    for rank in range(RANKS):
        (folder / f"rank{rank}").mkdir()
        shutil.copy(overflow.folder / "sk_capture_device_0.skcap", folder / f"rank{rank}")
    return folder


@pytest.fixture
def python(many, tmp_path):
    """Runs a script in which `run` is open. One that hangs fails by the timeout."""

    def run(script, stderr=subprocess.PIPE):
        words = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), many]
        done = subprocess.run(
            words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=stderr, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        assert not done.stderr
        return done.stdout.split()

    return run


def test_a_stream_takes_a_small_part_of_its_tables_memory(python):
    table_bytes, grown_bytes = python("""
        import pyarrow

        def memory(field):
            return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])

        os.environ["RAYON_NUM_THREADS"] = "2"
        before = memory("VmRSS:")
        print(sum(it.nbytes for it in pyarrow.RecordBatchReader.from_stream(run.table())))
        print(memory("VmHWM:") - before)
    """)
    assert int(grown_bytes) < int(table_bytes) / 3


def test_a_reader_that_stops_early_leaves_no_thread(python):
    python("""
        import duckdb, pyarrow

        records = run.table(rank=range(8))
        reader = pyarrow.RecordBatchReader.from_stream(records)
        batch = reader.read_next_batch()
        assert threads()
        del reader
        wait_until(lambda: not threads())
        batch.validate(full=True)

        records.__arrow_c_stream__()
        assert len(duckdb.sql("from records limit 3").fetchall()) == 3
        wait_until(lambda: not threads())
        # Nor does one that is still there keep the process from ending.
        reader = pyarrow.RecordBatchReader.from_stream(records)
    """)


def test_ctrl_c_stops_an_export_and_leaves_the_old_file(python, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    said = python("""
        audience.Audience.progress = lambda _, stage, share: stage == "exporting" and interrupt()
        try:
            run.export("out.csv", format="csv")
        except KeyboardInterrupt:
            print("interrupted")
        wait_until(lambda: not threads())
        print(run.summary(rank=0)["records"] > 0)
    """)
    assert said == ["interrupted", "True"]
    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize("take", ["pyarrow.table", "polars.DataFrame"])
def test_ctrl_c_stops_a_table_half_way(python, take):
    said = python(f"""
        import {take.split(".")[0]}

        class Interrupted:
            def __arrow_c_stream__(self, requested_schema=None):
                stream = run.table(rank=range(8)).__arrow_c_stream__()
                audience.Audience.progress = lambda *_: interrupt()
                return stream

        try:
            {take}(Interrupted())
        except Exception as error:
            print("KeyboardInterrupt" in str(error))
        wait_until(lambda: not threads())
    """)
    assert said == ["True"]


def test_other_threads_run_while_a_call_waits_and_ctrl_c_ends_the_wait(python):
    said = python("""
        os.mkfifo("pipe")
        audience.Audience.progress = slice  # It takes the arguments, and gives no thread a turn.

        def keep_waiting_and_interrupt():
            with open("pipe", "w"):
                interrupt()
                time.sleep(600)

        threading.Thread(target=keep_waiting_and_interrupt, daemon=True).start()
        try:
            skprof.open("pipe")
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert said == ["interrupted"]


def test_progress_shows_on_a_terminal_alone_and_is_taken_away(python):
    script = """
        audience.FIRST_SHOWN_S = {}
        audience.REDRAWN_S = 0
        run.export(os.devnull, format="csv", table="launches", rank=0)
    """
    python(script.format(0))

    def on_a_terminal(first_shown_s):
        ours, theirs = pty.openpty()
        with ThreadPoolExecutor() as pool:
            done = pool.submit(python, script.format(first_shown_s), stderr=theirs)
            done.add_done_callback(lambda _: os.write(theirs, b"end"))
            shown = b""
            while not shown.endswith(b"end"):
                shown += os.read(ours, 1 << 16)
        os.close(ours)
        os.close(theirs)
        done.result()
        return shown.removesuffix(b"end")

    assert on_a_terminal(600) == b""
    shown = on_a_terminal(0)
    # A warning takes the line away too.
    assert re.fullmatch(rb"(\r(skprof: \w+( \d+%)?, \d+ s)?\x1b\[K)+\r\x1b\[K", shown)
    assert b"exporting 100%" in shown


def test_a_forked_process_reads_on_and_refuses_its_parents_stream(python):
    said = python("""
        import pyarrow

        summary = run.summary(rank=[0, 1])
        reader = pyarrow.RecordBatchReader.from_stream(run.table(rank=range(4)))
        if os.fork() == 0:
            print(run.summary(rank=[0, 1]) == summary)
            for _ in range(2):
                try:
                    reader.read_all()
                except pyarrow.ArrowException as error:
                    print("before the process was forked" in str(error))
            del reader
            sys.stdout.flush()
            os._exit(0)
        print(os.wait()[1], reader.read_all().num_rows == 2 * summary["records"])
    """)
    assert said == ["True", "True", "True", "0", "True"]
