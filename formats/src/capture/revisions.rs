//! Superkernels whose names a capture replaces with those of other kernels.
//!
//! Their records have the same ids before and after, so only their place in the file tells them
//! apart. Those after the new names are read as of another model index, with the same model id.

use rustc_hash::FxHashMap;

use crate::data::{ModelIndex, Names, Record, SuperkernelKey};
use crate::meta::ModelMeta;

/// Past so many superkernels with one id, the last is replaced.
const MAX_REVISIONS: usize = 256;

/// From some offset in the file on, a superkernel's records are of this model.
#[derive(Clone, Copy)]
struct Change {
    offset: u64,
    model: ModelIndex,
}

#[derive(Default)]
pub struct Revisions(FxHashMap<SuperkernelKey, Vec<Change>>);

impl Revisions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the names that are at some offset in the file.
    pub fn add_names(&mut self, mut model: ModelMeta, offset: u64, names: &mut Names) {
        for superkernel in std::mem::take(&mut model.superkernels) {
            let key = SuperkernelKey { model: model.index, sk_id: superkernel.id };
            let mut index = model.index;
            for number in 1..MAX_REVISIONS {
                let known = names.superkernel(SuperkernelKey { model: index, ..key });
                if !known.is_some_and(|known| known.has_other_kernels(&superkernel)) {
                    break;
                }
                index = names.index_of_revision(model.index, number).unwrap_or(index);
            }
            if index != model.index || self.0.contains_key(&key) {
                self.0.entry(key).or_default().push(Change { offset, model: index });
            }
            let superkernels = vec![superkernel];
            ModelMeta { index, id: model.id.clone(), superkernels, graph: None }.add_to(names);
        }
        model.add_to(names);
    }

    /// Gives the records of the chunk at some offset their models.
    pub fn apply(&self, offset: u64, records: &mut [Record]) {
        if self.is_empty() {
            return;
        }
        for record in records {
            let Some(changes) = self.0.get(&record.key()) else { continue };
            let earlier = &changes[..changes.partition_point(|it| it.offset < offset)];
            if let Some(change) = earlier.last() {
                record.model = change.model;
            }
        }
    }
}
