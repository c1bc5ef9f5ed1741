//! Finds *merge barriers*: places between two characters that no merge can ever join.
//!
//! The two sides of a barrier merge independently. So a long piece of Chinese or Japanese, which is
//! never seen twice, falls into short fragments that are.
//!
//! The first merge across a place joins a token that ends there to one that starts there. A bit
//! set records, for every merge, the characters on both sides of the place that it joins, or the one nearest
//! byte where a token holds only part of that character. Collisions only hide a barrier.

use std::ops::Range;

use crate::base::unicode::{char_len, is_continuation};

/// The size of the set before `folded` shrinks it.
pub(super) const WORDS: usize = 1 << 14;

/// The set, in a power of two of words.
#[derive(Clone, Copy)]
pub struct MergeBarriers<'a>(&'a [u64]);

#[inline(always)]
fn pack(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |packed, &byte| packed << 8 | u32::from(byte))
}

/// The last character of `bytes` if it starts there, or else the last byte.
fn ending(bytes: &[u8]) -> u32 {
    let tail = &bytes[bytes.len().saturating_sub(4)..];
    let start = tail.iter().rposition(|&byte| !is_continuation(byte));
    pack(&tail[start.unwrap_or(tail.len() - 1)..])
}

/// The first character of `bytes` if it ends there, or else the first byte.
#[inline(always)]
fn opening(bytes: &[u8]) -> u32 {
    match *bytes {
        [a @ 0xC0..0xE0, b, ..] => pack(&[a, b]),
        [a @ 0xE0..0xF0, b, c, ..] => pack(&[a, b, c]),
        [a @ 0xF0..=0xFF, b, c, d, ..] => pack(&[a, b, c, d]),
        _ => bytes[0].into(),
    }
}

/// The word depends on only the last byte of `left`, so that one read serves both of its forms.
#[inline(always)]
fn place(left: u32, right: u32) -> (usize, u64) {
    let [near, whole] = [left & 0xFF, left]
        .map(|left| (u64::from(left) << 32 | u64::from(right)).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    ((near >> 50) as usize, 1 << (whole >> 44 & 63) | 1 << (whole >> 38 & 63))
}

pub(super) fn record(merged_pairs: &mut [u64], left: &[u8], right: &[u8]) {
    if !is_continuation(right[0]) {
        let (word, bits) = place(ending(left), opening(right));
        merged_pairs[word] |= bits;
    }
}

/// Halves a set for as long as it stays sparse, so that more of it is in the CPU's cache.
pub(super) fn folded(mut merged_pairs: Vec<u64>) -> Vec<u64> {
    const BITS_PER_WORD: usize = 4;
    let set: usize = merged_pairs.iter().map(|word| word.count_ones() as usize).sum();
    while merged_pairs.len() / 2 > set / BITS_PER_WORD {
        let upper = merged_pairs.split_off(merged_pairs.len() / 2);
        merged_pairs.iter_mut().zip(upper).for_each(|(word, other)| *word |= other);
    }
    merged_pairs
}

impl<'a> MergeBarriers<'a> {
    #[inline(always)]
    pub(super) fn of(merged_pairs: &'a [u64]) -> Self {
        Self(merged_pairs)
    }

    #[inline(always)]
    fn joins(&self, left: u32, right: u32) -> bool {
        let (word, bits) = place(left, right);
        self.0[word & (self.0.len() - 1)] & bits == bits
    }

    /// The fragments of a piece, which is a part of some UTF-8. Unless `cuts`, it stays whole.
    #[inline(always)]
    pub fn fragments<'p>(self, piece: &'p [u8], cuts: bool) -> Fragments<'a, 'p> {
        let mut all = Fragments { barriers: self, piece, start: 0, at: piece.len(), left: 0 };
        if cuts && let Some(at) = (1..piece.len()).find(|&at| !is_continuation(piece[at])) {
            (all.at, all.left) = (at, ending(&piece[..at]));
        }
        all
    }
}

pub struct Fragments<'a, 'p> {
    barriers: MergeBarriers<'a>,
    piece: &'p [u8],
    start: usize,
    /// The next place that may be a barrier, and the character before it.
    at: usize,
    left: u32,
}

impl Iterator for Fragments<'_, '_> {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        let mut end = self.piece.len();
        while let Some(rest @ &[first, ..]) = self.piece.get(self.at..) {
            let (at, left, right) = (self.at, self.left, opening(rest));
            (self.at, self.left) = (at + char_len(first), right);
            let joins =
                |right| self.barriers.joins(left, right) | self.barriers.joins(left & 0xFF, right);
            if !(joins(right) | joins(first.into())) {
                end = at;
                break;
            }
        }
        Some(std::mem::replace(&mut self.start, end)..end).filter(|fragment| !fragment.is_empty())
    }
}
