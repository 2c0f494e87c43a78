//! Users' text: kept byte for byte, shown repaired.

use std::borrow::Cow;
use std::ffi::c_char;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A name of any bytes. As a string, and in files, invalid UTF-8 is replaced by U+FFFD.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    // Both end in a NUL, so that the C API can lend them without allocating.
    text: Box<str>,
    invalid: Option<Box<[u8]>>,
}

impl Name {
    /// Copies `bytes`.
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        match String::from_utf8([bytes.as_ref(), b"\0"].concat()) {
            Ok(text) => Self { text: text.into(), invalid: None },
            Err(error) => Self {
                text: String::from_utf8_lossy(error.as_bytes()).into(),
                invalid: Some(error.into_bytes().into()),
            },
        }
    }

    /// The bytes as they were given.
    pub fn bytes(&self) -> &[u8] {
        self.bytes_with_nul().split_last().map_or(&[], |(_, bytes)| bytes)
    }

    /// The bytes as a C string, which lasts as long as this does.
    pub fn as_c_ptr(&self) -> *const c_char {
        self.bytes_with_nul().as_ptr().cast()
    }

    /// The bytes as they were given, and a NUL.
    pub fn bytes_with_nul(&self) -> &[u8] {
        self.invalid.as_deref().unwrap_or(self.text.as_bytes())
    }
}

impl Default for Name {
    fn default() -> Self {
        Self::new("")
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text[..self.text.len() - 1]
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

/// `text` with control characters and direction overrides escaped, fit for a terminal or a log.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hazard) {
        return text.into();
    }
    let mut safe = String::new();
    for c in text.chars() {
        if is_hazard(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// A whole JSON or CSV text with the same characters as `\u` escapes, but for line ends and tabs.
/// JSON then means what it did.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| is_hazard(c) && !matches!(c, '\n' | '\t');
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut safe = String::new();
    for c in text.chars() {
        if needs_escape(c) { safe += &format!("\\u{:04x}", u32::from(c)) } else { safe.push(c) }
    }
    safe.into()
}

/// Whether a terminal obeys it, or it reorders the text around it.
fn is_hazard(c: char) -> bool {
    let is_mark = matches!(c, '\u{61C}' | '\u{200E}' | '\u{200F}');
    c.is_control() || is_mark || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_bytes_are_kept_and_shown_repaired() {
        let name = Name::new(b"a\xFF\xE4\xB8");
        assert_eq!(&*name, "a\u{FFFD}\u{FFFD}");
        assert_eq!(name.bytes_with_nul(), b"a\xFF\xE4\xB8\0");
    }

    #[test]
    fn terminal_escapes_are_defused() {
        assert_eq!(printable("层\x1b[2J\n\u{202E}"), "层\\u{1b}[2J\\n\\u{202e}");
    }
}
