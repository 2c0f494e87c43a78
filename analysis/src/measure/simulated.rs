//! Recordings in memory, for tests.

use proptest::prelude::*;
use skprof_sim::Workload;

use skprof_formats::data::{
    CoreId, CoreKind, DeviceTime, ModelIndex, NodeId, Record, Recording, RecordingKind, ScopeId,
};
use skprof_formats::simulated as testing;

use crate::input::in_memory;

/// A capture of these records, with no names, gaps or windows.
pub fn of_records(records: impl IntoIterator<Item = Record>) -> Recording {
    let mut cores = vec![Vec::new(); 256];
    for record in records {
        cores[record.core.index()].push(record);
    }
    in_memory("simulated".as_ref(), RecordingKind::Capture, cores, Default::default())
}

/// A capture of some of a workload's records.
pub fn of_some(workload: &Workload, cores: Vec<Vec<Record>>) -> Recording {
    let mut recording = of_records(cores.into_iter().flatten());
    recording.header.names = testing::names(workload);
    recording.header.device = testing::device(workload);
    recording
}

/// A lossless capture of a workload.
pub fn of(workload: &Workload, steps: u64) -> Recording {
    of_some(workload, testing::records_by_core(workload, steps))
}

/// A superkernel record. Cores below 25 are Cube cores.
pub fn parent(core: u16, (block, blocks): (u8, u8), start_ns: u64, end_ns: u64) -> Record {
    let kind = if core < 25 { CoreKind::Cube } else { CoreKind::Vector };
    Record {
        start: DeviceTime::from_ns(start_ns),
        end: DeviceTime::from_ns(end_ns),
        sk_id: ScopeId(7),
        node_id: NodeId::SUPERKERNEL,
        model: ModelIndex(0),
        core: CoreId(core),
        block,
        blocks,
        kind,
    }
}

/// A node's record.
pub fn node(node_id: u32, core: u16, block: (u8, u8), start_ns: u64, end_ns: u64) -> Record {
    Record { node_id: NodeId(node_id), ..parent(core, block, start_ns, end_ns) }
}

/// Records that no device would write: they collide in every way, at either end of the clock.
pub fn nonsense() -> impl Strategy<Value = Vec<Record>> {
    let fields = (0..4u32, 23..27u16, (0..2u8, 1..3u8), 0..40u64, 0..9u64, 0..2u32);
    let clock = prop::sample::select(vec![(0, 1), (u64::MAX - 47, 1), (0, u64::MAX / 47)]);
    (prop::collection::vec(fields, 0..80), clock).prop_map(|(all, (zero_ns, tick_ns))| {
        let ns = |ticks: u64| zero_ns + ticks * tick_ns;
        let record = |(id, core, block, start, length, sk_id): (u32, _, _, u64, u64, _)| {
            let record = node(id.wrapping_sub(1), core, block, ns(start), ns(start + length));
            Record { sk_id: ScopeId(sk_id), ..record }
        };
        all.into_iter().map(record).collect()
    })
}
