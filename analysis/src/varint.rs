//! Numbers in as few bytes as they need: seven bits in each, the lowest first, as in protobuf.
//!
//! An index holds tens of millions, nearly all of one or two bytes. Which of the two is chance, so
//! both are read and written without a branch, which general-purpose crates do not do.

/// Appends a number.
#[inline]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 1 << 14 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    let is_long = value >= 0x80;
    out.extend_from_slice(&[value as u8 & 0x7f | u8::from(is_long) << 7, (value >> 7) as u8]);
    out.truncate(out.len() - usize::from(!is_long));
}

/// Numbers a signed difference: 0, -1, 1, -2 and so on.
#[inline]
pub fn zigzag(difference: i64) -> u64 {
    (difference << 1 ^ difference >> 63) as u64
}

#[inline]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1 ^ (value & 1).wrapping_neg()) as i64
}

/// Reads what [`put`] wrote. Past the end it reads zeros.
#[derive(Clone, Copy, Default)]
pub struct Numbers<'a>(pub &'a [u8]);

impl<'a> Numbers<'a> {
    #[inline]
    pub fn take(&mut self) -> u64 {
        match *self.0 {
            [low, high, ..] if low & high < 0x80 => {
                let is_long = low >> 7;
                self.0 = &self.0[1 + usize::from(is_long)..];
                u64::from(low & 0x7f) | u64::from(high * is_long) << 7
            }
            _ => self.take_bytewise(),
        }
    }

    fn take_bytewise(&mut self) -> u64 {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.0.split_off_first().copied().unwrap_or(0);
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        value
    }

    /// Some bytes that follow their count.
    #[inline]
    pub fn take_bytes(&mut self) -> &'a [u8] {
        let count = self.take() as usize;
        let (bytes, rest) = self.0.split_at(count.min(self.0.len()));
        self.0 = rest;
        bytes
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn numbers_of_any_length_read_back(values: Vec<(u64, u8)>) {
            let values: Vec<u64> = values.iter().map(|(bits, shift)| bits >> (shift % 64)).collect();
            let mut bytes = Vec::new();
            for &value in &values {
                put(&mut bytes, value);
                prop_assert_eq!(zigzag(unzigzag(value)), value);
            }
            let mut numbers = Numbers(&bytes);
            prop_assert_eq!(values.iter().map(|_| numbers.take()).collect::<Vec<_>>(), values);
            prop_assert!(numbers.is_empty());
        }
    }
}
