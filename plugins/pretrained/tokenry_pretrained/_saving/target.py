"""Saving into a folder that holds something already: what is ours to replace, and what stays.

A folder with another vocabulary holds another tokenizer. So does one whose settings a save would
drop. Either is replaced only with `overwrite`. Any other folder loses nothing.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePath

from tokenry import StorageError, Tokenizer, TokenryError, from_files
from tokenry.plugin import (
    CALLER,
    ROLES,
    Folder,
    LocatedFiles,
    SourceFile,
    extracting_formats,
    load_files,
    vocabulary_patterns,
)
from tokenry_pretrained._config.config import CONFIG_FILE, TEMPLATE_FILES, TOKEN_FILES, Config
from tokenry_pretrained._config.switches import LOWERCASE, STRIP_ACCENTS, SWITCHES
from tokenry_pretrained._pipeline.pipeline import Pipeline
from tokenry_pretrained._pipeline.reading import read_pipeline
from tokenry_pretrained._saving.classes import keeps_class
from tokenry_pretrained._saving.files import (
    BAR,
    Keys,
    added_tokens_decoder,
    encoded,
    is_our_key,
    to_files,
    vocabulary_and_config,
)
from tokenry_pretrained._saving.parts import TokenizerParts
from tokenry_pretrained._source.choose import VOCABULARY_FILES
from tokenry_pretrained._source.detect import detect

_OVERWRITE = "Save to another folder, or pass overwrite=True to replace it."


def plan_changes(
    tokenizer: Tokenizer, parts: TokenizerParts, folder: Folder, overwrite: bool
) -> tuple[dict[str, bytes], list[str]]:
    """Return the files to write and those to remove, or raise if something would be lost."""
    files, config = vocabulary_and_config(parts)
    target = _Target(folder, tokenizer, parts)
    target.check_overwriting(files)
    loss = target.loss(files)
    if loss and not overwrite:
        raise target.refusal(loss, _OVERWRITE)
    if (loss and target.is_whole()) or target.is_all_ours():
        remove = target.replaced_files()
    else:
        config, remove = target.merged(config)
    if parts.backend is not tokenizer.loaded_backend:
        target.check_source_stays([*files, CONFIG_FILE, *remove])
    return files | {CONFIG_FILE: encoded(config)}, remove


def _is_in(folder: Folder, location: str) -> bool:
    if not os.path.isfile(location):
        return location.rpartition("/")[0] == folder.location.rstrip("/")
    with suppress(OSError):
        return Path(folder.location).samefile(Path(location).parent)
    return False


class _Target:
    """What a folder holds, seen from the tokenizer that is to be saved there."""

    def __init__(self, folder: Folder, tokenizer: Tokenizer, parts: TokenizerParts) -> None:
        self._folder, self._tokenizer, self._parts = folder, tokenizer, parts
        origins, read = parts.settings.origins, tokenizer.explain().files
        self._changed = {key for key, origin in origins.items() if origin == CALLER}
        self._read = {PurePath(location).name for location in read}
        self._came_from_here = any(_is_in(folder, location) for location in read)
        self._fault: TokenryError | None = None
        try:
            self._config = Config(folder)
        except TokenryError as error:
            self._config, self._fault = Config(None), error
        self._written = self._written_by_us()
        names = sorted({*VOCABULARY_FILES, *self._written} - {"merges.txt"})
        self._vocabularies = {file.name: file for file in map(self._vocabulary, names) if file}

    def refusal(self, cause: str, remedy: str) -> StorageError:
        """Return the error for a save that must not go ahead."""
        location = self._folder.location
        return StorageError(f"Cannot save to {location}: {cause}. Nothing was changed. {remedy}")

    def _written_by_us(self) -> list[str]:
        """Return the vocabulary files of an earlier save that had the folder to itself."""
        if not self._config.saved:
            return []
        main = self._config.own("file", str) or "tokenizer.json"
        listed = self._config.own("files", list) or [main]
        return [PurePath(str(name)).name for name in listed]

    def _vocabulary(self, name: str) -> SourceFile | None:
        with suppress(TokenryError):
            if (file := self._folder.get(name)) and (detect(file).format or name in self._written):
                return file
        return None

    def _present(self, patterns: Collection[str]) -> list[str]:
        return [name for pattern in patterns for name in self._folder.names(pattern)]

    def check_overwriting(self, files: Mapping[str, bytes]) -> None:
        """Refuse to write over a file that is no tokenizer's. A link goes, and its target stays."""
        for name in self._present(files):
            of_a_tokenizer = "vocab.json" if name == "merges.txt" else name
            if name in self._written or of_a_tokenizer in self._vocabularies:
                continue
            is_link = os.path.islink(os.path.join(self._folder.location, name))
            if not is_link and self._content(name) != files[name]:
                cause = f"{name} already exists and is no tokenizer's file"
                raise self.refusal(cause, "Move it away, or save to another folder.")

    def check_source_stays(self, changing: Collection[str]) -> None:
        """Refuse to let a conversion replace a file that it was made from."""
        for name in self._read.intersection(changing) if self._came_from_here else ():
            cause = f"{name} is what this tokenizer is converted from"
            raise self.refusal(cause, "Save to another folder.")

    def _content(self, name: str) -> bytes | None:
        with suppress(TokenryError):
            return self._folder.read(name).data
        return None

    def is_all_ours(self) -> bool:
        """Say whether an earlier save wrote all of the folder's settings."""
        if not self._config.saved or self._config.own("shared", bool):
            return False
        has_other_keys = not all(map(is_our_key, self._config.all()))
        return not (has_other_keys or self._present((*TOKEN_FILES, *TEMPLATE_FILES)))

    def is_whole(self) -> bool:
        """Say whether the folder holds settings, and not just a vocabulary's file."""
        has_settings = self._present((CONFIG_FILE, *TOKEN_FILES, *TEMPLATE_FILES))
        return bool(has_settings) or "tokenizer.json" in self._vocabularies

    def loss(self, files: Mapping[str, bytes]) -> str | None:
        """Say what a save here would destroy or hide, if anything."""
        if self._fault:
            return f"its settings cannot be read ({self._fault})"
        if self._holds_another_vocabulary():
            return "it holds another tokenizer"
        try:
            dropped = chain(self._dropped(files), self._dropped_once_loaded())
            for name, what in dropped:
                return f"{name} holds {what} that this tokenizer lacks"
        except TokenryError as error:
            return f"its tokenizer cannot be read ({error})"
        return None

    def _holds_another_vocabulary(self) -> bool:
        config = self._config
        if self._vocabularies or config.saved:
            return not self._holds_our_vocabulary()
        if self._came_from_here:
            return False
        ours = self._parts.backend.source.file.data
        if theirs := [file.data for file in self._unusually_named_vocabularies()]:
            return ours not in theirs
        # A class may need no vocabulary, or one that only its own code can tell.
        has_class = self._present([CONFIG_FILE]) and (
            config.family.algorithm or config.identity.code
        )
        is_our_class = not ours and config.family_key == self._parts.settings.family
        return bool(has_class) and not is_our_class

    def _unusually_named_vocabularies(self) -> list[SourceFile]:
        """Return those such as `qwen.tiktoken`. A file of weights is a model, and is left out."""
        weights = {pattern for format in extracting_formats() for pattern in format.patterns}
        patterns = {*self._config.family.files, *vocabulary_patterns(None)} - weights
        return list(filter(None, map(self._vocabulary, self._present(patterns))))

    def _holds_our_vocabulary(self) -> bool:
        model = self._parts.backend
        # Beside a tokenizer.json, a file that equals ours may be left from an earlier model.
        leads = self._came_from_here or "tokenizer.json" not in self._vocabularies
        ours = [file.data for file in model.source.files.values()]
        if leads and any(file.data in ours for file in self._vocabularies.values()):
            return True
        if not model.source.file.data:  # an algorithm with no vocabulary
            saved = (self._config.own("backend", str), self._config.family_key)
            return saved == (model.name, self._parts.settings.family)
        with suppress(TokenryError, KeyError):
            digest = read_pipeline(self._vocabularies["tokenizer.json"])[0].digest()
            return model.digest in (digest, (self._config.own("digests", dict) or {}).get(digest))
        return False

    def replaced_files(self) -> list[str]:
        """Return the files of the tokenizer that makes way."""
        vocabularies = list(self._vocabularies)
        if self._config.saved and not self._config.own("shared", bool):
            vocabularies = self._written  # any other was put there later, by someone else
        elif not self._holds_another_vocabulary():
            # The other files state just the vocabulary, which stays true.
            vocabularies = self._present(["tokenizer.json"])
        elif "vocab.json" in vocabularies:
            vocabularies.append("merges.txt")
        return [*vocabularies, *self._present((*TOKEN_FILES, *TEMPLATE_FILES))]

    def _dropped_once_loaded(self) -> Iterator[tuple[str, str]]:
        """Load the tokenizer that is there and compare, since its config does not say all."""
        is_from_elsewhere = self._vocabularies and self.is_whole() and not self._came_from_here
        if not (self._config.saved or is_from_elsewhere):
            return
        theirs = load_files("", LocatedFiles(self._folder), None, {})
        settings = self._parts.settings
        for name, token_id in theirs.settings.added_ids().items():
            if self._parts.added_ids.get(name) != token_id:
                yield "it", f"the token {name!r:.80}"
        # A conversion has the settings of its new format, such as a pattern.
        is_converted = self._parts.backend is not self._tokenizer.loaded_backend
        saved = from_files(to_files(self._parts)) if is_converted else self._tokenizer
        ours = saved.explain().settings
        meant = {"added_tokens", *self._changed, *settings.metadata}
        if self._changed:  # it follows roles, languages and more
            meant.add("template")
        if LOWERCASE.name in self._changed:  # BERT's accents follow its case
            meant.add(STRIP_ACCENTS.name)
        for key, (value, _) in theirs.explain().settings.items():
            if (ours[key][0] != value if key in ours else value) and key not in meant:
                yield "it", f"the setting {key}={value!r:.80}"
        yield from self._dropped_steps(theirs.loaded_backend.source.pipeline)

    def _dropped_steps(self, theirs: Pipeline | None) -> Iterator[tuple[str, str]]:
        ours = self._parts.backend.source.pipeline
        was_switched = any(switch.name in self._changed for switch in SWITCHES)
        if ours is None or theirs is None or was_switched or self._came_from_here:
            return
        for component in ("normalizer", "pre_tokenizer", "decoder"):
            if theirs.steps(component) != ours.steps(component):
                yield theirs.file.name, f"a {component}"

    def _dropped(self, files: Mapping[str, bytes]) -> Iterator[tuple[str, str]]:
        config, settings = self._config, self._parts.settings
        templates, origin = config.chat_templates()
        was_replaced = "chat_templates" in self._changed and origin in (CONFIG_FILE, *self._read)
        if templates and templates != settings.chat_templates and not was_replaced:
            yield origin, "a chat template"
        for role in ROLES:
            if config.role(role) and role not in settings.roles and role not in self._changed:
                yield config.origin(role), f"a {role}"
        if stated := config.added_tokens():
            for token, token_id in stated.pairs:
                if token.content and self._parts.added_ids.get(token.content) != token_id:
                    yield stated.file.name, f"the token {token.content!r:.80}"
        for token in (*config.extra_special_tokens(), *config.other_roles().values()):
            if token.content and token.content not in self._parts.special:
                yield CONFIG_FILE, f"the special token {token.content!r:.80}"
        whole = self._vocabularies.get("tokenizer.json")
        if whole and whole.name in files and whole.name not in (*self._read, *self._written):
            yield whole.name, "settings"

    def merged(self, config: Keys) -> tuple[Keys, list[str]]:
        """Return the folder's config with the tokenizer's changes, and the files it outdates."""
        before = self._config.all()
        if not before and not self._present(TEMPLATE_FILES):
            return config, self._present(TOKEN_FILES)
        config = dict(config)
        config["tokenry"] = {**config["tokenry"], "shared": True}
        if "options" in config["tokenry"]:
            # Among another's keys, a do_lower_case may be one that its class ignores.
            config["tokenry"]["options"] = dict(self._parts.backend.source.options)
        # These change no id of ours, so we have no reason to touch them.
        del config["clean_up_tokenization_spaces"]
        for role in ROLES:
            stated = self._config.role(role)
            if stated and stated.content == config[role]:
                del config[role]
        if "added_tokens_decoder" in before:
            config["added_tokens_decoder"] = added_tokens_decoder(self._parts)
        if keeps_class(self._parts, self._config, self._changed):
            for key in ("tokenizer_class", *BAR):
                config.pop(key, None)

        outdated = self._present(TOKEN_FILES)  # their content is in the new files
        if self._config.chat_templates()[0] == self._parts.settings.chat_templates:
            config.pop("chat_template", None)
        else:
            before.pop("chat_template", None)
            outdated += self._present(TEMPLATE_FILES)
        # It would lead transformers past the file just written, or be a bar from an earlier save.
        before.pop("fast_tokenizer_files", None)
        return before | config, outdated
