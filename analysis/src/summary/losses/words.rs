//! The one place where losses and their remedies are put into words.

use skprof_formats::data::GapCause;
use skprof_formats::units::{counted, runs, time};

use super::facts::{LargerSlot, LossCause, LossExtent, LossFacts, RunLength, SlotAdvice};
use crate::{Loss, Rank};

pub fn loss(rank: Rank, facts: LossFacts) -> Loss {
    let message = message(&facts);
    let remedy = remedy(&facts);
    let (cause, extent, suggested_slot_kib) = match facts {
        LossFacts::FullSlots(extent, advice) => (LossCause::SlotFull, extent, advice.slot.kib),
        LossFacts::SlowDrain(cause, extent, slot) => (LossCause::of_gap(cause), extent, slot.kib),
        LossFacts::PartFullSlots(extent) => (LossCause::Recycled, extent, None),
        LossFacts::Gaps(cause, extent) => (LossCause::of_gap(cause), extent, None),
        LossFacts::InferredFullSlots { extent, advice, .. } => {
            (LossCause::SlotFullInferred, extent, advice.slot.kib)
        }
        LossFacts::Cut => (LossCause::Cut, LossExtent::default(), None),
        LossFacts::PartialLaunches { .. } => {
            (LossCause::PartialLaunches, LossExtent::default(), None)
        }
        LossFacts::DamagedHostEvents(_) => {
            (LossCause::DamagedHostEvents, LossExtent::default(), None)
        }
        LossFacts::DroppedHostEvents(_) => {
            (LossCause::DroppedHostEvents, LossExtent::default(), None)
        }
        LossFacts::Unread(cause, _) => (LossCause::of_unread(cause), LossExtent::default(), None),
        LossFacts::AmbiguousLaunches(_) => {
            (LossCause::AmbiguousLaunches, LossExtent::default(), None)
        }
        LossFacts::StrayRecords(count) => {
            let extent = LossExtent { lost_records: Some(count), ..LossExtent::default() };
            (LossCause::StrayRecords, extent, None)
        }
        LossFacts::TooManyBlocks => (LossCause::TooManyBlocks, LossExtent::default(), None),
    };
    let LossExtent { cores, from_ns, lost_records } = extent;
    Loss { rank, cause, message, remedy, from_ns, cores, lost_records, suggested_slot_kib }
}

fn message(facts: &LossFacts) -> String {
    match facts {
        LossFacts::FullSlots(extent, _) => losing(of_gap(GapCause::SlotFull).what, extent),
        LossFacts::SlowDrain(cause, extent, _) | LossFacts::Gaps(cause, extent) => {
            losing(of_gap(*cause).what, extent)
        }
        LossFacts::PartFullSlots(extent) => {
            losing("slots that the window before had left part full ran out", extent)
        }
        LossFacts::InferredFullSlots { slot_kib, has_partial_launches, extent, .. } => format!(
            "{slot_kib} KiB slots seem to have filled{}; trace JSON has no loss marker, so this \
             overflow is inferred from {}record counts",
            place(extent),
            if *has_partial_launches { "partial launches and " } else { "" },
        ),
        LossFacts::Cut => "the file ends early".into(),
        LossFacts::PartialLaunches { count, may_hide_loss } => {
            let lack = if *count == 1 { "lacks" } else { "lack" };
            let why = if *may_hide_loss {
                "; trace JSON has no loss marker, but either slots overflowed or recording began \
                 or ended in mid-launch"
            } else {
                ": recording began or ended in mid-launch"
            };
            format!("{} {lack} records{why}", counted(*count, "launch"))
        }
        LossFacts::DamagedHostEvents(count) => {
            format!("{} could not be read", counted(*count, "host event"))
        }
        LossFacts::DroppedHostEvents(count) => {
            format!(
                "the process dropped {}, so ranges may be missing",
                counted(*count, "host event")
            )
        }
        LossFacts::Unread(_, error) => {
            format!("nothing was read, as {} ({})", error.cause, error.path.display())
        }
        LossFacts::AmbiguousLaunches(count) => format!(
            "{} left out: a superkernel overlaps itself, or its blocks start so far apart that \
             they could belong to either of two launches",
            counted(*count, "ambiguous launch")
        ),
        LossFacts::StrayRecords(count) => format!(
            "{} left out: a node cannot start before its launch or end after it",
            counted(*count, "record")
        ),
        LossFacts::TooManyBlocks => "a superkernel has more than 255 blocks on a kind of core, \
            the most that a record can count, so its launches are left out"
            .into(),
    }
}

fn remedy(facts: &LossFacts) -> String {
    match facts {
        LossFacts::FullSlots(_, advice) | LossFacts::InferredFullSlots { advice, .. } => {
            after_full_slots(advice)
        }
        LossFacts::SlowDrain(cause, _, LargerSlot { variable, kib: Some(kib) }) => {
            format!("set {variable}={kib}, or {}", of_gap(*cause).remedy)
        }
        LossFacts::SlowDrain(cause, ..) | LossFacts::Gaps(cause, _) => of_gap(*cause).remedy.into(),
        LossFacts::PartFullSlots(_) => {
            "leave more time between windows, or call skprof_empty_slots".into()
        }
        LossFacts::Cut => {
            "if the process still runs, read it again later; if it was killed, stop recording \
             first; if this is a copy, copy it again"
                .into()
        }
        LossFacts::PartialLaunches { may_hide_loss: true, .. } => {
            "raise ASCEND_PROF_SK_ON, or read the capture, which states its losses".into()
        }
        LossFacts::PartialLaunches { may_hide_loss: false, .. } => String::new(),
        LossFacts::DamagedHostEvents(_) => "copy the file again from its source".into(),
        LossFacts::DroppedHostEvents(_) => {
            "push fewer ranges and marks, and none before the first superkernel is built".into()
        }
        LossFacts::Unread(_, error) => error.remedy.clone(),
        LossFacts::AmbiguousLaunches(_) => "the ordinary profiler has their times".into(),
        LossFacts::StrayRecords(_) => "copy the file again from its source, or record again".into(),
        LossFacts::TooManyBlocks => "launch it with at most 255 blocks on each kind of core".into(),
    }
}

struct GapWords {
    what: &'static str,
    /// What helps, apart from larger slots.
    remedy: &'static str,
}

fn of_gap(cause: GapCause) -> GapWords {
    use GapCause::*;
    let (what, remedy) = match cause {
        SlotFull => ("slots filled", "SKPROF_BUFFER=recycle to keep recording"),
        Recycled => {
            ("slots were full before they were emptied", "build the kernel for SKPROF_BUFFER=ring")
        }
        Overrun => ("the ring overwrote unread records", "give the drain thread a core of its own"),
        Rejected => (
            "records never became valid",
            "record again, with at most 255 blocks on each kind of core, which is all that a \
             record can count",
        ),
        CorruptOffset => (
            "slot headers made no sense",
            "check that nothing else writes to the buffer, and the SoC name",
        ),
        StockKernel => (
            "a stock kernel ran on a ring",
            "set SKPROF_BUFFER=recycle, or build it with skprof_kernel.h",
        ),
        Abandoned => {
            ("the device stopped answering", "call skprof_flush before the device is reset")
        }
        DiskBudget => {
            ("the disk budget ran out", "raise SKPROF_DISK_MIB, or record shorter windows")
        }
        WriteFailed => (
            "the file could not be written",
            "free some space, or point SKPROF_DIR at another disk",
        ),
        Damaged => ("part of the file is damaged", "copy it again from its source"),
        NotSetUp => (
            "a failure left superkernels unrecorded",
            "see the log for the cause; often device memory is short",
        ),
        Other => ("records were lost", "a newer skprof can say why"),
    };
    GapWords { what, remedy }
}

fn after_full_slots(advice: &SlotAdvice) -> String {
    let record_less = if advice.has_windows {
        "record shorter windows"
    } else {
        "SKPROF_START=manual to skip warm-up"
    };
    let others = format!("{}, or {record_less}", of_gap(GapCause::SlotFull).remedy);
    let LargerSlot { variable, kib: Some(kib) } = advice.slot else {
        return format!("set {others}");
    };
    let holds = match advice.holds_ns {
        Some(ns) => format!("that holds about {}; ", time(ns)),
        None => String::new(),
    };
    let length = match advice.run_length {
        RunLength::AtLeastNs(ns) => {
            format!("host events show a run of {} or more", time(ns as f64))
        }
        RunLength::RecordedNs(ns) => format!("{} were recorded", time(ns as f64)),
        RunLength::Unknown => "every slot filled, so the run's length is unknown".into(),
    };
    format!("set {variable}={kib} or more ({holds}{length}), {others}")
}

fn losing(what: &str, extent: &LossExtent) -> String {
    let lost = match extent.lost_records {
        Some(records) => counted(records, "record"),
        None => "an unknown number of records".into(),
    };
    format!("{what}{}, losing {lost}", place(extent))
}

/// As in ` on 3 cores (0-2) from 1.50 ms`, with what is known of that.
fn place(extent: &LossExtent) -> String {
    let list = runs(extent.cores.iter().map(|core| core.0.into()));
    let mut text = match extent.cores.len() {
        0 => String::new(),
        1 => format!(" on core {list}"),
        many => format!(" on {many} cores ({list})"),
    };
    if let Some(from_ns) = extent.from_ns.filter(|&ns| ns > 0) {
        text += &format!(" from {}", time(from_ns as f64));
    }
    text
}
