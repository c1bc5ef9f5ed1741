//! The merge loop: join the pair with the lowest symbol, leftmost first, until none is left.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::NONE;
use crate::cpu::bits;

/// Says which symbol a pair merges into, or `NONE`. No pair with `NONE` in it merges.
pub trait Rules {
    fn of_bytes(&self, left: u8, right: u8) -> u32;
    fn of(&self, left: u32, right: u32) -> u32;
}

/// Working memory for long pieces.
#[derive(Default)]
pub struct Merger {
    nodes: Vec<Node>,
    candidates: BinaryHeap<Reverse<u64>>,
}

#[derive(Clone, Copy)]
struct Node {
    symbol: u32,
    /// What this symbol and the next merge into.
    merged: u32,
    before: u32,
    after: u32,
}

impl Merger {
    /// Appends the symbols of a piece, which is not empty.
    #[inline(always)]
    pub fn merge(&mut self, rules: &impl Rules, piece: &[u8], out: &mut Vec<u32>) {
        match piece.len() {
            ..=14 => merge_short::<16>(rules, piece, out),
            15..=30 => merge_short::<32>(rules, piece, out),
            31..=62 => merge_short::<64>(rules, piece, out),
            _ => self.merge_long(rules, piece, out),
        }
    }

    /// A heap over a linked list: n log n, whatever the piece.
    fn merge_long(&mut self, rules: &impl Rules, piece: &[u8], out: &mut Vec<u32>) {
        let Self { nodes, candidates } = self;
        let candidate = |merged: u32, at: u32| Reverse(u64::from(merged) << 32 | u64::from(at));
        let edge = Node { symbol: NONE, merged: NONE, before: 0, after: 1 };
        nodes.clear();
        nodes.push(edge);
        nodes.extend(piece.iter().zip(1u32..).map(|(&byte, at)| Node {
            symbol: byte.into(),
            merged: piece.get(at as usize).map_or(NONE, |&next| rules.of_bytes(byte, next)),
            before: at - 1,
            after: at + 1,
        }));
        nodes.push(edge);
        let mergeable = nodes.iter().zip(0..).filter(|(node, _)| node.merged != NONE);
        candidates.extend(mergeable.map(|(node, at)| candidate(node.merged, at)));

        while let Some(Reverse(best)) = candidates.pop() {
            let (symbol, at) = ((best >> 32) as u32, best as u32);
            let Node { merged, before, after: absorbed, .. } = nodes[at as usize];
            if merged != symbol {
                continue;
            }
            let after = nodes[absorbed as usize].after;
            nodes[absorbed as usize] = edge;
            nodes[after as usize].before = at;
            nodes[at as usize] = Node { symbol, merged, before, after };
            for (left, right) in [(before, at), (at, after)] {
                let merged = rules.of(nodes[left as usize].symbol, nodes[right as usize].symbol);
                nodes[left as usize].merged = merged;
                if merged != NONE {
                    candidates.push(candidate(merged, left));
                }
            }
        }
        out.extend(nodes.iter().map(|node| node.symbol).filter(|&symbol| symbol != NONE));
    }
}

/// Searches all `N` places for the best pair each time, which vector instructions do at once.
///
/// The piece lies between two places of `NONE`, so that every symbol has both neighbours.
#[inline(always)]
fn merge_short<const N: usize>(rules: &impl Rules, piece: &[u8], out: &mut Vec<u32>) {
    let candidate = |merged: u32, at: usize| merged << 8 | at as u32;
    let (mut symbols, mut candidates) = ([NONE; N], [u32::MAX; N]);
    let mut best = u32::MAX;
    symbols[1] = piece[0].into();
    for (pair, at) in piece.windows(2).zip(1..N - 1) {
        symbols[at + 1] = pair[1].into();
        candidates[at] = candidate(rules.of_bytes(pair[0], pair[1]), at);
        best = best.min(candidates[at]);
    }
    let mut alive = u64::MAX >> (62 - piece.len());

    while best >> 8 < NONE {
        let (symbol, at) = (best >> 8, best as usize % N);
        let later = alive & !1 << at;
        let absorbed = later.trailing_zeros() as usize % N;
        let after = (later & later.wrapping_sub(1)).trailing_zeros() as usize % N;
        let before = (alive & !(u64::MAX << at) | 1).ilog2() as usize % N;
        alive ^= 1 << absorbed;
        symbols[at] = symbol;
        // The search through the other pairs need not wait for the two look-ups.
        (candidates[before], candidates[at], candidates[absorbed]) = (!0, !0, !0);
        let unchanged = candidates.iter().fold(u32::MAX, |least, &other| least.min(other));
        let left = candidate(rules.of(symbols[before], symbol), before);
        let right = candidate(rules.of(symbol, symbols[after]), at);
        (candidates[before], candidates[at]) = (left, right);
        best = unchanged.min(left).min(right);
    }
    for at in bits(alive & !1 & !(2 << piece.len())) {
        out.push(symbols[at % N]);
    }
}
