//! Builds lists of ids and of offsets from ints and tuples that the whole process shares.
//!
//! Making an object and freeing it again takes longer than finding its token did. Taking another
//! reference to one that exists does not.

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::base::cpu::prefetch;
use crate::base::pages;

const AHEAD: usize = 32;
/// So many ids fill many fresh pages, and are spread over most pages of `INTS`.
const LONG_LIST: usize = 1 << 17;

/// An object that is made when it is first needed, and never freed. The GIL guards it.
type Slot = AtomicPtr<ffi::PyObject>;

/// The int for each number.
static INTS: [Slot; 1 << 18] = [const { Slot::new(null_mut()) }; 1 << 18];
/// The tuple `(start, end)` for each start and each of the first `LENGTHS` lengths.
static PAIRS: [Slot; LENGTHS << 13] = [const { Slot::new(null_mut()) }; LENGTHS << 13];
const LENGTHS: usize = 16;

#[derive(Clone, Copy)]
pub struct Ints {
    ints: &'static [Slot],
    pairs: &'static [Slot],
}

#[inline(always)]
fn shared<'py>(py: Python<'py>, slot: Option<&Slot>) -> Option<Bound<'py, PyAny>> {
    // SAFETY: a slot is null, or owns a reference that is never given up.
    unsafe { Bound::from_borrowed_ptr_or_opt(py, slot?.load(Relaxed)) }
}

fn share<'py>(object: Bound<'py, PyAny>, slot: Option<&Slot>) -> Bound<'py, PyAny> {
    slot.inspect(|slot| slot.store(object.clone().into_ptr(), Relaxed));
    object
}

/// The objects lie all over memory, so each is asked for before it is touched.
#[inline(always)]
fn prefetch_object(slot: Option<&Slot>) {
    slot.inspect(|slot| prefetch(slot.load(Relaxed)));
}

impl Ints {
    /// A free-threaded Python shares none: its threads would fight over the reference counts.
    pub fn new(py: Python) -> PyResult<Self> {
        let has_gil = py.import("sys")?.getattr_opt("_is_gil_enabled")?;
        let has_gil = has_gil.map_or(Ok(true), |ask| ask.call0()?.is_truthy())?;
        let (ints, pairs): (&[_], &[_]) = if has_gil { (&INTS, &PAIRS) } else { (&[], &[]) };
        Ok(Self { ints, pairs })
    }

    #[inline(always)]
    fn get(self, py: Python, number: u32) -> Bound<PyAny> {
        let slot = self.ints.get(number as usize);
        shared(py, slot).unwrap_or_else(|| share(PyInt::new(py, number).into_any(), slot))
    }

    #[inline(always)]
    fn pair_slot(self, (start, end): (u32, u32)) -> Option<&'static Slot> {
        let len = Some(end.wrapping_sub(start) as usize).filter(|&len| len < LENGTHS)?;
        self.pairs.get((start as usize).saturating_mul(LENGTHS) | len)
    }

    /// The tuple of a token's offsets.
    #[inline(always)]
    pub fn pair(self, py: Python, pair: (u32, u32)) -> PyResult<Bound<PyAny>> {
        let slot = self.pair_slot(pair);
        if let Some(known) = shared(py, slot) {
            return Ok(known);
        }
        let tuple = (self.get(py, pair.0), self.get(py, pair.1)).into_pyobject(py)?;
        // SAFETY: a tuple of ints is in no cycle. The collector would only find that out later.
        unsafe { ffi::PyObject_GC_UnTrack(tuple.as_ptr().cast()) };
        Ok(share(tuple.into_any(), slot))
    }

    /// Appends the tuple of each pair.
    pub fn extend_with_pairs<'py>(
        self,
        py: Python<'py>,
        pairs: &[(u32, u32)],
        tuples: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        for (at, &pair) in pairs.iter().enumerate() {
            prefetch_object(pairs.get(at + AHEAD).and_then(|&soon| self.pair_slot(soon)));
            tuples.push(self.pair(py, pair)?);
        }
        Ok(())
    }

    pub fn list<'py>(self, py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
        self.list_between(py, &[], ids, &[])
    }

    /// A list of `before`, the ids, and `after`.
    #[inline]
    pub fn list_between<'py>(
        self,
        py: Python<'py>,
        before: &[Bound<'py, PyAny>],
        ids: &[u32],
        after: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyList>> {
        let len = before.len() + ids.len() + after.len();
        // SAFETY: the call returns a new reference to a list, or null with an error set.
        let list: Bound<PyList> = unsafe {
            Bound::from_owned_ptr_or_err(py, ffi::PyList_New(len as isize))?.cast_into_unchecked()
        };
        if len >= LONG_LIST {
            // SAFETY: it is a list.
            let items = unsafe { (*list.as_ptr().cast::<ffi::PyListObject>()).ob_item };
            pages::populate(items, len);
            pages::populate(self.ints.as_ptr(), self.ints.len());
        }
        let set = |at: usize, item: Bound<PyAny>| {
            // SAFETY: only we have the list, and below we set each of its places once.
            unsafe { ffi::PyList_SET_ITEM(list.as_ptr(), at as isize, item.into_ptr()) }
        };
        before.iter().zip(0..).for_each(|(item, at)| set(at, item.clone()));
        after.iter().zip(len - after.len()..).for_each(|(item, at)| set(at, item.clone()));
        for (at, &id) in ids.iter().enumerate() {
            prefetch_object(ids.get(at + AHEAD).and_then(|&soon| self.ints.get(soon as usize)));
            set(before.len() + at, self.get(py, id));
        }
        Ok(list)
    }
}
