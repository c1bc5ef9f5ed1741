"""An input as a stream of bytes, decompressed."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, Any

from tokenry.errors import InvalidFileError, StorageError, TokenryError
from tokenry_tools._inputs.source import Input

_CHUNK = 1 << 16


@contextmanager
def open_input(input: Input) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The input's content, and the file under it, whose position tells the progress."""
    try:
        with _open_raw(input) as raw, _decompressed(raw, input) as content:
            yield content, raw
    except TokenryError:
        raise
    except OSError as error:
        raise StorageError(f"cannot read {input}: {error.strerror or error}") from error


def _open_raw(input: Input) -> AbstractContextManager[IO[bytes]]:
    if input.path is not None:
        return input.path.open("rb")
    if sys.stdin is None:
        raise OSError("it is closed")
    return nullcontext(sys.stdin.buffer)


def _decompressed(raw: IO[bytes], input: Input) -> AbstractContextManager[IO[bytes]]:
    if input.compression is None:
        return nullcontext(raw)
    return _reporting_damage(input, *_decompressor(raw, input.compression))


@contextmanager
def _reporting_damage(input: Input, file: Any, damage: type[Exception]) -> Iterator[IO[bytes]]:
    try:
        with file:
            yield file
    except TokenryError:
        raise
    except (EOFError, OSError, damage) as error:
        # gzip and bzip2 report damage as an `OSError` that has no number.
        if isinstance(error, OSError) and error.errno is not None:
            raise
        cause = f"is cut short, damaged or not {input.compression}"
        raise InvalidFileError(f"{input} {cause}: {error}") from None


def _decompressor(raw: IO[bytes], compression: str) -> tuple[Any, type[Exception]]:
    """A file that decompresses `raw`, and its error. Some builds of Python lack these modules."""
    if compression == "gzip":
        return gzip.open(raw), zlib.error
    if compression == "bzip2":
        import bz2

        return io.BufferedReader(_EveryStream(raw, bz2.BZ2Decompressor), _CHUNK), OSError
    if compression == "xz":
        import lzma

        return io.BufferedReader(_EveryStream(raw, lzma.LZMADecompressor), _CHUNK), lzma.LZMAError
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # Large public dumps are made with `--long=31`, which the default limit refuses.
    window = zstd.DecompressionParameter.window_log_max
    return zstd.open(raw, options={window: window.bounds()[1]}), zstd.ZstdError


class _EveryStream(io.RawIOBase):
    """Compressed streams end to end, as parallel compressors write them.

    `bz2.open` and `lzma.open` take a later stream with a damaged start for the end of the file, and
    so lose the rest with no error.
    """

    def __init__(self, raw: IO[bytes], decompressor: Callable[[], Any]) -> None:
        self._raw = raw
        self._new_stream = decompressor
        self._stream = decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        output = b""
        while not output:
            data = b""
            if self._stream.eof:
                if not (data := self._start_of_next_stream()):
                    return 0
                self._stream = self._new_stream()
            elif self._stream.needs_input and not (data := self._raw.read(_CHUNK)):
                raise EOFError("the file ends inside a stream")
            output = self._stream.decompress(data, len(buffer))
        buffer[: len(output)] = output
        return len(output)

    def _start_of_next_stream(self) -> bytes:
        # xz allows zeros between streams and after the last.
        data: bytes = self._stream.unused_data.lstrip(b"\0")
        while not data and (more := self._raw.read(_CHUNK)):
            data = more.lstrip(b"\0")
        return data
