"""A saved `tokenizer.json` whose vocabulary a trainer is about to replace."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tokenry import DeclinedError, OptionError
from tokenry.plugin import AddedToken, SourceFile, bytes_to_name
from tokenry_pretrained._pipeline.pipeline import Component, Pipeline, from_model, steps

_FILE, _CONFIG = "tokenizer.json", "tokenizer_config.json"
_COMPONENTS = ("normalizer", "pre_tokenizer", "decoder")


class TokenizerJson:
    """Holds the `model`, and the `head` that is the rest of the file. `finish` renumbers that."""

    def __init__(self, model: Component, config: bytes | None = None, **head: Any) -> None:
        self.model = model
        self.head: dict[str, Any] = {"added_tokens": [], "post_processor": None, **head}
        self.prefix: str = model.get("continuing_subword_prefix") or ""
        self.suffix: str = model.get("end_of_word_suffix") or ""
        self.unknown: str | None = model.get("unk_token")
        if model.get("unk_id") is not None:
            self.unknown = model["vocab"][model["unk_id"]][0]
        pre_tokenizers = steps(head.get("pre_tokenizer"))
        self.byte_level = any(step["type"] == "ByteLevel" for step in pre_tokenizers)
        # transformers rebuilds the pipeline of any other class.
        self._config = config or b'{"tokenizer_class": "PreTrainedTokenizerFast"}'

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> TokenizerJson:
        """Open a job's files, or decline them if they are in another format."""
        if _FILE not in files:
            raise DeclinedError(f"it needs a {_FILE}")
        file = SourceFile(_FILE, files[_FILE], _FILE)
        head = json.loads(file.data)
        del head["model"]
        return cls(Pipeline(None, None, None, file, 0).model(), files.get(_CONFIG), **head)

    def pipeline(self, model: Component) -> Pipeline:
        """Return this pipeline around another model."""
        bare = from_model(model, SourceFile("the trained tokenizer", b""))
        normalizer, pre_tokenizer, decoder = map(self.head.get, _COMPONENTS)
        return bare._replace(normalizer=normalizer, pre_tokenizer=pre_tokenizer, decoder=decoder)

    def added(self) -> list[str]:
        """Return the names of the added tokens."""
        return [token["content"] for token in self.head["added_tokens"]]

    def fixed(self) -> list[str]:
        """Return the tokens that no text teaches: added, post-processor's and fallback ones."""
        around_text = [token["tokens"][0] for token in self._post_processor_tokens()]
        return list(dict.fromkeys([*self.added(), *around_text, *self.fallbacks()]))

    def fallbacks(self) -> list[str]:
        """Return the tokens for text that the vocabulary cannot spell."""
        names = [] if self.unknown is None else [self.unknown]
        if self.model.get("byte_fallback"):
            names += [f"<0x{byte:02X}>" for byte in range(256)]
        return names

    def restart(self, special_tokens: Iterable[str]) -> None:
        """Drop the added tokens that are not special, and add these."""
        kept = {token["content"]: token for token in self.head["added_tokens"] if token["special"]}
        for name in special_tokens:
            kept.setdefault(name, AddedToken(name, normalized=False, special=True)._asdict())
        self.head["added_tokens"] = list(kept.values())

    def letters(self, word: str) -> list[str]:
        """Return the tokens of one character that spell a word.

        For BERT's "cat", they are "c", "##a" and "##t".
        """
        letters = [*word[:1], *(self.prefix + character for character in word[1:])]
        letters[-1] += self.suffix
        return letters

    def bare(self, name: str) -> str:
        """Return a token's name without the marks of its place in a word."""
        return name.removeprefix(self.prefix).removesuffix(self.suffix) or name

    def first_tokens(self, words: Iterable[str]) -> list[str]:
        """Return the fixed tokens, and then the alphabet of some words."""
        if self.byte_level:
            # Each byte in each place: alone, and at the start, middle and end of a word.
            words = [
                character * times
                for character in bytes_to_name(bytes(range(256)))
                for times in (1, 3)
            ]
        characters: set[str] = set()
        marked: set[str] = set()
        for word in words:
            characters.update(word)
            if self.prefix or self.suffix:
                marked.update(self.letters(word))
        fixed = self.fixed()
        if self.byte_level and (taken := characters.intersection(fixed)):
            raise OptionError(f"The special token {min(taken)!r} names a byte. Choose another.")
        return list(dict.fromkeys([*fixed, *sorted(characters), *sorted(marked)]))

    def finish(self, vocab: Mapping[str, Any], merges: Iterable[Any] = ()) -> dict[str, bytes]:
        """Return the files. `vocab` gives each token's id, or for Unigram its score, in order."""
        model, ids = {**self.model, "vocab": vocab}, dict(vocab)
        if model["type"] == "BPE":
            model["merges"] = list(merges)
        if model["type"] == "Unigram":
            ids = {name: token_id for token_id, name in enumerate(vocab)}
            model["vocab"] = list(vocab.items())
            model["unk_id"] = ids.get(self.unknown or "")
        # An added token that the model lacks takes the next id.
        added = [
            {**token, "id": ids.setdefault(token["content"], len(ids))}
            for token in self.head["added_tokens"]
        ]
        for token in self._post_processor_tokens():
            token["ids"] = [ids[name] for name in token["tokens"]]
        document = self.pipeline(model).to_json(
            added_tokens=added, post_processor=self.head["post_processor"]
        )
        return {_FILE: document, _CONFIG: self._config}

    def _post_processor_tokens(self) -> Iterator[dict[str, Any]]:
        # A saved post-processor is always a `TemplateProcessing`, with one token in each entry.
        for step in steps(self.head["post_processor"]):
            yield from step.get("special_tokens", {}).values()
