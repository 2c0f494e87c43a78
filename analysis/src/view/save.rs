//! The files that the page's buttons save. Each is written whole first, so a failure can be told.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;

use serde::Deserialize;
use serde_json::Value;
use skprof_formats::data::{FileError, IoContext};

use super::{Subject, bad_question};
use crate::error::Failure;
use crate::{Destination, ExportFormat, ExportOptions, Filter, LaunchChoice, LaunchId};
use crate::{Observer, lanes, report};

/// What to save. With neither, it is all that the filters leave.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    launch: Option<String>,
    /// What the timeline shows.
    timeline: Option<lanes::Selection>,
}

enum Selection {
    All,
    Launch(LaunchId),
    Part(Filter),
}

impl Selection {
    fn of(subject: &Subject, parameters: Value) -> Result<Self, Failure> {
        let unreadable = |error| bad_question(format!("bad parameters: {error}"));
        Ok(match serde_json::from_value(parameters).map_err(unreadable)? {
            Asked { launch: Some(id), .. } => Self::Launch(id.parse()?),
            Asked { timeline: Some(shown), .. } => {
                let mut filter = lanes::selected(&*subject.atlas(&())?, shown)?;
                if filter.ranks.is_empty() {
                    filter.ranks.clone_from(&subject.filter.ranks);
                }
                Self::Part(Filter { devices: subject.filter.devices.clone(), ..filter })
            }
            _ => Self::All,
        })
    }
}

/// What `skprof export --format perfetto` writes.
pub fn for_perfetto(
    subject: &Subject,
    parameters: Value,
    observer: &dyn Observer,
) -> Result<File, Failure> {
    let mut options = ExportOptions::default();
    match Selection::of(subject, parameters)? {
        Selection::All => options.filter = subject.filter.clone(),
        Selection::Launch(id) => options.launches = LaunchChoice::Named(vec![id]),
        Selection::Part(filter) => options.filter = filter,
    }
    let file = nameless_file()?;
    let destination = Destination::Path(format!("/dev/fd/{}", file.as_raw_fd()).into());
    subject.run.export(ExportFormat::Perfetto, &options, &destination, observer)?;
    Ok(file)
}

/// What `skprof report` writes. For a launch, it is of that superkernel on that rank, and opens on it.
pub fn as_report(
    subject: &Subject,
    parameters: Value,
    observer: &dyn Observer,
) -> Result<File, Failure> {
    let html = match Selection::of(subject, parameters)? {
        Selection::All => report::file_html(subject, observer)?,
        Selection::Launch(id) => {
            let mut part = subject.narrowed(Filter {
                ranks: vec![id.rank()..=id.rank()],
                superkernels: vec![id.sk_id()..=id.sk_id()],
                ..Filter::default()
            });
            part.launch = Some(id);
            report::file_html(&part, observer)?
        }
        Selection::Part(filter) => report::file_html(&subject.narrowed(filter), observer)?,
    };
    let mut file = nameless_file()?;
    let written = file.write_all(html.as_bytes()).and_then(|()| file.rewind());
    written.cannot("write into", &std::env::temp_dir())?;
    Ok(file)
}

fn nameless_file() -> Result<File, FileError> {
    tempfile::tempfile().cannot("write into", &std::env::temp_dir())
}
