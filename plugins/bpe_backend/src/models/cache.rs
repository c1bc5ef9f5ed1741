//! Remembers the ids of pieces, for all threads at once and without a lock.
//!
//! Records lie end to end in the order of their arrival, and a small hash table links to them. So
//! the common pieces, which come first, are close together, a new piece is known to be new without
//! a look at any record, and only memory in use is ever touched.
//!
//! A record is written before its link and never changes. A table that is full is swapped for
//! another. Two threads that race for a link, or a fork, can at worst lose a record.
//!
//! The first table starts empty: filling it with the common tokens costs more than it saves.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use arc_swap::{ArcSwap, Guard};

use crate::base::cpu::{mix, prefetch};
use crate::base::pages::Pages;

/// Tables grow in steps, because fresh memory is slow to get, and a sparse table slow to read.
const LINKS: [usize; 3] = [1 << 13, 1 << 18, 1 << 20];
const MAX_LINKS: usize = LINKS[LINKS.len() - 1];
/// A batch of so many characters would outgrow the first table, and the second.
const OUTGROWN_BY: [usize; 2] = [1 << 18, 3 << 20];
/// So many neighbouring links may lead to a piece.
const PROBES: usize = 8;
const MAX_PIECE: usize = 256;

/// A link is zero, or the number of a record's cell under these bits of its hash.
const CHECK: u32 = !(MAX_LINKS as u32 - 1);
/// A label is a piece's length, and this flag.
const FRAGMENT: u16 = 1 << 15;

/// How many bytes from the start of a piece `Ends` reads, however short the piece.
pub const END_BYTES: usize = 8;
pub const CELL_IDS: usize = 3;

/// The first and the last eight bytes of a piece. With its length, they tell most pieces apart.
#[derive(Clone, Copy, PartialEq)]
pub struct Ends([u64; 2]);

impl Ends {
    /// Both ends of a shorter piece are the same, and are given with the bytes that follow it.
    #[inline(always)]
    pub fn new(first: [u8; END_BYTES], last: [u8; END_BYTES], len: usize) -> Self {
        let excess = 64 - 8 * len.min(END_BYTES) as u32;
        Self([first, last].map(|bytes| u64::from_le_bytes(bytes).wrapping_shl(excess)))
    }

    #[inline(always)]
    pub fn hash(self, len: usize) -> u32 {
        (mix(self.0[0], self.0[1].rotate_left(29).wrapping_add(len as u64)) >> 20) as u32
    }
}

/// A piece to look up.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    ends: Ends,
    /// The bytes between the ends.
    middle: &'a [u8],
    label: u16,
    pub hash: u32,
}

impl<'a> Key<'a> {
    /// The first `len` bytes of `padded`. A fragment's ids are kept apart from a whole piece's.
    #[inline(always)]
    pub fn new(padded: &'a [u8], len: usize, is_fragment: bool) -> Option<Self> {
        let first = padded.first_chunk().filter(|_| (1..=MAX_PIECE).contains(&len))?;
        let ends = Ends::new(*first, *padded[len.saturating_sub(END_BYTES)..].first_chunk()?, len);
        let middle = &padded[END_BYTES..][..middle_len(len)];
        let label = len as u16 | if is_fragment { FRAGMENT } else { 0 };
        Some(Self { ends, middle, label, hash: ends.hash(len) })
    }
}

#[inline(always)]
fn middle_len(len: usize) -> usize {
    len.saturating_sub(2 * END_BYTES)
}

/// The start of a record, and for most pieces all of it. Further ids run on into the next cells,
/// and the middle of the piece follows the last id.
#[repr(C, align(32))]
struct Cell {
    ends: Ends,
    label: u16,
    count: u16,
    ids: [u32; CELL_IDS],
}

/// A record that is complete, or the empty one in a table's first cell.
#[derive(Clone, Copy)]
pub struct Record<'a>(*const Cell, PhantomData<&'a Table>);

impl<'a> Record<'a> {
    #[inline(always)]
    fn cell(self) -> &'a Cell {
        // SAFETY: the cell lies in a table that outlives us, and no longer changes.
        unsafe { &*self.0 }
    }

    /// Returns the ids and their number if this is a whole piece's record, and of one cell.
    #[inline(always)]
    pub fn if_short(self, ends: Ends, len: usize) -> Option<(&'a [u32; CELL_IDS], usize)> {
        let (cell, count) = (self.cell(), usize::from(self.cell().count));
        let is_short = (1..=2 * END_BYTES).contains(&len) && count <= CELL_IDS;
        (usize::from(cell.label) == len && cell.ends == ends && is_short)
            .then_some((&cell.ids, count))
    }

    /// Returns the ids if this is the record of a whole piece with these ends.
    #[inline(always)]
    pub fn if_whole(self, ends: Ends, piece: &[u8]) -> Option<&'a [u32]> {
        let len = piece.len();
        let middle = piece.get(END_BYTES..END_BYTES + middle_len(len)).unwrap_or_default();
        self.if_matching(ends, len.min(MAX_PIECE + 1) as u16, middle)
    }

    #[inline(always)]
    fn if_matching(self, ends: Ends, label: u16, middle: &[u8]) -> Option<&'a [u32]> {
        if self.cell().label != label || self.cell().ends != ends {
            return None;
        }
        let (ids, own) = self.contents();
        (middle.is_empty() || middle == own).then_some(ids)
    }

    /// The ids, and the middle of the piece.
    #[inline(always)]
    fn contents(self) -> (&'a [u32], &'a [u8]) {
        let (count, len) = (self.cell().count.into(), (self.cell().label & !FRAGMENT).into());
        // SAFETY: `insert` wrote so many ids and then so many bytes there.
        unsafe {
            let ids = (&raw const (*self.0).ids).cast::<u32>();
            let middle = std::slice::from_raw_parts(ids.add(count).cast(), middle_len(len));
            (std::slice::from_raw_parts(ids, count), middle)
        }
    }

    fn key(self) -> Key<'a> {
        let &Cell { ends, label, .. } = self.cell();
        Key { ends, middle: self.contents().1, label, hash: ends.hash((label & !FRAGMENT).into()) }
    }
}

/// Cells that a thread has claimed and not yet used.
#[derive(Clone, Copy)]
struct Run {
    table: u64,
    next: usize,
    left: usize,
    size: usize,
}

impl Run {
    const NONE: Self = Self { table: 0, next: 0, left: 0, size: 0 };
}

const MAX_RUN: usize = 64;

thread_local! {
    static RUN: std::cell::Cell<Run> = const { std::cell::Cell::new(Run::NONE) };
}

pub struct Table {
    /// No other table of this process has the same.
    number: u64,
    links: *const AtomicU32,
    /// The number of links, which is a power of two.
    size: usize,
    cells: *mut Cell,
    claimed: Claimed,
    /// The table is renewed once more cells than this are claimed.
    due: AtomicUsize,
    _memory: Pages,
}

/// How many cells have been asked for. On a cache line of its own, because all threads write it.
#[repr(align(64))]
struct Claimed(AtomicUsize);

// SAFETY: the table owns its memory. A thread writes only the cells that it has claimed by an
// atomic operation, and others read them only after the link that publishes them.
unsafe impl Send for Table {}
// SAFETY: as for `Send`.
unsafe impl Sync for Table {}

impl Table {
    fn new(size: usize) -> Self {
        let link_bytes = size * size_of::<AtomicU32>();
        let mut memory = Pages::zeroed(link_bytes + Self::capacity(size) * size_of::<Cell>());
        let start = memory.as_mut_ptr();
        let (links, cells) = (start.cast(), start.wrapping_add(link_bytes).cast());
        let (claimed, due) = (Claimed(1.into()), Self::capacity(size).into());
        static TABLES: AtomicU64 = AtomicU64::new(1);
        Self {
            number: TABLES.fetch_add(1, Relaxed),
            links,
            size,
            cells,
            claimed,
            due,
            _memory: memory,
        }
    }

    /// The number of cells for so many links.
    fn capacity(size: usize) -> usize {
        size / 4 * 3
    }

    /// Tells one thread that the table is full. Another is told later, in case a fork left the
    /// first behind.
    #[inline]
    fn is_due(&self) -> bool {
        let (claimed, due) = (self.claimed.0.load(Relaxed), self.due.load(Relaxed));
        let later = claimed.saturating_add(MAX_LINKS);
        claimed > due && self.due.compare_exchange(due, later, Relaxed, Relaxed).is_ok()
    }

    #[inline(always)]
    pub fn index(&self) -> Index<'_> {
        // SAFETY: there are so many links, the memory is aligned, and zeros are an empty link.
        let links = unsafe { std::slice::from_raw_parts(self.links, self.size) };
        Index { links, cells: self.cells }
    }

    /// Returns a piece's ids, or else the free link that it may take.
    #[inline(always)]
    fn find(&self, key: Key) -> Result<&[u32], Option<&AtomicU32>> {
        let index = self.index();
        for probe in 0..PROBES {
            let link = index.link(key.hash, probe).load(Acquire);
            if link == 0 {
                return Err(Some(index.link(key.hash, probe)));
            }
            if (link ^ key.hash) & CHECK == 0
                && let Some(ids) = index.follow(link).if_matching(key.ends, key.label, key.middle)
            {
                return Ok(ids);
            }
        }
        Err(None)
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<&[u32]> {
        self.find(key).ok()
    }

    /// Remembers a piece's ids if they are new and there is room.
    #[inline(always)]
    pub fn insert(&self, key: Key, ids: &[u32]) {
        let (Err(free), Ok(count)) = (self.find(key), ids.len().try_into()) else { return };
        let size = std::mem::offset_of!(Cell, ids) + size_of_val(ids) + key.middle.len();
        let cells = size.div_ceil(size_of::<Cell>());
        // A piece that finds no link counts too, so that a crowded table is retired.
        let first = self.claim(cells);
        let has_room = first.saturating_add(cells) <= Self::capacity(self.size);
        let Some(link) = free.filter(|_| has_room) else { return };
        let head = std::array::from_fn(|at| ids.get(at).copied().unwrap_or(0));
        // SAFETY: these cells lie inside the memory and hold `size` bytes, and `claim` gave
        // them to us alone.
        unsafe {
            let cell = self.cells.add(first);
            cell.write(Cell { ends: key.ends, label: key.label, count, ids: head });
            if ids.len() > CELL_IDS || !key.middle.is_empty() {
                let all = (&raw mut (*cell).ids).cast::<u32>();
                all.copy_from_nonoverlapping(ids.as_ptr(), ids.len());
                let middle = all.add(ids.len()).cast::<u8>();
                middle.copy_from_nonoverlapping(key.middle.as_ptr(), key.middle.len());
            }
        }
        link.store(key.hash & CHECK | first as u32, Release);
    }

    /// Returns the first of so many cells, which no other call gets. They may lie past the table.
    ///
    /// A thread takes cells in runs, so that many threads do not fight over the counter. The runs
    /// start short, since what is left of one is lost when the thread turns to another table.
    #[inline(always)]
    fn claim(&self, cells: usize) -> usize {
        RUN.with(|kept| {
            let mut run = kept.get();
            if run.table != self.number {
                run = Run { table: self.number, ..Run::NONE };
            }
            if run.left < cells {
                run.size = (2 * run.size).min(MAX_RUN).max(cells);
                (run.next, run.left) = (self.claimed.0.fetch_add(run.size, Relaxed), run.size);
            }
            kept.set(Run { next: run.next.saturating_add(cells), left: run.left - cells, ..run });
            run.next
        })
    }

    /// A larger table with the same records in the same order.
    fn grown(&self, size: usize) -> Self {
        let links = self.index().links.iter().map(|link| link.load(Acquire) & !CHECK);
        let mut links: Vec<_> = links.filter(|&link| link != 0).collect();
        links.sort_unstable();
        let table = Self::new(size);
        for record in links.into_iter().map(|link| self.index().follow(link)) {
            table.insert(record.key(), record.contents().0);
        }
        table
    }
}

/// The way to a table's records, by value. After each atomic load, a loop would read the table's own
/// fields from memory again.
#[derive(Clone, Copy)]
pub struct Index<'a> {
    links: &'a [AtomicU32],
    cells: *const Cell,
}

impl<'a> Index<'a> {
    #[inline(always)]
    fn link(self, hash: u32, probe: usize) -> &'a AtomicU32 {
        // SAFETY: the number of links is a power of two, so the place is below it.
        unsafe { self.links.get_unchecked((hash as usize ^ probe) & (self.links.len() - 1)) }
    }

    /// `link` is zero, or was loaded from this table with `Acquire`.
    #[inline(always)]
    fn follow(self, link: u32) -> Record<'a> {
        Record(self.cells.wrapping_add((link & !CHECK) as usize), PhantomData)
    }

    /// Asks for the links of a hash.
    #[inline(always)]
    pub fn prefetch(self, hash: u32) {
        prefetch(self.link(hash, 0));
    }

    /// Asks for the record that a hash most likely has, and returns it, or else the empty one.
    #[inline(always)]
    pub fn guess(self, hash: u32) -> Record<'a> {
        let link = self.link(hash, 0).load(Acquire);
        let record = self.follow(select_unpredictable((link ^ hash) & CHECK == 0, link, 0));
        prefetch(record.0);
        record
    }
}

pub struct Cache(ArcSwap<Table>);

impl Default for Cache {
    fn default() -> Self {
        Self(ArcSwap::from_pointee(Table::new(LINKS[0])))
    }
}

impl Cache {
    pub fn table(&self) -> Guard<Arc<Table>> {
        self.0.load()
    }

    /// Swaps a table that is full for a larger one, or the largest for an empty one.
    #[inline]
    pub fn renew(&self, table: &Arc<Table>) {
        if table.is_due() {
            let larger = LINKS.into_iter().find(|&size| size > table.size);
            let next = larger.map_or_else(|| Table::new(MAX_LINKS), |size| table.grown(size));
            self.0.compare_and_swap(table, Arc::new(next));
        }
    }

    /// Goes straight to a larger table if so many characters will need it.
    pub fn prepare_for(&self, characters: usize) {
        let table = self.table();
        let size = LINKS[OUTGROWN_BY.iter().filter(|&&least| characters >= least).count()];
        if table.size < size {
            self.0.compare_and_swap(&*table, Arc::new(table.grown(size)));
        }
    }
}

#[cfg(test)]
mod tests;
