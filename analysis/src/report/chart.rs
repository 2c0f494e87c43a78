//! One superkernel's launches that the page draws. They are picked by their outlines, and only
//! then are their records read.

use serde::Serialize;
use skprof_formats::data::{Rank, ScopeId};

use super::delivery::{Delivery, Drawn, HeatCell, Order, Spot, spot};
use crate::measure::Launch;

/// The launches that a heat map is made of.
const HEAT_LAUNCHES: usize = 16;

/// A launch that is to be drawn.
#[derive(Clone, Serialize)]
#[serde(transparent)]
struct Pick {
    #[serde(skip)]
    rank: Rank,
    #[serde(skip)]
    spot: Spot,
    #[serde(skip)]
    duration_ns: u64,
    drawn: Option<Drawn>,
}

impl Pick {
    fn of(rank: Rank, launch: &Launch<'_>) -> Self {
        Self { rank, spot: spot(launch), duration_ns: launch.duration_ns(), drawn: None }
    }
}

/// One superkernel's chosen launches.
#[derive(Serialize)]
pub struct Chart {
    pub model: String,
    pub id: ScopeId,
    pub family: String,
    /// The launch nearest to the median.
    typical: Pick,
    slowest: Pick,
    /// Other launches that the page names.
    named: Vec<Pick>,
    /// On the slowest launch's rank.
    heat: Vec<HeatCell>,
    /// The launches for that, each with its ticket: those with the lowest, in that order.
    #[serde(skip)]
    heat_sample: Vec<(u64, Spot)>,
    #[serde(skip)]
    median_ns: u64,
}

impl Chart {
    pub fn new(
        (model, id, family): (String, ScopeId, String),
        median_ns: u64,
        rank: Rank,
        first: &Launch<'_>,
    ) -> Self {
        Self {
            model,
            id,
            family,
            typical: Pick::of(rank, first),
            slowest: Pick::of(rank, first),
            named: Vec::new(),
            heat: Vec::new(),
            heat_sample: Vec::new(),
            median_ns,
        }
    }

    /// Takes a launch of its own rank.
    pub fn offer(&mut self, launch: &Launch<'_>, is_named: bool) {
        let rank = self.slowest.rank;
        if self.distance(launch.duration_ns()) < self.distance(self.typical.duration_ns) {
            self.typical = Pick::of(rank, launch);
        }
        if launch.duration_ns() > self.slowest.duration_ns {
            self.slowest = Pick::of(rank, launch);
        }
        if is_named {
            self.named.push(Pick::of(rank, launch));
        }
        // The ticket is its step's, so that all charts want the same few stretches of records.
        let ticket = fastrand::Rng::with_seed(launch.step_or_zero().into()).u64(..);
        let place = self.heat_sample.partition_point(|&(other, _)| other <= ticket);
        if place < HEAT_LAUNCHES {
            self.heat_sample.insert(place, (ticket, spot(launch)));
            self.heat_sample.truncate(HEAT_LAUNCHES);
        }
    }

    fn distance(&self, time_ns: u64) -> u64 {
        time_ns.abs_diff(self.median_ns)
    }

    /// Adds another rank's.
    pub fn merge(&mut self, other: Self) {
        if self.distance(other.typical.duration_ns) < self.distance(self.typical.duration_ns) {
            self.typical = other.typical;
        }
        if other.slowest.duration_ns > self.slowest.duration_ns {
            self.slowest = other.slowest;
            self.heat = other.heat;
            self.heat_sample = other.heat_sample;
        }
        self.named.extend(other.named);
    }

    /// Says what it still needs of one rank's records.
    pub fn order(&self, place: usize, rank: Rank, order: &mut Order) {
        let picks = [&self.typical, &self.slowest].into_iter().chain(&self.named);
        for pick in picks.filter(|pick| pick.rank == rank && pick.drawn.is_none()) {
            order.0.entry(pick.spot).or_default().is_drawn = true;
        }
        for &(_, spot) in self.heat_sample.iter().filter(|_| self.slowest.rank == rank) {
            order.0.entry(spot).or_default().heats = Some(place);
        }
    }

    /// Takes what it has ordered.
    pub fn receive(&mut self, place: usize, rank: Rank, delivery: &mut Delivery) {
        let picks = [&mut self.typical, &mut self.slowest].into_iter().chain(&mut self.named);
        for pick in picks.filter(|pick| pick.rank == rank && pick.drawn.is_none()) {
            pick.drawn = delivery.drawn(pick.spot);
        }
        if self.slowest.rank == rank && !std::mem::take(&mut self.heat_sample).is_empty() {
            self.heat = delivery.take_heat(place);
        }
    }

    /// Whether its launches were found again. They are not if their file has changed meanwhile.
    pub fn is_drawn(&self) -> bool {
        [&self.typical, &self.slowest].into_iter().chain(&self.named).all(|it| it.drawn.is_some())
    }
}
