"""Post-processors that name a language or a task, which the config or the caller chooses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from tokenry import OptionError


class Prompt(NamedTuple):
    """A post-processor in a family's notation, and the key that chose each of its chosen tokens."""

    single: str
    pair: str
    chosen: Mapping[str, str]


class Codes(NamedTuple):
    """A model's languages, in order of id, and the one that it assumes."""

    names: str = ""
    default: str | None = None


class Translation(NamedTuple):
    """A translation model's post-processors, in which `lang` stands for a language's token."""

    source: str
    target: str
    # The codes for each value of `codes_key`.
    codes: Mapping[str | None, Codes]
    spelling: str = "{}"
    codes_key: str | None = None
    source_key: str = "src_lang"
    # What a target is in without `tgt_lang`.
    without_target: Literal["source", "nothing", "error"] = "source"
    # Both post-processors under `legacy_behaviour`.
    legacy: str | None = None

    def _codes(self, choices: Mapping[str, Any]) -> Codes:
        which = choices[self.codes_key] if self.codes_key else None
        if which not in self.codes:
            raise OptionError(
                f"{self.codes_key} cannot be {which!r:.80}. Choose one of {list(self.codes)}."
            )
        return self.codes[which]

    def _token(self, code: str) -> str:
        """Spell a code as its token, unless it is given as that."""
        before, after = self.spelling.split("{}")
        return before + code.removeprefix(before).removesuffix(after) + after

    def tokens(self, choices: Mapping[str, Any]) -> list[str]:
        """Return the tokens of the family's own languages."""
        return [self._token(code) for code in self._codes(choices).names.split()]

    def prompt(self, choices: Mapping[str, Any], target: bool = False) -> Prompt:
        """Return the post-processor for a source text or for a target."""
        key = self.source_key
        code = choices[key] or self._codes(choices).default
        if target and (choices["tgt_lang"] or self.without_target != "source"):
            key, code = "tgt_lang", choices["tgt_lang"]
        if target and code is None and self.without_target == "error":
            raise OptionError("A target needs its language. Load the tokenizer with tgt_lang=.")

        words = self.target if target else self.source
        if self.legacy and choices["legacy_behaviour"]:
            words = self.legacy
        token = self._token(code) if code else ""
        # The token has to be one word of the notation, and not a text's.
        if token in ("A", "B") or " " in token or not token.isprintable():
            raise no_such_language(token, key)
        pair = words.replace("A", "A B")
        return Prompt(
            words.replace("lang", token), pair.replace("lang", token), {token: key} if code else {}
        )


class Speech(NamedTuple):
    """Whisper's post-processor: a language, a task and whether there are timestamps."""

    # The code of each language's name.
    names: Mapping[str, str]

    def tokens(self, choices: Mapping[str, Any]) -> list[str]:
        """Return no tokens: Whisper's files list them all."""
        return []

    def prompt(self, choices: Mapping[str, Any], target: bool = False) -> Prompt:
        """Return the post-processor, which is the same for a target."""
        chosen = {}
        if choices["language"] is not None:
            language = choices["language"].lower()
            code = self.names.get(language, language)
            if code not in self.names.values():
                raise OptionError(
                    f"language cannot be {choices['language']!r:.80}. Give one of Whisper's, "
                    "by its name or its code, as in 'french' or 'fr'."
                )
            chosen[f"<|{code}|>"] = "language"
        if (task := choices["task"]) is not None:
            if task not in ("transcribe", "translate"):
                raise OptionError(f"task is 'transcribe' or 'translate', not {task!r:.80}.")
            chosen[f"<|{task}|>"] = "task"
        words = ["<|startoftranscript|>", *chosen]
        if not choices["predict_timestamps"]:
            words.append("<|notimestamps|>")
        opening = " ".join(words)
        return Prompt(f"{opening} A eos", f"{opening} A B:1 eos:1", chosen)


def no_such_language(token: str, key: str) -> OptionError:
    """Return the error for a language that has no token."""
    return OptionError(
        f"{key}= cannot be honoured: this tokenizer has no language token {token!r:.80}. "
        "Pass one of its languages, which its special_tokens show."
    )
