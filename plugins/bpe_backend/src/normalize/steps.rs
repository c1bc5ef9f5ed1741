//! What each normalizer does, one character at a time, and where its output comes from.
//!
//! Offsets are made this way. `fused` makes the same text faster.

use std::ops::Range;

use unicode_normalization_alignments::UnicodeNormalization;

use super::charmap::CharMap;
use crate::base::Error;
use crate::base::search::{Budget, Finder};
use crate::base::sets::{CharSet, LowerCase};

pub enum Normalizer {
    Local(Local),
    Replace(Finder, String),
    Strip { left: bool, right: bool },
    Prepend(String),
}

/// A step that treats most characters without regard to their neighbours.
pub enum Local {
    Form(Form),
    Map(CharMap),
    Lowercase(LowerCase),
    Drop(CharSet),
    /// Replaces each member with a space.
    Blank(CharSet),
    /// Puts a space on both sides of each member.
    SpaceOut(CharSet),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Nfc,
    Nfd,
    Nfkc,
    Nfkd,
}

/// Takes the output of a step, with the number of input characters that each part of it uses up.
///
/// A character comes from the first that it uses. If it uses none, it comes from the last one used.
pub trait Sink {
    fn emit(&mut self, character: char, used: usize);
    /// Passes input through.
    fn keep(&mut self, text: &str);
    /// Leaves input out.
    fn skip(&mut self, text: &str);
    /// Emits text that comes from the next character, and leaves that unused.
    fn insert(&mut self, text: &str);
    /// Leaves out so many characters that the character map has removed.
    fn absorb(&mut self, more: usize);
}

impl Sink for String {
    fn emit(&mut self, character: char, _: usize) {
        self.push(character);
    }

    fn keep(&mut self, text: &str) {
        self.push_str(text);
    }

    fn skip(&mut self, _: &str) {}

    fn insert(&mut self, text: &str) {
        self.push_str(text);
    }

    fn absorb(&mut self, _: usize) {}
}

/// A bit of an origin, which says that `Metaspace` takes the character for the first of the text.
///
/// `tokenizers` loses count of some characters that the character map removes, and its ids depend
/// on that. So this bit goes where `tokenizers` would put the origin 0, and the rest stays true.
pub const FIRST: u32 = 1 << 31;

/// Text, with the origin of each character.
pub struct Tracer<'a> {
    pub text: String,
    pub origins: Vec<u32>,
    /// The origins of the input.
    earlier: &'a [u32],
    used: usize,
    /// How many of those `tokenizers` has not counted.
    uncounted: usize,
    last_used_none: bool,
}

impl<'a> Tracer<'a> {
    pub fn new(earlier: &'a [u32]) -> Self {
        let (text, origins) =
            (String::with_capacity(earlier.len()), Vec::with_capacity(earlier.len()));
        Self { text, origins, earlier, used: 0, uncounted: 0, last_used_none: false }
    }

    #[inline]
    fn origin(&self, at: usize) -> u32 {
        self.earlier[at] & !FIRST | self.earlier[at - self.uncounted] & FIRST
    }
}

impl Sink for Tracer<'_> {
    #[inline]
    fn emit(&mut self, character: char, used: usize) {
        self.last_used_none = used == 0;
        self.text.push(character);
        self.origins.push(self.origin(self.used.saturating_sub(self.last_used_none.into())));
        self.used += used;
    }

    fn keep(&mut self, text: &str) {
        if self.uncounted > 0 {
            return text.chars().for_each(|character| self.emit(character, 1));
        }
        let count = text.chars().count();
        self.text.push_str(text);
        self.origins.extend_from_slice(&self.earlier[self.used..self.used + count]);
        self.used += count;
        self.last_used_none &= count == 0;
    }

    fn skip(&mut self, text: &str) {
        self.used += text.chars().count();
    }

    fn insert(&mut self, text: &str) {
        self.text.push_str(text);
        self.origins.extend(text.chars().map(|_| self.earlier[self.used]));
    }

    fn absorb(&mut self, more: usize) {
        match self.origins.last_mut() {
            None => self.uncounted += more,
            // `tokenizers` moves the end of an expansion onto the removed character.
            Some(last) if std::mem::take(&mut self.last_used_none) => {
                *last = *last & !FIRST | self.earlier[self.used - self.uncounted] & FIRST;
            }
            Some(_) => {}
        }
        self.used += more;
    }
}

impl Normalizer {
    /// A text `is_continued` if it follows a place where a longer one was cut.
    pub fn rewrite(
        &self,
        text: &str,
        is_continued: bool,
        out: &mut impl Sink,
    ) -> Result<(), Error> {
        match self {
            Self::Local(step) => step.rewrite(text, out)?,
            Self::Replace(finder, new) => replace(finder, new, text, out)?,
            &Self::Strip { left, right } => {
                let mut kept = text;
                if left && !is_continued {
                    kept = text.trim_start();
                    out.skip(&text[..text.len() - kept.len()]);
                }
                out.keep(if right { kept.trim_end() } else { kept });
            }
            Self::Prepend(prefix) => {
                if !text.is_empty() && !is_continued {
                    out.insert(prefix);
                }
                out.keep(text);
            }
        }
        Ok(())
    }
}

fn replace(finder: &Finder, new: &str, text: &str, out: &mut impl Sink) -> Result<(), Error> {
    let mut done = 0;
    finder.each(text, &mut Budget::new(text.len()), |found: Range<usize>| {
        out.keep(&text[done..found.start]);
        done = found.end;
        out.skip(&text[found]);
        new.chars().for_each(|character| out.emit(character, 0));
    })?;
    out.keep(&text[done..]);
    Ok(())
}

impl Local {
    pub fn rewrite(&self, text: &str, out: &mut impl Sink) -> Result<(), Error> {
        match self {
            Self::Form(form) => form.rewrite(text, out),
            Self::Map(map) => map.rewrite(text, out)?,
            Self::Lowercase(table) => {
                for (first, second) in text.chars().map(|character| table.of(character)) {
                    out.emit(first, 1);
                    if let Some(second) = second {
                        out.emit(second, 0);
                    }
                }
            }
            Self::Drop(members) => {
                for (at, character) in text.char_indices() {
                    if members.contains(character) {
                        out.skip(&text[at..at + character.len_utf8()]);
                    } else {
                        out.emit(character, 1);
                    }
                }
            }
            Self::Blank(members) => {
                for character in text.chars() {
                    out.emit(if members.contains(character) { ' ' } else { character }, 1);
                }
            }
            Self::SpaceOut(members) => {
                for character in text.chars() {
                    if members.contains(character) {
                        out.insert(" ");
                        out.emit(character, 1);
                        out.emit(' ', 0);
                    } else {
                        out.emit(character, 1);
                    }
                }
            }
        }
        Ok(())
    }
}

impl Form {
    pub(super) fn rewrite(self, text: &str, out: &mut impl Sink) {
        // The library says by how much the text grows with each character.
        let emit =
            |(character, growth): (char, isize)| out.emit(character, (1 - growth).max(0) as usize);
        match self {
            Self::Nfc => text.nfc().for_each(emit),
            Self::Nfd => text.nfd().for_each(emit),
            Self::Nfkc => text.nfkc().for_each(emit),
            Self::Nfkd => text.nfkd().for_each(emit),
        }
    }
}
