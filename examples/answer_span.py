"""Question answering: from an answer's characters to its tokens, and from tokens back to text.

With `--model`, and torch and transformers installed, the real model picks the tokens.
"""

import sys

from tokenry import Encoding, get_tokenizer

MODEL = "distilbert/distilbert-base-cased-distilled-squad"
QUESTION = "Where is the café?"
CONTEXT = "The ferry 🚢 leaves at nine. The café is in Zürich's old town, beside the river."
ANSWER = "Zürich's old town"


def text_of(window: Encoding, first: int, last: int) -> str:
    """Return the caller's own characters, which decoding would not give back."""
    return CONTEXT[window.offsets[first][0] : window.offsets[last][1]]


tok = get_tokenizer(MODEL)
start = CONTEXT.index(ANSWER)
for window in tok.windows(QUESTION, CONTEXT, max_length=24, overlap=8):
    first = window.char_to_token(start, sequence=1)
    last = window.char_to_token(start + len(ANSWER) - 1, sequence=1)
    if first is not None and last is not None:
        print(f"tokens {first} to {last}: {text_of(window, first, last)}")

if "--model" in sys.argv:
    from transformers import AutoModelForQuestionAnswering

    model = AutoModelForQuestionAnswering.from_pretrained(MODEL)
    scores = model(**tok([QUESTION], [CONTEXT], padding=True, return_tensors="pt"))
    best = int(scores.start_logits.argmax()), int(scores.end_logits.argmax())
    print(f"the model answers: {text_of(tok.annotate(QUESTION, CONTEXT), *best)}")
