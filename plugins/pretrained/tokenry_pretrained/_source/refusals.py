"""Refusing a load whose ids might not be the model's."""

from tokenry import DeclinedError
from tokenry.plugin import Folder, is_shipped, registry
from tokenry_pretrained._config.config import Config
from tokenry_pretrained._source.prepare import Prepared


def refuse_family(config: Config, folder: Folder, backend: str | None) -> None:
    """Refuse a class that needs what we lack, unless a third party's backend is named for it."""
    if backend is not None and not is_shipped(backend):
        return
    if config.family.needs:
        raise _needs(
            config,
            folder,
            config.family.needs,
            "Use transformers for it, or load the vocabulary's file alone if your text is "
            "prepared already.",
        )
    if config.family.extra and (backend == config.family.extra or not _has_whole_json(folder)):
        raise registry().missing(folder.location, config.family.extra)


def _has_whole_json(folder: Folder) -> bool:
    """Say whether a `tokenizer.json` leaves nothing that changes ids to a family."""
    file = folder.get("tokenizer.json")
    return file is not None and bool(file.json().get("post_processor"))


def refuse_keys(config: Config, folder: Folder, prepared: Prepared) -> None:
    """Refuse a key with which the family, where it builds the tokenizer, needs what we lack."""
    if config.saved or prepared.head:
        return
    for key, (harmless, reason) in prepared.family.needs_unless.items():
        value = config.get(key, object)
        if value != harmless and (value or harmless):
            remedy = f"If your text is prepared already, pass {key}={harmless or False!r}."
            raise _needs(config, folder, f"{reason}, since {key} is {value!r:.80}", remedy)


def _needs(config: Config, folder: Folder, need: str, remedy: str) -> DeclinedError:
    name = config.identity.name or config.family_key
    return DeclinedError(f"Cannot load {folder.location}: {name} needs {need}. {remedy}")


def refuse_guesses(config: Config, folder: Folder, prepared: Prepared, backend: str | None) -> None:
    """Refuse a vocabulary whose files leave open how the model's authors prepared text."""
    file = prepared.source.file
    # A third party's backend stands for the model's class.
    is_theirs = file.format is None or (backend is not None and not is_shipped(backend))
    if config.saved or is_theirs or file.format in ("tokenizer.json", "tekken"):
        return
    name = config.identity.name or config.family_key
    if config.identity.code:
        cause = f"{config.identity.code} is code that Tokenry does not run"
    elif prepared.family.format or not _leaves_rules_to_class(file.format):
        return
    elif name:
        cause = f"Tokenry does not know how the family {name!r} uses {file.name}"
    elif file.format == "sentencepiece" and config.has_folder and folder.names("vocab.json"):
        cause = "nothing names its model's family, which may take its ids from vocab.json"
    else:
        return
    raise DeclinedError(
        f"Cannot load {folder.location}: {cause}, so its ids may not be the model's. Load a "
        "folder with the model's tokenizer.json if there is one. To load the bare file on "
        f"purpose, without its class's rules, call get_tokenizer({file.location!r})."
        f"{registry().failure_notes()}"
    )


def _leaves_rules_to_class(format_name: str | None) -> bool:
    format = registry().format(format_name)
    return format.follows_folder if format else format_name in ("vocab.txt", "vocab.json")
