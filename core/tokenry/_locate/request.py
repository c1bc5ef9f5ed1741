"""Where and how the caller asks us to look."""

import os
from typing import NamedTuple

from tokenry.errors import OptionError

_OFFLINE_SWITCHES = ("TOKENRY_OFFLINE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
TIMEOUT_SECONDS = 30.0


class Request(NamedTuple):
    """The arguments of `get_tokenizer` that say where and how to look."""

    backend: str | None = None
    revision: str | None = None
    subfolder: str | None = None
    token: str | bool | None = None
    offline: bool | None = None
    refresh: bool = False

    @property
    def is_offline(self) -> bool:
        """Whether requests are forbidden, by the caller or by the environment."""
        values = {os.environ.get(name, "").lower() for name in _OFFLINE_SWITCHES}
        return self.offline or not values.isdisjoint(("1", "true", "yes", "on"))

    def refuse(self, name: object, *arguments: str) -> None:
        """Raise if one of these arguments was given for a source that has no use for it."""
        for argument in arguments:
            if getattr(self, argument) is not None:
                raise OptionError(f"{argument}= does not apply to {str(name)!r}. Leave it out.")


def certificates() -> str | None:
    """Return the file or folder of certificates that the user has told `requests` to trust."""
    return os.environ.get("REQUESTS_CA_BUNDLE") or None
