//! The class of each character, from the table that the Python engine uses too.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use crate::base::cpu::{Vector, bits};

/// `Lu`, `Lt`, and the letters without case.
pub const UPPER: u8 = 1;
/// `Ll`, and the letters without case.
pub const LOWER: u8 = 2;
pub const LETTER: u8 = UPPER | LOWER;
pub const MARK: u8 = 4;
pub const NUMBER: u8 = 8;
pub const SPACE: u8 = 16;
/// Punctuation and symbols.
pub const SYMBOL: u8 = 32;
pub const WORD: u8 = 64;
/// NFC may replace or move the character, or combine it with the one before.
pub const NFC_ACTIVE: u8 = 128;

/// A line is a name, and then ranges of code points in hexadecimal.
pub(super) const TABLE: &str = include_str!("../../tokenry_bpe/unicode.txt");

const PLANE: usize = 1 << 16;

pub struct Classes {
    basic: Box<[u8; PLANE]>,
    /// The other planes up to the last with letters. The few classes beyond are in `far`.
    astral: Vec<u8>,
    far: Vec<(RangeInclusive<usize>, u8)>,
}

/// The binding forces this on import: a fork while another thread built it would hang the child.
pub static CLASSES: LazyLock<Classes> = LazyLock::new(Classes::read);

impl Classes {
    fn read() -> Self {
        let (mut near, mut far) = (vec![0; 4 * PLANE], Vec::new());
        for line in TABLE.lines() {
            let mut fields = line.split_ascii_whitespace();
            let class = match fields.next().unwrap_or_default().as_bytes() {
                b"Lu" | b"Lt" => UPPER,
                b"Ll" => LOWER,
                b"Lm" | b"Lo" => LETTER,
                [b'M', _] => MARK,
                [b'N', _] => NUMBER,
                [b'P' | b'S', _] => SYMBOL,
                b"space" => SPACE,
                b"word" => WORD,
                b"nfc_active" => NFC_ACTIVE,
                _ => continue,
            };
            for field in fields {
                let (first, last) = field.split_once('-').unwrap_or((field, field));
                let code = |hex| usize::from_str_radix(hex, 16).expect("the table is in hex");
                let codes = code(first)..=code(last);
                match near.get_mut(codes.clone()) {
                    Some(classes) => classes.iter_mut().for_each(|known| *known |= class),
                    None => far.push((codes, class)),
                }
            }
        }
        let basic = near[..PLANE].to_vec().try_into().expect("it is one plane");
        Self { basic, astral: near, far }
    }

    #[inline(always)]
    pub fn of(&self, code: u32) -> u8 {
        let code = code as usize;
        if let Some(&class) = self.basic.get(code).or_else(|| self.astral.get(code)) {
            return class;
        }
        let holding = self.far.iter().filter(|(codes, _)| codes.contains(&code));
        holding.fold(0, |all, (_, class)| all | class)
    }

    #[inline(always)]
    pub fn has(&self, character: char, class: u8) -> bool {
        self.of(character.into()) & class != 0
    }

    /// Gives every byte of UTF-8 its character's class, as far as scanners need it.
    ///
    /// `text` is whole blocks of 64 bytes, the last of which is padding.
    #[inline(always)]
    pub fn classify(&self, vector: impl Vector, text: &[u8], classes: &mut Vec<u8>) {
        if classes.len() < text.len() {
            classes.resize(text.len(), 0);
        }
        let classes = &mut classes[..text.len()];
        let mut seen = 0;
        for (class, &byte) in classes.iter_mut().zip(text) {
            *class = ascii_class(byte);
            seen |= byte;
        }
        if seen.is_ascii() {
            return;
        }
        for (number, block) in text.as_chunks().0.iter().enumerate() {
            for place in bits(vector.flagged64(block, 0x80) & vector.flagged64(block, 0x40)) {
                let at = number * 64 + place;
                let (code, len) = decode(text[at..at + 4].try_into().expect("it is four bytes"));
                let (class, bytes) = (self.of(code), &mut classes[at..at + 4]);
                (bytes[0], bytes[1]) = (class, class);
                (bytes[(len - 2) % 4], bytes[(len - 1) % 4]) = (class, class);
            }
        }
    }
}

/// Without a table or a branch, so that the compiler can do many bytes at once.
#[inline(always)]
pub fn ascii_class(byte: u8) -> u8 {
    let within = |first: u8, last: u8| u8::from(byte.wrapping_sub(first) <= last - first);
    let (upper, lower, digit) = (within(b'A', b'Z'), within(b'a', b'z'), within(b'0', b'9'));
    let space = within(b'\t', b'\r') | within(b' ', b' ');
    let symbol = within(b'!', b'~') & !(upper | lower | digit);
    (upper * UPPER) | (lower * LOWER) | (digit * NUMBER) | (space * SPACE) | (symbol * SYMBOL)
}

/// The code point and length of the character beyond ASCII with which `bytes` start.
#[inline(always)]
pub fn decode(bytes: [u8; 4]) -> (u32, usize) {
    let [a, b, c, d] = bytes.map(u32::from);
    let two = (a & 0x1F) << 6 | b & 0x3F;
    let three = two << 6 | c & 0x3F;
    match a {
        0xF0.. => ((three << 6 | d & 0x3F) & 0x1F_FFFF, 4),
        0xE0.. => (three, 3),
        _ => (two, 2),
    }
}

#[inline(always)]
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// The length of the character that starts with this byte.
#[inline(always)]
pub fn char_len(lead: u8) -> usize {
    1 + usize::from(lead >= 0xC0) + usize::from(lead >= 0xE0) + usize::from(lead >= 0xF0)
}
