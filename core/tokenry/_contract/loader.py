"""A loader: a plugin's claim on sources."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tokenry._contract.protocols import Backend
from tokenry._contract.source import Source
from tokenry.errors import PluginError


class Loader(NamedTuple):
    """Tells the core how to build a backend. Only the first four fields are needed.

    Attributes:
        name: What `backend=` calls it.
        patterns: The names of its files, with `*` as a wildcard, where no `Format` gives them.
        claims: Says, after a cheap look, whether it can run a source.
        load: Builds the backend. It may still raise `DeclinedError`.
        options: The keywords of `get_tokenizer` that `load` honours.
        engine: Describes the engine without importing it, or raises if it cannot run.
        is_slow: Says whether to try the other backends for a source first.
    """

    name: str
    patterns: Sequence[str]
    claims: Callable[[Source], bool]
    load: Callable[[Source], Backend]
    options: Sequence[str] = ()
    engine: Callable[[], str] | None = None
    is_slow: Callable[[Source], bool] | None = None


def require(distribution: str, minimum: str = "0", below: str | None = None) -> str:
    """Return `"name version"` for an installed distribution, or raise if it does not fit."""
    import importlib_metadata
    from packaging.version import Version

    wanted = f"{distribution}>={minimum}" + (f",<{below}" if below else "")
    remedy = f'Run: pip install "{wanted}"'
    try:
        version = importlib_metadata.version(distribution)
    except importlib_metadata.PackageNotFoundError:
        raise PluginError(f"{distribution} is not installed. {remedy}") from None
    # A release candidate counts as its release, so 1.0rc1 is not below 1.
    release = Version(Version(version).base_version)
    if release < Version(minimum) or (below and release >= Version(below)):
        raise PluginError(f"{distribution} {version} is not a supported version. {remedy}")
    return f"{distribution} {version}"
