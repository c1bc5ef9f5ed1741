//! The Python classes `Words`, `Pairs` and `Segmenter`, with which `tokenry_bpe._train` learns.

use foldhash::HashMap;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyDict, PyString};

use super::engine::{NativeEngine, interruptibly};
use super::{EngineError, convert, guarded};
use crate::base::Error;
use crate::train::Patience;
use crate::train::pairs::{Cells, Pairs};
use crate::train::segment::{Candidates, Segmenter};
use crate::train::words::Words;

#[pyclass(name = "Words", module = "tokenry_bpe._kernel")]
pub struct NativeWords(Words);

#[pymethods]
impl NativeWords {
    #[new]
    fn new() -> Self {
        Self(Words::default())
    }

    fn count(
        &mut self,
        py: Python,
        engine: &NativeEngine,
        texts: Vec<Bound<PyString>>,
        threads: usize,
    ) -> PyResult<()> {
        guarded(|| {
            let texts = texts.iter().map(convert::text).collect::<PyResult<Vec<_>>>()?;
            let pipeline = engine.pipeline();
            Ok(interruptibly(py, |stop| self.0.count(pipeline, &texts, threads, stop))??)
        })
    }

    fn update(&mut self, counts: &Bound<PyDict>) -> PyResult<()> {
        let counts: Vec<(PyBackedBytes, u64)> = counts.items().extract()?;
        self.0.add(counts.iter().map(|(word, count)| (&**word, *count)));
        Ok(())
    }

    fn cap(&mut self, py: Python, most: usize) {
        py.detach(|| self.0.cap(most));
    }

    fn cut(&mut self, py: Python, most: usize) {
        py.detach(|| self.0.cut(most));
    }

    fn letters(&mut self, py: Python) -> PyResult<HashMap<(char, bool, bool), u64>> {
        Ok(interruptibly(py, |stop| self.0.letters(stop))??)
    }

    fn lengths(&mut self, py: Python) -> HashMap<usize, u64> {
        py.detach(|| self.0.lengths())
    }

    fn segmenter(&mut self, py: Python) -> NativeSegmenter {
        NativeSegmenter(py.detach(|| Segmenter::new(self.0.list())))
    }

    #[pyo3(name = "to_dict")]
    fn counts<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let counts = PyDict::new(py);
        for (word, count) in self.0.list() {
            counts.set_item(PyBytes::new(py, word), count)?;
        }
        Ok(counts)
    }
}

#[pyclass(name = "Pairs", module = "tokenry_bpe._kernel")]
pub struct NativePairs(Pairs);

#[pymethods]
impl NativePairs {
    #[new]
    fn new(
        py: Python,
        words: &mut NativeWords,
        engine: &NativeEngine,
        size: usize,
        min_count: u64,
        merges: usize,
    ) -> PyResult<Self> {
        guarded(|| {
            let (mut words, pipeline) = (std::mem::take(&mut words.0), engine.pipeline());
            let cells = interruptibly(py, move |stop| {
                let mut patience = Patience::new(stop);
                Cells::new(words.list(), size, |word, ids| {
                    patience.spend(word.len())?;
                    pipeline.encode_piece(word, ids)
                })
            })?;
            let cells = cells.map_err(|error| match error {
                Error::TooLong => EngineError::new_err(
                    "The distinct words come to more than 4 GiB. Cap them with max_words.",
                ),
                other => other.into(),
            })?;
            Ok(Self(interruptibly(py, |stop| Pairs::new(cells, min_count, merges, stop))??))
        })
    }

    // These two keep the GIL: most calls take microseconds, and getting it back can take
    // milliseconds.
    fn offer(&mut self, py: Python) -> PyResult<Option<(u32, u32, u64)>> {
        guarded(|| {
            let mut raised = None;
            let offered = self.0.offer(&mut || {
                raised = py.check_signals().err();
                raised.is_some()
            });
            raised.map_or_else(|| Ok(offered?), Err)
        })
    }

    fn merge(&mut self) -> PyResult<()> {
        guarded(|| {
            self.0.merge();
            Ok(())
        })
    }
}

#[pyclass(frozen, name = "Segmenter", module = "tokenry_bpe._kernel")]
pub struct NativeSegmenter(Segmenter);

#[pymethods]
impl NativeSegmenter {
    fn measure(
        &self,
        py: Python,
        tokens: Vec<PyBackedStr>,
        costs: Vec<u32>,
        threads: usize,
    ) -> PyResult<(Vec<u64>, Vec<u32>)> {
        guarded(|| {
            let tokens: Vec<&str> = tokens.iter().map(|token| &**token).collect();
            let candidates = py.detach(|| Candidates::new(&tokens, costs)).map_err(|_| {
                EngineError::new_err("There are too many candidates. Ask for fewer tokens.")
            })?;
            let uses = interruptibly(py, |stop| self.0.count_uses(&candidates, threads, stop))??;
            Ok((uses, py.detach(|| candidates.count_parts(&tokens))))
        })
    }
}
