"""Texts to learn from, and what the reference libraries make of them."""

import json
import os
import random
from functools import cache
from itertools import accumulate

import tokenizers

from tokenry import get_tokenizer

SEEDS = range(int(os.environ.get("TOKENRY_TRAINING_SEEDS", "6")))
LETTERS = {
    "Latin": "etaoinshrdlucmfwé",
    "Cyrillic": "оеаинтсрвлкмдпуя",
    "Han": "的一是不了人我在有他这中大来上国龘鱻",
    "Tamil": "கஙசடணதநபமயரலவழ்ாிு",
}
# As tiktoken 0.14 publishes it.
O200K = "|".join(
    [
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)


@cache
def prose(*scripts, documents=60, seed=0):
    """Documents whose words are as unevenly frequent as real ones. `seed` keeps the language."""
    language = random.Random(0)
    words = [
        "".join(language.choices(LETTERS[script], k=language.randint(1, 9)))
        for _ in range(400)
        for script in scripts or ["Latin"]
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    rng, gaps = random.Random(seed), [" "] * 9 + [", ", ".\n", " 42 ", "'s ", "  "]
    return [
        "".join(word + rng.choice(gaps) for word in rng.choices(words, cum_weights=weights, k=50))
        for _ in range(documents)
    ]


def model_of(tok):
    return json.loads(tok.to_files()["tokenizer.json"])["model"]


def reference_model(texts, vocab_size, pattern=O200K, **options):
    """What `tokenizers` trains."""
    splitters = tokenizers.pre_tokenizers
    reference = tokenizers.Tokenizer(tokenizers.models.BPE())
    reference.pre_tokenizer = splitters.Sequence(
        [
            splitters.Split(tokenizers.Regex(pattern), "isolated"),
            splitters.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size,
        initial_alphabet=splitters.ByteLevel.alphabet(),
        show_progress=False,
        **options,
    )
    reference.train_from_iterator(texts, trainer)
    return json.loads(reference.to_str())["model"]


def assert_travels(tok, folder, texts):
    """The saved folder gives the same ids here, in `tokenizers` and in transformers."""
    from transformers import AutoTokenizer

    tok.save(folder)
    ids = tok.encode_batch(texts, parse_special=True).tolist()
    assert get_tokenizer(folder).encode_batch(texts, parse_special=True) == ids
    library = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert [library.encode(text).ids for text in texts] == ids
    assert AutoTokenizer.from_pretrained(folder)(texts)["input_ids"] == ids


def length(tok, texts):
    return len(tok.encode_batch(texts).ids)
