"""Points the extras at this project's own distributions, none of which is on an index."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

_COMMAND = ["pretrained", "inputs", "streams", "chunks", "training"]
# The distributions that each extra installs, without the `tokenry-` of their names.
EXTRAS = {
    **{name: [name] for name in ("bpe", "hf", "sentencepiece", "small", *_COMMAND)},
    "gguf": ["gguf", "bpe"],  # a format has no engine of its own
    "hub": ["hub", "pretrained"],
    "stores": ["stores", "pretrained"],
    "chat": ["chat", "inputs", "streams"],
    # Three sizes of one distribution, each with all that the one before has.
    "cli": ["tools", *_COMMAND],
    "tools": ["tools[arrays]", *_COMMAND],
    "dask": ["tools[dask]", *_COMMAND],
    "adapters": ["adapters"],
    "transformers": ["adapters[transformers]", "pretrained", "inputs", "streams", "chat"],
}
_NOT_IN_ALL = ("cli", "tools", "transformers")


class ExtrasHook(MetadataHookInterface):
    """Writes the extras: folders beside this file, or exact pins with `TOKENRY_PIN_EXTRAS=1`."""

    def update(self, metadata: dict[str, Any]) -> None:
        """Fill in `optional-dependencies`."""
        siblings = self._siblings()
        pins = os.environ.get("TOKENRY_PIN_EXTRAS") == "1"

        def requirements(wanted: str) -> list[str]:
            name = wanted.partition("[")[0]
            if pins or name not in siblings:
                return [f"tokenry-{wanted}=={metadata['version']}"]
            # pip can find the siblings that this one needs only if their folders are listed too.
            folder, needs = siblings[name]
            indirect = [requirement for need in needs for requirement in requirements(need)]
            return [f"tokenry-{wanted} @ {folder.as_uri()}", *indirect]

        in_all = [name for extra in EXTRAS if extra not in _NOT_IN_ALL for name in EXTRAS[extra]]
        metadata["optional-dependencies"] = {
            extra: sorted({requirement for name in names for requirement in requirements(name)})
            for extra, names in {**EXTRAS, "all": in_all}.items()
        }

    def _siblings(self) -> dict[str, tuple[Path, list[str]]]:
        """Return each of our other distributions' folders, and which of ours it depends on."""
        found = {}
        for pattern in ("plugins/*", "tools", "adapters"):
            for file in Path(self.root).glob(f"{pattern}/pyproject.toml"):
                project = tomllib.loads(file.read_text("utf-8"))["project"]
                needs = re.findall(r"tokenry-(\w+)", " ".join(project["dependencies"]))
                found[project["name"].removeprefix("tokenry-")] = file.parent, needs
        return found
