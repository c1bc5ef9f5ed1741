//! Runs several local steps in one pass, from a table of what they make of each character.
//!
//! At most one of the steps looks at neighbours. A character is *solo* if that step never acts
//! across the place between it and another solo one. Runs of the other characters, with a solo one
//! at each end, go through the steps themselves.
//!
//! The table is filled as characters are met, so it costs nothing at the start.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use unicode_normalization_alignments::char::canonical_combining_class;

use super::charmap::is_whole_cluster;
use super::steps::{Form, Local};
use crate::base::Error;
use crate::base::cpu::{Vector, block};
use crate::base::strings::push_first;
use crate::base::unicode::{CLASSES, NFC_ACTIVE};

/// The first two planes. A character beyond them counts as not solo.
const CHARACTERS: usize = 2 << 16;
const HEAD_BYTES: usize = 7;
const MAX_BYTES: usize = HEAD_BYTES + 8;
/// An entry's top byte is zero until it is filled, and then this or the output's length plus one.
const NOT_SOLO: u64 = 0xFF;

pub struct Fused {
    pub steps: Vec<Local>,
    /// The start of each character's output, and its length.
    heads: Box<[AtomicU64]>,
    /// The rest of it, which few have.
    tails: Box<[AtomicU64]>,
    ascii: Option<Ascii>,
}

/// What the steps do to printable ASCII, tabs and newlines, if it is no more than this.
#[derive(Clone, Copy)]
struct Ascii {
    /// What is added to a capital.
    case_shift: u8,
    tab: u8,
    newline: u8,
}

impl Ascii {
    #[inline(always)]
    fn convert(self, byte: u8) -> u8 {
        match byte {
            b'\t' => self.tab,
            b'\n' => self.newline,
            b'A'..=b'Z' => byte + self.case_shift,
            _ => byte,
        }
    }

    /// Converts up to 32 bytes at once, and says how many.
    #[inline(always)]
    fn copy(self, vector: impl Vector, bytes: &[u8], out: &mut String) -> usize {
        let mut block = block(bytes);
        let known = vector.within(&block, b' ', b'~') | vector.within(&block, b'\t', b'\n');
        let len = known.trailing_ones() as usize;
        for byte in &mut block {
            let is = |condition: bool| u8::from(condition).wrapping_neg();
            *byte = byte
                .wrapping_add(is(byte.is_ascii_uppercase()) & self.case_shift)
                .wrapping_add(is(*byte == b'\t') & self.tab.wrapping_sub(b'\t'))
                .wrapping_add(is(*byte == b'\n') & self.newline.wrapping_sub(b'\n'));
        }
        // SAFETY: the first `len` bytes were ASCII, and `Fused::new` saw that they stay so.
        unsafe { push_first(out, &block, len) };
        len
    }
}

impl Local {
    pub(super) fn looks_at_neighbours(&self) -> bool {
        matches!(self, Self::Form(_) | Self::Map(_))
    }

    /// Whether this step leaves the places around `text` alone, if the same holds of its neighbours.
    fn isolates(&self, text: &str) -> bool {
        match self {
            Self::Map(_) => !text.is_empty() && text.chars().all(is_whole_cluster),
            Self::Form(form) => {
                let (mut parts, composes) = (String::new(), matches!(form, Form::Nfc | Form::Nfkc));
                let is_canonical = matches!(form, Form::Nfc | Form::Nfd);
                (if is_canonical { Form::Nfd } else { Form::Nfkd }).rewrite(text, &mut parts);
                parts.starts_with(|first| {
                    canonical_combining_class(first) == 0
                        && !(composes && CLASSES.has(first, NFC_ACTIVE))
                })
            }
            _ => true,
        }
    }
}

impl Fused {
    pub fn new(steps: Vec<Local>) -> Self {
        let table = || bytemuck::zeroed_slice_box(CHARACTERS);
        let mut fused = Self { steps, heads: table(), tails: table(), ascii: None };
        fused.ascii = fused.find_ascii_rule();
        fused
    }

    fn find_ascii_rule(&self) -> Option<Ascii> {
        let output = |byte: u8| match self.solo_output(byte.into())?.as_bytes() {
            &[only] => Some(only),
            _ => None,
        };
        let case_shift = if output(b'A')? == b'a' { b'a' - b'A' } else { 0 };
        let rule = Ascii { case_shift, tab: output(b'\t')?, newline: output(b'\n')? };
        (b' '..=b'~').all(|byte| output(byte) == Some(rule.convert(byte))).then_some(rule)
    }

    /// What the steps make of a character, if it is solo.
    pub fn solo_output(&self, character: char) -> Option<String> {
        let mut text = String::from(character);
        for step in &self.steps {
            if !step.isolates(&text) {
                return None;
            }
            let input = std::mem::take(&mut text);
            step.rewrite(&input, &mut text).ok()?;
        }
        Some(text)
    }

    #[cold]
    fn fill(&self, character: char) -> u64 {
        let mut head = NOT_SOLO << 56;
        if let Some(output) = self.solo_output(character).filter(|output| output.len() <= MAX_BYTES)
        {
            let bytes = u128::from_le_bytes(block(output.as_bytes()));
            self.tails[character as usize].store((bytes >> 56) as u64, Relaxed);
            head = (bytes as u64) << 8 >> 8 | (output.len() as u64 + 1) << 56;
        }
        self.heads[character as usize].store(head, Release);
        head
    }

    /// The start and the length of a solo character's output.
    #[inline(always)]
    fn entry(&self, character: char) -> Option<(u64, usize)> {
        let mut head = self.heads.get(character as usize)?.load(Acquire);
        if head == 0 {
            head = self.fill(character);
        }
        (head >> 56 != NOT_SOLO).then(|| (head, (head >> 56) as usize - 1))
    }

    /// Appends a character's output, and says whether it could: it must be solo.
    #[inline(always)]
    pub fn push_solo(&self, character: char, out: &mut String) -> bool {
        let Some((head, len)) = self.entry(character) else { return false };
        if len <= HEAD_BYTES {
            // SAFETY: `fill` took these bytes from a string of this length.
            unsafe { push_first(out, &head.to_le_bytes(), len) };
        } else {
            let tail = self.tails[character as usize].load(Relaxed);
            let bytes = u128::from(tail) << 56 | u128::from(head << 8 >> 8);
            // SAFETY: as above, and `fill` stored the tail before the head that we have seen.
            unsafe { push_first(out, &bytes.to_le_bytes(), len) };
        }
        true
    }

    /// Appends the output of the characters with which `text` starts, for as long as each is solo
    /// and is not removed. `earlier` has the origin of each character, and `origins` gets that of
    /// each character of the output. Returns how many bytes and characters it read.
    pub(super) fn trace_solos(
        &self,
        vector: impl Vector,
        text: &str,
        earlier: &[u32],
        out: &mut String,
        origins: &mut Vec<u32>,
    ) -> (usize, usize) {
        let (mut at, mut count) = (0, 0);
        vector.run(
            #[inline(always)]
            || {
                while let Some(character) = text[at..].chars().next() {
                    if let Some(ascii) = self.ascii.filter(|_| character.is_ascii())
                        && let len @ 1.. = ascii.copy(vector, &text.as_bytes()[at..], out)
                    {
                        origins.extend_from_slice(&earlier[count..count + len]);
                        (at, count) = (at + len, count + len);
                        continue;
                    }
                    let start = out.len();
                    if !self.push_solo(character, out) || out.len() == start {
                        break;
                    }
                    out[start..].chars().for_each(|_| origins.push(earlier[count]));
                    (at, count) = (at + character.len_utf8(), count + 1);
                }
            },
        );
        (at, count)
    }

    /// The length in bytes of the output of a character that `trace_solos` would take.
    pub(super) fn kept_len(&self, character: char) -> Option<usize> {
        self.entry(character).map(|(_, len)| len).filter(|&len| len > 0)
    }

    pub fn is_solo(&self, character: char) -> bool {
        self.entry(character).is_some()
    }

    pub fn rewrite(
        &self,
        vector: impl Vector,
        text: &str,
        out: &mut String,
        spare: &mut [String; 2],
    ) -> Result<(), Error> {
        vector.run(
            #[inline(always)]
            || {
                let mut at = 0;
                while at < text.len() {
                    if let Some(ascii) = self.ascii {
                        let len = ascii.copy(vector, &text.as_bytes()[at..], out);
                        at += len;
                        if len == 32 {
                            continue;
                        }
                    }
                    at = self.rewrite_until_ascii(text, at, out, spare)?;
                }
                Ok(())
            },
        )
    }

    /// Rewrites a character and those beyond ASCII that follow it, and returns where they end.
    #[inline(always)]
    fn rewrite_until_ascii(
        &self,
        text: &str,
        start: usize,
        out: &mut String,
        spare: &mut [String; 2],
    ) -> Result<usize, Error> {
        let mut rest = text[start..].chars();
        while let Some(character) = rest.next() {
            let end = text.len() - rest.as_str().len();
            if !self.push_solo(character, out) {
                return self.rewrite_run(text, end - character.len_utf8(), out, spare);
            }
            if text.as_bytes().get(end).is_some_and(u8::is_ascii) {
                return Ok(end);
            }
        }
        Ok(text.len())
    }

    /// Rewrites the run around a character that is not solo, and returns where it ends.
    #[inline(never)]
    fn rewrite_run(
        &self,
        text: &str,
        at: usize,
        out: &mut String,
        spare: &mut [String; 2],
    ) -> Result<usize, Error> {
        // The character before is solo, since an earlier run would have gone on to here.
        let mut start = at;
        if let Some(before) = text[..at].chars().next_back() {
            start -= before.len_utf8();
            out.truncate(out.len() - self.entry(before).map_or(0, |(_, len)| len));
        }
        let mut follows_solo = false;
        let ends_run = |character| {
            let is_solo = self.is_solo(character);
            std::mem::replace(&mut follows_solo, is_solo) && is_solo
        };
        let end = text[at..].find(ends_run).map_or(text.len(), |len| at + len);

        let [input, output] = spare;
        text[start..end].clone_into(input);
        for step in &self.steps {
            output.clear();
            step.rewrite(input, output)?;
            std::mem::swap(input, output);
        }
        out.push_str(input);
        Ok(end)
    }
}
