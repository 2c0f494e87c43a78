use std::path::PathBuf;

use tempfile::TempDir;

use crate::input::kernels::database::tests::{RUN, database};
use crate::input::tests::{find, losses, summarise, tree};
use crate::{LossCause, OpenOptions, Run, Summary, SummaryOptions};

type File = (String, Vec<u8>);

const TRACE: &str = r#"[{"ph":"X","name":"[0/1] s","pid":"AIC","tid":0,"ts":1.0,"dur":2.0,"args":{"modelId":"1_1","skId":7}}]"#;

fn file(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> File {
    (path.into(), bytes.into())
}

/// A table of one device, with so many rows of 10 us from a second on.
fn csv(device: u32, second: u64, rows: u64) -> String {
    let row = |row| format!("{device},k{rows},{}.125,10.0\n", second * 1_000_000 + row * 20);
    "Device_id,Name,Start Time(us),Duration(us)\n".to_owned()
        + &(0..rows).map(row).collect::<String>()
}

/// The folder of one process of torch_npu, which began at a minute, with these files.
fn worker(rank: u32, minute: u32, files: &[File]) -> Vec<File> {
    let folder = format!("host_{}_2026030100{minute:02}00000_ascend_pt", 900 + 100 * rank);
    let info = file(format!("profiler_info_{rank}.json"), "{}");
    let within = |(name, bytes): &File| file(format!("{folder}/{name}"), &bytes[..]);
    files.iter().chain([&info]).map(within).collect()
}

fn details(table: impl Into<Vec<u8>>) -> File {
    file("ASCEND_PROFILER_OUTPUT/kernel_details.csv", table)
}

fn raw() -> File {
    file("PROF_000001_20260301000000000_X/device_3/data/stars_soc.data.3.slice_0", [1; 64])
}

fn folder(files: &[File]) -> TempDir {
    tree(&files.iter().map(|(name, bytes)| (&**name, &**bytes)).collect::<Vec<_>>())
}

fn summary(files: &[File]) -> (Summary, String) {
    summarise(folder(files).path(), &SummaryOptions::default())
}

/// The number and the launches of each rank.
fn ranks(summary: &Summary) -> Vec<(u32, u64)> {
    summary.ranks.iter().map(|rank| (rank.rank.0, rank.launches)).collect()
}

/// msprof's tables, by the end of their names.
fn op_summaries(folder: &str, tables: &[(&str, String)]) -> Vec<File> {
    let table =
        |(end, text): &(&str, String)| file(format!("{folder}op_summary_{end}.csv"), &**text);
    tables.iter().map(table).collect()
}

const OUTPUT: &str = "PROF_000001_20260301000000000_X/mindstudio_profiler_output/";

#[test]
fn ranks_come_from_profiler_info_and_each_has_one_form_of_its_table() {
    let db = file("ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_0.db", database(RUN));
    let own = file("ASCEND_PROFILER_OUTPUT/analysis.db", database("CREATE TABLE t (a)"));
    let of_msprof = op_summaries(OUTPUT, &[("20260301000100", csv(0, 1, 9))]).remove(0);
    let files = [
        worker(10, 0, &[details(csv(0, 1, 2)), db.clone(), of_msprof.clone()]),
        worker(0, 0, &[db, own, of_msprof.clone()]),
        worker(9, 0, &[of_msprof]),
    ]
    .concat();
    let (summary, warnings) = summary(&files);
    assert_eq!(ranks(&summary), [(0, 5), (9, 9), (10, 2)]);
    assert_eq!((summary.complete, &*warnings), (true, ""));

    let root = folder(&files);
    assert_eq!(find(&root.path().join(&files[0].0)).unwrap().inputs[0].rank.0, 10);
}

#[test]
fn loose_tables_of_any_form_are_ranks_of_their_own() {
    let files = [
        file("rank2_kernel_details.csv", csv(0, 1, 2)),
        file("op_summary_1.csv", csv(0, 1, 2)),
        file("rank11.db", database(RUN)),
        file("notes.db", database("CREATE TABLE t (a)")),
    ];
    assert_eq!(ranks(&summary(&files).0), [(2, 2), (11, 5)]);
    let copied = [("20260301000100", csv(0, 1, 2)), ("20260301000101", csv(0, 2, 3))];
    assert_eq!(summary(&op_summaries("", &copied)).0.ranks.len(), 2);
}

#[test]
fn slices_are_one_table_and_the_newest_export_counts() {
    let exports = [
        ("20260301000030", csv(0, 1, 50)),
        ("slice_0_20260301000100", csv(0, 1, 20)),
        ("slice_1_20260301000101", csv(0, 2, 20)),
        ("slice_2_20260301000101", csv(0, 3, 20)),
        ("slice_0_20260301000200", csv(0, 1, 3)),
        ("slice_1_20260301000207", csv(0, 2, 4)),
    ];
    for place in [OUTPUT, ""] {
        let (summary, warnings) = summary(&op_summaries(place, &exports));
        assert_eq!((ranks(&summary), summary.complete), (vec![(0, 7)], true));
        assert_eq!(summary.superkernels.len(), 2);
        assert_eq!(warnings.matches("left out").count(), 2, "{warnings}");
    }
    let files = op_summaries(OUTPUT, &exports[4..]);
    let root = folder(&files);
    let paths: Vec<PathBuf> = files.iter().map(|(name, _)| root.path().join(name)).collect();
    assert_eq!(Run::open(paths, &OpenOptions::default(), &()).unwrap().inputs().len(), 1);
}

#[test]
fn a_missing_or_empty_slice_is_a_loss() {
    for middle in [vec![], vec![("slice_1_20260301000100", String::new())]] {
        let ends =
            [("slice_0_20260301000100", csv(0, 1, 3)), ("slice_2_20260301000100", csv(0, 3, 4))];
        let (summary, warnings) = summary(&op_summaries(OUTPUT, &[&ends[..], &middle].concat()));
        assert_eq!((summary.launches, summary.complete), (7, false));
        assert!(warnings.contains("slice 1") || warnings.contains("slice_1"), "{warnings}");
    }
}

#[test]
fn a_rank_that_is_not_read_makes_the_result_incomplete() {
    let db = |bytes: &[u8]| file("ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_1.db", bytes);
    let whole = database(RUN);
    let files = [
        worker(0, 0, &[details(csv(0, 1, 2))]),
        worker(1, 0, &[details(""), db(&whole)]),
        worker(2, 0, &[db(&whole[..5000])]),
        worker(3, 0, &[raw()]),
        worker(4, 0, &[file("ASCEND_PROFILER_OUTPUT/trace_view.json", "[]")]),
        vec![file("front_end_1_20260301000000000_ascend_pt/FRAMEWORK/torch.op_range", [1; 8])],
    ];
    let root = folder(&files.concat());
    let (summary, warnings) = summarise(root.path(), &SummaryOptions::default());
    assert_eq!(ranks(&summary), [(0, 2), (1, 5)]);
    let expected = [(2, LossCause::NotRead), (3, LossCause::NotParsed), (4, LossCause::NotRead)];
    assert_eq!(losses(&summary), expected);
    assert!(summary.losses[1].remedy.contains("torch_npu.profiler.profiler.analyse"));
    assert!(warnings.contains("the file is empty; read "), "{warnings}");

    // A shell's `*` gives the same folders one by one.
    let each = std::fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().path());
    let each = each.filter(|path| !path.to_string_lossy().contains("front_end"));
    let run = Run::open(each, &OpenOptions::default(), &()).unwrap();
    let mut options = SummaryOptions::default();
    assert_eq!(losses(&run.summary(&options, &()).unwrap()), expected);
    options.filter.ranks = vec![crate::Rank(0)..=crate::Rank(1)];
    assert!(run.summary(&options, &()).unwrap().complete);
    assert!(!run.compare_with_base(&run, &Default::default(), &()).unwrap().new.complete);
}

#[test]
fn of_several_runs_the_newest_is_read() {
    let run = |ranks: &[u32], minute: u32| -> Vec<File> {
        let table = details(csv(0, u64::from(minute) * 60, minute.into()));
        ranks.iter().flat_map(|&rank| worker(rank, minute, std::slice::from_ref(&table))).collect()
    };
    let (newest, warnings) =
        summary(&[run(&[0, 1], 1), run(&[0, 1, 2], 2), run(&[0, 1], 3)].concat());
    assert_eq!((ranks(&newest), newest.earlier_runs), (vec![(0, 3), (1, 3)], 2));
    assert!(newest.complete && warnings.contains("3 runs"), "{warnings}");

    // The older run's table does not stand in for a rank that is not parsed.
    let (newest, _) = summary(&[run(&[0, 1], 1), run(&[0], 3), worker(1, 3, &[raw()])].concat());
    assert_eq!((ranks(&newest), losses(&newest)), (vec![(0, 3)], vec![(1, LossCause::NotParsed)]));

    let of_msprof = |id: &str, device, second| {
        let table = [("20260301000900", csv(device, second, 2))];
        op_summaries(&format!("PROF_{id}/mindstudio_profiler_output/"), &table)
    };
    let (newest, _) =
        summary(&[of_msprof("a", 0, 1), of_msprof("b", 0, 9), of_msprof("c", 1, 9)].concat());
    assert_eq!((newest.ranks.len(), newest.earlier_runs), (2, 1));
}

#[test]
fn a_table_without_a_rank_from_another_day_is_no_further_rank() {
    const NOW: u64 = 1_790_000_000;
    let beside_two_ranks = |second| {
        let ranks = [0, 1].map(|rank| worker(rank, 0, &[details(csv(rank, NOW, 2))]));
        let loose = op_summaries("", &[("1", csv(5, second, 3))]);
        let (summary, _) = summary(&[ranks.concat(), loose].concat());
        (summary.ranks.len(), summary.earlier_runs)
    };
    assert_eq!(beside_two_ranks(NOW - 86_400), (2, 1));
    assert_eq!(beside_two_ranks(NOW - 5), (3, 0));
}

#[test]
fn the_same_rank_at_the_same_time_is_no_other_run() {
    let group = |name: &str| {
        let files = worker(0, 0, &[details(csv(0, 1, 2))]).into_iter();
        files.map(|(path, bytes)| file(format!("{name}_{path}"), bytes)).collect::<Vec<_>>()
    };
    let (summary, _) = summary(&[group("dp0"), group("dp1")].concat());
    assert_eq!((summary.ranks.len(), summary.earlier_runs), (2, 0));
}

#[test]
fn recordings_in_the_profiler_s_folders_have_their_ranks_and_runs() {
    let trace = [file("PROF_000001_X/sk_prof_device_0.json", TRACE), details(csv(0, 1, 2))];
    let files = [worker(5, 0, &trace), worker(5, 9, &trace), worker(6, 9, &trace[1..])];
    let (summary, _) = summary(&files.concat());
    assert_eq!((ranks(&summary), summary.earlier_runs), (vec![(5, 1)], 1));
    assert_eq!(losses(&summary), [(6, LossCause::NotRead)]);
}

#[test]
fn a_table_goes_with_the_recording_in_its_own_folder() {
    let trace = file("PROF_000001_X/sk_prof_device_0.json", TRACE);
    let group = |name: &str, files: &[File]| {
        let files = worker(0, 0, files).into_iter();
        files.map(|(path, bytes)| file(format!("{name}_{path}"), bytes)).collect::<Vec<_>>()
    };
    let unparsed = group("dp0", std::slice::from_ref(&trace));
    let parsed = group("dp1", &[trace, details(csv(0, 1, 2))]);
    let (summary, _) = summary(&[unparsed, parsed].concat());
    assert_eq!(Vec::from_iter(summary.joins.iter().map(|it| it.rank.0)), [1]);
}

#[test]
fn what_is_not_read_comes_with_what_to_do() {
    let remedy = |files: &[File], given: &str| {
        let root = folder(files);
        let remedy = find(&root.path().join(given)).err().unwrap().remedy;
        remedy.replace(root.path().canonicalize().unwrap().to_str().unwrap(), "")
    };
    assert_eq!(
        remedy(&[raw()], ""),
        "parse it with `msprof --export=on --output=/PROF_000001_20260301000000000_X`"
    );
    let two = [worker(0, 0, &[raw()]), worker(1, 0, &[raw()])].concat();
    let moved: Vec<_> =
        two.iter().map(|(name, it)| file(format!("my run/{name}"), &it[..])).collect();
    assert!(remedy(&moved, "").ends_with("analyse(sys.argv[1])' '/my run'`"));
    assert!(remedy(&two, &two[0].0).contains("analyse"));

    let others = [
        file("ASCEND_PROFILER_OUTPUT/trace_view.json", r#"[{"ph":"X","name":"aten::add"}]"#),
        file("ASCEND_PROFILER_OUTPUT/step_trace_time.csv", "Step,Computing,Free\n1,2,3\n"),
        file("ASCEND_PROFILER_OUTPUT/analysis.db", database("CREATE TABLE t (a)")),
        file("ASCEND_PROFILER_OUTPUT/new_kind.csv", "a,b,c\n"),
        raw(),
    ];
    let parsed = worker(0, 0, &[&others[..], &[details(csv(0, 1, 2))]].concat());
    for (given, _) in parsed.iter().filter(|(name, _)| !name.ends_with("kernel_details.csv")) {
        assert!(remedy(&parsed, given).ends_with("OUTPUT/kernel_details.csv"), "{given}");
    }
    let task_time = [file("task_time_1.csv", "kernel_name,task_time(us),task_start(us)\n")];
    let renamed = [file("t.json", r#"[{"ph":"M","args":{"name":"Ascend Hardware"}}]"#)];
    for (files, given) in [(&task_time, "task_time_1.csv"), (&task_time, ""), (&renamed, "t.json")]
    {
        assert!(remedy(files, given).contains("op_summary_*.csv"), "{given}");
    }
}
