//! Data for tests that need no simulated device.

use skprof_formats::data::{Chip, CoreId, DeviceTime, Record};
use skprof_formats::validate::Validator;
use skprof_kernel_abi::stock::RawRecord;

use super::settings::{Keep, Settings};

/// The flight recorder's settings for ten seconds.
pub fn keep() -> Keep {
    let given = [("SKPROF_SLOT_KIB", "64"), ("SKPROF_BUFFER", "ring"), ("SKPROF_KEEP", "10s")];
    let find = |name: &str| given.iter().find(|it| it.0 == name).map(|it| it.1.into());
    Settings::read(&find).unwrap().unwrap().keep.unwrap()
}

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
