//! Numbers as people read them.

/// A time with three significant digits and its unit, as in `45.3 us`.
pub fn time(ns: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let Some((scale, unit)) = units.into_iter().find(|(scale, _)| ns.abs() >= scale * 0.9995)
    else {
        return format!("{} ns", ns.round() as i64);
    };
    let value = ns / scale;
    let decimals = [99.95, 9.995].iter().take_while(|&&limit| value.abs() < limit).count();
    format!("{value:.decimals$} {unit}")
}

/// A share of one, as in `12.3%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// A whole number with its thousands set off, as in `24,624`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A number of things, as in `1 launch` and `2 launches`.
pub fn counted(number: u64, thing: &str) -> String {
    let things = match thing.strip_suffix('y') {
        _ if number == 1 => thing.into(),
        Some(stem) => format!("{stem}ies"),
        None if thing.ends_with("ch") => format!("{thing}es"),
        None => format!("{thing}s"),
    };
    format!("{} {things}", count(number))
}

/// Ascending numbers with runs joined, as in `0-3,7`. A long list ends in `...`.
pub fn runs(numbers: impl IntoIterator<Item = u32>) -> String {
    const MOST: usize = 6;
    let numbers: Vec<u32> = numbers.into_iter().collect();
    let runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)).take(MOST + 1).enumerate();
    let text = runs.map(|(at, run)| match run {
        _ if at == MOST => "...".into(),
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    text.collect::<Vec<_>>().join(",")
}

/// The same number with a sign. Only a damaged file has one too large: a time of 292 years.
#[inline]
pub fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// `part / whole`, or 0 if there is no whole.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        let times = [0.0, 999.4, 999.6, 9_996.0, 45_250.1, -157_000.0, 2e12].map(time);
        assert_eq!(times, ["0 ns", "999 ns", "1.00 us", "10.0 us", "45.3 us", "-157 us", "2000 s"]);
        assert_eq!(counted(1_002_030, "launch"), "1,002,030 launches");
        assert_eq!([1, 2].map(|n| counted(n, "family")), ["1 family", "2 families"]);
        assert_eq!(runs([0, 1, 2, 3, 7]), "0-3,7");
        assert_eq!(runs((0..20).step_by(2)), "0,2,4,6,8,10,...");
    }
}
