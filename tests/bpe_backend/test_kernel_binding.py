"""What the kernel hands to Python: lazy offsets, shared ints, and word of an ignored token."""

import gc
import weakref

import pyarrow
import pytest
import tokenizers
from bpe_backend.helpers import byte_model, load, pipeline, random_texts, write_json

FLAGS = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
ADDED = [
    {"id": 256, "content": "<a>", "special": True, **FLAGS},
    {"id": 257, "content": "<b>", "special": True, **FLAGS},
    {"id": 258, "content": "word", "special": True, **FLAGS, "single_word": True},
]


@pytest.fixture
def kernel(tmp_path):
    path = write_json(tmp_path, pipeline(byte_model(), added_tokens=ADDED))
    return load(path, "native")._codec.plain_engine


CALLS = {
    "encode": lambda engine, text: engine.encode(text),
    "long": lambda engine, text: engine.encode("a " * 70_000 + text),
    "wrapped": lambda engine, text: engine.encode_wrapped((1,), (), text),
    "count": lambda engine, text: engine.count(text),
    "spans": lambda engine, text: engine.encode_spans(text),
    "batch": lambda engine, text: engine.encode_batch(["a", text], (), (), 2),
    "column": lambda engine, text: engine.count_column(pyarrow.array([text]), (), (), 2),
    "padded": lambda engine, text: engine.encode_padded(
        [[text]], [("A", 0)], None, (0, None, 1, False), ["input_ids"], 1
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_first_ignored_token_is_reported_once(kernel, call):
    seen = []
    engine = kernel.ignoring(frozenset([257, 258]), seen.append)
    call(engine, "<a> <b swordfish")
    assert seen == []
    call(engine, "<a><b> word")
    call(engine, "word")
    assert seen == [257]


def test_a_report_does_not_keep_its_owner_alive(kernel):
    class Owner:
        def __init__(self):
            self.engine = kernel.ignoring(frozenset([256]), self.report)

        def report(self, token_id):
            raise AssertionError(token_id)

    owner = weakref.ref(Owner())
    gc.collect()
    assert owner() is None


def test_lazy_offsets_read_as_a_list_does(kernel):
    offsets, expected = kernel.encode_spans("aé<a>").offsets, [(0, 1), (1, 2), (1, 2), (2, 5)]
    assert offsets == expected == list(offsets)
    assert offsets != expected[1:]
    assert [offsets[index] for index in range(-4, 4)] == expected * 2
    for part in (slice(1, 3), slice(None, None, -2), slice(9, None), slice(-9, -1)):
        assert offsets[part] == expected[part]
    for index in (4, -5):
        with pytest.raises(IndexError):
            offsets[index]


def test_ids_and_offsets_beyond_the_shared_ints_are_right(tmp_path):
    model = byte_model()
    model["vocab"] |= {"a": 2**18 - 1, "b": 2**18}
    tok = load(write_json(tmp_path, pipeline(model)), "native")
    assert tok.encode("abab") == [2**18 - 1, 2**18] * 2
    assert tok.annotate("c" * (2**18 + 1)).offsets[-2:] == [(2**18 - 1, 2**18), (2**18, 2**18 + 1)]


@pytest.mark.parametrize("add_prefix_space", [True, False])
def test_the_kernel_trims_offsets_as_python_does(add_prefix_space, tmp_path):
    content = pipeline()
    reference = tokenizers.Tokenizer.from_file(str(write_json(tmp_path, content)))
    reference.add_tokens([tokenizers.AddedToken("<x>", lstrip=True, rstrip=True), " Ġ"])
    reference.pre_tokenizer.add_prefix_space = add_prefix_space
    reference.post_processor = tokenizers.processors.ByteLevel(add_prefix_space, True)
    reference.save(str(tmp_path / "tokenizer.json"))
    native, plain = (load(tmp_path / "tokenizer.json", engine) for engine in ("native", "python"))
    assert native.annotate("b the").offsets[-1] == reference.encode("b the").offsets[-1] == (2, 5)
    for text in random_texts(100, extra=["<x>", " Ġ", " "]):
        assert native.annotate(text).offsets == plain.annotate(text).offsets, ascii(text)
