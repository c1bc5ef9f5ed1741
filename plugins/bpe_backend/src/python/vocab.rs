//! The Python class `NativeVocab`: loading a vocabulary, and looking into it.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBytes, PyDict, PyString};

use super::guarded;
use crate::models::compile;
use crate::vocab::merges::Merges;
use crate::vocab::parse::{self, Listed};
use crate::vocab::parsed::{Limits, ParsedVocab};
use crate::vocab::store::{Compiled, Kind};
use crate::vocab::{Rejected, ensure};

#[pyclass(frozen, module = "tokenry_bpe._kernel")]
pub struct NativeVocab(pub Arc<Compiled>);

fn limits((id, token_bytes, merges): (u32, usize, usize)) -> Limits {
    Limits { id, token_bytes, merges }
}

fn build(
    py: Python,
    body: impl FnOnce() -> Result<Compiled, Rejected> + Send,
) -> PyResult<Option<NativeVocab>> {
    guarded(|| Ok(py.detach(body).ok().map(|model| NativeVocab(Arc::new(model)))))
}

#[pymethods]
impl NativeVocab {
    #[staticmethod]
    fn parse(
        py: Python,
        data: &[u8],
        layout: &str,
        start: usize,
        most: (u32, usize, usize),
    ) -> PyResult<Option<Self>> {
        let (data, limits) = (data.get(start..).unwrap_or_default(), limits(most));
        match layout {
            "model" => build(py, || compile(parse::model(data, true, limits)?)),
            "text_model" => build(py, || compile(parse::model(data, false, limits)?)),
            "ranks" => build(py, || compile(parse::ranks(data, limits)?)),
            "tekken" => build(py, || compile(parse::tekken(data, limits)?)),
            _ => Err(PyValueError::new_err(format!("unknown layout {layout}"))),
        }
    }

    #[staticmethod]
    fn compile(
        py: Python,
        tokens: Vec<(PyBackedStr, u32)>,
        merges: Option<Vec<[PyBackedStr; 2]>>,
        scores: Option<Vec<f64>>,
        notes: String,
        layout: &str,
        most: (u32, usize, usize),
    ) -> PyResult<Option<Self>> {
        build(py, || {
            if matches!(layout, "ranks" | "tekken") {
                let mut parsed = ParsedVocab::new(Kind::ByteBpe, limits(most));
                tokens.iter().for_each(|(name, id)| parsed.add_name(name, *id));
                parsed.notes = notes;
                return compile(parsed);
            }
            let tokens = tokens.iter().map(|(name, id)| (Cow::from(&**name), *id)).collect();
            let merges = merges.as_ref().map(|all| {
                Merges::Listed(
                    all.iter().map(|[a, b]| [Cow::from(&**a), Cow::from(&**b)]).collect(),
                )
            });
            compile(
                Listed { tokens, merges, scores, notes }
                    .into_parsed(layout == "model", limits(most))?,
            )
        })
    }

    /// Reads the file straight into the tables' memory.
    #[staticmethod]
    fn restore(py: Python, path: PathBuf, size: usize, ending: &[u8]) -> PyResult<Option<Self>> {
        build(py, || {
            let (mut file, mut rest) = (File::open(path)?, Vec::new());
            let compiled = Compiled::restore(&mut file, size)?;
            file.take(ending.len() as u64 + 1).read_to_end(&mut rest)?;
            ensure(rest == ending).map(|()| compiled)
        })
    }

    fn saved<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.0.saved())
    }

    #[getter]
    fn notes(&self) -> String {
        String::from_utf8_lossy(self.0.notes()).into_owned()
    }

    #[getter]
    fn vocab_size(&self) -> usize {
        self.0.tokens().size()
    }

    fn token_to_id(&self, token: &Bound<PyString>) -> Option<u32> {
        self.0.tokens().id_of(token.to_str().ok()?, &mut Vec::new())
    }

    fn id_to_token(&self, token_id: usize) -> Option<Cow<'_, str>> {
        self.0.tokens().name(token_id)
    }

    fn get_vocab<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (tokens, vocab) = (self.0.tokens(), PyDict::new(py));
        for id in 0..tokens.size() {
            if let Some(name) = tokens.name(id) {
                vocab.set_item(name, id)?;
            }
        }
        Ok(vocab)
    }
}
