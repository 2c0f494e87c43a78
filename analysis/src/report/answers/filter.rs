//! A filter as the command's flags.

use std::ops::RangeInclusive;

use crate::Filter;
use crate::arguments::shell_word;

/// As in `--rank 0,4-7 --name matmul`. It is empty if everything is wanted.
pub fn flags(filter: &Filter) -> String {
    let mut flags = Vec::new();
    for (flag, values) in flag_values(filter) {
        // Lists of numbers and times need no quotes, and texts may be repeated.
        let is_text = ["model", "family", "name"].contains(&flag);
        let spell = |it: String| if is_text { shell_word(it) } else { it };
        flags.extend(values.into_iter().map(|value| format!("--{flag} {}", spell(value))));
    }
    flags.join(" ")
}

/// Each flag of a filter, with the value of each time that it is given.
pub fn flag_values(filter: &Filter) -> [(&'static str, Vec<String>); 9] {
    let Filter { devices, ranks, models, superkernels, families, names, steps, windows, time_ns } =
        filter;
    let once = |list: String| Vec::from_iter((!list.is_empty()).then_some(list));
    [
        ("device", once(list(devices, |it| it))),
        ("rank", once(list(ranks, |it| it.0))),
        ("superkernel", once(list(superkernels, |it| it.0))),
        ("step", once(list(steps, |it| it))),
        ("window", once(list(windows, |it| it))),
        ("time", time_ns.iter().map(times).collect()),
        ("model", models.clone()),
        ("family", families.clone()),
        ("name", names.clone()),
    ]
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
