"""A source: the files of one tokenizer, read into memory, as loaders see them."""

import json
from collections.abc import Mapping
from functools import cached_property
from json import JSONDecodeError
from typing import Any, NamedTuple

from tokenry.errors import InvalidFileError

MAX_NESTING = 32
TOO_DEEP = f"it nests deeper than the limit of {MAX_NESTING} levels"
CR_ONLY = "its lines end in CR alone, and must end in LF or CRLF"


class SourceFile:
    """One file's name, content and format.

    `format` is told by content, and is None where no `Format` or layout knows the file.
    `data` has no byte-order mark.
    `location` is for messages: a tokenizer may be rebuilt where that path does not exist.
    """

    def __init__(
        self, name: str, data: bytes, format: str | None = None, location: str | None = None
    ) -> None:
        self.name = name
        self.data = data
        self.format = format
        self.location = location or name

    def __repr__(self) -> str:
        return f"<SourceFile {self.location!r}, {self.format}, {len(self.data)} bytes>"

    @cached_property
    def sha256(self) -> str:
        """The hex digest of `data`."""
        import hashlib

        return hashlib.sha256(self.data).hexdigest()

    def text(self) -> str:
        """Return the content, which must be UTF-8."""
        try:
            return self.data.decode()
        except UnicodeDecodeError as error:
            raise self.invalid(f"it is not UTF-8 (byte {error.start})") from None

    def lines(self) -> list[str]:
        """Return the lines, less empty ones at the end. Only LF and CRLF end a line."""
        text = self.text().replace("\r\n", "\n").rstrip("\n")
        if "\r" in text and "\n" not in text:
            raise self.invalid(CR_ONLY)
        return text.split("\n") if text else []

    def with_plain_lines(self) -> "SourceFile":
        """Return the file with each line ended by one LF, as it was before an editor saved it."""
        data = self.data.replace(b"\r\n", b"\n").rstrip() + b"\n"
        return SourceFile(self.name, data, self.format, self.location)

    def json(self) -> Any:
        """Return the content as JSON. A key that is repeated with another value is an error."""
        try:
            return json.loads(self.text(), object_pairs_hook=self._with_unique_keys)
        except JSONDecodeError as error:
            raise self.invalid(
                f"it is {self._fault(error)}, and not valid JSON ({error})"
            ) from None
        except RecursionError:
            raise self.invalid(TOO_DEEP) from None
        except InvalidFileError:
            raise
        except ValueError:
            raise self.invalid("it has a number that is too long to read") from None

    def _fault(self, error: JSONDecodeError) -> str:
        """Say why the file is not JSON. Only one that starts well and just stops is truncated."""
        text = error.doc.strip()
        if text.startswith("```") or text.endswith("```"):
            return "wrapped in a Markdown code fence (```)"
        rest = error.doc[error.pos :].strip()
        stops_short = error.msg.startswith("Unterminated") or not any(map(rest.count, "}]\n"))
        has_extra = error.msg.startswith("Extra data")
        return "truncated" if text[:1] in "{[" and stops_short and not has_extra else "damaged"

    def _with_unique_keys(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            for key, value in pairs:
                if found[key] != value:
                    raise self.invalid(f"it has the duplicate key {key!r:.80}, with two values")
        return found

    def invalid(self, cause: str) -> InvalidFileError:
        """Return the error to raise when this file is at fault."""
        return invalid_file(self.location, cause)


def invalid_file(location: str, cause: str) -> InvalidFileError:
    """Return the error for a file that is at fault."""
    remedy = "Correct the file or get a new copy."
    return InvalidFileError(f"Cannot load {location}: {cause}. {remedy}")


class Source(NamedTuple):
    """What a loader is asked to load.

    Attributes:
        file: The file that holds the vocabulary.
        files: That file and its companions, by name.
        options: The keywords that the loader declares, as far as they were given.
        pipeline: A `tokenry_pretrained.Pipeline` with all settings applied, for a vocabulary
            in the shape of `tokenizer.json`, or else None.
        rules: The names of what the model's family does to the file.
        roles: For a format's `write`, each role's token.
    """

    file: SourceFile
    files: Mapping[str, SourceFile]
    options: Mapping[str, Any]
    pipeline: Any = None
    rules: frozenset[str] = frozenset()
    roles: Mapping[str, str] = {}
