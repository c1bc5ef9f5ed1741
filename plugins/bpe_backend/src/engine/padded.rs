//! A model's inputs: texts or pairs, truncated, put into the post-processor and padded.
//!
//! The core's `_features/inputs` states the rules, and explains a row that does not fit.

use super::batch::{THREADS_FROM, job_size};
use super::interrupt::Interrupted;
use super::jobs::{Encoded, JobOutput, Jobs};
use super::{Opening, Pipeline};
use crate::base::Error;
use crate::base::text::Text;

/// A guess at the characters in a token. It is high, so that one try is mostly enough.
const CHARACTERS_PER_TOKEN: usize = 5;
/// Encoding so many characters costs no more than finding a cut.
const NOT_WORTH_A_CUT: usize = 256;

#[derive(Clone, Copy)]
pub enum Slot {
    Token(u32),
    /// The first text or the second.
    Side(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Strategy {
    LongestFirst,
    /// Only this side gives way.
    Only(usize),
}

#[derive(Clone, Copy)]
pub struct Truncation {
    pub strategy: Strategy,
    pub max_length: usize,
    pub left: bool,
}

#[derive(Clone, Copy)]
pub struct Padding {
    pub id: u32,
    /// Without this, that of the longest row.
    pub length: Option<usize>,
    pub multiple: usize,
    pub left: bool,
}

#[derive(Clone, Copy)]
pub enum Column {
    Ids,
    TypeIds,
    AttentionMask,
    SpecialMask,
}

pub struct PaddedBatch<'a> {
    /// The texts, and perhaps as many pairs.
    pub sides: &'a [Vec<Text<'a>>],
    /// Each slot with its type id. Each side has one.
    pub post_processor: &'a [(Slot, u32)],
    pub truncation: Option<Truncation>,
    pub padding: Padding,
    pub threads: usize,
}

impl PaddedBatch<'_> {
    pub fn rows(&self) -> usize {
        self.sides[0].len()
    }

    fn post_processor_tokens(&self) -> usize {
        self.post_processor.len() - self.sides.len()
    }

    /// About how many characters of a row will be encoded.
    fn cost(&self, row: usize) -> usize {
        let most = self
            .truncation
            .map_or(usize::MAX, |it| it.max_length.saturating_mul(CHARACTERS_PER_TOKEN));
        self.sides.iter().map(|side| side[row].len().min(most) + 1).sum()
    }

    /// Returns the ids that each text keeps, row by row.
    pub fn encode(&self, pipeline: &Pipeline, interrupted: Interrupted) -> Result<Encoded, Error> {
        let size: usize = (0..self.rows()).map(|row| self.cost(row)).sum();
        pipeline.model.prepare_for(size);
        let threads = if size < THREADS_FROM { 1 } else { self.threads };
        let (mut firsts, mut filled, full) = (vec![0], 0, job_size(size, threads));
        for row in 0..self.rows() {
            filled += self.cost(row);
            if filled >= full || row + 1 == self.rows() {
                firsts.push(row + 1);
                filled = 0;
            }
        }
        let jobs = Jobs {
            count: firsts.len() - 1,
            threads,
            rows: self.rows() * self.sides.len(),
            expected_ids: Some(size),
        };
        jobs.run(interrupted, |job, out, interrupted| {
            let mut partials = [Partial::default(), Partial::default()];
            let partials = &mut partials[..self.sides.len()];
            (firsts[job]..firsts[job + 1])
                .try_for_each(|row| self.encode_row(pipeline, row, partials, out, interrupted))
        })
    }

    fn encode_row(
        &self,
        pipeline: &Pipeline,
        row: usize,
        partials: &mut [Partial],
        out: &mut JobOutput,
        interrupted: Interrupted,
    ) -> Result<(), Error> {
        let Some(Truncation { strategy, max_length, left }) = self.truncation else {
            for side in self.sides {
                pipeline.encode_until(side[row], Opening::Start, &mut out.ids, interrupted)?;
                out.ends.push(out.ids.len());
            }
            return Ok(());
        };
        let room = max_length.checked_sub(self.post_processor_tokens()).ok_or(Error::DoesNotFit)?;
        for (partial, side) in partials.iter_mut().zip(self.sides) {
            partial.ids.clear();
            partial.unread = side[row].len();
        }
        // One id more than there is room for shows that a text is too long. But the longer of a
        // pair keeps an odd token, and then both are read until it is clear which that is.
        let mut wanted = room.saturating_add(1);
        loop {
            for (partial, side) in partials.iter_mut().zip(self.sides) {
                partial.read(pipeline, side[row], wanted, left, interrupted)?;
            }
            match &*partials {
                [a, b]
                    if strategy == Strategy::LongestFirst
                        && room % 2 == 1
                        && !is_order_known(a, b) =>
                {
                    wanted = wanted.saturating_mul(2);
                }
                _ => break,
            }
        }
        let lengths = [0, 1].map(|side| partials.get(side).map_or(0, |it| it.ids.len()));
        let sizes = sizes(lengths, strategy, room).ok_or(Error::DoesNotFit)?;
        for (Partial { ids, .. }, size) in partials.iter().zip(sizes) {
            out.ids.extend(if left { &ids[ids.len() - size..] } else { &ids[..size] });
            out.ends.push(out.ids.len());
        }
        Ok(())
    }

    /// The length of the padded rows.
    pub fn width(&self, encoded: &Encoded) -> Result<usize, Error> {
        let longest = (0..self.rows()).map(|row| self.length(encoded, row)).max().unwrap_or(0);
        let length = self.padding.length.unwrap_or(longest);
        let width = length.checked_next_multiple_of(self.padding.multiple);
        width.filter(|&width| longest <= width).ok_or(Error::DoesNotFit)
    }

    fn length(&self, encoded: &Encoded, row: usize) -> usize {
        let bound = |row| encoded.bounds[row * self.sides.len()] as usize;
        bound(row + 1) - bound(row) + self.post_processor_tokens()
    }

    /// Writes a column's rows into `out`, which is zeroed and has just the room for them.
    pub fn fill(&self, encoded: &Encoded, column: Column, width: usize, out: &mut [i64]) {
        for (row, out) in out.chunks_exact_mut(width.max(1)).enumerate() {
            let length = self.length(encoded, row);
            let (padding, mut rest) = if self.padding.left {
                out.split_at_mut(width - length)
            } else {
                let (tokens, padding) = out.split_at_mut(length);
                (padding, tokens)
            };
            match column {
                Column::Ids if self.padding.id != 0 => padding.fill(self.padding.id.into()),
                Column::SpecialMask => padding.fill(1),
                _ => {}
            }
            for (slot, type_id) in self.post_processor {
                let ids = match slot {
                    Slot::Token(id) => std::slice::from_ref(id),
                    Slot::Side(side) => {
                        let bounds = &encoded.bounds[row * self.sides.len() + side..];
                        &encoded.ids[bounds[0] as usize..bounds[1] as usize]
                    }
                };
                let cells = rest.split_off_mut(..ids.len()).expect("the row has this length");
                match column {
                    Column::Ids => {
                        cells.iter_mut().zip(ids).for_each(|(cell, &id)| *cell = id.into())
                    }
                    Column::TypeIds if *type_id != 0 => cells.fill((*type_id).into()),
                    Column::AttentionMask => cells.fill(1),
                    Column::SpecialMask if matches!(slot, Slot::Token(_)) => cells.fill(1),
                    _ => {}
                }
            }
        }
    }
}

/// The ids of one end of a text.
#[derive(Default)]
struct Partial {
    ids: Vec<u32>,
    /// How many characters at the other end are not encoded.
    unread: usize,
}

impl Partial {
    /// Encodes more of the text, until there are `wanted` ids or it is all read.
    fn read(
        &mut self,
        pipeline: &Pipeline,
        text: Text,
        wanted: usize,
        from_end: bool,
        interrupted: Interrupted,
    ) -> Result<(), Error> {
        while self.unread > 0 && self.ids.len() < wanted {
            // Each try at least doubles what is read, so text that gives few ids stays linear.
            let done = text.len() - self.unread;
            let size = (wanted - self.ids.len()).saturating_mul(CHARACTERS_PER_TOKEN).max(done);
            let is_worth_it = self.unread.saturating_sub(size) > NOT_WORTH_A_CUT;
            let cut_from = |from| if is_worth_it { pipeline.next_cut(text, from) } else { None };
            let part = if from_end {
                let cut =
                    cut_from(self.unread.saturating_sub(size.saturating_add(NOT_WORTH_A_CUT)));
                cut.filter(|&cut| cut < self.unread).unwrap_or(0)..self.unread
            } else {
                done..cut_from(done.saturating_add(size)).unwrap_or(text.len())
            };
            let known = self.ids.len();
            self.unread -= part.len();
            let opening = Opening::at(part.start);
            pipeline.encode_until(text.slice(part), opening, &mut self.ids, interrupted)?;
            if from_end {
                self.ids.rotate_left(known);
            }
        }
        Ok(())
    }
}

/// Whether reading on could not change if the first has more ids than the second.
fn is_order_known(first: &Partial, second: &Partial) -> bool {
    let shorter = if first.ids.len() > second.ids.len() { second } else { first };
    shorter.unread == 0
}

/// How many ids each text keeps. A single text has a second of length zero.
fn sizes(
    lengths @ [first, second]: [usize; 2],
    strategy: Strategy,
    room: usize,
) -> Option<[usize; 2]> {
    if first + second <= room {
        return Some(lengths);
    }
    match strategy {
        Strategy::LongestFirst => {
            let shorter = first.min(second).min(room / 2);
            Some(if first > second { [room - shorter, shorter] } else { [shorter, room - shorter] })
        }
        Strategy::Only(side) => {
            let mut sizes = lengths;
            sizes[side] = room.checked_sub(lengths[1 - side])?;
            // The text must keep a token, unless the post-processor fills the row.
            (sizes[side] > 0 || room == 0).then_some(sizes)
        }
    }
}
