//! Runs the fuzzer's seeds and past findings. The targets assert what must hold.

#[path = "../fuzz/src/targets.rs"]
mod targets;

#[test]
fn every_stored_input_is_handled() {
    for (parser, target) in targets::TARGETS {
        let folder = format!("{}/fuzz/inputs/{parser}", env!("CARGO_MANIFEST_DIR"));
        let inputs = std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
        assert!(inputs.map(|bytes| target(&bytes)).count() > 0, "{parser} has no input");
    }
}
