"""The files and options of a family whose class reads more than one vocabulary file, or none."""

from typing import Any

from tokenry import MissingFileError
from tokenry.plugin import ROLES, Folder, SourceFile
from tokenry_pretrained._config.config import CONFIG_FILE, Config


def algorithm_file(folder: Folder, config: Config) -> SourceFile:
    """Return the first file of a family's own algorithm, or an empty one if it needs none."""
    if not config.family.files:
        return SourceFile(CONFIG_FILE, b"", config.family.format, folder.location)
    file = _needed(config.family.files[0], folder, config)
    file.format = config.family.format
    return file


def companions(file: SourceFile, folder: Folder, config: Config) -> dict[str, SourceFile]:
    """Return the vocabulary's file with those that the family reads beside it."""
    names = list(config.family.files[1:])
    if "separate_vocabs" in config.family.config:
        was_saved = "target_vocab.json" in (config.own("files", list) or ())
        if was_saved or (not config.saved and config.get("separate_vocabs", bool)):
            names.append("target_vocab.json")
    return {file.name: file} | {name: _needed(name, folder, config) for name in names}


def _needed(name: str, folder: Folder, config: Config) -> SourceFile:
    file = folder.get(name)
    if file is None:
        raise MissingFileError(
            f"{folder.location} lacks {name}, which the family {config.family_key} needs. "
            "Put that beside its other files."
        )
    return file


def algorithm_options(config: Config) -> dict[str, Any]:
    """Return what an algorithm's backend needs to know: the algorithm, its keys and the roles."""
    family = config.family
    if saved := config.own("options", dict):
        asked = [key for key in family.passed if config.was_asked(key)]
        return {**saved, **{key: config.family_value(key) for key in asked}}
    options = {"algorithm": family.algorithm}
    for role in family.roles.keys() & ROLES:
        stated = config.role(role)
        options[role] = stated.content if stated else family.roles[role]
    return dict(sorted(options.items())) | {key: config.family_value(key) for key in family.passed}
