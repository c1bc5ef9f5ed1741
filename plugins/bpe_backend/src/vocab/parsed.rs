//! A vocabulary as it is read from a file, and the tables of its tokens.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::merges::Merges;
use super::store::Kind;
use super::tokens::{LITERAL, PRESENT, Tokens};
use super::{Rejected, ensure, names};

#[derive(Clone, Copy)]
pub struct Limits {
    pub id: u32,
    pub token_bytes: usize,
    pub merges: usize,
}

pub struct ParsedVocab<'a> {
    pub kind: Kind,
    pub limits: Limits,
    bytes: Vec<u8>,
    /// Each token's id, its place in `bytes`, and its flags.
    pub(crate) tokens: Vec<(u32, Range<usize>, u8)>,
    /// Without a list, any two tokens that spell a third merge, the lowest id first.
    pub merges: Option<Merges<'a>>,
    /// Unigram's, by id.
    pub scores: Vec<f64>,
    /// A piece that is a token is not merged at all.
    pub whole_pieces: bool,
    /// What a merge takes off the start of its right token.
    pub prefix: String,
    pub notes: String,
}

impl ParsedVocab<'_> {
    pub fn new(kind: Kind, limits: Limits) -> Self {
        let (bytes, tokens, merges, scores, prefix, notes) = Default::default();
        Self { kind, limits, bytes, tokens, merges, scores, whole_pieces: true, prefix, notes }
    }

    pub fn add_bytes(&mut self, token: &[u8], id: u32) -> Result<(), Rejected> {
        let start = self.bytes.len();
        self.bytes.extend(token);
        self.tokens.push((id, start..self.bytes.len(), PRESENT));
        self.within_limits(token.len(), id)
    }

    pub fn add_name(&mut self, name: &str, id: u32) {
        let start = self.bytes.len();
        let is_literal = if self.kind == Kind::ByteBpe {
            names::read(name, &mut self.bytes)
        } else {
            self.bytes.extend(name.as_bytes());
            true
        };
        let flags = if is_literal { PRESENT | LITERAL } else { PRESENT };
        self.tokens.push((id, start..self.bytes.len(), flags));
    }

    pub fn within_limits(&self, size: usize, id: u32) -> Result<(), Rejected> {
        ensure(size <= self.limits.token_bytes && id <= self.limits.id)
    }

    /// Sorts the tokens by id and puts them into tables. Duplicates are refused, but for Unigram's
    /// names, of which the last counts.
    pub fn lay_out(&mut self) -> Result<TokenTables, Rejected> {
        self.tokens.sort_unstable_by_key(|token| token.0);
        let size = self.tokens.last().ok_or(Rejected)?.0 as usize + 1;
        ensure(size <= self.limits.id as usize + 1 && u32::try_from(self.bytes.len()).is_ok())?;
        let mut laid = TokenTables {
            starts: Vec::with_capacity(size + 1),
            bytes: Vec::with_capacity(self.bytes.len()),
            flags: vec![0; size],
            index: vec![0; (2 * self.tokens.len()).next_power_of_two()],
            // A seed that depends on the tokens keeps a file from choosing its collisions.
            seed: xxh3_64(&self.bytes),
            names_spell_bytes: self.kind == Kind::ByteBpe,
        };
        for (id, bytes, flags) in &self.tokens {
            ensure(std::mem::replace(&mut laid.flags[*id as usize], *flags) == 0)?;
            laid.starts.resize(*id as usize + 1, laid.bytes.len() as u32);
            laid.bytes.extend(&self.bytes[bytes.clone()]);
        }
        laid.starts.push(laid.bytes.len() as u32);

        let mut enter = |(id, bytes, flags): &(u32, Range<usize>, u8)| {
            match laid.view().find(&self.bytes[bytes.clone()], LITERAL, flags & LITERAL) {
                Err((place, entry)) => laid.index[place] = entry + id,
                Ok(_) => ensure(self.kind == Kind::Unigram)?,
            }
            Ok::<_, Rejected>(())
        };
        // Otherwise low ids go first: they are the common tokens, and get the slots tried first.
        if self.kind == Kind::Unigram {
            self.tokens.iter().rev().try_for_each(&mut enter)?;
        } else {
            self.tokens.iter().try_for_each(&mut enter)?;
        }
        Ok(laid)
    }
}

/// What `Tokens` borrows, before it is in a block.
pub struct TokenTables {
    pub(super) starts: Vec<u32>,
    pub(super) bytes: Vec<u8>,
    pub(crate) flags: Vec<u8>,
    pub(super) index: Vec<u32>,
    pub seed: u64,
    names_spell_bytes: bool,
}

impl TokenTables {
    pub fn view(&self) -> Tokens<'_> {
        let &Self { ref starts, ref bytes, ref flags, ref index, seed, names_spell_bytes } = self;
        Tokens { starts, bytes, flags, index, seed, names_spell_bytes }
    }
}
