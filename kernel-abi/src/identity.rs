//! The words that say which model and superkernel something belongs to.

/// The upper half of `modelIdIndex` in every launch that skprof sets up.
///
/// All-zero ids are legal, so without it a record whose first bytes have not reached memory would
/// pass for one of model 0.
pub const RECORD_TAG: u32 = u32::from_le_bytes(*b"SKPF");

/// The `modelIdIndex` that a kernel copies from its config into each record.
pub const fn tagged_model(model: u16) -> u64 {
    (RECORD_TAG as u64) << 32 | model as u64
}

/// The args header's `modelIdIndexAndSkScopeId`.
pub const fn identity_word(model: u16, scope: u16) -> u64 {
    (model as u64) << 32 | (scope as u64) << 16
}

/// A core's COND register: the identity word, with its progress in the low 16 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond {
    /// The model's index.
    pub model: u16,
    /// The superkernel's scope id. The kernel does not mask `task`, so past 255 it spills in here.
    pub scope: u16,
    /// The low 8 bits of the task index.
    pub task: u8,
    /// 0 initial, 1 entry started, 2 op started, 3 op finished, 4 entry finished.
    pub state: u8,
}

impl Cond {
    /// Splits a COND word.
    pub const fn decode(word: u64) -> Self {
        Self {
            model: (word >> 32) as u16,
            scope: (word >> 16) as u16,
            task: (word >> 8) as u8,
            state: word as u8,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identity_round_trips_through_a_cond_word() {
        assert_eq!(identity_word(0x1234, 0xABCD), 0x0000_1234_ABCD_0000);
        for (model, scope) in [(0, 0), (1, 65535), (65534, 7)] {
            let cond = Cond::decode(identity_word(model, scope) | 9 << 8 | 3);
            assert_eq!(cond, Cond { model, scope, task: 9, state: 3 });
        }
    }
}
