//! Ranking variants.

use fastrand::Rng;
use skprof_analysis::Verdict::{Beneficial, InsufficientEvidence, Neutral, Regressed};
use skprof_analysis::{Measure, Run, Sweep, SweepOptions, Verdict};

use crate::runs::{Saved, Timeline, noise};

fn sweep<const N: usize>(runs: [(&str, Timeline); N]) -> Sweep {
    let saved = runs.map(|(label, timeline)| (label, Saved::file(timeline.trace())));
    let runs: Vec<_> = saved.iter().map(|(label, saved)| (*label, &saved.run)).collect();
    Run::sweep(&runs, &SweepOptions::default(), &()).unwrap()
}

/// Each variant's label, change in us and verdict.
fn ranking(sweep: &Sweep) -> Vec<(&str, Option<i64>, Verdict)> {
    let variants = sweep.variants.iter();
    variants.map(|it| (&*it.label, it.change_ns.map(|ns| ns / 1000), it.verdict)).collect()
}

fn steady(us: u32) -> Timeline {
    Timeline::of(&format!("A:{us}"))
}

#[test]
fn variants_come_best_first_and_one_without_steps_last() {
    let found = sweep([
        ("base", steady(100)),
        ("empty", Timeline::default()),
        ("slow", steady(120)),
        ("fast", steady(90)),
    ]);
    let expected = [
        ("fast", Some(-10), Beneficial),
        ("base", Some(0), Neutral),
        ("slow", Some(20), Regressed),
        ("empty", None, InsufficientEvidence),
    ];
    assert_eq!(ranking(&found), expected);
}

#[test]
fn repeats_that_disagree_make_a_gain_doubtful() {
    let best = |[a, b, c, d]: [u32; 4]| {
        let runs = [("base", a), ("new", c), ("base", b), ("new", d)];
        let found = sweep(runs.map(|(label, us)| (label, steady(us))));
        (found.variants[0].runs, found.variants[0].change_ns, found.variants[0].verdict)
    };
    assert_eq!(best([999, 1001, 959, 961]), (2, Some(-40_000), Beneficial));
    assert_eq!(best([950, 1050, 910, 1010]), (2, Some(-40_000), InsufficientEvidence));
}

#[test]
fn like_variants_seldom_differ_however_their_runs_spread() {
    let mut rng = Rng::with_seed(1);
    let mut run = |label| {
        let level = noise(0.03, &mut rng);
        let mut timeline = Timeline::default();
        for _ in 0..10 {
            timeline.step(48, "A:1000", 300, || level * noise(0.005, &mut rng));
        }
        (label, timeline)
    };
    let differs = |_: &u32| {
        let found = sweep(["a", "a", "a", "b", "b", "b"].map(&mut run));
        found.variants.iter().any(|variant| variant.verdict.is_change())
    };
    let false_verdicts = (0..100).filter(differs).count();
    assert!(false_verdicts <= 10, "{false_verdicts} of 100, at a confidence of 95%");
}

#[test]
fn a_variant_with_other_operators_is_marked() {
    let found =
        sweep([("base", steady(100)), ("like", steady(110)), ("odd", Timeline::of("Z:200"))]);
    let cautions: Vec<_> =
        found.variants.iter().map(|it| (&*it.label, it.cautions.len())).collect();
    assert_eq!(cautions, [("base", 0), ("like", 0), ("odd", 1)]);
}

#[test]
fn other_traffic_is_no_gain() {
    let traffic = |small, large| {
        Timeline::default().steps(48, small, "A:100", 300).steps(49, large, "A:400", 300)
    };
    let found = sweep([("base", traffic(5, 15)), ("light", traffic(15, 5))]);
    assert_eq!(ranking(&found)[1], ("light", Some(0), Neutral));
    assert_eq!(found.variants[1].p50_ns, Some(325_000));

    let found = sweep([("base", traffic(5, 15)), ("small", traffic(15, 0))]);
    assert_eq!(ranking(&found)[1], ("small", Some(0), Neutral));
    assert_eq!(found.left_out_models, ["49_1"]);
}

#[test]
fn a_variant_that_unfuses_the_last_kernel_does_not_win() {
    let found = sweep([("base", Timeline::of("A:50+B:50")), ("cut", Timeline::of("A:50 ~B:79"))]);
    assert_eq!(ranking(&found)[1], ("cut", Some(30), Regressed));
    assert_eq!(found.variants[1].judged, Measure::Period);
}

#[test]
fn all_variants_are_ranked_by_one_time() {
    let run = |step, pause_us| Timeline::default().steps(48, 10, step, pause_us);
    let found =
        sweep([("base", run("A:400", 300)), ("a", run("A:450", 20)), ("b", run("A:400", 260))]);
    assert_eq!(ranking(&found)[..2], [("a", Some(-230), Beneficial), ("b", Some(-40), Beneficial)]);
    assert!(found.variants.iter().all(|variant| variant.judged == Measure::Period));
}

#[test]
fn a_gain_that_comes_with_a_longer_period_is_cautioned() {
    let paused = |pause_us| Timeline::default().steps(48, 10, "A:90", pause_us);
    let found = sweep([("base", steady(100)), ("late", paused(600)), ("good", paused(300))]);
    for variant in &found.variants {
        let is_cautioned = variant.cautions.iter().any(|it| it.starts_with("the period grew"));
        assert_eq!(is_cautioned, variant.label == "late");
    }
}
