//! Events in any JSON spelling. A general parser would turn times into `f64`, and could not go on
//! after damage.

use memchr::memchr2;
use skprof_formats::data::{CoreKind, NodeId, ScopeId, Span};

use super::event::{Event, Title};
use crate::input::decimal;

/// How deep an event's values may nest.
const MAX_DEPTH: usize = 64;

/// What a well-formed object turned out to be.
#[derive(Debug, PartialEq)]
pub enum Object<'a> {
    Event(Event<'a>),
    /// Metadata, a counter, a model's span or the stock recorder's closing `{}`.
    Ignored,
    /// A span of some other tool.
    Foreign,
    /// One of our events, with this field missing or impossible.
    Invalid(&'static str),
    /// One of our events, of a launch whose blocks are past counting.
    TooManyBlocks,
}

/// Why there is no object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// The text ends first.
    Incomplete,
    Malformed,
}

/// The object at the start of `text`, and how far the parser read.
pub fn parse(text: &[u8]) -> (Result<Object<'_>, Stop>, usize) {
    let mut scanner = Scanner { text, at: 0 };
    let mut fields = Fields::default();
    let result = scanner.members(|scanner, key| {
        let field = match key {
            b"ph" => &mut fields.ph,
            b"name" => &mut fields.name,
            b"pid" => &mut fields.pid,
            b"tid" => &mut fields.tid,
            b"ts" => &mut fields.ts,
            b"dur" => &mut fields.dur,
            b"args" if scanner.peek()? == b'{' => return fields.read_args(scanner),
            _ => &mut None,
        };
        scanner.value(1).map(|value| *field = value)
    });
    (result.map(|()| fields.interpret()), scanner.at)
}

/// The text of each scalar that matters, without quotes.
#[derive(Default)]
struct Fields<'a> {
    ph: Option<&'a [u8]>,
    name: Option<&'a [u8]>,
    pid: Option<&'a [u8]>,
    tid: Option<&'a [u8]>,
    ts: Option<&'a [u8]>,
    dur: Option<&'a [u8]>,
    model: Option<&'a [u8]>,
    sk_id: Option<&'a [u8]>,
    node_id: Option<&'a [u8]>,
    kernel_type: Option<&'a [u8]>,
    stream_id: Option<&'a [u8]>,
}

impl<'a> Fields<'a> {
    fn read_args(&mut self, scanner: &mut Scanner<'a>) -> Result<(), Stop> {
        scanner.members(|scanner, key| {
            let field = match key {
                b"modelId" | b"modelRI" => &mut self.model,
                b"skId" => &mut self.sk_id,
                b"nodeId" => &mut self.node_id,
                b"kernelType" => &mut self.kernel_type,
                b"streamId" => &mut self.stream_id,
                _ => &mut None,
            };
            scanner.value(2).map(|value| *field = value)
        })
    }

    fn interpret(self) -> Object<'a> {
        let kind = match self.pid {
            Some(b"AIC") => Some(CoreKind::Cube),
            Some(b"AIV") => Some(CoreKind::Vector),
            _ => None,
        };
        let ours = self.sk_id.is_some() && self.dur.is_some();
        match (self.ph, kind) {
            _ if self.name.is_some_and(|name| name.starts_with(b"modelRI:")) => Object::Ignored,
            (Some(b"X"), Some(_)) if self.name.is_some_and(Title::shows_too_many_blocks) => {
                Object::TooManyBlocks
            }
            (Some(b"X"), Some(kind)) => {
                self.event(kind).map_or_else(Object::Invalid, Object::Event)
            }
            (Some(b"X"), None) if ours => Object::Invalid("pid"),
            (Some(b"X"), None) => Object::Foreign,
            _ if ours => Object::Invalid("ph"),
            _ => Object::Ignored,
        }
    }

    fn event(&self, kind: CoreKind) -> Result<Event<'a>, &'static str> {
        let mut title = self.name.and_then(Title::parse).ok_or("name")?;
        let mut sk_id = self.sk_id;
        // The first release gave a superkernel's id in place of its name.
        if let (None, Some(id)) = (sk_id, title.name.strip_prefix(b"skId:")) {
            sk_id = Some(id.trim_ascii());
            title.name = b"";
        }
        let start_ps = self.ts.and_then(decimal::picoseconds).ok_or("ts")?;
        let duration_ps = self.dur.and_then(decimal::picoseconds).ok_or("dur")?;
        let Span { start, end } = decimal::span(start_ps, duration_ps).ok_or("ts")?;
        let node_id =
            self.node_id.map_or(Some(NodeId::SUPERKERNEL), |id| decimal::integer(id).map(NodeId));
        Ok(Event {
            title,
            kind,
            core: self.tid.and_then(decimal::integer).ok_or("tid")?,
            start,
            end,
            model: self.model,
            sk_id: sk_id.and_then(decimal::integer).map(ScopeId).ok_or("skId")?,
            node_id: node_id.ok_or("nodeId")?,
            placement: self.kernel_type.zip(self.stream_id.and_then(decimal::integer)),
        })
    }
}

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match *self.text.get(self.at).ok_or(Stop::Incomplete)? {
                byte if byte.is_ascii_whitespace() => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    fn accept(&mut self, byte: u8) -> Result<bool, Stop> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Stop> {
        if self.accept(byte)? { Ok(()) } else { Err(Stop::Malformed) }
    }

    /// Reads a list between two brackets. A comma may follow the last item.
    fn list(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.expect(open)?;
        while !self.accept(close)? {
            item(self)?;
            if !self.accept(b',')? {
                return self.expect(close);
            }
        }
        Ok(())
    }

    /// Reads an object. `member` reads the value of each key.
    fn members(
        &mut self,
        mut member: impl FnMut(&mut Self, &'a [u8]) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.list(*b"{}", |scanner| {
            let key = scanner.string()?;
            scanner.expect(b':')?;
            member(scanner, key)
        })
    }

    fn string(&mut self) -> Result<&'a [u8], Stop> {
        self.expect(b'"')?;
        let start = self.at;
        loop {
            let rest = self.text.get(self.at..).unwrap_or_default();
            // Most strings are keys, which end sooner than a vector search gets going.
            let near = rest.iter().take(8).position(|byte| matches!(byte, b'"' | b'\\'));
            let Some(length) = near.or_else(|| memchr2(b'"', b'\\', rest)) else {
                self.at = self.text.len();
                return Err(Stop::Incomplete);
            };
            self.at += length + 1;
            if rest[length] == b'"' {
                return Ok(&self.text[start..self.at - 1]);
            }
            self.at += 1;
        }
    }

    /// A scalar's text; `None` for `null`, an array or an object.
    fn value(&mut self, depth: usize) -> Result<Option<&'a [u8]>, Stop> {
        match self.peek()? {
            b'"' => self.string().map(Some),
            b'{' | b'[' if depth >= MAX_DEPTH => Err(Stop::Malformed),
            b'{' => self.members(|scanner, _| scanner.value(depth + 1).map(drop)).map(|()| None),
            b'[' => self.list(*b"[]", |scanner| scanner.value(depth + 1).map(drop)).map(|()| None),
            _ => {
                let rest = &self.text[self.at..];
                let is_part =
                    |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-');
                let word = &rest[..rest.iter().take_while(is_part).count()];
                self.at += word.len();
                match word {
                    b"" => Err(Stop::Malformed),
                    b"null" => Ok(None),
                    _ => Ok(Some(word)),
                }
            }
        }
    }
}
