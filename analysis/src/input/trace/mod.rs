//! Trace JSON of every stock release and of skprof, as written, re-saved or damaged.
//!
//! The file is streamed, and only its records stay in memory.

mod batch;
mod collector;
mod event;
mod object;
mod revisions;
#[cfg(test)]
mod tests;
mod verbatim;
mod window;

use std::io::{self, Read};
use std::path::Path;

use memchr::memmem;
use skprof_formats::data::{FileError, Recording, RecordingKind};

use self::collector::Collector;
use self::object::{Object, Stop};
use self::window::Window;
use super::content::{self, Reading, refusal};
use super::sniff;

/// Reads a trace. `path` is only for messages.
pub fn read(bytes: impl Read, path: &Path, threads: usize) -> Result<Recording, FileError> {
    let mut reader = Reader {
        window: Window::new(content::text(bytes)),
        events: Collector::new(),
        threads: threads.min(batch::MOST_THREADS),
        verbatim_bytes: 0,
        foreign: 0,
        damage: Damage::default(),
    };
    let cut = reader.read_all().reading(path)?;
    let Reader { events, foreign, damage, .. } = reader;
    let collected = events.finish().reading(path)?;
    let mut recording =
        super::in_memory(path, RecordingKind::Trace, collected.cores, collected.names);
    recording.header.device.arch = collected.chip.map(|chip| chip.arch());
    recording.header.gaps = collected.gaps;
    recording.header.cut = cut;
    let warnings = &mut recording.header.warnings;
    if cut {
        warnings.push(format!(
            "the file is cut short or still being written; read its {} whole events",
            recording.header.records
        ));
    }
    if let Some(first) = damage.first {
        let places = damage.places;
        warnings.push(format!("skipped damage in {places} place(s), first {first}"));
    }
    if collected.repaired {
        warnings.push("repaired names with an unescaped quote, backslash or control character, or invalid UTF-8".into());
    }
    if foreign > 0 {
        warnings.push(format!("ignored {foreign} span(s) that are on no AIC or AIV core"));
    }
    Ok(recording)
}

/// What holds the events.
#[derive(Clone, Copy, PartialEq)]
enum Container {
    Array,
    /// An object with an array called `traceEvents`.
    Object,
    /// Nothing, as in JSON Lines.
    Bare,
}

#[derive(Default)]
struct Damage {
    places: u64,
    /// Where the first is, and what is wrong there.
    first: Option<String>,
    /// No event has been read since the last.
    ongoing: bool,
    /// Bytes parsed in vain.
    wasted: u64,
}

struct Reader<R> {
    window: Window<R>,
    events: Collector,
    threads: usize,
    /// The text of the verbatim events since threads last worked in vain.
    verbatim_bytes: usize,
    foreign: u64,
    damage: Damage,
}

impl<R: Read> Reader<R> {
    /// Returns whether the file is cut short.
    fn read_all(&mut self) -> io::Result<bool> {
        let container = self.enter()?;
        let seems = sniff::describe_json(self.window.text());
        let cut = self.read_events(container)?;
        if !self.events.is_empty() {
            return Ok(cut);
        }
        match (&self.damage.first, self.foreign) {
            (None, 0) => Ok(cut),
            (Some(first), _) if seems == sniff::TRACE => Err(refusal(
                format!("none of its events can be read: there is damage {first}"),
                "give the file as the recorder wrote it",
            )),
            _ => Err(sniff::foreign(seems)),
        }
    }

    /// Moves to the first event.
    fn enter(&mut self) -> io::Result<Container> {
        const KEY: &[u8] = br#""traceEvents""#;
        match self.window.skip_while(|byte| byte.is_ascii_whitespace())? {
            Some(b'[') => {
                self.window.consume(1);
                return Ok(Container::Array);
            }
            Some(b'{') => {}
            _ => return Err(sniff::foreign(sniff::describe(self.window.text()))),
        }
        if let (Ok(Object::Event(_)), _) = object::parse(self.window.text()) {
            return Ok(Container::Bare);
        }
        loop {
            let text = self.window.text();
            let events = memmem::find_iter(text, KEY).find_map(|at| {
                let value = text[at + KEY.len()..].trim_ascii_start().strip_prefix(b":")?;
                value.trim_ascii_start().strip_prefix(b"[")
            });
            if let Some(events) = events {
                self.window.consume(text.len() - events.len());
                return Ok(Container::Object);
            }
            if text.len() >= window::MAX_BYTES || !self.window.extend()? {
                return Err(sniff::foreign(sniff::describe_json(self.window.text())));
            }
        }
    }

    fn read_events(&mut self, container: Container) -> io::Result<bool> {
        loop {
            self.read_verbatim()?;
            match self.window.skip_while(|byte| byte == b',' || byte.is_ascii_whitespace())? {
                None => return Ok(container != Container::Bare),
                Some(b'{') => {
                    if !self.read_object()? {
                        return Ok(true);
                    }
                }
                Some(b']') => {
                    self.window.consume(1);
                    if let Some(cut) = self.leave(container)? {
                        return Ok(cut);
                    }
                    self.skip_damage("text after the closing bracket")?;
                }
                Some(_) => self.skip_damage("text that is no event")?,
            }
        }
    }

    /// Reads events for as long as they are whole and spelled as the recorders spell them.
    fn read_verbatim(&mut self) -> io::Result<()> {
        let batch_bytes = self.threads * batch::SHARE_BYTES;
        if self.threads > 1 && self.verbatim_bytes >= batch_bytes {
            self.window.widen(batch_bytes);
            if self.window.text().len() >= batch_bytes / 2 {
                return self.read_batch();
            }
        }
        let bytes = batch::parse_share(self.window.text(), |event| self.events.push(event))?;
        self.consume_events(bytes);
        Ok(())
    }

    /// The same on several threads.
    fn read_batch(&mut self) -> io::Result<()> {
        let bytes =
            batch::parse(self.window.text(), self.threads, |event| self.events.push(event))?;
        self.consume_events(bytes);
        if self.window.text().len() > verbatim::MAX_EVENT {
            self.verbatim_bytes = 0;
        }
        Ok(())
    }

    fn consume_events(&mut self, bytes: usize) {
        self.window.consume(bytes);
        self.verbatim_bytes = self.verbatim_bytes.saturating_add(bytes);
        self.damage.ongoing &= bytes == 0;
    }

    /// Reads an object or skips damage; `false` if the file ends within the object.
    fn read_object(&mut self) -> io::Result<bool> {
        let mut ended = false;
        loop {
            let text = self.window.text();
            let (mut result, mut length) = object::parse(text);
            if result.is_err()
                && let Some((event, rest)) = verbatim::salvage(text)
            {
                self.events.note_salvaged(event.title.name);
                result = Ok(Object::Event(event));
                length = text.len() - rest.len();
            }
            // The end of a name with a stray quote may lie beyond the window.
            let may_be_whole = result == Err(Stop::Incomplete) || text.len() < verbatim::MAX_EVENT;
            match result {
                Ok(Object::Event(event)) => {
                    self.events.push(&event)?;
                    self.damage.ongoing = false;
                }
                Ok(Object::Ignored) => {}
                Ok(Object::Foreign) => self.foreign += 1,
                Ok(Object::TooManyBlocks) => {
                    return Err(refusal(
                        "a launch in it has more than 255 blocks on a kind of core, the most that a record can count",
                        "launch its superkernel with fewer blocks, and record again",
                    ));
                }
                Ok(Object::Invalid(field)) => {
                    self.note_damage(&format!("an event whose `{field}` is missing or impossible"));
                }
                Err(_) if may_be_whole && !ended => {
                    ended = !self.window.extend()?;
                    continue;
                }
                Err(Stop::Incomplete) => return Ok(false),
                Err(Stop::Malformed) => {
                    self.damage.wasted += length as u64;
                    self.note_damage("invalid JSON");
                    self.window.consume(1);
                    return self.skip_damage("invalid JSON").map(|()| true);
                }
            }
            self.window.consume(length);
            return Ok(true);
        }
    }

    /// After a closing bracket: whether the file is cut, or `None` if that bracket was not the end.
    fn leave(&mut self, container: Container) -> io::Result<Option<bool>> {
        let space = |byte: u8| byte.is_ascii_whitespace();
        match (self.window.skip_while(space)?, container) {
            (None, _) => return Ok(Some(container == Container::Object)),
            (Some(b'['), Container::Array) if !self.damage.ongoing => return Err(concatenated()),
            (Some(b'}'), Container::Object) => {
                self.window.consume(1);
                return match self.window.skip_while(space)? {
                    None => Ok(Some(false)),
                    Some(b'{') if !self.damage.ongoing => Err(concatenated()),
                    Some(_) => Ok(None),
                };
            }
            (Some(b','), Container::Object) if !self.damage.ongoing => self.window.consume(1),
            _ => return Ok(None),
        }
        if self.window.skip_while(space)? == Some(b'{') {
            return Ok(None);
        }
        // The object's other members are read through, so that a gzip checksum is reached.
        self.window.skip_while(|_| true).map(|_| Some(false))
    }

    fn note_damage(&mut self, what: &str) {
        if !self.damage.ongoing {
            self.damage.ongoing = true;
            self.damage.places += 1;
            let offset = self.window.offset();
            self.damage.first.get_or_insert_with(|| format!("at byte {offset}: {what}"));
            self.events.damage();
        }
    }

    /// Moves to the next place where an event may start or the array may end.
    fn skip_damage(&mut self, what: &str) -> io::Result<()> {
        self.note_damage(what);
        // Without a bound, crafted text is parsed to its end from each of its braces.
        if self.damage.wasted > 4 * (self.window.offset() + window::MAX_BYTES as u64) {
            return Err(refusal("it is too damaged to salvage", "copy the file again"));
        }
        self.window.skip_while(|byte| !matches!(byte, b'{' | b']')).map(drop)
    }
}

fn concatenated() -> io::Error {
    refusal("it holds several traces one after another", "give each as a file of its own")
}
