"""A tokenizer as files, and those files in a folder. `docs/saving.md` has the rules."""
