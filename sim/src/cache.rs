//! A write-back cache whose lines reach memory late and in any order.

use fastrand::Rng;

use crate::memory::LINE;

/// The dirty lines over one allocation. Cores share no line, so one cache serves them all.
pub struct Cache {
    dirty: Vec<DirtyLine>,
    rng: Rng,
    /// Lines may also leave between the stores of one record.
    mid_record: bool,
}

struct DirtyLine {
    /// Its place in the allocation, in lines.
    number: usize,
    bytes: [u8; LINE],
}

/// More dirty lines than this push one out.
const CAPACITY: usize = 96;

impl Cache {
    pub fn new(seed: u64, mid_record: bool) -> Self {
        Self { dirty: Vec::new(), rng: Rng::with_seed(seed), mid_record }
    }

    fn find(&self, offset: usize) -> Option<usize> {
        self.dirty.iter().position(|line| line.number == offset / LINE)
    }

    pub fn load(&self, memory: &[u8], offset: usize, len: usize) -> u64 {
        let source = match self.find(offset) {
            Some(at) => &self.dirty[at].bytes[offset % LINE..],
            None => &memory[offset..],
        };
        let mut value = [0; 8];
        value[..len].copy_from_slice(&source[..len]);
        u64::from_le_bytes(value)
    }

    pub fn store(&mut self, memory: &mut [u8], offset: usize, len: usize, value: u64) {
        let at = self.find(offset).unwrap_or_else(|| {
            let number = offset / LINE;
            let (lines, _) = memory.as_chunks();
            self.dirty.push(DirtyLine { number, bytes: lines[number] });
            self.dirty.len() - 1
        });
        let target = &mut self.dirty[at].bytes[offset % LINE..][..len];
        target.copy_from_slice(&value.to_le_bytes()[..len]);
        if self.mid_record && self.rng.u8(..8) == 0 {
            self.evict_one(memory);
        }
    }

    /// Between records, some lines leave.
    pub fn age(&mut self, memory: &mut [u8]) {
        while !self.dirty.is_empty() && (self.dirty.len() > CAPACITY || self.rng.bool()) {
            self.evict_one(memory);
        }
    }

    pub fn flush(&mut self, memory: &mut [u8]) {
        while !self.dirty.is_empty() {
            self.evict_one(memory);
        }
    }

    fn evict_one(&mut self, memory: &mut [u8]) {
        let line = self.dirty.swap_remove(self.rng.usize(..self.dirty.len()));
        let (lines, _) = memory.as_chunks_mut();
        lines[line.number] = line.bytes;
    }
}
