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

    if (own_class or class_name) == "TikTokenTokenizer" and folder.names("tiktoken.model"):
        return Identity("TikTokenTokenizer", "kimi")  # its name alone could be anyone's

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
    if key in ("chatglm", "qwen") and not folder.names("tokenizer.json"):
        key = _chatglm_version(folder) if key == "chatglm" else _qwen_version(config, folder)
        code = code if key else f"this version of {name!r}"
    return Identity(name, key, code)


def _chatglm_version(folder: Folder) -> str | None:
    """Three versions share one class name, and the second and third even share their files."""
    if not folder.names("tokenizer.model"):
        return None  # the first has an ice_text.model, and rules that we do not know
    source = _source_code(folder, "tokenization_chatglm.py")
    return "chatglm2" if b'"eop"' in source and b"<|system|>" not in source else "chatglm"


def _qwen_version(config: Config, folder: Folder) -> str | None:
    """The models for text, images and sound share one class name, and add different tokens."""
    model = config.model_config()
    if "audio" in model:
        return None
    if model:
        return "qwenvl" if "visual" in model else "qwen"
    return "qwenvl" if b"<imgpad>" in _source_code(folder, "tokenization_qwen.py") else "qwen"


def _source_code(folder: Folder, name: str) -> bytes:
    """Return the text of a class, to be searched and never run."""
    file = folder.get(name)
    return file.data if file else b""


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
