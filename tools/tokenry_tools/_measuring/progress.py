"""The progress bar of `measure`, `count` and `compare`."""

import sys
from typing import Any

# Work that ends sooner gets no bar, unless one was asked for.
_SECONDS_BEFORE_SHOWING = 1


def progress_bar(progress: bool | None, total: int | None, unit: str) -> Any:
    """Return a bar on standard error. If `progress` is None, only a terminal shows it."""
    from tqdm import tqdm

    on_terminal = bool(sys.stderr and sys.stderr.isatty())
    return tqdm(
        total=total,
        unit=unit,
        unit_scale=True,
        dynamic_ncols=True,
        miniters=0,
        leave=bool(progress),
        delay=0 if progress else _SECONDS_BEFORE_SHOWING,
        disable=not (on_terminal if progress is None else progress),
    )
