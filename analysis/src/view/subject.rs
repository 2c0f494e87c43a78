//! What a page is about: a run, a filter and perhaps a base, with what has been learnt of them.

use std::hash::Hash;
use std::sync::Arc;

use crate::error::Failure;
use crate::input::Hold;
use crate::lanes::Atlas;
use crate::memo::Memos;
use crate::summary;
use crate::{
    CompareOptions, Comparison, Control, Error, ErrorKind, Filter, Input, LaunchId, Observer, Rank,
    Run, Summary, SummaryOptions, Sweep,
};

/// What a subject holds open, if nobody else holds its inputs.
const HELD_BYTES: u64 = 256 << 20;
const HELD_INPUTS: usize = 512;
/// The results that [`Subject::memo`] keeps.
const MEMOS: usize = 96;

/// Each of its results is made when it is first asked for, by one thread.
pub struct Subject {
    pub run: Run,
    pub filter: Filter,
    /// A run before a change. Of the filter, only ranks and devices apply to the comparison.
    pub base: Option<Run>,
    /// What stands for the inputs in the commands that the page suggests.
    pub input_arguments: String,
    /// The ranking of all the variants that the run is one of.
    pub sweep: Option<Arc<Sweep>>,
    /// The launch that a report of it opens on.
    pub launch: Option<LaunchId>,
    inputs: Result<Vec<Input>, Error>,
    /// Shared with the same run and filter under other bases.
    summarised: Arc<Memos>,
    /// Shared with other filters, which mostly do not apply to a comparison.
    compared: Arc<Memos>,
    memos: Memos,
}

type Summarised = (Arc<Summary>, Arc<Atlas>);

impl Subject {
    /// This reads nothing.
    pub fn new(run: Run, filter: Filter, base: Option<Run>, input_arguments: String) -> Self {
        let hold = Hold::new(HELD_BYTES, HELD_INPUTS);
        let run = run.held_in(&hold);
        Self {
            inputs: run.wanted(&filter, &()),
            run,
            filter,
            base: base.map(|base| base.held_in(&hold)),
            input_arguments,
            sweep: None,
            launch: None,
            summarised: Arc::new(Memos::of_count(MEMOS)),
            compared: Arc::new(Memos::of_count(MEMOS)),
            memos: Memos::of_count(MEMOS),
        }
    }

    /// The same against another base. The two make only one summary.
    pub fn against(&self, base: Run, comparisons: Arc<Memos>) -> Self {
        let Self { run, filter, input_arguments, .. } = self;
        Self {
            sweep: self.sweep.clone(),
            summarised: self.summarised.clone(),
            compared: comparisons,
            ..Self::new(run.clone(), filter.clone(), Some(base), input_arguments.clone())
        }
    }

    /// The same under another filter.
    pub fn narrowed(&self, filter: Filter) -> Self {
        let Self { run, base, input_arguments, .. } = self;
        Self {
            compared: self.compared.clone(),
            ..Self::new(run.clone(), filter, base.clone(), input_arguments.clone())
        }
    }

    /// The inputs that the filter wants, in order of rank. There is at least one.
    pub fn inputs(&self) -> Result<&[Input], Failure> {
        Ok(self.inputs.as_deref().map_err(Error::clone)?)
    }

    /// Any rank of the run, wanted or not.
    pub fn input(&self, rank: Rank) -> Result<&Input, Failure> {
        let input = self.run.inputs().iter().find(|input| input.rank == rank);
        Ok(input
            .ok_or_else(|| Error::new(ErrorKind::Options, format!("there is no rank {rank}")))?)
    }

    /// With host ranges.
    pub fn summary(&self, observer: &dyn Observer) -> Result<Arc<Summary>, Failure> {
        Ok(self.summarised(observer)?.0.clone())
    }

    /// What the timeline knows of [`Self::inputs`].
    pub fn atlas(&self, observer: &dyn Observer) -> Result<Arc<Atlas>, Failure> {
        Ok(self.summarised(observer)?.1.clone())
    }

    fn summarised(&self, observer: &dyn Observer) -> Result<Arc<Summarised>, Failure> {
        self.summarised.get((), || {
            let inputs = self.run.wanted(&self.filter, observer)?;
            let filter = self.filter.clone();
            let asked = SummaryOptions { filter, ranges: true, ..Default::default() };
            let read = || summary::with_atlas(&self.run, &inputs, &asked, observer);
            let (summary, atlas) = Control::of(observer).guard(read)?;
            Ok((Arc::new(summary), Arc::new(atlas)))
        })
    }

    /// `None` without a base.
    pub fn comparison(&self, observer: &dyn Observer) -> Result<Option<Arc<Comparison>>, Failure> {
        let Some(base) = &self.base else { return Ok(None) };
        let mut asked = CompareOptions::default();
        asked.filter.ranks.clone_from(&self.filter.ranks);
        asked.filter.devices.clone_from(&self.filter.devices);
        let key =
            (self.run.held_state(), base.held_state(), &self.filter.ranks, &self.filter.devices);
        let compare = || self.run.compare_inputs(base, &asked, observer);
        Ok(Some(self.compared.get(key, || Control::of(observer).guard(compare))?))
    }

    /// Any other result, by its type and a key. Those that are used least are made again.
    pub fn memo<T: Send + Sync + 'static>(
        &self,
        key: impl Hash,
        make: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<Arc<T>, Failure> {
        self.memos.get(key, make)
    }
}
