"""Marking a plugin's hooks, and checking them against their specifications.

Importing pluggy would be a quarter of every start. So hooks that are written exactly as specified
are taken as they are, and pluggy judges only a plugin that has any other.
"""

from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from tokenry import hookspecs

Hook = tuple[Callable[..., Any], tuple[str, ...]]  # a function, and the arguments that it takes
_MARK = "tokenry_impl"  # where pluggy looks for a hook's options


def hookimpl(function: Any = None, **options: Any) -> Any:
    """Mark a hook, such as `tokenry_loaders()`. The options are those of pluggy's marker."""
    if options or function is None:
        import pluggy

        return pluggy.HookimplMarker("tokenry")(function, **options)
    setattr(function, _MARK, {})
    return function


def hooks_of(plugin: object, name: str) -> dict[str, Hook]:
    """Return a plugin's hooks, or raise an error that says which one is wrong."""
    members = vars(plugin).items() if isinstance(plugin, ModuleType) else ()
    likely = [(key, it) for key, it in members if type(it) is FunctionType or "tokenry_" in key]
    marked = {key: function for key, function in likely if hasattr(function, _MARK)}
    if marked and all(_is_as_specified(key, function) for key, function in marked.items()):
        return {key: (function, _arguments(function)) for key, function in marked.items()}
    import pluggy

    manager = pluggy.PluginManager("tokenry")
    for key, specification in vars(hookspecs).items():
        if key.startswith("tokenry_"):
            pluggy.HookspecMarker("tokenry")(specification)
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, name)
    manager.check_pending()
    found = {call.name: call.get_hookimpls()[0] for call in manager.get_hookcallers(plugin) or ()}
    return {key: (hook.function, hook.argnames) for key, hook in found.items()}


def _is_as_specified(name: str, function: Any) -> bool:
    is_bare = isinstance(function, FunctionType) and vars(function) == {_MARK: {}}
    is_known = name.startswith("tokenry_") and hasattr(hookspecs, name)
    return is_bare and is_known and _arguments(function) == _arguments(getattr(hookspecs, name))


def _arguments(function: Any) -> tuple[str, ...]:
    return tuple(function.__code__.co_varnames[: function.__code__.co_argcount])
