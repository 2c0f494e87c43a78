//! Where a device's recording is, and the operations that take it elsewhere.
//!
//! ```text
//!              End                  OpenWindow
//!            ◀───────             ─────────────▶
//!   Finished             Idle                       Open
//!            ───────▶             ◀─────────────
//!      │      Reopen       │        CloseWindow       │
//!      └───────────────────┼──────────────────────────┘
//!                          ▼ an operation fails, or we panic
//!                       Stopped
//! ```
//!
//! A recording begins idle. Between windows it is finished, so that it reads as whole if the
//! process is killed then. Once reopened, it reads as cut until it has been ended again.

/// Where a device's recording is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// No window is open, and the sink has not been ended.
    Idle,
    /// A window is open.
    Open,
    /// The sink has been ended, and can be reopened.
    Finished,
    /// Recording has ended for good.
    Stopped {
        /// The sink could still be ended.
        is_whole: bool,
    },
}

/// What can be asked of a recording.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Open a window.
    Open,
    /// Keep all that is in hand.
    Commit,
    /// Close any window, and leave the recording whole.
    Finish,
    /// Say again whose records these are.
    RestateIdentity,
}

/// One thing to do to the ledger and the sink. If it fails, no other follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Go on after an end. This restates the identity too.
    Reopen,
    /// Begin a window in the ledger.
    OpenWindow,
    /// End it, and give it to the sink.
    CloseWindow,
    /// Give the sink the names that are new.
    UpdateNames,
    /// Give it the identity.
    StateIdentity,
    /// Give it the ledger's news, and have it keep all that it has.
    Commit,
    /// Tell it that nothing is missing up to here.
    End,
}

impl Phase {
    /// The operations that meet a request.
    pub fn plan(self, request: Request) -> &'static [Operation] {
        use Operation::*;
        match (request, self) {
            (_, Self::Stopped { .. }) => &[],

            (Request::Open, Self::Finished) => &[Reopen, OpenWindow],
            (Request::Open, Self::Idle) => &[OpenWindow],
            (Request::Open, Self::Open) => &[],

            (Request::Commit, Self::Idle | Self::Open) => &[Commit],
            (Request::Commit | Request::Finish, Self::Finished) => &[],

            // The window's records go first: if they cannot be kept, it must not claim them.
            (Request::Finish, Self::Open) => &[Commit, CloseWindow, UpdateNames, Commit, End],
            (Request::Finish, Self::Idle) => &[UpdateNames, Commit, End],

            (Request::RestateIdentity, Self::Finished) => &[Reopen, UpdateNames, Commit, End],
            (Request::RestateIdentity, Self::Idle | Self::Open) => &[StateIdentity, Commit],
        }
    }

    /// The phase once an operation has succeeded.
    pub fn after(self, operation: Operation) -> Self {
        match operation {
            Operation::Reopen | Operation::CloseWindow => Self::Idle,
            Operation::OpenWindow => Self::Open,
            Operation::End => Self::Finished,
            Operation::UpdateNames | Operation::StateIdentity | Operation::Commit => self,
        }
    }

    /// Whether the sink can be given more.
    pub fn is_writable(self) -> bool {
        matches!(self, Self::Idle | Self::Open)
    }

    /// Whether the sink has been ended.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Finished | Self::Stopped { is_whole: true })
    }
}

#[cfg(test)]
mod tests {
    use super::Phase::{Finished, Idle, Open, Stopped};
    use super::*;

    const REQUESTS: [Request; 4] =
        [Request::Open, Request::Commit, Request::Finish, Request::RestateIdentity];

    /// Follows a plan, and checks that each operation comes in a phase that allows it.
    fn follow(mut phase: Phase, request: Request) -> Phase {
        let mut previous = None;
        for &operation in phase.plan(request) {
            let is_allowed = match operation {
                Operation::Reopen => phase == Finished,
                Operation::OpenWindow => phase == Idle,
                Operation::CloseWindow => phase == Open && previous == Some(Operation::Commit),
                Operation::End => phase == Idle && previous == Some(Operation::Commit),
                Operation::UpdateNames | Operation::StateIdentity | Operation::Commit => {
                    phase.is_writable()
                }
            };
            assert!(is_allowed, "{operation:?} while {phase:?}, for {request:?}");
            phase = phase.after(operation);
            previous = Some(operation);
        }
        phase
    }

    #[test]
    fn every_request_in_every_phase_leads_where_it_should() {
        let outcomes = |phase| REQUESTS.map(|request| follow(phase, request));
        assert_eq!(outcomes(Idle), [Open, Idle, Finished, Idle]);
        assert_eq!(outcomes(Open), [Open, Open, Finished, Open]);
        assert_eq!(outcomes(Finished), [Open, Finished, Finished, Finished]);
    }

    #[test]
    fn a_stopped_recording_does_nothing_more() {
        for is_whole in [false, true] {
            let stopped = Stopped { is_whole };
            assert!(REQUESTS.iter().all(|&request| stopped.plan(request).is_empty()));
            assert!(!stopped.is_writable());
            assert_eq!(stopped.is_whole(), is_whole);
        }
    }
}
