//! Records in a checkpoint. [`Record`] is public and frozen, so it promises no form of its own.

use serde::{Deserialize, Deserializer, Serializer};
use skprof_formats::data::{CoreKind, Record};

pub fn serialize<S: Serializer>(records: &[Record], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(records.iter().map(|record| {
        let &Record { start, end, sk_id, node_id, model, core, block, blocks, kind } = record;
        (start, end - start, sk_id, node_id, model, core, block, blocks, kind == CoreKind::Cube)
    }))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Record>, D::Error> {
    let record = |(start, length_ns, sk_id, node_id, model, core, block, blocks, is_cube)| {
        let kind = if is_cube { CoreKind::Cube } else { CoreKind::Vector };
        let end = crate::DeviceTime::saturating_add(start, length_ns);
        Record { start, end, sk_id, node_id, model, core, block, blocks, kind }
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().map(record).collect())
}
