"""`vocab.txt`, or `vocab.json` with `merges.txt`, in the shape of `tokenizer.json`."""

import unicodedata

from tokenry import DeclinedError, MissingFileError, UnknownFormatError
from tokenry.plugin import Folder, SourceFile, check_vocab, name_to_bytes
from tokenry_pretrained._config.config import Config
from tokenry_pretrained._families.family import Family
from tokenry_pretrained._pipeline.pipeline import Pipeline, checked_merges, from_model

# More tokens than this that merges could make and none does: the merges are cut short.
_UNMADE_TOKENS = 8
_SPARE_EMBEDDINGS = 1024
# With a smaller share of capitalised tokens, they may be strays in an uncased vocabulary.
_LEAST_CAPITALISED = 0.002


def wordpiece(file: SourceFile, config: Config, family: Family) -> Pipeline:
    """Return BERT's pipeline, cased, over a list of tokens."""
    lines = file.lines()
    if "exact_lines" not in family.traits:
        lines = list(map(_trimmed, lines))
    _check_length(file, len(lines), config)
    # Of two equal lines the later has the id, as in BERT's own reader: released models have them.
    vocab = {token: token_id for token_id, token in enumerate(lines)}
    check_vocab(vocab, file)
    stated = config.role("unk_token")
    unknown_token = stated.content if stated else family.roles.get("unk_token")
    choices = [unknown_token] if unknown_token else ["[UNK]", "<unk>"]
    unknown = next((token for token in choices if token in vocab), None)
    if unknown is None:
        raise file.invalid(f"it lacks the unknown token {choices[0]!r} that its settings name")
    model = {
        "type": "WordPiece",
        "unk_token": unknown,
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": vocab,
    }
    pipeline = from_model(model, file)._replace(
        normalizer={
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": False,
        },
        pre_tokenizer={"type": "BertPreTokenizer"},
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
    )
    return pipeline._replace(**family.pipeline)


def _trimmed(line: str) -> str:
    """Take the spaces off a line's end, as transformers does, unless they are the token itself."""
    token = line.rstrip()
    return line if token in ("", "##") else token


def _check_length(file: SourceFile, lines: int, config: Config) -> None:
    """Only its model's size shows that a list of tokens is cut short. Some have spare rows."""
    embeddings, stated = config.model_vocab_size(), config.added_tokens()
    added = len(stated.pairs) if stated else 0
    if not embeddings or lines <= embeddings <= lines + added + _SPARE_EMBEDDINGS:
        return
    cause = f"it has {lines} tokens where config.json has {embeddings}"
    if lines < embeddings and not file.data.endswith(b"\n"):
        raise file.invalid(f"it is truncated: {cause}")
    danger = "be truncated" if lines < embeddings else "give ids that the model lacks"
    raise DeclinedError(
        f"Cannot load {file.location}, which may {danger}: {cause}. If it is the right file, "
        f"load it alone: get_tokenizer({file.location!r}, tokenizer_class='BertTokenizer'), "
        "with do_lower_case=False if its model is cased."
    )


def with_case_of_vocabulary(pipeline: Pipeline, file: SourceFile) -> Pipeline:
    """Where no setting says whether a model is cased, go by the letters that it has tokens for."""
    words = [token for token in file.lines() if token[:1] + token[-1:] not in ("[]", "<>")]
    capitalised = [word for word in words if word != word.lower()]
    if len(capitalised) >= len(words) * _LEAST_CAPITALISED:
        return pipeline
    if capitalised:
        raise DeclinedError(
            f"Cannot load {file.location}: nothing says whether its model is cased, and only "
            f"{len(capitalised)} of its tokens have capitals, such as {capitalised[0]!r:.40}. "
            "Pass lowercase=True or lowercase=False."
        )
    has_accents = any(map(_is_lost_with_accents, set("".join(words))))
    folding = {"lowercase": True, "strip_accents": False if has_accents else None}
    return pipeline._replace(normalizer={**(pipeline.normalizer or {}), **folding})


def _is_lost_with_accents(letter: str) -> bool:
    """Stripping accents also takes apart й, が and Korean syllables, and drops Hindi's vowels."""
    return unicodedata.category(letter) == "Mn" or not unicodedata.is_normalized("NFD", letter)


def find_merges(file: SourceFile, folder: Folder) -> SourceFile:
    """Return the merges that go with a `vocab.json`."""
    # "gpt2-vocab.json" goes with "gpt2-merges.txt", and OpenAI's encoder.json with vocab.bpe.
    for name in (file.name.replace("vocab.json", "merges.txt"), "merges.txt", "vocab.bpe"):
        if name != file.name and (merges := folder.get(name)):
            return merges
    raise MissingFileError(
        f"{file.location} needs its merges.txt. Put that beside it. If its model has no merges, "
        "load the folder, and name its class with tokenizer_class= unless its config does."
    )


def bpe(file: SourceFile, merges_file: SourceFile, config: Config, family: Family) -> Pipeline:
    """Return GPT-2's pipeline, or the family's, over a vocabulary and its merges."""
    vocab = file.json()
    check_vocab(vocab, file)
    merges = checked_merges(list(filter(None, merges_file.lines())), vocab, merges_file)
    parts = dict(family.pipeline)
    model = {"type": "BPE", "vocab": vocab, "merges": merges, **parts.pop("model", {})}
    if "end_of_word_suffix" in model:
        stated = config.role("unk_token")
        model["unk_token"] = stated.content if stated else family.roles["unk_token"]
    elif "Ġ" not in vocab or sum(name.endswith(("</w>", "@@")) for name in vocab) > len(vocab) / 10:
        raise UnknownFormatError(
            f"{file.location} is not a byte-level vocabulary, and no file says how its model "
            "splits text. Load the model's tokenizer.json instead."
        )
    _check_complete(vocab, merges, merges_file, model.get("end_of_word_suffix", ""))
    step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    pipeline = from_model(model, file)._replace(**{"pre_tokenizer": step, "decoder": step, **parts})
    if family.pattern is None:
        return pipeline
    split = {
        "type": "Split",
        "pattern": {"Regex": family.pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    return pipeline._replace(
        normalizer={"type": "NFC"},
        pre_tokenizer={"type": "Sequence", "pretokenizers": [split, step | {"use_regex": False}]},
    )


def _check_complete(
    vocab: dict[str, int], merges: list[list[str]], file: SourceFile, word_end: str
) -> None:
    """A file cut at the end of a line parses well, and would give other ids without a word."""
    letters = {token for token in vocab if len(token.removesuffix(word_end)) == 1}
    made = {left + right for left, right in merges} | letters
    unmade = [
        token
        for token in vocab.keys() - made
        if name_to_bytes(token) is not None
        and token[:1] + token[-1:] not in ("<>", "[]")
        and any(token[:cut] in vocab and token[cut:] in vocab for cut in range(1, len(token[:256])))
    ]
    next_id = vocab["".join(merges[-1])] + 1 if merges else None
    if len(unmade) > _UNMADE_TOKENS or any(vocab[token] == next_id for token in unmade):
        raise file.invalid(
            f"it is truncated: no merge makes {min(unmade, key=vocab.__getitem__)!r:.80} "
            f"and {len(unmade) - 1} more tokens of the vocabulary"
        )
