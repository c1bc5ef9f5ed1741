import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xxhash
from tokenizers import Tokenizer, models

from tokenry import MissingFileError, OptionError, TokenryWarning, get_tokenizer
from tokenry_tools import CorpusError, encode_corpus, open_corpus
from tokenry_tools._corpus import encoding

STORED = Path(__file__).parent / "stored" / "version-1"
STORED_TEXTS = ["First.", "", "Zürich 🦊\nsecond line", "Last."]


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "copy"))


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_corpus_stored_in_version_1_opens():
    corpus = open_corpus(STORED)
    assert [bytes(ids).decode() for ids in corpus] == STORED_TEXTS
    assert corpus.manifest["skipped"] == 1


def test_plain_numpy_reads_the_reference_ids(bpe_folder, bpe_reference, jsonl, documents):
    encode_corpus(bpe_folder, jsonl, "out", shard_size=3000)
    manifest, found = json.loads(Path("out/manifest.json").read_bytes()), []
    for shard in manifest["shards"]:
        ids, bounds = (np.load(f"out/{shard[key]}", mmap_mode="r") for key in ("ids", "bounds"))
        assert (ids.dtype.str, bounds.dtype.str) == ("<u2", "<i8")
        found += [part.tolist() for part in np.split(ids, bounds[1:-1])]
    assert found == [encoding.ids for encoding in bpe_reference.encode_batch(documents)]
    assert (manifest["documents"], manifest["tokens"]) == (len(found), sum(map(len, found)))
    assert manifest["tokenizer"]["fingerprint"] == get_tokenizer(bpe_folder).fingerprint


@pytest.mark.parametrize(
    ("size", "dtype"), [(256, "uint8"), (257, "uint16"), (65536, "uint16"), (65537, "uint32")]
)
@pytest.mark.parametrize("has_numpy", [True, False])
def test_ids_take_the_smallest_type_that_fits(size, dtype, has_numpy, monkeypatch):
    if not has_numpy:
        monkeypatch.setattr(encoding, "optional_module", lambda name: None)
    vocab = {f"w{i}": i for i in range(size)}
    Tokenizer(models.WordLevel(vocab, unk_token="w0")).save("tokenizer.json")
    Path("a.txt").write_text(f"w{size - 1}\nw1\nw{size - 2}")
    corpus = encode_corpus("./tokenizer.json", "a.txt", "out", format="lines")
    assert corpus[0].dtype.name == dtype
    assert [ids.tolist() for ids in corpus] == [[size - 1], [1], [size - 2]]


def test_special_tokens_stay_text_and_the_end_of_text_id_ends_each_document(
    bpe_folder, bpe_reference
):
    texts = ["a<|end|>b", "", "", "fox"]
    Path("a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    with pytest.warns(TokenryWarning, match="stayed text"):
        corpus = encode_corpus(bpe_folder, "a.jsonl", "out", append_eos=True)
    bpe_reference.encode_special_tokens = True
    end = bpe_reference.token_to_id("<|end|>")
    assert [ids.tolist() for ids in corpus] == [[*bpe_reference.encode(t).ids, end] for t in texts]
    assert corpus[0].tolist().count(end) == 1


@pytest.mark.parametrize("template", [False, True])
def test_the_template_is_applied_on_request(wordpiece_file, wordpiece_reference, template):
    Path("a.txt").write_text("The foxes")
    (ids,) = encode_corpus(wordpiece_file, "a.txt", "out", add_special_tokens=template)
    assert ids.tolist() == wordpiece_reference.encode("The foxes", add_special_tokens=template).ids


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"append_eos": True}, "no end-of-text token"),
        ({"format": "xlsx"}, "unknown format 'xlsx'"),
        ({"workers": 0}, "workers must be at least 1"),
        ({"shard_size": 0}, "shard_size must be at least 1"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_an_error(jsonl, options, cause):
    with pytest.raises(OptionError, match=cause):
        encode_corpus("bytes", jsonl, "out", **options)


def test_a_corpus_is_a_sequence_across_shards_some_of_them_empty():
    Path("a.txt").write_text("\n" * 9 + "a\nb\n" + "\n" * 20 + "c\nd\ne\n" + "\n" * 9)
    corpus = encode_corpus("bytes", "a.txt", "out", format="lines", shard_size=4)
    assert len(corpus) == 5
    assert b"".join(map(bytes, (corpus[i] for i in np.arange(-5, 5)))) == b"abcdeabcde"
    assert b"".join(map(bytes, corpus[::-2])) == b"eca"
    assert not corpus[0].flags.writeable
    for index in (5, -6):
        with pytest.raises(IndexError, match="outside a corpus of 5"):
            corpus[index]


def test_a_corpus_finds_a_document_by_its_ids():
    corpus = open_corpus(STORED)
    assert list(b"Last.") in corpus
    assert list(b"Lost.") not in corpus
    assert (corpus.index(corpus[2]), corpus.count([])) == (2, 1)


def test_a_pickled_corpus_maps_the_same_files(jsonl, documents, monkeypatch):
    data = pickle.dumps(encode_corpus("bytes", jsonl, "out"))
    monkeypatch.chdir("out")
    assert len(data) < 2000
    assert bytes(pickle.loads(data)[-1]).decode() == documents[-1]


def test_a_newer_version_is_refused(copy):
    (copy / "manifest.json").write_text('{"format": "tokenry-corpus", "version": 2}')
    with pytest.raises(CorpusError, match="format 2, and this release reads up to 1: upgrade"):
        open_corpus(copy)


def test_unknown_keys_are_ignored(copy):
    edit_manifest(copy, lambda manifest: manifest["shards"][0].update(later=manifest["dtype"]))
    edit_manifest(copy, lambda manifest: manifest.update(later=1))
    assert len(open_corpus(copy)) == len(STORED_TEXTS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.pop("format"), "not the manifest of a Tokenry corpus"),
        (lambda m: m.pop("tokenizer"), '"tokenizer" is missing or'),
        (lambda m: m["tokenizer"].clear(), '"fingerprint" is missing or'),
        (lambda m: m["inputs"][0].pop("bytes"), '"bytes" is missing or'),
        (lambda m: m.pop("shards"), '"shards" is missing or'),
        (lambda m: m["shards"][0].pop("bounds"), '"bounds" is missing or'),
        (lambda m: m["shards"][0].update(tokens=-1), '"tokens" is missing or'),
        (lambda m: m.update(dtype="object"), "unknown dtype"),
        (lambda m: m.update(shards=m["shards"][1:]), "do not add up"),
        (lambda m: m["shards"][0].update(documents="2"), '"documents" is missing or'),
        (lambda m: m["shards"][0].update(checksums=[]), '"checksums" is missing or'),
        (lambda m: m["shards"][0].update(mask="../other.npy"), "not the name of a shard"),
        (lambda m: m["shards"][0].update(ids="../other.npy"), "not the name of a shard"),
    ],
)
def test_a_damaged_manifest_is_an_error(copy, change, cause):
    edit_manifest(copy, change)
    with pytest.raises(CorpusError, match=cause):
        open_corpus(copy)


@pytest.mark.parametrize("pattern", ["*.ids.npy", "*.bounds.npy"])
@pytest.mark.parametrize("keep", [None, 0, 40, -1])
def test_a_missing_or_cut_shard_is_an_error_that_names_it(copy, pattern, keep):
    path = max(copy.glob(pattern))
    path.unlink() if keep is None else path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(CorpusError, match=path.name):
        list(open_corpus(copy))


def test_a_missing_shard_is_noticed_on_opening(copy):
    max(copy.glob("*.ids.npy")).unlink()
    with pytest.raises(CorpusError, match="is missing"):
        open_corpus(copy)


@pytest.mark.parametrize(("place", "cause"), [(1, "type or length"), (-8, "does not span")])
def test_without_checksums_verifying_still_finds_a_wrong_header_or_end(copy, place, cause):
    path = max(copy.glob("*.bounds.npy"))
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)
    with pytest.raises(CorpusError, match=cause):
        open_corpus(copy).verify()


def test_a_folder_without_a_manifest_is_not_a_corpus(tmp_path):
    with pytest.raises(MissingFileError, match="is not a corpus"):
        open_corpus(tmp_path)


def test_a_job_over_the_stored_corpuss_input_finds_it_finished(copy, contents, monkeypatch):
    before = contents(copy)
    monkeypatch.setattr("tokenry.Tokenizer.encode_batch", None)
    encode_corpus("bytes", STORED.with_name("tiny.jsonl"), copy, skip_bad=True, shard_size=60)
    assert contents(copy) == before


def test_a_shards_files_are_what_numpy_writes_and_their_checksums_are_xxh3(bpe_folder, jsonl):
    (shard,) = encode_corpus(bpe_folder, jsonl, "out").manifest["shards"]
    for key in ("ids", "bounds"):
        path = Path("out", shard[key])
        np.save("again.npy", np.load(path))
        assert path.read_bytes() == Path("again.npy").read_bytes()
        assert shard["checksums"][key] == xxhash.xxh3_128_hexdigest(path.read_bytes())


def test_without_numpy_a_corpus_is_written_and_reading_it_names_the_extra(jsonl, contents):
    script = f"""if True:
        import sys
        sys.modules["numpy"] = sys.modules["pyarrow"] = None
        from tokenry_tools import encode_corpus
        corpus = encode_corpus("bytes", {jsonl.name!r}, "light")
        corpus.verify()
        corpus[0]
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (
        'MissingPluginError: reading a corpus as NumPy arrays needs the extra "tools"'
        in done.stderr
    )
    encode_corpus("bytes", jsonl, "full")
    assert contents(Path("light")) == contents(Path("full"))
