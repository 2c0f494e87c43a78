//! Text on its way to C, and to standard error.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::io::{self, Write};
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// A name or a reason. Any object will do, since a mistake must not raise in a server.
pub struct Text<'py>(Bound<'py, PyBytes>);

impl<'py> Text<'py> {
    pub fn of(object: &Bound<'py, PyAny>) -> Self {
        let encoded = object.cast::<PyString>().ok().and_then(|text| text.encode_utf8().ok());
        match encoded {
            Some(bytes) if !bytes.as_bytes().contains(&0) => Self(bytes),
            _ => Self::mended(object),
        }
    }

    /// For what is no string, or has a lone surrogate or a NUL.
    #[cold]
    fn mended(object: &Bound<'py, PyAny>) -> Self {
        let text = match object.str() {
            Ok(text) => text.to_string_lossy().replace('\0', "\u{FFFD}"),
            Err(_) => "(unprintable)".into(),
        };
        Self(PyBytes::new(object.py(), text.as_bytes()))
    }

    #[allow(unsafe_code, reason = "it saves a copy for each event")]
    pub fn as_c_str(&self) -> &CStr {
        // SAFETY: Python keeps a NUL after the content of `bytes`, which never changes.
        unsafe { CStr::from_ptr(pyo3::ffi::PyBytes_AsString(self.0.as_ptr())) }
    }
}

/// Writes a line to standard error, unless this process has written the same before.
pub fn say_once(line: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    // A fork may have caught the lock held. Saying it twice is better than waiting for ever.
    let is_new = SAID.try_lock().map_or(true, |mut said| said.insert(line.into()));
    if is_new {
        let _ = io::stderr().write_all(format!("skprof: {line}\n").as_bytes());
    }
}
