//! Checks a vocabulary and compiles its tables.
//!
//! However many pairs spell a token, only one ever makes it. Nothing has merged across the
//! token's two ends by then, so its bytes have merged just as they would alone. Merging each
//! token's own bytes, shortest token first, finds that pair or shows that there is none. Rank
//! files and merge lists then differ only in where the pair's rank comes from.

use bytemuck::cast_slice;
use foldhash::{HashMap, HashMapExt};

use super::NO_ID;
use crate::base::cpu::prefetch;
use crate::models::bpe::merge::{BytePairs, Merger, Query, Rules, byte_pair};
use crate::models::bpe::{NONE, barriers, pairs};
use crate::vocab::merges::Merge;
use crate::vocab::parsed::ParsedVocab;
use crate::vocab::store::Compiled;
use crate::vocab::tokens::{EMITTED, LITERAL, PRESENT, Tokens};
use crate::vocab::{Rejected, ensure, names};

/// A token's merges are asked for from memory this many tokens before its turn.
const AHEAD: usize = 4;

pub fn compile(mut parsed: ParsedVocab) -> Result<Compiled, Rejected> {
    let mut vocabulary = parsed.lay_out()?;
    let tokens = vocabulary.view();
    let merges = parsed.merges.take().map(|merges| merges.number(tokens, "")).transpose()?;
    let ranks = merges.as_ref().map_or(parsed.tokens.len(), Vec::len);
    ensure(ranks <= parsed.limits.merges && ranks + 256 < NONE as usize)?;

    let listed = merges.map(|merges| Listed::new(tokens, merges));
    let mut ids = vec![NO_ID; 256 + ranks];
    for byte in 0..=u8::MAX {
        ids[usize::from(byte)] = tokens.find(&[byte], LITERAL, 0).unwrap_or(NO_ID);
    }
    let lacks_bytes = names::text_bytes().any(|byte| ids[usize::from(byte)] == NO_ID);
    // Only `tokenizers` drops bytes, and its files list their merges.
    ensure(!lacks_bytes || listed.is_some())?;

    let mut shortest_first: Vec<(usize, usize, u32)> = (parsed.tokens.iter().enumerate())
        .filter(|(_, (_, bytes, flags))| flags & LITERAL == 0 && bytes.len() > 1)
        .map(|(position, (id, bytes, _))| (bytes.len(), position, *id))
        .collect();
    shortest_first.sort_by_key(|token| token.0);
    let mut of_bytes: Box<BytePairs> = vec![NONE; 1 << 16].try_into().expect("it has that size");
    let mut rules = Found(HashMap::with_capacity(shortest_first.len()));
    let (mut lens, mut merged_pairs) = (vec![1u32; ids.len()], vec![0; barriers::WORDS]);
    let (mut merger, mut parts, mut has_shortcuts) = (Merger::default(), Vec::new(), false);
    for (at, &(len, position, id)) in shortest_first.iter().enumerate() {
        if let (Some(listed), Some(&(.., soon))) = (&listed, shortest_first.get(at + AHEAD)) {
            listed.prefetch(soon);
        }
        let bytes = tokens.at(id as usize);
        parts.clear();
        merger.merge_bytes(&rules, &of_bytes, bytes, &mut parts);
        let (first, left_len) = (ids[parts[0] as usize], lens[parts[0] as usize]);
        let rank = listed.as_ref().map_or(Some(position), |listed| listed.rank(id, first));
        let (&[left, right], Some(rank)) = (&parts[..], rank) else {
            has_shortcuts |= parsed.whole_pieces;
            continue;
        };
        let symbol = 256 + rank;
        (ids[symbol], lens[symbol]) = (id, len as u32);
        if let [left, right] = *bytes {
            of_bytes[byte_pair(left, right)] = symbol as u32;
        } else {
            rules.0.insert(pairs::key(left, right), symbol as u32);
        }
        barriers::record(
            &mut merged_pairs,
            &bytes[..left_len as usize],
            &bytes[left_len as usize..],
        );
    }

    for &id in ids.iter().filter(|&&id| id != NO_ID) {
        vocabulary.flags[id as usize] |= EMITTED;
    }
    if parsed.whole_pieces {
        let spelt = vocabulary.flags.iter_mut().filter(|flags| **flags == PRESENT);
        spelt.for_each(|flags| *flags |= EMITTED);
    }
    let (pair_seed, buckets, slots) = pairs::build(rules.0.into_iter(), vocabulary.seed);
    let merged_pairs = barriers::folded(merged_pairs);
    let facts = [pair_seed, has_shortcuts.into(), lacks_bytes.into()];
    let own = [
        cast_slice(without_counting_end(&ids)),
        cast_slice(&of_bytes[..]),
        cast_slice(&buckets),
        cast_slice(&slots),
        cast_slice(&merged_pairs),
    ];
    Compiled::assemble(parsed.kind, &vocabulary, &parsed.notes, facts, &own)
}

/// Most vocabularies number their tokens in the order of merging, and need no table for those.
fn without_counting_end(ids: &[u32]) -> &[u32] {
    let mut made = (256..ids.len()).rev().filter(|&symbol| ids[symbol] != NO_ID);
    let Some(last) = made.next() else { return &ids[..256] };
    let counts_on = |&symbol: &usize| ids[symbol] as usize + (last - symbol) == ids[last] as usize;
    &ids[..=made.take_while(counts_on).last().unwrap_or(last)]
}

/// A list of merges, with a chain through those that make each token, from its last to its first.
struct Listed {
    merges: Vec<Merge>,
    /// By id.
    last: Vec<u32>,
    /// By rank.
    earlier: Vec<u32>,
}

impl Listed {
    fn new(tokens: Tokens, merges: Vec<Merge>) -> Self {
        let (mut last, mut earlier) = (vec![NONE; tokens.size()], Vec::new());
        for (merge, rank) in merges.iter().zip(0..) {
            earlier.push(std::mem::replace(&mut last[merge.made as usize], rank));
        }
        Self { merges, last, earlier }
    }

    fn prefetch(&self, made: u32) {
        let rank = self.last[made as usize] as usize;
        prefetch(self.merges.as_ptr().wrapping_add(rank));
        prefetch(self.earlier.as_ptr().wrapping_add(rank));
    }

    /// The rank of the last merge that makes a token from this left part.
    fn rank(&self, made: u32, left: u32) -> Option<usize> {
        let mut rank = self.last[made as usize] as usize;
        while self.merges.get(rank)?.left != left {
            rank = self.earlier[rank] as usize;
        }
        Some(rank)
    }
}

/// The pairs found so far.
struct Found(HashMap<u64, u32>);

impl Rules for Found {
    #[inline(always)]
    fn ask(&self, left: u32, right: u32) -> Query {
        Query { key: pairs::key(left, right), slot: 0 }
    }

    #[inline(always)]
    fn answer(&self, query: Query) -> u32 {
        self.0.get(&query.key).copied().unwrap_or(NONE)
    }
}
