//! Saves a raw image of a device's buffer: its slots, back to back.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use skprof_formats::data::CoreId;

use super::worker::Heartbeat;
use crate::device::{Buffer, Thread};

/// Bytes in one copy. Every slot size is a multiple of it.
const PIECE_BYTES: u32 = 64 * 1024;

/// Writes the image. Zeros become holes, so the file takes only what was recorded.
pub fn write(buffer: &Buffer, file: &File, heartbeat: &Heartbeat) -> io::Result<()> {
    let access = buffer.enter(Thread::Ours).map_err(io::Error::other)?;
    let mut piece = vec![0; PIECE_BYTES as usize];
    let mut file_offset = 0;
    for core in (0..buffer.chip.slots()).map(CoreId) {
        for slot_offset in (0..buffer.slot_bytes).step_by(piece.len()) {
            heartbeat.beat();
            access.read(core, slot_offset, &mut piece).map_err(io::Error::other)?;
            if piece.iter().any(|&byte| byte != 0) {
                file.write_all_at(&piece, file_offset)?;
            }
            file_offset += u64::from(PIECE_BYTES);
        }
    }
    file.set_len(file_offset)
}
