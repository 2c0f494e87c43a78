//! The critical path, and what a supposed change would do.

use std::cmp::Reverse;

use skprof_analysis::{CriticalPath, Prediction, Serialised, Summary};
use skprof_formats::units::{count, counted, percent, ratio, time};

use super::overview::{BAD, PLAIN, of_all, signed};
use crate::cli::table::{DIM, Screen, clip};

const MODELS: usize = 3;
/// Less of a path than this is not worth a caution.
const NOTABLE_SHARE: f64 = 0.02;

/// Shows each path's prediction, if it has one, and its parts if `shows_parts`.
pub fn all(
    screen: &mut Screen,
    summary: &Summary,
    paths: &[CriticalPath],
    shows_parts: bool,
    top: Option<usize>,
) {
    if paths.is_empty() {
        return screen.heading("No critical path", "it takes a whole step");
    }
    let time_ns = |path: &CriticalPath| {
        summary.models.iter().find(|it| it.model == path.model).map(|it| it.times.total_ns)
    };
    let mut paths = Vec::from_iter(paths);
    paths.sort_by_key(|path| Reverse(time_ns(path)));
    for path in paths.iter().take(MODELS) {
        if shows_parts {
            parts(screen, path, top.unwrap_or(12));
            serialised(screen, path, top.unwrap_or(3));
        }
        if let Some(prediction) = &path.prediction {
            predicted(screen, path, prediction);
        }
        if ratio(path.unexplained_ns as f64, path.total_ns as f64) > NOTABLE_SHARE {
            let text = format!(
                "for {} a launch waits for something unknown; what runs meanwhile may be on the path too",
                time(ratio(path.unexplained_ns as f64, path.steps as f64)),
            );
            screen.paragraph((BAD, "  Caution: "), PLAIN, &text);
        }
        screen.paragraph((PLAIN, "  "), DIM, &basis(path, summary));
    }
    if paths.len() > MODELS {
        let others = counted((paths.len() - MODELS) as u64, "other model");
        screen.line(&[(DIM, &format!("and {others}; choose with --model"))]);
    }
}

fn parts(screen: &mut Screen, path: &CriticalPath, most: usize) {
    let whole = if path.is_of_periods { "period" } else { "step" };
    let title = format!("Critical path of model {}, in the mean {whole}", clip(&path.model, 40));
    screen.heading(&title, &of_all(most, path.parts.len()));
    let row = |total_ns: f64, name: String| {
        let share = percent(ratio(total_ns, path.total_ns as f64));
        [share, time(ratio(total_ns, path.steps as f64)), name]
    };
    let (shown, others) = path.parts.split_at(most.min(path.parts.len()));
    let mut rows: Vec<_> = shown.iter().map(|it| row(it.total_ns as f64, it.describe())).collect();
    if !others.is_empty() {
        let total_ns = others.iter().map(|part| part.total_ns as f64).sum();
        rows.push(row(total_ns, format!("the other {}", count(others.len() as u64))));
    }
    rows.push(row(path.total_ns as f64, "in all".into()));
    screen.table(["share", "time", "<part"], rows);
    if path.joined_ranks > 1 {
        let share = |ns: u64| percent(ratio(ns as f64, path.total_ns as f64));
        let ranks = path.ranks.iter().take(4);
        let ranks: Vec<_> =
            ranks.map(|it| format!("{} on rank {}", share(it.total_ns), it.rank)).collect();
        screen.paragraph((PLAIN, "  "), PLAIN, &format!("It runs {}.", ranks.join(", ")));
    }
}

fn serialised(screen: &mut Screen, path: &CriticalPath, most: usize) {
    let Some(pairs) = path.serialised.as_ref().filter(|pairs| !pairs.is_empty()) else { return };
    screen.heading(
        "Put in turn by fusion, though neither needs the other",
        &of_all(most, pairs.len()),
    );
    let row = |pair: &Serialised| {
        let [first, second] = &pair.operators;
        [
            time(ratio(pair.total_ns as f64, path.steps as f64)),
            if pair.on_different_cores { "Cube and Vector" } else { "the same" }.into(),
            pair.family.clone(),
            format!("{first}, then {second}"),
        ]
    };
    screen.table(["could save", "<cores", "<family", "<nodes"], pairs.iter().take(most).map(row));
}

fn predicted(screen: &mut Screen, path: &CriticalPath, prediction: &Prediction) {
    let changes = prediction.what_if.iter();
    let changes: Vec<_> =
        changes.map(|it| format!("{} {}", it.operator, signed(percent(it.change)))).collect();
    screen.heading(
        &format!("Model {} with {}", clip(&path.model, 40), changes.join(", ")),
        "predicted",
    );
    let Prediction { step_ns, period_ns, change_ns, .. } = *prediction;
    let (what, now_ns) = period_ns.map_or(("step", step_ns), |ns| ("period", ns));
    let text = if !prediction.applies {
        "Nothing would change: this model does not run that.".into()
    } else if change_ns == 0.0 {
        format!("The mean {what} would stay {}: that work is off the critical path.", time(now_ns))
    } else {
        format!(
            "The mean {what} would go from {} to {}: {} ({}).",
            time(now_ns),
            time(now_ns + change_ns),
            signed(time(change_ns)),
            signed(percent(ratio(change_ns, now_ns))),
        )
    };
    screen.paragraph((PLAIN, "  "), PLAIN, &text);
    if prediction.also_runs_unseen {
        let text = "that operator also runs unfused, which is left as it is; give the profiler's output \
            of the same run too";
        screen.paragraph((BAD, "  Caution: "), PLAIN, text);
    }
    if let Some(other_ns) = prediction.change_if_overlap_is_waiting_ns {
        let text = format!(
            "if the nodes that overlap only wait for each other, it is {}; the task queues tell",
            signed(time(other_ns)),
        );
        screen.paragraph((BAD, "  Caution: "), PLAIN, &text);
    }
}

/// What the path rests on.
fn basis(path: &CriticalPath, summary: &Summary) -> String {
    let mut text = format!("From {}", counted(path.steps, "step"));
    if summary.ranks.len() > 1 {
        text += &match path.joined_ranks {
            1 => format!(
                " of rank {} alone, as no collective is seen to tie it to another",
                path.rank
            ),
            ranks => format!(" on {ranks} ranks"),
        };
    }
    text + match (path.knows_queues, path.knows_graph) {
        (true, true) => ", ordered by the task queues and the graph.",
        (true, false) => ", ordered by the task queues, and by times between launches.",
        (false, true) => ", ordered by the graph, and by times inside superkernels.",
        (false, false) => {
            ", ordered by streams and times alone; `skprof record` keeps the true order."
        }
    }
}
