//! The rank at which two symbols merge: a perfect hash table, so a look-up has no branch.
//!
//! Keys fall into small buckets, and each bucket has a *pilot* that sends its keys to free slots.
//! Most pairs do not merge, so each bucket also has a small Bloom filter that spares the slot.

use super::NONE;
use super::merge::{Query, Rules};
use crate::base::cpu::{mix, prefetch};

#[derive(Clone, Copy)]
pub struct Pairs<'a> {
    /// Each bucket's pilot and filter.
    pub(super) buckets: &'a [[u16; 2]],
    /// A key, above its rank.
    pub(super) slots: &'a [u64],
    pub(super) seed: u64,
}

#[inline(always)]
pub(super) fn key(left: u32, right: u32) -> u64 {
    u64::from(left) << 21 | u64::from(right)
}

#[inline(always)]
fn bucket(hash: u64, buckets: usize) -> usize {
    (((hash >> 32) * buckets as u64) >> 32) as usize
}

#[inline(always)]
fn filter(hash: u64) -> u16 {
    1 << (hash >> 32 & 15) | 1 << (hash >> 36 & 15)
}

#[inline(always)]
fn slot(hash: u64, pilot: u16, slots: usize) -> usize {
    ((u64::from((hash as u32).wrapping_mul(pilot.into())) * slots as u64) >> 32) as usize
}

impl Rules for Pairs<'_> {
    #[inline(always)]
    fn ask(&self, left: u32, right: u32) -> Query {
        let key = key(left, right);
        let hash = mix(key, self.seed);
        let [pilot, members] = self.buckets[bucket(hash, self.buckets.len())];
        let may_merge = members & filter(hash) == filter(hash);
        // Slot zero stays in the CPU's cache, and holds another key.
        let slot = slot(hash, pilot * u16::from(may_merge), self.slots.len());
        prefetch(self.slots.as_ptr().wrapping_add(slot));
        Query { key, slot }
    }

    #[inline(always)]
    fn answer(&self, Query { key, slot }: Query) -> u32 {
        (self.slots[slot] ^ key << 21).min(NONE.into()) as u32
    }
}

/// Returns the seed, buckets and slots for keys and their ranks. Of a key's ranks the highest counts.
pub(super) fn build(
    ranks: impl Iterator<Item = (u64, u32)>,
    mut seed: u64,
) -> (u64, Vec<[u16; 2]>, Vec<u64>) {
    // A hash, and what the slot will hold.
    let mut entries: Vec<_> = ranks.map(|(key, rank)| (0, key << 21 | u64::from(rank))).collect();
    loop {
        entries.iter_mut().for_each(|(hash, entry)| *hash = mix(*entry >> 21, seed));
        entries.sort_unstable_by_key(|&(hash, entry)| u128::from(hash) << 64 | u128::from(!entry));
        entries.dedup_by_key(|(_, entry)| *entry >> 21);
        if let Some((pilots, slots)) = try_build(&entries) {
            return (seed, pilots, slots);
        }
        seed = seed.wrapping_add(0x9E37_79B9_7F4A_7C15);
    }
}

/// The entries are sorted by their hashes.
fn try_build(entries: &[(u64, u64)]) -> Option<(Vec<[u16; 2]>, Vec<u64>)> {
    let mut pilots = vec![[1, 0]; entries.len() / 4 + 1];
    let mut slots = vec![u64::MAX; entries.len() * 5 / 4 + 16];
    let mut taken = vec![false; slots.len()];
    let count = pilots.len();
    let mut buckets: Vec<_> =
        entries.chunk_by(|a, b| bucket(a.0, count) == bucket(b.0, count)).collect();
    buckets.sort_by_key(|members| std::cmp::Reverse(members.len()));

    for members in buckets {
        let pilot = (1..=u16::MAX).step_by(2).find(|&pilot| {
            let places = members.iter().map(|&(hash, _)| slot(hash, pilot, slots.len()));
            if places.clone().fold(false, |any, place| any | taken[place]) {
                return false;
            }
            let take = |&place: &usize| !std::mem::replace(&mut taken[place], true);
            let placed = places.clone().take_while(take).count();
            if placed < members.len() {
                places.take(placed).for_each(|place| taken[place] = false);
            }
            placed == members.len()
        })?;
        let filter = members.iter().fold(0, |all, &(hash, _)| all | filter(hash));
        pilots[bucket(members[0].0, count)] = [pilot, filter];
        for &(hash, entry) in members {
            slots[slot(hash, pilot, taken.len())] = entry;
        }
    }
    Some((pilots, slots))
}
