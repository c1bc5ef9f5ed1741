"""Text that goes on from earlier ids, both ways. Tokenry finds this by its entry point."""

from types import ModuleType

from tokenry.plugin import hookimpl


@hookimpl
def tokenry_streams() -> ModuleType:
    """Return the module whose members do the work of a tokenizer's methods."""
    from tokenry_streams import _methods

    return _methods
