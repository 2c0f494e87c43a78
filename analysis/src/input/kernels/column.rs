//! Numbers as the profiler and spreadsheets write them.

use crate::input::decimal;

/// A cell without the spaces, tabs, quotes and `="…"` that keep it text in a spreadsheet.
pub fn bare(cell: &[u8]) -> &[u8] {
    let padding =
        |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\r' | b'"' | b'\'' | b'=' | 0xC2 | 0xA0);
    let cell = &cell[cell.iter().take_while(padding).count()..];
    &cell[..cell.len() - cell.iter().rev().take_while(padding).count()]
}

/// An id, which may have gained a fraction of zeros or marks between thousands.
pub fn id(cell: &[u8]) -> Option<u32> {
    if cell.iter().all(u8::is_ascii_digit) {
        return decimal::integer(cell);
    }
    let mut column = Column::default();
    let Reading { picoseconds, doubtful } = column.read(cell)?;
    let unit = if doubtful.is_some() && picoseconds % 1_000_000 != 0 { 1000 } else { 1_000_000 };
    u32::try_from(picoseconds / unit).ok().filter(|_| picoseconds % unit == 0)
}

/// A ratio such as `0.552`, in thousandths. It has no thousands, so any mark is decimal.
pub fn thousandths(cell: &[u8]) -> Option<u16> {
    let millionths = decimal::picoseconds(cell).or_else(|| {
        let pointed = bare(cell).iter().map(|&byte| if byte == b',' { b'.' } else { byte });
        decimal::picoseconds(&pointed.collect::<Vec<_>>())
    })?;
    u16::try_from((u64::try_from(millionths).ok()?.checked_add(500)?) / 1000).ok()
}

/// What may set off a fraction, or thousands.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

impl Mark {
    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

/// A cell's value.
pub struct Reading {
    pub picoseconds: u128,
    /// It reads like `1,234`, so it is a thousand times more if that mark is not decimal.
    pub doubtful: Option<Mark>,
}

/// One column of microseconds. Which mark is decimal is known only once all of it is read.
#[derive(Default)]
pub struct Column {
    /// For point and comma: whether a cell has shown it to be the decimal mark.
    decimal: [bool; 2],

    /// The last cell, spelled plainly.
    plain: Vec<u8>,
}

impl Column {
    pub fn read(&mut self, cell: &[u8]) -> Option<Reading> {
        let cell = bare(cell);
        let is_mark = |byte: &u8| matches!(byte, b'.' | b',');
        let mut whole = cell;
        let mut fraction = &[][..];
        let mut shown = None;
        let mut doubt = None;
        if let Some(at) = cell.iter().rposition(is_mark) {
            let mark = if cell[at] == b',' { Mark::Comma } else { Mark::Point };
            if cell[..at].contains(&cell[at]) {
                shown = Some(mark.other());
            } else {
                whole = &cell[..at];
                fraction = &cell[at + 1..];
                let is_group = fraction.len() == 3 && fraction.iter().all(u8::is_ascii_digit);
                if is_group && matches!(whole, [b'1'..=b'9', ..]) && whole.len() <= 3 {
                    doubt = Some(mark);
                } else {
                    shown = Some(mark);
                }
            }
        }
        self.plain.clear();
        // Thousands are set apart by a mark, an apostrophe, or a space of any width.
        let parts_groups = |byte: &u8| is_mark(byte) || b" '".contains(byte) || !byte.is_ascii();
        for group in whole.split(parts_groups).filter(|group| !group.is_empty()) {
            if !self.plain.is_empty() && group.len() != 3 {
                return None;
            }
            self.plain.extend_from_slice(group);
        }
        if !fraction.is_empty() {
            self.plain.push(b'.');
            self.plain.extend_from_slice(fraction);
        }
        let picoseconds = decimal::picoseconds(&self.plain)?;
        if let Some(mark) = shown {
            self.decimal[mark as usize] = true;
        }
        Some(Reading { picoseconds, doubtful: doubt })
    }

    /// The last cell's digits before any exponent.
    pub fn digits(&self) -> usize {
        let mantissa = self.plain.iter().take_while(|byte| !byte.is_ascii_alphabetic());
        mantissa.filter(|byte| byte.is_ascii_digit()).count()
    }

    /// What a doubtful cell with this mark must be multiplied by; `None` if nothing tells.
    ///
    /// The `other` column is asked last, because a spreadsheet may have left it as text.
    pub fn factor(&self, mark: Mark, other: &Self, separator: u8) -> Option<u64> {
        match (self.decimal[mark as usize], self.decimal[mark.other() as usize]) {
            (true, false) => Some(1),
            (false, true) => Some(1000),
            (true, true) => None,
            (false, false) => {
                let is_usual = mark == Mark::Point || separator != b',';
                (is_usual || other.decimal[mark as usize]).then_some(1)
            }
        }
    }
}
