"""Picks the file to read where a folder or repository has several."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

_PART = re.compile(r"-(\d{5})-of-\d{5}(?=\.gguf$)")
# Such as Q4_K_M, UD-IQ2_XXS, i1-Q4_0_4_8, BF16 and MXFP4_MOE, with the mark before it.
_PRECISION = re.compile(
    r"(^|[-_.])((ud|i1)-)?([it]?q\d|b?fp?(8|16|32)|(mx|nv)fp\d)"
    r"(_(\d|[kslm]|x+[sl]|nl|moe))*(?=[-_.])"
)
# An importance matrix guides quantising. Models that were made with one may say so in their name.
_IMATRIX = re.compile(r"(^|[-_.])imatrix(?=[-_.])")
# The small models that draft tokens for speculative decoding.
_DRAFT = re.compile(r"(^|[-_.])(mtp|eagle3|dflash|dspark)(?=[-_.])")


def choose(names: Sequence[str]) -> str | None:
    """Return one file of a model that comes at several precisions, or None for several models."""
    # A repository may hold nothing but side files, and a whole model may have "MTP" in its name.
    models = [name for name in names if not _lacks_tokenizer(name)] or names
    models = [name for name in models if not _DRAFT.match(_base(name))] or models
    models = [name for name in models if not _DRAFT.search(_base(name))] or models
    if len({_model_name(name) for name in models}) > 1:
        return None
    # "model-Q4_0-imatrix.gguf" may be a matrix or a model, so any other name is the safer choice.
    return min(models, key=lambda name: (_part_number(name), "imatrix" in _base(name), name))


def _lacks_tokenizer(name: str) -> bool:
    """Say whether a file is a projector for images or an importance matrix."""
    base = _base(name)
    if _IMATRIX.search(base):
        return base.startswith("imatrix") or not _PRECISION.search(base)
    return "mmproj" in base


def _base(name: str) -> str:
    return PurePosixPath(name).name.lower()


def _model_name(name: str) -> str:
    model_name = _base(name)
    for detail in (_PART, _PRECISION, _IMATRIX):
        model_name = detail.sub("", model_name)
    return model_name


def _part_number(name: str) -> int:
    part = _PART.search(_base(name))
    return int(part[1]) if part else 1
