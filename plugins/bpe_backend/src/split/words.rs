//! The pre-tokenizers that drop whitespace, 64 bytes at a time with one bit a byte.

use std::ops::Range;

use super::pieces::{Pieces, append};
use crate::base::cpu::{Vector, bits, lowest};
use crate::base::sets::CharSet;
use crate::base::unicode::{CLASSES, SPACE, WORD, decode};

/// Each keeps the runs of characters other than whitespace. Two also cut them by a *class*.
pub enum Words {
    Plain,
    /// Each punctuation mark is a piece.
    Bert(CharSet),
    /// Cuts where a word character meets another.
    ByKind,
}

impl Words {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "space" => Some(Self::Plain),
            "bert" => CharSet::named("punctuation").map(Self::Bert),
            "word" => Some(Self::ByKind),
            _ => None,
        }
    }

    /// Adds the pieces of `text[range]`. `text` is padded.
    pub(super) fn cut(
        &self,
        vector: impl Vector,
        text: &[u8],
        range: Range<usize>,
        out: &mut Pieces,
    ) {
        vector.run(
            #[inline(always)]
            || {
                // A mask has room above its 64 bits for the end of a character that runs over.
                let (mut spaces, mut members) = (0u128, 0u128);
                let (mut follows_gap, mut follows_member) = (1, 0);
                // The place at the very end is looked at too, since a piece may end there.
                for at in (range.start..=range.end).step_by(64) {
                    let inside = lowest(range.end - at);
                    let (more_spaces, more_members) = self.classify(vector, &text[at..], inside);
                    (spaces, members) = (spaces >> 64 | more_spaces, members >> 64 | more_members);
                    let (gap, member) = (spaces as u64 | !inside, members as u64);
                    let after_gap = gap << 1 | follows_gap;

                    let mut cuts = (gap ^ after_gap) | (member ^ (member << 1 | follows_member));
                    if let Self::Bert(_) = self {
                        let block = text[at..].first_chunk().expect("the text is padded");
                        cuts |= member & !vector.within64(block, 0x80, 0xBF);
                    }
                    append(&mut out.starts, at as u32, cuts & !gap);
                    append(&mut out.ends, at as u32, cuts & !after_gap);
                    (follows_gap, follows_member) = (gap >> 63, member >> 63);
                }
            },
        );
    }

    /// The bytes of whitespace and of the class, for the characters that start in a block.
    #[inline(always)]
    fn classify(&self, vector: impl Vector, text: &[u8], inside: u64) -> (u128, u128) {
        let block = text.first_chunk().expect("the text is padded");
        let spaces = vector.equal64(block, b' ') | vector.within64(block, b'\t', b'\r');
        let members = match self {
            Self::Plain => 0,
            Self::Bert(_) => vector.within64(block, b'!', b'~') & !alphanumeric(vector, block),
            Self::ByKind => alphanumeric(vector, block) | vector.equal64(block, b'_'),
        };
        let (mut spaces, mut members) = (u128::from(spaces), u128::from(members));
        if vector.flagged64(block, 0x80) == 0 {
            return (spaces, members);
        }
        for place in bits(self.leads_to_look_up(vector, block) & inside) {
            let (code, len) = decode(*text[place..].first_chunk().expect("the text is padded"));
            let class = CLASSES.of(code);
            let is_member = match self {
                Self::Plain => false,
                Self::Bert(punctuation) => punctuation.contains(code),
                Self::ByKind => class & WORD != 0,
            };
            let bytes = u128::from(lowest(len)) << place;
            spaces |= if class & SPACE != 0 { bytes } else { 0 };
            members |= if is_member { bytes } else { 0 };
        }
        (spaces, members)
    }

    /// The first bytes of the characters beyond ASCII that may be whitespace or of the class.
    #[inline(always)]
    fn leads_to_look_up(&self, vector: impl Vector, block: &[u8; 64]) -> u64 {
        let leads = vector.within64(block, 0xC2, 0xFF);
        match self {
            Self::Plain => vector.equal64(block, 0xC2) | vector.within64(block, 0xE1, 0xE3),
            Self::Bert(_) => {
                let latin = vector.within64(block, 0xC3, 0xCC);
                let cyrillic = vector.within64(block, 0xD0, 0xD4);
                leads & !(latin | cyrillic | vector.within64(block, 0xE4, 0xE9))
            }
            Self::ByKind => leads,
        }
    }
}

#[inline(always)]
fn alphanumeric(vector: impl Vector, block: &[u8; 64]) -> u64 {
    let letters = vector.within64(block, b'A', b'Z') | vector.within64(block, b'a', b'z');
    letters | vector.within64(block, b'0', b'9')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::cpu::Portable;

    #[test]
    fn every_character_is_classified_as_the_tables_say() {
        let punctuation = CharSet::named("punctuation").unwrap();
        let pre_tokenizers = ["space", "bert", "word"].map(|name| Words::named(name).unwrap());
        for character in '\0'..'\u{20000}' {
            let mut text = [b'a'; 68];
            character.encode_utf8(&mut text);
            let is_space = CLASSES.has(character, SPACE);
            assert_eq!(is_space, character.is_whitespace());
            let in_class = [false, punctuation.contains(character), CLASSES.has(character, WORD)];
            for (pre_tokenizer, is_member) in pre_tokenizers.iter().zip(in_class) {
                let (spaces, members) = pre_tokenizer.classify(Portable, &text, 1);
                assert_eq!(
                    (spaces & 1 != 0, members & 1 != 0),
                    (is_space, is_member),
                    "{character:?}"
                );
            }
        }
    }
}
