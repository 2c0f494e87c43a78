//! A change that a user supposes.

use std::str::FromStr;

use serde::Serialize;

use crate::{Error, ErrorKind};

/// The supposition that every run of an operator takes more or less time.
///
/// It is written as in `MatMulV3=-20%`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WhatIf {
    /// The operator, in any case.
    pub operator: String,
    /// What is added to its time, as a share of it: -0.2 for a fifth less. It is -1 at least.
    pub change: f64,
}

impl FromStr for WhatIf {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (operator, change) = text.rsplit_once('=')?;
            let percent = change.trim().strip_suffix('%')?.trim_end();
            let has_sign = percent.starts_with(['+', '-']);
            let change = percent.parse::<f64>().ok().filter(|_| has_sign)? / 100.0;
            Some(Self { operator: operator.trim().into(), change })
        };
        let what_if = parse().ok_or_else(unsound)?;
        what_if.check().map(|()| what_if)
    }
}

impl WhatIf {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_sound = self.change.is_finite() && self.change >= -1.0 && !self.operator.is_empty();
        if is_sound { Ok(()) } else { Err(unsound()) }
    }
}

fn unsound() -> Error {
    Error::new(ErrorKind::Options, "a supposed change looks like MatMulV3=-20% or Cast=+5%")
        .with_remedy("give an operator, a sign, and a percentage of -100 or more")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_needs_an_operator_a_sign_and_a_percentage() {
        let expected = WhatIf { operator: "ops::f<a=1>".into(), change: -0.125 };
        assert_eq!("ops::f<a=1> = -12.5 %".parse::<WhatIf>().unwrap(), expected);
        for text in ["", "Add", "=-5%", "Add=20%", "Add=-20", "Add=-101%", "Add=+inf%", "Add=-nan%"]
        {
            assert!(text.parse::<WhatIf>().is_err(), "{text}");
        }
    }
}
