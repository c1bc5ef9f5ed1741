"""From the config and the loaded vocabulary to a tokenizer's settings."""
