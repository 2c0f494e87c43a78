//! What one question may do to another. The server's own tests are with the command.

use std::fs;
use std::sync::mpsc;

use skprof_formats::simulated;
use skprof_sim::Workload;
use tempfile::TempDir;

use super::*;

fn two_ranks() -> (TempDir, View) {
    let folder = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        let mut capture = Vec::new();
        let workload = Workload { superkernels: 8, ..Workload::default() };
        simulated::write_capture(&workload, 6, rank, &mut capture);
        fs::write(folder.path().join(format!("rank{rank}.skcap")), capture).unwrap();
    }
    let runs = vec![ViewedRun { paths: vec![folder.path().into()], label: None }];
    let open = OpenOptions::default();
    let view = View::new(ViewOptions { runs, base: None, filter: Filter::default(), open });
    view.refresh(&()).unwrap();
    (folder, view)
}

fn ask(view: &View, kind: &str, q: &Value, steps: &str, control: &Control) -> Result<Value, Error> {
    let query = [("q".into(), q.to_string()), ("f.step".into(), steps.into())];
    let ViewReply::Json(json) = view.answer(kind, &query, control)? else { panic!("no JSON") };
    Ok(serde_json::from_slice(&json).unwrap())
}

fn ask_for_a_path(view: &View, steps: &str) -> Value {
    let control = Control::default();
    let overview = ask(view, "overview", &json!({}), steps, &control).unwrap();
    let step = json!({"rank": 0, "model": overview["models"][0]["model"], "step": 3});
    ask(view, "lanes-path", &step, steps, &control).unwrap()
}

#[test]
fn an_abandoned_question_stops_and_spoils_no_later_one() {
    let (_folder, view) = two_ranks();
    let control = Control::default();
    ask(&view, "warnings", &json!({}), "2-4", &control).unwrap();
    control.cancel();
    let stopped = ask(&view, "warnings", &json!({}), "2-5", &control);
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);

    let path = ask_for_a_path(&view, "");
    assert!(path["joined_ranks"].as_u64() > Some(0), "{path}");
    assert_eq!([ask_for_a_path(&view, "2-4"), ask_for_a_path(&view, "2-5")], [path.clone(), path]);
}

#[test]
fn the_timeline_is_answered_while_a_read_has_all_of_the_common_threads() {
    let (_folder, view) = two_ranks();
    let control = Control::default();
    let outline = ask(&view, "lanes", &json!({}), "", &control).unwrap();

    // Each thread of the pool waits for this lock. Other tests wait with them, for a moment.
    let gate = Arc::new(Mutex::new(()));
    let _closed = gate.lock().unwrap();
    let (arrived, arrivals) = mpsc::channel();
    let for_pool = gate.clone();
    rayon::spawn_broadcast(move |_| {
        arrived.send(()).unwrap();
        drop(for_pool.lock());
    });
    assert_eq!(
        arrivals.iter().take(rayon::current_num_threads()).count(),
        rayon::current_num_threads()
    );

    let (answered, answer) = mpsc::channel();
    std::thread::spawn(move || {
        answered.send(ask(&view, "lanes-view", &outline["filed"], "", &control)).unwrap();
    });
    let lanes = answer.recv_timeout(Duration::from_secs(120)).unwrap().unwrap();
    assert!(lanes.to_string().len() > 100, "{lanes}");
}
