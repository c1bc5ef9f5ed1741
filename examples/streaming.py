"""Serving: print a reply as its ids arrive, without half characters or a lost space."""

from tokenry import get_tokenizer

tok = get_tokenizer("gpt2")
prompt = tok.encode("The quick brown")
stream = tok.decode_stream(prompt)
for token_id in tok.encode(" 🦊 jumps over 東京."):  # a model would produce these
    print(stream.step(token_id), end="", flush=True)
print(stream.flush())
