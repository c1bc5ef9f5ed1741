"""The table of added tokens: who gets which id, and what contradicts the vocabulary."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from tokenry._contract.limits import MAX_ID, check_tokens, name_fault
from tokenry._contract.protocols import AddedToken
from tokenry._contract.source import SourceFile
from tokenry.errors import OptionError

if TYPE_CHECKING:
    from tokenry._backend.loaded import LoadedBackend


def checked_token(value: object, special: bool) -> AddedToken:
    """Check a caller's token, and settle its flags."""
    token = AddedToken(value) if isinstance(value, str) else value
    if not isinstance(token, AddedToken) or not isinstance(token.content, str):
        raise TypeError(f"A token is a str or an AddedToken, not {value!r:.80}")
    content, lstrip, rstrip, single_word, normalized, _ = token
    if fault := name_fault(content):
        raise OptionError(f"The token {content!r:.80} {fault}. Choose another spelling.")
    special = bool(special or token.special)
    if normalized is None:
        normalized = not special
    flags = map(bool, (lstrip, rstrip, single_word, normalized))
    return AddedToken(content, *flags)._replace(special=special)


class AddedTokens:
    """A table under construction. `freeze` gives what a tokenizer keeps."""

    def __init__(self, backend: LoadedBackend, tokens: Mapping[AddedToken, int]) -> None:
        self._backend = backend
        self._entries = {token.content: (token, token_id) for token, token_id in tokens.items()}
        self._contents = {token_id: token.content for token, token_id in tokens.items()}
        self._next_id = max(backend.size, max(self._contents, default=0) + 1)

    def freeze(self) -> dict[AddedToken, int]:
        """Return the tokens in order of id."""
        return dict(sorted(self._entries.values(), key=itemgetter(1)))

    def __contains__(self, content: str) -> bool:
        return content in self._entries

    def id_of(self, content: str) -> int | None:
        """Return the id that goes by this name, added or not."""
        entry = self._entries.get(content)
        return entry[1] if entry else self._backend.token_to_id(content)

    def has_id(self, token_id: int) -> bool:
        """Say whether an id is in use."""
        return token_id in self._contents or self._backend.id_to_token(token_id) is not None

    def declare(self, pairs: Sequence[tuple[AddedToken, Any]], file: SourceFile) -> None:
        """Take in tokens whose ids a file states. Each name has one id, and each id one name."""
        names, ids = [token.content for token, _ in pairs], [token_id for _, token_id in pairs]
        check_tokens(names, ids, file)
        # There may be a million, so this loop does without `id_of` and `put`.
        entries, holders, size = self._entries, self._contents, self._backend.size
        own_ids = map(self._backend.token_to_id, names)
        for pair, name, token_id, known in zip(pairs, names, ids, own_ids, strict=True):
            if not name:
                continue
            if name in entries:
                known = entries[name][1]
            if known != token_id and (known is not None or token_id in holders or token_id < size):
                self._check_free(name, token_id, known, file)
            entries[name] = pair
            holders.setdefault(token_id, name)
        self._next_id = max(self._next_id, max(holders, default=0) + 1)

    def _check_free(self, name: str, token_id: int, known: int | None, file: SourceFile) -> None:
        clash = f"it contradicts the vocabulary: it gives {name!r:.80} the id {token_id}"
        if known is not None:
            raise file.invalid(f"{clash}, but that token's id is {known}")
        holder = self._contents.get(token_id) or self._backend.id_to_token(token_id)
        if holder is not None:
            raise file.invalid(f"{clash}, which belongs to {holder!r:.80}")

    def add_from_format(self, special_tokens: Any = None) -> None:
        """Take in the tokens that the backend names, or else the option `special_tokens`."""
        if special_tokens is None:
            for token, token_id in self._backend.added_tokens.items():
                self.put(checked_token(token, token.special), token_id)
            return
        if not isinstance(special_tokens, Mapping):
            raise TypeError(f"special_tokens maps tokens to ids, and is not {special_tokens!r:.80}")
        for name, token_id in special_tokens.items():
            token = checked_token(name, special=True)
            if type(token_id) is not int or not 0 <= token_id <= MAX_ID or not token.content:
                raise OptionError(
                    f"special_tokens needs text and an id from 0 to {MAX_ID}: {name!r:.80}."
                )
            known = self._backend.token_to_id(token.content)
            holder = self._backend.id_to_token(token_id)
            if known != token_id and (known is not None or holder is not None):
                raise OptionError(
                    f"special_tokens gives {token.content!r:.80} the id {token_id}, but the "
                    "vocabulary uses that id or that name. Choose free ones."
                )
            self.put(token, token_id)

    def put(self, token: AddedToken, token_id: int) -> None:
        """Give a token an id, unchecked."""
        self._entries[token.content] = (token, token_id)
        self._contents.setdefault(token_id, token.content)
        if token_id >= self._next_id:
            self._next_id = token_id + 1

    def add(self, token: AddedToken) -> int:
        """Add a token under the id that its name has, or the next. One here keeps its flags."""
        if entry := self._entries.get(token.content):
            old, token_id = entry
            if token.special and not old.special:
                self.put(old._replace(special=True, normalized=False), token_id)
            return token_id
        known = self._backend.token_to_id(token.content)
        if known is None and self._next_id > MAX_ID:
            raise OptionError(f"Cannot add {token.content!r:.80}: ids end at {MAX_ID}.")
        new_id: int = self._next_id if known is None else known
        self.put(token, new_id)
        return new_id

    def add_working(self, tokens: Iterable[AddedToken]) -> dict[str, str]:
        """Add the tokens that can work, and return why each of the others cannot."""
        normalize, token_to_id = self._backend.normalize, self._backend.token_to_id
        spellings = {
            normalize(token.content): token.content
            for token, _ in self._entries.values()
            if token.normalized
        }
        refused = {}
        for token in tokens:
            content = token.content
            if content not in self._entries:
                spelling = normalize(content) if token.normalized else content
                taken = token_to_id(content)
                if not spelling or (spelling != content and spelling.isspace()):
                    refused[content] = "normalises to nothing"
                elif taken is not None and not _stands_for(
                    self._backend.token_bytes(taken), content
                ):
                    refused[content] = f"is the name of id {taken}, which stands for other text"
                elif token.normalized and spellings.setdefault(spelling, content) != content:
                    refused[content] = f"normalises like {spellings[spelling]!r:.80}"
            if content not in refused:
                self.add(token)
        return refused


def _stands_for(data: bytes, content: str) -> bool:
    """WordPiece puts a space before a whole word, which is no part of the word."""
    return content.encode() in (data, data.removeprefix(b" "))
