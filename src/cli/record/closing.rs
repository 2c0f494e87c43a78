//! The lines at the end of a run: what each process recorded, or why nothing was.

use std::collections::BTreeMap;

use skprof_formats::data::{UnrecordedCause, printable};
use skprof_formats::units::{count, counted, runs};

use super::flags::is_slot_size;
use super::folder::Pattern;
use super::recordings::{Fate, Process, Recordings};
use super::snapshots;
use crate::cli::terminal::{self, shell_word};
use crate::os;

/// The most processes that get a line each: one machine's devices.
const MOST_LISTED: usize = 16;
const MOST_UNREADABLE: usize = 3;

/// The most folders that a suggested command names.
const MOST_NAMED: usize = 8;

const NOTHING_RECORDED: [&str; 5] = [
    "no process recorded. Unless one has logged why above, no graph was fused into superkernels:",
    "  superkernel fusion is off; turn it on in the server's graph options",
    "  the server runs in GE mode, whose superkernels never record; use ACL graph mode",
    "  the workers did not inherit the environment; give them that of `skprof record --print-env`",
    "  the command left the server starting in the background, where it will still record",
];

/// Writes the lines to standard error, labelled, since they follow the server's own log.
pub fn say(recordings: &Recordings, pattern: &Pattern) {
    for line in lines(recordings, &pattern.shell_glob()) {
        // A pipe that nobody reads must not keep the exit status back.
        os::write_to_stderr(&format!("skprof: {}\n", printable(&line)));
    }
}

fn lines(recordings: &Recordings, folder: &str) -> Vec<String> {
    let Recordings { processes, unreadable, earlier } = recordings;
    if processes.is_empty() && unreadable.is_empty() {
        let mut lines = Vec::from(NOTHING_RECORDED.map(String::from));
        lines.push("`skprof doctor` says whether this CANN can be recorded".into());
        if *earlier > 0 {
            lines.push(format!("{folder} holds only {}", counted(*earlier, "earlier recording")));
        }
        return lines;
    }

    let mut lines = listing(processes);
    for error in unreadable.iter().take(MOST_UNREADABLE) {
        lines.push(format!("{}: {}; it is left out here", error.path.display(), error.cause));
    }
    if unreadable.len() > MOST_UNREADABLE {
        lines.push(format!("{} metadata files in all cannot be read", unreadable.len()));
    }
    if processes.len() > 1 {
        lines.push(totals(processes));
    }
    lines.extend(slot_advice(processes));
    lines.extend(unrecorded(processes));
    lines.extend(without_records(processes));
    if processes.iter().any(|process| process.flight_recorder.is_some()) {
        lines.extend(snapshots::lines(processes, &inputs(recordings, folder)));
        return lines;
    }
    if processes.iter().any(|process| process.fate == Fate::Died) {
        lines.push(
            "a process that a signal ends, such as Ctrl-C or SIGTERM with no handler, loses its last 0.1 s"
                .into(),
        );
    }
    if *earlier > 0 {
        lines.push(format!(
            "{folder} also holds {}, which `summary` would read together with this run",
            counted(*earlier, "earlier recording")
        ));
    }
    if processes.iter().any(|process| process.records > 0) {
        lines.push(format!("next: skprof summary {}", inputs(recordings, folder)));
    }
    lines
}

/// What stands for this run in a command and, if it can be written on a line, for no earlier one.
fn inputs(recordings: &Recordings, folder: &str) -> String {
    let recorded: Vec<_> = recordings.processes.iter().filter(|it| it.records > 0).collect();
    if recordings.earlier > 0 && (1..=MOST_NAMED).contains(&recorded.len()) {
        recorded.iter().map(|process| shell_word(process.folder())).collect::<Vec<_>>().join(" ")
    } else {
        folder.into()
    }
}

fn counted_processes(number: usize) -> String {
    if number == 1 { "1 process".into() } else { format!("{} processes", count(number as u64)) }
}

fn sum(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.fold(0, u64::saturating_add)
}

fn fate_text(fate: Fate) -> &'static str {
    match fate {
        Fate::Finished => "finished",
        Fate::Died => "died",
        Fate::Running => "still running",
        Fate::Elsewhere => "unfinished on another host",
    }
}

/// A line for each process. Of too many, those in the most trouble are shown.
fn listing(processes: &[Process]) -> Vec<String> {
    let mut shown: Vec<_> = processes.iter().collect();
    if shown.len() > MOST_LISTED {
        shown.sort_by_key(|process| {
            let is_complete = losses(process).is_empty();
            (process.fate == Fate::Finished, process.records > 0, is_complete)
        });
        shown.truncate(MOST_LISTED);
    }
    let mut lines: Vec<_> = shown.into_iter().map(describe).collect();
    if processes.len() > MOST_LISTED {
        lines.push(format!("... and {} more", processes.len() - MOST_LISTED));
    }
    lines
}

fn describe(process: &Process) -> String {
    let rank = process.info.rank.map(|rank| format!("rank {rank}, ")).unwrap_or_default();
    let pid = process.info.pid.map_or("unknown".into(), |pid| pid.to_string());
    let devices = match &process.devices[..] {
        [] => "no device".into(),
        [id] => format!("device {id}"),
        ids => format!("devices {}", runs(ids.iter().map(|&id| id as u32))),
    };
    let losses = losses(process);
    let losses = if losses.is_empty() { "nothing lost".into() } else { losses.join("; ") };
    let bound = if process.has_stale_counts() { "at least " } else { "" };
    format!(
        "{rank}pid {pid} ({}): {devices}, {}, {bound}{}; {losses}",
        fate_text(process.fate),
        counted(process.superkernels, "superkernel"),
        counted(process.records, "record"),
    )
}

/// All that is or may be missing from a process's recording.
fn losses(process: &Process) -> Vec<String> {
    let mut losses = Vec::new();
    if !process.loss.is_none() {
        losses.push(terminal::describe(&process.loss));
    }
    let unrecorded = sum(process.unrecorded.values().copied());
    if unrecorded > 0 {
        losses.push(format!("{} unrecorded", counted(unrecorded, "superkernel")));
    }
    if process.dropped_host_events > 0 {
        losses.push(format!("{} dropped", counted(process.dropped_host_events, "host event")));
    }
    match process.fate {
        Fate::Finished => {}
        Fate::Died => losses.push("its last records may be missing".into()),
        Fate::Running | Fate::Elsewhere => losses.push("more may follow".into()),
    }
    losses
}

fn totals(processes: &[Process]) -> String {
    let mut fates = BTreeMap::<Fate, usize>::new();
    for process in processes {
        *fates.entry(process.fate).or_default() += 1;
    }
    let fates: Vec<_> =
        fates.into_iter().map(|(fate, number)| format!("{number} {}", fate_text(fate))).collect();
    let loss = match processes.iter().filter(|process| !losses(process).is_empty()).count() {
        0 => "nothing lost".into(),
        number => format!("{} may lack some", counted_processes(number)),
    };
    format!(
        "in all, {} ({}): {}; {loss}",
        counted_processes(processes.len()),
        fates.join(", "),
        counted(sum(processes.iter().map(|process| process.records)), "record"),
    )
}

fn slot_advice(processes: &[Process]) -> Option<String> {
    let kib = processes.iter().filter_map(|process| process.needed_slot_kib).max()?;
    Some(if is_slot_size(kib) {
        format!("slots filled: --slot-kib {kib} would have been enough")
    } else {
        "slots filled, and no --slot-kib would have been enough: use --buffer recycle, \
         or --start manual and `skprof trigger`"
            .into()
    })
}

fn unrecorded(processes: &[Process]) -> impl Iterator<Item = String> {
    let mut causes = BTreeMap::<UnrecordedCause, u64>::new();
    for (&cause, &number) in processes.iter().flat_map(|process| &process.unrecorded) {
        let total = causes.entry(cause).or_default();
        *total = total.saturating_add(number);
    }
    causes.into_iter().map(|(cause, number)| {
        format!("{} left unrecorded: {}", counted(number, "superkernel"), cause.explanation())
    })
}

fn without_records(processes: &[Process]) -> impl Iterator<Item = String> {
    let mut reasons = BTreeMap::<&str, usize>::new();
    for reason in processes.iter().filter_map(why_no_records) {
        *reasons.entry(reason).or_default() += 1;
    }
    reasons.into_iter().map(|(reason, number)| {
        format!("{} built superkernels but recorded none: {reason}", counted_processes(number))
    })
}

/// The likely reason, unless other lines give the real one.
fn why_no_records(process: &Process) -> Option<&'static str> {
    let failed_to_set_up = process.devices.is_empty() && !process.unrecorded.is_empty();
    let is_explained = failed_to_set_up || !process.loss.is_none();
    if process.superkernels == 0 || process.records > 0 || is_explained {
        return None;
    }
    // Its records may be in the tail that was lost.
    if process.fate == Fate::Died && process.start == "launch" {
        return None;
    }
    Some(match process.start.as_str() {
        "manual" => "probably no window was opened; run `skprof trigger` while the server works",
        "profiler" => {
            "probably no window was opened; run CANN's profiler while the server works, and check `skprof doctor`"
        }
        _ => "probably no graph was replayed; give the server some work before it ends",
    })
}
