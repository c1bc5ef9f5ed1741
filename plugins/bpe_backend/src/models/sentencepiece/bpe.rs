//! BPE as SentencePiece has it: any two neighbours that spell a piece merge, the highest score first.

use std::ops::Range;

use super::merge::{Merger, Symbol, Verdict};
use super::{Memory, Normalized, PieceType, SentencePiece, unknown_at};
use crate::base::unicode::char_len;
use crate::models::cache::{Key, Table};
use crate::vocab::tokens::LITERAL;

impl SentencePiece {
    pub(super) fn merge_words(
        &self,
        Normalized { text, padded }: Normalized,
        cache: &Table,
        Memory { merger, word_ends, .. }: &mut Memory,
        out: &mut Vec<u32>,
    ) {
        for word in self.breaks.words(text, word_ends) {
            let key = Key::new(&padded[word.start..], word.len(), false);
            if let Some(known) = key.and_then(|key| cache.get(key)) {
                // Most words have one or two ids, for which a call to copy them is slower.
                known.iter().for_each(|&found| out.push(found));
                continue;
            }
            let first = out.len();
            self.merge_word(text, word, merger, |_| Verdict::Merge, out);
            if let Some(key) = key {
                cache.insert(key, &out[first..]);
            }
        }
    }

    /// Appends the found ids of a text, making only the merges that `judge` allows.
    pub fn merge_some(
        &self,
        Normalized { text, .. }: Normalized,
        Memory { merger, word_ends, .. }: &mut Memory,
        judge: impl Fn(Symbol) -> Verdict,
        out: &mut Vec<u32>,
    ) {
        let words = self.breaks.words(text, word_ends);
        words.for_each(|word| self.merge_word(text, word, merger, &judge, out))
    }

    #[inline(always)]
    fn merge_word(
        &self,
        text: &[u8],
        word: Range<usize>,
        merger: &mut Merger,
        judge: impl Fn(Symbol) -> Verdict,
        out: &mut Vec<u32>,
    ) {
        let (pieces, tokens, trie) =
            (&self.pieces, self.pieces.compiled.tokens(), self.pieces.trie());
        let has_type = |id: u32, kind| pieces.types.get(id as usize) == Some(&kind);

        merger.symbols.clear();
        let mut at = word.start;
        while at < word.end {
            let rest = &text[at..word.end];
            let (id, len) = pieces.user_defined_at(rest).unwrap_or_else(|| {
                let len = char_len(rest[0]);
                let node = trie.walk(trie.root(), &rest[..len]);
                let id = node.and_then(|node| node.entry().checked_sub(1));
                (id.unwrap_or_else(|| unknown_at(rest)), len)
            });
            merger.symbols.push(Symbol { id, start: at as u32, end: (at + len) as u32 });
            at += len;
        }

        let rule = |left: Symbol, right: Symbol| {
            if has_type(left.id, PieceType::UserDefined)
                || has_type(right.id, PieceType::UserDefined)
            {
                return None;
            }
            let joined = &text[left.start as usize..right.end as usize];
            let id = tokens.find(joined, LITERAL, LITERAL).ok()?;
            has_type(id, PieceType::Normal).then(|| (rank_of(pieces.scores[id as usize + 1]), id))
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
