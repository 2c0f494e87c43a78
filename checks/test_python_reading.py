"""The Python package gives the command's answers, and tables that others can take."""

import json
import pickle
import re
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path

import duckdb
import nbclient
import nbformat
import numpy
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
import skprof as package
import traces
from conftest import Run
from jupyter_client import AsyncKernelManager
from traces import Record

ROOT = Path(__file__).parent.parent
HOSTILE = '<img src=x onerror="alert(1)">\x1b[31m$层$'

pytestmark = pytest.mark.filterwarnings("ignore::skprof.ReadingWarning")


def printed(skprof, *words):
    return json.loads(skprof(*words, "--json").stdout)


def contents(path):
    """The bytes of a file, or of each file in a folder."""
    files = [path] if path.is_file() else [it for it in path.rglob("*") if it.is_file()]
    assert files
    return {it.relative_to(path): it.read_bytes() for it in files}


@pytest.fixture(scope="module")
def slower(skprof, tmp_path_factory):
    options = "--steps 6 --slower SparseFlashAttention=30"
    return Run(skprof, tmp_path_factory.mktemp("slower"), options)


@pytest.mark.parametrize(
    ("words", "keywords"),
    [
        ("--rank 1", {"rank": 1}),
        ("--device 0 --rank 0", {"device": numpy.int64(0), "rank": "0"}),
        ("--model 7", {"model": 7}),
        ("--superkernel 0-3,9", {"superkernel": [range(4), 9]}),
        ("--superkernel 0,2,4", {"superkernel": range(0, 5, 2)}),
        ("--name attention --name swiglu", {"name": ["attention", "swiglu"]}),
        ("--step 2", {"step": pandas.Series([2.0])}),
        ("--step 1,3", {"step": pyarrow.table({"step": [1, 3]})["step"]}),
        ("--step 1,3-", {"step": "1,3-"}),
        ("--window 2", {"window": 2}),
        ("--time 1ms..2ms", {"time": "1ms..2ms"}),
        ("--by range", {"by": "range"}),
        ("--by phase", {"by": "phase"}),
        ("--top 12", {"top": 12}),
        ("--critical-path", {"critical_path": True}),
        ("--what-if MatMulV3=-20%", {"what_if": "MatMulV3=-20%"}),
    ],
)
def test_each_keyword_changes_the_summary_as_its_flag_does(skprof, skewed, words, keywords):
    run = package.open(skewed.folder)
    summary = run.summary(**keywords)
    assert summary == printed(skprof, "summary", skewed.folder, *words.split())
    assert summary != run.summary()
    assert repr(summary).startswith(f"{len(summary['ranks'])} rank")


def test_ids_from_a_summary_lead_further(skprof, decode):
    run = package.open(decode.folder)
    summary = run.summary()
    assert summary == printed(skprof, "summary", decode.folder)
    ids = {"family": summary["families"][0]["id"], "launch": summary["slowest"][0]["launch"]}
    for flag, text in ids.items():
        expected = printed(skprof, "summary", decode.folder, f"--{flag}", text)
        assert run.summary(**{flag: text}) == expected != summary


def test_every_kind_of_input_opens(skprof, decode, overflow, profile, tmp_path):
    for path in [decode.trace, overflow.folder, profile.folder]:
        assert package.open(path).summary() == printed(skprof, "summary", path)
    files = sorted(profile.folder.iterdir())
    assert package.open(iter(files)).summary() == printed(skprof, "summary", *files)

    dump = shutil.copy(decode.folder / "sk_gm_device_0.bin", tmp_path)
    meta = decode.folder / "sk_meta.json"
    summary = package.open(dump, meta=meta, soc="Ascend910B3").summary()
    assert summary == printed(skprof, "summary", dump, "--meta", meta, "--soc", "Ascend910B3")
    with pytest.raises(package.Error) as raised:
        package.open(decode.folder, snapshot="none")
    assert (
        str(raised.value) in skprof("summary", decode.folder, "--snapshot", "none", status=1).stderr
    )


def test_the_cache_is_the_commands(skprof, overflow, tmp_path, monkeypatch):
    monkeypatch.setenv("SKPROF_CACHE", str(tmp_path))
    monkeypatch.setenv("SKPROF_CACHE_MIB", "0")
    package.open(overflow.folder).summary()
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("SKPROF_CACHE_MIB", "much")
    with pytest.warns(package.ReadingWarning, match="SKPROF_CACHE_MIB"):
        package.open(overflow.folder).summary()
    assert list(tmp_path.iterdir())


def test_diff_and_sweep_are_the_commands(skprof, decode, slower):
    base, new = decode.folder, slower.folder
    comparison = package.diff(package.open(base), new)
    assert comparison == printed(skprof, "diff", base, new)
    assert comparison["steps"][0]["verdict"] == "regressed"
    assert package.diff(base, new, by="family", step="2-") == printed(
        skprof, "diff", base, new, "--by", "family", "--step", "2-"
    )
    sweep = package.sweep({"slow": [new, package.open(new)], "quick": base}, step="2-")
    assert sweep == printed(
        skprof, "sweep", f"slow={new}", f"slow={new}", f"quick={base}", "--step", "2-"
    )
    assert re.search(r"quick +\w+ +-\d.*\n +slow +base", repr(sweep))
    assert re.search(r"step_time +regressed +\+\d", repr(comparison))


@pytest.mark.parametrize(
    "keywords",
    [
        {"format": "perfetto"},
        {"format": "perfetto", "slowest": 2, "context": "10us", "clock": "device"},
        {"format": "json", "lanes": "merged", "step": 2},
        {"format": "chakra"},
        {"format": "chakra-json", "rank": 1},
        {"format": "parquet"},
        {"format": "csv", "table": "steps", "clock": "wall"},
    ],
    ids=lambda keywords: "-".join(map(str, keywords.values())),
)
def test_exports_are_the_commands_to_the_byte(skprof, skewed, tmp_path, keywords):
    words = [word for name, value in keywords.items() for word in (f"--{name}", value)]
    said = skprof("export", skewed.folder, *words, "-o", tmp_path / "command").stderr
    wrote = package.open(skewed.folder).export(tmp_path / "python", **keywords)
    assert contents(tmp_path / "python") == contents(tmp_path / "command")
    assert f"wrote {wrote['launches']} launches ({wrote['records']} records)" in said
    assert wrote["clock"] is None or wrote["clock"] in said


def test_the_report_is_the_commands_to_the_byte(skprof, decode, slower, tmp_path):
    words = [slower.folder, "--base", decode.folder, "--step", "2-"]
    skprof("report", *words, "-o", tmp_path / "command")
    run = package.open(slower.folder)
    report = run.report(tmp_path / "python", base=decode.folder, step="2-")
    assert contents(tmp_path / "python") == contents(tmp_path / "command")
    assert run.report(base=decode.folder, step="2-").html == report.html


def test_a_reports_base_gets_the_runs_metadata(skprof, decode, tmp_path):
    dump = shutil.copy(decode.folder / "sk_gm_device_0.bin", tmp_path)
    meta = decode.folder / "sk_meta.json"
    page = skprof("report", dump, "--meta", meta, "--base", dump, "-o", "-").stdout
    assert package.open(dump, meta=meta).report(base=dump).html == page


@pytest.mark.parametrize(
    ("source", "table"),
    [("overflow", "records"), ("skewed", "records")]
    + [("skewed", table) for table in ["nodes", "launches", "steps"]]
    + [("profile", table) for table in ["tasks", "launches", "steps"]],
)
def test_a_table_is_its_parquet_export(skprof, request, tmp_path, source, table):
    folder = request.getfixturevalue(source).folder
    out = tmp_path / "out.parquet"
    skprof("export", folder, "--format", "parquet", "--table", table, "-o", out)
    rows = pyarrow.table(package.open(folder).table(table))
    rows.validate(full=True)
    assert rows.num_rows and rows.equals(pyarrow.parquet.read_table(out))


def wait_until_idle():
    """Returns once no thread of this process is working, or after ten seconds."""
    for _ in range(50):
        before_s = time.process_time()
        time.sleep(0.2)
        if time.process_time() - before_s < 0.005:
            return


def test_a_slow_reader_gets_the_same_table(skprof, tmp_path):
    """The library's own thread converts the batches that such a reader is not ready for."""
    folder = Run(skprof, tmp_path, "--steps 130 --ranks 2").folder
    out = tmp_path / "out.parquet"
    skprof("export", folder, "--format", "parquet", "--table", "records", "-o", out)
    batches = []
    for batch in pyarrow.RecordBatchReader.from_stream(package.open(folder).table("records")):
        batches.append(batch)
        wait_until_idle()
    assert len(batches) > 6
    assert pyarrow.Table.from_batches(batches).equals(pyarrow.parquet.read_table(out))


def test_a_table_may_be_chosen_from_or_empty(decode, profile):
    run = package.open(decode.folder)
    slowest = run.summary()["slowest"][0]["launch"]
    for keywords in [{"slowest": 1}, {"launch": [slowest]}]:
        rows = pyarrow.table(run.table("launches", context="0", **keywords))
        assert rows["launch"].to_pylist() == [slowest]
    with pytest.warns(package.ReadingWarning, match="holds no launch"):
        nothing = pyarrow.table(run.table(step=99))
    assert (nothing.num_rows, nothing.column_names) == (0, run.table("records").column_names)
    assert "task_id" in package.open(profile.folder).table().column_names


def test_pandas_polars_and_duckdb_take_a_table_again_and_again(overflow):
    records = package.open(overflow.folder).table("records")
    rows = pyarrow.table(records)
    assert len(rows.to_batches()) > 1
    assert pandas.DataFrame.from_arrow(records).equals(rows.to_pandas())
    assert polars.DataFrame(records).equals(polars.from_arrow(rows))
    differing = "select count(*) from (from records except all from rows)"
    assert duckdb.sql(differing).fetchall() == [(0,)]
    assert duckdb.sql("select count(*) from records").fetchall() == [(rows.num_rows,)]


def test_tables_join_each_other_and_the_summary(skewed, profile):
    run = package.open(skewed.folder)
    summary = run.summary()
    database = duckdb.connect()
    for name in ["records", "nodes", "launches", "steps"]:
        database.register(name, run.table(name))

    def rows(sql):
        return set(database.sql(sql).fetchall())

    assert rows("select family_id, count(*), sum(duration_ns) from launches group by all") == {
        (it["id"], it["launches"], it["total_ns"]) for it in summary["families"]
    }
    assert rows("select family_id, family_node, sum(duration_ns) from nodes group by all") == {
        (it["id"], node["id"], node["total_ns"])
        for it in summary["families"]
        for node in it["nodes"]
    }
    assert rows("""select count(*) from records join nodes using (launch, node_id, family_id)
        join launches using (launch, family_id)""") == rows("select count(node_id) from records")
    assert rows("""select count(*) = any_value(steps.launches)
        from launches join steps using (rank, device, model, step)
        group by rank, device, model, step""") == {(True,)}

    run = package.open(profile.folder)
    database.register("tasks", run.table())
    assert rows("select family_id, sum(duration_ns) from tasks group by all") == {
        (it["id"], it["total_ns"]) for it in run.summary()["families"]
    }


def test_an_error_has_the_file_the_cause_and_the_remedy(skprof, decode, tmp_path):
    with pytest.raises(package.FileError) as raised:
        package.open(tmp_path / "none")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.path, error.remedy) == (tmp_path / "none", "check the path")
    assert "No such file" in error.cause
    assert skprof("summary", tmp_path / "none", status=1).stderr == f"error: {error}\n"

    trace = Path(shutil.copy(decode.trace, tmp_path))
    run = package.open(trace)
    with pytest.raises(package.FileError, match="also an input"):
        run.export(trace, format="json")
    trace.unlink()
    with pytest.raises(package.FileError) as raised:
        pyarrow.table(run.table())
    assert raised.value.path == trace


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda run: run.summary(step="x"), "give numbers or ranges"),
        (lambda run: run.summary(step=-3), "a whole number from 0"),
        (lambda run: run.summary(step=float("nan")), "a whole number from 0"),
        (lambda run: run.summary(rank=[]), "rank is empty"),
        (lambda run: run.summary(rank=5), "match no input"),
        (lambda run: run.summary(device=5), "match no input"),
        (lambda run: run.summary(launch="r0.sk0@0", critical_path=True), "does not go with"),
        (lambda run: run.table("rows"), "records, nodes, launches"),
        (lambda run: run.table("tasks"), "only the profiler's"),
        (lambda run: run.table(context="1ms"), "launch or slowest"),
        (lambda run: run.table(slowest=0), "from 1 to"),
        (lambda run: run.export("/dev/null", format="csv", lanes="all"), "csv has no lanes"),
        (lambda run: package.diff(run, run, step=99), "leave nothing"),
        (lambda run: package.sweep({"base": run, "new": []}), "new has no run"),
        (lambda run: package.open(), "no input"),
    ],
)
def test_wrong_options_are_refused(decode, call, words):
    with pytest.raises(package.OptionsError, match=words):
        call(package.open(decode.folder))


def test_an_unknown_keyword_and_a_wrong_type_are_type_errors(decode):
    run = package.open(decode.folder)
    with pytest.raises(TypeError, match="'steps'; the filters are device, "):
        run.summary(steps=2)
    with pytest.raises(TypeError, match="rank takes"):
        run.summary(rank=True)


def test_a_panic_is_an_ordinary_exception():
    from skprof._analysis.audience import Audience

    with pytest.raises(package.Error, match="skprof has a bug: oh; report it"):
        package._reading.panic(Audience(), "oh")


def test_warnings_are_the_commands_and_blame_the_users_line(skprof, decode, overflow, tmp_path):
    cut = tmp_path / "cut.json"
    cut.write_bytes(decode.trace.read_bytes()[:100_000])
    with pytest.warns(package.ReadingWarning) as heard:
        package.open(cut).summary()
    assert "".join(f"warning: {it.message}\n" for it in heard) == skprof("summary", cut).stderr
    assert (heard[0].message.path, heard[0].filename) == (cut, __file__)

    records = package.open(overflow.folder).table()
    for take in [pyarrow.table, lambda it: duckdb.from_arrow(it).count("*").fetchall()]:
        with pytest.warns(package.ReadingWarning) as heard:
            take(records)
        assert any("records are missing" in str(it.message) for it in heard)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(package.ReadingWarning):
            package.open(cut).summary()


def test_answers_show_their_figures_and_names_as_text(skprof, overflow, tmp_path):
    launches = [Record("AIC", 0, 10_000 * at, 5000, 1, None, HOSTILE) for at in range(9)]
    trace = traces.write(tmp_path / f"{HOSTILE}.json", launches)
    run = package.open(trace)
    summary = run.summary()
    assert summary == printed(skprof, "summary", trace) == pickle.loads(pickle.dumps(summary))
    for shown in [run, summary, package.diff(run, run), package.sweep({HOSTILE: run, "b": run})]:
        page = shown._repr_html_()
        assert "层" in page and "层" in repr(shown)
        assert "<img" not in page and "\x1b" not in page + repr(shown)
    assert "5.00 us" in repr(summary)
    assert re.search("NOT complete\n.*slots filled", repr(package.open(overflow.folder).summary()))
    assert "Utf8: host, launch" in repr(run.table())
    del summary["families"]
    assert "records, complete" in repr(summary)


def test_a_summary_shows_what_it_was_asked_for(decode):
    run = package.open(decode.folder)
    slowest = run.summary()["slowest"][0]["launch"]
    for keywords, caption in [
        ({"by": "operator"}, "Operators"),
        ({"by": "superkernel"}, "Superkernels"),
        ({"by": "break"}, "Scope breaks"),
        ({"step": 2}, "against the typical step"),
        ({"launch": slowest}, f"The nodes of launch {slowest}"),
        ({"critical_path": True}, "The critical path of model"),
        ({"step": 9999}, "No complete launch passes the filters"),
    ]:
        assert caption in repr(run.summary(**keywords)), keywords
        assert caption not in repr(run.summary())
    assert "+0.0%" in repr(package.diff(run, run))


def test_a_notebook_gives_the_shares_of_the_period_that_the_command_does(skprof, decode):
    def shares(text):
        table = text.partition("Where the mean period")[2].partition("\n\n")[0]
        return re.findall(r"[\d.]+%", table)

    shown = shares(repr(package.open(decode.folder).summary()))
    assert shares(skprof("summary", decode.folder).stdout)[0] in shown


def test_the_version_is_the_commands(skprof):
    assert skprof("--version").stdout.split() == ["skprof", package.__version__]


def test_pyarrow_takes_a_tables_memory_and_copies_none(decode):
    before = pyarrow.total_allocated_bytes()
    records = pyarrow.table(package.open(decode.folder).table("records"))
    assert pyarrow.total_allocated_bytes() - before < records.nbytes / 100


def test_a_snapshot_is_shown_by_its_reason(skprof):
    hang = ROOT / "checks/snapshots/hang"
    assert repr(package.open(hang).summary())[:40] == skprof("summary", hang).stdout[:40]


def test_the_report_works_inside_a_notebooks_page(tab, decode, tmp_path):
    notebook = tmp_path / "notebook.html"
    shown = package.open(decode.folder).report()._repr_html_()
    notebook.write_text(f'<meta charset="utf-8">{shown}')
    tab.goto(notebook.as_uri())
    frame = tab.frames[1]
    frame.wait_for_selector("main[data-drawn]", state="attached")
    frame.locator("#links a").last.click()
    assert frame.evaluate("location.href").startswith("about:srcdoc#")
    assert "MatMulV3" in frame.locator("main").inner_text()


def test_the_installed_stubs_describe_the_native_modules(tmp_path):
    assert Path(package.__file__).with_name("py.typed").exists()
    words = [sys.executable, "-m", "mypy.stubtest", "skprof._reading", "skprof._recording"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_the_notebook_runs_and_shows_progress_in_place(skprof, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(skprof.program).parent), prepend=":")
    for name in ["TMPDIR", "IPYTHONDIR", "JUPYTER_DATA_DIR"]:
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/reading.ipynb", as_version=4)
    waiting = """from skprof._analysis import audience
audience.FIRST_SHOWN_S = 0
reader = pa.RecordBatchReader.from_stream(run.table())"""
    notebook.cells.append(nbformat.v4.new_code_cell(waiting))
    # Files in its own folder, so that the kernel listens on no port.
    kernel = AsyncKernelManager(transport="ipc", ip="kernel")
    monkeypatch.chdir(tmp_path)
    nbclient.NotebookClient(notebook, km=kernel).execute(cleanup_kc=True)
    *pages, progress = (
        cell.outputs[-1].data["text/html"] for cell in notebook.cells if cell.get("outputs")
    )
    expected = ["skcap", "Families", "wait_ns", "mean_ns", "regressed", "<iframe"]
    assert [words in page for words, page in zip(expected, pages, strict=True)] == [True] * 6
    assert progress.startswith("<progress")
