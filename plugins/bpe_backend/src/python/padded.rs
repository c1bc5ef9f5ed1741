//! The arguments and the result of `NativeEngine.encode_padded`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyByteArray, PyString};

use crate::engine::jobs::Encoded;
use crate::engine::padded::{Column, PaddedBatch, Padding, Slot, Strategy, Truncation};

fn unknown(what: &str, name: &str) -> PyErr {
    PyValueError::new_err(format!("{name:?} is no {what}"))
}

impl FromPyObject<'_, '_> for Slot {
    type Error = PyErr;

    fn extract(slot: Borrowed<PyAny>) -> PyResult<Self> {
        let Ok(name) = slot.cast::<PyString>() else { return slot.extract().map(Self::Token) };
        match name.to_str()? {
            "A" => Ok(Self::Side(0)),
            "B" => Ok(Self::Side(1)),
            other => Err(unknown("slot", other)),
        }
    }
}

impl FromPyObject<'_, '_> for Truncation {
    type Error = PyErr;

    fn extract(fields: Borrowed<PyAny>) -> PyResult<Self> {
        let (name, max_length, left): (PyBackedStr, _, _) = fields.extract()?;
        let strategy = match &*name {
            "longest_first" => Strategy::LongestFirst,
            "only_first" => Strategy::Only(0),
            "only_second" => Strategy::Only(1),
            other => return Err(unknown("strategy", other)),
        };
        Ok(Self { strategy, max_length, left })
    }
}

impl FromPyObject<'_, '_> for Padding {
    type Error = PyErr;

    fn extract(fields: Borrowed<PyAny>) -> PyResult<Self> {
        let (id, length, multiple, left) = fields.extract()?;
        Ok(Self { id, length, multiple, left })
    }
}

impl FromPyObject<'_, '_> for Column {
    type Error = PyErr;

    fn extract(name: Borrowed<PyAny>) -> PyResult<Self> {
        match name.extract()? {
            "input_ids" => Ok(Self::Ids),
            "token_type_ids" => Ok(Self::TypeIds),
            "attention_mask" => Ok(Self::AttentionMask),
            "special_tokens_mask" => Ok(Self::SpecialMask),
            other => Err(unknown("column", other)),
        }
    }
}

/// Refuses sides that differ in length, or that the post-processor does not hold once each.
pub fn check(PaddedBatch { sides, post_processor, .. }: &PaddedBatch) -> PyResult<()> {
    let slots = post_processor.iter().filter_map(|(slot, _)| match slot {
        Slot::Side(side) => Some(*side),
        Slot::Token(_) => None,
    });
    match (&sides[..], &slots.collect::<Vec<_>>()[..]) {
        ([_], [0]) => Ok(()),
        ([texts, pairs], [0, 1] | [1, 0]) if texts.len() == pairs.len() => Ok(()),
        _ => Err(PyValueError::new_err("the texts do not match the post-processor")),
    }
}

/// Returns all columns in one array of int64, and the width, or None if the rows do not fit.
pub fn filled<'py>(
    py: Python<'py>,
    batch: &PaddedBatch,
    encoded: &Encoded,
    columns: &[Column],
) -> PyResult<Option<(Bound<'py, PyByteArray>, usize)>> {
    let Ok(width) = batch.width(encoded) else { return Ok(None) };
    let factors = [batch.rows(), columns.len(), size_of::<i64>()];
    let size = factors.into_iter().try_fold(width, usize::checked_mul);
    let Some(size) = size.filter(|&size| isize::try_from(size).is_ok()) else { return Ok(None) };
    let array = PyByteArray::new_with(py, size, |bytes| {
        // An empty array is not aligned.
        if size > 0 {
            let tables = bytemuck::cast_slice_mut(bytes).chunks_exact_mut(batch.rows() * width);
            tables.zip(columns).for_each(|(out, &column)| batch.fill(encoded, column, width, out));
        }
        Ok(())
    })?;
    Ok(Some((array, width)))
}
