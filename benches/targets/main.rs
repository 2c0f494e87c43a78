//! Every speed and size target, measured on whole processes and printed beside its target.
//!
//! ```sh
//! cargo bench --bench targets                # all, in about half an hour
//! cargo bench --bench targets -- drain live  # or some sections
//! ```

mod answers;
mod arrow;
mod commands;
#[path = "../../tests/support/host.rs"]
mod host;
mod measure;
mod package;
mod preload;
mod python_recording;
mod recorder;
mod roles;
mod view;
#[path = "../../tests/support/viewer.rs"]
mod viewer;

use std::path::Path;

type Section = fn(&Path);

const SECTIONS: [(&str, Section); 14] = [
    ("drain", recorder::drain),
    ("calls", recorder::calls),
    ("preload", preload::costs),
    ("ranges", python_recording::costs),
    ("live", recorder::live),
    ("flight", recorder::flight),
    ("read", commands::read),
    ("answers", answers::of_a_minute),
    ("ranks", answers::of_many_ranks),
    ("view", view::of_a_minute),
    ("view-ranks", view::of_many_ranks),
    ("scale", answers::of_ten_minutes),
    ("tables", commands::tables),
    ("arrow", arrow::tables),
];

fn main() {
    if let Ok(role) = std::env::var("ROLE") {
        return println!("{:?}", roles::play(&role));
    }
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, section) in SECTIONS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n{name}");
        section(tempfile::tempdir().unwrap().path());
    }
}
