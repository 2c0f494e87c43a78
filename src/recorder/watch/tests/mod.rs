//! The watch against the rough simulator's truth.

mod rates;
mod timeline;

use skprof_formats::data::{CoreId, DeviceTime, SaveReason};
use skprof_formats::simulated::Detail;
use skprof_sim::job::{Job, Stall};

use self::timeline::{HANG_AFTER_NS, Timeline};
use super::Finding;

fn job(seed: u64) -> Job {
    Job { ranks: 1, layers: 1, steps: 30, batch_sizes: vec![8], ..Job::seeded(seed) }
}

fn is_hang(finding: &Finding) -> bool {
    matches!(finding.reason, SaveReason::Hang { silent_ns, .. } if silent_ns >= HANG_AFTER_NS)
}

#[test]
fn a_stall_is_reported_with_its_model_and_its_times() {
    let stall = Stall { rank: 0, step: 20, task: 6, duration_ns: 5_000_000 };
    let truth = Job { stall: Some(stall), ..job(1) }.run();
    let findings = Timeline::of(&truth, Detail::Nodes).watch();
    let [Finding { reason: SaveReason::SlowStep { model, step_ns, usual_ns }, at }] = &findings[..]
    else {
        panic!("{findings:?}")
    };
    let step = &truth.ranks[0].steps[20];
    assert_eq!(&**model, truth.models[0].id);
    assert!((step.start_ns..=step.end_ns).contains(&at.unwrap().ns()));
    assert!((step_ns - usual_ns).abs_diff(stall.duration_ns) < usual_ns / 5, "{findings:?}");
}

#[test]
fn a_server_that_idles_after_every_step_has_neither_slow_steps_nor_hangs() {
    for seed in 0..12 {
        let truth = Job { batch_sizes: vec![8, 32], ..job(seed) }.run();
        let detail = [Detail::Names, Detail::Nodes, Detail::Queues][seed as usize % 3];
        let mut timeline = Timeline::of(&truth, detail);
        timeline.hides_newest = seed % 4 != 0;
        for step in &truth.ranks[0].steps {
            timeline.pause(step.end_ns, HANG_AFTER_NS * (1 + u64::from(step.number) % 3));
        }
        assert_eq!(timeline.watch(), [], "seed {seed}");
    }
}

#[test]
fn a_device_that_stops_anywhere_before_a_steps_last_launch_has_hung_once() {
    for seed in 0..3 {
        let truth = Job { steps: 3, ..job(seed) }.run();
        let step = &truth.ranks[0].steps[2];
        let launches = &truth.ranks[0].launches[step.launches.clone()];
        let last_start_ns = launches.iter().map(|launch| launch.start_ns).max().unwrap();
        let whole =
            Timeline::of(&truth, [Detail::Names, Detail::Nodes, Detail::Queues][seed as usize]);
        for part in 0..40 {
            let stop_ns = step.start_ns + (last_start_ns - step.start_ns) * part / 40;
            let mut timeline = whole.clone();
            timeline.hides_newest = part % 2 == 0;
            timeline.stop_at(DeviceTime::from_ns(stop_ns));
            let findings = timeline.watch();
            assert!(findings.len() == 1 && is_hang(&findings[0]), "{seed}, {part}: {findings:?}");
        }
    }
}

#[test]
fn one_core_that_stops_in_a_models_very_first_launches_is_noticed_by_the_nodes_it_owes() {
    let truth = Job { steps: 1, ..job(4) }.run();
    for detail in [Detail::Nodes, Detail::Queues] {
        let mut timeline = Timeline::of(&truth, detail);
        assert_eq!(timeline.clone().watch(), []);
        let records = &mut timeline.cores[0];
        let two_nodes =
            |pair: &[super::Record]| !pair[0].is_superkernel() && !pair[1].is_superkernel();
        records.truncate(records.windows(2).position(two_nodes).unwrap() + 1);
        assert!(matches!(&timeline.watch()[..], [only] if is_hang(only)));
    }
}

#[test]
fn a_slot_whose_header_stays_corrupt_hides_no_hang() {
    let truth = Job { steps: 3, ..job(1) }.run();
    let step = &truth.ranks[0].steps[2];
    let mut timeline = Timeline::of(&truth, Detail::Nodes);
    timeline.stop_at(DeviceTime::from_ns((step.start_ns + step.end_ns) / 2));
    timeline.corrupt_core = Some(CoreId(timeline.cores.len() as u16 - 1));
    assert!(matches!(&timeline.watch()[..], [only] if is_hang(only)));
}

#[test]
fn a_gap_that_hides_the_end_of_a_step_and_an_idle_spell_is_no_slow_step() {
    let truth = job(5).run();
    let steps = &truth.ranks[0].steps;
    let mut timeline = Timeline::of(&truth, Detail::Nodes);
    let middle = |step: usize| (steps[step].start_ns + steps[step].end_ns) / 2;
    timeline.pause(steps[20].end_ns, 100_000_000);
    timeline.lose(middle(20)..middle(21), 0);
    assert_eq!(timeline.watch(), []);
}

#[test]
fn a_window_that_opens_in_mid_step_takes_no_idle_spell_for_a_slow_step_or_a_hang() {
    let truth = job(6).run();
    let steps = &truth.ranks[0].steps;
    let mut timeline = Timeline::of(&truth, Detail::Nodes);
    timeline.start_at(DeviceTime::from_ns((steps[0].start_ns + steps[0].end_ns) / 2));
    timeline.pause(steps[15].end_ns, 2 * HANG_AFTER_NS);
    timeline.double(steps[25].start_ns..steps[27].end_ns);
    let findings = timeline.clone().watch();
    let doubled = DeviceTime::from_ns(timeline.moved_ns(steps[25].start_ns));
    assert!(
        !findings.is_empty() && findings.iter().all(|it| !is_hang(it) && it.at > Some(doubled))
    );
}
