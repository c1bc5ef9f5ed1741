"""Finding plugins by entry point, and asking each one apart from the others."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import importlib_metadata
import pluggy

from tokenry._contract.format import Format
from tokenry._contract.loader import Loader

# What a name stands for: a source, or a function that returns a source or a `Tokenizer`.
Target = str | os.PathLike[str] | Callable[[], Any]

_hookspec = pluggy.HookspecMarker("tokenry")


class _Hooks:
    @_hookspec
    def tokenry_loaders(self) -> Iterable[Loader]:
        """Return the plugin's loaders."""
        return ()

    @_hookspec
    def tokenry_formats(self) -> Iterable[Format]:
        """Return the plugin's formats."""
        return ()

    @_hookspec
    def tokenry_trainers(self) -> Iterable[Any]:
        """Return the plugin's `Trainer`s. This is called only when something is trained."""
        return ()

    @_hookspec
    def tokenry_names(self) -> Mapping[str, Target]:
        """Return names, each with a source or with a function that returns a tokenizer."""
        return {}


class Plugin(NamedTuple):
    """What one entry point offers, or why it offers nothing."""

    entry_point: importlib_metadata.EntryPoint
    loaders: tuple[Loader, ...] = ()
    formats: tuple[Format, ...] = ()
    names: Mapping[str, Target] = {}
    ask_trainers: Callable[[], list[Iterable[Any]]] = list
    error: str | None = None

    @property
    def distribution(self) -> str | None:
        """The name of its distribution. Read on demand, because that parses a file."""
        return self.entry_point.dist.name if self.entry_point.dist else None


def is_allowed(name: str) -> bool:
    """Say whether `TOKENRY_PLUGINS` lets the entry point of this name load."""
    allowed = os.environ.get("TOKENRY_PLUGINS")
    return allowed is None or name in allowed.replace(",", " ").split()


def allowed_entry_points() -> list[importlib_metadata.EntryPoint]:
    """Return the entry points of the plugins that may load, in a fixed order."""
    # `entry_points()` reads each package's whole metadata, and tries every missing folder as a
    # zip file. That is an eighth of the time to the first ids.
    folders = [folder for folder in sys.path if os.path.exists(folder or ".")]
    by_object: dict[str, importlib_metadata.EntryPoint] = {}
    for distribution in importlib_metadata.distributions(path=folders):
        for entry_point in distribution.entry_points.select(group="tokenry"):
            if is_allowed(entry_point.name):
                by_object.setdefault(entry_point.value, entry_point)  # it may be installed twice
    return sorted(by_object.values(), key=str)


def discover() -> Iterator[Plugin]:
    """Yield every allowed plugin, the broken ones too."""
    for entry_point in allowed_entry_points():
        try:
            yield _ask(entry_point)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a plugin may even call sys.exit()
            on_one_line = " ".join(f"{type(error).__name__}: {error}".split())
            yield Plugin(entry_point, error=on_one_line)


def _ask(entry_point: importlib_metadata.EntryPoint) -> Plugin:
    # A manager each: pluggy abandons a hook call at the first plugin that raises.
    manager = pluggy.PluginManager("tokenry")
    manager.add_hookspecs(_Hooks)
    module = entry_point.load()
    manager.register(module, entry_point.name)
    manager.check_pending()
    if not manager.get_hookcallers(module):
        raise TypeError(f"{entry_point.value} has no function marked with tokenry.plugin.hookimpl")
    loaders = tuple(chain.from_iterable(manager.hook.tokenry_loaders()))
    formats = tuple(chain.from_iterable(manager.hook.tokenry_formats()))
    names = {name: to for found in manager.hook.tokenry_names() for name, to in found.items()}
    for loader in loaders:
        check_offer(loader, Loader, "claims", "load")
    for format in formats:
        check_offer(format, Format, "recognises")
    for name, target in names.items():
        check_name(name, target)
    return Plugin(entry_point, loaders, formats, names, manager.hook.tokenry_trainers)


def check_offer(offer: Any, kind: type[Loader | Format], *functions: str) -> None:
    """Raise `TypeError` unless this is a well-formed loader or format."""
    if not (
        isinstance(offer, kind)
        and isinstance(offer.name, str)
        and all(callable(getattr(offer, function)) for function in functions)
    ):
        needs = ", ".join(["name", *functions])
        raise TypeError(f"Expected a {kind.__name__} with its {needs}, not {offer!r}")
    for strings in (offer.patterns, offer.options):
        if not isinstance(strings, list | tuple) or not all(isinstance(s, str) for s in strings):
            raise TypeError(f"{offer.name!r} needs a list of strings, not {strings!r}")


def check_name(name: Any, target: Any) -> None:
    """Raise `TypeError` unless this is a name with a source or a factory."""
    if not isinstance(name, str) or not (callable(target) or isinstance(target, str | os.PathLike)):
        raise TypeError(f"Expected a name with a source or a function, not {name!r}: {target!r}")
