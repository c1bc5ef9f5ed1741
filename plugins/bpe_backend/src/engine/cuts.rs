//! Finds places where a text can be cut, so that its parts encode to the same ids as the whole.
//!
//! That lets threads share a long text, keeps memory flat, and lets truncation stop early. A likely
//! place is followed through the pipeline, and each stage says whether it may act across it.

use std::ops::Range;

use foldhash::HashSet;

use super::Pipeline;
use super::added::Matcher;
use crate::base::text::{Text, character_start};
use crate::base::unicode::{CLASSES, SPACE, SYMBOL};
use crate::models::Algorithm;
use crate::normalize::Surroundings;
use crate::split::{AtPlace, ends_word};

/// So many characters on each side of a place are looked at.
const REACH: usize = 8;
/// One place is tried in so many characters, because trying takes as long as encoding them.
const STRIDE: usize = 256;
/// Stands for every character.
const ANY: u32 = u32::MAX;

/// What keeps cuts away from added tokens.
pub struct TokenGuard {
    /// The most bytes in a token that is found before normalisation.
    longest_raw: usize,
    /// The pairs of normalised characters between which one of the other tokens forbids a cut.
    joined: HashSet<(u32, u32)>,
}

/// Only places before such a character are recorded, since a long list of tokens has few of those.
fn is_separator(code: u32) -> bool {
    CLASSES.of(code) & (SPACE | SYMBOL) != 0
}

impl TokenGuard {
    pub fn new(raw: &Matcher, normalized: &Matcher) -> Self {
        let mut joined = HashSet::default();
        for (spelling, rules) in normalized.tokens() {
            let mut codes = spelling.chars().map(u32::from);
            let Some(mut before) = codes.next() else { continue };
            if rules.single_word {
                joined.insert((ANY, before));
            }
            for after in codes {
                if is_separator(after) {
                    joined.insert((before, after));
                }
                before = after;
            }
            if rules.single_word || rules.rstrip {
                joined.insert((before, ANY));
            }
        }
        let longest_raw = raw.tokens().map(|token| token.0.len()).max().unwrap_or(0);
        Self { longest_raw, joined }
    }

    fn allows(&self, before: char, after: char) -> bool {
        let pairs = [(before.into(), after.into()), (before.into(), ANY), (ANY, after.into())];
        !before.is_whitespace()
            && is_separator(after.into())
            && !pairs.iter().any(|pair| self.joined.contains(pair))
    }
}

impl Pipeline {
    /// A place from `from`, which is not zero, where `text` can be cut: one of the first such.
    pub fn next_cut(&self, text: Text, from: usize) -> Option<usize> {
        // SentencePiece's own normalizer and its running sum both reach across any place.
        if self.components.has_regex || matches!(self.model.algorithm, Algorithm::SentencePiece(_))
        {
            return None;
        }
        let last = text.len().saturating_sub(1);
        let mut start = from.max(REACH);
        while start < last {
            let at = likeliest(text, start..last.min(start + STRIDE));
            if self.can_cut(text, at) {
                return Some(at);
            }
            // The tries thin out, so that a text with no cut is given up soon.
            start += STRIDE + (start - from) / 64;
        }
        None
    }

    pub fn can_cut(&self, text: Text, at: usize) -> bool {
        let normalized = self
            .surroundings(text, at)
            .and_then(|around| self.components.normalizers.normalize_around(around));
        let Some(Surroundings { left, right }) = normalized else { return false };
        let (Some(mut before), Some(mut after)) = (left.chars().next_back(), right.chars().next())
        else {
            return false;
        };
        if !self.added.normalized.is_empty() && !self.added.guard.allows(before, after) {
            return false;
        }
        if self.components.prefix_space && after != ' ' {
            return false;
        }
        for step in &self.components.pre_tokenizers {
            match step.at_place(before, after) {
                AtPlace::Cuts => return true,
                AtPlace::Passes(left, right) => (before, after) = (left, right),
                AtPlace::Unknown => return false,
            }
        }
        self.model.mergeable_kinds().is_some_and(|kinds| !kinds.may_join(before, after))
    }

    /// The text around a place, if it all belongs to one segment between the raw added tokens.
    fn surroundings(&self, text: Text, at: usize) -> Option<Surroundings> {
        let reach = REACH + self.added.guard.longest_raw;
        if let Text::Utf8(bytes) = text {
            let (codes, middle) = decode_around(bytes, at, reach)?;
            return self.surroundings(Text::Full(&codes), middle);
        }
        let near = at.saturating_sub(REACH)..text.len().min(at + REACH);
        let far = at.saturating_sub(reach)..text.len().min(at + reach);
        let (mut wide, mut ends) = (String::with_capacity(4 * far.len()), [0; 4]);
        let parts = [far.start..near.start, near.start..at, at..near.end, near.end..far.end];
        for (part, end) in parts.into_iter().zip(&mut ends) {
            for place in part {
                wide.push(char::from_u32(text.code(place))?);
            }
            *end = wide.len();
        }
        let [start, middle, end, _] = ends;
        if self.added.raw.touches(&wide, start..end) {
            return None;
        }
        // A token further off may take the whitespace at the far ends.
        Some(Surroundings {
            left: wide[start..middle].trim_start().into(),
            right: wide[middle..end].trim_end().into(),
        })
    }
}

/// At least `reach` code points on each side of a byte, as far as the text goes, and how many of
/// them come before it. None if the byte does not start a character.
fn decode_around(bytes: &[u8], at: usize, reach: usize) -> Option<(Vec<u32>, usize)> {
    let start = character_start(bytes, at.saturating_sub(4 * reach));
    let end = character_start(bytes, bytes.len().min(at + 4 * reach));
    let left = str::from_utf8(&bytes[start..at]).ok()?;
    let right = str::from_utf8(bytes.get(at..end)?).ok()?;
    let codes = left.chars().chain(right.chars()).map(u32::from).collect();
    Some((codes, left.chars().count()))
}

/// The best of some places: before a space that follows a word, or else at the end of any word.
fn likeliest(text: Text, places: Range<usize>) -> usize {
    let word_ends = places.clone().filter(|&at| ends_word(text.code(at - 1), text.code(at)));
    let before_space = word_ends.clone().find(|&at| text.code(at) == u32::from(' '));
    before_space.or_else(|| word_ends.clone().next()).unwrap_or(match text {
        Text::Utf8(bytes) => {
            (places.clone()).find(|&at| character_start(bytes, at) == at).unwrap_or(places.start)
        }
        _ => places.start,
    })
}
