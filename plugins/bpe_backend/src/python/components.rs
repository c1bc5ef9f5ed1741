//! Reads the named tuples of `_components.py`, each by the name of its class.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyString;

use crate::base::cpu::Cpu;
use crate::base::search::{Finder, Runs};
use crate::base::sets::{CharSet, LowerCase};
use crate::base::strings::Mark;
use crate::engine::Components;
use crate::engine::spelling::{Action, Edit, Speller};
use crate::models::bpe::characters::{BpeOptions, CharacterBpe};
use crate::models::sentencepiece::{self, DummyPrefix, NormalizerOptions, SentencePiece};
use crate::models::unigram::Unigram;
use crate::models::wordpiece::WordPiece;
use crate::models::{Algorithm, PieceEncoder};
use crate::normalize::{CharMap, Form, Local, Normalizer, Normalizers};
use crate::split::{Behavior, Clip, Delimited, Metaspace, PreTokenizer, Prepend, Scanner, Words};
use crate::vocab::store::{Compiled, Kind};

/// One of those tuples.
struct Record<'py>(Bound<'py, PyAny>);

impl<'py> Record<'py> {
    fn class(&self) -> PyResult<PyBackedStr> {
        self.0.get_type().name()?.extract()
    }

    fn get<T: FromPyObjectOwned<'py>>(&self, field: &str) -> PyResult<T> {
        self.0.getattr(field)?.extract().map_err(Into::into)
    }

    fn record(&self, field: &str) -> PyResult<Self> {
        self.0.getattr(field).map(Self)
    }

    fn each<T>(&self, field: &str, read: impl Fn(Self) -> PyResult<T>) -> PyResult<Vec<T>> {
        self.0.getattr(field)?.try_iter()?.map(|item| read(Self(item?))).collect()
    }

    /// What the text of a field stands for.
    fn choose<T: Copy>(&self, field: &str, choices: &[(&str, T)]) -> PyResult<T> {
        self.look_up(field, |name| Some(choices.iter().find(|choice| choice.0 == name)?.1))
    }

    fn look_up<T>(&self, field: &str, find: impl FnOnce(&str) -> Option<T>) -> PyResult<T> {
        find(&self.get::<PyBackedStr>(field)?).ok_or_else(|| self.unknown())
    }

    fn unknown(&self) -> PyErr {
        PyValueError::new_err(format!("the kernel cannot run {}", self.0))
    }
}

pub fn read_model(compiled: Arc<Compiled>, components: &Bound<PyAny>) -> PyResult<PieceEncoder> {
    let components = Record(components.clone());
    let (options, is_byte_level) = (components.record("algorithm")?, components.get("byte_level")?);
    let algorithm = match (compiled.kind, &*options.class()?, is_byte_level) {
        (Kind::ByteBpe, "Bpe", true) => Algorithm::ByteBpe,
        (Kind::CharacterBpe, "Bpe", true) => Algorithm::ByteNameBpe(read_bpe(&compiled, &options)?),
        (Kind::CharacterBpe, "Bpe", false) => {
            Algorithm::CharacterBpe(read_bpe(&compiled, &options)?)
        }
        (Kind::WordPiece, "WordPiece", false) => {
            let (prefix, most) = (options.get("prefix")?, options.get("max_characters")?);
            Algorithm::WordPiece(
                options.look_up("unknown", |unknown| {
                    WordPiece::new(&compiled, unknown, prefix, most)
                })?,
            )
        }
        (Kind::Unigram, "Unigram", false) => Algorithm::Unigram(Unigram::new(
            &compiled,
            options.get("unknown_id")?,
            options.get("byte_fallback")?,
        )),
        (Kind::Unigram, "SentencePiece", false) => {
            let model = SentencePiece::new(compiled.clone(), read_sentencepiece(&options)?);
            let damaged = || PyValueError::new_err("its pieces are not those that it names");
            Algorithm::SentencePiece(Box::new(model.ok_or_else(damaged)?))
        }
        _ => return Err(options.unknown()),
    };
    Ok(PieceEncoder::new(compiled, algorithm))
}

fn read_bpe(compiled: &Compiled, bpe: &Record) -> PyResult<CharacterBpe> {
    let options = BpeOptions {
        whole_pieces: bpe.get("whole_pieces")?,
        unknown: bpe.get("unknown")?,
        fuse_unknown: bpe.get("fuse_unknown")?,
        byte_fallback: bpe.get("byte_fallback")?,
        prefix: bpe.get("prefix")?,
        suffix: bpe.get("suffix")?,
    };
    Ok(CharacterBpe::new(compiled, options))
}

fn read_sentencepiece(model: &Record) -> PyResult<sentencepiece::Options> {
    const PREFIXES: &[(&str, DummyPrefix)] = &[
        ("always", DummyPrefix::Always),
        ("first", DummyPrefix::First),
        ("continued", DummyPrefix::Continued),
        ("never", DummyPrefix::Never),
    ];
    let map = model.get::<PyBackedBytes>("character_map")?;
    Ok(sentencepiece::Options {
        is_unigram: model.get("is_unigram")?,
        unknown_id: model.get("unknown_id")?,
        byte_fallback: model.get("byte_fallback")?,
        user_defined_ids: model.get("user_defined_ids")?,
        hidden_ids: model.get("hidden_ids")?,
        normalizer: NormalizerOptions {
            map: (!map.is_empty()).then(|| read_character_map(&map)).transpose()?,
            dummy_prefix: model.choose("dummy_prefix", PREFIXES)?,
            trims_spaces: model.get("trims_spaces")?,
            space_ends_words: model.get("space_ends_words")?,
        },
    })
}

fn read_character_map(data: &[u8]) -> PyResult<CharMap> {
    CharMap::new(data).ok_or_else(|| PyValueError::new_err("its character map is damaged"))
}

pub fn read_components(components: &Bound<PyAny>, cpu: Cpu) -> PyResult<Components> {
    let components = Record(components.clone());
    let normalizers = Normalizers::new(components.each("normalizers", read_normalizer)?);
    let read_byte_runs = |runs| read_runs(&runs).map(PreTokenizer::ByteRuns);
    let mut pre_tokenizers = components.each("pre_tokenizers", read_pre_tokenizer)?;
    pre_tokenizers.extend(components.each("byte_pre_tokenizers", read_byte_runs)?);
    let speller = read_speller(&components.record("decoding")?)?;
    Ok(Components::new(normalizers, pre_tokenizers, components.get("prefix_space")?, speller, cpu))
}

fn read_normalizer(step: Record) -> PyResult<Normalizer> {
    const FORMS: &[(&str, Form)] =
        &[("NFC", Form::Nfc), ("NFD", Form::Nfd), ("NFKC", Form::Nfkc), ("NFKD", Form::Nfkd)];
    let local = match &*step.class()? {
        "Replace" => {
            return Ok(Normalizer::Replace(read_finder(&step.record("old")?)?, step.get("new")?));
        }
        "Strip" => {
            return Ok(Normalizer::Strip { left: step.get("left")?, right: step.get("right")? });
        }
        "Prepend" => return Ok(Normalizer::Prepend(step.get("text")?)),
        "NormalForm" => Local::Form(step.choose("name", FORMS)?),
        "Lowercase" => Local::Lowercase(LowerCase::read()),
        "Drop" => Local::Drop(step.look_up("members", CharSet::named)?),
        "Blank" => Local::Blank(step.look_up("members", CharSet::named)?),
        "SpaceOutChinese" => {
            Local::SpaceOut(CharSet::named("bert_chinese").ok_or_else(|| step.unknown())?)
        }
        "CharacterMap" => Local::Map(read_character_map(&step.get::<PyBackedBytes>("data")?)?),
        _ => return Err(step.unknown()),
    };
    Ok(Normalizer::Local(local))
}

fn read_pre_tokenizer(step: Record) -> PyResult<PreTokenizer> {
    const BEHAVIORS: &[(&str, Behavior)] = &[
        ("removed", Behavior::Removed),
        ("previous", Behavior::Previous),
        ("next", Behavior::Next),
        ("contiguous", Behavior::Contiguous),
    ];
    const PREPENDS: &[(&str, Prepend)] =
        &[("always", Prepend::Always), ("first", Prepend::First), ("never", Prepend::Never)];
    let delimited = |finder: &Record, behavior, invert| {
        Ok(PreTokenizer::Delimited(Delimited { finder: read_finder(finder)?, behavior, invert }))
    };
    match &*step.class()? {
        "Pattern" if !step.record("scanner")?.0.is_none() => step.look_up("scanner", |name| {
            Scanner::named(name)
                .map(PreTokenizer::Scanner)
                .or(Clip::named(name).map(PreTokenizer::Clip))
        }),
        "Pattern" if !step.get::<bool>("keep_unmatched")? => {
            delimited(&step, Behavior::Removed, true)
        }
        "Pattern" | "Runs" => delimited(&step, Behavior::Isolated, false),
        "Delimited" => delimited(
            &step.record("delimiter")?,
            step.choose("behavior", BEHAVIORS)?,
            step.get("invert")?,
        ),
        "Words" => step.look_up("kind", Words::named).map(PreTokenizer::Words),
        "Metaspace" => Ok(PreTokenizer::Metaspace(Metaspace {
            mark: Mark::new(step.get("mark")?),
            prepend: step.choose("prepend", PREPENDS)?,
            splits: step.get("split")?,
        })),
        _ => Err(step.unknown()),
    }
}

fn read_finder(what: &Record) -> PyResult<Finder> {
    if let Ok(literal) = what.0.cast::<PyString>() {
        return Ok(Finder::literal(literal.to_str()?));
    }
    if what.class()? == "Runs" {
        return read_runs(what).map(Finder::Runs);
    }
    let source = what.get::<PyBackedStr>("source")?;
    let finder = if what.class()? == "Guarded" {
        Finder::guarded(CharSet::new(what.get("guard")?), &source)
    } else {
        Finder::regex(&source)
    };
    finder.map_err(|cause| PyValueError::new_err(format!("its regex does not compile: {cause}")))
}

fn read_runs(runs: &Record) -> PyResult<Runs> {
    Ok(Runs::new(CharSet::new(runs.get("members")?), runs.get("least")?, runs.get("most")?))
}

fn read_speller(decoding: &Record) -> PyResult<Speller> {
    Ok(Speller {
        byte_names: decoding.get("byte_names")?,
        byte_fallback: decoding.get("byte_fallback")?,
        edits: decoding.each("edits", read_edit)?,
        collapse_repeats: decoding.get("collapse_repeats")?,
        strip: decoding.get("strip")?,
        spares_added: decoding.get("spares_added")?,
        first_has_text: decoding.get("first_has_text")?,
        ..Speller::default()
    })
}

fn read_edit(edit: Record) -> PyResult<Edit> {
    let actions =
        [("replace", Action::Replace), ("join", Action::Join), ("prepend", Action::Prepend)];
    let places = [
        ("any", (None, None)),
        ("first", (Some(true), None)),
        ("not first", (Some(false), None)),
        ("last", (None, Some(true))),
        ("not last", (None, Some(false))),
    ];
    let (action, (is_first, is_last)) =
        (edit.choose("action", &actions)?, edit.choose("place", &places)?);
    Ok(Edit { action, old: edit.get("old")?, new: edit.get("new")?, is_first, is_last })
}
