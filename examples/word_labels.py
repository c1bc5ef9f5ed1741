"""Tagging: a word's label goes to its first token, and the loss ignores the others."""

from tokenry import get_tokenizer

WORDS = ["Ferries", "leave", "Zürichhorn", "hourly"]
LABELS = ["O", "O", "B-LOC", "O"]

encoding = get_tokenizer("FacebookAI/roberta-base").annotate(WORDS)
previous = None
for token, word in zip(encoding.tokens, encoding.word_ids, strict=True):
    print(token, "-" if word is None or word == previous else LABELS[word])
    previous = word
