//! Arrow's PyCapsule interface: the structs of `crate::arrow`, each in a named capsule.

use std::ffi::CStr;
use std::sync::Arc;

use bytemuck::Zeroable;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use super::convert;
use crate::arrow::read::{Column, ColumnError};
use crate::arrow::write::{self, SharedBytes};
use crate::arrow::{Array, Schema, Stream};

/// A schema and an array.
pub type Capsules<'py> = (Bound<'py, PyCapsule>, Bound<'py, PyCapsule>);

impl From<ColumnError> for PyErr {
    fn from(error: ColumnError) -> Self {
        match error {
            ColumnError::NotText(format) => PyTypeError::new_err(format!(
                "Each text must be a str, but the column's type is not text: its Arrow format is {format:?}. Pick a column of text, or cast this one."
            )),
            ColumnError::Damaged(row) => PyValueError::new_err(format!(
                "The column is not a valid Arrow array at row {row}. Check the program that made it."
            )),
            ColumnError::InvalidUtf8(row) => PyValueError::new_err(format!(
                "Row {row} of the column is not valid UTF-8. Decode it with its real encoding."
            )),
            ColumnError::Stream(cause) => {
                PyValueError::new_err(format!("The column could not be read: {cause}"))
            }
        }
    }
}

/// Takes the column that an object offers, or returns None if it offers none.
pub fn import(object: &Bound<PyAny>) -> PyResult<Option<Column>> {
    if object.is_exact_instance_of::<PyList>() {
        return Ok(None);
    }
    if let Some(export) = object.getattr_opt("__arrow_c_stream__")? {
        // SAFETY: a capsule of this name holds a stream.
        let stream: Stream = unsafe { take(&export.call0()?.cast_into()?, c"arrow_array_stream") }?;
        // The producer may wait for threads of its own that need the GIL.
        return Ok(Some(object.py().detach(|| Column::from_stream(stream))?));
    }
    let Some(export) = object.getattr_opt("__arrow_c_array__")? else { return Ok(None) };
    let (schema, array): Capsules = export.call0()?.extract()?;
    // SAFETY: capsules of these names hold a schema and an array.
    let (schema, array): (Schema, Array) =
        unsafe { (take(&schema, c"arrow_schema")?, take(&array, c"arrow_array")?) };
    Ok(Some(Column::from_array(&schema, array)?))
}

/// Moves a struct out of its capsule, and leaves a released one there.
///
/// # Safety
///
/// A capsule of this name holds a `T`.
unsafe fn take<T: Zeroable>(capsule: &Bound<PyCapsule>, name: &CStr) -> PyResult<T> {
    let pointer = capsule.pointer_checked(Some(name))?;
    // SAFETY: the name has been checked, and the caller vouches for the type.
    Ok(unsafe { pointer.cast::<T>().replace(T::zeroed()) })
}

/// Lends lists of ids, or counts if there are no bounds.
pub fn export<'py>(
    values: &Bound<'py, PyAny>,
    bounds: Option<&Bound<'py, PyAny>>,
    validity: Option<Vec<u8>>,
) -> PyResult<Capsules<'py>> {
    let validity = validity.map(|bits| Arc::new(bits) as SharedBytes);
    let column = match bounds {
        Some(bounds) => write::id_lists(
            convert::shared::<u32>(values)?,
            convert::shared::<i64>(bounds)?,
            validity,
        ),
        None => write::counts(convert::shared::<i64>(values)?, validity),
    };
    let column = column.ok_or_else(|| PyValueError::new_err("The bounds do not match the ids."))?;
    capsules(values.py(), column)
}

pub fn capsules(py: Python, (schema, array): (Schema, Array)) -> PyResult<Capsules> {
    Ok((
        PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
        PyCapsule::new_with_value(py, array, c"arrow_array")?,
    ))
}
