import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy
import pytest
import sentencepiece

import tiny
from support import hub_folder, run_python, shared
from tokenry import get_tokenizer

ORDINARY = [
    *tiny.SENTENCES,
    "In 2019, 1,000 people said ``hello'' to Müller's CAFÉ, at 5, or 12,",
    "Two  spaces,\ta tab and\na line.",
    "ΟΔΥΣΣΕΥΣ İstanbul ﬁne 🦊",
]


def find(name, files):
    kind, _, rest = name.partition(":")
    if kind == "mistral":
        return Path(find_spec("mistral_common").origin).parent / "data" / rest
    if kind == "hub":
        return next(hub_folder(rest).glob("*.model"))
    return files / rest if kind == "tiny" else shared(f"sentencepiece/{name}")


@pytest.mark.parametrize(
    "name",
    [
        "tiny:t5/spiece.model",
        "tiny:llama/tokenizer.model",
        "mistral01.model",
        "test_ja_model.model",
        "xlnet_base_cased.model",
        "mistral:mistral_instruct_tokenizer_241114.model.v7",
        "hub:google-t5/t5-small",
        "hub:albert/albert-base-v2",
        "hub:FacebookAI/xlm-roberta-base",
    ],
)
@pytest.mark.parametrize("backend", [None, "sentencepiece"])
def test_a_model_alone_equals_sentencepiece(name, backend, files):
    path = find(name, files)
    tok = get_tokenizer(path, backend=backend)
    assert (tok.backend == "sentencepiece") == bool(backend)
    reference = sentencepiece.SentencePieceProcessor(model_file=str(path))
    texts = tiny.random_texts(750, [*list(tok.special_tokens)[:8], "<eop>", "<tool>", "[REF]"])
    expected = reference.encode(texts)
    assert tok.encode_batch(texts, parse_special=False).tolist() == expected
    for text, ids in zip(texts, expected, strict=True):
        assert (
            tok.encode(text, parse_special=False)
            == tok.annotate(text, parse_special=False).ids
            == ids
        )
        # The unknown token is special, and decodes as spelt.
        known = [it for it in ids if it != reference.unk_id()]
        assert tok.decode(known) == reference.decode(known)


@pytest.mark.parametrize(
    "repo", ["FacebookAI/xlm-roberta-base", "google-t5/t5-small", "albert/albert-base-v2"]
)
@pytest.mark.parametrize("alone", [False, True])
def test_a_folder_gives_the_ids_of_its_tokenizer_json(repo, alone, tmp_path):
    import tokenizers

    folder = hub_folder(repo)
    reference = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    if alone:
        folder = shutil.copytree(folder, tmp_path / "m", ignore=lambda *_: ["tokenizer.json"])
    tok = get_tokenizer(folder, backend="sentencepiece")
    assert tok.get_vocab() == reference.get_vocab()
    last = max(tok.special_tokens, key=tok.special_tokens.get)
    for text in [*ORDINARY, f"Paris is {last} of{last}France {last}"]:
        theirs = reference.encode(text, "A pair")
        ours = tok.annotate(text, "A pair", parse_special=True)
        assert (ours.ids, ours.type_ids) == (theirs.ids, theirs.type_ids)
        assert tok.decode(ours.ids) == reference.decode(theirs.ids, skip_special_tokens=False)


@pytest.mark.parametrize("alone", [False, True])
def test_a_llama_folder_gives_the_ids_of_its_tokenizer_json(alone, tmp_path):
    import tokenizers

    twin = shared("json/mistral01/tokenizer.json")
    shutil.copy(shared("sentencepiece/mistral01.model"), tmp_path / "tokenizer.model")
    tiny.write_json(tmp_path / "config.json", {"model_type": "mistral"})
    if not alone:
        shutil.copy(twin, tmp_path)
    tok, reference = (
        get_tokenizer(tmp_path, backend="sentencepiece"),
        tokenizers.Tokenizer.from_file(str(twin)),
    )
    for text in [*ORDINARY, "a</s>b </s> c", "<s>Hi"]:
        assert tok.encode(text, parse_special=True) == reference.encode(text).ids


def test_legacy_llama_prefixes_text_after_a_special_token(own_files):
    reference = sentencepiece.SentencePieceProcessor(
        model_file=str(own_files / "llama/tokenizer.model")
    )
    tiny.edit_json(own_files / "llama/tokenizer_config.json", legacy=True, add_bos_token=False)
    assert get_tokenizer(own_files / "llama").encode("</s>the cat", parse_special=True) == [
        2,
        *reference.encode("the cat"),
    ]


@pytest.mark.parametrize("has_numpy", [True, False])
def test_a_batch_equals_sentencepiece_with_and_without_numpy(has_numpy, files, monkeypatch):
    monkeypatch.setitem(sys.modules, "numpy", numpy if has_numpy else None)
    path, texts = files / "t5/spiece.model", ["", " ", *tiny.random_texts(200)]
    expected = sentencepiece.SentencePieceProcessor(model_file=str(path)).encode(texts)
    tok = get_tokenizer(path, backend="sentencepiece")
    assert tok.encode_batch(texts, parse_special=False).tolist() == expected


def test_the_proto_is_read_and_not_converted():
    assert get_tokenizer(shared("sentencepiece/mistral01.model")).encode(" Hi") == [28705, 15359]


@pytest.mark.parametrize("case", ["sp-bare", "sp-llama"])
def test_text_after_a_special_token_gets_a_space_only_if_it_has_one(case, files):
    tok = tiny.load(files, case)
    for text in ("the</s>cat", "the</s> cat"):
        assert tok.decode(tok.encode(text, add_special_tokens=False, parse_special=True)) == text


def test_a_word_starts_at_the_marker_and_its_span_leaves_out_the_space():
    text = "Hi  there, 🫠"
    encoding = get_tokenizer(shared("sentencepiece/mistral01.model")).annotate(text)
    assert [text[start:end] for start, end in encoding.offsets] == [
        "Hi",
        "",
        "there",
        ",",
        "",
        *"🫠" * 4,
    ]
    assert encoding.word_ids == [0, 1, 2, 2, 3, 3, 3, 3, 3]


def test_offsets_pass_through_alberts_normalisation():
    text = "``CAFE\u0301'' ﬁne Über"
    encoding = get_tokenizer(hub_folder("albert/albert-base-v2"), backend="sentencepiece").annotate(
        text
    )
    words = [text[slice(*encoding.word_to_chars(word))] for word in range(3)]
    assert words == text.split()


IMPORTS = {
    "ours": "tok = get_tokenizer(sys.argv[1], backend='sentencepiece'); assert tok.annotate('a cat').ids == tok.encode('a cat')",
    "sentencepiece": "from sentencepiece import sentencepiece_model_pb2 as m; m.ModelProto()",
    "transformers": "from transformers.utils import sentencepiece_model_pb2_new as m; m.ModelProto()",
}


@pytest.mark.parametrize("implementation", ["upb", "python"])
@pytest.mark.parametrize(
    "order",
    [
        "ours sentencepiece ours",
        "sentencepiece ours",
        "ours transformers ours",
        "transformers ours",
    ],
)
def test_protobufs_global_pool_is_left_alone(implementation, order, files):
    code = "\n".join(
        [
            "import sys; from tokenry import get_tokenizer",
            *(IMPORTS[step] for step in order.split()),
            "from google.protobuf import descriptor_pool, internal",
            "from google.protobuf.internal import api_implementation",
            "try: descriptor_pool.Default().FindFileByName('tokenry.proto')",
            "except KeyError: print(api_implementation.Type(), tok.encode('the cat'))",
        ]
    )
    printed = run_python(
        code, files / "albert", PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION=implementation
    )
    reference = sentencepiece.SentencePieceProcessor(model_file=str(files / "albert/spiece.model"))
    assert printed == f"{implementation} {[2, *reference.encode('the cat'), 3]}"


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_words_end_at_their_space_where_the_model_says_so(model_type, tmp_path):
    with (tmp_path / "suffix.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(tiny.SENTENCES * 5),
            model_writer=file,
            model_type=model_type,
            vocab_size=150,
            hard_vocab_limit=False,
            treat_whitespace_as_suffix=True,
            minloglevel=2,
        )
    tok = get_tokenizer(tmp_path / "suffix.model")
    for text in [*tiny.SENTENCES, "  the  cat ", "a"]:
        encoding = tok.annotate(text)
        words = [""] * (encoding.word_ids[-1] + 1)
        for word, (start, end) in zip(encoding.word_ids, encoding.offsets, strict=True):
            words[word] += text[start:end]
        assert words == text.split()
