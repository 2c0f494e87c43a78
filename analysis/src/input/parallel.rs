//! Reading many ranks at once, with few of them in memory.

use std::ops::Deref;

use rayon::prelude::*;
use skprof_formats::data::{FileError, RecordingHeader};

use super::Input;
use crate::Observer;
use crate::observer::Progress;

/// The work of reading some inputs, in the units that [`read_each`] counts.
pub fn total_bytes(inputs: &[Input]) -> u64 {
    inputs.iter().map(|input| input.bytes).sum()
}

/// Tells some inputs that they are read at the same time, so that they share the threads.
pub fn read_together<'a>(inputs: impl IntoIterator<Item = &'a mut Input>) {
    let inputs: Vec<_> = inputs.into_iter().collect();
    let count = inputs.len();
    for input in inputs {
        input.concurrent_inputs = count;
    }
}

/// As many ranks at a time as keep every thread busy.
pub fn rounds(inputs: &[Input]) -> impl Iterator<Item = &[Input]> {
    // Asking for the number of threads starts them, which one rank does not need.
    let size = if inputs.len() > 1 { 4 * rayon::current_num_threads() } else { 1 };
    inputs.chunks(size)
}

/// Does `work` on every recording, in parallel, with one open at a time on each thread.
///
/// Warnings, results and the first error come in order of rank.
pub fn read_each<R: Deref<Target = RecordingHeader>, T: Send>(
    inputs: &[Input],
    progress: &Progress<'_>,
    observer: &dyn Observer,
    open: fn(&Input) -> Result<R, FileError>,
    work: impl Fn(&Input, R) -> Result<T, FileError> + Sync,
) -> Result<Vec<T>, FileError> {
    let read = |input: &Input| {
        let mut warnings = Vec::new();
        let result = open(input).and_then(|recording| {
            warnings.clone_from(&recording.warnings);
            work(input, recording)
        });
        progress.advance(input.bytes);
        (warnings, result)
    };
    let done: Vec<_> = match inputs {
        [only] => vec![read(only)],
        _ => inputs.par_iter().with_max_len(1).map(read).collect(),
    };
    let mut results = Vec::new();
    for (input, (warnings, result)) in inputs.iter().zip(done) {
        input.warn(&warnings, observer);
        results.push(result?);
    }
    Ok(results)
}
