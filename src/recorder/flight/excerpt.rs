//! A part of a device's past, as a whole capture.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use skprof_formats::capture::Encoder;
use skprof_formats::data::{
    Chip, CoreId, DeviceInfo, DeviceTime, Gap, GapCause, ModelIndex, Snapshot, Span, Window,
};
use skprof_formats::meta::Tally;

use super::past::Past;
use crate::recorder::registry::StoredModel;
use crate::recorder::shared::Shared;

/// A device's past at one moment.
pub struct Excerpt {
    pub chip: Chip,
    pub device: DeviceInfo,
    pub past: Past,
    /// For how long no record had come by then.
    pub silence_ns: Option<u64>,
    /// The gaps at its end, which no record has closed yet.
    pub open_gaps: Vec<Gap>,
}

/// The bytes of an excerpt's capture, but for those of its pieces.
pub struct Frame {
    head: Vec<u8>,
    tail: Vec<u8>,
    /// What the capture holds.
    pub tally: Tally,
}

impl Frame {
    pub fn bytes(&self) -> u64 {
        (self.head.len() + self.tail.len()) as u64
    }
}

impl Excerpt {
    /// States that the device may have logged more than could be read.
    pub fn abandon_tail(&mut self) {
        self.abandon_tails_of((0..self.chip.slots()).map(CoreId));
    }

    /// The same for some of its cores.
    pub fn abandon_tails_of(&mut self, cores: impl IntoIterator<Item = CoreId>) {
        let gap = |core: CoreId| {
            let from = *self.past.last_ends.get(core.index())?;
            Some(Gap { cause: GapCause::Abandoned, core: Some(core), from, to: None, lost: None })
        };
        self.open_gaps.extend(cores.into_iter().filter_map(gap));
    }

    /// The bytes of its pieces.
    pub fn chunk_bytes(&self) -> u64 {
        self.past.pieces.iter().map(|piece| piece.chunks.len() as u64).sum()
    }

    /// What is left of the window of each stretch.
    fn windows(&self) -> BTreeMap<u64, Window> {
        let mut windows = BTreeMap::<u64, Window>::new();
        for piece in &self.past.pieces {
            let Some(Span { start, end }) = piece.span else { continue };
            // A thread that is stuck may not have said which number its window has.
            let next_number = windows.values().next_back().map_or(1, |window| window.index + 1);
            let index =
                self.past.window_numbers.get(&piece.stretch).copied().unwrap_or(next_number);
            let window = windows.entry(piece.stretch).or_insert(Window {
                index,
                from: start,
                to: None,
                records: 0,
            });
            window.from = window.from.min(start);
            window.to = window.to.max(Some(end));
            window.records += piece.records;
        }
        windows
    }

    /// Every gap, moved into what is left of its window.
    fn gaps(&self, windows: &BTreeMap<u64, Window>) -> Vec<Gap> {
        let pieces = &self.past.pieces;
        let of_pieces = pieces.iter().flat_map(|it| it.gaps.iter().map(|&gap| (it.stretch, gap)));
        let open = self.open_gaps.iter().map(|&gap| (self.past.stretch, gap));
        let place = |(stretch, gap): (u64, Gap)| {
            if gap.to == Some(DeviceTime::ZERO) {
                return gap;
            }
            let earlier_end = || windows.range(..stretch).next_back()?.1.to;
            let start = windows.get(&stretch).map(|window| window.from).or_else(earlier_end);
            let start = start.unwrap_or(DeviceTime::ZERO);
            Gap { from: gap.from.max(start), to: gap.to.map(|to| to.max(start)), ..gap }
        };
        self.past.lasting_gaps.iter().copied().chain(of_pieces).chain(open).map(place).collect()
    }

    /// The models that ran, and the one that the event names, each with its latest names.
    fn models(&self, shared: &Shared, why: Option<&Snapshot>) -> Vec<Arc<StoredModel>> {
        let ran = self.past.pieces.iter().flat_map(|piece| &piece.models);
        let mut models: BTreeMap<ModelIndex, _> = ran.map(|it| (it.index, it.clone())).collect();
        let named = why.and_then(|snapshot| snapshot.reason.model());
        for model in shared.registry.models() {
            if models.contains_key(&model.index) || Some(&*model.id) == named {
                models.insert(model.index, model);
            }
        }
        models.into_values().collect()
    }

    /// Encodes all that makes its pieces a capture.
    pub fn frame(&self, shared: &Shared, why: Option<&Snapshot>) -> Frame {
        let mut encoder = Encoder::new(self.chip, &shared.process(), &self.device);
        if let Some(snapshot) = why {
            encoder.snapshot(&Snapshot { own_silence_ns: self.silence_ns, ..snapshot.clone() });
        }
        for model in self.models(shared, why) {
            encoder.names(&model.names());
        }
        let windows = self.windows();
        let gaps = self.gaps(&windows);
        encoder.gaps(&gaps);
        for window in windows.values() {
            encoder.window(window);
        }
        let anchors = self.past.pieces.iter().flat_map(|piece| &piece.anchors);
        for anchor in self.past.earlier_anchor.iter().chain(anchors) {
            encoder.anchor(anchor);
        }
        encoder.host_events(&shared.host.thread_names());
        let head = std::mem::take(encoder.ready());
        encoder.end();

        let mut tally = Tally {
            records: windows.values().map(|window| window.records).sum(),
            closed: true,
            windows: windows.into_values().collect(),
            ..Tally::default()
        };
        for gap in &gaps {
            tally.loss.add(gap);
        }
        Frame { head, tail: std::mem::take(encoder.ready()), tally }
    }

    /// Writes the capture, calling `progress` now and then.
    pub fn write(&self, frame: &Frame, out: &mut dyn Write, progress: &dyn Fn()) -> io::Result<()> {
        let mut out = io::BufWriter::with_capacity(64 * 1024, out);
        out.write_all(&frame.head)?;
        for piece in &self.past.pieces {
            out.write_all(&piece.chunks)?;
            progress();
        }
        out.write_all(&frame.tail)?;
        out.flush()
    }
}
