"""Jinja's sandbox, set up as template authors expect it, with each operation under a budget."""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextvars import ContextVar
from functools import partial, reduce
from types import BuiltinMethodType, GeneratorType, MethodType
from typing import Any, NoReturn

from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Namespace

from tokenry import ChatError
from tokenry_chat._jinja.sandbox.limits import ITEM, SHORT, Budget, reserve_bits
from tokenry_chat._jinja.sandbox.rewrite import DICT_ATTRIBUTES, Generation, QuickLookups

# Threads share a compiled template, and each rendering has a budget and literals of its own.
current_budget: ContextVar[Budget] = ContextVar("budget")
current_literals: ContextVar[Sequence[str]] = ContextVar("literals")
_budget = current_budget.get

_SAFE_METHODS = {
    dict: {"get", "items", "keys", "values"},
    str: {"startswith", "endswith", "strip", "lstrip", "rstrip", "split", "replace", "lower"},
    LoopContext: {"index", "index0", "first", "last", "length", "previtem", "nextitem"},
}
# These take no time and make nothing.
_FREE = {"length", "count", "first", "last", "default", "d", "items", "defined", "undefined"}
_FREE |= {"none", "string", "mapping", "iterable", "sequence", "number", "boolean", "true", "false"}
# These only look at their subject, or pick from it.
_LOOKING = {"get", "items", "keys", "values", "startswith", "endswith"}
# With no argument, these make little more than they are given, so counting the result will do.
_LINEAR = {"trim", "strip", "lstrip", "rstrip", "lower", "upper", "string", "safe"}
_PERCENT_WIDTH = re.compile(r"(?:%|\))[-+ #]*(\d*)\.?(\d*)")


class Sandbox(ImmutableSandboxedEnvironment):
    """Runs templates that `Rewriter` has rewritten."""

    code_generator_class = QuickLookups
    intercepted_binops = frozenset({"*", "**", "%"})

    def __init__(self) -> None:
        # The optimiser would work out constant expressions while compiling, with no budget.
        extensions: list[Any] = [Generation, "jinja2.ext.loopcontrols"]
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=extensions, optimized=False
        )
        self.binop_table |= {"*": _multiply, "**": _power, "%": _modulo}
        filters: dict[str, Any] = self.filters | {"from_json": json.loads, "fromjson": json.loads}
        ours: dict[str, Callable[..., Any]] = {
            "string": _print,
            "tojson": _to_json,
            "format": lambda form, *args, **kwargs: _modulo(_print(form), kwargs or args),
            "<literal>": lambda index: current_literals.get()[index],
            "<print>": _print,
            "<add>": _add,
            "<join>": lambda values: self.concat(map(_print, values)),
            "<steps>": lambda count: _budget().step(count),
            "<step>": _stepped,
            "<slice>": _sliced,
            "<spread>": lambda items: _run("list", list, (items,), {}),
            "<change>": _change,
            "<checked>": lambda value: _budget().checked(value),
        }
        self.filters = {name: _priced(name, function) for name, function in filters.items()} | ours
        self.tests = {name: _priced(name, test) for name, test in self.tests.items()} | {
            "odd": lambda value: _modulo(value, 2) == 1,
            "even": lambda value: _modulo(value, 2) == 0,
            "divisibleby": lambda value, num: _modulo(value, num) == 0,
        }
        del self.globals["lipsum"]
        # Functions stand in for Jinja's classes, so that a template holds no type.
        self.globals |= {"raise_exception": _refuse, "namespace": _namespace, "dict": _dict}

    @staticmethod
    def concat(pieces: Iterable[str]) -> str:
        listed = list(pieces)
        _budget().spend(sum(map(len, listed)))
        return "".join(listed)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # Shortcuts for what templates read most. Jinja's own checks would take most of the time.
        kind = type(obj)
        if kind is _Namespace and attribute in obj.__dict__:
            return obj.__dict__[attribute]
        if attribute in _SAFE_METHODS.get(kind, ()):
            return getattr(obj, attribute)
        if kind is dict and attribute not in DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) is dict and type(argument) is str:
            return obj[argument] if argument in obj else self.getattr(obj, argument)
        return super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Jinja passes a loop's variables along, for functions that ask for the context.
        kwargs.pop("_loop_vars", None)
        kwargs.pop("_block_vars", None)
        if type(function) is Macro or function is _namespace:
            return _stepped(function(*args, **kwargs))
        name = getattr(function, "__name__", "")
        if not isinstance(function, (BuiltinMethodType, MethodType)):
            function = partial(super().call, context, function)
            return (
                _run(name, function, args, kwargs)
                if args
                else _budget().checked(function(**kwargs))
            )
        if name in _LOOKING or (name in _LINEAR and _is_short(function.__self__, *args)):
            return _stepped(function(*args, **kwargs))
        if name == "join" and len(args) == 1:  # The filter has the operands the other way round.
            return _run(name, lambda items, _: function(items), (*args, function.__self__), {})
        return _run(
            name,
            lambda _, *rest, **named: function(*rest, **named),
            (function.__self__, *args),
            kwargs,
        )

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        sandboxed = super().wrap_str_format(value)
        if sandboxed is None:
            return None

        def priced(*args: Any, **kwargs: Any) -> str:
            named = args[0] if value.__name__ == "format_map" and args else kwargs
            _TrialFormatter(self).vformat(value.__self__, args, named)
            return sandboxed(*args, **kwargs)

        return priced


def _is_short(text: Any, signs: Any = "", *others: Any) -> bool:
    return type(text) is type(signs) is str and len(text) * (len(signs) + 1) < SHORT


def _stepped(value: Any) -> Any:
    _budget().step()
    return value


def _sliced(part: Any) -> Any:
    _budget().spend(len(part) if isinstance(part, Sized) else 0)
    return part


def _run(name: str, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Price a filter or a method whose subject is `args[0]`, run it, and count its result."""
    budget = _budget()
    if name in ("sum", "join") and isinstance(args[0], Iterator):
        args = (list(args[0]), *args[1:])  # The price depends on how many items there are.
    if len(args) > 1 or kwargs or name not in _LINEAR:
        budget.admit(name, args, kwargs)
    result = function(*args, **kwargs)
    is_lazy = type(result) is GeneratorType
    return budget.lazily_checked(result) if is_lazy else budget.checked(result)


def _priced(name: str, function: Any) -> Any:
    """Wrap a filter or a test. Jinja gives some their context or the like, before the subject."""
    if name in _FREE:
        return function
    if not hasattr(function, "jinja_pass_arg"):
        return lambda *args, **kwargs: _run(name, function, args, kwargs)

    def with_context(context: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _run(name, partial(function, context), args, kwargs)

    with_context.jinja_pass_arg = function.jinja_pass_arg  # type: ignore[attr-defined]
    return with_context


def _print(value: Any) -> str:
    return value if isinstance(value, str) else _budget().checked(str(value))


def _add(terms: Sequence[Any]) -> Any:
    budget = _budget()
    if type(terms[0]) is str:
        budget.spend(sum(map(operator.length_hint, terms)))
        return reduce(operator.add, terms)
    size = sum(map(budget.size, terms))
    budget.reserve(size)
    total = reduce(operator.add, terms)
    if isinstance(total, (list, tuple)):
        budget.remember(total, size)
    return budget.checked(total)


def _change(container: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    """Run a method such as `append` on a list or a dict that the template has made itself."""
    if method in ("extend", "update") and type(container) in (list, dict):
        args = tuple(_run("list", type(container), (items,), {}) for items in args)
    if type(container) not in (list, dict) or not _budget().may_add(container, (args, kwargs)):
        raise SecurityError(
            f"{method} may change only a list or dict of the template's own that is in no other"
        )
    return getattr(container, method)(*args, **kwargs)


def _multiply(left: Any, right: Any) -> Any:
    value, times = (right, left) if isinstance(left, int) else (left, right)
    if isinstance(value, Sequence) and isinstance(times, int):
        _budget().reserve(_budget().size(value) * times)
    return _budget().checked(left * right)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        reserve_bits((abs(base).bit_length() - 1) * exponent)
    return _budget().checked(base**exponent)


def _modulo(left: Any, right: Any) -> Any:
    """Work out `left % right`. That formats a text, whose fields can be wide or many."""
    budget = _budget()
    if isinstance(left, (str, bytes)):
        form = left if isinstance(left, str) else left.decode("latin-1")
        widths = [int(width or 0) for field in _PERCENT_WIDTH.findall(form) for width in field]
        if "*" in form and isinstance(right, tuple):
            widths += [abs(width) for width in right if isinstance(width, int)]
        budget.reserve(sum(widths) + (1 + form.count("%(")) * budget.size(right))
    return budget.checked(left % right)


class _TrialFormatter(SandboxedFormatter):
    """Goes through the fields of `str.format` before it runs, and counts what each will make."""

    def format_field(self, value: Any, format_spec: str) -> str:
        _budget().reserve(sum(map(int, re.findall(r"\d+", format_spec))))
        return _budget().checked(format(value, format_spec))  # type: ignore[no-any-return]


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML and sorts keys, and models were not trained on that."""
    budget = _budget()
    if type(value) is GeneratorType:  # What `map` or `select` gives is a list in other engines.
        value = list(value)
    encoder = json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
    if indent is None and separators is None:
        return budget.checked(encoder.encode(value))  # type: ignore[no-any-return]
    # Indents and separators are repeated, so the size shows only on the way.
    budget.reserve(indent if isinstance(indent, int) else 0)
    pieces, size = [], 0
    for piece in encoder.iterencode(value):
        size += len(piece) + ITEM
        budget.reserve(size)
        pieces.append(piece)
    return Sandbox.concat(pieces)


class _Namespace(Namespace):
    """Python looks up special names on an object, so a template must not be able to set them."""

    __getattribute__ = object.__getattribute__

    def __init__(self) -> None:
        pass

    def __setitem__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            raise SecurityError(f"a namespace cannot hold {name!r}")
        self.__dict__[name] = value

    def __repr__(self) -> str:
        # A namespace can change, so the budget cannot know the size of what it holds.
        return "<Namespace>"


def _namespace(*mapping: Any, **values: Any) -> Namespace:
    namespace = _Namespace()
    for name, value in dict(*mapping, **values).items():
        namespace[name] = value
    return namespace


def _dict(*mapping: Any, **values: Any) -> dict[Any, Any]:
    return dict(*mapping, **values)


_dict.fromkeys = lambda keys, value=None: dict.fromkeys(keys, value)  # type: ignore[attr-defined]


def _refuse(message: str) -> NoReturn:
    raise ChatError(f"The chat template refuses these messages: {message}")
