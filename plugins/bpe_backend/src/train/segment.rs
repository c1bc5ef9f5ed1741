//! Segments words with the candidates for a Unigram vocabulary, by Viterbi's search.
//!
//! Costs and counts are integers, so neither rounding nor the threads can change a result.

use super::Interrupted;
use super::threads::share;
use crate::base::Error;
use crate::base::unicode::char_len;
use crate::vocab::Rejected;
use crate::vocab::parsed::{Limits, ParsedVocab};
use crate::vocab::store::Kind;
use crate::vocab::trie::{self, Trie};

/// A thread takes words of about so many bytes at a time.
const JOB_BYTES: usize = 1 << 16;
/// The number of no token.
const NONE: u32 = u32::MAX;

/// Distinct words and their counts, packed into jobs.
pub struct Segmenter {
    jobs: Vec<Job>,
}

#[derive(Default)]
struct Job {
    bytes: Vec<u8>,
    /// Each word's end in `bytes`, and its count.
    words: Vec<(usize, u64)>,
}

impl Segmenter {
    pub fn new(words: Vec<(&[u8], u64)>) -> Self {
        let (mut jobs, mut job) = (Vec::new(), Job::default());
        for (word, count) in words {
            job.bytes.extend(word);
            job.words.push((job.bytes.len(), count));
            if job.bytes.len() >= JOB_BYTES {
                job.bytes.shrink_to_fit();
                job.words.shrink_to_fit();
                jobs.push(std::mem::take(&mut job));
            }
        }
        jobs.push(job);
        Self { jobs }
    }

    /// How often the best segmentations of all words use each candidate.
    pub fn count_uses(
        &self,
        candidates: &Candidates,
        threads: usize,
        interrupted: Interrupted,
    ) -> Result<Vec<u64>, Error> {
        let size = candidates.costs.len();
        let mut sums = vec![vec![0_u64; size]; threads.clamp(1, self.jobs.len())];
        share(&self.jobs, &mut sums, interrupted, |job, uses| {
            let (mut lattice, mut start) = (Vec::new(), 0);
            for &(end, count) in &job.words {
                candidates.segment(&job.bytes[start..end], NONE, &mut lattice, |token| {
                    uses[token] = uses[token].saturating_add(count);
                });
                start = end;
            }
            Ok(())
        })?;
        let total = |token: usize| sums.iter().map(|uses| uses[token]).fold(0, u64::saturating_add);
        Ok((0..size).map(total).collect())
    }
}

/// Tokens, numbered in the order given, and what each costs.
pub struct Candidates {
    trie: Vec<u64>,
    costs: Vec<u32>,
}

/// The cheapest way to a place in a word.
#[derive(Clone, Copy)]
struct Best {
    cost: u64,
    last_token: u32,
    last_len: u32,
}

impl Candidates {
    pub fn new(tokens: &[&str], costs: Vec<u32>) -> Result<Self, Rejected> {
        let limits = Limits { id: tokens.len() as u32, token_bytes: usize::MAX, merges: 0 };
        let mut vocab = ParsedVocab::new(Kind::Unigram, limits);
        tokens.iter().zip(0..).for_each(|(token, number)| vocab.add_name(token, number));
        Ok(Self { trie: trie::build(vocab.lay_out()?.view())?, costs })
    }

    /// For each token, how many others its best segmentation without it has.
    pub fn count_parts(&self, tokens: &[&str]) -> Vec<u32> {
        let mut lattice = Vec::new();
        let count = |(token, number): (&&str, u32)| {
            let mut parts = 0;
            self.segment(token.as_bytes(), number, &mut lattice, |_| parts += 1);
            parts
        };
        tokens.iter().zip(0..).map(count).collect()
    }

    /// Visits the tokens of a word's cheapest segmentation without `barred`, from the last.
    ///
    /// A character that is no token is in no token, and is passed over.
    #[inline(always)]
    fn segment(
        &self,
        word: &[u8],
        barred: u32,
        lattice: &mut Vec<Best>,
        mut visit: impl FnMut(usize),
    ) {
        let trie = Trie(&self.trie);
        lattice.clear();
        lattice.resize(word.len() + 1, Best { cost: u64::MAX, last_token: NONE, last_len: 0 });
        lattice[0].cost = 0;

        let mut start = 0;
        while start < word.len() {
            let so_far = lattice[start].cost;
            let (mut node, mut end) = (trie.root(), start);
            while let Some(next) = word.get(end).and_then(|&byte| trie.step(node, byte)) {
                (node, end) = (next, end + 1);
                let token = node.entry().wrapping_sub(1);
                if token != NONE && token != barred {
                    let cost = so_far + u64::from(self.costs[token as usize]);
                    // Only a lower cost wins, so of two that tie the longer token stays.
                    if cost < lattice[end].cost {
                        let last_len = (end - start) as u32;
                        lattice[end] = Best { cost, last_token: token, last_len };
                    }
                }
            }
            let next = word.len().min(start + char_len(word[start]));
            if lattice[next].cost == u64::MAX {
                let last_len = (next - start) as u32;
                lattice[next] = Best { cost: so_far, last_token: NONE, last_len };
            }
            start = next;
        }

        let mut end = word.len();
        while end > 0 {
            let Best { last_token, last_len, .. } = lattice[end];
            if last_token != NONE {
                visit(last_token as usize);
            }
            end -= last_len as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKENS: [&str; 5] = ["a", "b", "ab", "ba", "aba"];

    #[test]
    fn the_cheapest_tokens_are_counted_and_unknown_characters_passed_over() {
        let candidates = Candidates::new(&TOKENS, vec![2, 2, 1, 3, 9]).unwrap();
        let words = Segmenter::new(vec![(b"aba", 5), ("baéab".as_bytes(), 1)]);
        assert_eq!(words.count_uses(&candidates, 2, &mut || false), Ok(vec![5, 0, 6, 1, 0]));
        assert_eq!(candidates.count_parts(&TOKENS), [0, 0, 2, 2, 2]);
    }
}
