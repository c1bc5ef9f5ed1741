"""`measure`: how many tokens a tokenizer spends on some texts, and on what."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from typing import Any

from tokenry import Tokenizer
from tokenry_tools._measuring.progress import progress_bar

# Enough for all threads to share, and little to hold.
_BATCH_CHARACTERS = 2**21
_BATCH_TEXTS = 2**14


@dataclass(frozen=True)
class Measurement:
    """What `measure` found. A ratio is None where there is nothing to divide by.

    Attributes:
        texts: The number of texts.
        bytes: Their size in UTF-8.
        words: Their runs of characters between whitespace.
        tokens: The tokens that they encode to.
        unknown: Those that stand for text which the vocabulary lacks: the unknown token, and the
            bytes of byte fallback.
        used: How many different tokens occur.
        byte_fallback: The part of `unknown` that is bytes, in which no text is lost.
        vocab_size: The tokenizer's number of ids.
    """

    texts: int
    bytes: int
    words: int
    tokens: int
    unknown: int
    used: int
    byte_fallback: int
    vocab_size: int

    @property
    def bytes_per_token(self) -> float | None:
        """The compression. More is cheaper."""
        return self.bytes / self.tokens if self.tokens else None

    @property
    def tokens_per_word(self) -> float | None:
        """The fertility. It says little about a language that is written without spaces."""
        return self.tokens / self.words if self.words else None

    @property
    def unknown_share(self) -> float | None:
        """The share of the tokens that are `unknown`."""
        return self.unknown / self.tokens if self.tokens else None

    @property
    def used_share(self) -> float:
        """The share of the vocabulary that occurs."""
        return self.used / self.vocab_size


class Meter:
    """Adds up a measurement a batch at a time. Its memory is bounded by the vocabulary."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._sums: Counter[str] = Counter()
        self._ids: Counter[int] = Counter()

    def add(self, texts: list[str], add_special_tokens: bool, parse_special: Any) -> None:
        """Measure more texts."""
        encode, unk_id = self._tokenizer.encode_batch, self._tokenizer.unk_id
        batch = encode(texts, add_special_tokens=add_special_tokens, parse_special=parse_special)
        ids = Counter(batch.ids)
        unknown = ids[unk_id] if unk_id is not None else 0
        if unknown and (add_special_tokens or parse_special):
            # The same id may have another role, as GPT-2's end of text has. Then nothing was lost.
            plain = encode(texts, add_special_tokens=False, parse_special=False)
            unknown = plain.ids.tolist().count(unk_id)
        self._ids.update(ids)
        self._sums.update(
            texts=len(texts),
            bytes=sum(len(text.encode(errors="surrogatepass")) for text in texts),
            words=sum(len(text.split()) for text in texts),
            unknown=unknown,
        )

    def absorb(self, other: "Meter") -> None:
        """Add what another meter of the same tokenizer has measured."""
        self._sums.update(other._sums)
        self._ids.update(other._ids)

    def result(self) -> Measurement:
        byte_fallback = sum(self._ids[id] for id in _byte_fallback_ids(self._tokenizer))
        return Measurement(
            texts=self._sums["texts"],
            bytes=self._sums["bytes"],
            words=self._sums["words"],
            tokens=self._ids.total(),
            unknown=self._sums["unknown"] + byte_fallback,
            used=len(self._ids),
            byte_fallback=byte_fallback,
            vocab_size=self._tokenizer.vocab_size,
        )


def measure(
    tok: Tokenizer,
    texts: Iterable[str],
    *,
    add_special_tokens: bool = False,
    parse_special: Any = None,
    progress: bool | None = None,
) -> Measurement:
    """Measure how well a tokenizer fits some texts. They are read once, and not kept.

    Args:
        tok: The tokenizer.
        texts: Any iterable of `str`, or a column of a table.
        add_special_tokens: Whether to count tokens such as `[CLS]`, which say nothing of the fit.
        parse_special: As in `Tokenizer.encode`.
        progress: Whether to show progress on standard error. By default, long work on a terminal.

    Raises:
        TypeError: `texts` is a table, a mapping or one string, or holds something else than `str`.

    Examples:
        >>> from tokenry import get_tokenizer
        >>> found = measure(get_tokenizer("bytes"), ["to be", "or not"])
        >>> found.words, found.tokens, found.used, found.tokens_per_word
        (4, 11, 7, 2.75)
    """
    if not isinstance(tok, Tokenizer):
        raise TypeError(f"Expected a Tokenizer from get_tokenizer, not {tok!r:.80}")
    _check_holds_texts(texts)
    meter = Meter(tok)
    with closing(progress_bar(progress, " texts")) as bar:
        for batch in _batches(texts):
            meter.add(batch, add_special_tokens, parse_special)
            bar.update(len(batch))
    return meter.result()


def _check_holds_texts(texts: object) -> None:
    """Refuse what iterates over characters, keys or the names of columns."""
    kind = type(texts)
    is_table = hasattr(kind, "columns") or hasattr(kind, "column_names")
    if is_table or isinstance(texts, str | bytes | PathLike | Mapping):
        raise TypeError(
            f"texts must be an iterable of str, not a {kind.__name__}. Put a single text in a "
            'list, and of a table pass the column, such as data["text"].'
        )


def _batches(texts: Iterable[Any]) -> Iterable[list[str]]:
    batch: list[str] = []
    characters = 0
    for number, item in enumerate(texts):
        text = item.as_py() if hasattr(item, "as_py") else item  # a cell of an Arrow column
        if not isinstance(text, str):
            kind = type(text).__name__
            raise TypeError(f"Each text must be a str, not {kind}, as item {number:,} is.")
        batch.append(text)
        characters += len(text)
        if characters >= _BATCH_CHARACTERS or len(batch) >= _BATCH_TEXTS:
            yield batch
            batch, characters = [], 0
    yield batch


def _byte_fallback_ids(tokenizer: Tokenizer) -> Iterable[int]:
    for byte in range(256):
        id = tokenizer.token_to_id(f"<0x{byte:02X}>")
        if id is not None and tokenizer.token_bytes(id) == bytes([byte]):
            yield id
