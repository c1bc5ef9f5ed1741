//! Unigram as SentencePiece searches it: one sum in `f32` runs through the whole text.
//!
//! Rounding then settles near ties, so a word's pieces may depend on all that came before it. But
//! most words have a clear winner, whose lead no rounding can use up, and those are cached. The
//! others are searched each time, from the running sum.

use std::hint::select_unpredictable;

use super::{NO_PIECE, SentencePiece, UNKNOWN, unknown_at, words};
use crate::base::unicode::char_len;
use crate::models::hits::BLOCK;
use crate::models::misses::{Context, Misses};

/// The library starts its sum afresh once that is larger than this.
const RESET_ABOVE: f32 = 100_000.0;
/// A longer word seldom comes again, so working out its lead would be a waste.
const MAX_CACHED_WORD: usize = 40;
/// Marks the last found id in a word's record.
const LAST: u32 = 1 << 30;
/// The record of a word that has no clear winner.
const CONTESTED: u32 = u32::MAX;

/// The best path to a place in a word.
#[derive(Clone, Copy)]
struct Path {
    sum: f32,
    /// The found id of its last piece, and that piece's length.
    last: u32,
    len: u32,
}

/// The same with no rounding to speak of, and with the sum of the second best.
#[derive(Clone, Copy)]
struct Contest {
    best: f64,
    second: f64,
    last: (u32, u32),
}

/// Working memory.
#[derive(Default)]
pub(super) struct Lattice {
    paths: Vec<Path>,
    contests: Vec<Contest>,
    records: Vec<u32>,
}

impl SentencePiece {
    /// Appends the found ids of the words between some bounds.
    pub(super) fn find_likeliest(
        &self,
        context: &Context,
        mut bounds: &[u32],
        misses: &mut Misses,
        Lattice { paths, contests, records }: &mut Lattice,
        out: &mut Vec<u32>,
    ) {
        // From a larger sum, the library may start afresh in the middle of a word.
        let safe_sum = RESET_ABOVE - MAX_CACHED_WORD as f32 * self.pieces.largest_score - 1.0;
        let mut search = |word: &[u32], sum, out: &mut Vec<u32>| {
            self.find_as_rounded(&context.text[word[0] as usize..word[1] as usize], sum, paths, out)
        };
        let mut sum = 0f32;
        while bounds.len() > 1 {
            let is_short = |word: &&[u32]| (word[1] - word[0]) as usize <= MAX_CACHED_WORD;
            let short_words = bounds.windows(2).take(BLOCK).take_while(is_short).count();
            if short_words == 0 {
                sum = search(bounds, sum, out);
                bounds = &bounds[1..];
                continue;
            }
            records.clear();
            words::look_up(context, &bounds[..=short_words], misses, records, |word, record| {
                self.write_record(word, contests, record)
            });

            // One loop over all ids, since one for each word would end at a mispredicted branch.
            let (mut at, mut word, mut starts_word) = (0, 0, true);
            while let Some(&entry) = records.get(at) {
                if entry == CONTESTED || (sum.abs() > safe_sum && starts_word) {
                    sum = search(&bounds[word..], sum, out);
                    at += records[at..].iter().take_while(|&entry| entry & LAST == 0).count();
                } else {
                    sum += self.score_of(entry & !LAST);
                    out.push(entry & !LAST);
                }
                starts_word = records[at] & LAST != 0;
                word += usize::from(starts_word);
                at += 1;
            }
            bounds = &bounds[short_words..];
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
        paths.resize(word.len() + 1, Path { sum: NO_PIECE, last: UNKNOWN, len: 0 });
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
                let (new, known) = (
                    Path { sum: so_far + score, last: found, len: len as u32 },
                    &mut paths[start + len],
                );
                *known = select_unpredictable(new.sum > known.sum, new, *known);
                longest = longest.max(len);
            });
            furthest = furthest.max(start + longest);
            start += char_len(word[start]);
        }

        let (first, mut end) = (out.len(), word.len());
        while end > 0 {
            out.push(paths[end].last);
            end -= paths[end].len as usize;
        }
        out[first..].reverse();
        paths[word.len()].sum
    }

    /// Appends a short word's record for the cache.
    fn write_record(&self, word: &[u8], contests: &mut Vec<Contest>, record: &mut Vec<u32>) {
        let unreached = f64::NEG_INFINITY;
        contests.clear();
        contests
            .resize(word.len() + 1, Contest { best: unreached, second: unreached, last: (0, 0) });
        contests[0].best = 0.0;
        let (mut start, mut characters) = (0, 0);
        while start < word.len() {
            let so_far = contests[start].best;
            self.for_each_step(&word[start..], |len, found, score| {
                let (sum, contest) = (so_far + f64::from(score), &mut contests[start + len]);
                let wins = sum > contest.best;
                let (winner, loser) =
                    select_unpredictable(wins, (sum, contest.best), (contest.best, sum));
                contest.last = select_unpredictable(wins, (found, len as u32), contest.last);
                contest.best = winner;
                contest.second = if loser > contest.second { loser } else { contest.second };
            });
            start += char_len(word[start]);
            characters += 1;
        }

        // Each of two rival sums is off by at most half a last bit for each of its pieces.
        let most_rounding = f64::from(characters) * f64::from(RESET_ABOVE * f32::EPSILON);
        let (first, mut end) = (record.len(), word.len());
        while end > 0 {
            let Contest { best, second, last: (found, len) } = contests[end];
            if best - second <= most_rounding {
                record.truncate(first);
                return record.push(CONTESTED);
            }
            record.push(found);
            end -= len as usize;
        }
        record[first] |= LAST;
        record[first..].reverse();
    }
}
