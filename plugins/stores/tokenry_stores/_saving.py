"""Saving a tokenizer to a store, which has no locks and cannot rename.

A save announces itself with a hidden, empty file, and writes only while that is the only one. One
that stays for long was left by a save that was killed, and the next save removes it.
"""

import random
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from tokenry import StorageError
from tokenry_stores._folder import last_opened
from tokenry_stores._store import Store

_MARKER = ".tokenry-saving-"
_PATIENCE_SECONDS = 20.0


def write(url: str, files: Mapping[str, bytes], remove: Sequence[str]) -> None:
    """Remove and then write, in the given orders. At no time does a mixture load."""
    store = Store(url)
    planned_on = last_opened.get()
    last_opened.set(None)
    if planned_on is None or planned_on.location != store.location:
        raise StorageError(f"Cannot save to {store.location}: it is a file. Name a folder.")
    with _sole_writer(store) as marker:
        if planned_on.has_changed():
            raise _other_save(store)
        for name in remove:
            _require_marker(store, marker)
            store.remove(f"{store.root}/{name}")
        for name, data in files.items():
            _require_marker(store, marker)
            store.put(f"{store.root}/{name}", data)
        _require_marker(store, marker)


@contextmanager
def _sole_writer(store: Store) -> Iterator[str]:
    own = _MARKER + uuid.uuid4().hex
    first_seen: dict[str, float] = {}
    while True:
        store.put(f"{store.root}/{own}", b"")
        others = [name for name in store.files_in(store.root) if name.startswith(_MARKER)]
        if others == [own]:
            break
        store.remove(f"{store.root}/{own}")
        if own not in others:
            raise _other_save(store)
        for name in others:
            waited = time.monotonic() - first_seen.setdefault(name, time.monotonic())
            if name != own and waited >= _PATIENCE_SECONDS:
                store.remove(f"{store.root}/{name}")
        # Two saves that saw each other must not come back at the same moment.
        time.sleep(random.SystemRandom().uniform(0.05, 0.5))
    try:
        yield f"{store.root}/{own}"
    finally:
        with suppress(StorageError):
            store.remove(f"{store.root}/{own}")


def _require_marker(store: Store, marker: str) -> None:
    if store.entry(marker) is None:
        raise _other_save(store)


def _other_save(store: Store) -> StorageError:
    return StorageError(
        f"Cannot save to {store.location}: another save wrote there at the same time. Save again."
    )
