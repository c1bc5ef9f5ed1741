"""Asking plugins about a file or a name, so that one which fails harms no other."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tokenry._contract.format import Format
from tokenry._contract.loader import Loader
from tokenry._contract.locator import Locator
from tokenry._contract.source import Source
from tokenry._registry.extras import is_shipped
from tokenry._registry.registry import registry
from tokenry.errors import PluginError, TokenryError

OPENING_BYTES = 2**20
Offer = TypeVar("Offer", Loader, Format, Locator)


def claimants(
    offers: Iterable[Offer], claims: Callable[[Offer], object], notes: list[str] | None = None
) -> list[Offer]:
    """Return the offers that claim something, and add a sentence to `notes` for each that fails."""
    found = []
    for offer in offers:
        try:
            if claims(offer):
                found.append(offer)
        except (Exception, SystemExit) as error:
            if notes is not None:
                notes.append(f" The plugin's {offer.name!r} failed to look at it ({error!r}).")
    return found


def loaders_claiming(source: Source, notes: list[str] | None = None) -> list[Loader]:
    """Return the installed loaders that say that they can run a source."""
    return claimants(registry().loaders(), lambda loader: loader.claims(source), notes)


def recognize(data: bytes, location: str, formats: Iterable[Format]) -> Format | None:
    """Return the one of these formats that recognises a file by its first bytes."""
    opening = data[:OPENING_BYTES]
    found = claimants(formats, lambda format: format.recognises(opening))
    if len(found) > 1 and not is_shipped(found[0].name):
        raise PluginError(
            f"The formats {' and '.join(repr(format.name) for format in found)} all claim "
            f"{location}. Uninstall one, or choose with TOKENRY_PLUGINS."
        )
    return found[0] if found else None


@contextmanager
def plugin_errors(culprit: str, location: str) -> Iterator[None]:
    """Turn whatever a plugin raises into our error. An engine may panic, and a plugin may exit."""
    try:
        yield
    except (TokenryError, KeyboardInterrupt, MemoryError, Warning):
        raise
    except BaseException as error:
        raise PluginError(
            f"The {culprit} failed to load {location} ({type(error).__name__}: {error}). "
            "Check the file, or reinstall the plugin."
        ) from error
