"""Running a chat template in Jinja's sandbox, set up as template authors expect it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from datetime import datetime
from functools import lru_cache, partial
from types import BuiltinMethodType, MethodType
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.filters import make_attrgetter
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from tokenry.errors import ChatError
from tokenry_chat._jinja.sandbox.follow import Call, FindMarkers
from tokenry_chat._jinja.sandbox.limits import Budget, check_length
from tokenry_chat._jinja.sandbox.operations import Operations
from tokenry_chat._jinja.sandbox.rewrite import Generation, Rewriter
from tokenry_chat._jinja.traced import OwnNumber, Traced, generated, joined, own_if_all

# Threads share a compiled template, and each rendering has operations of its own.
_current: ContextVar[Operations] = ContextVar("operations")
_operations = _current.get
_DICT_ATTRIBUTES = frozenset(dir(dict))


class CompiledTemplate:
    """A compiled chat template. Get one from `compiled`."""

    def __init__(self, source: str) -> None:
        sandbox, rewriter = _Sandbox(), Rewriter()
        check_length(sandbox.lex(source))
        tree = sandbox.parse(source)
        self.marks_generation = any(it.name == "<generated>" for it in tree.find_all(nodes.Filter))
        self.reads_parts = _reads_parts(tree)
        tree = rewriter.visit(tree).set_environment(sandbox)
        sandbox.filters["<literal>"] = rewriter.literals.__getitem__
        self._template = sandbox.from_string(tree)

    def render(self, variables: dict[str, Any], now: datetime, find_markers: FindMarkers) -> str:
        """Return the output with its origins. The template sees the time `now`."""

        def strftime_now(form: str) -> str:
            return now.strftime(form)

        before = _current.set(Operations(Budget(variables), find_markers))
        try:
            return self._template.render({"strftime_now": strftime_now} | variables)
        except Exception as error:
            _fail(error)
        finally:
            _current.reset(before)


@lru_cache(maxsize=16)
def compiled(source: str) -> CompiledTemplate:
    """Compile a template."""
    try:
        return CompiledTemplate(source)
    except Exception as error:
        _fail(error)


def _fail(error: Exception) -> NoReturn:
    if isinstance(error, ChatError):
        raise error
    if isinstance(error, RecursionError):
        raise ChatError("The chat template nests or calls itself too deeply. Check it.") from None
    if isinstance(error, MemoryError):
        raise ChatError(
            "Memory ran out in the chat template. Check it, and the messages."
        ) from None
    cause = f"{type(error).__name__}: {error}"
    cause = cause.replace(Traced.__name__, "str").replace(OwnNumber.__name__, "int")
    raise ChatError(
        f"The chat template failed ({cause:.500}). Check the messages' keys, and the template."
    ) from error


def _reads_parts(tree: nodes.Template) -> bool:
    """Say whether a template looks up a part's `text`, or loops over a message's `content`."""

    def key(node: nodes.Node) -> Any:
        if isinstance(node, nodes.Getitem):
            return key(node.arg)
        if isinstance(node, nodes.Getattr):
            return node.attr
        return node.value if isinstance(node, nodes.Const) else None

    return any(key(it) == "text" for it in tree.find_all((nodes.Getattr, nodes.Const))) or any(
        key(loop.iter) == "content" for loop in tree.find_all(nodes.For)
    )


class _Sandbox(ImmutableSandboxedEnvironment):
    """Hands every call, filter and operator to the rendering's `Operations`."""

    intercepted_binops = frozenset({"-", "*", "**", "%"})

    def __init__(self) -> None:
        # The optimiser would work out constant expressions while compiling, with no budget.
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[Generation, "jinja2.ext.loopcontrols"],
            optimized=False,
            finalize=_write,
        )
        self.binop_table |= {
            "-": lambda left, right: own_if_all(left - right, left, right),
            "*": lambda left, right: _operations().multiply(left, right),
            "**": lambda left, right: _operations().power(left, right),
            "%": _modulo,
        }
        usual: dict[str, Any] = {**self.filters, "tojson": _tojson}
        ours: dict[str, Any] = {
            "join": self._join,
            "format": _format,
            "<add>": lambda terms: _operations().add(terms),
            "<join>": lambda values: _operations().join(values),
            "<steps>": _loop_items,
            "<checked>": lambda value: _operations().budget.checked(value),
            "<step>": _step,
            "<generated>": generated,
        }
        self.filters = {name: _followed(name, it) for name, it in usual.items()} | ours
        self.tests |= {
            "odd": lambda value: _modulo(value, 2) == 1,
            "even": lambda value: _modulo(value, 2) == 0,
            "divisibleby": lambda value, num: _modulo(value, num) == 0,
        }
        del self.globals["lipsum"]
        # Functions in place of Jinja's classes, so that a template holds no type.
        self.globals |= {
            "raise_exception": _refuse,
            "namespace": _namespace,
            "dict": lambda *mapping, **values: dict(*mapping, **values),
        }

    @staticmethod
    def concat(pieces: Iterable[str]) -> str:
        listed = list(pieces)
        _operations().budget.spend(sum(map(len, listed)))
        return joined(listed)

    def _join(self, value: Iterable[Any], d: Any = "", attribute: Any = None) -> str:
        items = value if attribute is None else map(make_attrgetter(self, attribute), value)
        return _operations().join(items, d)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A shortcut for `message.role`, which Jinja reaches only by way of an exception.
        if type(obj) is dict and attribute in obj and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute]
        value = super().getattr(obj, attribute)
        if isinstance(obj, LoopContext) and attribute in ("index", "index0"):
            return OwnNumber(value)
        return value

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = partial(super().call, context)
        name = getattr(function, "__name__", "")
        # Jinja passes a loop's variables along, for functions that ask for the context.
        kwargs.pop("_loop_vars", None)
        kwargs.pop("_block_vars", None)
        owner = function.__self__ if isinstance(function, BuiltinMethodType | MethodType) else None
        if owner is None:
            return _operations().run(Call(name, partial(run, function), args, kwargs))
        if name == "join" and type(owner) in (str, Traced) and len(args) == 1 and not kwargs:
            return _operations().join(map(_only_text, args[0]), owner)

        def method(subject: Any, /, *args: Any, **kwargs: Any) -> Any:
            return run(getattr(subject, name), *args, **kwargs)

        return _operations().run(_listed(Call(name, method, (owner, *args), kwargs)))

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        sandboxed = super().wrap_str_format
        if sandboxed(value) is None:
            return None

        def method(form: str, /, *args: Any, **kwargs: Any) -> str:
            return sandboxed(getattr(form, value.__name__))(*args, **kwargs)  # type: ignore[misc]

        return lambda *args, **kwargs: _operations().format(
            Call(value.__name__, method, (value.__self__, *args), kwargs), self
        )


def _followed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter. Jinja gives some of them its context or the like, before their operands."""
    passed = getattr(function, "jinja_pass_arg", None)

    def plain(*args: Any, **kwargs: Any) -> Any:
        return _operations().run(_listed(Call(name, function, args, kwargs)))

    def with_context(context: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _operations().run(_listed(Call(name, partial(function, context), args, kwargs)))

    with_context.jinja_pass_arg = passed  # type: ignore[attr-defined]
    return plain if passed is None else with_context


def _listed(call: Call) -> Call:
    """Read the iterators of a call whose cost depends on how much they yield."""
    if call.name not in ("sum", "join"):
        return call
    return call._replace(
        args=tuple(list(it) if hasattr(it, "__next__") else it for it in call.args)
    )


@jinja2.pass_eval_context  # which keeps Jinja from printing constants while it compiles
def _write(_: Any, value: Any) -> str:
    operations = _operations()
    text = operations.text(value)
    operations.budget.write(len(text))
    # Jinja calls `str` on this, and only a `Traced` keeps its origins through that.
    return text if type(text) is Traced else joined([text])


def _loop_items(items: Iterable[Any]) -> Iterable[Any]:
    counts_from_zero = isinstance(items, range) and (items.start, items.step) == (0, 1)
    return _operations().budget.steps(map(OwnNumber, items) if counts_from_zero else items)


def _step(value: Any) -> Any:
    _operations().budget.step()
    return value


def _modulo(left: Any, right: Any) -> Any:
    return _operations().modulo(left, right)


def _format(value: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args and kwargs:
        raise TypeError("format takes positional or keyword arguments, not both")
    return _modulo(_operations().text(value), kwargs or args)


def _only_text(item: Any) -> str:
    if not isinstance(item, str):
        raise TypeError(f"join takes texts, not {type(item).__name__}")
    return item


def _tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML and sorts keys, and models were not trained on that."""
    return _operations().to_json(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


class _Namespace(Namespace):
    """Python looks up special names on an object, so a template must not be able to set them."""

    def __setitem__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            raise SecurityError(f"a namespace cannot hold {name!r}")
        super().__setitem__(name, value)

    def __repr__(self) -> str:
        # A namespace can change, so the budget cannot know the size of what it holds.
        return "<Namespace>"


def _namespace(*mapping: Any, **values: Any) -> Namespace:
    namespace = _Namespace()
    for name, value in dict(*mapping, **values).items():
        namespace[name] = value
    return namespace


def _refuse(message: str) -> NoReturn:
    raise ChatError(f"The chat template refuses these messages: {message}")
