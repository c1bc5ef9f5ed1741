"""Any GGUF file gives a tokenizer that works, or an error about the file."""

import struct
from collections.abc import Iterator

from common import atheris, run

with atheris.instrument_imports(include=["tokenry", "tokenry_pretrained", "tokenry_gguf"]):
    from tokenry import PluginError, TokenryError, from_files
    from tokenry_gguf import _contents  # noqa: F401
    from tokenry_pretrained._pipeline import character_map, pieces  # noqa: F401

TOKENS = ["<unk>", "<s>", "</s>", "▁", "a", "b", "ab", "▁a"]


def target(data: bytes) -> None:
    try:
        tok = from_files({"model.gguf": b"GGUF" + data})
        tok.decode(tok.encode("ab a<s>é\u0301", parse_special=True))
    except PluginError:
        raise  # which is what the core makes of any exception that is not ours
    except TokenryError:
        pass


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value.encode())) + value.encode()


def array(kind: int, items: list[bytes]) -> bytes:
    return struct.pack("<IIQ", 9, kind, len(items)) + b"".join(items)


def seeds() -> Iterator[bytes]:
    string, flag = struct.pack("<I", 8), struct.pack("<I?", 7, True)
    numbers = [struct.pack("<f", -score // 2) for score in range(len(TOKENS))]
    # One rule, which maps "a" to "b".
    units = {0: 0, 97: 97 | 0x100 | 96 << 10, 1: 1 << 31}
    trie = b"".join(struct.pack("<I", units.get(at, 0)) for at in range(256))
    character_map = [bytes([byte]) for byte in struct.pack("<I", len(trie)) + trie + b"b\0"]
    models = {
        "gpt2": {"pre": string + text("qwen2"), "merges": array(8, [text("a b")])},
        "llama": {"scores": array(6, numbers), "add_eos_token": flag},
        "bert": {
            f"{role}_token_id": struct.pack("<II", 4, 1) for role in ("bos", "seperator", "unknown")
        },
        "t5": {"precompiled_charsmap": array(0, character_map), "remove_extra_whitespaces": flag},
    }
    for model, entries in models.items():
        entries |= {"model": string + text(model), "tokens": array(8, list(map(text, TOKENS)))}
        entries["token_type"] = array(
            5, [struct.pack("<i", kind) for kind in (2, 3, 4, 1, 1, 1, 1, 1)]
        )
        body = b"".join(text(f"tokenizer.ggml.{key}") + value for key, value in entries.items())
        yield struct.pack("<IQQ", 3, 0, len(entries)) + body


if __name__ == "__main__":
    run(target, seeds())
