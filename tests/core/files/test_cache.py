import pytest

from tokenry.plugin import cache_dir


@pytest.mark.parametrize(
    ("system", "folder"), [("linux", ".cache"), ("darwin", "Library/Caches"), ("win32", "Local")]
)
def test_the_cache_is_where_the_system_keeps_them_unless_there_is_one(
    system, folder, tmp_path, monkeypatch
):
    for name in ("TOKENRY_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "Local"))
    monkeypatch.setattr("sys.platform", system)
    assert cache_dir() == tmp_path / folder / "tokenry"
    (tmp_path / ".cache/tokenry").mkdir(parents=True)
    assert cache_dir() == tmp_path / ".cache/tokenry"
