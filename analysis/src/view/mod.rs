//! The state behind `skprof view`: what is open, what has changed, and the answers to the page.
//!
//! ```text
//! View --> Edition --> Source (one for each run that was given) --> a Run for each snapshot
//!             '------> a Subject for each Choice of run, snapshot, filter and base
//! ```
//!
//! An *edition* is the given runs as they were found at one time. When their files change, a new one
//! is read while the old one goes on answering. Inputs that have not changed stay open throughout.

mod choice;
mod edition;
mod listing;
mod progress;
mod save;
mod source;
mod subject;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skprof_formats::data::printable;

use self::choice::Choice;
use self::edition::Edition;
use self::progress::Reads;
pub use self::subject::Subject;
use crate::error::Failure;
use crate::input::Hold;
use crate::{Control, Error, ErrorKind, Filter, Observer, OpenOptions, report, threads};

/// What stays open. Any other input is opened again for each question about it.
const HELD_BYTES: u64 = 2 << 30;
const HELD_INPUTS: usize = 1024;
/// For each question of the timeline.
const TIMELINE_THREADS: usize = 16;
/// A page that has not asked for the status for this long is closed or hidden.
const WATCHED_FOR: Duration = Duration::from_secs(5);

/// One of the runs that a [`View`] may show.
#[doc(hidden)]
pub struct ViewedRun {
    pub paths: Vec<PathBuf>,
    /// Its variant, if it is in the sweep.
    pub label: Option<String>,
}

/// What a [`View`] shows until its page chooses otherwise.
#[doc(hidden)]
pub struct ViewOptions {
    /// The first is shown. There is at least one.
    pub runs: Vec<ViewedRun>,
    /// The place of the base among them.
    pub base: Option<usize>,
    pub filter: Filter,
    /// Its snapshot is that of the first run.
    pub open: OpenOptions,
}

/// What a question comes to.
#[doc(hidden)]
pub enum ViewReply {
    Json(Vec<u8>),
    /// A temporary file without a name, to be read from its start.
    File(File),
    /// Nothing has been read yet.
    NotYet,
}

/// For the `skprof` command, and no part of this library's promise: what `skprof view` serves.
#[doc(hidden)]
pub struct View {
    options: ViewOptions,
    hold: Arc<Hold>,
    reads: Reads,
    state: Mutex<State>,
}

struct State {
    /// The edition that answers.
    edition: Option<Arc<Edition>>,
    /// The one that last answered a page which named it. A reader who is busy stays on it for a while.
    drawn: Option<Arc<Edition>>,
    /// The latest, which may still be read, or lack its run.
    found: Option<Arc<Edition>>,
    /// Why that has not taken over.
    trouble: Option<Error>,
    /// What the page asked about last. A new edition reads that before it takes over.
    choice: Choice,
    watched: Option<Instant>,
}

impl View {
    /// This reads nothing. [`Self::refresh`] does.
    pub fn new(options: ViewOptions) -> Self {
        let hold = Hold::new(HELD_BYTES, HELD_INPUTS);
        let choice = Choice::first(&options);
        let state = Mutex::new(State {
            edition: None,
            drawn: None,
            found: None,
            trouble: None,
            choice,
            watched: None,
        });
        Self { options, reads: Reads::default(), hold, state }
    }

    /// The page, which has no data in it.
    pub fn page() -> String {
        report::served_html()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it is worth looking for changes: a page is open, or nothing has been read yet.
    pub fn is_watched(&self) -> bool {
        let state = self.state();
        state.edition.is_none() || state.watched.is_some_and(|at| at.elapsed() < WATCHED_FOR)
    }

    /// Reads whatever is new. Only one thread may call this, while any number get answers.
    pub fn refresh(&self, observer: &dyn Observer) -> Result<(), Error> {
        let (old, choice, has_trouble) = {
            let state = self.state();
            (state.found.clone(), state.choice.clone(), state.trouble.is_some())
        };
        let read = self.reads.begin(observer);
        let new = Edition::after(old.as_deref(), &self.options, &self.hold, &read).map(Arc::new);
        // The trouble may have passed, or the page may have chosen a way round it.
        let Some(new) = new.or(old.filter(|_| has_trouble)) else { return Ok(()) };
        self.state().found = Some(new.clone());
        let warmed = new.first_run().map(|_| new.read(&choice, &self.options, &read));
        let warmed = warmed.map(|subject| subject.map(drop).map_err(Error::from));
        let mut state = self.state();
        state.trouble = match &warmed {
            Err(error) => Some(error.clone()),
            // The page can mend a bad filter, and with no edition at all it could choose nothing.
            Ok(Err(error)) if error.kind() != ErrorKind::Options && state.edition.is_some() => {
                Some(error.clone())
            }
            Ok(_) => None,
        };
        if state.trouble.is_none() {
            state.edition = Some(new.clone());
            let editions = [Some(new), state.drawn.clone()];
            drop(state);
            let runs = Vec::from_iter(editions.iter().flatten().flat_map(|it| it.runs(&choice)));
            self.hold.keep_only(runs.iter().flat_map(|it| it.run.inputs()));
        }
        warmed?
    }

    /// How far reading has come, and what there is to choose from. It waits for nothing.
    pub fn status(&self) -> Vec<u8> {
        let (edition, trouble) = {
            let mut state = self.state();
            state.watched = Some(Instant::now());
            (state.edition.clone(), state.trouble.clone())
        };
        let describe = |(at, run): (usize, &ViewedRun)| {
            let source = edition.as_ref().map(|edition| &edition.sources[at]);
            json!({
                "name": printable(&run.name()),
                "label": run.label,
                "snapshots": source.map_or(&[][..], |source| source.snapshots()),
                "opened": source.and_then(|source| source.opened_snapshot()),
            })
        };
        let filter = report::flag_values(&self.options.filter);
        let status = json!({
            "edition": edition.as_ref().map(|edition| edition.number),
            "reading": self.reads.progress(),
            "trouble": trouble.map(|error| printable(&error.to_string()).into_owned()),
            "runs": Vec::from_iter(self.options.runs.iter().enumerate().map(describe)),
            "base": self.options.base,
            "filter": BTreeMap::from(filter.map(|(flag, values)| (flag, values.join(",")))),
        });
        status.to_string().into_bytes()
    }

    /// Answers the page. `query` has its choice, and in `q` the question's parameters as JSON.
    ///
    /// `control` stops a read that nobody waits for any more. What is read whole is kept.
    pub fn answer(
        &self,
        kind: &str,
        query: &[(String, String)],
        control: &Control,
    ) -> Result<ViewReply, Error> {
        let (choice, parameters) = choice::parse(query, &self.options)?;
        let Some(edition) = self.edition_for(&choice) else { return Ok(ViewReply::NotYet) };
        let read = self.reads.begin(control);
        let ready = edition.read(&choice, &self.options, &read)?;
        let subject = &ready.subject;
        let json = |value: Value| ViewReply::Json(value.to_string().into_bytes());
        let answer = |parameters| Ok(report::answer(subject, kind, parameters)?);
        let reply = match kind {
            "warnings" => json(edition.warnings(&choice, &ready).into()),
            "perfetto" => ViewReply::File(save::for_perfetto(subject, parameters, &read)?),
            "report" => ViewReply::File(save::as_report(subject, parameters, &read)?),
            // A read may fill the common pool for a long time.
            _ if kind.starts_with("lanes-") => {
                json(threads::with_pool_of_at_most(TIMELINE_THREADS, || answer(parameters))?)
            }
            _ => json(answer(parameters)?),
        };
        let mut state = self.state();
        if choice.edition == Some(edition.number) {
            state.drawn = Some(edition);
        }
        state.choice = choice;
        Ok(reply)
    }

    /// The edition that a choice names, if that is still there, or else the latest.
    fn edition_for(&self, choice: &Choice) -> Option<Arc<Edition>> {
        let state = self.state();
        let is_named = |edition: &&Arc<Edition>| Some(edition.number) == choice.edition;
        let named = state.edition.iter().chain(&state.drawn).find(is_named);
        named.or(state.edition.as_ref()).cloned()
    }
}

impl ViewedRun {
    fn name(&self) -> String {
        let path = self.paths.first().map(|path| path.to_string_lossy()).unwrap_or_default();
        match (&self.label, self.paths.len()) {
            (Some(label), _) => format!("{label}={path}"),
            (None, 0 | 1) => path.into(),
            (None, paths) => format!("{path} and {} more", paths - 1),
        }
    }
}

/// The page asked for what there is not.
fn bad_question(cause: impl Into<String>) -> Failure {
    Error::new(ErrorKind::Options, cause).into()
}
