//! A snapshot's reason, for the server's log.

use skprof_formats::data::{SaveReason, Snapshot};

/// Why it was saved, in a few words.
pub fn why(snapshot: &Snapshot) -> String {
    let rank = snapshot.origin.as_ref().and_then(|origin| origin.rank);
    let rank = rank.map(|rank| format!("rank {rank}, ")).unwrap_or_default();
    let device = snapshot.device.map(|id| format!("device {id}, ")).unwrap_or_default();
    let what = match &snapshot.reason {
        SaveReason::Trigger => "`skprof trigger` asked for it".into(),
        SaveReason::Application { text } => format!("the application says \"{text}\""),
        SaveReason::SlowStep { model, step_ns, usual_ns } => format!(
            "a step of model {model} took {} us, where {} us is usual",
            step_ns / 1000,
            usual_ns / 1000
        ),
        SaveReason::Exception(exception) => format!("a task failed with error {}", exception.code),
        SaveReason::Hang { silent_ns, .. } => {
            format!("work has begun, and nothing was heard for {} ms", silent_ns / 1_000_000)
        }
        SaveReason::Other => "a later skprof asked for it".into(),
    };
    format!("{rank}{device}{what}")
}
