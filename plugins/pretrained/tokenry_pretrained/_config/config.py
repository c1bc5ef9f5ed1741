"""A folder's settings files, read as one, on top of its family's defaults."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tokenry import DownloadError, InvalidFileError, OptionError
from tokenry.plugin import (
    CALLER,
    AddedToken,
    Folder,
    MemoryFolder,
    SourceFile,
    check_tokens,
)
from tokenry_pretrained._config.identify import identify
from tokenry_pretrained._config.options import CHOICES
from tokenry_pretrained._config.switches import LOWERCASE, STRIP_ACCENTS, Switch
from tokenry_pretrained._config.tokens import read_special, read_token
from tokenry_pretrained._families.family import Family, Identity
from tokenry_pretrained._families.lookup import find_family
from tokenry_pretrained._pipeline.pipeline import check_nesting

FORMAT_VERSION = 1
CONFIG_FILE = "tokenizer_config.json"
TOKEN_FILES = ("special_tokens_map.json", "added_tokens.json")
TEMPLATE_FILES = ("chat_template.jinja", "additional_chat_templates/*.jinja", "chat_template.json")
SETTINGS_FILES = (CONFIG_FILE, *TOKEN_FILES, *TEMPLATE_FILES)
# Keys that other libraries need in a saved folder, and that change no id.
CARRIED = (
    "additional_special_tokens",
    "chat_control_tokens",
    "chat_format",
    "clean_up_tokenization_spaces",
    "extra_special_tokens",
    "processor_class",
    "response_schema",
    "response_template",
    "sanitize_control_tokens",
    "tokenizer_class",
)


class _Caller(SourceFile):
    """Stands for the options among the layers, so that a fault in them is laid at the caller."""

    def invalid(self, cause: str) -> Any:
        return OptionError(f"Cannot honour the options: {cause}.")


class StatedTokens(NamedTuple):
    """Added tokens with their ids. `added_tokens.json` does not state their flags."""

    pairs: list[tuple[AddedToken, int]]
    file: SourceFile
    has_flags: bool


class Config:
    """Settings by key, each with its origin. The caller's options outrank the folder's files."""

    def __init__(
        self, folder: Folder | None, options: Mapping[str, Any] = {}, roles: Mapping[str, Any] = {}
    ) -> None:
        self._folder = folder or MemoryFolder("the settings", {})
        self.has_folder = folder is not None
        self._options = options
        self._asked: dict[str, Any] = {}
        self._layers: list[tuple[dict[str, Any], SourceFile]] = []
        self.family = Family()
        self._read(CONFIG_FILE)
        # The older file has the last word on roles, unless the newer scheme is in use.
        self._read("special_tokens_map.json", first=self.stated("added_tokens_decoder") is None)
        self.saved: dict[str, Any] = self.get("tokenry", dict) or {}
        if self.saved and self.saved.get("version") != FORMAT_VERSION:
            raise InvalidFileError(
                f"Cannot load {self.file_of('tokenry').location}: it has format version "
                f"{self.saved.get('version')!r}, and this Tokenry reads {FORMAT_VERSION}. "
                "Upgrade Tokenry."
            )
        self._asked |= {key: value for key, value in options.items() if value is not None}
        if options or roles:
            self._layers.insert(0, (self._asked, _Caller(CALLER, b"")))
        self._find_family()
        # Roles go on the finished tokenizer, but these two must be found in a list of letters.
        if self.family.algorithm and self.family.files and not self.saved:
            self._asked |= {key: roles[key] for key in ("unk_token", "pad_token") if roles.get(key)}

    def embed(self, settings: Mapping[str, Any], file: SourceFile) -> None:
        """Take in the settings that the vocabulary's own file holds, beneath the folder's."""
        # A saved config is complete: what it leaves out must not come back.
        if settings and not self.saved:
            self._layers.append((dict(settings), file))
            self._find_family()

    def _find_family(self) -> None:
        if self.saved and not self.was_asked("tokenizer_class"):
            self.identity = Identity(key=self.own("family", str) or None)
        elif self.has_folder or self.has("tokenizer_class"):
            self.identity = identify(self, self._folder)
        else:
            self.identity = Identity()
        self.family_key = self.identity.key
        self.family = find_family(self.family_key)
        # None takes back what the files have chosen, such as a language.
        for key in self._options.keys() & self.family.config.keys() & set(CHOICES):
            self._asked[key] = self._options[key]

    def _object(self, name: str) -> tuple[dict[str, Any], SourceFile] | None:
        file = self._folder.get(name)
        if file is None:
            return None
        content = file.json()
        if not isinstance(content, dict):
            raise file.invalid("it does not hold a JSON object")
        check_nesting(content, file)
        return content, file

    def _read(self, name: str, first: bool = False) -> None:
        if layer := self._object(name):
            self._layers.insert(0 if first else len(self._layers), layer)

    def model_config(self) -> dict[str, Any]:
        """Return the keys of the model's own `config.json`."""
        model = self._object("config.json")
        return model[0] if model else {}

    def model_vocab_size(self) -> int:
        """Return the number of embeddings that `config.json` gives the model, or 0."""
        size = self.model_config().get("vocab_size")
        return size if isinstance(size, int) else 0

    def stop_ids(self) -> list[Any]:
        """Return the ids at which the model's `generation_config.json` says to stop."""
        # A cache that another library filled for the tokenizer alone lacks this file.
        with suppress(DownloadError):
            if generation := self._object("generation_config.json"):
                stated = generation[0].get("eos_token_id")
                ids = stated if isinstance(stated, list) else [stated]
                if any(type(token_id) is not int for token_id in ids if token_id is not None):
                    raise generation[1].invalid(f"eos_token_id cannot be {stated!r:.80}")
                return ids
        return []

    def was_asked(self, key: str) -> bool:
        """Say whether the caller gave this key."""
        return key in self._asked

    def all(self) -> dict[str, Any]:
        """Return every key that the files state."""
        return {
            key: value for content, _ in reversed(self._layers) for key, value in content.items()
        }

    def has(self, key: str) -> bool:
        """Say whether a file has this key, even as null."""
        return any(key in content for content, _ in self._layers)

    def stated(self, key: str) -> Any:
        """Return what the files say, without the family's default."""
        return next((content[key] for content, _ in self._layers if key in content), None)

    def in_files(self, key: str) -> Any:
        """Return what the files say, whatever the caller does."""
        layers = (content for content, _ in self._layers if content is not self._asked)
        return next((content[key] for content in layers if key in content), None)

    def file_of(self, key: str) -> SourceFile:
        """Return the file that states a key."""
        return next(file for content, file in self._layers if key in content)

    def any_file(self) -> SourceFile:
        """Return the file to name when the settings as a whole are at fault."""
        if self._layers:
            return self._layers[0][1]
        return SourceFile(self._folder.location, b"")

    def origin(self, key: str) -> str:
        """Say where a key's value comes from."""
        if self.stated(key) is not None:
            return self.file_of(key).name
        return f"the family {self.family_key}" if key in self.family.config else "the default"

    def get(self, key: str, kind: Any, *, default: bool = True) -> Any:
        """Return a setting of the given type, or None. `default` admits the family's value."""
        value = self.stated(key)
        if value is None:
            return self.family.config.get(key) if default else None
        if isinstance(value, kind):
            return value
        cause = f"{key} cannot be {value!r:.80}"
        raise TypeError(cause) if self.was_asked(key) else self.file_of(key).invalid(cause)

    def family_value(self, key: str) -> Any:
        """Return one of the family's keys, which has the type of its default or else is text."""
        usual = self.family.config[key]
        if key.endswith("_token") and self.has(key):  # a null means that there is none
            token = self.role(key)
            return token and token.content
        return self.get(key, str if usual is None else type(usual))

    def choices(self) -> dict[str, Any]:
        """Return the family's keys that choose its post-processor or its decoding."""
        return {key: self.family_value(key) for key in self.family.config if key in CHOICES}

    def own(self, key: str, kind: Any) -> Any:
        """Return a setting from under the `"tokenry"` key, or None."""
        value = self.saved.get(key)
        if value is not None and not isinstance(value, kind):
            raise self.file_of("tokenry").invalid(f"tokenry.{key} cannot be {value!r:.80}")
        return value

    def switch(self, switch: Switch, *, default: bool) -> bool | None:
        """Return a switch's position, or None. `default` admits the family's."""
        value: bool | None = self.get(switch.config_key, bool, default=default)
        if value is None and switch is STRIP_ACCENTS and "keep_accents" in self.family.config:
            keep = self.get("keep_accents", bool, default=default)
            return None if keep is None else not keep
        return value

    def role(self, key: str) -> AddedToken | None:
        """Return the token that the files give a role."""
        value = self.stated(key)
        return None if value in (None, "") else read_special(value, self.file_of(key))

    def other_roles(self) -> dict[str, AddedToken]:
        """Return the roles that a model makes up, such as `image_token`."""
        found = {}
        for content, file in reversed(self._layers):
            stated = dict(content)
            for key in ("model_specific_special_tokens", "extra_special_tokens"):
                if isinstance(content.get(key), dict):
                    stated |= content[key]
            for key, value in stated.items():
                is_role = key.endswith("_token") and not (
                    "auth" in key or key in self.family.config
                )
                if is_role and isinstance(value, str | dict | AddedToken):
                    found[key] = read_special(value, file) if value else AddedToken("")
        return found

    def extra_special_tokens(self, asked: bool = False) -> Iterator[AddedToken]:
        """Yield the special tokens that have no role: the files', or else the caller's."""
        keys = ("additional_special_tokens", "extra_special_tokens")
        for key in keys:
            listed = self.in_files(key)
            if asked:
                listed = self.get(key, list | tuple | dict) if self.was_asked(key) else None
            if not isinstance(listed, list | tuple | dict | None):
                raise self.file_of(key).invalid(f"{key} cannot be {listed!r:.80}")
            for value in listed.values() if isinstance(listed, dict) else listed or ():
                yield read_special(value, self.file_of(key))

    def added_tokens(self) -> StatedTokens | None:
        """Return the tokens that have an id here."""
        decoder = self.get("added_tokens_decoder", dict)
        if decoder is not None:
            file = self.file_of("added_tokens_decoder")
            tokens = [read_token(entry, file) for entry in decoder.values()]
            ids = [_as_id(key) for key in decoder]
        elif older := self._object("added_tokens.json"):
            file = older[1]
            tokens = [AddedToken(content, normalized=True) for content in older[0]]
            ids = list(older[0].values())
        else:
            return None
        check_tokens([token.content for token in tokens], ids, file)
        return StatedTokens(list(zip(tokens, ids, strict=True)), file, decoder is not None)

    def chat_templates(self) -> tuple[dict[str, str], str]:
        """Return the chat templates by name, and their origin."""
        found, origin = {}, self.origin("chat_template")
        if (stated := self.get("chat_template", str | list | dict)) is not None:
            found = _named_templates(stated, self.file_of("chat_template"))
        if self.was_asked("chat_template"):
            return found, origin
        for name in self._folder.names("additional_chat_templates/*.jinja"):
            found[name.partition("/")[2].removesuffix(".jinja")] = self._folder.read(name).text()
            origin = name
        if file := self._folder.get("chat_template.jinja"):
            return found | {"default": file.text()}, file.name
        # Processors kept their templates in these. A tokenizer's own comes first.
        for name in () if found or self.saved else ("chat_template.json", "processor_config.json"):
            if (layer := self._object(name)) and layer[0].get("chat_template"):
                return _named_templates(layer[0]["chat_template"], layer[1]), name
        return found, origin


def _as_id(key: Any) -> Any:
    return int(key) if isinstance(key, str) and key.isdecimal() and len(key) < 20 else key


def _named_templates(value: Any, file: SourceFile) -> dict[str, str]:
    if isinstance(value, dict):
        value = [{"name": name, "template": text} for name, text in value.items()]
    elif not isinstance(value, list):
        value = [{"name": "default", "template": value}]
    found = {}
    for entry in value:
        match entry:
            case {"name": str(name), "template": str(text)}:
                found[name] = text
            case _:
                raise file.invalid("a chat template lacks its name or its text")
    return found


def folds_text(family: Family, switch: Switch) -> bool:
    """Say whether a family sets this switch by steps of their own, which are absent when off."""
    key = {LOWERCASE: "do_lower_case", STRIP_ACCENTS: "keep_accents"}.get(switch)
    return family.format == "sentencepiece" and key in family.config
