//! Finds the most frequent pair of neighbours, and merges it everywhere.
//!
//! Each merge makes an id that no word had, so all places of a pair arise in one step, and its
//! count only falls from then on. A pair that is too rare can therefore be forgotten for good, and
//! a list of places never grows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

pub use super::cells::Cells;
use super::cells::EDGE;
use super::{Interrupted, Patience};
use crate::base::Error;

type Pair = (u32, u32);

/// So many places are fetched ahead of their use.
const AHEAD: usize = 16;

#[derive(Default)]
struct Occurrences {
    count: u64,
    /// The first cell of each, in order. Some have since been merged with another neighbour.
    places: Box<[u32]>,
}

/// The pairs that occur at least `floor` times.
#[derive(Default)]
struct Index {
    floor: u64,
    pairs: HashMap<Pair, Occurrences>,
    /// The pairs that occur at least `queued_from` times: the most frequent first, then the lowest
    /// ids. A count here may be too high, never too low. The others would mostly wait in vain.
    queue: BinaryHeap<(u64, Reverse<Pair>)>,
    queued_from: u64,
}

impl Index {
    fn new(cells: &Cells, floor: u64, patience: &mut Patience) -> Result<Self, Error> {
        let mut found: HashMap<Pair, Tally> = HashMap::default();
        cells
            .for_each_pair(patience, |pair, _, count| found.entry(pair).or_default().add(count))?;
        found.retain(|_, tally| tally.make_room(floor));
        cells.for_each_pair(patience, |pair, at, _| {
            if let Some(tally) = found.get_mut(&pair) {
                tally.places.push(at);
            }
        })?;
        let mut index = Self { floor, queued_from: u64::MAX, ..Self::default() };
        found.into_iter().for_each(|(pair, tally)| index.insert(pair, tally));
        Ok(index)
    }

    fn insert(&mut self, pair: Pair, Tally { count, places, .. }: Tally) {
        if count >= self.floor {
            self.pairs.insert(pair, Occurrences { count, places: places.into() });
            self.enqueue(pair, count);
        }
    }

    fn enqueue(&mut self, pair: Pair, count: u64) {
        if count >= self.queued_from {
            self.queue.push((count, Reverse(pair)));
        }
    }

    /// Queues the pairs that are at least half as frequent as the best, if there is one.
    fn refill(&mut self) -> Option<()> {
        self.queued_from = self.pairs.values().map(|found| found.count).max()? / 2;
        let counts = self.pairs.iter().map(|(&pair, found)| (found.count, Reverse(pair)));
        self.queue.extend(counts.filter(|&(count, _)| count >= self.queued_from));
        Some(())
    }

    fn subtract(&mut self, pair: Pair, count: u64) {
        if let Entry::Occupied(mut entry) = self.pairs.entry(pair) {
            entry.get_mut().count -= count;
            if entry.get().count < self.floor {
                entry.remove();
            }
        }
    }

    fn pop(&mut self) -> Option<(Pair, Occurrences)> {
        loop {
            if self.queue.is_empty() {
                self.refill()?;
            }
            let (queued, Reverse(pair)) = self.queue.pop()?;
            match self.pairs.entry(pair) {
                Entry::Occupied(it) if it.get().count == queued => return Some(it.remove_entry()),
                Entry::Occupied(it) => {
                    let count = it.get().count;
                    self.enqueue(pair, count);
                }
                Entry::Vacant(_) => {}
            }
        }
    }
}

/// A pair's occurrences, which are counted first and then listed, in a list of the right size.
#[derive(Default)]
struct Tally {
    count: u64,
    place_count: u32,
    places: Vec<u32>,
}

impl Tally {
    fn add(&mut self, count: u64) {
        self.count += count;
        self.place_count += 1;
    }

    /// Says whether the places are worth listing.
    fn make_room(&mut self, floor: u64) -> bool {
        let is_frequent = self.count >= floor;
        if is_frequent {
            self.places.reserve_exact(self.place_count as usize);
        }
        is_frequent
    }
}

/// The tokens on one side of the token being made. A merge hashes each once, not at each place.
#[derive(Default)]
struct Neighbours {
    /// By id, one more than the neighbour's number in `tallies`, or zero.
    numbers: Vec<u32>,
    tallies: Vec<(u32, Tally)>,
    /// A neighbour's number, and the place of its pair with the new token.
    sightings: Vec<(u32, u32)>,
}

impl Neighbours {
    #[inline(always)]
    fn note(&mut self, id: u32, at: u32, count: u64) {
        let number = &mut self.numbers[id as usize];
        if *number == 0 {
            self.tallies.push((id, Tally::default()));
            *number = self.tallies.len() as u32;
        }
        self.tallies[*number as usize - 1].1.add(count);
        self.sightings.push((*number - 1, at));
    }

    /// Hands over each neighbour, with its places if they are at least `floor`.
    fn drain(&mut self, floor: u64) -> impl Iterator<Item = (u32, Tally)> {
        for (id, tally) in &mut self.tallies {
            self.numbers[*id as usize] = 0;
            tally.make_room(floor);
        }
        for (number, at) in self.sightings.drain(..) {
            let tally = &mut self.tallies[number as usize].1;
            if tally.count >= floor {
                tally.places.push(at);
            }
        }
        self.tallies.drain(..)
    }
}

/// The words, and the pairs of neighbours in them.
pub struct Pairs {
    cells: Cells,
    index: Index,
    min_count: u64,
    offered: Option<(Pair, Occurrences)>,
    before: Neighbours,
    after: Neighbours,
}

impl Pairs {
    /// `merges` is how many are expected. It changes the speed, and never the result.
    pub fn new(
        cells: Cells,
        min_count: u64,
        merges: usize,
        interrupted: Interrupted,
    ) -> Result<Self, Error> {
        // Most pairs are far too rare ever to be merged, and listing them would take most of the
        // memory. In natural text the last merge is several times as frequent as this guess.
        let guess = cells.weight() / 128 / (merges as u64).max(1);
        let min_count = min_count.max(1);
        let index = Index::new(&cells, guess.max(min_count), &mut Patience::new(interrupted))?;
        let (before, after) = Default::default();
        Ok(Self { cells, index, min_count, offered: None, before, after })
    }

    /// Offers the most frequent pair, with its count. One that is not merged may come up again.
    pub fn offer(&mut self, interrupted: Interrupted) -> Result<Option<(u32, u32, u64)>, Error> {
        let mut patience = Patience::new(interrupted);
        self.offered = self.index.pop();
        while self.offered.is_none() && self.index.floor > self.min_count {
            // The guess was too high.
            let floor = (self.index.floor / 8).max(self.min_count);
            self.index = Index::new(&self.cells, floor, &mut patience)?;
            self.offered = self.index.pop();
        }
        Ok(self.offered.as_ref().map(|&((left, right), ref found)| (left, right, found.count)))
    }

    /// Merges the pair on offer into the next id, from the left in each word.
    pub fn merge(&mut self) {
        let Some(((left, right), Occurrences { places, .. })) = self.offered.take() else { return };
        let id = self.cells.add_token(left, right);
        self.before.numbers.resize(self.cells.size(), 0);
        self.after.numbers.resize(self.cells.size(), 0);
        self.join_all((left, right), id, &places);

        let floor = self.index.floor;
        for (before, tally) in self.before.drain(floor) {
            // The new token before itself was `right` before `left`.
            self.index.subtract((if before == id { right } else { before }, left), tally.count);
            self.index.insert((before, id), tally);
        }
        for (after, tally) in self.after.drain(floor) {
            self.index.subtract((right, after), tally.count);
            self.index.insert((id, after), tally);
        }
    }

    /// Joins the pair wherever it still is, and notes the neighbours.
    fn join_all(&mut self, (left, right): Pair, id: u32, places: &[u32]) {
        let cells = &mut self.cells;
        let (left_width, width) = (cells.width(left), cells.width(id));
        let is_pair =
            |cells: &Cells, at| cells.id(at) == left && cells.id(at + left_width) == right;
        let (mut group_end, mut count) = (0, 0);
        places.iter().take(AHEAD).for_each(|&at| cells.prefetch(at));
        for (number, &start) in places.iter().enumerate() {
            if let Some(&ahead) = places.get(number + AHEAD) {
                cells.prefetch(ahead);
            }
            if !is_pair(cells, start) {
                continue;
            }
            if start >= group_end {
                (group_end, count) = cells.group(start);
            }
            let end = start + width;
            cells.join(start, start + left_width, end, id);

            let (before, after) = (cells.id(start - 1), cells.id(end));
            if before != EDGE {
                self.before.note(before, start - cells.width(before), count);
            }
            // A pair that follows at once is joined next, and then has this one before it.
            if after != EDGE && !is_pair(cells, end) {
                self.after.note(after, start, count);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learn(words: &[(&str, u64)], expected: usize) -> Vec<(u32, u32, u64)> {
        let words = words.iter().map(|&(word, count)| (word.as_bytes(), count)).collect();
        let spell = |word: &[u8], ids: &mut Vec<u32>| {
            ids.extend(word.iter().map(|byte| u32::from(byte - b'a')));
            Ok(())
        };
        let cells = Cells::new(words, 3, spell).unwrap();
        let mut pairs = Pairs::new(cells, 1, expected, &mut || false).unwrap();
        std::iter::from_fn(|| pairs.offer(&mut || false).unwrap().inspect(|_| pairs.merge()))
            .collect()
    }

    #[test]
    fn a_run_merges_from_the_left() {
        assert_eq!(learn(&[("aaaaa", 1)], 9), [(0, 0, 4), (3, 0, 1), (3, 4, 1)]);
    }

    #[test]
    fn a_wrong_guess_of_the_floor_changes_nothing() {
        let words = [("abab", 90_000), ("abc", 20), ("cc", 1)];
        let merges = [(0, 1, 180_020), (3, 3, 90_000), (3, 2, 20), (2, 2, 1)];
        assert_eq!(learn(&words, 1), merges);
        assert_eq!(learn(&words, 1_000_000), merges);
    }
}
