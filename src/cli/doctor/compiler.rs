//! Which way CANN's graph compiler can be recorded, if any.

use std::env;

use super::findings::Findings;
use super::library::LibraryFile;
use crate::cli::record::{STOCK_SWITCH, install_preload};

const COMPILER: &str = "libascendsk.so";
const RUNTIME: &str = "libacl_rt.so";
const UPGRADE: &str = "use CANN 9.1.0 or later, and not a beta of 9.1.0";

/// The compiler's calls through which the preload records.
const INTERPOSED: [&str; 3] = ["aclmdlRIGetId", "aclrtBinaryGetFunction", "aclmdlRITaskSetParams"];
/// Without it the preload cannot tell a superkernel from another kernel.
const NAMING: &str = "aclrtGetFunctionName";
/// The rest of the graph API, from which the preload learns streams, shapes and order.
const DESCRIBING: [&str; 10] = [
    "aclmdlRIGetStreams",
    "aclmdlRIGetTasksByStream",
    "aclrtStreamGetId",
    "aclmdlRITaskGetType",
    "aclmdlRITaskGetSeqId",
    "aclmdlRITaskGetParams",
    "aclmdlRITaskDisable",
    "aclmdlRIUpdate",
    "aclrtFunctionGetBinary",
    "aclmdlRIDestroyRegisterCallback",
];

/// The kind of graph compiler that is installed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    /// As CANN ships it, so it needs the preload.
    Stock,
    /// It calls skprof itself.
    Linked,
    /// None was found, or it cannot be read.
    Absent,
}

/// Finds the compiler, and checks what recording it takes.
pub fn check(findings: &mut Findings) -> Compiler {
    let compiler = match LibraryFile::find(COMPILER) {
        Some(Ok(file)) if links_skprof(&file) => {
            findings.ok(format!("{} links skprof", file.path.display()));
            Compiler::Linked
        }
        Some(Ok(file)) => {
            check_stock(&file, findings);
            check_graph_api(findings);
            Compiler::Stock
        }
        Some(Err(error)) => {
            findings.problem(error);
            Compiler::Absent
        }
        None => {
            findings.note(format!(
                "{COMPILER} is not in LD_LIBRARY_PATH, the system's library folders or \
                 $ASCEND_HOME_PATH/lib64; if CANN has it, source CANN's set_env.sh"
            ));
            Compiler::Absent
        }
    };
    if compiler != Compiler::Linked {
        match install_preload() {
            Ok(path) => findings.ok(format!("the preload is at {}", path.display())),
            Err(error) if compiler == Compiler::Stock => findings.problem(error),
            Err(error) => findings.note(error),
        }
    }
    check_variables(compiler, findings);
    compiler
}

/// A static copy that was stripped has no symbols, but still has the names of the settings.
fn links_skprof(compiler: &LibraryFile) -> bool {
    compiler.imports("skprof_init") || compiler.holds("SKPROF_BUFFER")
}

fn check_stock(compiler: &LibraryFile, findings: &mut Findings) {
    let path = compiler.path.display();
    findings.ok(format!("{path} is a stock compiler, which does not link skprof"));
    let missing: Vec<_> = INTERPOSED.into_iter().filter(|name| !compiler.imports(name)).collect();
    if missing.is_empty() {
        findings.ok(format!("it imports {}", INTERPOSED.join(", ")));
    } else {
        findings.problem(format!(
            "{path} does not import {}, so it cannot be recorded; {UPGRADE}",
            missing.join(", ")
        ));
    }
    if compiler.holds("_dump_profiling") {
        findings.ok("it has recording entries (_dump_profiling)");
    } else {
        findings.problem(format!("{path} has no recording entries (_dump_profiling); {UPGRADE}"));
    }
}

fn check_graph_api(findings: &mut Findings) {
    let runtime = match LibraryFile::find(RUNTIME) {
        Some(Ok(runtime)) => runtime,
        Some(Err(error)) => return findings.problem(error),
        None => {
            return findings.problem(format!(
                "there is no {RUNTIME}, which `skprof record` needs; source CANN's set_env.sh"
            ));
        }
    };
    let path = runtime.path.display();
    let is_missing = |name: &&str| !runtime.exports(name);
    let needed: Vec<_> = INTERPOSED.into_iter().chain([NAMING]).filter(is_missing).collect();
    let wanted: Vec<_> = DESCRIBING.into_iter().filter(is_missing).collect();
    if needed.is_empty() && wanted.is_empty() {
        findings.ok(format!("{path} has the graph functions that `skprof record` uses"));
    }
    if !needed.is_empty() {
        findings.problem(format!("{path} has no {}; {UPGRADE}", needed.join(", ")));
    }
    if !wanted.is_empty() {
        findings.note(format!(
            "{path} has no {}, so streams, shapes, scope names or order may be missing; {UPGRADE}",
            wanted.join(", ")
        ));
    }
}

fn check_variables(compiler: Compiler, findings: &mut Findings) {
    let value = |name| env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned());
    if value("SK_CONSTANT").is_some_and(|value| value == "1") {
        findings.problem("SK_CONSTANT=1 gives superkernels entries that never record; unset it");
    }
    if compiler == Compiler::Stock && value(STOCK_SWITCH).is_some_and(|value| value != "0") {
        findings.note(format!(
            "{STOCK_SWITCH} is set, which starts CANN's own recorder and not skprof; \
             `skprof record` takes it as the slot size and removes it"
        ));
    }
}
