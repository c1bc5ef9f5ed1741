//! Encodes a text in a random one of its many ways. `docs/sampling.md` has the distributions.
//!
//! Each text has its own `Draws`, and each piece of it a part of those. A text is never cut up for
//! threads, so a sample does not depend on their number.

mod draws;
mod dropout;
mod unigram;

use std::ops::Range;
use std::sync::Arc;

pub use self::draws::Draws;
pub use self::dropout::ByteMerges;
use self::dropout::Dropout;
use self::unigram::Lattice;
use crate::base::Error;
use crate::base::text::Text;
use crate::engine::interrupt::{HUGE_TEXT, Interrupted};
use crate::engine::jobs::{Encoded, Jobs};
use crate::engine::spans::{Spans, covered};
use crate::engine::{Part, Pipeline};
use crate::models::sentencepiece::merge::{Symbol, Verdict};
use crate::models::sentencepiece::{self, Normalized, SentencePiece, UNKNOWN};
use crate::models::unigram::Unigram;
use crate::models::{self, Algorithm};
use crate::split::Segment;

/// The characters in a job of a batch.
const JOB_SIZE: usize = 1 << 13;

/// How to sample.
#[derive(Clone)]
pub struct Method {
    /// BPE's dropout, or Unigram's alpha.
    pub strength: f64,
    /// A byte-level BPE needs these.
    pub byte_merges: Option<Arc<ByteMerges>>,
}

pub struct Sampler<'a> {
    pub pipeline: &'a Pipeline,
    pub method: &'a Method,
}

/// Working memory.
#[derive(Default)]
pub struct Memory {
    dropout: Dropout,
    lattice: Lattice,
    viterbi: models::unigram::Lattice,
    best: Vec<(u32, Range<usize>)>,
}

/// The draws of a text, which its pieces take in turn.
struct Turns(Draws, u64);

impl Turns {
    fn next(&mut self) -> Draws {
        self.1 += 1;
        self.0.part(self.1 - 1)
    }
}

impl Sampler<'_> {
    /// Appends the ids of a sample.
    pub fn encode(
        &self,
        text: Text,
        draws: Draws,
        memory: &mut Memory,
        out: &mut Vec<u32>,
    ) -> Result<(), Error> {
        let mut turns = Turns(draws, 0);
        self.pipeline.for_each_part(text, false, |part, _| {
            match (part, &self.pipeline.model.algorithm) {
                (Part::Added(id), _) => {
                    out.push(id);
                    Ok(())
                }
                (Part::Pieces(segment), Algorithm::SentencePiece(model)) => {
                    model.encode_by(segment, out, self.search(model, turns.next(), memory))
                }
                (Part::Pieces(segment), _) => {
                    self.sample_pieces(segment, &mut turns, memory, |id, _, _| out.push(id))
                }
            }
        })
    }

    /// The same sample as `encode` gives, with offsets and words.
    pub fn encode_spans(&self, text: Text, draws: Draws) -> Result<Spans, Error> {
        let (mut spans, mut words) = (Spans::default(), 0);
        let (mut turns, memory) = (Turns(draws, 0), &mut Memory::default());
        self.pipeline.for_each_part(text, true, |part, offsets| {
            let segment = match part {
                Part::Added(id) => {
                    spans.push(id, offsets, words);
                    words += 1;
                    return Ok(());
                }
                Part::Pieces(segment) => segment,
            };
            let visit =
                |id, word, bytes| spans.push(id, covered(segment.origins(), bytes), words + word);
            words += if let Algorithm::SentencePiece(model) = &self.pipeline.model.algorithm {
                model.locate_by(segment, visit, self.search(model, turns.next(), memory))?
            } else {
                self.sample_pieces(segment, &mut turns, memory, visit)?;
                segment.pieces().ends.len()
            };
            Ok(())
        })?;
        Ok(spans)
    }

    /// Samples each text between `prefix` and `suffix`. `draws_of` takes a text's number.
    pub fn encode_batch(
        &self,
        texts: &[Text],
        draws_of: impl Fn(usize) -> Draws + Sync,
        (prefix, suffix): (&[u32], &[u32]),
        threads: usize,
        interrupted: Interrupted,
    ) -> Result<Encoded, Error> {
        let (mut firsts, mut filled) = (vec![0], 0);
        for (text, after) in texts.iter().zip(1..) {
            filled += text.len() + 1;
            if filled >= JOB_SIZE || after == texts.len() {
                firsts.push(after);
                filled = 0;
            }
        }
        let expected_ids = Some(texts.iter().map(|text| text.bytes()).sum());
        let jobs = Jobs { count: firsts.len() - 1, threads, rows: texts.len(), expected_ids };
        jobs.run(interrupted, |job, out, interrupted| {
            let mut memory = Memory::default();
            (firsts[job]..firsts[job + 1]).try_for_each(|number| {
                let (text, draws) = (texts[number], draws_of(number));
                out.ids.extend(prefix);
                if text.len() < HUGE_TEXT {
                    self.encode(text, draws, &mut memory, &mut out.ids)?;
                } else {
                    out.ids.extend(self.on_another_thread(
                        text,
                        interrupted,
                        move |sampler, text| {
                            let mut ids = Vec::new();
                            sampler
                                .encode(text, draws, &mut Memory::default(), &mut ids)
                                .map(|()| ids)
                        },
                    )?);
                }
                out.ids.extend(suffix);
                out.ends.push(out.ids.len());
                Ok(())
            })
        })
    }

    /// Lets Ctrl-C through while a huge text is sampled.
    pub fn on_another_thread<T: Send + 'static>(
        &self,
        text: Text,
        interrupted: Interrupted,
        work: impl FnOnce(Sampler, Text) -> Result<T, Error> + Clone + Send + 'static,
    ) -> Result<T, Error> {
        let method = self.method.clone();
        self.pipeline.on_another_thread(text, interrupted, move |pipeline, text| {
            work(Sampler { pipeline, method: &method }, text)
        })
    }

    /// Visits each token of a segment with the number of its piece, and its place in the segment.
    fn sample_pieces(
        &self,
        segment: &Segment,
        turns: &mut Turns,
        memory: &mut Memory,
        mut visit: impl FnMut(u32, usize, Range<usize>),
    ) -> Result<(), Error> {
        let (compiled, text) = (&*self.pipeline.model.compiled, segment.padded());
        for (number, piece) in segment.pieces().iter().enumerate() {
            let (start, chance) = (piece.start, (self.method.strength, turns.next()));
            let mut visit =
                |id, place: Range<usize>| visit(id, number, start + place.start..start + place.end);
            let bytes = &text.as_bytes()[piece.clone()];
            let symbols = match (&self.pipeline.model.algorithm, &self.method.byte_merges) {
                (Algorithm::Unigram(model), _) => {
                    self.sample_unigram(model, &text[piece], chance, memory, visit)?;
                    continue;
                }
                (Algorithm::ByteBpe, Some(merges)) => {
                    memory.dropout.of_bytes((compiled.tokens(), merges), bytes, chance)
                }
                (Algorithm::ByteNameBpe(model), _) => {
                    memory.dropout.of_byte_names((compiled, model), bytes, chance)?
                }
                (Algorithm::CharacterBpe(model), _) => {
                    memory.dropout.of_characters((compiled, model), &text[piece], chance)?
                }
                _ => unreachable!("no sampler is made for this model"),
            };
            for &Symbol { id, start, end } in symbols {
                visit(id, start as usize..end as usize);
            }
        }
        Ok(())
    }

    /// Keeps the unknown text of the best encoding, and samples what lies between, so that every
    /// sample decodes alike.
    fn sample_unigram(
        &self,
        model: &Unigram,
        piece: &str,
        chance: (f64, Draws),
        Memory { lattice, viterbi, best, .. }: &mut Memory,
        mut visit: impl FnMut(u32, Range<usize>),
    ) -> Result<(), Error> {
        let compiled = &*self.pipeline.model.compiled;
        best.clear();
        model.encode(compiled, piece, viterbi, |id, place| best.push((id, place)))?;
        let is_known = |(id, place): &(u32, Range<usize>)| {
            model.spells(compiled, *id, &piece.as_bytes()[place.clone()])
        };
        for run in best.chunk_by(|left, right| is_known(left) && is_known(right)) {
            if !is_known(&run[0]) {
                visit(run[0].0, run[0].1.clone());
                continue;
            }
            lattice.sample(
                (piece.as_bytes(), run[0].1.start..run[run.len() - 1].1.end),
                chance,
                |text, offers| {
                    model
                        .for_each_token(compiled, text, |len, id, score| offers.add(len, id, score))
                },
                &mut visit,
            );
        }
        Ok(())
    }

    /// The search that samples a SentencePiece model, for which a whole segment is one piece.
    fn search(
        &self,
        model: &SentencePiece,
        draws: Draws,
        Memory { lattice, .. }: &mut Memory,
    ) -> impl sentencepiece::Search {
        move |text: Normalized, memory: &mut sentencepiece::Memory, out: &mut Vec<u32>| {
            if !model.is_unigram {
                // The library gives each merge one chance, where the paper gives it one a step.
                let judge = |Symbol { start, end, .. }| {
                    let draw = draws.uniform(u64::from(start) << 32 | u64::from(end));
                    if draw < self.method.strength { Verdict::Forget } else { Verdict::Merge }
                };
                return model.merge_some(text, memory, judge, out);
            }
            // As in `sample_unigram`, unknown text stays as the best encoding has it.
            let (mut best, mut start) = (Vec::new(), 0);
            model.find_best(text, memory, &mut best);
            for run in best.chunk_by(|left, right| left | right < UNKNOWN) {
                let end = start + run.iter().map(|&found| model.len_of(found)).sum::<usize>();
                if run[0] >= UNKNOWN {
                    out.push(run[0]);
                } else {
                    lattice.sample(
                        (text.text, start..end),
                        (self.method.strength, draws),
                        |text, offers| {
                            model.for_each_piece(text, |len, id, score| {
                                offers.add(len, id, score.into())
                            });
                        },
                        |id, _| out.push(id),
                    );
                }
                start = end;
            }
        }
    }
}
