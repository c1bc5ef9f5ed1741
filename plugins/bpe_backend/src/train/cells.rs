//! All distinct words in one array, in which two tokens join without moving any other.

use super::Patience;
use crate::base::Error;
use crate::base::cpu::prefetch;
use crate::base::pages;

/// Stands before and after each word.
pub const EDGE: u32 = u32::MAX;

/// A cell for each token that the words began with.
///
/// A joined token keeps the cells of its parts, and has its id in the first and the last, so both
/// neighbours are one step away. Merging thus takes the same time in a word of any length.
pub struct Cells {
    ids: Vec<u32>,
    /// By id, the cells that a token covers.
    widths: Vec<u32>,
    /// Words of one count lie together: the end of each such group, and that count.
    groups: Vec<(u32, u64)>,
}

impl Cells {
    /// `spell` appends a word's ids, which are below `size`.
    pub fn new(
        mut words: Vec<(&[u8], u64)>,
        size: usize,
        mut spell: impl FnMut(&[u8], &mut Vec<u32>) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        words.sort_unstable_by_key(|&(_, count)| count);
        let (mut ids, mut groups) = (vec![EDGE], Vec::new());
        // Growing would hold the cells twice, and room that is never used is free.
        pages::reserve_if_possible(&mut ids, words.iter().map(|(word, _)| word.len() + 1).sum());
        for group in words.chunk_by(|a, b| a.1 == b.1) {
            for (word, _) in group {
                spell(word, &mut ids)?;
                ids.push(EDGE);
            }
            groups.push((ids.len().try_into().map_err(|_| Error::TooLong)?, group[0].1));
        }
        Ok(Self { ids, widths: vec![1; size], groups })
    }

    /// The number of ids.
    pub fn size(&self) -> usize {
        self.widths.len()
    }

    #[inline(always)]
    pub fn width(&self, id: u32) -> u32 {
        self.widths[id as usize]
    }

    /// The id in a token's first or last cell.
    #[inline(always)]
    pub fn id(&self, at: u32) -> u32 {
        self.ids[at as usize]
    }

    #[inline(always)]
    pub fn prefetch(&self, at: u32) {
        prefetch(&self.ids[at as usize]);
    }

    /// The number of cells in the whole corpus.
    pub fn weight(&self) -> u64 {
        let starts = [0].into_iter().chain(self.groups.iter().map(|&(end, _)| end));
        let weights = starts
            .zip(&self.groups)
            .map(|(start, &(end, count))| count.saturating_mul((end - start).into()));
        weights.fold(0, u64::saturating_add)
    }

    /// The end of the group that holds a cell, and the count of its words.
    pub fn group(&self, at: u32) -> (u32, u64) {
        self.groups[self.groups.partition_point(|&(end, _)| end <= at)]
    }

    /// Visits each pair of neighbours in order, with its first cell and its word's count.
    pub fn for_each_pair(
        &self,
        patience: &mut Patience,
        mut visit: impl FnMut((u32, u32), u32, u64),
    ) -> Result<(), Error> {
        let mut at = 1;
        for &(end, count) in &self.groups {
            while at < end {
                let left = self.id(at);
                if left == EDGE {
                    at += 1;
                    continue;
                }
                let next = at + self.width(left);
                if self.id(next) != EDGE {
                    visit((left, self.id(next)), at, count);
                }
                at = next;
                patience.spend(1)?;
            }
        }
        Ok(())
    }

    /// Gives the next id to the token of two parts.
    pub fn add_token(&mut self, left: u32, right: u32) -> u32 {
        self.widths.push(self.width(left) + self.width(right));
        self.widths.len() as u32 - 1
    }

    /// Joins the tokens that cover `start..middle` and `middle..end`.
    #[inline(always)]
    pub fn join(&mut self, start: u32, middle: u32, end: u32, id: u32) {
        // The middle too, so that no list of places finds the right part there again.
        for at in [start, middle, end - 1] {
            self.ids[at as usize] = id;
        }
    }
}
