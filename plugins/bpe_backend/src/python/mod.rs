//! The binding. `tokenry_bpe/_kernel.pyi` describes what Python sees.

mod arrow;
mod components;
mod convert;
mod engine;
mod ints;
mod offsets;
mod padded;
mod records;
mod sampling;
mod train;
mod vocab;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use pyo3::exceptions::{PyKeyError, PyUnicodeEncodeError};
use pyo3::prelude::*;

use crate::base::Error;

pyo3::import_exception!(tokenry.plugin, EngineError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Surrogate => {
                PyUnicodeEncodeError::new_err(("utf-8", "", 0, 0, "surrogates not allowed"))
            }
            Error::InvalidUtf8 => EngineError::new_err("The text is not valid UTF-8."),
            Error::UnknownId(id) => PyKeyError::new_err(id),
            Error::Backtracking => EngineError::new_err(
                "The tokenizer's regex backtracks too much on this text. Simplify the regex.",
            ),
            Error::TooLong => EngineError::new_err(
                "The text runs for 4 GiB with no place to cut it. Encode it in parts.",
            ),
            Error::NoUnknownToken => EngineError::new_err(
                "The text has a character that no token spells, and the model has no unknown token. Set one in the tokenizer's file.",
            ),
            Error::DamagedMap => EngineError::new_err(
                "The tokenizer's precompiled character map is damaged. Get its file again.",
            ),
            Error::DoesNotFit => EngineError::new_err("A row does not fit into its length."),
            Error::Interrupted => EngineError::new_err("Encoding was interrupted."),
        }
    }
}

/// Turns a panic into an ordinary exception. PyO3 would raise a `BaseException`.
fn guarded<T>(body: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let cause = owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no cause is known");
        Err(EngineError::new_err(format!(
            "The kernel failed: {cause}. Report this, and set TOKENRY_BPE_ENGINE=python."
        )))
    })
}

// A class is frozen or checks its borrows, the caches are made for threads, and a list is locked
// while it is read.
#[pymodule(gil_used = false)]
fn _kernel(module: &Bound<PyModule>) -> PyResult<()> {
    LazyLock::force(&crate::base::unicode::CLASSES);
    module.add("TABLES_VERSION", crate::vocab::store::VERSION)?;
    module.add_class::<train::NativeWords>()?;
    module.add_class::<train::NativePairs>()?;
    module.add_class::<train::NativeSegmenter>()?;
    module.add_class::<sampling::NativeMerges>()?;
    module.add_class::<sampling::NativeSampler>()?;
    module.add_class::<records::Parsers>()?;
    module.add_class::<records::TextColumn>()?;
    module.add_class::<vocab::NativeVocab>()?;
    module.add_class::<engine::NativeEngine>()
}
