//! Finds all tokens with which a text starts: a trie over bytes, as a double array.
//!
//! A node's children lie at `base ^ byte`. No two nodes share a base, so a unit that holds the byte
//! by which it was reached is the child, and a step is one load and one comparison.

use std::ops::Range;

use super::tokens::Tokens;
use super::{Rejected, ensure};
use crate::base::cpu::bits;

/// A unit: the node's base, its token's id plus one or else zero, and its byte.
#[derive(Clone, Copy)]
pub struct Node(u64);

/// No UTF-8 has this byte.
const VACANT: u64 = 0xFF;
const ID_BITS: u32 = 25;
const BASE_SHIFT: u32 = 8 + ID_BITS;

impl Node {
    /// The id of the token that ends here plus one, or else zero.
    #[inline(always)]
    pub fn entry(self) -> u32 {
        (self.0 >> 8) as u32 & ((1 << ID_BITS) - 1)
    }
}

#[derive(Clone, Copy)]
pub struct Trie<'a>(pub &'a [u64]);

impl Trie<'_> {
    #[inline(always)]
    pub fn root(self) -> Node {
        Node(self.0[0])
    }

    /// `byte` is one of UTF-8.
    #[inline(always)]
    pub fn step(self, node: Node, byte: u8) -> Option<Node> {
        let unit = *self.0.get((node.0 >> BASE_SHIFT) as usize ^ usize::from(byte))?;
        (unit as u8 == byte).then_some(Node(unit))
    }

    pub fn walk(self, node: Node, bytes: &[u8]) -> Option<Node> {
        bytes.iter().try_fold(node, |node, &byte| self.step(node, byte))
    }
}

/// Returns the units for all tokens, which are UTF-8. Of two with the same bytes the last counts.
pub fn build(tokens: Tokens) -> Result<Vec<u64>, Rejected> {
    let mut keys: Vec<(&[u8], u32)> = (0..tokens.size() as u32)
        .filter_map(|id| Some((tokens.get(id as usize)?, id)))
        .filter(|key| !key.0.is_empty())
        .collect();
    keys.sort_unstable();

    let mut array = Array::new();
    // Depth first, so that the last bytes of a token lie side by side.
    let mut waiting: Vec<(usize, usize, Range<usize>)> = vec![(0, 0, 0..keys.len())];
    let (mut labels, mut groups) = (Vec::new(), Vec::new());
    while let Some((place, depth, range)) = waiting.pop() {
        let ending = keys[range.clone()].iter().take_while(|key| key.0.len() == depth).count();
        let mut next = range.start + ending;
        if ending > 0 {
            array.units[place] |= u64::from(keys[next - 1].1 + 1) << 8;
        }
        labels.clear();
        for group in keys[next..range.end].chunk_by(|a, b| a.0[depth] == b.0[depth]) {
            labels.push(group[0].0[depth]);
            groups.push(next..next + group.len());
            next += group.len();
        }
        if labels.is_empty() {
            continue;
        }
        let base = array.take(&labels);
        ensure(base < 1 << (64 - BASE_SHIFT))?;
        array.units[place] |= (base as u64) << BASE_SHIFT;
        for (&label, group) in labels.iter().zip(groups.drain(..)).rev() {
            waiting.push((base ^ usize::from(label), depth + 1, group));
        }
    }
    Ok(array.units)
}

/// A base and all its children lie in one block of so many units.
const BLOCK: usize = 256;
/// Room is sought in so many of the last blocks. The few holes in earlier ones stay.
const OPEN_BLOCKS: usize = 4;

struct Array {
    units: Vec<u64>,
    /// A bit for each unit that is free.
    free: Vec<u64>,
    is_base: Vec<bool>,
}

impl Array {
    fn new() -> Self {
        let mut array = Self { units: Vec::new(), free: Vec::new(), is_base: Vec::new() };
        array.grow();
        // Unit zero is the root, and base zero is that of all nodes without children.
        array.free[0] &= !1;
        array.is_base[0] = true;
        array
    }

    fn grow(&mut self) {
        self.units.extend([VACANT; BLOCK]);
        self.free.extend([u64::MAX; BLOCK / 64]);
        self.is_base.extend([false; BLOCK]);
    }

    /// Finds a base at which all these children have room, and puts them there.
    fn take(&mut self, labels: &[u8]) -> usize {
        let is_free = |place: usize| self.free[place / 64] >> (place % 64) & 1 != 0;
        let fits = |&base: &usize| {
            !self.is_base[base]
                && labels[1..].iter().all(|&label| is_free(base ^ usize::from(label)))
        };
        let open = self.free.len().saturating_sub(OPEN_BLOCKS * BLOCK / 64)..self.free.len();
        let places = open.flat_map(|word| bits(self.free[word]).map(move |bit| word * 64 + bit));
        let found = places.map(|place| place ^ usize::from(labels[0])).find(fits);
        let base = found.unwrap_or(self.units.len());
        if found.is_none() {
            self.grow();
        }
        self.is_base[base] = true;
        for &label in labels {
            let place = base ^ usize::from(label);
            self.free[place / 64] &= !(1 << (place % 64));
            self.units[place] = label.into();
        }
        base
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::base::cpu::mix;
    use crate::vocab::parsed::{Limits, ParsedVocab};
    use crate::vocab::store::Kind;

    #[test]
    fn it_finds_each_token_and_nothing_else() {
        let word = |seed: u64| -> String {
            let character =
                |at| char::from_u32((mix(seed, at) % [3, 128, 0x900][at as usize % 3]) as u32);
            (0..1 + seed % 5).filter_map(character).collect()
        };
        let mut parsed =
            ParsedVocab::new(Kind::Unigram, Limits { id: 1 << 20, token_bytes: 99, merges: 0 });
        (0..20_000).for_each(|id| parsed.add_name(&word(id.into()), id));
        let ids: HashMap<_, _> = (0..20_000).map(|id| (word(id), id as u32)).collect();
        let units = build(parsed.lay_out().unwrap().view()).unwrap();
        let trie = Trie(&units);
        for word in (0..60_000).map(word) {
            let found =
                trie.walk(trie.root(), word.as_bytes()).and_then(|it| it.entry().checked_sub(1));
            assert_eq!(found, ids.get(&word).copied());
        }
    }
}
