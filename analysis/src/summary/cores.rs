//! What each core of a recording did.

use skprof_formats::data::{CoreId, CoreKind, DeviceTime};

use crate::measure::Launch;

/// With fewer blocks than this, ending last is too often chance.
pub const CONTEST_BLOCKS: u8 = 3;

#[derive(Clone, Copy, Default)]
pub struct Core {
    /// Its records on each kind. A core has one kind, unless a file says otherwise.
    pub records: [u64; 2],
    /// The wanted nodes in which it could have ended last.
    pub contests: u64,
    /// The latest end of a launch that it took part in.
    pub last_end: DeviceTime,
}

impl Core {
    pub fn all_records(&self) -> u64 {
        self.records.iter().sum()
    }
}

/// Indexed by core.
#[derive(Default)]
pub struct Cores(pub Vec<Core>);

impl Cores {
    pub fn add(&mut self, launch: &Launch<'_>, wanted: bool) {
        let counts = wanted && launch.complete;
        for record in launch.records {
            let index = record.core.index();
            if self.0.len() <= index {
                self.0.resize(index + 1, Core::default());
            }
            let core = &mut self.0[index];
            core.records[record.kind as usize] += 1;
            core.contests +=
                u64::from(counts & !record.is_superkernel() & (record.blocks >= CONTEST_BLOCKS));
            core.last_end = launch.end;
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
