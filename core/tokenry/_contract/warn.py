"""Warning the caller, at the line of their program that called Tokenry."""

import sys
import warnings

from tokenry.errors import TokenryWarning


def warn(message: str) -> None:
    """Issue a `TokenryWarning`, however deep in the core or a plugin the cause was found."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tokenry"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TokenryWarning, stacklevel=level)
