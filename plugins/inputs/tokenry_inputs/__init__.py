"""Model inputs: offsets, windows, truncation and padding. Tokenry finds this by its entry point."""

from types import ModuleType

from tokenry.plugin import hookimpl


@hookimpl
def tokenry_inputs() -> ModuleType:
    """Return the module whose functions do the work of a tokenizer's methods."""
    from tokenry_inputs import _methods

    return _methods
