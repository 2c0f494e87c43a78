//! The functions that steer the simulation. CANN has none of them.

use std::slice;
use std::time::Duration;

use skprof_sim::{Cores, Event, Faults, Kernel, Visibility};

use crate::{RUNTIME, fail_on_violation};

#[unsafe(no_mangle)]
pub extern "C" fn standin_set_capturing(capturing: i32) {
    RUNTIME.machine.set_capturing(capturing != 0);
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_set_faults(
    fail_per_mille: u32,
    delay_per_mille: u32,
    delay_us: u64,
    seed: u64,
) {
    RUNTIME.machine.set_faults(Faults {
        fail_per_mille,
        delay_per_mille,
        delay: Duration::from_micros(delay_us),
        seed,
        ..Faults::default()
    });
}

/// The bytes copied to the host so far.
#[unsafe(no_mangle)]
pub extern "C" fn standin_read_bytes() -> u64 {
    RUNTIME.machine.traffic().read_bytes
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_allocated_bytes(device: i32) -> u64 {
    RUNTIME.machine.allocated_bytes(device)
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_check_rules() {
    fail_on_violation();
}

/// Simulated cores for a Rust host: of the stock kernel or of our header. With a seed, they run
/// under a cache that reorders write-backs.
#[unsafe(no_mangle)]
pub extern "C" fn standin_cores_new(uses_header: bool, late_seed: Option<&u64>) -> Box<Cores> {
    let kernel = if uses_header { Kernel::Header } else { Kernel::Stock };
    let visibility = match late_seed {
        Some(&seed) => Visibility::Late(seed),
        None => Visibility::Immediate,
    };
    Box::new(Cores::new(RUNTIME.machine.clone(), kernel, visibility))
}

/// Runs a launch, then writes the cache back if `settle`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_cores_run(
    cores: &mut Cores,
    args: *mut u8,
    args_size: usize,
    events: *const Event,
    count: usize,
    settle: bool,
) {
    // SAFETY: the caller lends both arrays.
    unsafe {
        cores.run(
            slice::from_raw_parts_mut(args, args_size),
            slice::from_raw_parts(events, count),
            |_| {},
        )
    };
    if settle {
        cores.settle();
    }
}
