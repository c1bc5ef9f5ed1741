"""The shape of `tokenizer.json`."""
