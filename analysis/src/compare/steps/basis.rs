//! Which of a step's two times counts.
//!
//! The time between steps may be an idle server or a prefill, so the step time is the first judge.
//! But a recording sees a step only from its first superkernel to its last, and a kernel that leaves
//! the last scope leaves the step time, though the token comes no sooner:
//!
//! ```text
//! base   [ A B ][ C D ]......[ A B ][ C D ]
//! new    [ A B ][ C ] d......[ A B ][ C ] d     a shorter step time, and the same period
//! ```
//!
//! And a slower host delays every token, though the step time stays. A server that has requests
//! runs its steps back to back, so idle time does not reach its median period:
//!
//! ```text
//! base   [ A B ][ C D ]..[ A B ][ C D ]..[ A B ][ C D ]
//! new    [ A B ][ C D ].....[ A B ][ C D ].....[ A B ][ C D ]
//! ```

use std::fmt;

use super::{Measure, Sample, Sight};
use crate::Verdict;

/// Where steps fill less of their period, something else sets the pace.
const LEAST_BUSY_SHARE: f64 = 0.5;

/// Why one of a step's times is judged. It displays as that reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    SameEdges,
    MostlyIdle,
    SlowerThoughItCoversLess,
    NoSlowerThoughItCoversMore,
    OtherEdges,
    ChangeBetweenSteps,
}

impl Basis {
    /// Chooses by the verdict on each measure, and by the base run's times in each.
    pub fn of(sight: Sight, verdicts: [Verdict; 2], base: [Sample; 2]) -> Self {
        let [step_time, period] = verdicts;
        let period_differs = period.is_change() && period != step_time;
        if period_differs && step_time != Verdict::Regressed && is_busy(base) {
            return Self::ChangeBetweenSteps;
        }
        // Other edges bias the step time, but it still proves a change that goes against the bias.
        match (sight, step_time, period) {
            (Sight::Same, Verdict::Neutral | Verdict::Beneficial, _) if period_differs => {
                Self::MostlyIdle
            }
            (Sight::Same, ..) => Self::SameEdges,
            (Sight::Less, Verdict::Regressed, _) => Self::SlowerThoughItCoversLess,
            (Sight::More, Verdict::Beneficial, _)
            | (Sight::More, Verdict::Neutral, Verdict::Regressed) => {
                Self::NoSlowerThoughItCoversMore
            }
            _ => Self::OtherEdges,
        }
    }

    pub fn measure(self) -> Measure {
        match self {
            Self::OtherEdges | Self::ChangeBetweenSteps => Measure::Period,
            _ => Measure::StepTime,
        }
    }
}

fn is_busy([step_time, period]: [Sample; 2]) -> bool {
    let times = step_time.p50_ns.zip(period.p50_ns);
    times.is_some_and(|(step_ns, period_ns)| step_ns >= LEAST_BUSY_SHARE * period_ns)
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SameEdges => "the step time is judged; the period adds the time between steps",
            Self::MostlyIdle => {
                "the step time is judged; the period changed, but most of it lies between steps, \
                 where a stall cannot be told from an idle server"
            }
            Self::SlowerThoughItCoversLess => {
                "the step time is judged, since it grew although it now covers fewer kernels"
            }
            Self::NoSlowerThoughItCoversMore => {
                "the step time is judged, since it did not grow although it now covers more kernels"
            }
            Self::OtherEdges => {
                "the period is judged, idle time included, since the runs' step times do not begin \
                 and end at the same kernels"
            }
            Self::ChangeBetweenSteps => {
                "the period is judged, since the time between most steps changed: that is the host, \
                 kernels outside the step time, or other traffic"
            }
        })
    }
}
