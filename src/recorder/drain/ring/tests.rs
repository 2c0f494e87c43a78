//! Every transition of [`RingSlot`], with made-up observations and times.

use skprof_kernel_abi::ring::FIRST_SEQUENCE;

use super::*;
use crate::recorder::drain::position::{LATE_RECORD_LIMIT, Position};
use crate::recorder::made_up;

/// A ring of four entries.
const SLOT_BYTES: u32 = 2 * FIRST_ENTRY + 4 * ENTRY_BYTES;

fn header(written: u32) -> Header {
    let mut header = Header::new(SLOT_BYTES);
    header.head = FIRST_SEQUENCE.wrapping_add(written);
    header.not_head = !header.head;
    header
}

/// The entry that a kernel writes at a position, which is also its node id.
fn entry(position: u32) -> Entry {
    let mut entry = Entry { ids: u64::from(position) << 32, start_ticks: 5, end_ticks: 6, seal: 0 };
    let one_block = 1 << 8;
    let sequence = u64::from(FIRST_SEQUENCE.wrapping_add(position));
    let mut check = 0;
    for word in [sequence << 32 | 1 << 16 | one_block, entry.ids, 5, 6] {
        let product = u64::wrapping_mul(check ^ word, 0x9E37_79B9_7F4A_7C15);
        check = product ^ product >> 32;
    }
    entry.seal = check & !0xFFFF | one_block;
    entry
}

/// A slot that has seen a head after so many records.
fn slot(written: u32, now: Instant) -> RingSlot {
    let mut slot = RingSlot::new(made_up::validator(), SLOT_BYTES);
    slot.observe(&header(written), now);
    slot
}

/// Shows the slot the entries of these positions, and returns the positions that it accepts.
fn show(slot: &mut RingSlot, positions: &[u32]) -> Vec<u32> {
    let entries: Vec<_> = positions.iter().copied().map(entry).collect();
    let mut records = Vec::new();
    let invalid = slot.accept_valid(&mut &entries[..], &mut records).is_some();
    assert_eq!(invalid, records.len() < positions.len());
    records.iter().map(|record| record.node_id.0).collect()
}

#[test]
fn a_lap_is_counted_and_copies_do_not_wrap() {
    let now = Instant::now();
    let mut slot = slot(7, now);
    let read = slot.begin_read(None, now);
    assert_eq!(slot.next_action(&read), Some(Action::ReportOverrun { count: 3 }));
    assert_eq!(slot.next_action(&read), Some(Action::Copy { index: 3, count: 1 }));
    assert_eq!(show(&mut slot, &[3]), [3]);
    assert_eq!(slot.next_action(&read), Some(Action::Copy { index: 0, count: 3 }));
    assert_eq!(show(&mut slot, &[4, 5, 6]), [4, 5, 6]);
    assert_eq!(slot.next_action(&read), None);
}

#[test]
fn a_lap_during_the_copy_is_an_overrun_and_the_new_head_is_not_chased() {
    let now = Instant::now();
    let mut slot = slot(4, now);
    let mut read = slot.begin_read(None, now);
    assert_eq!(slot.next_action(&read), Some(Action::Copy { index: 0, count: 4 }));
    assert!(show(&mut slot, &[4, 1, 2, 3]).is_empty());
    slot.observe(&header(5), now);
    assert_eq!(slot.judge_invalid(&mut read, now), Fate::Lost(GapCause::Overrun));
    assert_eq!(show(&mut slot, &[1, 2, 3]), [1, 2, 3]);
    assert_eq!(slot.next_action(&read), None);
    assert_eq!(slot.position(), Position { announced: 5, consumed: 4 });
}

#[test]
fn a_late_entry_is_waited_for_a_second_from_when_it_was_first_missed() {
    let start = Instant::now();
    let mut slot = slot(1, start);
    for now in [start, start + LATE_RECORD_LIMIT / 2] {
        let mut read = slot.begin_read(None, now);
        assert_eq!(slot.judge_invalid(&mut read, now), Fate::Wait);
        assert_eq!(slot.next_action(&read), None);
    }
    let now = start + LATE_RECORD_LIMIT;
    slot.observe(&header(2), now);
    let mut read = slot.begin_read(None, now);
    assert_eq!(slot.judge_invalid(&mut read, now), Fate::Lost(GapCause::Rejected));
    assert_eq!(slot.judge_invalid(&mut read, now), Fate::Wait, "this one is new");
    assert_eq!(show(&mut slot, &[1]), [1]);
}

#[test]
fn giving_up_rejects_at_once_but_only_up_to_its_position() {
    let now = Instant::now();
    let mut slot = slot(2, now);
    let mut read = slot.begin_read(Some(1), now);
    assert_eq!(slot.judge_invalid(&mut read, now), Fate::Lost(GapCause::Rejected));
    assert_eq!(slot.judge_invalid(&mut read, now), Fate::Wait);
}

#[test]
fn outside_a_window_the_head_is_followed_across_the_wrap_of_its_numbers() {
    let now = Instant::now();
    let mut slot = slot(1500, now);
    slot.skip_to_head();
    assert_eq!(slot.next_action(&slot.begin_read(None, now)), None);
    assert_eq!(show(&mut slot, &[1500]), [1500]);
}

#[test]
fn a_head_that_is_torn_or_goes_back_is_ignored_and_is_corrupt_after_a_second() {
    let mut torn = header(3);
    torn.head += 1;
    for bad in [torn, header(1)] {
        let start = Instant::now();
        let later = start + LATE_RECORD_LIMIT;
        let mut slot = slot(2, start);
        slot.observe(&bad, start);
        assert!(!slot.has_sound_header() && !slot.has_corrupt_header(start));
        slot.observe(&bad, later);
        assert!(slot.has_corrupt_header(later));
        assert_eq!(slot.position().announced, 2);
        slot.observe(&header(3), later);
        assert!(slot.has_sound_header() && !slot.has_corrupt_header(later));
    }
}

#[test]
fn a_stock_kernel_is_reported_once_in_each_window() {
    let now = Instant::now();
    let mut slot = slot(0, now);
    slot.begin_window();
    assert!(!slot.take_stock_kernel_report());
    let mut used = header(0);
    used.stock_offset = SLOT_BYTES;
    for _window in 0..2 {
        for is_reported in [true, false] {
            slot.observe(&used, now);
            assert_eq!(slot.take_stock_kernel_report(), is_reported);
        }
        slot.begin_window();
    }
}
