//! What only a caller of the library can see: observers, kinds of error, and readers.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Mutex;

use skprof_analysis::{
    Control, Destination, ErrorKind, ExportFormat, ExportOptions, InputKind, Observer, OpenOptions,
    ReportOptions, Run, Stage, SummaryOptions, Warning, WarningKind, Warnings,
};
use skprof_formats::simulated;

const CAPTURE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/compat/v1/sk_capture_device_0.skcap");

fn capture() -> Run {
    Run::open([CAPTURE], &OpenOptions::default(), &()).unwrap()
}

fn csv(text: &str) -> (tempfile::TempDir, Run) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernel_details.csv");
    fs::write(&path, text).unwrap();
    (folder, Run::open([path], &OpenOptions::default(), &()).unwrap())
}

/// Each stage, with the units that it has left and whether it ended.
#[derive(Default)]
struct Stages(Mutex<Vec<(Stage, u64, bool)>>);

impl Observer for Stages {
    fn stage_began(&self, stage: Stage, total: u64) {
        self.0.lock().unwrap().push((stage, total, false));
    }

    fn advanced(&self, units: u64) {
        self.0.lock().unwrap().last_mut().unwrap().1 -= units;
    }

    fn stage_ended(&self) {
        self.0.lock().unwrap().last_mut().unwrap().2 = true;
    }
}

#[test]
fn a_report_tells_of_both_passes_and_appears_only_when_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    let stages = Stages::default();
    let destination = Destination::Path(path.clone());
    let report = capture().report(&ReportOptions::default(), &destination, &stages).unwrap();
    assert_eq!(*stages.0.lock().unwrap(), [(Stage::Reading, 0, true), (Stage::Drawing, 0, true)]);
    assert!(!path.exists());
    report.write().unwrap();
    assert!(fs::read_to_string(path).unwrap().contains("MlaPrologV3"));
}

#[test]
fn every_record_is_in_one_batch_and_in_one_launch() {
    let reader = capture().inputs()[0].reader(&()).unwrap();
    let warnings = Warnings::default();
    let (mut in_batches, mut in_launches) = (Vec::new(), Vec::new());
    let batches = reader.for_each_batch(&warnings, |batch| {
        in_batches.extend_from_slice(batch.records);
        ControlFlow::Continue(())
    });
    let launches = reader.for_each_launch(&warnings, |launch| {
        in_launches.extend_from_slice(launch.records);
        ControlFlow::Continue(())
    });
    batches.and(launches).unwrap();
    in_batches.sort();
    in_launches.sort();
    assert_eq!((in_batches.len(), reader.record_count()), (384, 384));
    assert_eq!(in_batches, in_launches);
    assert_eq!(warnings.take(), []);
}

#[test]
fn a_reader_warns_of_the_damage_that_it_meets() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.skcap");
    let whole = fs::read(CAPTURE).unwrap();
    let mut cases = 0;
    for at in (0..whole.len()).step_by(97) {
        let mut bytes = whole.clone();
        bytes[at] ^= 0xFF;
        fs::write(&path, bytes).unwrap();
        let Ok(run) = Run::open([&path], &OpenOptions::default(), &()) else { continue };
        let Ok(reader) = run.inputs()[0].reader(&()) else { continue };
        let warnings = Warnings::default();
        let mut missing = reader.record_count();
        let batches = reader.for_each_batch(&warnings, |batch| {
            missing -= batch.records.len() as u64;
            ControlFlow::Continue(())
        });
        batches.and(reader.for_each_launch(&warnings, |_| ControlFlow::Continue(()))).unwrap();
        if missing > 0 {
            cases += 1;
            let says_so =
                |it: &&Warning| it.message.contains(&format!("left out {missing} record"));
            assert_eq!(warnings.take().iter().filter(says_so).count(), 2, "byte {at}");
        }
    }
    assert!(cases > 0);
}

#[test]
fn a_tasks_node_has_the_side_that_the_first_release_gave_it() {
    let (_folder, run) = csv("Name,Accelerator Core,Start Time(us),Duration(us)\n\
        mm,MIX_AIC,10.5,2.5\nadd,AI_VECTOR_CORE,20.5,1.5\n");
    let sides = ["r0.sk0@0", "r0.sk1@10000"].map(|id| {
        let mut options = SummaryOptions::default();
        options.launch = Some(id.parse().unwrap());
        let node = run.summary(&options, &()).unwrap().launch.unwrap().nodes.remove(0);
        [node.cube, node.vector].map(|side| side.map(|it| (it.duration_ns, it.blocks)))
    });
    assert_eq!(sides, [[Some((2500, 1)), None], [None, Some((1500, 1))]]);
}

#[test]
fn warnings_outlive_a_call_that_fails() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("empty.json");
    fs::write(&path, "[{}]").unwrap();
    let warnings = Warnings::default();
    let run = Run::open([&path], &OpenOptions::default(), &warnings).unwrap();
    let mut options = SummaryOptions::default();
    options.launch = Some("r0.sk1@5".parse().unwrap());
    assert_eq!(run.summary(&options, &warnings).unwrap_err().kind(), ErrorKind::Options);
    let heard: Vec<_> = warnings.take().into_iter().map(|it| (it.kind, it.path)).collect();
    assert_eq!(heard, [(WarningKind::Input, Some(path))]);
}

#[test]
fn options_that_no_parser_has_seen_are_checked() {
    let mut options = OpenOptions::default();
    assert_eq!(Run::open([""; 0], &options, &()).unwrap_err().kind(), ErrorKind::Options);
    options.soc = Some("Ascend1".into());
    assert_eq!(Run::open([CAPTURE], &options, &()).unwrap_err().kind(), ErrorKind::Options);
}

#[test]
fn a_failed_write_names_the_file_and_a_remedy() {
    let full = Destination::Path("/dev/full".into());
    let error =
        capture().export(ExportFormat::Json, &ExportOptions::default(), &full, &()).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::File, Some("/dev/full".as_ref())));
    assert_eq!(error.remedy(), Some("free some space or choose another disk"));
}

#[test]
fn a_profiler_csv_gives_tasks_and_no_records() {
    let (_folder, run) = csv("Step Id,Stream ID,Name,Start Time(us),Duration(us),Input Shapes\n\
        50,2,add,10.5,2.5,\"\"\"4,8;8\"\"\"\n");
    let input = &run.inputs()[0];
    assert_eq!(input.kind(), InputKind::ProfilerCsv);
    let tasks = input.tasks(&()).unwrap();
    let task = tasks.iter().next().unwrap();
    assert_eq!((task.name, task.start.ns(), task.end.ns()), ("add", 10_500, 13_000));
    assert_eq!((task.stream, task.step), (Some(2), Some(50)));
    assert_eq!((task.input_shapes, task.output_shapes), (Some("4,8;8"), None));
    assert_eq!(input.reader(&()).unwrap_err().path(), Some(input.path()));
    assert_eq!(capture().inputs()[0].tasks(&()).unwrap_err().kind(), ErrorKind::File);
}

#[test]
fn a_graphs_steps_begin_at_its_first_task_wherever_profiling_began() {
    let mut text = String::from("Model ID,Stream ID,Task ID,Name,Start Time(us),Duration(us)\n");
    for (at, task) in [3, 1, 2, 3, 1, 2, 3].into_iter().enumerate() {
        text += &format!("48,2,{task},kernel{task},{}.5,1.5\n", 10 * at);
    }
    let (_folder, run) = csv(&text);
    let launches = [1, 2, 3].map(|step| {
        let mut options = SummaryOptions::default();
        options.filter.steps = vec![step..=step];
        run.summary(&options, &()).unwrap().launches
    });
    assert_eq!(launches, [1, 3, 3]);
}

#[test]
fn an_export_warns_of_what_it_lacks_and_unsound_options_are_refused() {
    use skprof_analysis::*;

    let capture =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/compat/v1/sk_capture_device_0.skcap");
    let run = Run::open([capture], &OpenOptions::default(), &()).unwrap();
    let warnings = Warnings::default();
    let mut options = ExportOptions::default();
    options.filter.steps = vec![99..=99];
    let nowhere = Destination::Path("/dev/null".into());
    run.export(ExportFormat::Csv, &options, &nowhere, &warnings).unwrap();
    assert!(warnings.take().iter().any(|it| it.message.contains("holds no launch")));

    let refusal = |options: &SummaryOptions| run.summary(options, &()).unwrap_err().kind();
    let mut backwards = SummaryOptions::default();
    backwards.filter.steps = vec![std::ops::RangeInclusive::new(5, 2)];
    let mut impossible = SummaryOptions::default();
    impossible.what_if = vec!["MatMulV3=-20%".parse().unwrap()];
    impossible.what_if[0].change = f64::NAN;
    assert_eq!([refusal(&backwards), refusal(&impossible)], [ErrorKind::Options; 2]);
}

/// Cancels the call as a stage begins.
struct CancelAt(Stage, Control);

impl Observer for CancelAt {
    fn stage_began(&self, stage: Stage, _: u64) {
        if stage == self.0 {
            self.1.cancel();
        }
    }

    fn control(&self) -> Option<&Control> {
        Some(&self.1)
    }
}

#[test]
fn a_cancelled_call_says_so_and_leaves_the_old_file_and_the_run_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "old").unwrap();
    let destination = Destination::Path(path.clone());
    let run = capture();
    let at = |stage| CancelAt(stage, Control::default());
    let export = |format, stage| {
        run.export(format, &ExportOptions::default(), &destination, &at(stage)).map(drop)
    };
    let control = Control::default();
    let report = run.report(&ReportOptions::default(), &destination, &control).unwrap();
    control.cancel();
    let results = [
        report.write(),
        run.summary(&SummaryOptions::default(), &at(Stage::Reading)).map(drop),
        run.compare_with_base(&run, &Default::default(), &at(Stage::Reading)).map(drop),
        run.report(&ReportOptions::default(), &destination, &at(Stage::Drawing)).map(drop),
        run.replay(&destination, &at(Stage::Writing)).map(drop),
        export(ExportFormat::Csv, Stage::Reading),
        export(ExportFormat::Csv, Stage::Exporting),
        export(ExportFormat::Perfetto, Stage::Exporting),
    ];
    assert_eq!(results.map(|result| result.unwrap_err().kind()), [ErrorKind::Cancelled; 8]);
    assert_eq!(fs::read_to_string(path).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert!(run.summary(&SummaryOptions::default(), &()).unwrap().complete);
}

#[test]
fn a_scan_says_how_far_it_is_and_stops_in_the_middle_when_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("long.skcap");
    let workload = skprof_sim::Workload::default();
    simulated::write_capture(&workload, 300, 0, &mut fs::File::create(&path).unwrap());
    let run = Run::open([&path], &OpenOptions::default(), &()).unwrap();

    let control = Control::default();
    let mut seen_bytes = Vec::new();
    let result = run.stream_table(&ExportOptions::default(), &control, &mut |_| {
        seen_bytes.push(control.bytes_under_way());
        control.cancel();
        ControlFlow::Continue(())
    });
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    let mut all_batches = 0;
    let mut count = |_| {
        all_batches += 1;
        ControlFlow::Continue(())
    };
    run.stream_table(&ExportOptions::default(), &(), &mut count).unwrap();
    assert!(seen_bytes.len() < all_batches / 2, "{seen_bytes:?} of {all_batches}");
    assert!((1..path.metadata().unwrap().len()).contains(&seen_bytes[0]));
    assert_eq!(control.bytes_under_way(), 0);
}
