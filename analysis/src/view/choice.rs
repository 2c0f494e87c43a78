//! What the page has chosen to look at. Whatever it leaves unsaid is as on the command line.
//!
//! ```text
//! edition=7 & run=1 & snapshot=ID & base=0 & f.rank=0,4-7 & f.name= & q={"launch":"..."}
//! ```
//!
//! Runs go by their place among those that were given, so that no request can name a file.

use serde_json::Value;

use super::{ViewOptions, bad_question};
use crate::error::Failure;
use crate::{Filter, arguments};

/// A filter's conditions are tried on every launch, or on every name.
const MOST_ITEMS: usize = 512;

#[derive(Clone)]
pub struct Choice {
    /// The edition that the page has drawn, so that all its answers fit together.
    pub edition: Option<u64>,
    pub run: usize,
    pub snapshot: Option<String>,
    pub base: Option<usize>,
    pub filter: Filter,
}

impl Choice {
    /// That of the command line.
    pub fn first(options: &ViewOptions) -> Self {
        Self {
            edition: None,
            run: 0,
            snapshot: None,
            base: options.base,
            filter: options.filter.clone(),
        }
    }
}

/// The choice in a query, and the parameters of its question.
pub fn parse(
    query: &[(String, String)],
    options: &ViewOptions,
) -> Result<(Choice, Value), Failure> {
    let mut choice = Choice::first(options);
    let mut parameters = Value::Object(Default::default());
    let run = |text: &str| {
        let at = text.parse().ok().filter(|&at| at < options.runs.len());
        at.ok_or_else(|| bad_question("that run was not given to this `skprof view`"))
    };
    for (key, text) in query {
        match (&**key, key.strip_prefix("f.")) {
            ("edition", _) => {
                let unreadable = |_| bad_question("the edition is no number");
                choice.edition = Some(text.parse().map_err(unreadable)?);
            }
            ("run", _) => choice.run = run(text)?,
            ("base", _) => choice.base = (!text.is_empty()).then(|| run(text)).transpose()?,
            ("snapshot", _) => choice.snapshot = Some(text.clone()).filter(|it| !it.is_empty()),
            ("q", _) => {
                let unreadable = |error| bad_question(format!("the question is no JSON: {error}"));
                parameters = serde_json::from_str(text).map_err(unreadable)?;
            }
            (_, Some(name)) => replace(&mut choice.filter, name, text)?,
            (_, None) => return Err(bad_question(format!("there is no setting {key}"))),
        }
    }
    Ok((choice, parameters))
}

/// Gives one of a filter's conditions a list with commas, or nothing.
fn replace(filter: &mut Filter, name: &str, text: &str) -> Result<(), Failure> {
    match name {
        "device" => filter.devices.clear(),
        "rank" => filter.ranks.clear(),
        "model" => filter.models.clear(),
        "superkernel" => filter.superkernels.clear(),
        "family" => filter.families.clear(),
        "name" => filter.names.clear(),
        "step" => filter.steps.clear(),
        "window" => filter.windows.clear(),
        "time" => filter.time_ns = None,
        _ => return Err(bad_question(format!("there is no filter {name}"))),
    }
    let items: Vec<_> = text.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
    if items.len() > MOST_ITEMS {
        return Err(bad_question(format!("the filter {name} has over {MOST_ITEMS} items")));
    }
    Ok(items.into_iter().try_for_each(|item| arguments::add_to_filter(filter, name, item))?)
}
