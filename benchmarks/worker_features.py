"""The measurements of `suites_features.py`, each in a fresh process like those of `worker.py`."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from worker import Figures, Job, checksums, load, serve, timed


def _new_tokens(count: int) -> list[str]:
    """Distinct words that start with every letter, as a domain's terms do, and are in no text."""
    letters = "abcdefghijklmnopqrstuvwxyz"
    return [f"{letters[i % 26]}{letters[i // 26 % 26]}qz{i:06}x" for i in range(count)]


def _get_tokenizer() -> Callable[[str], Any]:
    """Imports Tokenry, with the plugins and the engine that it would import only at a load."""
    from tokenry import get_tokenizer, list_backends

    list_backends()
    import_module("tokenry_bpe._native")
    return get_tokenizer


def _loader(library: str) -> Callable[[str], Callable[[str], list[int]]]:
    """Imports a library, and returns what loads a folder into a function that encodes."""
    if library == "tokenry":
        get_tokenizer = _get_tokenizer()
        return lambda folder: get_tokenizer(folder).encode
    if library == "transformers":
        from transformers import AutoTokenizer

        return lambda folder: AutoTokenizer.from_pretrained(folder).encode
    from tokenizers import Tokenizer

    def from_folder(folder: str) -> Callable[[str], list[int]]:
        tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        return lambda text: tokenizer.encode(text).ids

    return from_folder


def add_tokens(job: Job) -> Figures:
    """Loads the base, adds the tokens and saves. Steps end with ids, so no work is put off."""
    get_tokenizer = _get_tokenizer()

    def used(tokenizer: Any) -> Any:
        tokenizer.encode("first ids")
        return tokenizer

    tokens = _new_tokens(job["count"])
    loading, base = timed(lambda: used(get_tokenizer(job["base"])))
    adding, larger = timed(lambda: used(base.with_tokens(tokens)))
    larger.save(job["folder"])
    return {"load": (loading * 1e3, None), "add": (adding * 1e3, None)}


def reload(job: Job) -> Figures:
    text = " and ".join(_new_tokens(job["count"])[::997])
    load_folder = _loader(job["library"])
    seconds, ids = timed(lambda: load_folder(job["folder"])(text))
    return {"reload": (seconds * 1e3, checksums([ids]))}


def as_encoded(text: str) -> str:
    """What Tokenry makes of the lone surrogate in the odd text."""
    return text.replace("\ud83d", "\ufffd")


def odd_text(job: Job) -> Figures:
    text, library = job["unit"] * job["repeats"], load(job)
    seconds, ids = timed(lambda: library.line(text))
    if job["round_trip"] and library.decode(ids) != as_encoded(text):
        raise ValueError("the ids do not decode to the text")
    return {"encode": (seconds * 1e3, checksums([ids]) if job.get("compared") else None)}


if __name__ == "__main__":
    serve(add_tokens, reload, odd_text)
