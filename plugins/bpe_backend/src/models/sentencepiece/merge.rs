//! A merge loop for what the tables of `bpe` cannot do: ranks that tie, and merges that are skipped.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A token, and the bytes of the text that it stands for.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub id: u32,
    pub start: u32,
    pub end: u32,
}

/// What becomes of a merge whose turn has come.
#[derive(PartialEq)]
pub enum Verdict {
    Merge,
    /// It has another turn after the next merge, if there is one.
    Postpone,
    Forget,
}

/// Two neighbours that can merge. The order of the fields is the order of merging.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// The rank, above the number of the left symbol.
    turn: u64,
    /// The number of the symbol after the pair.
    after: u32,
    made: u32,
}

/// Working memory. Fill `symbols`, and call `merge`.
#[derive(Default)]
pub struct Merger {
    pub symbols: Vec<Symbol>,
    /// The numbers of each symbol's neighbours.
    links: Vec<(u32, u32)>,
    candidates: BinaryHeap<Reverse<Candidate>>,
    postponed: Vec<Reverse<Candidate>>,
}

/// The neighbour of the first symbol, and both neighbours of one that was merged away.
const NOWHERE: u32 = u32::MAX;

impl Merger {
    /// Merges `symbols`, the lowest rank first and then the leftmost.
    ///
    /// `rule` gives the rank of two neighbours and the id that they make. `judge` is shown each
    /// symbol that is about to be made.
    #[inline(always)]
    pub fn merge(
        &mut self,
        rule: impl Fn(Symbol, Symbol) -> Option<(u32, u32)>,
        mut judge: impl FnMut(Symbol) -> Verdict,
    ) {
        let Self { symbols, links, candidates, postponed } = self;
        let count = symbols.len() as u32;
        if count < 2 {
            return;
        }
        let candidate = |symbols: &[Symbol], links: &[(u32, u32)], left: u32| {
            let right = links.get(left as usize)?.1 as usize;
            let (rank, made) = rule(symbols[left as usize], *symbols.get(right)?)?;
            let turn = u64::from(rank) << 32 | u64::from(left);
            Some(Reverse(Candidate { turn, after: links[right].1, made }))
        };
        links.clear();
        links.extend((0..count).map(|at| (at.wrapping_sub(1), at + 1)));
        postponed.clear();
        candidates.clear();
        for left in 0..count - 1 {
            if let Some(candidate) = candidate(symbols, links, left) {
                candidates.push(candidate);
            }
        }

        while let Some(Reverse(next)) = candidates.pop() {
            let left = next.turn as u32;
            let (before, right) = links[left as usize];
            if links.get(right as usize).is_none_or(|link| link.1 != next.after) {
                continue; // one of the two has merged since
            }
            let (start, end) = (symbols[left as usize].start, symbols[right as usize].end);
            let made = Symbol { id: next.made, start, end };
            match judge(made) {
                Verdict::Forget => {}
                Verdict::Postpone => postponed.push(Reverse(next)),
                Verdict::Merge => {
                    symbols[left as usize] = made;
                    links[left as usize].1 = next.after;
                    links[right as usize] = (NOWHERE, NOWHERE);
                    if let Some(link) = links.get_mut(next.after as usize) {
                        link.0 = left;
                    }
                    let new = [before, left].map(|left| candidate(symbols, links, left));
                    for candidate in postponed.drain(..).chain(new.into_iter().flatten()) {
                        candidates.push(candidate);
                    }
                }
            }
        }
        let mut links = links.iter();
        symbols.retain(|_| links.next().is_some_and(|link| link.1 != NOWHERE));
    }
}
