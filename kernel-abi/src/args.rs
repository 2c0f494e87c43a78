//! A superkernel's device args, and the two places in them that the recorder fills in.
//!
//! ```text
//! | ArgsHeader | task queues | counters | dfx entries | EventConfig |
//! 0            48                   event_config_offset     total_size
//! ```

use core::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// CANN's `SkHeaderInfo`.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct ArgsHeader {
    /// Sizes and offsets of the task queues, counters and dfx entries.
    pub sections: [u32; 6],
    /// Where the [`EventConfig`] is.
    pub event_config_offset: u32,
    /// Nodes in the superkernel.
    pub node_count: u32,
    /// See [`identity_word`](crate::identity_word).
    pub identity: u64,
    /// Bytes in the args.
    pub total_size: u64,
}
crate::assert_layout!(ArgsHeader, 48, event_config_offset @ 24, node_count @ 28, identity @ 32, total_size @ 40);

/// CANN's `SkEventConfig`. All zero means that the launch records nothing.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct EventConfig {
    /// Device address of slot 0.
    pub buffer: u64,
    /// Copied into each record.
    pub model: u64,
    /// Copied into each record.
    pub sk_id: u32,
    /// Non-zero to record.
    pub enabled: u8,
    padding: [u8; 3],
    /// Bytes in a slot.
    pub slot_bytes: u32,
    tail: u32,
}
crate::assert_layout!(EventConfig, 32, buffer @ 0, model @ 8, sk_id @ 16, enabled @ 20, slot_bytes @ 24);

impl EventConfig {
    /// The config of a launch that records.
    pub fn enabled(buffer: u64, slot_bytes: u32, model: u64, sk_id: u32) -> Self {
        Self { buffer, model, sk_id, enabled: 1, slot_bytes, ..Self::default() }
    }
}

/// Why some bytes are not device args of CANN 9.1.0 or later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgsError {
    /// They have no room for a header and a config. Holds their length.
    Short(usize),
    /// They, or the config in them, do not start on a multiple of 8.
    Misaligned,
    /// The header has the layout of CANN 9.0, whose kernels cannot record.
    Cann90,
    /// The config would overlap the header or end past the args.
    OutOfBounds {
        /// Where the header says that the config is.
        offset: u32,
        /// The length of the args.
        len: usize,
    },
}

impl fmt::Display for ArgsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Short(len) => write!(f, "the device args have {len} bytes, too few for a header and an event config; pass their whole length"),
            Self::Misaligned => f.write_str("the device args or their event config are not 8-byte aligned; pass the start of the args"),
            Self::Cann90 => f.write_str("the device args have the layout of CANN 9.0, which cannot record; use CANN 9.1.0 or later"),
            Self::OutOfBounds { offset, len } => write!(f, "the event config at offset {offset} does not fit device args of {len} bytes; pass their whole length"),
        }
    }
}

impl core::error::Error for ArgsError {}

/// Device args whose layout has been checked, so that patching them cannot fail.
#[derive(Debug)]
pub struct DeviceArgs<'a> {
    header: &'a mut ArgsHeader,
    config: &'a mut EventConfig,
}

impl<'a> DeviceArgs<'a> {
    /// Checks `bytes` and writes nothing.
    pub fn new(bytes: &'a mut [u8]) -> Result<Self, ArgsError> {
        const HEADER: usize = size_of::<ArgsHeader>();
        const CONFIG: usize = size_of::<EventConfig>();
        let len = bytes.len();
        if len < HEADER + CONFIG {
            return Err(ArgsError::Short(len));
        }
        let (header, rest) =
            ArgsHeader::mut_from_prefix(bytes).map_err(|_| ArgsError::Misaligned)?;
        let offset = header.event_config_offset;
        let start = offset as usize;
        // The args carry no version. CANN 9.0 has its total size where the offset now is.
        if start == len && header.node_count == 0 {
            return Err(ArgsError::Cann90);
        }
        // The size in the header exposes 9.0 args too when they lie in a larger allocation.
        let end = u64::from(offset) + CONFIG as u64;
        if start < HEADER || end > header.total_size || header.total_size > len as u64 {
            return Err(ArgsError::OutOfBounds { offset, len });
        }
        let (config, _) = EventConfig::mut_from_prefix(&mut rest[start - HEADER..])
            .map_err(|_| ArgsError::Misaligned)?;
        Ok(Self { header, config })
    }

    /// Writes the identity word and the config, and nothing else.
    pub fn patch(&mut self, identity: u64, config: EventConfig) {
        self.header.identity = identity;
        *self.config = config;
    }

    /// The identity word.
    pub fn identity(&self) -> u64 {
        self.header.identity
    }

    /// The config as a kernel would read it.
    pub fn config(&self) -> EventConfig {
        *self.config
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args(offset: u64, total: u64) -> [u64; 16] {
        let mut words = [0x5555_5555_5555_5555; 16];
        (words[3], words[5]) = (offset, total);
        words
    }

    #[test]
    fn patching_touches_only_the_identity_and_the_config() {
        let mut words = args(96, 128);
        let mut expected = words;
        DeviceArgs::new(words.as_mut_bytes())
            .unwrap()
            .patch(7, EventConfig::enabled(0x1000, 65536, 2, 3));
        expected[4] = 7;
        expected[12..].copy_from_slice(&[0x1000, 2, 1 << 32 | 3, 65536]);
        assert_eq!(words, expected);
    }

    #[test]
    fn bad_args_are_refused_and_left_alone() {
        let bounds = |offset| ArgsError::OutOfBounds { offset, len: 128 };
        for (before, range, error) in [
            (args(96, 128), 0..79, ArgsError::Short(79)),
            (args(96, 128), 4..128, ArgsError::Misaligned),
            (args(92, 128), 0..128, ArgsError::Misaligned),
            (args(128, 0), 0..128, ArgsError::Cann90),
            (args(64, 0), 0..128, bounds(64)),
            (args(104, 136), 0..128, bounds(104)),
            (args(16, 48), 0..128, bounds(16)),
            (args(0xFFFF_FFF8, 128), 0..128, bounds(0xFFFF_FFF8)),
        ] {
            let mut words = before;
            assert_eq!(DeviceArgs::new(&mut words.as_mut_bytes()[range]).unwrap_err(), error);
            assert_eq!(words, before);
        }
    }
}
