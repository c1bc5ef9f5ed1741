import sys

import pytest

from tokenry.plugin import cache_dir


@pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's folders")
def test_the_cache_is_the_chosen_folder_or_else_the_systems(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("TOKENRY_CACHE", "~/mine")
    assert cache_dir() == tmp_path / "mine"
    monkeypatch.delenv("TOKENRY_CACHE")
    assert cache_dir() == tmp_path / "xdg/tokenry"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_dir() == tmp_path / ".cache/tokenry"
