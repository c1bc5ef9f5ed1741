//! Rewrites text before it is cut into pieces.

mod charmap;
mod fused;
mod nfc;
mod surroundings;
mod trace;

mod steps;

pub use self::charmap::CharMap;
use self::fused::Fused;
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

    /// Whether they are known to change no text that is ASCII.
    pub fn keep_ascii(&self) -> bool {
        self.0.iter().all(|pass| matches!(pass, Pass::Nfc))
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
