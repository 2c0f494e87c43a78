//! The options that a model was compiled with.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

/// The part of either graph file that lists them.
#[derive(Deserialize)]
pub struct CompilerOptions {
    options: BTreeMap<String, Value>,
}

impl CompilerOptions {
    /// Whether a numeric option is other than 0; `None` if it is not listed.
    pub fn is_on(&self, name: &str) -> Option<bool> {
        Some(self.options.get(name)?["value"].as_u64()? != 0)
    }

    /// The same for some bits of a member of `aggressive_opt_strategies`, which the file spells in camel case.
    pub fn is_strategy_on(&self, name: &str, mask: u64) -> Option<bool> {
        Some(self.options.get("aggressive_opt_strategies")?["value"][name].as_u64()? & mask != 0)
    }
}
