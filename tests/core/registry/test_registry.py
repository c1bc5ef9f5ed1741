import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import run_python
from tokenry import (
    EngineError,
    MissingPluginError,
    OptionError,
    PluginError,
    UnknownFormatError,
    UnknownTokenizerError,
    UnsupportedFeatureError,
    get_tokenizer,
    list_backends,
    list_tokenizers,
    register_backend,
    register_tokenizer,
)
from tokenry.plugin import Loader, require

pytestmark = pytest.mark.usefixtures("own_registry")
LOADER = "Loader({!r}, ['*.mine'], lambda source: source.file.data == b'mine', lambda _: BytesBackend(){})"


def hook(name, value):
    return f"@hookimpl\ndef tokenry_{name}(): return {value}\n"


class Letters:
    def __init__(self, source=None):
        pass

    def get_vocab(self):
        return {"a": 0, "b": 1}

    def encode(self, text):
        return ["ab".index(it) for it in text]

    def decode(self, ids):
        return bytes(b"ab"[it] for it in ids)


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/vocab.mine").write_text("mine")
    return tmp_path / "model/vocab.mine"


def row(name):
    return next(info for info in list_backends() if info.name == name)


def test_a_plugin_adds_a_format_and_a_catalogue(install, mine):
    names = f"{{'acme/one': {str(mine)!r}, 'acme/two': lambda: __import__('tokenry').get_tokenizer('bytes')}}"
    install("good", hook("loaders", f"[{LOADER.format('mine', '')}]") + hook("names", names))
    assert [get_tokenizer(it).backend for it in (mine, mine.parent, "acme/one")] == ["mine"] * 3
    assert get_tokenizer("acme/two", pad_token="<p>").pad_id == 256
    assert "acme/one" in list_tokenizers()
    assert row("mine") == ("mine", True, None, None, "acme-good")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def broken(:", "SyntaxError"),
        ("@hookimpl\ndef tokenry_loaders(surprise): return []", "surprise"),
        (hook("loader", "[]"), "tokenry_loader"),
        (hook("loaders", "1 / 0"), "ZeroDivisionError"),
        (hook("loaders", "['text']"), "Expected a Loader"),
        (hook("names", "{'x': 5}"), "Expected a name"),
        (hook("names", "{'gpt2': 'bytes'}"), "built-in name 'gpt2'"),
        ("def tokenry_loaders(): return []", "hookimpl"),
    ],
)
def test_a_broken_plugin_costs_only_itself(source, cause, install, files, mine):
    install("aaa", source)
    assert [get_tokenizer(files / it).backend for it in ("roberta-json", "t5")] == [
        "bpe",
        "unigram",
    ]
    assert (row("aaa").available, row("aaa").distribution) == (False, "acme-aaa")
    assert cause in row("aaa").error
    with pytest.raises(PluginError, match=cause):
        get_tokenizer(mine, backend="aaa")
    with pytest.raises(UnknownFormatError, match=f"acme-aaa.*{cause}"):
        get_tokenizer(mine)
    with pytest.raises(UnknownTokenizerError, match=f"acme-aaa.*{cause}"):
        get_tokenizer("no such name")


@pytest.mark.parametrize(
    ("engine", "cause"),
    [
        ("require('no-such-engine')", "not installed"),
        ("require('pluggy', '0', below='1')", "not a supported"),
    ],
)
def test_a_missing_or_unsupported_engine_is_reported(engine, cause, install, mine):
    install("good", hook("loaders", f"[{LOADER.format('mine', f', engine=lambda: {engine}')}]"))
    assert not row("mine").available
    assert cause in row("mine").error
    with pytest.raises(PluginError, match=cause):
        get_tokenizer(mine)


def test_require_describes_an_engine():
    import pluggy

    assert require("pluggy", "1.0", below="999") == f"pluggy {pluggy.__version__}"


def test_a_plugin_that_is_installed_twice_counts_once(install, mine, tmp_path, monkeypatch):
    install("twice", hook("loaders", f"[{LOADER.format('twice', '')}]"))
    monkeypatch.syspath_prepend(shutil.copytree(tmp_path / "site", tmp_path / "user"))
    assert [it.available for it in list_backends() if it.name == "twice"] == [True]
    assert get_tokenizer(mine).backend == "twice"


def test_a_plugin_in_a_zip_file_is_found(install, mine, tmp_path, monkeypatch):
    install("zipped", hook("loaders", f"[{LOADER.format('zipped', '')}]"))
    monkeypatch.syspath_prepend(shutil.make_archive(tmp_path / "app", "zip", tmp_path / "site"))
    shutil.rmtree(tmp_path / "site")
    assert get_tokenizer(mine).backend == "zipped"


def test_rivals_get_no_arbitrary_winner(install, mine, files):
    for name in ("one", "two"):
        loaders = f"[{LOADER.format('mine', '')}, {LOADER.format('bpe', '')}]"
        install(
            name,
            hook("loaders", loaders) + hook("names", f"{{'ours': 'bytes', '{name}': 'bytes'}}"),
        )
    for source in ("ours", mine):
        with pytest.raises(PluginError, match=r"acme-one.*acme-two"):
            get_tokenizer(source)
    assert get_tokenizer("one").backend == "bytes"
    assert get_tokenizer(files / "roberta-json").backend == "bpe"
    register_tokenizer("ours", "bytes", replace=True)
    assert get_tokenizer("ours").backend == "bytes"


def test_two_backends_that_claim_a_file_need_a_choice(mine):
    for name in ("one", "two"):
        register_backend(Loader(name, [], lambda _: True, Letters))
    with pytest.raises(PluginError, match="'one' and 'two'"):
        get_tokenizer(mine)
    assert get_tokenizer(mine, backend="two").encode("ba") == [1, 0]


def test_a_third_party_takes_our_formats_only_when_named(files):
    register_backend(Loader("aaa", ["tokenizer.json"], lambda _: True, Letters))
    path = files / "roberta-vocab/vocab.json"
    assert (get_tokenizer(path).backend, get_tokenizer(path, backend="aaa").backend) == (
        "bpe",
        "aaa",
    )


def test_a_loader_that_raises_harms_no_other(mine):
    register_backend(Loader("claims", ["*"], lambda _: 1 / 0, Letters))
    with pytest.raises(UnknownFormatError, match=r"'claims'.*ZeroDivisionError"):
        get_tokenizer(mine)
    register_backend(Loader("loads", [], lambda _: True, lambda _: sys.exit(1)))
    with pytest.raises(PluginError, match=r"'loads'.*SystemExit"):
        get_tokenizer(mine)
    register_backend(Loader("loads", [], lambda _: True, Letters), replace=True)
    assert get_tokenizer(mine.parent).backend == "loads"


def test_a_small_backend_gets_the_features_of_the_core_and_errors_for_the_rest(mine):
    register_backend(Loader("letters", [], lambda _: True, Letters))
    tok = get_tokenizer(mine, pad_token="<p>").with_tokens(["c"])
    assert tok(["abc", "b"], padding=True)["input_ids"] == [[0, 1, 3], [1, 2, 2]]
    assert [chunk.text for chunk in tok.split("abbab", 2)] == ["ab", "ba", "b"]
    assert (tok.supports("stream"), tok.supports("offsets"), tok.supports("chat")) == (
        True,
        False,
        False,
    )
    with pytest.raises(UnsupportedFeatureError, match=r"'letters'.*'offsets'"):
        tok.windows("ab", max_length=1)
    with pytest.raises(EngineError, match="'letters'"):
        tok.encode("z")
    with pytest.raises(OptionError, match="ofsets"):
        tok.supports("ofsets")


def test_replacing_takes_a_flag(files):
    with pytest.raises(OptionError, match="replace=True"):
        register_tokenizer("gpt2", files / "t5")
    with pytest.raises(OptionError, match="replace=True"):
        register_backend(Loader("hf", [], lambda _: True, Letters))
    register_tokenizer("gpt2", files / "t5", replace=True)
    assert get_tokenizer("gpt2", pad_token="</s>").pad_id == 1


def test_registration_and_first_use_are_safe_between_threads(install):
    slow = "import time; time.sleep(0.2); calls = []\n"
    install("slow", slow + hook("names", "calls.append(1) or {'slow': 'bytes'}"))

    def race(_):
        assert get_tokenizer("slow").backend == "bytes"
        try:
            register_tokenizer("prize", "bytes")
        except OptionError:
            return 0
        return 1

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(race, range(8))) == 1
    assert sys.modules["acme_slow"].calls == [1]


def test_one_variable_limits_the_plugins(install, files, monkeypatch):
    install("aaa", "raise SystemExit")
    monkeypatch.setenv("TOKENRY_PLUGINS", "hf")
    assert [info.name for info in list_backends()] == ["bytes", "hf"]
    assert get_tokenizer(files / "roberta-json").backend == "hf"
    with pytest.raises(MissingPluginError, match="TOKENRY_PLUGINS"):
        get_tokenizer(files / "t5")


ENGINES = {"tokenizers", "sentencepiece", "google.protobuf", "regex", "tokenry_bpe._kernel"}
NEVER = {"numpy", "jinja2", "huggingface_hub", "transformers", "tiktoken", "torch"}


def modules_after(code, *arguments):
    return set(run_python(f"import sys, tokenry; {code}; print(*sys.modules)", *arguments).split())


def test_importing_scans_nothing():
    scanners = {"pluggy", "importlib_metadata", "importlib.metadata", "tokenry_bpe"}
    assert modules_after("pass") & (scanners | ENGINES | NEVER) == set()


def test_hooks_that_are_written_as_specified_need_no_pluggy():
    assert "pluggy" not in modules_after("tokenry.get_tokenizer('bytes')")


@pytest.mark.parametrize(
    "source",
    [
        "@hookimpl(specname='tokenry_names')\ndef offer(): return {'hi': 'bytes'}",
        "import pluggy\n@pluggy.HookimplMarker('tokenry')\ndef tokenry_names(): return {'hi': 'bytes'}",
        hook("names", "{'hi': 'bytes'}")
        + "@hookimpl(optionalhook=True)\ndef tokenry_later(): pass",
        hook("names", "{'hi': 'bytes'}") + "@hookimpl\ndef tokenry_html(): pass",
    ],
)
def test_a_plugin_may_use_what_pluggy_allows(source, install):
    install("good", source)
    assert get_tokenizer("hi").encode("A") == [65]


def test_listing_imports_no_engine():
    loaded = modules_after("tokenry.list_backends(); tokenry.list_tokenizers()")
    assert "tokenry_hf" in loaded
    assert loaded & (ENGINES | NEVER) == set()


@pytest.mark.parametrize(
    ("folder", "backend", "allowed"),
    [
        ("roberta-json", None, {"regex", "tokenry_bpe._kernel"}),
        ("unigram-json", None, {"regex", "tokenry_bpe._kernel"}),
        ("t5", None, {"google.protobuf", "tokenry_bpe._kernel"}),
        ("t5", "sentencepiece", {"sentencepiece", "google.protobuf"}),
    ],
)
def test_loading_imports_only_the_engine_in_use(folder, backend, allowed, files):
    code = f"tokenry.get_tokenizer(sys.argv[1], backend={backend!r}).encode_batch(['a'])"
    loaded = modules_after(code, files / folder)
    assert set() < loaded & (ENGINES | NEVER) <= allowed


GREETING = """
    @hookimpl
    def tokenry_names():
        return {"greeting": "bytes"}
"""


@pytest.mark.parametrize(
    "content",
    [b"[console_scripts]\nno equals sign\n", b"[a]\nb = c d e!\n", b"\xff\xfe[", b"[tokenry]\n?\n"],
)
def test_a_malformed_entry_point_in_another_package_harms_no_load(content, install, tmp_path):
    install("good", GREETING)
    (tmp_path / "site/stranger-1.0.dist-info").mkdir()
    (tmp_path / "site/stranger-1.0.dist-info/entry_points.txt").write_bytes(content)
    assert get_tokenizer("greeting").encode("a") == [97]
    assert all(info.available for info in list_backends())


def test_a_shadowed_copy_of_a_plugin_is_passed_over(install, tmp_path, monkeypatch):
    install("good", GREETING)
    older = tmp_path / "later/Acme.Good-0.9.dist-info"
    older.mkdir(parents=True)
    (older / "entry_points.txt").write_text("[tokenry]\ngood = acme_good_as_it_was\n")
    monkeypatch.setattr("sys.path", [*sys.path, str(older.parent)])
    assert get_tokenizer("greeting").encode("a") == [97]
    assert all(info.available for info in list_backends())
