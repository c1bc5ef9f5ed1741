"""The rank files that we know by content, with what their makers keep in code beside them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from tokenry.plugin import SourceFile
from tokenry_bpe._patterns import CL100K, LLAMA3, O200K, QWEN, R50K


class Known(NamedTuple):
    """What a rank file does not say about itself."""

    pattern: str
    specials: Mapping[str, int]
    roles: Mapping[str, str]


def recognise(file: SourceFile) -> Known | None:
    """Return what belongs to this file, whatever its line ends."""
    describe = _BY_SHA256.get(file.sha256)
    if describe is None:
        clean = file.data.replace(b"\r\n", b"\n").rstrip(b"\n") + b"\n"
        describe = _BY_SHA256.get(SourceFile(file.name, clean).sha256)
    return describe() if describe else None


def _numbered(first_id: int, *groups: str) -> dict[str, int]:
    return {f"<|{name}|>": at for at, name in enumerate(" ".join(groups).split(), first_id)}


def _reserved(kind: str, start: int, stop: int) -> str:
    return " ".join(f"{kind}reserved_special_token_{number}" for number in range(start, stop))


_END = {"eos_token": "<|endoftext|>"}
_LLAMA_ENDS = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}


def _r50k() -> Known:
    return Known(R50K, _numbered(50256, "endoftext"), _END)


def _cl100k() -> Known:
    specials = _numbered(100257, "endoftext fim_prefix fim_middle fim_suffix")
    return Known(CL100K, specials | _numbered(100276, "endofprompt"), _END)


def _o200k() -> Known:
    return Known(O200K, _numbered(199999, "endoftext") | _numbered(200018, "endofprompt"), _END)


def _qwen() -> Known:
    extras = (f"extra_{number}" for number in range(205))
    return Known(QWEN, _numbered(151643, "endoftext im_start im_end", *extras), _END)


def _llama3() -> Known:
    specials = _numbered(
        128000,
        "begin_of_text end_of_text",
        _reserved("", 0, 2),
        "finetune_right_pad_id step_id start_header_id end_header_id",
        "eom_id eot_id python_tag image",
        _reserved("", 2, 246),
    )
    return Known(LLAMA3, specials, _LLAMA_ENDS | {"pad_token": "<|finetune_right_pad_id|>"})


def _llama4() -> Known:
    specials = _numbered(
        200000,
        "begin_of_text end_of_text fim_prefix fim_middle fim_suffix",
        "header_start header_end eom eot step",
        _reserved("text_post_train_", 0, 6),
        "python_start python_end finetune_right_pad",
        _reserved("text_post_train_", 8, 69),
        "image_start image_end",
        _reserved("vision_", 0, 2),
        "tile_x_separator tile_y_separator",
        _reserved("vision_", 2, 6),
        "image vision_reserved_special_token_6 patch",
        _reserved("vision_", 7, 1048),
        _reserved("reasoning_", 0, 8),
        "reasoning_thinking_start reasoning_thinking_end",
        _reserved("", 0, 904),
    )
    return Known(O200K, specials, _LLAMA_ENDS | {"pad_token": "<|finetune_right_pad|>"})


_BY_SHA256: dict[str, Callable[[], Known]] = {
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": _r50k,
    # p50k_base, which only adds runs of spaces.
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": _r50k,
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": _cl100k,
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": _o200k,
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": _qwen,
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": _llama3,
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": _llama4,
}
