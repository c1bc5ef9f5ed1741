"""What a `Tokenizer` builds on ids. Each module is imported when it is first needed."""
