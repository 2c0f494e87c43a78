//! Writes indexes beside their captures.

use skprof_formats::data::{FileError, RecordingKind};

use crate::index::Indexed;
use crate::input::parallel;
use crate::observer::Progress;
use crate::{Input, Observer, Preparation, Stage};

pub fn all(inputs: &[Input], observer: &dyn Observer) -> Result<Vec<Preparation>, FileError> {
    // Opening any other file may mean reading all of it.
    let is_capture = |input: &Input| input.kind == RecordingKind::Capture;
    let captures: Vec<Input> = inputs.iter().filter(|it| is_capture(it)).cloned().collect();
    let progress = Progress::begin(observer, Stage::Reading, parallel::total_bytes(&captures));
    let prepare = |_: &Input, capture: Indexed| capture.prepare();
    let done = parallel::read_each(&captures, &progress, observer, Input::indexed, prepare)?;

    let mut done = done.into_iter();
    let outcome = |input| is_capture(input).then(|| done.next()).flatten();
    Ok(inputs.iter().map(outcome).map(|it| it.unwrap_or(Preparation::NoCaptureFile)).collect())
}
