"""The `tokenry` command."""
