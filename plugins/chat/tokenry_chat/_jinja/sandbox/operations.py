"""What a template's expressions do: the same as in Jinja, within a budget and keeping origins."""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import islice
from types import GeneratorType
from typing import Any

from jinja2 import Environment
from jinja2.sandbox import SandboxedFormatter
from markupsafe import Markup

from tokenry_chat._jinja.sandbox.follow import Call, FindMarkers, follow
from tokenry_chat._jinja.sandbox.limits import Budget
from tokenry_chat._jinja.traced import Traced, joined, origins_of, own_if_all, traced

_PLAIN_TEXT = {str, Traced}
_PERCENT_FIELD = re.compile(r"%(?:\((?P<key>[^)]*)\))?(?P<spec>[-+ #0-9.*hlL]*.)", re.DOTALL)


class Operations:
    """The operations of one rendering."""

    def __init__(self, budget: Budget, find_markers: FindMarkers) -> None:
        self.budget = budget
        self._find_markers = find_markers

    def run(self, call: Call) -> Any:
        """Run a filter, a method or a function."""
        self.budget.admit(call)
        result = call.function(*call.args, **call.kwargs)
        if isinstance(result, GeneratorType):
            return self.budget.lazily_checked(result)
        return follow(call, self.budget.checked(result), self._find_markers)

    def text(self, value: Any) -> str:
        """Return a value in print."""
        if isinstance(value, str):
            return value
        printed: str = self.run(Call("string", str, (value,), {}))
        return printed

    def join(self, values: Iterable[Any], separator: Any = "") -> str:
        """Print values one after the other, as `~` and the filter `join` do."""
        separator = self.text(separator)
        pieces, size = [], 0
        for value in self.budget.steps(values):
            pieces.append(self.text(value))
            size += len(pieces[-1]) + len(separator) + 32
            self.budget.reserve(size)
        self.budget.spend(size)
        return joined(pieces, separator)

    def add(self, terms: Sequence[Any]) -> Any:
        """Work out `a + b + …`."""
        if _PLAIN_TEXT.issuperset(map(type, terms)):
            self.budget.spend(sum(map(len, terms)))
            return joined(terms)
        return reduce(self._add_two, terms)

    def _add_two(self, left: Any, right: Any) -> Any:
        if isinstance(left, str) and isinstance(right, str):
            if isinstance(left, Markup) or isinstance(right, Markup):
                left, right = (
                    self.run(Call("+", Markup.escape, (it,), {})) for it in (left, right)
                )
            return traced(self.budget.checked(left + right), origins_of(left) + origins_of(right))
        return own_if_all(self.budget.checked(left + right), left, right)

    def multiply(self, left: Any, right: Any) -> Any:
        """Work out `left * right`."""
        value, times = (right, left) if isinstance(left, int) else (left, right)
        if isinstance(value, Sequence) and isinstance(times, int):
            self.budget.reserve(self.budget.size(value) * times)
        result = self.budget.checked(left * right)
        if isinstance(value, str):
            return traced(result, origins_of(value) * times)
        return own_if_all(result, left, right)

    def power(self, base: Any, exponent: Any) -> Any:
        """Work out `base ** exponent`."""
        if isinstance(base, int) and isinstance(exponent, int):
            self.budget.reserve_number((abs(base).bit_length() - 1) * exponent)
        return self.budget.checked(base**exponent)

    def modulo(self, left: Any, right: Any) -> Any:
        """Work out `left % right`, which formats a text."""
        if isinstance(left, bytes):
            raise TypeError("bytes cannot be formatted")
        if not isinstance(left, str):
            return own_if_all(left % right, left, right)
        rebuilt = self.join(self._percent_pieces(left, right))
        return self._as_rebuilt(Call("%", operator.mod, (left, right), {}), rebuilt)

    def _percent_pieces(self, form: str, values: Any) -> Iterator[str]:
        remaining = iter(values if isinstance(values, tuple) else [values])
        done = 0
        for field in _PERCENT_FIELD.finditer(form):
            yield form[done : field.start()]
            done, spec = field.end(), field["spec"]
            if spec == "%":
                yield form[done - 1]
                continue
            if field["key"] is None:
                taken = tuple(islice(remaining, 1 + spec.count("*")))
            else:
                taken = (values[field["key"]],)
            if spec == "s" and taken:
                yield self.text(taken[0])
            else:
                widths = taken[:-1]
                self.reserve_widths(f"{spec} {widths}")
                yield self.run(Call("%", partial(_percent, spec, *widths), taken[-1:], {}))
        yield form[done:]

    def format(self, call: Call, environment: Environment) -> str:
        """Work out a text's method `format` or `format_map`."""
        form, *values = call.args
        named = values[0] if call.name == "format_map" and values else call.kwargs
        pieces = _Formatter(environment, self).pieces(form, values, named)
        return self._as_rebuilt(call, self.join(pieces))

    def reserve_widths(self, spec: str) -> None:
        """Refuse a field of a format whose width or precision is past the cap."""
        self.budget.reserve(sum(map(int, re.findall(r"\d+", spec))))

    def _as_rebuilt(self, call: Call, rebuilt: str) -> str:
        """Let Python format too, so that the text and the errors are its own."""
        result = call.function(*call.args, **call.kwargs)
        if result == rebuilt:
            return traced(result, origins_of(rebuilt))
        followed: str = follow(call, result, self._find_markers)
        return followed

    def to_json(self, value: Any, **options: Any) -> str:
        """Return a value as JSON."""
        if options["indent"] is None and options["separators"] is None:
            return json.dumps(value, **options)
        # Indents and separators are repeated, so the size shows only on the way.
        if isinstance(options["indent"], int):
            self.budget.reserve(options["indent"])
        return "".join(self.budget.lazily_checked(json.JSONEncoder(**options).iterencode(value)))


def _percent(spec: str, *values: Any) -> str:
    return f"%{spec}" % values


class _Formatter(SandboxedFormatter):
    """Fills in the fields of `str.format`, and keeps each one's text with its origins."""

    def __init__(self, environment: Environment, operations: Operations) -> None:
        super().__init__(environment)
        self._operations = operations
        self._fields: list[str] = []

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        call = Call("format", super().convert_field, (value, conversion), {})
        return value if conversion is None else self._operations.run(call)

    def format_field(self, value: Any, format_spec: str) -> str:
        operations = self._operations
        operations.reserve_widths(format_spec)
        if format_spec:
            field = operations.run(Call("format", format, (value, format_spec), {}))
        else:
            field = operations.text(value)
        operations.budget.spend(len(field))
        self._fields.append(field)
        return self._fields[-1]

    def pieces(self, form: str, values: list[Any], named: Mapping[str, Any]) -> Iterator[str]:
        """Yield the text between the fields, and the fields filled in."""
        self.vformat(form, values, named)
        fields, position = iter(self._fields), 0
        for literal, name, spec, conversion in self.parse(form):
            start = form.find(literal, position)
            position = start + len(literal)
            yield form[start:position]
            if name is not None:
                written = (
                    name + (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")
                )
                position += len(written) + len("{}")
                # The fields inside a spec, as in `{:{width}}`, were filled in first.
                inner = sum(parsed[1] is not None for parsed in self.parse(spec or ""))
                yield next(islice(fields, inner, None))
