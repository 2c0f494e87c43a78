//! `skprof diff` and its inputs, from the command line.
#![cfg(feature = "cli")]

use std::fs;
use std::process::Output;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

/// Four launches of a superkernel whose second kernel takes `us`.
fn trace(scope: &str, us: u32) -> String {
    let event = |name: &str, ts: u32, dur: u32, node: Option<u32>| {
        let args = json!({"modelId": "48_1", "skId": 7, "nodeId": node});
        json!({"ph": "X", "name": name, "pid": "AIV", "tid": 30, "ts": ts, "dur": dur, "args": args})
    };
    let launch = |ts| {
        [
            event("[0/1]Norm", ts, 10, Some(0)),
            event("[0/1]MatMul", ts + 10, us, Some(1)),
            event(&format!("[0/1] sk_7_{scope}_start_Norm_end_MatMul"), ts, 10 + us, None),
        ]
    };
    json!([1000, 2000, 3000, 4000].map(launch).concat()).to_string()
}

/// Compares `base`, a file, with `new`, which comes through standard input.
fn diff(base: &str, new: &str, flags: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("base"), base).unwrap();
    let mut command = cargo_bin_cmd!("skprof");
    command.env("SKPROF_CACHE", env!("CARGO_TARGET_TMPDIR"));
    command.current_dir(&folder).env_remove("COLUMNS").args(["diff", "base", "-"]).args(flags);
    command.write_stdin(new).output().unwrap()
}

#[test]
fn the_screen_names_the_cause_and_keeps_names_as_text() {
    let output = diff(&trace("a", 50), &trace("\x1b[2J", 55), &[]);
    insta::assert_snapshot!(String::from_utf8(output.stdout).unwrap(), @r"
    base  base: 4 launches
    new   -: 4 launches

    The step regressed
      model             verdict      p50    99% interval  base p50  new p50  base p90  new p90  steps
      48_1   step time  regressed  +8.3%  +8.3% to +8.3%   60.0 us  65.0 us   60.0 us  65.0 us    4/4
             (period)   neutral    +0.0%  +0.0% to +0.0%   1.00 ms  1.00 ms   1.00 ms  1.00 ms    3/3
      Here the step time is judged; the period adds the time between steps.

    1 regressed, 0 beneficial, 0 neutral, 0 insufficient_evidence, 0 unmatched

    Verdicts  by CANN's rule; times in us
      verdict      p50    99% interval  base p50  new p50  base min  new min  count  name
      regressed  +8.3%  +8.3% to +8.3%    60.000   65.000    60.000   65.000    4/4  sk_7_\u{1b}[2J Norm..MatMul

    What explains the changes
           p50  of part  rows  part           family
      +5.00 us   +10.0%     1  node 1 MatMul  Norm+MatMul
    ");
    assert_eq!(output.status.code(), Some(0));
}

#[test]
fn json_has_the_promised_fields() {
    let output = diff(&trace("a", 50), &trace("a", 40), &["--json"]);
    let row = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["rows"][0];
    let times = |ns| json!({"count": 4, "min_ns": ns, "p50_ns": ns, "max_ns": ns, "mad_ns": 0});
    assert_eq!((&row["base"], &row["new"]), (&times(60_000), &times(50_000)));
    assert_eq!(row["name"], "sk_7_a_start_Norm_end_MatMul");
    assert_eq!(row["verdict"], "beneficial");
}

#[test]
fn the_gate_trips_on_a_regression_and_fails_without_a_match() {
    let base = trace("a", 50);
    let status = |new: &str| diff(&base, new, &["--fail-on-regression"]).status.code();
    let others = [trace("a", 51), trace("a", 55), base.replace("MatMul", "Add"), "[{}]".into()];
    assert_eq!(others.map(|new| status(&new)), [0, 3, 1, 1].map(Some));
}

#[test]
fn an_ambiguous_fusion_fails_with_the_reason() {
    let off = "Model ID,Task ID,Name,Start Time(us),Duration(us)\n\
        1,0,Norm,0,9\n1,1,MatMul,10,9\n1,2,Norm,20,9\n1,3,MatMul,30,9\n";
    let output = diff(off, &trace("a", 50), &[]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("ambiguous: Norm+MatMul fits"));
}

#[test]
fn filters_reach_the_comparison() {
    let run = |flags| diff(&trace("a", 50), &trace("a", 55), flags);
    let found: Value = serde_json::from_slice(&run(&["--json", "--step", "2-"]).stdout).unwrap();
    assert_eq!([&found["steps"][0]["new"]["count"], &found["rows"][0]["new"]["count"]], [3, 3]);
    let nothing = run(&["--name", "Softmax"]);
    assert_eq!((nothing.status.code(), nothing.stdout.len()), (Some(2), 0));
}

#[test]
fn a_sweep_ranks_labelled_runs() {
    let folder = tempfile::tempdir().unwrap();
    for (name, us) in [("a", 190), ("b", 191), ("x=1", 240), ("c", 140), ("d", 141)] {
        fs::write(folder.path().join(name), trace("s", us)).unwrap();
    }
    let sweep = |words: &str| {
        let mut command = cargo_bin_cmd!("skprof");
        command.env("SKPROF_CACHE", env!("CARGO_TARGET_TMPDIR"));
        command.current_dir(&folder).env_remove("COLUMNS").arg("sweep").args(words.split(' '));
        command.output().unwrap()
    };
    let words = "old=a slow=x=1 fast=c old=b fast=d";
    insta::assert_snapshot!(String::from_utf8(sweep(words).stdout).unwrap(), @"
      variant  verdict       change              95% interval     p50     p90  runs
      fast     beneficial  -50.0 us  -24.9%  -27.1% to -22.7%  150 us  150 us     2
      old      base                                            200 us  200 us     2
      slow     regressed   +49.5 us  +24.7%  +22.0% to +27.4%  250 us  250 us     1

    Here the step time is judged; the period adds the time between steps.
    ");

    let found: Value = serde_json::from_slice(&sweep(&format!("{words} --json")).stdout).unwrap();
    let best = &found["variants"][0];
    assert_eq!(
        json!([best["label"], best["change_ns"], best["verdict"]]),
        json!(["fast", -50_000, "beneficial"])
    );
    assert_eq!(["a", "=a", "x=missing"].map(|it| sweep(it).status.code()), [2, 2, 1].map(Some));
}
