//! Cuts normalised text into words, between any two characters that no piece has side by side,
//! and looks the words up in the cache.

use std::convert::Infallible;

use super::{MARK, PieceType, Pieces};
use crate::models::hits::{BLOCK, encode_block};
use crate::models::misses::{Context, Misses};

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

    /// Returns zero, and then the end of each word of a text. `buffer` is working memory.
    pub fn bounds<'a>(&self, text: &[u8], buffer: &'a mut Vec<u32>) -> &'a [u32] {
        if buffer.len() < text.len() + 2 {
            buffer.resize(text.len() + 2, 0);
        }
        // Each place is written, and is kept only if it is a break: a branch would be mispredicted.
        let (bounds, joined, mut count) = (&mut buffer[..], &*self.0, 1);
        for_each_pair(text, |at, pair| {
            bounds[count] = at as u32;
            count += usize::from(joined[pair / 64] >> (pair % 64) & 1 == 0);
        });
        bounds[count] = text.len() as u32;
        &bounds[..count + usize::from(!text.is_empty())]
    }
}

/// Appends the record of each word between some bounds. `compute` makes those that are not cached.
#[inline(always)]
pub(super) fn look_up(
    context: &Context,
    bounds: &[u32],
    misses: &mut Misses,
    out: &mut Vec<u32>,
    mut compute: impl FnMut(&[u8], &mut Vec<u32>),
) {
    let (starts, ends) = (&bounds[..bounds.len() - 1], &bounds[1..]);
    for (starts, ends) in starts.chunks(BLOCK).zip(ends.chunks(BLOCK)) {
        encode_block(context, starts, ends, misses, out);
        if !misses.misses.is_empty() {
            let Ok(()) = misses.encode_each(|word, record| {
                compute(&context.text[word], record);
                Ok::<_, Infallible>(())
            });
            misses.splice(context, out);
        }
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
