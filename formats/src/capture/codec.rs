//! Packs records into about six bytes each.
//!
//! ```text
//! run:    | core u16 | count u32 | base ticks u64 | record | record | ...
//! record: | flags | lengths | node u32? | ids? | block? | blocks? | a | b |
//! ```
//!
//! A record holds what differs from the one before it on its core. What remains is jitter, which a
//! general compressor would spend more time on than all the rest of a drain and barely shrink.
//! Lengths come first so that each number is one unaligned move and no branch.
//!
//! `a` and `b` are the record's times, in ticks. Signed ones are zigzag-coded: 0, -1, 1, -2 ...
//!
//! | | `a` | `b` |
//! |---|---|---|
//! | A node | Its start, less the end of the record before | Its length |
//! | A superkernel | Its start, less its first node's | Its end, less the end of the record before |
//!
//! After a record that ended at 100, a node from 101 to 118 has `a` = zigzag(1) = 2 and `b` = 17.
//! Its superkernel, from 100 to 120, has `a` = zigzag(-1) = 1 and `b` = zigzag(2) = 4.

use std::hint::select_unpredictable;

use crate::data::Record;
#[cfg(feature = "read")]
use crate::data::{Chip, CoreId, DeviceTime, ModelIndex, NodeId, ScopeId};

/// The most that a run's header or a record takes, with the overhang of its last move.
pub const MAX_ITEM_BYTES: usize = 48;

// The flags. Their low four bits are the node's id plus one, so 0 for a superkernel.
const NODE_FOLLOWS: u8 = 15;
/// Both ids follow whole. As a mask, it also covers the two shorter ways to give them.
const IDS: u8 = 0x30;
/// A byte follows, to be added to the scope id.
const SK_STEP: u8 = 0x10;
/// Two follow, for the scope id and the model.
const BOTH_STEP: u8 = 0x20;
const BLOCK: u8 = 0x40;
const BLOCKS: u8 = 0x80;

/// The fields that are left out where they are those of the record before.
#[derive(Clone, Copy, Default)]
struct Ids {
    model: u16,
    sk_id: u32,
    block: u8,
    blocks: u8,
}

/// What the next record is coded against.
struct Previous {
    ids: Ids,
    end: u64,
    is_node: bool,
    /// The start of the first node since the last superkernel record. With no such node, `end`.
    first_start: u64,
}

impl Previous {
    /// What a run's first record is coded against.
    fn of_run(base_ticks: u64) -> Self {
        Self { ids: Ids::default(), end: base_ticks, is_node: false, first_start: base_ticks }
    }

    /// The `first_start` after a node with this start.
    #[inline(always)]
    fn first_start_with(&self, start: u64) -> u64 {
        select_unpredictable(self.is_node, self.first_start, start)
    }
}

fn zigzag(value: u64, base: u64) -> u64 {
    let delta = value.wrapping_sub(base) as i64;
    (delta << 1 ^ delta >> 63) as u64
}

/// Appends one core's records at `at`, which needs room for one item more than there are records.
/// Returns the new end. Times must be whole ticks.
pub fn encode_run<const NS_PER_TICK: u64>(
    records: &[Record],
    out: &mut [u8],
    mut at: usize,
) -> usize {
    let Some(first) = records.first() else { return at };
    let mut previous = Previous::of_run(first.start.ns() / NS_PER_TICK);
    let header = [
        &first.core.0.to_le_bytes()[..],
        &(records.len() as u32).to_le_bytes(),
        &previous.end.to_le_bytes(),
    ];
    for field in header {
        out[at..][..field.len()].copy_from_slice(field);
        at += field.len();
    }
    for record in records {
        let start = record.start.ns() / NS_PER_TICK;
        let end = record.end.ns() / NS_PER_TICK;
        let is_node = !record.is_superkernel();
        // Both cases are worked out, since a branch on the kind of record is often mispredicted.
        let a = zigzag(start, select_unpredictable(is_node, previous.end, previous.first_start));
        let b = select_unpredictable(is_node, end.wrapping_sub(start), zigzag(end, previous.end));

        let item = &mut out[at..at + MAX_ITEM_BYTES];
        at += match put_usual_record(item, record, previous.ids, [a, b]) {
            Some(len) => len,
            None => put_any_record(item, record, previous.ids, [a, b]),
        };
        let Record { block, blocks, .. } = *record;
        let ids = Ids { model: record.model.0, sk_id: record.sk_id.0, block, blocks };
        let first_start = select_unpredictable(is_node, previous.first_start_with(start), end);
        previous = Previous { ids, end, is_node, first_start };
    }
    at
}

/// Does what [`put_any_record`] does, a quarter faster, for a record of the same model with a small
/// node id, a near scope id and times of at most three bytes.
#[inline(always)]
fn put_usual_record(
    item: &mut [u8],
    record: &Record,
    previous: Ids,
    [a, b]: [u64; 2],
) -> Option<usize> {
    let node_code = record.node_id.0.wrapping_add(1);
    let sk_step = i8::try_from(record.sk_id.0.wrapping_sub(previous.sk_id) as i32).ok()?;
    if node_code >= NODE_FOLLOWS.into() || record.model.0 != previous.model || a | b >= 1 << 24 {
        return None;
    }
    // These change unpredictably. So each is always stored, and overwritten if it has not changed.
    let changes = [
        (SK_STEP, sk_step as u8, sk_step != 0),
        (BLOCK, record.block, record.block != previous.block),
        (BLOCKS, record.blocks, record.blocks != previous.blocks),
    ];
    let mut flags = node_code as u8;
    let mut len = 2;
    for (flag, byte, has_changed) in changes {
        item[len] = byte;
        len += usize::from(has_changed);
        flags |= flag * u8::from(has_changed);
    }
    let [a_bytes, b_bytes] = [a as u32, b as u32].map(|value| {
        let bytes = 1 + usize::from(value > 0xFF) + usize::from(value > 0xFFFF);
        item[len..][..4].copy_from_slice(&value.to_le_bytes());
        len += bytes;
        bytes
    });
    item[0] = flags;
    item[1] = (a_bytes | b_bytes << 4) as u8;
    Some(len)
}

/// Writes a record at the start of `item`, and returns its length.
#[cold]
fn put_any_record(item: &mut [u8], record: &Record, previous: Ids, times: [u64; 2]) -> usize {
    let mut len = 2;
    let mut put = |value: u64, bytes: usize| {
        // The mask changes nothing, and spares a bounds check.
        item[len & 31..][..8].copy_from_slice(&value.to_le_bytes());
        len += bytes;
    };

    let mut flags = record.node_id.0.wrapping_add(1).min(NODE_FOLLOWS.into()) as u8;
    if flags == NODE_FOLLOWS {
        put(record.node_id.0.into(), 4);
    }
    let sk_id = record.sk_id.0;
    let model = record.model.0;
    let sk_step = i8::try_from(sk_id.wrapping_sub(previous.sk_id) as i32);
    let model_step = i8::try_from(model.wrapping_sub(previous.model) as i16);
    match (sk_step, model_step) {
        (Ok(sk_step), Ok(0)) => {
            flags |= SK_STEP * u8::from(sk_step != 0);
            put(u64::from(sk_step as u8), usize::from(sk_step != 0));
        }
        (Ok(sk_step), Ok(model_step)) => {
            flags |= BOTH_STEP;
            put(u64::from(sk_step as u8) | u64::from(model_step as u8) << 8, 2);
        }
        _ => {
            flags |= IDS;
            put(u64::from(sk_id) | u64::from(model) << 32, 6);
        }
    }
    let new_block = record.block != previous.block;
    let new_blocks = record.blocks != previous.blocks;
    put(record.block.into(), new_block.into());
    put(record.blocks.into(), new_blocks.into());
    flags |= (BLOCK * u8::from(new_block)) | (BLOCKS * u8::from(new_blocks));

    let [a_bytes, b_bytes] = times.map(|value| {
        let bytes = (value | 1).ilog2() as usize / 8 + 1;
        put(value, bytes);
        bytes
    });
    item[0] = flags;
    item[1] = (a_bytes | b_bytes << 4) as u8;
    len
}

/// Appends the records of the run at `at` to `out` and returns where the next run starts, or
/// `None` if the bytes are no run. `padded` is a payload followed by [`MAX_ITEM_BYTES`] zeros.
#[cfg(feature = "read")]
pub fn decode_run(
    padded: &[u8],
    mut at: usize,
    chip: Chip,
    out: &mut Vec<Record>,
) -> Option<usize> {
    const MASKS: [u64; 16] = {
        let mut masks = [u64::MAX; 16];
        let mut bytes = 0;
        while bytes < 8 {
            masks[bytes] = (1 << (8 * bytes)) - 1;
            bytes += 1;
        }
        masks
    };
    let word = |item: &[u8; MAX_ITEM_BYTES], at: usize| {
        u64::from_le_bytes(*item[at & 31..].first_chunk().unwrap_or(&[0; 8]))
    };
    let unzigzag =
        |value: u64, base: u64| base.wrapping_add(value >> 1 ^ (value & 1).wrapping_neg());

    let header = padded.get(at..)?.first_chunk()?;
    let core = word(header, 0) as u16;
    let count = word(header, 2) as u32;
    let kind = chip.core_kind(core)?;
    let ns_per_tick = chip.ns_per_tick();
    let max_ticks = i64::MAX as u64 / ns_per_tick;
    let mut previous = Previous::of_run(word(header, 6));
    at += 14;
    for _ in 0..count {
        let item = padded.get(at..)?.first_chunk()?;
        let flags = item[0];
        let lengths = usize::from(item[1]);
        let mut len = 2;
        let mut take = |bytes: usize| {
            len += bytes;
            word(item, len - bytes) & MASKS[bytes & 15]
        };

        let node_id = match flags & 15 {
            NODE_FOLLOWS => take(4) as u32,
            code => u32::from(code).wrapping_sub(1),
        };
        let (sk_id, model) = if flags & IDS == IDS {
            (take(4) as u32, take(2) as u16)
        } else {
            let steps = take(usize::from((flags & IDS) >> 4));
            (
                previous.ids.sk_id.wrapping_add(steps as i8 as u32),
                previous.ids.model.wrapping_add((steps >> 8) as i8 as u16),
            )
        };
        let mut byte_or = |flag: u8, old: u8| {
            let new = take(usize::from(flags & flag != 0)) as u8;
            if flags & flag == 0 { old } else { new }
        };
        let block = byte_or(BLOCK, previous.ids.block);
        let blocks = byte_or(BLOCKS, previous.ids.blocks);
        let a = take(lengths & 15);
        let b = take(lengths >> 4);
        let is_node = NodeId(node_id) != NodeId::SUPERKERNEL;
        // Unlike in encoding, a branch measures a tenth faster than working out both cases.
        let (start, end, first_start) = if is_node {
            let start = unzigzag(a, previous.end);
            (start, start.wrapping_add(b), previous.first_start_with(start))
        } else {
            let end = unzigzag(b, previous.end);
            (unzigzag(a, previous.first_start), end, end)
        };
        if start > end || end > max_ticks || blocks == 0 {
            return None;
        }
        out.push(Record {
            start: DeviceTime::from_ns(start * ns_per_tick),
            end: DeviceTime::from_ns(end * ns_per_tick),
            sk_id: ScopeId(sk_id),
            node_id: NodeId(node_id),
            model: ModelIndex(model),
            core: CoreId(core),
            block,
            blocks,
            kind,
        });
        at += len;
        previous = Previous { ids: Ids { model, sk_id, block, blocks }, end, is_node, first_start };
    }
    (at + MAX_ITEM_BYTES <= padded.len()).then_some(at)
}
