//! The Python classes `NativeSampler` and `NativeMerges`. `_sampling.py` makes an engine of them.

use std::cell::Cell;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyList, PyString};
use pyo3::{PyTraverseError, PyVisit};

use super::convert;
use super::engine::{NativeEngine, interruptibly};
use crate::base::text::Text;
use crate::engine::batch::THREADS_FROM;
use crate::engine::interrupt::HUGE_TEXT;
use crate::engine::jobs::Encoded;
use crate::sampling::{ByteMerges, Draws, Memory, Method, Sampler};

thread_local! {
    static MEMORY: Cell<Option<Box<Memory>>> = const { Cell::new(None) };
}

#[pyclass(frozen, module = "tokenry_bpe._kernel")]
pub struct NativeMerges(Arc<ByteMerges>);

#[pymethods]
impl NativeMerges {
    #[new]
    fn new(engine: &NativeEngine, merges: Option<Vec<[PyBackedStr; 2]>>) -> PyResult<Self> {
        let names: Option<Vec<_>> = merges
            .as_ref()
            .map(|all| all.iter().map(|[left, right]| [&**left, &**right]).collect());
        ByteMerges::new(engine.pipeline().model.compiled.tokens(), names.as_deref())
            .map(|merges| Self(Arc::new(merges)))
            .ok_or_else(|| PyValueError::new_err("a merge names a token that is not there"))
    }

    fn makes(&self, token_id: u32) -> bool {
        self.0.makes(token_id)
    }
}

#[pyclass(frozen, module = "tokenry_bpe._kernel")]
pub struct NativeSampler {
    method: Method,
    engine: Py<NativeEngine>,
}

#[pymethods]
impl NativeSampler {
    #[new]
    fn new(engine: Py<NativeEngine>, strength: f64, merges: Option<&NativeMerges>) -> Self {
        let byte_merges = merges.map(|merges| merges.0.clone());
        Self { method: Method { strength, byte_merges }, engine }
    }

    /// The engine's `on_ignored` may be a method of whatever holds this sampler.
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.engine)
    }

    fn encode<'py>(
        &self,
        text: &Bound<'py, PyString>,
        key: u64,
        number: u64,
    ) -> PyResult<Bound<'py, PyList>> {
        self.engine.get().encoding(text.py(), || {
            let (py, text, engine) = (text.py(), convert::text(text)?, self.engine.get());
            let draws = Draws(key).part(number);
            if text.len() >= THREADS_FROM {
                // A batch can be interrupted, and keeps no memory afterwards.
                let Encoded { ids, .. } = interruptibly(py, |check| {
                    self.sampler().encode_batch(&[text], |_| draws, (&[], &[]), 1, check)
                })??;
                return engine.id_list(py, &ids);
            }
            let (mut memory, mut ids) = (MEMORY.take().unwrap_or_default(), Vec::new());
            engine.outside_gil(py, text, || {
                self.sampler().encode(text, draws, &mut memory, &mut ids)
            })?;
            MEMORY.set(Some(memory));
            engine.id_list(py, &ids)
        })
    }

    fn encode_spans<'py>(
        &self,
        text: &Bound<'py, PyString>,
        key: u64,
        number: u64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let draws = Draws(key).part(number);
        self.engine.get().encoding(text.py(), || {
            let (py, text, engine) = (text.py(), convert::text(text)?, self.engine.get());
            let work = move |sampler: Sampler, text: Text| sampler.encode_spans(text, draws);
            let spans = if text.len() >= HUGE_TEXT {
                interruptibly(py, |check| self.sampler().on_another_thread(text, check, work))??
            } else {
                engine.outside_gil(py, text, || work(self.sampler(), text))?
            };
            engine.spans_object(py, spans)
        })
    }

    #[expect(clippy::too_many_arguments, reason = "the protocol has most of these")]
    fn encode_batch<'py>(
        &self,
        py: Python<'py>,
        texts: Vec<Bound<'py, PyString>>,
        key: u64,
        first: u64,
        prefix: Vec<u32>,
        suffix: Vec<u32>,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        self.engine.get().encoding(py, || {
            let texts = &convert::texts(&texts)?;
            let draws_of = |number| Draws(key).part(first + number as u64);
            let Encoded { ids, bounds } = interruptibly(py, |check| {
                self.sampler().encode_batch(texts, draws_of, (&prefix, &suffix), threads, check)
            })??;
            Ok((convert::view(py, ids, "I")?, convert::view(py, bounds, "q")?))
        })
    }
}

impl NativeSampler {
    fn sampler(&self) -> Sampler<'_> {
        Sampler { pipeline: self.engine.get().pipeline(), method: &self.method }
    }
}
