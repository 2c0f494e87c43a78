//! `skprof summary` and `skprof report`, from the command line.
#![cfg(feature = "cli")]

use std::process::Output;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::{Job, Plant};

fn event(name: &str, core: u32, (ts, dur): (u32, u32), sk: u32, node: Option<u32>) -> Value {
    let args = json!({"modelId": "48_1", "skId": sk, "nodeId": node});
    let pid = if core < 25 { "AIC" } else { "AIV" };
    json!({"ph": "X", "name": format!("[0/1]{name}"), "pid": pid, "tid": core, "ts": ts, "dur": dur, "args": args})
}

/// Four launches in which `vector` waits for a matrix product. The third is slow.
fn trace(vector: &str) -> String {
    let launch = |(ts, us): (u32, u32)| {
        let name = format!(" sk_7_layer_start_MatMul_end_{vector}");
        [
            event("MatMul", 0, (ts, us), 7, Some(0)),
            event(&name, 0, (ts, us + 15), 7, None),
            event(vector, 25, (ts + us + 5, 10), 7, Some(1)),
            event(&name, 25, (ts, us + 15), 7, None),
        ]
    };
    json!([(1000, 20), (2000, 20), (3000, 65), (4000, 22)].map(launch).concat()).to_string()
}

fn run(trace: &str, words: &[&str], env: &[(&str, &str)]) -> Output {
    let mut command = cargo_bin_cmd!("skprof");
    command.env_clear().envs(env.iter().copied()).env("COLUMNS", "90");
    command.args(words).arg("-").write_stdin(trace).output().unwrap()
}

fn text(trace: &str, words: &[&str]) -> String {
    let output = run(trace, words, &[]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn one_screen_answers_in_order() {
    insta::assert_snapshot!(text(&trace("Norm"), &["summary"]), @r"
    1 rank: 16 records, 4 launches of 1 superkernel
    Complete: no sign of loss, and no partial launch
    Model 48_1: 4 steps of 1 launch; period p50 1.00 ms, p90 1.04 ms, p99 1.04 ms, max 1.04 ms
      step time p50 36.0 us; mean 46.8 us compute + 0 ns communication + 0 ns unseen

    Where the mean period of model 48_1 goes
       share     time  launches      p50      p99      max  id        part
        5.1%  50.7 us         4  36.0 us  78.7 us  80.0 us  80855a80  MatMul+Norm
       94.9%   950 us                                                 between steps
      100.0%  1.00 ms                                                 in all, over 3 steps

    Slowest steps, against their model's median
      +45.0 us  Step 3: MatMul grew by 44.0 us in superkernel 7

    Slowest launches, against their own median
        excess     time   median  step  launch          what grew most
      +44.0 us  80.0 us  36.0 us     3  r0.sk7@2000000  MatMul
      +1.00 us  37.0 us  36.0 us     4  r0.sk7@3000000  MatMul

    Findings, with their stake in the mean step
      11.0 us  Launch r0.sk7@2000000 is an outlier
               It took 80.0 us in step 3, against a median of 36.0 us; MatMul grew by 44.0 us
               Try: See what ran beside it: `skprof export INPUT --format perfetto --launch
                    r0.sk7@2000000 -o slow.pftrace`. Risk: none.
      5.00 us  Long wait before Norm
               In superkernel 7 nothing runs for 5.00 us before node 1, 13.9% of the launch
               Try: Learn what it waits for: record with `skprof record`, or with
                    `ASCEND_OP_COMPILE_SAVE_KERNEL_META=1`. If it is another stream, no option
                    cures it. Risk: none but a slower start.
      No advice has been tried on an NPU: judge each change with `skprof diff`.

    Drill down with --step N, --critical-path, --family ID, --superkernel N, --launch ID or
    --top N.
    ");
}

#[test]
fn the_slowest_launchs_id_opens_its_timeline() {
    let summary: Value =
        serde_json::from_str(&text(&trace("Norm"), &["summary", "--json"])).unwrap();
    let id = summary["slowest"][0]["launch"].as_str().unwrap();
    insta::assert_snapshot!(text(&trace("Norm"), &["summary", "--launch", id]), @r"
    Launch r0.sk7@2000000: sk_7_layer MatMul..Norm
    Step 3 of model 48_1: 80.0 us, against a median of 36.0 us; 0 ns of overlap, 0 ns after
    the last node

    Nodes
      node    start     time   median     wait  overlap  blocks  imbalance  straggler  operator
         0     0 ns  65.0 us  21.0 us     0 ns     0 ns      1C       1.00          0  MatMul
         1  70.0 us  10.0 us  10.0 us  5.00 us     0 ns      1V       1.00         25  Norm

    Timeline  # running, . waiting
                      0                                              80.0 us
      MatMul  Cube    |##########################################          |
      Norm    Vector  |                                          ....######|
    ");
}

#[test]
fn a_step_is_shown_part_by_part_with_its_path_and_a_prediction() {
    let from = |heading: &str, flags: &[&str]| {
        let text = text(&trace("Norm"), &[&["summary"], flags].concat());
        text[text.find(heading).unwrap()..].split("\n\n").next().unwrap().to_owned()
    };
    insta::assert_snapshot!(from("Step 3, against", &["--step", "3"]), @r"
    Step 3, against the typical step
        growth     time  typical  launch          part
      +1.00 us   965 us   964 us                  between steps
      +44.0 us  80.0 us  36.0 us  r0.sk7@2000000  MatMul+Norm, most in MatMul
      +45.0 us  1.04 ms  1.00 ms                  the period
    ");
    insta::assert_snapshot!(from("Critical path", &["--critical-path"]), @r"
    Critical path of model 48_1, in the mean period
       share     time  part
       94.9%   950 us  between steps
        3.6%  35.7 us  MatMul
        1.0%  10.0 us  Norm
        0.5%  5.00 us  wait for MatMul
      100.0%  1.00 ms  in all
      From 3 steps, ordered by streams and times alone; `skprof record` keeps the true order.
    ");
    insta::assert_snapshot!(from("Model 48_1 with", &["--what-if", "norm=-50%"]), @r"
    Model 48_1 with norm -50.0%  predicted
      The mean period would go from 1.00 ms to 996 us: -5.00 us (-0.5%).
      From 3 steps, ordered by streams and times alone; `skprof record` keeps the true order.
    ");
}

#[test]
fn the_first_screen_is_one_screen() {
    let folder = tempfile::tempdir().unwrap();
    let truth = Job { plant: Some(Plant::SlowRank), ..Job::seeded(1) }.run();
    for rank in RankRecording::all(&truth, Detail::Queues) {
        rank.write_capture(folder.path()).unwrap();
    }
    let lines = |flags: &[&str]| {
        let mut command = cargo_bin_cmd!("skprof");
        let output = command.env_clear().arg("summary").arg(folder.path()).args(flags).output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(text.contains("each model of one network") && text.contains("is slow"), "{text}");
        text.lines().count()
    };
    assert!(lines(&[]) <= 50 && lines(&["--top", "8"]) > 50);
}

#[test]
fn mistakes_in_flags_are_usage_errors_that_say_so() {
    for (flags, message) in [
        (["--launch", "r0.sk7@5"], "there is no launch r0.sk7@5"),
        (["--launch", "7"], "a launch id looks like"),
        (["--rank", "3"], "there is rank 0 on device 0"),
        (["--what-if", "Norm=20"], "looks like MatMulV3=-20%"),
        (["--what-if", "Nrom=-20%"], "no whole step has a time for the operator Nrom"),
        (["--time", "1..2"], "`1` is not a time"),
    ] {
        let output = run(&trace("Norm"), &["summary", flags[0], flags[1]], &[]);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && said.contains(message), "{said}");
    }
    assert!(text(&trace("Norm"), &["summary", "--name", "x"]).contains("No launch passes"));
}

#[test]
fn names_stay_text_and_colour_follows_the_environment() {
    let trace = trace("\x1b[2J\u{9b}\r\u{202e}</script>");
    let force = ("CLICOLOR_FORCE", "1");
    for flags in [&["--by", "operator"], &["--sk", "7"], &["--launch", "r0.sk7@0"]] {
        let screen = |env| {
            String::from_utf8(run(&trace, &["summary", flags[0], flags[1]], env).stdout).unwrap()
        };
        let (coloured, plain) =
            (screen(&[force][..]), text(&trace, &["summary", flags[0], flags[1]]));
        assert!(coloured.contains("\x1b[1m") && !coloured.contains("\x1b[2J"));
        assert!(
            plain.contains(r"\u{1b}[2J") && !plain.contains(['\x1b', '\u{9b}', '\r', '\u{202e}'])
        );
    }
    assert!(!run(&trace, &["summary"], &[force, ("NO_COLOR", "1")]).stdout.contains(&0x1b));
    assert_eq!(text(&trace, &["report", "-o", "-"]).matches("</script").count(), 3);
}

#[test]
fn a_report_of_many_long_names_stays_small_and_says_what_it_left_out() {
    let launch = |sk: u32| {
        let mut random = fastrand::Rng::with_seed(sk.into());
        let name: String =
            (0..900).map(|at| if at % 9 == 0 { '<' } else { random.alphanumeric() }).collect();
        [event(&name, 0, (sk * 10, 5), sk, Some(0)), event(&name, 0, (sk * 10, 6), sk, None)]
    };
    let page = text(
        &json!((1..=1100).flat_map(launch).collect::<Vec<_>>()).to_string(),
        &["report", "-o", "-"],
    );
    assert!(page.len() <= 5_000_000, "{}", page.len());
    assert!(page.contains(" of 1,100 families"));
}
