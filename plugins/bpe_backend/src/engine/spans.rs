//! Encodes with each token's offsets and word, as `tokenizers` gives them.

use std::ops::Range;

use super::{Part, Pipeline};
use crate::base::Error;
use crate::base::cpu::{Vector, with_vector};
use crate::base::text::Text;
use crate::models::Workbench;
use crate::normalize::FIRST;
use crate::split::Segment;

#[derive(Default, Debug, PartialEq)]
pub struct Spans {
    pub ids: Vec<u32>,
    /// In code points of the text as it was given.
    pub offsets: Vec<(u32, u32)>,
    pub word_ids: Vec<u32>,
}

impl Spans {
    pub fn push(&mut self, id: u32, offsets: Range<u32>, word: usize) {
        self.ids.push(id);
        self.offsets.push((offsets.start, offsets.end));
        self.word_ids.push(word as u32);
    }
}

/// The characters of the caller's text that some bytes come from.
pub fn covered(origins: &[u32], bytes: Range<usize>) -> Range<u32> {
    let end = bytes.end.checked_sub(1).map_or(origins[0], |last| origins[last] + 1) & !FIRST;
    if bytes.is_empty() { end..end } else { origins[bytes.start] & !FIRST..end }
}

impl Pipeline {
    pub fn encode_spans(&self, text: Text) -> Result<Spans, Error> {
        let (mut spans, mut bench, mut words) = (Spans::default(), Workbench::default(), 0);
        with_vector!(self.components.cpu, |vector| {
            self.trace_parts(vector, text, |part, offsets| {
                match part {
                    Part::Added(id) => {
                        spans.push(id, offsets, words);
                        words += 1;
                    }
                    Part::Pieces(segment) => {
                        words += self.model.locate(
                            vector,
                            segment,
                            &mut bench,
                            |id, piece, bytes| {
                                spans.push(id, covered(segment.origins(), bytes), words + piece);
                            },
                        )?;
                    }
                }
                Ok(())
            })
        })?;
        Ok(spans)
    }

    /// As `visit_parts`, with the characters that each part covers, and origins in each segment.
    pub(super) fn trace_parts(
        &self,
        vector: impl Vector,
        text: Text,
        mut visit: impl FnMut(Part, Range<u32>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        u32::try_from(text.len()).map_err(|_| Error::TooLong)?;
        let (mut utf8, mut segment) = (Vec::new(), Segment::default());
        let text = text.to_utf8(vector, &mut utf8)?;
        let mut counter = Counter { text, bytes: 0, characters: 0 };
        self.added.raw.split(text, &self.ignored, |outer, id| {
            let first = counter.characters_to(outer.start);
            if let Some(id) = id {
                return visit(Part::Added(id), first..counter.characters_to(outer.end));
            }
            let (text, origins) =
                self.components.normalizers.trace(vector, &text[outer.clone()], first)?;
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
                    &mut segment,
                )?;
                visit(Part::Pieces(&mut segment), offsets)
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
