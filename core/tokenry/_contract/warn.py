"""Warning the caller, at the line of their program that called Tokenry."""

import sys
import warnings

from tokenry.errors import TokenryWarning


def warn(message: str) -> None:
    """Issue a `TokenryWarning`, however deep in the core the cause was found."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "tokenry":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TokenryWarning, stacklevel=level)
