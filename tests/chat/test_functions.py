"""A Python function as a tool."""

import enum
from typing import Any, Literal

import pytest
from chats import own, user
from transformers.utils import get_json_schema

from tokenry import ChatError


def printed(tools):
    return own().render_chat([], tools=tools, chat_template="{{ tools | tojson }}")


class Unit(enum.Enum):
    CELSIUS = "C"
    KELVIN = "K"


def forecast(
    city: str,
    days: list[int],
    place: tuple[float, float],
    unit: Unit = Unit.KELVIN,
    style: Literal["short", 2] = "short",
    hour: int | str | None = None,
    more: dict[str, list[bool]] | str = "",
    wind: str = "m/s",
    anything: Any = None,
) -> dict[str, float]:
    """Tell the weather.

    It may be wrong.

    Args:
        city (str): A city, such as
            this one: Zürich.
        days: Which days
        place:
            Where
        unit: A unit

        style: How
        hour: When
        more: More
        wind: The wind's unit (choices: ["m/s", " knots"])
        anything: Anything

    Returns:
        Degrees by day.

    Raises:
        ValueError: For the moon.
    """


class Clock:
    def now(self) -> "Clock":
        """Tell the time."""


def test_a_function_is_described_as_transformers_does():
    functions = [forecast, Clock().now]
    assert printed(functions) == printed(list(map(get_json_schema, functions)))


def test_a_function_that_says_too_little_is_an_error():
    def untyped(a):
        """Do."""

    def unexplained(a: int):
        """Do."""

    def strange(a: Clock):
        """Do.

        Args:
            a: A clock
        """

    for function, cause in [
        (lambda: 0, "no docstring"),
        (untyped, "type hint"),
        (unexplained, "Args"),
        (strange, "Clock"),
    ]:
        with pytest.raises(ChatError, match=f"{function.__name__}.*{cause}"):
            own().render_chat([user("a")], tools=[function])
