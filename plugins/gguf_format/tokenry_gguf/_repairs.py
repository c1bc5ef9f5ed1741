"""The repairs that Ollama makes to a GGUF file's tokenizer as it loads the file.

Ollama published many models with keys that llama.cpp reads wrongly or not at all, and mends them
in memory (`llama/compat/` in its repository). The ids that it runs are those of the mended file.

Most such files give themselves away by their architecture, keys or tensors, and are repaired
wherever they lie. A file that llama.cpp's own converter could have written is repaired only in
Ollama's store.
"""

from __future__ import annotations

import base64
import binascii
import re
from collections.abc import Callable

from tokenry.plugin import SourceFile
from tokenry_gguf._metadata import Metadata
from tokenry_gguf._vocabulary import BYTE, NORMAL

_BLOB_NAME = re.compile("sha256-[0-9a-f]{64}")
_BYTE_TOKEN = re.compile(b"<0x..>")
_VISION_TENSORS = ("v.", "mm.")

_LLAMA3_END_OF_TEXT, _LLAMA3_START_OF_HEADER, _LLAMA3_END_OF_TURN = 128001, 128006, 128009


def is_in_ollamas_store(file: SourceFile) -> bool:
    """Say whether a file is one of Ollama's blobs, which are named by their digest."""
    return _BLOB_NAME.fullmatch(file.name) is not None


def repair(metadata: Metadata) -> None:
    """Change the metadata as Ollama does for its architecture."""
    architecture = metadata.get("general.architecture", "")
    if architecture in _REPAIRS:
        _REPAIRS[architecture](metadata)


def _fill_in_pre(metadata: Metadata, name: str, *, is_ollamas: bool = False) -> None:
    """Name the pre-tokenizer of a file that names none.

    Ollama's converter wrote "default" for one that it did not know. In any other file that is a
    choice, which llama.cpp obeys.
    """
    stated = metadata.get(".pre", "")
    is_ollamas = is_ollamas or is_in_ollamas_store(metadata.file)
    if not stated or (stated == "default" and is_ollamas):
        metadata.set(".pre", name)


def _keep_first_tokens(metadata: Metadata, count: int) -> None:
    """Drop the tokens for images and sound, for which the text model has no embeddings."""
    metadata.set(".tokens", metadata.get(".tokens", list[bytes]())[:count])


def _has_vision_tensors(metadata: Metadata) -> bool:
    """llama.cpp's converter keeps these in a file of their own."""
    return any(name.startswith(_VISION_TENSORS) for name in metadata.tensor_rows)


def _bert(metadata: Metadata) -> None:
    """Snowflake's Arctic Embed 2 holds its character map in base64, a letter to a string."""
    if metadata.type_of(".precompiled_charsmap") is not list:
        return
    letters = metadata.take_strings(".precompiled_charsmap")
    try:
        metadata.set(".precompiled_charsmap", base64.b64decode(b"".join(letters), validate=True))
    except binascii.Error:
        raise metadata.file.invalid("its character map is text, but not base64") from None


def _gemma3(metadata: Metadata) -> None:
    rows = metadata.tensor_rows
    is_embedding_model = "dense.0.weight" in rows
    if "token_embd.weight" in rows and not is_embedding_model:
        # In a file from llama.cpp's converter the two counts are equal, and nothing changes.
        _keep_first_tokens(metadata, rows["token_embd.weight"])


def _gemma3n(metadata: Metadata) -> None:
    rows = metadata.tensor_rows
    text_tokens = rows.get("per_layer_token_embd.weight")
    if text_tokens is None or rows.get("token_embd.weight", text_tokens) == text_tokens:
        return
    metadata.set(".model", "llama")
    _keep_first_tokens(metadata, text_tokens)
    tokens = metadata.get(".tokens", list[bytes]())
    types = list(metadata.for_each_token(".token_type", len(tokens), NORMAL))
    for token_id, token in enumerate(tokens):
        if _BYTE_TOKEN.fullmatch(token):
            types[token_id] = BYTE
        elif token.startswith(b"<unused"):
            types[token_id] = NORMAL
    metadata.set(".token_type", tuple(types))


def _gemma4(metadata: Metadata) -> None:
    if metadata.get(".model", "") == "llama":
        metadata.set(".model", "gemma4")


def _glm4_flash(metadata: Metadata) -> None:
    metadata.set(".pre", "glm4")
    # After the end of a text, the list names the end of a turn and the end of a message.
    end_ids = [
        token_id for token_id in metadata.get(".eos_token_ids", tuple[int, ...]()) if token_id >= 0
    ]
    for key, token_id in zip((".eot_token_id", ".eom_token_id"), end_ids[1:], strict=False):
        if key not in metadata:
            metadata.set(key, token_id)


def _glm_ocr(metadata: Metadata) -> None:
    metadata.set(".pre", "chatglm-bpe")


def _gpt_oss(metadata: Metadata) -> None:
    metadata.set(".pre", "gpt-4o")


def _lfm2(metadata: Metadata) -> None:
    rows = metadata.tensor_rows
    if "output_norm.weight" in rows and "token_embd_norm.weight" not in rows:
        metadata.set(".pre", "lfm2")
    else:
        _fill_in_pre(metadata, "lfm2")


def _llama3(metadata: Metadata) -> None:
    if not _is_llama3(metadata):
        return
    lacked_pre = metadata.get(".pre", "") in ("", "default")
    _fill_in_pre(metadata, "llama-bpe")

    # Ollama makes every Llama 3 stop at the end of a turn. A base model's own file is right to
    # end its texts with <|end_of_text|>.
    ends_texts = metadata.get(".eos_token_id", -1) == _LLAMA3_END_OF_TEXT
    if is_in_ollamas_store(metadata.file) and (lacked_pre or ends_texts):
        for key in (".eos_token_id", ".eot_token_id"):
            if metadata.get(key, _LLAMA3_END_OF_TEXT) == _LLAMA3_END_OF_TEXT:
                metadata.set(key, _LLAMA3_END_OF_TURN)


def _is_llama3(metadata: Metadata) -> bool:
    tokens = metadata.get(".tokens", list[bytes]())
    if len(tokens) <= _LLAMA3_END_OF_TURN or tokens[_LLAMA3_END_OF_TURN] != b"<|eot_id|>":
        return False
    template = metadata.get("tokenizer.chat_template", "")
    return (
        tokens[_LLAMA3_START_OF_HEADER] == b"<|start_header_id|>"
        or "<|start_header_id|>" in template
        or "<|eot_id|>" in template
    )


def _mistral3(metadata: Metadata) -> None:
    ollamas_keys = ("scaling.beta_fast", "scaling.mscale_all_dim", "scaling_beta")
    has_ollamas_keys = any(f"mistral3.rope.{key}" in metadata for key in ollamas_keys)
    _fill_in_pre(metadata, "tekken", is_ollamas=has_ollamas_keys or _has_vision_tensors(metadata))


# `_container.py` lists the architectures whose repairs need to see the tensors' names and shapes.
_REPAIRS: dict[str, Callable[[Metadata], None]] = {
    "bert": _bert,
    "gemma3": _gemma3,
    "gemma3n": _gemma3n,
    "gemma4": _gemma4,
    "glm4moelite": _glm4_flash,
    "glmocr": _glm_ocr,
    "gptoss": _gpt_oss,
    "lfm2": _lfm2,
    "llama": _llama3,
    "mistral3": _mistral3,
}
