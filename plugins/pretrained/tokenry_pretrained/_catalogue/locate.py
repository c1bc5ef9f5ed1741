"""From the name of one of OpenAI's encodings or models to its files."""

from tokenry.plugin import (
    LocatedFiles,
    MemoryFolder,
    Request,
    local_files,
    on_search_path,
    registry,
)
from tokenry_pretrained._catalogue import hashes, pinned
from tokenry_pretrained._catalogue.names import encoding_of_model


def locate(name: str, request: Request) -> LocatedFiles:
    """Return a copy on `TOKENRY_PATH`, or else one from a cache or a download."""
    request.refuse(name, "revision", "subfolder")
    encoding = encoding_of_model(name) or name
    ranks, options = encoding, {}
    if variant := hashes.VARIANTS.get(encoding):
        ranks, options = variant.ranks, {"special_tokens": variant.special_tokens()}
    stems = dict.fromkeys((name, encoding, ranks))
    for path in on_search_path(*(stem + end for stem in stems for end in ("", ".tiktoken"))):
        return local_files(path, request)._replace(known_as=ranks, options=options)

    if encoding == "gpt2":
        folder = MemoryFolder(name, {"tokenizer_config.json": hashes.GPT2_CONFIG})
        folder.opened["tokenizer.json"] = pinned.gpt2_file(request)
        return LocatedFiles(folder, None, encoding)
    registry().loader(request.backend or "bpe", f"{name!r}")  # fail before any download
    return LocatedFiles(MemoryFolder(name, {}), pinned.rank_file(ranks, request), ranks, options)
