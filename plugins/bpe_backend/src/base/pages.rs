//! Large blocks of memory, in huge pages where the system offers them.
//!
//! Tables are read at random and output is written once, so with small pages much of the time
//! goes to TLB misses and page faults.

use std::alloc::{Layout, handle_alloc_error};
use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

const HUGE: usize = 2 << 20;

/// Zeroed bytes that start at a page, and cost no memory until they are touched.
pub struct Pages {
    map: MmapMut,
    start: usize,
    len: usize,
}

impl Pages {
    pub fn zeroed(len: usize) -> Self {
        let is_huge = len >= HUGE;
        let size = if is_huge { len.next_multiple_of(HUGE) + HUGE } else { len };
        let map = MmapMut::map_anon(size).unwrap_or_else(|_| {
            handle_alloc_error(Layout::array::<u8>(size).expect("sizes are limited"))
        });
        advise_huge(map.as_ptr(), size);
        let address = map.as_ptr().addr();
        let start = if is_huge { address.next_multiple_of(HUGE) - address } else { 0 };
        Self { map, start, len }
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.map[self.start..].as_mut_ptr()
    }
}

impl Deref for Pages {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.map[self.start..][..self.len]
    }
}

impl DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.map[self.start..][..self.len]
    }
}

/// Makes room for `more` items, as `Vec::reserve` does.
pub fn reserve<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        items.reserve(more);
        advise_huge(items.as_ptr().cast(), items.capacity() * size_of::<T>());
    }
}

/// Makes room for `more` items that may never come, or for fewer if the address space is short.
pub fn reserve_if_possible<T>(items: &mut Vec<T>, mut more: usize) {
    while items.try_reserve(more).is_err() {
        more /= 4;
    }
    advise_huge(items.as_ptr().cast(), items.capacity() * size_of::<T>());
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn advise_huge(start: *const u8, len: usize) {
    #[cfg(target_os = "linux")]
    if len >= 2 * HUGE {
        advise(start, len, libc::MADV_HUGEPAGE);
    }
}

/// Gets the pages for so many items in one call, which is quicker than a fault for each.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn populate<T>(start: *const T, count: usize) {
    #[cfg(target_os = "linux")]
    advise(start.cast(), count * size_of::<T>(), libc::MADV_POPULATE_WRITE);
}

#[cfg(target_os = "linux")]
fn advise(start: *const u8, len: usize, advice: libc::c_int) {
    // Covering the allocator's header too keeps the mapping whole, so it can grow in place.
    let before = start.addr() % 4096;
    // SAFETY: neither advice changes any content or access right, and both may fail freely.
    unsafe { libc::madvise(start.wrapping_sub(before).cast_mut().cast(), before + len, advice) };
}
