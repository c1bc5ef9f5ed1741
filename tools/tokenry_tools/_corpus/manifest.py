"""The manifest of a stored corpus. docs/corpus.md is its specification."""

import json
import re
from typing import Any, NamedTuple, NotRequired, TypedDict

from tokenry.errors import TokenryError
from tokenry_tools._storage.paths import Location

MANIFEST = "manifest.json"
UNFINISHED = "unfinished"
FORMAT = "tokenry-corpus"
VERSION = 1
DTYPES = {"uint8": "|u1", "uint16": "<u2", "uint32": "<u4"}
BOUNDS_DTYPE = "<i8"
MASK_DTYPE = "|u1"

Manifest = dict[str, Any]


class CorpusError(TokenryError, ValueError):
    """A corpus folder is damaged, unfinished, too new, or belongs to another job."""


class Shard(TypedDict):
    ids: str
    bounds: str
    documents: int
    tokens: int
    skipped: int
    input_digest: str
    mask: NotRequired[str]
    skips: NotRequired[str]
    origin: NotRequired[list[list[int]]]
    checksums: NotRequired[dict[str, str]]


class Stored(NamedTuple):
    """What the manifest says of one array's file."""

    name: str
    dtype: str
    length: int
    checksum: str | None


def arrays_of(shard: Shard, dtype: str) -> dict[str, Stored]:
    """A shard's `ids` and `bounds`, and its `mask` and `skips` if it has them."""
    checksums = shard.get("checksums", {})
    described = {
        "ids": (shard["ids"], DTYPES[dtype], shard["tokens"]),
        "bounds": (shard["bounds"], BOUNDS_DTYPE, shard["documents"] + 1),
    }
    if "mask" in shard:
        described["mask"] = (shard["mask"], MASK_DTYPE, shard["tokens"])
    if "skips" in shard:
        described["skips"] = (shard["skips"], BOUNDS_DTYPE, shard["skipped"])
    return {key: Stored(*about, checksums.get(key)) for key, about in described.items()}


def file_names(shard: Shard) -> list[str]:
    names = [shard["ids"], shard["bounds"]]
    if "mask" in shard:
        names.append(shard["mask"])
    if "skips" in shard:
        names.append(shard["skips"])
    return names


def smallest_dtype(vocab_size: int) -> str:
    if vocab_size <= 1 << 8:
        return "uint8"
    if vocab_size <= 1 << 16:
        return "uint16"
    return "uint32"


def dump(data: object) -> bytes:
    return json.dumps(data, indent=1).encode() + b"\n"


def read_header(path: Location) -> Manifest:
    """A manifest, or the start of one that an unfinished job keeps, in a version that we know."""
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CorpusError(f"{path} is damaged: {error}") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise CorpusError(f"{path} is not the manifest of a Tokenry corpus")
    version = data.get("version")
    if type(version) is int and version > VERSION:
        raise CorpusError(
            f"{path} is in corpus format {version}, and this release reads up to {VERSION}: "
            "upgrade tokenry-tools"
        )
    _require(path, data, version=int, tokenizer=dict, options=dict, inputs=list, dtype=str)
    _require(path, data["tokenizer"], fingerprint=str)
    for entry in data["inputs"]:
        _require(path, entry, name=str, format=str, bytes=int)
    if data["dtype"] not in DTYPES:
        raise CorpusError(f"{path} is damaged: unknown dtype {data['dtype']!r}")
    return data


def read_manifest(path: Location) -> Manifest:
    data = read_header(path)
    _require(path, data, shards=list, documents=int, tokens=int, skipped=int)
    for shard in data["shards"]:
        check_shard(path, shard)
    for count in ("documents", "tokens"):
        if data[count] != sum(shard[count] for shard in data["shards"]):
            raise CorpusError(f"{path} is damaged: the shards' {count} do not add up to the total")
    return data


def check_shard(path: Location, shard: Any) -> None:
    _require(path, shard, ids=str, bounds=str, input_digest=str)
    _require(path, shard, documents=int, tokens=int, skipped=int)
    optional = {"mask": str, "skips": str, "origin": list, "checksums": dict}
    _require(path, shard, **{key: kind for key, kind in optional.items() if key in shard})
    if "origin" in shard and not _accounts_for_every_record(shard):
        raise CorpusError(f'{path} is damaged: "origin" does not fit its shard')
    for name in file_names(shard):
        # A manifest from a stranger must not lead outside its folder.
        if not re.fullmatch(r"[\w.-]+\.npy", name):
            raise CorpusError(f"{path} is damaged: {name!r} is not the name of a shard")


def _accounts_for_every_record(shard: Any) -> bool:
    runs = shard["origin"]
    for run in runs:
        if not isinstance(run, list) or [type(number) for number in run] != [int, int]:
            return False
    if any(min(run) < 0 for run in runs) or (shard["skipped"] and "skips" not in shard):
        return False
    return bool(sum(records for _, records in runs) == shard["documents"] + shard["skipped"])


def _require(path: Location, data: Any, /, **types: type) -> None:
    for key, kind in types.items():
        value = data.get(key) if isinstance(data, dict) else None
        if type(value) is not kind or (isinstance(value, int) and value < 0):
            raise CorpusError(f'{path} is damaged: "{key}" is missing or has a wrong value')
