//! A filter as the command's flags.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::Filter;

/// As in `--rank 0,4-7 --name matmul`. It is empty if everything is wanted.
pub fn flags(filter: &Filter) -> String {
    let Filter { devices, ranks, models, superkernels, families, names, steps, windows, time_ns } =
        filter;
    let lists = [
        ("device", list(devices, |it| it)),
        ("rank", list(ranks, |it| it.0)),
        ("superkernel", list(superkernels, |it| it.0)),
        ("step", list(steps, |it| it)),
        ("window", list(windows, |it| it)),
        ("time", time_ns.as_ref().map(times).unwrap_or_default()),
    ];
    let given = lists.into_iter().filter(|(_, value)| !value.is_empty());
    let mut flags = Vec::from_iter(given.map(|(flag, value)| format!("--{flag} {value}")));
    for (flag, texts) in [("model", models), ("family", families), ("name", names)] {
        flags.extend(texts.iter().map(|text| format!("--{flag} {}", quoted(text))));
    }
    flags.join(" ")
}

/// One word for a shell.
pub fn quoted(text: &str) -> impl Display {
    shlex::try_quote(text).unwrap_or(text.into())
}

fn list<T: Copy>(ranges: &[RangeInclusive<T>], number: fn(T) -> u32) -> String {
    let spell = |range: &RangeInclusive<T>| match (number(*range.start()), number(*range.end())) {
        (first, last) if first == last => first.to_string(),
        (first, u32::MAX) => format!("{first}-"),
        (first, last) => format!("{first}-{last}"),
    };
    Vec::from_iter(ranges.iter().map(spell)).join(",")
}

fn times(range: &RangeInclusive<u64>) -> String {
    let spell =
        |ns: u64| if ns == u64::MAX { String::new() } else { format!("{}ms", ns as f64 / 1e6) };
    format!("{}..{}", spell(*range.start()), spell(*range.end()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rank;

    #[test]
    fn a_filter_reads_as_it_was_given() {
        assert_eq!(flags(&Filter::default()), "");
        let filter = Filter {
            ranks: vec![Rank(0)..=Rank(0), Rank(4)..=Rank(7)],
            steps: vec![2..=u32::MAX],
            time_ns: Some(1_500_000..=u64::MAX),
            names: vec!["a b".into()],
            ..Filter::default()
        };
        assert_eq!(flags(&filter), "--rank 0,4-7 --step 2- --time 1.5ms.. --name 'a b'");
    }
}
