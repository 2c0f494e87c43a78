//! Recordings in the formats of other programs. Every writer streams, one recording at a time.

mod chakra;
mod choice;
mod cut;
mod folder;
mod json;
mod options;
mod perfetto;
mod plan;
mod shapes;
mod source;
mod table;
mod timeline;
mod write;

use std::io;
use std::ops::ControlFlow;

use skprof_formats::data::{Gap, Rank};

use self::cut::Cut;
use self::json::JsonTrace;
pub use self::options::{ExportClock, ExportFormat, ExportOptions, Exported, LaunchChoice};
use self::perfetto::PerfettoTrace;
use self::source::Source;
pub use self::table::{BatchColumn, Cells, Table, TableBatch, Type as ColumnType};
pub use self::timeline::Lanes;
pub(crate) use self::write::{check_table, stream, write};
use crate::clock::Clock;
use crate::error::Failure;
use crate::index::Indexed;
use crate::join::Join;
use crate::measure::Launch;

/// The value of an argument or attribute.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    /// A whole number.
    Number(u64),
    /// A floating-point number.
    Real(f64),
    /// True or false.
    Flag(bool),
    /// A text.
    Text(&'a str),
}

/// One recording, and what is wanted of it.
pub struct Subject<'a, S = Indexed> {
    /// The recording.
    pub recording: &'a S,
    /// The profiler's tasks of the same run, if they were given and the format shows them.
    pub join: Option<&'a Join>,
    /// The number that tells it from the others.
    pub rank: Rank,
    /// The rank in words.
    pub label: &'a str,
    /// Its place on the timeline.
    pub clock: &'a Clock,
    /// The launches that are wanted.
    pub cut: &'a Cut<'a>,
    /// Is told how many more records were read.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl<S: Source> Subject<'_, S> {
    /// Visits launches in order of start, and says of each whether it is wanted. Also returns the damage met.
    fn scan_all(
        &self,
        mut visit: impl FnMut(&Launch<'_>, bool) -> io::Result<()>,
    ) -> Result<(Exported, Vec<Gap>), Failure> {
        /// Records between two reports of progress, which take a lock.
        const STRIDE: u64 = 1 << 16;
        let mut exported = Exported::default();
        let mut written = Ok(());
        let mut unreported = 0;
        let damage = self.cut.scan(self.recording, |launch, wanted| {
            unreported += launch.records.len() as u64;
            if unreported >= STRIDE {
                (self.progress)(std::mem::take(&mut unreported));
            }
            if wanted {
                exported.records += launch.records.len() as u64;
                exported.launches += 1;
                exported.partial_launches += u64::from(!launch.complete);
                exported.stray_records += launch.flaws.stray_records;
            }
            written = visit(launch, wanted);
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        written?;
        (self.progress)(unreported);
        exported.gaps = (self.recording.gaps.len() + damage.len()) as u64;
        Ok((exported, damage))
    }

    /// Visits the wanted launches in order of start.
    fn scan(
        &self,
        mut visit: impl FnMut(&Launch<'_>) -> io::Result<()>,
    ) -> Result<Exported, Failure> {
        Ok(self.scan_all(|launch, wanted| if wanted { visit(launch) } else { Ok(()) })?.0)
    }
}
