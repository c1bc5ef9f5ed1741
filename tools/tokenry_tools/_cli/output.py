"""How commands write: to files, and to terminals, which would obey control characters in a text."""

import json
import os
import re
import sys
from collections.abc import Sequence

from tokenry_tools._storage.paths import StrPath, locate
from tokenry_tools._wording import counted as counted

# Control characters, line separators, the marks that reorder a line, and undecodable bytes.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def escape(character: str) -> str:
    return character.encode("unicode_escape").decode()


def visible(text: object, keep: str = "") -> str:
    """The text with every character that a terminal would obey spelt out, but those in `keep`."""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else escape(found[0]), str(text))


def complain(message: object, kind: str = "error") -> None:
    # Indented, so that a line break in a file's name cannot pass for a message of its own.
    text = visible(message, keep="\n").replace("\n", "\n  ")
    print(f"tokenry: {kind}: {text}", file=sys.stderr)


def wants_colour(choice: str) -> bool:
    if choice != "auto":
        return choice == "always"
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def write_file(path: StrPath, data: bytes) -> None:
    """Write a file or a URL whole, or raise `StorageError` and leave what was there."""
    from tokenry_tools._storage.writing import reporting_write_errors, write_whole

    location = locate(path)
    with reporting_write_errors(location):
        write_whole(location, data)


def print_json(data: object) -> None:
    print(json.dumps(data, default=str))


def print_table(rows: Sequence[Sequence[object]], align: str) -> None:
    """Columns two spaces apart; `align` has a `<` or a `>` for each."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (f"{c:{side}{width}}" for c, side, width in zip(row, align, widths, strict=True))
        print("  ".join(padded).rstrip(" "))
