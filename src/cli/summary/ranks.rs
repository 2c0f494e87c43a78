//! The ranks that are slow, and those that the others wait for.

use skprof_analysis::{Level, Summary};
use skprof_formats::units::{count, counted, percent, ratio, time};

use super::overview::{BAD, PLAIN, cell, of_all, signed};
use crate::cli::table::{DIM, Screen, clip};

pub fn slowest(screen: &mut Screen, summary: &Summary, most: usize) {
    let mut ranks: Vec<_> = summary.ranks.iter().collect();
    ranks.sort_by(|a, b| b.excess_ns.total_cmp(&a.excess_ns));
    screen.heading("Slowest ranks, against the median rank", &of_all(most, ranks.len()));
    let rows = ranks.into_iter().take(most).map(|rank| {
        let share = ratio(rank.excess_ns, rank.total_ns as f64 - rank.excess_ns);
        let family = rank.slowest().map_or(String::new(), |it| {
            format!("{} in {}", signed(percent(it.ratio - 1.0)), summary.family_name(&it.family))
        });
        [
            signed(time(rank.excess_ns)),
            signed(percent(share)),
            time(rank.total_ns as f64),
            clip(&rank.label, 40),
            family,
        ]
    });
    screen.table(["excess", "", "total", "<rank", "<worst family"], rows);
}

pub fn collectives(screen: &mut Screen, summary: &Summary, most: usize) {
    let Some(collectives) = &summary.collectives else { return };
    if collectives.rows.is_empty() {
        let why = match collectives.ranks.len() {
            0 | 1 => "there are no clock anchors, and no two ranks' collectives keep in step",
            _ => &format!(
                "none of {} was found on every rank",
                counted(collectives.unmatched, "occurrence")
            ),
        };
        return screen.paragraph(
            (PLAIN, "  "),
            DIM,
            &format!("Who arrives last at collectives is unknown: {why}."),
        );
    }
    screen.heading("Last to arrive at each collective", &of_all(most, collectives.rows.len()));
    let rows = collectives.rows.iter().take(most).map(|it| {
        let place = match summary.level {
            Level::Kernel => "as kernel",
            _ if it.is_before_superkernel => "before superkernel",
            _ => "in superkernel",
        };
        [
            format!("rank {}", it.last_rank),
            percent(it.last_share),
            count(it.count),
            cell(it.lag.p50_ns),
            cell(it.lag.max_ns.map(|ns| ns as f64)),
            format!("rank {}", it.max_lag_rank),
            format!("{} {place} {} of model {}", it.operator, it.superkernel, it.model),
        ]
    });
    screen.table(["<last", "in", "of", "lag p50", "lag max", "<by", "<collective"], rows);
    let sampled = if collectives.sampled { "; only the first steps were compared" } else { "" };
    screen.paragraph((PLAIN, "  "), DIM, &format!("{}{sampled}", collectives.clock));
    if collectives.unmatched > 0 {
        let text =
            format!("{} not found on every rank", counted(collectives.unmatched, "occurrence"));
        screen.paragraph((BAD, "  Left out: "), PLAIN, &text);
    }
}
