//! The Python class `NativeEngine`, which implements `tokenry.plugin.Engine`.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyByteArray, PyBytes, PyList, PySequence, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::convert;
use super::ints::Ints;
use super::offsets::Offsets;
use super::vocab::NativeVocab;
use super::{arrow, components, guarded, padded};
use crate::arrow::read::ColumnError;
use crate::base::Error;
use crate::base::cpu::{Cpu, Portable};
use crate::base::text::Text;
use crate::engine::added::Rules;
use crate::engine::batch::{Batch, THREADS_FROM};
use crate::engine::interrupt::Interrupted;
use crate::engine::jobs::Encoded;
use crate::engine::padded::{Column, PaddedBatch, Padding, Slot, Truncation};
use crate::engine::spans::Spans;
use crate::engine::spelling::Position;
use crate::engine::{AddedToken, Opening, Pipeline};
use crate::normalize::Buffers;

/// A shorter text takes some microseconds, and getting the GIL back can take milliseconds.
const RELEASE_GIL_FROM: usize = 1 << 10;

thread_local! {
    static IDS: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
}

/// The fields of `tokenry.plugin.AddedToken`.
type TokenSpec = (PyBackedStr, bool, bool, bool, bool, bool);

#[pyclass(frozen, module = "tokenry_bpe._kernel")]
pub struct NativeEngine {
    pipeline: Pipeline,
    ints: Ints,
    /// The class `tokenry.plugin.Spans`.
    spans: Arc<Py<PyAny>>,
    on_ignored: Option<Py<PyAny>>,
}

#[pymethods]
impl NativeEngine {
    #[new]
    fn new(vocab: &NativeVocab, components: &Bound<PyAny>, portable: bool) -> PyResult<Self> {
        guarded(|| {
            let py = components.py();
            let cpu = if portable { Cpu::Portable(Portable) } else { Cpu::best() };
            let model = Arc::new(components::read_model(vocab.0.clone(), components)?);
            let pipeline =
                Pipeline::new(Arc::new(components::read_components(components, cpu)?), model, &[])?;
            let ints = Ints::new(py)?;
            let spans = Arc::new(py.import("tokenry.plugin")?.getattr("Spans")?.unbind());
            Ok(Self { pipeline, ints, spans, on_ignored: None })
        })
    }

    fn with_added_tokens(&self, py: Python, added: Vec<(TokenSpec, u32)>) -> PyResult<Self> {
        let tokens: Vec<_> = (added.iter())
            .map(|&((ref content, lstrip, rstrip, single_word, normalized, special), id)| {
                let rules = Rules { id, lstrip, rstrip, single_word };
                AddedToken { content, rules, normalized, special }
            })
            .collect();
        let Pipeline { components, model, .. } = &self.pipeline;
        let build = || Pipeline::new(components.clone(), model.clone(), &tokens);
        guarded(|| Ok(self.around(py.detach(build)?)))
    }

    #[classattr]
    fn reports_ignored() -> bool {
        true
    }

    #[pyo3(signature = (ids, on_ignored = None))]
    fn ignoring(&self, ids: HashSet<u32>, on_ignored: Option<Py<PyAny>>) -> Self {
        Self { on_ignored, ..self.around(self.pipeline.ignoring(ids)) }
    }

    /// `on_ignored` may be a method of whatever holds this engine.
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.on_ignored)
    }

    fn can_emit(&self, token_id: u32) -> bool {
        self.pipeline.can_emit(token_id)
    }

    fn normalize(&self, text: &str) -> PyResult<String> {
        guarded(|| {
            Ok(self.pipeline.components.normalize(text, &mut Buffers::default())?.to_owned())
        })
    }

    #[pyo3(signature = (text, /))]
    fn encode<'py>(&self, text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyList>> {
        self.with_ids(text, |ids| self.ints.list(text.py(), ids))
    }

    #[pyo3(signature = (prefix, suffix, text, /))]
    fn encode_wrapped<'py>(
        &self,
        prefix: &Bound<'py, PyTuple>,
        suffix: &Bound<'py, PyTuple>,
        text: &Bound<'py, PyString>,
    ) -> PyResult<Bound<'py, PyList>> {
        self.with_ids(text, |ids| {
            self.ints.list_between(text.py(), prefix.as_slice(), ids, suffix.as_slice())
        })
    }

    #[pyo3(signature = (text, /))]
    fn count(&self, text: &Bound<PyString>) -> PyResult<usize> {
        self.encoding(text.py(), || match (text.py(), convert::text(text)?) {
            (py, long) if long.len() >= THREADS_FROM => {
                Ok(self.encode_long(py, long, false)?.bounds[1] as usize)
            }
            (py, short) => self.encode_short(py, short, <[u32]>::len),
        })
    }

    fn encode_batch<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        prefix: Vec<u32>,
        suffix: Vec<u32>,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let (ids, bounds, _) = self.encode_column(texts, prefix, suffix, threads)?;
        Ok((ids, bounds))
    }

    fn encode_column<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        prefix: Vec<u32>,
        suffix: Vec<u32>,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>, Validity)> {
        let py = texts.py();
        let (Encoded { ids, bounds }, validity) =
            self.run_batch(texts, &prefix, &suffix, true, threads)?;
        Ok((convert::view(py, ids, "I")?, convert::view(py, bounds, "q")?, validity))
    }

    fn count_column<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        prefix: Vec<u32>,
        suffix: Vec<u32>,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyAny>, Validity)> {
        let (encoded, validity) = self.run_batch(texts, &prefix, &suffix, false, threads)?;
        Ok((convert::view(texts.py(), encoded.into_counts(), "q")?, validity))
    }

    #[staticmethod]
    fn export_column<'py>(
        values: &Bound<'py, PyAny>,
        bounds: Option<&Bound<'py, PyAny>>,
        validity: Validity,
    ) -> PyResult<arrow::Capsules<'py>> {
        arrow::export(values, bounds, validity)
    }

    #[expect(clippy::too_many_arguments, reason = "the protocol has these")]
    fn encode_padded<'py>(
        &self,
        py: Python<'py>,
        sides: Vec<Vec<Bound<'py, PyString>>>,
        post_processor: Vec<(Slot, u32)>,
        truncation: Option<Truncation>,
        padding: Padding,
        columns: Vec<Column>,
        threads: usize,
    ) -> PyResult<Option<(Bound<'py, PyByteArray>, usize)>> {
        self.encoding(py, || {
            let sides =
                &sides.iter().map(|side| convert::texts(side)).collect::<PyResult<Vec<_>>>()?;
            let batch = PaddedBatch {
                sides,
                post_processor: &post_processor,
                truncation,
                padding,
                threads,
            };
            padded::check(&batch)?;
            match interruptibly(py, |check| batch.encode(&self.pipeline, check))? {
                Err(Error::DoesNotFit) => Ok(None),
                encoded => padded::filled(py, &batch, &encoded?, &columns),
            }
        })
    }

    fn encode_spans<'py>(&self, text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        self.encoding(text.py(), || {
            let (py, text) = (text.py(), convert::text(text)?);
            let spans = if text.len() >= THREADS_FROM {
                interruptibly(py, |check| self.pipeline.encode_spans_until(text, check))??
            } else {
                self.outside_gil(py, text, || self.pipeline.encode_spans(text))?
            };
            self.spans_object(py, spans)
        })
    }

    /// Returns None for offsets that some other engine has made.
    fn trim_offsets(
        &self,
        ids: &Bound<PyList>,
        offsets: &Bound<PyAny>,
        text: &Bound<PyString>,
        spares_first: bool,
    ) -> PyResult<Option<Offsets>> {
        guarded(|| {
            let Ok(offsets) = offsets.cast::<Offsets>() else { return Ok(None) };
            let (mut pairs, text) = (offsets.get().pairs.clone(), convert::text(text)?);
            self.pipeline.trim_offsets(&convert::ids(ids)?, &mut pairs, text, spares_first);
            Ok(Some(Offsets { pairs, ints: self.ints }))
        })
    }

    #[pyo3(signature = (ids, /))]
    fn decode<'py>(&self, ids: &Bound<'py, PyList>) -> PyResult<Bound<'py, PyAny>> {
        guarded(|| convert::lossy(ids.py(), &self.decoded(ids)?))
    }

    #[pyo3(signature = (ids, /))]
    fn decode_bytes<'py>(&self, ids: &Bound<'py, PyList>) -> PyResult<Bound<'py, PyBytes>> {
        guarded(|| Ok(PyBytes::new(ids.py(), &self.decoded(ids)?)))
    }

    fn token_bytes<'py>(&self, py: Python<'py>, token_id: u32) -> PyResult<Bound<'py, PyBytes>> {
        let mut bytes = Vec::new();
        self.pipeline.spell(token_id, Position::MIDDLE, &mut bytes)?;
        Ok(PyBytes::new(py, &bytes))
    }
}

/// Arrow's bitmap of the rows that are not null, if any row is.
type Validity = Option<Vec<u8>>;

impl NativeEngine {
    /// Runs a call that encodes, and then tells `on_ignored` of the first ignored token ever seen.
    #[inline]
    pub(super) fn encoding<T>(
        &self,
        py: Python,
        call: impl FnOnce() -> PyResult<T>,
    ) -> PyResult<T> {
        let result = guarded(call)?;
        if let Some(on_ignored) = &self.on_ignored
            && let Some(id) = self.pipeline.ignored.take_first_seen()
        {
            on_ignored.call1(py, (id,))?;
        }
        Ok(result)
    }

    /// Encodes an Arrow column, or a sequence of strings.
    fn run_batch(
        &self,
        texts: &Bound<PyAny>,
        prefix: &[u32],
        suffix: &[u32],
        keep_ids: bool,
        threads: usize,
    ) -> PyResult<(Encoded, Validity)> {
        let py = texts.py();
        let run = |texts: &[Text], validity: Option<&[u8]>, interrupted: Interrupted| {
            Batch { texts, validity, prefix, suffix, keep_ids, threads }
                .run(&self.pipeline, interrupted)
        };
        self.encoding(py, || match arrow::import(texts)? {
            Some(column) => interruptibly(py, move |interrupted| {
                let rows = column.rows()?;
                match run(&rows.texts, rows.validity.as_deref(), interrupted) {
                    // Encoding finds that there is such a row, but not which.
                    Err(Error::InvalidUtf8) => {
                        Err(ColumnError::InvalidUtf8(rows.first_invalid().unwrap_or(0)).into())
                    }
                    encoded => Ok((encoded?, rows.validity)),
                }
            })?,
            None => {
                // Another thread may change a list, so a tuple holds the strings meanwhile.
                let strings = texts.cast::<PySequence>()?.to_tuple()?;
                let texts = convert::tuple_texts(&strings)?;
                Ok((interruptibly(py, |interrupted| run(&texts, None, interrupted))??, None))
            }
        })
    }

    pub(super) fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    pub(super) fn id_list<'py>(
        &self,
        py: Python<'py>,
        ids: &[u32],
    ) -> PyResult<Bound<'py, PyList>> {
        self.ints.list(py, ids)
    }

    pub(super) fn spans_object<'py>(
        &self,
        py: Python<'py>,
        spans: Spans,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.spans.bind(py).call1((
            self.ints.list(py, &spans.ids)?,
            Offsets { pairs: spans.offsets, ints: self.ints },
            convert::view(py, spans.word_ids, "I")?,
        ))
    }

    fn around(&self, pipeline: Pipeline) -> Self {
        Self { pipeline, ints: self.ints, spans: self.spans.clone(), on_ignored: None }
    }

    /// Releases the GIL for `work` on a text, unless that is sure to be brief.
    pub(super) fn outside_gil<T: Send>(
        &self,
        py: Python,
        text: Text,
        work: impl FnOnce() -> T + Send,
    ) -> T {
        let is_brief = text.len() < RELEASE_GIL_FROM && !self.pipeline.components.has_regex;
        if is_brief { work() } else { py.detach(work) }
    }

    /// Encodes a text, and hands its ids to `finish`.
    #[inline]
    fn with_ids<T>(
        &self,
        text: &Bound<PyString>,
        finish: impl FnOnce(&[u32]) -> PyResult<T>,
    ) -> PyResult<T> {
        self.encoding(text.py(), || match (text.py(), convert::text(text)?) {
            (py, long) if long.len() >= THREADS_FROM => {
                finish(&self.encode_long(py, long, true)?.ids)
            }
            (py, short) => self.encode_short(py, short, finish)?,
        })
    }

    fn encode_short<T>(
        &self,
        py: Python,
        text: Text,
        finish: impl FnOnce(&[u32]) -> T,
    ) -> PyResult<T> {
        IDS.with(|kept| {
            let mut ids = kept.take();
            ids.clear();
            self.outside_gil(py, text, || self.pipeline.encode(text, Opening::Start, &mut ids))?;
            let finished = finish(&ids);
            kept.set(ids);
            Ok(finished)
        })
    }

    fn encode_long(&self, py: Python, text: Text, keep_ids: bool) -> PyResult<Encoded> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let batch =
            Batch { texts: &[text], validity: None, prefix: &[], suffix: &[], keep_ids, threads };
        Ok(interruptibly(py, |check| batch.run(&self.pipeline, check))??)
    }

    fn decoded(&self, list: &Bound<PyList>) -> PyResult<Vec<u8>> {
        let ids = convert::ids(list)?;
        let mut bytes = Vec::with_capacity(6 * ids.len() + 16 * ids.len().min(128));
        self.pipeline.decode(&ids, &mut bytes)?;
        Ok(bytes)
    }
}

/// Runs `work` without the GIL. It is given a check that says whether a signal handler has raised.
pub(super) fn interruptibly<T: Send>(
    py: Python,
    work: impl FnOnce(Interrupted) -> T + Send,
) -> PyResult<T> {
    let mut raised = None;
    let result = py.detach(|| {
        work(&mut || {
            raised = Python::try_attach(|py| py.check_signals().err()).flatten();
            raised.is_some()
        })
    });
    raised.map_or(Ok(result), Err)
}
