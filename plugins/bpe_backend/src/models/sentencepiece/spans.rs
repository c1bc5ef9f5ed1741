//! Offsets and words, as the backend `sentencepiece` gives them.

use std::ops::Range;

use super::normalizer::is_space;
use super::{MARK, Memory, Normalized, Search, SentencePiece, UNKNOWN};
use crate::base::Error;
use crate::split::Segment;

/// An id, with the normalised bytes that it spells. A byte piece spells none.
struct Token<'a> {
    id: u32,
    spelling: &'a [u8],
    /// In the segment.
    place: Range<usize>,
}

impl SentencePiece {
    /// Visits each id of a segment with the number of its word and its place, which may be empty.
    /// Returns the number of words.
    pub fn locate(
        &self,
        segment: &Segment,
        visit: impl FnMut(u32, usize, Range<usize>),
    ) -> Result<usize, Error> {
        self.locate_by(segment, visit, |text, memory, out| self.find_best(text, memory, out))
    }

    /// As `locate`, for the ids that a search finds.
    pub fn locate_by(
        &self,
        segment: &Segment,
        mut visit: impl FnMut(u32, usize, Range<usize>),
        search: impl Search,
    ) -> Result<usize, Error> {
        let (text, mut buffer, mut found) = (segment.text(), Vec::new(), Vec::new());
        let origins = self.normalizer.trace(&self.pieces, text, segment.opens, &mut buffer)?;
        let normalized = Normalized::padding(&mut buffer)?;
        search(normalized, &mut Memory::default(), &mut found);
        let tokens = self.tokens_of(&found, normalized.text, &origins);

        let space_ends_words = self.normalizer.options.space_ends_words;
        let (mut words, mut follows_word) = (0, true);
        for (number, Token { id, spelling, place }) in tokens.iter().enumerate() {
            let Range { mut start, mut end } = *place;
            // Of the pieces that share a character, the library gives it to the last alone.
            if start == end && *spelling != MARK && number + 1 < tokens.len() {
                end += text[start..].chars().next().map_or(0, char::len_utf8);
            }
            // A word's offsets leave out its space.
            let starts_word = !space_ends_words && spelling.starts_with(MARK);
            let ends_word = space_ends_words && spelling.ends_with(MARK);
            if starts_word {
                start = end
                    - text[start..end].trim_start_matches(is_space).trim_start_matches('▁').len();
            } else if ends_word {
                end =
                    start + text[start..end].trim_end_matches(is_space).trim_end_matches('▁').len();
            }
            words += usize::from(starts_word || follows_word);
            follows_word = ends_word;
            visit(*id, words - 1, start..end);
        }
        Ok(words)
    }

    /// Does what `spell_unknown` does, and keeps track of the places.
    fn tokens_of<'a>(
        &self,
        found: &[u32],
        normalized: &'a [u8],
        origins: &[u32],
    ) -> Vec<Token<'a>> {
        let (mut tokens, mut start) = (Vec::with_capacity(found.len()), 0);
        let are_one_token = |a: &u32, b: &u32| a & b & UNKNOWN != 0 && self.fallbacks.is_empty();
        for run in found.chunk_by(are_one_token) {
            let end = start + run.iter().map(|&found| self.len_of(found)).sum::<usize>();
            let spelling = &normalized[start..end];
            let place = origins[start] as usize..origins[end] as usize;
            if run[0] < UNKNOWN {
                tokens.push(Token { id: run[0], spelling, place });
            } else if self.fallbacks.is_empty() {
                tokens.push(Token { id: self.unknown_id, spelling, place });
            } else {
                for (id, taken) in self.byte_pieces(spelling).zip(1..) {
                    let end = if taken == spelling.len() { place.end } else { place.start };
                    tokens.push(Token { id, spelling: &[], place: place.start..end });
                }
            }
            start = end;
        }
        tokens
    }
}
