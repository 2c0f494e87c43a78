//! How many rows each part of the overview gets.

/// The lines of one screen.
pub const SCREEN_LINES: usize = 50;

#[derive(Clone, Copy)]
pub struct Room {
    /// Those of the table of where the time goes.
    pub parts: usize,
    pub steps: usize,
    pub launches: usize,
    pub ranks: usize,
    pub findings: usize,
    /// The findings whose advice is shown.
    pub advised: usize,
}

impl Room {
    pub const AMPLE: Self =
        Self { parts: 8, steps: 3, launches: 3, ranks: 3, findings: 5, advised: 5 };

    /// The first of these in which all fits on one screen is taken. Findings give way last.
    const CHOICES: [Self; 5] = [
        Self::AMPLE,
        Self { parts: 8, steps: 2, launches: 2, ranks: 2, findings: 5, advised: 2 },
        Self { parts: 6, steps: 1, launches: 1, ranks: 1, findings: 5, advised: 1 },
        Self { parts: 4, steps: 1, launches: 1, ranks: 0, findings: 5, advised: 1 },
        Self { parts: 3, steps: 1, launches: 0, ranks: 0, findings: 3, advised: 1 },
    ];

    /// A snapshot is opened for its reason, so all else gives way to that.
    const BESIDE_A_REASON: Self =
        Self { parts: 2, steps: 1, launches: 0, ranks: 0, findings: 1, advised: 0 };

    /// The rooms to try first, in order, and the one to take if none of them fits.
    pub fn choices(is_snapshot: bool) -> (&'static [Self], Self) {
        let [roomier @ .., tightest] = &Self::CHOICES;
        if is_snapshot { (&Self::CHOICES, Self::BESIDE_A_REASON) } else { (roomier, *tightest) }
    }

    /// As `--top` asks, or else ample.
    pub fn of(top: Option<usize>) -> Self {
        top.map_or(Self::AMPLE, |rows| Self {
            parts: rows,
            steps: rows,
            launches: rows,
            ranks: rows,
            findings: rows,
            advised: rows,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_snapshot_gives_up_all_advice() {
        assert_eq!([false, true].map(|is_snapshot| Room::choices(is_snapshot).1.advised), [1, 0]);
    }
}
