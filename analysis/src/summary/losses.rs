//! Whether a recording is complete; if not, where, and what to set next time.

use std::collections::BTreeMap;

use skprof_formats::data::{Gap, GapCause, RecordingHeader, RecordingKind};
use skprof_kernel_abi::stock::{RECORD_BYTES, capacity};

use super::cores::Cores;
use super::overflow::{LARGEST_SLOT_KIB, Overflow, Run, SLOT_STEP_KIB};
use super::rows::Loss;
use crate::measure::Profile;
use crate::measure::launch_id::{rank, zero_ns};
use skprof_formats::units::{counted, runs, time};

/// Every way in which a recording is not complete, given the `host_events` that it lost.
pub fn of(
    recording: &RecordingHeader,
    profile: &Profile,
    cores: &Cores,
    run: Run,
    host_events: u64,
) -> Vec<Loss> {
    let mut by_cause: BTreeMap<GapCause, Vec<&Gap>> = BTreeMap::new();
    for gap in recording.gaps.iter().chain(&profile.damage) {
        by_cause.entry(gap.cause).or_default().push(gap);
    }
    let mut losses: Vec<_> =
        by_cause.iter().map(|(&it, gaps)| of_gaps(recording, it, gaps, cores, run)).collect();
    let plain = |cause, message: String, remedy: &str| Loss {
        rank: rank(recording),
        cause,
        message,
        remedy: remedy.into(),
        from_ns: None,
        cores: Vec::new(),
        lost_records: None,
    };
    if recording.cut {
        let remedy = "if the process still runs, read it again later; if it was killed, stop recording first; \
            if this is a copy, copy it again";
        losses.push(plain("cut", "the file ends early".into(), remedy));
    }
    // Only skprof's metadata names the buffer, and it also states every full slot.
    let is_silent = recording.kind == RecordingKind::Trace && recording.device.buffer.is_none();
    if is_silent && !by_cause.contains_key(&GapCause::SlotFull) {
        losses.extend(inferred_overflow(recording, cores, run, profile.partial_launches > 0));
    }
    if losses.is_empty() && profile.partial_launches > 0 {
        let lack = if profile.partial_launches == 1 { "lacks" } else { "lack" };
        let launches = format!("{} {lack} records", counted(profile.partial_launches, "launch"));
        losses.push(if is_silent {
            let why = "trace JSON has no loss marker, but either slots overflowed or recording \
                began or ended in mid-launch";
            let remedy = "raise ASCEND_PROF_SK_ON, or read the capture, which states its losses";
            plain("partial_launches", format!("{launches}; {why}"), remedy)
        } else {
            let message = format!("{launches}: recording began or ended in mid-launch");
            plain("partial_launches", message, "")
        });
    }
    if host_events > 0 {
        let message = format!("{} could not be read", counted(host_events, "host event"));
        losses.push(plain("damaged_host_events", message, "copy the file again from its source"));
    }
    losses
}

fn of_gaps(
    recording: &RecordingHeader,
    cause: GapCause,
    gaps: &[&Gap],
    all: &Cores,
    run: Run,
) -> Loss {
    let mut cores: Vec<u16> = gaps.iter().filter_map(|gap| gap.core).collect();
    cores.sort_unstable();
    cores.dedup();
    let from_ns = gaps.iter().map(|gap| gap.from_ns.saturating_sub(zero_ns(recording))).min();
    let lost_records = gaps.iter().try_fold(0u64, |sum, gap| Some(sum.saturating_add(gap.lost?)));
    let slot_kib = recording.device.core_size / 1024;
    let overflow = Overflow { recording, slot_kib, full: &cores, from_ns };
    let larger = |or: &str| match slot_kib {
        LARGEST_SLOT_KIB.. => or.to_owned(),
        _ => format!(
            "set {}={}, or {or}",
            overflow.recording.device.slot_variable(),
            overflow.larger_slot()
        ),
    };
    use GapCause::*;
    let (name, what, remedy) = match cause {
        SlotFull => ("slot_full", "slots filled", overflow.remedy(all, run)),
        Recycled if recording.device.buffer.as_deref() == Some("once") => {
            let remedy = "leave more time between windows, or call skprof_empty_slots".into();
            ("recycled", "slots that the window before had left part full ran out", remedy)
        }
        Recycled => {
            let remedy = larger("build the kernel for SKPROF_BUFFER=ring");
            ("recycled", "slots were full before they were emptied", remedy)
        }
        Overrun => {
            let remedy = larger("give the drain thread a core of its own");
            ("overrun", "the ring overwrote unread records", remedy)
        }
        Rejected => ("rejected", "records never became valid", "record again".into()),
        CorruptOffset => {
            let remedy = "check that nothing else writes to the buffer, and the SoC name".into();
            ("corrupt_offset", "slot headers made no sense", remedy)
        }
        StockKernel => {
            let remedy = "set SKPROF_BUFFER=recycle, or build it with skprof_kernel.h".into();
            ("stock_kernel", "a stock kernel ran on a ring", remedy)
        }
        Abandoned => {
            let remedy = "call skprof_flush before the device is reset".into();
            ("abandoned", "the device stopped answering", remedy)
        }
        DiskBudget => {
            let remedy = "raise SKPROF_DISK_MIB, or record shorter windows".into();
            ("disk_budget", "the disk budget ran out", remedy)
        }
        WriteFailed => {
            let remedy = "free some space, or point SKPROF_DIR at another disk".into();
            ("write_failed", "the file could not be written", remedy)
        }
        Damaged => {
            ("damaged", "part of the file is damaged", "copy it again from its source".into())
        }
        NotSetUp => {
            let remedy = "see the log for the cause; often device memory is short".into();
            ("not_set_up", "a failure left superkernels unrecorded", remedy)
        }
        Other => ("other", "records were lost", "a newer skprof can say why".into()),
    };
    let lost =
        lost_records.map_or("an unknown number of records".into(), |it| counted(it, "record"));
    let message = format!("{what}{}, losing {lost}", place(&cores, from_ns));
    Loss { rank: rank(recording), cause: name, message, remedy, from_ns, cores, lost_records }
}

fn place(cores: &[u16], from_ns: Option<u64>) -> String {
    let list = runs(cores.iter().map(|&core| core.into()));
    let on = match cores.len() {
        0 => String::new(),
        1 => format!(" on core {list}"),
        many => format!(" on {many} cores ({list})"),
    };
    let when = from_ns.filter(|&ns| ns > 0).map(|ns| format!(" from {}", time(ns as f64)));
    on + &when.unwrap_or_default()
}

/// Trace JSON has no loss marker, but a full slot holds a telltale number of records. The stock
/// recorder leaves a few out, so beside partial launches a near miss counts too.
fn inferred_overflow(
    recording: &RecordingHeader,
    cores: &Cores,
    run: Run,
    any_partial: bool,
) -> Option<Loss> {
    let records = cores.0.iter().map(|core| core.records[0] + core.records[1]);
    let most = records.clone().max()?;
    let bytes = u32::try_from(most).ok()?.checked_mul(RECORD_BYTES)?;
    let slot_kib = bytes.div_ceil(SLOT_STEP_KIB * 1024).max(1) * SLOT_STEP_KIB;
    let room = u64::from(capacity(slot_kib.checked_mul(1024)?));
    let least = if any_partial { room - (room / 100).min(100) } else { room };
    if most < least || slot_kib > LARGEST_SLOT_KIB {
        return None;
    }
    let full = (0..=u16::MAX).zip(records).filter(|&(_, count)| count >= least);
    let full: Vec<u16> = full.map(|(core, _)| core).collect();
    let last_ns = full.iter().map(|&core| cores.0[usize::from(core)].last_ns).min();
    let from_ns = last_ns.map(|ns| ns.saturating_sub(zero_ns(recording)));
    Some(Loss {
        rank: rank(recording),
        cause: "slot_full_inferred",
        message: format!(
            "{slot_kib} KiB slots seem to have filled{}; trace JSON has no loss marker, so this \
             overflow is inferred from {}",
            place(&full, from_ns),
            if any_partial { "partial launches and record counts" } else { "record counts" },
        ),
        remedy: Overflow { recording, slot_kib, full: &full, from_ns }.remedy(cores, run),
        from_ns,
        cores: full,
        lost_records: None,
    })
}
