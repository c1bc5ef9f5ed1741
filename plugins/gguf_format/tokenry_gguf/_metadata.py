"""A file's metadata, with the type of each value checked as it is asked for."""

from __future__ import annotations

from typing import Any, TypeVar

from tokenry.plugin import SourceFile
from tokenry_gguf._container import parse

_Value = TypeVar("_Value")


class Metadata:
    """Values by key. A key that starts with a dot is short for one under `tokenizer.ggml`."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._values, self.tensor_rows = parse(file)

    def __contains__(self, key: str) -> bool:
        return _full(key) in self._values

    def get(self, key: str, default: _Value) -> _Value:
        """Return a value, which must have the type of its default."""
        value: _Value = self._values.get(_full(key), default)
        if type(value) is not type(default):
            raise self.file.invalid(f"its {_full(key)} has the wrong type")
        return value

    def set(self, key: str, value: object) -> None:
        """Give a key another value. The file stays as it is."""
        self._values[_full(key)] = value

    def type_of(self, key: str) -> type:
        """Return the type of a key's value, which is `NoneType` where the key is absent."""
        return type(self._values.get(_full(key)))

    def take_strings(self, key: str) -> list[bytes]:
        """Return an array of strings that must be there, and let go of it: these are large."""
        if key not in self:
            raise self.file.invalid(f"it has no {_full(key)}")
        strings = self.get(key, list[bytes]())
        del self._values[_full(key)]
        return strings

    def for_each_token(self, key: str, count: int, default: Any) -> tuple[Any, ...]:
        """Return an array of numbers that has an entry for each of `count` tokens."""
        numbers = self.get(key, (default,) * count)
        if len(numbers) < count:
            raise self.file.invalid(f"its {_full(key)} has fewer entries than its {count} tokens")
        return numbers[:count]

    def under(self, prefix: str) -> dict[str, str]:
        """Return the strings whose keys have a prefix, by the rest of their keys."""
        keys = (key for key in self._values if key.startswith(prefix))
        return {key.removeprefix(prefix): self.get(key, "") for key in keys}


def as_text(string: bytes) -> str:
    """Decode a token or a merge. Stray bytes are spelt as `\\xff`."""
    return string.decode("utf-8", "backslashreplace")


def _full(key: str) -> str:
    return f"tokenizer.ggml{key}" if key.startswith(".") else key
