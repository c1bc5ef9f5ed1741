"""The shape of `tokenizer.json`, with its large model left unparsed until someone needs it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tokenry.plugin import MAX_NESTING, SourceFile, check_vocab

Component = dict[str, Any]
# The keys under which a `Sequence` lists its steps.
CHILDREN = ("normalizers", "pretokenizers", "processors", "decoders")


class Pipeline(NamedTuple):
    """A `tokenizer.json` less its added tokens and post-processor, which the core owns.

    The model is the value of the key `"model"` in `file.data`, and starts at byte
    `model_start`. The file's other keys are out of date: the fields here replace them.
    """

    normalizer: Component | None
    pre_tokenizer: Component | None
    decoder: Component | None
    file: SourceFile
    model_start: int

    def model(self) -> Component:
        """Parse and check the model. It has a `type`, and its merges are pairs."""
        model = self.file.json()["model"]
        if not isinstance(model, dict) or not isinstance(model.get("vocab"), dict | list):
            raise self.file.invalid("its model has no vocabulary")
        check_nesting({k: v for k, v in model.items() if k not in ("vocab", "merges")}, self.file)
        model.setdefault("type", _model_type(model))
        vocab = model["vocab"]
        if isinstance(vocab, list):
            vocab = _scored_vocab(vocab, self.file)
        check_vocab(vocab, self.file)
        if model["type"] == "BPE":
            if "ranked" in model and "merges" not in model:
                from tokenry_pretrained._pipeline.ranked import listed_merges

                model["merges"] = listed_merges(model.pop("ranked"), self.file)
            merges, prefix = model.get("merges"), model.get("continuing_subword_prefix") or ""
            model["merges"] = checked_merges(merges, vocab, self.file, prefix)
        return model

    def steps(self, component: str) -> list[Component]:
        """Return the steps of `"normalizer"`, `"pre_tokenizer"` or `"decoder"`, in order."""
        return list(steps(getattr(self, component)))

    def digest(self) -> str:
        """Hash the model, as its file spells it."""
        import hashlib

        return hashlib.sha256(memoryview(self.file.data)[self.model_start :]).hexdigest()

    def to_json(self, model: Component | None = None, **keys: Any) -> bytes:
        """Return a whole `tokenizer.json`, optionally with another model or other keys."""
        head = {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [],
            "normalizer": self.normalizer,
            "pre_tokenizer": self.pre_tokenizer,
            "post_processor": None,
            "decoder": self.decoder,
            **keys,
        }
        # The model goes last, byte for byte as it came, so that its hash stays the same.
        rest = with_merges(self) if model is None else from_model(model, self.file)
        return json.dumps(head)[:-1].encode() + b', "model": ' + rest.file.data[rest.model_start :]

    def model_with(self, tokens: Mapping[str, int]) -> Component:
        """Return the model with more tokens in its vocabulary.

        `tokenizers` numbers added tokens by counting. This is the only way to give one an id
        that counting does not reach.
        """
        model = self.model()
        if isinstance(model["vocab"], list):
            raise self.file.invalid("the added tokens' ids leave a gap, which Unigram cannot have")
        model["vocab"].update(tokens)
        return model


def check_nesting(value: Any, file: SourceFile) -> None:
    """Refuse JSON that nests deeper than the limit."""
    level = [value]
    for _ in range(MAX_NESTING):
        children: list[Any] = []
        for node in level:
            if isinstance(node, dict):
                children.extend(node.values())
            elif isinstance(node, list):
                children.extend(node)
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return
    raise file.invalid(f"it nests deeper than the limit of {MAX_NESTING} levels")


def steps(component: Component | None) -> Iterator[Component]:
    """Yield a component's steps, with sequences flattened."""
    if component is None:
        return
    if component["type"] != "Sequence":
        yield component
        return
    for key in CHILDREN:
        for child in component.get(key, ()):
            yield from steps(child)


def from_model(model: Component, origin: SourceFile) -> Pipeline:
    """Return a pipeline of just this model, whose faults are laid at the file it came from."""
    opening = b'{"model": '
    try:
        data = opening + json.dumps(model, ensure_ascii=False).encode() + b"}"
    except UnicodeEncodeError:
        raise origin.invalid("a token holds a lone surrogate") from None
    file = SourceFile(origin.name, data, "tokenizer.json", origin.location)
    return Pipeline(None, None, None, file, len(opening))


def with_merges(pipeline: Pipeline) -> Pipeline:
    """Return a pipeline whose model other libraries read, which they do not with `ranked`."""
    if re.compile(rb'"ranked"\s*:\s*\[').search(pipeline.file.data, pipeline.model_start):
        return with_model(pipeline, pipeline.model())
    return pipeline


def with_model(pipeline: Pipeline, model: Component) -> Pipeline:
    """Return the same steps around another model."""
    rewritten = from_model(model, pipeline.file)
    return pipeline._replace(file=rewritten.file, model_start=rewritten.model_start)


def checked_merges(
    merges: Any, vocab: Mapping[str, int], file: SourceFile, prefix: Any = ""
) -> list[list[str]]:
    """Return merges as pairs, given pairs or lines. Both parts and their join must be tokens."""
    if not isinstance(merges, list) or not isinstance(prefix, str):
        raise file.invalid("its BPE model has no list of merges, or a prefix that is not text")
    pairs = []
    for merge in merges:
        pair = merge
        if isinstance(merge, str):
            if merge.startswith("#version"):  # only this header is a comment: "# #" is a merge
                continue
            pair = merge.split(" ")
        if not (type(pair) is list and len(pair) == 2 and type(pair[0]) is type(pair[1]) is str):
            raise file.invalid(
                f"the merge {merge!r:.80} is not a pair of tokens, so the file may be truncated"
            )
        for token in (*pair, pair[0] + pair[1][len(prefix) :]):
            if token not in vocab:
                raise file.invalid(
                    f"the merge {merge!r:.80} needs {token!r:.80}, "
                    "which is missing from the vocabulary"
                )
        pairs.append(pair)
    return pairs


def _model_type(model: Component) -> str:
    """Name the model of a file from before `type` was written, by the keys that only it has."""
    if "merges" in model:
        return "BPE"
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "WordPiece" if "continuing_subword_prefix" in model else "WordLevel"


def _scored_vocab(entries: list[Any], file: SourceFile) -> dict[str, int]:
    for entry in entries:
        if not (isinstance(entry, list) and len(entry) == 2 and isinstance(entry[0], str)):
            raise file.invalid(f"the vocabulary entry {entry!r:.80} is not a token and a score")
    return {entry[0]: index for index, entry in enumerate(entries)}
