"""A SentencePiece model, as that library runs it. It takes a whole segment, and has no words."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Sequence
from itertools import groupby

from tokenry_bpe._components import SentencePiece
from tokenry_bpe._python.bpe import Symbol, Verdict, merge
from tokenry_bpe._python.character_map import CharacterMapper
from tokenry_bpe._python.draws import Chance
from tokenry_bpe._python.piece import Token
from tokenry_bpe._python.unigram import UNKNOWN_PENALTY, Lattice

# The library starts its sum of scores afresh once that is larger than this.
_RESET_ABOVE = 100_000.0
_MARK = "▁"


class SentencePieceModel:
    """Normalises a segment, finds its pieces, and says where each came from."""

    def __init__(self, rules: SentencePiece, scored: Sequence[tuple[str, float]]) -> None:
        self._rules = rules
        self._all_ids = {name: token_id for token_id, (name, _) in enumerate(scored)}
        self._user_defined = {scored[token_id][0] for token_id in rules.user_defined_ids}
        self._user_defined_lengths = sorted(set(map(len, self._user_defined)), reverse=True)
        left_out = {*rules.hidden_ids, *rules.user_defined_ids}
        self._normal = dict(entry for index, entry in enumerate(scored) if index not in left_out)
        bonuses = {name: _float32(0.1 * (len(name.encode()) - 1)) for name in self._user_defined}
        self._lattice = Lattice(self._normal | bonuses)
        self._unknown_score = _float32(min(self._normal.values()) - UNKNOWN_PENALTY)
        self._mapper = CharacterMapper(rules.character_map) if rules.character_map else None

    def can_emit(self, name: str) -> bool:
        """Say whether some text may give this piece."""
        is_byte = self._rules.byte_fallback and name.startswith("<0x")
        is_unknown = self._all_ids[name] == self._rules.unknown_id
        return name in self._lattice.scores or is_byte or is_unknown

    def words(self, text: str, opens: bool, chance: Chance | None) -> list[list[Token]]:
        """Return the tokens of each word. A segment `opens` the text, or else follows a token."""
        normalized, origins = self._normalize(text, opens)
        if self._rules.is_unigram:
            names = self._likeliest(normalized)
            names = self._lattice.resample(names, chance) if chance else names
        else:
            names = self._merged(normalized, chance)
        return self._as_words(text.encode(), list(self._located(names, origins)))

    def _normalize(self, text: str, opens: bool) -> tuple[str, list[int]]:
        """Return the text to search, and the byte of `text` for each character and for the end."""
        rules = self._rules
        changes = list(self._changes(text))
        if rules.trims_spaces:
            blanks = next((at for at, (_, new) in enumerate(changes) if new != " "), len(changes))
            del changes[:blanks]
        if not changes:
            return "", []

        adds_space = self._adds_space(text, opens)
        characters = [(_MARK, changes[0][0])] if adds_space and not rules.space_ends_words else []
        drops_space = rules.trims_spaces
        for origin, new in changes:
            if kept := new.lstrip(" ") if drops_space else new:
                characters += [(character, origin) for character in kept.replace(" ", _MARK)]
                drops_space = rules.trims_spaces and kept.endswith(" ")
        end = len(text.encode())
        while rules.trims_spaces and characters and characters[-1][0] == _MARK:
            _, end = characters.pop()
        if adds_space and rules.space_ends_words:
            characters.append((_MARK, end))
        normalized = "".join(character for character, _ in characters)
        return normalized, [*(origin for _, origin in characters), end]

    def _adds_space(self, text: str, opens: bool) -> bool:
        when = self._rules.dummy_prefix
        if when == "always" or (when == "first" and opens):
            return True
        # Trimming would lose the space between an added token and the text.
        return when != "never" and self._rules.trims_spaces and text[0].isspace()

    def _changes(self, text: str) -> Iterator[tuple[int, str]]:
        """Yield the first byte of each part of the text, and what the part becomes."""
        index = byte = 0
        while index < len(text):
            old = new = self._user_defined_at(text, index)
            if not old and self._mapper:
                old, new = self._mapper.longest_rule(text, index)
            if not old:
                old = new = text[index]
            yield byte, new
            index, byte = index + len(old), byte + len(old.encode())

    def _user_defined_at(self, text: str, index: int) -> str:
        """Return the longest user-defined piece that starts here, or an empty string."""
        starts = (text[index : index + length] for length in self._user_defined_lengths)
        return next((start for start in starts if start in self._user_defined), "")

    def _likeliest(self, text: str) -> list[str]:
        """Search as Unigram does, with one sum in float32 that runs through the whole text."""
        sums = array("f", [0.0] * (len(text) + 1))
        lasts = [""] * (len(text) + 1)  # the last piece of the best way to each place
        furthest = 0
        for start in range(len(text)):
            if abs(so_far := sums[start]) > _RESET_ABOVE:
                for place in range(start, furthest + 1):
                    sums[place] -= so_far
            steps = list(self._lattice.tokens_at(text, start))
            if text[start] not in self._lattice.scores:
                steps.append((text[start], self._unknown_score))
            for name, score in steps:
                end, total = start + len(name), _float32(sums[start] + score)
                furthest = max(furthest, end)
                # Of equal sums the first stays, which has the longest last piece.
                if not lasts[end] or total > sums[end]:
                    sums[end], lasts[end] = total, name
        names, end = [], len(text)
        while end > 0:
            names.append(lasts[end])
            end -= len(lasts[end])
        return names[::-1]

    def _merged(self, text: str, chance: Chance | None) -> list[str]:
        """Merge any two neighbours that spell a piece, the highest score first."""
        symbols, index, end = [], 0, 0
        while index < len(text):
            name = self._user_defined_at(text, index) or text[index]
            index, start, end = index + len(name), end, end + len(name.encode())
            symbols.append(Symbol(name, start, end))

        def rank_of(left: str, right: str) -> float | None:
            if left + right in self._normal and self._user_defined.isdisjoint((left, right)):
                score = self._normal[left + right]
                # The library puts 0.0 before -0.0, so each becomes the least number of its sign.
                return -(score or math.copysign(math.ulp(0), score))
            return None

        def judge(made: Symbol) -> Verdict:
            # The library gives each merge one chance, where the paper gives it one at each step.
            if chance and chance.draws.uniform(made.start << 32 | made.end) < chance.strength:
                return "forget"
            return "merge"

        return [symbol.name for symbol in merge(symbols, rank_of, judge=judge)]

    def _located(self, names: list[str], origins: list[int]) -> Iterator[tuple[str, Token]]:
        """Yield each piece's name, and its id and place as the library reports them."""
        end = 0
        for is_known, run in groupby(names, self._lattice.scores.__contains__):
            is_one_token = not (is_known or self._rules.byte_fallback)
            for name in ["".join(run)] if is_one_token else run:
                start, end = end, end + len(name)
                if is_known or is_one_token:
                    token_id = self._all_ids[name] if is_known else self._rules.unknown_id
                    yield name, (token_id, origins[start], origins[end])
                    continue
                *others, last = (f"<0x{byte:02X}>" for byte in name.encode())
                for other in others:
                    yield other, (self._all_ids[other], origins[start], origins[start])
                yield last, (self._all_ids[last], origins[start], origins[end])

    def _as_words(self, data: bytes, located: list[tuple[str, Token]]) -> list[list[Token]]:
        """Group the tokens into words, whose offsets leave out their spaces."""
        space_ends_words = self._rules.space_ends_words
        words: list[list[Token]] = []
        follows_word = True
        for number, (name, (token_id, start, end)) in enumerate(located, 1):
            # Of the pieces that share a character, the library gives it to the last alone.
            if start == end and name != _MARK and number < len(located):
                end += len(data[start : start + 4].decode(errors="ignore")[:1].encode())
            starts_word = not space_ends_words and name.startswith(_MARK)
            ends_word = space_ends_words and name.endswith(_MARK)
            if starts_word:
                start = end - len(data[start:end].decode().lstrip().lstrip(_MARK).encode())
            elif ends_word:
                end = start + len(data[start:end].decode().rstrip().rstrip(_MARK).encode())
            if starts_word or follows_word:
                words.append([])
            words[-1].append((token_id, start, end))
            follows_word = ends_word
        return words


def _float32(number: float) -> float:
    return array("f", [number])[0]
