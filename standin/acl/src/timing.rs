//! The times of superkernels as the device's scheduler sees them, which a profiler would collect.

use std::collections::VecDeque;

use skprof_sim::code;

use crate::driver::with_driver;
use crate::status;

/// `standin_timed_launch`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TimedLaunch {
    pub identity: u64,
    pub start_ns: u64,
    pub end_ns: u64,
}

#[derive(Default)]
pub struct Timing {
    is_on: bool,
    launches: VecDeque<TimedLaunch>,
}

impl Timing {
    pub fn note(&mut self, launch: TimedLaunch) {
        if self.is_on {
            self.launches.push_back(launch);
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_time_launches(is_on: i32) -> i32 {
    status(with_driver(|driver| {
        driver.timing.is_on = is_on != 0;
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_take_timed_launch(launch: &mut TimedLaunch) -> i32 {
    status(with_driver(|driver| {
        *launch = driver.timing.launches.pop_front().ok_or(code::BAD_PARAMETER)?;
        Ok(())
    }))
}
