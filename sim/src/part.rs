//! The simulated part of each chip family, which is its largest.

use skprof_kernel_abi::{Chip, CoreKind};

/// The part's name.
pub fn soc(chip: Chip) -> &'static str {
    match chip {
        Chip::Arch2201 => "Ascend910B2",
        Chip::Arch3510 => "Ascend950PR_9599",
    }
}

/// How many cores of a kind it has.
pub fn core_count(chip: Chip, kind: CoreKind) -> u8 {
    let cubes = match chip {
        Chip::Arch2201 => 24,
        Chip::Arch3510 => 36,
    };
    match kind {
        CoreKind::Cube => cubes,
        CoreKind::Vector => 2 * cubes,
    }
}

/// The ids of those cores.
pub fn cores(chip: Chip, kind: CoreKind) -> Vec<u16> {
    let of_kind = chip.cores().filter(|&(_, its_kind)| its_kind == kind);
    of_kind.map(|(core, _)| core).take(core_count(chip, kind).into()).collect()
}
