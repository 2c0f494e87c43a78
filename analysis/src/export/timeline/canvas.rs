//! What a file format must do to show a timeline.

use std::io;

use crate::export::Value;

/// A track or group, unique in a file. The first is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrackId(pub u32);

/// A name with arguments that many bars share. It holds until the next recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelId(pub u32);

/// What a track is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrackKind {
    /// It holds other tracks.
    Group,
    /// A group that is a process where a format has only processes and threads.
    Process,
    /// It holds bars that nest.
    Bars,
    /// It holds values.
    Counter,
}

/// A row of the timeline.
#[derive(Clone, Copy, Debug)]
pub struct Track<'a> {
    pub kind: TrackKind,
    pub parent: Option<TrackId>,
    pub name: &'a str,
    /// Lower ones come first within a [`TrackKind::Process`] or a parent.
    pub order: u32,
}

/// Named values.
pub type Args<'a> = [(&'static str, Value<'a>)];

/// A stretch of time on a track.
#[derive(Clone, Copy, Debug)]
pub struct Bar {
    pub start_ns: u64,
    pub end_ns: u64,
    pub track: TrackId,
    pub label: LabelId,
}

/// One end of the arrow with this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    From(u64),
    To(u64),
}

/// A timeline file in the making.
///
/// Each track's bars begin and end in order of time, and nest. A core's bars are most of a file,
/// and come in order of time across tracks too.
pub trait Canvas {
    /// Forgets the labels.
    fn start_recording(&mut self);
    /// Adds a track.
    fn track(&mut self, track: Track<'_>) -> TrackId;
    /// Adds a label.
    fn label(&mut self, name: &str, args: &Args<'_>) -> LabelId;
    /// A label that holds only until the next such call, and so takes no memory.
    fn passing_label(&mut self, name: &str) -> LabelId;
    /// Begins a bar of a core's block.
    fn begin_block(&mut self, bar: Bar, block: u8);
    /// Begins any other bar, with arguments of its own.
    fn begin(&mut self, bar: Bar, args: &Args<'_>, flow: Option<Flow>);
    /// Ends the track's newest open bar.
    fn end(&mut self, track: TrackId, ns: u64);
    /// Sets a counter of cores.
    fn count(&mut self, track: TrackId, ns: u64, value: u32);
    /// Sets any other counter.
    fn measure(&mut self, track: TrackId, ns: u64, value: f64);
    /// Writes what has piled up, if that is enough.
    fn spill(&mut self) -> io::Result<()>;
    /// Writes the rest.
    fn finish(self) -> io::Result<()>;
}
