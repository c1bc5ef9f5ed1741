//! A SentencePiece model, run as that library runs it. `_python/sentencepiece.py` states the rules.
//!
//! The model normalises a whole segment itself, and has no pre-tokenizer. For speed the normalised
//! text is still cut into *words*, at places that no piece reaches across, and words are cached.
//!
//! A search gives *found ids*: a piece's id, or `UNKNOWN` with a character that has no piece.

mod bpe;
pub mod merge;
mod normalizer;
mod spans;
mod unigram;
mod words;

use std::cell::Cell;
use std::sync::Arc;

use self::merge::{Merger, Verdict};
use self::normalizer::Normalizer;
pub use self::normalizer::{DummyPrefix, NormalizerOptions};
use self::unigram::Lattice;
use self::words::WordBreaks;
use super::cache::{Cache, END_BYTES};
use super::misses::{Context, Misses};
use crate::base::Error;
use crate::base::unicode::char_len;
use crate::split::Segment;
use crate::vocab::store::Compiled;
use crate::vocab::trie::Trie;

/// Marks a found id as a character without a piece. The bits below it are the code point.
pub const UNKNOWN: u32 = 1 << 31;
/// What stands for a space.
const MARK: &[u8] = "▁".as_bytes();
/// A thread keeps its working memory only after a text of at most so many bytes.
const MAX_KEPT_TEXT: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum PieceType {
    Normal,
    /// Is kept from the normalizer, and never merges.
    UserDefined,
    /// No search finds it: a control piece, a byte, the unknown piece or an unused one.
    Hidden,
}

pub struct Options {
    pub is_unigram: bool,
    pub unknown_id: u32,
    pub byte_fallback: bool,
    pub user_defined_ids: Vec<u32>,
    pub hidden_ids: Vec<u32>,
    pub normalizer: NormalizerOptions,
}

pub struct SentencePiece {
    pub is_unigram: bool,
    pieces: Pieces,
    normalizer: Normalizer,
    breaks: WordBreaks,
    unknown_id: u32,
    /// The piece for each byte, or nothing without byte fallback.
    fallbacks: Vec<u32>,
    cache: Cache,
}

/// The vocabulary, in the tables of a Unigram model whichever the algorithm is.
struct Pieces {
    compiled: Arc<Compiled>,
    types: Vec<PieceType>,
    /// By the trie's entries, which are ids plus one. A hidden piece has `NO_PIECE`.
    scores: Vec<f32>,
    unknown_score: f32,
    /// The largest size of any score.
    largest_score: f32,
    starts_user_defined: [bool; 256],
}

/// The score of what no search may find.
const NO_PIECE: f32 = f32::NEG_INFINITY;

/// Normalised text, with as many bytes after its end as the cache may read.
#[derive(Clone, Copy)]
pub struct Normalized<'a> {
    pub text: &'a [u8],
    padded: &'a [u8],
}

/// Working memory for a search.
#[derive(Default)]
pub struct Memory {
    lattice: Lattice,
    merger: Merger,
    bounds: Vec<u32>,
    misses: Misses,
}

/// The normalised text, and a search's memory.
type Kept = Box<(Vec<u8>, Memory)>;

thread_local! {
    static KEPT: Cell<Option<Kept>> = const { Cell::new(None) };
}

/// Appends the found ids of a normalised text.
pub trait Search: FnOnce(Normalized, &mut Memory, &mut Vec<u32>) {}
impl<T: FnOnce(Normalized, &mut Memory, &mut Vec<u32>)> Search for T {}

impl SentencePiece {
    /// Returns None if the options name an id or a byte piece that the vocabulary lacks.
    pub fn new(compiled: Arc<Compiled>, options: Options) -> Option<Self> {
        let fallbacks = match options.byte_fallback {
            true => compiled.tokens().fallbacks().into_iter().collect::<Option<_>>()?,
            false => Vec::new(),
        };
        let pieces = Pieces::new(compiled, &options)?;
        Some(Self {
            is_unigram: options.is_unigram,
            normalizer: Normalizer::new(options.normalizer, &pieces),
            breaks: WordBreaks::new(&pieces),
            pieces,
            unknown_id: options.unknown_id,
            fallbacks,
            cache: Cache::default(),
        })
    }

    pub fn can_emit(&self, id: u32) -> bool {
        self.pieces.types.get(id as usize).is_some_and(|&kind| kind != PieceType::Hidden)
            || id == self.unknown_id
            || self.fallbacks.contains(&id)
    }

    /// Readies the cache for so many characters.
    pub fn prepare_for(&self, characters: usize) {
        self.cache.prepare_for(characters);
    }

    /// Appends the ids of a segment.
    pub fn encode(&self, segment: &Segment, out: &mut Vec<u32>) -> Result<(), Error> {
        self.encode_by(segment, out, |text, memory, out| self.find_best(text, memory, out))
    }

    /// Appends the ids that a search finds in a segment.
    pub fn encode_by(
        &self,
        segment: &Segment,
        out: &mut Vec<u32>,
        search: impl Search,
    ) -> Result<(), Error> {
        let mut kept = KEPT.take().unwrap_or_default();
        let ((buffer, memory), start) = (&mut *kept, out.len());
        self.normalizer.rewrite(&self.pieces, segment.text(), segment.opens, buffer)?;
        search(Normalized::padding(buffer)?, memory, out);
        if out[start..].iter().fold(0, |all, id| all | id) & UNKNOWN != 0 {
            self.spell_unknown(start, out);
        }
        if buffer.len() <= MAX_KEPT_TEXT {
            KEPT.set(Some(kept));
        }
        Ok(())
    }

    /// The usual search, which gives the library's ids.
    pub fn find_best(&self, text: Normalized, memory: &mut Memory, out: &mut Vec<u32>) {
        let cache = self.cache.table();
        let context = Context { cache: &cache, text: text.padded };
        let Memory { lattice, merger, bounds, misses } = memory;
        let bounds = self.breaks.bounds(text, bounds);
        if self.is_unigram {
            self.find_likeliest(&context, bounds, misses, lattice, out);
        } else {
            words::look_up(&context, bounds, misses, out, |word, ids| {
                self.merge_word(word, 0..word.len(), merger, |_| Verdict::Merge, ids)
            });
        }
        self.cache.renew(&cache);
    }

    /// How many bytes of the normalised text a found id stands for.
    pub fn len_of(&self, found: u32) -> usize {
        match unknown_character(found) {
            Some(character) => character.len_utf8(),
            None => self.pieces.compiled.tokens().at(found as usize).len(),
        }
    }

    /// From `start` on, turns each unknown character into bytes, or a run of them into one piece.
    fn spell_unknown(&self, start: usize, out: &mut Vec<u32>) {
        for found in out.split_off(start) {
            match unknown_character(found) {
                None => out.push(found),
                Some(character) if !self.fallbacks.is_empty() => {
                    out.extend(self.byte_pieces(character.encode_utf8(&mut [0; 4]).as_bytes()))
                }
                Some(_) if out[start..].last() == Some(&self.unknown_id) => {}
                Some(_) => out.push(self.unknown_id),
            }
        }
    }

    fn byte_pieces(&self, bytes: &[u8]) -> impl Iterator<Item = u32> {
        bytes.iter().map(|&byte| self.fallbacks[usize::from(byte)])
    }
}

impl<'a> Normalized<'a> {
    fn padding(buffer: &'a mut Vec<u8>) -> Result<Self, Error> {
        let len = buffer.len();
        buffer.extend([0; END_BYTES]);
        u32::try_from(buffer.len()).map_err(|_| Error::TooLong)?;
        Ok(Self { text: &buffer[..len], padded: buffer })
    }
}

fn unknown_character(found: u32) -> Option<char> {
    char::from_u32(found.checked_sub(UNKNOWN)?)
}

/// The found id for the character with which `text` starts, where it has no piece.
fn unknown_at(text: &[u8]) -> u32 {
    let len = char_len(text[0]);
    let lead = u32::from(text[0] & if len == 1 { 0x7F } else { 0x7F >> len });
    UNKNOWN | text[1..len].iter().fold(lead, |code, &byte| code << 6 | u32::from(byte & 0x3F))
}

impl Pieces {
    fn new(compiled: Arc<Compiled>, options: &Options) -> Option<Self> {
        /// How far below the lowest score an unknown character lies.
        const UNKNOWN_PENALTY: f32 = 10.0;
        let tokens = compiled.tokens();
        let mut types = vec![PieceType::Normal; tokens.size()];
        let mut scores: Vec<f32> = compiled.own::<f64>(1).iter().map(|&wide| wide as f32).collect();
        for &id in &options.hidden_ids {
            *types.get_mut(id as usize)? = PieceType::Hidden;
            scores[id as usize + 1] = NO_PIECE;
        }
        let mut starts_user_defined = [false; 256];
        for &id in &options.user_defined_ids {
            *types.get_mut(id as usize)? = PieceType::UserDefined;
            let piece = tokens.at(id as usize);
            starts_user_defined[usize::from(*piece.first()?)] = true;
            scores[id as usize + 1] = (0.1 * (piece.len() - 1) as f64) as f32;
        }
        let normal = scores[1..].iter().zip(&types).filter(|(_, kind)| **kind == PieceType::Normal);
        let unknown_score = normal.map(|(&score, _)| score).fold(f32::MAX, f32::min);
        let unknown_score = unknown_score - UNKNOWN_PENALTY;
        let sizes = scores.iter().filter(|&&score| score != NO_PIECE).map(|score| score.abs());
        let largest_score = sizes.fold(unknown_score.abs(), f32::max);
        Some(Self { compiled, types, scores, unknown_score, largest_score, starts_user_defined })
    }

    #[inline(always)]
    fn trie(&self) -> Trie<'_> {
        Trie(self.compiled.own(0))
    }

    /// The id and the length of the longest user-defined piece with which `text` starts.
    #[inline(always)]
    fn user_defined_at(&self, text: &[u8]) -> Option<(u32, usize)> {
        if !self.starts_user_defined[usize::from(text[0])] {
            return None;
        }
        let (trie, mut longest) = (self.trie(), None);
        let mut node = trie.root();
        for (&byte, len) in text.iter().zip(1..) {
            let Some(next) = trie.step(node, byte) else { break };
            node = next;
            if let Some(id) = node.entry().checked_sub(1)
                && self.types[id as usize] == PieceType::UserDefined
            {
                longest = Some((id, len));
            }
        }
        longest
    }
}
