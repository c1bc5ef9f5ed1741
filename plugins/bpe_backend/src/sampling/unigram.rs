//! Subword regularisation: draws one of all the ways to spell a text, by its weight `exp(alpha * score)`.

use std::ops::Range;

use super::Draws;

/// What follows a place in the text.
#[derive(Clone, Copy)]
struct Choice {
    /// The logarithm of the weight of all ways from here to the end, or of those through this token.
    weight: f64,
    id: u32,
    len: u32,
}

/// Takes the length, id and score of a token. A score of minus infinity stands for no token.
pub struct Offers<'a> {
    choices: &'a mut Vec<Choice>,
    later: &'a [Choice],
    alpha: f64,
}

impl Offers<'_> {
    #[inline(always)]
    pub fn add(&mut self, len: usize, id: u32, score: f64) {
        let rest = self.later[len].weight;
        if score.min(rest) > f64::NEG_INFINITY {
            self.choices.push(Choice { weight: self.alpha * score + rest, id, len: len as u32 });
        }
    }
}

/// Working memory.
#[derive(Default)]
pub struct Lattice {
    chosen: Vec<Choice>,
    choices: Vec<Choice>,
}

impl Lattice {
    /// Visits the tokens of a sample of `text[range]`, which some tokens must spell.
    ///
    /// `offer` adds the tokens with which a text starts, the shortest first. Going backwards, each
    /// place draws the token that is taken if the sample comes by there.
    #[inline(always)]
    pub fn sample(
        &mut self,
        (text, range): (&[u8], Range<usize>),
        (alpha, draws): (f64, Draws),
        offer: impl Fn(&[u8], &mut Offers),
        mut visit: impl FnMut(u32, Range<usize>),
    ) {
        let Self { chosen, choices } = self;
        chosen.clear();
        chosen.resize(range.len() + 1, Choice { weight: f64::NEG_INFINITY, id: 0, len: 0 });
        chosen[range.len()].weight = 0.0;
        for start in range.clone().rev().filter(|&at| text[at] & 0xC0 != 0x80) {
            choices.clear();
            let later = &chosen[start - range.start..];
            offer(&text[start..range.end], &mut Offers { choices, later, alpha });
            match choices[..] {
                [] => {}
                [only] => chosen[start - range.start] = only,
                _ => chosen[start - range.start] = choose(choices, draws.uniform(start as u64)),
            }
        }
        let mut start = range.start;
        while start < range.end {
            let Choice { id, len, .. } = chosen[start - range.start];
            assert!(len > 0, "the best encoding spells this text");
            visit(id, start..start + len as usize);
            start += len as usize;
        }
    }
}

/// Picks one choice by its share of the weight, and gives it the weight of all.
#[inline(always)]
fn choose(choices: &mut [Choice], draw: f64) -> Choice {
    let heaviest = choices.iter().map(|choice| choice.weight).fold(f64::NEG_INFINITY, f64::max);
    let mut total = 0.0;
    for choice in choices.iter_mut() {
        total += (choice.weight - heaviest).exp();
        choice.weight = total;
    }
    let passed = choices.iter().filter(|choice| choice.weight <= draw * total).count();
    Choice { weight: heaviest + total.ln(), ..choices[passed.min(choices.len() - 1)] }
}
