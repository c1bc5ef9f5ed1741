"""The backends, formats and names that this process knows."""

import os
import threading
from collections.abc import Iterable
from typing import NamedTuple

from tokenry._contract.format import Format
from tokenry._contract.loader import Loader
from tokenry._plugins import discovery
from tokenry._plugins.bytes_backend import LOADER as BYTES
from tokenry._plugins.discovery import Plugin, Target
from tokenry._plugins.names import NAMES
from tokenry._plugins.shipped import EXTRAS, PIPELINE_BACKENDS, STAND_INS
from tokenry.errors import MissingPluginError, OptionError, PluginError


class BackendInfo(NamedTuple):
    """A backend, or a plugin that failed. `distribution` is None for one registered by hand."""

    name: str
    available: bool
    error: str | None
    engine: str | None
    distribution: str | None


class Registry:
    """What plugins offer, and what callers registered, which outranks it."""

    def __init__(self) -> None:
        self._plugins: list[Plugin] = []
        self._loaders: dict[str, Loader] = {}
        self._names: dict[str, Target] = {}

    def scan(self) -> None:
        """Ask the installed plugins."""
        self._plugins = [_without_takeover(plugin) for plugin in discovery.discover()]

    def _offers(self, name: str) -> list[Loader]:
        """Return the loaders that have a right to this name. More than one is a clash."""
        if name in self._loaders or name == BYTES.name:
            return [self._loaders.get(name, BYTES)]
        plugins = _ours_first(self._offering(name))
        return [loader for plugin in plugins for loader in plugin.loaders if loader.name == name]

    def _offering(self, name: str) -> list[Plugin]:
        return [it for it in self._plugins if any(loader.name == name for loader in it.loaders)]

    def loaders(self) -> list[Loader]:
        """Return every loader, usable or not, without asking for its engine."""
        names = {loader.name for plugin in self._plugins for loader in plugin.loaders}
        names.update(self._loaders, [BYTES.name])
        return [loader for name in sorted(names) for loader in self._offers(name)]

    def loader(self, name: str, needed_by: str) -> Loader:
        """Return the loader of this name, or raise the reason why it cannot be used."""
        needs = f"{needed_by} needs the backend {name!r}"
        if offers := self._offers(name):
            if error := self._inspect(offers[0]).error:
                raise PluginError(f"{needs}, which fails: {error}")
            return offers[0]
        entry_point = EXTRAS.get(name, name)
        for plugin in self._plugins:
            if plugin.entry_point.name == entry_point and plugin.error:
                raise PluginError(f"{needs}.{_failure(plugin)}")

        from tokenry._plugins.install import install_hint

        if not discovery.is_allowed(entry_point):
            remedy = "TOKENRY_PLUGINS does not list it. Add it there, or unset the variable."
        elif name in EXTRAS:
            remedy = install_hint(EXTRAS[name])
        else:
            known = ", ".join(loader.name for loader in self.loaders())
            remedy = f"Install its plugin, or choose one of: {known}.{self.failure_notes()}"
        raise MissingPluginError(f"{needs}, which is not installed. {remedy}")

    def _inspect(self, loader: Loader) -> BackendInfo:
        engine = error = None
        offers = self._offers(loader.name)
        if len(offers) > 1 or offers[0] is not loader:
            error = _clash(f"the backend {loader.name!r}", self._offering(loader.name))
        elif loader.engine:
            try:
                engine = loader.engine()
            except (Exception, SystemExit) as failure:
                error = str(failure) or type(failure).__name__
        return BackendInfo(loader.name, error is None, error, engine, None)

    def backends(self) -> list[BackendInfo]:
        """Describe every backend and every plugin that failed."""
        rows = [self._inspect(loader) for loader in list(self._loaders.values())]
        if BYTES.name not in self._loaders:
            rows.append(BackendInfo(BYTES.name, True, None, "built in", "tokenry"))
        for plugin in self._plugins:
            found = [self._inspect(it) for it in plugin.loaders if it.name not in self._loaders]
            if plugin.error:
                found.append(BackendInfo(plugin.entry_point.name, False, plugin.error, None, None))
            rows += [row._replace(distribution=plugin.distribution) for row in found]
        return sorted(rows, key=lambda row: (row.name, not row.available))

    def formats(self) -> list[Format]:
        """Return every format: those that we ship first, with stand-ins for the missing ones."""
        names = dict.fromkeys(format.name for format in STAND_INS)
        names |= dict.fromkeys(it.name for plugin in self._plugins for it in plugin.formats)
        return [format for name in names for format in self._formats_named(name)]

    def _formats_named(self, name: str | None) -> list[Format]:
        offering = [it for it in self._plugins if any(its.name == name for its in it.formats)]
        offers = [format for plugin in _ours_first(offering) for format in plugin.formats]
        return [format for format in offers or STAND_INS if format.name == name]

    def format(self, name: str | None) -> Format | None:
        """Return the format of this name, unless the core reads it itself or nobody does."""
        return next(iter(self._formats_named(name)), None)

    def plugins(self) -> list[Plugin]:
        """Return the plugins, with ours first."""
        ours = _ours_first(self._plugins)
        return ours + [plugin for plugin in self._plugins if plugin not in ours]

    def failure_notes(self) -> str:
        """Return a sentence for each plugin that failed, since one may have been the answer."""
        return "".join(_failure(plugin) for plugin in self._plugins if plugin.error)

    def names(self) -> list[str]:
        """Return every name that needs no path or Hub."""
        offered = (name for plugin in self._plugins for name in plugin.names)
        return sorted({*NAMES, *self._names, *offered})

    def target(self, name: str) -> Target | None:
        """Return what a caller or a plugin registered under this name."""
        if name in self._names:
            return self._names[name]
        plugins = [plugin for plugin in self._plugins if name in plugin.names]
        if len(plugins) > 1:
            raise PluginError(_clash(f"the name {name!r}", plugins))
        return plugins[0].names[name] if plugins else None

    def add_loader(self, loader: Loader, replace: bool) -> None:
        """Register a loader."""
        with _lock:
            if self._offers(loader.name) and not replace:
                raise OptionError(f"The backend {loader.name!r} exists. Pass replace=True.")
            self._loaders[loader.name] = loader

    def add_name(self, name: str, target: Target, replace: bool) -> None:
        """Register a name."""
        with _lock:
            if name in self.names() and not replace:
                raise OptionError(f"The name {name!r} is taken. Pass replace=True.")
            self._names[name] = target


def _ours_first(rivals: list[Plugin]) -> list[Plugin]:
    """Installing a stranger's plugin must not take away a name that one of our extras gives."""
    if len(rivals) < 2:
        return rivals
    ours = {f"tokenry-{extra}" for extra in (*EXTRAS.values(), "gguf")}
    return [plugin for plugin in rivals if plugin.distribution in ours] or rivals


def _without_takeover(plugin: Plugin) -> Plugin:
    taken = [name for name in plugin.names if name in NAMES]
    taken += [loader.name for loader in plugin.loaders if loader.name == BYTES.name]
    taken += [it.name for it in plugin.formats if it.name in (*PIPELINE_BACKENDS, BYTES.name)]
    if not taken:
        return plugin
    error = f"it claims the built-in name {taken[0]!r}, which only replace=True may replace"
    return Plugin(plugin.entry_point, error=error)


def _failure(plugin: Plugin) -> str:
    return (
        f" The plugin {plugin.entry_point.name!r} of {plugin.distribution} failed "
        f"({plugin.error}): repair or uninstall it."
    )


def _clash(what: str, plugins: Iterable[Plugin]) -> str:
    rivals = " and ".join(f"{it.entry_point.name!r} of {it.distribution}" for it in plugins)
    return f"The plugins {rivals} claim {what}. Uninstall one, or choose with TOKENRY_PLUGINS."


_registry = Registry()
_lock = threading.RLock()
_scanning = _scanned = False


def registry() -> Registry:
    """Return the registry, scanning for plugins on first use."""
    global _scanning, _scanned
    if not _scanned:
        with _lock:
            # A plugin that calls Tokenry while it is imported must not start a second scan.
            if not (_scanned or _scanning):
                _scanning = True
                try:
                    _registry.scan()
                    _scanned = True
                finally:
                    _scanning = False
    return _registry


def _forget_other_threads() -> None:
    global _lock, _scanning
    _lock, _scanning = threading.RLock(), False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


def list_backends() -> list[BackendInfo]:
    """Describe each backend, and each plugin that failed. No engine is imported."""
    return registry().backends()


def list_tokenizers() -> list[str]:
    """Return the names in the catalogue, and those that plugins and callers registered."""
    return registry().names()


def register_backend(loader: Loader, *, replace: bool = False) -> None:
    """Add a backend to this process, as a plugin's `tokenry_loaders()` would."""
    discovery.check_offer(loader, Loader, "claims", "load")
    registry().add_loader(loader, replace)


def register_tokenizer(name: str, source_or_factory: Target, *, replace: bool = False) -> None:
    """Give a name to a source, or to a function that returns a tokenizer or a source."""
    discovery.check_name(name, source_or_factory)
    registry().add_name(name, source_or_factory, replace)
