//! Layers repeat, so what is said of many superkernels of a family is said once.
//!
//! This is for the `skprof` command and the page, and no part of the library's promise.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::{ComparedRow, Comparison, NodeChange, NodeId};

/// Rows that say the same of one part of one family.
#[doc(hidden)]
pub struct AlikeChanges<'a> {
    /// The first of them.
    pub first: &'a ComparedRow,
    /// The part's node, unless it is the tail.
    pub node: Option<NodeId>,
    /// The part in words.
    pub part: String,
    pub rows: u64,
    /// The sum of the part's changes, and of its times in the base run.
    pub change_ns: i64,
    pub base_ns: u64,
}

impl ComparedRow {
    /// The nodes that changed, if the whole launch did not.
    pub(crate) fn hidden_nodes(&self) -> impl Iterator<Item = &NodeChange> {
        let is_quiet = !self.change.verdict.is_change();
        self.nodes.iter().filter(move |node| is_quiet && node.change.verdict.is_change())
    }
}

impl Comparison {
    /// What explains the rows that changed, the largest in all first.
    #[doc(hidden)]
    pub fn alike_causes(&self) -> Vec<AlikeChanges<'_>> {
        grouped(self.rows.iter().filter_map(|row| {
            let cause = row.cause.as_ref()?;
            Some(AlikeChanges {
                first: row,
                node: cause.node,
                part: cause.part(),
                rows: 1,
                change_ns: cause.change_ns,
                base_ns: cause.base_ns,
            })
        }))
    }

    /// The nodes that changed where the whole launch did not, the largest in all first.
    #[doc(hidden)]
    pub fn alike_hidden_nodes(&self) -> Vec<AlikeChanges<'_>> {
        grouped(self.rows.iter().flat_map(|row| {
            row.hidden_nodes().map(move |node| AlikeChanges {
                first: row,
                node: Some(node.id),
                part: format!("node {} {}", node.id, node.operator),
                rows: 1,
                change_ns: node.change.change_ns,
                base_ns: node.change.base.p50_ns.unwrap_or(0),
            })
        }))
    }
}

fn grouped<'a>(singles: impl Iterator<Item = AlikeChanges<'a>>) -> Vec<AlikeChanges<'a>> {
    let mut groups = BTreeMap::<_, AlikeChanges<'a>>::new();
    for single in singles {
        let key = (&single.first.family, single.part.clone(), single.change_ns > 0);
        let AlikeChanges { rows, change_ns, base_ns, .. } = single;
        let add = |group: &mut AlikeChanges<'a>| {
            group.rows += rows;
            group.change_ns = group.change_ns.saturating_add(change_ns);
            group.base_ns = group.base_ns.saturating_add(base_ns);
        };
        groups.entry(key).and_modify(add).or_insert(single);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| Reverse(group.change_ns.unsigned_abs()));
    groups
}
