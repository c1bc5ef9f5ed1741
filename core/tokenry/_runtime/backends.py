"""Choosing the backend for a source, and loading it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tokenry._contract.loader import Loader
from tokenry._contract.source import Source
from tokenry._contract.warn import warn
from tokenry._formats.detect import unreadable
from tokenry._locate.folder import Folder
from tokenry._plugins.claims import backends_for, blaming, claimants, loaders_claiming
from tokenry._plugins.registry import registry
from tokenry._runtime.model import Model
from tokenry._settings.options import refusal
from tokenry._settings.switches import SWITCH_OPTIONS
from tokenry.errors import (
    DeclinedError,
    MissingPluginError,
    PluginError,
    TokenryError,
)

_warned: set[str] = set()


def load_model(source: Source, folder: Folder, backend: str | None) -> Model:
    """Load with the backend named, or with the first one that takes the source."""
    names = [backend] if backend else _candidates(source)
    unusable: dict[str, TokenryError] = {}
    why = (
        "it was asked for"
        if backend
        else f"it is the first installed that reads {source.file.name}"
    )
    declined: list[str] = []
    for loader in _in_turn(names, source, unusable):
        try:
            model = _load(loader, source, folder, "; ".join([why, *declined]))
        except DeclinedError as error:
            declined.append(f"{loader.name!r} declines it: {error}")
        except (MissingPluginError, PluginError) as error:
            unusable[loader.name] = error
        else:
            passed_over = names[: names.index(loader.name)]
            _warn_of_broken([unusable.get(name) for name in passed_over], loader.name)
            return model
    raise _failure(source, folder, names, declined, list(unusable.values()))


def _candidates(source: Source) -> Sequence[str]:
    if known := backends_for(source.file.format):
        return known
    if source.file.format in ("bytes", "small"):  # algorithms, which no file's content shows
        return [source.file.format]
    notes: list[str] = []
    names = sorted({loader.name for loader in loaders_claiming(source, notes)})
    if len(names) > 1:
        raise PluginError(
            f"The backends {' and '.join(map(repr, names))} all claim "
            f"{source.file.location}. Choose one with backend=."
        )
    if not names:
        raise unreadable(source.file, "".join(notes) + registry().failure_notes())
    return names


def _in_turn(
    names: Sequence[str], source: Source, unusable: dict[str, TokenryError]
) -> Iterator[Loader]:
    """Yield the loaders to try, the slow ones last, and note why the others cannot be used.

    Asking whether a backend's engine is installed takes time, so none is asked before its turn.
    """
    slow = []
    for name in names:
        try:
            loader = registry().loader(name, source.file.location)
        except (MissingPluginError, PluginError) as error:
            unusable[name] = error
            continue
        # Most files suit only one of our engines, and the others' refusals would be noise.
        if len(names) > 1 and not claimants([loader], lambda it: it.claims(source), []):
            continue
        if claimants([loader], lambda it: it.is_slow and it.is_slow(source), []):
            slow.append(loader)
        else:
            yield loader
    yield from slow


def _load(loader: Loader, source: Source, folder: Folder, reason: str) -> Model:
    _check_options(source, loader)
    if source.file.format is None:
        # A third party's format may need other files, which its patterns name.
        named = (name for name in loader.patterns if "*" not in name)
        others = {file.name: file for file in filter(None, map(folder.get, named))}
        source = source._replace(files={**others, **source.files})
    with blaming(f"backend {loader.name!r}", source.file.location):
        if not loader.claims(source):
            raise DeclinedError(f"it does not read files like {source.file.name}")
        return Model(source, loader.load(source), loader.name, reason)


def _check_options(source: Source, loader: Loader) -> None:
    format = registry().format(source.file.format)
    offered = [*loader.options, *(format.options if format else ())]
    if source.pipeline:  # the switches are in it already, and it has its own way to split
        offered = [*SWITCH_OPTIONS, *(option for option in offered if option != "pattern")]
    for option in source.options:
        if option not in offered:
            raise refusal(option, source.file.location, offered)
    if source.rules and not SWITCH_OPTIONS.keys() <= set(loader.options):
        raise DeclinedError("it does not know the rules of the model's family")


def _warn_of_broken(errors: list[TokenryError | None], taken: str) -> None:
    """The ids are the same, but the user has installed a backend that does not work."""
    for error in errors:
        if isinstance(error, PluginError):
            cause = str(error).rpartition(" needs the backend ")[2].partition("'")[2]
            if cause not in _warned:
                _warned.add(cause)
                message = f"{error} The backend {taken!r} is used in its place."
                warn(message)
            return


def _failure(
    source: Source,
    folder: Folder,
    tried: Sequence[str],
    declined: list[str],
    unusable: list[TokenryError],
) -> TokenryError:
    """Return the error that helps most, where no backend took a source."""
    reasons = "".join(f" The backend {reason.rstrip('.')}." for reason in declined)
    if unusable:
        # A broken backend comes before a missing one, and our light extra before the others.
        cause = next((it for it in unusable if isinstance(it, PluginError)), unusable[0])
        message = f"{reasons} {cause}".strip()
        if isinstance(cause, MissingPluginError):
            message += _other_file(source, folder)
        error = type(cause)(message)
        error.__cause__ = cause.__cause__
        return error
    if source.file.format is None and tried[0] not in [
        it.name for it in loaders_claiming(source, [])
    ]:
        return unreadable(source.file, reasons)
    others = [name for name in backends_for(source.file.format) if name not in tried]
    claiming = {loader.name for loader in loaders_claiming(source, [])}
    others = [name for name in others if name in claiming] or others[-1:]
    remedy = (
        f"Try {' or '.join(f'backend={it!r}' for it in others)}." if others else "Check the file."
    )
    return DeclinedError(f"Cannot load {source.file.location}.{reasons} {remedy}")


def _other_file(source: Source, folder: Folder) -> str:
    """Offer a file beside the chosen one, which we never take unasked since ids may differ."""
    for format in registry().formats():
        if format.follows_folder and format.name != source.file.format:
            for name in format.patterns:
                if "*" not in name and folder.names(name):
                    return f'\nOr read {name} beside it, with backend="{format.backends[0]}".'
    return ""
