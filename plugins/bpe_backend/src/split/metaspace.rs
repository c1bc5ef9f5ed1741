//! The one pre-tokenizer that rewrites the text: it puts a mark for each space, and one in front.

use std::iter::repeat_n;

use super::{Layout, Pieces};
use crate::base::cpu::Vector;
use crate::base::strings::Mark;
use crate::normalize::FIRST;

#[derive(Clone, Copy, PartialEq)]
pub enum Prepend {
    Always,
    /// Only where a piece starts with what was the first character of the caller's text.
    First,
    Never,
}

pub struct Metaspace {
    pub mark: Mark,
    pub prepend: Prepend,
    /// Cut before each mark.
    pub splits: bool,
}

impl Metaspace {
    /// Writes the pieces to `out`, which is empty. `opens` says that `input` starts the caller's
    /// text, and counts where there are no origins to tell.
    pub(super) fn rewrite(
        &self,
        vector: impl Vector,
        input: &Layout,
        opens: bool,
        out: &mut Layout,
    ) {
        let takes_mark = |start: usize| match self.prepend {
            Prepend::Always => true,
            Prepend::First => {
                input.origins.get(start).map_or(opens && start == 0, |&origin| origin & FIRST != 0)
            }
            Prepend::Never => false,
        };
        if self.occurs_in(&input.text) {
            return self.rewrite_plainly(input, takes_mark, out);
        }
        let Layout { text, pieces, origins } = out;
        vector.run(
            #[inline(always)]
            || {
                for piece in input.pieces.iter() {
                    let mut start = text.len();
                    let bytes = &input.text.as_bytes()[piece.clone()];
                    let has_prefix = takes_mark(piece.start) && bytes[0] != b' ';
                    if has_prefix {
                        self.mark.push_to(text);
                    }
                    if let Some(earlier) = input.origins.get(piece.clone()) {
                        self.trace(bytes, earlier, has_prefix, origins);
                    }
                    self.mark.replace_spaces(
                        vector,
                        &input.text,
                        piece,
                        text,
                        #[inline(always)]
                        |at| self.cut(&mut start, at, pieces),
                    );
                    pieces.push(start..text.len());
                }
            },
        );
    }

    /// Appends the origin of each byte that a piece becomes.
    #[inline(always)]
    fn trace(&self, piece: &[u8], earlier: &[u32], has_prefix: bool, origins: &mut Vec<u32>) {
        let width = self.mark.character.len_utf8();
        if has_prefix {
            origins.extend(repeat_n(earlier[0], width));
        }
        // Each origin is written as if for the widest mark, and the next one overwrites the excess.
        let spaces = piece.iter().filter(|&&byte| byte == b' ').count();
        let mut at = origins.len();
        origins.resize(at + piece.len() + spaces * (width - 1) + 4, 0);
        for (&byte, &origin) in piece.iter().zip(earlier) {
            origins[at..at + 4].fill(origin);
            at += if byte == b' ' { width } else { 1 };
        }
        origins.truncate(at);
    }

    fn occurs_in(&self, text: &str) -> bool {
        let mark = self.mark.character;
        // Most text is ASCII, which takes less time to see than a search does to set up.
        if text.is_ascii() && !mark.is_ascii() {
            return false;
        }
        memchr::memmem::find(text.as_bytes(), mark.encode_utf8(&mut [0; 4]).as_bytes()).is_some()
    }

    /// One character at a time, with origins if there are any.
    fn rewrite_plainly(
        &self,
        input: &Layout,
        takes_mark: impl Fn(usize) -> bool,
        out: &mut Layout,
    ) {
        let mark = self.mark.character;
        for piece in input.pieces.iter() {
            let text = &input.text[piece.clone()];
            let has_prefix = takes_mark(piece.start) && !text.starts_with([' ', mark]);
            let prefix = has_prefix.then_some((0, mark));
            let mut start = out.text.len();
            for (at, mut character) in prefix.into_iter().chain(text.char_indices()) {
                if character == ' ' || character == mark {
                    character = mark;
                    self.cut(&mut start, out.text.len(), &mut out.pieces);
                }
                out.text.push(character);
                if let Some(&origin) = input.origins.get(piece.start + at) {
                    out.origins.extend(repeat_n(origin, character.len_utf8()));
                }
            }
            out.pieces.push(start..out.text.len());
        }
    }

    /// Ends the piece that began at `start` before the mark at `at`, if marks cut.
    #[inline(always)]
    fn cut(&self, start: &mut usize, at: usize, pieces: &mut Pieces) {
        if self.splits {
            pieces.push(*start..at);
            *start = at;
        }
    }
}
