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

/// Writes places in groups, some in vain, because the loop's end is then easy to predict.
#[inline(always)]
pub(super) fn append(bounds: &mut Vec<u32>, base: u32, mut cuts: u64) {
    bounds.reserve(64);
    let len = bounds.len() + cuts.count_ones() as usize;
    for group in bounds.spare_capacity_mut()[..64].chunks_exact_mut(16) {
        for bound in group {
            bound.write(base.wrapping_add(cuts.trailing_zeros()));
            cuts &= cuts.wrapping_sub(1);
        }
        if cuts == 0 {
            break;
        }
    }
    // SAFETY: the loop wrote at least one item for each bit.
    unsafe { bounds.set_len(len) };
}
