//! Builds lists of ids from int objects that the whole process shares.
//!
//! Making an int and freeing it again takes longer than finding its token did. Taking another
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
/// So many ids fill many fresh pages, and are spread over most pages of `SHARED`.
const LONG_LIST: usize = 1 << 17;

/// The int for each number, made when it is first needed and never freed. The GIL guards this.
static SHARED: [AtomicPtr<ffi::PyObject>; 1 << 18] =
    [const { AtomicPtr::new(null_mut()) }; 1 << 18];

#[derive(Clone, Copy)]
pub struct Ints(&'static [AtomicPtr<ffi::PyObject>]);

impl Ints {
    /// A free-threaded Python shares none: its threads would fight over the reference counts.
    pub fn new(py: Python) -> PyResult<Self> {
        let has_gil = py.import("sys")?.getattr_opt("_is_gil_enabled")?;
        let has_gil = has_gil.map_or(Ok(true), |ask| ask.call0()?.is_truthy())?;
        Ok(Self(if has_gil { &SHARED } else { &[] }))
    }

    #[inline(always)]
    pub fn get(self, py: Python, number: u32) -> Bound<PyAny> {
        let known = self.0.get(number as usize).map_or(null_mut(), |slot| slot.load(Relaxed));
        // SAFETY: a slot is null, or owns a reference that is never given up.
        unsafe { Bound::from_borrowed_ptr_or_opt(py, known) }
            .unwrap_or_else(|| self.make(py, number))
    }

    #[cold]
    fn make(self, py: Python, number: u32) -> Bound<PyAny> {
        let int = PyInt::new(py, number).into_any();
        if let Some(slot) = self.0.get(number as usize) {
            slot.store(int.clone().into_ptr(), Relaxed);
        }
        int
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
            pages::populate(self.0.as_ptr(), self.0.len());
        }
        let set = |at: usize, item: Bound<PyAny>| {
            // SAFETY: only we have the list, and below we set each of its places once.
            unsafe { ffi::PyList_SET_ITEM(list.as_ptr(), at as isize, item.into_ptr()) }
        };
        before.iter().zip(0..).for_each(|(item, at)| set(at, item.clone()));
        after.iter().zip(len - after.len()..).for_each(|(item, at)| set(at, item.clone()));
        for (at, &id) in ids.iter().enumerate() {
            // The ints lie all over memory, so each is asked for before it is touched.
            if let Some(slot) = ids.get(at + AHEAD).and_then(|&soon| self.0.get(soon as usize)) {
                prefetch(slot.load(Relaxed));
            }
            set(before.len() + at, self.get(py, id));
        }
        Ok(list)
    }
}
