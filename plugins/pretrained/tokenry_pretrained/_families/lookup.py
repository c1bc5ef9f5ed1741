"""Finding a family, among our tables and those that plugins offer.

A key is a class's name without `Tokenizer`, in lower case. Saved folders store it, so it stays.
"""

from __future__ import annotations

from importlib import import_module

from tokenry.plugin import collect
from tokenry_pretrained._families import names
from tokenry_pretrained._families.family import Family

# A table is imported only when those before it lack the key, so the commonest come first.
_TABLES = ("wordpiece", "bpe", "sentencepiece", "multilingual", "own_code", "refused")
_ALIASES = {name: key for key, listed in names.RELATIVES.items() for name in listed.split()}


def row(key: str) -> Family | None:
    """Return the family that has this key."""
    for table in _TABLES:
        families: dict[str, Family] = import_module(f"{__package__}.{table}").FAMILIES
        if key in families:
            return families[key]
    for name, family in collect("tokenry_families"):
        if _spelt_as_key(name) == key and isinstance(family, Family):
            # Whoever adds a family knows the code that its folders ship.
            return family._replace(traits=family.traits | {"ships_code"})
    return Family(extra="small") if key in names.IN_EXTRA_SMALL else None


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
