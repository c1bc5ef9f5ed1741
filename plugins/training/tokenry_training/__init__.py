"""`train`, `extend` and `prune`. Tokenry finds this by its entry point."""

from types import ModuleType

from tokenry.plugin import hookimpl


@hookimpl
def tokenry_training() -> ModuleType:
    """Return the module with the functions that `tokenry.train` and its kin call."""
    from tokenry_training import _api

    return _api
