"""The backends, formats and names that this process knows."""

import os
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from tokenry._contract.format import Format
from tokenry._contract.loader import Loader
from tokenry._contract.locator import Locator, Request
from tokenry._registry import discovery, extras
from tokenry._registry.bytes_backend import LOADER as BYTES
from tokenry._registry.discovery import Plugin, Target
from tokenry._registry.entry_points import is_allowed
from tokenry._registry.install import install_hint, missing_extra
from tokenry.errors import MissingPluginError, OptionError, PluginError

_BARRED = "TOKENRY_PLUGINS does not list it. Add it there, or unset the variable."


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
        self._late_failures: dict[str, None] = {}

    def scan(self) -> None:
        """Ask the installed plugins."""
        found = sorted(discovery.discover(), key=lambda plugin: not _is_ours(plugin))
        locators = (locator for plugin in found for locator in plugin.locators)
        reserved = {BYTES.name, *(name for locator in locators for name in locator.names)}
        self._plugins = [_without_takeover(plugin, reserved) for plugin in found]

    def ask(self, hook: str, **arguments: Any) -> Any:
        """Return the first answer to a hook that asks for a service, or None."""
        answers = (plugin.call(hook, **arguments) for plugin in self._plugins)
        return next((answer for answer in answers if answer is not None), None)

    def service(self, hook: str, needed_by: str, **arguments: Any) -> Any:
        """Return the first answer to a hook, or raise an error that names the extra for it."""
        answer = self.ask(hook, **arguments)
        if answer is None:
            raise self.missing(needed_by, extras.HOOK_EXTRAS[hook])
        return answer

    def collect(self, hook: str) -> list[Any]:
        """Return what all plugins offer through a hook, ours first. A mapping gives its items."""
        offers: list[Any] = []
        for plugin in self._plugins:
            try:
                answer = plugin.call(hook) or ()
                offers += list(answer.items() if isinstance(answer, Mapping) else answer)
            except (Exception, SystemExit) as error:  # it must not hide the others' offers
                self._late_failures[_failure(plugin._replace(error=repr(error)))] = None
        return offers

    def has_plugin(self, name: str) -> bool:
        """Say whether the entry point of this name has loaded."""
        return any(plugin.entry_point.name == name and plugin.hooks for plugin in self._plugins)

    def has_hook(self, hook: str) -> bool:
        """Say whether any plugin implements a hook."""
        return any(hook in plugin.hooks for plugin in self._plugins)

    def missing(self, needed_by: str, extra: str) -> MissingPluginError | PluginError:
        """Return the error for one of our plugins that is broken, barred or not installed."""
        for plugin in self._plugins:
            if plugin.entry_point.name == extra and plugin.error:
                return PluginError(f"{needed_by} needs the extra `{extra}`.{_failure(plugin)}")
        if not is_allowed(extra):
            return MissingPluginError(f"{needed_by} needs the extra `{extra}`. {_BARRED}")
        return missing_extra(needed_by, extra)

    def locators(self) -> list[Locator]:
        """Return every kind of name, with those that formats bring."""
        found = [locator for plugin in self._plugins for locator in plugin.locators]
        return found + [_locator_of(format) for format in self.formats() if format.locate]

    def _offers(self, name: str) -> list[Loader]:
        """Return the loaders that have a right to this name. More than one is a clash."""
        if name in self._loaders or name == BYTES.name:
            return [self._loaders.get(name, BYTES)]
        plugins = _ours_first(self._offering(name))
        return [loader for plugin in plugins for loader in plugin.loaders if loader.name == name]

    def _offering(self, name: str) -> list[Plugin]:
        return [plugin for plugin in self._plugins if name in _names(plugin.loaders)]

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
        entry_point = extras.BACKEND_EXTRAS.get(name, name)
        for plugin in self._plugins:
            if plugin.entry_point.name == entry_point and plugin.error:
                raise PluginError(f"{needs}.{_failure(plugin)}")

        if not is_allowed(entry_point):
            remedy = _BARRED
        elif name in extras.BACKEND_EXTRAS:
            remedy = install_hint(extras.BACKEND_EXTRAS[name])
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
            in_use = [loader for loader in plugin.loaders if loader.name not in self._loaders]
            found = [self._inspect(loader) for loader in in_use]
            if plugin.error:
                found.append(BackendInfo(plugin.entry_point.name, False, plugin.error, None, None))
            rows += [row._replace(distribution=plugin.entry_point.distribution) for row in found]
        return sorted(rows, key=lambda row: (row.name, not row.available))

    def formats(self) -> list[Format]:
        """Return every format: those that we ship first, with stand-ins for the missing ones."""
        offered = (format for plugin in self._plugins for format in plugin.formats)
        names = dict.fromkeys(_names([*extras.STAND_INS, *offered]))
        return [format for name in names for format in self._formats_named(name)]

    def _formats_named(self, name: str | None) -> list[Format]:
        offering = [plugin for plugin in self._plugins if name in _names(plugin.formats)]
        offers = [format for plugin in _ours_first(offering) for format in plugin.formats]
        return [format for format in offers or extras.STAND_INS if format.name == name]

    def format(self, name: str | None) -> Format | None:
        """Return the format of this name, or None."""
        return next(iter(self._formats_named(name)), None)

    def failure_notes(self) -> str:
        """Return a sentence for each plugin that failed, since one may have been the answer."""
        failed = [_failure(plugin) for plugin in self._plugins if plugin.error]
        return "".join([*failed, *self._late_failures])

    def names(self) -> list[str]:
        """Return every name that is known without a search."""
        offered = (name for plugin in self._plugins for name in plugin.names)
        listed = (name for locator in self.locators() for name in locator.names)
        return sorted({BYTES.name, *listed, *self._names, *offered})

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


def _names(offers: Iterable[Loader | Format]) -> list[str]:
    return [offer.name for offer in offers]


def _is_ours(plugin: Plugin) -> bool:
    name, _, distribution = plugin.entry_point
    return name in extras.OUR_PLUGINS and distribution == f"tokenry-{name}"


def _ours_first(rivals: list[Plugin]) -> list[Plugin]:
    """Installing a stranger's plugin must not take away a name that one of our extras gives."""
    return list(filter(_is_ours, rivals)) or rivals


def _locator_of(format: Format) -> Locator:
    prefix = f"{format.scheme}:"

    def find(locate: Any, name: str, request: Request) -> Any:
        request.refuse(name, "revision", "subfolder")
        return locate(name.removeprefix(prefix))

    return Locator(format.name, lambda name: name.startswith(prefix), partial(find, format.locate))


def _without_takeover(plugin: Plugin, reserved: set[str]) -> Plugin:
    taken = [name for name in plugin.names if name in reserved]
    taken += [name for name in _names([*plugin.loaders, *plugin.formats]) if name == BYTES.name]
    taken += [name for name in _names(plugin.formats) if name in extras.LAYOUT_FILES]
    if not taken:
        return plugin
    error = f"it claims the built-in name {taken[0]!r}, which only replace=True may replace"
    return Plugin(plugin.entry_point, error=error)


def _failure(plugin: Plugin) -> str:
    return (
        f" The plugin {plugin.entry_point.name!r} of {plugin.entry_point.distribution} failed "
        f"({plugin.error}): repair or uninstall it."
    )


def _clash(what: str, plugins: Iterable[Plugin]) -> str:
    entry_points = (plugin.entry_point for plugin in plugins)
    rivals = " and ".join(f"{name!r} of {distribution}" for name, _, distribution in entry_points)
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
    """Describe each backend, and each plugin that failed. No engine is imported.

    Examples:
        >>> "bytes" in [info.name for info in list_backends() if info.available]
        True
    """
    return registry().backends()


def list_tokenizers() -> list[str]:
    """Return the names that `get_tokenizer` knows without a path or a search.

    Examples:
        >>> "bytes" in list_tokenizers()
        True
    """
    return registry().names()


def register_backend(loader: Loader, *, replace: bool = False) -> None:
    """Add a backend to this process, as a plugin's `tokenry_loaders()` would.

    Args:
        loader: What builds the backend.
        replace: Whether it may take the place of a backend of the same name.

    Raises:
        OptionError: The name is taken.

    Examples:
        >>> from tokenry.plugin import Loader
        >>> register_backend(Loader("acme", ["*.acme"], claims=lambda source: False, load=print))
    """
    registry().add_loader(discovery.checked_offer(loader, Loader), replace)


def register_tokenizer(name: str, source_or_factory: Target, *, replace: bool = False) -> None:
    """Give a tokenizer a name in this process.

    Args:
        name: The new name.
        source_or_factory: A source, or a function that returns a source or a tokenizer.
        replace: Whether it may take over a name that exists.

    Raises:
        OptionError: The name is taken.

    Examples:
        >>> register_tokenizer("raw", "bytes")
        >>> get_tokenizer("raw").encode("Hi")
        [72, 105]
    """
    discovery.check_name(name, source_or_factory)
    registry().add_name(name, source_or_factory, replace)
