"""The half of the adapter that knows tokens: names, added tokens and decoding."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tokenizers
from transformers import PreTrainedTokenizerFast

from tokenry import AddedToken, UnknownIdError
from tokenry_adapters._transformers.holder import Holder


class VocabularyMethods(PreTrainedTokenizerFast):  # type: ignore[misc]
    """Overrides each method that transformers would answer from `backend_tokenizer`.

    That class is the base because libraries such as xgrammar accept no other.
    """

    _holder: Holder

    def __len__(self) -> int:
        return self._holder.current().vocab_size

    @property
    def vocab_size(self) -> int:
        return self._holder.current().base_vocab_size

    def get_vocab(self) -> dict[str, int]:
        return self._holder.current().get_vocab()

    def _convert_token_to_id_with_added_voc(self, token: str) -> int | None:
        tok = self._holder.tok
        token_id = tok.token_to_id(token)
        if token_id is None and self.unk_token is not None:
            return tok.token_to_id(self.unk_token)
        return token_id

    def _convert_id_to_token(self, index: int) -> str | None:
        return self._holder.tok.id_to_token(int(index))

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        if hasattr(ids, "tolist"):
            ids = ids.tolist()
        if isinstance(ids, int):
            return self._convert_id_to_token(ids)
        skipped = set(self.all_special_ids) if skip_special_tokens else set()
        kept = (index for index in map(int, ids) if index not in skipped)
        return [self._convert_id_to_token(index) for index in kept]

    # Added tokens

    @property
    def added_tokens_decoder(self) -> dict[int, tokenizers.AddedToken]:
        added = self._holder.current().added_tokens
        found: dict[int, tokenizers.AddedToken] = {}
        for token, token_id in added.items():  # of two names for an id, the first is its own
            found.setdefault(token_id, tokenizers.AddedToken(**token._asdict()))
        return found

    _added_tokens_decoder = added_tokens_decoder

    def _add_tokens(self, new_tokens: Sequence[Any], special_tokens: bool = False) -> int:
        before = self._holder.current()
        tokens = [our_token(token, special_tokens) for token in new_tokens if str(token)]
        after = before.with_tokens(tokens, special=special_tokens)
        self._holder.replace(after)
        return len(after.added_tokens.keys() - before.added_tokens.keys())

    # Decoding

    def _decode(
        self,
        token_ids: int | Iterable[int] | Mapping[str, Any],
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **ignored: Any,
    ) -> str:
        if isinstance(token_ids, Mapping):
            token_ids = token_ids["input_ids"]
        ids = [token_ids] if isinstance(token_ids, int) else list(token_ids)
        if min(ids, default=0) < 0:
            raise UnknownIdError(
                f"The id {min(ids)} is negative. Put pad_token_id in place of ignored labels."
            )
        # A model may have more embeddings than tokens. transformers passes over those ids.
        text = self._holder.current().decode(
            ids, skip_special_tokens=skip_special_tokens, skip_unknown=True
        )
        if clean_up_tokenization_spaces is None:
            clean_up_tokenization_spaces = self.clean_up_tokenization_spaces
        if clean_up_tokenization_spaces and self._may_clean_up():
            text = self.clean_up_tokenization(text)
        return text

    def _may_clean_up(self) -> bool:
        """BPE's spaces are the text's own, so transformers leaves them unless forced."""
        forced = self.clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output
        return forced or not self._holder.is_bpe()

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        tok = self._holder.tok
        ids = [index for index in map(tok.token_to_id, tokens) if index is not None]
        if len(ids) == len(tokens):
            return tok.decode(ids)
        # Pipelines put the text's own words in place of unknown tokens, and those have no id.
        return str(super().convert_tokens_to_string(tokens))


def our_token(token: Any, special: bool) -> str | AddedToken:
    """Return transformers' `AddedToken` as ours."""
    if isinstance(token, str | AddedToken):
        return token
    if not isinstance(token, tokenizers.AddedToken):
        raise TypeError(f"A token is a str or an AddedToken, not {token!r:.80}")
    if special:
        token.special = True  # as `tokenizers` does; the default of `normalized` follows it
    return AddedToken(*(getattr(token, field) for field in AddedToken._fields))
