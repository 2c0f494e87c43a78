//! Simulated recordings for tests and benchmarks, made without the recorder.
//!
//! The functions here record the gentle [`Workload`]. [`RankRecording`] records the rough
//! [`Job`](skprof_sim::job::Job).

mod graph;
mod job;

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::Arc;

use skprof_kernel_abi::{DeviceArgs, EventConfig};
use skprof_sim::{Cores, Kernel, Launch, Machine, Visibility, Workload};
use zerocopy::IntoBytes;

pub use self::graph::of_workload as workload_graph;
pub use self::job::{Detail, RankRecording};

use crate::capture;
use crate::data::*;
use crate::meta::{self, DeviceMeta, Meta, ModelMeta};

/// The time between two polls of the recorder.
const POLL_NS: u64 = 50_000_000;

/// The workload's device, with slots of 1 MiB.
pub fn device(workload: &Workload) -> DeviceInfo {
    DeviceInfo { soc: workload.soc().into(), core_size: 1 << 20, ..DeviceInfo::default() }
}

/// The workload's name tables. A model's index is its position.
pub fn names(workload: &Workload) -> Names {
    let mut names = Names::default();
    for (index, graph) in (0..).map(ModelIndex).zip(workload.graphs()) {
        let model_id = Arc::new(Name::new(&graph.id));
        for superkernel in &graph.superkernels {
            names.insert(index, &model_id, Arc::new(registered(superkernel)));
        }
    }
    names
}

/// A superkernel as a compiler registers it, without its queues.
fn registered(superkernel: &skprof_sim::Superkernel) -> Superkernel {
    let nodes = (0..).map(NodeId).zip(&superkernel.nodes).filter_map(|(id, node)| {
        node.as_ref().map(|node| Node {
            id,
            name: Name::new(&node.name),
            num_blocks: node.num_blocks(),
            kernel_type: kernel_type(node.kernel_type.into()),
            stream_id: Some(node.stream_id()),
            tensors: tensors(node),
        })
    });
    Superkernel {
        queues: None,
        id: ScopeId(superkernel.id.into()),
        name: Name::new(&superkernel.name),
        nodes: nodes.collect(),
    }
}

fn tensors(node: &skprof_sim::Node) -> Vec<Tensor> {
    crate::shape::Blob::parse(&node.shape_blob()).unwrap().tensors()
}

/// The true records of a launch.
pub fn records<'a>(
    workload: &Workload,
    launch: &'a Launch,
) -> impl Iterator<Item = Record> + use<'a> {
    records_on(workload.chip, launch)
}

/// The true records of a launch on a chip.
pub fn records_on(chip: Chip, launch: &Launch) -> impl Iterator<Item = Record> {
    launch.events.iter().map(move |event| Record {
        start: DeviceTime::from_ns(event.start_ticks * chip.ns_per_tick()),
        end: DeviceTime::from_ns(event.end_ticks * chip.ns_per_tick()),
        sk_id: ScopeId(launch.sk_id.into()),
        node_id: NodeId(event.node_id),
        model: ModelIndex(launch.model as u16),
        core: CoreId(event.core),
        block: event.block,
        blocks: event.blocks,
        kind: chip.core_kind(event.core).unwrap(),
    })
}

/// The true records of the first `steps` steps, indexed by core.
pub fn records_by_core(workload: &Workload, steps: u64) -> Vec<Vec<Record>> {
    let mut cores = vec![Vec::new(); workload.chip.slots().into()];
    for launch in workload.launches(steps) {
        deal(records(workload, &launch), &mut cores);
    }
    cores
}

fn deal(records: impl Iterator<Item = Record>, cores: &mut [Vec<Record>]) {
    for record in records {
        cores[record.core.index()].push(record);
    }
}

/// All of a recording's records, core after core.
pub fn scan_by_core(recording: &Recording) -> Vec<Record> {
    let mut records = Vec::<Record>::new();
    let scanned = recording.source.scan(ALL_TIME, &mut |batch| {
        records.extend(batch.records);
        ControlFlow::Continue(())
    });
    scanned.unwrap();
    records.sort_by_key(|record| record.core);
    records
}

fn process(rank: u32) -> ProcessInfo {
    ProcessInfo {
        host: Some("simulated".into()),
        pid: Some(rank + 1),
        rank: Some(Rank(rank)),
        run_id: Some(format!("simulated-{rank}")),
    }
}

/// Streams a lossless capture of `steps` steps, as polls 50 ms apart would leave it.
pub fn write_capture(workload: &Workload, steps: u64, rank: u32, out: &mut impl Write) {
    let mut encoder = capture::Encoder::new(workload.chip, &process(rank), &device(workload));
    encoder.names(&names(workload));
    let mut cores = vec![Vec::new(); workload.chip.slots().into()];
    let mut launches = workload.launches(steps).peekable();
    let mut poll_ns = workload.start_ns;
    while launches.peek().is_some() {
        poll_ns += POLL_NS;
        while let Some(launch) = launches.next_if(|launch| launch.end_ns < poll_ns) {
            deal(records(workload, &launch), &mut cores);
        }
        for run in &mut cores {
            encoder.records(run);
            run.clear();
        }
        encoder.end_records();
        out.write_all(encoder.ready()).unwrap();
        encoder.ready().clear();
    }
    encoder.end();
    out.write_all(encoder.ready()).unwrap();
}

/// A dump of `steps` steps, as the stock kernel and the stock recorder would leave it.
pub fn dump(workload: &Workload, steps: u64, slot_bytes: u32) -> (Vec<u8>, Meta) {
    let machine = Machine::new(workload.soc());
    let len = usize::from(workload.chip.slots()) * slot_bytes as usize;
    machine.set_device(0).unwrap();
    let address = machine.malloc(len).unwrap();
    machine.memset(address, 0, len).unwrap();
    let mut cores = Cores::new(machine.clone(), Kernel::Stock, Visibility::Immediate);
    let mut args = workload.graphs()[0].superkernels[0].device_args();
    for launch in workload.launches(steps) {
        let config =
            EventConfig::enabled(address, slot_bytes, launch.model as u64, launch.sk_id.into());
        DeviceArgs::new(args.as_mut_bytes()).unwrap().patch(0, config);
        cores.run(args.as_mut_bytes(), &launch.events, |_| {});
    }
    let info = DeviceInfo { core_size: slot_bytes, ..device(workload) };
    let meta = Meta {
        version: meta::VERSION,
        run: None,
        process: ProcessInfo::default(),
        devices: vec![DeviceMeta { info, recorded: None }],
        models: ModelMeta::list(&names(workload)),
    };
    (machine.with_memory(address, len, |memory| memory.to_vec()).unwrap(), meta)
}

/// A source with host events added, which it serves a few at a time.
pub struct WithHost(pub Arc<dyn Source>, pub Vec<HostEvent>);

impl Source for WithHost {
    fn scan(
        &self,
        range: std::ops::RangeInclusive<DeviceTime>,
        visit: &mut dyn FnMut(Batch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        self.0.scan(range, visit)
    }

    fn extents(&self) -> Vec<Extent> {
        self.0.extents()
    }

    fn scan_host_near(
        &self,
        _: std::ops::RangeInclusive<crate::data::HostTime>,
        visit: &mut dyn FnMut(HostBatch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        let mut horizon = HostTime::MAX;
        let batches = self.1.chunks(3).rev().map(|events| {
            let batch = HostBatch { events, horizon, lost: 0 };
            horizon = events.iter().map(|it| it.time).fold(horizon, HostTime::min);
            batch
        });
        let _ = batches.collect::<Vec<_>>().into_iter().rev().try_for_each(visit);
        Ok(())
    }
}
