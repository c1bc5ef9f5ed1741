"""How each library loads a model, and its fastest call for each kind of work.

The corpora hold no text that spells a special token, and only `post_processed` and `padded` add
the post-processor's tokens, so all do the same work.

A library is imported only when its adapter is made, since start-up is
one of the measurements.
"""

import os
from collections.abc import Callable, Iterable
from typing import Any

Files = dict[str, str]
"""A model's files by kind: `source` (what Tokenry is given), `json`, `ranks`, `spec`, `proto`."""

Shape = dict[str, Any]
"""What a model's input needs: `prefix` and `suffix` ids, `pad_id`, `pad_token`, `max_length`."""

Padder = Callable[[list[str]], tuple[Any, Any]]
"""Turns texts into two NumPy arrays: truncated and padded ids, and the attention mask."""


class Library:
    """One library with one model loaded. `line` and `decode` cost one Python call for everyone."""

    line: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]

    def __init__(self, files: Files) -> None:
        raise NotImplementedError

    def batch(self, texts: list[str]) -> Any:
        """Encode on every core, into whatever the library builds fastest."""
        raise NotImplementedError

    def flat(self, batch: Any) -> tuple[Any, Any] | None:
        """All ids of a batch and the bounds of its texts, if the library keeps them so."""
        return None

    def rows(self, batch: Any) -> Iterable[Any]:
        """The ids of each text of a batch."""
        flat = self.flat(batch)
        return _cut(*flat) if flat else list(batch)

    def arrow(self, texts: Any) -> Any:
        """Encode into an Arrow array of lists, with no copy of flat ids."""
        import numpy
        import pyarrow

        batch = self.batch(texts)
        if flat := self.flat(batch):
            ids, bounds = map(numpy.asarray, flat)
            return pyarrow.LargeListArray.from_arrays(bounds.astype("int64", copy=False), ids)
        return pyarrow.array(list(self.rows(batch)), pyarrow.large_list(pyarrow.uint32()))

    def document(self, text: str) -> list[int]:
        """As `line`, for a long text: on every core, if the library can."""
        return self.line(text)

    def count(self, texts: list[str]) -> Any:
        """The number of tokens in each text."""
        batch = self.batch(texts)
        if flat := self.flat(batch):
            import numpy

            return numpy.diff(flat[1])
        return [len(row) for row in self.rows(batch)]

    def annotate(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        raise NotImplementedError

    def post_processed(self, shape: Shape) -> Callable[[str], list[int]]:
        """Return `line` with the post-processor's tokens."""
        raise NotImplementedError

    def padded(self, shape: Shape) -> Padder:
        raise NotImplementedError


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cut(ids: Any, bounds: Any) -> Iterable[Any]:
    return (ids[bounds[i] : bounds[i + 1]] for i in range(len(bounds) - 1))


def _stacked(tok: Any, encode_batch: Callable[[list[str]], Any], shape: Shape) -> Padder:
    """For a library that pads each encoding. Its own masks are lists, and would cost it more."""
    import numpy

    tok.enable_truncation(shape["max_length"])
    tok.enable_padding(pad_id=shape["pad_id"])

    def pad(texts: list[str]) -> tuple[Any, Any]:
        ids = numpy.array([encoding.ids for encoding in encode_batch(texts)], numpy.int64)
        return ids, (ids != shape["pad_id"]).astype(numpy.int64)

    return pad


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

    def flat(self, batch: Any) -> tuple[Any, Any]:
        return batch.ids, batch.bounds

    def annotate(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        encoding = self.tok.annotate(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets

    def call_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        inputs = self.tok(text, add_special_tokens=False, return_offsets_mapping=True)
        return inputs["input_ids"], inputs["offset_mapping"]

    def count(self, texts: list[str]) -> Any:
        return self.tok.count_batch(texts, add_special_tokens=False)

    def arrow(self, texts: Any) -> Any:
        import pyarrow

        return pyarrow.array(self.batch(texts))

    def post_processed(self, shape: Shape) -> Callable[[str], list[int]]:
        tok = self.tok
        return lambda text: tok.encode(text)

    def padded(self, shape: Shape) -> Padder:
        tok, length = self.tok.with_roles(pad_token=shape["pad_token"]), shape["max_length"]

        def pad(texts: list[str]) -> tuple[Any, Any]:
            inputs = tok(
                texts, padding=True, truncation=True, max_length=length, return_tensors="np"
            )
            return inputs["input_ids"], inputs["attention_mask"]

        return pad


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
        self.tok = tok
        # The Rust object, without the Python wrapper around it.
        engine = self.engine = tok.backend
        self.line = lambda text: engine.encode(text).tolist()
        self.decode = lambda ids: engine.decode(ids).decode(errors="replace")

    def batch(self, texts: list[str]) -> Any:
        return self.engine.encode_batch(texts, parallel=True)

    def flat(self, batch: Any) -> tuple[Any, Any]:
        return batch.layout.content.data, batch.layout.offsets.data

    def post_processed(self, shape: Shape) -> Callable[[str], list[int]]:
        engine, prefix, suffix = self.engine, shape["prefix"], shape["suffix"]
        return lambda text: prefix + engine.encode(text).tolist() + suffix

    def padded(self, shape: Shape) -> Padder:
        import numpy

        options = {key: shape[key] for key in ("pad_id", "max_length", "prefix", "suffix")}

        def pad(texts: list[str]) -> tuple[Any, Any]:
            ids, lengths = self.tok.encode_batch_padded(texts, truncate=True, **options)
            mask = numpy.arange(ids.shape[1]) < lengths[:, None]
            return ids.astype(numpy.int64), mask.astype(numpy.int64)

        return pad


class Nanotoken(Library):
    def __init__(self, files: Files) -> None:
        from nanotoken import Tokenizer

        # The Rust object, without the Python wrapper around it.
        engine = self.engine = Tokenizer(files["json"]).backend
        self.line = lambda text: engine.encode(text, False).tolist()
        self.decode = lambda ids: engine.decode(ids)

    def batch(self, texts: list[str]) -> Any:
        return self.engine.encode_batch(texts, add_special_tokens=False)

    def flat(self, batch: Any) -> tuple[Any, Any]:
        return batch[0], batch[1]

    def post_processed(self, shape: Shape) -> Callable[[str], list[int]]:
        engine = self.engine
        return lambda text: engine.encode(text).tolist()

    def padded(self, shape: Shape) -> Padder:
        engine, length, pad_id = self.engine, shape["max_length"], shape["pad_id"]

        def pad(texts: list[str]) -> tuple[Any, Any]:
            inputs = engine.encode_batch_padded(
                texts,
                max_length=length,
                truncation=True,
                padding="longest",
                pad_id=pad_id,
                return_token_type_ids=False,
            )
            return inputs["input_ids"], inputs["attention_mask"]

        return pad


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

    def flat(self, batch: Any) -> tuple[Any, Any]:
        return memoryview(batch[0]).cast("I"), memoryview(batch[1]).cast("Q")

    def post_processed(self, shape: Shape) -> Callable[[str], list[int]]:
        tok = self.tok
        return lambda text: tok.encode(text, True).ids

    def padded(self, shape: Shape) -> Padder:
        tok = self.tok
        return _stacked(tok, lambda texts: tok.encode_batch(texts, True), shape)


class Snaptokens(Fastokens):
    def __init__(self, files: Files) -> None:
        from snaptokens import Tokenizer

        tok = self.tok = Tokenizer.from_file(files["json"])
        self.line = lambda text: tok.encode(text).ids
        self.decode = lambda ids: tok.decode(ids)


class Splintr(Library):
    def __init__(self, files: Files) -> None:
        import splintr

        tok = self.tok = splintr.from_json(files["json"])
        self.line = lambda text: tok.encode_raw(text)
        self.decode = lambda ids: tok.decode_with_special(ids)

    def batch(self, texts: list[str]) -> Any:
        return self.tok.encode_batch_flat(texts)

    def flat(self, batch: Any) -> tuple[Any, Any]:
        return memoryview(batch[0]).cast("I"), memoryview(batch[1]).cast("Q")

    def rows(self, batch: Any) -> Iterable[Any]:
        # Its batch calls cannot leave out the post-processor's tokens, so the check does.
        own, around = self.tok.encode_raw("a"), self.tok.encode("a")
        before = around.index(own[0])
        after = len(around) - len(own) - before
        return (row[before : len(row) - after] for row in _cut(*self.flat(batch)))

    def document(self, text: str) -> list[int]:
        adds_nothing = not self.tok.encode("")
        ids: list[int] = self.tok.encode_rayon(text) if adds_nothing else self.line(text)
        return ids

    def post_processed(self, shape: Shape) -> Callable[[str], list[int]]:
        tok = self.tok
        return lambda text: tok.encode(text)


class Toktok(Library):
    """It only counts, with vocabularies of its own."""

    def __init__(self, files: Files) -> None:
        import toktok

        self.batch_count, self.name = toktok.batch_count, files["name"]

    def count(self, texts: list[str]) -> Any:
        return self.batch_count(texts, self.name, with_special=True)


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

    def flat(self, batch: Any) -> tuple[Any, Any]:
        return batch[0], [0, *batch[1].cumsum().tolist()]

    def post_processed(self, shape: Shape) -> Callable[[str], list[int]]:
        tok = self.tok
        return lambda text: tok.encode(text).ids

    def padded(self, shape: Shape) -> Padder:
        return _stacked(self.tok, self.tok.encode_batch, shape)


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

    def post_processed(self, shape: Shape) -> Callable[[str], list[int]]:
        tok = self.tok
        return lambda text: tok.encode(text).ids

    def padded(self, shape: Shape) -> Padder:
        import numpy
        import tokenizers

        library: Any = tokenizers
        padding = library.Padding(pad_id=shape["pad_id"])
        truncation = library.Truncation(shape["max_length"])

        def pad(texts: list[str]) -> tuple[Any, Any]:
            batch = self.tok.encode_batch(texts, padding=padding, truncation=truncation)
            ids = numpy.array([numpy.from_dlpack(row.ids_dlpack) for row in batch], numpy.int64)
            return ids, (ids != shape["pad_id"]).astype(numpy.int64)

        return pad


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

    def padded(self, shape: Shape) -> Padder:
        return _stacked(self.tok, self.tok.encode_batch_fast, shape)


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
    "nanotoken": Nanotoken,
    "fastokens": Fastokens,
    "snaptokens": Snaptokens,
    "splintr": Splintr,
    "toktok": Toktok,
    "tokie": Tokie,
    "tokenizers-1.0": Tokenizers1,
    "tokenizers-0.23": Tokenizers023,
    "tiktoken": Tiktoken,
    "sentencepiece": SentencePiece,
}
