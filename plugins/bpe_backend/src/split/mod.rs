//! Cuts a segment of text into the pieces that a model encodes.

mod clip;
mod delimited;
mod kinds;
mod metaspace;
mod pieces;
mod scanner;
mod window;
mod words;

pub use self::clip::Clip;
pub use self::delimited::{Behavior, Delimited};
pub use self::kinds::MergeableKinds;
pub use self::metaspace::{Metaspace, Prepend};
pub use self::pieces::Pieces;
pub use self::scanner::Scanner;
pub use self::words::Words;
use crate::base::Error;
use crate::base::cpu::Vector;
use crate::base::search::{Budget, Runs};
use crate::base::unicode::{CLASSES, LETTER, NUMBER, SPACE, SYMBOL};

/// How far past the end of a segment vector loads may read.
const PADDING: usize = 128;

/// One way of cutting, applied to each piece of the step before.
pub enum PreTokenizer {
    Scanner(Scanner),
    Clip(Clip),
    Words(Words),
    Delimited(Delimited),
    Metaspace(Metaspace),
    /// Runs of bytes, which may cut a character apart. These steps come last.
    ByteRuns(Runs),
}

/// What a step does at a place between two characters, whatever the rest of the text is.
pub enum AtPlace {
    /// It cuts there, and neither side depends on the other.
    Cuts,
    /// It treats both sides as it would apart, and leaves these characters at the place.
    Passes(char, char),
    Unknown,
}

/// Every known pattern ends a piece between a letter or digit and whitespace or a symbol other than
/// an apostrophe or a tilde, and no match before that place depends on what follows it.
pub fn ends_word(before: u32, after: u32) -> bool {
    CLASSES.of(after) & (SPACE | SYMBOL) != 0
        && CLASSES.of(before) & (LETTER | NUMBER) != 0
        && after != u32::from('\'')
        && after != u32::from('~')
}

impl PreTokenizer {
    pub fn has_regex(&self) -> bool {
        matches!(self, Self::Delimited(step) if step.finder.is_regex())
    }

    pub fn at_place(&self, before: char, after: char) -> AtPlace {
        match self {
            Self::Scanner(_) if ends_word(before.into(), after.into()) => AtPlace::Cuts,
            Self::Words(_) | Self::Clip(_) if after.is_whitespace() => AtPlace::Cuts,
            Self::Delimited(step) if step.ignores_cut(before, after) => {
                AtPlace::Passes(before, after)
            }
            Self::Metaspace(step) => {
                let mark = step.mark.character;
                let [before, after] = [before, after].map(|it| if it == ' ' { mark } else { it });
                if after == mark && step.splits {
                    AtPlace::Cuts
                } else if after == mark || step.prepend != Prepend::Always {
                    AtPlace::Passes(before, after)
                } else {
                    AtPlace::Unknown
                }
            }
            _ => AtPlace::Unknown,
        }
    }
}

/// A padded text, and its pieces.
#[derive(Default)]
struct Layout {
    text: String,
    pieces: Pieces,
    /// For each byte, the character of the caller's text that it comes from. Empty if not asked for.
    origins: Vec<u32>,
}

impl Layout {
    fn clear(&mut self) {
        self.text.clear();
        self.pieces.clear();
        self.origins.clear();
    }

    /// Returns the length without the padding.
    fn pad(&mut self) -> Result<usize, Error> {
        const ZEROS: &str = match str::from_utf8(&[0; PADDING]) {
            Ok(zeros) => zeros,
            Err(_) => unreachable!(),
        };
        let len = self.text.len();
        self.text.push_str(ZEROS);
        u32::try_from(self.text.len()).map(|_| len).map_err(|_| Error::TooLong)
    }
}

/// A segment of text on its way to pieces. One value is reused for many segments.
#[derive(Default)]
pub struct Segment {
    now: Layout,
    spare: Layout,
    /// The class of each byte, as scanners need it.
    classes: Vec<u8>,
    /// It is the start of the caller's text.
    pub opens: bool,
}

impl Segment {
    /// The text, and at least 64 bytes more.
    pub fn padded(&self) -> &str {
        &self.now.text
    }

    pub fn text(&self) -> &str {
        &self.now.text[..self.now.text.len() - PADDING]
    }

    pub fn pieces(&self) -> &Pieces {
        &self.now.pieces
    }

    pub fn origins(&self) -> &[u32] {
        &self.now.origins
    }

    /// Takes `prefix + text` as one piece. `origins` has one for each byte of `text`, or none.
    #[inline]
    pub fn load(&mut self, prefix: &str, text: &str, origins: &[u32]) -> Result<(), Error> {
        self.now.clear();
        if !prefix.is_empty() {
            self.now.text.push_str(prefix);
        }
        self.now.text.push_str(text);
        if let Some(&first) = origins.first() {
            // A prefix counts as a part of the first character.
            self.now.origins.resize(prefix.len(), first);
            self.now.origins.extend(origins);
        }
        let len = self.now.pad()?;
        self.now.pieces.push(0..len);
        Ok(())
    }

    /// Empties the segment, to gather the pieces of others.
    pub fn start_gathering(&mut self) {
        self.now.clear();
    }

    /// Appends another text, and its pieces.
    #[inline(always)]
    pub fn gather(&mut self, other: &str, starts: &[u32], ends: &[u32]) {
        let Layout { text, pieces, .. } = &mut self.now;
        let shift = text.len() as u32;
        text.push_str(other);
        pieces.starts.extend(starts.iter().map(|start| start.wrapping_add(shift)));
        pieces.ends.extend(ends.iter().map(|end| end.wrapping_add(shift)));
    }

    #[inline]
    pub fn gather_empty_piece(&mut self) {
        self.now.pieces.starts.push(0);
        self.now.pieces.ends.push(0);
    }

    /// Pads the text, and fails if it has grown too long for the pieces' positions.
    pub fn finish_gathering(&mut self) -> Result<(), Error> {
        self.now.pad().map(drop)
    }

    /// Applies the steps. `opens` says that the segment is the start of the caller's text.
    pub fn split(
        &mut self,
        vector: impl Vector,
        steps: &[PreTokenizer],
        opens: bool,
    ) -> Result<(), Error> {
        self.opens = opens;
        let mut budget = Budget::new(self.now.text.len());
        let mut is_classified = false;
        for step in steps {
            let (Layout { text, pieces, .. }, out) = (&self.now, &mut self.spare.pieces);
            let bytes = text.as_bytes();
            out.clear();
            let classes = &mut self.classes;
            if matches!(step, PreTokenizer::Scanner(_) | PreTokenizer::Clip(_)) && !is_classified {
                let blocks = &bytes[..bytes.len() / 64 * 64];
                vector.run(
                    #[inline(always)]
                    || CLASSES.classify(vector, blocks, classes),
                );
                is_classified = true;
            }
            match step {
                PreTokenizer::Clip(clip) => {
                    pieces.iter().for_each(|it| clip.cut(bytes, classes, it, out))
                }
                PreTokenizer::Scanner(scanner) => {
                    if let Some(reclassing) = scanner.classes {
                        vector.run(
                            #[inline(always)]
                            || reclassing.apply(bytes, classes),
                        );
                        is_classified = false;
                    }
                    for piece in pieces.iter() {
                        let start = piece.start;
                        out.push_adjacent(start, |ends| {
                            window::scan(vector, *scanner, bytes, classes, piece, ends)
                        });
                    }
                }
                PreTokenizer::Words(words) => {
                    pieces.iter().for_each(|it| words.cut(vector, bytes, it, out))
                }
                PreTokenizer::Delimited(step) => {
                    pieces.iter().try_for_each(|piece| step.cut(text, piece, &mut budget, out))?;
                }
                PreTokenizer::ByteRuns(runs) => {
                    pieces.iter().for_each(|piece| delimited::cut_bytes(runs, bytes, piece, out));
                }
                PreTokenizer::Metaspace(step) => {
                    self.spare.clear();
                    step.rewrite(vector, &self.now, opens, &mut self.spare);
                    self.spare.pad()?;
                    std::mem::swap(&mut self.now, &mut self.spare);
                    is_classified = false;
                    continue;
                }
            }
            std::mem::swap(&mut self.now.pieces, out);
        }
        Ok(())
    }

    /// Cuts the pieces further, where that changes no id. They are no longer words then.
    pub fn split_at(&mut self, vector: impl Vector, mergeable_kinds: MergeableKinds) {
        let (Layout { text, pieces, .. }, out) = (&mut self.now, &mut self.spare.pieces);
        out.clear();
        vector.run(
            #[inline(always)]
            || {
                for piece in pieces.iter() {
                    mergeable_kinds.cut(vector, text.as_bytes(), piece, out);
                }
            },
        );
        std::mem::swap(pieces, out);
    }
}
