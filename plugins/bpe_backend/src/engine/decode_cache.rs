//! Remembers what each id decodes to, from the first time that it is decoded.
//!
//! Editing every name of a large vocabulary beforehand takes as long as decoding megabytes does.
//! Here a program pays only for the ids that it meets, and the common ones lie close together.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::base::cpu::{block, prefetch};
use crate::vocab::tokens::Tokens;

const WORD: usize = size_of::<u64>();
const LENGTH_BITS: u32 = 8;
/// So many bytes are put together on the stack before they go to the output.
const BUFFER: usize = 256;

pub struct DecodeCache {
    /// For each id zero, or the number of its first word above its length in bytes.
    entries: Box<[AtomicU32]>,
    words: Box<[AtomicU64]>,
    /// The first word is left out, so that no entry is zero.
    used: AtomicUsize,
}

impl DecodeCache {
    /// The memory costs nothing until it is used.
    pub fn new(tokens: Tokens) -> Self {
        let words = tokens.bytes.len() / WORD + 2 * tokens.size() + 2;
        Self {
            entries: bytemuck::zeroed_slice_box(tokens.size()),
            words: bytemuck::zeroed_slice_box(words.min(1 << (u32::BITS - LENGTH_BITS))),
            used: 1.into(),
        }
    }

    #[inline(always)]
    fn entry(&self, id: u32) -> (usize, usize) {
        let entry = self.entries.get(id as usize).map_or(0, |entry| entry.load(Acquire)) as usize;
        (entry >> LENGTH_BITS, entry % (1 << LENGTH_BITS))
    }

    #[inline(always)]
    pub fn prefetch(&self, id: u32) {
        prefetch(self.words.as_ptr().wrapping_add(self.entry(id).0));
    }

    /// Appends the bytes of some of the first ids, and says how many. It is zero only if the very
    /// first is not known.
    pub fn append(&self, ids: &[u32], out: &mut Vec<u8>) -> usize {
        let (mut buffer, mut written, mut taken) = ([0; BUFFER + (1 << LENGTH_BITS)], 0, 0);
        while let Some(&id) = ids.get(taken)
            && let (first @ 1.., len) = self.entry(id)
            && let Some([a, b, rest @ ..]) = self.words.get(first..)
            && written < BUFFER
        {
            // Most tokens fit in two words, and copying too much is faster than a loop.
            let mut copy = |number: usize, word: &AtomicU64| {
                let place = &mut buffer[written + number * WORD..][..WORD];
                place.copy_from_slice(&word.load(Relaxed).to_ne_bytes());
            };
            copy(0, a);
            copy(1, b);
            if len > 2 * WORD {
                (2..len.div_ceil(WORD)).zip(rest).for_each(|(number, word)| copy(number, word));
            }
            (written, taken) = (written + len, taken + 1);
        }
        out.extend_from_slice(&buffer[..written]);
        taken
    }

    /// Remembers an id's bytes, if there is room.
    pub fn insert(&self, id: u32, bytes: &[u8]) {
        let Some(entry) = self.entries.get(id as usize).filter(|_| bytes.len() < 1 << LENGTH_BITS)
        else {
            return;
        };
        let count = bytes.len().div_ceil(WORD);
        let first = self.used.fetch_add(count, Relaxed);
        let Some(words) = self.words.get(first..first.saturating_add(count.max(2))) else { return };
        for (word, bytes) in words.iter().zip(bytes.chunks(WORD)) {
            word.store(u64::from_ne_bytes(block(bytes)), Relaxed);
        }
        entry.store((first << LENGTH_BITS | bytes.len()) as u32, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_of_any_length_come_back_until_the_room_runs_out() {
        let cache = DecodeCache {
            entries: bytemuck::zeroed_slice_box(300),
            words: bytemuck::zeroed_slice_box(1000),
            used: 1.into(),
        };
        let bytes = |id: u32| Vec::from_iter((0..id).map(|at| (id + at) as u8));
        let ids = || [256, 255, 400].into_iter().chain(0..255);
        ids().for_each(|id| cache.insert(id, &bytes(id)));
        for id in ids() {
            let mut out = vec![7];
            let is_known = cache.append(&[id], &mut out) == 1;
            assert_eq!(out[1..], if is_known { bytes(id) } else { Vec::new() });
            assert_eq!(is_known, id == 255 || id <= 120, "{id}");
        }
    }
}
