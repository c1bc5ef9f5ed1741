//! Encodes a group of pieces that the cache does not know.
//!
//! Such a piece takes a chain of look-ups in large tables, and nearly all of its time is spent
//! waiting for memory. So each stage runs over the whole group and asks for what the next will
//! read, and the waits overlap.

use std::ops::Range;

use super::Tables;
use crate::base::cpu::{Vector, lowest};
use crate::models::bpe::merge::{Lane, Merger};
use crate::models::cache::Key;
use crate::models::misses::{Context, GROUP, Misses, Part, append};
use crate::vocab::tokens::Home;

/// Working memory. One value is reused for many groups.
#[derive(Default)]
pub struct Lanes {
    merger: Merger,
    /// The number of each piece that may be a token, and where it would be among them.
    wholes: Vec<(usize, Home)>,
    /// The hash of each fragment.
    fragments: Vec<u32>,
    lanes: Vec<Lane>,
    /// The hash and the part of each lane in use.
    merging: Vec<(u32, usize)>,
    /// Parts, each with an earlier one that has the same bytes.
    repeats: Vec<(usize, usize)>,
}

impl Tables<'_> {
    /// Gives each piece of a group its parts, and each part its ids.
    #[inline(always)]
    pub fn solve(
        &self,
        vector: impl Vector,
        context: &Context,
        group: &mut Misses,
        work: &mut Lanes,
    ) {
        self.cut_into_parts(vector, context, group, work);
        // The fragments' links have been asked for, and now their records are.
        for &hash in &work.fragments {
            context.cache.index().guess(hash);
        }
        self.find_whole_tokens(context, group, work);
        self.encode_parts(context, group, work);
    }

    /// Appends the ids of one piece, without the cache.
    pub fn encode(&self, piece: &[u8], work: &mut Lanes, out: &mut Vec<u32>) {
        if let Some(id) = self.tokens.whole(piece) {
            return out.push(id);
        }
        // As in `tokenizers`, bytes that have no token are dropped, and their neighbours may merge.
        let known: Vec<_> = piece.iter().copied().filter(|&byte| self.has_byte(byte)).collect();
        self.merge_alone(&known, work, out);
    }

    /// The key of a part that is merged. It differs from a whole piece's only where their ids can.
    #[inline(always)]
    fn part_key<'t>(&self, context: &Context<'t>, span: &Range<usize>) -> Option<Key<'t>> {
        Key::new(&context.text[span.start..], span.len(), self.has_shortcuts)
    }

    #[inline(always)]
    fn cut_into_parts(
        &self,
        vector: impl Vector,
        context: &Context,
        group: &mut Misses,
        work: &mut Lanes,
    ) {
        work.wholes.clear();
        work.fragments.clear();
        for (number, miss) in group.misses.iter_mut().enumerate() {
            let (first, piece) = (group.parts.len(), &context.text[miss.span.clone()]);
            if self.drops_bytes_of(piece) {
                let start = group.ids.len();
                self.encode(piece, work, &mut group.ids);
                miss.parts = append(&mut group.parts, [Part::known(start..group.ids.len())]);
                continue;
            }
            let cuts = is_worth_cutting(vector, &context.text[miss.span.start..], piece.len());
            for fragment in self.barriers.fragments(piece, cuts) {
                let is_fragment = fragment.len() < piece.len();
                let span = miss.span.start + fragment.start..miss.span.start + fragment.end;
                if is_fragment && let Some(Key { hash, .. }) = self.part_key(context, &span) {
                    context.cache.index().prefetch(hash);
                    work.fragments.push(hash);
                }
                group.parts.push(Part { span, is_fragment, ids: 0..0 });
            }
            miss.parts = first..group.parts.len();
            // A token that merging makes has no barrier.
            if miss.parts.len() == 1 || self.has_shortcuts {
                let home = self.tokens.home(piece);
                self.tokens.prefetch_index(home);
                work.wholes.push((number, home));
            }
        }
    }

    /// Settles the pieces that are one token.
    #[inline(always)]
    fn find_whole_tokens(&self, context: &Context, group: &mut Misses, work: &Lanes) {
        work.wholes.iter().for_each(|&(_, home)| self.tokens.prefetch_entry(home));
        work.wholes.iter().for_each(|&(_, home)| self.tokens.prefetch_bytes(home));
        for &(number, home) in &work.wholes {
            let miss = &group.misses[number];
            if let Some(id) = self.tokens.whole_from(home, &context.text[miss.span.clone()]) {
                let parts = &mut group.parts[miss.parts.clone()];
                parts.fill_with(|| Part::known(0..0));
                parts[0].ids = append(&mut group.ids, [id]);
            }
        }
    }

    #[inline(always)]
    fn encode_parts(&self, context: &Context, group: &mut Misses, work: &mut Lanes) {
        work.lanes.resize_with(GROUP, Lane::default);
        for number in 0..group.parts.len() {
            let Part { ref span, is_fragment, .. } = group.parts[number];
            if span.is_empty() {
                continue;
            }
            let (key, bytes) = (self.part_key(context, span), &context.text[span.clone()]);
            if let Some(known) = context.recall(key.filter(|_| is_fragment)) {
                group.parts[number].ids = append(&mut group.ids, known.iter().copied());
            } else if let Some(Key { hash, .. }) = key.filter(|_| bytes.len() <= Lane::MAX_LEN) {
                let is_same = |&&(other_hash, other): &&(u32, usize)| {
                    other_hash == hash && context.text[group.parts[other].span.clone()] == *bytes
                };
                if let Some(&(_, earlier)) = work.merging.iter().find(is_same) {
                    work.repeats.push((number, earlier));
                    continue;
                }
                work.lanes[work.merging.len()].start_bytes(&self.pairs, self.of_bytes, bytes);
                work.merging.push((hash, number));
                if work.merging.len() == GROUP {
                    self.run_lanes(context, group, work);
                }
            } else {
                let ids = self.merge_alone(bytes, work, &mut group.ids);
                self.settle(context, group, number, ids);
            }
        }
        self.run_lanes(context, group, work);
        for (number, earlier) in work.repeats.drain(..) {
            group.parts[number].ids = group.parts[earlier].ids.clone();
        }
    }

    #[inline(always)]
    fn run_lanes(&self, context: &Context, group: &mut Misses, work: &mut Lanes) {
        Lane::run(&mut work.lanes[..work.merging.len()], &self.pairs);
        for lane in 0..work.merging.len() {
            let symbols = work.lanes[lane].symbols();
            let ids = append(&mut group.ids, symbols.map(|symbol| self.id(symbol)));
            self.settle(context, group, work.merging[lane].1, ids);
        }
        work.merging.clear();
    }

    #[inline(always)]
    fn settle(&self, context: &Context, group: &mut Misses, number: usize, ids: Range<usize>) {
        let part = &mut group.parts[number];
        if part.is_fragment {
            let key = self.part_key(context, &part.span);
            context.remember(key, &group.ids[ids.clone()]);
        }
        part.ids = ids;
    }

    fn merge_alone(&self, bytes: &[u8], work: &mut Lanes, ids: &mut Vec<u32>) -> Range<usize> {
        let start = ids.len();
        if !bytes.is_empty() {
            work.merger.merge_bytes(&self.pairs, self.of_bytes, bytes, ids);
        }
        ids[start..].iter_mut().for_each(|symbol| *symbol = self.id(*symbol));
        start..ids.len()
    }
}

/// A word of one- and two-byte letters merges sooner than its few barriers are found.
#[inline(always)]
fn is_worth_cutting(vector: impl Vector, padded: &[u8], len: usize) -> bool {
    if len > Lane::MAX_LEN {
        return !padded[..len].is_ascii();
    }
    let head = padded.first_chunk().expect("the text is padded");
    vector.within64(head, 0xE0, 0xFF) & lowest(len) != 0
}
