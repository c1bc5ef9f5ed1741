//! The places of pieces in a text.

use std::ops::Range;

/// Pieces in order. Text between them is left out. Only a gathered segment has empty ones.
#[derive(Default)]
pub struct Pieces {
    pub starts: Vec<u32>,
    pub ends: Vec<u32>,
}

impl Pieces {
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.iter().zip(&self.ends).map(|(&start, &end)| start as usize..end as usize)
    }

    pub(super) fn clear(&mut self) {
        self.starts.clear();
        self.ends.clear();
    }

    /// Adds a piece, unless it is empty.
    #[inline(always)]
    pub(super) fn push(&mut self, piece: Range<usize>) {
        if !piece.is_empty() {
            self.starts.push(piece.start as u32);
            self.ends.push(piece.end as u32);
        }
    }

    /// Adds pieces that lie end to end from `start`. `cut` appends their ends: one at least.
    #[inline(always)]
    pub(super) fn push_adjacent(&mut self, start: usize, cut: impl FnOnce(&mut Vec<u32>)) {
        let known = self.ends.len();
        cut(&mut self.ends);
        self.starts.push(start as u32);
        self.starts.extend_from_slice(&self.ends[known..self.ends.len() - 1]);
    }
}

/// The places of the set bits of each byte, lowest first.
static PLACES: [[u8; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        let (byte, bit) = (at / 8, at % 8);
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1usize << bit) - 1)).count_ones() as usize] = bit as u8;
        }
        at += 1;
    }
    table
};

/// Appends the place of each set bit. Eight are written at a time, some in vain, with no branch.
#[inline(always)]
pub(super) fn append(bounds: &mut Vec<u32>, base: u32, cuts: u64) {
    bounds.reserve(64);
    let (len, mut count) = (bounds.len(), 0);
    let room = &mut bounds.spare_capacity_mut()[..64];
    for (number, byte) in cuts.to_le_bytes().into_iter().enumerate() {
        let base = base.wrapping_add(8 * number as u32);
        for (bound, place) in room[count..count + 8].iter_mut().zip(PLACES[usize::from(byte)]) {
            bound.write(base.wrapping_add(place.into()));
        }
        count += byte.count_ones() as usize;
    }
    // SAFETY: the loop wrote an item for each bit.
    unsafe { bounds.set_len(len + count) };
}
