//! Why something has no counterpart in the other run, and the words for that.

use std::fmt;

/// Why something has no counterpart. It displays as its cause, then its remedy if it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mismatch {
    NoSuchRank,
    /// No model of the other run is like its own, or several are and nothing tells which.
    NoSuchModel,
    /// The other run's model has no superkernel of the family with this name.
    NoSuchFamily(String),
    /// A kernel of the unfused run is nowhere in the fused one.
    Vanished,
    TooManyGraphs,
    OnlyEagerRows,
    SeveralGraphsFit,
    StepTooLong,
    UnknownOperators,
    /// These operators, in words, fit the unfused step in several places.
    SeveralPlacesFit(String),
    /// These operators, in words, are not where they should be in the unfused step.
    NotAtItsPlace(String),
}

impl Mismatch {
    pub fn cause(&self) -> String {
        match self {
            Self::NoSuchRank => "the other run has no such rank".into(),
            Self::NoSuchModel => "no model that ran in the other run is clearly this one".into(),
            Self::NoSuchFamily(family) => format!("the other run has no {family} in this model"),
            Self::Vanished => {
                "it is in no superkernel, and does not run on its own in the fused run".into()
            }
            Self::TooManyGraphs => "the runs have too many graphs to try each pair".into(),
            Self::OnlyEagerRows => {
                "the unfused run has only eager rows (Model ID 4294967295), which are no baseline"
                    .into()
            }
            Self::SeveralGraphsFit => {
                "ambiguous: several graphs of the unfused run fit, and none has its model's id"
                    .into()
            }
            Self::StepTooLong => "a step is too long to match".into(),
            Self::UnknownOperators => {
                "neither its name nor its nodes tell which operators it holds".into()
            }
            Self::SeveralPlacesFit(operators) => {
                format!("ambiguous: {operators} fits the unfused step in more than one way")
            }
            Self::NotAtItsPlace(operators) => {
                format!("the unfused step does not have {operators} at this place")
            }
        }
    }

    pub fn remedy(&self) -> Option<&'static str> {
        match self {
            Self::TooManyGraphs => Some("profile fewer"),
            Self::OnlyEagerRows => Some("profile its graph"),
            Self::StepTooLong => {
                Some("profile with the Model ID and Task ID columns, which mark steps")
            }
            _ => None,
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.remedy() {
            Some(remedy) => write!(f, "{}; {remedy}", self.cause()),
            None => f.write_str(&self.cause()),
        }
    }
}
