//! What is kept saves the scan, and is never wrong.

use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeInclusive;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::*;
use crate::OpenOptions;

const PACE: Pace = Pace { survey_records: 3000, piece_records: 6000 };

pub fn story() -> Story {
    let workload = Workload::default();
    Story { workload, steps: 40, poll_ns: 300_000, gap_percent: 0, pause_percent: 0 }
}

struct Counting(Arc<dyn Source>, Arc<AtomicU64>);

impl Source for Counting {
    fn scan(
        &self,
        range: RangeInclusive<DeviceTime>,
        visit: &mut dyn FnMut(Batch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        self.0.scan(range, &mut |batch| {
            self.1.fetch_add(batch.records.len() as u64, Ordering::Relaxed);
            visit(batch)
        })
    }

    fn extents(&self) -> Vec<Extent> {
        self.0.extents()
    }

    fn is_intact(&self) -> bool {
        self.0.is_intact()
    }
}

/// The same, and a function that says how many records have been decoded.
pub fn counting(recording: Recording) -> (Recording, impl Fn() -> u64) {
    let count = Arc::new(AtomicU64::new(0));
    let source = Arc::new(Counting(recording.source, count.clone()));
    (Recording { source, ..recording }, move || count.load(Ordering::Relaxed))
}

/// A folder with captures and a cache.
struct Folder {
    root: tempfile::TempDir,
    options: OpenOptions,
}

impl Folder {
    fn with(bytes: &[u8]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let options = OpenOptions { cache: Some(root.path().join("cache")), ..Default::default() };
        let folder = Self { root, options };
        fs::write(folder.path("a"), bytes).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn open(&self, name: &str) -> (Indexed, impl Fn() -> u64 + use<>) {
        let capture_file = CaptureFile::of(&self.path(name), &self.options);
        let (recording, read_records) = counting(open(&fs::read(self.path(name)).unwrap()));
        (indexed(recording, capture_file, PACE), read_records)
    }

    /// Checks the answers against those without a cache, and returns the share of records read.
    #[track_caller]
    fn ask(&self, name: &str) -> f64 {
        let fresh = || indexed(self.open(name).0.recording, None, PACE);
        let (ours, read_records) = self.open(name);
        assert_same_outlines(&ours, &fresh());
        let records = ours.records;
        let all = &Filter::default();
        assert_same(summary(ours, all).lines(), summary(fresh(), all).lines());
        read_records() as f64 / records as f64
    }

    fn cached(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path("cache/index")).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}

fn flip_byte(path: &Path, at: u64) {
    let file = File::options().read(true).write(true).open(path).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, at).unwrap();
    file.write_all_at(&[!byte[0]], at).unwrap();
    file.set_modified(modified).unwrap();
}

fn bytes_of(path: &Path) -> u64 {
    path.metadata().unwrap().len()
}

#[test]
fn a_second_question_reads_no_record_and_its_index_is_a_tenth_at_most() {
    let folder = Folder::with(&story().capture());
    assert!(folder.ask("a") >= 1.0);
    assert_eq!(folder.ask("a"), 0.0);
    let [index] = &folder.cached()[..] else { panic!("not one file") };
    assert!(bytes_of(index) <= bytes_of(&folder.path("a")) / 10);
}

#[test]
fn an_index_that_is_damaged_cut_or_of_another_version_is_made_anew() {
    let folder = Folder::with(&story().capture());
    folder.ask("a");
    let index = &folder.cached()[0];
    let bytes = bytes_of(index);
    for at in [0, 12, 100, bytes / 2, bytes - 200, bytes - 6, bytes - 1] {
        flip_byte(index, at);
        assert!(folder.ask("a") >= 1.0, "byte {at}");
    }
    for length in [0, 20, bytes / 2] {
        File::options().write(true).open(index).unwrap().set_len(length).unwrap();
        assert!(folder.ask("a") >= 1.0, "{length} bytes");
    }
    assert_eq!(folder.ask("a"), 0.0);
}

#[test]
fn a_capture_that_was_damaged_mended_or_replaced_is_read_again() {
    let folder = Folder::with(&story().capture());
    folder.ask("a");
    for _damaged_and_then_mended in 0..2 {
        flip_byte(&folder.path("a"), bytes_of(&folder.path("a")) / 2);
        assert!(folder.ask("a") >= 0.9);
    }
    let workload = Workload { seed: 99, ..Workload::default() };
    fs::write(folder.path("a"), Story { workload, steps: 50, ..story() }.capture()).unwrap();
    assert!(folder.ask("a") >= 1.0);
}

#[test]
fn other_names_make_another_index() {
    let folder = Folder::with(&story().capture());
    folder.ask("a");
    let (mut renamed, _) = folder.open("a");
    renamed.recording.header.names.insert(
        ModelIndex(9),
        &Name::new("9").into(),
        Default::default(),
    );
    assert!(renamed.ready_index().is_none() && folder.open("a").0.ready_index().is_some());
}

#[test]
fn a_cache_that_cannot_be_written_changes_no_answer() {
    let folder = Folder::with(&story().capture());
    fs::write(folder.path("cache"), "a file").unwrap();
    assert!(folder.ask("a") >= 1.0 && folder.ask("a") >= 1.0);
}

#[test]
fn the_index_that_was_used_longest_ago_makes_room() {
    let bytes = story().capture();
    let mut folder = Folder::with(&bytes);
    folder.ask("a");
    folder.options.cache_bytes = bytes_of(&folder.cached()[0]) * 5 / 2;
    for name in ["b", "c"] {
        fs::write(folder.path(name), &bytes).unwrap();
        assert_eq!(folder.ask("a"), 0.0);
        folder.ask(name);
    }
    assert_eq!(folder.cached().len(), 2);
    assert_eq!(["a", "c"].map(|name| folder.ask(name)), [0.0; 2]);
}

#[test]
fn a_prepared_index_serves_a_copy_of_its_folder_and_a_reader_without_a_cache() {
    let mut folder = Folder::with(&story().capture());
    let prepare = |folder: &Folder, name| folder.open(name).0.prepare().unwrap();
    assert_eq!(
        [prepare(&folder, "a"), prepare(&folder, "a")],
        [Preparation::Written, Preparation::UpToDate]
    );
    for (from, to) in [("a", "b"), ("a.skidx", "b.skidx")] {
        fs::copy(folder.path(from), folder.path(to)).unwrap();
    }
    folder.options.cache = None;
    assert_eq!(["a", "b"].map(|name| folder.ask(name)), [0.0; 2]);
    flip_byte(&folder.path("b"), bytes_of(&folder.path("b")) / 2);
    assert!(folder.ask("b") >= 0.9);
}

#[test]
fn a_capture_that_has_grown_costs_its_new_part_and_a_few_pieces() {
    let bytes = Story { steps: 160, ..story() }.capture();
    let (old, new) = bytes.split_at(bytes.len() * 9 / 10);
    let folder = Folder::with(old);
    let whole_share = folder.ask("a");
    File::options().append(true).open(folder.path("a")).unwrap().write_all(new).unwrap();
    let share = folder.ask("a");
    assert!(share < whole_share / 4.0, "{share} against {whole_share}");
    assert!(folder.open("a").0.ready_index().unwrap().trailer.tallies.is_some());
}

#[test]
fn a_window_that_opens_in_mid_launch_after_the_checkpoint_is_seen_to() {
    let story = |seed| {
        let workload = Workload { seed, ..Workload::default() };
        Story { workload, steps: 60, poll_ns: 37_000, pause_percent: 0, ..story() }
    };
    for seed in 0..3 {
        let story = story(seed);
        let polls = story.steps * story.workload.step_ns() / story.poll_ns;
        let bytes = story.capture_pausing(|poll| poll > polls * 9 / 10 && poll % 3 == 0);
        let (old, new) = bytes.split_at(bytes.len() * 8 / 10);
        let folder = Folder::with(old);
        folder.ask("a");
        File::options().append(true).open(folder.path("a")).unwrap().write_all(new).unwrap();
        assert!(folder.ask("a") < 1.0 && folder.open("a").0.windows.len() > 2);
    }
}

#[test]
fn damage_that_came_or_went_as_the_file_grew_is_seen() {
    let bytes = story().capture();
    let place = bytes.len() as u64 / 4;
    for was_damaged in [true, false] {
        let folder = Folder::with(&bytes[..bytes.len() * 9 / 10]);
        if was_damaged {
            flip_byte(&folder.path("a"), place);
        }
        folder.ask("a");
        fs::write(folder.path("a"), &bytes).unwrap();
        if !was_damaged {
            flip_byte(&folder.path("a"), place);
        }
        assert!(folder.ask("a") >= 0.9);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    #[test]
    fn a_capture_may_grow_from_any_byte(
        story in stories(),
        mut places in prop::array::uniform3(0.4..1.0f64),
    ) {
        let steps = 600 / story.workload.superkernels as u64;
        let bytes = Story { steps, poll_ns: story.poll_ns.min(100_000), ..story }.capture();
        places.sort_by(f64::total_cmp);
        let folder = Folder::with(&[]);
        let mut file = File::options().append(true).open(folder.path("a")).unwrap();
        let mut written = 0;
        for place in places.into_iter().chain([1.0]) {
            let end = (place * bytes.len() as f64) as usize;
            file.write_all(&bytes[written..end]).unwrap();
            written = end;
            folder.ask("a");
        }
    }
}

#[test]
fn preparing_goes_on_from_any_index_that_there_is() {
    let bytes = Story { steps: 160, ..story() }.capture();
    let (old, new) = bytes.split_at(bytes.len() * 9 / 10);
    let folder = Folder::with(old);
    let prepare = || {
        let (indexed, read_records) = folder.open("a");
        assert_eq!(indexed.prepare().unwrap(), Preparation::Written);
        read_records() as f64 / indexed.records as f64
    };
    fs::set_permissions(folder.path("a"), fs::Permissions::from_mode(0o600)).unwrap();
    let whole_share = folder.ask("a");
    assert!(prepare() < whole_share / 4.0);
    assert_eq!(folder.path("a.skidx").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    File::options().append(true).open(folder.path("a")).unwrap().write_all(new).unwrap();
    assert!(prepare() < whole_share / 4.0);
    assert_eq!(folder.ask("a"), 0.0);
}

#[test]
fn a_capture_that_grows_and_shrinks_leaves_two_files_in_the_cache() {
    let bytes = Story { steps: 160, ..story() }.capture();
    let folder = Folder::with(&[]);
    for tenths in [7, 8, 9, 10, 6] {
        fs::write(folder.path("a"), &bytes[..bytes.len() * tenths / 10]).unwrap();
        folder.ask("a");
    }
    assert_eq!(folder.cached().len(), 2);
}

#[test]
fn an_index_that_is_written_over_while_it_is_open_gives_no_wrong_answer() {
    let folder = Folder::with(&story().capture());
    let (indexed, _) = folder.open("a");
    indexed.prepare().unwrap();
    let index = indexed.ready_index().unwrap();
    flip_byte(&folder.path("a.skidx"), index.trailer.blocks[1].rows.at);
    let error = index.scan(|_| ControlFlow::Continue(())).unwrap_err();
    assert!(error.to_string().contains("wrote over the index"), "{error}");
}
