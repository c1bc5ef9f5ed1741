"""Choosing the backend for a source, and loading it."""

from collections.abc import Iterator, Sequence

from tokenry._backend.loaded import LoadedBackend
from tokenry._contract.loader import Loader
from tokenry._contract.source import Source
from tokenry._contract.warn import warn
from tokenry._registry.claims import claimants, loaders_claiming, plugin_errors
from tokenry._registry.registry import registry
from tokenry.errors import DeclinedError, MissingPluginError, OptionError, PluginError, TokenryError

_warned: set[str] = set()


def load_backend(source: Source, names: Sequence[str], prefers_fast: bool = True) -> LoadedBackend:
    """Load a source with the first of these backends that takes it."""
    unusable: dict[str, TokenryError] = {}
    declined: list[str] = []
    why = f"it is the first installed that reads {source.file.name}"
    if len(names) == 1:
        why = f"it was asked for, or is the only one that reads {source.file.name}"
    for loader in _in_turn(names, source, unusable, prefers_fast):
        try:
            backend = _load(loader, source, "; ".join([why, *declined]))
        except DeclinedError as error:
            declined.append(f"{loader.name!r} declines it: {error}")
        except (MissingPluginError, PluginError) as error:
            unusable[loader.name] = error
        else:
            passed_over = names[: names.index(loader.name)]
            _warn_of_broken([unusable.get(name) for name in passed_over], loader.name)
            return backend
    raise _failure(source, names, declined, list(unusable.values()))


def _in_turn(
    names: Sequence[str], source: Source, unusable: dict[str, TokenryError], prefers_fast: bool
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
        if len(names) > 1 and not claimants([loader], lambda offer: offer.claims(source)):
            continue
        may_be_slow = [loader] if prefers_fast else []
        if claimants(may_be_slow, lambda offer: offer.is_slow and offer.is_slow(source)):
            slow.append(loader)
        else:
            yield loader
    yield from slow


def _load(loader: Loader, source: Source, reason: str) -> LoadedBackend:
    format = registry().format(source.file.format)
    offered = [*loader.options, *(format.options if format else ())]
    for option in source.options.keys() - set(offered):
        raise OptionError(
            f"The option {option}= is unknown to the backend {loader.name!r}, and cannot be "
            f"honoured for {source.file.location}. Leave it out."
        )
    # A backend that takes the switches of a model's folder takes the rules of its family too.
    if source.rules and not {"lowercase", "strip_accents", "add_prefix_space"} <= set(offered):
        raise DeclinedError("it does not know the rules of the model's family")
    with plugin_errors(f"backend {loader.name!r}", source.file.location):
        if not loader.claims(source):
            raise DeclinedError(f"it does not read files like {source.file.name}")
        return LoadedBackend(source, loader.load(source), loader.name, reason)


def _warn_of_broken(errors: list[TokenryError | None], taken: str) -> None:
    """The ids are the same, but the user has installed a backend that does not work."""
    for error in errors:
        if isinstance(error, PluginError):
            cause = str(error).rpartition(" needs the backend ")[2].partition("'")[2]
            if cause not in _warned:
                _warned.add(cause)
                warn(f"{error} The backend {taken!r} is used in its place.")
            return


def _failure(
    source: Source, tried: Sequence[str], declined: list[str], unusable: list[TokenryError]
) -> TokenryError:
    """Return the error that helps most, where no backend took a source."""
    reasons = "".join(f" The backend {reason.rstrip('.')}." for reason in declined)
    if unusable:
        # A broken backend comes before a missing one, and our light extra before the others.
        cause = next((error for error in unusable if isinstance(error, PluginError)), unusable[0])
        failure = type(cause)(f"{reasons} {cause}".strip())
        failure.__cause__ = cause.__cause__
        return failure
    others = [f"backend={loader.name!r}" for loader in loaders_claiming(source)]
    others = [other for other in others if other not in [f"backend={name!r}" for name in tried]]
    remedy = f"Try {' or '.join(others)}." if others else "Check the file, or leave out backend=."
    return DeclinedError(f"Cannot load {source.file.location}.{reasons} {remedy}")
