//! All the given runs as they were found at one time, and the subjects that have been chosen of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::choice::Choice;
use super::progress::Read;
use super::source::{Opened, Source, snapshot_of, words_of};
use super::{Subject, ViewOptions};
use crate::error::Failure;
use crate::input::Hold;
use crate::memo::Memos;
use crate::{Error, ErrorKind, Filter, Observer, OpenOptions, Run, Sweep, SweepOptions};
use crate::{Warning, WarningKind, arguments, report};

/// The choices whose results are kept, so that going back to one reads nothing.
const CHOICES: usize = 6;
/// Each has a row for every superkernel of every rank.
const COMPARISONS: usize = 3;
const MOST_WARNINGS: usize = 50;

#[derive(Clone)]
pub struct Edition {
    /// It rises whenever an answer may have changed.
    pub number: u64,
    /// One for each of [`ViewOptions::runs`].
    pub sources: Vec<Arc<Source>>,
    /// By run, snapshot and filter. Those that differ only in their base share a summary.
    without_base: Arc<Memos>,
    /// By choice, and read.
    ready: Arc<Memos>,
    comparisons: Arc<Memos>,
    /// By filter.
    sweeps: Arc<Memos>,
}

/// A subject that has been read, and what reading its run under its filter had to say.
#[derive(Clone)]
pub struct Ready {
    pub subject: Arc<Subject>,
    warnings: Vec<Warning>,
}

impl Edition {
    /// The edition that follows `old`. `None` if no file has changed.
    pub fn after(
        old: Option<&Self>,
        options: &ViewOptions,
        hold: &Arc<Hold>,
        observer: &dyn Observer,
    ) -> Option<Self> {
        let mut has_opened = false;
        let mut sources = Vec::new();
        for (at, run) in options.runs.iter().enumerate() {
            let unchanged = old.map(|old| &old.sources[at]).filter(|it| !it.may_have_changed());
            has_opened |= unchanged.is_none();
            sources.push(unchanged.cloned().unwrap_or_else(|| {
                let snapshot = options.open.snapshot.clone().filter(|_| at == 0);
                let open = OpenOptions { snapshot, ..options.open.clone() };
                Arc::new(Source::open(&run.paths, open, hold, observer))
            }));
        }
        if !has_opened {
            return None;
        }
        let states = |sources: &[Arc<Source>]| Vec::from_iter(sources.iter().map(|it| it.state()));
        Some(match old {
            Some(old) if states(&old.sources) == states(&sources) => {
                Self { sources, ..old.clone() }
            }
            _ => Self {
                number: old.map_or(1, |old| old.number + 1),
                sources,
                without_base: Arc::new(Memos::of_count(CHOICES)),
                ready: Arc::new(Memos::of_count(CHOICES)),
                comparisons: Arc::new(Memos::of_count(COMPARISONS)),
                sweeps: Arc::new(Memos::of_count(CHOICES)),
            },
        })
    }

    /// The run that is shown unless the page chooses another.
    pub fn first_run(&self) -> Result<Arc<Opened>, Error> {
        Ok(self.sources[0].run(None)?)
    }

    /// Each source's run, and that of a choice.
    pub fn runs(&self, choice: &Choice) -> Vec<Arc<Opened>> {
        let found = self.sources.iter().map(|source| source.run(None));
        found.chain([self.chosen_run(choice)]).flatten().collect()
    }

    fn chosen_run(&self, choice: &Choice) -> Result<Arc<Opened>, Failure> {
        self.sources[choice.run].run(choice.snapshot.as_deref())
    }

    /// What has been said of the chosen run under its filter, and of its base.
    pub fn warnings(&self, choice: &Choice, ready: &Ready) -> Vec<String> {
        let base = choice.base.map(|base| self.sources[base].run(None));
        let runs = [self.chosen_run(choice)].into_iter().chain(base).flatten();
        let mut warnings = BTreeSet::from_iter(ready.warnings.iter().map(words_of));
        warnings.extend(runs.flat_map(|run| run.warnings().clone()));
        let more = warnings.len().saturating_sub(MOST_WARNINGS);
        let remark = (more > 0).then(|| format!("and {more} more, which `skprof summary` prints"));
        warnings.into_iter().take(MOST_WARNINGS).chain(remark).collect()
    }

    /// The subject of a choice, which is read now if this is the first question about it.
    pub fn read(
        &self,
        choice: &Choice,
        options: &ViewOptions,
        read: &Read<'_>,
    ) -> Result<Arc<Ready>, Failure> {
        let opened = self.chosen_run(choice)?;
        let snapshot = snapshot_of(&opened.run);
        let key = (choice.run, &snapshot, format!("{:?}", choice.filter));
        let without_base = || {
            let OpenOptions { meta, soc, .. } = &options.open;
            let paths = &options.runs[choice.run].paths;
            let arguments =
                arguments::shell_words(paths, snapshot.as_deref(), meta.as_deref(), soc.as_deref());
            let filter = choice.filter.clone();
            let mut subject = Subject::new(opened.run.clone(), filter, None, arguments);
            subject.inputs()?;
            subject.sweep = self.sweep(&choice.filter, options, read)?;
            subject.summary(read)?;
            Ok::<_, Failure>(Ready { subject: Arc::new(subject), warnings: read.warnings.take() })
        };
        self.ready.get((&key, choice.base), || {
            let mut ready = Ready::clone(&*self.without_base.get(&key, without_base)?);
            if let Some(base) = choice.base {
                let base = self.sources[base].run(None)?;
                let comparisons = self.comparisons.clone();
                ready.subject = Arc::new(ready.subject.against(base.run.clone(), comparisons));
                ready.subject.comparison(read)?;
                // Other filters share the comparison, and do not hear these again.
                let is_the_runs =
                    |it| ready.warnings.iter().any(|own| words_of(own) == words_of(it));
                let of_both = read.warnings.take();
                base.note(of_both.iter().filter(|it| !is_the_runs(it)));
            }
            report::warm(&ready.subject, read)?;
            Ok(ready)
        })
    }

    /// The ranking of the labelled runs. If there can be none, each can still be looked at.
    fn sweep(
        &self,
        filter: &Filter,
        options: &ViewOptions,
        observer: &dyn Observer,
    ) -> Result<Option<Arc<Sweep>>, Error> {
        let labelled = options.runs.iter().zip(&self.sources);
        let labelled: Vec<_> =
            labelled.filter_map(|(run, source)| Some((run.label.as_deref()?, source))).collect();
        if labelled.is_empty() {
            return Ok(None);
        }
        let rank = || {
            let opened = labelled.iter().map(|(label, source)| Ok((*label, source.run(None)?)));
            let opened: Vec<_> = opened.collect::<Result<_, Failure>>()?;
            let runs: Vec<_> = opened.iter().map(|(label, it)| (*label, &it.run)).collect();
            Run::sweep(&runs, &SweepOptions { filter: filter.clone() }, observer)
        };
        match self.sweeps.get(format!("{filter:?}"), rank) {
            Ok(sweep) => Ok(Some(sweep)),
            Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
            Err(error) => {
                let message = format!("the variants are not ranked: {error}");
                observer.warning(Warning::new(WarningKind::Input, message));
                Ok(None)
            }
        }
    }
}
