//! A model's tables in one block of memory, which is also its saved form.
//!
//! The block starts with a header of words: a checksum of all that follows it, the version, the
//! kind, the facts, and the length of each section. Sections start at multiples of 64 bytes.

use std::io::Read;
use std::ops::Range;

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use xxhash_rust::const_xxh3;
use xxhash_rust::xxh3::xxh3_64;

use super::parsed::TokenTables;
use super::tokens::Tokens;
use super::{Rejected, ensure};
use crate::base::pages::Pages;

/// A hash of the code that gives the tables their meaning, so that no change can be forgotten.
pub const VERSION: u64 = const_xxh3::xxh3_64(
    concat!(
        include_str!("../base/cpu/mod.rs"),
        include_str!("../models/bpe/bytes/compile.rs"),
        include_str!("../models/bpe/bytes/mod.rs"),
        include_str!("../models/bpe/characters.rs"),
        include_str!("../models/bpe/merge.rs"),
        include_str!("../models/bpe/pairs.rs"),
        include_str!("../models/bpe/barriers.rs"),
        include_str!("../models/unigram.rs"),
        include_str!("../models/wordpiece.rs"),
        include_str!("../split/kinds.rs"),
        include_str!("parsed.rs"),
        include_str!("json.rs"),
        include_str!("merges.rs"),
        include_str!("names.rs"),
        include_str!("parse.rs"),
        include_str!("store.rs"),
        include_str!("tokens.rs"),
        include_str!("trie.rs"),
    )
    .as_bytes(),
);

/// Which model the tables are for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    ByteBpe,
    CharacterBpe,
    WordPiece,
    Unigram,
}

/// Every kind has four sections of tokens, and its notes. The others are its own.
const SHARED: usize = 5;
const SECTIONS: usize = SHARED + 5;
type Header = [u64; 7 + SECTIONS];

/// Numbers whose meaning depends on the kind.
pub type Facts = [u64; 3];

pub struct Compiled {
    block: Pages,
    sections: [Range<usize>; SECTIONS],
    token_seed: u64,
    pub kind: Kind,
    pub facts: Facts,
}

impl Compiled {
    pub fn assemble(
        kind: Kind,
        tokens: &TokenTables,
        notes: &str,
        facts: Facts,
        own: &[&[u8]],
    ) -> Result<Self, Rejected> {
        let TokenTables { starts, bytes, flags, index, seed, .. } = tokens;
        let mut sections =
            vec![cast_slice(starts), bytes, flags, cast_slice(index), notes.as_bytes()];
        sections.extend(own);
        sections.resize(SECTIONS, &[]);
        let lengths = std::array::from_fn(|number| sections[number].len() as u64);
        let places = places(&lengths)?;

        let header = [&[0, VERSION, kind as u64, *seed][..], &facts, &lengths].concat();
        let mut block = Pages::zeroed(places[SECTIONS - 1].end);
        block[..size_of::<Header>()].copy_from_slice(cast_slice(&header));
        for (place, section) in places.iter().zip(sections) {
            block[place.clone()].copy_from_slice(section);
        }
        let checksum = xxh3_64(&block[8..]);
        block[..8].copy_from_slice(&checksum.to_ne_bytes());
        Ok(Self { block, sections: places, token_seed: *seed, kind, facts })
    }

    pub fn saved(&self) -> &[u8] {
        &self.block
    }

    /// Undoes `saved`, given so many bytes, unless they are damaged or of another version or byte
    /// order.
    pub fn restore(mut saved: impl Read, size: usize) -> Result<Self, Rejected> {
        ensure(size >= size_of::<Header>())?;
        let mut block = Pages::zeroed(size);
        saved.read_exact(&mut block)?;
        let header: Header = pod_read_unaligned(&block[..size_of::<Header>()]);
        let [checksum, version, kind, token_seed, a, b, c, lengths @ ..] = header;
        ensure(version == VERSION && checksum == xxh3_64(&block[8..]))?;
        let sections = places(&lengths)?;
        ensure(sections[SECTIONS - 1].end == size)?;
        let kinds = [Kind::ByteBpe, Kind::CharacterBpe, Kind::WordPiece, Kind::Unigram];
        let kind = kinds.into_iter().find(|&it| it as u64 == kind).ok_or(Rejected)?;
        Ok(Self { block, sections, token_seed, kind, facts: [a, b, c] })
    }

    #[inline(always)]
    fn section<T: Pod>(&self, number: usize) -> &[T] {
        cast_slice(&self.block[self.sections[number].clone()])
    }

    /// One of the sections that `assemble` was given.
    #[inline(always)]
    pub fn own<T: Pod>(&self, number: usize) -> &[T] {
        self.section(SHARED + number)
    }

    #[inline(always)]
    pub fn tokens(&self) -> Tokens<'_> {
        Tokens {
            starts: self.section(0),
            bytes: self.section(1),
            flags: self.section(2),
            index: self.section(3),
            seed: self.token_seed,
            names_spell_bytes: self.kind == Kind::ByteBpe,
        }
    }

    /// What the file's format needs from it besides the vocabulary.
    pub fn notes(&self) -> &[u8] {
        self.section(4)
    }
}

fn places(lengths: &[u64; SECTIONS]) -> Result<[Range<usize>; SECTIONS], Rejected> {
    ensure(lengths.iter().all(|&length| length < 1 << 28))?;
    let mut end = size_of::<Header>();
    Ok(lengths.map(|length| {
        let start = end.next_multiple_of(64);
        end = start + length as usize;
        start..end
    }))
}
