"""The trainer `sentencepiece`: it puts new pieces into a SentencePiece model.

It finds the words as the model would, and another trainer learns from them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tokenry.plugin import (
    DeclinedError,
    OptionError,
    SourceFile,
    TokenRules,
    TrainingJob,
    require,
)
from tokenry_sentencepiece import _proto
from tokenry_sentencepiece._normalizing import Normalizer

_CONFIG = "tokenizer_config.json"
_ADDED = "added_tokens_decoder"
_ALGORITHMS = {_proto.UNIGRAM: ("unigram",), _proto.BPE: ("char_bpe", "bpe")}
# A NUL parts words, since the library loads no piece that has one.
_WORD, _PHRASE = re.compile("▁+[^▁\0]*|[^▁\0]+"), re.compile("[^\0]+")


class _Original:
    """The model whose ordinary pieces are to be replaced, and its config."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.config: dict[str, Any] = json.loads(files.get(_CONFIG, "{}"))
        self.name: str = self.config.get("tokenry", {}).get("file", "tokenizer.model")
        data = files.get(self.name, b"")
        if files and not data.startswith(b"\n"):
            raise DeclinedError("it needs a SentencePiece model")
        self.proto = _proto.read(SourceFile(self.name, data)) if files else _blank()

    def rules(self) -> TokenRules:
        spec = self.proto.trainer
        own = (piece for piece in self.proto.pieces if piece.type == _proto.USER_DEFINED)
        return TokenRules(
            max_length=spec.max_sentencepiece_length,
            split_by_script=spec.split_by_unicode_script,
            split_by_number=spec.split_by_number,
            split_by_whitespace=spec.split_by_whitespace,
            split_digits=spec.split_digits,
            allow_whitespace_only=spec.allow_whitespace_only_pieces,
            kept=tuple(piece.piece.decode() for piece in own),
        )

    def word_finder(self) -> Callable[[str], Iterable[bytes]]:
        require("sentencepiece", "0.2.3")
        import sentencepiece

        family_rules = Normalizer(
            "plain_quotes" in self.config.get("tokenry", {}).get("rules", ()),
            bool(self.config.get("strip_accents")),
            bool(self.config.get("do_lower_case")),
        )
        model = sentencepiece.SentencePieceProcessor(model_proto=self.proto.SerializeToString())
        rules = self.rules()
        word = _WORD if rules.split_by_whitespace else _PHRASE
        # No new piece may overlap one of the author's own.
        longest_first = sorted(rules.kept, key=len, reverse=True)
        kept = re.compile("|".join(map(re.escape, longest_first)) or "\0")

        def split(text: str) -> Iterable[bytes]:
            text = kept.sub("\0", model.normalize(family_rules.normalize(text)))
            return map(str.encode, word.findall(text))

        return split


def read_rules(files: Mapping[str, bytes]) -> TokenRules:
    """Return the rules that a model was trained with."""
    return _Original(files).rules()


def count_words(job: TrainingJob) -> dict[bytes, int]:
    """Count the words that `train` would."""
    return job.count_words(_open(job).word_finder())


def train(job: TrainingJob) -> dict[str, bytes]:
    """Put new pieces where the old began. The other tokens keep their order around them."""
    original = _open(job)
    model, config = original.proto, original.config
    old = list(model.pieces)
    added = {token["content"] for token in config.get(_ADDED, {}).values()}
    fixed = [piece for piece in old if piece.type != _proto.NORMAL or piece.piece.decode() in added]
    opening = next((at for at, piece in enumerate(old) if piece.type == _proto.NORMAL), len(old))
    before, after = fixed[:opening], fixed[opening:]
    if job.byte_fallback and not model.trainer.byte_fallback:
        before += [_piece(f"<0x{byte:02X}>", type=_proto.BYTE) for byte in range(256)]

    taken = added | {piece.piece.decode() for piece in before + after}
    specials = [name for name in dict.fromkeys(job.special_tokens) if name not in taken]
    # A family may put tokens before or after the model's.
    outside = job.old_size - len(old) if job.files else 0
    room = job.size - outside - len(before) - len(after) - len(specials)
    pieces = [*before, *_learn(job, original, room, taken.union(specials)), *after]

    _renumber(config, old, pieces)
    for token_id, name in enumerate(specials, outside + len(pieces)):
        config[_ADDED][str(token_id)] = {"content": name, "special": True}
    result = _proto.Model()
    result.CopyFrom(model)
    result.trainer.byte_fallback |= job.byte_fallback
    result.ClearField("pieces")
    result.pieces.extend(pieces)
    return {original.name: result.SerializeToString(), _CONFIG: json.dumps(config).encode()}


def _open(job: TrainingJob) -> _Original:
    if not job.files and job.algorithm != "unigram":
        raise DeclinedError("without like=, it trains only Unigram")
    original = _Original(job.files)
    names = _ALGORITHMS.get(original.proto.trainer.model_type)
    if names is None or original.proto.trainer.treat_whitespace_as_suffix:
        raise DeclinedError("its model is not Unigram or BPE with spaces in front of words")
    if job.algorithm not in (None, *names):
        raise OptionError(
            f"algorithm is {job.algorithm!r}, but like= is {names[-1]!r}. Give only one of them."
        )
    return original


def _learn(job: TrainingJob, original: _Original, room: int, taken: set[str]) -> list[Any]:
    """Return up to `room` ordinary pieces with their scores, none of which is taken."""
    model_type = original.proto.trainer.model_type
    taken = taken | {"<unk>"}  # which every new tokenizer has
    job.check_size(job.size - room + 1)
    files = job.hand_on(
        files={},
        algorithm=_ALGORITHMS[model_type][0],
        size=room + len(taken),
        special_tokens=sorted(taken),
        byte_fallback=False,
        rules=original.rules(),
        split=original.word_finder(),
    )
    vocab = json.loads(files["tokenizer.json"])["model"]["vocab"]
    if model_type == _proto.BPE:
        # SentencePiece merges into the piece with the highest score, and lists the letters last.
        names = sorted(vocab, key=lambda name: (len(name) == 1, vocab[name]))
        vocab = [(name, -rank) for rank, name in enumerate(names)]
    pieces = [_piece(name, score=score) for name, score in vocab if name not in taken]
    if not pieces:
        raise OptionError("There is no text to learn from, once the texts are normalised.")
    return pieces


def _renumber(config: dict[str, Any], old: list[Any], new: list[Any]) -> None:
    """Move each id in the config as far as its piece has moved, or else the model's end."""
    old_places = {piece.piece: at for at, piece in enumerate(old)}
    places = {piece.piece: at for at, piece in enumerate(new)}
    moved = {}
    for key, token in config.get(_ADDED, {}).items():
        name, token_id = token["content"].encode(), int(key)
        if name in places:
            moved[token_id] = token_id + places[name] - old_places[name]
        elif token_id >= len(old):
            moved[token_id] = token_id + len(new) - len(old)
    entries = config.get(_ADDED, {}).items()
    config[_ADDED] = {str(moved.get(int(key), key)): token for key, token in entries}
    post_processor = config.get("tokenry", {}).get("template", {})
    for slot in (*post_processor.get("single", ()), *post_processor.get("pair", ())):
        slot[0] = moved.get(slot[0], slot[0])


def _piece(name: str, **fields: Any) -> Any:
    return _proto.Model().pieces.add(piece=name.encode(), **fields)


def _blank() -> Any:
    """Return a Unigram model that only marks spaces, and has an unknown piece."""
    proto = _proto.Model()
    # The library loads no model without an ordinary piece.
    proto.pieces.extend([_piece("<unk>", type=_proto.UNKNOWN), _piece("▁")])
    proto.trainer.model_type = _proto.UNIGRAM
    proto.normalizer.remove_extra_whitespaces = False
    return proto
