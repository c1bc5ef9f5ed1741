"""The one conversation that `show --chat` draws."""

import json
from itertools import islice
from typing import Any

import click

from tokenry_tools._cli.sources import read_one
from tokenry_tools._inputs.reader import Reader
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.records import Chat
from tokenry_tools._inputs.source import format_of
from tokenry_tools._storage.paths import locate
from tokenry_tools._wording import counted


def read_conversation(text: str | None, file: str | None, field: str | None, number: int) -> Chat:
    """Return a record of a data set, or the only conversation in a piece of JSON."""
    reading = Reading((field,) if field else (), chat=True)
    reader = Reader(reading)
    source: Any = [file]
    if text is not None or not _is_data_set(file):
        source = iter(_records(read_one(text, file), reading.required_fields[0]))
    batches = (batch for input in reader.find(source) for batch in reader.batches(input))
    chats = (chat for batch in batches for chat in batch.documents)
    found: Chat | None = next(islice(chats, number, None), None)
    if found is None:
        held = counted(reader.documents, "conversation")
        raise click.ClickException(f"there is no record {number}: the input has {held}, from 0")
    return found


def _is_data_set(file: str | None) -> bool:
    """A `.json` file is looked into, since it may hold a bare list of messages."""
    if file is None or file.lower().endswith(".json"):
        return False
    path = locate(file)
    return path.is_dir() or format_of(path) not in (None, "text")


def _records(content: str, field: str) -> list[Any]:
    """Parse a list of messages, a record, a list of records, or JSON Lines."""
    try:
        value = json.loads(content)
    except json.JSONDecodeError as error:
        try:
            return [json.loads(line) for line in content.split("\n") if line.strip()]
        except json.JSONDecodeError:
            raise click.ClickException(
                f"the conversation is not JSON ({error}): give a list of messages, such as "
                '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]'
            ) from None
    if not isinstance(value, list):
        return [value]
    has_messages = any(isinstance(item, dict) and item.keys() & {"role", "from"} for item in value)
    return [{field: value}] if has_messages else value
