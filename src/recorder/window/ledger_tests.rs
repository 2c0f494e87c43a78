//! The ledger, with made-up records.

use skprof_formats::data::GapCause::{DiskBudget, NotSetUp, Overrun, Recycled, Rejected, SlotFull};
use skprof_formats::data::{CoreId, DeviceTime, Gap, GapCause, Window};

use super::Ledger;
use crate::recorder::made_up::record;

/// A gap on core 0 whose records are not counted.
fn gap(cause: GapCause, from_ns: u64, to_ns: Option<u64>) -> Gap {
    Gap { cause, core: Some(CoreId(0)), from: at(from_ns), to: to_ns.map(at), lost: None }
}

fn at(ns: u64) -> DeviceTime {
    DeviceTime::from_ns(ns)
}

fn opened() -> Ledger {
    let mut ledger = Ledger::default();
    ledger.open_window(2, 1);
    ledger
}

#[test]
fn a_window_spans_its_records_and_is_announced_once_it_has_some() {
    let mut ledger = opened();
    assert_eq!(ledger.take_announcement(), None);
    ledger.add(&[record(0, 20, 30), record(0, 10, 40)]);
    ledger.add(&[record(1, 15, 35)]);
    let window = Window { index: 1, from: at(10), to: Some(at(40)), records: 3 };
    assert_eq!(ledger.take_announcement(), Some(Window { to: None, records: 0, ..window }));
    assert_eq!(ledger.take_announcement(), None);
    assert_eq!(ledger.total().windows, [Window { to: None, ..window }]);
    assert_eq!(ledger.close_window(), Some(window));
    assert_eq!(ledger.latest_window(), Some(window));
}

#[test]
fn only_windows_with_records_are_numbered_and_the_last_hundred_are_listed() {
    let mut ledger = Ledger::default();
    for time_ns in 1..=102 {
        ledger.open_window(1, 1);
        assert_eq!(ledger.latest_window(), None);
        assert_eq!(ledger.close_window(), None);
        ledger.open_window(1, 1);
        ledger.add(&[record(0, time_ns, time_ns)]);
        ledger.close_window();
    }
    assert!(ledger.total().windows.iter().map(|window| window.index).eq(3..=102));
}

#[test]
fn nothing_is_counted_or_lost_outside_a_window() {
    let mut ledger = Ledger::default();
    ledger.add(&[record(0, 1, 2)]);
    ledger.lose(CoreId(0), Overrun, Some(1));
    ledger.lose_launches(NotSetUp);
    assert_eq!(ledger.records(), 0);
    assert!(ledger.total().loss.is_none());
}

#[test]
fn like_losses_are_one_gap_which_the_cores_next_record_closes() {
    let mut ledger = opened();
    ledger.add(&[record(0, 10, 20)]);
    ledger.lose(CoreId(0), Overrun, Some(2));
    ledger.lose(CoreId(0), Overrun, Some(3));
    assert_eq!(ledger.add(&[record(1, 30, 40)]), None);
    let closed = ledger.add(&[record(0, 50, 60)]);
    assert_eq!(closed, Some(Gap { lost: Some(5), ..gap(Overrun, 20, Some(60)) }));
    assert_eq!(ledger.window_loss().counted_records, 5);
    assert_eq!(ledger.window_loss().gaps[&Overrun], 1);
}

#[test]
fn a_loss_of_another_kind_takes_over_the_time_and_closing_leaves_it_endless() {
    let mut ledger = opened();
    ledger.add(&[record(0, 10, 20)]);
    ledger.lose(CoreId(0), Rejected, Some(1));
    ledger.lose(CoreId(0), Recycled, None);
    ledger.lose(CoreId(0), Recycled, None);
    assert_eq!(ledger.take_gaps(), [Gap { lost: Some(1), ..gap(Rejected, 20, Some(20)) }]);
    ledger.close_window();
    assert_eq!(ledger.take_gaps(), [gap(Recycled, 20, None)]);
    assert_eq!(ledger.total().loss.uncounted_gaps, 1);
}

#[test]
fn no_gap_reaches_back_into_an_earlier_window() {
    let mut ledger = opened();
    ledger.add(&[record(0, 10, 20)]);
    ledger.close_window();
    ledger.open_window(2, 1);
    ledger.lose_rest(CoreId(0), SlotFull);
    ledger.lose(CoreId(1), Recycled, None);
    assert_eq!(ledger.take_gaps(), [], "the window has no start yet");
    let closed = ledger.add(&[record(1, 50, 60)]);
    assert_eq!(closed, Some(Gap { core: Some(CoreId(1)), ..gap(Recycled, 20, Some(60)) }));
    assert_eq!(ledger.take_gaps(), [gap(SlotFull, 50, None)]);
}

#[test]
fn missing_launches_are_stated_once_in_each_window() {
    let mut ledger = Ledger::default();
    for windows in 1..=2 {
        ledger.open_window(1, 1);
        ledger.lose_launches(NotSetUp);
        ledger.lose_launches(NotSetUp);
        ledger.close_window();
        assert_eq!(ledger.total().loss.gaps[&NotSetUp], windows);
    }
}

/// A gap of all cores, with which recording ends.
fn final_gap(from_ns: u64, to_ns: Option<u64>) -> Gap {
    Gap { core: None, ..gap(DiskBudget, from_ns, to_ns) }
}

#[test]
fn the_final_gap_covers_what_was_not_kept_and_every_later_section() {
    let mut ledger = opened();
    ledger.add(&[record(0, 10, 20)]);
    ledger.note_read_to_end(CoreId(1));
    ledger.note_committed();
    ledger.add(&[record(0, 50, 60)]);
    ledger.add(&[record(1, 30, 40)]);
    ledger.lose_all_from_now(DiskBudget, 2);
    assert_eq!(ledger.close_window().map(|window| window.records), Some(1));
    assert_eq!(ledger.take_gaps(), [final_gap(20, None)]);
    assert_eq!(ledger.begin_section(), [final_gap(20, None)]);
    assert_eq!(ledger.records(), 1);
}

#[test]
fn the_final_gap_reaches_back_to_a_core_that_was_behind_but_not_to_an_idle_one() {
    const SECOND: u64 = 1_000_000_000;
    let start_of_final_gap = |visit_core_0: fn(&mut Ledger)| {
        let mut ledger = opened();
        ledger.add(&[record(0, 10, 20)]);
        ledger.add(&[record(1, 30, 5 * SECOND)]);
        visit_core_0(&mut ledger);
        ledger.note_committed();
        ledger.lose_all_from_now(DiskBudget, 0);
        ledger.take_gaps()[0].from.ns()
    };
    assert_eq!(start_of_final_gap(|_| {}), 20);
    assert_eq!(start_of_final_gap(|ledger| ledger.note_read_to_end(CoreId(0))), 4 * SECOND);
    let is_blind = |ledger: &mut Ledger| {
        ledger.lose(CoreId(0), Recycled, None);
        ledger.note_read_to_end(CoreId(0));
    };
    assert_eq!(start_of_final_gap(is_blind), 20);
}

#[test]
fn the_final_gap_covers_the_gaps_of_a_window_whose_end_was_not_kept() {
    let mut ledger = opened();
    ledger.add(&[record(0, 10, 20)]);
    ledger.add(&[record(1, 30, 40)]);
    ledger.lose(CoreId(0), Recycled, None);
    ledger.note_committed();
    ledger.close_window();
    assert_eq!(ledger.take_gaps(), [gap(Recycled, 20, None)]);
    ledger.lose_all_from_now(DiskBudget, 0);
    assert_eq!(ledger.take_gaps(), [final_gap(20, None)]);
}

#[test]
fn the_final_gap_of_a_window_that_was_never_committed_starts_after_the_one_before() {
    let mut ledger = opened();
    ledger.add(&[record(0, 10, 20)]);
    ledger.close_window();
    ledger.note_committed();
    ledger.open_window(2, 1);
    ledger.add(&[record(0, 50, 60)]);
    ledger.lose_all_from_now(DiskBudget, 0);
    assert_eq!(ledger.take_gaps(), [final_gap(20, Some(50)), final_gap(50, None)]);
    assert_eq!(ledger.total().loss.gaps[&DiskBudget], 1);
}

#[test]
fn a_section_has_its_own_records_and_the_gaps_that_reach_into_it() {
    let mut ledger = opened();
    ledger.add(&[record(0, 10, 20)]);
    ledger.lose_rest(CoreId(0), SlotFull);
    ledger.lose(CoreId(1), Recycled, None);
    assert_eq!(ledger.begin_section(), [gap(SlotFull, 20, None)]);
    ledger.add(&[record(1, 30, 50)]);
    let section = ledger.section();
    assert_eq!(section.windows, [Window { index: 1, from: at(10), to: Some(at(50)), records: 1 }]);
    assert_eq!(section.loss.uncounted_gaps, 2);
}

#[test]
fn overflow_compares_the_window_with_the_time_that_a_slot_lasted() {
    let mut ledger = opened();
    ledger.add(&[record(0, 10, 20)]);
    assert_eq!(ledger.overflow_factor(), None);
    ledger.lose_rest(CoreId(0), SlotFull);
    ledger.add(&[record(1, 30, 50)]);
    assert_eq!(ledger.overflow_factor(), Some(4.0));
    ledger.close_window();
    ledger.open_window(2, 1);
    ledger.lose_rest(CoreId(0), SlotFull);
    assert_eq!(ledger.overflow_factor(), Some(1.0));
}
