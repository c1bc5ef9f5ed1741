"""Step 2 of a load: from files to a description of the tokenizer that they hold."""
