//! The Python class `Offsets`: a sequence of `(start, end)` whose tuples are made only when read.

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PySlice};

use super::ints::Ints;

/// Making so many tuples takes some hundredths of a second.
const BETWEEN_CHECKS: usize = 1 << 20;

#[pyclass(frozen, sequence, module = "tokenry_bpe._kernel")]
pub struct Offsets {
    pub pairs: Vec<(u32, u32)>,
    pub ints: Ints,
}

#[pymethods]
impl Offsets {
    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let mut tuples = Vec::with_capacity(self.pairs.len());
        for pairs in self.pairs.chunks(BETWEEN_CHECKS) {
            py.check_signals()?;
            self.ints.extend_with_pairs(py, pairs, &mut tuples)?;
        }
        PyList::new(py, tuples)
    }

    fn __len__(&self) -> usize {
        self.pairs.len()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.tolist(py)?.try_iter()
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, len) = (index.py(), self.pairs.len() as isize);
        if let Ok(slice) = index.cast::<PySlice>() {
            let part = slice.indices(len)?;
            let pair = |number| self.pairs[(part.start + number as isize * part.step) as usize];
            let pairs = (0..part.slicelength).map(pair).collect();
            return Ok(Bound::new(py, Self { pairs, ints: self.ints })?.into_any());
        }
        let index: isize = index.extract()?;
        match self.pairs.get((if index < 0 { index + len } else { index }) as usize) {
            Some(&pair) => self.ints.pair(py, pair),
            None => Err(PyIndexError::new_err("offset index out of range")),
        }
    }

    fn __eq__(&self, other: &Bound<PyAny>) -> PyResult<bool> {
        self.tolist(other.py())?.eq(other)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.pairs)
    }
}
