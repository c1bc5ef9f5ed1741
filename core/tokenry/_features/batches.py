"""Encoding and counting many texts at once: a list, or a column of pyarrow, Polars or pandas."""

from array import array
from itertools import accumulate, pairwise
from typing import Any

from tokenry._backend.arguments import refuse_mapping, thread_count
from tokenry._backend.batch import column_helpers
from tokenry._backend.codec import ParseSpecial, TokenCodec


def run_batch(
    codec: TokenCodec, method: str, texts: Any, wrap: bool, parse: ParseSpecial, threads: int | None
) -> tuple[Any, ...]:
    """Return the result's arguments, from the engine's own `method` or else through strings."""
    if isinstance(texts, str | bytes):
        raise TypeError("A batch is many texts. For one text, use encode or count")
    refuse_mapping(texts, "texts")
    in_frame = hasattr(texts, "isna")
    if in_frame:
        texts = column_helpers().from_pandas(texts)
    in_arrow = hasattr(texts, "__arrow_c_array__") or hasattr(texts, "__arrow_c_stream__")
    rows = texts if in_arrow or type(texts) is list else list(texts)

    read_in_place = getattr(codec.engine_for(parse), method, None)
    export = getattr(codec.plain_engine, "export_column", None)
    if read_in_place:
        around, threads = (codec.prefix, codec.suffix) if wrap else ((), ()), thread_count(threads)
        try:
            return (*read_in_place(rows, *around, threads), export)
        except (TypeError, ValueError):
            if in_arrow:
                raise  # A list's nulls and lone surrogates are dealt with below.
        except BaseException as error:
            codec.backend.fail(error)

    rows = column_helpers().strings_of(rows) if in_arrow else rows
    validity = _check_rows(rows, keep_nulls=in_arrow or in_frame)
    batch = codec.encode_batch([text for text in rows if text is not None], parse, wrap, threads)
    sizes = (end - start for start, end in pairwise(batch.bounds))
    counts = array("q", [0 if text is None else next(sizes) for text in rows])
    if method == "count_column":
        return counts, validity, export
    return batch.ids, array("q", accumulate(counts, initial=0)), validity, export


def _check_rows(rows: list[Any], keep_nulls: bool) -> bytes | None:
    """Raise for a row that is no text. Return Arrow's bitmap of the rows, if some are null."""
    validity = None
    for row, text in enumerate(rows):
        if text is None and keep_nulls:
            validity = validity or bytearray(b"\xff" * -(-len(rows) // 8))
            validity[row // 8] &= ~(1 << row % 8)
        elif not isinstance(text, str):
            raise TypeError(
                f"Each text must be a str, not {type(text).__name__}: row {row} is {text!r:.40}. "
                "Drop that row, or replace it with a text."
            )
    return bytes(validity) if validity else None
