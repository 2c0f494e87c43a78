//! The page: its answers, its scripts, and the file that holds both.
//!
//! ```text
//! Subject --> catalog, survey, delivery --> answers/ --+--> file.rs --> html.rs: a report
//!                                                      '--> `skprof view`, one at a time
//! ```
//!
//! The scripts in `page/` get all their data by asking for an answer of some kind. So a file and the
//! server differ only in which answers they have.

mod answers;
mod catalog;
mod delivery;
mod file;
mod heat;
mod html;
mod periods;
mod picks;
mod series;
mod survey;
mod wishes;

use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use self::answers::{answer, flag_values, warm};
pub(crate) use self::file::file_html;
pub(crate) use self::html::served_html;
use crate::error::Failure;
use crate::output::Output;
use crate::view::Subject;
use crate::{Control, Destination, Error, Filter, Observer, Run, Summary, Sweep};

/// What [`Run::report`] is asked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The launches to look at. By default, all.
    pub filter: Filter,
    /// A run before a change, to compare with. Of the filter, only ranks and devices apply to that.
    pub base: Option<Run>,
    /// What stands for the inputs in the `skprof` commands that the page suggests, quoted for a
    /// shell. By default, `INPUT`.
    pub input_arguments: Option<String>,
    /// A ranking of variants, of which the run is one. The page then opens on its table.
    pub sweep: Option<Sweep>,
}

/// A page that is ready to be written. If it is dropped, its destination stays as it was.
#[must_use = "nothing is written until `write` is called"]
pub struct Report {
    summary: Arc<Summary>,
    html: String,
    output: Output,
}

impl Report {
    /// The numbers that it shows.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Writes it to its destination.
    pub fn write(mut self) -> Result<(), Error> {
        let control = self.output.control.clone();
        control.guard(move || {
            self.output.write_all(self.html.as_bytes())?;
            Ok(self.output.commit()?)
        })
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").finish_non_exhaustive()
    }
}

pub(crate) fn read(
    run: &Run,
    options: &ReportOptions,
    destination: &Destination,
    observer: &dyn Observer,
) -> Result<Report, Failure> {
    let ReportOptions { filter, base, input_arguments, sweep } = options.clone();
    let input_arguments = input_arguments.unwrap_or_else(|| "INPUT".into());
    let mut subject = Subject::new(run.clone(), filter, base, input_arguments);
    subject.sweep = sweep.map(Arc::new);
    // Bad options are told of before a bad destination, and both before any reading.
    subject.inputs()?;
    let swept = options.sweep.iter().flat_map(|it| &it.files).map(PathBuf::as_path);
    let protected = run.files().chain(options.base.iter().flat_map(Run::files)).chain(swept);
    let mut output = Output::create(destination, protected)?;
    output.control = Control::of(observer);
    let html = file_html(&subject, observer)?;
    Ok(Report { summary: subject.summary(observer)?, html, output })
}
