//! One event of a trace, between its text and its record.

use skprof_formats::data::{CoreKind, DeviceTime, NodeId, ScopeId};

/// A superkernel's or a node's event. Text is as in the file, escapes included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event<'a> {
    pub title: Title<'a>,
    pub kind: CoreKind,
    /// The core's id, which in a trace is below 256.
    pub core: u8,
    pub start: DeviceTime,
    pub end: DeviceTime,
    /// `modelId` or `modelRI`. The first release left it out of superkernels' events.
    pub model: Option<&'a [u8]>,
    pub sk_id: ScopeId,
    pub node_id: NodeId,
    /// `kernelType` and `streamId`, which skprof writes together or not at all.
    pub placement: Option<(&'a [u8], u32)>,
}

/// The parts of an event's `name`, which reads `[block/blocks]name`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Title<'a> {
    pub block: u8,
    pub blocks: u8,
    pub name: &'a [u8],
}

impl<'a> Title<'a> {
    /// Splits an event's `name`.
    #[inline(always)]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (block, rest) = count(text.strip_prefix(b"[")?)?;
        let (blocks, rest) = count(rest.strip_prefix(b"/").or_else(|| rest.strip_prefix(b"\\/"))?)?;
        let name = rest.strip_prefix(b"]")?;
        (block < blocks).then_some(Self { block, blocks, name })
    }

    /// Whether an event's `name` is of block 255, which only a launch of more than 255 blocks has,
    /// or of block 0 of that many. A device writes only the low byte of their count.
    pub fn shows_too_many_blocks(text: &[u8]) -> bool {
        let numbers = || {
            let inner = text.strip_prefix(b"[")?.split(|&byte| byte == b']').next()?;
            let (block, blocks) = str::from_utf8(inner).ok()?.split_once('/')?;
            Some((block.trim_end_matches('\\').parse::<u8>().ok()?, blocks.parse::<u32>().ok()?))
        };
        matches!(numbers(), Some((u8::MAX, _) | (0, 256..)))
    }
}

#[inline]
fn count(text: &[u8]) -> Option<(u8, &[u8])> {
    let digit = |byte: &u8| byte - b'0';
    match text {
        [a @ b'0'..=b'2', b @ b'0'..=b'9', c @ b'0'..=b'9', rest @ ..] => {
            Some(((digit(a) * 100).checked_add(digit(b) * 10 + digit(c))?, rest))
        }
        [a @ b'0'..=b'9', b @ b'0'..=b'9', rest @ ..] => Some((digit(a) * 10 + digit(b), rest)),
        [a @ b'0'..=b'9', rest @ ..] => Some((digit(a), rest)),
        _ => None,
    }
}
