//! Problems of modest size, one for each kind of finding.

use fastrand::Rng;
use skprof_kernel_abi::CoreKind;

use super::layer::Section;
use super::model::{Compiled, HeavyBlock};
use super::rounds::Round;
use super::{Job, Model, Purpose};
use crate::{KINDS, part};

pub const SLOW_CORE_FACTOR: f64 = 1.15;
pub const HEAVY_BLOCK_FACTOR: f64 = 1.25;
pub const SLOW_RANK_FACTOR: f64 = 1.1;
pub const LATE_RANK_NS: u64 = 60_000;
pub const STALL_NS: u64 = 400_000;

/// A problem to plant. One that lies in a graph is in every layer, of every graph, on every rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Plant {
    /// One launch on one rank takes twice its time, all of it in one node. It is in the graph that
    /// runs most. The other ranks wait as much longer in their next collective.
    Outlier,
    /// An event comes late, so a node waits for a fifth of its superkernel's time. With early
    /// start, it is a node whose record does not hide the wait.
    LongWait,
    /// One core of one rank takes 15% longer over every node.
    StragglingCore,
    /// One block of one node takes 25% longer. It is always on the same core.
    StragglingBlock,
    /// A node of 3 or 4 us runs on an eighth of the Vector cores and takes three times as long.
    NarrowNode,
    /// The queues run a Cube node after a Vector node of another stream, which it does not need.
    SerialisedNodes,
    /// One rank takes 10% longer over every kernel but collectives.
    SlowRank,
    /// One rank's host starts every step 60 us late.
    LateRank,
    /// One rank starts one superkernel 400 us late, once. It is in the graph that runs most.
    Stall,
}

/// Where a problem was planted. What does not apply to its kind is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Planted {
    /// The problem.
    pub plant: Plant,
    /// The one rank that has it.
    pub rank: Option<usize>,
    /// The one step that has it, as a position in [`Rank::steps`](super::Rank::steps).
    pub step: Option<usize>,
    /// The superkernels that have it.
    pub superkernels: Vec<SuperkernelPlace>,
    /// Their node: the one that is slow, that waits, or that comes second.
    pub node: Option<u32>,
    /// That node's operator.
    pub operator: Option<&'static str>,
    /// The core that is slow.
    pub core: Option<u16>,
}

/// One superkernel of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SuperkernelPlace {
    /// Its model's position.
    pub model: usize,
    /// Its scope id.
    pub sk_id: u16,
}

/// A node of the layer.
#[derive(Clone, Copy)]
struct Site {
    section: Section,
    node: u32,
}

const PROLOG_NORM: Site = Site { section: Section::Prolog, node: 0 };
const MLA_PROLOG: Site = Site { section: Section::Prolog, node: 3 };
const ROPE: Site = Site { section: Section::Attention, node: 0 };
const FLASH_ATTENTION: Site = Site { section: Section::Attention, node: 2 };
const PROJECTION_MATMUL: Site = Site { section: Section::Projection, node: 1 };
const GATING: Site = Site { section: Section::Routing, node: 2 };
const INIT_ROUTING: Site = Site { section: Section::Routing, node: 4 };
const EXPERTS_UP: Site = Site { section: Section::Experts, node: 0 };
const EXPERTS_DOWN: Site = Site { section: Section::Experts, node: 2 };
const CLEAR: Site = Site { section: Section::Experts, node: 4 };

impl Plant {
    /// Every kind.
    pub const ALL: [Self; 9] = [
        Self::Outlier,
        Self::LongWait,
        Self::StragglingCore,
        Self::StragglingBlock,
        Self::NarrowNode,
        Self::SerialisedNodes,
        Self::SlowRank,
        Self::LateRank,
        Self::Stall,
    ];

    /// Chooses a place. A problem of the graphs is put there; the server brings about the others.
    pub(super) fn choose_place(self, job: &Job, models: &mut [Model], rounds: &[Round]) -> Planted {
        assert!(job.layers > 0 && job.steps > 0, "a plant needs a layer and a step");
        let rng = &mut Purpose::Plant.rng(job.seed);
        let mut planted = Planted {
            plant: self,
            rank: None,
            step: None,
            superkernels: Vec::new(),
            node: None,
            operator: None,
            core: None,
        };
        match self {
            Self::Outlier => {
                planted.rank = Some(rng.usize(..job.ranks));
                let sites =
                    [MLA_PROLOG, FLASH_ATTENTION, PROJECTION_MATMUL, INIT_ROUTING, EXPERTS_UP];
                planted.choose_launch(models, rounds, &sites, rng);
            }
            Self::Stall => {
                planted.rank = Some(rng.usize(..job.ranks));
                // A pause before a step's first superkernel could be an idle server.
                let sites = [FLASH_ATTENTION, PROJECTION_MATMUL, INIT_ROUTING, EXPERTS_UP];
                planted.choose_launch(models, rounds, &sites, rng);
                planted.node = None;
                planted.operator = None;
            }
            Self::LongWait => {
                // With early start, the Cube half of a mixed node starts before the event comes.
                let visible = [INIT_ROUTING];
                let all = [MLA_PROLOG, INIT_ROUTING, CLEAR];
                let site = pick(if job.early_start { &visible } else { &all }, rng);
                planted.change_all(models, site, |compiled| {
                    compiled.node_mut(site.node).wait_ns = compiled.nominal_ns() / 5;
                });
            }
            Self::StragglingCore => {
                planted.rank = Some(rng.usize(..job.ranks));
                planted.core = Some(pick(&part::cores(job.chip, pick(&KINDS, rng)), rng));
            }
            Self::StragglingBlock => {
                let site = pick(&[MLA_PROLOG, FLASH_ATTENTION], rng);
                let kind = pick(&KINDS, rng);
                let block = rng.u8(..part::core_count(job.chip, kind));
                planted.core = Some(part::cores(job.chip, kind)[usize::from(block)]);
                planted.change_all(models, site, |compiled| {
                    compiled.heavy_block = Some(HeavyBlock { node: site.node, kind, block });
                });
            }
            Self::NarrowNode => {
                let site = pick(&[PROLOG_NORM, ROPE, GATING], rng);
                planted.change_all(models, site, |compiled| {
                    let node = compiled.node_mut(site.node);
                    node.blocks.vector = part::core_count(job.chip, CoreKind::Vector) / 8;
                    node.block_ns *= 3;
                });
            }
            Self::SerialisedNodes => {
                let site = pick(&[PROJECTION_MATMUL, EXPERTS_DOWN], rng);
                planted.change_all(models, site, |compiled| compiled.is_serialised = true);
            }
            Self::SlowRank | Self::LateRank => planted.rank = Some(rng.usize(..job.ranks)),
        }
        planted
    }
}

impl Planted {
    /// Changes a site's superkernel in every layer and model.
    fn change_all(&mut self, models: &mut [Model], site: Site, change: impl Fn(&mut Compiled)) {
        for (position, model) in models.iter_mut().enumerate() {
            for compiled in &mut model.superkernels {
                if compiled.section == site.section {
                    change(compiled);
                    self.note(position, compiled, site);
                }
            }
        }
    }

    fn choose_launch(&mut self, models: &[Model], rounds: &[Round], sites: &[Site], rng: &mut Rng) {
        let steps_of = |model| (0..rounds.len()).filter(move |&step| rounds[step].model == model);
        let busiest = (0..models.len()).max_by_key(|&model| steps_of(model).count()).unwrap_or(0);
        self.step = Some(pick(&Vec::from_iter(steps_of(busiest)), rng));

        let site = pick(sites, rng);
        let in_layers = models[busiest].superkernels.iter().filter(|it| it.section == site.section);
        self.note(busiest, pick(&Vec::from_iter(in_layers), rng), site);
    }

    fn note(&mut self, model: usize, compiled: &Compiled, site: Site) {
        self.superkernels.push(SuperkernelPlace { model, sk_id: compiled.superkernel.id });
        self.node = Some(site.node);
        self.operator = Some(compiled.node(site.node).operator);
    }
}

fn pick<T: Copy>(choices: &[T], rng: &mut Rng) -> T {
    choices[rng.usize(..choices.len())]
}
