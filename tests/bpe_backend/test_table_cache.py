"""Whatever happens to the compiled tables on disk, the ids stay the same."""

import os
import random

import pytest
from bpe_backend import helpers

from tiny import PATTERN

TEXTS = helpers.random_texts(40)


@pytest.fixture(params=[0, 2**30], ids=["by hash", "by copy"])
def tables(request, tmp_path, monkeypatch):
    """An empty cache's folder of tables. Files of any size are cached."""
    monkeypatch.setattr("tokenry_bpe._table_cache.MAX_COPIED_BYTES", request.param)
    helpers.require_kernel()
    monkeypatch.setattr("tokenry_bpe._table_cache.MIN_SOURCE_BYTES", 0)
    monkeypatch.setenv("TOKENRY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "bpe"


def check(folder, size=3000):
    """Write a rank file of so many tokens, always at one path, and compare it with tiktoken."""
    ranks = {token: rank for token, rank in helpers.trained_ranks().items() if rank < size}
    ours = helpers.load(helpers.write_ranks(folder, ranks), "native", pattern=PATTERN)
    helpers.assert_like_tiktoken(ours, helpers.tiktoken_for(ranks, PATTERN), TEXTS)


def test_a_second_load_compiles_nothing(tables, tmp_path, monkeypatch):
    check(tmp_path)
    monkeypatch.setattr("tokenry_bpe._native._compile", lambda _: pytest.fail("it compiled again"))
    check(tmp_path)


def test_an_edited_file_gets_tables_of_its_own(tables, tmp_path):
    check(tmp_path)
    check(tmp_path, size=400)
    assert len(list(tables.iterdir())) == 2


def test_files_of_one_checksum_and_length_are_told_apart(tables, tmp_path, monkeypatch):
    monkeypatch.setattr("tokenry_bpe._table_cache.crc32", lambda _: 0)
    for token, ids in [(b"ab", [256, 99]), (b"bc", [97, 256])]:
        ranks = {bytes([byte]): byte for byte in range(256)} | {token: 256}
        ours = helpers.load(helpers.write_ranks(tmp_path, ranks), "native", pattern=PATTERN)
        assert ours.encode("abc") == ids


def test_damaged_tables_are_replaced(tables, tmp_path):
    check(tmp_path)
    (path,) = tables.iterdir()
    whole, chance = path.read_bytes(), random.Random(0)
    damaged = [b"", whole[:100], whole[1:], whole[: len(whole) // 2], path.name.encode()]
    for at in [*range(0, 128, 8), *chance.sample(range(len(whole)), 20)]:
        damaged.append(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
    for data in damaged:
        path.write_bytes(data)
        check(tmp_path)
        assert path.read_bytes() != data


def test_another_files_tables_under_this_name_are_not_used(tables, tmp_path):
    check(tmp_path)
    (path,) = tables.iterdir()
    check(tmp_path, size=400)
    (other,) = set(tables.iterdir()) - {path}
    other.replace(path)
    check(tmp_path)


def test_a_cache_that_cannot_be_written_is_no_error(tables, tmp_path):
    tables.parent.write_text("a file in the folder's place stops the superuser too")
    check(tmp_path)


def test_the_oldest_tables_go_once_the_cap_is_reached(tables, tmp_path, monkeypatch):
    check(tmp_path)
    (oldest,) = tables.iterdir()
    os.utime(oldest, (0, 0))
    monkeypatch.setattr("tokenry_bpe._table_cache.MAX_TOTAL_BYTES", oldest.stat().st_size)
    check(tmp_path, size=400)
    assert [path == oldest for path in tables.iterdir()] == [False]
