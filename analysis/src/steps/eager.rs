//! The steps of a file that has neither graphs nor `Step Id`.
//!
//! Only its kernels' coming round shows them. But a model's layers come round too, and so do the
//! casts and copies all through one step:
//!
//! ```text
//! Fill | Cast Mm Cast Head | Cast Mm Cast Head | Cast Mm      steps: Head comes round every 4 rows
//! Embed | Mm Add | Mm Add | Mm Add Head                       layers: both ends are special
//! Conv Cast | Pool Cast | Conv Pool Loss Cast | Grad Loss     chance: the parts are unlike
//! ```
//!
//! 1. The *beat* is the rarest kernel that mostly comes round after the same number of rows.
//! 2. A step begins as far before the beat as the first one does, or else after a long pause.
//! 3. Unless the parts look like steps, the file is one step. Its budget is right whatever is in it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::pause::stands_out;
use super::replays::repeats;
use super::rows::Rows;

/// A kernel that runs once a step.
struct Beat {
    rows: Vec<usize>,
    /// The rows in a usual step.
    length: usize,
}

/// The number of rows in each step. Shapes are left aside, since those of a decode keep growing.
pub(super) fn step_lengths(rows: &Rows<'_>) -> Vec<usize> {
    let names: Vec<u32> = (0..rows.all.len()).map(|at| rows.forms.of(at).name_number).collect();
    let equal_parts = repeats(&names);
    if equal_parts > 1 {
        return vec![names.len() / equal_parts; equal_parts];
    }
    let lengths = Beat::find(&names).map(|beat| beat.cut(rows, &names));
    lengths.filter(|lengths| look_like_steps(&names, lengths)).unwrap_or(vec![names.len()])
}

impl Beat {
    fn find(names: &[u32]) -> Option<Self> {
        let mut by_name = FxHashMap::<u32, Vec<usize>>::default();
        for (at, &name) in names.iter().enumerate() {
            by_name.entry(name).or_default().push(at);
        }
        let mut kernels: Vec<_> = by_name.into_values().collect();
        kernels.sort_unstable_by_key(|rows| (rows.len(), rows[0]));
        kernels.into_iter().find_map(|rows| {
            let mut laps: Vec<usize> = rows.windows(2).map(|pair| pair[1] - pair[0]).collect();
            laps.sort_unstable();
            let usual = laps.chunk_by(|a, b| a == b).max_by_key(|it| (it.len(), it[0]))?;
            let length = usual[0];
            // There is one step more than there are laps.
            let covered = (usual.len() + 1) * length;
            let is_most = 2 * covered > names.len() && 2 * usual.len() >= laps.len();
            is_most.then_some(Self { rows, length })
        })
    }

    fn cut(&self, rows: &Rows<'_>, names: &[u32]) -> Vec<usize> {
        let mut lead = self.first_lead(names);
        let last = self.rows[self.rows.len() - 1];
        let ends_with_a_step = last - lead + self.length == names.len();
        if !ends_with_a_step {
            lead = self.lead_after_pause(rows, lead);
        }
        // The file may end before the beat of its last step.
        let next = last + self.length;
        let beats = self.rows.iter().chain([&next]);
        let mut cuts = vec![0];
        cuts.extend(beats.map(|at| at.saturating_sub(lead).min(names.len())));
        cuts.push(names.len());
        cuts.dedup();
        cuts.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    /// How many rows before the first beat are of its step, and not set-up.
    fn first_lead(&self, names: &[u32]) -> usize {
        let first = self.rows[0];
        let mut unused = FxHashMap::<u32, usize>::default();
        for &name in names[first..].iter().take(self.length) {
            *unused.entry(name).or_default() += 1;
        }
        // Going back, a row is of the step as long as a step has one more of its kernel.
        let mut lead = 0;
        for name in names[..first].iter().rev() {
            match unused.get_mut(name) {
                Some(left) if *left > 0 => *left -= 1,
                _ => break,
            }
            lead += 1;
        }
        lead
    }

    /// Profiling may have begun in mid-step. Then the host's work between steps shows the place.
    fn lead_after_pause(&self, rows: &Rows<'_>, first_lead: usize) -> usize {
        let laps = self.rows.windows(2).filter(|pair| pair[1] - pair[0] == self.length);
        let beats: Vec<usize> = laps.map(|pair| pair[1]).collect();
        let before = |at: usize| rows.all[at].start.since(rows.all[at - 1].end);
        // The shortest, so that one stall is not taken for a habit.
        let pause_ns = |lead: usize| beats.iter().map(|at| before(at - lead)).min().unwrap_or(0);
        let longest = (0..self.length).max_by_key(|&lead| pause_ns(lead)).unwrap_or(0);
        if stands_out(pause_ns(longest), pause_ns(first_lead)) { longest } else { first_lead }
    }
}

fn look_like_steps(names: &[u32], lengths: &[usize]) -> bool {
    let mut rest = names;
    let mut parts: Vec<FxHashSet<u32>> = Vec::new();
    let mut parts_with = FxHashMap::<u32, usize>::default();
    for &length in lengths {
        let part;
        (part, rest) = rest.split_at(length);
        let kernels: FxHashSet<u32> = part.iter().copied().collect();
        for &name in &kernels {
            *parts_with.entry(name).or_default() += 1;
        }
        parts.push(kernels);
    }
    let comes_round = |name: &&u32| parts_with[*name] > 1;
    let is_special = |part: &FxHashSet<u32>| !part.iter().all(|name| comes_round(&name));
    if parts.first().is_none_or(is_special) && parts.last().is_none_or(is_special) {
        return false;
    }
    let kernels = parts_with.values().filter(|&&parts| parts > 1).count();
    // A prefill has kernels of its own, so a step need not have all.
    let is_full = |part: &FxHashSet<u32>| 2 * part.iter().filter(comes_round).count() > kernels;
    let full = || parts.iter().zip(lengths).filter(|(part, _)| is_full(part));
    let rows_in_full = full().map(|(_, length)| length).sum();
    let recurring_rows = names.iter().filter(comes_round).count();
    let is_most = |rows: usize| 2 * rows > names.len();
    full().count() > 1 && is_most(rows_in_full) && is_most(recurring_rows)
}
