//! What each core of a recording did.

use serde::{Deserialize, Serialize};
use skprof_formats::data::{CoreId, CoreKind, DeviceTime, Record};

use crate::growing::at_index;

/// With fewer blocks than this, ending last is too often chance.
pub const CONTEST_BLOCKS: u8 = 3;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Core {
    /// Its records on each kind. A core has one kind, unless a file says otherwise.
    pub records: [u64; 2],
    /// The wanted nodes in which it could have ended last.
    pub contests: u64,
    /// The latest end of its records.
    pub last_end: DeviceTime,
}

impl Core {
    pub fn all_records(&self) -> u64 {
        self.records.iter().sum()
    }
}

/// Whether a record is of a node in which its core could have ended last.
#[inline]
pub fn is_contest(record: &Record) -> bool {
    !record.is_superkernel() & (record.blocks >= CONTEST_BLOCKS)
}

/// Indexed by core.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cores(pub Vec<Core>);

impl Cores {
    #[inline]
    pub fn of(&mut self, core: CoreId) -> &mut Core {
        at_index(&mut self.0, core.index())
    }

    /// Counts a launch's records, and tells `contests` how many each core in turn was in.
    #[inline]
    pub fn add(&mut self, mut records: &[Record], mut contests: impl FnMut(CoreId, u64)) {
        while let Some(&Record { core, kind, mut end, .. }) = records.first() {
            let mut count = 0;
            let mut contested = 0;
            for record in records.iter().take_while(|it| (it.core == core) & (it.kind == kind)) {
                count += 1;
                contested += u64::from(is_contest(record));
                end = end.max(record.end);
            }
            records = &records[count..];
            let own = self.of(core);
            own.records[kind as usize] += count as u64;
            own.last_end = own.last_end.max(end);
            contests(core, contested);
        }
    }

    /// Adds the records of the same cores at other times.
    pub fn merge(&mut self, other: &Self) {
        for (id, theirs) in other.iter() {
            let ours = self.of(id);
            ours.records = [0, 1].map(|kind| ours.records[kind] + theirs.records[kind]);
            ours.last_end = ours.last_end.max(theirs.last_end);
        }
    }

    /// Each core, used or not.
    pub fn iter(&self) -> impl Iterator<Item = (CoreId, &Core)> + Clone {
        (0..=u16::MAX).map(CoreId).zip(&self.0)
    }

    /// The cores of a kind that ran anything.
    pub fn count(&self, kind: CoreKind) -> usize {
        self.0.iter().filter(|core| core.records[kind as usize] > 0).count()
    }
}
