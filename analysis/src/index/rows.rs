//! Outlines as bytes. Each block of rows can be read without the others.
//!
//! ```text
//! row: | ordinal, and flags | start | length | step, window? | blocks? | flaws? | packed launch |
//! ```
//!
//! Each is a [varint]. The start is a difference from the end of the row before.
//! What is marked `?` is there only if it has changed: since the row before or, for the blocks,
//! since the same superkernel's.

use skprof_formats::data::{DeviceTime, ModelIndex, SuperkernelKey};

use crate::growing::at_index;
use crate::measure::packed::Packed;
use crate::measure::{Flaws, Launch};
use crate::varint::{self, Numbers, unzigzag, zigzag};

const IS_COMPLETE: u64 = 1;
const HAS_STEP: u64 = 2;
const HAS_BLOCKS: u64 = 4;
const HAS_FLAWS: u64 = 8;
const FLAG_BITS: u32 = 4;

/// What the next row is coded against.
#[derive(Default)]
pub struct RowCoder {
    end: DeviceTime,
    step: u32,
    window: u32,
    /// By ordinal.
    blocks: Vec<[u8; 2]>,
}

impl RowCoder {
    /// Appends the row of an outline.
    pub fn put(&mut self, outline: &Launch<'_>, out: &mut Vec<u8>) {
        let step = outline.step_or_zero();
        let Flaws { is_ambiguous, has_too_many_blocks, stray_records } = outline.flaws;
        let flaws =
            stray_records << 2 | u64::from(has_too_many_blocks) << 1 | u64::from(is_ambiguous);
        let has_step = (step, outline.window) != (self.step, self.window);
        let has_blocks = outline.blocks != *at_index(&mut self.blocks, outline.ordinal);
        let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
        let flags = flag(outline.complete, IS_COMPLETE)
            | flag(has_step, HAS_STEP)
            | flag(has_blocks, HAS_BLOCKS)
            | flag(flaws != 0, HAS_FLAWS);

        varint::put(out, (outline.ordinal as u64) << FLAG_BITS | flags);
        varint::put(out, zigzag(outline.start.ns().wrapping_sub(self.end.ns()) as i64));
        varint::put(out, outline.duration_ns());
        if has_step {
            varint::put(out, step.into());
            varint::put(out, outline.window.into());
        }
        if has_blocks {
            varint::put(out, u16::from_le_bytes(outline.blocks).into());
        }
        if flaws != 0 {
            varint::put(out, flaws);
        }
        let packed = outline.packed.map_or(&[][..], |packed| packed.0);
        varint::put(out, packed.len() as u64);
        out.extend_from_slice(packed);

        self.end = outline.end;
        self.step = step;
        self.window = outline.window;
        *at_index(&mut self.blocks, outline.ordinal) = outline.blocks;
    }

    /// The next outline, or `None` after the last. `superkernels` are by ordinal.
    #[inline(always)]
    pub fn take<'a>(
        &mut self,
        rows: &mut Numbers<'a>,
        superkernels: &[(SuperkernelKey, ModelIndex)],
    ) -> Option<Launch<'a>> {
        if rows.is_empty() {
            return None;
        }
        let flags = rows.take();
        let ordinal = (flags >> FLAG_BITS) as usize;
        let &(key, graph) = superkernels.get(ordinal)?;
        let start = DeviceTime::from_ns(self.end.ns().wrapping_add(unzigzag(rows.take()) as u64));
        self.end = start.saturating_add(rows.take());
        if flags & HAS_STEP != 0 {
            self.step = rows.take() as u32;
            self.window = rows.take() as u32;
        }
        let blocks = at_index(&mut self.blocks, ordinal);
        if flags & HAS_BLOCKS != 0 {
            *blocks = (rows.take() as u16).to_le_bytes();
        }
        let blocks = *blocks;
        let flaws = if flags & HAS_FLAWS != 0 { rows.take() } else { 0 };
        Some(Launch {
            ordinal,
            model: key.model,
            graph,
            sk_id: key.sk_id,
            start,
            end: self.end,
            complete: flags & IS_COMPLETE != 0,
            flaws: Flaws {
                is_ambiguous: flaws & 1 != 0,
                has_too_many_blocks: flaws & 2 != 0,
                stray_records: flaws >> 2,
            },
            step: Some(self.step),
            window: self.window,
            blocks,
            records: &[],
            nodes: &[],
            packed: Some(Packed(rows.take_bytes())),
            task: None,
        })
    }
}
