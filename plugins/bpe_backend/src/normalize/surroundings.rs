//! Decides whether the normalizers let a text be cut at a place, and its parts be rewritten apart.

use super::{Normalizer, Normalizers, Pass};
use crate::base::search::Finder;
use crate::base::unicode::{CLASSES, NFC_ACTIVE};

/// What is known of the text on both sides of a place: the end of one and the start of the other.
pub struct Surroundings {
    pub left: String,
    pub right: String,
}

impl Normalizers {
    /// Returns the surroundings of the same place in the normalised text, neither of them empty, or
    /// None if some step may act across the place.
    ///
    /// What a step makes of the far ends may depend on text that is not known, so they are given up.
    pub fn normalize_around(&self, mut around: Surroundings) -> Option<Surroundings> {
        for pass in &self.0 {
            around = match pass {
                Pass::Nfc => around.solo_part(|character| !CLASSES.has(character, NFC_ACTIVE)),
                Pass::Fused(fused) => {
                    around.solo_part(|character| fused.is_solo(character)).map(|text| {
                        let mut out = String::new();
                        for character in text.chars() {
                            fused.push_solo(character, &mut out);
                        }
                        Some(out)
                    })?
                }
                Pass::Spaces(_, step) | Pass::Other(step) => around.through(step)?,
            };
            if around.left.is_empty() || around.right.is_empty() {
                return None;
            }
        }
        Some(around)
    }
}

impl Surroundings {
    fn map(self, rewrite: impl Fn(&str) -> Option<String>) -> Option<Self> {
        Some(Self { left: rewrite(&self.left)?, right: rewrite(&self.right)? })
    }

    /// Keeps the solo characters next to the place that have a solo one beyond them.
    fn solo_part(self, is_solo: impl Fn(char) -> bool + Copy) -> Self {
        let mut left = self.left[self.left.trim_end_matches(is_solo).len()..].chars();
        let unsure = self.right.trim_start_matches(is_solo).len();
        let mut right = self.right[..self.right.len() - unsure].chars();
        left.next();
        right.next_back();
        Self { left: left.as_str().into(), right: right.as_str().into() }
    }

    fn through(self, step: &Normalizer) -> Option<Self> {
        match step {
            Normalizer::Replace(finder, _) => self.between_matches(finder)?.map(|text| {
                let mut out = String::new();
                step.rewrite(text, false, &mut out).ok()?;
                Some(out)
            }),
            // The left part must not lose its end, and the right part goes on as it is.
            Normalizer::Strip { .. } if self.left.ends_with(char::is_whitespace) => None,
            Normalizer::Strip { .. } => Some(Self {
                left: self.left.trim_start().into(),
                right: self.right.trim_end().into(),
            }),
            Normalizer::Prepend(_) => Some(self),
            Normalizer::Local(_) => None,
        }
    }

    /// Keeps a part that no match runs into or out of, if none runs across the place.
    fn between_matches(self, finder: &Finder) -> Option<Self> {
        if matches!(finder, Finder::Literal(text, _) if text.chars().count() == 1) {
            return Some(self);
        }
        let may_read = |character| finder.may_read(character);
        if self.left.ends_with(may_read) && self.right.starts_with(may_read) {
            return None;
        }
        let left = self.left.trim_start_matches(may_read).into();
        Some(Self { left, right: self.right.trim_end_matches(may_read).into() })
    }
}
