//! Cuts normalised text into words, between any two characters that no piece has side by side.

use std::ops::Range;

use super::{MARK, PieceType, Pieces};

/// Stands for any byte of `▁`, whose own bytes are in many other characters. No UTF-8 has it.
const IN_MARK: u8 = 0xFF;

/// A bit for each two bytes that are neighbours in some piece, or that lie in one character.
pub(super) struct WordBreaks(Box<[u64; 1 << 10]>);

impl WordBreaks {
    pub fn new(pieces: &Pieces) -> Self {
        let mut joined = Box::new([0u64; 1 << 10]);
        for before in 0..256 {
            joined[before * 4 + 2] = u64::MAX; // the bytes 0x80 to 0xBF continue a character
        }
        let tokens = pieces.compiled.tokens();
        for id in (0..tokens.size()).filter(|&id| pieces.types[id] != PieceType::Hidden) {
            for_each_pair(tokens.at(id), |_, pair| joined[pair / 64] |= 1 << (pair % 64));
        }
        Self(joined)
    }

    /// Returns the words of a text. `ends` is working memory.
    #[inline(always)]
    pub fn words<'a>(
        &self,
        text: &[u8],
        ends: &'a mut Vec<u32>,
    ) -> impl Iterator<Item = Range<usize>> + use<'a> {
        if ends.len() <= text.len() {
            ends.resize(text.len() + 1, 0);
        }
        // Each place is written, and is kept only if it is a break: a branch would be mispredicted.
        let mut count = 0;
        for_each_pair(text, |at, pair| {
            ends[count] = at as u32;
            count += usize::from(self.0[pair / 64] >> (pair % 64) & 1 == 0);
        });
        ends[count] = text.len() as u32;
        count += usize::from(!text.is_empty());
        let mut start = 0;
        ends[..count]
            .iter()
            .map(move |&end| std::mem::replace(&mut start, end as usize)..end as usize)
    }
}

/// Visits each place inside a text, with the bytes on its two sides as one number.
#[inline(always)]
fn for_each_pair(text: &[u8], mut visit: impl FnMut(usize, usize)) {
    let mark = u32::from_be_bytes([0, MARK[0], MARK[1], MARK[2]]);
    let byte = |at: usize| u64::from(text.get(at).copied().unwrap_or(0));
    // The three bytes before a place, and the three after it.
    let mut window = byte(0) << 16 | byte(1) << 8 | byte(2);
    for at in 1..text.len() {
        window = window << 8 | byte(at + 2);
        let (left, right) = ((window >> 24) as u32 & 0xFF_FFFF, window as u32 & 0xFF_FFFF);
        let before = if left == mark { IN_MARK } else { left as u8 };
        let after = if right == mark { IN_MARK } else { (right >> 16) as u8 };
        visit(at, usize::from(before) << 8 | usize::from(after));
    }
}
