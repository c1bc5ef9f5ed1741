//! The vocabulary: each id's bytes, and a hash table from bytes to id.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::names;
use crate::base::cpu::prefetch;

/// The flags of an id. A gap has none.
pub(crate) const PRESENT: u8 = 1;
/// The token's bytes are its name.
pub(crate) const LITERAL: u8 = 2;
/// Merging makes this token. For byte-level BPE, a piece with its bytes also encodes as it.
pub(crate) const EMITTED: u8 = 4;
/// Some merge takes this token.
pub(crate) const MERGED: u8 = 8;

/// A slot of the index is zero, or an id plus one under a few bits of its hash.
const ID_BITS: u32 = 25;

/// The first slot to try for some bytes, and the bits of their hash that a slot holds.
#[derive(Clone, Copy)]
pub struct Home {
    place: usize,
    check: u32,
}

#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    /// Where each id's bytes start, and where the last one's end.
    pub starts: &'a [u32],
    pub bytes: &'a [u8],
    pub(crate) flags: &'a [u8],
    /// Open addressing over a power of two of slots.
    pub(crate) index: &'a [u32],
    pub(crate) seed: u64,
    pub names_spell_bytes: bool,
}

impl<'a> Tokens<'a> {
    /// The highest id plus one.
    pub fn size(&self) -> usize {
        self.flags.len()
    }

    pub(crate) fn has(&self, id: usize, flag: u8) -> bool {
        self.flags.get(id).is_some_and(|flags| flags & flag != 0)
    }

    #[inline(always)]
    pub fn at(&self, id: usize) -> &'a [u8] {
        &self.bytes[self.starts[id] as usize..self.starts[id + 1] as usize]
    }

    pub fn get(&self, id: usize) -> Option<&'a [u8]> {
        self.has(id, PRESENT).then(|| self.at(id))
    }

    pub fn name(&self, id: usize) -> Option<Cow<'a, str>> {
        let bytes = self.get(id)?;
        Some(if self.has(id, LITERAL) {
            String::from_utf8_lossy(bytes)
        } else {
            names::spell(bytes).into()
        })
    }

    pub fn id_of(&self, name: &str, buffer: &mut Vec<u8>) -> Option<u32> {
        if !self.names_spell_bytes {
            return self.literal(name);
        }
        buffer.clear();
        let literal = if names::read(name, buffer) { LITERAL } else { 0 };
        self.find(buffer, LITERAL, literal).ok()
    }

    /// The id of a name that stands for its own UTF-8.
    pub fn literal(&self, name: &str) -> Option<u32> {
        self.find(name.as_bytes(), LITERAL, LITERAL).ok()
    }

    /// The tokens that stand in for each byte.
    pub fn fallbacks(&self) -> Vec<Option<u32>> {
        (0..=u8::MAX).map(|byte| self.literal(&names::fallback_name(byte))).collect()
    }

    /// The token that a whole piece encodes as, if it is just one.
    #[inline(always)]
    pub fn whole(&self, piece: &[u8]) -> Option<u32> {
        self.whole_from(self.home(piece), piece)
    }

    /// As `whole`, given the piece's `home`.
    #[inline(always)]
    pub fn whole_from(&self, home: Home, piece: &[u8]) -> Option<u32> {
        self.find_from(home, piece, EMITTED, EMITTED).ok()
    }

    /// Finds the id with these bytes whose flags under `mask` are `wanted`. Failing that, returns
    /// the free slot for it, and what to put there less the id.
    #[inline(always)]
    pub(crate) fn find(&self, bytes: &[u8], mask: u8, wanted: u8) -> Result<u32, (usize, u32)> {
        self.find_from(self.home(bytes), bytes, mask, wanted)
    }

    #[inline(always)]
    pub(super) fn find_from(
        &self,
        Home { mut place, check }: Home,
        bytes: &[u8],
        mask: u8,
        wanted: u8,
    ) -> Result<u32, (usize, u32)> {
        loop {
            place &= self.index.len() - 1;
            if self.index[place] == 0 {
                return Err((place, check + 1));
            }
            let id = (self.index[place] ^ check).wrapping_sub(1) as usize;
            if id < 1 << ID_BITS && self.flags[id] & mask == wanted && self.at(id) == bytes {
                return Ok(id as u32);
            }
            place += 1;
        }
    }

    #[inline(always)]
    pub fn home(&self, bytes: &[u8]) -> Home {
        let hash = xxh3_64_with_seed(bytes, self.seed);
        let check = (hash >> 32) as u32 >> ID_BITS << ID_BITS;
        Home { place: hash as usize & (self.index.len() - 1), check }
    }

    /// The id that the bytes with this home most likely have, or else zero.
    #[inline(always)]
    fn guess(&self, Home { place, check }: Home) -> usize {
        let id = |probe| self.index[(place + probe) & (self.index.len() - 1)] ^ check;
        let id = id(0).wrapping_sub(1).min(id(1).wrapping_sub(1)) as usize;
        if id < self.size() { id } else { 0 }
    }

    /// The first of three requests for what `whole_from` reads. Each reads what the last asked for.
    #[inline(always)]
    pub fn prefetch_index(&self, home: Home) {
        prefetch(&self.index[home.place]);
    }

    #[inline(always)]
    pub fn prefetch_entry(&self, home: Home) {
        let id = self.guess(home);
        prefetch(&self.starts[id]);
        prefetch(&self.flags[id]);
    }

    #[inline(always)]
    pub fn prefetch_bytes(&self, home: Home) {
        prefetch(self.at(self.guess(home)).as_ptr());
    }
}
