"""Files as people really have them, and files that are broken."""

import json
import random
import warnings

import pytest

import tiny
from support import run_python
from tokenry import DeclinedError, InvalidFileError, TokenryError, get_tokenizer

# Each case's files: the vocabulary first.
FILES = {
    "bpe-json": ["roberta-json/tokenizer.json", "roberta-json/tokenizer_config.json"],
    "hf-bytelevel": ["roberta-json/tokenizer.json"],
    "bpe-vocab": ["roberta-vocab/vocab.json", "roberta-vocab/merges.txt"],
    "hf-vocab": ["roberta-vocab/vocab.json", "roberta-vocab/merges.txt"],
    "bpe-ranks": ["tiny.tiktoken"],
    "bpe-tekken": ["tekken.json"],
    "hf-wordpiece": ["bert-vocab/vocab.txt", "bert-vocab/config.json"],
    "hf-unigram": ["unigram-json/tokenizer.json"],
    "wordpiece": ["bert-vocab/vocab.txt"],
    "unigram": ["unigram-json/tokenizer.json"],
    "sp-llama": ["llama/tokenizer.model", "llama/tokenizer_config.json"],
}
EVERY_FILE = [(case, name) for case, names in FILES.items() for name in names]
TEXTS = [*tiny.SENTENCES, *tiny.random_texts(30, ["<s>", "[CLS]"])]


def ids(root, case):
    return tiny.load(root, case).encode_batch(TEXTS, parse_special=True).tolist()


def edit_model(root, change):
    path = root / "roberta-json/tokenizer.json"
    document = json.loads(path.read_bytes())
    change(document["model"])
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(("case", "name"), [it for it in EVERY_FILE if ".model" not in it[1]])
@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data + b"\n\n",
        lambda data: data.replace(b"\n", b"\r\n") + b"\r\n",
        lambda data: data.rstrip(b"\n"),
    ],
    ids=["windows", "empty lines", "crlf and empty line", "no last newline"],
)
def test_a_file_as_people_save_it_gives_the_same_ids(case, name, save, files, own_files):
    (own_files / name).write_bytes(save((own_files / name).read_bytes()))
    assert ids(own_files, case) == ids(files, case)


@pytest.mark.parametrize("case", FILES)
def test_links_and_odd_paths_give_the_same_ids(case, files, tmp_path):
    root = tmp_path / "Müller's [models] 東京"
    for path in filter(lambda it: it.is_file(), files.rglob("*")):
        (root / path.relative_to(files)).parent.mkdir(parents=True, exist_ok=True)
        (root / path.relative_to(files)).symlink_to(path)
    assert ids(root, case) == ids(files, case)


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_older_spellings_give_the_same_ids(backend, files, own_files):
    json_case = {"bpe": "bpe-json", "hf": "hf-bytelevel"}[backend]
    expected = ids(files, json_case)
    merges, path = own_files / "roberta-vocab/merges.txt", own_files / "roberta-json/tokenizer.json"
    merges.write_bytes(merges.read_bytes().partition(b"\n")[2])
    assert ids(own_files, f"{backend}-vocab") == expected
    edit_model(
        own_files, lambda model: model.update(merges=[" ".join(it) for it in model["merges"]])
    )
    edit_model(own_files, lambda model: model.pop("type"))
    assert ids(own_files, json_case) == expected
    path.write_text(json.dumps(json.loads(path.read_bytes()), sort_keys=True))
    assert ids(own_files, json_case) == expected


@pytest.mark.parametrize(("case", "name"), EVERY_FILE)
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
            "git lfs pull",
        ),
        (lambda _: b"\n<!DOCTYPE html>\n<html><body>404</body></html>", "HTML"),
        (lambda _: b"", "empty"),
        (lambda data: data.decode("latin-1").encode("utf-16"), "UTF-8"),
    ],
    ids=["pointer", "page", "empty", "utf-16"],
)
def test_something_else_in_a_files_place_is_named(case, name, damage, cause, own_files):
    (own_files / name).write_bytes(damage((own_files / name).read_bytes()))
    with pytest.raises(InvalidFileError, match=cause) as caught:
        tiny.load(own_files, case)
    assert name in str(caught.value)


@pytest.mark.parametrize(
    ("case", "name"),
    [it for it in EVERY_FILE if it[0] not in ("bpe-ranks", "hf-wordpiece", "wordpiece")],
)
@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.7, 0.95])
def test_a_truncated_file_is_named(case, name, share, own_files):
    data = (own_files / name).read_bytes()
    (own_files / name).write_bytes(data[: int(len(data) * share)])
    with pytest.raises(InvalidFileError, match="truncated") as caught:
        tiny.load(own_files, case)
    assert name in str(caught.value)


def test_a_list_of_tokens_shorter_than_its_model_is_refused(own_files):
    tiny.edit_json(own_files / "bert-vocab/config.json", vocab_size=30522)
    with pytest.raises(DeclinedError, match=r"vocab\.txt.*truncated.*30522.*load it alone"):
        get_tokenizer(own_files / "bert-vocab")
    (own_files / "bert-vocab/vocab.txt").write_bytes(
        (own_files / "bert-vocab/vocab.txt").read_bytes()[:-2]
    )
    with pytest.raises(InvalidFileError, match=r"vocab\.txt.*truncated.*30522"):
        get_tokenizer(own_files / "bert-vocab")


def test_a_list_of_tokens_longer_than_its_model_is_refused(own_files):
    tiny.edit_json(own_files / "bert-vocab/config.json", vocab_size=100)
    with pytest.raises(DeclinedError, match=r"ids that the model lacks.*has 100"):
        tiny.load(own_files, "hf-wordpiece")


def test_a_broken_link_is_not_taken_for_an_absent_file(own_files):
    (own_files / "bert-vocab/tokenizer_config.json").symlink_to("gone")
    with pytest.raises(TokenryError, match=r"tokenizer_config\.json"):
        get_tokenizer(own_files / "bert-vocab")


@pytest.mark.parametrize("case", ["bpe-json", "hf-bytelevel"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: model["vocab"].update(twin=7), "duplicate id 7"),
        (lambda model: model["merges"].append(["no", "such"]), "missing from the vocabulary"),
        (lambda model: model["vocab"].update(far=2**24 + 1), "limit"),
        (lambda model: model["vocab"].update(minus=-1), "limit"),
        (lambda model: model["vocab"].update({"x" * 20_000: 360}), "limit"),
        (lambda model: model["vocab"].update({"\ud800": 360}), "surrogate"),
    ],
)
def test_a_bad_vocabulary_is_refused_with_its_cause(case, change, cause, own_files):
    edit_model(own_files, change)
    with pytest.raises(InvalidFileError, match=rf"tokenizer\.json.*{cause}"):
        tiny.load(own_files, case)


def test_an_unknown_model_is_named(own_files):
    edit_model(own_files, lambda model: model.update(type="Future"))
    with pytest.raises(InvalidFileError, match="Future"):
        get_tokenizer(own_files / "roberta-json")


def test_a_duplicate_piece_is_refused(own_files):
    path = own_files / "llama/tokenizer.model"
    path.write_bytes(path.read_bytes().replace(b"\n\x06<0x42>", b"\n\x06<0x41>"))
    with pytest.raises(InvalidFileError, match=r"tokenizer\.model.*duplicate"):
        get_tokenizer(path)


def test_past_a_limit_the_refusal_needs_little_memory_or_time(own_files):
    with (own_files / "huge.json").open("wb") as file:
        file.truncate(2**33)
    edit_model(own_files, lambda model: model["vocab"].update(far=4_000_000_000))
    (own_files / "tiny.tiktoken").write_text("YQ== 4000000000\n")
    (own_files / "deep.json").write_text('{"normalizer": ' + "[" * 500_000 + "]" * 500_000 + "}")
    (own_files / "digits.json").write_text('{"a": ' + "9" * 5_000_000 + "}")
    tiny.edit_json(
        own_files / "unigram-json/tokenizer.json", decoder=json.loads("[" * 40 + "]" * 40)
    )
    far = {"added_tokens_decoder": {"4000000000": {"content": "far"}}}
    tiny.edit_json(own_files / "llama/tokenizer_config.json", **far)
    tiny.edit_json(own_files / "t5/tokenizer_config.json", extra_ids=4_000_000_000)
    code = """
        import os, resource, sys, tokenry
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        os.chdir(sys.argv[1])
        sources = ["huge.json", "deep.json", "digits.json", "roberta-json", "unigram-json", "llama", "t5"]
        more = [("roberta-json", {"backend": "hf"}), ("tiny.tiktoken", {"pattern": "."})]
        for source, options in [(it, {}) for it in sources] + more:
            try: tokenry.get_tokenizer("./" + source, **options)
            except tokenry.InvalidFileError as error: print(error)
    """
    refusals = run_python(code, own_files).splitlines()
    assert len(refusals) == 9
    assert all("limit" in it or "too long" in it for it in refusals), refusals


def test_no_code_runs_from_a_models_files(own_files, tmp_path):
    folder, proof = own_files / "roberta-json", tmp_path / "ran"
    (folder / "custom.py").write_text(f"open({str(proof)!r}, 'w')")
    remote = {"tokenizer_class": "Custom", "auto_map": {"AutoTokenizer": ["custom.Custom", None]}}
    tiny.edit_json(folder / "tokenizer_config.json", **remote)
    assert get_tokenizer(folder).encode("") == [0, 2]
    (own_files / "llama/tokenizer.model").write_bytes(
        f"cbuiltins\nopen\n(V{proof}\nVw\ntR.".encode()
    )
    with pytest.raises(TokenryError, match="no format"):
        get_tokenizer(own_files / "llama")
    assert not proof.exists()


def mutate(value, chance):
    """Replace or remove one value, somewhere inside."""
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if isinstance(value[key], dict | list) and value[key] and chance.random() < 0.75:
        mutate(value[key], chance)
    elif chance.random() < 0.2:
        del value[key]
    else:
        value[key] = chance.choice(
            [None, True, -1, 1.5, 2**40, "", "x", "\ud800", [], {}, [[]], {"type": "Sequence"}]
        )


@pytest.mark.parametrize("case", FILES)
def test_any_wrong_value_in_a_saved_folder_gives_a_tokenizer_or_our_error(case, files, tmp_path):
    chance = random.Random(case)
    tiny.load(files, case).with_tokens(["zzq"]).save(tmp_path)
    clean = {path: path.read_bytes() for path in sorted(tmp_path.glob("t*.json"))}
    refused = 0
    for _ in range(150):
        path = chance.choice(list(clean))
        mutate(document := json.loads(clean[path]), chance)
        path.write_text(json.dumps(document))
        try:
            with warnings.catch_warnings(action="ignore"):
                tok = get_tokenizer(tmp_path, backend=tiny.CASES[case][1].get("backend"))
            tok.decode(tok.annotate("the cat zzq", "<s> é", parse_special=True).ids)
        except TokenryError:
            refused += 1
        path.write_bytes(clean[path])
    assert refused


@pytest.mark.parametrize(
    ("case", "name"), [it for it in EVERY_FILE if it[1].endswith((".txt", ".tiktoken"))]
)
def test_lines_that_end_in_cr_alone_are_named_as_the_cause(case, name, own_files):
    (own_files / name).write_bytes((own_files / name).read_bytes().replace(b"\n", b"\r"))
    with pytest.raises(InvalidFileError, match=f"{name}.*CR alone"):
        tiny.load(own_files, case)
