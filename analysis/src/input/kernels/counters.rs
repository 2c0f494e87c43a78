//! What the profiler's hardware counters say of one task.

/// One ratio that the profiler measures at Level1 and above, with its default metrics.
///
/// A pipe's ratio is the share of the core's cycles in which that pipe was busy. Pipes work side
/// by side, so the ratios of a core do not add up to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Counter {
    /// Matrix arithmetic.
    CubeMac,
    /// Scalar instructions on the Cube cores.
    CubeScalar,
    /// Moves from L1 to L0.
    CubeMte1,
    /// Loads from device memory on the Cube cores.
    CubeMte2,
    /// Stores to device memory on the Cube cores.
    CubeMte3,
    /// Moves of results out of L0C.
    CubeFixpipe,
    /// The share of the Cube cores' instruction fetches that missed the cache.
    CubeIcacheMiss,
    /// Vector arithmetic.
    VectorVec,
    /// Scalar instructions on the Vector cores.
    VectorScalar,
    /// Loads from device memory on the Vector cores.
    VectorMte2,
    /// Stores to device memory on the Vector cores.
    VectorMte3,
    /// The share of the Vector cores' instruction fetches that missed the cache.
    VectorIcacheMiss,
}

pub const COUNTERS: usize = 12;

impl Counter {
    /// Every counter, those of the Cube cores first.
    pub const ALL: &'static [Self] = &[
        Self::CubeMac,
        Self::CubeScalar,
        Self::CubeMte1,
        Self::CubeMte2,
        Self::CubeMte3,
        Self::CubeFixpipe,
        Self::CubeIcacheMiss,
        Self::VectorVec,
        Self::VectorScalar,
        Self::VectorMte2,
        Self::VectorMte3,
        Self::VectorIcacheMiss,
    ];

    /// What the profiler calls it, such as `aic_mac_ratio`.
    pub fn name(self) -> &'static str {
        match self {
            Self::CubeMac => "aic_mac_ratio",
            Self::CubeScalar => "aic_scalar_ratio",
            Self::CubeMte1 => "aic_mte1_ratio",
            Self::CubeMte2 => "aic_mte2_ratio",
            Self::CubeMte3 => "aic_mte3_ratio",
            Self::CubeFixpipe => "aic_fixpipe_ratio",
            Self::CubeIcacheMiss => "aic_icache_miss_rate",
            Self::VectorVec => "aiv_vec_ratio",
            Self::VectorScalar => "aiv_scalar_ratio",
            Self::VectorMte2 => "aiv_mte2_ratio",
            Self::VectorMte3 => "aiv_mte3_ratio",
            Self::VectorIcacheMiss => "aiv_icache_miss_rate",
        }
    }

    /// Whether it counts cache misses, and not a pipe's work.
    pub fn is_cache_miss(self) -> bool {
        matches!(self, Self::CubeIcacheMiss | Self::VectorIcacheMiss)
    }
}

impl serde::Serialize for Counter {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// The counters of one task, to the three decimals that the profiler's CSV has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// For each counter, its thousandths plus one. Zero where there is none.
    cells: [u16; COUNTERS],
}

impl Counters {
    /// One ratio. `None` if the file lacks it, or if the task did not use that kind of core.
    pub fn get(&self, counter: Counter) -> Option<f64> {
        self.thousandths(counter).map(|thousandths| f64::from(thousandths) / 1000.0)
    }

    /// The ratios that there are.
    pub fn iter(&self) -> impl Iterator<Item = (Counter, f64)> + '_ {
        Counter::ALL.iter().filter_map(|&counter| Some((counter, self.get(counter)?)))
    }

    pub(crate) fn thousandths(&self, counter: Counter) -> Option<u16> {
        let cell = self.cells[counter as usize];
        let (cube, vector) = self.cells.split_at(Counter::VectorVec as usize);
        let same_core = if counter < Counter::VectorVec { cube } else { vector };
        // The profiler writes zeros for a kind of core that the task did not run on.
        let is_used = same_core.iter().any(|&cell| cell > 1);
        cell.checked_sub(1).filter(|_| is_used)
    }

    pub(crate) fn set(&mut self, counter: Counter, thousandths: u16) {
        self.cells[counter as usize] = thousandths.saturating_add(1);
    }
}
