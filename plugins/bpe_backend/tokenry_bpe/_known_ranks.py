"""The rank files that we know by content, with what their makers keep in code beside them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from tokenry.plugin import SourceFile
from tokenry_bpe._patterns import CL100K, LLAMA3, O200K, QWEN, R50K
from tokenry_pretrained import encoding_of


class Known(NamedTuple):
    """What a rank file does not say about itself."""

    pattern: str
    specials: Mapping[str, int]
    roles: Mapping[str, str]
    nfc: bool = False


def recognise(file: SourceFile) -> Known | None:
    """Return what belongs to this file, whatever its line ends."""
    describe = (
        _BY_SHA256.get(file.sha256)
        or _BY_ENCODING.get(encoding_of(file) or "")
        or _BY_SHA256.get(file.with_plain_lines().sha256)
    )
    return describe() if describe else None


def _numbered(first_id: int, *groups: str) -> dict[str, int]:
    names = " ".join(groups).split()
    return {f"<|{name}|>": token_id for token_id, name in enumerate(names, first_id)}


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
    return Known(QWEN, _numbered(151643, "endoftext im_start im_end", *extras), _END, nfc=True)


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


def _kimi() -> Known:
    from tokenry_pretrained import KIMI_PATTERN

    # Its special tokens differ from model to model, and each folder's config lists them.
    return Known(KIMI_PATTERN, {}, {})


def _whisper() -> Known:
    """The multilingual models up to large-v2. Later ones have one more language."""
    specials = _numbered(
        50257,
        "endoftext startoftranscript",
        "en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no",
        "th ur hr bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw",
        "gl mr pa si km sn yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl",
        "mg as tt haw ln ha ba jw su",
        "translate transcribe startoflm startofprev nospeech notimestamps",
        *(f"{step * 0.02:.2f}" for step in range(1501)),
    )
    return Known(R50K, specials, _END)


# The catalogue of names pins OpenAI's files. p50k_base only adds runs of spaces to r50k_base.
_BY_ENCODING = {
    "r50k_base": _r50k,
    "p50k_base": _r50k,
    "cl100k_base": _cl100k,
    "o200k_base": _o200k,
}
_BY_SHA256: dict[str, Callable[[], Known]] = {
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": _qwen,
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": _llama3,
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": _llama4,
    "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103": _kimi,
    "b34b360dbb493e781e479794586d661700670d65564001f23024971d1f2fa126": _whisper,
}
