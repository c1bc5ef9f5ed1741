"""The command that installs an extra from wherever Tokenry itself came."""

import json
import os
import sys

from tokenry.errors import MissingPluginError


def missing_extra(what: str, extra: str) -> MissingPluginError:
    """Return the error for something that needs an extra."""
    return MissingPluginError(f"{what} needs the extra `{extra}`. {install_hint(extra)}")


def install_hint(extra: str) -> str:
    """Return a sentence with a pip command. A bare name would ask an index for a stranger's."""
    from urllib.parse import unquote, urlsplit

    import importlib_metadata

    # pip would install into another environment than the one that these two keep for a command.
    for marker, installer in (("uv-receipt.toml", "uv tool"), ("pipx_metadata.json", "pipx")):
        if os.path.exists(os.path.join(sys.prefix, marker)):
            return f"Run `{installer} install --force` again, with `{extra}` among the extras."
    try:
        origin = json.loads(
            importlib_metadata.distribution("tokenry").read_text("direct_url.json") or "{}"
        )
    except importlib_metadata.PackageNotFoundError:
        origin = {}
    url: str = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        revision = f"@{vcs['requested_revision']}" if "requested_revision" in vcs else ""
        # A cached wheel of the core would point the extra at a clone that pip has deleted.
        return f'Run: pip install --no-cache-dir "tokenry[{extra}] @ {vcs["vcs"]}+{url}{revision}"'
    if url.startswith("file:") and url.endswith(".whl"):
        from urllib.request import url2pathname

        wheels = url2pathname(urlsplit(url).path.rpartition("/")[0])
        return f'Run: pip install --find-links "{wheels}" "tokenry[{extra}] @ {unquote(url)}"'
    if "dir_info" in origin:
        return f'Run: pip install "tokenry[{extra}] @ {url}"'
    return f'In a clone of Tokenry, run: pip install ".[{extra}]"'
