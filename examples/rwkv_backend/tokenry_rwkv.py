"""A Tokenry backend for RWKV World's vocabulary, which takes the longest token that matches."""

import ast
import re
from collections.abc import Sequence

from tokenry.plugin import Loader, Source, bytes_to_name, hookimpl


class RwkvBackend:
    def __init__(self, source: Source) -> None:
        self.tokens: dict[int, bytes] = {}
        for number, line in enumerate(source.file.lines(), 1):
            try:  # a line holds an id, a Python literal and its length in bytes
                token_id, rest = line.split(" ", 1)
                literal, length = rest.rsplit(" ", 1)
                token = ast.literal_eval(literal)
                data = token.encode() if isinstance(token, str) else b"" + token
                if len(data) != int(length) or self.tokens.setdefault(int(token_id), data) != data:
                    raise ValueError("its length is wrong, or its id is taken")
            except (ValueError, SyntaxError, TypeError) as error:
                raise source.file.invalid(f"line {number} is malformed ({error})") from None
        self.ids = {data: token_id for token_id, data in self.tokens.items()}
        self.longest = {data[:1]: len(data) for data in sorted(self.ids, key=len)}

    def get_vocab(self) -> dict[str, int]:
        return {bytes_to_name(data): token_id for data, token_id in self.ids.items()}

    def encode(self, text: str) -> list[int]:
        data, start, ids = text.encode(), 0, []
        while start < len(data):
            ends = range(start + self.longest[data[start : start + 1]], start, -1)
            token = next(data[start:end] for end in ends if data[start:end] in self.ids)
            ids.append(self.ids[token])
            start += len(token)
        return ids

    def decode(self, ids: Sequence[int]) -> bytes:
        return b"".join(self.tokens[token_id] for token_id in ids)


def claims(source: Source) -> bool:
    return re.match(rb"""\d+ b?(['"]).+\1 \d+\r?\n""", source.file.data) is not None


@hookimpl
def tokenry_loaders() -> list[Loader]:
    return [Loader("rwkv", ["rwkv_vocab*.txt"], claims, RwkvBackend)]
