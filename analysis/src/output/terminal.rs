//! Keeps the names in an export from giving orders to the terminal that it is written to.

use skprof_formats::data::printable_lines;

/// Makes a stream printable a line at a time, so that no character is cut in two.
#[derive(Default)]
pub struct LineEscaper {
    line: Vec<u8>,
}

impl LineEscaper {
    /// The text of the lines that these bytes end.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let Some(last) = memchr::memrchr(b'\n', bytes) else {
            self.line.extend(bytes);
            return String::new();
        };
        let (lines, rest) = bytes.split_at(last + 1);
        self.line.extend(lines);
        let text = self.finish();
        self.line.extend(rest);
        text
    }

    /// The text that is left.
    pub fn finish(&mut self) -> String {
        printable_lines(&String::from_utf8_lossy(&std::mem::take(&mut self.line))).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_escaped_wherever_the_stream_is_cut() {
        let bytes = "a,\x1b[2J\u{9b}层\n\u{202e}b\r".as_bytes();
        for at in 0..bytes.len() {
            let mut escaper = LineEscaper::default();
            let text = [escaper.push(&bytes[..at]), escaper.push(&bytes[at..]), escaper.finish()];
            assert_eq!(text.concat(), "a,\\u001b[2J\\u009b层\n\\u202eb\\u000d");
        }
    }
}
