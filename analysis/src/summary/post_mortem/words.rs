//! The one place where a post-mortem is put into words.

use skprof_formats::layout;
use skprof_formats::units::{counted, runs, time};

use crate::{
    Awaited, CoreId, LaunchFate, LaunchReading, MissedCollective, NodeId, Rank, RankStop,
    SnapshotReason, SnapshotRow, Unfinished,
};

const MOST_READINGS: usize = 3;
const MOST_SNAPSHOTS: usize = 3;

pub const CLOSED_WINDOW: &str = "The window closes in mid-launch, as is usual on a busy device";
pub const SILENCE: &str = "No record had come for long, in the middle of a step.";

pub fn reason(snapshot: &SnapshotRow) -> String {
    let place = match snapshot.rank {
        Some(rank) => format!("on rank {rank}"),
        None => "on a rank that was not read".into(),
    };
    match &snapshot.reason {
        SnapshotReason::Trigger => "Saved by skprof trigger".into(),
        SnapshotReason::Application { .. } => format!("Saved by the application {place}"),
        SnapshotReason::SlowStep { model, step_ns, usual_ns, step, .. } => {
            let step = step.map_or("a step".into(), |step| format!("step {step}"));
            let [took, usual] = [*step_ns as f64, *usual_ns as f64].map(time);
            format!(
                "Slow step {place}: {step} of model {model} took {took}, where {usual} is usual"
            )
        }
        SnapshotReason::Exception { code, .. } => {
            let meaning = meaning_of(*code).map(|it| format!(" ({it})")).unwrap_or_default();
            format!("Exception {code}{meaning} {place}")
        }
        SnapshotReason::Hang { silent_ns, resumed: false } => {
            format!("Hang, noticed {place}: no record came for {}", time(*silent_ns as f64))
        }
        SnapshotReason::Hang { silent_ns, resumed: true } => {
            let silence = time(*silent_ns as f64);
            format!("Stall {place}: no record came for {silence} or more, and then it went on")
        }
        SnapshotReason::Other => "Saved for a reason that only a newer skprof can tell".into(),
    }
}

fn meaning_of(code: u32) -> Option<&'static str> {
    match code {
        507_014 => Some("Cube timeout"),
        507_015 => Some("Cube exception"),
        507_016 => Some("Cube trap"),
        507_034 => Some("Vector timeout"),
        507_035 => Some("Vector exception"),
        _ => None,
    }
}

/// What follows the title of a snapshot.
pub fn details(snapshot: &SnapshotRow) -> Option<String> {
    match &snapshot.reason {
        SnapshotReason::SlowStep { explanation: Some(slow), .. } => {
            let place = match Some(slow.rank) == snapshot.rank {
                true => String::new(),
                false => format!(", in step {} of rank {}", slow.step, slow.rank),
            };
            Some(format!("Cause{place}: {}.", slow.describe()))
        }
        SnapshotReason::SlowStep { step: Some(_), .. } => {
            let why = "it is not whole, a filter leaves it out, or too few like steps are there";
            Some(format!("Its cause cannot be told: {why}."))
        }
        SnapshotReason::SlowStep { .. } => Some("It is not among the steps that were read.".into()),
        SnapshotReason::Exception { task_id, stream_id, superkernel, cores: blamed, .. } => {
            let mut text = format!("Task {task_id} of stream {stream_id} failed");
            match superkernel {
                Some(id) => text += &format!(", which is superkernel {id}."),
                None => text += ", which is not known to be a superkernel.",
            }
            if !blamed.is_empty() {
                text += &format!(" The runtime blames {}.", cores(blamed, 0));
            }
            let exceptions =
                snapshot.others.iter().filter(|id| layout::is_of_kind(id, "exception"));
            let followers = exceptions.filter(|id| layout::is_aftermath(id, &snapshot.id)).count();
            if followers > 0 {
                let more = counted(followers as u64, "more exception");
                text += &format!(" {more} followed within a minute, here or on other ranks.");
            }
            Some(text)
        }
        _ => None,
    }
}

pub fn choice(snapshot: &SnapshotRow) -> String {
    let SnapshotRow { id, others, .. } = snapshot;
    if others.is_empty() {
        return format!("Snapshot {id}.");
    }
    let mut list = others[..others.len().min(MOST_SNAPSHOTS)].join(", ");
    if others.len() > MOST_SNAPSHOTS {
        list += &format!(" and {} more", others.len() - MOST_SNAPSHOTS);
    }
    format!("Snapshot {id}. --snapshot ID opens another: {list}.")
}

/// The title for recordings that do not say why they end.
pub fn plain_ending(ranks: usize, is_in_launch: bool) -> String {
    let subject = if ranks > 1 { "Recordings end" } else { "The recording ends" };
    let place = if is_in_launch { "in mid-launch" } else { "in mid-step" };
    format!("{subject} {place}. Nothing tells whether the device stopped, or only the recording")
}

pub fn cut_files(cut: &[Rank]) -> String {
    let ranks = ranks(cut);
    match cut.len() {
        1 => format!("The file of {ranks} ends early, so how far its device came cannot be told."),
        _ => {
            format!("The files of {ranks} end early, so how far their devices came cannot be told.")
        }
    }
}

pub fn missed(missed: &MissedCollective, has_stopped: bool) -> String {
    let MissedCollective { operator, absent_ranks, doubtful_ranks, waiting_ranks, .. } = missed;
    let place = match (missed.superkernel, missed.node) {
        (Some(id), Some(node)) => format!("node {node} of superkernel {id}"),
        (Some(id), None) => format!("before superkernel {id}"),
        (None, _) => "between steps".into(),
    };
    let collective = format!("the collective {operator} ({place})");
    let present = ranks(&[&waiting_ranks[..], doubtful_ranks].concat());
    if !absent_ranks.is_empty() {
        let absent = ranks(absent_ranks);
        return match has_stopped {
            true => {
                format!("{} never reached {collective}, where {present} stopped.", capital(&absent))
            }
            false => format!(
                "The records of {absent} end before {collective}, and those of {present} at it."
            ),
        };
    }
    if waiting_ranks.is_empty() || doubtful_ranks.is_empty() {
        return format!(
            "{} may be in {collective}. Whether one never reached it cannot be told.",
            capital(&present)
        );
    }
    format!(
        "{} reported all that precedes {collective}. {} did not, and so had not reached it, unless \
         those records are still in a cache.",
        capital(&ranks(waiting_ranks)),
        capital(&ranks(doubtful_ranks)),
    )
}

pub fn stop(stop: &RankStop) -> String {
    let RankStop { rank, model, last_launch, step, .. } = stop;
    let unfused = stop.in_graph.as_ref();
    let next = match (stop.next_superkernel.zip(stop.next_operators.as_ref()), stop.ends_step) {
        (Some((id, operators)), _) => {
            let before = unfused.map_or("an unfused task".into(), String::clone);
            format!(
                "Superkernel {id} ({operators}) comes next and has no record: the rank is in its first nodes, \
                 or before it in {before}."
            )
        }
        (None, Some(true)) => {
            let tasks = unfused.map_or("an unfused task".into(), String::clone);
            format!(
                "That seems to end the step. Either its host has not launched the next one, or the rank is \
                 in that one's first nodes, or before them in {tasks}."
            )
        }
        (None, _) => "What comes next cannot be told without the graph or an earlier step.".into(),
    };
    format!(
        "The last launch of rank {rank} is {last_launch}, in step {step} of model {model}. {next}"
    )
}

/// The launch and its node; the other readings; and the cores that wait.
pub fn launch(launch: &Unfinished) -> Vec<String> {
    let Unfinished { rank, model, superkernel, .. } = launch;
    let name = match launch.launch.zip(launch.step) {
        Some((id, step)) => format!("Launch {id}, in step {step} of model {model},"),
        None => format!("A launch of superkernel {superkernel} of model {model} on rank {rank}"),
    };
    let fate = match launch.fate {
        LaunchFate::Exception => "had not ended at the exception",
        LaunchFate::Hang => "never ended",
        LaunchFate::Unknown | LaunchFate::CutOff => "has no recorded end",
    };
    let what = match launch.node {
        Some(_) => capital(&place(launch.node, &launch.operator)),
        None => "Every node was reported. The end, which may still be in a cache,".into(),
    };
    let short = cores(&launch.cores, launch.unplaced_blocks);
    let finished = match &launch.finished_cores[..] {
        [] if launch.doubtful_cores.is_empty() => "no core reported it".into(),
        [] => "no other reported it either".into(),
        finished => format!("{} finished it", cores(finished, 0)),
    };
    let finished = match &launch.doubtful_cores[..] {
        [] => finished,
        doubtful => format!(
            "{finished}, though {} may have finished it with the record still in a cache",
            cores(doubtful, 0)
        ),
    };
    let mut sentences =
        vec![format!("{name} {fate}. {what} was not reported by {short}; {finished}.")];
    if !launch.unrecorded_cores.is_empty() {
        let unrecorded = cores(&launch.unrecorded_cores, 0);
        sentences.push(format!(
            "Records of {unrecorded} were lost, so how far they came cannot be told."
        ));
    }
    if launch.node.is_some() {
        sentences.extend(readings(launch));
        sentences.extend(waits(launch));
    }
    sentences
}

fn readings(launch: &Unfinished) -> Option<String> {
    let (own, others): (Vec<_>, Vec<_>) =
        launch.readings.iter().partition(|it| it.node == launch.node);
    let events = own.first().and_then(|it| events(it));
    let events = events.map(|events| format!("It may not have begun, for want of {events}."));
    if others.is_empty() {
        return events;
    }
    let mut places: Vec<_> = others.iter().map(|it| reading(it)).collect();
    if places.len() > MOST_READINGS {
        // The last is the one whose cores are surest.
        let skipped = MOST_READINGS - 1..places.len() - 1;
        let between = format!("one of {} more", skipped.len());
        places.splice(skipped, [between]);
    }
    let cached = format!(
        "Each core's newest record may still be in its cache, so the launch may instead be {}.",
        places.iter().map(|place| format!("at {place}")).collect::<Vec<_>>().join("; or ")
    );
    Some(events.into_iter().chain([cached]).collect::<Vec<_>>().join(" "))
}

fn reading(reading: &LaunchReading) -> String {
    let some = if reading.cores.len() + reading.unplaced_blocks > 1 { "some of " } else { "" };
    let cores = cores(&reading.cores, reading.unplaced_blocks);
    let wait = events(reading).map(|it| format!(", or its wait for {it}")).unwrap_or_default();
    format!("{} on {some}{cores}{wait}", place(reading.node, &reading.operator))
}

fn events(reading: &LaunchReading) -> Option<String> {
    let events: Vec<_> = reading.events.iter().map(Awaited::describe).collect();
    (!events.is_empty()).then(|| events.join(" or "))
}

fn waits(launch: &Unfinished) -> Option<String> {
    let groups = launch.waiting.iter().map(|group| {
        let cores = cores(&group.cores, 0);
        match group.next_node {
            Some(next) => {
                let awaited = place(group.waits_for, &group.operator);
                format!("{cores} must wait for {awaited} before node {next}")
            }
            None => format!("{cores} did not report the launch's end, for no known wait"),
        }
    });
    let text = groups.collect::<Vec<_>>().join("; ");
    (!text.is_empty()).then(|| capital(&text) + ".")
}

fn place(node: Option<NodeId>, operator: &Option<String>) -> String {
    match node.zip(operator.as_ref()) {
        Some((node, operator)) => format!("node {node} ({operator})"),
        None => "its end".into(),
    }
}

/// As in `core 3`, or `24 cores (0-23) and 2 blocks on unknown cores`.
fn cores(cores: &[CoreId], unplaced_blocks: usize) -> String {
    let list = runs(cores.iter().map(|core| core.0.into()));
    let placed = match cores.len() {
        0 => None,
        1 => Some(format!("core {list}")),
        many => Some(format!("{many} cores ({list})")),
    };
    let unplaced = match unplaced_blocks {
        0 => None,
        1 => Some("1 block whose core cannot be told".into()),
        many => Some(format!("{} whose cores cannot be told", counted(many as u64, "block"))),
    };
    let parts: Vec<String> = placed.into_iter().chain(unplaced).collect();
    if parts.is_empty() { "its cores".into() } else { parts.join(" and ") }
}

pub fn ranks(ranks: &[Rank]) -> String {
    let mut numbers: Vec<_> = ranks.iter().map(|rank| rank.0).collect();
    numbers.sort_unstable();
    numbers.dedup();
    let plural = if numbers.len() > 1 { "s" } else { "" };
    format!("rank{plural} {}", runs(numbers))
}

fn capital(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}
