//! Finds the place of each token in its segment.
//!
//! Most tokens are as long as their text. So the ids come from the cache, as for any text, and are
//! laid end to end. Only a piece with a token that stands in for its text is searched again.

use std::mem::take;
use std::ops::Range;

use super::bpe::bytes::Tables;
use super::{Algorithm, PieceEncoder, Workbench};
use crate::base::Error;
use crate::base::cpu::Vector;
use crate::split::Segment;
use crate::vocab::tokens::Tokens;

/// Tells from a token how many bytes of the text it covers.
struct Ruler<'a> {
    tokens: Tokens<'a>,
    unknown: Option<u32>,
    /// The length of what marks a token that continues a word, as `##` does.
    prefix: usize,
}

impl Ruler<'_> {
    /// None for the unknown token, and for one that may stand for a byte, as `<0x41>` does.
    #[inline(always)]
    fn measure(&self, id: u32, continues: bool) -> Option<usize> {
        let token = self.tokens.at(id as usize);
        let may_be_byte =
            !self.tokens.names_spell_bytes && matches!(token, [b'<', _, _, _, _, b'>']);
        (Some(id) != self.unknown && !may_be_byte)
            .then(|| token.len() - usize::from(continues) * self.prefix)
    }
}

impl PieceEncoder {
    /// A ruler for a model whose tokens leave out no text.
    fn ruler(&self) -> Option<Ruler<'_>> {
        let (unknown, prefix) = match &self.algorithm {
            Algorithm::ByteBpe if !Tables::of(&self.compiled).lacks_bytes => (None, 0),
            Algorithm::CharacterBpe(model) if model.mergeable_kinds.is_some() => (model.unknown, 0),
            Algorithm::WordPiece(model) => (Some(model.unknown), model.prefix.len()),
            Algorithm::Unigram(model) => (model.unknown, 0),
            _ => return None,
        };
        Some(Ruler { tokens: self.compiled.tokens(), unknown, prefix })
    }

    /// Visits each token of a segment with the number of its word, and its place in the text.
    /// Returns the number of words.
    #[inline]
    pub fn locate(
        &self,
        vector: impl Vector,
        segment: &mut Segment,
        bench: &mut Workbench,
        mut visit: impl FnMut(u32, usize, Range<usize>),
    ) -> Result<usize, Error> {
        let Some(ruler) = self.ruler() else {
            return self.locate_plainly(vector, segment, bench, visit);
        };
        let (mut ids, mut word_ends) = (take(&mut bench.ids), take(&mut bench.word_ends));
        word_ends.clone_from(&segment.pieces().ends);
        if let Some(kinds) = self.mergeable_kinds() {
            segment.split_at(vector, kinds);
        }
        ids.clear();
        self.encode(vector, segment, bench, &mut ids)?;

        let (mut done, mut word) = (0, 0);
        for piece in segment.pieces().iter() {
            word += usize::from(piece.start >= word_ends[word] as usize);
            let (first, mut at) = (done, piece.start);
            while at < piece.end
                && let Some(len) = ruler.measure(ids[done], at > piece.start)
            {
                visit(ids[done], word, at..at + len);
                (at, done) = (at + len, done + 1);
            }
            if at < piece.end {
                let (start, mut number) = (piece.start, first);
                self.visit_tokens(segment.padded(), piece, &mut bench.memory, |id, place| {
                    if number >= done {
                        visit(id, word, start + place.start..start + place.end);
                    }
                    number += 1;
                })?;
                done = number;
            }
        }
        let words = word_ends.len();
        (bench.ids, bench.word_ends) = (ids, word_ends);
        Ok(words)
    }

    /// As `locate`, for any model.
    pub fn locate_plainly(
        &self,
        vector: impl Vector,
        segment: &Segment,
        bench: &mut Workbench,
        mut visit: impl FnMut(u32, usize, Range<usize>),
    ) -> Result<usize, Error> {
        if let Algorithm::SentencePiece(model) = &self.algorithm {
            return model.locate(segment, visit);
        }
        // Byte-level BPE keeps no places as it merges, so they follow from its ids.
        let (mut ids, mut done) = (Vec::new(), 0);
        let tables =
            matches!(self.algorithm, Algorithm::ByteBpe).then(|| Tables::of(&self.compiled));
        if tables.is_some() {
            self.encode(vector, segment, bench, &mut ids)?;
        }
        for (number, piece) in segment.pieces().iter().enumerate() {
            let (start, unlocated) = (piece.start, ids.get(done..).unwrap_or_default());
            let visit = |id, place: Range<usize>| {
                visit(id, number, start + place.start..start + place.end);
                done += 1;
            };
            match &tables {
                Some(tables) => {
                    tables.locate(&segment.padded().as_bytes()[piece], unlocated, visit)
                }
                None => self.visit_tokens(segment.padded(), piece, &mut bench.memory, visit)?,
            }
        }
        Ok(segment.pieces().ends.len())
    }
}
