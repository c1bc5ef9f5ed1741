"""Writes a byte-level BPE as a rank file, and argues whether tiktoken will give its ids.

tiktoken joins any two neighbours that spell a token, the lowest id first. In either kind of BPE,
what happens inside a token does not depend on the text around it, so each token forms from one
pair or not at all. Take only the tokens that form: the two kinds then have the same pairs to
choose from, and agree if ids and merges put competing pairs in the same order.
"""

from __future__ import annotations

from binascii import b2a_base64
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise

from tokenry.plugin import (
    AddedToken,
    ConversionError,
    DeclinedError,
    Source,
    Written,
    bytes_to_name,
    name_to_bytes,
)
from tokenry_bpe._components import TEXT_BYTES, Bpe, Components, Vocabulary
from tokenry_bpe._convert.patterns import as_one_pattern
from tokenry_bpe._python.bpe import Symbol, merge
from tokenry_bpe._readers import reader_for

_MAX_SUSPECTS = 20_000

Pair = tuple[str, str]


def write(source: Source, added: Mapping[AddedToken, int]) -> Written:
    """Return the rank file with its pattern. Raises `ConversionError` if there can be none."""
    vocabulary, components = _read(source)
    pattern = None if components.byte_pre_tokenizers else as_one_pattern(components.pre_tokenizers)
    ids = {
        name: token_id
        for name, token_id in vocabulary.ids.items()
        if name_to_bytes(name) is not None
    }
    for byte, name in zip(TEXT_BYTES, bytes_to_name(TEXT_BYTES), strict=True):
        if name not in ids:
            raise ConversionError(f"it has no token for the byte {byte:#04x}, which tiktoken needs")
    if pattern is None:
        raise ConversionError("it splits text in steps that we cannot state as one regex")

    suspects: list[str] = []
    if vocabulary.merges is not None:
        whole_pieces = isinstance(components.algorithm, Bpe) and components.algorithm.whole_pieces
        ids, suspects = _ranked_tokens(ids, vocabulary.merges, whole_pieces, set(added.values()))
    objections = [*_objections(components, added)]
    if suspects:
        objections.append("its ids do not follow the order of its merges")

    lines = (
        b"%b %d\n" % (b2a_base64(name_to_bytes(name) or b"", newline=False) or b"=", ids[name])
        for name in sorted(ids, key=ids.__getitem__)
    )
    # Where a token starts or ends inside a character, the nearest text is the best guess.
    texts = [(name_to_bytes(name) or b"").decode(errors="ignore") for name in suspects]
    files = {"tokenizer.model": b"".join(lines)}
    return Written(files, {"pattern": pattern}, texts, " and ".join(objections) or None)


def _read(source: Source) -> tuple[Vocabulary, Components]:
    if source.pipeline is None and source.file.format not in ("ranks", "tekken"):
        raise ConversionError("it is not a byte-level BPE")
    try:
        reader = reader_for(source)
        vocabulary = reader.read()
        components = reader.components(vocabulary.notes)
    except DeclinedError as error:
        raise ConversionError(str(error)) from None
    algorithm = components.algorithm
    if not components.byte_level or not isinstance(algorithm, Bpe):
        raise ConversionError("it is not a byte-level BPE")
    if algorithm.prefix or algorithm.suffix:
        raise ConversionError("its tokens mark where words go on or end, which tiktoken cannot")
    return vocabulary, components


def _objections(components: Components, added: Mapping[AddedToken, int]) -> Iterator[str]:
    """Yield what the tokenizer does that tiktoken has no means for."""
    if components.normalizers:
        yield "it normalises text, which tiktoken does not"
    if components.prefix_space:
        yield "it puts a space before the text, which tiktoken does not"
    for token in added:
        if token.lstrip or token.rstrip or token.single_word:
            yield f"its token {token.content!r:.80} depends on the text beside it"
            break
    # Of two that match at one place, tiktoken takes whichever its hash table lists first.
    for short, long in pairwise(sorted(token.content for token in added)):
        if long.startswith(short):
            yield f"its added token {short!r:.80} is the start of {long!r:.80}"
            break


def _ranked_tokens(
    ids: dict[str, int], merges: list[list[str]], whole_pieces: bool, added_ids: set[int]
) -> tuple[dict[str, int], list[str]]:
    """Return the tokens for the file, and the names of texts that tiktoken may merge otherwise."""
    ranks = {(left, right): rank for rank, (left, right) in enumerate(merges)}
    kept, pairs, suspects = {}, [], []
    for name, token_id in ids.items():
        pair = _last_pair(name, ranks)
        if pair in ranks:
            pairs.append(pair)
        elif len(name) > 1 and (token_id in added_ids or not whole_pieces):
            continue  # no merging ever gives it, but tiktoken's might
        elif pair:
            suspects += [name * 2, f"a{name}", f"{name}a"]
        kept[name] = token_id
    suspects += islice(_disordered(pairs, ranks, ids), _MAX_SUSPECTS)
    return kept, suspects


def _last_pair(name: str, ranks: Mapping[Pair, int]) -> Pair | None:
    """Merge a token's bytes short of the token itself, and return the parts if they are two."""

    def rank_of(left: str, right: str) -> int | None:
        return ranks.get((left, right)) if len(left) + len(right) < len(name) else None

    parts = merge(list(map(Symbol, name)), rank_of)
    return (parts[0].name, parts[1].name) if len(parts) == 2 else None


def _disordered(pairs: list[Pair], ranks: Mapping[Pair, int], ids: dict[str, int]) -> Iterator[str]:
    """Yield the names of texts whose result may depend on whether ids or merges set the order."""
    by_merges = {pair: at for at, pair in enumerate(sorted(pairs, key=ranks.__getitem__))}
    by_ids = {
        pair: at for at, pair in enumerate(sorted(pairs, key=lambda pair: ids["".join(pair)]))
    }
    moved = [pair for pair in by_merges if by_merges[pair] != by_ids[pair]]
    if not moved:
        return

    starting, ending = defaultdict(list), defaultdict(list)
    for pair in by_merges:
        starting[pair[0]].append(pair)
        ending[pair[1]].append(pair)
    for pair in moved:
        rivals = [(pair, after) for after in starting[pair[1]]]
        rivals += [(before, pair) for before in ending[pair[0]]]
        for left, right in rivals:
            if (by_merges[left] < by_merges[right]) != (by_ids[left] < by_ids[right]):
                yield "".join(left) + right[1]

    # A pair that is due before one of its parts exists waits for that, and so inherits its place.
    making = {"".join(pair): pair for pair in pairs}
    for pair in pairs:
        for earlier in filter(None, map(making.get, pair)):
            if by_merges[earlier] > by_merges[pair] or by_ids[earlier] > by_ids[pair]:
                yield "".join(pair)
