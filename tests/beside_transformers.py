"""What the tests of the adapter for transformers share."""

from transformers import AutoTokenizer

from tokenry import (
    get_tokenizer,
)
from tokenry_adapters import as_transformers

TEXTS = ["the cat sat on the mat, " * 2, "a", "Zürich's café [SEP] </s>", ""]


CHAT = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello there"},
    {"role": "user", "content": "Who are you?"},
    {"role": "assistant", "content": "A model."},
]


def load_both(folder, **options):
    ours = as_transformers(get_tokenizer(folder, **options))
    return ours, AutoTokenizer.from_pretrained(folder, **options)


def plain(inputs):
    return [(key, it.tolist() if hasattr(it, "tolist") else it) for key, it in inputs.items()]
