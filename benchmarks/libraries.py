"""How each library loads a model, and its fastest call for each kind of work.

Every call matches special tokens in the text and adds no template, so all do the same work. A
library is imported only when its adapter is made, since start-up is one of the measurements.
"""

import os
from collections.abc import Callable, Iterable
from typing import Any

Files = dict[str, str]
"""A model's files by kind: `source` (what Tokenry is given), `json`, `ranks`, `spec`, `proto`."""


class Library:
    """One library with one model loaded. `line` and `decode` cost one Python call for everyone."""

    line: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]

    def __init__(self, files: Files) -> None:
        raise NotImplementedError

    def batch(self, texts: list[str]) -> Any:
        """Encode on every core, into whatever the library builds fastest."""
        raise NotImplementedError

    def rows(self, batch: Any) -> Iterable[Any]:
        """The ids of each text of a batch. Never timed."""
        return list(batch)

    def annotate(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        raise NotImplementedError


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cut(ids: Any, bounds: Any) -> Iterable[Any]:
    return (ids[bounds[i] : bounds[i + 1]] for i in range(len(bounds) - 1))


class Tokenry(Library):
    backend: str | None = None
    kind = "source"

    def __init__(self, files: Files) -> None:
        from tokenry import get_tokenizer

        tok = self.tok = get_tokenizer(files[self.kind], backend=self.backend)
        self.line = lambda text: tok.encode(text, add_special_tokens=False)
        self.decode = lambda ids: tok.decode(ids)

    def batch(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts, add_special_tokens=False)

    def rows(self, batch: Any) -> Iterable[Any]:
        return _cut(batch.ids, batch.bounds)

    def annotate(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        encoding = self.tok.annotate(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets


class TokenryHf(Tokenry):
    backend = "hf"
    kind = "json"


class TokenrySentencePiece(Tokenry):
    backend = "sentencepiece"
    kind = "proto"

    def __init__(self, files: Files) -> None:
        import numpy  # noqa: F401  The peer's fastest call needs it, and so does ours.

        super().__init__(files)


class Gigatoken(Library):
    def __init__(self, files: Files) -> None:
        from gigatoken import Tokenizer

        if files["source"] == files.get("ranks"):
            tok = Tokenizer.from_tiktoken(files["ranks"])
        else:
            tok = Tokenizer(files["json"])
        # The Rust object, without the Python wrapper around it.
        engine = self.engine = tok.backend
        self.line = lambda text: engine.encode(text).tolist()
        self.decode = lambda ids: engine.decode(ids).decode(errors="replace")

    def batch(self, texts: list[str]) -> Any:
        return self.engine.encode_batch(texts, parallel=True)

    def rows(self, batch: Any) -> Iterable[Any]:
        return _cut(batch.layout.content.data, batch.layout.offsets.data)


class Fastokens(Library):
    def __init__(self, files: Files) -> None:
        from fastokens import Tokenizer

        if files["source"] == files.get("ranks"):
            tok = Tokenizer.from_tiktoken(files["ranks"], encoding=files["name"])
        else:
            tok = Tokenizer.from_file(files["json"])
        self.tok = tok
        self.line = lambda text: tok.encode(text).ids
        self.decode = lambda ids: tok.decode(ids)

    def batch(self, texts: list[str]) -> Any:
        return self.tok.encode_batch_flat(texts)

    def rows(self, batch: Any) -> Iterable[Any]:
        return _cut(memoryview(batch[0]).cast("I"), memoryview(batch[1]).cast("Q"))


class Tokie(Library):
    def __init__(self, files: Files) -> None:
        from tokie import Tokenizer

        # Its compiled format is offered only where a model counts as used before.
        tok: Any = (
            Tokenizer.from_file(files["tkz"])
            if "tkz" in files
            else Tokenizer.from_json(files["json"])
        )
        self.tok = tok
        self.line = lambda text: tok.encode(text, False).ids
        self.decode = lambda ids: tok.decode(ids)

    def batch(self, texts: list[str]) -> Any:
        return self.tok.encode_batch_flat(texts, False)

    def rows(self, batch: Any) -> Iterable[Any]:
        return _cut(batch[0], [0, *batch[1].cumsum().tolist()])


class Tokenizers1(Library):
    def __init__(self, files: Files) -> None:
        from tokenizers import Tokenizer

        editable: Any = Tokenizer.from_file(files["json"])
        tok = self.tok = editable.compile()
        self.line = lambda text: tok.encode(text, add_special_tokens=False).ids
        self.decode = lambda ids: tok.decode(ids, False)

    def batch(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts, add_special_tokens=False)

    def rows(self, batch: Any) -> Iterable[Any]:
        return (encoding.ids for encoding in batch)


class Tokenizers023(Tokenizers1):
    def __init__(self, files: Files) -> None:
        from tokenizers import Tokenizer

        tok = self.tok = Tokenizer.from_file(files["json"])
        self.line = lambda text: tok.encode(text, add_special_tokens=False).ids
        self.decode = lambda ids: tok.decode(ids, False)

    def batch(self, texts: list[str]) -> Any:
        return self.tok.encode_batch_fast(texts, add_special_tokens=False)

    def annotate(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        encoding = self.tok.encode(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets


class Tiktoken(Library):
    def __init__(self, files: Files) -> None:
        import json

        from tiktoken import Encoding
        from tiktoken.load import load_tiktoken_bpe

        # Its cache goes by a file's path, not its content.
        os.environ["TIKTOKEN_CACHE_DIR"] = ""
        with open(files["spec"], encoding="utf-8") as file:
            spec = json.load(file)
        ranks = load_tiktoken_bpe(files["ranks"])
        tok = self.tok = Encoding(files["name"], mergeable_ranks=ranks, **spec)
        self.line = lambda text: tok.encode(text, allowed_special="all", disallowed_special=())
        self.decode = lambda ids: tok.decode(ids)

    def batch(self, texts: list[str]) -> Any:
        from concurrent.futures import ThreadPoolExecutor

        # Its own `encode_batch` makes a future and a list of Python integers for each text.
        def encode(start: int) -> list[Any]:
            return [
                self.tok.encode_to_numpy(text, allowed_special="all", disallowed_special=())
                for text in texts[start : start + 32]
            ]

        with ThreadPoolExecutor(cores()) as pool:
            return [ids for part in pool.map(encode, range(0, len(texts), 32)) for ids in part]


class SentencePiece(Library):
    def __init__(self, files: Files) -> None:
        from sentencepiece import SentencePieceProcessor

        tok = self.tok = SentencePieceProcessor(model_file=files["proto"])
        self.line = lambda text: tok.encode(text)
        self.decode = lambda ids: tok.decode(ids)

    def batch(self, texts: list[str]) -> Any:
        return self.tok.encode(texts, return_type="numpy", num_threads=cores())


LIBRARIES: dict[str, type[Library]] = {
    "tokenry": Tokenry,
    "tokenry-hf": TokenryHf,
    "tokenry-sentencepiece": TokenrySentencePiece,
    "gigatoken": Gigatoken,
    "fastokens": Fastokens,
    "tokie": Tokie,
    "tokenizers-1.0": Tokenizers1,
    "tokenizers-0.23": Tokenizers023,
    "tiktoken": Tiktoken,
    "sentencepiece": SentencePiece,
}
