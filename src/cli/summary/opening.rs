//! Why a snapshot was saved, or where recordings end in mid-launch.

use skprof_analysis::Opening;

use super::overview::{BAD, PLAIN};
use crate::cli::table::{BOLD, DIM, Screen, clip};

/// An application's reason may be of any length. The JSON has all of it.
const QUOTATION_LINES: usize = 2;

pub fn all(screen: &mut Screen, opening: &Opening) {
    screen.paragraph((PLAIN, ""), if opening.is_failure { BAD } else { BOLD }, &opening.title);
    if let Some(text) = &opening.quotation {
        screen.paragraph((DIM, "  > "), PLAIN, &clip(text, QUOTATION_LINES * screen.width));
    }
    for sentence in &opening.sentences {
        screen.paragraph((PLAIN, "  - "), PLAIN, sentence);
    }
    if let Some(remark) = &opening.remark {
        screen.paragraph((PLAIN, "  "), DIM, remark);
    }
}
