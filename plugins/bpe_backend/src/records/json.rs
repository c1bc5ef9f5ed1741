//! JSON Lines.
//!
//! Documents have an escape on every line. A general parser stops at each, and takes a fifth as
//! long as encoding does.

use super::Texts;
use crate::base::cpu::{Vector, block};

/// Python refuses values that are nested far deeper than this, and far longer numbers.
const MAX_DEPTH: usize = 64;
const MAX_DIGITS: usize = 256;

/// Each record's `fields`, joined. A dot in a field's name may lead into a nested object.
pub fn texts(vector: impl Vector, data: &[u8], fields: &[&str], joiner: &str) -> Option<Texts> {
    let mut texts = Texts::for_block(data)?;
    let mut parser = Parser { vector, rest: data, unwanted: Vec::new() };
    while let Some(first) = parser.peek() {
        if first != b'\n' {
            let record = parser.rest;
            for (number, field) in fields.iter().enumerate() {
                if number > 0 {
                    texts.bytes.extend(joiner.as_bytes());
                }
                parser.rest = record;
                parser.field_of_object(field, &mut texts.bytes)?;
            }
            texts.end_text();
        }
        if parser.peek().is_some() {
            parser.expect(b'\n')?;
        }
    }
    Some(texts)
}

/// Each method reads on, and returns None if the text is not what it reads.
struct Parser<'a, V> {
    vector: V,
    rest: &'a [u8],
    /// The last key, or the last string that was passed over.
    unwanted: Vec<u8>,
}

impl<V: Vector> Parser<'_, V> {
    /// Passes over white space. A line feed is none, since it ends a record.
    fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\t' | b'\r', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.first().copied()
    }

    fn expect(&mut self, wanted: u8) -> Option<()> {
        (self.peek()? == wanted).then(|| self.rest = &self.rest[1..])
    }

    /// Appends the string that an object has, just once, under this name.
    fn field_of_object(&mut self, field: &str, out: &mut Vec<u8>) -> Option<()> {
        let mut times_found = 0;
        self.each_item(b'{', b'}', |parser| {
            parser.key()?;
            match field.split_once('.') {
                _ if parser.unwanted == field.as_bytes() => parser.string(out)?,
                Some((outer, inner)) if parser.unwanted == outer.as_bytes() => {
                    parser.field_of_object(inner, out)?;
                }
                _ => return parser.skip_value(MAX_DEPTH),
            }
            times_found += 1;
            Some(())
        })?;
        (times_found == 1).then_some(())
    }

    fn each_item(
        &mut self,
        opening: u8,
        closing: u8,
        mut read_item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.expect(opening)?;
        if self.peek()? != closing {
            read_item(self)?;
            while self.expect(b',').is_some() {
                read_item(self)?;
            }
        }
        self.expect(closing)
    }

    fn key(&mut self) -> Option<()> {
        self.skip_string()?;
        self.expect(b':')
    }

    fn skip_value(&mut self, depth_left: usize) -> Option<()> {
        let depth_left = depth_left.checked_sub(1)?;
        match self.peek()? {
            b'"' => self.skip_string(),
            b'[' => self.each_item(b'[', b']', |parser| parser.skip_value(depth_left)),
            b'{' => self.each_item(b'{', b'}', |parser| {
                parser.key()?;
                parser.skip_value(depth_left)
            }),
            b't' => self.skip(b"true"),
            b'f' => self.skip(b"false"),
            b'n' => self.skip(b"null"),
            _ => self.skip_number(),
        }
    }

    fn skip(&mut self, wanted: &[u8]) -> Option<()> {
        self.rest = self.rest.strip_prefix(wanted)?;
        Some(())
    }

    fn skip_number(&mut self) -> Option<()> {
        self.skip(b"-");
        self.skip(b"0").or_else(|| self.skip_digits())?;
        if self.skip(b".").is_some() {
            self.skip_digits()?;
        }
        if self.skip(b"e").or_else(|| self.skip(b"E")).is_some() {
            self.skip(b"+").or_else(|| self.skip(b"-"));
            self.skip_digits()?;
        }
        Some(())
    }

    fn skip_digits(&mut self) -> Option<()> {
        let count = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (1..=MAX_DIGITS).contains(&count).then(|| self.rest = &self.rest[count..])
    }

    fn skip_string(&mut self) -> Option<()> {
        let mut unwanted = std::mem::take(&mut self.unwanted);
        unwanted.clear();
        self.string(&mut unwanted)?;
        self.unwanted = unwanted;
        Some(())
    }

    fn string(&mut self, out: &mut Vec<u8>) -> Option<()> {
        self.expect(b'"')?;
        let (vector, rest) = (self.vector, self.rest);
        self.rest = vector.run(
            #[inline(always)]
            || unescape(vector, rest, out),
        )?;
        Some(())
    }
}

/// Appends a string that has been opened, and returns what follows its closing quotation mark.
#[inline(always)]
fn unescape<'a>(vector: impl Vector, mut rest: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        // Past the end there are zeros, which are control characters.
        let bytes: [u8; 64] = block(rest);
        let stops = vector.equal64(&bytes, b'"')
            | vector.equal64(&bytes, b'\\')
            | vector.within64(&bytes, 0, 0x1F);
        // To copy a fixed length and drop some of it is quicker than to copy just enough.
        let (len, plain) = (out.len(), stops.trailing_zeros() as usize);
        out.extend_from_slice(&bytes);
        out.truncate(len + plain);
        rest = &rest[plain..];
        match rest {
            _ if stops == 0 => {}
            [b'"', after @ ..] => return Some(after),
            [b'\\', b'u', ..] => {
                while let [b'\\', b'u', ..] = rest {
                    let character = numbered_character(&mut rest)?;
                    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }
            [b'\\', letter, after @ ..] if ESCAPED[usize::from(*letter)] != 0 => {
                out.push(ESCAPED[usize::from(*letter)]);
                rest = after;
            }
            _ => return None,
        }
    }
}

/// What each byte stands for after a backslash, or zero.
const ESCAPED: [u8; 256] = {
    let (letters, meanings) = (b"\"\\/bfnrt", b"\"\\/\x08\x0C\n\r\t");
    let (mut table, mut at) = ([0; 256], 0);
    while at < letters.len() {
        table[letters[at] as usize] = meanings[at];
        at += 1;
    }
    table
};

/// Reads `\u00e9`, or a surrogate pair of two such escapes.
#[inline(always)]
fn numbered_character(rest: &mut &[u8]) -> Option<char> {
    let mut code_unit = || {
        let (digits, after) = rest.strip_prefix(b"\\u")?.split_first_chunk::<4>()?;
        *rest = after;
        let add = |unit: u16, &digit: &u8| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
        digits.iter().try_fold(0, add)
    };
    let first = code_unit()?;
    char::from_u32(first.into()).or_else(|| char::decode_utf16([first, code_unit()?]).next()?.ok())
}
