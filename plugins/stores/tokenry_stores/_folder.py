"""Loading a tokenizer from a folder or a file in a store. Nothing is cached."""

import posixpath
from contextvars import ContextVar

from tokenry import OfflineError, StorageError
from tokenry.plugin import (
    Folder,
    LocatedFiles,
    RangedFile,
    Request,
    SourceFile,
    matching,
    read_ranged,
)
from tokenry_stores._store import Entry, Store, without_keys

_ON_THIS_MACHINE = ("file://", "local://", "memory://")
_VERSION_KEYS = ("size", "ETag", "etag", "generation", "mtime", "created")

last_opened: ContextVar["StoreFolder | None"] = ContextVar("last_opened", default=None)
"""`save` opens a folder to plan its changes, and then writes them if that view still holds."""


def open_url(url: str, request: Request) -> Folder | LocatedFiles:
    """Return the folder at a URL, which may be empty, or the file there with its folder."""
    request.refuse(without_keys(url), "revision")
    if request.is_offline() and not url.startswith(_ON_THIS_MACHINE):
        raise OfflineError(
            f"Tokenry is offline, and keeps no copy of {without_keys(url)}. Allow requests, or "
            "use a local folder."
        )
    store = Store(url)
    path, location = store.root, store.location
    if request.subfolder:
        path, location = f"{path}/{request.subfolder}", f"{location}/{request.subfolder}"
    entry = store.entry(path)
    if entry is None or entry["type"] == "directory" or _is_web_page(entry):
        folder = StoreFolder(store, path, location)
        last_opened.set(folder if request.refresh else None)
        return folder
    folder = StoreFolder(store, posixpath.dirname(path), posixpath.dirname(location))
    return LocatedFiles(folder, _read(store, path, location, entry))


def _is_web_page(entry: Entry) -> bool:
    """A web server answers for a folder with a page that lists it."""
    return entry.get("mimetype") == "text/html"


class StoreFolder(Folder):
    """A folder in a store. Each of its subfolders is listed once."""

    def __init__(self, store: Store, path: str, location: str) -> None:
        super().__init__(location)
        self._store = store
        self._path = path
        self._listings: dict[str, dict[str, Entry]] = {}
        self._patterns: set[str] = set()

    def names(self, pattern: str) -> list[str]:
        return matching(self._listing(pattern), pattern)

    def fetch(self, name: str) -> SourceFile:
        entry = self._listing(name)[name]
        return _read(self._store, f"{self._path}/{name}", f"{self.location}/{name}", entry)

    def finish(self) -> None:
        """Refuse what was read during a save, since it may be a part of each of two tokenizers."""
        if self.has_changed():
            raise StorageError(f"{self.location} changed while it was being loaded. Load it again.")

    def has_changed(self) -> bool:
        listings = self._listings.items()
        return any(self._versions(self._list(key)) != self._versions(old) for key, old in listings)

    def _versions(self, listing: dict[str, Entry]) -> dict[str, object]:
        """A training run may well write other files there meanwhile."""
        asked = (name for pattern in self._patterns for name in matching(listing, pattern))
        return {name: [listing[name].get(key) for key in _VERSION_KEYS] for name in asked}

    def _listing(self, pattern: str) -> dict[str, Entry]:
        self._patterns.add(pattern)
        # Many web servers list nothing, so there each file is asked for by its name.
        by_name = "http" in self._store.protocols and "*" not in pattern
        key = pattern if by_name else posixpath.join(posixpath.dirname(pattern), "*")
        if key not in self._listings:
            self._listings[key] = self._list(key)
        return self._listings[key]

    def _list(self, key: str) -> dict[str, Entry]:
        if not key.endswith("*"):
            entry = self._store.entry(f"{self._path}/{key}")
            return {} if entry is None else {key: entry}
        subfolder = posixpath.dirname(key)
        found = self._store.files_in(f"{self._path}/{subfolder}".rstrip("/"))
        return {posixpath.join(subfolder, name): entry for name, entry in found.items()}


def _read(store: Store, path: str, location: str, entry: Entry) -> SourceFile:
    """Read by ranges, so that only the start of a large GGUF file is fetched."""
    size, whole = entry.get("size"), None
    if size is None:
        with store.reporting("read"):
            whole = bytes(store.files.cat_file(path))
        size = len(whole)

    def read(start: int, length: int) -> bytes:
        nonlocal whole
        stop = min(start + length, size)
        if whole is None and start < stop:
            with store.reporting("read"):
                data = bytes(store.files.cat_file(path, start=start, end=stop))
            if len(data) == stop - start:
                return data
            if len(data) != size:
                raise StorageError(f"{location} changed while it was being loaded. Load it again.")
            whole = data  # A plain web server sends the whole file for any range.
        return (whole or b"")[start:stop]

    return read_ranged(RangedFile(posixpath.basename(location), location, size, read))
