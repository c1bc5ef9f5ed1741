//! The merge loop: join the pair with the lowest rank, leftmost first, until none is left.

use std::collections::BTreeMap;
use std::ops::Range;

use super::NONE;
use crate::base::cpu::bits;

/// Gives the rank at which a pair merges, or `NONE`. No pair with `NONE` in it merges.
pub trait Rules {
    /// Starts a look-up, which `answer` ends. Memory is fetched in between.
    fn ask(&self, left: u32, right: u32) -> Query;
    fn answer(&self, query: Query) -> u32;

    /// The symbol that the merge of this rank makes.
    #[inline(always)]
    fn made(&self, rank: u32) -> u32 {
        rank
    }
}

/// The rank of each pair of bytes, with which a piece of bytes starts. No rule is asked for those.
pub type BytePairs = [u32; 1 << 16];

/// The place of two bytes in `BytePairs`.
#[inline(always)]
pub fn byte_pair(left: u8, right: u8) -> usize {
    usize::from(left) << 8 | usize::from(right)
}

#[derive(Clone, Copy, Default)]
pub struct Query {
    pub key: u64,
    pub slot: usize,
}

/// Working memory for one piece at a time.
#[derive(Default)]
pub struct Merger {
    lane: Lane,
    nodes: Vec<Node>,
}

/// The places of pairs, by their ranks.
///
/// A single heap would jump all over memory. Here a long run of one character is a few lists, each
/// of which is read in order.
#[derive(Default)]
struct Candidates(BTreeMap<u32, Places>);

#[derive(Default)]
struct Places {
    places: Vec<u32>,
    is_sorted: bool,
}

impl Candidates {
    fn push(&mut self, rank: u32, at: u32) {
        if rank != NONE {
            let list = self.0.entry(rank).or_default();
            list.places.push(at);
            list.is_sorted = false;
        }
    }

    /// Takes the leftmost place of the lowest rank.
    ///
    /// A list is sorted once: until it is empty, each new pair holds what it makes, and so is longer.
    fn pop(&mut self) -> Option<(u32, u32)> {
        let mut lowest = self.0.first_entry()?;
        let (rank, list) = (*lowest.key(), lowest.get_mut());
        if !std::mem::replace(&mut list.is_sorted, true) {
            list.places.sort_unstable_by(|a, b| b.cmp(a));
        }
        let at = list.places.pop()?;
        if list.places.is_empty() {
            lowest.remove();
        }
        Some((rank, at))
    }
}

#[derive(Clone, Copy)]
struct Node {
    symbol: u32,
    /// The rank at which this symbol and the next merge.
    rank: u32,
    before: u32,
    after: u32,
}

impl Merger {
    /// Appends the symbols of a piece, which is not empty.
    #[inline(always)]
    pub fn merge_bytes(
        &mut self,
        rules: &impl Rules,
        of_bytes: &BytePairs,
        piece: &[u8],
        out: &mut Vec<u32>,
    ) {
        if piece.len() > Lane::MAX_LEN {
            let rank = |at: usize| of_bytes[byte_pair(piece[at], piece[at + 1])];
            return self.merge_long(rules, piece, rank, |symbol, _| out.push(symbol));
        }
        self.lane.start_bytes(rules, of_bytes, piece);
        while self.lane.step(rules) {}
        out.extend(self.lane.symbols());
    }

    /// Visits each symbol that is left, with the places of those that it is made of.
    #[inline(always)]
    pub fn merge(
        &mut self,
        rules: &impl Rules,
        symbols: &[u32],
        mut visit: impl FnMut(u32, Range<usize>),
    ) {
        let rank = |at: usize| rules.answer(rules.ask(symbols[at], symbols[at + 1]));
        match *symbols {
            [] => {}
            [only] => visit(only, 0..1),
            _ if symbols.len() > Lane::MAX_LEN => self.merge_long(rules, symbols, rank, visit),
            _ => {
                let lane = &mut self.lane;
                lane.start(rules, symbols, rank);
                while lane.step(rules) {}
                let ends = bits(lane.alive & !3);
                lane.symbols().zip(ends).fold(0, |start, (symbol, end)| {
                    visit(symbol, start..end - 1);
                    end - 1
                });
            }
        }
    }

    /// A priority queue over a linked list: n log n, whatever the piece.
    ///
    /// `first_rank` gives the rank of the pair at each place before anything has merged.
    fn merge_long(
        &mut self,
        rules: &impl Rules,
        symbols: &[impl Copy + Into<u32>],
        first_rank: impl Fn(usize) -> u32,
        mut visit: impl FnMut(u32, Range<usize>),
    ) {
        let (nodes, mut candidates) = (&mut self.nodes, Candidates::default());
        let edge = Node { symbol: NONE, rank: NONE, before: 0, after: 1 };
        nodes.clear();
        nodes.push(edge);
        nodes.extend(symbols.iter().enumerate().map(|(at, &symbol)| Node {
            symbol: symbol.into(),
            rank: if at + 1 < symbols.len() { first_rank(at) } else { NONE },
            before: at as u32,
            after: at as u32 + 2,
        }));
        nodes.push(edge);
        nodes.iter().zip(0..).for_each(|(node, at)| candidates.push(node.rank, at));

        while let Some((queued, at)) = candidates.pop() {
            let Node { rank, before, after: absorbed, .. } = nodes[at as usize];
            if rank != queued {
                continue;
            }
            let after = nodes[absorbed as usize].after;
            nodes[absorbed as usize] = edge;
            nodes[after as usize].before = at;
            nodes[at as usize] = Node { symbol: rules.made(rank), rank, before, after };
            for (left, right) in [(before, at), (at, after)] {
                let query = rules.ask(nodes[left as usize].symbol, nodes[right as usize].symbol);
                let rank = rules.answer(query);
                nodes[left as usize].rank = rank;
                candidates.push(rank, left);
            }
        }
        for (at, node) in nodes.iter().enumerate().filter(|(_, node)| node.symbol != NONE) {
            visit(node.symbol, at - 1..node.after as usize - 1);
        }
    }
}

const PLACES: usize = 64;
/// Most pieces fit in so many places, and the others are then left alone.
const NEAR: usize = 16;

/// A short piece in the middle of merging. Each step searches all places for the best pair, which
/// vector instructions do at once.
///
/// The piece lies between two places of `NONE`, so that every symbol has both neighbours.
pub struct Lane {
    symbols: [u32; PLACES],
    /// The rank of each symbol and the next, above its place.
    candidates: [u32; PLACES],
    /// The two places whose candidates are being looked up.
    asked: [(usize, Query); 2],
    /// The symbol that the last merge made, between its neighbours.
    last_merged: [u32; 3],
    alive: u64,
    len: usize,
}

impl Default for Lane {
    fn default() -> Self {
        let (symbols, candidates) = ([NONE; PLACES], [!0; PLACES]);
        Self {
            symbols,
            candidates,
            asked: Default::default(),
            last_merged: [NONE; 3],
            alive: 0,
            len: 0,
        }
    }
}

impl Lane {
    pub const MAX_LEN: usize = PLACES - 2;

    #[inline(always)]
    pub fn start_bytes(&mut self, rules: &impl Rules, of_bytes: &BytePairs, piece: &[u8]) {
        self.start(rules, piece, |at| of_bytes[byte_pair(piece[at], piece[at + 1])]);
    }

    /// Takes a piece, which is not empty, and the rank of the pair at each of its places.
    #[inline(always)]
    fn start(
        &mut self,
        rules: &impl Rules,
        piece: &[impl Copy + Into<u32>],
        rank: impl Fn(usize) -> u32,
    ) {
        self.candidates = [!0; PLACES];
        self.symbols[1] = piece[0].into();
        for (&symbol, at) in piece[1..].iter().zip(1..PLACES - 1) {
            self.symbols[at + 1] = symbol.into();
            self.candidates[at] = rank(at - 1) << 8 | at as u32;
        }
        self.symbols[piece.len() + 1] = NONE;
        self.asked = [(0, rules.ask(NONE, NONE)); 2];
        (self.alive, self.len) = (u64::MAX >> (Self::MAX_LEN - piece.len()), piece.len());
    }

    /// Merges up to 64 lanes to the end. They take turns, so each waits for memory while the
    /// others work.
    #[inline(always)]
    pub fn run(lanes: &mut [Self], rules: &impl Rules) {
        let mut busy = ((1u128 << lanes.len()) - 1) as u64;
        while busy != 0 {
            for number in bits(busy) {
                busy ^= u64::from(!lanes[number].merge_best(rules)) << number;
            }
            // In a short loop of their own, the CPU overlaps many of these look-ups.
            for number in bits(busy) {
                lanes[number].ask_for_new_pairs(rules);
            }
        }
    }

    /// Merges the best pair, and says whether there was one.
    #[inline(always)]
    fn step(&mut self, rules: &impl Rules) -> bool {
        let has_merged = self.merge_best(rules);
        if has_merged {
            self.ask_for_new_pairs(rules);
        }
        has_merged
    }

    /// The first half of a step.
    #[inline(always)]
    fn merge_best(&mut self, rules: &impl Rules) -> bool {
        let Self { symbols, candidates, .. } = self;
        let mut best = least(&candidates[..NEAR]);
        if self.len > NEAR {
            best = best.min(least(&candidates[NEAR..]));
        }
        for (at, query) in self.asked {
            candidates[at % PLACES] = rules.answer(query) << 8 | at as u32;
            best = best.min(candidates[at % PLACES]);
        }
        let (rank, at) = (best >> 8, best as usize % PLACES);
        if rank >= NONE {
            return false;
        }
        let symbol = rules.made(rank);
        let later = self.alive & !1 << at;
        let absorbed = later.trailing_zeros() as usize % PLACES;
        let after = (later & later.wrapping_sub(1)).trailing_zeros() as usize % PLACES;
        let before = (self.alive & !(u64::MAX << at) | 1).ilog2() as usize;
        self.alive ^= 1 << absorbed;
        symbols[at] = symbol;
        (candidates[before], candidates[at], candidates[absorbed]) = (!0, !0, !0);
        (self.asked[0].0, self.asked[1].0) = (before, at);
        self.last_merged = [symbols[before], symbol, symbols[after]];
        true
    }

    #[inline(always)]
    fn ask_for_new_pairs(&mut self, rules: &impl Rules) {
        let [before, symbol, after] = self.last_merged;
        (self.asked[0].1, self.asked[1].1) = (rules.ask(before, symbol), rules.ask(symbol, after));
    }

    /// The symbols that are left.
    #[inline(always)]
    pub fn symbols(&self) -> impl Iterator<Item = u32> {
        bits(self.alive & !1 & !(2 << self.len)).map(|at| self.symbols[at % PLACES])
    }
}

/// A plain loop, which the compiler turns into vector instructions where it is inlined.
#[inline(always)]
fn least(among: &[u32]) -> u32 {
    let mut least = u32::MAX;
    for &other in among {
        least = least.min(other);
    }
    least
}
