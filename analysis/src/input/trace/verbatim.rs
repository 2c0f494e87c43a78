//! Events spelled exactly as the recorders write them: the fast path, and the only one that can
//! tell where a name with an unescaped quote ends.

use memchr::{memchr, memmem};
use skprof_formats::data::{CoreKind, DeviceTime, NodeId, ScopeId};

use super::event::{Event, Title};
use crate::input::decimal::POWERS_OF_TEN;

const BEFORE_NAME: &[u8; 18] = br#"{"ph":"X","name":""#;
const AFTER_NAME: &[u8; 11] = br#"","pid":"AI"#;
/// The stock recorder cannot write an event of more than about 1 KiB.
pub const MAX_EVENT: usize = 4096;

/// The event at the start of `text`, and what follows it.
#[inline(always)]
pub fn parse(text: &[u8]) -> Option<(Event<'_>, &[u8])> {
    let text = text.strip_prefix(BEFORE_NAME)?;
    fields(text.split_at(memchr(b'"', text)?))
}

/// Like [`parse`], for a name that holds quotes.
pub fn salvage(text: &[u8]) -> Option<(Event<'_>, &[u8])> {
    let text = text.strip_prefix(BEFORE_NAME)?;
    let (name, rest) = text.split_at(memmem::find(&text[..text.len().min(MAX_EVENT)], AFTER_NAME)?);
    // A name that runs into a later event, or into its fields, was cut off.
    let spliced = name.contains(&b'\n') || memmem::find(name, br#""ph":"#).is_some();
    if spliced { None } else { fields((name, rest)) }
}

#[inline(always)]
fn fields<'a>((name, rest): (&'a [u8], &'a [u8])) -> Option<(Event<'a>, &'a [u8])> {
    let mut text = Cursor(rest);
    text.expect(AFTER_NAME)?;
    let (letter, rest) = text.0.split_first()?;
    let kind = match letter {
        b'C' => CoreKind::Cube,
        b'V' => CoreKind::Vector,
        _ => return None,
    };
    text.0 = rest;
    text.expect(br#"","tid":"#)?;
    let core = text.id()?.try_into().ok()?;
    text.expect(br#","ts":"#)?;
    let (start_us, start_ps) = text.time()?;
    text.expect(br#","dur":"#)?;
    let (duration_us, duration_ps) = text.time()?;
    let model = if text.expect(br#","args":{"modelId":""#).is_some() {
        let model = text.until(b'"')?;
        text.expect(b"\"")?;
        model
    } else {
        text.expect(br#","args":{"modelRI":"#)?;
        text.until(b',').filter(|digits| digits.iter().all(u8::is_ascii_digit))?
    };
    text.expect(br#","skId":"#)?;
    let sk_id = ScopeId(text.id()?);
    let node_id = match text.expect(br#","nodeId":"#) {
        Some(()) => NodeId(text.id()?),
        None => NodeId::SUPERKERNEL,
    };
    let mut placement = None;
    if text.expect(br#","kernelType":""#).is_some() {
        let kernel_type = text.until(b'"')?;
        text.expect(br#"","streamId":"#)?;
        placement = Some((kernel_type, text.id()?));
    }
    text.expect(b"}}")?;
    let event = Event {
        title: Title::parse(name)?,
        kind,
        core,
        start: DeviceTime::from_ns(start_us * 1000 + (start_ps + 500) / 1000),
        end: DeviceTime::from_ns(
            (start_us + duration_us) * 1000 + (start_ps + duration_ps + 500) / 1000,
        ),
        model: Some(model),
        sk_id,
        node_id,
        placement,
    };
    Some((event, text.0))
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn expect<const N: usize>(&mut self, literal: &[u8; N]) -> Option<()> {
        let (head, rest) = self.0.split_first_chunk::<N>()?;
        (head == literal).then(|| self.0 = rest)
    }

    /// A few bytes, up to `end`.
    #[inline(always)]
    fn until(&mut self, end: u8) -> Option<&'a [u8]> {
        let (head, rest) = self.0.split_at(self.0.iter().take(64).position(|&byte| byte == end)?);
        self.0 = rest;
        Some(head)
    }

    /// The value of the next eight digits or fewer, and their number.
    #[inline(always)]
    fn digits(&mut self) -> (u64, usize) {
        const EACH_BYTE: u64 = u64::MAX / 255;
        let bytes = self.0.first_chunk().copied().unwrap_or_else(|| padded(self.0));
        // Digits become 0 to 9. Any other byte has its top bit set, now or after the addition.
        let word = u64::from_le_bytes(bytes) ^ (EACH_BYTE * 0x30);
        let others = (word | word.wrapping_add(EACH_BYTE * 0x76)) & (EACH_BYTE * 0x80);
        let count = (others.trailing_zeros() / 8) as usize;
        self.0 = &self.0[count..];
        // Neighbouring digits merge into pairs, fours, and then all eight.
        let word = word.unbounded_shl(64 - 8 * count as u32);
        let word = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
        let word = (word.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
        (word.wrapping_mul(10_000 << 32 | 1) >> 32, count)
    }

    #[inline(always)]
    fn id(&mut self) -> Option<u32> {
        let (value, count) = self.digits();
        (count > 0).then_some(value as u32)
    }

    /// Whole microseconds, of at most 15 digits so that no sum overflows, and picoseconds.
    #[inline(always)]
    fn time(&mut self) -> Option<(u64, u64)> {
        let (mut whole, count) = self.digits();
        if count == 8 {
            let (low, count) = self.digits();
            whole = whole * POWERS_OF_TEN[..8].get(count)? + low;
        } else if count == 0 {
            return None;
        }
        if self.expect(b".").is_none() {
            return Some((whole, 0));
        }
        let (fraction, count) = self.digits();
        Some((whole, fraction * POWERS_OF_TEN[6usize.checked_sub(count)?]))
    }
}

#[cold]
fn padded(tail: &[u8]) -> [u8; 8] {
    std::array::from_fn(|at| tail.get(at).copied().unwrap_or(0))
}
