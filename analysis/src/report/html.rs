//! Puts the template, the styles and the scripts in one text.
//!
//! The scripts are modules as they stand in `page/`. An import map gives each its name, as in
//! `skprof/base/ask.js`, and holds its text.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use include_dir::{Dir, File, include_dir};
use serde_json::{Value, json};

static PAGE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/report/page");
const TEMPLATE: &str = include_str!("page/template.html");
/// The folder of what only `skprof view` needs.
const SERVED: &str = "served";

/// The page of `skprof view`, which asks its server for every answer.
pub fn served_html() -> String {
    fill(&files_in(&PAGE), "served/main.js", "'self'", "null")
}

/// A page that has its answers in `data`, and may make no request.
pub fn with_data(data: &Value) -> String {
    let mut files = files_in(&PAGE);
    files.retain(|file| !file.path().starts_with(SERVED));
    fill(&files, "file.js", "'none'", &embedded(data))
}

/// JSON without `<`, which can neither end its element nor open a comment.
pub fn embedded(data: &Value) -> String {
    data.to_string().replace('<', "\\u003c")
}

/// In order of path, so that the styles of `base` come first.
fn files_in<'a>(folder: &Dir<'a>) -> Vec<&'a File<'a>> {
    let mut files = Vec::from_iter(folder.files().chain(folder.dirs().flat_map(files_in)));
    files.sort_by_key(|file| file.path());
    files
}

fn fill(files: &[&File<'_>], entry: &str, connections: &str, data: &str) -> String {
    let of_type = |extension: &'static str| {
        files.iter().filter(move |file| file.path().extension().is_some_and(|it| it == extension))
    };
    let style: String = of_type("css").filter_map(|file| file.contents_utf8()).collect();
    let imports: BTreeMap<_, _> = of_type("js").map(|file| import(file)).collect();
    // The data goes in last, so that nothing in it is taken for a placeholder.
    TEMPLATE
        .replacen("/*CONNECT*/", connections, 1)
        .replacen("/*ENTRY*/", entry, 1)
        .replacen("/*STYLE*/", &style, 1)
        .replacen("/*MODULES*/", &json!({ "imports": imports }).to_string(), 1)
        .replacen("/*DATA*/", data, 1)
}

/// A module's name, and an address that holds it. Stack traces show the name.
fn import(file: &File<'_>) -> (String, String) {
    let name = format!("skprof/{}", file.path().display());
    let source = [file.contents(), format!("\n//# sourceURL={name}").as_bytes()].concat();
    (name, format!("data:text/javascript;charset=utf-8;base64,{}", BASE64_STANDARD.encode(source)))
}
