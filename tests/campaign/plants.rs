//! Shows that the audit can fail: plants each kind of fault in the captures of sound runs, in
//! every buffer mode and after every mishap that the audit makes allowances for.

use std::collections::HashSet;

use skprof_formats::data::{Gap, GapCause, Record};

use crate::audit::{Captured, Failure, Hazards, audit};
use crate::judge::Played;
use crate::plan::{Contexts, Ending, Plan, Step};
use crate::truth::{Flushed, Written};

/// What befalls a host once it has flushed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    None,
    Kill,
    FailingCalls,
    FullDisk,
}

impl Mishap {
    const ALL: [Self; 4] = [Self::None, Self::Kill, Self::FailingCalls, Self::FullDisk];

    fn steps(self) -> Vec<Step> {
        let first = match self {
            Self::None => return vec![Step::AwaitBackground, Step::Flush],
            Self::Kill => return vec![Step::Kill { micros: 0 }, Step::Pause { micros: u64::MAX }],
            Self::FailingCalls => Step::Faults { fail_per_mille: 300, delay_per_mille: 0 },
            Self::FullDisk => Step::FillDisk { bytes: 1024 },
        };
        vec![first, Step::Launch(30), Step::Flush]
    }
}

/// Fills the slots, so that a recycled one is in a later filling and a ring in a later lap.
fn plan(buffer: &str, mishap: Mishap) -> Plan {
    let mut steps = vec![Step::Launch(900), Step::Flush, Step::Launch(30), Step::Flush];
    steps.extend(mishap.steps());
    Plan {
        seed: 0,
        start: "launch".into(),
        buffer: buffer.into(),
        json: false,
        keeps_past: false,
        late_lines: false,
        background: mishap == Mishap::None,
        contexts: Contexts::Default,
        steps,
        ending: Ending::Exit,
    }
}

/// Panics unless every plant is caught. Returns their number.
pub fn run() -> u64 {
    let mut caught = 0;
    for buffer in ["once", "recycle", "ring"] {
        for mishap in Mishap::ALL {
            let plan = plan(buffer, mishap);
            let played = Played::new(&plan);
            for device in 0..=i32::from(plan.background) {
                let mut bed = Bed::new(&played, device, format!("{buffer}, {mishap:?}, {device}"));
                assert_eq!(bed.sound.is_cut, matches!(mishap, Mishap::Kill | Mishap::FullDisk));
                assert_eq!(bed.hazards.calls_fail, mishap == Mishap::FailingCalls);
                assert_eq!(bed.hazards.disk_fills, mishap == Mishap::FullDisk);
                bed.plant_in_records();
                bed.plant_endless_gaps();
                caught += bed.caught;
            }
        }
    }
    caught
}

/// A capture that lacks nothing, so that a plant is its only fault.
struct Bed<'a> {
    name: String,
    sound: Captured,
    /// The same records.
    written: Vec<Written>,
    hazards: Hazards<'a>,
    /// The index of a record shortly before the first core's last, which nothing could have cost.
    victim: usize,
    caught: u64,
}

impl<'a> Bed<'a> {
    fn new(played: &Played<'a>, device: i32, name: String) -> Self {
        let (mut sound, mut written) = played.main_capture(device);
        let mut hazards = played.hazards(device);
        audit(&sound, &written, hazards).expect(&name);
        // A failed set-up must excuse only the superkernels that it disabled.
        hazards.has_disabled_superkernels = true;

        let delivered: HashSet<Record> = sound.records.iter().copied().collect();
        written.retain(|it| it.flushed == Flushed::BeforeFaults && delivered.contains(&it.record));
        sound.records = written.iter().map(|it| it.record).collect();
        sound.gaps.clear();
        assert_eq!(audit(&sound, &written, hazards), Ok(0), "{name}");

        let first_core = sound.records[0].core;
        let mut victim = sound.records.partition_point(|it| it.core == first_core) - 20;
        // The first record of a filling may find its slot still full.
        if victim.is_multiple_of(hazards.capacity() as usize) {
            victim += 1;
        }
        Self { name, sound, written, hazards, victim, caught: 0 }
    }

    fn plant(&mut self, what: &str, damage: impl FnOnce(&mut Captured), expected: Failure) {
        let mut captured = self.sound.clone();
        damage(&mut captured);
        let verdict = audit(&captured, &self.written, self.hazards);
        assert_eq!(verdict, Err(expected), "{what}: {}", self.name);
        self.caught += 1;
    }

    fn plant_in_records(&mut self) {
        let at = self.victim;
        let victim = self.sound.records[at];
        let lose = |it: &mut Captured| _ = it.records.remove(at);
        self.plant("a lost record", lose, Failure::SilentLoss(victim));
        self.plant("a lost tail", |it| lose_from(it, victim), Failure::SilentLoss(victim));
        let double = |it: &mut Captured| it.records.insert(at, victim);
        self.plant("a doubled record", double, Failure::Invented(victim));

        let state_the_tail_late = |it: &mut Captured| {
            lose_from(it, victim);
            let cause = GapCause::WriteFailed;
            it.gaps.push(Gap { cause, core: None, from: victim.end + 1, to: None, lost: None });
        };
        self.plant("a gap that starts too late", state_the_tail_late, Failure::SilentLoss(victim));

        // The record after it shows that it was owed, whatever may have cost it.
        let truth = self.written[at];
        self.written[at] = Written { is_owed: false, flushed: Flushed::No, ..truth };
        self.plant("a lost record that was never flushed", lose, Failure::SilentLoss(victim));
        self.written[at] = truth;
    }

    fn plant_endless_gaps(&mut self) {
        let victim = self.sound.records[self.victim];
        let from = self.sound.records[0].end;
        for (cause, core) in [
            (GapCause::SlotFull, Some(victim.core)),
            (GapCause::Recycled, Some(victim.core)),
            (GapCause::Overrun, Some(victim.core)),
            (GapCause::Abandoned, Some(victim.core)),
            (GapCause::Abandoned, None),
            (GapCause::WriteFailed, None),
            (GapCause::NotSetUp, None),
        ] {
            let gap = Gap { cause, core, from, to: None, lost: None };
            self.plant("an endless gap", |it| it.gaps.push(gap), Failure::FalseGap(gap));

            let from = self.sound.records[self.victim - 1].end;
            let hide_the_tail = |it: &mut Captured| {
                lose_from(it, victim);
                it.gaps.push(Gap { from, ..gap });
            };
            self.plant("a gap that hides a loss", hide_the_tail, Failure::NeedlessLoss(victim));
        }
    }
}

/// Takes out a record, and all that follow it on its core.
fn lose_from(captured: &mut Captured, first: Record) {
    let at = captured.records.iter().position(|record| *record == first).unwrap();
    let end = captured.records.partition_point(|record| record.core <= first.core);
    captured.records.drain(at..end);
}
