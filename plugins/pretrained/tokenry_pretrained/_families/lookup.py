"""Finding a family, among our tables and those that plugins offer.

A key is a class's name without `Tokenizer`, in lower case. Saved folders store it, so it stays.
"""

from __future__ import annotations

from importlib import import_module

from tokenry import PluginError
from tokenry.plugin import registry
from tokenry_pretrained._families import names
from tokenry_pretrained._families.family import Family

# A table is imported only when those before it lack the key, so the commonest come first.
_TABLES = ("wordpiece", "bpe", "sentencepiece", "multilingual", "own_code", "refused")
_USUAL_FORMATS = ("ranks", "sentencepiece", "vocab.json", "vocab.txt")
_ALIASES = {name: key for key, listed in names.RELATIVES.items() for name in listed.split()}


def row(key: str) -> Family | None:
    """Return the family that has this key."""
    for table in _TABLES:
        families: dict[str, Family] = import_module(f"{__package__}.{table}").FAMILIES
        if key in families:
            return families[key]
    if family := _from_plugins(key):
        return family
    return Family(extra="small") if key in names.IN_EXTRA_SMALL else None


def _from_plugins(key: str) -> Family | None:
    """Return the family that a plugin offers. One that could be misread is an error."""
    offers = [
        offer for offer in registry().collect("tokenry_families") if _spelt_as_key(offer[0]) == key
    ]
    if not offers:
        return None
    name, family = offers[0]
    if not isinstance(family, Family):
        raise PluginError(
            f"A plugin offers a {type(family).__name__} as the family {name!r}. "
            "Its hook tokenry_families must give a tokenry_pretrained.Family."
        )
    if any(other != family for _, other in offers):
        raise PluginError(
            f"Plugins offer different families for {name!r}. Uninstall one of them, or list the "
            "plugins to use in TOKENRY_PLUGINS."
        )
    formats = sorted({*_USUAL_FORMATS, *(format.name for format in registry().formats())})
    if family.format not in (None, *formats) and not family.algorithm:
        raise PluginError(
            f"A plugin gives the family {name!r} the unknown format {family.format!r}. "
            f"Use one of {', '.join(map(repr, formats))}."
        )
    # Whoever adds a family knows the code that its folders ship.
    return family._replace(traits=family.traits | {"ships_code"})


def find_family(key: str | None) -> Family:
    """Return a key's family, or one that adds nothing."""
    return (row(key) if key else None) or Family()


def _spelt_as_key(name: str) -> str:
    key = name.removesuffix("Fast").removesuffix("Tokenizer").lower()
    return key.replace("-", "").replace("_", "")


def family_key(name: str) -> str | None:
    """Return the family's key for a `tokenizer_class` or a `model_type`."""
    key = _spelt_as_key(name)
    return _ALIASES.get(key) or (key if row(key) else None)


def is_known_class(name: str) -> bool:
    """Say whether we know what a class does. One that is named after a model type may do more."""
    key = _spelt_as_key(name)
    return name in names.GENERIC_CLASSES or key in names.RELATED_CLASSES or row(key) is not None
