"""A file's tokens: their names and types, which are found in text, and which have roles."""

from __future__ import annotations

import math
from collections import Counter
from itertools import compress

from tokenry.plugin import AddedToken
from tokenry_gguf._metadata import Metadata, as_text

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)

# Converters often give these the wrong type, so llama.cpp knows them by name.
_ENDINGS = (
    "</s> <eos> <EOT> _<EOT> [EOT] [EOS] <turn|> <end_of_turn> <end_of_utterance> <|end|> <|eot|> "
    "<|eot_id|> <|eom_id|> <|im_end|> <|endoftext|> <|end_of_text|> <|return|> <|call|> <|calls|> "
    "<|flush|> <|tool_response> <｜end▁of▁sentence｜> [e~[ <|ifm|im_end|>"
)
# It knows the markers for filling in the middle too, but only where the file names none.
_MARKERS = {
    "fim_pre": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> "
    "<|code_prefix|> <|prefix|>",
    "fim_suf": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> "
    "<|code_suffix|> <|suffix|>",
    "fim_mid": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> "
    "<|code_middle|> <|middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|>",
}
_OLDER_KEYS = {"fim_pre": "prefix", "fim_suf": "suffix", "fim_mid": "middle"}
_HARMONY = "<|start|> <|channel|> <|message|> <|constrain|>"

# Each role's key in the file, where "seperator" is spelt so.
_ROLE_KEYS = {
    "bos": "bos",
    "eos": "eos",
    "unk": "unknown",
    "sep": "seperator",
    "pad": "padding",
    "cls": "cls",
    "mask": "mask",
    "eot": "eot",
    "eom": "eom",
}
_DEFAULT_ROLES = {
    "llama": {"unk": 0, "bos": 1, "eos": 2},
    "bert": {"pad": 0, "unk": 100, "bos": 101, "sep": 102, "mask": 103},
    "t5": {"pad": 0, "eos": 1, "unk": 2},
}
_JINA_PRES = ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert")
_JINA_ARCHITECTURES = ("nomic-bert-moe", "jina-bert-v3")


class GgufVocabulary:
    """Lists in order of id, and `ids` by name. `role_ids` has keys such as `"bos"`."""

    def __init__(self, metadata: Metadata, model: str) -> None:
        self._metadata = metadata
        self.names = list(map(as_text, metadata.take_strings(".tokens")))
        self.ids = self._number_tokens()
        self.types = list(metadata.for_each_token(".token_type", len(self.names), NORMAL))
        for name in self._control_names():
            if name in self.ids:
                self.types[self.ids[name]] = CONTROL
        self.role_ids = self._role_ids(_DEFAULT_ROLES.get(model, {}))
        if model == "bert":
            self._adapt_to_bert()

    def _adapt_to_bert(self) -> None:
        """Undo GGUF's spelling, in which "▁un" and "able" stand for BERT's "un" and "##able"."""
        for token_id, name in enumerate(self.names):
            if name.startswith("▁") and len(name) > 1:
                self.names[token_id], self.types[token_id] = name[1:], NORMAL
            elif self.types[token_id] == NORMAL and not _looks_like_marker(name):
                self.names[token_id] = f"##{name}"
        self.ids = self._number_tokens()
        # Newer files call BERT's opening token BOS.
        if "bos" in self.role_ids and (
            ".bos_token_id" in self._metadata or "cls" not in self.role_ids
        ):
            self.role_ids["cls"] = self.role_ids["bos"]
        self.role_ids.pop("bos", None)

    def _number_tokens(self) -> dict[str, int]:
        names, file = self.names, self._metadata.file
        if not names:
            raise file.invalid("its vocabulary is empty")
        if "" in names:
            names[:] = (name or f"[EMPTY_{token_id}]" for token_id, name in enumerate(names))
        ids = dict(zip(names, range(len(names)), strict=True))
        if len(ids) < len(names):
            [(name, _)] = Counter(names).most_common(1)
            raise file.invalid(f"it has the duplicate token {name!r:.80}")
        return ids

    def _control_names(self) -> list[str]:
        names = f"{_ENDINGS} {_HARMONY}".split()
        if "<|tool_response>" in self.ids:
            names.remove("</s>")  # In Gemma 4 it is a tag of HTML.
        for role, markers in _MARKERS.items():
            keys = (role, _OLDER_KEYS.get(role, role))
            if not any(f".{key}_token_id" in self._metadata for key in keys):
                names += markers.split()
        return names

    def _role_ids(self, defaults: dict[str, int]) -> dict[str, int]:
        role_ids: dict[str, int] = {}
        for role, key in _ROLE_KEYS.items():
            # Some converters write -1 for "none". llama.cpp then goes by its default.
            for token_id in (self._metadata.get(f".{key}_token_id", -1), defaults.get(role, -1)):
                if 0 <= token_id < len(self.names):
                    role_ids.setdefault(role, token_id)
        return role_ids

    def scores(self) -> tuple[float, ...]:
        """Return each token's score."""
        scores = self._metadata.for_each_token(".scores", len(self.names), 0.0)
        if not all(map(math.isfinite, scores)):
            raise self._metadata.file.invalid("a token's score is not a finite number")
        return scores

    def role_name(self, role: str) -> str | None:
        """Return the name of the token that has a role such as `"bos"`."""
        return self.names[self.role_ids[role]] if role in self.role_ids else None

    def roles(self) -> dict[str, str]:
        """Return the tokens of roles, less any that is ordinary text.

        A role makes its token special. Files do give roles to tokens such as "!", for want of a
        better one, and making that special would change the ids of everyday text.
        """
        return {
            f"{role}_token": self.names[token_id]
            for role, token_id in self.role_ids.items()
            if self.types[token_id] != NORMAL or _looks_like_marker(self.names[token_id])
        }

    def added_tokens(self) -> dict[AddedToken, int]:
        """Return the tokens that are found in text before the rest is encoded."""
        left_stripping, strips_right = self._stripping()
        added = {}
        is_added = map({UNKNOWN, CONTROL, USER_DEFINED}.__contains__, self.types)
        for token_id in compress(range(len(self.types)), is_added):
            name = self.names[token_id]
            token = AddedToken(
                name,
                lstrip=name == left_stripping,
                rstrip=strips_right and name not in ("<unk>", "<s>", "<|endoftext|>"),
                normalized=False,
                special=self.types[token_id] != USER_DEFINED,
            )
            added[token] = token_id
        return added

    def _stripping(self) -> tuple[str | None, bool]:
        """Return the token that takes the spaces before it, and whether tokens take those after.

        GGUF has no such flags, so llama.cpp goes by what the model is called.
        """
        get = self._metadata.get
        name = get("general.name", "").lower()
        if get(".pre", "") in _JINA_PRES or get("general.architecture", "") in _JINA_ARCHITECTURES:
            return "<mask>", False
        if "phi-3" in name or "phi3" in name:
            return None, True
        return "[MASK]" if "modern-bert" in name else None, False


def _looks_like_marker(name: str) -> bool:
    return len(name) > 2 and name[0] + name[-1] in ("<>", "[]")
