"""From a folder's files to a description of its tokenizer."""

from __future__ import annotations

from functools import partial
from typing import Any

from tokenry.plugin import Description, LocatedFiles, find_readers
from tokenry_pretrained._config.config import Config
from tokenry_pretrained._config.options import check_backend_options, sort_options
from tokenry_pretrained._settings.assemble import assemble
from tokenry_pretrained._source import refusals
from tokenry_pretrained._source.choose import choose_file
from tokenry_pretrained._source.prepare import PIPELINE_BACKENDS, prepare, read_format


def describe(files: LocatedFiles, backend: str | None, keywords: dict[str, Any]) -> Description:
    """Do what `Layout.describe` describes."""
    folder, options = files.folder, sort_options(keywords)

    # The config comes first, because that of a saved folder names the other files.
    config = Config(None if files.file else folder, options.others, options.roles)
    backend = backend or config.own("backend", str)
    refusals.refuse_family(config, folder, backend)

    file = choose_file(files, config, backend)
    contents = read_format(file, options.others)
    config.embed(contents.settings, file)

    # The settings that change how text is cut are the backend's to know.
    prepared = prepare(file, contents, folder, config, options.others)
    refusals.refuse_keys(config, folder, prepared)
    refusals.refuse_guesses(config, folder, prepared, backend)

    source = prepared.source
    if source.pipeline:
        backends = [backend] if backend else list(PIPELINE_BACKENDS[source.file.format or ""])
    else:
        source, (*backends,) = find_readers(source, folder, backend)
    check_backend_options(source, backends)

    # The others need its vocabulary: added tokens, roles, the post-processor.
    return Description(source, backends, partial(assemble, prepared, config))
