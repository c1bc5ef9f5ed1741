//! Cuts between kinds of characters that no merge of a vocabulary joins.
//!
//! SentencePiece's BPE has no pre-tokenizer: a whole text is one piece, and would never be in the cache.
//! But its merges do not join, say, a letter to a `▁` after it, so the two sides merge apart.

use std::ops::Range;

use super::pieces::{Pieces, append};
use crate::base::cpu::{Vector, lowest};

const KINDS: usize = 6;

fn kind(character: char) -> usize {
    match character {
        'A'..='Z' | 'a'..='z' => 0,
        '0'..='9' => 1,
        '\0'..=' ' => 2,
        '!'..='\x7F' => 3,
        '▁' => 4,
        _ => 5,
    }
}

/// A bit for each two kinds that some merge joins.
#[derive(Clone, Copy, Default)]
pub struct MergeableKinds(pub u64);

impl MergeableKinds {
    pub fn record(&mut self, before: char, after: char) {
        self.0 |= 1 << (kind(before) * KINDS + kind(after));
    }

    pub fn may_join(self, before: char, after: char) -> bool {
        self.0 >> (kind(before) * KINDS + kind(after)) & 1 != 0
    }

    /// Adds the parts of `text[range]`. `text` is padded.
    #[inline(always)]
    pub(super) fn cut(
        self,
        vector: impl Vector,
        text: &[u8],
        range: Range<usize>,
        out: &mut Pieces,
    ) {
        // The kinds of the last byte of the block before, and where marks started in that block.
        let (mut previous_ends, mut earlier_marks) = ([0; KINDS], 0);
        out.push_adjacent(
            range.start,
            #[inline(always)]
            |ends| {
                for at in range.clone().step_by(64) {
                    let (starting, ending) = kinds(vector, &text[at..], &mut earlier_marks);
                    let mut cuts = 0;
                    for before in 0..KINDS {
                        let mut apart = 0;
                        for (after, starts) in starting.iter().enumerate() {
                            apart |=
                                starts & (self.0 >> (before * KINDS + after) & 1).wrapping_sub(1);
                        }
                        cuts |= (ending[before] << 1 | previous_ends[before]) & apart;
                        previous_ends[before] = ending[before] >> 63;
                    }
                    append(ends, at as u32, cuts & lowest(range.end - at));
                }
                ends.push(range.end as u32);
            },
        );
    }
}

/// For each kind, the bytes of a block with which a character starts, and those with which it may end.
#[inline(always)]
fn kinds(
    vector: impl Vector,
    text: &[u8],
    earlier_marks: &mut u64,
) -> ([u64; KINDS], [u64; KINDS]) {
    let block = |shift: usize| text[shift..].first_chunk().expect("the text is padded");
    let letters = vector.within64(block(0), b'A', b'Z') | vector.within64(block(0), b'a', b'z');
    let digits = vector.within64(block(0), b'0', b'9');
    let blanks = vector.within64(block(0), 0, b' ');
    let beyond = vector.flagged64(block(0), 0x80);
    let symbols = !(letters | digits | blanks | beyond);

    let [a, b, c] = *b"\xE2\x96\x81";
    let marks =
        vector.equal64(block(0), a) & vector.equal64(block(1), b) & vector.equal64(block(2), c);
    let mark_ends = marks << 2 | std::mem::replace(earlier_marks, marks) >> 62;
    let leads = beyond & vector.flagged64(block(0), 0x40);
    (
        [letters, digits, blanks, symbols, marks, leads & !marks],
        [letters, digits, blanks, symbols, mark_ends, beyond & !mark_ends],
    )
}
