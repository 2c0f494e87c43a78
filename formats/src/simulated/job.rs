//! What a recorder would have written of a simulated job.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use skprof_sim::job::{ClockReading, Model, Truth, Work};

use super::{POLL_NS, deal, graph, process, records_on, registered};
use crate::data::*;
use crate::{capture, layout, queues, trace};

/// How much the recorder was told of the graphs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Names alone, as the stock recorder has them.
    Names,
    /// Also each node's blocks, kernel type, stream and tensors.
    Nodes,
    /// Also the task queues and the graph, as under `skprof record`.
    Queues,
}

/// One rank of a job as a recorder saw it. To lose records, change its fields.
///
/// The rank is also the device's id, and a model's index is its position.
///
/// ```
/// use skprof_formats::simulated::{Detail, RankRecording};
/// use skprof_sim::job::Job;
///
/// let truth = Job { steps: 2, ..Job::seeded(7) }.run();
/// let folder = tempfile::tempdir()?;
/// for rank in RankRecording::all(&truth, Detail::Queues) {
///     assert!(rank.open().records > 2_000);
///     rank.write_capture(folder.path())?;
/// }
///
/// // What the stock recorder would have left.
/// let stock = tempfile::tempdir()?;
/// for rank in RankRecording::all(&truth, Detail::Names) {
///     rank.write_trace(stock.path())?;
/// }
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct RankRecording {
    /// The records, indexed by core, in the order of writing.
    pub cores: Vec<Vec<Record>>,
    /// The loss that its capture states.
    pub gaps: Vec<Gap>,
    /// The name tables.
    pub names: Names,
    /// The clock anchors of its capture.
    pub anchors: Vec<Anchor>,
    /// The host events of its capture.
    pub host_events: Vec<HostEvent>,
    /// Why its capture was saved, if it is a snapshot.
    pub snapshot: Option<Snapshot>,
    rank: u32,
    chip: Chip,
    device: DeviceInfo,
}

impl RankRecording {
    /// Makes it a snapshot, saved at the moment of its event.
    pub fn save_as(&mut self, snapshot: Snapshot) {
        let last_end = self.cores.iter().flatten().map(|record| record.end).max();
        let own_silence_ns = self.anchors.first().zip(last_end).map(|(anchor, last_end)| {
            (anchor.device + snapshot.wall.since(anchor.wall)).since(last_end)
        });
        self.snapshot = Some(Snapshot { own_silence_ns, ..snapshot });
    }

    /// Every rank, with nothing lost.
    pub fn all(truth: &Truth, detail: Detail) -> impl Iterator<Item = Self> {
        let chip = truth.job.chip;
        let names = names(&truth.models, detail);
        (0..).zip(&truth.ranks).map(move |(rank, ran)| {
            let mut cores = vec![Vec::new(); chip.slots().into()];
            for launch in &ran.launches {
                deal(records_on(chip, launch), &mut cores);
            }
            // A block that waits for its core runs after blocks of launches that began later.
            for records in &mut cores {
                records.sort_by_key(|record| record.end);
            }
            let device = DeviceInfo {
                id: rank as i32,
                soc: truth.job.soc().into(),
                core_size: 5 << 20,
                ..DeviceInfo::default()
            };
            let anchors = ran.readings.iter().map(anchor).collect();
            Self {
                cores,
                gaps: Vec::new(),
                names: names.clone(),
                anchors,
                host_events: Vec::new(),
                snapshot: None,
                rank,
                chip,
                device,
            }
        })
    }

    /// Its process, as for the origin of a snapshot.
    pub fn process(&self) -> ProcessInfo {
        process(self.rank)
    }

    /// Its capture, opened in memory.
    pub fn open(&self) -> Recording {
        capture::open(layout::capture(self.device.id).as_ref(), self.capture()).unwrap()
    }

    /// Writes its capture into a folder, which all ranks may share.
    pub fn write_capture(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join(layout::capture(self.device.id)), self.capture())
    }

    /// Writes its trace into a folder, which all ranks may share. A trace has no gaps or anchors.
    pub fn write_trace(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let file = fs::File::create(folder.join(layout::trace(self.device.id)))?;
        let mut writer = trace::Writer::new(file);
        for run in self.polls().concat() {
            writer.write(run, &self.names)?;
        }
        writer.finish().map(drop)
    }

    fn capture(&self) -> Vec<u8> {
        let mut encoder = capture::Encoder::new(self.chip, &process(self.rank), &self.device);
        if let Some(snapshot) = &self.snapshot {
            encoder.snapshot(snapshot);
        }
        encoder.names(&self.names);
        for anchor in &self.anchors {
            encoder.anchor(anchor);
        }
        for poll in self.polls() {
            for run in poll {
                encoder.records(run);
            }
            encoder.end_records();
        }
        encoder.host_events(&self.host_events);
        encoder.gaps(&self.gaps);
        if let Some(Span { start, end }) = self.span() {
            let records = self.cores.iter().map(|records| records.len() as u64).sum();
            encoder.window(&Window { index: 1, from: start, to: Some(end), records });
        }
        encoder.end();
        std::mem::take(encoder.ready())
    }

    fn span(&self) -> Option<Span> {
        self.cores.iter().flatten().map(Record::span).reduce(Span::union)
    }

    /// What each poll finds on each core. A poll may come in the middle of a launch.
    fn polls(&self) -> Vec<Vec<&[Record]>> {
        let mut unread: Vec<&[Record]> = self.cores.iter().map(Vec::as_slice).collect();
        let mut polls = Vec::new();
        while let Some(next) = unread.iter().filter_map(|it| it.first()).map(|it| it.end).min() {
            let now = next.saturating_add(POLL_NS);
            let runs = unread.iter_mut().map(|records| {
                let (written, rest) = records.split_at(records.partition_point(|it| it.end <= now));
                *records = rest;
                written
            });
            polls.push(runs.collect());
        }
        polls
    }
}

fn anchor(reading: &ClockReading) -> Anchor {
    Anchor {
        device: DeviceTime::from_ns(reading.counter_ns),
        host: HostTime::from_ns(reading.host_ns),
        wall: WallTime::from_ns(reading.wall_ns),
        error_ns: reading.error_ns,
    }
}

fn names(models: &[Model], detail: Detail) -> Names {
    let mut names = Names::default();
    for (index, model) in (0..).map(ModelIndex).zip(models) {
        let model_id = Arc::new(Name::new(&model.id));
        for task in &model.tasks {
            let Work::Superkernel(position) = task.work else { continue };
            let compiled = &model.superkernels[position];
            let mut superkernel = registered(&compiled.superkernel);
            for node in &mut superkernel.nodes {
                if detail == Detail::Names {
                    *node = Node { id: node.id, name: node.name.clone(), ..Node::default() };
                } else if task.is_on_side_stream() {
                    node.stream_id = Some(task.stream_id);
                }
            }
            if detail == Detail::Queues {
                superkernel.queues = Some(queues::read(&compiled.sections()).into());
            }
            names.insert(index, &model_id, Arc::new(superkernel));
        }
        if detail == Detail::Queues {
            names.model_mut(index, &model_id).graph = Some(Arc::new(graph::of(model)));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use skprof_sim::job::Job;

    use super::*;
    use crate::simulated::scan_by_core;

    #[test]
    fn a_capture_holds_the_true_records_and_what_the_recorder_was_told() {
        let truth = Job { steps: 3, ranks: 2, ..Job::seeded(1) }.run();
        let launches = truth.ranks[1].launches.iter();
        let mut expected: Vec<_> = launches.flat_map(|it| records_on(truth.job.chip, it)).collect();
        expected.sort_unstable();
        for detail in [Detail::Names, Detail::Nodes, Detail::Queues] {
            let recording = RankRecording::all(&truth, detail).nth(1).unwrap().open();
            let mut records = scan_by_core(&recording);
            records.sort_unstable();
            assert!(records == expected);
            assert_eq!(recording.process.rank, Some(Rank(1)));
            assert_eq!(recording.anchors.len(), 2);

            let model = &recording.names.models[&ModelIndex(0)];
            assert_eq!(model.graph.is_some(), detail == Detail::Queues);
            for superkernel in model.superkernels.values() {
                assert_eq!(superkernel.queues.is_some(), detail == Detail::Queues);
                assert_eq!(superkernel.nodes[0].kernel_type.is_none(), detail == Detail::Names);
            }
        }
    }

    #[test]
    fn the_graph_has_every_node_on_its_stream() {
        let truth = Job { steps: 1, ranks: 1, ..Job::seeded(2) }.run();
        let names = names(&truth.models, Detail::Queues);
        let model = &names.models[&ModelIndex(0)];
        let graph = model.graph.as_ref().unwrap();
        assert_eq!(graph.superkernels.len(), model.superkernels.len());
        let mut nodes = 0;
        for task in &graph.tasks {
            let Some(FusedInto { superkernel, node }) = task.fused else { continue };
            let node = model.superkernels[&superkernel].node(node).unwrap();
            assert_eq!(node.stream_id, Some(task.stream_id));
            nodes += 1;
        }
        assert_eq!(nodes, model.superkernels.values().map(|it| it.nodes.len()).sum::<usize>());
    }
}
