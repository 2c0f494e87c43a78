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
//! 1. A *beat* is a kernel that mostly comes round after the same number of rows. The rarest is taken.
//! 2. A step begins as far before the beat as the first one does, or else after a long pause.
//! 3. Unless the parts look like steps, the file is one step. Its budget is right whatever is in it.
//!
//! Pauses settle what names leave open, since the host works between steps and not between layers:
//!
//! ```text
//! Mm Add  Mm Add ... Mm Add  Mm Add ... Mm Add  Mm Add            three steps, and not six
//! Fill ... Embed Mm Mm Mm Head ... Embed Mm Mm Mm Head ... Save   steps, each with layers of its own
//! ```
//!
//! A beat of the last sort outranks a rarer one, such as a copy in every sixteenth step.

use rustc_hash::{FxHashMap, FxHashSet};

use super::pause::stands_out;
use super::replays::repeats;
use super::rows::Rows;

/// With fewer steps there is one pause between them, which could as well be a stall.
const LEAST_STEPS_BY_PAUSES: usize = 3;
/// A layer has some kernels twice, so it takes more than that to show that a part is made of layers.
const LEAST_LAYERS: usize = 3;
/// Trying a beat is a pass over the rows.
const MOST_BEATS_TO_TRY: usize = 8;

/// A kernel that runs once a step.
struct Beat {
    rows: Vec<usize>,
    /// The rows in a usual step.
    length: usize,
}

/// The number of rows in each step. Shapes are left aside, since those of a decode keep growing.
pub(super) fn step_lengths(rows: &Rows<'_>) -> Vec<usize> {
    let names: Vec<u32> = (0..rows.all.len()).map(|at| rows.forms.of(at).name_number).collect();
    let beats = Beat::all(&names);
    let mut likeliest = beats.iter().take(MOST_BEATS_TO_TRY);
    if let Some(sure) = likeliest.find(|beat| beat.surely_marks_steps(rows, &names)) {
        let lengths = sure.cut(rows, &names);
        if Parts::of(&names, &lengths).are_alike() {
            return lengths;
        }
    }
    let equal_parts = repeats(&names);
    if equal_parts > 1 {
        let steps = equal_parts / parts_in_a_step(rows, equal_parts);
        return vec![names.len() / steps; steps];
    }
    let Some(rarest) = beats.first() else { return vec![names.len()] };
    let lengths = rarest.cut(rows, &names);
    let parts = Parts::of(&names, &lengths);
    if parts.are_alike() && !parts.has_two_special_ends() { lengths } else { vec![names.len()] }
}

fn pause_before_ns(rows: &Rows<'_>, at: usize) -> u64 {
    rows.all[at].start.since(rows.all[at - 1].end)
}

/// Equal parts are the layers of a step if there is a pause after every so many, and none between.
fn parts_in_a_step(rows: &Rows<'_>, parts: usize) -> usize {
    let length = rows.all.len() / parts;
    let pauses_ns = Vec::from_iter((1..parts).map(|part| pause_before_ns(rows, part * length)));
    let inside_ns = (1..length).map(|at| pause_before_ns(rows, at)).max();
    let pauses_after_every = |&layers: &usize| {
        let mut between_steps_ns = u64::MAX;
        let mut between_layers_ns = Vec::new();
        for (part, &pause_ns) in (1usize..).zip(&pauses_ns) {
            if part.is_multiple_of(layers) {
                between_steps_ns = between_steps_ns.min(pause_ns);
            } else {
                between_layers_ns.push(pause_ns);
            }
        }
        let middle = between_layers_ns.len() / 2;
        let (_, &mut usual_ns, _) = between_layers_ns.select_nth_unstable(middle);
        let layers_pause_too = inside_ns.is_some_and(|inside_ns| stands_out(usual_ns, inside_ns));
        stands_out(between_steps_ns, usual_ns) && !layers_pause_too
    };
    let mut choices = (2..=parts / LEAST_STEPS_BY_PAUSES).filter(|&it| parts.is_multiple_of(it));
    choices.find(pauses_after_every).unwrap_or(1)
}

impl Beat {
    /// One for each length of a lap, the rarest first.
    fn all(names: &[u32]) -> Vec<Self> {
        let mut by_name = FxHashMap::<u32, Vec<usize>>::default();
        for (at, &name) in names.iter().enumerate() {
            by_name.entry(name).or_default().push(at);
        }
        let mut kernels: Vec<_> = by_name.into_values().collect();
        kernels.sort_unstable_by_key(|rows| (rows.len(), rows[0]));
        let beats = kernels.into_iter().filter_map(|rows| {
            let mut laps: Vec<usize> = rows.windows(2).map(|pair| pair[1] - pair[0]).collect();
            laps.sort_unstable();
            let usual = laps.chunk_by(|a, b| a == b).max_by_key(|it| (it.len(), it[0]))?;
            let length = usual[0];
            // There is one step more than there are laps.
            let covered = (usual.len() + 1) * length;
            let is_most = 2 * covered > names.len() && 2 * usual.len() >= laps.len();
            is_most.then_some(Self { rows, length })
        });
        let mut lengths = FxHashSet::default();
        beats.filter(|beat| lengths.insert(beat.length)).collect()
    }

    fn cut(&self, rows: &Rows<'_>, names: &[u32]) -> Vec<usize> {
        // The rows of a step that come before its beat.
        let mut offset = self.first_offset(names);
        let last = self.rows[self.rows.len() - 1];
        let ends_with_a_step = last - offset + self.length == names.len();
        if !ends_with_a_step {
            offset = self.offset_after_pause(rows, offset);
        }
        // The file may end before the beat of its last step.
        let next = last + self.length;
        let beats = self.rows.iter().chain([&next]);
        let mut cuts = vec![0];
        cuts.extend(beats.map(|at| at.saturating_sub(offset).min(names.len())));
        cuts.push(names.len());
        cuts.dedup();
        cuts.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    /// How many rows before the first beat are of its step, and not set-up.
    fn first_offset(&self, names: &[u32]) -> usize {
        let first = self.rows[0];
        let mut unused = FxHashMap::<u32, usize>::default();
        for &name in names[first..].iter().take(self.length) {
            *unused.entry(name).or_default() += 1;
        }
        // Going back, a row is of the step as long as a step has one more of its kernel.
        let mut offset = 0;
        for name in names[..first].iter().rev() {
            match unused.get_mut(name) {
                Some(left) if *left > 0 => *left -= 1,
                _ => break,
            }
            offset += 1;
        }
        offset
    }

    /// Profiling may have begun in mid-step. Then the host's work between steps shows the place.
    fn offset_after_pause(&self, rows: &Rows<'_>, first_offset: usize) -> usize {
        let pauses_ns = self.usual_pauses_ns(rows);
        let longest = (0..self.length).max_by_key(|&offset| pauses_ns[offset]).unwrap_or(0);
        let at_first_offset_ns = pauses_ns[first_offset % self.length];
        if stands_out(pauses_ns[longest], at_first_offset_ns) { longest } else { first_offset }
    }

    /// The pause before the beat, that before the row before it, and so on back through a step.
    /// Each is the shortest that was seen there, so that one stall is not taken for a habit.
    fn usual_pauses_ns(&self, rows: &Rows<'_>) -> Vec<u64> {
        let laps = self.rows.windows(2).filter(|pair| pair[1] - pair[0] == self.length);
        let beats: Vec<usize> = laps.map(|pair| pair[1]).collect();
        let shortest_ns = |offset| beats.iter().map(|at| pause_before_ns(rows, at - offset)).min();
        (0..self.length).map(|offset| shortest_ns(offset).unwrap_or(0)).collect()
    }

    /// Whether its laps have layers of their own, and one pause that stands out from the others.
    /// A layer may have either, with a loop over experts or a wait for the host.
    fn surely_marks_steps(&self, rows: &Rows<'_>, names: &[u32]) -> bool {
        if self.rows.len() < LEAST_STEPS_BY_PAUSES {
            return false;
        }
        let lap = &names[self.rows[0]..self.rows[1]];
        let has_layers =
            Self::all(lap).first().is_some_and(|layer| layer.rows.len() >= LEAST_LAYERS);
        let mut pauses_ns = self.usual_pauses_ns(rows);
        pauses_ns.sort_unstable();
        has_layers && matches!(pauses_ns[..], [.., next, longest] if stands_out(longest, next))
    }
}

/// The kernels in the parts that a file is cut into.
struct Parts<'a> {
    names: &'a [u32],
    lengths: &'a [usize],
    kernels: Vec<FxHashSet<u32>>,
    /// The kernels that are in more than one part.
    recurring: FxHashSet<u32>,
}

impl<'a> Parts<'a> {
    fn of(names: &'a [u32], lengths: &'a [usize]) -> Self {
        let mut kernels = Vec::new();
        let mut seen = FxHashSet::default();
        let mut recurring = FxHashSet::default();
        let mut from = 0;
        for &length in lengths {
            let part: FxHashSet<u32> = names[from..from + length].iter().copied().collect();
            recurring.extend(part.iter().filter(|&&name| !seen.insert(name)));
            kernels.push(part);
            from += length;
        }
        Self { names, lengths, kernels, recurring }
    }

    /// Whether the first part and the last each have a kernel that no other has.
    fn has_two_special_ends(&self) -> bool {
        let is_special = |part: &FxHashSet<u32>| !part.is_subset(&self.recurring);
        self.kernels.first().is_none_or(is_special) && self.kernels.last().is_none_or(is_special)
    }

    /// Whether most rows recur, and lie in parts that have most of the recurring kernels. A prefill
    /// has kernels of its own, so a step need not have all.
    fn are_alike(&self) -> bool {
        let mut full_parts = 0;
        let mut rows_in_full_parts = 0;
        for (part, length) in self.kernels.iter().zip(self.lengths) {
            if 2 * part.intersection(&self.recurring).count() > self.recurring.len() {
                full_parts += 1;
                rows_in_full_parts += length;
            }
        }
        let recurring_rows = self.names.iter().filter(|it| self.recurring.contains(it)).count();
        let is_most = |rows: usize| 2 * rows > self.names.len();
        full_parts > 1 && is_most(rows_in_full_parts) && is_most(recurring_rows)
    }
}
