//! SentencePiece's normalizer: the character map, extra spaces, the dummy prefix, and `▁`.

use super::{MARK, PieceType, Pieces};
use crate::base::Error;
use crate::base::unicode::char_len;
use crate::normalize::CharMap;

/// Which segments get a space of their own. The same names are in `_components.py`.
#[derive(Clone, Copy, PartialEq)]
pub enum DummyPrefix {
    Always,
    /// The one that starts the text, and as `Continued` the others.
    First,
    /// Only one that starts with whitespace, which trimming would otherwise lose.
    Continued,
    Never,
}

pub struct NormalizerOptions {
    pub map: Option<CharMap>,
    pub dummy_prefix: DummyPrefix,
    pub trims_spaces: bool,
    /// The dummy space goes after the text, and not before it.
    pub space_ends_words: bool,
}

pub(super) struct Normalizer {
    pub options: NormalizerOptions,
    /// For each byte, the lowest next byte with which it may start a rule, or else 256.
    rules_from: [u16; 256],
}

impl Normalizer {
    pub fn new(options: NormalizerOptions, pieces: &Pieces) -> Self {
        let mut rules_from = [256; 256];
        if let Some(map) = &options.map {
            rules_from = std::array::from_fn(|byte| map.lowest_second_byte(byte as u8));
            // No rule starts inside a character.
            rules_from[0x80..0xC0].fill(256);
        }
        let tokens = pieces.compiled.tokens();
        for id in (0..tokens.size()).filter(|&id| pieces.types[id] == PieceType::UserDefined) {
            if let [first, second, ..] = *tokens.at(id) {
                let lowest = &mut rules_from[usize::from(first)];
                *lowest = u16::min(*lowest, second.into());
            }
        }
        Self { options, rules_from }
    }

    /// Writes the normalised text to `out`. A segment `opens` the caller's text or follows a token.
    pub fn rewrite(
        &self,
        pieces: &Pieces,
        text: &str,
        opens: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        self.run::<false>(pieces, text, opens, out, &mut Vec::new())
    }

    /// As `rewrite`. Returns the place in `text` of each byte of `out`, and then that of its end.
    pub fn trace(
        &self,
        pieces: &Pieces,
        text: &str,
        opens: bool,
        out: &mut Vec<u8>,
    ) -> Result<Vec<u32>, Error> {
        let mut origins = Vec::with_capacity(2 * text.len());
        self.run::<true>(pieces, text, opens, out, &mut origins)?;
        Ok(origins)
    }

    fn adds_space(&self, text: &str, opens: bool) -> bool {
        match self.options.dummy_prefix {
            DummyPrefix::Always => true,
            DummyPrefix::Never => false,
            DummyPrefix::First if opens => true,
            _ => self.options.trims_spaces && text.starts_with(is_space),
        }
    }

    fn run<const TRACES: bool>(
        &self,
        pieces: &Pieces,
        text: &str,
        opens: bool,
        out: &mut Vec<u8>,
        origins: &mut Vec<u32>,
    ) -> Result<(), Error> {
        let NormalizerOptions { trims_spaces, space_ends_words, .. } = self.options;
        let (adds_space, text) = (self.adds_space(text, opens), text.as_bytes());
        let mut at = 0;
        out.clear();
        while trims_spaces
            && at < text.len()
            && let (b" ", len) = self.rule_at(pieces, &text[at..])?
        {
            at += len;
        }
        if at == text.len() {
            return Ok(());
        }
        if adds_space && !space_ends_words {
            out.extend(MARK);
        }

        let mut drops_space = trims_spaces;
        while at < text.len() {
            if !TRACES {
                at = self.copy_plain(pieces, text, at, &mut drops_space, out);
                if at == text.len() {
                    break;
                }
            }
            let (mut new, len) = self.rule_at(pieces, &text[at..])?;
            while drops_space && let [b' ', rest @ ..] = new {
                new = rest;
            }
            for &byte in new {
                if byte == b' ' {
                    out.extend(MARK)
                } else {
                    out.push(byte)
                }
                drops_space = trims_spaces && byte == b' ';
            }
            if TRACES {
                origins.resize(out.len(), at as u32);
            }
            at += len;
        }

        while trims_spaces && out.ends_with(MARK) {
            out.truncate(out.len() - MARK.len());
        }
        if adds_space && space_ends_words {
            out.extend(MARK);
        }
        if TRACES {
            // The text ends where the spaces that were trimmed begin.
            let kept = out.len() - usize::from(adds_space && space_ends_words) * MARK.len();
            let end = origins.get(kept).copied().unwrap_or(at as u32);
            origins.truncate(kept);
            origins.resize(out.len() + 1, end);
        }
        Ok(())
    }

    /// Copies bytes from `at` for as long as no rule starts at them, and returns where it got to.
    #[inline(always)]
    fn copy_plain(
        &self,
        pieces: &Pieces,
        text: &[u8],
        mut at: usize,
        drops_space: &mut bool,
        out: &mut Vec<u8>,
    ) -> usize {
        const BLOCK: usize = 64;
        let is_plain = |at: usize| {
            let next = text.get(at + 1).copied().unwrap_or(0);
            u16::from(next) < self.rules_from[usize::from(text[at])]
                || matches!(self.find_rule(pieces, &text[at..]), Ok(None))
        };
        // Spaces come at random, so this writes too much and takes some back, and does not branch.
        let mut block = [0; 256 + 4];
        let (trims_spaces, mut drops) = (self.options.trims_spaces, *drops_space);
        while at < text.len() {
            let (end, mut len) = (text.len().min(at + BLOCK), 0u8);
            while at < end && is_plain(at) {
                let is_space = text[at] == b' ';
                let first = std::hint::select_unpredictable(is_space, MARK[0], text[at]);
                block[usize::from(len)..][..4].copy_from_slice(&[first, MARK[1], MARK[2], 0]);
                len += 1 + 2 * u8::from(is_space) - 3 * u8::from(is_space & drops);
                drops = is_space & trims_spaces;
                at += 1;
            }
            out.extend(&block[..len.into()]);
            if at < end {
                break;
            }
        }
        *drops_space = drops;
        at
    }

    /// What the start of `text` becomes, and how many of its bytes that uses up.
    #[inline(always)]
    fn rule_at<'a>(&'a self, pieces: &Pieces, text: &'a [u8]) -> Result<(&'a [u8], usize), Error> {
        let len = char_len(text[0]);
        Ok(self.find_rule(pieces, text)?.unwrap_or((&text[..len], len)))
    }

    /// A user-defined piece counts as a rule that changes nothing.
    #[inline(always)]
    fn find_rule<'a>(
        &'a self,
        pieces: &Pieces,
        text: &'a [u8],
    ) -> Result<Option<(&'a [u8], usize)>, Error> {
        match (pieces.user_defined_at(text), &self.options.map) {
            (Some((_, len)), _) => Ok(Some((&text[..len], len))),
            (None, Some(map)) => map.longest_rule(text),
            (None, None) => Ok(None),
        }
    }
}

/// Python's `str.isspace`.
pub(super) fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1C'..='\x1F').contains(&character)
}
