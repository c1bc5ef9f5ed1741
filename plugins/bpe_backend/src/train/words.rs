//! Counts the distinct words of a stream of texts, on many threads.

use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::table::{List, Table};
use super::threads::share;
use super::{Interrupted, Patience};
use crate::base::Error;
use crate::base::text::Text;
use crate::engine::batch::{Place, plan};
use crate::engine::{Opening, Pipeline};

/// The characters that a thread takes at a time.
const JOB_SIZE: usize = 1 << 15;
/// A thread hands its words on when it has so many, so that more threads cost little memory.
const THREAD_WORDS: usize = 40_000;

/// How often each word has occurred. Sums have no order, so the threads cannot change them.
#[derive(Default)]
pub struct Words {
    totals: Table,
    /// For each thread, what it has counted and not yet handed on.
    recent: Vec<Table>,
}

impl Words {
    /// Adds words that were counted elsewhere.
    pub fn add<'a>(&mut self, words: impl Iterator<Item = (&'a [u8], u64)>) {
        let mut list = List::default();
        words.filter(|&(_, count)| count > 0).for_each(|(word, count)| list.push(word, count));
        self.totals.take_list(&mut list);
    }

    /// Counts the words of texts. The calling thread works too, and asks `interrupted` now and then.
    pub fn count(
        &mut self,
        pipeline: &Pipeline,
        texts: &[Text],
        threads: usize,
        interrupted: Interrupted,
    ) -> Result<(), Error> {
        let places = plan(pipeline, texts, JOB_SIZE);
        let jobs: Vec<_> = places.windows(2).map(|ends| (ends[0], ends[1])).collect();
        let threads = threads.min(jobs.len()).max(1);
        self.recent.resize_with(threads.max(self.recent.len()), Table::default);

        let totals = Mutex::new(&mut self.totals);
        share(&jobs, &mut self.recent[..threads], interrupted, |&job, table| {
            count_job(pipeline, texts, job, table)?;
            if table.len() > THREAD_WORDS {
                totals.lock().unwrap_or_else(PoisonError::into_inner).take_table(table);
            }
            Ok(())
        })
    }

    /// Each word once, with its count, in no order.
    pub fn list(&mut self) -> Vec<(&[u8], u64)> {
        self.settle();
        let mut words = Vec::with_capacity(self.totals.len());
        words.extend(self.totals.iter());
        words
    }

    /// With more than `most` words, keeps half as many: the most frequent, then the first by bytes.
    pub fn cap(&mut self, most: usize) {
        self.settle();
        if self.totals.len() > most {
            let mut all = std::mem::take(self);
            let mut words = all.list();
            words.select_nth_unstable_by_key(most / 2, |&(word, count)| (Reverse(count), word));
            self.add(words.into_iter().take(most / 2));
        }
    }

    /// Replaces each word of more than `most` bytes by parts of at most so many, between characters.
    pub fn cut(&mut self, most: usize) {
        self.settle();
        if self.totals.iter().any(|(word, _)| word.len() > most) {
            let whole = std::mem::take(&mut self.totals);
            for (word, count) in whole.iter() {
                self.add(parts(word, most).map(|part| (part, count)));
            }
        }
    }

    /// How often each character occurs, by whether it starts its word and whether it ends it.
    pub fn letters(
        &mut self,
        interrupted: Interrupted,
    ) -> Result<HashMap<(char, bool, bool), u64>, Error> {
        self.settle();
        let mut letters = HashMap::<_, u64>::default();
        let mut patience = Patience::new(interrupted);
        for (word, count) in self.totals.iter() {
            let word = String::from_utf8_lossy(word);
            for (at, character) in word.char_indices() {
                let is_last = at + character.len_utf8() == word.len();
                let total = letters.entry((character, at == 0, is_last)).or_default();
                *total = total.saturating_add(count);
                patience.spend(1)?;
            }
        }
        Ok(letters)
    }

    /// How often words of each number of characters occur.
    pub fn lengths(&mut self) -> HashMap<usize, u64> {
        self.settle();
        let mut lengths = HashMap::<_, u64>::default();
        for (word, count) in self.totals.iter() {
            let characters = word.iter().filter(|&&byte| starts_character(byte)).count();
            let total = lengths.entry(characters).or_default();
            *total = total.saturating_add(count);
        }
        lengths
    }

    fn settle(&mut self) {
        for mut table in self.recent.drain(..) {
            self.totals.take_table(&mut table);
        }
    }
}

fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

fn parts(mut word: &[u8], most: usize) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let is_boundary = |&at: &usize| word.get(at).is_none_or(|&byte| starts_character(byte));
        let end = (1..=most.min(word.len())).rfind(is_boundary)?;
        word.split_off(..end)
    })
}

fn count_job(
    pipeline: &Pipeline,
    texts: &[Text],
    (from, to): (Place, Place),
    table: &mut Table,
) -> Result<(), Error> {
    let mut list = List::default();
    let numbers = from.0..to.0 + usize::from(to.1 > 0);
    for (number, &text) in numbers.clone().zip(&texts[numbers]) {
        let start = if number == from.0 { from.1 } else { 0 };
        let end = if number == to.0 { to.1 } else { text.len() };
        pipeline.for_each_piece(text.slice(start..end), Opening::at(start), |word| {
            list.push(word, 1);
            if list.is_full() {
                table.take_list(&mut list);
            }
        })?;
    }
    table.take_list(&mut list);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_keeps_the_frequent_words_and_breaks_ties_by_bytes() {
        let mut words = Words::default();
        let counts = [("d", 1), ("c", 1), ("a word of many bytes", 1), ("z", 9), ("b", 1)];
        words.add(counts.into_iter().map(|(word, count)| (word.as_bytes(), count)));
        words.cap(5);
        assert_eq!(words.list().len(), 5);
        words.cap(4);
        let mut kept = words.list();
        kept.sort();
        assert_eq!(kept, [(&b"a word of many bytes"[..], 1), (b"z", 9)]);
    }
}
