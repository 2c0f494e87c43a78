//! Shows that the audit can fail: plants each kind of fault in the captures of a sound run.

use std::collections::HashSet;

use skprof_formats::data::{Gap, GapCause, Record};

use crate::audit::{Captured, Failure, Hazards, audit};
use crate::judge::Played;
use crate::plan::{Contexts, Ending, Plan, Step};
use crate::truth::{Owed, Written};

/// Panics unless every plant is caught, on both devices. Returns their number.
pub fn run() -> u64 {
    let steps = vec![Step::Launch(300), Step::AwaitBackground, Step::Flush];
    let plan = Plan {
        seed: 0,
        start: "launch".into(),
        buffer: "once".into(),
        json: false,
        late_lines: false,
        background: true,
        contexts: Contexts::Default,
        steps,
        ending: Ending::Exit,
    };
    let played = Played::new(&plan);
    let mut caught = 0;
    for device in [0, 1] {
        let (mut captured, mut written) = played.main_capture(device);
        let hazards = played.hazards(device);
        audit(&captured, &written, hazards).unwrap();
        // On a busy machine the background device runs until its slots are full. A plant must be
        // the only loss.
        let delivered: HashSet<Record> = captured.records.iter().copied().collect();
        written.retain(|it| delivered.contains(&it.record));
        captured.gaps.clear();
        caught += plant_each(&captured, &written, hazards);
        // A failed set-up excuses only the superkernels that it disabled.
        caught +=
            plant_each(&captured, &written, Hazards { has_disabled_superkernels: true, ..hazards });
    }
    caught
}

fn plant_each(sound: &Captured, written: &[Written], hazards: Hazards<'_>) -> u64 {
    const AT: usize = 20;
    let victim = sound.records[AT];
    assert!(written[AT].record == victim && written[AT].owed == Owed::Always);
    let on_its_core = |record: &Record| record.core == victim.core;
    let endless =
        |cause, core| Gap { cause, core, from: sound.records[AT - 1].end, to: None, lost: None };
    let without_its_tail = |captured: &mut Captured| {
        captured.records.retain(|record| !on_its_core(record) || record.end < victim.end);
    };

    let mut caught = 0;
    let mut plant = |what: &str, damage: &dyn Fn(&mut Captured), expected: Failure| {
        let mut captured = sound.clone();
        damage(&mut captured);
        assert_eq!(audit(&captured, written, hazards), Err(expected), "{what}");
        caught += 1;
    };
    plant("a lost record", &|it| _ = it.records.remove(AT), Failure::SilentLoss(victim));
    plant("a lost tail", &without_its_tail, Failure::SilentLoss(victim));
    plant("a doubled record", &|it| it.records.insert(AT, victim), Failure::Invented(victim));
    let state_the_tail_late = |it: &mut Captured| {
        without_its_tail(it);
        it.gaps.push(Gap { from: victim.end + 1, ..endless(GapCause::WriteFailed, None) });
    };
    plant("a gap that starts too late", &state_the_tail_late, Failure::SilentLoss(victim));
    for gap in [endless(GapCause::SlotFull, Some(victim.core)), endless(GapCause::NotSetUp, None)] {
        plant("an endless gap", &|it| it.gaps.push(gap), Failure::FalseGap(gap));
        let hide_the_tail = |it: &mut Captured| {
            without_its_tail(it);
            it.gaps.push(gap);
        };
        plant("an endless gap that hides a loss", &hide_the_tail, Failure::NeedlessLoss(victim));
    }
    caught
}
