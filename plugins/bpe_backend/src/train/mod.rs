//! The hot loops of training: counting words, merging their most frequent pairs, and segmenting
//! them with a Unigram vocabulary.
//!
//! Python decides which tokens a vocabulary gets. `tokenry_bpe/_train/plain.py` is the oracle.

mod cells;
pub mod pairs;
pub mod segment;
mod table;
mod threads;
pub mod words;

use crate::base::Error;

/// Says whether the user has asked to stop. Long work calls it now and then.
pub type Interrupted<'a> = &'a mut dyn FnMut() -> bool;

/// Asks `Interrupted` once in so many small steps, which take some milliseconds together.
pub struct Patience<'a> {
    interrupted: Interrupted<'a>,
    steps: usize,
}

impl<'a> Patience<'a> {
    const STEPS_BETWEEN_CHECKS: usize = 1 << 20;

    pub fn new(interrupted: Interrupted<'a>) -> Self {
        Self { interrupted, steps: 0 }
    }

    #[inline(always)]
    pub fn spend(&mut self, steps: usize) -> Result<(), Error> {
        self.steps += steps;
        if self.steps >= Self::STEPS_BETWEEN_CHECKS {
            self.steps = 0;
            if (self.interrupted)() {
                return Err(Error::Interrupted);
            }
        }
        Ok(())
    }
}
