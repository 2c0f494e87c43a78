use skprof_sim::Workload;

use super::*;
use crate::simulated;

const SLOT: usize = 64 * 1024;

fn read(bytes: &[u8], meta: Option<&Meta>, soc: Option<&str>) -> (Recording, Vec<Record>) {
    let recording = open(Path::new("gm.bin"), bytes.to_vec(), meta, soc).unwrap();
    let records = simulated::scan_by_core(&recording);
    assert_eq!(recording.records, records.len() as u64);
    (recording, records)
}

fn case(chip: Chip, steps: u64) -> (Vec<u8>, Meta, Vec<Vec<Record>>) {
    let workload = Workload { chip, models: 2, ..Workload::default() };
    let (bytes, meta) = simulated::dump(&workload, steps, SLOT as u32);
    (bytes, meta, simulated::records_by_core(&workload, steps))
}

fn causes(recording: &Recording) -> Vec<(GapCause, Option<u16>, Option<u64>)> {
    recording.gaps.iter().map(|gap| (gap.cause, gap.core.map(|core| core.0), gap.lost)).collect()
}

#[test]
fn a_dump_gives_the_truth_with_metadata_a_soc_or_only_its_size() {
    for chip in Chip::ALL {
        let (bytes, meta, truth) = case(chip, 12);
        let soc = &*meta.devices[0].info.soc;
        for (meta, soc, warnings) in [(Some(&meta), None, 0), (None, Some(soc), 1), (None, None, 2)]
        {
            let (recording, records) = read(&bytes, meta, soc);
            assert!(records == truth.concat());
            assert_eq!(
                (recording.warnings.len(), recording.cut, causes(&recording)),
                (warnings, false, vec![])
            );
        }
    }
}

#[test]
fn a_full_slot_is_a_gap_of_unknown_size() {
    let (bytes, meta, truth) = case(Chip::Arch2201, 45);
    let (recording, _) = read(&bytes, Some(&meta), None);
    let full = (0..75).filter(|&core| truth[usize::from(core)].len() >= 1638);
    let expected: Vec<_> = full.map(|core| (GapCause::SlotFull, Some(core), None)).collect();
    assert!(!expected.is_empty() && causes(&recording) == expected);
}

#[test]
fn a_cut_dump_gives_its_whole_records_even_without_metadata() {
    let (bytes, meta, truth) = case(Chip::Arch2201, 2);
    for (meta, soc) in [(Some(&meta), None), (None, Some("Ascend910B1"))] {
        let (recording, records) = read(&bytes[..3 * SLOT + 8 + 5 * 40 + 7], meta, soc);
        assert_eq!(records, [&truth[..3].concat(), &truth[3][..5]].concat());
        assert!(recording.cut && recording.warnings[0].contains("the dump is cut"));
    }
}

#[test]
fn metadata_of_another_run_gives_what_is_sound_and_says_so() {
    let (bytes, mut meta, truth) = case(Chip::Arch2201, 2);
    meta.devices[0].info.core_size *= 2;
    meta.models.truncate(1);
    let (recording, records) = read(&bytes, Some(&meta), None);
    assert_eq!(records, truth.concat());
    assert!(
        recording.warnings[0].contains("does not fit its metadata")
            && recording.warnings[1].contains("lacks 16")
    );
    let (recording, records) = read(&bytes, None, Some("Ascend950PR_9599"));
    assert!(
        records == truth.concat()
            && recording.warnings[0].contains("does not fit Ascend950PR_9599")
    );
}

#[test]
fn bad_records_and_offsets_are_counted_and_cost_nothing_else() {
    let (mut bytes, meta, mut truth) = case(Chip::Arch2201, 2);
    bytes[8 + 40..][..80].fill(0);
    bytes[SLOT..][..4].fill(0xFF);
    truth[0].drain(1..3);
    let (recording, records) = read(&bytes, Some(&meta), None);
    assert_eq!(records, truth.concat());
    assert_eq!(
        causes(&recording),
        [(GapCause::Rejected, Some(0), Some(2)), (GapCause::CorruptOffset, Some(1), None)]
    );
}

#[test]
fn an_untouched_buffer_is_empty_and_text_is_no_dump() {
    assert_eq!(read(&vec![0; 75 * SLOT], None, Some("Ascend910B1")).1, []);
    assert!(!looks_like(&b"text, not slots ".repeat(75 * SLOT / 16)));
}
