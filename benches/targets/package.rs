//! The Python package, optimised, in a folder to import it from.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn stage(folder: &Path) {
    let words = "build --quiet --release -p skprof-python-reading -p skprof-python-recording";
    let built = Command::new(env!("CARGO")).current_dir(ROOT).args(words.split(' ')).status();
    assert!(built.unwrap().success());

    let package = folder.join("skprof");
    fs::create_dir(&package).unwrap();
    for source in Path::new(ROOT).join("python/skprof").read_dir().unwrap().map(Result::unwrap) {
        symlink(source.path(), package.join(source.file_name())).unwrap();
    }
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    for module in ["reading", "recording"] {
        let library = target.join(format!("release/libskprof_{module}.so"));
        symlink(library, package.join(format!("_{module}.abi3.so"))).unwrap();
    }
}
