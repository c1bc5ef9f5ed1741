"""Importing the plugins, each apart from the others, so that a broken one harms no other."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from importlib import import_module
from typing import Any, NamedTuple

from tokenry._contract.format import Format
from tokenry._contract.loader import Loader
from tokenry._contract.locator import Locator
from tokenry._registry.entry_points import EntryPoint, allowed_entry_points
from tokenry._registry.hooks import Hook, hooks_of

# What a name stands for: a source, or a function that returns a source or a `Tokenizer`.
Target = str | os.PathLike[str] | Callable[[], Any]
_FUNCTIONS = {Loader: ("claims", "load"), Format: ("recognises",), Locator: ("claims", "open")}


class Plugin(NamedTuple):
    """What one entry point offers, or why it offers nothing."""

    entry_point: EntryPoint
    hooks: Mapping[str, Hook] = {}
    loaders: tuple[Loader, ...] = ()
    formats: tuple[Format, ...] = ()
    locators: tuple[Locator, ...] = ()
    names: Mapping[str, Target] = {}
    error: str | None = None

    def call(self, hook: str, **arguments: Any) -> Any:
        """Return this plugin's answer to a hook, or None. pluggy would ask all plugins at once."""
        function, wanted = self.hooks.get(hook, (None, ()))
        return function(*(arguments[name] for name in wanted)) if function else None


def discover() -> Iterator[Plugin]:
    """Yield every allowed plugin, the broken ones too."""
    for entry_point in allowed_entry_points():
        try:
            yield _ask_for_offers(Plugin(entry_point, _hooks_of(entry_point)))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a plugin may even call sys.exit()
            on_one_line = " ".join(f"{type(error).__name__}: {error}".split())
            yield Plugin(entry_point, error=on_one_line)


def _hooks_of(entry_point: EntryPoint) -> dict[str, Hook]:
    module, _, attributes = entry_point.value.partition(":")
    plugin = reduce(getattr, filter(None, attributes.split(".")), import_module(module))
    if hooks := hooks_of(plugin, entry_point.name):
        return hooks
    raise TypeError(f"{module} has no function marked with tokenry.plugin.hookimpl")


def _ask_for_offers(plugin: Plugin) -> Plugin:
    def offers(hook: str, kind: Any) -> tuple[Any, ...]:
        return tuple(checked_offer(offer, kind) for offer in plugin.call(hook) or ())

    names = dict(plugin.call("tokenry_names") or {})
    for name, target in names.items():
        check_name(name, target)
    return plugin._replace(
        loaders=offers("tokenry_loaders", Loader),
        formats=offers("tokenry_formats", Format),
        locators=offers("tokenry_locators", Locator),
        names=names,
    )


def checked_offer(offer: Any, kind: Any) -> Any:
    """Return a well-formed loader, format or locator, or raise `TypeError`."""
    functions = _FUNCTIONS[kind]
    is_named = isinstance(offer, kind) and isinstance(offer.name, str)
    if not (is_named and all(callable(getattr(offer, function)) for function in functions)):
        needs = ", ".join(["name", *functions])
        raise TypeError(f"Expected a {kind.__name__} with its {needs}, not {offer!r}")
    for field in ("patterns", "options", "names"):
        strings = getattr(offer, field, ())
        if not isinstance(strings, list | tuple) or not all(isinstance(s, str) for s in strings):
            raise TypeError(f"{offer.name!r} needs a list of strings, not {strings!r}")
    return offer


def check_name(name: Any, target: Any) -> None:
    """Raise `TypeError` unless this is a name with a source or a factory."""
    if not isinstance(name, str) or not (callable(target) or isinstance(target, str | os.PathLike)):
        raise TypeError(f"Expected a name with a source or a function, not {name!r}: {target!r}")
