//! The bytes that a token's name decodes to. `DecodeRules` in `_components.py` states the rules.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::decode_cache::DecodeCache;
use crate::vocab::names;
use crate::vocab::tokens::Tokens;

/// Where a token stands in a list of ids.
#[derive(Clone, Copy, PartialEq)]
pub struct Position {
    pub is_first: bool,
    pub is_last: bool,
}

impl Position {
    pub const MIDDLE: Self = Self { is_first: false, is_last: false };
}

#[derive(Clone, Copy)]
pub enum Action {
    Replace,
    /// Removes `old` from the start of a name that has it, and puts `new` in front of any other.
    Join,
    Prepend,
}

pub struct Edit {
    pub action: Action,
    pub old: String,
    pub new: String,
    /// What a token's position must be, if it matters.
    pub is_first: Option<bool>,
    pub is_last: Option<bool>,
}

impl Edit {
    fn apply<'a>(&self, name: Cow<'a, str>, at: Position) -> Cow<'a, str> {
        if self.is_first == Some(!at.is_first) || self.is_last == Some(!at.is_last) {
            return name;
        }
        match (self.action, name.strip_prefix(&self.old)) {
            (Action::Replace, _) if !self.may_occur_in(&name) => name,
            (Action::Replace, _) => name.replace(&self.old, &self.new).into(),
            (Action::Join, Some(rest)) => rest.to_owned().into(),
            (Action::Join | Action::Prepend, _) => [&self.new, &*name].concat().into(),
        }
    }

    /// Names are short, and setting up a search takes longer than looking at each place.
    fn may_occur_in(&self, name: &str) -> bool {
        let (name, old) = (name.as_bytes(), self.old.as_bytes());
        let ends_agree = |place: &[u8]| place.first() == old.first() && place.last() == old.last();
        old.is_empty() || name.windows(old.len()).any(ends_agree)
    }
}

#[derive(Default)]
pub struct Speller {
    pub byte_names: bool,
    pub byte_fallback: bool,
    pub edits: Vec<Edit>,
    pub collapse_repeats: bool,
    pub strip: String,
    pub spares_added: bool,
    pub first_has_text: bool,
    /// For the middle of a text and for its start. Made at the first decoding, which many programs
    /// never come to.
    pub caches: OnceLock<[DecodeCache; 2]>,
}

impl Speller {
    /// Whether a token may decode otherwise at an end of the text.
    pub(super) fn minds_position(&self) -> bool {
        self.edits.iter().any(|edit| edit.is_first.is_some() || edit.is_last.is_some())
    }

    /// Appends the bytes of a token of the vocabulary.
    pub(super) fn spell_own(&self, name: &str, at: Position, out: &mut Vec<u8>) {
        if self.byte_names {
            names::read(name, out);
        } else {
            self.spell(name, at, out);
        }
    }

    /// Appends the bytes of an added token.
    pub(super) fn spell_added(&self, name: &str, at: Position, out: &mut Vec<u8>) {
        if self.spares_added {
            out.extend(name.as_bytes());
        } else {
            self.spell(name, at, out);
        }
    }

    /// Appends the bytes of a name that is plain text.
    fn spell(&self, name: &str, at: Position, out: &mut Vec<u8>) {
        let edited = self.edits.iter().fold(Cow::from(name), |name, edit| edit.apply(name, at));
        match names::fallback_byte(&edited) {
            Some(byte) if self.byte_fallback => out.push(byte),
            _ => out.extend(edited.as_bytes()),
        }
    }

    /// The cache for tokens at a position, unless the end of the text changes them.
    pub(super) fn cache(&self, tokens: Tokens, at: Position) -> Option<&DecodeCache> {
        if at.is_last && self.edits.iter().any(|edit| edit.is_last.is_some()) {
            return None;
        }
        let caches = self.caches.get_or_init(|| [(); 2].map(|()| DecodeCache::new(tokens)));
        Some(&caches[usize::from(at.is_first)])
    }
}
