//! An index, however it came about, holds what a plain scan on one thread gives.

mod keeping;
mod scanning;

use std::ops::ControlFlow;

use fastrand::Rng;
use proptest::prelude::*;
use skprof_formats::data::*;
use skprof_formats::{capture, simulated};
use skprof_sim::Workload;

use super::*;
use crate::input::{Contents, RankLabel};
use crate::measure::cores::Cores;
use crate::measure::packed::Packer;
use crate::measure::{Filter, Launch, LaunchSource};
use crate::summary::{RankReading, Request, Summarizer};

/// A simulated recording, and what went wrong in it.
#[derive(Clone, Debug)]
struct Story {
    workload: Workload,
    steps: u64,
    /// Polls come whenever they do, so launches straddle them.
    poll_ns: u64,
    /// In so many of a hundred polls, one core loses records, or recording pauses until the next.
    gap_percent: u32,
    pause_percent: u32,
}

prop_compose! {
    fn stories()(
        chip in prop::sample::select(&Chip::ALL[..]),
        seed: u64,
        superkernels in 1..9usize,
        models in 1..3usize,
        (back_to_back, concurrent) in any::<(bool, bool)>(),
        steps in 2..24u64,
        poll_ns in 20_000..400_000u64,
        gap_percent in prop::sample::select(&[0, 5, 40][..]),
        pause_percent in prop::sample::select(&[0, 10][..]),
    ) -> Story {
        let workload =
            Workload { chip, seed, superkernels, models, back_to_back, concurrent, ..Workload::default() };
        Story { workload, steps, poll_ns, gap_percent, pause_percent }
    }
}

impl Story {
    /// The bytes of its capture.
    fn capture(&self) -> Vec<u8> {
        let mut rng = Rng::with_seed(!self.workload.seed);
        self.capture_pausing(|_| rng.u32(..100) < self.pause_percent)
    }

    /// The same without the polls, counted from 1, in which it `pauses`.
    fn capture_pausing(&self, mut pauses: impl FnMut(u64) -> bool) -> Vec<u8> {
        let workload = &self.workload;
        let mut rng = Rng::with_seed(workload.seed);
        let device = simulated::device(workload);
        let mut encoder = capture::Encoder::new(workload.chip, &ProcessInfo::default(), &device);
        encoder.names(&simulated::names(workload));
        let all = simulated::records_by_core(workload, self.steps);
        let mut cores: Vec<&[Record]> = all.iter().map(Vec::as_slice).collect();
        let mut now = DeviceTime::from_ns(workload.start_ns);
        let mut window: Option<Window> = None;
        let mut windows = 0;
        while cores.iter().any(|records| !records.is_empty()) {
            now += self.poll_ns;
            let poll = |records: &mut &[Record]| {
                let count = records.partition_point(|record| record.end < now);
                records.split_off(..count).unwrap().to_vec()
            };
            let mut runs: Vec<_> = cores.iter_mut().map(poll).collect();
            runs.retain(|run| !run.is_empty());
            let Some(from) = runs.iter().flatten().map(|record| record.start).min() else {
                continue;
            };
            if pauses((now.ns() - workload.start_ns) / self.poll_ns) {
                window = None;
                continue;
            }
            if rng.u32(..100) < self.gap_percent {
                let lost = runs.swap_remove(rng.usize(..runs.len()));
                let (core, from) = (Some(lost[0].core), lost[0].start);
                encoder.gaps(&[Gap {
                    cause: GapCause::Overrun,
                    core,
                    from,
                    to: Some(now),
                    lost: None,
                }]);
            }
            let window = window.get_or_insert_with(|| {
                windows += 1;
                Window { index: windows, from, to: None, records: 0 }
            });
            window.records += runs.iter().map(|run| run.len() as u64).sum::<u64>();
            // Several chunks make one poll.
            for runs in runs.chunks(30) {
                runs.iter().for_each(|run| encoder.records(run));
                encoder.end_records();
            }
            encoder.window(window);
        }
        encoder.end();
        std::mem::take(encoder.ready())
    }
}

fn open(bytes: &[u8]) -> Recording {
    capture::open("simulated.skcap".as_ref(), bytes.to_vec()).unwrap()
}

/// One that gets an index however small it is.
fn indexed(recording: Recording, capture_file: Option<CaptureFile>, pace: Pace) -> Indexed {
    Indexed { pace, index: Arc::default(), ..Indexed::new(recording, capture_file, 1) }
}

fn unindexed(recording: Recording) -> Indexed {
    Indexed { index: OnceLock::from(None).into(), ..recording.into() }
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// All that an outline says. Ordinals hold only for one scan.
fn outline(launch: &Launch<'_>) -> String {
    let span = Span { start: launch.start, end: launch.end };
    let mut packer = Packer::default();
    let own = packer.pack(span, launch.records, launch.nodes, &mut Cores::default());
    format!("{:?}", Launch { ordinal: 0, packed: launch.packed.or(Some(own)), ..launch.bare() })
}

fn outlines(recording: &impl LaunchSource) -> (Vec<String>, Vec<Gap>) {
    let mut all = Vec::new();
    let damage = recording.scan_launches(|launch| {
        all.push(outline(launch));
        ControlFlow::Continue(())
    });
    (all, damage.unwrap())
}

fn summary(indexed: Indexed, filter: &Filter) -> String {
    let request = Request { filter: filter.clone(), slowest: 10, ..Request::default() };
    let label = RankLabel { rank: Rank(0), origin: None };
    let mut summarizer = Summarizer::default();
    summarizer.add(RankReading::of(Contents::Records(indexed), label, &request).unwrap());
    serde_json::to_string_pretty(&summarizer.finish(&request).unwrap().0).unwrap()
}

/// Names the first line that differs, since the whole is too long to read.
#[track_caller]
fn assert_same<'a>(
    ours: impl IntoIterator<Item = &'a str>,
    plain: impl IntoIterator<Item = &'a str>,
) {
    let [ours, plain] = [Vec::from_iter(ours), Vec::from_iter(plain)];
    for (number, (ours, plain)) in ours.iter().zip(&plain).enumerate() {
        assert_eq!(ours, plain, "at {number}");
    }
    assert_eq!(ours.len(), plain.len());
}

#[track_caller]
fn assert_same_outlines(ours: &impl LaunchSource, plain: &impl LaunchSource) {
    let [(ours, our_damage), (plain, damage)] = [outlines(ours), outlines(plain)];
    assert_same(ours.iter().map(String::as_str), plain.iter().map(String::as_str));
    assert_eq!(our_damage, damage);
}
