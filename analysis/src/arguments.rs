//! The texts and variables that users give, read in one way for the command and for Python.
//!
//! It is no part of this library's promise.

use std::env;
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind, Filter, Observer, OpenOptions, Rank, ScopeId, Warning, WarningKind};

/// The command's flags that [`add_to_filter`] knows, without their dashes.
pub const FILTERS: [&str; 9] =
    ["device", "rank", "model", "superkernel", "family", "name", "step", "window", "time"];

/// Does to a filter what the command's `--flag text` does.
pub fn add_to_filter(filter: &mut Filter, flag: &str, text: &str) -> Result<(), Error> {
    let refuse = |remedy: String| {
        let cause = format!("{text:?} is no value for --{flag}");
        Error::new(ErrorKind::Options, cause).with_remedy(remedy)
    };
    let list = || text.split(',').map(numbers).collect::<Result<Vec<_>, _>>().map_err(refuse);
    match flag {
        "device" => filter.devices.extend(list()?),
        "rank" => filter.ranks.extend(typed(list()?, Rank)),
        "model" => filter.models.push(text.into()),
        "superkernel" => filter.superkernels.extend(typed(list()?, ScopeId)),
        "family" => filter.families.push(text.into()),
        "name" => filter.names.push(text.into()),
        "step" => filter.steps.extend(list()?),
        "window" => filter.windows.extend(list()?),
        "time" if filter.time_ns.is_some() => return Err(refuse("give only one range".into())),
        "time" => filter.time_ns = Some(times(text).map_err(refuse)?),
        _ => {
            let error = Error::new(ErrorKind::Options, format!("there is no filter {flag:?}"));
            return Err(error.with_remedy(format!("use one of {}", FILTERS.join(", "))));
        }
    }
    Ok(())
}

/// Ranges of numbers as ranges of ids.
pub fn typed<T>(ranges: Vec<RangeInclusive<u32>>, id: fn(u32) -> T) -> Vec<RangeInclusive<T>> {
    ranges.into_iter().map(|range| id(*range.start())..=id(*range.end())).collect()
}

/// A range whose ends, where given, are read by `parse`.
fn range<T: PartialOrd + Copy>(
    (from, to): (&str, &str),
    all: RangeInclusive<T>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<RangeInclusive<T>, String> {
    let end = |text: &str, open: &T| match text.trim() {
        "" => Ok(*open),
        text => parse(text),
    };
    let range = end(from, all.start())?..=end(to, all.end())?;
    if range.is_empty() { Err("the range ends before it starts".into()) } else { Ok(range) }
}

/// Reads a number or a range of them, such as `4-7` or `10-`.
pub fn numbers(text: &str) -> Result<RangeInclusive<u32>, String> {
    let hint = || "give numbers or ranges, as in 3 or 0,4-7 or 10-".to_owned();
    if text.trim().is_empty() {
        return Err(hint());
    }
    let ends = text.split_once("..").or_else(|| text.split_once('-')).unwrap_or((text, text));
    range(ends, 0..=u32::MAX, |number| number.parse().map_err(|_| hint()))
}

/// Reads a range of times, such as `20ms..1.5s`.
pub fn times(text: &str) -> Result<RangeInclusive<u64>, String> {
    let ends = text.split_once("..").ok_or("give a range, as in 20ms..1.5s or 2s..")?;
    range(ends, 0..=u64::MAX, duration_ns)
}

/// Reads a time such as `1.5ms`.
pub fn duration_ns(text: &str) -> Result<u64, String> {
    let units = [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9), ("min", 6e10)];
    let scaled = |&(unit, scale): &(&str, f64)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale)
    };
    match units.iter().find_map(scaled) {
        Some(ns) if ns.is_finite() && ns >= 0.0 => Ok(ns.round() as u64),
        None if text == "0" => Ok(0),
        _ => Err(format!("`{text}` is not a time; give a number and ns, us, ms, s or min")),
    }
}

/// The folder that `SKPROF_CACHE` names.
pub fn chosen_cache() -> Option<PathBuf> {
    env::var_os("SKPROF_CACHE").filter(|cache| !cache.is_empty()).map(PathBuf::from)
}

/// Ours in the user's cache folder.
pub fn default_cache() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let all_caches = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))?;
    Some(all_caches.join("skprof"))
}

/// The options that keep indexes in the cache.
pub fn open_options(observer: &dyn Observer) -> OpenOptions {
    let mut options =
        OpenOptions { cache: chosen_cache().or_else(default_cache), ..OpenOptions::default() };
    if let Some(text) = env::var_os("SKPROF_CACHE_MIB").filter(|text| !text.is_empty()) {
        match text.to_str().and_then(|text| text.trim().parse::<u64>().ok()) {
            Some(0) => options.cache = None,
            Some(mib) => options.cache_bytes = mib.saturating_mul(1 << 20),
            None => {
                let message = format!(
                    "SKPROF_CACHE_MIB is {text:?}, which is no whole number of MiB; {} is used",
                    options.cache_bytes >> 20
                );
                observer.warning(Warning::new(WarningKind::Options, message));
            }
        }
    }
    options
}

/// A path or an argument as a shell takes it, for a command that is suggested to the user.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let is_plain =
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./:=,+@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// The arguments that open a run again, for a command that is suggested to the user.
pub fn shell_words(
    paths: &[PathBuf],
    snapshot: Option<&str>,
    meta: Option<&Path>,
    soc: Option<&str>,
) -> String {
    let snapshot = snapshot.into_iter().flat_map(|id| ["--snapshot".into(), id.into()]);
    let meta = meta.into_iter().flat_map(|meta| ["--meta".into(), meta.into()]);
    let soc = soc.into_iter().flat_map(|soc| ["--soc".into(), soc.into()]);
    let words = paths.iter().map(OsString::from).chain(snapshot).chain(meta).chain(soc);
    words.map(shell_word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_may_be_open_but_not_backwards() {
        assert_eq!(
            ["3", "4-7", "4..7", "9-"].map(numbers),
            [3..=3, 4..=7, 4..=7, 9..=u32::MAX].map(Ok)
        );
        assert_eq!(times("0..1.5ms"), Ok(0..=1_500_000));
        assert_eq!(times("2s.."), Ok(2_000_000_000..=u64::MAX));
        assert!(["", "x", "7-4"].iter().all(|text| numbers(text).is_err()));
        assert!(["1s", "5..6", "2s..1s", "-1s..", "nans.."].iter().all(|it| times(it).is_err()));
    }
}
