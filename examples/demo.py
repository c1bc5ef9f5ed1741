"""One text through the built-in tokenizer and a real one of each backend."""

from tokenry import DownloadError, UnknownTokenizerError, get_tokenizer

TEXT = "Tokenry reads Zürich's menu, twice."

for name, backend in [
    ("bytes", None),
    ("gpt2", "bpe"),
    ("google-bert/bert-base-uncased", "hf"),
    ("google-t5/t5-small", "sentencepiece"),
]:
    try:
        tok = get_tokenizer(name, backend=backend)
    except (DownloadError, UnknownTokenizerError) as error:
        print(f"{name} on {backend}: skipped. {error}\n")
        continue
    ids = tok.encode(TEXT)
    print(f"{name} on {tok.backend}: {len(ids)} ids")
    print(f"  ids      {ids}")
    print(f"  tokens   {' '.join(tok.tokenize(TEXT))}")
    print(f"  decoded  {tok.decode(ids)}\n")
