//! Unigram: the tokens with the highest sum of scores, by Viterbi's search.
//!
//! Rounding settles ties, so the sums are taken just as `tokenizers` takes them: in `f64`, from the
//! start of the piece. That is also why a long piece cannot be cut up.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::cast_slice;
use foldhash::{HashMap, HashSet};

use crate::base::Error;
use crate::base::unicode::char_len;
use crate::vocab::parsed::ParsedVocab;
use crate::vocab::store::Compiled;
use crate::vocab::trie::{self, Trie};
use crate::vocab::{Rejected, ensure};

/// How far below the lowest score an unknown character lies.
const UNKNOWN_PENALTY: f64 = 10.0;
/// The score of no token, which loses to every sum.
const ABSENT: f64 = f64::NEG_INFINITY;
/// No sum of scores within this limit overflows.
const MAX_SCORE: f64 = 1e290;

pub fn compile(mut parsed: ParsedVocab) -> Result<Compiled, Rejected> {
    let tokens = parsed.lay_out()?;
    ensure(parsed.scores.len() == tokens.view().size())?;
    ensure(parsed.scores.iter().all(|score| score.abs() <= MAX_SCORE))?;
    let lowest = parsed.scores.iter().copied().fold(f64::INFINITY, f64::min);
    // By the trie's entries, so that a node without a token needs no branch.
    let scores = [&[ABSENT], &parsed.scores[..]].concat();
    let units = trie::build(tokens.view())?;
    let own = [cast_slice(&units), cast_slice(&scores)];
    Compiled::assemble(parsed.kind, &tokens, &parsed.notes, [lowest.to_bits(), 0, 0], &own)
}

#[derive(Clone)]
pub struct Unigram {
    pub(super) unknown: Option<u32>,
    /// The token for each byte, or nothing without byte fallback.
    fallbacks: Vec<Option<u32>>,
    /// The scores, if some tokens are hidden from the search.
    own_scores: Option<Vec<f64>>,
    /// For a hidden token, an earlier one of the same name that is found in its place.
    namesakes: HashMap<u32, u32>,
}

/// The best way to a place in the piece.
#[derive(Clone, Copy)]
struct Best {
    sum: f64,
    /// The start of its last token, above that token's entry in the trie. Zero is an unknown one.
    last: u64,
}

/// Working memory.
#[derive(Default)]
pub struct Lattice {
    best: Vec<Best>,
    /// The ends of the tokens on the best way, last first.
    ends: Vec<usize>,
}

impl Unigram {
    pub fn new(compiled: &Compiled, unknown: Option<u32>, byte_fallback: bool) -> Self {
        let fallbacks = if byte_fallback { compiled.tokens().fallbacks() } else { Vec::new() };
        Self { unknown, fallbacks, own_scores: None, namesakes: HashMap::default() }
    }

    /// The same model, but that it never finds these tokens. None if that changes nothing.
    pub fn hiding(&self, compiled: &Compiled, hidden: &HashSet<u32>) -> Option<Self> {
        let tokens = compiled.tokens();
        let by_name: HashMap<_, _> = hidden
            .iter()
            .filter_map(|&id| {
                let name = tokens.name(id as usize)?;
                Some((tokens.at(id as usize), tokens.literal(&name).filter(|&last| last == id)?))
            })
            .collect();
        if by_name.is_empty() {
            return None;
        }
        let (mut scores, mut namesakes) = (compiled.own(1).to_vec(), HashMap::default());
        by_name.values().for_each(|&id| scores[id as usize + 1] = ABSENT);
        for id in (0..tokens.size() as u32).filter(|id| !hidden.contains(id)) {
            if let Some(&last) = by_name.get(tokens.at(id as usize)) {
                scores[last as usize + 1] = scores[id as usize + 1];
                namesakes.insert(last, id);
            }
        }
        let mut model = Self { namesakes, ..self.clone() };
        model.fallbacks = self.fallbacks.iter().map(|&id| model.shown(&scores, id?)).collect();
        model.own_scores = Some(scores);
        Some(model)
    }

    /// The id that is given for a token of the tables, if any is.
    fn shown(&self, scores: &[f64], id: u32) -> Option<u32> {
        (scores[id as usize + 1] != ABSENT).then(|| self.namesake(id))
    }

    #[inline(always)]
    fn namesake(&self, id: u32) -> u32 {
        self.namesakes.get(&id).copied().unwrap_or(id)
    }

    #[inline(always)]
    pub fn encode(
        &self,
        compiled: &Compiled,
        piece: &str,
        Lattice { best, ends }: &mut Lattice,
        mut visit: impl FnMut(u32, Range<usize>),
    ) -> Result<(), Error> {
        let scores = self.own_scores.as_deref().unwrap_or_else(|| compiled.own(1));
        self.search(compiled, scores, piece.as_bytes(), best)?;

        ends.clear();
        let mut end = piece.len();
        while end > 0 {
            ends.push(end);
            end = (best[end].last >> 32) as usize;
        }

        // Unknown tokens that follow each other count as one, which began at `done`.
        let mut done = 0;
        for &end in ends.iter().rev() {
            let (start, entry) = ((best[end].last >> 32) as usize, best[end].last as u32);
            let id = entry.checked_sub(1).map(|id| self.namesake(id));
            let Some(id) = id.filter(|&id| Some(id) != self.unknown) else { continue };
            if done < start {
                self.encode_unknown(compiled, scores, piece, done..start, &mut visit);
            }
            visit(id, start..end);
            done = end;
        }
        if done < piece.len() {
            self.encode_unknown(compiled, scores, piece, done..piece.len(), &mut visit);
        }
        Ok(())
    }

    /// Whether a token that `encode` gave for some text is that text's own, and no stand-in.
    pub fn spells(&self, compiled: &Compiled, id: u32, text: &[u8]) -> bool {
        Some(id) != self.unknown && compiled.tokens().at(id as usize) == text
    }

    /// Visits the length, id and score of each token with which `text` starts, the shortest first.
    /// The unknown token is left out.
    #[inline(always)]
    pub fn for_each_token(
        &self,
        compiled: &Compiled,
        text: &[u8],
        mut visit: impl FnMut(usize, u32, f64),
    ) {
        let scores = self.own_scores.as_deref().unwrap_or_else(|| compiled.own(1));
        let trie = Trie(compiled.own(0));
        let mut node = trie.root();
        for (&byte, len) in text.iter().zip(1..) {
            let Some(next) = trie.step(node, byte) else { break };
            node = next;
            let id = node.entry().checked_sub(1).and_then(|id| self.shown(scores, id));
            if let Some(id) = id.filter(|&id| Some(id) != self.unknown) {
                visit(len, id, scores[node.entry() as usize]);
            }
        }
    }

    #[inline(always)]
    fn search(
        &self,
        compiled: &Compiled,
        scores: &[f64],
        piece: &[u8],
        best: &mut Vec<Best>,
    ) -> Result<(), Error> {
        let trie = Trie(compiled.own(0));
        let unknown_score = f64::from_bits(compiled.facts[0]) - UNKNOWN_PENALTY;
        best.clear();
        best.resize(piece.len() + 1, Best { sum: ABSENT, last: 0 });
        best[0].sum = 0.0;

        let mut start = 0;
        while start < piece.len() {
            let (so_far, from) = (best[start].sum, (start as u64) << 32);
            let len = char_len(piece[start]);
            let mut node = trie.walk(trie.root(), &piece[start..start + len]);
            let mut end = start + len;

            let has_single = node.is_some_and(|node| scores[node.entry() as usize] != ABSENT);
            if !has_single && so_far + unknown_score > best[end].sum {
                self.unknown.ok_or(Error::NoUnknownToken)?;
                best[end] = Best { sum: so_far + unknown_score, last: from };
            }
            while let Some(here) = node {
                // Only a higher sum wins, so of two that tie the longer token stays.
                let (sum, known) = (so_far + scores[here.entry() as usize], &mut best[end]);
                let wins = sum > known.sum;
                known.last = select_unpredictable(wins, from | u64::from(here.entry()), known.last);
                known.sum = if wins { sum } else { known.sum };
                node = piece.get(end).and_then(|&byte| trie.step(here, byte));
                end += 1;
            }
            start += len;
        }
        Ok(())
    }

    /// A run of unknown characters may be a token after all, or else falls back to its bytes.
    #[cold]
    fn encode_unknown(
        &self,
        compiled: &Compiled,
        scores: &[f64],
        piece: &str,
        run: Range<usize>,
        visit: &mut impl FnMut(u32, Range<usize>),
    ) {
        let text = &piece[run.clone()];
        let whole = compiled.tokens().literal(text).and_then(|id| self.shown(scores, id));
        let bytes = text.bytes().map(|byte| *self.fallbacks.get(usize::from(byte))?);
        if whole.is_none() && bytes.clone().all(|id| id.is_some()) {
            bytes.flatten().for_each(|id| visit(id, run.clone()));
        } else if let Some(id) = whole.or(self.unknown) {
            visit(id, run);
        }
    }
}
