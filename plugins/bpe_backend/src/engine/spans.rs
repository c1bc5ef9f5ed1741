//! Encodes with each token's offsets and word, as `tokenizers` gives them.

use std::ops::Range;

use super::{Part, Pipeline, Scratch, TextScratch, with_scratch};
use crate::base::Error;
use crate::base::cpu::{Vector, with_vector};
use crate::base::text::Text;
use crate::normalize::FIRST;

#[derive(Default, Debug, PartialEq)]
pub struct Spans {
    pub ids: Vec<u32>,
    /// In code points of the text as it was given.
    pub offsets: Vec<(u32, u32)>,
    pub word_ids: Vec<u32>,
}

impl Spans {
    fn with_capacity(tokens: usize) -> Self {
        let (ids, word_ids) = (Vec::with_capacity(tokens), Vec::with_capacity(tokens));
        Self { ids, offsets: Vec::with_capacity(tokens), word_ids }
    }

    #[inline(always)]
    pub fn push(&mut self, id: u32, offsets: Range<u32>, word: usize) {
        self.ids.push(id);
        self.offsets.push((offsets.start, offsets.end));
        self.word_ids.push(word as u32);
    }
}

/// The characters of the caller's text that some bytes come from.
#[inline(always)]
pub fn covered(origins: &[u32], bytes: Range<usize>) -> Range<u32> {
    let end = bytes.end.checked_sub(1).map_or(origins[0], |last| origins[last] + 1) & !FIRST;
    if bytes.is_empty() { end..end } else { origins[bytes.start] & !FIRST..end }
}

impl Pipeline {
    pub fn encode_spans(&self, text: Text) -> Result<Spans, Error> {
        self.spans::<false>(text)
    }

    /// As `encode_spans`, without the fused normalizers and the ruler. Tests hold the rest to this.
    pub fn encode_spans_plainly(&self, text: Text) -> Result<Spans, Error> {
        self.spans::<true>(text)
    }

    fn spans<const PLAINLY: bool>(&self, text: Text) -> Result<Spans, Error> {
        let (mut spans, mut words) = (Spans::with_capacity(text.len() / 3), 0);
        with_scratch(text.len(), |Scratch { text: scratch, bench, .. }| {
            with_vector!(self.components.cpu, |vector| {
                self.trace_parts::<PLAINLY>(vector, text, scratch, |part, offsets| {
                    let segment = match part {
                        Part::Pieces(segment) => segment,
                        Part::Added(id) => {
                            spans.push(id, offsets, words);
                            words += 1;
                            return Ok(());
                        }
                    };
                    // Tokens get the places of their bytes first, and then those of characters.
                    let first = spans.ids.len();
                    let visit = |id, word, bytes: Range<usize>| {
                        spans.push(id, bytes.start as u32..bytes.end as u32, words + word);
                    };
                    words += if PLAINLY {
                        self.model.locate_plainly(vector, segment, bench, visit)?
                    } else {
                        self.model.locate(vector, segment, bench, visit)?
                    };
                    for (start, end) in &mut spans.offsets[first..] {
                        let characters = covered(segment.origins(), *start as usize..*end as usize);
                        (*start, *end) = (characters.start, characters.end);
                    }
                    Ok(())
                })
            })
        })?;
        Ok(spans)
    }

    /// As `visit_parts`, with the characters that each part covers, and origins in each segment.
    pub(super) fn trace_parts<const PLAINLY: bool>(
        &self,
        vector: impl Vector,
        text: Text,
        TextScratch { utf8, segment, .. }: &mut TextScratch,
        mut visit: impl FnMut(Part, Range<u32>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        u32::try_from(text.len()).map_err(|_| Error::TooLong)?;
        let text = text.to_utf8(vector, utf8)?;
        let mut counter = Counter { text, bytes: 0, characters: 0 };
        self.added.raw.split(text, &self.ignored, |outer, id| {
            let first = counter.characters_to(outer.start);
            if let Some(id) = id {
                return visit(Part::Added(id), first..counter.characters_to(outer.end));
            }
            let (normalizers, text) = (&self.components.normalizers, &text[outer.clone()]);
            let (text, origins) = if PLAINLY {
                normalizers.trace_plainly(vector, text, first)?
            } else {
                normalizers.trace(vector, text, first)?
            };
            self.added.normalized.split(&text, &self.ignored, |inner, id| {
                let offsets = covered(&origins, inner.clone());
                if let Some(id) = id {
                    return visit(Part::Added(id), offsets);
                }
                self.components.split(
                    vector,
                    &text[inner.clone()],
                    outer.start == 0 && inner.start == 0,
                    &origins[inner],
                    segment,
                )?;
                visit(Part::Pieces(segment), offsets)
            })
        })
    }
}

/// Counts characters from the place last asked for.
struct Counter<'a> {
    text: &'a str,
    bytes: usize,
    characters: u32,
}

impl Counter<'_> {
    fn characters_to(&mut self, byte: usize) -> u32 {
        // A token may lie in whitespace that the one before it took.
        if byte < self.bytes {
            self.characters -= self.text[byte..self.bytes].chars().count() as u32;
        } else {
            self.characters += self.text[self.bytes..byte].chars().count() as u32;
        }
        self.bytes = byte;
        self.characters
    }
}
