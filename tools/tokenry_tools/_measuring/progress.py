"""The progress bar of `measure`, `count` and `compare`."""

import sys
from typing import Any

# Work that ends sooner gets no bar, unless one was asked for.
_SECONDS_BEFORE_SHOWING = 1


def progress_bar(progress: bool | None, unit: str) -> Any:
    """Return a bar on standard error. If `progress` is None, only a terminal shows it."""
    on_terminal = bool(sys.stderr and sys.stderr.isatty())
    if not (on_terminal if progress is None else progress):
        return _NoBar()
    from tqdm import tqdm

    return tqdm(
        unit=unit,
        unit_scale=True,
        dynamic_ncols=True,
        miniters=0,
        leave=bool(progress),
        delay=0 if progress else _SECONDS_BEFORE_SHOWING,
    )


class _NoBar:
    """Spares a script the time that importing tqdm takes."""

    n = 0

    def _ignore(self, *arguments: object, **keywords: object) -> None:
        pass

    update = set_postfix_str = close = _ignore
