//! Gives each state of the source a number, so that an index is read only by the code that wrote it.
//!
//! An index holds conclusions, and any change to the analysis may change those.

use std::error::Error;
use std::fs;

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    let mut checksum = crc32fast::Hasher::new();
    for folder in ["src", "../formats/src"] {
        println!("cargo::rerun-if-changed={folder}");
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                checksum.update(&fs::read(path)?);
            }
        }
    }
    println!("cargo::rustc-env=SKPROF_SOURCE_CHECKSUM={:08x}", checksum.finalize());
    Ok(())
}
