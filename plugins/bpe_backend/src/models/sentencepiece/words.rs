//! Cuts normalised text into words, between any two characters that no piece has side by side,
//! and looks the words up in the cache.

use std::convert::Infallible;

use super::{Normalized, PieceType, Pieces};
use crate::base::cpu::{Portable, Vector, bits, block, lowest};
use crate::models::hits::{BLOCK, encode_block};
use crate::models::misses::{Context, Misses};

/// The characters that are neighbours in some piece, as a bit for the hash of each such pair.
///
/// A pair that shares a bit by chance only makes a word longer.
pub(super) struct WordBreaks {
    joined: Vec<u64>,
}

impl WordBreaks {
    pub fn new(pieces: &Pieces) -> Self {
        const BITS_FOR_A_PIECE: usize = 16;
        let (tokens, mut padded) = (pieces.compiled.tokens(), Vec::new());
        let mut joined = vec![0; (tokens.size() * BITS_FOR_A_PIECE / 64).next_power_of_two()];
        let last_word = joined.len() - 1;
        for id in (0..tokens.size()).filter(|&id| pieces.types[id] != PieceType::Hidden) {
            let piece = tokens.at(id);
            piece.clone_into(&mut padded);
            padded.extend([0; 4]);
            for_each_pair(&padded, piece.len(), |_, hash| {
                joined[(hash / 64) & last_word] |= 1 << (hash % 64);
            });
        }
        Self { joined }
    }

    /// Returns zero, and then the end of each word of a text. `buffer` is working memory.
    pub fn bounds<'a>(
        &self,
        Normalized { text, padded }: Normalized,
        buffer: &'a mut Vec<u32>,
    ) -> &'a [u32] {
        if buffer.len() < text.len() + 2 {
            buffer.resize(text.len() + 2, 0);
        }
        // Each place is written, and is kept only if it is a break: a branch would be mispredicted.
        let (bounds, joined, mut count) = (&mut buffer[..], &self.joined[..], 1);
        for_each_pair(padded, text.len(), |at, hash| {
            let is_apart = joined[(hash / 64) & (joined.len() - 1)] >> (hash % 64) & 1 == 0;
            bounds[count] = at as u32;
            count += usize::from(is_apart);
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

/// Visits each place between two characters of the first `len` bytes, with a hash of the two.
/// `padded` has four bytes more.
#[inline(always)]
fn for_each_pair(padded: &[u8], len: usize, mut visit: impl FnMut(usize, usize)) {
    /// By the high half of a character's first byte, a mask of its bytes.
    const OWN_BYTES: [u32; 16] = {
        let mut masks = [0xFF; 16];
        (masks[0xC], masks[0xD], masks[0xE], masks[0xF]) = (0xFFFF, 0xFFFF, 0xFF_FFFF, u32::MAX);
        masks
    };
    let character = |at: usize| {
        let bytes: [u8; 4] = padded[at..at + 4].try_into().expect("there are four");
        u64::from(u32::from_le_bytes(bytes) & OWN_BYTES[usize::from(bytes[0] >> 4)])
    };
    let mut before = character(0);
    for start in (1..len).step_by(64) {
        let continuations = Portable.within64(&block(&padded[start..]), 0x80, 0xBF);
        for at in bits(!continuations & lowest(len - start)).map(|bit| start + bit) {
            let after = character(at);
            let hash = (before << 32 | after).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 36;
            visit(at, hash as usize);
            before = after;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        let padded = [text.as_bytes(), &[0; 4]].concat();
        for_each_pair(&padded, text.len(), |at, hash| found.push((at, hash)));
        found
    }

    #[test]
    fn a_pair_has_the_same_hash_in_a_text_as_alone() {
        // Eleven bytes, so that each kind of character meets the edge of a block in every way.
        let text = "a▁é\0🦊".repeat(64);
        let characters: Vec<_> = text.char_indices().collect();
        let alone = characters.windows(2).map(|pair| {
            let [(_, hash)] = pairs(&String::from_iter([pair[0].1, pair[1].1]))[..] else {
                panic!("two characters have one place between them")
            };
            (pair[1].0, hash)
        });
        assert_eq!(pairs(&text), alone.collect::<Vec<_>>());
        assert_ne!(pairs("東京"), pairs("東亰"));
        assert!(pairs("").is_empty());
    }
}
