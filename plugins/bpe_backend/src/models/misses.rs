//! The pieces that the cache does not know, put aside to be encoded in a group.

use std::ops::Range;

use super::cache::{Key, Table};

/// So many pieces are enough to keep the memory system busy.
pub const GROUP: usize = 32;

/// What a group is encoded from.
pub struct Context<'a> {
    pub cache: &'a Table,
    /// A padded segment.
    pub text: &'a [u8],
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub fn key(&self, span: &Range<usize>) -> Option<Key<'a>> {
        Key::new(&self.text[span.start..], span.len(), false)
    }

    #[inline(always)]
    pub fn recall(&self, key: Option<Key>) -> Option<&'a [u32]> {
        self.cache.get(key?)
    }

    #[inline(always)]
    pub fn remember(&self, key: Option<Key>, ids: &[u32]) {
        if let Some(key) = key {
            self.cache.insert(key, ids);
        }
    }
}

pub struct Miss {
    pub span: Range<usize>,
    /// Where in the output its ids belong.
    place: usize,
    pub parts: Range<usize>,
}

/// A whole piece, or a fragment between its barriers.
pub struct Part {
    /// Empty if the ids are known without merging.
    pub span: Range<usize>,
    pub is_fragment: bool,
    pub ids: Range<usize>,
}

impl Part {
    #[inline(always)]
    pub fn known(ids: Range<usize>) -> Self {
        Self { span: 0..0, is_fragment: false, ids }
    }
}

/// A group of pieces. One value is reused for many groups.
#[derive(Default)]
pub struct Misses {
    pub misses: Vec<Miss>,
    pub parts: Vec<Part>,
    pub ids: Vec<u32>,
}

impl Misses {
    /// Adds a piece whose ids belong at `place` of the output.
    #[inline(always)]
    pub fn push(&mut self, span: Range<usize>, place: usize) {
        self.misses.push(Miss { span, place, parts: 0..0 });
    }

    /// Has `encode` append the ids of each piece.
    #[inline(always)]
    pub fn encode_each<E>(
        &mut self,
        mut encode: impl FnMut(Range<usize>, &mut Vec<u32>) -> Result<(), E>,
    ) -> Result<(), E> {
        for miss in &mut self.misses {
            let start = self.ids.len();
            encode(miss.span.clone(), &mut self.ids)?;
            miss.parts = append(&mut self.parts, [Part::known(start..self.ids.len())]);
        }
        Ok(())
    }

    /// Inserts the ids of all pieces into the output, remembers them, and empties the group.
    #[inline(always)]
    pub fn splice(&mut self, context: &Context, out: &mut Vec<u32>) {
        // From the back, so that each id that is there already moves once.
        let (mut moved_from, more) = (out.len(), self.parts.iter().map(|part| part.ids.len()));
        out.resize(out.len() + more.sum::<usize>(), 0);
        let mut at = out.len();
        while let Some(miss) = self.misses.pop() {
            at -= moved_from - miss.place;
            out.copy_within(miss.place..moved_from, at);
            let end = at;
            for part in self.parts[miss.parts].iter().rev() {
                for &id in self.ids[part.ids.clone()].iter().rev() {
                    at -= 1;
                    out[at] = id;
                }
            }
            context.remember(context.key(&miss.span), &out[at..end]);
            moved_from = miss.place;
        }
        self.parts.clear();
        self.ids.clear();
    }
}

#[inline(always)]
pub fn append<T>(items: &mut Vec<T>, more: impl IntoIterator<Item = T>) -> Range<usize> {
    let start = items.len();
    items.extend(more);
    start..items.len()
}
