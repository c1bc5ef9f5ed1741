"""Which family a folder is of, and whether it has code that we do not know."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokenry.plugin import Folder
from tokenry_pretrained._families import names
from tokenry_pretrained._families.family import Identity
from tokenry_pretrained._families.lookup import family_key, find_family, is_known_class

if TYPE_CHECKING:
    from tokenry_pretrained._config.config import Config


def identify(config: Config, folder: Folder) -> Identity:
    """Go by the tokenizer's class, then by the model's type, and then by the files."""
    class_name = config.get("tokenizer_class", str, default=False)
    model = config.model_config() if class_name is None else {}
    own_class = _class_in_auto_map(config.stated("auto_map"), model.get("auto_map"))
    class_name = _text(class_name or model.get("tokenizer_class"))
    name = class_name or _text(model.get("model_type"))

    code = None
    if own_class and "ships_code" in find_family(family_key(own_class)).traits:
        name = own_class
    elif class_name and not is_known_class(class_name):
        code = f"its class {class_name!r}"
    elif own_class:
        code = f"the class {own_class!r} in its auto_map"

    if name is None or name in names.GENERIC_CLASSES:
        return Identity(None, _by_signs(config, folder), code)
    key = family_key(name)
    meant = names.MISNAMED.get(key or "")
    if (
        meant
        and config.stated("do_lower_case")
        and config.model_config().get("model_type") == meant
    ):
        key = meant
    if name in names.TEKKEN and folder.names("tekken.json") and not folder.names("tokenizer.json"):
        key = names.TEKKEN_FAMILY
    return Identity(name, key, code)


def _class_in_auto_map(*auto_maps: object) -> str | None:
    """Return the name of the tokenizer class that a folder ships as code, if it does."""
    for classes in auto_maps:
        # Older configs list the tokenizer's classes alone, and others may map only the model.
        if isinstance(classes, dict):
            classes = classes.get("AutoTokenizer")
        for reference in filter(None, classes if isinstance(classes, list) else [classes]):
            return str(reference).rpartition(".")[2]
    return None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _by_signs(config: Config, folder: Folder) -> str | None:
    if folder.names("tokenizer.json"):  # it says all that a family would
        return None
    return next((sign.family for sign in names.SIGNS if _shows(sign, config, folder)), None)


def _shows(sign: names.Sign, config: Config, folder: Folder) -> bool:
    for key, wanted in sign.keys.items():
        value = config.stated(key)
        if isinstance(value, dict):  # a token with its flags
            value = value.get("content")
        if value is None or wanted not in (None, value):
            return False
    if not folder.names(sign.file):
        return False
    if not sign.lines:
        return True
    lines = {line.rstrip() for line in folder.read(sign.file).data.split(b"\n")}
    return all(line.encode() in lines for line in sign.lines)
