//! Feeds arbitrary bytes to each parser, and some of what they accept to the analysis.

use std::ops::ControlFlow;
use std::path::Path;

use skprof_kernel_abi::queue::Sections;
use skprof_kernel_abi::{DeviceArgs, EventConfig};
use tempfile::TempDir;
use zerocopy::IntoBytes;

use skprof_analysis::{
    Destination, Error, ExportFormat, ExportOptions, Lanes, LaunchChoice, OpenOptions,
    ReportOptions, Run, SummaryOptions, Table,
};
use skprof_formats::data::{ALL_TIME, Chip, DeviceTime, FileError, Record, Recording};
use skprof_formats::meta::Meta;
use skprof_formats::{capture, gm, shape};

/// A parser under test.
pub type Target = fn(&[u8]);

const TRACE: &[u8] = include_bytes!("../inputs/trace/stock");

/// The parsers by name.
pub const TARGETS: [(&str, Target); 9] = [
    ("dump", dump),
    ("capture", capture),
    ("trace", trace),
    ("meta", meta),
    ("csv", table),
    ("database", table),
    ("companions", companions),
    ("args", args),
    ("blob", blob),
];

/// Checks what every source promises, and says whether it has records.
fn check(recording: Result<Recording, FileError>) -> bool {
    let Ok(recording) = recording else { return false };
    let mut horizon = DeviceTime::ZERO;
    let mut records = 0;
    let scanned = recording.source.scan(ALL_TIME, &mut |batch| {
        check_batch(batch.records, horizon);
        horizon = batch.horizon;
        records += batch.records.len() as u64;
        ControlFlow::Continue(())
    });
    assert!(scanned.is_ok() && records <= recording.records);
    assert!(recording.source.scan_host(&mut |_| ControlFlow::Continue(())).is_ok());
    records > 0
}

/// `horizon` is that of the batch before.
fn check_batch(records: &[Record], horizon: DeviceTime) {
    for record in records {
        assert!(horizon <= record.start && record.start <= record.end);
    }
}

/// Files by name. The first is the input.
type Files<'a> = [(&'a str, &'a [u8])];

/// Writes the files into a new folder, and opens the input.
fn open(files: &Files<'_>) -> Option<(TempDir, Run)> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    let run = Run::open([folder.path().join(files[0].0)], &OpenOptions::default(), &()).ok()?;
    Some((folder, run))
}

/// Something to ask of a run. It may fail, and must neither panic nor hang.
type Question = fn(&Run, &Destination) -> Result<(), Error>;

const QUESTIONS: [Question; 13] = [
    |run, _| print("summary", run, 1),
    |run, _| print("diff", run, 2),
    |run, _| run.summary(&Default::default(), &()).map(drop),
    |run, _| summarize_folder(run),
    |run, out| export(run, ExportFormat::Csv, out, |it| it.table = Table::Steps),
    |run, out| run.report(&ReportOptions::default(), out, &())?.write(),
    |run, out| run.replay(out, &()).map(drop),
    |run, out| export(run, ExportFormat::Perfetto, out, |_| {}),
    |run, out| export(run, ExportFormat::Json, out, |it| it.lanes = Lanes::Merged),
    |run, out| export(run, ExportFormat::Chakra, out, |_| {}),
    |run, out| export(run, ExportFormat::ChakraJson, out, |_| {}),
    |run, out| export(run, ExportFormat::Csv, out, |it| it.table = Table::Tasks),
    |run, out| export(run, ExportFormat::Csv, out, |it| it.launches = LaunchChoice::Slowest(1)),
];

/// Only the command lays results out as text. It gets the input as each of its `operands`.
fn print(command: &str, run: &Run, operands: usize) -> Result<(), Error> {
    let inputs = std::iter::repeat_n(run.inputs()[0].path().into(), operands);
    skprof::cli::run(["skprof".into(), command.into()].into_iter().chain(inputs));
    Ok(())
}

/// Asks for the critical path of all that lies in the input's folder.
fn summarize_folder(run: &Run) -> Result<(), Error> {
    let run = Run::open(run.inputs()[0].path().parent(), &OpenOptions::default(), &())?;
    let mut options = SummaryOptions::default();
    options.what_if.push("Mm=-20%".parse()?);
    run.summary(&options, &()).map(drop)
}

fn export(
    run: &Run,
    format: ExportFormat,
    out: &Destination,
    adjust: fn(&mut ExportOptions),
) -> Result<(), Error> {
    let mut options = ExportOptions::default();
    adjust(&mut options);
    run.export(format, &options, out, &()).map(drop)
}

/// May ask one question of the files, chosen by the sum of their bytes.
fn analyse(files: &Files<'_>) {
    let bytes = files.iter().flat_map(|(_, bytes)| *bytes);
    let choice = bytes.fold(0usize, |sum, &byte| sum.wrapping_add(byte.into()));
    // A question costs a hundred times what a parser does, so most inputs get none.
    let Some(question) = QUESTIONS.get(choice % (16 * QUESTIONS.len())) else { return };
    let Some((folder, run)) = open(files) else { return };
    let _ = question(&run, &Destination::Path(folder.path().join("out")));
}

/// The input is the first slots of a dump with slots of 1 KiB. An odd length leaves it cut.
fn dump(bytes: &[u8]) {
    let mut image = bytes.to_vec();
    if bytes.len().is_multiple_of(2) {
        image.resize(75 * 1024, 0);
    }
    let json =
        br#"{"version":1,"devices":[{"id":0,"soc":"Ascend910B1","core_size":1024}],"models":[]}"#;
    let meta = Meta::parse(Path::new("m"), json).unwrap();
    check(gm::open(Path::new("d"), image.clone(), None, None));
    if check(gm::open(Path::new("d"), image.clone(), Some(&meta), None)) {
        analyse(&[("gm.bin", &image), ("sk_meta.json", json)]);
    }
}

/// The input is read as it is, and again as chunks that get right checksums.
fn capture(bytes: &[u8]) {
    check(capture::open(Path::new("c"), bytes.to_vec()));
    let sealed = capture::seal(bytes);
    if check(capture::open(Path::new("c"), sealed.clone())) {
        analyse(&[("c.skcap", &sealed)]);
    }
}

fn trace(bytes: &[u8]) {
    let files = [("t.json", bytes)];
    let Some((_folder, run)) = open(&files) else { return };
    let Ok(reader) = run.inputs()[0].reader(&()) else { return };
    let mut horizon = DeviceTime::ZERO;
    let mut records = 0;
    let scanned = reader.for_each_batch(&(), |batch| {
        check_batch(batch.records, horizon);
        horizon = batch.horizon;
        records += batch.records.len() as u64;
        ControlFlow::Continue(())
    });
    assert!(scanned.is_ok() && records <= reader.record_count());
    if records > 0 {
        analyse(&[files[0], ("other_rank.json", TRACE)]);
    }
}

/// The input is the compiler's files and the profiler's CSV that lie beside a trace.
fn companions(bytes: &[u8]) {
    let names = [
        "model_48_1/sk_task_queue.json",
        "model_48_1/sk_graph_origin.json",
        "model_48_1/sk_fusion_fail_reasons.log",
        "kernel_details.csv",
    ];
    let mut files = vec![("t.json", TRACE)];
    files.extend(names.into_iter().zip(pieces(bytes)));
    if let Some((_folder, run)) = open(&files) {
        let _ = summarize_folder(&run);
    }
}

/// What lies between each `0xFE 0xFE` and the next.
fn pieces(bytes: &[u8]) -> Vec<&[u8]> {
    let mut start = 0;
    let ends = memchr::memmem::find_iter(bytes, b"\xFE\xFE").chain([bytes.len()]);
    ends.map(|end| &bytes[std::mem::replace(&mut start, end + 2).min(end)..end]).collect()
}

fn meta(bytes: &[u8]) {
    static DUMP: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| {
        let workload =
            skprof_sim::Workload { chip: Chip::Arch2201, superkernels: 1, ..Default::default() };
        skprof_formats::simulated::dump(&workload, 2, 1024).0
    });
    if Meta::parse(Path::new("m"), bytes).is_ok() {
        analyse(&[("gm.bin", &DUMP), ("sk_meta.json", bytes)]);
    }
}

/// The profiler's CSV or its database, as the seeds lead the fuzzer.
fn table(bytes: &[u8]) {
    let files = [("k", bytes)];
    // Finding a table's devices reads all its rows.
    if open(&files).is_some() {
        analyse(&files);
    }
}

fn args(bytes: &[u8]) {
    let mut words = vec![0u64; bytes.len().div_ceil(8)];
    let copy = &mut words.as_mut_bytes()[..bytes.len()];
    copy.copy_from_slice(bytes);
    if let Ok(sections) = Sections::read(copy) {
        let queues = skprof_formats::queues::read(&sections);
        assert!(72 * queues.cube.len().max(queues.vector.len()) < bytes.len());
    }
    let patched = DeviceArgs::new(copy)
        .map(|mut args| args.patch(!0, EventConfig::enabled(!0, !0, !0, !0)))
        .is_ok();
    assert!(
        copy.iter().zip(bytes).filter(|(after, before)| after != before).count()
            <= if patched { 40 } else { 0 }
    );
}

/// A profiler that is not loaded.
struct NoStrings;

impl shape::Strings for NoStrings {
    fn id(&self, _: &[u8]) -> u64 {
        0
    }

    fn text(&self, _: u64) -> Vec<u8> {
        Vec::new()
    }
}

/// The input is several blobs.
fn blob(bytes: &[u8]) {
    let blobs = pieces(bytes);
    let merged = shape::merge(b"sk", None, 1, &blobs, &NoStrings);
    let tensors = shape::Blob::parse(&merged.bytes).unwrap().tensors().len();
    assert!(tensors <= shape::MAX_TENSORS && merged.bytes.len() == 48 + 44 * tensors);
}
