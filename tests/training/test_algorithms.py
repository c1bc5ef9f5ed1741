"""Unigram, WordPiece and character BPE: against other libraries, and the kernel against Python."""

import json
import math
import random
import warnings

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor
from training.helpers import assert_travels, length, model_of, prose

from tokenry import OptionError, TokenryWarning, count_words, train
from tokenry_bpe._train import fresh

TEXTS = prose("Latin", "Cyrillic")
UNSEEN = prose("Latin", "Cyrillic", seed=1)[:10]
ALGORITHMS = ["char_bpe", "unigram", "wordpiece"]
MARKING_SPACES = ["char_bpe", "unigram"]


def reference(algorithm, size):
    """What `tokenizers` trains with the same splitting."""
    models, trainers = tokenizers.models, tokenizers.trainers
    options = {"vocab_size": size, "special_tokens": ["<unk>"], "show_progress": False}
    model, trainer = {
        "char_bpe": (models.BPE(unk_token="<unk>"), trainers.BpeTrainer),
        "unigram": (models.Unigram(), trainers.UnigramTrainer),
        "wordpiece": (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer),
    }[algorithm]
    library, steps = tokenizers.Tokenizer(model), tokenizers.pre_tokenizers
    is_bert = algorithm == "wordpiece"
    library.pre_tokenizer = steps.BertPreTokenizer() if is_bert else steps.Metaspace()
    library.train_from_iterator(TEXTS, trainer(**options))
    return library


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_unseen_text_is_as_short_as_with_the_vocabulary_of_tokenizers(algorithm):
    theirs = sum(len(encoding.ids) for encoding in reference(algorithm, 400).encode_batch(UNSEEN))
    assert length(train(TEXTS, 400, algorithm=algorithm), UNSEEN) <= 1.01 * theirs


def test_character_bpe_has_the_merges_of_tokenizers():
    expected = json.loads(reference("char_bpe", 400).to_str())["model"]
    ours = model_of(train(TEXTS, 400, algorithm="char_bpe"))
    assert (ours["merges"], ours["vocab"]) == (expected["merges"], expected["vocab"])


@pytest.mark.parametrize(
    ("algorithm", "trainer"),
    [*((name, None) for name in ALGORITHMS), ("wordpiece", "hf"), ("unigram", "sentencepiece")],
)
def test_threads_and_counting_in_parts_change_nothing(algorithm, trainer, tmp_path):
    options = {"algorithm": algorithm, "trainer": trainer}
    tok = train(iter(TEXTS), 300, special_tokens=["<pad>"], threads=1, **options)
    parts = [count_words(TEXTS[30:], **options), count_words(TEXTS[:30], **options)]
    again = train(parts, 300, special_tokens=["<pad>"], threads=3, **options)
    assert again.fingerprint == tok.fingerprint
    assert tok.vocab_size == 300 and "<pad>" in tok.special_tokens
    assert tok.unk_id in tok.encode("🦊") and tok.unk_id not in tok.encode(TEXTS[0])
    if trainer is None:
        assert_travels(tok, tmp_path, UNSEEN)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    texts=st.lists(st.text("aab #é漢🦊\t", min_size=1, max_size=40), min_size=1, max_size=20),
    algorithm=st.sampled_from(ALGORITHMS),
    size=st.integers(20, 60),
    coverage=st.sampled_from([1.0, 0.8]),
    longest=st.sampled_from([None, 3]),
    cut=st.sampled_from([7, 2**16]),
)
def test_the_kernel_learns_what_plain_python_learns(texts, algorithm, size, coverage, longest, cut):
    pytest.importorskip("tokenry_bpe._kernel")
    options = {"algorithm": algorithm, "character_coverage": coverage, "max_token_length": longest}
    models = []
    for engine in ("native", "python"):
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The tokenizer has", TokenryWarning)
            patch.setenv("TOKENRY_BPE_ENGINE", engine)
            patch.setattr(fresh, "MAX_WORD_BYTES", cut)
            models.append(model_of(train(texts, size, **options)))
    assert models[0] == models[1]


def test_unigrams_scores_are_log_probabilities():
    tok = train(TEXTS, 400, algorithm="unigram")
    scores, ids = [score for _, score in model_of(tok)["vocab"]], list(tok.encode_batch(TEXTS).ids)
    assert sum(map(math.exp, scores)) == pytest.approx(1, abs=0.01)
    assert math.exp(scores[1]) == pytest.approx(ids.count(1) / len(ids), rel=0.1)


@pytest.mark.parametrize("algorithm", MARKING_SPACES)
def test_with_byte_fallback_any_text_comes_back(algorithm, tmp_path):
    tok = train(TEXTS, 500, algorithm=algorithm, byte_fallback=True, character_coverage=0.9)
    texts = [" a\t🦊  b ", "<0x41>", "<unk>", "\0\r\n", *UNSEEN]
    rows = tok.encode_batch(texts, parse_special=False)
    assert tok.unk_id not in rows.ids and tok.decode_batch(rows) == texts
    assert_travels(tok, tmp_path, texts[:2] + UNSEEN)


@pytest.mark.parametrize("byte_fallback", [False, True])
@pytest.mark.parametrize("algorithm", MARKING_SPACES)
def test_sentencepiece_reads_the_result_as_a_model_file(algorithm, byte_fallback):
    options = {"algorithm": algorithm, "byte_fallback": byte_fallback, "special_tokens": ["<pad>"]}
    tok = train(TEXTS, 500, **options)
    model = tok.to_files(format="sentencepiece")["tokenizer.model"]
    texts = [" a\t🦊  b ", "<0x41>", *UNSEEN]
    assert tok.encode_batch(texts) == SentencePieceProcessor(model_proto=model).encode(texts)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_words_that_were_counted_for_bytes_are_refused(algorithm):
    for words in (count_words(TEXTS[:1]), {b"\xff": 1}):
        with pytest.raises(OptionError, match="counted for another kind"):
            train(words, 300, algorithm=algorithm)


def test_byte_fallback_alone_means_character_bpe():
    expected = train(TEXTS, 400, algorithm="char_bpe", byte_fallback=True).fingerprint
    counted = count_words(TEXTS, byte_fallback=True)
    assert train(counted, 400, byte_fallback=True).fingerprint == expected


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_character_coverage_leaves_the_rarest_characters_unknown(algorithm):
    tok = train([*TEXTS, "a龘a " * 9], 300, algorithm=algorithm, character_coverage=0.999)
    assert not [name for name in tok.get_vocab() if "龘" in name]
    assert tok.unk_id in tok.encode("龘") and tok.unk_id not in tok.encode(TEXTS[0])


@pytest.mark.parametrize("trainer", ["bpe", "sentencepiece"])
def test_a_tab_comes_back(trainer):
    texts = [text.replace(", ", "\t") for text in TEXTS]
    tok = train(texts, 300, algorithm="unigram", trainer=trainer)
    assert "\t" in texts[0] and tok.decode(tok.encode(texts[0])) == texts[0]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_text_without_spaces_is_learnt_on_any_number_of_threads(algorithm, monkeypatch):
    monkeypatch.setattr(fresh, "MAX_WORD_BYTES", 2**16)
    genome = "".join(random.Random(0).choices("ACGT", k=200_000))
    tok, again = (train([genome], 300, algorithm=algorithm, threads=count) for count in (1, 3))
    read = genome[5:1005]
    assert tok.fingerprint == again.fingerprint
    assert tok.decode(tok.encode(read)) == read and tok.count(read) < len(read) / 3


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_sizes_out_of_reach_are_explained(algorithm):
    with pytest.warns(TokenryWarning, match="not 500"):
        train(["a few words, a few"], 500, algorithm=algorithm)
    with pytest.raises(OptionError, match=r"alphabet.*character_coverage"):
        train(TEXTS, 20, algorithm=algorithm)
