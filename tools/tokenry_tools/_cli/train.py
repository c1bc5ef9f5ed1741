"""`train`, `extend` and `prune`: each saves a tokenizer, and measures it on held-out text."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

import tokenry
from tokenry_tools._cli import options
from tokenry_tools._cli.output import print_json, visible, write_file
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._storage.paths import Location, locate, shown
from tokenry_tools._training.held_out import HeldOut

_OLD_IDS = "old_ids.json"
# The keywords that `count_words` shares with `train`.
_COUNTING = [
    "algorithm",
    "trainer",
    "pattern",
    "byte_fallback",
    "character_coverage",
    "max_words",
    "threads",
]

_vocab_size = click.option(
    "--vocab-size", type=int, required=True, metavar="N", help="The number of ids, all told."
)
_merging = options.all_of(
    click.option("--min-frequency", type=int, default=1, metavar="N", help="Merge no rarer pair."),
    click.option("--max-token-length", type=int, metavar="N", help="Keep tokens shorter than N."),
    click.option("--max-words", type=int, metavar="N", help="Cap memory at N distinct words."),
)
_shared = options.all_of(
    options.inputs,
    click.option("--out", required=True, metavar="DIR", help="The folder to save in."),
    click.option("--overwrite", is_flag=True, help=f"Replace DIR's tokenizer and {_OLD_IDS}."),
    options.reading,
    click.option(
        "--held-out",
        multiple=True,
        metavar="INPUT",
        callback=options.expand,
        help="Measure on this, and learn from all of the inputs. By default, up to 2% of them is "
        "held out. Repeatable.",
    ),
    click.option("--threads", type=int, metavar="N", help="By default, one for each core."),
    click.option("--progress/--no-progress", default=None, help="By default, on a terminal."),
    options.as_json,
)


@dataclass
class _Run:
    """The flags that say what to read and where to save. They are checked before any work."""

    inputs: tuple[str, ...]
    out: str
    overwrite: bool
    held_out: tuple[str, ...]
    as_json: bool
    reading: Reading
    held: HeldOut = field(default_factory=HeldOut)

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> "_Run":
        """Remove these flags, and leave those that are keywords of the library's function."""
        own = ("inputs", "out", "overwrite", "held_out", "as_json", "reading")
        run = cls(**{key: flags.pop(key) for key in own})
        for paths in filter(None, (run.inputs, run.held_out)):
            run._read(paths)  # A missing input is an error at once.
        run._check_folder()
        return run

    @property
    def _folder(self) -> Location:
        folder = locate(self.out)
        return folder.expanduser() if isinstance(folder, Path) else folder

    def _check_folder(self) -> None:
        folder = self._folder.absolute()
        if isinstance(folder, Path):
            nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
            if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                raise click.ClickException(f"{nearest} is not a folder that can be written")
        if folder.is_dir() and any(folder.iterdir()) and not self.overwrite:
            raise click.ClickException(
                f"{shown(self.out)} is not empty: name another folder, or give --overwrite to "
                "replace any tokenizer there"
            )
        old_ids = folder / _OLD_IDS
        if (old_ids.exists() or old_ids.is_symlink()) and not _is_ours(old_ids):
            raise click.ClickException(
                f"{old_ids} is not one that extend or prune wrote: move it, or name another folder"
            )

    def _read(self, paths: tuple[str, ...]) -> Iterator[str]:
        # Every command imports this module, and most have no use for the parsers.
        from tokenry_tools._inputs.reader import Reader

        return Reader(self.reading).texts(paths)

    def texts(self) -> Iterator[str]:
        """The texts to learn from."""
        texts = self._read(self.inputs)
        if self.held_out:
            yield from texts
        else:
            yield from self.held.sift(texts)
            yield from self.held.settle()

    def finish(
        self, before: tokenry.Tokenizer | None, after: tokenry.Tokenizer, old_ids: object = None
    ) -> None:
        """Save, measure and report."""
        folder = self._folder
        target = folder if isinstance(folder, Path) else self.out
        after.save(target, overwrite=self.overwrite)
        # One that an earlier run left would not fit this tokenizer.
        (folder / _OLD_IDS).unlink(missing_ok=True)
        if old_ids is not None:
            write_file(os.path.join(target, _OLD_IDS), json.dumps(old_ids).encode() + b"\n")

        size, (old, new) = self._measure([before, after])
        if self.as_json:
            report = {
                "path": shown(self.out),
                "vocab_size": after.vocab_size,
                "held_out_bytes": size,
            }
            print_json(report | {"bytes_per_token": {"before": old, "after": new}})
            return
        was = f" (before: {before.vocab_size:,})" if before else ""
        print(f"{visible(shown(self.out))}: {after.vocab_size:,} ids{was}")
        if new is None:
            print("bytes per token: too little text to hold any out; name some with --held-out")
        else:
            figures = f"{old:.2f} before, {new:.2f} after" if old else f"{new:.2f}"
            print(f"bytes per token on {size:,} bytes of held-out text: {figures}")

    def _measure(self, toks: list[tokenry.Tokenizer | None]) -> tuple[int, list[float | None]]:
        """The held-out bytes, and how many of them a token of each tokenizer stands for."""
        texts = self._read(self.held_out) if self.held_out else self.held.texts()
        size, counts = 0, [0] * len(toks)
        for text in texts:
            size += len(text.encode(errors="replace"))
            for at, tok in enumerate(toks):
                if tok is not None:
                    counts[at] += tok.count(text, add_special_tokens=False, parse_special=False)
        return size, [size / count if count else None for count in counts]


def _is_ours(path: Location) -> bool:
    """Whether a file is exactly what we write: a list of ids, or lists of ids by id."""
    ids = rb"\[(?:\d+(?:, )?)*+\]"
    written = re.compile(rb'%s\n|\{(?:"\d+": %s(?:, )?)*+\}\n' % (ids, ids))
    return path.is_file() and not path.is_symlink() and bool(written.fullmatch(path.read_bytes()))


@click.command()
@_vocab_size
@_shared
@click.option("--like", metavar="NAME", help="Take this tokenizer's pipeline and special tokens.")
@click.option("--algorithm", metavar="NAME", help="bpe (default), char_bpe, unigram or wordpiece.")
@click.option("--byte-fallback", is_flag=True, help="Spell a character without a token in bytes.")
@click.option(
    "--character-coverage",
    type=float,
    default=1.0,
    metavar="SHARE",
    help="Give tokens only to the most frequent characters, which make up this share of the text.",
)
@click.option("--trainer", metavar="NAME", help="bpe, hf, sentencepiece or a plugin's trainer.")
@click.option("--special-token", "special", multiple=True, metavar="TOKEN", help="Repeatable.")
@click.option("--pattern", metavar="REGEX", help="How to split (default: as o200k_base does).")
@_merging
@click.option("--scheduler", metavar="ADDRESS", help="Count the words on this Dask cluster.")
def train(like: str | None, special: tuple[str, ...], scheduler: str | None, **flags: Any) -> None:
    """Train a tokenizer. An INPUT is one that `tokenry corpus` takes."""
    run = _Run.taken_from(flags)
    before = None if like is None else tokenry.get_tokenizer(like)
    texts: Iterator[Any] = run.texts()
    # What a cap forgets depends on the parts, so with one they are the same as on a cluster.
    if scheduler is not None or flags["max_words"] is not None:
        from tokenry_tools._training.parts import Counting, counted_parts

        counting = Counting(run.reading, not run.held_out, {key: flags[key] for key in _COUNTING})
        texts = counted_parts(run.inputs, counting, before, run.held, scheduler)
    run.finish(before, tokenry.train(texts, like=before, special_tokens=special, **flags))


@click.command()
@options.tokenizer()
@click.option("--count", type=int, required=True, metavar="N", help="The number of new tokens.")
@_shared
@click.option(
    "--script",
    "scripts",
    multiple=True,
    metavar="NAME",
    help="Change the ids only of text with this script, such as Han. Repeatable.",
)
@_merging
def extend(choice: options.Choice, scripts: tuple[str, ...], **flags: Any) -> None:
    """Add merges to a BPE tokenizer. DIR/old_ids.json spells each new id in old ones."""
    run, before = _Run.taken_from(flags), choice.load()
    after = tokenry.extend(before, run.texts(), scripts=scripts or None, **flags)
    run.finish(before, after, tokenry.old_ids(after, before))


@click.command()
@options.tokenizer()
@_vocab_size
@_shared
def prune(choice: options.Choice, **flags: Any) -> None:
    """Shrink a tokenizer to what the inputs need. DIR/old_ids.json lists each new id's old id."""
    run, before = _Run.taken_from(flags), choice.load()
    run.finish(before, *tokenry.prune(before, run.texts(), **flags))
