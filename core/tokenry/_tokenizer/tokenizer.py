"""`Tokenizer`, with the methods that describe, change and save one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tokenry._backend.arguments import check_flags
from tokenry._backend.codec import TokenCodec
from tokenry._registry.registry import registry
from tokenry._tokenizer.chats import ChatMethods
from tokenry._tokenizer.coding import CodingMethods
from tokenry._tokenizer.inputs import InputMethods
from tokenry.errors import OptionError

if TYPE_CHECKING:
    from tokenry._contract.layout import Layout
    from tokenry._contract.protocols import AddedToken
    from tokenry._contract.settings import Settings
    from tokenry._features.explain import Explanation


class Tokenizer(CodingMethods, InputMethods, ChatMethods):
    """Turns text into ids and back. It comes from `get_tokenizer`.

    It never changes, so threads can share it. Each `with_` method returns a new one.
    """

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r} on {self.backend}, {self.vocab_size} ids>"

    def _repr_html_(self) -> str | None:
        html: str | None = registry().ask("tokenry_html", value=self)
        return html

    def __reduce__(self) -> tuple[Any, ...]:
        from tokenry._pickling import reduce

        return reduce(self)

    def supports(self, feature: str) -> bool:
        """Say whether a feature works here, such as `"offsets"`, `"chat"` or `"sampling"`.

        Raises:
            OptionError: There is no such feature.

        Examples:
            >>> get_tokenizer("bytes").supports("offsets")
            True
        """
        if feature == "chat":
            return registry().has_hook("tokenry_chat") and bool(self._chat.supported())
        features = {
            "offsets": self._codec.backend.has_offsets and registry().has_hook("tokenry_inputs"),
            "stream": self._codec.can_stream and registry().has_hook("tokenry_streams"),
            "sampling": self._codec.backend.can_sample,
            "padding": registry().has_hook("tokenry_inputs"),
            "chunks": registry().has_hook("tokenry_chunks"),
            "save": registry().has_hook("tokenry_layout"),
            **dict.fromkeys(("batch", "added_tokens", "pickle"), True),
        }
        if feature not in features:
            known = ", ".join(features)
            raise OptionError(f"There is no feature {feature!r}. Ask for chat, {known}.")
        return features[feature]

    def explain(self) -> Explanation:
        """Say which files and backend are in use, and where each setting came from.

        Examples:
            >>> get_tokenizer("bytes", pad_token="<pad>").explain().settings["pad_token"]
            ('<pad>', 'the caller')
        """
        from tokenry._features.explain import explain

        return explain(self._name, self._codec, self._files)

    def with_tokens(
        self, tokens: Iterable[str | AddedToken], *, special: bool = False
    ) -> Tokenizer:
        """Return a tokenizer with more tokens. One that cannot work is left out with a warning.

        Args:
            tokens: The tokens. One that the vocabulary has keeps its id.
            special: Whether `skip_special_tokens` and `parse_special` apply to them.

        Examples:
            >>> get_tokenizer("bytes").with_tokens(["<city>"]).encode("a<city>")
            [97, 256]
        """
        from tokenry._description.changes import with_tokens

        check_flags(special=special)
        return self._with(with_tokens(self.settings, self._codec.backend, tokens, special))

    def with_roles(self, **roles: str | AddedToken | None) -> Tokenizer:
        """Return a tokenizer with other tokens in roles, such as `eos_token`. None empties one.

        Raises:
            OptionError: There is no such role, or the token could never match.

        Examples:
            >>> get_tokenizer("bytes").with_roles(pad_token="<pad>").pad_id
            256
        """
        from tokenry._description.changes import with_roles

        return self._with(with_roles(self.settings, self._codec.backend, roles))

    def with_chat_template(self, template: str | Mapping[str, str] | None) -> Tokenizer:
        """Return a tokenizer with only this chat template, these by name, or none.

        Raises:
            ChatError: A text is neither a template nor the name of a present one.

        Examples:
            >>> get_tokenizer("bytes").with_chat_template("{{ messages }}").chat_template
            '{{ messages }}'
        """
        from tokenry._description.changes import with_chat_templates

        return self._with(with_chat_templates(self.settings, template))

    def with_sampling(
        self, *, dropout: float | None = None, alpha: float | None = None, seed: int | None = None
    ) -> Tokenizer:
        """Return a tokenizer that cuts each text in a random way, to regularise training.

        Args:
            dropout: For BPE, the probability of skipping a merge. By default it is the file's.
            alpha: For Unigram, the smoothing. The lower it is, the more the cuts vary.
            seed: Makes the series of results repeatable.

        Raises:
            OptionError: The argument does not suit the algorithm.
            UnsupportedFeatureError: The backend cannot sample.

        Examples:
            >>> get_tokenizer("cl100k_base").with_sampling(dropout=1.0).tokenize("cat")
            ['c', 'a', 't']
        """
        sampling = {"dropout": dropout, "alpha": alpha, "seed": seed}
        backend = self._codec.backend.with_sampling(sampling)
        settings = self.settings.changed("sampling", sampling=sampling)
        return Tokenizer(self._name, TokenCodec(backend, settings), self._files)

    def _with(self, settings: Settings) -> Tokenizer:
        codec = self._codec
        engine = codec.plain_engine if settings.added == codec.settings.added else None
        return Tokenizer(self._name, TokenCodec(codec.backend, settings, engine), self._files)

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        format: str | None = None,
        check_texts: Iterable[str] = (),
    ) -> None:
        """Write the tokenizer to a folder, from which `get_tokenizer` loads the same one.

        Args:
            folder: A path, or with the extra `stores` a URL.
            overwrite: Whether to replace another tokenizer that is there.
            format: Converts it to `"tokenizer.json"`, `"tiktoken"` or `"sentencepiece"`.
            check_texts: Texts of yours on which a conversion must give the same ids, besides
                those that Tokenry generates.

        Raises:
            StorageError: The save would destroy something, or failed. Nothing is changed.
            ConversionError: The other format would give other ids.

        Examples:
            >>> get_tokenizer("bytes").with_tokens(["<city>"]).save(folder)
            >>> get_tokenizer(folder).vocab_size
            257
        """
        check_flags(overwrite=overwrite)
        layout: Layout = registry().service("tokenry_layout", "Saving")
        layout.save(self, folder, overwrite, format, check_texts)

    def to_files(
        self, *, format: str | None = None, check_texts: Iterable[str] = ()
    ) -> dict[str, bytes]:
        """Return the files that `save` writes to a new folder, by name, for `from_files`.

        Examples:
            >>> len(get_tokenizer("bytes").to_files())
            1
        """
        layout: Layout = registry().service("tokenry_layout", "Saving")
        return dict(layout.to_files(self, format, check_texts))
