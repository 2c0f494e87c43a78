//! Gives each launch its step, and looks ahead for a model that the first survey did not reach.

use skprof_formats::data::{DeviceTime, Recording, SuperkernelKey};

use super::survey::{Reach, survey};
use crate::steps::StepCounter;

/// The steps of one scan.
pub struct Numbering<'a> {
    pub recording: &'a Recording,
    /// The most records of a look ahead; `None` in a scan that seeks, whose steps mean nothing.
    pub look_ahead_records: Option<usize>,
}

impl Numbering<'_> {
    /// The step of the next launch.
    pub fn advance(
        &self,
        counter: &mut StepCounter,
        key: SuperkernelKey,
        start: DeviceTime,
        window: u32,
    ) -> u32 {
        if let Some(most_records) = self.look_ahead_records
            && !counter.knows(key.model)
        {
            let reach = Reach { from: start, most_records, model: Some(key.model) };
            // The scan reports a failure to read, when it gets there itself.
            let ahead = survey(self.recording, reach).map(|(_, sightings)| sightings.launches);
            counter.learn(self.recording, key, window, &ahead.unwrap_or_default());
        }
        counter.advance(key, window)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use skprof_formats::data::{ModelIndex, Record, ScopeId};

    use crate::measure::simulated::{of_records, parent};
    use crate::measure::{Launches, Pace};

    #[test]
    fn a_model_that_first_runs_at_the_surveys_end_or_later_has_its_repeats_learnt() {
        const SURVEY_RECORDS: usize = 4096;
        for earlier in [SURVEY_RECORDS - 3, 3 * SURVEY_RECORDS] {
            let first_model = std::iter::repeat_n((0, 7), earlier);
            let late_model = [1, 3, 3, 3, 4].repeat(3).into_iter().map(|id| (1, id));
            let record = |(at, (model, id)): (u64, _)| Record {
                model: ModelIndex(model),
                sk_id: ScopeId(id),
                ..parent(0, (0, 1), 50 * at, 50 * at + 40)
            };
            let recording = of_records((1..).zip(first_model.chain(late_model)).map(record));
            let mut steps = Vec::new();
            let pace = Pace { survey_records: SURVEY_RECORDS, ..Pace::of(&recording) };
            let launches = Launches::at(&recording, pace).unwrap();
            let scanned = launches.scan(|launch| {
                steps.extend(launch.step);
                ControlFlow::Continue(())
            });
            scanned.unwrap();
            assert_eq!(steps[earlier..], [[1; 5], [2; 5], [3; 5]].concat(), "after {earlier}");
        }
    }
}
