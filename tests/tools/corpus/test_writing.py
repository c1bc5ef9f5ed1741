"""A file appears whole and on the disk, or not at all."""

import errno
import os
from pathlib import Path

import pytest

from tokenry_tools._storage.writing import staged


@pytest.mark.parametrize("pieces", [1, 3])
def test_a_failure_that_the_system_reports_only_once_leaves_no_file(monkeypatch, pieces):
    failures = [OSError(errno.EIO, os.strerror(errno.EIO))]

    def fsync(descriptor):
        if failures:
            raise failures.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="Input/output"), staged(Path("ids")) as file:
        for _ in range(pieces):
            file.write(bytes(4 << 20))
    assert list(Path().iterdir()) == []
