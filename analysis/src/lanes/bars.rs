//! Bars, and how those that are too small to see become one.

use serde::{Serialize, Serializer};

use crate::{LaunchId, PartKind};

/// A bar of fewer pixels is merged with such neighbours, until they have so many together.
const LEAST_PIXELS: f64 = 2.0;

/// A part of a lane, which has one or more tracks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Band {
    Steps,
    Ranges,
    Calls,
    /// Behind `Device`.
    Gaps,
    Device,
    Typical,
    Cube,
    Vector,
    /// Behind `Cores`: the superkernel's own record on each.
    Blocks,
    Cores,
    /// Over all others.
    Loss,
    Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BarKind {
    Step,
    SlowStep,
    Superkernel,
    Node,
    Wait,
    Kernel,
    Gap,
    Communication,
    Idle,
    BetweenSteps,
    /// A gap in which launches may have run and been lost.
    Unknown,
    Lost,
    Unrecorded,
    Range,
    Call,
}

impl From<PartKind> for BarKind {
    fn from(kind: PartKind) -> Self {
        match kind {
            PartKind::Superkernel => Self::Superkernel,
            PartKind::Node => Self::Node,
            PartKind::Wait => Self::Wait,
            PartKind::Kernel => Self::Kernel,
            PartKind::Gap => Self::Gap,
            PartKind::Communication => Self::Communication,
            PartKind::Idle => Self::Idle,
            PartKind::BetweenSteps => Self::BetweenSteps,
        }
    }
}

/// The place of a kind and a name among those of a lane.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LabelId(pub usize);

impl LabelId {
    pub fn between(self, start_ns: i64, end_ns: i64) -> Bar {
        Bar {
            start_ns,
            duration_ns: end_ns.saturating_sub(start_ns).max(0),
            label: self,
            count: 1,
            is_partial: false,
            is_beside: false,
            is_slow: false,
            number: None,
            typical_ns: None,
            launch: None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Bar {
    pub start_ns: i64,
    pub duration_ns: i64,
    pub label: LabelId,
    /// How many it stands for. All else but its time is then of the one that matters most.
    pub count: u64,
    /// It is a launch that is not complete, or a step that is not whole.
    pub is_partial: bool,
    /// An earlier launch runs for most of its time.
    pub is_beside: bool,
    /// It is a step that must not vanish among its neighbours.
    pub is_slow: bool,
    /// A step's number, or a node's id.
    pub number: Option<u32>,
    pub typical_ns: Option<f64>,
    /// The launch that it is, or is part of.
    pub launch: Option<LaunchId>,
}

impl Bar {
    pub fn end_ns(&self) -> i64 {
        self.start_ns.saturating_add(self.duration_ns)
    }
}

/// As an array, which the page's `lanes/sheets.js` reads.
impl Serialize for Bar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let flags = u8::from(self.is_partial) | u8::from(self.is_beside) << 1;
        let Self { start_ns, duration_ns, label: LabelId(label), count, number, launch, .. } =
            *self;
        let typical_ns = self.typical_ns.map(|ns| ns.round() as i64);
        match (launch, number) {
            (None, None) => {
                (start_ns, duration_ns, label, count, flags, typical_ns).serialize(serializer)
            }
            _ => (start_ns, duration_ns, label, count, flags, typical_ns, number, launch)
                .serialize(serializer),
        }
    }
}

/// Bars in order of start, of which those under a pixel or two are merged.
pub fn merged(bars: &[Bar], pixel_ns: f64) -> Vec<Bar> {
    let is_small = |bar: &Bar| (bar.duration_ns as f64) < LEAST_PIXELS * pixel_ns;
    let weight = |bar: &Bar| (bar.is_slow, bar.duration_ns);
    let mut all: Vec<Bar> = Vec::new();
    let mut leader_weight = (false, 0);
    for bar in bars {
        let adjoins = |last: &Bar| (bar.start_ns.saturating_sub(last.end_ns()) as f64) < pixel_ns;
        match all.last_mut().filter(|last| is_small(last) && is_small(bar) && adjoins(last)) {
            Some(last) => {
                let leader = if weight(bar) > leader_weight { *bar } else { *last };
                leader_weight = leader_weight.max(weight(bar));
                *last = Bar {
                    start_ns: last.start_ns,
                    duration_ns: last.end_ns().max(bar.end_ns()).saturating_sub(last.start_ns),
                    count: last.count + bar.count,
                    is_partial: last.is_partial || bar.is_partial,
                    is_beside: last.is_beside && bar.is_beside,
                    typical_ns: None,
                    ..leader
                };
            }
            None => {
                leader_weight = weight(bar);
                all.push(*bar);
            }
        }
    }
    all
}

/// Gives each of some bars, which come in order of start, the first track that is free.
pub struct Tracks {
    ends_ns: Vec<i64>,
    most: usize,
}

impl Tracks {
    /// The last of the `most` takes all that fits in no other.
    pub fn new(most: usize) -> Self {
        Self { ends_ns: Vec::new(), most }
    }

    pub fn take(&mut self, bar: &Bar) -> usize {
        let free = self.ends_ns.iter().position(|&end_ns| end_ns <= bar.start_ns);
        if free.is_none() && self.ends_ns.len() < self.most {
            self.ends_ns.push(i64::MIN);
        }
        let track = free.unwrap_or(self.ends_ns.len() - 1);
        self.ends_ns[track] = self.ends_ns[track].max(bar.end_ns());
        track
    }
}
