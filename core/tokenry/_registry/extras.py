"""What Tokenry's own extras read and do, so that an error can name the one that is missing."""

import re
from typing import NoReturn

from tokenry._contract.format import Format, RangedFile
from tokenry._registry.install import missing_extra

# The extra for each backend. Its plugin's entry point has the same name.
BACKEND_EXTRAS = {
    **dict.fromkeys(("bpe", "wordpiece", "unigram"), "bpe"),
    **{name: name for name in ("hf", "sentencepiece", "small")},
}
# The extra for each hook that asks for a service.
HOOK_EXTRAS = {
    "tokenry_layout": "pretrained",
    **{f"tokenry_{name}": name for name in ("chat", "chunks", "inputs", "streams", "training")},
}
# The extra for each kind of name, by a regex. The first that matches counts.
NAME_EXTRAS = {
    r"ollama:.+": "gguf",
    r"\w[\w+.:-]+://.*": "stores",
    r"gpt[\w.-]*|o\d(-[\w.-]+)?|\w\d+k_[a-z]+": "bpe",
    r"\w[\w.-]*/\w[\w.-]*(?<!\.json)(?<!\.txt)(?<!\.model)(?<!\.tiktoken)(?<!\.gguf)": "hub",
}
# The extra for each file that only a layout reads. Without it, such a folder must not load.
LAYOUT_FILES = {
    **dict.fromkeys(("tokenizer.json", "vocab.json", "vocab.txt"), "bpe"),
    **dict.fromkeys(("tokenizer_config.json", "special_tokens_map.json"), "pretrained"),
    **dict.fromkeys(("added_tokens.json", "chat_template.jinja"), "pretrained"),
}
# The plugins that offer no backend or format, and so load whatever `TOKENRY_PLUGINS` lists.
SERVICES = {*HOOK_EXTRAS.values(), "hub", "stores", "tools"}
OUR_PLUGINS = {*BACKEND_EXTRAS.values(), "gguf", *SERVICES}


def _needs_gguf(file: RangedFile) -> NoReturn:
    raise missing_extra(file.location, "gguf")


# Each stands in for a plugin's format of the same name, where that is not installed. So the same
# file is chosen whatever is installed, and a third party's backend can still be named for it.
STAND_INS = (
    Format(
        "tekken",
        ("tekken.json",),
        lambda opening: re.match(rb'(?s)\s*\{.*?"token_bytes"\s*:\s*"', opening),
        backends=("bpe",),
    ),
    Format(
        "sentencepiece",
        ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "*.model", "*.model.v*"),
        lambda opening: re.match(rb"(?s)\n.\n.{2,256}?[\x15\x18]", opening),
        backends=("sentencepiece",),
        follows_folder=True,
    ),
    Format(
        "ranks",
        ("tokenizer.model", "*.tiktoken"),
        lambda opening: re.match(rb"(?:[A-Za-z0-9+/=]{4})+ \d+[\r\n]", opening),
        backends=("bpe",),
        options=("special_tokens",),
    ),
    Format(
        "gguf", ("*.gguf",), lambda opening: opening[:4] == b"GGUF", extract=_needs_gguf, choose=min
    ),
)


def is_shipped(name: str) -> bool:
    """Say whether one of Tokenry's own extras has a format or a backend of this name."""
    return name in BACKEND_EXTRAS or any(name == format.name for format in STAND_INS)
