//! A list of merges, from the names of their tokens to the ids.

use std::borrow::Cow;
use std::ops::Range;

use super::tokens::{Home, LITERAL, Tokens};
use super::{Rejected, names};

/// A look-up waits for memory three times. So many merges share those waits.
const AT_ONCE: usize = 16;

pub type NamedMerge<'a> = [Cow<'a, str>; 2];

#[derive(Clone, Copy)]
pub struct Merge {
    pub left: u32,
    pub right: u32,
    pub made: u32,
}

/// Finds the tokens of each merge. A merge takes `prefix` off the start of its right token.
pub fn number(tokens: Tokens, named: &[NamedMerge], prefix: &str) -> Result<Vec<Merge>, Rejected> {
    let mut merges = Vec::with_capacity(named.len());
    let (mut wanted, mut ids) = (Wanted::default(), Vec::new());
    for some in named.chunks(AT_ONCE) {
        for [left, right] in some {
            wanted.add(tokens, left, "");
            wanted.add(tokens, right, "");
            wanted.add(tokens, left, right.strip_prefix(prefix).ok_or(Rejected)?);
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
