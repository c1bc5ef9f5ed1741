//! The Python classes `Parsers`, which answers the hook `tokenry_parsers`, and `TextColumn`.

use std::sync::Arc;

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyList, PyString};

use super::{arrow, guarded};
use crate::arrow::write;
use crate::base::cpu::{Cpu, with_vector};
use crate::records::csv::Dialect;
use crate::records::{Texts, json};

#[pyclass(frozen, module = "tokenry_bpe._kernel")]
pub struct Parsers;

#[pymethods]
impl Parsers {
    #[staticmethod]
    fn json_texts(
        py: Python,
        data: PyBuffer<u8>,
        fields: Vec<PyBackedStr>,
        joiner: &str,
    ) -> PyResult<Option<TextColumn>> {
        let fields: Vec<&str> = fields.iter().map(|field| &**field).collect();
        without_gil(py, &data, |data| {
            with_vector!(Cpu::best(), |vector| json::texts(vector, data, &fields, joiner))
                .map(TextColumn::from)
        })
    }

    #[staticmethod]
    fn csv_texts(
        py: Python,
        data: PyBuffer<u8>,
        separator: Option<u8>,
        quoted: bool,
        width: usize,
        places: Vec<usize>,
        joiner: &str,
    ) -> PyResult<Option<TextColumn>> {
        without_gil(py, &data, |data| {
            Dialect { separator, quoted }.texts(data, width, &places, joiner).map(TextColumn::from)
        })
    }

    #[staticmethod]
    fn last_row_end(
        py: Python,
        data: PyBuffer<u8>,
        separator: Option<u8>,
        quoted: bool,
        line_end: u8,
    ) -> PyResult<Option<usize>> {
        without_gil(py, &data, |data| Dialect { separator, quoted }.last_row_end(data, line_end))
    }

    #[staticmethod]
    fn count_byte(py: Python, data: PyBuffer<u8>, byte: u8) -> PyResult<usize> {
        without_gil(py, &data, |data| memchr::memchr_iter(byte, data).count())
    }

    #[staticmethod]
    fn is_utf8(column: &Bound<PyAny>) -> PyResult<bool> {
        let imported = arrow::import(column)?.ok_or_else(|| PyTypeError::new_err("no column"))?;
        Ok(column
            .py()
            .detach(move || imported.rows().map(|rows| rows.first_invalid().is_none()))?)
    }
}

fn without_gil<T: Send>(
    py: Python,
    data: &PyBuffer<u8>,
    work: impl FnOnce(&[u8]) -> T + Send,
) -> PyResult<T> {
    if !data.readonly() || !data.is_c_contiguous() {
        return Err(PyTypeError::new_err("The data must be bytes, or a plain view of bytes."));
    }
    // SAFETY: the buffer holds so many bytes end to end, and is not for writing.
    let bytes = unsafe { std::slice::from_raw_parts(data.buf_ptr().cast(), data.len_bytes()) };
    guarded(|| Ok(py.detach(|| work(bytes))))
}

/// Texts that an engine reads through Arrow's C interface.
#[pyclass(frozen, module = "tokenry_bpe._kernel")]
pub struct TextColumn {
    bytes: Arc<Vec<u8>>,
    bounds: Arc<Vec<i64>>,
}

impl From<Texts> for TextColumn {
    fn from(Texts { bytes, bounds }: Texts) -> Self {
        Self { bytes: bytes.into(), bounds: bounds.into() }
    }
}

#[pymethods]
impl TextColumn {
    fn __len__(&self) -> usize {
        self.bounds.len() - 1
    }

    fn to_pylist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let texts = self.bounds.windows(2).map(|text| text[0] as usize..text[1] as usize);
        let strings = texts.map(|text| PyString::from_bytes(py, &self.bytes[text]));
        PyList::new(py, strings.collect::<PyResult<Vec<_>>>()?)
    }

    #[pyo3(signature = (requested_schema = None))]
    #[expect(unused_variables, reason = "a producer may ignore the request")]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<arrow::Capsules<'py>> {
        arrow::capsules(py, write::texts(self.bytes.clone(), self.bounds.clone()))
    }
}
