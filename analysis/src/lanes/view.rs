//! Some ranks over a stretch of time. How much is there decides the detail:
//!
//! | If there is room for | A lane has |
//! |---|---|
//! | | Steps and loss |
//! | Each step | Also launches, gaps and host events |
//! | Each launch | Also nodes |
//! | All their records | Also cores, if it is the open lane |

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use skprof_formats::data::{FileError, Rank, Span};

use super::atlas::{Atlas, RankMap};
use super::lane::{Lane, Sketch, finish};
use super::survey::{log_steps, overlap};
use super::{device, inside};
use crate::error::Failure;
use crate::{Error, ErrorKind};

pub const MOST_RANKS: usize = 24;
pub const MOST_PIXELS: u32 = 1 << 16;

/// How many of something a view may have, for it to show what is inside them.
struct Room {
    pixels_each: f64,
    most: usize,
}

const FOR_LAUNCHES: Room = Room { pixels_each: 40.0, most: 64 };
const FOR_NODES: Room = Room { pixels_each: 12.0, most: 2048 };
/// The page shows cores once each launch has so many pixels, or one launch fills the view.
const PIXELS_FOR_CORES: f64 = 32.0;
const MOST_LAUNCHES_WITH_CORES: usize = 80;

impl Room {
    /// The longest pixel that has room for so many in a time, and whether `pixel_ns` does.
    fn judge(&self, count: usize, length_ns: f64, pixel_ns: f64) -> (f64, bool) {
        let longest_ns = length_ns / (count.max(1) as f64 * self.pixels_each);
        (longest_ns, count <= 2 || (pixel_ns <= longest_ns && count <= self.most))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ViewQuestion {
    pub ranks: Vec<Rank>,
    /// The rank that also gets its typical steps and its cores.
    pub open: Option<Rank>,
    pub from: i64,
    pub to: i64,
    /// In pixels.
    pub width: u32,
}

#[derive(Serialize)]
pub struct View {
    pub lanes: Vec<Lane>,
}

pub fn view(atlas: &Atlas, question: ViewQuestion) -> Result<View, Failure> {
    let ViewQuestion { ranks, open, from, to, width } = question;
    if ranks.len() > MOST_RANKS || to <= from {
        let cause = format!("a view has at most {MOST_RANKS} ranks, and ends after it starts");
        return Err(Error::new(ErrorKind::Options, cause).into());
    }
    let pixel_ns = to.saturating_sub(from) as f64 / f64::from(width.clamp(1, MOST_PIXELS));
    let maps: Vec<_> = ranks.iter().map(|&rank| atlas.rank(rank)).collect::<Result<_, _>>()?;
    let sketches = maps.into_par_iter().with_max_len(1).map(|map| {
        let rank = map.input.rank;
        let mut sketch = Sketch::new(rank, &map.way, from, to);
        fill(&mut sketch, map, pixel_ns, open == Some(rank)).map(|()| sketch)
    });
    let sketches = sketches.collect::<Result<_, _>>()?;
    Ok(View { lanes: finish(sketches, pixel_ns) })
}

fn fill(
    sketch: &mut Sketch<'_>,
    map: &RankMap,
    pixel_ns: f64,
    is_open: bool,
) -> Result<(), FileError> {
    let survey = &map.survey;
    let span = map.way.span(sketch.from_ns, sketch.to_ns);
    let length_ns = sketch.to_ns.saturating_sub(sketch.from_ns) as f64;
    let steps = survey.steps_in(span);
    survey.holes.draw(sketch);
    device::draw_steps(sketch, map, &steps);
    let (launches_ns, has_room) = FOR_LAUNCHES.judge(steps.len(), length_ns, pixel_ns);
    if !has_room {
        sketch.limits.finest_ns = launches_ns.min(pixel_ns);
        return Ok(());
    }

    let contents = map.input.contents()?;
    let mut extras = device::Extras::default();
    let mut launches = 0;
    let logs = log_steps(&contents, &steps, Some(span), |launch| {
        extras.add(launch);
        launches += usize::from(overlap(Span { start: launch.start, end: launch.end }, span));
    })?;
    device::Painter::new(sketch, map, &contents, extras).draw(&steps, logs, is_open);
    let Some(recording) = contents.recording() else { return Ok(()) };
    survey.threads.draw(sketch, recording, span)?;

    let (nodes_ns, has_nodes) = FOR_NODES.judge(launches, length_ns, pixel_ns);
    let cores_ns = length_ns / (launches.max(1) as f64 * PIXELS_FOR_CORES);
    let has_cores = is_open && launches <= MOST_LAUNCHES_WITH_CORES;
    if has_nodes {
        inside::draw(sketch, &contents, &survey.labels, span, has_cores)?;
        sketch.limits.nodes_ns = nodes_ns.max(pixel_ns);
        sketch.limits.cores_ns = cores_ns;
    }
    sketch.limits.finest_ns = match (has_nodes, has_cores) {
        (false, _) => nodes_ns.min(pixel_ns),
        (true, false) if is_open => (2.0 * cores_ns).min(pixel_ns),
        _ => 0.0,
    };
    Ok(())
}
