"""Checking what a caller passes, and making it fit for an engine."""

import math
import operator
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from tokenry.errors import OptionError


def thread_count(threads: int | None = None) -> int:
    """Check a number of threads. None stands for every core that this process may use."""
    if threads is None:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        available = len(cores) or os.cpu_count() or 1
        return min(available, _cpu_quota() or available)
    if operator.index(threads) < 1:
        raise OptionError(f"threads must be at least 1, not {threads}.")
    return threads


@cache
def _cpu_quota(root: Path = Path("/")) -> int | None:
    """Return the cores' worth of time that a container may use. It may see many more cores."""
    quotas = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            # The first version of cgroups names its controllers, and has two files.
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                folder = root / "sys/fs/cgroup" / controllers / level
                with suppress(OSError, ValueError):  # "max" is no number, and no limit
                    quota, period = " ".join((folder / name).read_text() for name in files).split()
                    quotas.append(math.ceil(int(quota) / int(period)))
    return min((quota for quota in quotas if quota > 0), default=None)


def check_flags(**flags: object) -> None:
    """Raise `TypeError` for a collection or a text in a flag's place, which would pass for True."""
    for name, value in flags.items():
        if hasattr(value, "__len__") and getattr(value, "ndim", None) != 0:
            raise TypeError(f"{name} is True or False, not {value!r:.80}")


def repaired(text: object) -> str:
    """Return a text that can be encoded: a lone surrogate becomes U+FFFD."""
    if not isinstance(text, str):
        raise TypeError(f"The text must be a str, not {type(text).__name__}") from None
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def refuse_mapping(value: object, what: str) -> None:
    """Raise for a dict or a table, since going through one gives its keys and no error."""
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        raise TypeError(
            f"Expected a list of {what}, not a {type(value).__name__}. Pick a key of it"
        )


def as_list(ids: Any) -> list[Any]:
    """Return the items of a list, a buffer, an array or a tensor."""
    if isinstance(ids, str):
        raise TypeError("Ids are a sequence of integers, not a str")
    refuse_mapping(ids, "ids")
    return list(ids.tolist() if hasattr(ids, "tolist") else ids)


def as_row(row: int, ids: Any) -> list[Any]:
    """Return `as_list(ids)` for a row of a batch. The error, as for a null, names the row."""
    try:
        return as_list(ids)
    except TypeError as error:
        raise TypeError(f"Row {row} is {ids!r:.40}, and not a row of ids. {error}") from None


def one_or_many(ids: Any) -> list[Any]:
    """Return `as_list(ids)`, or a list of one id: an integer, or an array with no dimension."""
    is_one = not hasattr(ids, "__len__") or getattr(ids, "ndim", None) == 0
    return [ids] if is_one and hasattr(ids, "__index__") else as_list(ids)
