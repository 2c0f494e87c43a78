//! Which steps are compared, by which time, and what the gate makes of them.

use skprof_analysis::Verdict::{Beneficial, InsufficientEvidence, Neutral, Regressed};
use skprof_analysis::{Comparison, Measure, Rank, ScopeId, Verdict};

use crate::runs::{Saved, Timeline};

fn diff(base: String, new: String) -> Comparison {
    Saved::file(new).against(&Saved::file(base))
}

fn diff_traces(base: &str, new: &str) -> Comparison {
    diff(Timeline::of(base).trace(), Timeline::of(new).trace())
}

/// The judged time, its change in us and its verdict, of the only model.
fn judged(found: &Comparison) -> (Measure, i64, Verdict) {
    let [step] = &found.steps[..] else { panic!("{:?}", found.steps) };
    (step.judged, step.change.change_ns / 1000, step.change.verdict)
}

fn trips(found: &Comparison) -> bool {
    found.gate().unwrap().tripped
}

#[test]
fn longer_gaps_make_a_slower_step_of_neutral_rows() {
    let found = diff_traces("A:40 ~Gap:10 B:40", "A:40 ~Gap:30 B:40");
    assert_eq!(judged(&found), (Measure::StepTime, 20, Regressed));
    assert_eq!((found.count(Neutral), trips(&found)), (2, true));
}

#[test]
fn the_step_is_judged_when_no_superkernel_matches() {
    let base = "A:10+B:40+C:10 A:10+B:40+C:10";
    let slower = diff_traces(base, "A:15+B:60 ~C:10 A:15+B:60 ~C:10");
    assert_eq!((slower.rows.len(), judged(&slower).2, trips(&slower)), (0, Regressed, true));
    let faster = diff_traces(base, "A:5+B:20 ~C:10 A:5+B:20 ~C:10");
    assert_eq!((faster.rows.len(), judged(&faster).2, trips(&faster)), (0, Beneficial, false));
}

#[test]
fn a_kernel_that_leaves_the_last_scope_is_no_gain() {
    let base = "A:50+B:50 C:50+D:50";
    let found = diff_traces(base, "A:50+B:50 C:50 ~D:49");
    assert_eq!(judged(&found), (Measure::Period, 0, Neutral));
    assert_eq!(found.steps[0].step_time.verdict, Beneficial);
    assert_eq!(
        judged(&diff_traces(base, "A:50+B:50 C:50 ~D:99")),
        (Measure::Period, 50, Regressed)
    );
}

#[test]
fn an_idle_server_is_no_regression_and_hides_none() {
    let run = |step, pause_us| Timeline::default().steps(48, 10, step, pause_us).trace();
    let idle = diff(run("A:50 B:50+C:10", 300), run("A:50 B:50+C:10", 900));
    assert_eq!(judged(&idle), (Measure::StepTime, 0, Neutral));
    assert_eq!(idle.steps[0].period.verdict, Regressed);
    assert!(idle.gate().unwrap_err().cause().contains("cannot be told from an idle server"));
    let paced = diff(run("A:50 B:50+C:10", 300), run("A:50 B:90 ~C:9", 260));
    assert_eq!(judged(&paced), (Measure::StepTime, 30, Regressed));
}

#[test]
fn a_faster_step_in_a_longer_period_does_not_pass_the_gate() {
    let run = |step, pause_us| Timeline::default().steps(48, 10, step, pause_us).trace();
    let found = diff(run("A:100", 300), run("A:90", 510));
    assert_eq!(judged(&found), (Measure::StepTime, -10, Beneficial));
    assert!(found.steps[0].cautions[0].starts_with("the period grew"));
    assert!(found.gate().unwrap_err().cause().contains("period of model 48_1 grew by 49.9%"));
    assert!(!trips(&diff(run("A:100", 300), run("A:90", 310))));
}

#[test]
fn more_late_tokens_between_steps_are_mentioned() {
    let cautions = |late_us| {
        let add = |it: Timeline, _| it.steps(48, 2, "A:700", 400).steps(48, 1, "A:700", late_us);
        let base = Timeline::default().steps(48, 30, "A:700", 400);
        diff(base.trace(), (0..10).fold(Timeline::default(), add).trace()).steps[0]
            .cautions
            .concat()
    };
    assert!(cautions(5_400).starts_with("long periods became more common"));
    assert_eq!(cautions(400), "");
}

#[test]
fn tables_are_set_against_tables_by_step_time_and_against_recordings_by_period() {
    let unfused = Timeline::of("~Embed:30 ~A:50 ~B:50 ~Head:30");
    let fused = Timeline::of("~Embed:30 A:40+B:40 ~Head:30");
    assert_eq!(judged(&diff(unfused.csv(), fused.csv())), (Measure::StepTime, -21, Beneficial));
    assert_eq!(judged(&diff(unfused.csv(), fused.trace())), (Measure::Period, -21, Beneficial));
    assert_eq!(judged(&diff(fused.csv(), fused.trace())), (Measure::Period, 0, Neutral));
    assert_eq!(judged(&diff(fused.trace(), fused.csv())), (Measure::Period, 0, Neutral));
}

/// A graph for each id and batch size, with times in proportion to that.
fn server(models: &[(u32, u32)], scopes: &str) -> Timeline {
    let add = |timeline: Timeline, &(model, batch): &(u32, u32)| {
        timeline.steps(model, 5, &scopes.replace('#', &batch.to_string()), 300)
    };
    models.iter().fold(Timeline::default(), add)
}

fn pairs(found: &Comparison) -> Vec<String> {
    let mut pairs: Vec<_> =
        found.steps.iter().map(|it| format!("{} {}", it.base_model, it.model)).collect();
    pairs.sort();
    pairs
}

#[test]
fn batch_sizes_are_paired_in_order_whatever_their_ids_and_scopes() {
    let base = server(&[(9, 8), (10, 16), (11, 32)], "A:#+B:# C:#+D:#");
    let new = server(&[(13, 32), (11, 8), (12, 16)], "A:# B:#+C:#+D:#");
    let found = diff(base.trace(), new.trace());
    assert_eq!(pairs(&found), ["10_1 12_1", "11_1 13_1", "9_1 11_1"]);
    assert!(found.steps.iter().all(|step| step.change.change_ns == 0));
}

#[test]
fn shapes_tell_batch_sizes_apart_and_without_them_nothing_is_guessed() {
    let table = |models: &[(u32, u32)]| {
        let batch = |id| models.iter().find(|it| it.0 == id).unwrap().1.to_string();
        server(models, "~A:# ~B:#").csv_with_shapes(batch)
    };
    let found = diff(table(&[(1, 8), (2, 16), (3, 32)]), table(&[(1, 16), (2, 32), (3, 64)]));
    assert_eq!((pairs(&found), found.count(Neutral)), (vec!["2 1".into(), "3 2".into()], 4));

    let trace = |models| server(models, "A:# B:#").trace();
    let found = diff(trace(&[(1, 8), (2, 16), (3, 32)]), trace(&[(7, 16), (8, 32)]));
    assert_eq!((found.steps.len(), found.rows.len()), (0, 0));
    assert!(found.gate().unwrap_err().cause().contains("clearly this one"));
}

/// Ten steps that take from 100 to 109 us, times `factor`.
fn uneven(factor: f64) -> String {
    let mut timeline = Timeline::default();
    for step in 0..10 {
        timeline.step(48, "A:100", 300, || factor * (1.0 + f64::from(step) / 100.0));
    }
    timeline.trace()
}

#[test]
fn more_ranks_make_a_step_no_surer() {
    let width = |ranks| {
        let run = |factor| Saved::ranks(&vec![uneven(factor); ranks]);
        let certainty = run(1.03).against(&run(1.0)).steps[0].change.certainty.unwrap();
        certainty.high_ns - certainty.low_ns
    };
    assert!(width(8) >= width(1));
}

#[test]
fn one_slow_rank_of_eight_is_a_slower_step() {
    let run = |gap_us: u32| {
        let mut ranks = vec![Timeline::of("A:50 ~Gap:1 B:50").trace(); 8];
        ranks[5] = Timeline::of(&format!("A:50 ~Gap:{gap_us} B:50")).trace();
        Saved::ranks(&ranks)
    };
    let found = run(11).against(&run(1));
    let worst = found.steps[0].worst_rank.unwrap();
    assert_eq!((worst.rank, worst.change.change_ns), (Rank(5), 10_000));
    assert_eq!((judged(&found), trips(&found)), ((Measure::StepTime, 0, Regressed), true));
}

#[test]
fn a_stall_neither_makes_a_regression_nor_hides_one() {
    let stalled = |step| Timeline::of(step).steps(48, 1, "A:50 ~Gap:30000 B:50", 300).trace();
    let base = Timeline::of("A:50 ~Gap:1 B:50").trace();
    assert_eq!(judged(&diff(base.clone(), stalled("A:50 ~Gap:1 B:50"))).2, Neutral);
    assert_eq!(judged(&diff(base, stalled("A:50 ~Gap:7 B:50"))).2, Regressed);
}

#[test]
fn a_row_that_surely_regressed_trips_the_gate_inside_a_neutral_step() {
    let found = diff_traces("A:20 B:1000", "A:24 B:1000");
    assert_eq!((judged(&found).2, found.gate().unwrap().slower_rows), (Neutral, 1));
}

#[test]
fn a_gate_that_could_judge_little_fails() {
    let cause = |found: Comparison| found.gate().unwrap_err().cause().to_owned();
    let short = || Timeline::default().steps(48, 2, "A:50 B:50", 300).trace();
    assert_eq!(cause(diff(short(), short())), "the gate could judge only 0.0% of the time");

    let ranks = |count| Saved::ranks(&vec![uneven(1.0); count]);
    assert!(cause(ranks(1).against(&ranks(8))).contains("only 22.2%"));

    let gaps = |gaps_us: [u32; 4]| {
        let add = |it: Timeline, us| it.steps(48, 1, &format!("A:50 ~Gap:{us} B:50"), 300);
        gaps_us.into_iter().fold(Timeline::default(), add).trace()
    };
    let doubtful = diff(gaps([1; 4]), gaps([1, 40, 2, 90]));
    assert_eq!(doubtful.count(Neutral), 2);
    assert!(cause(doubtful).ends_with("looks 19.4% slower, but that may be noise"));
}

#[test]
fn what_is_neutral_only_for_its_noise_has_not_been_judged() {
    let erratic = || {
        let add = |it: Timeline, us| it.steps(48, 1, &format!("A:{us} B:5"), 300);
        [100, 900, 300, 2000].into_iter().fold(Timeline::default(), add).trace()
    };
    let found = diff(erratic(), erratic());
    assert_eq!((judged(&found).2, found.count(Neutral)), (Neutral, 2));
    assert_eq!(found.rows[0].certainty.unwrap().low_ns, -600_000);
    assert!(found.gate().unwrap_err().cause().contains("could judge only 0.6%"));
}

#[test]
fn a_small_steady_change_and_a_longer_tail_are_mentioned() {
    let cautions = |new: Timeline| {
        let found = diff(Timeline::of("A:1000").trace(), new.trace());
        assert_eq!(judged(&found).2, Neutral);
        found.steps[0].cautions.concat()
    };
    assert_eq!(cautions(Timeline::of("A:1001")), "");
    assert!(cautions(Timeline::of("A:980")).contains("skprof sweep"));
    assert!(cautions(Timeline::of("A:1000").steps(48, 2, "A:3000", 300)).starts_with("p90 rose"));
}

#[test]
fn more_slow_steps_trip_the_gate_though_the_median_stays() {
    let usual = || Timeline::default().steps(48, 40, "A:50 ~Gap:1 B:50", 300);
    let with_slow = |count| usual().steps(48, count, "A:50 ~Gap:200 B:50", 300).trace();
    let found = diff(usual().trace(), with_slow(12));
    assert_eq!((judged(&found), trips(&found)), ((Measure::StepTime, 0, Regressed), true));
    assert!(!trips(&diff(with_slow(8), with_slow(12))));
}

#[test]
fn tables_of_other_traffic_are_paired_by_the_ids_that_they_share() {
    let table = |models| server(models, "~A:# ~B:#").csv();
    let found = diff(table(&[(48, 8), (49, 16)]), table(&[(49, 16), (50, 32)]));
    assert_eq!((pairs(&found), found.count(Regressed)), (vec!["49 49".into()], 0));
}

#[test]
fn ranks_that_were_not_read_have_not_been_judged() {
    let run = || {
        let folder = tempfile::tempdir().unwrap();
        for rank in 0..4 {
            let own = folder.path().join(format!("w_{rank}_20260101120000000_ascend_pt"));
            std::fs::create_dir_all(own.join("ASCEND_PROFILER_OUTPUT")).unwrap();
            std::fs::write(own.join(format!("profiler_info_{rank}.json")), "{}").unwrap();
            let table = if rank == 0 { Timeline::of("~A:50").csv() } else { "damaged".into() };
            std::fs::write(own.join("ASCEND_PROFILER_OUTPUT/kernel_details.csv"), table).unwrap();
        }
        Saved::folder(folder)
    };
    assert!(run().against(&run()).gate().unwrap_err().cause().contains("only 25.0%"));
}

#[test]
fn layers_that_ran_once_show_their_gain_together() {
    let run = |layer: fn(f64) -> String| {
        let layers = [0.0, 0.4, -0.3, 0.2, -0.5, 0.1].map(layer).join(" ");
        Timeline::default().steps(48, 1, &layers, 300).csv()
    };
    let unfused = run(|us| format!("~Norm:49 ~Mm:{}", 450.0 + us));
    let found = diff(unfused, run(|us| format!("Norm:48+Mm:{}", 440.0 - us)));
    assert_eq!(found.count(InsufficientEvidence), 6);
    let [family] = &found.families[..] else { panic!("{:?}", found.families) };
    let certainty = family.certainty.unwrap();
    assert_eq!((family.change.verdict, family.change.change_ns), (Neutral, -12_100));
    assert!(certainty.low_ns > -13_500 && certainty.high_ns < -10_500, "{certainty:?}");
}

#[test]
fn filters_choose_steps_in_both_runs() {
    let warming = |step| Timeline::default().steps(48, 16, step, 300).steps(48, 4, "A:9+B:9", 300);
    let unfused = Timeline::default().steps(48, 20, "~A:9 ~B:8", 300).csv();
    for (base, new) in [
        (warming("A:9+B:9").trace(), warming("A:9+B:99").trace()),
        (unfused, warming("A:9+B:99").csv()),
    ] {
        let [base, new] = [base, new].map(Saved::file);
        let found = new.filtered_against(&base, |filter| filter.steps = vec![17..=u32::MAX]);
        let row = found.rows[0].change;
        assert_eq!((row.base.count, row.new.count, row.verdict), (4, 4, Neutral));
        assert_eq!((found.steps[0].change.base.count, judged(&found).2), (4, Neutral));
        assert!(trips(&new.against(&base)));
    }
}

#[test]
fn filters_choose_by_the_ids_of_the_new_run() {
    let base = Saved::file(server(&[(1, 10), (2, 20)], "A:# A:7 B:#").trace());
    let new = Saved::file(server(&[(2, 10), (3, 20)], "~Copy:1 A:# A:7 B:99").trace());
    let of_model = new.filtered_against(&base, |filter| filter.models = vec!["2".into()]);
    assert_eq!((pairs(&of_model), trips(&of_model)), (vec!["1_1 2_1".into()], true));

    let second = vec![ScopeId(2)..=ScopeId(2)];
    let found = new.filtered_against(&base, |filter| filter.superkernels = second);
    let rows: Vec<_> = found.rows.iter().map(|it| (it.base_ids[0], it.change.verdict)).collect();
    assert_eq!((rows, trips(&found)), (vec![(ScopeId(1), Neutral); 2], false));
}
