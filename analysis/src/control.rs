//! How a caller reaches into a long call: to stop it, and to see how far its readers have come.

use std::ops::{ControlFlow, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use skprof_formats::data::{
    Batch, DeviceTime, Extent, FileError, HostBatch, HostTime, Recording, Source,
};

use crate::error::Failure;
use crate::{Error, ErrorKind, Observer};

/// A hold on the calls whose [`Observer::control`] gives it. Its clones are the same hold.
///
/// It is itself an observer, which ignores progress and warnings.
#[derive(Clone, Debug, Default)]
pub struct Control(Arc<State>);

#[derive(Debug, Default)]
struct State {
    is_cancelled: AtomicBool,
    bytes_under_way: AtomicU64,
}

impl Control {
    /// Makes those calls, and later ones, fail with [`ErrorKind::Cancelled`].
    ///
    /// They notice between two batches of records, and between two of the profiler's tables. A
    /// file that is not yet whole never appears.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::SeqCst);
    }

    /// Whether [`Self::cancel`] was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::SeqCst)
    }

    /// About how many bytes have been read of the recordings that are open now.
    ///
    /// A stage that counts bytes reports a recording only at its end, so a progress bar adds these.
    pub fn bytes_under_way(&self) -> u64 {
        self.0.bytes_under_way.load(Ordering::Relaxed)
    }

    /// The observer's own, or one that nobody can reach.
    pub(crate) fn of(observer: &dyn Observer) -> Self {
        observer.control().cloned().unwrap_or_default()
    }

    /// Ends the work on a file by the way that its other errors take.
    pub(crate) fn check(&self, path: &Path) -> Result<(), FileError> {
        if self.is_cancelled() {
            return Err(FileError::new(path, "the call was cancelled", "ask again"));
        }
        Ok(())
    }

    /// Makes a call. Nothing that it gives after a cancellation counts, since some readers carry
    /// on past an error.
    pub(crate) fn guard<T>(&self, call: impl FnOnce() -> Result<T, Failure>) -> Result<T, Error> {
        let result = (!self.is_cancelled()).then(call);
        match result.filter(|_| !self.is_cancelled()) {
            Some(result) => Ok(result?),
            None => Err(Error::new(ErrorKind::Cancelled, "the call was cancelled")),
        }
    }
}

impl Observer for Control {
    fn control(&self) -> Option<&Control> {
        Some(self)
    }
}

/// One open file's part in [`Control::bytes_under_way`], until this is dropped.
pub(crate) struct Watch {
    control: Control,
    path: PathBuf,
    file_bytes: u64,
    reached_bytes: AtomicU64,
}

impl Watch {
    pub fn new(control: &Control, path: &Path, file_bytes: u64) -> Self {
        Self { control: control.clone(), path: path.into(), file_bytes, reached_bytes: 0.into() }
    }

    /// Notes how far the file has been read, and fails if that is to stop.
    pub fn reach(&self, bytes: u64) -> Result<(), FileError> {
        let bytes = bytes.min(self.file_bytes);
        let before = self.reached_bytes.fetch_max(bytes, Ordering::Relaxed);
        self.control.0.bytes_under_way.fetch_add(bytes.saturating_sub(before), Ordering::Relaxed);
        self.control.check(&self.path)
    }

    /// The same recording, whose every scan this follows.
    pub fn over(self, Recording { header, source }: Recording) -> Recording {
        let bytes_a_record = self.file_bytes as f64 / header.records.max(1) as f64;
        let watched = Watched { source, watch: self, bytes_a_record, scanned_records: 0.into() };
        Recording { header, source: Arc::new(watched) }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.control.0.bytes_under_way.fetch_sub(*self.reached_bytes.get_mut(), Ordering::Relaxed);
    }
}

struct Watched {
    source: Arc<dyn Source>,
    watch: Watch,
    bytes_a_record: f64,
    scanned_records: AtomicU64,
}

impl Watched {
    fn count(&self, records: u64) -> ControlFlow<()> {
        let records = self.scanned_records.fetch_add(records, Ordering::Relaxed) + records;
        match self.watch.reach((records as f64 * self.bytes_a_record) as u64) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    }

    fn check(&self) -> Result<(), FileError> {
        self.watch.control.check(&self.watch.path)
    }
}

impl Source for Watched {
    fn scan(
        &self,
        range: RangeInclusive<DeviceTime>,
        visit: &mut dyn FnMut(Batch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        self.source.scan(range, &mut |batch| {
            self.count(batch.records.len() as u64)?;
            visit(batch)
        })?;
        self.check()
    }

    fn extents(&self) -> Vec<Extent> {
        self.source.extents()
    }

    fn is_intact(&self) -> bool {
        self.source.is_intact()
    }

    fn scan_host_near(
        &self,
        range: RangeInclusive<HostTime>,
        visit: &mut dyn FnMut(HostBatch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        self.source.scan_host_near(range, &mut |batch| {
            self.count(0)?;
            visit(batch)
        })?;
        self.check()
    }
}
