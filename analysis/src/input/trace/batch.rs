//! Parses a long run of verbatim events on several threads.
//!
//! The text is cut at line ends, which may be anywhere in a damaged file. So a share counts only if
//! the one before it was read to its very end, where one thread would have come to it too.

use std::convert::Infallible;
use std::io;

use memchr::memmem;
use skprof_formats::trace::SEPARATOR;

use super::event::Event;
use super::verbatim;
use crate::threads;

/// The text for each thread. Starting one costs about as much as parsing 100 KB.
pub const SHARE_BYTES: usize = if cfg!(test) { 4 << 10 } else { 2 << 20 };
/// Beyond these, the one thread that reads the file and collects the events is the limit.
pub const MOST_THREADS: usize = 8;

/// Visits the events at the start of `text` in order, and returns the length of their text.
pub fn parse(
    text: &[u8],
    threads: usize,
    mut visit: impl FnMut(&Event<'_>) -> io::Result<()>,
) -> io::Result<usize> {
    let mut shares = split(text, threads);
    let own_share = shares.remove(0);
    let parse_others = || threads::map(shares.iter().copied(), collect);
    let (others, own) = threads::both(threads, parse_others, || parse_share(own_share, &mut visit));
    let mut bytes = own?;
    let mut offered_bytes = own_share.len();
    for ((events, their_bytes), share) in others.into_iter().zip(&shares) {
        if bytes < offered_bytes {
            break;
        }
        events.iter().try_for_each(&mut visit)?;
        bytes += their_bytes;
        offered_bytes += share.len();
    }
    Ok(bytes)
}

/// So many shares of about one size, each but the last ending before a separator.
fn split(mut text: &[u8], count: usize) -> Vec<&[u8]> {
    let take_share = |shares_left: usize| {
        let least_bytes = text.len() / shares_left;
        let line_end = memmem::find(&text[least_bytes..], SEPARATOR);
        let (share, rest) = text.split_at(line_end.map_or(text.len(), |at| least_bytes + at));
        text = rest;
        share
    };
    (1..=count).rev().map(take_share).collect()
}

/// Like [`parse`], on this thread alone.
#[inline]
pub fn parse_share<'a, Error>(
    text: &'a [u8],
    mut visit: impl FnMut(&Event<'a>) -> Result<(), Error>,
) -> Result<usize, Error> {
    let mut rest = text;
    while let Some((event, after)) = verbatim::parse(rest.strip_prefix(SEPARATOR).unwrap_or(rest)) {
        visit(&event)?;
        rest = after;
    }
    Ok(text.len() - rest.len())
}

fn collect(text: &[u8]) -> (Vec<Event<'_>>, usize) {
    const USUAL_EVENT_BYTES: usize = 200;
    let mut events = Vec::with_capacity(text.len() / USUAL_EVENT_BYTES);
    let Ok(bytes) = parse_share::<Infallible>(text, |event| {
        events.push(*event);
        Ok(())
    });
    (events, bytes)
}
