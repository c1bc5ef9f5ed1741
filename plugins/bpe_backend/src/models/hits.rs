//! The hottest loop: takes the ids of pieces from the cache, and puts the other pieces aside.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::MARKER;
use super::cache::{CELL_IDS, END_BYTES, Ends, Record};
use super::misses::{Context, Misses};

/// So many records are fetched ahead of their use.
pub const BLOCK: usize = 128;

/// Appends the ids of at most `BLOCK` pieces, but for those that it adds to `misses`.
///
/// Each pass asks for the memory that the next one reads.
#[inline(always)]
pub fn encode_block(
    context: &Context,
    starts: &[u32],
    ends: &[u32],
    misses: &mut Misses,
    out: &mut Vec<u32>,
) {
    let (cache, text) = (context.cache.index(), context.text);
    let pieces = || starts.iter().zip(ends).map(|(&start, &end)| start as usize..end as usize);
    assert!(starts.len() <= BLOCK);

    let mut keys = [MaybeUninit::<(Ends, u32)>::uninit(); BLOCK];
    for (key, Range { start, end }) in keys.iter_mut().zip(pieces()) {
        let last = end.max(start + END_BYTES) - END_BYTES;
        assert!(last + END_BYTES <= text.len());
        // SAFETY: `start` is at most `last`, after which the text goes on.
        let ends = unsafe { Ends::new(read(text, start), read(text, last), end - start) };
        let hash = ends.hash(end - start);
        cache.prefetch(hash);
        key.write((ends, hash));
    }

    let mut records = [MaybeUninit::<Record>::uninit(); BLOCK];
    for (record, key) in records.iter_mut().zip(&keys[..pieces().len()]) {
        // SAFETY: the first pass wrote a key for each piece.
        record.write(cache.guess(unsafe { key.assume_init() }.1));
    }

    out.reserve(BLOCK * CELL_IDS);
    let (mut ids, mut len) = (out.as_mut_ptr(), out.len());
    for ((key, record), piece) in keys.iter().zip(&records).zip(pieces()) {
        // SAFETY: the passes above wrote both for each piece.
        let ((ends, _), record) = unsafe { (key.assume_init(), record.assume_init()) };
        if let Some((found, count)) = record.if_short(ends, piece.end - piece.start) {
            // SAFETY: there is room, because each such turn adds at most `CELL_IDS` to `len`.
            unsafe { ids.add(len).cast::<[u32; CELL_IDS]>().write(*found) };
            len += count;
        } else {
            // SAFETY: all ids up to `len` are written.
            unsafe { out.set_len(len) };
            encode_unusual(context, piece, ends, record, misses, out);
            (ids, len) = (out.as_mut_ptr(), out.len());
        }
    }
    // SAFETY: all ids up to `len` are written.
    unsafe { out.set_len(len) };
}

/// For a piece that is long, empty, new, or not where it was guessed to be. Leaves room for a block.
#[cold]
#[inline(never)]
fn encode_unusual(
    context: &Context,
    piece: Range<usize>,
    ends: Ends,
    guess: Record,
    misses: &mut Misses,
    out: &mut Vec<u32>,
) {
    if piece.is_empty() {
        out.push(MARKER);
    } else {
        let guessed = guess.if_whole(ends, &context.text[piece.clone()]);
        match guessed.or_else(|| context.recall(context.key(&piece))) {
            Some(known) => out.extend_from_slice(known),
            None => misses.push(piece, out.len()),
        }
    }
    out.reserve(BLOCK * CELL_IDS);
}

/// # Safety
///
/// `text` has `N` bytes from `at`.
#[inline(always)]
unsafe fn read<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    debug_assert!(at + N <= text.len());
    // SAFETY: the caller promises that the bytes are there.
    unsafe { *text.as_ptr().add(at).cast() }
}
