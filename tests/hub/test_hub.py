import logging
import shutil
import traceback
from contextlib import suppress
from pathlib import Path

import huggingface_hub
import pytest
from gguf_format.helpers import tiny_bpe, write_gguf
from huggingface_hub import constants

import tiny
import tokenry
from server import Server
from support import hub_folder, run_python
from tokenry import (
    DownloadError,
    GatedRepoError,
    MissingFileError,
    OfflineError,
    OptionError,
    TokenryError,
    UnknownTokenizerError,
    get_tokenizer,
)


def same(one, folder):
    return one.fingerprint == get_tokenizer(folder).fingerprint


def test_only_tokenizer_files_are_fetched_and_only_once(hub, files):
    assert same(get_tokenizer("org/model"), files / "roberta-vocab")
    fetched = {path.rpartition("/")[2] for path, _ in hub.requests if "/resolve/" in path}
    assert fetched == {"tokenizer_config.json", "vocab.json", "merges.txt"}
    hub.requests.clear()
    assert same(get_tokenizer("org/model"), files / "roberta-vocab")
    assert same(get_tokenizer("org/model", offline=True), files / "roberta-vocab")
    assert hub.requests == []


def test_revisions_subfolders_short_ids_and_wildcards(hub, own_files):
    (own_files / "t5/spiece.model").rename(own_files / "t5/odd name.model")
    hub.publish("short", own_files / "bert-vocab")
    commit = hub.publish("org/model", own_files / "llama", ref="v2", prefix="sub/")
    assert same(get_tokenizer("short"), own_files / "bert-vocab")
    for revision in ("v2", commit):
        assert same(
            get_tokenizer("org/model", revision=revision, subfolder="sub"), own_files / "llama"
        )
    with pytest.raises(MissingFileError, match="subfolder"):
        get_tokenizer("org/model", revision="v2")
    (own_files / "t5/odd name.model").rename(own_files / "t5/odd.model")
    hub.publish("org/t5", own_files / "t5")
    for offline in (False, True):
        assert same(get_tokenizer("org/t5", offline=offline), own_files / "t5")


def test_a_new_commit_is_seen_only_on_refresh_and_a_failed_one_keeps_the_old(hub, files):
    get_tokenizer("org/model")
    hub.publish("org/model", files / "llama")
    hub.faults = [None, *[500] * 20]
    with pytest.raises(DownloadError, match="500"):
        get_tokenizer("org/model", refresh=True)
    assert same(get_tokenizer("org/model", offline=True), files / "roberta-vocab")
    hub.faults = []
    assert same(get_tokenizer("org/model", refresh=True), files / "llama")
    assert same(get_tokenizer("org/model", offline=True), files / "llama")


def test_a_cache_that_transformers_filled_serves_offline(tmp_path, monkeypatch):
    from transformers import AutoTokenizer

    hub_folder(repo := "dslim/bert-base-NER")
    expected = AutoTokenizer.from_pretrained(repo, cache_dir=tmp_path).encode("the Cat")
    monkeypatch.setenv("TOKENRY_CACHE", str(tmp_path / "empty"))
    assert get_tokenizer(repo, offline=True, cache_dir=tmp_path).encode("the Cat") == expected


@pytest.fixture
def chat_model(hub, own_files):
    """Publish a model with a file of each kind, and return its folder."""
    folder = own_files / "roberta-json"
    (folder / "config.json").write_text('{"model_type": "roberta"}')
    (folder / "chat_template.jinja").write_text(tiny.CHAT)
    (folder / "generation_config.json").write_text("{}")
    hub.publish("org/chat", folder)
    return folder


@pytest.mark.parametrize("notes_absent_files", [True, False])
@pytest.mark.parametrize("failure", [429, 503, "no answer"])
def test_what_transformers_cached_loads_at_once_when_the_hub_fails(
    hub, chat_model, failure, notes_absent_files
):
    from transformers import AutoTokenizer

    hub.names_commit_of_absent = notes_absent_files
    AutoTokenizer.from_pretrained("org/chat")
    hub.requests.clear()
    if failure == "no answer":
        huggingface_hub.close_session()
        hub.stop()
    hub.outages = [failure] * 20
    tok = get_tokenizer("org/chat")
    assert same(tok, chat_model) and tok.chat_template == tiny.CHAT
    assert len(hub.requests) <= 1


@pytest.mark.parametrize(
    "names",
    [
        ("tokenizer.json",),
        ("tokenizer_config.json", "tokenizer.json"),
        ("config.json", "tokenizer_config.json"),
        ("config.json", "tokenizer_config.json", "tokenizer.json", "added_tokens.json"),
    ],
    ids=" ".join,
)
def test_a_partly_cached_repo_is_not_taken_for_whole(hub, chat_model, names):
    for name in names:
        with suppress(huggingface_hub.errors.EntryNotFoundError):
            huggingface_hub.hf_hub_download("org/chat", name)
    with pytest.raises(OfflineError):
        get_tokenizer("org/chat", offline=True)
    hub.outages = [503] * 20
    with pytest.raises(DownloadError, match="503"):
        get_tokenizer("org/chat")
    hub.outages = []
    assert get_tokenizer("org/chat").chat_template == tiny.CHAT


@pytest.fixture
def mirrored(hub, chat_model):
    """Cache all but the chat template, behind a mirror that leaves no notes of absent files."""
    hub.names_commit_of_absent = False
    for name in ("config.json", "tokenizer_config.json", "tokenizer.json"):
        huggingface_hub.hf_hub_download("org/chat", name)


@pytest.mark.usefixtures("mirrored")
@pytest.mark.parametrize("lost", ["download", "link", "blob", "both"])
def test_a_file_that_was_lost_is_missed_without_notes_too(hub, lost):
    if lost == "download":
        hub.faults = [403]
        with pytest.raises(huggingface_hub.errors.HfHubHTTPError):
            huggingface_hub.hf_hub_download("org/chat", "chat_template.jinja")
    else:
        link = Path(huggingface_hub.hf_hub_download("org/chat", "chat_template.jinja"))
        for path in {"link": [link], "blob": [link.resolve()], "both": [link.resolve(), link]}[
            lost
        ]:
            path.unlink()
    with pytest.raises(OfflineError):
        get_tokenizer("org/chat", offline=True)
    assert get_tokenizer("org/chat").chat_template == tiny.CHAT


@pytest.mark.usefixtures("mirrored")
def test_a_cut_download_of_weights_does_not_hold_up_the_tokenizer():
    link = Path(huggingface_hub.hf_hub_download("org/chat", "chat_template.jinja"))
    (link.resolve().parent / f"{'a' * 64}.incomplete").touch()
    assert get_tokenizer("org/chat", offline=True).chat_template == tiny.CHAT


def test_a_file_that_the_cached_list_names_is_missed_by_name(hub, chat_model):
    huggingface_hub.snapshot_download("org/chat", allow_patterns=["*.json"])
    with pytest.raises(OfflineError, match=r"chat_template\.jinja"):
        get_tokenizer("org/chat", offline=True)


def test_the_hubs_cache_alone_serves_offline_and_serves_other_libraries(hub, files, tmp_path):
    get_tokenizer("org/model")
    shutil.rmtree(tmp_path / "cache")
    assert same(get_tokenizer("org/model", offline=True), files / "roberta-vocab")
    assert huggingface_hub.try_to_load_from_cache("org/model", "vocab.json")


def test_a_commit_that_another_library_fetched_is_followed(hub, files):
    get_tokenizer("org/model")
    hub.publish("org/model", files / "llama")
    huggingface_hub.snapshot_download("org/model")
    assert same(get_tokenizer("org/model", offline=True), files / "llama")


def test_a_cached_load_does_not_import_the_client(hub, tmp_path):
    expected = get_tokenizer("org/model").encode("the cat")
    code = """
        import sys, tokenry
        ids = tokenry.get_tokenizer("org/model").encode("the cat")
        print(ids, "huggingface_hub.file_download" in sys.modules)
    """
    printed = run_python(code, HF_HUB_CACHE=tmp_path / "hub", HF_ENDPOINT=hub.url)
    assert printed == f"{expected} False"


@pytest.mark.parametrize("status", [429, 500, 503])
@pytest.mark.parametrize("kind", ["outages", "faults"])
def test_a_passing_failure_is_retried(hub, files, kind, status):
    setattr(hub, kind, [status] * 3)
    assert same(get_tokenizer("org/model"), files / "roberta-vocab")


def test_a_lasting_failure_gives_the_servers_reason(hub):
    hub.outages = [503] * 20
    with pytest.raises(DownloadError, match=r"answered 503.*Down for repairs"):
        get_tokenizer("org/model")


def test_a_mirror_need_not_list_sizes_and_a_range_is_retried(hub, files, tmp_path):
    (tmp_path / "gguf").mkdir()
    write_gguf(tmp_path / "gguf/m.gguf", tiny_bpe())
    hub.publish("org/gguf", tmp_path / "gguf")
    hub.gives_sizes, hub.faults = False, [429, 502]
    assert get_tokenizer("org/gguf").encode("hello") == [259]
    assert same(get_tokenizer("org/model"), files / "roberta-vocab")


@pytest.mark.parametrize("fault", ["cut", "stall", 404, 429, 500])
def test_a_failed_download_is_a_download_error_and_can_be_repeated(fault, hub, files, monkeypatch):
    hub.faults = [fault] * 30
    with monkeypatch.context() as patch, pytest.raises(DownloadError, match="org/model"):
        patch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.2 if fault == "stall" else 30)
        get_tokenizer("org/model")
    hub.faults = []
    assert same(get_tokenizer("org/model"), files / "roberta-vocab")


def test_a_cache_that_cannot_be_written_is_named(hub, tmp_path):
    (tmp_path / "hub").write_text("a file where the folder should be")
    with pytest.raises(DownloadError, match=str(tmp_path / "hub")):
        get_tokenizer("org/model")


def test_a_url_is_not_taken_for_the_caches_folder(hub):
    with pytest.raises(OptionError, match="not a URL"):
        get_tokenizer("org/model", cache_dir="s3://bucket/cache")


def test_gated_missing_and_offline_are_told_apart(hub):
    hub.gated.add("org/model")
    with pytest.raises(GatedRepoError, match="gated"):
        get_tokenizer("org/model")
    with pytest.raises(UnknownTokenizerError, match="no such repository"):
        get_tokenizer("org/other")
    with pytest.raises(UnknownTokenizerError, match="no revision 'v9'"):
        get_tokenizer("org/model", revision="v9")
    with pytest.raises(OfflineError, match="offline"):
        get_tokenizer("org/other", offline=True)
    assert get_tokenizer("org/model", token="hf_granted").backend == "bpe"


@pytest.mark.parametrize("offline", [False, True])
def test_a_misspelt_name_gets_suggestions_and_no_substitute(hub, offline):
    with pytest.raises(UnknownTokenizerError, match="Did you mean 'cl100k_base'"):
        get_tokenizer("cl100k", offline=offline)


@pytest.mark.parametrize("name", ["org/model", "org/other"])
@pytest.mark.parametrize("tail", ["", "\nmore", "é"])
def test_no_token_reaches_an_error_or_a_log(name, tail, hub, caplog):
    hub.gated.add("org/model")
    token = "hf_" + "secret" + tail
    with caplog.at_level(logging.INFO), pytest.raises(TokenryError) as caught:
        get_tokenizer(name, token=token)
    assert "secret" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_no_token_reaches_another_host_or_a_pickle(hub):
    import pickle

    hub.redirect_to = other = Server()
    try:
        tok = get_tokenizer("org/model", token="hf_secret")
    finally:
        other.stop()
    assert {token for _, token in hub.requests if token} == {"Bearer hf_secret"}
    assert {token for _, token in other.requests} == {None}
    assert b"hf_secret" not in pickle.dumps(tok)


def test_a_copy_on_the_search_path_stands_for_its_revision_alone(hub, files, tmp_path, monkeypatch):
    commit = hub.publish("org/model", files / "llama", ref="v2")
    tokenry.download("org/model", tmp_path / "copy", revision="v2")
    shutil.rmtree(tmp_path / "hub")
    monkeypatch.setenv("TOKENRY_PATH", str(tmp_path / "copy"))
    for revision in (None, "v2", commit):
        assert same(get_tokenizer("org/model", revision=revision, offline=True), files / "llama")
    with pytest.raises(OfflineError):
        get_tokenizer("org/model", revision="main", offline=True)


def test_the_real_hub_serves_a_short_id():
    folder = hub_folder("google-bert/bert-base-uncased")
    assert get_tokenizer("bert-base-uncased").encode(tiny.SENTENCES[1]) == get_tokenizer(
        folder
    ).encode(tiny.SENTENCES[1])
