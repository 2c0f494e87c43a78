//! Servers that run for long.

use super::*;

#[test]
fn the_names_of_destroyed_graphs_leave_the_metadata_and_stay_in_the_capture() {
    let recorded = small("destroyed_graphs", "");
    let meta = recorded.meta();
    assert_eq!((list(&meta, "models").len(), &meta["run"]["unlisted_models"]), (16, &json!(5)));
    recorded.assert_complete(20 * SMALL_RECORDS_PER_STEP);
    let summary = recorded.summary("run");
    let superkernels = list(&summary, "superkernels");
    assert_eq!(superkernels.len(), 20);
    assert!(superkernels.iter().all(|it| it["name"].as_str().unwrap().contains("mlp")));
}

#[test]
fn keeping_the_past_chooses_recycle_and_ends_with_the_snapshots() {
    let recorded = small("failed_task", "--keep 10s");
    let said = &recorded.ran.stderr;
    assert!(said.contains("so this uses --buffer recycle"), "{said}");
    assert!(said.contains("-exception (1 of 1 processes): device 0, a task failed"), "{said}");
    let (_, snapshot) = said.rsplit_once("next: skprof summary ").unwrap();
    assert!(snapshot.contains(" --snapshot 2"), "{said}");
    let summary = recorded.summary(snapshot.trim());
    assert_eq!(summary["records"], 10 * SMALL_RECORDS_PER_STEP);
    assert_eq!(recorded.meta()["devices"][0]["buffer"], "recycle");
}

#[test]
fn a_healthy_server_saves_nothing_and_gives_the_same_results() {
    let flags = "--keep 1s --buffer ring --save-on hang,exception --hang-after 1min --keep-mib 2";
    let recorded = Recorded::new(&SERVER, "", "", flags);
    recorded.assert_same_results("");
    assert_eq!(recorded.meta()["run"]["flight_recorder"]["saved"], 0);
    let said = &recorded.ran.stderr;
    assert!(said.contains("no snapshot was saved") && !said.contains("recycle"), "{said}");
}
