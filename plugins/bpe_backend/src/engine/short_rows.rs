//! Encodes many short texts as if they were one.
//!
//! The model is fast where it has many pieces at once, whose waits for memory overlap, and a short
//! text has few. So the pieces of many texts are gathered in one segment. An empty piece, which the
//! model turns into the id `MARKER`, stands for each added token and for the end of each text.

use super::batch::Batch;
use super::jobs::JobOutput;
use super::{Opening, Part, Pipeline, Scratch, TextScratch, with_scratch};
use crate::base::Error;
use crate::base::cpu::{Vector, with_vector};
use crate::base::text::Text;
use crate::models::{Algorithm, MARKER, Workbench};
use crate::split::{Pieces, Segment};

/// A longer text has enough pieces of its own.
const MAX_SHORT: usize = 512;
/// So many pieces are gathered: enough to overlap, and few enough to stay in the CPU's cache.
const GATHERED_PIECES: usize = 1024;
/// A Python string lies anywhere in memory, and is asked for so many texts before its turn.
const AHEAD: usize = 4;

/// What an empty piece stands for.
enum Marker {
    Added(u32),
    EndOfText,
}

/// Working memory.
#[derive(Default)]
pub(super) struct Gathered {
    segment: Segment,
    markers: Vec<Marker>,
    ids: Vec<u32>,
}

impl Gathered {
    fn mark(&mut self, marker: Marker) {
        self.segment.gather_empty_piece();
        self.markers.push(marker);
    }
}

impl Pipeline {
    /// Whether `encode_short_rows` takes this text.
    pub(super) fn is_short_row(&self, text: Text) -> bool {
        text.len() <= MAX_SHORT
            && !self.components.traces_opening
            && !matches!(self.model.algorithm, Algorithm::SentencePiece(_))
    }

    /// Appends the ids and the end of each text, within the batch's prefix and suffix.
    pub(super) fn encode_short_rows(
        &self,
        texts: &[Text],
        batch: &Batch,
        out: &mut JobOutput,
    ) -> Result<(), Error> {
        with_scratch(0, |Scratch { text: scratch, bench, gathered, line }| {
            with_vector!(self.components.cpu, |vector| {
                gathered.segment.start_gathering();
                for (number, &text) in texts.iter().enumerate() {
                    texts.get(number + AHEAD).inspect(|soon| soon.prefetch());
                    let as_line = vector.run(
                        #[inline(always)]
                        || {
                            let (padded, starts, ends) =
                                self.added.line_rules?.cut(vector, text, line)?;
                            gathered.segment.gather(&padded[..text.len()], starts, ends);
                            Some(())
                        },
                    );
                    if as_line.is_none() {
                        self.gather_parts(vector, text, scratch, gathered)?;
                    }
                    gathered.mark(Marker::EndOfText);
                    let is_full = gathered.segment.pieces().ends.len() >= GATHERED_PIECES;
                    if is_full || number + 1 == texts.len() {
                        self.encode_gathered(vector, gathered, bench, batch, out)?;
                    }
                }
                Ok(())
            })
        })
    }

    #[inline]
    fn gather_parts(
        &self,
        vector: impl Vector,
        text: Text,
        scratch: &mut TextScratch,
        gathered: &mut Gathered,
    ) -> Result<(), Error> {
        self.visit_parts(vector, text, Opening::Start, scratch, |part| {
            match part {
                Part::Added(id) => gathered.mark(Marker::Added(id)),
                Part::Pieces(segment) => {
                    if let Some(kinds) = self.model.mergeable_kinds() {
                        segment.split_at(vector, kinds);
                    }
                    let Pieces { starts, ends } = segment.pieces();
                    gathered.segment.gather(segment.text(), starts, ends);
                }
            }
            Ok(())
        })
    }

    fn encode_gathered(
        &self,
        vector: impl Vector,
        Gathered { segment, markers, ids }: &mut Gathered,
        bench: &mut Workbench,
        batch: &Batch,
        out: &mut JobOutput,
    ) -> Result<(), Error> {
        segment.finish_gathering()?;
        ids.clear();
        self.model.encode(vector, segment, bench, ids)?;
        segment.start_gathering();

        let mut starts_text = true;
        for (before, marker) in ids.split(|&id| id == MARKER).zip(markers.drain(..)) {
            if starts_text {
                batch.prefix.iter().for_each(|&id| out.ids.push(id));
            }
            out.ids.extend_from_slice(before);
            starts_text = matches!(marker, Marker::EndOfText);
            if let Marker::Added(id) = marker {
                out.ids.push(id);
            } else {
                batch.suffix.iter().for_each(|&id| out.ids.push(id));
                out.ends.push(out.ids.len());
            }
        }
        Ok(())
    }
}
