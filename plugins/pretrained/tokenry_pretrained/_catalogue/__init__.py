"""OpenAI's encodings by name: which files they are, and where to get them."""
