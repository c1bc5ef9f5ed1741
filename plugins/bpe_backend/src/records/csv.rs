//! CSV and TSV, as Python's `csv` reads them in its strict mode.

use memchr::{memchr, memchr3};

use super::Texts;

#[derive(Clone, Copy)]
pub struct Dialect {
    /// None for a table with one column.
    pub separator: Option<u8>,
    /// Whether a quotation mark may open a cell.
    pub quoted: bool,
}

/// A cell as it is written, less the quotation marks around it.
struct Cell<'a> {
    bytes: &'a [u8],
    is_quoted: bool,
}

enum Fault {
    /// The data ends inside a quoted cell.
    Unclosed,
    /// Text follows the quotation mark that closes a cell.
    StrayQuote,
}

impl Dialect {
    /// Each row's cells at `places`, joined. Blank rows are left out. Others have `width` cells.
    pub fn texts(self, data: &[u8], width: usize, places: &[usize], joiner: &str) -> Option<Texts> {
        let mut texts = Texts::for_block(data)?;
        let (mut rest, mut cells) = (data, Vec::new());
        while !rest.is_empty() {
            rest = self.read_row(rest, &mut cells).ok()?;
            if cells.iter().all(Cell::is_blank) {
                continue;
            }
            if cells.len() != width {
                return None;
            }
            for (number, &place) in places.iter().enumerate() {
                if number > 0 {
                    texts.bytes.extend(joiner.as_bytes());
                }
                cells.get(place)?.append_to(&mut texts.bytes);
            }
            texts.end_text();
        }
        Some(texts)
    }

    /// Where the last row ends that is whole and ends in `line_end`, or else zero.
    pub fn last_row_end(self, data: &[u8], line_end: u8) -> Option<usize> {
        let (mut rest, mut cells, mut end) = (data, Vec::new(), 0);
        while !rest.is_empty() {
            match self.read_row(rest, &mut cells) {
                Ok(after) => rest = after,
                Err(Fault::Unclosed) => break,
                Err(Fault::StrayQuote) => return None,
            }
            let read = data.len() - rest.len();
            if data[read - 1] == line_end {
                end = read;
            }
        }
        Some(end)
    }

    /// Reads the first row's cells, and returns what follows its line end.
    fn read_row<'a>(
        self,
        mut rest: &'a [u8],
        cells: &mut Vec<Cell<'a>>,
    ) -> Result<&'a [u8], Fault> {
        cells.clear();
        loop {
            let (cell, after) = self.read_cell(rest)?;
            cells.push(cell);
            match after {
                [] => return Ok(after),
                [b'\r', b'\n', next @ ..] | [b'\r' | b'\n', next @ ..] => return Ok(next),
                [byte, next @ ..] if Some(*byte) == self.separator => rest = next,
                _ => return Err(Fault::StrayQuote),
            }
        }
    }

    fn read_cell(self, data: &[u8]) -> Result<(Cell<'_>, &[u8]), Fault> {
        let Some(inside) = data.strip_prefix(b"\"").filter(|_| self.quoted) else {
            let end = memchr3(self.separator.unwrap_or(b'\n'), b'\r', b'\n', data);
            let (bytes, after) = data.split_at(end.unwrap_or(data.len()));
            return Ok((Cell { bytes, is_quoted: false }, after));
        };
        let mut end = 0;
        loop {
            end += memchr(b'"', &inside[end..]).ok_or(Fault::Unclosed)?;
            if inside.get(end + 1) != Some(&b'"') {
                return Ok((Cell { bytes: &inside[..end], is_quoted: true }, &inside[end + 1..]));
            }
            end += 2;
        }
    }
}

impl Cell<'_> {
    /// Python's `str.strip` takes four control characters for white space too.
    fn is_blank(&self) -> bool {
        let is_space = |it: char| it.is_whitespace() || ('\x1C'..='\x1F').contains(&it);
        !self.bytes.first().is_some_and(u8::is_ascii_graphic)
            && simdutf8::basic::from_utf8(self.bytes).is_ok_and(|text| text.chars().all(is_space))
    }

    fn append_to(&self, out: &mut Vec<u8>) {
        let mut rest = self.bytes;
        // In a quoted cell, each quotation mark is written twice.
        while self.is_quoted
            && let Some(quote) = memchr(b'"', rest)
        {
            out.extend_from_slice(&rest[..=quote]);
            rest = &rest[quote + 2..];
        }
        out.extend_from_slice(rest);
    }
}
