//! Link options of `libskprof.so`, and the preload that the command carries inside itself.
//!
//! `cargo install` installs nothing but programs, and stable cargo cannot make a program depend on
//! a shared library. So this script runs cargo again, to build the runtime with `src/preload`.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What the preload is made from.
const PRELOAD_SOURCES: [&str; 13] = [
    "Cargo.toml",
    "Cargo.lock",
    "acl-sys/src",
    "formats",
    "kernel-abi/src",
    "src/lib.rs",
    "src/api",
    "src/capi",
    "src/device",
    "src/error.rs",
    "src/os",
    "src/preload",
    "src/recorder",
];

/// Set for the inner build, which would otherwise be a plain `libskprof.so`.
const IS_PRELOAD: &str = "SKPROF_BUILDING_PRELOAD";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed={IS_PRELOAD}");
    println!("cargo::rustc-check-cfg=cfg(skprof_preload)");
    // Msprof cannot unregister a callback, so `dlclose` must leave our code mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    if env::var_os(IS_PRELOAD).is_some() {
        println!("cargo::rustc-cfg=skprof_preload");
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libskprof_preload.so");
        return;
    }
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libskprof.so.0");
    if env::var_os("CARGO_FEATURE_CLI").is_some() {
        provide_preload();
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// Puts the preload where `src/cli` includes it from.
fn provide_preload() {
    for source in PRELOAD_SOURCES.iter().filter(|source| Path::new(source).exists()) {
        println!("cargo::rerun-if-changed={source}");
    }
    let out_dir = PathBuf::from(variable("OUT_DIR"));
    let (library, failure) = match build_preload(&out_dir) {
        Ok(library) => (library, String::new()),
        // A program that depends on this crate, perhaps from a vendored copy, must still build.
        // `skprof record` then says what is wrong, since cargo may hide these warnings.
        Err(cause) => {
            println!("cargo::warning=`skprof record` will not work; the preload was not built:");
            for line in cause.lines() {
                println!("cargo::warning={line}");
            }
            // A file that does not exist makes the next build try again.
            println!("cargo::rerun-if-changed={}", out_dir.join("never").display());
            (Vec::new(), cause)
        }
    };
    fs::write(out_dir.join("libskprof_preload.so"), library).expect("OUT_DIR must be writable");
    fs::write(out_dir.join("preload_failure.txt"), failure).expect("OUT_DIR must be writable");
}

fn build_preload(out_dir: &Path) -> Result<Vec<u8>, String> {
    let target_dir = match env::var_os("SKPROF_PRELOAD_TARGET_DIR") {
        Some(shared) => PathBuf::from(shared),
        None => out_dir.join("target"),
    };
    let target = variable("TARGET");
    let profile_folder = variable("PROFILE");
    let (profile, strip) = match profile_folder.as_str() {
        "release" => ("release", "symbols"),
        _ => ("dev", "debuginfo"),
    };

    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["rustc", "--quiet", "--locked", "--lib", "--no-default-features"]);
    cargo.args(["--crate-type", "cdylib", "--profile", profile, "--target", &target]);
    cargo.arg("--target-dir").arg(&target_dir);
    cargo.args(["--", "-C", &format!("strip={strip}")]);
    cargo.env(IS_PRELOAD, "1");
    // The outer build holds the lock of its own folder, and may be clippy's.
    cargo.env("CARGO_BUILD_BUILD_DIR", &target_dir);
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");

    let output = cargo.output().map_err(|error| format!("cannot run cargo: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    let built = target_dir.join(target).join(profile_folder).join("libskprof.so");
    fs::read(&built).map_err(|error| format!("cannot read {}: {error}", built.display()))
}
