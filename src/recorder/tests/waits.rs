//! Callers that wait for a worker which is well, and must not be told that it is stuck.

use super::*;
use crate::error::ErrorKind;

#[test]
fn any_number_of_callers_wait_their_turn() {
    let case = case("");
    let handle = case.host.recorder.handle(0).unwrap();
    let submit = |number| handle.worker.submit(move |_| number);
    let pending: Vec<_> = handle.worker.borrow(|_| (0..600).map(submit).collect()).unwrap();
    let answers = pending.into_iter().map(|job| handle.note_wait(job.wait()).unwrap());
    assert!(answers.eq(0..600));
    assert_eq!(case.warnings(), [""; 0]);
}

#[test]
fn a_call_that_a_shutdown_overtakes_is_told_so_and_abandons_nothing() {
    let mut case = case("SKPROF_START=manual");
    case.finish();
    let recorder = &case.host.recorder;
    for late in [recorder.request_window(Requester::Application, true), recorder.flush()] {
        assert_eq!(late.unwrap_err().kind(), ErrorKind::Disabled);
    }
    assert_eq!(case.warnings(), [""; 0]);
}
