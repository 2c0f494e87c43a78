//! Decimal text to integers. Times have up to 19 digits, which an `f64` would round.

use skprof_formats::data::{DeviceTime, Span};

/// 10 to the power of each index.
pub const POWERS_OF_TEN: [u64; 9] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// A non-negative decimal number times 10 to the `scale`, without its fraction, and whether that
/// fraction was zero.
#[inline]
fn scaled(text: &[u8], scale: i32) -> Option<(u128, bool)> {
    plain(text, scale).map(|value| (value, true)).or_else(|| general(text, scale))
}

/// The usual case: up to 19 digits, no exponent, and no fraction left over.
#[inline]
fn plain(text: &[u8], scale: i32) -> Option<u128> {
    let mut value = 0u64;
    let mut point = None;
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
            b'.' if point.is_none() => point = Some(at + 1),
            _ => return None,
        }
    }
    let digits = text.len() - usize::from(point.is_some());
    let places = (scale as usize).checked_sub(point.map_or(0, |at| text.len() - at))?;
    (1..=19).contains(&digits).then(|| u128::from(value) * u128::from(POWERS_OF_TEN[places]))
}

fn general(text: &[u8], scale: i32) -> Option<(u128, bool)> {
    let (mantissa, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
        Some(at) => (&text[..at], str::from_utf8(&text[at + 1..]).ok()?.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = match mantissa.iter().position(|&byte| byte == b'.') {
        Some(at) => (&mantissa[..at], &mantissa[at + 1..]),
        None => (mantissa, &[][..]),
    };
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut places = i32::try_from(whole.len()).ok()?.checked_add(i32::from(exponent) + scale)?;
    let mut value = 0u128;
    let mut exact = true;
    for byte in whole.iter().chain(fraction) {
        let digit = char::from(*byte).to_digit(10)?;
        if places > 0 {
            value = value.checked_mul(10)?.checked_add(digit.into())?;
            places -= 1;
        } else {
            exact &= digit == 0;
        }
    }
    Some((value.checked_mul(10u128.checked_pow(places.max(0).unsigned_abs())?)?, exact))
}

/// A whole number, however it is spelled: `7`, `7.0` or `0.7e1`.
pub fn integer<T: TryFrom<u128>>(text: &[u8]) -> Option<T> {
    scaled(text, 0).filter(|&(_, exact)| exact)?.0.try_into().ok()
}

/// Microseconds as picoseconds.
pub fn picoseconds(microseconds: &[u8]) -> Option<u128> {
    Some(scaled(microseconds, 6)?.0)
}

/// The start and end of a span, each rounded to the nearest nanosecond.
///
/// The stock recorder subtracts two rounded times to get a duration. Adding it back first cancels
/// the start's error, where rounding the duration alone would keep both errors.
pub fn span(start_ps: u128, duration_ps: u128) -> Option<Span> {
    // A 128-bit division is slow, and 213 days of picoseconds fit in 64 bits.
    let round = |ps: u128| match u64::try_from(ps.checked_add(500)?) {
        Ok(ps) => Some(ps / 1000),
        Err(_) => u64::try_from((ps + 500) / 1000).ok(),
    };
    let end_ns = round(start_ps.checked_add(duration_ps)?).filter(|&ns| ns <= LATEST_NS)?;
    Some(Span { start: DeviceTime::from_ns(round(start_ps)?), end: DeviceTime::from_ns(end_ns) })
}

/// The latest time that a file may hold, so that the difference of any two fits an `i64`.
const LATEST_NS: u64 = i64::MAX as u64;

#[cfg(test)]
mod tests {
    use super::*;

    fn span(start: &str, duration: &str) -> Option<(u64, u64)> {
        let span = super::span(picoseconds(start.as_bytes())?, picoseconds(duration.as_bytes())?)?;
        Some((span.start.ns(), span.end.ns()))
    }

    #[test]
    fn nineteen_digits_survive() {
        let start = 1_789_568_593_419_016_915;
        assert_eq!(span("1789568593419016.915", "616.78"), Some((start, start + 616_780)));
    }

    #[test]
    fn every_spelling_gives_the_same_number() {
        for text in ["1500", "1500.", "1500.0000000000", "1.5e3", "1.5E+03", "15000e-1", ".15e4"] {
            assert_eq!(integer::<u32>(text.as_bytes()), Some(1500), "{text}");
        }
        for text in ["", ".", "e3", "-1", "1.5", "1,5", "1e", "1e99", "4294967296", "NaN"] {
            assert_eq!(integer::<u32>(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn the_end_is_rounded_after_the_sum() {
        assert_eq!(span("1.0004", "0.9992"), Some((1000, 2000)));
        assert_eq!(span("1e16", "0"), None);
    }
}
