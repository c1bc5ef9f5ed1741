//! Unigram as SentencePiece searches it: one sum in `f32` runs through the whole text.
//!
//! Rounding then settles near ties, so a word's pieces may depend on all that came before it. But
//! most words have a clear winner. Such a word is cached with its *lead*: the least by which a piece
//! on its best path beats a rival, for each byte of the word. It is searched again only where the
//! running sum is so large that rounding might use that lead up.

use super::{Memory, NO_PIECE, Normalized, SentencePiece, UNKNOWN, unknown_at};
use crate::base::unicode::char_len;
use crate::models::cache::{Key, Table};

/// The library starts its sum afresh once that is larger than this.
const RESET_ABOVE: f32 = 100_000.0;
/// A longer word seldom comes again, so working out its lead would be a waste.
const MAX_CACHED_WORD: usize = 32;

/// The best path to a place in a word.
#[derive(Clone, Copy)]
struct Path {
    sum: f32,
    /// The found id of its last piece.
    last: u32,
}

/// The same with no rounding to speak of, and with the sum of the second best.
#[derive(Clone, Copy)]
struct Contest {
    best: f64,
    second: f64,
    last: u32,
}

/// Working memory.
#[derive(Default)]
pub(super) struct Lattice {
    paths: Vec<Path>,
    /// A word's lead as bits, and then its found ids.
    record: Vec<u32>,
}

impl SentencePiece {
    pub(super) fn find_likeliest(
        &self,
        Normalized { text, padded }: Normalized,
        cache: &Table,
        Memory { lattice, word_ends, .. }: &mut Memory,
        out: &mut Vec<u32>,
    ) {
        let mut sum = 0f32;
        for word in self.breaks.words(text, word_ends) {
            // No sum within the word is larger than this.
            let bound = sum.abs() + word.len() as f32 * self.pieces.largest_score + 1.0;
            if word.len() <= MAX_CACHED_WORD
                && bound < RESET_ABOVE
                && let Some(key) = Key::new(&padded[word.start..], word.len(), false)
            {
                let record = cache.get(key).unwrap_or_else(|| {
                    self.find_with_lead(&text[word.clone()], &mut lattice.record);
                    cache.insert(key, &lattice.record);
                    &lattice.record
                });
                // Each of two rival sums is off by at most half a last bit for each of its pieces.
                if f32::from_bits(record[0]) > bound * f32::EPSILON {
                    for &found in &record[1..] {
                        sum += self.score_of(found);
                        out.push(found);
                    }
                    continue;
                }
            }
            sum = self.find_as_rounded(&text[word], sum, &mut lattice.paths, out);
        }
    }

    #[inline(always)]
    fn score_of(&self, found: u32) -> f32 {
        self.pieces.scores.get(found as usize + 1).copied().unwrap_or(self.pieces.unknown_score)
    }

    /// Visits the length, id and score of each piece with which `text` starts, the shortest first.
    /// A score of minus infinity stands for no piece. Says whether the first character has one.
    #[inline(always)]
    pub fn for_each_piece(&self, text: &[u8], mut visit: impl FnMut(usize, u32, f32)) -> bool {
        let (trie, scores, mut len) = (self.pieces.trie(), &self.pieces.scores, char_len(text[0]));
        let mut node = trie.walk(trie.root(), &text[..len]);
        let has_single = node.is_some_and(|node| scores[node.entry() as usize] != NO_PIECE);
        while let Some(here) = node {
            visit(len, here.entry().wrapping_sub(1), scores[here.entry() as usize]);
            node = text.get(len).and_then(|&byte| trie.step(here, byte));
            len += 1;
        }
        has_single
    }

    /// As `for_each_piece`, with the unknown character where the first has no piece.
    #[inline(always)]
    fn for_each_step(&self, text: &[u8], mut visit: impl FnMut(usize, u32, f32)) {
        if !self.for_each_piece(text, &mut visit) {
            visit(char_len(text[0]), unknown_at(text), self.pieces.unknown_score);
        }
    }

    /// Searches a word as the library does, from the running sum, and returns the sum after it.
    fn find_as_rounded(
        &self,
        word: &[u8],
        sum: f32,
        paths: &mut Vec<Path>,
        out: &mut Vec<u32>,
    ) -> f32 {
        paths.clear();
        paths.resize(word.len() + 1, Path { sum: NO_PIECE, last: UNKNOWN });
        paths[0].sum = sum;
        let (mut start, mut furthest) = (0, 0);
        while start < word.len() {
            let mut so_far = paths[start].sum;
            if so_far.abs() > RESET_ABOVE {
                paths[start..=furthest].iter_mut().for_each(|path| path.sum -= so_far);
                so_far = 0.0;
            }
            let mut longest = 0;
            self.for_each_step(&word[start..], |len, found, score| {
                // Only a higher sum wins, so of two that tie the longer piece stays.
                let (new, known) =
                    (Path { sum: so_far + score, last: found }, &mut paths[start + len]);
                *known = std::hint::select_unpredictable(new.sum > known.sum, new, *known);
                longest = longest.max(len);
            });
            furthest = furthest.max(start + longest);
            start += char_len(word[start]);
        }

        let (first, mut end) = (out.len(), word.len());
        while end > 0 {
            out.push(paths[end].last);
            end -= self.len_of(paths[end].last);
        }
        out[first..].reverse();
        paths[word.len()].sum
    }

    /// Writes a short word's record for the cache.
    fn find_with_lead(&self, word: &[u8], record: &mut Vec<u32>) {
        let unreached = f64::NEG_INFINITY;
        let mut contests =
            [Contest { best: unreached, second: unreached, last: UNKNOWN }; MAX_CACHED_WORD + 1];
        contests[0].best = 0.0;
        let mut start = 0;
        while start < word.len() {
            let so_far = contests[start].best;
            self.for_each_step(&word[start..], |len, found, score| {
                let (sum, contest) = (so_far + f64::from(score), &mut contests[start + len]);
                let wins = sum > contest.best;
                let (winner, loser) = if wins { (sum, contest.best) } else { (contest.best, sum) };
                contest.last = std::hint::select_unpredictable(wins, found, contest.last);
                contest.best = winner;
                contest.second = if loser > contest.second { loser } else { contest.second };
            });
            start += char_len(word[start]);
        }

        record.clear();
        let (mut lead, mut end) = (f64::INFINITY, word.len());
        while end > 0 {
            let Contest { best, second, last } = contests[end];
            lead = lead.min(best - second);
            record.push(last);
            end -= self.len_of(last);
        }
        // One byte more leaves room for the rounding in this very calculation.
        record.push(((lead / (word.len() + 1) as f64) as f32).to_bits());
        record.reverse();
    }
}
