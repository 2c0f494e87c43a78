//! Contexts that end while others run. Each test stops time in the middle of the ending.

use std::ops::ControlFlow;

use skprof_sim::{Call, Context, Faults};

use super::*;
use crate::device::Ending;
use crate::os::host_time;
use crate::recorder::host::BufferedKind;

/// A case whose graphs are built on an explicit context, which it returns too.
fn on_explicit_context(default_is_active: bool) -> (Case, Context) {
    let mut case = case("");
    let machine = case.host.machine.clone();
    let recorder = case.host.recorder.clone();
    let context = machine.create_context(0).unwrap();
    if !default_is_active {
        // A device that has an explicit context must be shown one before its default one goes.
        recorder.buffer(0).unwrap();
        reset(&mut case, |_| {});
        machine.set_context(context).unwrap();
    }
    recorder.buffer(0).unwrap();
    (case, context)
}

/// Resets device 0, and does `meanwhile` between the two callbacks.
fn reset(case: &mut Case, meanwhile: impl FnOnce(&mut Case)) {
    let machine = case.host.machine.clone();
    let recorder = case.host.recorder.clone();
    machine.reset_device(0, true, &|| recorder.before_context_ends(0, Ending::Reset)).unwrap();
    meanwhile(case);
    recorder.after_context_ended(0, Ending::Reset);
}

#[test]
fn nothing_is_copied_during_a_reset_through_a_context_that_it_may_end() {
    let (mut case, _) = on_explicit_context(true);
    case.launch(5);
    reset(&mut case, |case| {
        let read_bytes = case.host.machine.traffic().read_bytes;
        case.launch(5);
        assert!(case.host.recorder.flush().is_err());
        assert_eq!(case.host.machine.traffic().read_bytes, read_bytes);
    });
    case.launch(5);
    let files = case.finish();
    assert!(files.records == case.truth() && files.causes().is_empty());
}

fn has_host_event(recording: &Recording, name: &str) -> bool {
    let mut is_found = false;
    let scanned = recording.source.scan_host(&mut |batch| {
        is_found |= batch.events.iter().any(|event| &*event.name == name);
        ControlFlow::Continue(())
    });
    scanned.unwrap();
    is_found
}

#[test]
fn polls_write_host_events_while_no_context_reaches_the_device() {
    let (mut case, _) = on_explicit_context(true);
    let buffer = case.host.recorder.buffer(0).unwrap();
    case.launch(5);
    case.flush();
    reset(&mut case, |case| {
        assert!(!buffer.contexts.any_is_usable());
        let host = &case.host.recorder.shared.host;
        // A poll that was under way may write the first.
        for name in ["first", "second"] {
            host.record(|events| events.add(name.as_bytes(), host_time(), BufferedKind::Mark));
            eventually(|| has_host_event(&case.files().recording, name));
        }
    });
}

#[test]
fn a_stop_during_such_a_reset_states_its_gap() {
    let (mut case, _) = on_explicit_context(true);
    case.launch(5);
    reset(&mut case, |case| {
        case.launch(5);
        assert!(case.host.recorder.request_window(Requester::Application, false).is_err());
    });
    let files = case.finish();
    let truth = case.truth();
    assert!(files.records.len() < truth.len());
    files.assert_accounts_for(&truth);
}

#[test]
fn a_context_that_is_surely_explicit_records_right_through_a_reset() {
    let (mut case, _) = on_explicit_context(false);
    case.host.machine.set_device(0).unwrap();
    reset(&mut case, |case| {
        case.launch(5);
        case.window(false);
    });
    let files = case.finish();
    assert!(files.records == case.truth() && files.causes().is_empty());
}

#[test]
fn two_contexts_that_end_at_once_do_not_end_the_recording_of_a_third() {
    let (mut case, first) = on_explicit_context(false);
    let machine = case.host.machine.clone();
    let recorder = case.host.recorder.clone();
    let [second, _third] = [(); 2].map(|()| {
        let context = machine.create_context(0).unwrap();
        recorder.buffer(0).unwrap();
        context
    });
    for context in [first, second] {
        recorder.before_context_ends(0, Ending::Destroy(context));
    }
    for context in [first, second] {
        machine.destroy_context(context).unwrap();
        recorder.after_context_ended(0, Ending::Destroy(context));
        case.launch(5);
    }
    let files = case.finish();
    assert!(files.records == case.truth() && files.causes().is_empty());
}

#[test]
fn a_failure_to_bind_that_passes_does_not_cost_the_context() {
    let mut case = case("");
    let faults = Faults { fail_next: vec![(Call::Bind, 3)], ..Faults::default() };
    case.host.machine.set_faults(faults);
    case.launch(5);
    // Polls alone must get there, since a flush would lend them the caller's context.
    let launched = case.stored.len() as u64;
    eventually(|| case.host.recorder.devices()[0].recorded.as_ref().unwrap().records == launched);
}
