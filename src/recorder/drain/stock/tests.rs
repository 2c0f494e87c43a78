//! Every transition of [`StockSlot`] and its filling, with made-up observations and times.

use std::time::Duration;

use super::*;
use crate::recorder::drain::position::{LATE_RECORD_LIMIT, Position};
use crate::recorder::made_up;
use crate::recorder::settings::{BufferMode, Start};

const CAPACITY: u32 = 4;
const SLOT_BYTES: u32 = FIRST_RECORD + CAPACITY * RECORD_BYTES;
/// An offset that no kernel leaves, at which one would still append.
const ODD_OFFSET: u32 = 49;
const ALMOST_TOO_LONG: Duration = Duration::from_millis(999);

/// `0` is a record that has not arrived, `!` is nonsense, and a letter is a valid one.
fn raw(symbol: char) -> RawRecord {
    let valid = RawRecord { node_id: symbol.into(), ..made_up::raw_record() };
    match symbol {
        '0' => RawRecord::default(),
        '!' => RawRecord { end_ticks: 4, ..valid },
        _ => valid,
    }
}

/// A slot in an open window.
fn slot(start: Start, mode: BufferMode) -> StockSlot {
    let mut slot = StockSlot::new(made_up::validator(), SLOT_BYTES, start, mode);
    slot.begin_window();
    slot
}

fn default_slot() -> StockSlot {
    slot(Start::Launch, BufferMode::Once)
}

/// Shows the slot this memory. Returns what it delivers, with `-` for each rejected record.
fn show(slot: &mut StockSlot, memory: &str, give_up_before: Option<u64>, now: Instant) -> String {
    let memory: Vec<_> = memory.chars().map(raw).collect();
    slot.observe(FIRST_RECORD + memory.len() as u32 * RECORD_BYTES, now);
    let awaits_refill = slot.awaits_refill();
    let probed =
        slot.filling.record_to_probe(awaits_refill, now).map(|index| &memory[index as usize]);
    let mut read = slot.filling.begin_read(give_up_before, probed, awaits_refill, now);
    let mut outcome = String::new();
    while let Some(Range { start, end }) = slot.filling.next_copy(&mut read) {
        let mut rest =
            slot.filling.hold_back_newest(&mut read, &memory[start as usize..end as usize]);
        loop {
            let mut records = Vec::new();
            let invalid = slot.filling.accept_valid(&mut rest, &mut records);
            outcome.extend(records.iter().filter_map(|record| char::from_u32(record.node_id.0)));
            match invalid.map(|invalid| slot.filling.judge_invalid(&read, invalid, now)) {
                None => break,
                Some(Fate::Wait) => return outcome,
                Some(Fate::Rejected) => outcome.push('-'),
            }
        }
        slot.filling.end_copy(&mut read);
    }
    outcome
}

/// The same without an offset, in copies that grow from one record.
fn search(slot: &mut StockSlot, memory: &str) -> String {
    let memory: Vec<_> = memory.chars().map(raw).collect();
    let mut records = Vec::new();
    for copy_size in 1.. {
        let Some(Range { start, end }) = slot.filling.next_unannounced(copy_size) else { break };
        let copied = &memory[start as usize..end as usize];
        if slot.filling.accept_unannounced(copied, &mut records) == Search::IsOver {
            break;
        }
    }
    records.iter().filter_map(|record| char::from_u32(record.node_id.0)).collect()
}

fn fail_to_arm(slot: &mut StockSlot) {
    assert_eq!(slot.plan_refill(), Refill::Arm);
    slot.note_failure_to_arm();
    slot.end_refill();
}

fn fill(slot: &mut StockSlot) {
    let now = Instant::now();
    assert_eq!(show(slot, "abcd", None, now), "abcd");
    assert_eq!(slot.end_read(now), None);
    assert!(slot.needs_zeroing());
}

/// Arms the slot as it asks, and returns the gap that it reports.
fn refill(slot: &mut StockSlot) -> Option<GapCause> {
    assert_eq!(slot.plan_refill(), Refill::Arm);
    if slot.needs_zeroing() {
        slot.note_zeroed();
    }
    slot.note_armed();
    slot.end_refill()
}

#[test]
fn the_newest_record_waits_until_it_repeats_or_is_followed() {
    let mut slot = default_slot();
    let now = Instant::now();
    let polls = ["ab", "aB", "aB", "aBc"].map(|memory| show(&mut slot, memory, None, now));
    assert_eq!(polls, ["a", "", "B", ""]);
    assert_eq!(show(&mut slot, "aBCd", None, now), "Cd", "a full slot is read again at once");
}

#[test]
fn a_wait_copies_one_record_and_ends_when_that_arrives() {
    let mut slot = default_slot();
    let now = Instant::now();
    assert_eq!(show(&mut slot, "a0c", None, now), "a");
    let mut read = slot.filling.begin_read(None, None, false, now);
    assert_eq!(slot.filling.next_copy(&mut read), Some(1..2));
    assert_eq!(show(&mut slot, "abc", None, now), "b");
    assert_eq!(show(&mut slot, "abc", None, now), "c");
}

#[test]
fn zeros_are_rejected_after_a_second_and_only_if_a_record_follows() {
    let mut slot = default_slot();
    let start = Instant::now();
    assert_eq!(show(&mut slot, "00c", None, start), "");
    assert_eq!(show(&mut slot, "00c", None, start + ALMOST_TOO_LONG), "");
    assert_eq!(show(&mut slot, "000", None, start + LATE_RECORD_LIMIT), "");
    assert_eq!(show(&mut slot, "00c", None, start + LATE_RECORD_LIMIT), "--");
}

#[test]
fn a_record_announced_after_a_wait_began_gets_its_own_second() {
    let mut slot = default_slot();
    let start = Instant::now();
    assert_eq!(show(&mut slot, "0b", None, start), "");
    assert_eq!(show(&mut slot, "0b0d", None, start + LATE_RECORD_LIMIT), "-b");
    assert_eq!(show(&mut slot, "0b0d", None, start + 2 * LATE_RECORD_LIMIT), "-d");
}

#[test]
fn zeros_at_the_end_do_not_keep_a_full_slot_from_its_refill() {
    let mut slot = slot(Start::Launch, BufferMode::Recycle);
    let start = Instant::now();
    assert_eq!(show(&mut slot, "abc0", None, start), "abc");
    assert_eq!(show(&mut slot, "abc0", None, start + LATE_RECORD_LIMIT), "-");
}

#[test]
fn nonsense_is_rejected_at_the_second_look() {
    let mut slot = default_slot();
    let now = Instant::now();
    assert_eq!(show(&mut slot, "a!", None, now), "a");
    assert_eq!(show(&mut slot, "a!", None, now), "-");
}

#[test]
fn giving_up_rejects_at_once_but_only_up_to_its_position() {
    assert_eq!(show(&mut default_slot(), "0b0", Some(2), Instant::now()), "-b");
    assert_eq!(show(&mut default_slot(), "0b", Some(2), Instant::now()), "-b");
}

#[test]
fn by_default_a_full_slot_is_reported_once_a_window_and_never_written() {
    let mut slot = default_slot();
    assert_eq!(slot.plan_refill(), Refill::Nothing);
    fill(&mut slot);
    for _window in 0..2 {
        assert_eq!(slot.plan_refill(), Refill::ReportFull);
        assert_eq!(slot.plan_refill(), Refill::Nothing);
        slot.begin_window();
    }
}

#[test]
fn recycling_reports_a_gap_for_each_refill_until_the_window_ends() {
    let mut slot = slot(Start::Launch, BufferMode::Recycle);
    for _ in 0..3 {
        assert_eq!(slot.room_until_refill(), Some(CAPACITY));
        fill(&mut slot);
        assert_eq!(slot.room_until_refill(), Some(0));
        assert_eq!(refill(&mut slot), Some(GapCause::Recycled));
    }
    assert_eq!(slot.position(), Position { announced: 12, consumed: 12 });
    slot.end_window();
    assert_eq!(slot.room_until_refill(), None);
}

#[test]
fn the_arming_that_opens_a_window_is_no_gap_and_is_its_only_refill() {
    let mut slot = slot(Start::Manual, BufferMode::Once);
    slot.observe(stock::parked_offset(SLOT_BYTES), Instant::now());
    assert_eq!(refill(&mut slot), None);
    fill(&mut slot);
    assert_eq!(slot.plan_refill(), Refill::ReportFull);
}

#[test]
fn a_part_full_slot_gets_one_refill_and_an_empty_one_gets_none() {
    let mut slot = slot(Start::Manual, BufferMode::Once);
    refill(&mut slot);
    slot.begin_window();
    assert!(!slot.may_be_refilled());

    slot.observe(FIRST_RECORD + RECORD_BYTES, Instant::now());
    slot.begin_window();
    assert_eq!(slot.plan_refill(), Refill::Nothing);
    fill(&mut slot);
    assert_eq!(refill(&mut slot), Some(GapCause::Recycled));
    assert!(!slot.may_be_refilled());
}

#[test]
fn arming_that_fails_is_one_gap_however_often_it_is_tried() {
    let mut slot = slot(Start::Manual, BufferMode::Once);
    for gap in [Some(GapCause::Recycled), None] {
        assert_eq!(slot.plan_refill(), Refill::Arm);
        assert_eq!(slot.end_refill(), gap);
    }
    assert_eq!(refill(&mut slot), None);
}

#[test]
fn arming_that_failed_and_took_effect_is_noticed() {
    let mut slot = slot(Start::Manual, BufferMode::Recycle);
    fail_to_arm(&mut slot);
    slot.observe(SLOT_BYTES, Instant::now());
    assert!(!slot.takes_records(), "that may be the offset of the filling before");
    slot.observe(0, Instant::now());
    fill(&mut slot);
    assert_eq!(refill(&mut slot), Some(GapCause::Recycled));
}

#[test]
fn a_slot_that_may_have_filled_after_a_failure_to_arm_is_zeroed_again() {
    let mut slot = slot(Start::Manual, BufferMode::Recycle);
    assert!(!slot.needs_zeroing());
    fail_to_arm(&mut slot);
    slot.observe(SLOT_BYTES, Instant::now());
    assert_eq!(slot.plan_refill(), Refill::Arm);
    assert!(slot.needs_zeroing());
    slot.note_zeroed();
    assert!(!slot.needs_zeroing());
}

#[test]
fn arming_that_failed_and_took_effect_is_not_zeroed_and_uses_the_only_refill() {
    let mut slot = slot(Start::Manual, BufferMode::Once);
    fail_to_arm(&mut slot);
    slot.observe(FIRST_RECORD + RECORD_BYTES, Instant::now());
    assert!(!slot.needs_zeroing(), "the kernel is appending");
    fill(&mut slot);
    assert_eq!(slot.plan_refill(), Refill::ReportFull);
}

#[test]
fn without_an_offset_too_the_newest_record_waits_until_it_repeats_or_is_followed() {
    let mut slot = default_slot();
    slot.observe(ODD_OFFSET, Instant::now());
    let polls = ["a000", "A000", "A000", "Ab00", "ABcd", "ABcD", "ABcD"];
    assert_eq!(polls.map(|memory| search(&mut slot, memory)), ["", "", "A", "", "Bc", "", "D"]);
}

#[test]
fn a_corrupt_offset_is_reported_once_a_window_and_records_are_still_found() {
    let mut slot = default_slot();
    let now = Instant::now();
    slot.observe(ODD_OFFSET, now);
    assert_eq!(slot.filling.next_unannounced(8), Some(0..CAPACITY));
    assert_eq!(["ab00"; 2].map(|memory| search(&mut slot, memory)), ["a", "b"]);
    assert_eq!(slot.position(), Position { announced: 2, consumed: 2 });
    for _window in 0..2 {
        assert_eq!(slot.end_read(now), Some(GapCause::CorruptOffset));
        assert_eq!(slot.end_read(now), None);
        slot.begin_window();
    }
    slot.observe(FIRST_RECORD + 2 * RECORD_BYTES, now);
    assert!(!slot.is_corrupt());
    slot.observe(FIRST_RECORD + RECORD_BYTES, now);
    assert!(slot.is_corrupt(), "an offset never goes back");
}

#[test]
fn a_corrupt_slot_is_spent_only_once_it_has_blocked_the_kernel_and_may_be_refilled() {
    for (mode, offset, waited, is_spent) in [
        (BufferMode::Recycle, u32::MAX, LATE_RECORD_LIMIT, true),
        (BufferMode::Recycle, u32::MAX, ALMOST_TOO_LONG, false),
        (BufferMode::Recycle, ODD_OFFSET, LATE_RECORD_LIMIT, false),
        (BufferMode::Once, u32::MAX, LATE_RECORD_LIMIT, false),
    ] {
        let mut slot = slot(Start::Launch, mode);
        let start = Instant::now();
        slot.observe(u32::MAX, start);
        slot.observe(offset, start + waited);
        slot.end_read(start + waited);
        assert_eq!(slot.needs_zeroing(), is_spent, "{mode:?} {offset} {waited:?}");
    }
}

#[test]
fn a_slot_that_is_emptied_at_a_quiet_point_ignores_its_offset_and_counts_on() {
    let mut slot = default_slot();
    let now = Instant::now();
    assert_eq!(show(&mut slot, "ab", Some(2), now), "ab");
    slot.note_closed_to_kernel();
    slot.observe(stock::parked_offset(SLOT_BYTES), now);
    assert!(slot.needs_zeroing());
    slot.note_zeroed();
    slot.note_armed();
    assert_eq!(show(&mut slot, "c", Some(3), now), "c");
    assert_eq!(slot.position(), Position { announced: 3, consumed: 3 });
}
