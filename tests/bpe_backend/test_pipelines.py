"""Every step and model gives what `tokenizers` gives, in any combination."""

import pytest
import tokenizers
from bpe_backend.helpers import (
    SCALE,
    assert_like_tokenizers,
    decoded_by,
    load,
    pipeline,
    write_json,
)
from bpe_backend.random_pipelines import BYTE_TOKENS, RandomPipeline, character_map, reference_for

from tokenry import (
    DeclinedError,
    EngineError,
    InvalidFileError,
    OptionError,
    UnsupportedFeatureError,
    get_tokenizer,
)

AS_IN_TOKENIZERS = {"add_special_tokens": False, "parse_special": True}


def may_lag(content):
    """Say whether the offsets of `tokenizers` may miss their text. The `hf` backend mends them."""
    return "Precompiled" in str(content["normalizer"]) or "merges" in content["model"]


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except (OptionError, UnsupportedFeatureError) as error:
        return type(error)


def as_plain_text(tok, text):
    found = tok.annotate(text, parse_special=False)
    return tok.encode(text, parse_special=False), found.ids, found.offsets, found.word_ids


def streamed(tok, ids):
    stream = tok.decode_stream()
    return [*map(stream.step, ids), stream.flush()]


@pytest.mark.parametrize("model", ["wordpiece", "unigram", "bpe", "bytes"])
def test_random_pipelines_match_tokenizers(model, engine, tmp_path):
    for seed in range(SCALE * (8 if engine == "python" else 20)):
        case = RandomPipeline(seed, model)
        path, reference = write_json(tmp_path, case.content), reference_for(case.content)
        ours = load(path, engine, backend=model.replace("bytes", "bpe"))
        # `hf` is `tokenizers` with the departures that docs/migrating.md lists.
        wrapped, texts = get_tokenizer(path, backend="hf"), case.texts(20)
        if model == "bytes" and ours.unk_id is None:
            # It can spell any text, so unlike `hf` it gives its unknown token no role.
            wrapped = load(path, "python")
        mended = get_tokenizer(path, backend="hf")
        if str(character_map("custom")) in str(case.content["normalizer"]):
            # `hf` mends offsets only around the control characters that real maps remove.
            mended = wrapped = load(path, "python", backend=ours.backend)
        assert ours.fingerprint == wrapped.fingerprint
        assert ours.get_vocab() == wrapped.get_vocab()
        rows = ours.encode_batch(texts, **AS_IN_TOKENIZERS).tolist()
        for text, ids in zip(texts, rows, strict=True):
            expected = reference.encode(text, add_special_tokens=False)
            found = ours.annotate(text, **AS_IN_TOKENIZERS)
            assert ids == ours.encode(text, **AS_IN_TOKENIZERS) == expected.ids, (seed, text)
            assert (found.ids, found.word_ids) == (ids, expected.word_ids), (seed, text)
            if found.offsets != expected.offsets:
                assert may_lag(case.content), (seed, text)
                assert found.offsets == mended.annotate(text, **AS_IN_TOKENIZERS).offsets
            assert outcome(as_plain_text, ours, text) == outcome(as_plain_text, wrapped, text)
            assert ours.decode(ids) == wrapped.decode(ids), (seed, ids)
            assert outcome(streamed, ours, ids[:9]) == outcome(streamed, wrapped, ids[:9])

        names = {token_id: ours.id_to_token(token_id) for token_id in range(ours.vocab_size)}
        added = {token["id"] for token in case.content["added_tokens"]}
        ordinary = [it for it in names if it not in added and "<0x" not in names[it]]
        for count in (1, 1, 2, 2, 3, 9):
            ids = case.rng.choices(ordinary, k=count)
            assert ours.decode(ids) == decoded_by(reference, ids), (seed, ids)
            assert ours.token_bytes(ids[0]) == wrapped.token_bytes(ids[0]), (seed, ids)


def unigram(vocab, unk_id=0, **changes):
    model = {"type": "Unigram", "unk_id": unk_id, "vocab": [["<unk>", 0], *vocab]}
    return pipeline(model, pre_tokenizer=None, decoder=None) | changes


def characters(*tokens, merges=(), **changes):
    vocab = {name: token_id for token_id, name in enumerate(["<unk>", *tokens])}
    model = {"type": "BPE", "unk_token": "<unk>", "vocab": vocab, "merges": list(merges)}
    return pipeline(model | changes, pre_tokenizer=None, decoder=None)


def test_unigram_breaks_ties_by_the_last_bit_as_tokenizers_reads_it(engine, tmp_path):
    # A pair scores the rounded sum of its halves, so the reading of the digits decides.
    scores = {chr(0x4E00 + at): -(at + 1) / 7.3 for at in range(30)}
    pairs = {a + b: scores[a] + scores[b] for a in scores for b in scores}
    path = write_json(tmp_path, unigram(list((scores | pairs).items())))
    ours = load(path, engine, "unigram")
    assert_like_tokenizers(ours, path, [*pairs, "".join(pairs)])
    assert {ours.count(pair) for pair in pairs} == {1, 2}


def test_of_two_added_tokens_that_normalise_alike_the_lower_id_wins(engine, tmp_path):
    flags = dict.fromkeys(("lstrip", "rstrip", "single_word", "special"), False)
    added = [
        {"id": token_id, "content": content, "normalized": True, **flags}
        for token_id, content in ((2, "ﬁn"), (3, "fin"))
    ]
    content = unigram([["a", -1]], normalizer={"type": "NFKC"}, added_tokens=added)
    path = write_json(tmp_path, content)
    # `tokenizers` has no answer: it takes either, by the order of a hash table.
    answers = {tuple(reference_for(content).encode("finaﬁn").ids) for _ in range(60)}
    assert answers == {(2, 1, 2), (3, 1, 3)}
    assert load(path, engine, "unigram").encode("finaﬁn") == [2, 1, 2]
    assert get_tokenizer(path, backend="hf").encode("finaﬁn") == [2, 1, 2]


def test_byte_tokens_overtake_an_unknown_token_as_in_tokenizers(engine, tmp_path):
    content = characters("a", *BYTE_TOKENS[:0xE0], byte_fallback=True, fuse_unk=True)
    ours = load(write_json(tmp_path, content), engine)
    for text in ("a中é中a", "中é", "é中中aé"):
        assert ours.encode(text) == reference_for(content).encode(text).ids
    assert ours.annotate("中é").offsets == [(1, 2), (1, 2), (0, 1)]


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_a_word_end_is_a_space_in_the_middle_of_a_text(backend, tmp_path):
    content = characters("a</w>", "b") | {"decoder": {"type": "BPEDecoder", "suffix": "</w>"}}
    tok = get_tokenizer(write_json(tmp_path, content), backend=backend)
    assert tok.token_bytes(1) + tok.token_bytes(2) == reference_for(content).decode([1, 2]).encode()


def test_a_character_without_any_token_is_an_error_on_unigram(engine, tmp_path):
    ours = load(write_json(tmp_path, unigram([["a", -1]], unk_id=None)), engine, "unigram")
    assert ours.encode("aa") == [1, 1]
    with pytest.raises(EngineError, match="unk"):
        ours.encode("ab")


def test_an_insertion_comes_from_the_character_before_it(engine, tmp_path):
    step = {"type": "Replace", "pattern": {"Regex": r"(?=\p{M})(?<=[\s\S])"}, "content": "|"}
    path = write_json(tmp_path, unigram([["a", -1], ["|", -1]], normalizer=step))
    assert_like_tokenizers(load(path, engine, "unigram"), path, ["\u0301a\u0301\u0301a", "aa"])


def test_files_without_a_type_or_in_another_order_find_their_backend(engine, tmp_path):
    for backend in ("wordpiece", "unigram", "bpe"):
        case = RandomPipeline(1, backend)
        model = {key: value for key, value in case.content["model"].items() if key != "type"}
        for keys in (list(model), sorted(model, key="vocab".__ne__)):
            path = write_json(tmp_path, case.content | {"model": {key: model[key] for key in keys}})
            reference = tokenizers.Tokenizer.from_file(str(path))
            ours = load(path, engine, backend)
            for text in case.texts(5):
                expected = reference.encode(text, add_special_tokens=False).ids
                assert ours.encode(text, **AS_IN_TOKENIZERS) == expected


def decoders(*steps):
    return {"decoder": {"type": "Sequence", "decoders": list(steps)}}


FUSE = {"type": "Fuse"}
STRIP = {"type": "Strip", "content": " ", "start": 2, "stop": 0}
REPLACE = {"type": "Replace", "pattern": {"String": "a"}, "content": "b"}
DECLINED = {
    "dropout": characters("a", dropout=2),
    "byte fallback together": characters("a", byte_fallback=True, end_of_word_suffix="</w>"),
    "unknown token": characters("a", unk_token="?"),
    "without the subword prefix": characters(
        "a", "bc", "ac", merges=[["a", "bc"]], continuing_subword_prefix="#"
    ),
    "fuse_unk": characters("a", fuse_unk="yes"),
    "FixedLength": characters("a") | {"pre_tokenizer": {"type": "FixedLength", "length": 2}},
    "empty": characters("a") | {"normalizer": {"type": "Precompiled", "precompiled_charsmap": ""}},
    "damaged": characters("a") | {"normalizer": {"type": "Precompiled"}},
    "something in it": characters("a") | {"normalizer": REPLACE | {"pattern": {"String": ""}}},
    "empty string": characters("a") | {"normalizer": REPLACE | {"pattern": {"Regex": "a*"}}},
    "more than one": characters("a") | decoders(FUSE, STRIP),
    "across tokens": characters("a") | decoders(FUSE, REPLACE),
    "by a regex": characters("a") | decoders(REPLACE | {"pattern": {"Regex": "a+"}}),
}


@pytest.mark.parametrize("reason", DECLINED)
def test_what_we_cannot_reproduce_is_declined_with_its_reason(reason, engine, tmp_path):
    with pytest.raises(DeclinedError, match=reason):
        load(write_json(tmp_path, DECLINED[reason]), engine)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (unigram([["a", "high"]]), "score of the token 'a'"),
        (unigram([["a", -1]], unk_id=2), "unk_id 2"),
    ],
)
def test_a_faulty_unigram_model_is_explained(content, cause, engine, tmp_path):
    with pytest.raises(InvalidFileError, match=cause):
        load(write_json(tmp_path, content), engine, "unigram")


def test_a_character_map_that_points_outside_itself_is_an_error(engine, tmp_path):
    step = dict(character_map("custom"))
    step["precompiled_charsmap"] = step["precompiled_charsmap"][:1372]
    path = write_json(tmp_path, unigram([["a", -1]], normalizer=step))
    with pytest.raises((EngineError, DeclinedError), match="character map"):
        load(path, engine, "unigram").encode("b©")


@pytest.mark.parametrize("backend", ["wordpiece", "unigram", "bpe"])
def test_a_very_long_run_is_encoded(backend, engine, tmp_path):
    # A quadratic step would take minutes.
    size = 20_000 if engine == "python" else 1_000_000
    vocab = {"<unk>": 0, "a": 1, "aa": 2}
    options = {"continuing_subword_prefix": "", "max_input_chars_per_word": size}
    model = {
        "wordpiece": {"type": "WordPiece", "unk_token": "<unk>", "vocab": vocab, **options},
        "unigram": unigram([["a", -1], ["aa", -1]])["model"],
        "bpe": characters("a", "aa", merges=["a a"])["model"],
    }[backend]
    content = unigram([], model=model, normalizer=character_map("nmt_nfkc"))
    ours = load(write_json(tmp_path, content), engine, backend)
    assert ours.encode("ａ" * size) == [2] * (size // 2)
    assert set(ours.encode("\u0301\u200d" * size)) == {0}
