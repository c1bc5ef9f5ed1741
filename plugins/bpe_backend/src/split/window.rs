//! The known patterns, matched 64 bytes at a time with one bit a byte and no branch a piece.
//!
//! No pattern looks behind, so a window that opens at the start of a piece needs no state. It
//! yields the cuts that the text beyond it cannot change, and the next one opens at the last of
//! them. `Scanner::piece_len` takes over for a piece that is longer than a window.
//!
//! Bit `i` stands for byte `i`, so `mask << 1` reads "the byte before is in `mask`".

use std::ops::Range;

use super::pieces::append;
use super::scanner::{Family, Scanner};
use crate::base::cpu::{Vector, bits, lowest};
use crate::base::unicode::{LOWER, MARK, NUMBER, SPACE, UPPER, ascii_class};

/// Cuts count only this far into a window, which leaves room to see a whole contraction.
const REACH: usize = 60;

/// Appends the end of each piece of `text[range]`. Both `text` and `classes` are padded.
pub fn scan(
    vector: impl Vector,
    scanner: Scanner,
    text: &[u8],
    classes: &[u8],
    range: Range<usize>,
    bounds: &mut Vec<u32>,
) {
    vector.run(
        #[inline(always)]
        || {
            let Range { start: mut at, end } = range;
            while at < end {
                let cuts = Window::new(vector, &text[at..], &classes[at..], end - at).cuts(scanner);
                if cuts == 0 {
                    at += scanner.piece_len(&text[at..end], &classes[at..end]);
                    bounds.push(at as u32);
                } else {
                    append(bounds, at as u32, cuts);
                    at += cuts.ilog2() as usize;
                }
            }
        },
    );
}

impl Scanner {
    /// As `scan`, for the first `len` bytes of a padded text of ASCII. Gives up where a window does.
    #[inline(always)]
    pub fn scan_ascii(
        self,
        vector: impl Vector,
        text: &[u8],
        len: usize,
        bounds: &mut Vec<u32>,
    ) -> Option<()> {
        // No `Reclassing` changes a class of ASCII that a window reads.
        let mut at = 0;
        while at < len {
            let mut classes: [u8; 64] = *text[at..].first_chunk()?;
            classes.iter_mut().for_each(|byte| *byte = ascii_class(*byte));
            let cuts = Window::new(vector, &text[at..], &classes, len - at).cuts(self);
            append(bounds, at as u32, cuts);
            at += cuts.checked_ilog2()? as usize;
        }
        Some(())
    }
}

/// Which of the next 64 bytes are of each kind. All bytes of a character have its class.
struct Window<'a> {
    text: &'a [u8],
    /// The bytes before the end of the text.
    inside: u64,
    continuation: u64,
    upper: u64,
    lower: u64,
    mark: u64,
    number: u64,
    whitespace: u64,
    /// Neither letter, number nor whitespace.
    other: u64,
    newline: u64,
    space: u64,
    apostrophe: u64,
    slash: u64,
}

impl<'a> Window<'a> {
    #[inline(always)]
    fn new(vector: impl Vector, text: &'a [u8], classes: &[u8], len: usize) -> Self {
        let bytes = text.first_chunk().expect("the text is padded");
        let classes = classes.first_chunk().expect("the classes are padded");
        let inside = lowest(len);
        let upper = vector.flagged64(classes, UPPER) & inside;
        let lower = vector.flagged64(classes, LOWER) & inside;
        let number = vector.flagged64(classes, NUMBER) & inside;
        let whitespace = vector.flagged64(classes, SPACE) & inside;
        Self {
            text: &text[..len],
            inside,
            continuation: vector.flagged64(bytes, 0x80) & !vector.flagged64(bytes, 0x40),
            upper,
            lower,
            mark: vector.flagged64(classes, MARK) & inside,
            number,
            whitespace,
            other: inside & !(upper | lower | number | whitespace),
            newline: (vector.equal64(bytes, b'\n') | vector.equal64(bytes, b'\r')) & inside,
            space: vector.equal64(bytes, b' '),
            apostrophe: vector.equal64(bytes, b'\'') & inside & below(REACH),
            slash: vector.equal64(bytes, b'/') & inside,
        }
    }

    /// The ends of the pieces that are certain. There may be none.
    #[inline(always)]
    fn cuts(&self, scanner: Scanner) -> u64 {
        match scanner.family {
            Family::Gpt2 => self.gpt2(scanner),
            Family::Plain => self.plain(scanner),
            Family::Cased => self.cased(scanner),
            Family::DeepSeek => 0,
        }
    }

    #[inline(always)]
    fn gpt2(&self, scanner: Scanner) -> u64 {
        let runs = starts(self.upper | self.lower) | starts(self.number) | starts(self.other);
        let runs = runs & !(self.space << 1);
        let mut cuts = runs | starts(self.whitespace) | self.last_before_text(self.whitespace);
        for at in bits(self.apostrophe & runs) {
            if let Some(len) = scanner.contraction(&self.text[at..]) {
                cuts = cuts & !(2 << at) | 1 << (at + len);
            }
        }
        self.settled(cuts, self.whitespace)
    }

    #[inline(always)]
    fn plain(&self, scanner: Scanner) -> u64 {
        let letters = self.upper | self.lower;
        let (mut cuts, symbols) = self.shared(scanner, letters, self.other, self.newline);
        for at in bits(self.apostrophe & symbols) {
            if let Some(len) = scanner.contraction(&self.text[at..]) {
                cuts |= 1 << (at + len);
            }
        }
        self.settled(cuts, self.whitespace)
    }

    #[inline(always)]
    fn cased(&self, scanner: Scanner) -> u64 {
        // A mark is a letter without case, but after a symbol it may go with either.
        let other = self.other & !self.mark;
        if self.mark & other << 1 != 0 {
            return 0;
        }
        let letters = self.upper | self.lower | self.mark;
        let (capital, small) = (self.upper & !self.lower, self.lower & !self.upper);
        let caseless = letters & !(capital | small);
        let (mut cuts, _) = self.shared(scanner, letters, other, self.newline | self.slash);

        let in_lower_part = small | fill_up(small << 1 & caseless, caseless);
        cuts |= capital & in_lower_part << 1;
        if capital & caseless << 1 != 0 {
            let ending_word = fill_down(capital & !(letters >> 1), capital);
            cuts |= ending_word & caseless << 1;
        }

        let mut kept = u64::MAX;
        for at in bits(self.apostrophe & letters << 1) {
            if let Some(len) = scanner.contraction(&self.text[at..]) {
                let end = at + len;
                cuts = cuts & !(below(len) << at) | 1 << end;
                // The masks took the contraction's letters for the start of a word.
                if (letters | self.apostrophe) >> end & 1 != 0 {
                    kept = u64::MAX >> (63 - end);
                    break;
                }
            }
        }
        self.settled(cuts, self.whitespace | capital) & kept
    }

    /// The cuts that `Plain` and `Cased` have in common, and those that start a run of symbols.
    #[inline(always)]
    fn shared(&self, scanner: Scanner, letters: u64, other: u64, tail: u64) -> (u64, u64) {
        let tails = fill_up(self.newline & other << 1, tail);
        let symbols = starts(other & !tails) & !(self.space << 1);
        let blanks = self.whitespace & !self.newline;
        let words = starts(letters) & !(blanks << 1 | self.next_char(symbols));

        let mut indents = blanks & self.newline << 1;
        if blanks & self.newline >> 1 != 0 {
            indents &= !fill_down(blanks & self.newline >> 1, blanks);
        }
        if scanner.whole_end {
            indents &= !fill_down(blanks & !(self.inside >> 1), blanks);
        }
        let spaces = starts(self.whitespace & !tails) | indents | self.last_before_text(blanks);
        (symbols | words | spaces | self.numbers(scanner.digits), symbols)
    }

    #[inline(always)]
    fn numbers(&self, digits: usize) -> u64 {
        if digits == 1 {
            return self.number & !self.continuation;
        }
        let (mut cuts, mut groups) = (0, starts(self.number));
        loop {
            cuts |= groups;
            for _ in 0..3 {
                groups = self.next_char(groups) & self.number;
            }
            if groups == 0 {
                return cuts;
            }
        }
    }

    /// The start of each character of `spaces` that has something other than whitespace after it.
    #[inline(always)]
    fn last_before_text(&self, spaces: u64) -> u64 {
        let mut last = spaces & (self.inside & !self.whitespace) >> 1;
        // Whitespace has at most three bytes.
        for _ in 0..2 {
            last = last & !self.continuation | (last & self.continuation) >> 1;
        }
        last
    }

    /// Moves each bit from the start of a character to the start of the next.
    #[inline(always)]
    fn next_char(&self, places: u64) -> u64 {
        self.continuation.wrapping_add(places << 1) & !self.continuation
    }

    /// Keeps the cuts that are certain: those before a run of `open` bytes at the window's end.
    #[inline(always)]
    fn settled(&self, cuts: u64, open: u64) -> u64 {
        if self.text.len() <= REACH {
            return (cuts & self.inside | 1 << self.text.len()) & !1;
        }
        cuts & below(REACH.min(64 - open.leading_ones() as usize)) & !1
    }
}

#[inline(always)]
fn below(count: usize) -> u64 {
    (1 << count) - 1
}

#[inline(always)]
fn starts(mask: u64) -> u64 {
    mask & !(mask << 1)
}

/// Extends each seed to the end of its run in `through`, by the carry of an addition.
#[inline(always)]
fn fill_up(seeds: u64, through: u64) -> u64 {
    (through.wrapping_add(seeds) ^ through | seeds) & through
}

/// Extends each seed to the start of its run in `through`.
#[inline(always)]
fn fill_down(mut seeds: u64, mut through: u64) -> u64 {
    for distance in [1, 2, 4, 8, 16, 32] {
        seeds |= through & seeds >> distance;
        through &= through >> distance;
    }
    seeds
}
