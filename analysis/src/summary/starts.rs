//! Notices that the recordings are of several starts of a server, and not of the ranks of one.

use std::collections::BTreeMap;

use skprof_formats::data::{Rank, RecordingHeader, WallTime};

use super::rows::{Caution, CautionKind};

/// Of the recordings of one device of one host.
struct Extremes {
    first_end: (WallTime, Rank),
    last_start: (WallTime, Rank),
}

/// By host and device.
#[derive(Default)]
pub struct Starts(BTreeMap<(String, i32), Extremes>);

impl Starts {
    /// A recording without a host's name or anchors shows nothing.
    pub fn add(&mut self, rank: Rank, header: &RecordingHeader) {
        let (Some(host), [first, .., last]) = (&header.process.host, &header.anchors[..]) else {
            return;
        };
        let (start, end) = ((first.wall, rank), (last.wall, rank));
        let device = self.0.entry((host.clone(), header.device.id));
        let extremes = device.or_insert(Extremes { first_end: end, last_start: start });
        extremes.first_end = extremes.first_end.min(end);
        extremes.last_start = extremes.last_start.max(start);
    }

    pub fn caution(&self) -> Option<Caution> {
        let took_turns = |it: &&Extremes| it.first_end.0 < it.last_start.0;
        let Extremes { first_end: (_, earlier), last_start: (_, later) } =
            self.0.values().find(took_turns)?;
        (earlier != later).then(|| Caution {
            kind: CautionKind::SeveralStarts,
            message: format!(
                "ranks {earlier} and {later} used one device at different times, so these may be \
                 two starts of a server; give only the folders of one"
            ),
        })
    }
}
