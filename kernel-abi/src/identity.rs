//! The words that say which model and superkernel something belongs to.

/// The upper half of `modelIdIndex` in every launch that skprof sets up.
///
/// All-zero ids are legal, so without it a record whose first bytes have not reached memory would
/// pass for one of model 0.
pub const RECORD_TAG: u32 = u32::from_le_bytes(*b"SKPF");

/// The `modelIdIndex` that a kernel copies from its config into each record.
pub const fn tagged_model(model: u16) -> u64 {
    (RECORD_TAG as u64) << 32 | model as u64
}

/// The args header's `modelIdIndexAndSkScopeId`.
pub const fn identity_word(model: u16, scope: u16) -> u64 {
    (model as u64) << 32 | (scope as u64) << 16
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_identity_word_leaves_its_low_bits_to_the_kernel() {
        assert_eq!(super::identity_word(0x1234, 0xABCD), 0x0000_1234_ABCD_0000);
    }
}
