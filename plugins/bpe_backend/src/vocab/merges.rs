//! A model's merges, from the names of their tokens to the ids.

use std::borrow::Cow;
use std::ops::Range;

use super::tokens::{Home, LITERAL, Tokens};
use super::{Rejected, ensure, names};

/// A look-up waits for memory three times. So many merges share those waits.
const AT_ONCE: usize = 16;
/// As in the core's `ranked.py`, which explains a refusal.
const MAX_SQUARED_LENGTHS: usize = 1 << 27;

pub type NamedMerge<'a> = [Cow<'a, str>; 2];

pub enum Merges<'a> {
    Listed(Vec<NamedMerge<'a>>),
    /// Any two of these tokens that spell a third merge, in the order of that third.
    Ranked(Vec<Cow<'a, str>>),
}

#[derive(Clone, Copy)]
pub struct Merge {
    pub left: u32,
    pub right: u32,
    pub made: u32,
}

impl Merges<'_> {
    /// Finds the tokens of each merge. A merge takes `prefix` off the start of its right token.
    pub fn number(self, tokens: Tokens, prefix: &str) -> Result<Vec<Merge>, Rejected> {
        match self {
            Self::Listed(named) => of_list(tokens, &named, prefix),
            Self::Ranked(ranked) => {
                ensure(prefix.is_empty() && !tokens.names_spell_bytes)?;
                of_ranked(tokens, &ranked)
            }
        }
    }
}

fn of_list(tokens: Tokens, named: &[NamedMerge], prefix: &str) -> Result<Vec<Merge>, Rejected> {
    let mut merges = Vec::with_capacity(named.len());
    let (mut wanted, mut ids) = (Wanted::default(), Vec::new());
    for some in named.chunks(AT_ONCE) {
        for [left, right] in some {
            wanted.add(tokens, left, "");
            wanted.add(tokens, right, "");
            // Some CPUs are slow to compare with an empty string, whose address is not mapped.
            let rest = if prefix.is_empty() { Some(&**right) } else { right.strip_prefix(prefix) };
            wanted.add(tokens, left, rest.ok_or(Rejected)?);
        }
        wanted.find(tokens, &mut ids)?;
        merges.extend(ids.as_chunks().0.iter().map(|&[left, right, made]| Merge {
            left,
            right,
            made,
        }));
    }
    Ok(merges)
}

fn of_ranked(tokens: Tokens, ranked: &[Cow<str>]) -> Result<Vec<Merge>, Rejected> {
    let squared_lengths: usize = ranked.iter().map(|name| name.chars().count().pow(2)).sum();
    ensure(squared_lengths <= MAX_SQUARED_LENGTHS)?;
    let ids: Vec<u32> =
        ranked.iter().map(|name| tokens.literal(name)).collect::<Option<_>>().ok_or(Rejected)?;
    let mut is_ranked = vec![false; tokens.size()];
    ids.iter().for_each(|&id| is_ranked[id as usize] = true);
    let part = |name| tokens.literal(name).filter(|&id| is_ranked[id as usize]);
    let parts = |first, second| Some((part(first)?, part(second)?));

    let mut merges = Vec::new();
    for (name, &made) in ranked.iter().zip(&ids) {
        for (cut, _) in name.char_indices().skip(1) {
            let (left, right) = name.split_at(cut);
            // The longer part is less often a token, which spares looking for the other.
            let found = if left.len() >= right.len() {
                parts(left, right)
            } else {
                parts(right, left).map(|(right, left)| (left, right))
            };
            merges.extend(found.map(|(left, right)| Merge { left, right, made }));
        }
    }
    Ok(merges)
}

/// Names that are to be looked up together.
#[derive(Default)]
struct Wanted {
    bytes: Vec<u8>,
    /// Each name's place in `bytes`, its flag `LITERAL` and its home.
    names: Vec<(Range<usize>, u8, Home)>,
}

impl Wanted {
    /// Adds the name that has these two parts.
    #[inline(always)]
    fn add(&mut self, tokens: Tokens, first: &str, second: &str) {
        let start = self.bytes.len();
        let is_literal = !tokens.names_spell_bytes
            || names::read(first, &mut self.bytes)
            || names::read(second, &mut self.bytes);
        if is_literal {
            self.bytes.truncate(start);
            self.bytes.extend(first.as_bytes());
            self.bytes.extend(second.as_bytes());
        }
        let home = tokens.home(&self.bytes[start..]);
        tokens.prefetch_index(home);
        self.names.push((start..self.bytes.len(), if is_literal { LITERAL } else { 0 }, home));
    }

    /// Replaces `ids` with those of the names, and forgets the names.
    fn find(&mut self, tokens: Tokens, ids: &mut Vec<u32>) -> Result<(), Rejected> {
        self.names.iter().for_each(|name| tokens.prefetch_entry(name.2));
        self.names.iter().for_each(|name| tokens.prefetch_bytes(name.2));
        ids.clear();
        for (place, literal, home) in self.names.drain(..) {
            ids.push(
                tokens.find_from(home, &self.bytes[place], LITERAL, literal).or(Err(Rejected))?,
            );
        }
        self.bytes.clear();
        Ok(())
    }
}
