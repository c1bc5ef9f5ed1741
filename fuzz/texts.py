"""Any text and added tokens: the kernel, with and without AVX2, equals the Python engine."""

import tempfile
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from common import run

from tokenry import AddedToken, OptionError
from tokenry_bpe import _patterns

from bpe_backend import helpers  # isort: skip
from bpe_backend.random_pipelines import RandomPipeline  # isort: skip

# Each byte of the input picks one of these, which reaches far more cases than raw UTF-8 would.
ITEMS = [item for kind in helpers.KINDS for item in (kind if len(kind) < 16 else kind[::2])][:256]
SPLITS = [
    helpers.byte_level(add_prefix_space=True),
    helpers.sequence({"type": "Digits", "individual_digits": True}, helpers.byte_level()),
    helpers.sequence(helpers.byte_level(), {"type": "Punctuation", "behavior": "Contiguous"}),
    *map(helpers.splitting, [_patterns.LLAMA3, _patterns.O200K, _patterns.TEKKEN]),
    helpers.splitting(r"\p{N}{1,3}", _patterns.DEEPSEEK),
]


def tokenizers_in(folder: Path) -> list[list[Any]]:
    ranks = helpers.write_ranks(folder, helpers.trained_ranks())
    found = [[helpers.load(ranks, name, pattern=_patterns.CL100K) for name in helpers.ENGINES]]
    for number, split in enumerate(SPLITS):
        model = helpers.trained_model(ignore_merges=number % 3 == 0)
        normalizer = {"type": "NFC"} if number % 2 else None
        content = helpers.pipeline(model, pre_tokenizer=split, normalizer=normalizer)
        path = helpers.write_json(folder, content)
        found.append([helpers.load(path, name) for name in helpers.ENGINES])
    for seed in range(8):
        for model in ("wordpiece", "unigram", "bpe"):
            path = helpers.write_json(folder, RandomPipeline(seed, model).content)
            found.append([helpers.load(path, name, model) for name in helpers.ENGINES])
    return found


def outcome(tokenizer: Any, added: list[AddedToken], text: str) -> object:
    if added:
        with catch_warnings(action="ignore"):
            tokenizer = tokenizer.with_tokens(added)
    ids = tokenizer.encode(text, parse_special=True)
    spans = tokenizer.annotate(text, parse_special=True)
    try:
        plain = tokenizer.encode_batch([text, text[1:]], parse_special=False).tolist()
    except OptionError as error:  # A special token of one byte has no other spelling.
        plain = str(error)
    return ids, plain, spans.ids, spans.offsets, spans.word_ids, tokenizer.decode(ids[1:])


def target(data: bytes) -> None:
    if len(data) < 6:
        return
    text = "".join(ITEMS[byte % len(ITEMS)] for byte in data[6:])
    text = data[6:].decode(errors="ignore") if data[1] % 8 == 1 else text
    spans = [(data[2], data[3]), (data[4], data[5])] if data[1] % 8 == 0 else []
    added = [
        AddedToken(content, *(bool(flags >> bit & 1) for bit in range(5)))
        for place, flags in spans
        if (content := text[place % 16 :][: 1 + place // 16])
    ]
    python, *native = (outcome(tok, added, text) for tok in TOKENIZERS[data[0] % len(TOKENIZERS)])
    assert native == [python, python], ascii((text, added))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        TOKENIZERS = tokenizers_in(Path(scratch))
    run(target, [bytes([n, n, 17, n, 40, 9, *range(n, 256, 3 + n)]) for n in range(16)])
