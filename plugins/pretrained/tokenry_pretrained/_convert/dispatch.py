"""Asks the formats for a conversion, and hands it on only if it gives the same ids."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import chain

from tokenry import (
    ConversionError,
    DeclinedError,
    InvalidFileError,
    MissingPluginError,
    OptionError,
    PluginError,
    Tokenizer,
    from_files,
)
from tokenry.plugin import (
    Format,
    Source,
    SourceFile,
    Written,
    install_hint,
    load_backend,
    plugin_errors,
    registry,
)
from tokenry_pretrained._convert.check import Comparison
from tokenry_pretrained._convert.texts import generated_texts
from tokenry_pretrained._pipeline.reading import read_pipeline
from tokenry_pretrained._pipeline.switches import prefixes_after_tokens
from tokenry_pretrained._saving.files import to_files
from tokenry_pretrained._saving.parts import TokenizerParts
from tokenry_pretrained._source.prepare import PIPELINE_BACKENDS

_PIPELINE = "tokenizer.json"
# Users know rank files by the library that reads them.
_ALIASES = {"tiktoken": "ranks"}
_EXTRAS = {"tiktoken": "bpe", "sentencepiece": "sentencepiece"}
# The backend that runs each format's own library.
_LIBRARIES = {_PIPELINE: "hf", "sentencepiece": "sentencepiece"}
_REMEDY = "Nothing was written. Save it in its own format."


def convert(tokenizer: Tokenizer, format: str | None, texts: Iterable[str]) -> TokenizerParts:
    """Return the same tokenizer with its source in a format, once its files have been checked."""
    parts = TokenizerParts(tokenizer.loaded_backend, tokenizer.settings)
    if format is None and isinstance(texts, tuple) and not texts:
        return parts
    if tokenizer.settings.sampling:
        raise ConversionError("A tokenizer that samples cannot be checked. Convert the original.")
    if isinstance(texts, str | bytes):
        raise TypeError("check_texts is a collection of texts. Put a single one in a list.")
    writer = None if format in (None, _PIPELINE) else _writer(format)
    failure = f"Cannot convert {tokenizer.name} to {format or 'its saved form'}"
    result, written = parts, Written({})
    try:
        if writer is not None:
            result, written = _written(parts, writer)
        elif format is not None:
            result = _restated(parts)
        comparison = Comparison(tokenizer, _reloaded(result))
    except ConversionError as error:
        raise ConversionError(f"{failure}: {error}. {_REMEDY}") from None
    except (DeclinedError, InvalidFileError) as error:
        raise ConversionError(f"{failure}, since the result would not load. {error}") from error

    causes = [written.objection] if written.objection else []
    generated = chain(written.doubts, generated_texts(parts)) if format else ()
    if (text := comparison.shortest_difference(chain(generated, _only_text(texts)))) is not None:
        causes.append(comparison.describe(text))
    if causes:
        raise ConversionError(f"{failure}: {'. For example, '.join(causes)}. {_REMEDY}")
    return result


def _writer(name: str | None) -> Format:
    format = registry().format(_ALIASES.get(name or "", name))
    if format is not None and format.write is not None:
        return format
    if extra := _EXTRAS.get(name or ""):
        raise MissingPluginError(f"Writing {name} needs the extra `{extra}`. {install_hint(extra)}")
    shown = {its_name: alias for alias, its_name in _ALIASES.items()}
    others = (shown.get(other.name, other.name) for other in registry().formats() if other.write)
    known = ", ".join(map(repr, [_PIPELINE, *sorted(others)]))
    raise OptionError(f"Tokenry does not write the format {name!r:.80}. It writes {known}.")


def _restated(parts: TokenizerParts) -> TokenizerParts:
    """Return the tokenizer with a pipeline for its source."""
    source = parts.backend.source
    if source.pipeline:
        return parts
    format = registry().format(source.file.format)
    if format is None or format.restate is None:
        raise ConversionError(f"the backend {parts.backend.name!r} cannot state its steps")
    for content, token_id in parts.added_ids.items():
        if (other := parts.added_names[token_id]) != content:
            raise ConversionError(f"{other!r:.80} and {content!r:.80} share the id {token_id}")
    with plugin_errors(f"format {format.name!r}", source.file.location):
        document = json.dumps(format.restate(source)).encode()
    file = SourceFile(_PIPELINE, document, _PIPELINE, "the converted tokenizer.json")
    return _with_source(parts, Source(file, {file.name: file}, {}, read_pipeline(file)[0]))


def _written(parts: TokenizerParts, format: Format) -> tuple[TokenizerParts, Written]:
    """Return the tokenizer with what a format writes for its source."""
    assert format.write is not None
    with plugin_errors(f"format {format.name!r}", parts.backend.source.file.location):
        with_roles = parts.backend.source._replace(roles=parts.settings.roles)
        written = format.write(with_roles, parts.settings.added)
        first, *others = (SourceFile(name, data) for name, data in written.files.items())
    first.format = format.name
    # A file that leaves the space after an added token to its folder gets the source's way.
    source, rules = parts.backend.source, frozenset[str]()
    if format.follows_folder:
        has_space = source.pipeline and prefixes_after_tokens(source.pipeline)
        rules = frozenset({"prefix_after_tokens"}) if has_space else source.rules
    files = {file.name: file for file in (first, *others)}
    return _with_source(parts, Source(first, files, written.options, rules=rules)), written


def _with_source(parts: TokenizerParts, source: Source) -> TokenizerParts:
    format = registry().format(source.file.format)
    model = load_backend(source, format.backends if format else PIPELINE_BACKENDS[_PIPELINE])
    return TokenizerParts(model, parts.settings._replace(digest=None))


def _reloaded(result: TokenizerParts) -> Tokenizer:
    """Load the very files that would be written, in their own library where that is installed."""
    files = to_files(result)
    format = _PIPELINE if _PIPELINE in files else result.backend.source.file.format
    if library := _LIBRARIES.get(format or ""):
        try:
            return from_files(files, backend=library)
        except (MissingPluginError, PluginError):
            pass
    return from_files(files)


def _only_text(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"check_texts must hold only str, not {text!r:.80}")
        yield text
