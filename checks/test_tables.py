"""DuckDB and pyarrow read the tables, and the shipped queries agree with `skprof summary`."""

import json
from collections import Counter

import cluster
import duckdb
import profiler_files
import pyarrow.parquet
import pytest
import traces
from traces import Record


def query(sql):
    # Nothing here needs an extension that would have to be fetched.
    return duckdb.connect(config={"autoinstall_known_extensions": False}).sql(sql).fetchall()


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_records_are_exact(skprof, decode, tmp_path, kind):
    late = traces.write(tmp_path / "late.json", traces.tight(1, 1_766_662_434_123_456_789))
    for source, trace in [(decode.folder, decode.trace), (late, late)]:
        out = tmp_path / f"out.{kind}"
        skprof("export", source, "--format", kind, "-o", out)
        columns = "core_kind, core, start_ns, duration_ns, sk_id, node_id, block, blocks"
        expected = Counter(it[:6] + it[7:9] for it in traces.read(trace))
        assert Counter(query(f"select {columns} from '{out}'")) == expected


@pytest.mark.parametrize("table", ["records", "nodes", "launches"])
def test_partitions_hold_the_same_rows_as_csv(skprof, skewed, tmp_path, table):
    common = ["export", skewed.folder, "--table", table, "--format"]
    skprof(*common, "parquet", "-o", tmp_path)
    skprof(*common, "csv", "-o", tmp_path / "out.csv")
    rows = pyarrow.parquet.read_table(tmp_path / table)
    rows.validate(full=True)
    assert set(rows["rank"].to_pylist()) == {0, 1}
    assert rows["wall_ns"].null_count == 0
    select = f"select {', '.join(f'{it}::text' for it in rows.column_names)} from"
    assert Counter(query(f"{select} '{tmp_path}/{table}/*/*/*.parquet'")) == Counter(
        query(f"{select} read_csv('{tmp_path}/out.csv', all_varchar = true)")
    )


def test_nodes_add_up_to_the_summary(skprof, decode, tmp_path):
    out = tmp_path / "nodes.parquet"
    skprof("export", decode.folder, "--format", "parquet", "--table", "nodes", "-o", out)
    summary = json.loads(skprof("summary", decode.folder, "--json").stdout)
    sql = f"select sk_id, node_id, sum(duration_ns), sum(wait_ns) from '{out}' where complete"
    assert set(query(f"{sql} group by all")) == {
        (it["id"], node["id"], node["total_ns"], node["wait"]["total_ns"])
        for it in summary["superkernels"]
        for node in it["nodes"]
    }


def test_only_csv_changes_a_name_that_looks_like_a_formula(skprof, tmp_path):
    name = '=HYPERLINK("x,y")'
    trace = traces.write(tmp_path / "in.json", [Record("AIC", 0, 1, 1, 1, None, name)])
    for kind, expected in [("csv", f"'{name}"), ("parquet", name)]:
        out = tmp_path / f"out.{kind}"
        skprof("export", trace, "--format", kind, "--table", "launches", "-o", out)
        assert query(f"select name from '{out}'") == [(expected,)]


def test_the_queries_agree_with_the_summary_of_16_ranks(skprof, tmp_path):
    options = ["--ranks", 16, "--steps", 6, "--superkernels", 16, "--record-only"]
    skprof("demo", *options, "-o", tmp_path / "run")
    captures = sorted((tmp_path / "run").rglob("*.skcap"))
    assert len(captures) == 16
    # Each rank exports its own file, as on a cluster. One does so twice.
    for capture in [*captures, captures[0]]:
        skprof("export", capture, "--format", "parquet", "--table", "launches", "-o", tmp_path)
    view = f"create view launches as from '{tmp_path}/launches/*/*/*.parquet'"
    summary = json.loads(skprof("summary", tmp_path / "run", "--json").stdout)
    cluster.compare(lambda sql: query(f"{view}; {sql}"), summary)


def test_processes_with_several_devices_stay_apart(skprof, tmp_path):
    options = ["--ranks", 2, "--devices", 2, "--steps", 6, "--superkernels", 16, "--record-only"]
    skprof("demo", *options, "-o", tmp_path / "run")
    for process in (tmp_path / "run").iterdir():
        done = skprof(
            "export", process, "--format", "parquet", "--table", "launches", "-o", tmp_path
        )
        assert "numbered anew" in str(done.stderr)
    view = f"create view launches as from '{tmp_path}/launches/*/*/*.parquet'"
    summary = json.loads(skprof("summary", tmp_path / "run", "--json").stdout)
    for row in summary["ranks"]:
        row["rank"] //= 2
    cluster.compare(lambda sql: query(f"{view}; {sql}"), summary)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_the_profilers_tasks_are_exact(skprof, profile, tmp_path, kind):
    out = tmp_path / f"out.{kind}"
    skprof("export", profile.folder, "--format", kind, "-o", out)
    columns = """rank, model::text, profiler_step, name, operator, core_type, wall_ns, duration_ns,
        stream, task_id, coalesce(input_shapes, ''), aiv_mte2_ratio"""

    def row(rank, it):
        ratio = dict(zip(profiler_files.METRICS, it.metrics, strict=False)).get("aiv_mte2_ratio")
        return rank, str(profiler_files.MODEL), *it[:-1], ratio or None

    assert Counter(query(f"select {columns} from '{out}'")) == Counter(
        row(rank, it) for rank, tasks in enumerate(profile.ranks) for it in tasks
    )


@pytest.mark.parametrize("table", ["tasks", "launches"])
def test_the_profilers_tasks_add_up_to_the_summary(skprof, profile, tmp_path, table):
    skprof("export", profile.folder, "--format", "parquet", "--table", table, "-o", tmp_path)
    summary = json.loads(skprof("summary", profile.folder, "--json").stdout)
    sql = f"select family, count(*), sum(duration_ns) from '{tmp_path}/{table}/*/*/*.parquet'"
    assert set(query(f"{sql} group by all")) == {
        (it["name"], it["launches"], it["total_ns"]) for it in summary["families"]
    }
