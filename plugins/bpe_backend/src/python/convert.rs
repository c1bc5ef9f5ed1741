//! Moves text and ids between Python and Rust with as little copying as can be.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::sync::critical_section::with_critical_section;
use pyo3::types::string::PyStringData;
use pyo3::types::{PyInt, PyList, PyMemoryView, PyString};

use crate::arrow::write::SharedBytes;
use crate::base::cpu::{bits, lowest, prefetch};
use crate::base::text::Text;

/// Borrows a string's code points. Asking Python for UTF-8 would hold the GIL while it converts,
/// and leave a copy attached to the string.
pub fn text<'a>(string: &'a Bound<PyString>) -> PyResult<Text<'a>> {
    // SAFETY: PyO3 reads the string's kind from a C bit field, which the tests exercise for all
    // three kinds. A string does not change while we hold a reference.
    Ok(match unsafe { string.data() }? {
        PyStringData::Ucs1(codes) => Text::Narrow(codes),
        PyStringData::Ucs2(codes) => Text::Wide(codes),
        PyStringData::Ucs4(codes) => Text::Full(codes),
    })
}

pub fn texts<'a>(strings: &'a [Bound<PyString>]) -> PyResult<Vec<Text<'a>>> {
    strings.iter().map(text).collect()
}

/// Decodes UTF-8 with `errors="replace"`.
pub fn lossy<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let (start, len) = (bytes.as_ptr().cast(), bytes.len() as isize);
    // SAFETY: the call reads `len` bytes, and returns a new reference or null with an error set.
    unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_DecodeUTF8(start, len, c"replace".as_ptr()))
    }
}

/// Reads a list of ids.
pub fn ids(list: &Bound<PyList>) -> PyResult<Vec<u32>> {
    let mut ids = Vec::with_capacity(list.len());
    with_critical_section(list, || read_plain_ids(list, &mut ids));
    // Anything else may run Python code, which may change the list.
    for item in list.iter().skip(ids.len()) {
        ids.push(item.extract()?);
    }
    Ok(ids)
}

/// Reads items until one is not an id of the exact type `int`. No other thread may use the list.
fn read_plain_ids(list: &Bound<PyList>, ids: &mut Vec<u32>) {
    /// Each int is an object of its own, and is asked for so long before it is read.
    const AHEAD: usize = 32;
    let len = list.len();
    // SAFETY: the index is inside the list, which cannot change: no Python code runs here.
    let item = |at: usize| unsafe { ffi::PyList_GET_ITEM(list.as_ptr(), at.min(len - 1) as isize) };
    for at in 0..len {
        prefetch(item(at + AHEAD));
        let mut overflow = 0;
        // SAFETY: the list keeps the item alive. For an int, this runs no code and sets no error.
        let value = unsafe {
            if ffi::PyLong_CheckExact(item(at)) == 0 {
                return;
            }
            ffi::PyLong_AsLongAndOverflow(item(at), &mut overflow)
        };
        let Ok(id) = value.try_into() else { return };
        ids.push(id);
    }
}

/// An int object for each low id. Sharing one is cheaper than making one only while it stays in
/// the CPU's cache, and BPE gives the common tokens the low ids.
pub struct Ints(Box<[Py<PyInt>]>);

impl Ints {
    const MOST: usize = 1 << 12;

    /// All at once: a lazy cell would give up the GIL for each id, and stay locked across a fork.
    pub fn new(py: Python, size: usize) -> Self {
        Self((0..size.min(Self::MOST)).map(|id| PyInt::new(py, id).unbind()).collect())
    }

    pub fn list<'py>(&self, py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
        self.list_between(py, &[], ids, &[])
    }

    /// A list of `before`, the ids, and `after`.
    #[inline]
    pub fn list_between<'py>(
        &self,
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
        let set = |at: usize, item: Bound<PyAny>| {
            // SAFETY: only we have the list, and below we set each of its places once.
            unsafe { ffi::PyList_SET_ITEM(list.as_ptr(), at as isize, item.into_ptr()) }
        };
        before.iter().zip(0..).for_each(|(item, at)| set(at, item.clone()));
        after.iter().zip(len - after.len()..).for_each(|(item, at)| set(at, item.clone()));
        // Shared ints first and then new ones, since no CPU can predict which of them comes next.
        for (ids, start) in ids.chunks(64).zip((before.len()..).step_by(64)) {
            let is_shared = |&id: &u32| u64::from((id as usize) < self.0.len());
            let shared = ids.iter().rev().fold(0, |all, id| all << 1 | is_shared(id));
            for at in bits(shared) {
                set(start + at, self.0[ids[at] as usize].bind(py).clone().into_any());
            }
            for at in bits(!shared & lowest(ids.len())) {
                set(start + at, PyInt::new(py, ids[at]).into_any());
            }
        }
        Ok(list)
    }
}

/// Builds a list of `(start, end)`. Neighbours share the int between them.
pub fn offsets<'py>(py: Python<'py>, spans: &[(u32, u32)]) -> PyResult<Bound<'py, PyList>> {
    let (list, mut last) = (PyList::empty(py), (0, PyInt::new(py, 0)));
    for &(start, end) in spans {
        let start = if start == last.0 { last.1 } else { PyInt::new(py, start) };
        last = (end, PyInt::new(py, end));
        let pair = (start, &last.1).into_pyobject(py)?;
        // SAFETY: a tuple of ints is in no cycle. The collector would only find that out later.
        unsafe { ffi::PyObject_GC_UnTrack(pair.as_ptr().cast()) };
        list.append(pair)?;
    }
    Ok(list)
}

/// Numbers that Python reads in place.
#[pyclass(frozen, module = "tokenry_bpe._kernel")]
struct Numbers(SharedBytes);

#[pymethods]
impl Numbers {
    unsafe fn __getbuffer__(
        this: Bound<Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let bytes = this.get().0.as_bytes();
        let (start, len) = (bytes.as_ptr().cast_mut().cast::<c_void>(), bytes.len() as isize);
        // SAFETY: Python passes a view to fill. It is read-only, and keeps `this` alive.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, len, 1, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

/// Hands numbers over as a memoryview with a format of the `struct` module.
pub fn view<'py, T: bytemuck::Pod + Send + Sync>(
    py: Python<'py>,
    numbers: Vec<T>,
    format: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let owner = Bound::new(py, Numbers(Arc::new(numbers)))?;
    PyMemoryView::from(&owner)?.call_method1("cast", (format,))
}

/// The bytes of a buffer of `T`: the same memory if `view` made the buffer, and else a copy.
pub fn shared<T: bytemuck::Pod + Send + Sync>(buffer: &Bound<PyAny>) -> PyResult<SharedBytes> {
    let view = PyMemoryView::from(buffer)?;
    if let Ok(owner) = view.getattr("obj")?.cast::<Numbers>()
        && view.getattr("nbytes")?.extract::<usize>()? == owner.get().0.as_bytes().len()
    {
        return Ok(owner.get().0.clone());
    }
    let bytes: PyBackedBytes = view.call_method0("tobytes")?.extract()?;
    Ok(Arc::new(bytemuck::pod_collect_to_vec::<u8, T>(&bytes)))
}
