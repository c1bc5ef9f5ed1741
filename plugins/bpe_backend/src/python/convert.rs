//! Moves text and ids between Python and Rust with as little copying as can be.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::sync::critical_section::with_critical_section;
use pyo3::types::string::PyStringData;
use pyo3::types::{PyList, PyMemoryView, PyString, PyTuple};

use crate::arrow::write::SharedBytes;
use crate::base::cpu::prefetch;
use crate::base::pages;
use crate::base::text::Text;

/// Each item of a list is an object of its own, and is asked for so long before it is read.
const AHEAD: usize = 32;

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

/// As `texts`, for a batch that may be huge. No other thread can help with this part of it.
pub fn tuple_texts<'a>(strings: &'a Bound<PyTuple>) -> PyResult<Vec<Text<'a>>> {
    let (strings, mut texts) = (strings.as_slice(), Vec::new());
    pages::reserve(&mut texts, strings.len());
    for (at, string) in strings.iter().enumerate() {
        strings.get(at + AHEAD).inspect(|soon| prefetch(soon.as_ptr()));
        texts.push(text(string.cast()?)?);
    }
    Ok(texts)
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
