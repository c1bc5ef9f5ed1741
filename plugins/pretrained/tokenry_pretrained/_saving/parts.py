"""What is saved of a tokenizer."""

from __future__ import annotations

from tokenry.plugin import LoadedBackend, Settings


class TokenizerParts:
    """A backend and settings. A conversion puts another backend under the same settings."""

    def __init__(self, backend: LoadedBackend, settings: Settings) -> None:
        self.backend, self.settings = backend, settings
        self.added_ids, self.special = settings.added_ids(), settings.special_tokens()
        # Of two tokens that share an id, the first names it.
        self.added_names = {token_id: name for name, token_id in reversed(self.added_ids.items())}

    def id_to_token(self, token_id: int) -> str | None:
        """Return an id's name."""
        return self.added_names.get(token_id) or self.backend.id_to_token(token_id)

    def role_id(self, role: str) -> int | None:
        """Return the id of a role's token."""
        return self.special.get(self.settings.roles.get(role, ""))
