"""Reads the corpora, and writes the samples that the workers load."""

import hashlib
import json
import pickle
import re
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, cycle, zip_longest
from pathlib import Path

MB = 1_000_000
DOCUMENT_CHARS = 4096
# Libraries differ in whether text may spell a special token, so such documents are left out.
SPECIAL_TOKEN = re.compile(
    r"<\|\w+\|>|</?s>|<(unk|pad|mask|extra_id_\d+)>|\[(CLS|SEP|UNK|PAD|MASK)]"
)


@dataclass(frozen=True)
class Sample:
    """A pickled list of texts, named by its content."""

    path: Path
    megabytes: float


def read_corpora(paths: list[Path]) -> dict[str, list[str]]:
    """The documents of each JSON Lines file; with no file, of Python's own standard library."""
    if not paths:
        return {"stdlib": _plain(_standard_library())}
    files = [
        f for path in paths for f in (sorted(path.glob("*.jsonl")) if path.is_dir() else [path])
    ]
    if not files:
        raise SystemExit(f"no .jsonl file in {', '.join(map(str, paths))}")
    unique = len({file.stem for file in files}) == len(files)
    return {file.stem if unique else str(file): _plain(_read(file)) for file in files}


def _plain(texts: Iterable[str]) -> list[str]:
    return [text for text in texts if not SPECIAL_TOKEN.search(text)]


def _read(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            texts = [json.loads(line)["text"] for line in file if line.strip()]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(f'{path}: expected JSON Lines with a "text" field: {error!r}') from None
    if not any(texts) or not all(isinstance(text, str) for text in texts):
        raise SystemExit(f'{path}: expected a string in every "text" field, and some text')
    return texts


def _standard_library() -> Iterator[str]:
    root = Path(sysconfig.get_path("stdlib"))
    for path in sorted(root.rglob("*.py")):
        if "site-packages" not in path.relative_to(root).parts:
            text = path.read_text(encoding="utf-8", errors="replace")
            for start in range(0, len(text), DOCUMENT_CHARS):
                yield text[start : start + DOCUMENT_CHARS]


def head(texts: Iterable[str], megabytes: float) -> list[str]:
    """The first texts that reach the size, or all of them."""
    taken, left = [], megabytes * MB
    for text in texts:
        taken.append(text)
        left -= len(text.encode())
        if left <= 0:
            break
    return taken


def lines(texts: Iterable[str]) -> Iterator[str]:
    return (line for text in texts for line in text.split("\n") if line.strip())


def passages(texts: Iterable[str], size: int) -> Iterator[str]:
    """Each text in parts of this many characters, without the shorter rest."""
    return (text[end - size : end] for text in texts for end in range(size, len(text) + 1, size))


def mixed(corpora: dict[str, list[str]], megabytes: float) -> list[str]:
    """Documents of every corpus in turn, from the start again if they run out."""
    return head(cycle(filter(None, chain(*zip_longest(*corpora.values())))), megabytes)


def write_sample(texts: list[str], work: Path) -> Sample:
    data = pickle.dumps(texts)
    path = work / "samples" / f"{hashlib.sha256(data).hexdigest()[:16]}.pickle"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = path.with_suffix(".part")
        staged.write_bytes(data)
        staged.replace(path)
    return Sample(path, sum(len(text.encode()) for text in texts) / MB)
