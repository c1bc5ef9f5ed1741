//! Turns pieces into ids.
//!
//! Most pieces repeat, so all models sit behind one cache, and differ only on a miss.

pub mod bpe;
mod cache;
mod hits;
mod locate;
mod misses;
pub mod sentencepiece;
pub mod unigram;
pub mod wordpiece;

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

use self::bpe::bytes::{Lanes, Tables};
use self::bpe::characters::{CharacterBpe, Symbols};
use self::cache::Cache;
use self::hits::BLOCK;
use self::misses::{Context, GROUP, Misses};
use self::sentencepiece::SentencePiece;
use self::unigram::{Lattice, Unigram};
use self::wordpiece::WordPiece;
use crate::base::Error;
use crate::base::cpu::Vector;
use crate::split::{MergeableKinds, Pieces, Segment};
use crate::vocab::parsed::ParsedVocab;
use crate::vocab::store::{Compiled, Kind};
use crate::vocab::tokens::EMITTED;
use crate::vocab::{Rejected, names};

/// The id of an empty piece, which a caller may put between others to find a place again.
pub const MARKER: u32 = u32::MAX;

/// Checks a vocabulary, and makes the tables of its kind of model.
pub fn compile(parsed: ParsedVocab) -> Result<Compiled, Rejected> {
    match parsed.kind {
        Kind::ByteBpe => bpe::bytes::compile(parsed),
        Kind::CharacterBpe => bpe::characters::compile(parsed),
        Kind::WordPiece => wordpiece::compile(parsed),
        Kind::Unigram => unigram::compile(parsed),
    }
}

pub enum Algorithm {
    ByteBpe,
    CharacterBpe(CharacterBpe),
    /// BPE over the characters that name a piece's bytes, for a model that `ByteBpe` cannot run.
    ByteNameBpe(CharacterBpe),
    WordPiece(WordPiece),
    Unigram(Unigram),
    /// It takes whole segments, and has a cache of its own.
    SentencePiece(Box<SentencePiece>),
}

/// A model with its cache.
pub struct PieceEncoder {
    pub compiled: Arc<Compiled>,
    pub algorithm: Algorithm,
    cache: Cache,
}

/// Working memory. One value is reused for many segments.
#[derive(Default)]
pub struct Workbench {
    misses: Misses,
    memory: Memory,
    /// For `locate`: a segment's ids, and the end of each of its words.
    ids: Vec<u32>,
    word_ends: Vec<u32>,
}

/// What each algorithm needs of it.
#[derive(Default)]
struct Memory {
    lanes: Lanes,
    symbols: Symbols,
    lattice: Lattice,
    found: Vec<(u32, usize)>,
}

impl PieceEncoder {
    /// The algorithm is of the kind that the tables were compiled for.
    pub fn new(compiled: Arc<Compiled>, algorithm: Algorithm) -> Self {
        Self { compiled, algorithm, cache: Cache::default() }
    }

    /// The same model without these tokens, if its search could find them in plain text.
    pub fn hiding(&self, ids: &HashSet<u32>) -> Option<Self> {
        let Algorithm::Unigram(model) = &self.algorithm else { return None };
        Some(Self::new(
            self.compiled.clone(),
            Algorithm::Unigram(model.hiding(&self.compiled, ids)?),
        ))
    }

    /// Whether some piece may encode to this id, after `hiding` it.
    pub fn can_emit(&self, id: u32) -> bool {
        let tokens = self.compiled.tokens();
        match &self.algorithm {
            Algorithm::ByteBpe => tokens.has(id as usize, EMITTED),
            Algorithm::CharacterBpe(model) | Algorithm::ByteNameBpe(model) => {
                model.can_emit(tokens, id)
            }
            Algorithm::WordPiece(_) => tokens.get(id as usize).is_some(),
            Algorithm::Unigram(model) => model.unknown == Some(id),
            Algorithm::SentencePiece(model) => model.can_emit(id),
        }
    }

    /// Where pieces may be cut further without a change of ids.
    pub fn mergeable_kinds(&self) -> Option<MergeableKinds> {
        let Algorithm::CharacterBpe(model) = &self.algorithm else { return None };
        model.mergeable_kinds
    }

    /// Readies the cache for so many characters.
    pub fn prepare_for(&self, characters: usize) {
        match &self.algorithm {
            Algorithm::SentencePiece(model) => model.prepare_for(characters),
            _ => self.cache.prepare_for(characters),
        }
    }

    /// Appends the ids of all pieces of a segment.
    pub fn encode(
        &self,
        vector: impl Vector,
        segment: &Segment,
        bench: &mut Workbench,
        out: &mut Vec<u32>,
    ) -> Result<(), Error> {
        if let Algorithm::SentencePiece(model) = &self.algorithm {
            return model.encode(segment, out);
        }
        let Pieces { starts, ends } = segment.pieces();
        vector.run(
            #[inline(always)]
            || self.encode_pieces(vector, segment.padded(), starts, ends, bench, out),
        )
    }

    /// Appends the ids of pieces of a text, which goes on for 64 bytes after the last.
    #[inline(always)]
    pub fn encode_pieces(
        &self,
        vector: impl Vector,
        padded: &str,
        starts: &[u32],
        ends: &[u32],
        bench: &mut Workbench,
        out: &mut Vec<u32>,
    ) -> Result<(), Error> {
        let cache = self.cache.table();
        let context = Context { cache: &cache, text: padded.as_bytes() };
        for (starts, ends) in starts.chunks(BLOCK).zip(ends.chunks(BLOCK)) {
            hits::encode_block(&context, starts, ends, &mut bench.misses, out);
            if bench.misses.misses.len() >= GROUP {
                self.resolve(vector, &context, padded, bench, out)?;
            }
        }
        if !bench.misses.misses.is_empty() {
            self.resolve(vector, &context, padded, bench, out)?;
        }
        self.cache.renew(&cache);
        Ok(())
    }

    /// Encodes the pieces that were put aside, and inserts their ids into the output.
    fn resolve(
        &self,
        vector: impl Vector,
        context: &Context,
        padded: &str,
        Workbench { misses, memory, .. }: &mut Workbench,
        out: &mut Vec<u32>,
    ) -> Result<(), Error> {
        vector.run(
            #[inline(always)]
            || {
                if let Algorithm::ByteBpe = self.algorithm {
                    Tables::of(&self.compiled).solve(vector, context, misses, &mut memory.lanes);
                } else {
                    misses.encode_each(
                        #[inline(always)]
                        |span, ids| self.visit_tokens(padded, span, memory, |id, _| ids.push(id)),
                    )?;
                }
                misses.splice(context, out);
                Ok(())
            },
        )
    }

    /// Appends the ids of one piece, without the cache. Unless the model is byte-level, it is UTF-8.
    pub fn encode_piece(
        &self,
        piece: &[u8],
        bench: &mut Workbench,
        out: &mut Vec<u32>,
    ) -> Result<(), Error> {
        let memory = &mut bench.memory;
        match &self.algorithm {
            Algorithm::ByteBpe => Tables::of(&self.compiled).encode(piece, &mut memory.lanes, out),
            Algorithm::ByteNameBpe(model) => {
                self.merge_names(model, piece, memory, |id, _| out.push(id))?
            }
            _ => self.visit_tokens(
                &String::from_utf8_lossy(piece),
                0..piece.len(),
                memory,
                |id, _| out.push(id),
            )?,
        }
        Ok(())
    }

    /// Visits the tokens of `text[piece]`, with their places in the piece. `ByteBpe` has its own way.
    #[inline(always)]
    fn visit_tokens(
        &self,
        text: &str,
        piece: Range<usize>,
        memory: &mut Memory,
        visit: impl FnMut(u32, Range<usize>),
    ) -> Result<(), Error> {
        let compiled = &*self.compiled;
        match &self.algorithm {
            Algorithm::ByteBpe => unreachable!("it is encoded in groups"),
            Algorithm::SentencePiece(_) => unreachable!("it takes whole segments"),
            Algorithm::ByteNameBpe(model) => {
                self.merge_names(model, &text.as_bytes()[piece], memory, visit)
            }
            Algorithm::CharacterBpe(model) => {
                model.encode(compiled, &text[piece], &mut memory.symbols, visit)
            }
            Algorithm::Unigram(model) => {
                model.encode(compiled, &text[piece], &mut memory.lattice, visit)
            }
            Algorithm::WordPiece(model) => {
                model.encode(compiled, &text[piece], &mut memory.found, visit);
                Ok(())
            }
        }
    }

    fn merge_names(
        &self,
        model: &CharacterBpe,
        piece: &[u8],
        memory: &mut Memory,
        mut visit: impl FnMut(u32, Range<usize>),
    ) -> Result<(), Error> {
        let width = |byte| names::character_of(byte).len_utf8();
        let places = piece.iter().enumerate().flat_map(|(at, &byte)| repeat_n(at, width(byte)));
        let places: Vec<_> = places.collect();
        model.encode(&self.compiled, &names::spell(piece), &mut memory.symbols, |id, name| {
            visit(id, places[name.start]..places[name.end - 1] + 1);
        })
    }
}
