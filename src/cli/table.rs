//! Text for a terminal: aligned tables and wrapped lines that fit its width.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use skprof_formats::data::printable;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();

/// The width for output that goes to no terminal.
const PLAIN_WIDTH: usize = 120;
const LEAST_WIDTH: usize = 40;
/// Names are not cut shorter than this, even if the line must wrap.
const LEAST_NAME_WIDTH: usize = 20;

/// Standard output. All text passes through [`printable`], and colour follows the terminal.
pub(super) struct Screen {
    text: String,
    /// Columns.
    pub width: usize,
}

impl Screen {
    pub fn new() -> Self {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse::<u16>().ok());
        let actual = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
        let width = asked.or_else(actual).map_or(PLAIN_WIDTH, usize::from).max(LEAST_WIDTH);
        Self { text: String::new(), width }
    }

    /// One line of differently styled pieces.
    pub fn line(&mut self, pieces: &[(Style, &str)]) {
        for (style, text) in pieces {
            self.text += &format!("{style}{}{style:#}", printable(text));
        }
        self.text.push('\n');
    }

    /// A blank line, a title and a remark.
    pub fn heading(&mut self, title: &str, remark: &str) {
        self.text.push('\n');
        let gap = if remark.is_empty() { "" } else { "  " };
        self.line(&[(BOLD, &clip(title, self.width)), (DIM, gap), (DIM, remark)]);
    }

    /// Text that is broken at spaces, after a `lead` that later lines are indented by.
    pub fn paragraph(&mut self, lead: (Style, &str), style: Style, text: &str) {
        let indent = " ".repeat(lead.1.width());
        let room = self.width.saturating_sub(indent.len()).max(LEAST_NAME_WIDTH);
        let mut lines = vec![String::new()];
        for word in text.split(' ').map(|word| clip(word, room)) {
            match lines.last_mut() {
                Some(line) if line.is_empty() => *line = word,
                Some(line) if line.width() + 1 + word.width() <= room => {
                    *line += &format!(" {word}")
                }
                _ => lines.push(word),
            }
        }
        for (at, line) in lines.iter().enumerate() {
            self.line(&[if at == 0 { lead } else { (Style::new(), &indent) }, (style, line)]);
        }
    }

    /// A table. Titles that start with `<` head text, which is set flush left and cut to fit.
    /// A column whose cells are all empty is left out.
    pub fn table<const N: usize>(
        &mut self,
        titles: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let rows: Vec<_> =
            rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned())).collect();
        let is_text = titles.map(|title| title.starts_with('<'));
        let titles = titles.map(|title| title.trim_start_matches('<').to_owned());
        let mut widths: [usize; N] = std::array::from_fn(|column| {
            match rows.iter().map(|row| row[column].width()).max().unwrap_or(0) {
                0 => 0,
                widest => widest.max(titles[column].width()),
            }
        });
        let needed: usize = widths.iter().filter(|&&it| it > 0).map(|width| width + 2).sum();
        let widest_text = (0..N).filter(|&column| is_text[column]).max_by_key(|&it| widths[it]);
        if let Some(column) = widest_text {
            let cut = widths[column].saturating_sub(needed.saturating_sub(self.width));
            widths[column] = widths[column].min(cut.max(LEAST_NAME_WIDTH));
        }
        for (at, row) in std::iter::once(&titles).chain(&rows).enumerate() {
            let mut line = String::new();
            for column in (0..N).filter(|&column| widths[column] > 0) {
                let cell = clip(&row[column], widths[column]);
                let pad = " ".repeat(widths[column].saturating_sub(cell.width()));
                line += &if is_text[column] {
                    format!("  {cell}{pad}")
                } else {
                    format!("  {pad}{cell}")
                };
            }
            self.line(&[(if at == 0 { DIM } else { Style::new() }, line.trim_end())]);
        }
    }

    /// The lines so far.
    pub fn lines(&self) -> usize {
        self.text.lines().count()
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// Writes it all out.
    pub fn print(self) -> io::Result<()> {
        anstream::stdout().lock().write_all(self.text.as_bytes())
    }
}

/// Printable `text` in at most `width` columns. It loses its middle, since names differ at both ends.
pub(super) fn clip(text: &str, width: usize) -> String {
    fn fitting(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits = |c: &char| {
            room.checked_sub(c.width().unwrap_or(0).max(1)).map(|left| room = left).is_some()
        };
        chars.take_while(fits).map(char::len_utf8).sum()
    }
    let text = printable(text);
    if text.width() <= width {
        return text.into();
    }
    let room = width.saturating_sub(3);
    let head = fitting(text.chars(), room - room / 3);
    let tail = fitting(text[head..].chars().rev(), room / 3);
    format!("{}...{}", &text[..head], &text[text.len() - tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_align_wide_characters_and_fit_the_screen() {
        let mut screen = Screen { text: String::new(), width: 40 };
        let rows = [["1", "", "层层\x1b[2J", "x"], ["100", "", &"abc".repeat(30), "y"]];
        screen.table(["n", "none", "<name", "<z"], rows.map(|row| row.map(String::from)));
        let expected = [
            "    n  name                            z",
            "    1  层层\\u{1b}[2J                   x",
            "  100  abcabcabcabcabcabc...abcabcabc  y",
        ];
        let plain = anstream::adapter::strip_str(&screen.text).to_string();
        assert_eq!(plain.lines().collect::<Vec<_>>(), expected);
    }
}
