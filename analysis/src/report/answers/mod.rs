//! The kinds of question that the page asks. `page/answers.d.ts` has the shapes of the answers.

mod filter;
pub mod inside;
pub mod lanes;
pub mod overview;
pub mod rows;
pub mod targets;
pub mod verdict;

use std::borrow::Cow;

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skprof_formats::data::printable;

pub use self::filter::flag_values;
use super::catalog::Catalog;
use super::html;
use super::periods::{Column, Periods};
use super::survey::Survey;
use crate::error::Failure;
use crate::view::Subject;
use crate::{Error, ErrorKind, Observer, Rank};

/// With the little that is added afterwards, an answer stays under 1 MB.
const MOST_BYTES: usize = 980_000;
/// The most characters of a text: the first of these with which the answer fits.
const MOST_CHARS: [usize; 3] = [1024, 160, 24];

#[derive(Deserialize)]
struct OfRank {
    rank: Rank,
}

#[derive(Deserialize)]
struct OfModel {
    /// Its place in the overview's list.
    model: usize,
}

/// Answers one question.
pub fn answer(subject: &Subject, kind: &str, parameters: Value) -> Result<Value, Failure> {
    Ok(match kind {
        "overview" => overview::overview(subject)?,
        "periods" => fit(periods(subject, read(parameters)?)?),
        "series" => fit(&Survey::of(subject, read::<OfRank>(parameters)?.rank)?.series),
        "rows" => fit(rows::page(subject, read(parameters)?)?),
        "superkernel" => fit(inside::superkernel(subject, read(parameters)?)?),
        "chart" => fit(inside::chart(subject, read(parameters)?)?),
        "launch" => fit(inside::launch(subject, read(parameters)?)?),
        "lanes" => fit(lanes::outline(subject)?),
        "lanes-view" => fit(crate::lanes::view(&*subject.atlas(&())?, read(parameters)?)?),
        "lanes-step" => fit(crate::lanes::step(&*subject.atlas(&())?, read(parameters)?)?),
        "lanes-path" => fit(crate::lanes::path(&*subject.atlas(&())?, read(parameters)?)?),
        _ => return Err(unknown(format_args!("question `{kind}`")).into()),
    })
}

/// Does all the reading that the page's first questions need.
pub fn warm(subject: &Subject, observer: &dyn Observer) -> Result<(), Failure> {
    subject.summary(observer)?;
    subject.comparison(observer)?;
    verdict::Alike::of(subject)?;
    let ranks = Catalog::of(subject)?.leading_ranks();
    ranks.par_iter().with_max_len(1).try_for_each(|&rank| Survey::of(subject, rank).map(drop))
}

fn periods(subject: &Subject, OfModel { model }: OfModel) -> Result<Vec<Column>, Failure> {
    let catalog = Catalog::of(subject)?;
    let models = overview::leading_models(&catalog.summary);
    let model = models.get(model).ok_or_else(|| unknown(format_args!("model number {model}")))?;
    let mut all = Periods::default();
    for rank in catalog.leading_ranks() {
        if let Some(periods) = Survey::of(subject, rank)?.periods.get(&model.model) {
            all.merge(periods);
        }
    }
    Ok(all.columns())
}

fn read<P: DeserializeOwned>(parameters: Value) -> Result<P, Error> {
    serde_json::from_value(parameters)
        .map_err(|error| Error::new(ErrorKind::Options, format!("bad parameters: {error}")))
}

fn unknown(what: std::fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::Options, format!("there is no {what}"))
}

/// An answer as the page gets it. Its lists have bounds of their own, and here its texts get theirs.
pub fn fit(answer: impl Serialize) -> Value {
    let mut value = serde_json::to_value(answer).expect("an answer's keys are texts");
    for most in MOST_CHARS {
        let bound_bytes = clip_texts(&mut value, most);
        if bound_bytes <= MOST_BYTES || html::embedded(&value).len() <= MOST_BYTES {
            break;
        }
    }
    value
}

/// Shortens every text, and defuses characters that would hide or reorder what is around them.
///
/// Returns the most that the value can weigh, which spares most answers being written out twice.
fn clip_texts(value: &mut Value, most: usize) -> usize {
    /// The longest number, with the punctuation of a field.
    const SCALAR_BYTES: usize = 28;
    const ESCAPE_BYTES: usize = 6;
    SCALAR_BYTES
        + match value {
            Value::String(text) => {
                if let Some((at, _)) = text.char_indices().nth(most) {
                    text.replace_range(at.., "…");
                }
                if let Cow::Owned(safe) = printable(text) {
                    *text = safe;
                }
                ESCAPE_BYTES * text.len()
            }
            Value::Array(items) => items.iter_mut().map(|item| clip_texts(item, most)).sum(),
            Value::Object(fields) => {
                fields.iter_mut().map(|(key, item)| key.len() + clip_texts(item, most)).sum()
            }
            _ => 0,
        }
}

/// The fields of both. Those of `more` replace any of the same name.
fn joined(row: impl Serialize, more: Value) -> Value {
    let mut value = serde_json::to_value(row).expect("a row's keys are texts");
    if let (Value::Object(fields), Value::Object(more)) = (&mut value, more) {
        fields.extend(more);
    }
    value
}
