"""A tokenizer in another format, checked against itself. `docs/converting.md` has the promises."""
