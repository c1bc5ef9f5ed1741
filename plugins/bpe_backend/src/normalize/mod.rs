//! Rewrites text before it is cut into pieces.

mod charmap;
mod fused;
mod nfc;
mod surroundings;

mod steps;

pub use self::charmap::CharMap;
use self::fused::Fused;
use self::steps::Tracer;
pub use self::steps::{FIRST, Form, Local, Normalizer};
pub use self::surroundings::Surroundings;
use crate::base::Error;
use crate::base::cpu::Vector;
use crate::base::search::Finder;
use crate::base::strings::Mark;

/// One reading of the text, by one or more steps.
enum Pass {
    /// NFC alone, which copies nothing if the text is in that form already.
    Nfc,
    Fused(Fused),
    /// Replaces each space with a mark. The step says the same.
    Spaces(Mark, Normalizer),
    Other(Normalizer),
}

/// A tokenizer's normalizers, in order.
pub struct Normalizers(Vec<Pass>);

/// Working memory. One value is reused for many texts.
#[derive(Default)]
pub struct Buffers {
    current: String,
    next: String,
    spare: [String; 2],
}

impl Normalizers {
    pub fn new(steps: Vec<Normalizer>) -> Self {
        let (mut passes, mut group) = (Vec::new(), Vec::<Local>::new());
        for step in steps {
            match step {
                Normalizer::Local(step) => {
                    if step.looks_at_neighbours() && group.iter().any(Local::looks_at_neighbours) {
                        passes.extend(Pass::of_group(&mut group));
                    }
                    group.push(step);
                }
                other => {
                    passes.extend(Pass::of_group(&mut group));
                    passes.push(Pass::of_step(other));
                }
            }
        }
        passes.extend(Pass::of_group(&mut group));
        Self(passes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_regex(&self) -> bool {
        self.0.iter().any(
            |pass| matches!(pass, Pass::Other(Normalizer::Replace(finder, _)) if finder.is_regex()),
        )
    }

    /// Returns the normalised text. It `is_continued` if it follows a cut that `normalize_around` allowed.
    #[inline]
    pub fn apply<'a>(
        &self,
        vector: impl Vector,
        text: &'a str,
        is_continued: bool,
        Buffers { current, next, spare }: &'a mut Buffers,
    ) -> Result<&'a str, Error> {
        let mut is_changed = false;
        for pass in &self.0 {
            let input = if is_changed { current.as_str() } else { text };
            next.clear();
            match pass {
                Pass::Nfc => {
                    if !nfc::rewrite(vector, input, next) {
                        continue;
                    }
                }
                Pass::Fused(fused) => fused.rewrite(vector, input, next, spare)?,
                Pass::Spaces(mark, _) => vector.run(
                    #[inline(always)]
                    || mark.replace_spaces(vector, input, 0..input.len(), next, |_| {}),
                ),
                Pass::Other(step) => step.rewrite(input, is_continued, next)?,
            }
            std::mem::swap(current, next);
            is_changed = true;
        }
        Ok(if is_changed { current } else { text })
    }

    /// Returns the normalised text, and the origin of each of its bytes: the number of a character
    /// of `text`, counted from `first`, and perhaps the bit `FIRST`.
    pub fn trace(
        &self,
        vector: impl Vector,
        text: &str,
        first: u32,
    ) -> Result<(String, Vec<u32>), Error> {
        let count = text.chars().count();
        if first as usize + count >= FIRST as usize {
            return Err(Error::TooLong);
        }
        let mut origins: Vec<u32> = (first..).take(count).collect();
        if let Some(origin @ 0) = origins.first_mut() {
            *origin = FIRST;
        }
        let mut traced = Traced { text: text.into(), origins };
        for pass in &self.0 {
            match pass {
                Pass::Nfc if !nfc::rewrite(vector, &traced.text, &mut String::new()) => {}
                Pass::Nfc => traced.rewrite_locally(&Local::Form(Form::Nfc))?,
                Pass::Fused(fused) => {
                    fused.steps.iter().try_for_each(|step| traced.rewrite_locally(step))?
                }
                Pass::Spaces(_, step) | Pass::Other(step) => {
                    let mut out = Tracer::new(&traced.origins);
                    step.rewrite(&traced.text, false, &mut out)?;
                    traced = Traced { text: out.text, origins: out.origins };
                }
            }
        }
        Ok(traced.by_byte())
    }
}

impl Pass {
    /// Takes all steps out of `group`.
    fn of_group(group: &mut Vec<Local>) -> Option<Self> {
        let steps = std::mem::take(group);
        match steps[..] {
            [] => None,
            [Local::Form(Form::Nfc)] => Some(Self::Nfc),
            _ => Some(Self::Fused(Fused::new(steps))),
        }
    }

    fn of_step(step: Normalizer) -> Self {
        if let Normalizer::Replace(Finder::Literal(old, _), new) = &step
            && old == " "
            && let Ok(mark) = new.parse()
        {
            return Self::Spaces(Mark::new(mark), step);
        }
        Self::Other(step)
    }
}

/// Text, with the origin of each character.
struct Traced {
    text: String,
    origins: Vec<u32>,
}

impl Traced {
    fn rewrite_locally(&mut self, step: &Local) -> Result<(), Error> {
        if matches!(step, Local::Form(_)) && self.text.is_ascii() {
            return Ok(());
        }
        let mut out = Tracer::new(&self.origins);
        step.rewrite(&self.text, &mut out)?;
        *self = Self { text: out.text, origins: out.origins };
        Ok(())
    }

    fn by_byte(self) -> (String, Vec<u32>) {
        if self.text.is_ascii() {
            return (self.text, self.origins);
        }
        let mut origins = Vec::with_capacity(self.text.len());
        for (character, origin) in self.text.chars().zip(self.origins) {
            origins.extend(std::iter::repeat_n(origin, character.len_utf8()));
        }
        (self.text, origins)
    }
}
