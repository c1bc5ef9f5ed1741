"""What the kernel does in one step equals what the core makes of each text's ids."""

import random

import pytest
from bpe_backend.helpers import SCALE, load, write_json
from bpe_backend.random_pipelines import RandomPipeline

from tokenry import LengthError, get_tokenizer

MODELS = ["wordpiece", "unigram", "bpe", "bytes"]
POST_PROCESSOR = {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["<unk>", 0]}


def cases(model, folder, count):
    """Yield a random pipeline with a post-processor, on the kernel and on `tokenizers`."""
    for seed in range(SCALE * count):
        case = RandomPipeline(seed, model)
        path = write_json(folder, case.content | {"post_processor": POST_PROCESSOR})
        ours = load(path, "native", backend=model.replace("bytes", "bpe"))
        yield case, ours, get_tokenizer(path, backend="hf")


def inputs(tok, *sides, **options):
    try:
        return {key: array.tolist() for key, array in tok(*sides, **options).items()}
    except LengthError as error:
        return str(error)


@pytest.mark.parametrize("model", MODELS)
def test_a_padded_batch_is_the_same_however_it_is_cut_and_filled(model, tmp_path):
    rng = random.Random(model)
    for case, ours, reference in cases(model, tmp_path, 6):
        for _ in range(8):
            # The longer texts run far past `max_length`, so the kernel stops early.
            texts = [" ".join(case.texts(rng.choice([0, 1, 2, 80]))) for _ in range(6)]
            sides = rng.choice([[texts], [texts[:3], texts[3:]]])
            multiple = rng.choice([1, 1, 4])
            options = {
                "padding": rng.choice([True, "max_length"]),
                "truncation": rng.choice([True, True, True, False, "only_first", "only_second"]),
                "max_length": multiple * rng.randrange(1, 40),
                "pad_to_multiple_of": multiple,
                "padding_side": rng.choice(["left", "right"]),
                "truncation_side": rng.choice(["left", "right"]),
                "add_special_tokens": rng.random() < 0.8,
                "parse_special": True,
                "pad_id": rng.choice([0, 2]),
                "return_token_type_ids": True,
                "return_special_tokens_mask": True,
                "return_tensors": "np",
            }
            assert inputs(ours, *sides, **options) == inputs(reference, *sides, **options)


@pytest.mark.parametrize("model", MODELS)
def test_a_text_that_threads_share_has_the_ids_of_the_whole(model, tmp_path):
    for case, ours, reference in cases(model, tmp_path, 3):
        text = " ".join(case.texts(2500))
        batch = ours.encode_batch([text], threads=2, parse_special=True)
        assert batch.tolist() == [reference.encode(text, parse_special=True)]


def test_truncation_reads_no_further_than_it_must(tmp_path):
    content = RandomPipeline(0, "wordpiece").content | {
        "normalizer": None,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
    }
    engine = load(write_json(tmp_path, content), "native", backend="wordpiece")._codec.plain_engine

    def first_ids(text):
        cutting, padding = ("longest_first", 8, False), (0, None, 1, False)
        return engine.encode_padded([[text]], [("A", 0)], cutting, padding, ["input_ids"], 1)

    # The kernel refuses a surrogate as soon as it reads one.
    assert first_ids("ab " * 1000 + "\ud800") == first_ids("ab " * 8)
    with pytest.raises(UnicodeEncodeError):
        first_ids("ab \ud800")
