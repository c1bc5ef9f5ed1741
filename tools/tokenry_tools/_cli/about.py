"""`info`, `list`, `backends` and `download`."""

import click

import tokenry
from tokenry_tools._cli import options
from tokenry_tools._cli.output import print_json, print_table, visible

_LONGEST_VALUE = 60


@click.command()
@options.tokenizer()
@options.as_json
def info(choice: options.Choice, as_json: bool) -> None:
    """Explain a tokenizer: its files, backend and settings."""
    tokenizer = choice.load()
    about = tokenizer.explain()
    if as_json:
        settings = {k: {"value": v, "origin": origin} for k, (v, origin) in about.settings.items()}
        print_json(
            {
                "name": about.name,
                "files": about.files,
                "backend": about.backend,
                "reason": about.reason,
                "vocab_size": tokenizer.vocab_size,
                "fingerprint": tokenizer.fingerprint,
                "settings": settings,
            }
        )
        return
    files = about.files or ["none"]
    rows: list[tuple[str, object]] = [
        ("name", about.name),
        *(("" if number else "files", file) for number, file in enumerate(files)),
        ("backend", f"{about.backend} ({about.reason})"),
        ("vocab size", tokenizer.vocab_size),
        ("fingerprint", tokenizer.fingerprint),
    ]
    print_table(rows, "<<")
    if about.settings:
        print()
        values = [(key, _brief(value), origin) for key, (value, origin) in about.settings.items()]
        print_table([("setting", "value", "from"), *values], "<<<")


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


@click.command("list")
@options.as_json
def list_names(as_json: bool) -> None:
    """List the names of tokenizers."""
    names = tokenry.list_tokenizers()
    if as_json:
        print_json({"names": names})
    else:
        print("\n".join(map(visible, names)))


@click.command()
@options.as_json
def backends(as_json: bool) -> None:
    """List the backends, with their engines and errors."""
    found = tokenry.list_backends()
    if as_json:
        keys = ("name", "available", "distribution", "engine", "error")
        print_json({"backends": [{key: getattr(row, key) for key in keys} for row in found]})
        return
    rows = [
        (
            backend.name,
            backend.distribution or "-",
            backend.engine or "-",
            backend.error or ("ready" if backend.available else "-"),
        )
        for backend in found
    ]
    print_table([("backend", "from", "engine", "state"), *rows], "<<<<")


@click.command()
@options.tokenizer(settings=False)
@click.option("--to", required=True, metavar="DIR", help="The folder to put on TOKENRY_PATH.")
@click.option("--refresh", is_flag=True, help="Ask the Hub again in spite of the cache.")
@options.as_json
def download(choice: options.Choice, to: str, refresh: bool, as_json: bool) -> None:
    """Copy a tokenizer's files for a machine with no network."""
    (name,), (backend,) = choice.names, choice.backends
    path = tokenry.download(name, to, backend=backend, refresh=refresh, **choice.where)
    if as_json:
        print_json({"path": str(path)})
    else:
        print(visible(path))
