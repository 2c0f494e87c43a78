//! Threads, cuts and seeks change nothing.

use super::*;
use crate::measure::Launches;
use crate::measure::simulated::{node, nonsense, of_records, parent};

/// A plain scan at another pace.
struct Paced(Recording, Pace);

impl Deref for Paced {
    type Target = RecordingHeader;

    fn deref(&self) -> &RecordingHeader {
        &self.0
    }
}

impl LaunchSource for Paced {
    fn scan_launches(
        &self,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        Launches::at(&self.0, self.1)?.scan(visit)
    }
}

fn in_pieces(piece_records: u64) -> Pace {
    Pace { piece_records, ..Pace::of(&of_records([])) }
}

/// Changes a byte at each of some places, given as shares of the length.
fn damaged(mut bytes: Vec<u8>, places: &[f64]) -> Vec<u8> {
    for place in places {
        let at = (place * bytes.len() as f64) as usize;
        bytes[at] ^= 0x55;
    }
    bytes
}

fn filters() -> impl Strategy<Value = Filter> {
    let all = Filter::default;
    prop_oneof![
        Just(all()),
        (1..9u32, 0..9u32)
            .prop_map(move |(from, more)| Filter { steps: vec![from..=from + more], ..all() }),
        (0..900_000u64).prop_map(move |ns| Filter { time_ns: Some(ns..=3 * ns), ..all() }),
        (1..3u32).prop_map(move |window| Filter { windows: vec![window..=window], ..all() }),
        Just(Filter { names: vec!["matmul".into()], ..all() }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn any_number_of_threads_give_the_launches_and_the_summary_of_one_uncut_scan(
        story in stories(),
        piece_records in 1..4000u64,
        threads in 1..9usize,
        filter in filters(),
    ) {
        let bytes = story.capture();
        let ours = || indexed(open(&bytes), None, in_pieces(piece_records));
        on_threads(threads, || {
            assert_same_outlines(&ours(), &open(&bytes));
            assert_same(summary(ours(), &filter).lines(), summary(unindexed(open(&bytes)), &filter).lines());
        });
    }

    #[test]
    fn a_recording_that_stays_open_gives_each_filter_the_summary_of_a_plain_scan(
        story in stories(),
        filter in filters(),
    ) {
        let bytes = story.capture();
        let shared = Shared::default();
        let ours = || {
            let own = indexed(open(&bytes), None, in_pieces(4000));
            Indexed { index: shared.index.clone(), ..own.sharing(&shared) }
        };
        summary(ours(), &Filter::default());
        prop_assert!(ours().yardsticks().is_some());
        assert_same(summary(ours(), &filter).lines(), summary(unindexed(open(&bytes)), &filter).lines());
    }

    #[test]
    fn threads_change_nothing_in_a_damaged_file(
        story in stories(),
        places in prop::collection::vec(0.0..1.0f64, 1..4),
        piece_records in 1..4000u64,
        threads in 1..9usize,
    ) {
        let bytes = damaged(story.capture(), &places);
        let pace = in_pieces(piece_records);
        let ours = indexed(open(&bytes), None, pace);
        on_threads(threads, || assert_same_outlines(&ours, &Paced(open(&bytes), pace)));
    }

    #[test]
    fn fetched_launches_are_those_of_a_whole_scan(
        story in stories(),
        places in prop::collection::vec(0.0..1.0f64, 0..2),
        piece_records in 1..4000u64,
        one_in in 1..60u64,
    ) {
        let bytes = damaged(story.capture(), &places);
        check_fetch(|| open(&bytes), in_pieces(piece_records), one_in, Order::Same);
    }
}

proptest! {
    #[test]
    fn records_that_no_device_would_write_are_indexed_and_fetched_as_they_are_scanned(
        records in nonsense(),
        piece_records in 1..30u64,
    ) {
        let recording = || of_records(records.clone());
        let pace = in_pieces(piece_records);
        assert_same_outlines(&indexed(recording(), None, pace), &Paced(recording(), pace));
        check_fetch(recording, pace, 3, Order::SameOnEachCore);
    }
}

/// What is asked of the order of a launch's records.
#[derive(PartialEq)]
enum Order {
    Same,
    /// Where a core's time runs backwards, the order of cores depends on what else is read.
    SameOnEachCore,
}

/// Fetches about one launch in so many.
fn check_fetch(recording: impl Fn() -> Recording, pace: Pace, one_in: u64, order: Order) {
    let is_wanted = |launch: &Launch<'_>| Rng::with_seed(launch.start.ns()).u64(..one_in) == 0;
    let describe = |launch: &Launch<'_>| {
        if !is_wanted(launch) {
            return outline(launch);
        }
        let mut records = launch.records.to_vec();
        if order == Order::SameOnEachCore {
            records.sort_by_key(|record| record.core);
        }
        format!("{} {records:?} {:?}", outline(launch), launch.nodes)
    };
    let (mut fetched, mut scanned) = (Vec::new(), Vec::new());
    let ours = indexed(recording(), None, pace);
    let need = |launch: &Launch<'_>| if is_wanted(launch) { Need::Records } else { Need::Outline };
    let keep = |all: &mut Vec<String>, launch: &Launch<'_>| {
        all.push(describe(launch));
        ControlFlow::Continue(())
    };
    let index = ours.index().unwrap().unwrap();
    ours.fetch(index, DeviceTime::ZERO, need, |launch| keep(&mut fetched, launch)).unwrap();
    Paced(recording(), pace).scan_launches(|launch| keep(&mut scanned, launch)).unwrap();
    assert_same(fetched.iter().map(String::as_str), scanned.iter().map(String::as_str));
}

#[test]
fn launches_after_the_counter_has_restarted_are_not_waited_for_in_memory() {
    let story = Story { steps: 60, ..keeping::story() };
    let mut bytes = story.capture();
    let workload = &story.workload;
    let mut encoder =
        capture::Encoder::new(workload.chip, &ProcessInfo::default(), &simulated::device(workload));
    encoder.ready().clear();
    encoder.records(&[parent(0, (0, 1), 1000, 2000)]);
    encoder.end_records();
    bytes.append(encoder.ready());

    let (recording, read_records) = keeping::counting(open(&bytes));
    let pace = Pace { survey_records: 1000, piece_records: 5000 };
    let mut visited_records = 0;
    let scanned = Launches::at(&recording, pace).unwrap().scan(|launch| {
        visited_records += launch.records.len() as u64;
        if visited_records < 100 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    scanned.unwrap();
    assert!(read_records() < recording.records / 4, "{} of {}", read_records(), recording.records);
}

#[test]
fn a_launch_that_never_ended_is_one_wherever_it_is_cut() {
    let mut records = Vec::new();
    for id in 0..3 {
        // One block begins each node only when the other is done with it.
        for block in 0..2 {
            let start_ns = 2_000 * u64::from(id + 1) + 1_000 * u64::from(block);
            records.push(node(id, block.into(), (block, 2), start_ns, start_ns + 500));
        }
    }
    let workload = Workload::default();
    let device = simulated::device(&workload);
    for records_in_a_poll in [1, 2, 6] {
        let mut encoder = capture::Encoder::new(workload.chip, &ProcessInfo::default(), &device);
        for poll in records.chunks(records_in_a_poll) {
            for record in poll {
                encoder.records(&[*record]);
            }
            encoder.end_records();
        }
        encoder.end();
        for piece_records in [1, 100] {
            let (launches, _) = outlines(&Paced(open(encoder.ready()), in_pieces(piece_records)));
            assert_eq!(launches.len(), 1, "{records_in_a_poll}, {piece_records}");
        }
    }
}
