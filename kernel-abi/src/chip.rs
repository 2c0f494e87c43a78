//! The two chip families: their slots, core kinds and counter rates.

/// The kind of an AI core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum CoreKind {
    /// A matrix core (AIC).
    Cube = 0,
    /// A vector core (AIV).
    Vector = 1,
}

impl CoreKind {
    /// CANN's name for the kind, `AIC` or `AIV`.
    pub const fn label(self) -> &'static str {
        match self {
            Self::Cube => "AIC",
            Self::Vector => "AIV",
        }
    }
}

/// A chip family, named after its NPU architecture number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Chip {
    /// Ascend 910B and 910_93 (A2 and A3).
    Arch2201,
    /// Ascend 950 and 350.
    Arch3510,
}

impl Chip {
    /// Both families.
    pub const ALL: [Self; 2] = [Self::Arch2201, Self::Arch3510];

    /// The family of a SoC name such as `Ascend910B3`. Case and the `Ascend` prefix do not matter.
    ///
    /// Ascend350 is architecture 3510, so it is taken to number its cores as Ascend950 does.
    pub fn from_soc(name: &str) -> Option<Self> {
        let name = name.trim();
        let starts = |text: &str, prefix: &str| {
            text.get(..prefix.len()).is_some_and(|head| head.eq_ignore_ascii_case(prefix))
        };
        let model = if starts(name, "Ascend") { &name[6..] } else { name };
        if starts(model, "910B") || starts(model, "910_93") {
            Some(Self::Arch2201)
        } else if starts(model, "950") || starts(model, "350") {
            Some(Self::Arch3510)
        } else {
            None
        }
    }

    /// The family with this architecture number.
    pub fn from_arch(arch: u16) -> Option<Self> {
        Self::ALL.into_iter().find(|chip| chip.arch() == arch)
    }

    /// The NPU architecture number.
    pub const fn arch(self) -> u16 {
        match self {
            Self::Arch2201 => 2201,
            Self::Arch3510 => 3510,
        }
    }

    /// Slots in the device buffer. Core ids are physical and outnumber the cores present.
    pub const fn slots(self) -> u16 {
        match self {
            Self::Arch2201 => 75,
            Self::Arch3510 => 108,
        }
    }

    /// The period of the counter that kernels read.
    pub const fn ns_per_tick(self) -> u64 {
        match self {
            Self::Arch2201 => 20,
            Self::Arch3510 => 1,
        }
    }

    /// The kind of the core that owns a slot, or `None` past the last slot.
    pub const fn core_kind(self, core: u16) -> Option<CoreKind> {
        match (self, core) {
            (Self::Arch2201, 0..=24) | (Self::Arch3510, 0..=17 | 54..=71) => Some(CoreKind::Cube),
            (Self::Arch2201, 25..=74) | (Self::Arch3510, 18..=53 | 72..=107) => {
                Some(CoreKind::Vector)
            }
            _ => None,
        }
    }

    /// Every core with its kind, in slot order.
    pub fn cores(self) -> impl Iterator<Item = (u16, CoreKind)> {
        (0..).map_while(move |core| Some((core, self.core_kind(core)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use CoreKind::{Cube, Vector};

    #[test]
    fn soc_names_map_to_families() {
        for name in ["Ascend910B1", "Ascend910B4-1", "Ascend910_9382", "910b"] {
            assert_eq!(Chip::from_soc(name), Some(Chip::Arch2201), "{name}");
        }
        for name in ["Ascend950PR_9599", "Ascend950DT_950x", "Ascend350_354f", "950"] {
            assert_eq!(Chip::from_soc(name), Some(Chip::Arch3510), "{name}");
        }
        for name in ["", "Ascend", "Ascend310P3", "Ascend910A", "昇腾昇腾"] {
            assert_eq!(Chip::from_soc(name), None, "{name}");
        }
    }

    #[test]
    fn every_edge_of_the_core_ranges_is_right() {
        let old = [0, 24, 25, 74, 75].map(|core| Chip::Arch2201.core_kind(core));
        assert_eq!(old, [Some(Cube), Some(Cube), Some(Vector), Some(Vector), None]);
        for core in [0, 17, 54, 60, 71] {
            assert_eq!(Chip::Arch3510.core_kind(core), Some(Cube));
        }
        for core in [18, 20, 53, 72, 107] {
            assert_eq!(Chip::Arch3510.core_kind(core), Some(Vector));
        }
        assert_eq!(Chip::Arch3510.core_kind(108), None);
        assert_eq!(Chip::ALL.map(|chip| chip.cores().count()), [75, 108]);
    }
}
