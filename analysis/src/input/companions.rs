//! Which of the profiler's tables goes with which recording.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::discover::Finds;
use super::profiler::runs;
use super::{Input, OpenOptions, rank};
use crate::{Warning, WarningKind};

/// Gives each recording the table of its device, if that is clear, and returns the warnings.
pub fn attach(recordings: &mut [Input], mut tables: Finds, options: &OpenOptions) -> Vec<Warning> {
    runs::keep_newest(&mut tables);
    let Finds { files, mut unread, mut warnings, .. } = tables;
    let tables = rank::assign(files, &mut unread, options);
    let mut are_taken = vec![false; tables.len()];
    let is_only_one = recordings.len() == 1;
    let is_one_each = recordings.len() == tables.len();
    let recorded_folders = BTreeSet::from_iter(recordings.iter().filter_map(profile_folder));
    for (place, recording) in recordings.iter_mut().enumerate() {
        let mut candidates = candidates(recording, &tables);
        // A table that lies beside a recording is not for one in another folder of the profiler.
        if let Some(own) = profile_folder(recording) {
            let is_anothers = |folder| folder != own && recorded_folders.contains(&folder);
            candidates.retain(|&at| !profile_folder(&tables[at]).is_some_and(is_anothers));
        }
        let chosen = match candidates[..] {
            [only] if is_only_one || tables.len() > 1 || is_told(recording, &tables[only]) => {
                Some(only)
            }
            _ => Some(place).filter(|place| is_one_each && candidates.contains(place)),
        };
        if let Some(at) = chosen.filter(|&at| !are_taken[at]) {
            are_taken[at] = true;
            recording.companion = Some(Box::new(tables[at].clone()));
        }
    }
    let left_over = tables.iter().zip(are_taken).find(|(_, is_taken)| !is_taken);
    let cause = "no recording has its rank or device";
    warnings.extend(left_over.map(|(table, _)| not_joined(&table.path, cause)));
    warnings
}

fn profile_folder(input: &Input) -> Option<PathBuf> {
    Some(input.file.profile.as_ref()?.path.clone())
}

/// The positions of the tables that may be a recording's, by all that both sides state.
fn candidates(recording: &Input, tables: &[Input]) -> Vec<usize> {
    let has_one_rank = |table: &Input| is_same(recording.stated_rank, table.stated_rank);
    let mut candidates: Vec<_> =
        (0..tables.len()).filter(|&at| has_one_rank(&tables[at]) != Some(false)).collect();
    let has_one_folder =
        |table: &Input| is_same(recording.file.profile.as_ref(), table.file.profile.as_ref());
    // The profiler numbers devices as the host does, and a process may see only some of them.
    let has_one_device = |table: &Input| is_same(recording.file.device, table.file.device);
    let mut narrow = |hint: &dyn Fn(&Input) -> Option<bool>| {
        if candidates.iter().any(|&at| hint(&tables[at]) == Some(true)) {
            candidates.retain(|&at| hint(&tables[at]) == Some(true));
        }
    };
    narrow(&has_one_folder);
    narrow(&has_one_device);
    candidates
}

/// Whether something speaks for the two being of one device.
fn is_told(recording: &Input, table: &Input) -> bool {
    let by_rank = is_same(recording.stated_rank, table.stated_rank);
    let by_folder = is_same(recording.file.profile.as_ref(), table.file.profile.as_ref());
    by_rank.or(by_folder).or(is_same(recording.file.device, table.file.device)) == Some(true)
}

fn is_same<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> Option<bool> {
    Some(ours? == theirs?)
}

pub fn not_joined(path: &Path, cause: &str) -> Warning {
    Warning::about(WarningKind::Input, path, format!("it is not joined to a recording: {cause}"))
}
