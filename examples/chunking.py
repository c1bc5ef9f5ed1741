"""Retrieval: chunks that fit an embedding model, each with its place in the document."""

from tokenry import get_tokenizer

DOCUMENT = (
    "The ferry leaves at nine. It calls at three piers, and the last is the smallest.\n\n"
    "Tickets are sold on board. Bicycles travel free. Dogs pay half fare."
)

tok = get_tokenizer("sentence-transformers/all-MiniLM-L6-v2")
for chunk in tok.split(DOCUMENT, max_tokens=20, overlap=4):
    print(f"{chunk.start}-{chunk.end}, {tok.count(chunk.text)} tokens: {chunk.text!r}")
