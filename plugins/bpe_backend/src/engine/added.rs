//! Finds added tokens in text, by the rules that `tokenry.plugin.Pipeline` states.
//!
//! An automaton for a large table is slow to build and slower than the encoder to run. Here a
//! filter says where a token may start, and a search of the sorted spellings says which one does.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;

use crate::base::Error;
use crate::base::cpu::{bits, mix};
use crate::base::unicode::{CLASSES, SPACE, WORD};

#[derive(Clone, Copy)]
pub struct Rules {
    pub id: u32,
    pub lstrip: bool,
    pub rstrip: bool,
    pub single_word: bool,
}

/// The added tokens that stay text, and the first of them that a text has spelt.
#[derive(Clone)]
pub struct Ignored {
    ids: Arc<HashSet<u32>>,
    /// `NOT_SEEN`, then an id, then `REPORTED`. It is written twice at most, so reading is cheap.
    first_seen: Arc<AtomicU32>,
}

impl Ignored {
    const NOT_SEEN: u32 = u32::MAX;
    const REPORTED: u32 = u32::MAX - 1;

    pub fn new(ids: HashSet<u32>) -> Self {
        Self { ids: Arc::new(ids), first_seen: Arc::new(Self::NOT_SEEN.into()) }
    }

    /// Says whether a token that a text spells is ignored, and remembers the first such.
    fn note(&self, id: u32) -> bool {
        let is_ignored = self.ids.contains(&id);
        if is_ignored && self.first_seen.load(Relaxed) == Self::NOT_SEEN {
            // If another thread was first, its token stands.
            let _ = self.first_seen.compare_exchange(Self::NOT_SEEN, id, Relaxed, Relaxed);
        }
        is_ignored
    }

    /// Returns the first ignored token that a text has spelt, to one caller only.
    #[inline]
    pub fn take_first_seen(&self) -> Option<u32> {
        let id = self.first_seen.load(Relaxed);
        if id >= Self::REPORTED {
            return None;
        }
        self.first_seen.compare_exchange(id, Self::REPORTED, Relaxed, Relaxed).ok()
    }
}

struct Token {
    spelling: Box<str>,
    rules: Rules,
    /// The longest other token with which this one starts.
    prefix: Option<usize>,
}

#[derive(Default)]
pub struct Matcher {
    /// In the order of their spellings.
    tokens: Vec<Token>,
    /// The first eight bytes of each spelling, as numbers in the same order.
    heads: Vec<u64>,
    filter: Option<Filter>,
}

impl Matcher {
    /// Of tokens with the same spelling, the first counts. An empty one never matches.
    pub fn new(mut spelt: Vec<(Box<str>, Rules)>) -> Self {
        spelt.retain(|token| !token.0.is_empty());
        // Sorting by heads reads each spelling once, and leaves the second sort little to do.
        spelt.sort_by_cached_key(|token| head(token.0.as_bytes()).swap_bytes());
        spelt.sort_by(|a, b| a.0.cmp(&b.0));
        spelt.dedup_by(|a, b| a.0 == b.0);
        let mut tokens: Vec<Token> = Vec::with_capacity(spelt.len());
        for (spelling, rules) in spelt {
            let prefix = longest_from(&tokens, tokens.len().checked_sub(1), spelling.as_bytes());
            tokens.push(Token { spelling, rules, prefix });
        }
        let heads = tokens.iter().map(|token| head(token.spelling.as_bytes()).swap_bytes());
        let filter = (!tokens.is_empty()).then(|| Filter::new(&tokens));
        Self { heads: heads.collect(), tokens, filter }
    }

    pub fn tokens(&self) -> impl Iterator<Item = (&str, Rules)> {
        self.tokens.iter().map(|token| (&*token.spelling, token.rules))
    }

    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    /// Whether some token is spelt in a place of `text` that overlaps `range`.
    pub fn touches(&self, text: &str, range: Range<usize>) -> bool {
        let mut from = 0;
        while let Some((found, _)) = self.find(text.as_bytes(), from) {
            if found.end > range.start {
                return found.start < range.end;
            }
            from = found.start + 1;
        }
        false
    }

    /// Visits each token's span with its id, and each segment between them with none.
    #[inline]
    pub fn split(
        &self,
        text: &str,
        ignored: &Ignored,
        mut visit: impl FnMut(Range<usize>, Option<u32>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let is_word = |character| CLASSES.has(character, WORD);
        let is_space = |character| CLASSES.has(character, SPACE);
        let (mut done, mut from, mut stripped_to) = (0, 0, 0);
        while let Some((Range { mut start, mut end }, rules)) = self.find(text.as_bytes(), from) {
            from = end;
            let in_word = || text[..start].ends_with(is_word) || text[end..].starts_with(is_word);
            if (rules.single_word && in_word()) || ignored.note(rules.id) {
                continue;
            }
            if rules.lstrip {
                start = done + text[done..start.max(done)].trim_end_matches(is_space).len();
            }
            if rules.rstrip {
                // The next match may lie in this whitespace, which must not be read again.
                end = text.len() - text[end.max(stripped_to)..].trim_start_matches(is_space).len();
                stripped_to = end;
            }
            if done < start {
                visit(done..start, None)?;
            }
            if start < end {
                visit(start..end, Some(rules.id))?;
            }
            done = end;
        }
        if done < text.len() { visit(done..text.len(), None) } else { Ok(()) }
    }

    /// The leftmost and longest match from a place.
    fn find(&self, text: &[u8], mut from: usize) -> Option<(Range<usize>, Rules)> {
        let filter = self.filter.as_ref()?;
        loop {
            let start = from + filter.find(&text[from..])?;
            let (rest, key) = (&text[start..], head(&text[start..]).swap_bytes());
            let low = self.heads.partition_point(|&head| head < key);
            let high = low + self.heads[low..].partition_point(|&head| head == key);
            let tied = self.tokens[low..high].partition_point(|it| it.spelling.as_bytes() <= rest);
            if let Some(found) = longest_from(&self.tokens, (low + tied).checked_sub(1), rest) {
                let Token { spelling, rules, .. } = &self.tokens[found];
                return Some((start..start + spelling.len(), *rules));
            }
            from = start + 1;
        }
    }
}

/// The longest token with which `text` starts, given the last that does not sort after it.
fn longest_from(tokens: &[Token], last: Option<usize>, text: &[u8]) -> Option<usize> {
    std::iter::successors(last, |&at| tokens[at].prefix)
        .find(|&at| text.starts_with(tokens[at].spelling.as_bytes()))
}

/// The first eight bytes, the first of them lowest, with zeros for those that are missing.
#[inline(always)]
fn head(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&whole) => u64::from_le_bytes(whole),
        None => bytes.iter().rev().fold(0, |head, &byte| head << 8 | u64::from(byte)),
    }
}

struct Filter {
    /// The bytes with which tokens start, if these are few and rare, as `<` and `[` are.
    rare_starts: Option<[u8; 3]>,
    /// For each two bytes, how many bits of a head the shortest token with that start leaves over.
    spare_bits: Box<[u8; 1 << 16]>,
    /// A Bloom filter of the heads, each cut to that length.
    heads: Vec<u64>,
    /// The same for at most four bytes, and small enough to stay in the CPU's cache.
    openings: Box<[bool; 1 << 16]>,
}

impl Filter {
    fn new(tokens: &[Token]) -> Self {
        let spellings = || tokens.iter().map(|token| token.spelling.as_bytes());
        let mut starts: Vec<u8> = spellings().map(|spelling| spelling[0]).collect();
        starts.dedup();
        let are_rare = starts.len() <= 3 && starts.iter().all(u8::is_ascii_punctuation);
        let mut filter = Self {
            rare_starts: are_rare.then(|| std::array::from_fn(|at| starts[at % starts.len()])),
            spare_bits: vec![0; 1 << 16].try_into().expect("it has that size"),
            heads: vec![0; (tokens.len() / 4).next_power_of_two().max(1 << 10)],
            openings: vec![false; 1 << 16].try_into().expect("it has that size"),
        };
        for spelling in spellings() {
            let seconds = spelling.get(1).map_or(0..=255, |&second| second..=second);
            for second in seconds {
                let spare = &mut filter.spare_bits[head(&[spelling[0], second]) as usize];
                *spare = (*spare).max(64 - 8 * spelling.len().min(8) as u8);
            }
        }
        for spelling in spellings() {
            let (word, bits) = filter.place(head(spelling));
            filter.heads[word] |= bits;
            filter.openings[filter.opening(head(spelling))] = true;
        }
        filter
    }

    #[inline(always)]
    fn place(&self, head: u64) -> (usize, u64) {
        let kept = head.wrapping_shl(self.spare_bits[usize::from(head as u16)].into());
        let hash = mix(kept, 0);
        let bits = 1 << (hash >> 58) | 1 << (hash >> 52 & 63) | 1 << (hash >> 46 & 63);
        (hash as usize & (self.heads.len() - 1), bits)
    }

    #[inline(always)]
    fn opening(&self, head: u64) -> usize {
        let kept = head.wrapping_shl(self.spare_bits[usize::from(head as u16)].max(32).into());
        (((kept >> 32) as u32).wrapping_mul(0x9E37_79B1) >> 16) as usize
    }

    #[inline(always)]
    fn passes(&self, text: &[u8]) -> bool {
        let (word, bits) = self.place(head(text));
        self.heads[word] & bits == bits
    }

    /// The first place at which a token may start.
    fn find(&self, text: &[u8]) -> Option<usize> {
        match self.rare_starts {
            Some([a, b, c]) => {
                memchr::memchr3_iter(a, b, c, text).find(|&at| self.passes(&text[at..]))
            }
            None => {
                let mut start = 0;
                while let Some(block) = text[start..].first_chunk::<24>() {
                    let opens = |at: usize| self.openings[self.opening(head(&block[at..]))];
                    let places = (0..16).fold(0, |all, at| all | u64::from(opens(at)) << at);
                    if let Some(at) = bits(places).find(|&at| self.passes(&block[at..])) {
                        return Some(start + at);
                    }
                    start += 16;
                }
                (start..text.len()).find(|&at| self.passes(&text[at..]))
            }
        }
    }
}
