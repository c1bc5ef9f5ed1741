//! The known patterns of `_patterns.py`, matched by hand, one piece at a time.

use crate::base::unicode::{
    LETTER, LOWER, MARK, NUMBER, SPACE, SYMBOL, UPPER, char_len, is_continuation,
};

/// A known pattern.
#[derive(Clone, Copy)]
pub struct Scanner {
    pub(super) family: Family,
    /// The most digits in a piece, where the family limits that.
    pub(super) digits: usize,
    pub(super) contractions: bool,
    /// Whitespace at the end of the text is one piece, line breaks or not.
    pub(super) whole_end: bool,
    /// A contraction that ignores case takes `ſ` for an `s`.
    long_s: bool,
    pub(super) classes: Option<Reclassing>,
}

/// How one of llama.cpp's patterns sorts characters, where that is all that sets it apart.
#[derive(Clone, Copy)]
pub(super) enum Reclassing {
    /// Only ASCII has case, and a mark is no part of a word.
    AsciiCase,
    MarksAreLetters,
    TildeIsNoSymbol,
}

impl Reclassing {
    #[inline(always)]
    pub(super) fn apply(self, text: &[u8], classes: &mut [u8]) {
        // A loop for each, so that the compiler can do many bytes at once.
        #[inline(always)]
        fn each(text: &[u8], classes: &mut [u8], new: impl Fn(u8, u8) -> u8) {
            classes.iter_mut().zip(text).for_each(|(class, &byte)| *class = new(byte, *class));
        }
        match self {
            Self::AsciiCase => each(text, classes, |byte, class| {
                if !byte.is_ascii() && class & LETTER != 0 { LETTER } else { class & !MARK }
            }),
            Self::MarksAreLetters => {
                each(text, classes, |_, class| if class & MARK != 0 { LETTER } else { class })
            }
            Self::TildeIsNoSymbol => {
                each(text, classes, |byte, class| if byte == b'~' { 0 } else { class })
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    /// Runs of letters, digits or other characters, each with a space before it.
    Gpt2,
    /// A word takes any one character before it, and line breaks end pieces.
    Plain,
    /// As `Plain`, but a word ends where lower case turns to upper.
    Cased,
    DeepSeek,
}

impl Scanner {
    /// Whether every known pattern cuts between these two bytes, as it does in `</s>`.
    pub fn always_parts(before: u8, after: u8) -> bool {
        before.is_ascii_alphabetic() && after.is_ascii_punctuation() && after != b'\''
    }

    pub fn named(name: &str) -> Option<Self> {
        // llama.cpp's variant of a pattern has that pattern's name behind this prefix.
        let variant = name.strip_prefix("gguf ");
        let name = variant.unwrap_or(name);
        let (family, digits) = match name {
            "gpt2" => (Family::Gpt2, usize::MAX),
            "cl100k" | "llama3" => (Family::Plain, 3),
            "qwen" | "qwen35" => (Family::Plain, 1),
            "o200k" => (Family::Cased, 3),
            "tekken" => (Family::Cased, 1),
            "deepseek" => (Family::DeepSeek, usize::MAX),
            _ => return None,
        };
        let classes = match variant {
            Some("o200k" | "tekken") => Some(Reclassing::AsciiCase),
            Some("qwen35") => Some(Reclassing::MarksAreLetters),
            Some("deepseek") => Some(Reclassing::TildeIsNoSymbol),
            _ => None,
        };
        Some(Self {
            family,
            digits,
            contractions: name != "tekken",
            whole_end: name == "cl100k",
            long_s: family != Family::Gpt2 && variant.is_none(),
            classes,
        })
    }

    /// The length of the piece with which `text` starts. `classes` has one entry a byte.
    pub(super) fn piece_len(self, text: &[u8], classes: &[u8]) -> usize {
        let rest = Rest { text, classes };
        let found = match self.family {
            Family::Gpt2 => rest.gpt2(self),
            Family::Plain => rest.plain(self),
            Family::Cased => rest.cased(self),
            Family::DeepSeek => rest.deepseek(),
        };
        found.unwrap_or_else(|| rest.whitespace(self))
    }

    /// The length of the `'s`, `'t`, `'re`, `'ve`, `'m`, `'ll` or `'d` with which `text` starts.
    #[inline(always)]
    pub(super) fn contraction(self, text: &[u8]) -> Option<usize> {
        let [b'\'', first, rest @ ..] = text else { return None };
        let fold = if self.family == Family::Gpt2 { 0 } else { 0x20 };
        match (first | fold, rest.first().map(|second| second | fold)) {
            _ if !self.contractions => None,
            (b's' | b't' | b'm' | b'd', _) => Some(2),
            (b'r' | b'v', Some(b'e')) | (b'l', Some(b'l')) => Some(3),
            _ => (self.long_s && text[1..].starts_with("ſ".as_bytes())).then_some(3),
        }
    }
}

fn is_newline(byte: u8) -> bool {
    byte == b'\r' || byte == b'\n'
}

fn is(wanted: u8) -> impl Fn(u8) -> bool {
    move |class| class & wanted != 0
}

fn is_other(class: u8) -> bool {
    class & (LETTER | NUMBER | SPACE) == 0
}

/// The text from the start of a piece. Each alternative of a pattern returns where it ends.
struct Rest<'a> {
    text: &'a [u8],
    classes: &'a [u8],
}

impl Rest<'_> {
    fn gpt2(&self, scanner: Scanner) -> Option<usize> {
        let start = self.after_space();
        scanner
            .contraction(self.text)
            .or_else(|| self.run(start, is(LETTER)))
            .or_else(|| self.run(start, is(NUMBER)))
            .or_else(|| self.run(start, is_other))
    }

    fn plain(&self, scanner: Scanner) -> Option<usize> {
        scanner
            .contraction(self.text)
            .or_else(|| self.run(self.after_prefix(LETTER | NUMBER), is(LETTER)))
            .or_else(|| self.number(scanner.digits))
            .or_else(|| self.symbols(is_other, is_newline))
    }

    fn cased(&self, scanner: Scanner) -> Option<usize> {
        let start = self.after_prefix(LETTER | NUMBER);
        // A mark can be the prefix or a part of the word, and the regex tries both.
        self.ending_in_lower(start)
            .or_else(|| self.ending_in_lower(0).filter(|_| start > 0))
            .or_else(|| self.run(start, is(UPPER)))
            .map(|end| end + scanner.contraction(&self.text[end..]).unwrap_or(0))
            .or_else(|| self.number(scanner.digits))
            .or_else(|| self.symbols(is_other, |byte| is_newline(byte) || byte == b'/'))
    }

    fn deepseek(&self) -> Option<usize> {
        const WORD: u8 = LETTER | MARK;
        let ascii_word = || {
            let end = skip(self.text, 1, |byte| byte.is_ascii_alphabetic());
            (end > 1).then_some(end)
        };
        // What no alternative matches is a piece too, less a last character that prefixes a word.
        let unmatched = || {
            let end = self.run(0, |class| class & (WORD | SYMBOL | SPACE) == 0)?;
            let before_word = self.classes.get(end).is_some_and(|class| class & WORD != 0);
            Some(if before_word { self.char_before(end) } else { end })
        };
        (self.text[0].is_ascii_punctuation().then(ascii_word).flatten())
            .or_else(|| self.run(self.after_prefix(WORD | SYMBOL), is(WORD)))
            .or_else(|| self.symbols(is(SYMBOL), is_newline))
            .or_else(unmatched)
    }

    /// `\s*[\r\n]+|\s+(?!\S)|\s+`, without the first alternative for GPT-2.
    fn whitespace(&self, scanner: Scanner) -> usize {
        let end = skip(self.classes, 0, is(SPACE));
        let at_end = end == self.text.len();
        if scanner.family != Family::Gpt2
            && !(at_end && scanner.whole_end)
            && let Some(last) = memchr::memrchr2(b'\r', b'\n', &self.text[..end])
        {
            return last + 1;
        }
        let last = self.char_before(end);
        if at_end || last == 0 { end } else { last }
    }

    /// `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+`
    fn ending_in_lower(&self, start: usize) -> Option<usize> {
        let middle = skip(self.classes, start, is(UPPER | MARK));
        self.run(middle, is(LOWER | MARK)).or_else(|| {
            let last = self.classes[start..middle].iter().copied().rposition(is(LOWER | MARK))?;
            Some(start + last + 1)
        })
    }

    fn number(&self, digits: usize) -> Option<usize> {
        let mut end = 0;
        for _ in 0..digits {
            if self.classes.get(end).is_some_and(|class| class & NUMBER != 0) {
                end += char_len(self.text[end]);
            }
        }
        (end > 0).then_some(end)
    }

    fn symbols(&self, is_symbol: impl Fn(u8) -> bool, is_tail: fn(u8) -> bool) -> Option<usize> {
        Some(skip(self.text, self.run(self.after_space(), is_symbol)?, is_tail))
    }

    fn run(&self, start: usize, wanted: impl Fn(u8) -> bool) -> Option<usize> {
        Some(skip(self.classes, start, wanted)).filter(|&end| end > start)
    }

    fn after_space(&self) -> usize {
        usize::from(self.text[0] == b' ')
    }

    /// Skips the first character unless it is a line break or of an excluded class.
    fn after_prefix(&self, excluded: u8) -> usize {
        let is_prefix = self.classes[0] & excluded == 0 && !is_newline(self.text[0]);
        if is_prefix { char_len(self.text[0]) } else { 0 }
    }

    fn char_before(&self, end: usize) -> usize {
        self.text[..end].iter().rposition(|&byte| !is_continuation(byte)).unwrap_or(0)
    }
}

fn skip(bytes: &[u8], start: usize, wanted: impl Fn(u8) -> bool) -> usize {
    start + bytes[start..].iter().take_while(|&&byte| wanted(byte)).count()
}
