"""Reading and editing a SentencePiece proto, without protobuf's global pool.

That pool takes one `sentencepiece_model.proto` a process, and other libraries bring theirs. So
the few fields needed are declared in a pool of our own. The others pass through unchanged.
"""

from __future__ import annotations

from collections.abc import Set
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from tokenry.plugin import MAX_TOKEN_BYTES, SourceFile

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
UNIGRAM, BPE, WORD, CHARACTER = range(1, 5)

# Each rule's pieces that a model opens with, and those that take their place.
RENUMBERINGS = {
    "fairseq_ids": ("<unk> <s> </s>", "<s> <pad> </s> <unk>"),
    "seamless_ids": ("<unk> <s> </s>", "<pad> <unk> <s> </s>"),
    "camembert_ids": ("<unk>", "<s>NOTUSED <pad> </s>NOTUSED <unk> <unk>NOTUSED"),
    "pegasus_ids": (
        "<pad> </s>",
        "<pad> </s> <mask_1> <mask_2> " + " ".join(f"<unk_{number}>" for number in range(2, 103)),
    ),
}

# Each message's fields: name, number, type and default.
_MESSAGES: dict[str, list[tuple[str, int, str, str | None]]] = {
    "Piece": [("piece", 1, "bytes", None), ("score", 2, "float", None), ("type", 3, "int32", "1")],
    "Normalizer": [
        ("name", 1, "bytes", None),
        ("precompiled_charsmap", 2, "bytes", None),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
    "Trainer": [
        ("model_type", 3, "int32", "1"),
        ("vocab_size", 4, "int32", "8000"),
        ("max_sentencepiece_length", 20, "int32", "16"),
        ("split_by_unicode_script", 21, "bool", "true"),
        ("split_by_whitespace", 22, "bool", "true"),
        ("split_by_number", 23, "bool", "true"),
        ("treat_whitespace_as_suffix", 24, "bool", "false"),
        ("split_digits", 25, "bool", "false"),
        ("allow_whitespace_only_pieces", 26, "bool", "false"),
        ("byte_fallback", 35, "bool", "false"),
        ("unk_id", 40, "int32", "0"),
        ("bos_id", 41, "int32", "1"),
        ("eos_id", 42, "int32", "2"),
        ("pad_id", 43, "int32", "-1"),
        ("unk_piece", 45, "bytes", "<unk>"),
        ("bos_piece", 46, "bytes", "<s>"),
        ("eos_piece", 47, "bytes", "</s>"),
        ("pad_piece", 48, "bytes", "<pad>"),
    ],
    "Model": [
        ("pieces", 1, "Piece", None),
        ("trainer", 2, "Trainer", None),
        ("normalizer", 3, "Normalizer", None),
        ("self_test", 4, "bytes", None),
        ("denormalizer", 5, "Normalizer", None),
    ],
}


def _model_class() -> Any:
    fields = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="tokenry.proto", package="tokenry")
    for name, declared in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for field, number, kind, default in declared:
            described.field.add(
                name=field,
                number=number,
                label=fields.LABEL_REPEATED if field == "pieces" else fields.LABEL_OPTIONAL,
                type=getattr(
                    fields, "TYPE_MESSAGE" if kind in _MESSAGES else f"TYPE_{kind.upper()}"
                ),
                type_name=f".tokenry.{kind}" if kind in _MESSAGES else None,
                default_value=default,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("tokenry.Model"))


Model = _model_class()


def read(file: SourceFile) -> Any:
    """Parse and check a model."""
    try:
        proto = Model.FromString(file.data)
    except message.DecodeError:
        raise file.invalid("it is a truncated or damaged SentencePiece model") from None
    # These follow the pieces, so a file cut between two pieces parses but lacks them.
    if not (proto.HasField("trainer") and proto.HasField("normalizer")):
        raise file.invalid("it is truncated: the SentencePiece model's settings are missing")
    # The samples would no longer match once the model is edited.
    proto.ClearField("self_test")
    return proto


def names(proto: Any, file: SourceFile) -> list[str]:
    """Return the pieces' names, in order of id."""
    pieces = [piece.piece for piece in proto.pieces]
    if max(map(len, pieces)) > MAX_TOKEN_BYTES:
        raise file.invalid(f"a token is longer than the limit of {MAX_TOKEN_BYTES} bytes")
    try:
        return [piece.decode() for piece in pieces]
    except UnicodeDecodeError:
        raise file.invalid("a piece is not UTF-8") from None


def edit_pieces(proto: Any, rules: Set[str], file: SourceFile) -> None:
    """Do to the pieces what a family's rules say."""
    for rule in sorted(rules & RENUMBERINGS.keys()):
        _renumber(proto, rule, file)
    if "comma_after_digit" in rules:
        _split_comma_after_digit(proto)


def _renumber(proto: Any, rule: str, file: SourceFile) -> None:
    """Put a family's special tokens in place of the first pieces, which shifts all other ids."""
    old, new = (names.encode().split() for names in RENUMBERINGS[rule])
    if [piece.piece for piece in proto.pieces[: len(old)]] != old:
        opening = ", ".join(RENUMBERINGS[rule][0].split())
        raise file.invalid(f"it contradicts its family, whose models open with {opening}")
    # A model trained with a <pad> of its own has it among its first pieces. It makes way.
    for piece in proto.pieces[len(old) : 256]:
        if piece.piece in new:
            piece.piece, piece.type = piece.piece + b"NOTUSED", UNUSED
    for _ in range(len(new) - len(old)):
        proto.pieces.insert(0, proto.pieces[0])
    for piece, name in zip(proto.pieces, new, strict=False):
        piece.piece, piece.type = name, UNKNOWN if name == b"<unk>" else CONTROL


def _split_comma_after_digit(proto: Any) -> None:
    """Make pieces like "1," too costly to choose, so that the comma stands alone as in ALBERT."""
    for piece in proto.pieces:
        if piece.piece.endswith(b",") and piece.piece.decode(errors="replace")[-2:-1].isdigit():
            piece.score -= 100
