"""Post-processors as files and families spell them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tokenry.plugin import PostProcessor, SourceFile
from tokenry_pretrained._pipeline.pipeline import Component, steps

Slot = tuple[int | str, int]


def from_words(single: str, pair: str, ids: Callable[[str], int | None]) -> PostProcessor:
    """Read a family's notation. A word for which `ids` has none is left out."""

    def slots(text: str) -> Iterator[Slot]:
        for word in text.split():
            name, type_id = word, 0
            if word.endswith((":1", ":2")):
                name, type_id = word[:-2], int(word[-1])
            what = name if name in ("A", "B") else ids(name)
            if what is not None:
                yield what, type_id

    return PostProcessor(tuple(slots(single)), tuple(slots(pair)))


def from_ends(first: int | None, last: int | None) -> PostProcessor:
    """Build the post-processor that `add_bos_token` and `add_eos_token` stand for."""

    def wrapped(text: str, type_id: int) -> tuple[Slot, ...]:
        return tuple((what, type_id) for what in (first, text, last) if what is not None)

    return PostProcessor(wrapped("A", 0), wrapped("A", 0) + wrapped("B", 1))


def from_lists(value: Any, file: SourceFile) -> PostProcessor:
    """Rebuild a post-processor that went through JSON."""
    try:
        single, pair = (
            tuple((what, kind) for what, kind in value[key]) for key in ("single", "pair")
        )
        return _checked(PostProcessor(single, pair, tuple(map(bool, value["trims"]))), file)
    except (KeyError, TypeError, ValueError):
        raise file.invalid("its post-processor is malformed") from None


def from_processor(processor: Component | None, file: SourceFile) -> PostProcessor:
    """Read the `post_processor` of a `tokenizer.json`."""
    found: list[PostProcessor] = []
    trims = []
    for step in steps(processor):
        kind = step["type"]
        if kind not in ("ByteLevel", "RobertaProcessing", "BertProcessing", "TemplateProcessing"):
            raise file.invalid(f"its post_processor has the unknown type {kind!r:.80}")
        if kind in ("ByteLevel", "RobertaProcessing") and step.get("trim_offsets", True):
            trims.append(bool(step.get("add_prefix_space", True)))
        try:
            found += [] if kind == "ByteLevel" else [_read_step(step)]
        except (LookupError, TypeError, AttributeError, ValueError):
            raise file.invalid(f"its {kind} is malformed") from None
    if len(found) > 1:
        raise file.invalid("its post_processor applies more than one template")
    return _checked((found or [PostProcessor()])[0]._replace(trims=tuple(trims)), file)


def _read_step(step: Component) -> PostProcessor:
    if step["type"] != "TemplateProcessing":
        pair = "cls A sep B:1 sep:1" if step["type"] == "BertProcessing" else "cls A sep sep B sep"
        return from_words("cls A sep", pair, lambda role: step[role][1])

    def slots(pieces: list[Mapping[str, Any]]) -> Iterator[Slot]:
        for piece in pieces:
            ((kind, slot),) = piece.items()
            filling = (
                [slot["id"]] if kind == "Sequence" else step["special_tokens"][slot["id"]]["ids"]
            )
            yield from ((what, slot["type_id"]) for what in filling)

    return PostProcessor(tuple(slots(step["single"])), tuple(slots(step["pair"])))


def _checked(post_processor: PostProcessor, file: SourceFile) -> PostProcessor:
    for what, type_id in post_processor.single + post_processor.pair:
        if type(type_id) is not int or not (type(what) is int or what in ("A", "B")):
            raise file.invalid(f"its post-processor has the malformed slot {what!r:.80}")
    if [what for what, _ in post_processor.single if isinstance(what, str)] != ["A"]:
        raise file.invalid("its post-processor for a single text does not hold that text once")
    return post_processor


def to_processor(post_processor: PostProcessor, name: Callable[[int], str]) -> Component:
    """Write a `post_processor` that `from_processor` reads back."""

    def pieces(slots: tuple[Slot, ...]) -> list[Component]:
        return [
            {"Sequence": {"id": what, "type_id": type_id}}
            if isinstance(what, str)
            else {"SpecialToken": {"id": name(what), "type_id": type_id}}
            for what, type_id in slots
        ]

    processor = {
        "type": "TemplateProcessing",
        "single": pieces(post_processor.single),
        "pair": pieces(post_processor.pair),
        "special_tokens": {
            name(token_id): {"id": name(token_id), "ids": [token_id], "tokens": [name(token_id)]}
            for token_id in post_processor.ids()
        },
    }
    trims = [
        {"type": "ByteLevel", "add_prefix_space": spare, "trim_offsets": True, "use_regex": True}
        for spare in post_processor.trims
    ]
    return {"type": "Sequence", "processors": [*trims, processor]} if trims else processor
