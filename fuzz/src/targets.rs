//! Feeds arbitrary bytes to each parser, and some of what they accept to the commands.

use std::ops::ControlFlow;
use std::path::Path;

use skprof_kernel_abi::queue::Sections;
use skprof_kernel_abi::{DeviceArgs, EventConfig};
use zerocopy::IntoBytes;

use skprof_analysis::input;
use skprof_formats::data::{ALL_TIME, Chip, FileError, Recording};
use skprof_formats::meta::Meta;
use skprof_formats::{capture, gm, shape};

/// A parser under test.
pub type Target = fn(&[u8]);

/// The parsers by name.
pub const TARGETS: [(&str, Target); 7] = [
    ("dump", dump),
    ("capture", capture),
    ("trace", trace),
    ("meta", meta),
    ("csv", csv),
    ("args", args),
    ("blob", blob),
];

/// Checks what every source promises, and says whether it has records.
fn check(recording: Result<Recording, FileError>) -> bool {
    let Ok(recording) = recording else { return false };
    let (mut horizon_ns, mut records) = (0, 0);
    let scanned = recording.source.scan(ALL_TIME, &mut |batch| {
        assert!(
            batch
                .records
                .iter()
                .all(|record| horizon_ns <= record.start_ns && record.start_ns <= record.end_ns)
        );
        (horizon_ns, records) = (batch.horizon_ns, records + batch.records.len() as u64);
        ControlFlow::Continue(())
    });
    assert!(scanned.is_ok() && records <= recording.records);
    assert!(recording.source.scan_host(&mut |_| ControlFlow::Continue(())).is_ok());
    records > 0
}

/// May run one command, chosen by the sum of the bytes, on the files. The first is the input.
fn command(files: &[(&str, &[u8])]) {
    const COMMANDS: [&str; 10] = [
        "summary IN",
        "summary IN --json",
        "diff IN IN",
        "report IN -o OUT",
        "replay IN -o OUT",
        "export IN --format perfetto -o OUT",
        "export IN --format json --lanes merged -o OUT",
        "export IN --format chakra -o OUT",
        "export IN --format chakra-json -o OUT",
        "export IN --format csv --slowest 1 -o OUT",
    ];
    let bytes = files.iter().flat_map(|(_, bytes)| *bytes);
    let choice = bytes.fold(0usize, |sum, &byte| sum.wrapping_add(byte.into()));
    // A command costs a hundred times what a parser does, so most inputs get none.
    let Some(command) = COMMANDS.get(choice % (16 * COMMANDS.len())) else { return };
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let words = ["skprof"].into_iter().chain(command.split(' ')).map(|word| match word {
        "IN" => folder.path().join(files[0].0).into(),
        "OUT" => folder.path().join("out").into(),
        word => word.into(),
    });
    skprof::cli::run(words);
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
        command(&[("gm.bin", &image), ("sk_meta.json", json)]);
    }
}

/// The input is read as it is, and again as chunks that get right checksums.
fn capture(bytes: &[u8]) {
    check(capture::open(Path::new("c"), bytes.to_vec()));
    let sealed = capture::seal(bytes);
    if check(capture::open(Path::new("c"), sealed.clone())) {
        command(&[("c.skcap", &sealed)]);
    }
}

fn trace(bytes: &[u8]) {
    if check(input::read_trace(bytes, Path::new("t"))) {
        command(&[("t.json", bytes)]);
    }
}

fn meta(bytes: &[u8]) {
    static DUMP: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| {
        let workload =
            skprof_sim::Workload { chip: Chip::Arch2201, superkernels: 1, ..Default::default() };
        skprof_formats::simulated::dump(&workload, 2, 1024).0
    });
    if Meta::parse(Path::new("m"), bytes).is_ok() {
        command(&[("gm.bin", &DUMP), ("sk_meta.json", bytes)]);
    }
}

fn csv(bytes: &[u8]) {
    let path = Path::new("k");
    if check(input::KernelTable::read(bytes, path).and_then(|table| table.to_recording(path))) {
        command(&[("k.csv", bytes)]);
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

/// The input is several blobs, with `0xFE 0xFE` between them.
fn blob(bytes: &[u8]) {
    let mut start = 0;
    let ends = memchr::memmem::find_iter(bytes, b"\xFE\xFE").chain([bytes.len()]);
    let blobs: Vec<_> =
        ends.map(|end| &bytes[std::mem::replace(&mut start, end + 2).min(end)..end]).collect();
    let merged = shape::merge(b"sk", None, 1, &blobs, &NoStrings);
    let tensors = shape::Blob::parse(&merged.bytes).unwrap().tensors().len();
    assert!(tensors <= shape::MAX_TENSORS && merged.bytes.len() == 48 + 44 * tensors);
}
