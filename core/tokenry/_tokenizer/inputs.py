"""The methods that fit text to a model. The plugins `inputs` and `chunks` do their work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tokenry._backend.arguments import check_flags
from tokenry._backend.codec import ParseSpecial
from tokenry._tokenizer.base import TokenizerBase

if TYPE_CHECKING:
    from tokenry._features.chat import AnnotatedChat
    from tokenry._features.chunks import Chunk
    from tokenry._features.encoding import Encoding

    Text = str | Sequence[str]
    Side = Literal["left", "right"]
    Padding = bool | Literal["longest", "max_length", "do_not_pad"]
    Truncation = bool | Literal["longest_first", "only_first", "only_second", "do_not_truncate"]
    Row = Mapping[str, Any] | Sequence[int] | AnnotatedChat


class InputMethods(TokenizerBase):
    """Model inputs. `add_special_tokens` and `parse_special` are those of `encode`."""

    __slots__ = ()

    def annotate(
        self,
        text: Text,
        pair: Text | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = None,
    ) -> Encoding:
        """Encode a text or a pair, with offsets and word ids. Either may be a list of words.

        Raises:
            UnsupportedFeatureError: The backend gives no offsets.

        Examples:
            >>> get_tokenizer("bytes").annotate("aé").offsets
            [(0, 1), (1, 2), (1, 2)]
        """
        if add_special_tokens is not True:
            check_flags(add_special_tokens=add_special_tokens)
        annotate = self._plugin("inputs", "annotate").annotate
        encoding: Encoding = annotate(self._codec, text, pair, add_special_tokens, parse_special)
        return encoding

    def windows(
        self,
        text: Text,
        pair: Text | None = None,
        *,
        max_length: int,
        overlap: int = 0,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = None,
    ) -> list[Encoding]:
        """Annotate a long text in windows. Of a pair, the first text is repeated in each.

        Args:
            max_length: The most ids in a window.
            overlap: How many tokens neighbouring windows share.

        Raises:
            LengthError: The first text and the overlap leave no room to move on.

        Examples:
            >>> [window.tokens for window in get_tokenizer("bytes").windows("abc", max_length=2)]
            [['a', 'b'], ['c']]
        """
        check_flags(add_special_tokens=add_special_tokens)
        arguments = (text, pair, max_length, overlap, add_special_tokens, parse_special)
        return list(self._plugin("inputs", "windows").windows(self._codec, *arguments))

    def __call__(
        self,
        texts: Text | Iterable[Text] | None = None,
        pairs: Text | Iterable[Text] | None = None,
        *,
        text_target: Text | Iterable[Text] | None = None,
        text_pair_target: Text | Iterable[Text] | None = None,
        padding: Padding = False,
        truncation: Truncation = False,
        max_length: int | None = None,
        return_tensors: Literal["np", "pt"] | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: Side | None = None,
        truncation_side: Side | None = None,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = None,
        is_split_into_words: bool = False,
        return_attention_mask: bool | None = None,
        return_token_type_ids: bool | None = None,
        return_offsets_mapping: bool = False,
        return_special_tokens_mask: bool = False,
        return_word_ids: bool = False,
        return_encodings: bool = False,
        return_overflowing_tokens: bool = False,
        stride: int = 0,
        pad_id: int | None = None,
    ) -> dict[str, Any]:
        """Return a model's inputs for one text or many, as a dict of columns.

        Each `return_` keyword asks for one more column. None leaves a choice to the model's files.

        Args:
            texts: A text, or many.
            pairs: A second text for each.
            text_target: What the model is to write. Beside `texts`, its ids come as `labels`.
            padding: True pads to the longest row, and `"max_length"` to that length.
            truncation: Whether to cut rows to `max_length`, and which text of a pair.
            max_length: The most ids in a row. By default it is the model's limit.
            return_tensors: `"np"` for NumPy's arrays and `"pt"` for PyTorch's, in place of lists.
            is_split_into_words: Whether each text is a list of words.
            return_overflowing_tokens: Whether to put what is cut off into further rows.
                `overflow_to_sample_mapping` then gives each row's text.
            stride: How many tokens those rows share.
            pad_id: The id to pad with, in place of the pad token's.

        Raises:
            LengthError: A text is longer than `max_length`, and may not be cut.
            OptionError: There is nothing to pad with, or two keywords contradict each other.

        Examples:
            >>> get_tokenizer("bytes")(["Hi", "!"], padding=True, pad_id=0)
            {'input_ids': [[72, 105], [33, 0]], 'attention_mask': [[1, 1], [1, 0]]}
        """
        arguments = locals().copy()  # the plugin takes every one of them, under the same name
        del arguments["self"]
        return dict(self._plugin("inputs", "Calling a tokenizer").call(self._codec, **arguments))

    def pad(
        self,
        inputs: Row | Iterable[Row],
        *,
        padding: Padding = True,
        max_length: int | None = None,
        return_tensors: Literal["np", "pt"] | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: Side | None = None,
        pad_id: int | None = None,
        return_attention_mask: bool | None = None,
    ) -> dict[str, Any]:
        """Pad what is already encoded. The keywords and errors are those of a call.

        Args:
            inputs: A call's result, or a list of such results, of rows of ids or of annotated
                chats. Chats give the further column `assistant_masks`.

        Examples:
            >>> get_tokenizer("bytes").pad([[72, 105], [33]], pad_id=0)["input_ids"]
            [[72, 105], [33, 0]]
        """
        arguments = locals().copy()
        del arguments["self"]
        return dict(self._plugin("inputs", "pad").pad(self._codec, **arguments))

    def truncate(
        self,
        text: str,
        max_tokens: int,
        *,
        side: Side = "right",
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = None,
    ) -> str:
        """Cut a text on one side, so that `count` of what is left is at most `max_tokens`.

        Raises:
            LengthError: Not even one character fits.

        Examples:
            >>> get_tokenizer("bytes").truncate("Café", 4)
            'Caf'
        """
        check_flags(add_special_tokens=add_special_tokens)
        keywords = {"add_special_tokens": add_special_tokens, "parse_special": parse_special}
        truncate = self._plugin("chunks", "truncate").truncate
        return str(truncate(self, text, max_tokens, side=side, **keywords))

    def split(
        self,
        text: str,
        max_tokens: int,
        *,
        overlap: int = 0,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = None,
    ) -> list[Chunk]:
        """Cut a text into chunks, where a reader would. Without overlap they join to the text.

        Args:
            text: Prose, Markdown or source code.
            max_tokens: The most that `count` may give for a chunk.
            overlap: Up to how many tokens a chunk repeats of the one before it.

        Raises:
            LengthError: Not even one character fits, or `overlap` leaves no room.

        Examples:
            >>> [chunk.text for chunk in get_tokenizer("bytes").split("It rains. We stay.", 12)]
            ['It rains. ', 'We stay.']
        """
        check_flags(add_special_tokens=add_special_tokens)
        split = self._plugin("chunks", "split").split
        keywords = {"add_special_tokens": add_special_tokens, "parse_special": parse_special}
        return list(split(self, text, max_tokens, overlap=overlap, **keywords))
