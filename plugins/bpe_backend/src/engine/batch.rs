//! Encodes many texts, and the parts of long ones, on several threads.

use std::ops::Range;

use super::interrupt::Interrupted;
use super::jobs::{Encoded, JobOutput, Jobs};
use super::{Opening, Pipeline};
use crate::base::Error;
use crate::base::text::Text;

/// The characters in a job: few enough to balance the threads and stay in the CPU's caches.
const JOB_SIZES: Range<usize> = 1 << 14..1 << 16;
/// Less text takes no longer than starting a thread.
pub const THREADS_FROM: usize = 1 << 17;

pub struct Batch<'a> {
    pub texts: &'a [Text<'a>],
    /// A bit for each text, which is clear for a null. A null is empty, and gets no ids at all.
    pub validity: Option<&'a [u8]>,
    /// The ids around each text's own.
    pub prefix: &'a [u32],
    pub suffix: &'a [u32],
    /// Without this, only the bounds are kept.
    pub keep_ids: bool,
    pub threads: usize,
}

/// A place in the batch: the number of a text, and of a character in it.
pub type Place = (usize, usize);

impl Batch<'_> {
    /// Encodes the batch. The calling thread works too, and asks `interrupted` now and then.
    pub fn run(&self, pipeline: &Pipeline, interrupted: Interrupted) -> Result<Encoded, Error> {
        let (size, bytes) = (self.texts.iter())
            .fold((0, 0), |(size, bytes), text| (size + text.len(), bytes + text.bytes()));
        pipeline.model.prepare_for(size);
        let places = plan(pipeline, self.texts, job_size(size, self.threads));
        // A text may also get a token for a space that is put in front of it.
        let extra_ids = self.texts.len() * (self.prefix.len() + self.suffix.len() + 1);
        let jobs = Jobs {
            count: places.len() - 1,
            threads: self.threads,
            rows: self.texts.len(),
            expected_ids: self.keep_ids.then_some(bytes + extra_ids),
        };
        jobs.run(interrupted, |job, out, interrupted| {
            self.encode(pipeline, places[job], places[job + 1], out, interrupted)
        })
    }

    fn encode(
        &self,
        pipeline: &Pipeline,
        from: Place,
        to: Place,
        out: &mut JobOutput,
        interrupted: Interrupted,
    ) -> Result<(), Error> {
        // Only the first text and the last may be parts, and those are long.
        let (mut number, last) = (from.0, to.0 + usize::from(to.1 > 0));
        while number < last {
            let is_short =
                |&row: &usize| !self.is_null(row) && pipeline.is_short_row(self.texts[row]);
            let short_rows = (number..to.0).take_while(is_short).count();
            if short_rows > 1 {
                pipeline.encode_short_rows(&self.texts[number..number + short_rows], self, out)?;
                number += short_rows;
                continue;
            }
            if !self.is_null(number) {
                let text = self.texts[number];
                let start = if number == from.0 { from.1 } else { 0 };
                let end = if number == to.0 { to.1 } else { text.len() };
                if start == 0 {
                    out.ids.extend(self.prefix);
                }
                let part = text.slice(start..end);
                self.texts.get(number + 1).inspect(|next| next.prefetch());
                pipeline.encode_until(part, Opening::at(start), &mut out.ids, interrupted)?;
                if number < to.0 {
                    out.ids.extend(self.suffix);
                }
            }
            if number < to.0 {
                out.ends.push(out.ids.len());
            }
            number += 1;
        }
        Ok(())
    }

    fn is_null(&self, row: usize) -> bool {
        self.validity.is_some_and(|bits| bits[row / 8] >> (row % 8) & 1 == 0)
    }
}

pub(super) fn job_size(characters: usize, threads: usize) -> usize {
    (characters / threads.max(1) / 8).clamp(JOB_SIZES.start, JOB_SIZES.end)
}

/// The start of each job, and the end of the last.
pub fn plan(pipeline: &Pipeline, texts: &[Text], job_size: usize) -> Vec<Place> {
    let (mut places, mut filled) = (vec![(0, 0)], 0);
    for (number, &text) in texts.iter().enumerate() {
        let mut at = 0;
        while text.len() - at > 2 * job_size
            && let Some(cut) = pipeline.next_cut(text, at + job_size)
        {
            places.push((number, cut));
            (at, filled) = (cut, 0);
        }
        filled += text.len() - at + 1;
        if filled >= job_size || number + 1 == texts.len() {
            places.push((number + 1, 0));
            filled = 0;
        }
    }
    places
}
