//! Whether a recording is complete; if not, where, and what to set next time.

mod facts;
mod overflow;
mod words;

use std::collections::BTreeMap;

use skprof_formats::data::{CoreId, Gap, GapCause, RecordingHeader, RecordingKind};
use skprof_kernel_abi::stock::{RECORD_BYTES, capacity};

pub use self::facts::LossCause;
use self::facts::{Extent, LossFacts};
pub use self::overflow::Circumstances;
use self::overflow::{LARGEST_SLOT_KIB, Overflow, SLOT_STEP_KIB};
use super::cores::Cores;
use super::rows::Loss;
use crate::input::Unread;
use crate::measure::Profile;
use crate::measure::launch_id::{rank, zero};

/// Every way in which a recording is not complete.
pub fn of(
    header: &RecordingHeader,
    profile: &Profile,
    cores: &Cores,
    circumstances: Circumstances,
    lost_host_events: u64,
) -> Vec<Loss> {
    let mut by_cause: BTreeMap<GapCause, Vec<&Gap>> = BTreeMap::new();
    for gap in header.gaps.iter().chain(&profile.damage) {
        by_cause.entry(gap.cause).or_default().push(gap);
    }
    let mut losses = Vec::new();
    for (&cause, gaps) in &by_cause {
        losses.push(of_gaps(header, cause, gaps, cores, circumstances));
    }
    if header.cut {
        losses.push(LossFacts::Cut);
    }
    // Only skprof's metadata names the buffer, and it also states every full slot.
    let may_hide_loss = header.kind == RecordingKind::Trace && header.device.buffer.is_none();
    let has_partial_launches = profile.partial_launches > 0;
    if may_hide_loss && !by_cause.contains_key(&GapCause::SlotFull) {
        losses.extend(inferred_overflow(header, cores, circumstances, has_partial_launches));
    }
    if losses.is_empty() && has_partial_launches {
        losses.push(LossFacts::PartialLaunches { count: profile.partial_launches, may_hide_loss });
    }
    if lost_host_events > 0 {
        losses.push(LossFacts::DamagedHostEvents(lost_host_events));
    }
    if circumstances.dropped_host_events > 0 {
        losses.push(LossFacts::DroppedHostEvents(circumstances.dropped_host_events));
    }
    losses.into_iter().map(|facts| words::loss(rank(header), facts)).collect()
}

/// The loss of a whole rank.
pub fn of_unread(unread: &Unread) -> Loss {
    words::loss(unread.rank, LossFacts::Unread(unread.cause, unread.error.clone()))
}

fn of_gaps(
    header: &RecordingHeader,
    cause: GapCause,
    gaps: &[&Gap],
    all_cores: &Cores,
    circumstances: Circumstances,
) -> LossFacts {
    let mut cores: Vec<CoreId> = gaps.iter().filter_map(|gap| gap.core).collect();
    cores.sort_unstable();
    cores.dedup();
    let from_ns = gaps.iter().map(|gap| gap.from.since(zero(header))).min();
    let lost_records = gaps.iter().try_fold(0u64, |sum, gap| Some(sum.saturating_add(gap.lost?)));
    let slot_kib = header.device.core_size / 1024;
    let overflow = Overflow { recording: header, slot_kib, full: &cores, from_ns };
    let extent = Extent { cores: cores.clone(), from_ns, lost_records };
    match cause {
        GapCause::SlotFull => {
            LossFacts::FullSlots(extent, overflow.advice(all_cores, circumstances))
        }
        GapCause::Recycled if header.device.buffer.as_deref() == Some("once") => {
            LossFacts::PartFullSlots(extent)
        }
        GapCause::Recycled | GapCause::Overrun => {
            LossFacts::SlowDrain(cause, extent, overflow.larger_slot())
        }
        _ => LossFacts::Gaps(cause, extent),
    }
}

/// Trace JSON has no loss marker, but a full slot holds a telltale number of records. The stock
/// recorder leaves a few out, so beside partial launches a near miss counts too.
fn inferred_overflow(
    header: &RecordingHeader,
    cores: &Cores,
    circumstances: Circumstances,
    has_partial_launches: bool,
) -> Option<LossFacts> {
    let most = cores.iter().map(|(_, core)| core.all_records()).max()?;
    let bytes = u32::try_from(most).ok()?.checked_mul(RECORD_BYTES)?;
    let slot_kib = bytes.div_ceil(SLOT_STEP_KIB * 1024).max(1) * SLOT_STEP_KIB;
    let room = u64::from(capacity(slot_kib.checked_mul(1024)?));
    let least = if has_partial_launches { room - (room / 100).min(100) } else { room };
    if most < least || slot_kib > LARGEST_SLOT_KIB {
        return None;
    }
    let full = cores.iter().filter(|(_, core)| core.all_records() >= least);
    let from_ns = full.clone().map(|(_, core)| core.last_end.since(zero(header))).min();
    let full: Vec<CoreId> = full.map(|(id, _)| id).collect();
    let overflow = Overflow { recording: header, slot_kib, full: &full, from_ns };
    let advice = overflow.advice(cores, circumstances);
    let extent = Extent { cores: full, from_ns, lost_records: None };
    Some(LossFacts::InferredFullSlots { slot_kib, has_partial_launches, extent, advice })
}
