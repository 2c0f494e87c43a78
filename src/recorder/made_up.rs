//! Data for tests that need no simulated device.

use skprof_formats::data::{Chip, CoreId, DeviceTime, Record};
use skprof_formats::validate::Validator;
use skprof_kernel_abi::stock::RawRecord;

/// The validator of core 0.
pub fn validator() -> Validator {
    Validator::for_slots(Chip::Arch2201, true).next().unwrap()
}

/// A valid record, as a stock kernel stores it.
pub fn raw_record() -> RawRecord {
    RawRecord {
        model: skprof_kernel_abi::tagged_model(0),
        blocks: 1,
        start_ticks: 5,
        end_ticks: 6,
        ..RawRecord::default()
    }
}

/// A record of this core and time.
pub fn record(core: u16, start_ns: u64, end_ns: u64) -> Record {
    Record {
        core: CoreId(core),
        start: DeviceTime::from_ns(start_ns),
        end: DeviceTime::from_ns(end_ns),
        ..validator().check(&raw_record()).unwrap()
    }
}
