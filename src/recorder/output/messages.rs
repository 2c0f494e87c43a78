//! Tells the user of a device's loss, without repeating itself.

use std::collections::BTreeSet;

use skprof_formats::data::{CoreId, FileError, GapCause, Window};

use crate::recorder::log::{Log, LogLevel};
use crate::recorder::settings::{MAX_SLOT_KIB, Settings};

/// A window's one warning of full slots.
enum FullSlotWarning {
    NotNeeded,
    /// It waits for the next commit, by which the other cores have shown how long the window is.
    Due {
        first_core: CoreId,
    },
    Given,
}

/// What has been said of one device.
pub struct Messages {
    log: Log,
    device_id: i32,
    slot_kib: u64,
    /// The variable by which the user gave the slot size.
    slot_variable: &'static str,
    warned_of: BTreeSet<GapCause>,
    full_slot_warning: FullSlotWarning,
    has_suggested_ring: bool,
}

impl Messages {
    pub fn new(log: Log, device_id: i32, settings: &Settings) -> Self {
        Self {
            log,
            device_id,
            slot_kib: u64::from(settings.slot_bytes / 1024),
            slot_variable: settings.slot_variable,
            warned_of: BTreeSet::new(),
            full_slot_warning: FullSlotWarning::NotNeeded,
            has_suggested_ring: false,
        }
    }

    pub fn begin_window(&mut self) {
        self.full_slot_warning = FullSlotWarning::NotNeeded;
    }

    /// Warns of the first loss with each cause that the user has not asked for.
    pub fn warn_of_loss(&mut self, core: CoreId, cause: GapCause) {
        if !self.warned_of.insert(cause) {
            return;
        }
        let problem = match cause {
            GapCause::Overrun => &format!(
                "the ring overwrote records before they were read; raise {}",
                self.slot_variable
            ),
            GapCause::Rejected => "a record never became valid and was stepped over",
            GapCause::CorruptOffset => "the slot's header is corrupt, so records may be missing",
            GapCause::StockKernel => {
                "a kernel built without skprof_kernel.h ran on a ring and is not recorded, and no \
                 slow step or hang is looked for; set SKPROF_BUFFER=recycle or rebuild it"
            }
            GapCause::Abandoned => "the last records could not be copied and were abandoned",
            _ => return,
        };
        self.log.warn(format_args!(
            "device {} core {core}: {problem}. sk_meta.json counts further cases",
            self.device_id
        ));
    }

    pub fn suggest_ring(&mut self) {
        if self.has_suggested_ring {
            return;
        }
        self.has_suggested_ring = true;
        let line = format!(
            "device {}: the kernel was built with skprof_kernel.h, \
             so SKPROF_BUFFER=ring would record it without gaps",
            self.device_id
        );
        self.log.say(LogLevel::Info, line);
    }

    pub fn note_full_slot(&mut self, core: CoreId) {
        if matches!(self.full_slot_warning, FullSlotWarning::NotNeeded) {
            self.full_slot_warning = FullSlotWarning::Due { first_core: core };
        }
    }

    /// The slot size to advise for a window that has outlasted a slot so many times over.
    pub fn needed_slot_kib(&self, overflow_factor: f64) -> u64 {
        // A quarter more than the estimate, and at least double: nobody knows when the run ends.
        let factor = (1.25 * overflow_factor).clamp(2.0, 1e9);
        let kib = (self.slot_kib as f64 * factor) as u64;
        kib.next_multiple_of(64)
    }

    /// Gives the window's warning of full slots, if it is due.
    pub fn warn_of_full_slot(&mut self, needed_kib: u64, window: Option<Window>) {
        let FullSlotWarning::Due { first_core } = self.full_slot_warning else { return };
        self.full_slot_warning = FullSlotWarning::Given;
        let Self { device_id, slot_kib, slot_variable, .. } = *self;
        let seen_ns = match window {
            Some(Window { from, to: Some(to), .. }) => to.since(from),
            _ => 0,
        };
        let advice = if needed_kib <= MAX_SLOT_KIB.into() {
            format!(
                "{slot_variable}={needed_kib} (now {slot_kib}) would have been enough \
                 for the {} ms seen so far. For longer runs",
                seen_ns / 1_000_000
            )
        } else {
            format!("No {slot_variable} (at most {MAX_SLOT_KIB}) would have been enough:")
        };
        // Tuning guides search the log for the first half of this sentence.
        let line = format!(
            "device {device_id} core {first_core} buffer is full, stop dump the time of nodes. \
             {advice} record a window with SKPROF_START=manual, or set SKPROF_BUFFER=recycle"
        );
        // It is an error, since CANN's logger drops warnings at its default level.
        self.log.say(LogLevel::Error, line);
    }

    /// Says that the window which has just closed is not in the output folder.
    pub fn report_lost_window(&self, error: &FileError) {
        self.log.say(LogLevel::Error, format_args!("device {}: {error}", self.device_id));
    }

    /// Says that recording has ended for good.
    pub fn report_stop(&self, reason: &str) {
        let line = format!(
            "device {} records no more, and its files are valid up to here: {reason}",
            self.device_id
        );
        self.log.say(LogLevel::Error, line);
    }
}
