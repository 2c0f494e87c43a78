//! What a file is, judged by its first bytes.

use std::io::{self, Read};

use memchr::memmem;

use super::content::{self, refusal};

/// How much of a file is looked at.
pub const HEAD_BYTES: u64 = 64 << 10;

/// What [`describe_json`] calls a trace of superkernels.
pub const TRACE: &str = "a superkernel trace";

/// What it calls a timeline or other JSON of CANN's profiler.
pub const PROFILER_FILE: &str = "one of the profiler's files that hold no table of kernels";

/// The start of a file's text, as UTF-8.
pub fn text_of(head: &[u8]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    content::text(head).read_to_end(&mut text)?;
    Ok(text)
}

pub fn is_json(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    let second = text.get(1..).and_then(|rest| rest.trim_ascii_start().first());
    matches!(
        (text.first(), second),
        (Some(b'['), None | Some(b'{' | b']')) | (Some(b'{'), None | Some(b'"' | b'}'))
    )
}

/// What JSON that starts with `text` seems to be.
pub fn describe_json(text: &[u8]) -> &'static str {
    let has = |word: &str| memmem::find(text, format!("\"{word}\"").as_bytes()).is_some();
    if has("skId") && has("ph") && (has("AIC") || has("AIV")) {
        TRACE
    } else if has("ph") && has("origin_ns") {
        "a timeline that `skprof export` wrote for a viewer"
    } else if has("ph") && (has("Ascend Hardware") || has("Task Type")) {
        PROFILER_FILE
    } else if has("ph") || has("traceEvents") {
        "another tool's trace, with no superkernel events on AIC or AIV cores"
    } else if has("core_size") {
        "an sk_meta.json, which holds names and no records"
    } else if has("taskQueues") {
        "the compiler's sk_task_queue.json, which holds no times"
    } else if has("ctrl_deps") || has("schema") && has("nodes") {
        "a Chakra execution trace"
    } else if has("total_ns") || has("verdict") {
        "a result that skprof printed"
    } else {
        "JSON with no trace events"
    }
}

/// The format that a magic number announces.
fn announced(head: &[u8]) -> Option<&'static str> {
    const MAGICS: [(usize, &[u8], &str); 11] = [
        (0, b"PK\x03\x04", "a zip archive or a spreadsheet's workbook"),
        (0, b"\xD0\xCF\x11\xE0", "a spreadsheet's workbook"),
        (0, b"\x28\xB5\x2F\xFD", "compressed with zstd, where only gzip is read"),
        (0, b"\xFD7zXZ", "compressed with xz, where only gzip is read"),
        (0, b"BZh", "compressed with bzip2, where only gzip is read"),
        (0, b"\x1F\x8B", "gzipped twice"),
        (257, b"ustar", "a tar archive, which must be unpacked first"),
        (0, b"PAR1", "a Parquet table"),
        (0, b"\x7FELF", "a program or a library"),
        (0, b"\x89PNG", "a picture"),
        (0, b"version https://git-lfs", "a Git LFS pointer in place of the file"),
    ];
    let starts = |at: usize, magic| head.get(at..).is_some_and(|rest| rest.starts_with(magic));
    MAGICS.iter().find(|(at, magic, _)| starts(*at, magic)).map(|&(.., what)| what)
}

/// Whether these are the start of an archive, or of any other format that we can name.
pub fn is_announced(head: &[u8]) -> bool {
    announced(head).is_some()
}

/// Whether these are binary data of no format that we can name.
pub fn is_raw(head: &[u8]) -> bool {
    !is_announced(head) && head.iter().any(|&byte| byte < b'\t')
}

/// What a file that starts with `head`, and is no input, seems to be.
pub fn describe(head: &[u8]) -> &'static str {
    let text = head.trim_ascii_start();
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    if let Some(what) = announced(head) {
        what
    } else if text.is_empty() {
        "blank"
    } else if head.iter().all(|&byte| byte == 0) {
        "filled with zeros"
    } else if is_raw(head) {
        if head[0] == b'\n' { "a Perfetto trace or other protobuf" } else { "binary data" }
    } else if text.starts_with(b"<") {
        "HTML or XML"
    } else if is_json(text) {
        describe_json(text)
    } else if first_line.iter().filter(|byte| b",;\t".contains(byte)).count() >= 2 {
        "a table without the profiler's columns for name, start time and duration"
    } else {
        "plain text or a log"
    }
}

/// Refuses a file that `seems` to be something else.
pub fn foreign(seems: &str) -> io::Error {
    refusal(
        format!("it seems to be {seems}"),
        "give a capture, a trace JSON, a GM dump, the profiler's CSV or database, or a folder of them",
    )
}
