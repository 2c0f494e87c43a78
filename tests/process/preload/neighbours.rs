//! Other preloads, and other copies of skprof.

use super::*;

#[test]
fn another_preload_still_gets_its_calls() {
    let variables = format!("LD_PRELOAD={}", other_preload("SYNCHRONIZE"));
    let recorded = Recorded::new(&SERVER, "", &variables, "");
    recorded.assert_complete(10 * RECORDS_PER_STEP);
    recorded.ran.says("the other preload was called");
}

#[test]
fn a_compiler_that_links_skprof_keeps_its_names_and_gains_queues_and_the_graph() {
    let script = format!("LD_PRELOAD={}:$LD_PRELOAD exec $0", other_preload("REGISTER"));
    let recorded = Recorded::through_shell(&script);
    recorded.assert_complete(10 * RECORDS_PER_STEP);
    let model = &recorded.meta()["models"][0];
    assert_eq!(model["superkernels"][0]["name"], "linked");
    assert!(!list(&model["superkernels"][0]["queues"], "cube").is_empty());
    assert_eq!(list(&model["graph"], "superkernels").len() as u64, SUPERKERNELS);
}

#[test]
fn a_second_copy_of_skprof_uses_the_one_recorder() {
    let linkages = [
        ("shared", &["-lskprof"][..]),
        ("static", &["-l:libskprof.a", "-Wl,--exclude-libs,ALL", "-ldl"]),
    ];
    for (linkage, flags) in linkages {
        let flags = [flags, &["-lacl_rt", "-lprofapi", "-ldl"]].concat();
        let program = compile("tests/c/life_cycle.cpp", &format!("two_{linkage}"), &flags);
        let recorded = Recorded::new(&program, "beside_the_preload", "", "");
        recorded.assert_complete(10 * 24);
        assert_eq!(recorded.meta()["process"]["rank"], 5);
        let timeline = recorded.timeline();
        for name in ["linked range", "preload's mark"] {
            assert!(timeline.iter().any(|event| event["name"] == name), "{linkage}: {name}");
        }
    }
}
