//! What to set after slots have filled.

use std::ops::ControlFlow;

use skprof_formats::data::{
    CoreId, DeviceTime, FileError, GapCause, HostEventKind, HostTime, Recording, RecordingHeader,
};

use super::facts::{LargerSlot, RunLength, SlotAdvice};
use crate::measure::cores::Cores;
use crate::measure::full_slots::{LARGEST_SLOT_KIB, SLOT_STEP_KIB};
use crate::measure::launch_id::zero;

/// What is known of a run beyond its records.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// `SKPROF_START` was `manual`.
    pub is_manual: bool,
    /// Host events that the process dropped, if the question needs host events.
    pub dropped_host_events: u64,
    /// The application's last range or graph launch.
    host_end: Option<DeviceTime>,
}

impl Circumstances {
    /// Reads the host events, if slots filled in the only window.
    pub fn of(recording: &Recording) -> Result<Self, FileError> {
        let filled = recording.gaps.iter().any(|gap| gap.cause == GapCause::SlotFull);
        let anchor = recording.anchors.last().filter(|_| filled && recording.windows.len() < 2);
        let Some(anchor) = anchor else { return Ok(Self::default()) };
        let mut last = None;
        recording.source.scan_host(&mut |batch| {
            let ends = batch.events.iter().filter_map(|event| match event.kind {
                HostEventKind::Range { end } => Some(end),
                HostEventKind::GraphLaunch { .. } => Some(event.time),
                _ => None,
            });
            last = last.max(ends.max());
            ControlFlow::Continue(())
        })?;
        let place = |time: HostTime| {
            let ns = time.ns().checked_add(anchor.device.ns())?.checked_sub(anchor.host.ns())?;
            Some(DeviceTime::from_ns(ns))
        };
        Ok(Self { host_end: last.and_then(place), ..Self::default() })
    }
}

/// Slots that filled.
pub struct Overflow<'a> {
    pub recording: &'a RecordingHeader,
    pub slot_kib: u32,
    /// The cores whose slots filled.
    pub full: &'a [CoreId],
    /// When the first did, from the start of the recording.
    pub from_ns: Option<u64>,
}

impl Overflow<'_> {
    /// How long a slot lasted and how long records kept coming, in the window in which it filled.
    fn spans_ns(&self) -> (u64, u64) {
        let RecordingHeader { windows, span, .. } = self.recording;
        let full = zero(self.recording).saturating_add(self.from_ns.unwrap_or(0));
        let span = span.unwrap_or_default();
        let window = windows.iter().rfind(|it| it.from <= full);
        let start = window.map_or(span.start, |it| it.from.max(span.start));
        let end = window.and_then(|it| it.to).unwrap_or(span.end);
        (full.since(start), end.since(start))
    }

    /// A slot size that lasts for `span_ns`, and is at least twice the present one.
    fn slot_for(&self, span_ns: u64) -> LargerSlot {
        let (lasted_ns, _) = self.spans_ns();
        let factor = span_ns.checked_div(lasted_ns).unwrap_or(0).saturating_add(1).max(2);
        let kib = u64::from(self.slot_kib.max(SLOT_STEP_KIB)).saturating_mul(factor);
        let kib = kib.min(LARGEST_SLOT_KIB.into()) as u32;
        LargerSlot {
            variable: self.recording.device.slot_variable(),
            kib: (self.slot_kib < LARGEST_SLOT_KIB).then_some(kib),
        }
    }

    /// A slot size for the whole of what was recorded.
    pub fn larger_slot(&self) -> LargerSlot {
        let (_, recorded_ns) = self.spans_ns();
        self.slot_for(recorded_ns)
    }

    /// The advice for slots that stayed full, given all the `cores` of the recording.
    pub fn advice(&self, cores: &Cores, circumstances: Circumstances) -> SlotAdvice {
        let (lasted_ns, recorded_ns) = self.spans_ns();
        let last = self.recording.span.unwrap_or_default().end;
        let beyond_ns = circumstances.host_end.map_or(0, |end| end.since(last));
        let run_ns = recorded_ns.saturating_add(beyond_ns);
        let mut used = cores.iter().filter(|(_, core)| core.all_records() > 0);
        let run_length = if beyond_ns > 0 {
            RunLength::AtLeastNs(run_ns)
        } else if used.all(|(core, _)| self.full.contains(&core)) {
            RunLength::Unknown
        } else {
            RunLength::RecordedNs(recorded_ns)
        };
        let slot = self.slot_for(run_ns);
        let knows_rate = lasted_ns > 0 && self.slot_kib > 0;
        let holds_ns = |kib: u32| lasted_ns as f64 * f64::from(kib) / f64::from(self.slot_kib);
        SlotAdvice {
            slot,
            holds_ns: slot.kib.filter(|_| knows_rate).map(holds_ns),
            run_length,
            has_windows: circumstances.is_manual || self.recording.windows.len() > 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::cores::Core;
    use crate::measure::simulated::{of_records, parent};
    use crate::summary::losses::{LossFacts, words};

    #[test]
    fn the_advice_says_what_is_known_of_the_runs_length() {
        let recording = of_records([parent(0, (0, 1), 0, 50_000)]);
        let cores = Cores(vec![Core { records: [1, 0], ..Core::default() }]);
        let overflow = Overflow {
            recording: &recording,
            slot_kib: 64,
            full: &[CoreId(0)],
            from_ns: Some(50_000),
        };
        let remedy = |circumstances| {
            let advice = overflow.advice(&cores, circumstances);
            words::loss(crate::Rank(0), LossFacts::FullSlots(Default::default(), advice)).remedy
        };
        let blind = remedy(Circumstances::default());
        assert!(blind.contains("=128 or more (that holds about 100 us; every slot"), "{blind}");
        assert!(blind.contains("SKPROF_START=manual"));
        let told = remedy(Circumstances {
            is_manual: true,
            host_end: Some(DeviceTime::from_ns(120_000)),
            dropped_host_events: 0,
        });
        assert!(told.contains("=192 or more") && told.contains("a run of 120 us"), "{told}");
        assert!(!told.contains("manual"));
    }
}
