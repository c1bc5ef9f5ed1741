"""The letters of speech models: wav2vec 2.0's, which it hears, and VITS's, which it says."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tokenry.plugin import AddedToken, OptionError, Source, Spans
from tokenry_small._vocabulary import Found, TokenTable, spans


class CtcLetters(TokenTable):
    """One token for each letter, and a delimiter for the space. The core collapses repeats."""

    def __init__(self, source: Source) -> None:
        options = source.options
        super().__init__(_language_vocab(source), options["unk_token"], source.file)
        self._delimiter: str = options["word_delimiter_token"] or " "
        self._space: str = options["replace_word_delimiter_char"]
        # `do_lower_case` is for the decoded text of a vocabulary in capitals.
        self._folds_case: bool = options["do_lower_case"]
        self.added_tokens = {
            AddedToken(name, lstrip=True, rstrip=True, normalized=False): token_id
            for name, token_id in self._ids.items()
            if len(name) > 1
        }
        if self._delimiter in self._ids:
            # transformers saves it as a special token, which skipping would take out of the text.
            delimiter = AddedToken(self._delimiter, normalized=False)
            self.added_tokens[delimiter] = self._ids[self._delimiter]

    def _tokens(self, text: str) -> Iterator[Found]:
        for index, character in enumerate(text):
            if character == " ":
                character = self._delimiter
            elif self._folds_case:
                character = character.upper()
            for letter in character:
                yield self._id(letter), index, index + 1

    def encode(self, text: str) -> list[int]:
        return [token_id for token_id, _, _ in self._tokens(text)]

    def encode_spans(self, text: str) -> Spans:
        return spans(text, self._tokens(text))

    def decode(self, ids: Sequence[int]) -> bytes:
        names = map(self._names.__getitem__, ids)
        text = "".join(self._space if name == self._delimiter else name for name in names)
        return (text.lower() if self._folds_case else text).encode()


def _language_vocab(source: Source) -> Any:
    """MMS keeps a vocabulary for each language in one file."""
    content, language = source.file.json(), source.options.get("target_lang")
    is_nested = isinstance(content, dict) and dict in map(type, content.values())
    if is_nested and language in content:
        return content[language]
    if is_nested:
        some = ", ".join(map(repr, sorted(content)[:5]))
        raise OptionError(
            f"{source.file.location} has a vocabulary for each of its languages, and none for "
            f"target_lang={language!r:.80}. Pass one of them, such as {some}."
        )
    if language is not None:
        raise OptionError(
            f"target_lang={language!r:.80} cannot be honoured: {source.file.location} has one "
            "vocabulary. Leave it out."
        )
    return content


class Vits(TokenTable):
    """One token for each known character, with the blank, id 0, around each."""

    def __init__(self, source: Source) -> None:
        options, vocab = source.options, source.file.json()
        if isinstance(vocab, dict):
            # Most of these vocabularies lack an unknown token, and give it the next id.
            vocab.setdefault(options["unk_token"], len(vocab))
        super().__init__(vocab, options["unk_token"], source.file)
        self._cleans: bool = options["normalize"]
        self._adds_blank: bool = options["add_blank"]
        self._is_romanian = options.get("language") == "ron"
        self._pad: str = options["pad_token"]
        self.added_tokens = {}
        if len(self._pad) == 1 and self._pad in self._ids:
            # MMS pads with an ordinary letter, which is to be found after lower-casing.
            letter = AddedToken(self._pad, normalized=True, special=True)
            self.added_tokens[letter] = self._ids[self._pad]

    def normalize(self, text: str) -> str:
        if self._cleans:
            text = "".join(letter if letter in self._ids else letter.lower() for letter in text)
        if self._is_romanian:
            text = text.replace("ț", "ţ")
        if self._cleans:
            text = "".join(filter(self._ids.__contains__, text)).strip()
        return text

    def can_emit(self, token_id: int) -> bool:
        # The blank is in every text, whichever special token shares its id.
        return token_id != 0

    def encode(self, text: str) -> list[int]:
        ids = []
        # The letter that pads gets no blanks of its own, whether or not the core has found it.
        for segment in filter(None, re.split(f"({re.escape(self._pad)})", text)):
            letters = list(map(self._id, segment))
            if self._adds_blank and segment != self._pad:
                ids.append(0)
                ids += [token_id for letter in letters for token_id in (letter, 0)]
            else:
                ids += letters
        return ids

    def decode(self, ids: Sequence[int]) -> bytes:
        return "".join(map(self._names.__getitem__, ids)).encode()
