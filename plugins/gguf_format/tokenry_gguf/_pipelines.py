"""llama.cpp's four tokenizers, each as the pipeline of a `tokenizer.json` that gives its ids."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from tokenry.plugin import bytes_to_name
from tokenry_gguf import _models
from tokenry_gguf._metadata import Metadata
from tokenry_gguf._pre_tokenizers import GPT2, PRE_RULES, PreRules
from tokenry_gguf._steps import (
    ESCAPE_SPACES,
    PREPEND_SPACE,
    RESTORE_SPACES,
    Step,
    byte_level,
    metaspace,
    replace,
    replace_text,
    split,
)
from tokenry_gguf._vocabulary import BYTE, CONTROL, UNKNOWN, USER_DEFINED, GgufVocabulary
from tokenry_pretrained import character_map_steps, ranked_by_score

_TEXT_BYTES = bytes([*range(0xC0), *range(0xC2, 0xF5)])
_DROP_FIRST_SPACE = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
# What follows the first character when another one is decomposed: marks, and parts of Hangul.
_TAILS = r"[\p{M}\x{1161}-\x{1175}\x{11a8}-\x{11c2}]"
_IN_WORD = r"[^\s\p{P}!-/:-@\[-`{-~▁]"


class PipelineParts(NamedTuple):
    """A pipeline's steps, and its model."""

    normalizers: list[Step]
    pre_tokenizers: list[Step]
    decoders: list[Step]
    model: dict[str, Any]


def listed_merges(metadata: Metadata, vocabulary: GgufVocabulary, rules: PreRules) -> PipelineParts:
    """The model `gpt2`: BPE by a list of merges."""
    merges = _models.pairs(metadata.take_strings(".merges"))
    tables = {"vocab": vocabulary.ids, "merges": merges}
    if not rules.byte_level:
        return _over_characters(metadata, vocabulary, rules, tables)
    if rules.patterns == (GPT2,):
        pre_tokenizers = [byte_level(use_regex=True)]
    else:
        pre_tokenizers = [*map(split, rules.patterns), byte_level()]
    # llama.cpp drops a byte without a token after merging, so its neighbours never join.
    if missing := [name for name in bytes_to_name(_TEXT_BYTES) if name not in vocabulary.ids]:
        pre_tokenizers.append(split(f"[{_members(missing)}]"))
    model = {"type": "BPE", "ignore_merges": rules.whole_words, **tables}
    return PipelineParts(list(rules.normalizers), pre_tokenizers, [byte_level()], model)


def _over_characters(
    metadata: Metadata, vocabulary: GgufVocabulary, rules: PreRules, tables: dict[str, Any]
) -> PipelineParts:
    """The same, for the few models that merge characters and not bytes."""
    scheme = _prepend_scheme(metadata)
    if scheme == "always":
        rules = PRE_RULES["mmbert"]
    pre_tokenizers = list(map(split, rules.patterns))
    if scheme == "first":
        pre_tokenizers.insert(0, metaspace("first", split=False))
    if "<0x00>" not in vocabulary.ids and not rules.unknown:
        # As with bytes, a character that is dropped still parts its neighbours.
        characters = (name for name in vocabulary.ids if len(name) == 1)
        pre_tokenizers.append(split(f"[^{_members(characters)}]"))
    prefixed = scheme == "first" or PREPEND_SPACE in rules.normalizers
    unknown = vocabulary.role_name("unk") if rules.unknown else None
    model = {"type": "BPE", "byte_fallback": True, "unk_token": unknown, **tables}
    return PipelineParts(list(rules.normalizers), pre_tokenizers, _piece_decoders(prefixed), model)


def _members(characters: Iterable[str]) -> str:
    """Write the inside of a regex's set."""
    return "".join(rf"\x{{{ord(char):x}}}" if char.isascii() else char for char in characters)


def scored_merges(metadata: Metadata, vocabulary: GgufVocabulary) -> PipelineParts:
    """The model `llama`: SentencePiece's BPE, in which the token with the best score forms."""
    prefixed = metadata.get(".add_space_prefix", True)
    if prefixed and _prepend_scheme(metadata) == "first":
        normalizers, pre_tokenizers = [], [metaspace("first", split=False)]
    else:
        normalizers, pre_tokenizers = [PREPEND_SPACE] * prefixed + [ESCAPE_SPACES], []

    tokens = zip(vocabulary.names, vocabulary.types, vocabulary.scores(), strict=True)
    scores = {
        name: score
        for name, kind, score in tokens
        if kind not in (UNKNOWN, CONTROL, BYTE)
        # By the time that it is merged, the text has lost its added tokens, and then its spaces.
        and (kind != USER_DEFINED or "▁" in name)
        and " " not in name
    }
    try:
        tables = {"vocab": vocabulary.ids, "ranked": ranked_by_score(scores)}
    except ValueError as error:
        raise metadata.file.invalid(str(error)) from None
    unknown = vocabulary.role_name("unk")
    model = {"type": "BPE", "byte_fallback": True, "unk_token": unknown, **tables}
    return PipelineParts(normalizers, pre_tokenizers, _piece_decoders(prefixed), model)


def _prepend_scheme(metadata: Metadata) -> str:
    scheme = metadata.get(".metaspace.prepend_scheme", "")
    if scheme not in ("", "never", "first", "always"):
        raise metadata.file.invalid(f"it has the unknown prepend_scheme {scheme!r:.80}")
    return scheme


def _piece_decoders(prefixed: bool) -> list[Step]:
    steps = [RESTORE_SPACES, {"type": "ByteFallback"}, {"type": "Fuse"}]
    return [*steps, _DROP_FIRST_SPACE] if prefixed else steps


def word_pieces(metadata: Metadata, vocabulary: GgufVocabulary) -> PipelineParts:
    """The model `bert`, whose tokens must have been given BERT's own names."""
    lowercase = metadata.get(".normalizer.lowercase", True)
    # BERT's normalizer drops these as controls, where llama.cpp takes them for spaces.
    normalizers = [replace_text(control, " ") for control in "\v\f\x85"]
    if metadata.get(".normalizer.strip_accents", lowercase):
        # llama.cpp keeps only the first character of each decomposition. So the tails that the
        # text itself has are shielded by a NUL, which BERT's normalizer removes.
        normalizers += [
            replace(rf"(?={_TAILS})(?<=[\s\S])", "\0"),
            {"type": "NFD"},
            replace(rf"(?={_TAILS})(?<=[^\x00]){_TAILS}", ""),
        ]
        # The builds that know these keys drop every mark.
        if ".normalizer.lowercase" in metadata or ".normalizer.strip_accents" in metadata:
            normalizers.append(replace(r"\p{M}", ""))
    normalizers.append(
        {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": False,
            "lowercase": lowercase,
        }
    )
    # In the file "▁" opens a word, and llama.cpp takes one inside a word of the text for that.
    normalizers.append(replace(f"(?=▁)(?<={_IN_WORD})▁(?={_IN_WORD})", " "))
    model = {
        "type": "WordPiece",
        "unk_token": vocabulary.role_name("unk"),
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 2**30,
        "vocab": vocabulary.ids,
    }
    decoder = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    return PipelineParts(normalizers, [{"type": "BertPreTokenizer"}], [decoder], model)


def unigram(metadata: Metadata, vocabulary: GgufVocabulary) -> PipelineParts:
    """The model `t5`: SentencePiece's Unigram, with its character map."""
    normalizers: list[Step] = [{"type": "NFC"}] if metadata.get(".normalizer.nfc", False) else []
    if charsmap := metadata.get(".precompiled_charsmap", b""):
        try:
            normalizers += character_map_steps(charsmap)
        except ValueError as error:
            raise metadata.file.invalid(str(error)) from None

    trims = metadata.get(".remove_extra_whitespaces", False)
    prefixed = trims or metadata.get(".add_space_prefix", False)
    spacing, pre_tokenizers = _spacing(vocabulary, trims, prefixed)

    stated = zip(vocabulary.types, vocabulary.scores(), strict=True)
    scores = [0.0 if kind == USER_DEFINED else score for kind, score in stated]
    vocab = _models.scored(vocabulary.names, scores)
    model = {"type": "Unigram", "unk_id": vocabulary.role_ids.get("unk"), "vocab": vocab}
    decoders = [RESTORE_SPACES, {"type": "Fuse"}, *[_DROP_FIRST_SPACE] * prefixed]
    return PipelineParts(normalizers + spacing, pre_tokenizers, decoders, model)


def _spacing(
    vocabulary: GgufVocabulary, trims: bool, prefixed: bool
) -> tuple[list[Step], list[Step]]:
    """Return the normalizers and pre-tokenizers that turn spaces into "▁" for Unigram."""
    # Cutting before each word changes nothing, unless a token reaches across the cut.
    by_words = "▁" in vocabulary.ids and all(name.rfind("▁") < 1 for name in vocabulary.names)
    open_with_space = {"type": "Prepend", "prepend": " "}
    if trims and by_words:
        # The usual case, in steps that need no regex. A word with a "▁" of its own gets a second.
        words = {
            "type": "Split",
            "pattern": {"String": " "},
            "behavior": "Removed",
            "invert": False,
        }
        return [open_with_space, replace_text(" ▁", " ▁▁")], [words, metaspace("always", True)]
    if trims:
        normalizers = [open_with_space, replace(" {2,}", " "), replace(r" (?![\s\S])", "")]
    elif prefixed:
        # A text of only spaces gets no prefix.
        normalizers = [PREPEND_SPACE, replace(r"(?=▁)(?<![\s\S])▁(?= +(?![\s\S]))", "")]
    else:
        normalizers = []
    return normalizers, [metaspace("never", split=by_words)]
