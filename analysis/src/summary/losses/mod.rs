//! Whether a recording is complete; if not, where, and what to set next time.

mod facts;
mod overflow;
mod words;

use std::collections::BTreeMap;

use skprof_formats::data::{CoreId, Gap, GapCause, RecordingHeader};

pub use self::facts::LossCause;
use self::facts::{LossExtent, LossFacts};
pub use self::overflow::Circumstances;
use self::overflow::Overflow;
use super::post_mortem::Ending;
use super::rows::Loss;
use crate::input::Unread;
use crate::measure::cores::Cores;
use crate::measure::full_slots::{SlotSize, may_hide_full_slots};
use crate::measure::launch_id::{rank, zero};
use crate::measure::{FlawCounts, Profile};

/// Every way in which a recording is not complete.
pub fn of(
    header: &RecordingHeader,
    profile: &Profile,
    circumstances: Circumstances,
    lost_host_events: u64,
    ending: &Ending,
) -> Vec<Loss> {
    let cores = &profile.cores;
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
    let may_hide_loss = may_hide_full_slots(header);
    let flaws = profile.flaws;
    let lacking =
        profile.partial_launches - flaws.ambiguous_launches - flaws.launches_of_too_many_blocks;
    let has_partial_launches = lacking > 0;
    if may_hide_loss && !by_cause.contains_key(&GapCause::SlotFull) {
        let is_explained = lacking <= ending.open_launches && ending.rules_out_full_slots;
        losses.extend(inferred_overflow(
            header,
            cores,
            circumstances,
            !is_explained && has_partial_launches,
        ));
    }
    if losses.is_empty() && has_partial_launches {
        // No slot is near full, so a larger one would not have ended the last launch.
        let may_hide_loss = may_hide_loss && lacking > ending.open_launches;
        losses.push(LossFacts::PartialLaunches { count: lacking, may_hide_loss });
    }
    losses.extend(of_flaws(flaws));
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

fn of_flaws(flaws: FlawCounts) -> impl Iterator<Item = LossFacts> {
    let FlawCounts { ambiguous_launches, launches_of_too_many_blocks, stray_records } = flaws;
    let all = [
        (ambiguous_launches, LossFacts::AmbiguousLaunches(ambiguous_launches)),
        (launches_of_too_many_blocks, LossFacts::TooManyBlocks),
        (stray_records, LossFacts::StrayRecords(stray_records)),
    ];
    all.into_iter().filter(|&(count, _)| count > 0).map(|(_, facts)| facts)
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
    let extent = LossExtent { cores: cores.clone(), from_ns, lost_records };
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
    let slot = SlotSize::holding(most)?;
    let slot_kib = slot.kib;
    let least = if has_partial_launches { slot.nearly_full() } else { slot.records };
    if most < least {
        return None;
    }
    let full = cores.iter().filter(|(_, core)| core.all_records() >= least);
    let from_ns = full.clone().map(|(_, core)| core.last_end.since(zero(header))).min();
    let full: Vec<CoreId> = full.map(|(id, _)| id).collect();
    let overflow = Overflow { recording: header, slot_kib, full: &full, from_ns };
    let advice = overflow.advice(cores, circumstances);
    let extent = LossExtent { cores: full, from_ns, lost_records: None };
    Some(LossFacts::InferredFullSlots { slot_kib, has_partial_launches, extent, advice })
}
