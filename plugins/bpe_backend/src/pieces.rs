//! Turns pieces into ids: from the cache where it can, and by merging where it must.

use std::mem::MaybeUninit;

use crate::cache::{self, KEY_BYTES, Key, SLOT_IDS, Slot, Table};
use crate::cpu::Vector;
use crate::model::{Merger, Tables};
use crate::split::Stretch;

/// So many slots are fetched ahead of their use.
const BLOCK: usize = 128;

pub struct Pieces<'a, V> {
    pub vector: V,
    pub tables: &'a Tables<'a>,
    pub cache: &'a Table,
    pub merger: &'a mut Merger,
    /// How many pieces were offered to the cache.
    pub insertions: usize,
}

impl<V: Vector> Pieces<'_, V> {
    /// Appends the ids of all pieces of a stretch.
    pub fn encode(&mut self, stretch: &Stretch, out: &mut Vec<u32>) {
        self.vector.run(
            #[inline(always)]
            || {
                for bounds in stretch.kept() {
                    for first in (0..bounds.len() - 1).step_by(BLOCK) {
                        let block = &bounds[first..bounds.len().min(first + BLOCK + 1)];
                        self.encode_block(stretch.padded(), block, out);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn encode_block(&mut self, text: &[u8], bounds: &[u32], out: &mut Vec<u32>) {
        let (vector, cache) = (self.vector, self.cache);
        let highest = bounds.iter().fold(0, |highest, &bound| highest.max(bound));
        assert!(highest as usize + KEY_BYTES <= text.len() && bounds.len() <= BLOCK + 1);

        let mut slots = [MaybeUninit::<&Slot>::uninit(); BLOCK];
        for (slot, ends) in slots.iter_mut().zip(bounds.windows(2)) {
            let (start, end) = (ends[0] as usize, ends[1] as usize);
            // SAFETY: both places are at most `highest`, after which the text goes on.
            let (first, last) = unsafe { (read(text, start), read(text, end.max(start + 8) - 8)) };
            let home = cache.slot(cache::hash(*first, *last, end - start));
            vector.prefetch(home);
            slot.write(home);
        }

        // Each turn adds at most `SLOT_IDS` to `len`, or else makes this room again.
        const ROOM: usize = BLOCK * SLOT_IDS;
        out.reserve(ROOM);
        let (mut ids, mut len) = (out.as_mut_ptr(), out.len());
        for (slot, ends) in slots.iter().zip(bounds.windows(2)) {
            let (start, end) = (ends[0] as usize, ends[1] as usize);
            // SAFETY: the loop above wrote as many slots, and `start` is at most `highest`.
            let (slot, head) = unsafe { (slot.assume_init(), read(text, start)) };
            if let Some((found, count)) = slot.holds(vector, head, end - start) {
                // SAFETY: there is room, as said above.
                unsafe { ids.add(len).cast::<[u32; SLOT_IDS]>().write(*found) };
                len += count;
            } else {
                // SAFETY: all ids up to `len` are written.
                unsafe { out.set_len(len) };
                self.encode_slowly(&text[start..], end - start, out);
                out.reserve(ROOM);
                (ids, len) = (out.as_mut_ptr(), out.len());
            }
        }
        // SAFETY: all ids up to `len` are written.
        unsafe { out.set_len(len) };
    }

    /// Encodes the first `len` bytes of `padded`, which are not in their first slot.
    #[cold]
    #[inline(never)]
    fn encode_slowly(&mut self, padded: &[u8], len: usize, out: &mut Vec<u32>) {
        self.vector.run(
            #[inline(always)]
            || {
                let (key, first) = (Key::new(padded, len, false), out.len());
                if self.recall(key, out) {
                    return;
                }
                let (piece, tables) = (&padded[..len], self.tables);
                if let Some(id) = tables.tokens.whole(piece) {
                    out.push(id);
                } else if tables.drops_bytes_of(piece) {
                    // As in `tokenizers`, such bytes are dropped, and their neighbours may merge.
                    let known = piece.iter().copied().filter(|&byte| tables.has_byte(byte));
                    self.merge(&known.collect::<Vec<_>>(), out);
                } else if piece.is_ascii() {
                    self.merge(piece, out);
                } else {
                    self.encode_fragments(padded, len, out);
                }
                self.remember(key, &out[first..]);
            },
        );
    }

    #[inline(always)]
    fn encode_fragments(&mut self, padded: &[u8], len: usize, out: &mut Vec<u32>) {
        let mut start = 0;
        while start < len {
            let size = self.tables.seams.fragment_len(&padded[start..len]);
            let key = Key::new(&padded[start..], size, self.tables.has_shortcuts);
            let (key, first) = (key.filter(|_| size < len), out.len());
            if !self.recall(key, out) {
                self.merge(&padded[start..start + size], out);
                self.remember(key, &out[first..]);
            }
            start += size;
        }
    }

    #[inline(always)]
    fn recall(&self, key: Option<Key>, out: &mut Vec<u32>) -> bool {
        let Some(key) = key else { return false };
        let Some(ids) = self.cache.get(self.vector, key) else { return false };
        out.extend_from_slice(ids);
        true
    }

    #[inline(always)]
    fn remember(&mut self, key: Option<Key>, ids: &[u32]) {
        if let Some(key) = key {
            self.cache.insert(key, ids);
            self.insertions += 1;
        }
    }

    fn merge(&mut self, piece: &[u8], out: &mut Vec<u32>) {
        if piece.is_empty() {
            return;
        }
        self.vector.run(
            #[inline(always)]
            || {
                let first = out.len();
                self.merger.merge(&self.tables.pairs, piece, out);
                for symbol in &mut out[first..] {
                    *symbol = self.tables.ids[*symbol as usize];
                }
            },
        );
    }
}

/// # Safety
///
/// `text` has `N` bytes from `at`.
#[inline(always)]
unsafe fn read<const N: usize>(text: &[u8], at: usize) -> &[u8; N] {
    debug_assert!(at + N <= text.len());
    // SAFETY: the caller promises that the bytes are there.
    unsafe { &*text.as_ptr().add(at).cast() }
}
