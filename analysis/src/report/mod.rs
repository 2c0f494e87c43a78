//! The HTML report: a summary, a few chosen launches, and the page that draws them.

mod page;
mod sample;
mod series;

pub use page::Page;
pub use sample::{Plan, Samples};
