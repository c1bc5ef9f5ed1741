"""The tokenizer that each algorithm starts from when there is no `like`.

Byte-level BPE has none here, since its trainer has to check the caller's pattern.
"""

from __future__ import annotations

import json
from typing import Any

# Spaces are marked as SentencePiece marks them. Nothing is normalised, so decoding gives the text.
_MARKING_SPACES = {
    "normalizer": {
        "type": "Sequence",
        "normalizers": [
            {"type": "Prepend", "prepend": "▁"},
            {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        ],
    },
    "pre_tokenizer": {
        "type": "Metaspace",
        "replacement": "▁",
        "prepend_scheme": "never",
        "split": True,
    },
    "decoder": {
        "type": "Sequence",
        "decoders": [
            {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
            {"type": "Fuse"},
            {"type": "Strip", "content": " ", "start": 1, "stop": 0},
        ],
    },
}
BLANKS: dict[str, dict[str, Any]] = {
    "char_bpe": {
        **_MARKING_SPACES,
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "fuse_unk": True,
            "byte_fallback": False,
            "vocab": {"<unk>": 0},
            "merges": [],
        },
    },
    "unigram": {
        **_MARKING_SPACES,
        "model": {"type": "Unigram", "unk_id": 0, "byte_fallback": False, "vocab": [["<unk>", 0]]},
    },
    "wordpiece": {
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": False},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {"[UNK]": 0},
        },
    },
}


def blank_files(algorithm: str) -> dict[str, bytes]:
    """Return the files of a tokenizer that has only its unknown token."""
    return {"tokenizer.json": json.dumps(BLANKS[algorithm]).encode()}
