//! A short way for a line of ASCII, on which the general way's stages cost more than their work.
//!
//! It is for the usual byte-level tokenizer, whose one pre-tokenizer is a known pattern, and for a
//! line in which no added token can start. Nothing but that pattern and the model then acts on it.

use super::added::Matcher;
use super::{Components, Pipeline, Scratch, with_scratch};
use crate::base::Error;
use crate::base::cpu::{Vector, with_vector};
use crate::base::text::Text;
use crate::split::{PreTokenizer, Scanner};

const MAX_LINE: usize = 512;

#[derive(Clone, Copy)]
pub struct LineRules {
    scanner: Scanner,
    /// The bytes of ASCII with which an added token starts, filled up with a byte that is none.
    token_starts: [u8; 2],
}

impl LineRules {
    pub(super) fn of(components: &Components, added: [&Matcher; 2]) -> Option<Self> {
        let [PreTokenizer::Scanner(scanner)] = components.pre_tokenizers[..] else { return None };
        if components.prefix_space || !components.normalizers.keep_ascii() {
            return None;
        }
        let spellings = added.into_iter().flat_map(Matcher::tokens).map(|token| token.0);
        let mut token_starts = [u8::MAX; 2];
        for start in spellings.map(|spelling| spelling.as_bytes()[0]).filter(u8::is_ascii) {
            *token_starts.iter_mut().find(|known| **known == start || !known.is_ascii())? = start;
        }
        Some(Self { scanner, token_starts })
    }

    /// Returns a padded copy of a text with its pieces' starts and ends, if it is such a line.
    #[inline(always)]
    pub(super) fn cut<'a>(
        self,
        vector: impl Vector,
        text: Text,
        Line { padded, bounds }: &'a mut Line,
    ) -> Option<(&'a str, &'a [u32], &'a [u32])> {
        let (Text::Narrow(line) | Text::Utf8(line)) = text else { return None };
        let padded = padded.get_mut(..line.len() + 64)?;
        padded[..line.len()].copy_from_slice(line);
        padded[line.len()..].fill(0);
        let [a, b] = self.token_starts;
        for block in padded.as_chunks().0 {
            if vector.equal64(block, a) | vector.equal64(block, b) | vector.flagged64(block, 0x80)
                != 0
            {
                return None;
            }
        }
        bounds.clear();
        bounds.push(0);
        self.scanner.scan_ascii(vector, padded, line.len(), bounds)?;
        // SAFETY: the whole blocks cover the line and are ASCII, and so are the zeros after it.
        let padded = unsafe { str::from_utf8_unchecked(padded) };
        Some((padded, &bounds[..bounds.len() - 1], &bounds[1..]))
    }
}

/// Working memory.
pub(super) struct Line {
    padded: [u8; MAX_LINE + 64],
    /// Zero, and the end of each piece.
    bounds: Vec<u32>,
}

impl Default for Line {
    fn default() -> Self {
        Self { padded: [0; MAX_LINE + 64], bounds: Vec::new() }
    }
}

impl Pipeline {
    /// Appends the ids of a text if it is such a line, and says whether it was.
    #[inline(always)]
    pub(super) fn encode_line(&self, text: Text, out: &mut Vec<u32>) -> Result<bool, Error> {
        let (Some(rules), Text::Narrow(_) | Text::Utf8(_)) = (self.added.line_rules, text) else {
            return Ok(false);
        };
        with_scratch(0, |Scratch { line, bench, .. }| {
            with_vector!(self.components.cpu, |vector| vector.run(
                #[inline(always)]
                || {
                    let Some((padded, starts, ends)) = rules.cut(vector, text, line) else {
                        return Ok(false);
                    };
                    self.model.encode_pieces(vector, padded, starts, ends, bench, out)?;
                    Ok(true)
                }
            ))
        })
    }
}
