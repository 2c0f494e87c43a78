//! Parquet's hybrid of run lengths and bit packing.
//!
//! ```text
//! run:    | count * 2 | the value, in whole bytes |
//! packed: | groups * 2 + 1 | groups of eight values, each value in so many bits, the lowest first |
//! ```
//!
//! The first field of each is a [varint].

use crate::varint;

const GROUP: usize = 8;
/// A shorter run saves little, and costs readers a branch.
const LEAST_RUN: usize = 2 * GROUP;

/// Appends values that each fit in so many bits.
pub fn put(out: &mut Vec<u8>, mut values: &[u32], bits: u32) {
    while !values.is_empty() {
        let mut group_starts = (0..values.len()).step_by(GROUP);
        let run_start = group_starts.find(|&at| begins_run(&values[at..])).unwrap_or(values.len());
        let (packed, rest) = values.split_at(run_start);
        put_packed(out, packed, bits);
        let Some(&value) = rest.first() else { return };
        let whole_groups =
            rest.as_chunks().0.iter().take_while(|&&it| it == [value; GROUP]).count();
        let (run, others) = rest.split_at(whole_groups * GROUP);
        let count = run.len() + others.iter().take_while(|&&other| other == value).count();
        put_run(out, value, count, bits);
        values = &rest[count..];
    }
}

fn begins_run(values: &[u32]) -> bool {
    values.first_chunk().is_some_and(|&first| first == [values[0]; LEAST_RUN])
}

pub fn put_run(out: &mut Vec<u8>, value: u32, count: usize, bits: u32) {
    varint::put(out, 2 * count as u64);
    out.extend(&value.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

/// Only the last group of a page may be short. It is filled up with zeros.
fn put_packed(out: &mut Vec<u8>, values: &[u32], bits: u32) {
    let groups = values.len().div_ceil(GROUP);
    if groups == 0 {
        return;
    }
    varint::put(out, 2 * groups as u64 + 1);
    let end = out.len() + groups * bits as usize;
    let mut pending = 0u64;
    let mut pending_bits = 0;
    for &value in values {
        pending |= u64::from(value) << pending_bits;
        pending_bits += bits;
        if pending_bits >= u32::BITS {
            out.extend((pending as u32).to_le_bytes());
            pending >>= u32::BITS;
            pending_bits -= u32::BITS;
        }
    }
    out.extend((pending as u32).to_le_bytes());
    out.resize(end, 0);
}
