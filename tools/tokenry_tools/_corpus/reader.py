"""A stored corpus as a sequence of documents."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from tokenry.errors import (
    MissingFileError,
    OptionError,
    StorageError,
    TokenryError,
    TokenryWarning,
)
from tokenry_tools._corpus.manifest import (
    MANIFEST,
    UNFINISHED,
    CorpusError,
    Manifest,
    file_names,
    read_manifest,
)
from tokenry_tools._corpus.npy import missing, verify_shard
from tokenry_tools._corpus.origins import Origins
from tokenry_tools._corpus.packed import ArraySequence, PackedCorpus, is_one_index
from tokenry_tools._corpus.store import ShardStore, position_of
from tokenry_tools._storage.paths import Location, StorageOptions, StrPath, locate
from tokenry_tools._wording import counted

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tokenry_tools._corpus.arrays import Ids, Numbers

_FAULTS_SHOWN = 20


class Corpus(ArraySequence["Ids"]):
    """A sequence of documents, each a read-only NumPy array of ids.

    `open_corpus` and `encode_corpus` give one in the order of the inputs. A slice of it is a list.
    An array of indices or of booleans gives a view: a `Corpus` of those documents, with no copy of
    their ids.
    """

    def __init__(self, store: ShardStore, order: Numbers | None = None) -> None:
        self._store = store
        self._order = order

    @property
    def manifest(self) -> Manifest:
        """The whole corpus's manifest: its tokenizer, options, inputs and counts."""
        return self._store.manifest

    def __len__(self) -> int:
        return self._store.first_documents[-1] if self._order is None else len(self._order)

    @overload
    def __getitem__(self, index: Sequence[int] | NDArray[Any]) -> Corpus: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: SupportsIndex) -> Ids: ...
    @overload
    def __getitem__(self, index: slice) -> list[Ids]: ...
    def __getitem__(self, index: Any) -> Ids | list[Ids] | Corpus:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        if is_one_index(index):
            return self._store.document(self._number(index), "ids")
        from tokenry_tools._corpus.selection import positions_of

        return self._view(positions_of(index, len(self), "document"))

    def __iter__(self) -> Iterator[Ids]:
        if self._order is None:
            return self._store.documents()
        return (self._store.document(int(number), "ids") for number in self._order)

    def _number(self, index: SupportsIndex) -> int:
        """The document's number in the whole corpus."""
        position = position_of(index, len(self), "document")
        return position if self._order is None else int(self._order[position])

    def _view(self, positions: Numbers) -> Corpus:
        return Corpus(self._store, positions if self._order is None else self._order[positions])

    def mask(self, index: SupportsIndex) -> Ids:
        """Return a chat's assistant mask: a 1 for each id that the model should learn to say.

        Args:
            index: The document's position.

        Raises:
            CorpusError: The corpus was made without `chat=True`.

        Examples:
            >>> from tokenry import get_tokenizer
            >>> from tokenry_tools import encode_corpus
            >>> template = "{% for m in messages %}{{ m.content }}</s>{% endfor %}"
            >>> tok = get_tokenizer("bytes", eos_token="</s>").with_chat_template(template)
            >>> chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]
            >>> encode_corpus(tok, [{"messages": chat}], folder, chat=True).mask(0).tolist()
            [0, 0, 0, 1, 1, 1]
        """
        return self._store.document(self._number(index), "mask")

    def origin(self, index: SupportsIndex) -> tuple[str, int]:
        """Return the name of a document's input, and the number of its record there, from 0.

        Skipped records are counted. Blank lines and a table's header are not records.

        Args:
            index: The document's position.

        Raises:
            CorpusError: An earlier release wrote the corpus, and did not store this.

        Examples:
            >>> from tokenry_tools import encode_corpus
            >>> records = [{"text": None}, {"text": "a"}]
            >>> encode_corpus("bytes", records, folder, skip_bad=True).origin(0)
            ('<iterable>', 1)
        """
        return self._origins.of(self._number(index))

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self._store)

    def shuffled(self, seed: int) -> Corpus:
        """Return a view with the documents in a random order, the same on every machine.

        Args:
            seed: A whole number from 0 to 2**32 - 1.

        Raises:
            OptionError: The seed is outside that range.

        Examples:
            >>> from tokenry_tools import encode_corpus
            >>> corpus = encode_corpus("bytes", iter("abcde"), folder)
            >>> b"".join(corpus.shuffled(0))
            b'cabde'
        """
        from tokenry_tools._corpus.selection import permutation

        return self._view(permutation(len(self), seed))

    def split(self, fraction: float, *, seed: int = 0) -> tuple[Corpus, Corpus]:
        """Hold out a random share of the documents. Return views of the rest, and of that share.

        Both keep the documents' order, and each has at least one document if there are two.

        Args:
            fraction: The share to hold out, between 0 and 1.
            seed: Decides which documents those are.

        Raises:
            OptionError: The fraction or the seed is out of range.

        Examples:
            >>> from tokenry_tools import encode_corpus
            >>> corpus = encode_corpus("bytes", iter("abcde"), folder)
            >>> train, validation = corpus.split(0.2)
            >>> len(train), len(validation)
            (4, 1)
        """
        from tokenry_tools._corpus.selection import split_positions

        rest, share = split_positions(len(self), fraction, seed)
        return self._view(rest), self._view(share)

    def packed(self, length: int, *, whole: bool = False) -> PackedCorpus:
        """Return the documents as int64 rows of one length.

        Args:
            length: The ids in a row.
            whole: By default the documents are laid end to end and cut wherever a row ends, and
                what is left after the last full row is dropped. With `whole`, no document that
                fits a row is cut and nothing is dropped. The rest of a row is then padding.

        Raises:
            OptionError: The length is less than 1.

        Examples:
            >>> from tokenry_tools import encode_corpus
            >>> corpus = encode_corpus("bytes", iter(["abc", "de", "f"]), folder)
            >>> [row.tolist() for row in corpus.packed(4)]
            [[97, 98, 99, 100]]
            >>> [row.tolist() for row in corpus.packed(4, whole=True)]
            [[97, 98, 99, 102], [100, 101, 0, 0]]
        """
        length = operator.index(length)
        if length < 1:
            raise OptionError(f"length must be at least 1, not {length}")
        return PackedCorpus(self._store, self._order, length, whole)

    def export(
        self,
        path: StrPath,
        *,
        format: str,
        overwrite: bool = False,
        storage_options: StorageOptions = None,
    ) -> list[str]:
        """Write the documents in a trainer's format, and return the paths of the files.

        Args:
            path: A path or an fsspec URL. For "megatron" it is the prefix of `.bin` and `.idx`.
                For "llm.c" it is a folder for the shards. For "parquet" it is one file if it ends
                in `.parquet`, and otherwise a folder.
            format: "megatron", "llm.c" or "parquet".
            overwrite: Replace an earlier export at `path`.
            storage_options: Keywords for fsspec. By default, those that opened the corpus.

        Raises:
            StorageError: An export is there already, or the files cannot be written.
            CorpusError: A shard is damaged.
            OptionError: The format is unknown.

        Examples:
            >>> import os
            >>> from tokenry_tools import encode_corpus
            >>> corpus = encode_corpus("bytes", iter(["abc", "de"]), folder)
            >>> files = corpus.export(f"{folder}/web", format="megatron")
            >>> [os.path.basename(file) for file in files]
            ['web.bin', 'web.idx']
        """
        from tokenry_tools._corpus.export import export

        return export(self._store, self._order, path, format, overwrite, storage_options)

    def verify(self) -> None:
        """Read every shard of the whole corpus against its checksums.

        Raises:
            CorpusError: Some shards are damaged. The message names them.

        Examples:
            >>> from tokenry_tools import encode_corpus
            >>> encode_corpus("bytes", iter(["abc"]), folder).verify()
        """
        folder, shards = self._store.folder, self.manifest["shards"]
        faults = []
        for shard in shards:
            try:
                verify_shard(folder, shard, self.manifest["dtype"])
            except CorpusError as error:
                faults.append(str(error))
        of_all = f"of {counted(len(shards), 'shard')}"
        if faults:
            count = f"{len(faults):,} {of_all} cannot be trusted:"
            raise CorpusError("\n".join([count, *faults[:_FAULTS_SHOWN]]))
        if unchecked := sum("checksums" not in shard for shard in shards):
            warnings.warn(
                f"{unchecked:,} {of_all} in {folder} have no checksums, so only their lengths "
                "were checked. To add them, make the corpus again with --overwrite",
                TokenryWarning,
                stacklevel=2,
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Corpus, (self._store, self._order)

    def __repr__(self) -> str:
        size = counted(len(self), "document")
        if self._order is None:
            size += f", {counted(self.manifest['tokens'], 'token')}"
        else:
            size = f"a view of {size}"
        return f"<Corpus {str(self._store.folder)!r}: {size}>"


def open_corpus(folder: StrPath, *, storage_options: StorageOptions = None) -> Corpus:
    """Open what `encode_corpus` or `tokenry corpus` wrote. Shards are read when they are needed.

    Args:
        folder: A path or an fsspec URL.
        storage_options: Keywords for fsspec, such as a store's address and keys.

    Raises:
        MissingFileError: The folder holds no corpus.
        CorpusError: The corpus is unfinished, damaged, or in a newer format.
        StorageError: The disk or the store cannot be read.

    Examples:
        >>> from tokenry_tools import encode_corpus
        >>> _ = encode_corpus("bytes", iter(["ab"]), folder)
        >>> open_corpus(folder)[0]
        array([97, 98], dtype=uint8)
    """
    return open_at(locate(folder, storage_options))


def open_at(folder: Location) -> Corpus:
    try:
        manifest = _manifest_in(folder)
        present = {path.name for path in folder.iterdir()}
    except TokenryError:
        raise
    except OSError as error:
        raise StorageError(f"cannot read {folder / MANIFEST}: {error.strerror}") from error
    for shard in manifest["shards"]:
        for name in file_names(shard):
            # A web server may serve files and list none.
            if name not in present and not (folder / name).exists():
                raise missing(folder / name)
    return Corpus(ShardStore(folder.absolute(), manifest))


def _manifest_in(folder: Location) -> Manifest:
    try:
        return read_manifest(folder / MANIFEST)
    except (FileNotFoundError, NotADirectoryError):
        if (folder / UNFINISHED).is_dir():
            raise CorpusError(f"{folder} is unfinished: run its job again to resume it") from None
        raise MissingFileError(f"{folder} is not a corpus: it has no {MANIFEST}") from None
