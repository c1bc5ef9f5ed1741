//! Byte-level BPE.
//!
//! Merging works on *symbols*: the 256 bytes, then one for each token that merging can make,
//! numbered in the order of their ranks. So a pair's symbol is also its priority.

mod compile;
mod solve;

use std::ops::Range;

pub use self::compile::compile;
pub use self::solve::Lanes;
use super::barriers::MergeBarriers;
use super::merge::BytePairs;
use super::pairs::Pairs;
use crate::vocab::store::Compiled;
use crate::vocab::tokens::Tokens;

/// The id of a byte that has no token.
const NO_ID: u32 = u32::MAX;

/// The tables of a `Compiled`.
pub struct Tables<'a> {
    pub tokens: Tokens<'a>,
    of_bytes: &'a BytePairs,
    pairs: Pairs<'a>,
    barriers: MergeBarriers<'a>,
    /// The id of each symbol, up to the one from which ids simply count on.
    ids: &'a [u32],
    /// Some token stands for a whole piece although merging would not make it.
    has_shortcuts: bool,
    /// Some byte that text can hold has no token.
    pub lacks_bytes: bool,
}

impl<'a> Tables<'a> {
    #[inline(always)]
    pub fn of(compiled: &'a Compiled) -> Self {
        let [seed, has_shortcuts, lacks_bytes] = compiled.facts;
        Self {
            tokens: compiled.tokens(),
            ids: compiled.own(0),
            of_bytes: compiled.own(1).try_into().expect("its size is fixed"),
            pairs: Pairs { buckets: compiled.own(2), slots: compiled.own(3), seed },
            barriers: MergeBarriers::of(compiled.own(4)),
            has_shortcuts: has_shortcuts != 0,
            lacks_bytes: lacks_bytes != 0,
        }
    }

    #[inline(always)]
    fn id(&self, symbol: u32) -> u32 {
        let listed = symbol.min(self.ids.len() as u32 - 1);
        self.ids[listed as usize] + (symbol - listed)
    }

    fn drops_bytes_of(&self, piece: &[u8]) -> bool {
        self.lacks_bytes && !piece.iter().all(|&byte| self.has_byte(byte))
    }

    fn has_byte(&self, byte: u8) -> bool {
        self.ids[usize::from(byte)] != NO_ID
    }

    /// Visits the first of `ids`, which are those of `piece`, with their places in it.
    pub fn locate(&self, piece: &[u8], ids: &[u32], mut visit: impl FnMut(u32, Range<usize>)) {
        let mut tokens = ids.iter().map(|&id| (id, self.tokens.at(id as usize)));
        let mut at = 0;
        if !self.drops_bytes_of(piece) || self.tokens.whole(piece).is_some() {
            while at < piece.len()
                && let Some((id, token)) = tokens.next()
            {
                visit(id, at..at + token.len());
                at += token.len();
            }
            return;
        }
        // A token reaches from its first byte to its last, over any that were dropped between.
        let kept: Vec<_> = (0..piece.len()).filter(|&at| self.has_byte(piece[at])).collect();
        while at < kept.len()
            && let Some((id, token)) = tokens.next()
        {
            visit(id, kept[at]..kept[at + token.len() - 1] + 1);
            at += token.len();
        }
    }
}
