//! A rank that is there and was not read. It makes every result incomplete.

use skprof_formats::data::{FileError, Rank};

use super::candidate::number_after;
use super::profiler::ProfileFolder;
use crate::{Warning, WarningKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnreadCause {
    /// The profiler's raw data is there, and no table yet.
    NotParsed,
    /// Its files are damaged or missing.
    Unreadable,
    /// Its process recorded nothing, though it had superkernels.
    NotSetUp,
    /// Its process keeps its records in memory, and has not saved those that are read.
    NoSnapshot,
}

#[derive(Clone, Debug)]
pub struct Unread {
    /// Its number, once ranks are assigned.
    pub rank: Rank,
    /// The rank that its files or its path state.
    pub stated: Option<Rank>,
    pub device: Option<i32>,
    pub profile: Option<ProfileFolder>,
    pub cause: UnreadCause,
    /// What the user would be told if it were the only rank.
    pub error: FileError,
}

impl Unread {
    pub fn new(cause: UnreadCause, error: FileError) -> Self {
        let stated = number_after("rank", &error.path.to_string_lossy()).map(Rank);
        Self { rank: Rank::default(), stated, device: None, profile: None, cause, error }
    }

    /// The same, if it lies in a folder of the profiler.
    pub fn within(self, profile: Option<&ProfileFolder>) -> Self {
        let stated = profile.and_then(|profile| profile.rank).or(self.stated);
        Self { stated, profile: profile.cloned(), ..self }
    }
}

/// One warning for each run of ranks with the same cause and remedy.
pub fn warnings(unread: &[Unread]) -> impl Iterator<Item = Warning> {
    let are_alike =
        |a: &Unread, b: &Unread| a.error.cause == b.error.cause && a.error.remedy == b.error.remedy;
    unread.chunk_by(are_alike).map(|alike| {
        let FileError { path, cause, remedy } = &alike[0].error;
        let ranks = skprof_formats::units::runs(alike.iter().map(|it| it.rank.0));
        let who = if alike.len() == 1 {
            format!("rank {ranks} is")
        } else {
            format!("ranks {ranks} are")
        };
        Warning::about(WarningKind::Input, path, format!("{who} left out: {cause}; {remedy}"))
    })
}
