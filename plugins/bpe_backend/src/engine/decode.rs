//! Turns ids back into bytes.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use super::Pipeline;
use super::spelling::{Position, Speller};
use crate::base::Error;
use crate::base::cpu::prefetch;
use crate::vocab::tokens::Tokens;

/// Most tokens are shorter than this, and are copied by one move of this size.
const MOVE: usize = 16;
/// The bytes of so many tokens are fetched ahead of their use.
const BLOCK: usize = 128;

/// The names by which added tokens decode.
pub(super) struct AddedNames {
    by_id: HashMap<u32, Box<str>>,
    /// Some id of the vocabulary decodes as something other than its token.
    overrides: bool,
}

impl AddedNames {
    pub fn with_capacity(count: usize) -> Self {
        Self { by_id: HashMap::with_capacity(count), overrides: false }
    }

    pub fn add(&mut self, speller: &Speller, tokens: Tokens, id: u32, name: &str, special: bool) {
        let own = tokens.name(id as usize);
        if own.is_some() && !special {
            return;
        }
        let first = self.by_id.entry(id).or_insert_with(|| name.into());
        if let Some(own) = own {
            let (mut as_added, mut as_own) = (Vec::new(), Vec::new());
            speller.spell_added(first, Position::MIDDLE, &mut as_added);
            speller.spell_own(&own, Position::MIDDLE, &mut as_own);
            self.overrides |= as_added != as_own;
        }
    }
}

impl Pipeline {
    /// Appends the bytes of a whole text.
    pub fn decode(&self, ids: &[u32], out: &mut Vec<u8>) -> Result<(), Error> {
        let (speller, start) = (&self.components.speller, out.len());
        let ids =
            if speller.collapse_repeats { Cow::Owned(self.collapsed(ids)) } else { ids.into() };
        match &ids[..] {
            ids if ids.is_empty() || !speller.minds_position() => self.decode_middle(ids, out)?,
            mut rest if speller.first_has_text => {
                while let (true, [first, later @ ..]) = (out.len() == start, rest) {
                    self.spell(*first, Position { is_first: true, is_last: false }, out)?;
                    rest = later;
                }
                self.decode_middle(rest, out)?;
            }
            &[first, ref middle @ .., last] => {
                self.spell(first, Position { is_first: true, is_last: false }, out)?;
                self.decode_middle(middle, out)?;
                self.spell(last, Position { is_first: false, is_last: true }, out)?;
            }
            only => self.spell(only[0], Position { is_first: true, is_last: true }, out)?,
        }
        if !speller.strip.is_empty() && out[start..].starts_with(speller.strip.as_bytes()) {
            out.drain(start..start + speller.strip.len());
        }
        Ok(())
    }

    /// Appends the bytes that ids stand for in the middle of a text.
    pub fn decode_middle(&self, ids: &[u32], out: &mut Vec<u8>) -> Result<(), Error> {
        let (speller, tokens) = (&self.components.speller, self.model.compiled.tokens());
        if self.added.names.overrides {
            return ids.iter().try_for_each(|&id| self.spell(id, Position::MIDDLE, out));
        }
        if speller.byte_names && tokens.names_spell_bytes {
            return self.copy_tokens(tokens, ids, out);
        }
        let cache = speller.cache(tokens, Position::MIDDLE).expect("the middle is not the end");
        for mut block in ids.chunks(BLOCK) {
            block.iter().for_each(|&id| cache.prefetch(id));
            while let Some(&first) = block.first() {
                let taken = cache.append(block, out);
                if taken == 0 {
                    self.spell(first, Position::MIDDLE, out)?;
                }
                block = &block[taken.max(1)..];
            }
        }
        Ok(())
    }

    /// Decodes byte-level tokens, which are stored as the bytes that they stand for.
    fn copy_tokens(&self, tokens: Tokens, ids: &[u32], out: &mut Vec<u8>) -> Result<(), Error> {
        let Tokens { starts, bytes, .. } = tokens;
        for mut block in ids.chunks(BLOCK) {
            for &id in block {
                let start = starts.get(id as usize).map_or(0, |&start| start as usize);
                prefetch(bytes.as_ptr().wrapping_add(start));
            }
            while let [id, ref rest @ ..] = block[copy_short_tokens(block, starts, bytes, out)..] {
                match starts.get(id as usize..id as usize + 2) {
                    Some(&[start, end]) if start < end => {
                        out.extend(&bytes[start as usize..end as usize])
                    }
                    _ => self.spell(id, Position::MIDDLE, out)?,
                }
                block = rest;
            }
        }
        Ok(())
    }

    /// Appends the bytes of one token.
    pub fn spell(&self, id: u32, at: Position, out: &mut Vec<u8>) -> Result<(), Error> {
        let (speller, tokens) = (&self.components.speller, self.model.compiled.tokens());
        let unknown = Error::UnknownId(id);
        if let Some(name) = self.added.names.by_id.get(&id) {
            speller.spell_added(name, at, out);
        } else if speller.byte_names && tokens.names_spell_bytes {
            out.extend(tokens.get(id as usize).ok_or(unknown)?);
        } else {
            let (cache, start) = (speller.cache(tokens, at), out.len());
            if cache.is_none_or(|cache| cache.append(&[id], out) == 0) {
                speller.spell_own(&tokens.name(id as usize).ok_or(unknown)?, at, out);
                cache.inspect(|cache| cache.insert(id, &out[start..]));
            }
        }
        Ok(())
    }

    /// Keeps one of each run of tokens with the same name.
    fn collapsed(&self, ids: &[u32]) -> Vec<u32> {
        let name = |id: u32| match self.added.names.by_id.get(&id) {
            Some(name) => Some(Cow::from(&**name)),
            None => self.model.compiled.tokens().name(id as usize),
        };
        let mut kept = ids.to_vec();
        kept.dedup_by(|a, b| a == b || name(*a) == name(*b));
        kept
    }
}

/// Appends tokens until one is long, empty or not in the table, and says how many it took.
#[inline(always)]
fn copy_short_tokens(ids: &[u32], starts: &[u32], bytes: &[u8], out: &mut Vec<u8>) -> usize {
    out.reserve(ids.len() * MOVE);
    let (room, mut written, mut taken) = (out.spare_capacity_mut(), 0, 0);
    while let Some(&id) = ids.get(taken)
        && let Some(&[start, end]) = starts.get(id as usize..id as usize + 2)
        && let len @ 1..=MOVE = (end - start) as usize
        && let Some(token) = bytes.get(start as usize..start as usize + MOVE)
        && let Some(place) = room.get_mut(written..written + MOVE)
    {
        for (byte, &value) in place.iter_mut().zip(token) {
            byte.write(value);
        }
        (written, taken) = (written + len, taken + 1);
    }
    // SAFETY: each token was written from where the one before it ends.
    unsafe { out.set_len(out.len() + written) };
    taken
}
