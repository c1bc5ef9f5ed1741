//! BPE as SentencePiece has it: any two neighbours that spell a piece merge, the highest score first.

use std::ops::Range;

use super::merge::{Merger, Symbol, Verdict};
use super::{Memory, NO_PIECE, Normalized, PieceType, SentencePiece, unknown_at};
use crate::base::unicode::char_len;

impl SentencePiece {
    /// Appends the found ids of a text, making only the merges that `judge` allows.
    pub fn merge_some(
        &self,
        normalized: Normalized,
        Memory { merger, bounds, .. }: &mut Memory,
        judge: impl Fn(Symbol) -> Verdict,
        out: &mut Vec<u32>,
    ) {
        let text = normalized.text;
        for word in self.breaks.bounds(normalized, bounds).windows(2) {
            self.merge_word(text, word[0] as usize..word[1] as usize, merger, &judge, out);
        }
    }

    #[inline(always)]
    pub(super) fn merge_word(
        &self,
        text: &[u8],
        word: Range<usize>,
        merger: &mut Merger,
        judge: impl Fn(Symbol) -> Verdict,
        out: &mut Vec<u32>,
    ) {
        let (pieces, trie) = (&self.pieces, self.pieces.trie());
        let mut has_user_defined = false;
        merger.symbols.clear();
        let mut at = word.start;
        while at < word.end {
            let rest = &text[at..word.end];
            let user_defined = pieces.user_defined_at(rest);
            has_user_defined |= user_defined.is_some();
            let (id, len) = user_defined.unwrap_or_else(|| {
                let len = char_len(rest[0]);
                let node = trie.walk(trie.root(), &rest[..len]);
                let id = node.and_then(|node| node.entry().checked_sub(1));
                (id.unwrap_or_else(|| unknown_at(rest)), len)
            });
            merger.symbols.push(Symbol { id, start: at as u32, end: (at + len) as u32 });
            at += len;
        }

        let is_frozen = |symbol: Symbol| {
            has_user_defined
                && pieces.types.get(symbol.id as usize) == Some(&PieceType::UserDefined)
        };
        let rule = |left: Symbol, right: Symbol| {
            let joined = &text[left.start as usize..right.end as usize];
            let entry = trie.walk(trie.root(), joined)?.entry();
            let score = pieces.scores[entry as usize];
            let merges = score != NO_PIECE && !is_frozen(left) && !is_frozen(right);
            merges.then(|| (rank_of(score), entry - 1))
        };
        merger.merge(rule, judge);
        out.extend(merger.symbols.iter().map(|symbol| symbol.id));
    }
}

/// A number that falls as a score rises, and that equal scores share.
#[inline(always)]
fn rank_of(score: f32) -> u32 {
    let bits = score.to_bits();
    if score.is_sign_negative() { bits } else { i32::MAX as u32 - bits }
}
