//! `skprof check`, with the stand-ins for an NPU.

use super::*;

fn check(scratch: &Scratch, flags: &str, words: &str) -> Ran {
    let mut command = on_stand_ins(scratch, &SERVER, "");
    command.arg("check").args(flags.split_whitespace()).arg("--").arg(&*SERVER);
    command.args(words.split_whitespace()).output().unwrap().into()
}

#[test]
fn a_healthy_server_passes_and_the_result_is_kept_without_its_names() {
    let scratch = Scratch::new();
    let ran = check(&scratch, "--for 2s", "--forever --pause 0.02 --layers 1").ok();
    let result = std::fs::read_to_string(scratch.path("skprof-check/check.txt")).unwrap();
    assert!(result == ran.stdout && !result.contains("MatMul"), "{result}");
    ran.says("window after window has records of cores 0-")
        .says("every process closed its files")
        .says("the trigger saved a snapshot")
        .says("No problem was found");

    let again = check(&scratch, "", "--forever").says("it is not empty");
    assert_eq!(again.code, Some(1));
}

#[test]
fn a_command_that_ends_or_fuses_nothing_is_a_problem() {
    let ended = check(&Scratch::new(), "", "--steps 1").says("the command ended early");
    let unfused = check(&Scratch::new(), "--timeout 1s", "--forever --pause 0.02 --no-fusion");
    assert_eq!(
        [ended.code, unfused.says("0 of 0 windows had records").says("too few records came").code],
        [Some(3); 2]
    );
}
