//! All the given runs as they were found at one time, and the subjects that have been chosen of them.

use std::sync::Arc;

use super::choice::Choice;
use super::progress::Read;
use super::source::{Opened, Source, snapshot_of};
use super::{Subject, ViewOptions};
use crate::error::Failure;
use crate::input::Hold;
use crate::memo::Memos;
use crate::{Error, Filter, Observer, OpenOptions, Run, Sweep, SweepOptions};
use crate::{Warning, WarningKind, arguments, report};

/// The choices whose results are kept, so that going back to one reads nothing.
const CHOICES: usize = 6;
/// Each has a row for every superkernel of every rank.
const COMPARISONS: usize = 3;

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

    /// What has been said of the chosen run, and of its base.
    pub fn warnings(&self, choice: &Choice) -> Vec<String> {
        let base = choice.base.map(|base| self.sources[base].run(None));
        let runs = [self.chosen_run(choice)].into_iter().chain(base).flatten();
        let mut warnings = Vec::from_iter(runs.flat_map(|run| run.warnings().clone()));
        warnings.sort_unstable();
        warnings.dedup();
        warnings
    }

    /// The subject of a choice, which is read now if this is the first question about it.
    pub fn subject(
        &self,
        choice: &Choice,
        options: &ViewOptions,
        read: &Read<'_>,
    ) -> Result<Arc<Subject>, Failure> {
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
            subject.sweep = self.sweep(&choice.filter, options, read).map(Arc::new);
            Ok::<_, Failure>(subject)
        };
        let ready = self.ready.get((&key, choice.base), || {
            let mut subject = self.without_base.get(&key, without_base)?;
            if let Some(base) = choice.base {
                let base = self.sources[base].run(None)?.run.clone();
                subject = Arc::new(subject.against(base, self.comparisons.clone()));
            }
            report::warm(&subject, read)?;
            opened.note(read.warnings.take());
            Ok::<_, Failure>(subject)
        });
        Ok(Arc::clone(&*ready?))
    }

    /// The ranking of the labelled runs. If it fails, each can still be looked at.
    fn sweep(
        &self,
        filter: &Filter,
        options: &ViewOptions,
        observer: &dyn Observer,
    ) -> Option<Sweep> {
        let labelled = options.runs.iter().zip(&self.sources);
        let labelled = labelled.filter_map(|(run, source)| Some((run.label.as_deref()?, source)));
        let rank = || {
            let opened = labelled.map(|(label, source)| Ok((label, source.run(None)?)));
            let opened: Vec<_> = opened.collect::<Result<_, Failure>>()?;
            let runs: Vec<_> = opened.iter().map(|(label, it)| (*label, &it.run)).collect();
            let asked = SweepOptions { filter: filter.clone() };
            (!runs.is_empty()).then(|| Run::sweep(&runs, &asked, observer)).transpose()
        };
        rank().unwrap_or_else(|error| {
            let message = format!("the variants are not ranked: {error}");
            observer.warning(Warning::new(WarningKind::Input, message));
            None
        })
    }
}
