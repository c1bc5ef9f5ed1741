"""What a load says where it cannot do as the model's own code does: a refusal, or one warning."""

from __future__ import annotations

from tokenry._contract.source import SourceFile
from tokenry._contract.warn import warn
from tokenry._formats.prepare import Prepared
from tokenry._locate.folder import Folder
from tokenry._plugins.registry import registry
from tokenry._plugins.shipped import EXTRAS
from tokenry._settings.config import CALLER, Config
from tokenry._settings.switches import LOWERCASE
from tokenry.errors import DeclinedError


def refuse_family(config: Config, folder: Folder, backend: str | None) -> None:
    """Refuse a class that needs what we lack, unless a third party's backend is named for it."""
    if config.family.needs and backend in (None, *EXTRAS):
        raise _declined(
            config,
            folder,
            f"{config.family.needs}",
            "Use transformers for it, or load the vocabulary's file alone if your text is "
            "prepared already.",
        )


def refuse_keys(config: Config, folder: Folder, prepared: Prepared) -> None:
    """Refuse a key with which the family, where it builds the tokenizer, needs what we lack."""
    if config.saved or prepared.head:
        return
    for key, (harmless, reason) in prepared.family.needs_unless.items():
        value = config.get(key, object)
        if value != harmless and (value or harmless):
            remedy = f"If your text is prepared already, pass {key}={harmless or False!r}."
            raise _declined(config, folder, f"{reason}, since {key} is {value!r:.80}", remedy)


def _declined(config: Config, folder: Folder, need: str, remedy: str) -> DeclinedError:
    name = config.identity.name or config.family_key
    return DeclinedError(f"Cannot load {folder.location}: {name} needs {need}. {remedy}")


def warn_of_doubts(prepared: Prepared, config: Config, folder: Folder) -> None:
    """Warn once where the files leave open how the model's authors prepared text."""
    file = prepared.source.file
    if config.saved or file.format is None:  # a third party's backend stands for the class
        return
    causes = []
    if config.identity.code:
        causes.append(f"{config.identity.code} is code that Tokenry does not run")
    if not prepared.family.format and (cause := _why_plain(prepared, config, folder)):
        causes.append(cause)
    if not causes:
        return
    how = "as it is" if _says_all(file) else "plainly"
    remedy = "Compare it with the model's own tokenizer on your text."
    if not _says_all(file):
        remedy = "Load a folder with the model's tokenizer.json if there is one."
    warn(
        f"{file.location} is loaded {how}, and its ids may not be the model's: "
        f"{', and '.join(causes)}. {remedy}"
    )


def _why_plain(prepared: Prepared, config: Config, folder: Folder) -> str | None:
    file = prepared.source.file
    if _says_all(file):
        return None
    if name := config.identity.name or config.family_key:
        return f"Tokenry does not know how the family {name!r} uses this file"
    knows_case = prepared.origins.get(LOWERCASE.name) == CALLER or config.has("do_lower_case")
    if file.format == "vocab.txt" and not knows_case:
        return "nothing names its model's family, or says whether to pass lowercase=True"
    if file.format == "sentencepiece" and config.has_folder and folder.names("vocab.json"):
        return "nothing names its model's family, which may take its ids from vocab.json"
    return None


def _says_all(file: SourceFile) -> bool:
    format = registry().format(file.format)
    if format is None:
        return file.format not in ("vocab.txt", "vocab.json")
    return not (format.follows_folder or "special_tokens" in format.options)
