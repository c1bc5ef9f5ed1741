//! SentencePiece's precompiled character map. `tokenizers` applies it in a way of its own.

use unicode_segmentation::UnicodeSegmentation;

use super::steps::Sink;
use crate::base::Error;
use crate::base::unicode::is_continuation;

/// A longer grapheme cluster is looked up one character at a time.
const MAX_CLUSTER_BYTES: usize = 5;

pub struct CharMap {
    /// A trie in the layout of darts-clone. A key's value is its place in `replacements`.
    units: Vec<u32>,
    /// Each ends with a NUL.
    replacements: String,
}

impl CharMap {
    /// `data` is the size of the trie in bytes, the trie, and the replacements.
    pub fn new(data: &[u8]) -> Option<Self> {
        let (size, rest) = data.split_first_chunk()?;
        let (trie, replacements) =
            rest.split_at_checked(u32::from_le_bytes(*size) as usize / 4 * 4)?;
        let units = trie.as_chunks().0.iter().map(|&unit| u32::from_le_bytes(unit)).collect();
        Some(Self { units, replacements: str::from_utf8(replacements).ok()?.into() })
    }

    /// Maps a text as `tokenizers` does.
    pub(super) fn rewrite(&self, text: &str, out: &mut impl Sink) -> Result<(), Error> {
        for cluster in text.graphemes(true) {
            if cluster.len() <= MAX_CLUSTER_BYTES
                && let Some(new) = self.find(cluster)?
            {
                substitute(cluster.chars().count(), new, out);
                continue;
            }
            for character in cluster.chars() {
                match self.find(character.encode_utf8(&mut [0; 4]))? {
                    Some(new) => substitute(1, new, out),
                    None => out.emit(character, 1),
                }
            }
        }
        Ok(())
    }

    /// The replacement for the *shortest* key with which `text` starts. It stands for all of `text`,
    /// which is why a mark after a mapped letter is lost.
    fn find(&self, text: &str) -> Result<Option<&str>, Error> {
        let (mut node, mut bytes) = (self.root()?, text.bytes().take_while(|&byte| byte != 0));
        while let Some(byte) = bytes.next()
            && let Some((child, ends_key)) = self.step(node, byte)?
        {
            if ends_key {
                return self.replacement(child).map(Some);
            }
            node = child;
        }
        Ok(None)
    }

    /// The replacement for the longest key with which `text` starts, and that key's length. This is
    /// how SentencePiece itself uses the map.
    #[inline(always)]
    pub fn longest_rule(&self, text: &[u8]) -> Result<Option<(&[u8], usize)>, Error> {
        let (mut node, mut longest) = (self.root()?, None);
        for (&byte, len) in text.iter().zip(1..) {
            let Some((child, ends_key)) = self.step(node, byte)? else { break };
            if ends_key {
                longest = Some((child, len));
            }
            node = child;
        }
        let Some((leaf, len)) = longest else { return Ok(None) };
        if text.get(len).is_some_and(|&next| is_continuation(next)) {
            return Err(Error::DamagedMap);
        }
        Ok(Some((self.replacement(leaf)?.as_bytes(), len)))
    }

    /// The lowest byte that follows `first` in some key: 0 if it is a key itself, and 256 if it
    /// starts none. Damage counts as a key, so that `longest_rule` comes upon it.
    pub fn lowest_second_byte(&self, first: u8) -> u16 {
        match self.root().and_then(|root| self.step(root, first)) {
            Ok(None) => 256,
            Ok(Some((node, false))) => {
                (0..256).find(|&second| self.step(node, second as u8) != Ok(None)).unwrap_or(256)
            }
            _ => 0,
        }
    }

    #[inline(always)]
    fn unit(&self, node: usize) -> Result<u32, Error> {
        self.units.get(node).copied().ok_or(Error::DamagedMap)
    }

    #[inline(always)]
    fn root(&self) -> Result<usize, Error> {
        self.unit(0).map(offset)
    }

    /// The child of a node for a byte, and whether a key ends there.
    #[inline(always)]
    fn step(&self, node: usize, byte: u8) -> Result<Option<(usize, bool)>, Error> {
        let place = node ^ usize::from(byte);
        let unit = self.unit(place)?;
        let is_child = unit & 0x8000_00FF == u32::from(byte);
        Ok(is_child.then(|| (place ^ offset(unit), unit & 0x100 != 0)))
    }

    fn replacement(&self, leaf: usize) -> Result<&str, Error> {
        let rest = self.replacements.get((self.unit(leaf)? & 0x7FFF_FFFF) as usize..);
        let rest = rest.ok_or(Error::DamagedMap)?;
        let len = rest.bytes().position(|byte| byte == 0).ok_or(Error::DamagedMap)?;
        Ok(&rest[..len])
    }
}

#[inline(always)]
fn offset(unit: u32) -> usize {
    ((unit >> 10) << ((unit & 0x200) >> 6)) as usize
}

/// Emits `new` for `old` characters.
fn substitute(mut old: usize, new: &str, out: &mut impl Sink) {
    for character in new.chars() {
        out.emit(character, old.min(1));
        old = old.saturating_sub(1);
    }
    if old > 0 {
        out.absorb(old);
    }
}

/// Whether a cluster always ends between two characters of which this holds.
pub(super) fn is_whole_cluster(character: char) -> bool {
    // Marks join the letter before, prefixes the one after, and jamo and flags their own kind.
    let probe = String::from_iter(['a', character, character, 'a']);
    character != '\r' && probe.graphemes(true).count() == 4
}
