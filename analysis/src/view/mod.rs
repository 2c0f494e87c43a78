//! The state behind `skprof view`.

mod subject;

pub use self::subject::Subject;
