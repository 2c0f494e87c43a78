//! Prints the numbers of an event, by table and with moves of fixed size.

/// The room that a [`Field`] needs. It holds at most 96 bytes.
pub const FIELD_BYTES: usize = 160;

/// For each number below 1000: a point and its three digits, then its digits without leading
/// zeros and, in the last byte, how many those are.
static DIGITS: [[[u8; 4]; 2]; 1024] = {
    let mut table = [[[0; 4]; 2]; 1024];
    let mut value = 0;
    while value < 1000 {
        let [a, b, c] =
            [b'0' + (value / 100) as u8, b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8];
        let short = match value {
            0..10 => [c, 0, 0, 1],
            10..100 => [b, c, 0, 2],
            _ => [a, b, c, 3],
        };
        table[value] = [[b'.', a, b, c], short];
        value += 1;
    }
    table
};

/// A short text that is copied with one move.
#[derive(Clone, Copy)]
pub struct Snippet<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Default for Snippet<N> {
    fn default() -> Self {
        Self { bytes: [0; N], len: 0 }
    }
}

impl<const N: usize> Snippet<N> {
    /// `text` has at most `N` bytes.
    pub fn new(text: &str) -> Self {
        let mut bytes = [0; N];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Self { bytes, len: text.len() }
    }
}

/// The whole seconds of the last time printed, and their digits.
#[derive(Default)]
pub struct Micros {
    base_ns: u64,
    seconds: Snippet<16>,
}

impl Micros {
    #[cold]
    fn rebase(&mut self, ns: u64) {
        let seconds = ns / 1_000_000_000;
        let mut digits = itoa::Buffer::new();
        *self = Self {
            base_ns: seconds * 1_000_000_000,
            seconds: Snippet::new(if seconds == 0 { "" } else { digits.format(seconds) }),
        };
    }
}

/// Text of bounded length at the start of a buffer. A move may spill past its end.
pub struct Field<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl<'a> Field<'a> {
    /// `out` has at least [`FIELD_BYTES`].
    #[inline(always)]
    pub fn new(out: &'a mut [u8]) -> Self {
        Self { bytes: &mut out[..FIELD_BYTES], len: 0 }
    }

    /// The bytes so far.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Copies all of `bytes` and keeps the first `len`.
    #[inline(always)]
    fn put_some<const N: usize>(&mut self, bytes: &[u8; N], len: usize) {
        // The mask changes nothing, and spares a bounds check.
        self.bytes[self.len & 127..][..N].copy_from_slice(bytes);
        self.len += len;
    }

    /// Adds fixed text.
    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: &[u8; N]) {
        self.put_some(bytes, N);
    }

    /// Adds a snippet.
    #[inline(always)]
    pub fn put_snippet<const N: usize>(&mut self, snippet: &Snippet<N>) {
        self.put_some(&snippet.bytes, snippet.len);
    }

    /// Adds a number below 1000.
    #[inline(always)]
    pub fn put_small(&mut self, value: u32) {
        let digits = &DIGITS[value as usize & 1023][1];
        self.put_some(digits, digits[3].into());
    }

    /// Adds the same with leading zeros.
    #[inline(always)]
    fn put_three(&mut self, value: u32) {
        self.put_some(
            &(u32::from_le_bytes(DIGITS[value as usize & 1023][0]) >> 8).to_le_bytes(),
            3,
        );
    }

    /// Adds nanoseconds as microseconds with three decimals.
    #[inline(always)]
    pub fn put_micros(&mut self, ns: u64, last: &mut Micros) {
        if ns < last.base_ns || ns - last.base_ns >= 1_000_000_000 {
            last.rebase(ns);
        }
        let rest = (ns - last.base_ns) as u32;
        let millis = rest / 1_000_000;
        let micros = rest / 1000;
        if last.base_ns > 0 {
            self.put_snippet(&last.seconds);
            self.put_three(millis);
            self.put_three(micros - millis * 1000);
        } else if millis > 0 {
            self.put_small(millis);
            self.put_three(micros - millis * 1000);
        } else {
            self.put_small(micros);
        }
        self.put(&DIGITS[(rest - micros * 1000) as usize & 1023][0]);
    }
}
