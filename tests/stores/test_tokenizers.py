"""`get_tokenizer` and `save` on fsspec's URLs, here those of its store in memory."""

import functools
import http.server
import os
import socket
import threading
import traceback
import uuid

import fsspec
import pytest
from tokenizers import Tokenizer, models

from tokenry import OfflineError, StorageError, TokenryError, get_tokenizer
from tokenry_stores import _folder, _saving

MEMORY = fsspec.filesystem("memory")


@pytest.fixture
def url():
    url = f"memory://{uuid.uuid4().hex}"
    yield url
    for name in MEMORY.find(url):
        MEMORY.rm_file(name)


@pytest.fixture
def words(tmp_path):
    """A tokenizer with one word, which is its end-of-text token too."""

    def make(word):
        path = tmp_path / f"{word}.json"
        Tokenizer(models.WordLevel({"?": 0, word: 1}, unk_token="?")).save(str(path))
        return get_tokenizer(path, eos_token=word)

    return make


def end_of(tokenizer):
    return tokenizer.id_to_token(tokenizer.eos_id)


def files_at(url):
    return {name.rpartition("/")[2]: MEMORY.cat_file(name) for name in MEMORY.find(url)}


def test_a_saved_tokenizer_has_the_files_of_a_local_one_and_loads(
    url, words, tmp_path, monkeypatch
):
    fox = words("fox")
    fox.save(tmp_path / "local")
    monkeypatch.chdir(tmp_path / "local")
    fox.save(f"{url}/model")
    assert files_at(url) == {
        name: (tmp_path / "local" / name).read_bytes() for name in os.listdir()
    }
    assert end_of(get_tokenizer(f"{url}/model/")) == "fox"
    assert end_of(get_tokenizer(url, subfolder="model")) == "fox"
    assert get_tokenizer(f"{url}/model/tokenizer.json").token_to_id("fox") == 1


def test_another_tokenizer_is_replaced_only_on_request_and_other_files_stay(url, words):
    words("fox").save(url)
    MEMORY.pipe_file(f"{url}/weights.bin", b"mine")
    before = files_at(url)
    with pytest.raises(StorageError, match="overwrite=True"):
        words("dog").save(url)
    assert files_at(url) == before
    words("dog").save(url, overwrite=True)
    assert (end_of(get_tokenizer(url)), files_at(url)["weights.bin"]) == ("dog", b"mine")


def test_a_load_during_a_save_is_an_error_and_no_mixture(url, words, monkeypatch):
    words("fox").save(url)
    fetch, dog = _folder.StoreFolder.fetch, words("dog")

    def fetch_and_replace(folder, name):
        file = fetch(folder, name)
        monkeypatch.undo()
        dog.save(url, overwrite=True)
        return file

    monkeypatch.setattr(_folder.StoreFolder, "fetch", fetch_and_replace)
    with pytest.raises(StorageError, match="changed while it was being loaded"):
        get_tokenizer(url)


def test_of_two_saves_at_once_the_second_fails(url, words, monkeypatch):
    write, fox = _saving.write, words("fox")

    def write_after_another_save(*arguments):
        monkeypatch.undo()
        other = threading.Thread(target=fox.save, args=[url])
        other.start()
        other.join()
        write(*arguments)

    monkeypatch.setattr(_saving, "write", write_after_another_save)
    with pytest.raises(StorageError, match="another save wrote there"):
        words("dog").save(url)
    assert files_at(url) == fox.to_files()


def test_what_a_killed_save_left_does_not_block_the_next(url, words, monkeypatch):
    monkeypatch.setattr(_saving, "_PATIENCE_SECONDS", 0)
    MEMORY.pipe_file(f"{url}/.tokenry-saving-0123", b"")
    words("fox").save(url)
    assert files_at(url) == words("fox").to_files()


def test_a_web_server_that_knows_no_ranges_serves_a_folder(words, tmp_path):
    words("fox").save(tmp_path / "model")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            loaded = get_tokenizer(f"http://127.0.0.1:{server.server_port}/model")
        finally:
            server.shutdown()
    assert end_of(loaded) == "fox"


def test_an_error_names_the_url_without_its_keys():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        name = f"http://alice:hunter22@{host}/model?signature=abcdef"
        with pytest.raises(StorageError, match=f"http://{host}/model") as caught:
            get_tokenizer(name)
    printed = "".join(traceback.format_exception(caught.value))
    assert "hunter22" not in printed
    assert "abcdef" not in printed


def test_what_cannot_be_loaded_says_why(url):
    with pytest.raises(TokenryError, match=url):
        get_tokenizer(url)
    with pytest.raises(TokenryError, match="not known: nostore"):
        get_tokenizer("nostore://a/b")
    with pytest.raises(OfflineError):
        get_tokenizer("http://127.0.0.1:1/model", offline=True)
