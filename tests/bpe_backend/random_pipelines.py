"""Seeded pipelines of every step and model, over vocabularies that are small and odd."""

import base64
import functools
import json
import random
import tempfile
from pathlib import Path

import sentencepiece
import tokenizers
from bpe_backend.helpers import KINDS, byte_level, pipeline
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tokenry.plugin import bytes_to_name

# What some normalizer, pre-tokenizer or grapheme rule treats in its own way.
TRICKY = [
    "▁_ ",
    ["``", "''", "  ", "<unk>", "<0x41>", "##", "</w>", "<s>", "＜s＞"],
    "İΣẞǅﬁ™½㍿ﾊﾞ\u2126\ufdfa\u1e9b\xa8",
    "\u0600\u200d\u200c\u094d\u0915\u0958\u0301\u0903©\U0001f1e6\u1100\u1161\u11a8가각ㄱ",
    ["\r\n", "\0", "\x1e", "\u200b", "\ufeff", "\ufffd", "\x8f"],
    "abAB",
    "ab ",
]
ALPHABETS = [*KINDS, *TRICKY, *TRICKY]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
REGEXES = [r"\s+", " {2,}", r"\p{L}+", r"[ab]\s?", r"\d{1,3}|\p{M}", r"\s+(?!\S)|▁"]
LITERALS = [" ", "▁", "a", "ab", "``", "  ", "\u0301"]
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
CUSTOM_RULES = {
    "a": "",
    "b": "bAb",
    "A\u0301": "a",
    " ": "_",
    "\r\n": "\n",
    "\u0600": "P",
    "\u0301": "'",
    "©": "(c)",
    "क": "K",
    "\u1161": "V",
    "가": "",
}


@functools.cache
def character_map(name):
    """A precompiled map: one of SentencePiece's own, or `CUSTOM_RULES`."""
    sentencepiece.set_min_log_level(2)
    if name == "custom":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rules.tsv")
            rules = ("\t".join(map(_code_points, rule)) + "\n" for rule in CUSTOM_RULES.items())
            path.write_text("".join(rules))
            compiled = sentencepiece.SentencePieceNormalizer(rule_tsv=str(path))
    else:
        compiled = sentencepiece.SentencePieceNormalizer(rule_name=name)
    data = ModelProto.FromString(compiled.serialized_model_proto()).normalizer_spec
    spelling = base64.b64encode(data.precompiled_charsmap).decode()
    return {"type": "Precompiled", "precompiled_charsmap": spelling}


def _code_points(text):
    return " ".join(f"{ord(character):X}" for character in text)


class RandomPipeline:
    """`content` is a `tokenizer.json`, and `texts` makes texts that suit it."""

    def __init__(self, seed, model):
        self.rng = random.Random(f"{model} {seed}")
        self.alphabets = [self.rng.choices(kind, k=4) for kind in self.rng.sample(ALPHABETS, 5)] + [
            "ab "
        ]
        self.is_byte_level = model == "bytes"
        normalizers = [self.normalizer() for _ in range(self.pick(0, 1, 1, 2, 4))]
        pre_tokenizers = [self.pre_tokenizer() for _ in range(self.pick(0, 1, 1, 2, 3))]
        if self.is_byte_level:
            pre_tokenizers = [step for step in pre_tokenizers if step["type"] != "Metaspace"]
            pre_tokenizers.append(byte_level(self.flip() and not pre_tokenizers, self.flip()))
        self.content = pipeline(
            {"type": "BPE", "vocab": {}, "merges": []},
            normalizer={"type": "Sequence", "normalizers": normalizers},
            pre_tokenizer={"type": "Sequence", "pretokenizers": pre_tokenizers},
            decoder=byte_level() if self.is_byte_level else self.decoder(),
        )
        make = {"wordpiece": self.wordpiece, "unigram": self.unigram}.get(model, self.bpe)
        self.content["model"] = make(self.sample_pieces())
        self.content["added_tokens"] = self.added_tokens()

    def pick(self, *choices):
        return self.rng.choice(choices)

    def flip(self):
        return self.rng.random() < 0.5

    def texts(self, count, with_added=True):
        added = [token["content"] for token in self.content["added_tokens"]]
        alphabets = [*self.alphabets, added] if added and with_added else self.alphabets
        lengths = self.rng.choices([1, 2, 3, 5, 9, 20, 90], k=count)
        return ["".join(self.pick(*self.pick(*alphabets)) for _ in range(n)) for n in lengths]

    def pattern(self):
        return self.pick({"Regex": self.pick(*REGEXES)}, {"String": self.pick(*LITERALS)})

    def normalizer(self):
        switches = ("clean_text", "handle_chinese_chars", "lowercase")
        bert = {key: self.flip() for key in switches}
        return self.pick(
            {"type": self.pick("NFC", "NFD", "NFKC", "NFKD")},
            {"type": self.pick("Lowercase", "StripAccents", "Nmt")},
            {"type": "BertNormalizer", "strip_accents": self.pick(None, True, False), **bert},
            character_map(self.pick("nmt_nfkc", "custom")),
            {
                "type": "Replace",
                "pattern": self.pattern(),
                "content": self.pick("", " ", "▁", "ba"),
            },
            {"type": "Strip", "strip_left": self.flip(), "strip_right": self.flip()},
            {"type": "Prepend", "prepend": self.pick("▁", " ", "ab")},
        )

    def metaspace(self):
        return {
            "type": "Metaspace",
            "replacement": self.pick("▁", "▁", "▁", "_", " "),
            "prepend_scheme": self.pick("always", "first", "never"),
            "split": self.flip(),
        }

    def pre_tokenizer(self):
        behavior = self.pick(*BEHAVIORS)
        return self.pick(
            {"type": self.pick("Whitespace", "WhitespaceSplit", "BertPreTokenizer")},
            {"type": self.pick("WhitespaceSplit", "BertPreTokenizer")},
            self.metaspace(),
            self.metaspace(),
            {
                "type": "Split",
                "pattern": self.pattern(),
                "behavior": behavior,
                "invert": self.flip(),
            },
            {"type": "Punctuation", "behavior": behavior},
            {"type": "Digits", "individual_digits": self.flip()},
            {"type": "CharDelimiterSplit", "delimiter": self.pick(" ", "a")},
        )

    def decoder(self):
        spaces = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
        fused = [{"type": "ByteFallback"}, {"type": "Fuse"}]
        strip = {"type": "Strip", "content": self.pick(" ", "a"), "start": 1, "stop": 0}
        wordpiece = {"type": "WordPiece", "prefix": self.pick("##", ""), "cleanup": self.flip()}
        ctc = {"pad_token": "b", "word_delimiter_token": "▁", "cleanup": self.flip()}
        return self.pick(
            None,
            self.metaspace(),
            wordpiece,
            {"type": "BPEDecoder", "suffix": "</w>"},
            {"type": "CTC", **ctc},
            {"type": "Sequence", "decoders": [spaces, *fused]},
            {"type": "Sequence", "decoders": [spaces, *fused, strip]},
            {"type": "Sequence", "decoders": [wordpiece, self.metaspace(), fused[1], strip]},
        )

    def sample_pieces(self):
        """Pieces that the model will see."""
        reference = reference_for(self.content)
        texts = map(reference.normalizer.normalize_str, self.texts(60))
        split = reference.pre_tokenizer.pre_tokenize_str
        return [piece for text in texts for piece, _ in split(text) if piece] or ["a"]

    def substrings(self, pieces):
        """Most characters, and some longer parts."""
        parts = [one for one in sorted(set("".join(pieces))) if self.rng.random() < 0.85]
        for piece in self.rng.choices(pieces, k=self.pick(10, 100, 300)):
            start = self.rng.randrange(len(piece))
            parts.append(piece[start : start + self.pick(2, 2, 3, 4, 9)])
        return parts

    def byte_tokens(self):
        return self.pick([], BYTE_TOKENS, BYTE_TOKENS, self.rng.sample(BYTE_TOKENS, 200))

    def wordpiece(self, pieces):
        prefix = self.pick("##", "##", "", "a")
        later = [prefix + part for part in self.substrings(pieces)]
        return {
            "type": "WordPiece",
            "unk_token": "<unk>",
            "continuing_subword_prefix": prefix,
            "max_input_chars_per_word": self.pick(100, 100, 4),
            "vocab": _numbered(["<unk>", "<s>", *self.substrings(pieces), *later]),
        }

    def unigram(self, pieces):
        names = ["<s>", "<unk>", *self.byte_tokens(), *self.substrings(pieces)]
        # Sums of a few values tie often, exactly or but for rounding.
        values = self.pick(
            [-1.0, -2.0, -3.0, 0],
            [-0.1, -0.2, -0.3, -0.6],
            [-self.rng.random() * 14 for _ in range(3)],
            [-self.rng.random() * 30 for _ in range(99)],
        )
        names = names if self.flip() else list(dict.fromkeys(names))
        vocab = [[name, self.pick(*values)] for name in names]
        return {"type": "Unigram", "unk_id": 1, "vocab": vocab, "byte_fallback": self.flip()}

    def bpe(self, pieces):
        prefix, suffix = self.pick(("", ""), ("", ""), ("##", ""), ("", "</w>"), ("##", "</w>"))
        names = ["<unk>", "<s>", *self.byte_tokens()]
        if self.is_byte_level:
            names += bytes_to_name(bytes(range(256)))
        words = [
            [prefix * (at > 0) + one + suffix * (at == len(it) - 1) for at, one in enumerate(it)]
            for it in pieces
        ]
        symbols = sorted({symbol for word in words for symbol in word})
        names += [symbol for symbol in symbols if self.rng.random() < 0.85]
        merges = [["<0xE2>", "<0x96>"], ["<unk>", "a"]] if not prefix else []
        for word in self.rng.choices(words, k=self.pick(10, 100, 400)):
            if len(word) > 1:
                at = self.rng.randrange(len(word) - 1)
                merges.append(word[at : at + 2])
                word[at : at + 2] = [word[at] + word[at + 1][len(prefix) :]]
        vocab, usable = set(names), []
        for left, right in merges:
            if left in vocab and right in vocab:
                usable.append([left, right])
                names.append(left + right[len(prefix) :])
                vocab.add(names[-1])
        if self.rng.random() < 0.3:
            self.rng.shuffle(usable)
        return {
            "type": "BPE",
            "unk_token": self.pick("<unk>", "<unk>", None),
            "continuing_subword_prefix": prefix or None,
            "end_of_word_suffix": suffix or None,
            "fuse_unk": self.flip(),
            "byte_fallback": self.flip() and not (prefix or suffix),
            "ignore_merges": self.rng.random() < 0.2,
            "vocab": _numbered(names),
            "merges": usable,
        }

    def added_tokens(self):
        """Tokens of which no two normalise alike, and none to nothing."""
        reference = reference_for(self.content)
        vocab, size = reference.get_vocab(), len(self.content["model"]["vocab"])
        contents = ["<unk>", "<s>", *(text[:4] for text in self.texts(self.pick(0, 1, 4)))]
        tokens, spellings = [], {""}
        for content in dict.fromkeys(contents):
            spelling = reference.normalizer.normalize_str(content)
            flags = {key: self.rng.random() < 0.2 for key in ("lstrip", "rstrip", "single_word")}
            normalized = spelling not in spellings and self.flip()
            # `tokenizers` can panic where such a token begins inside what another has stripped.
            if not spelling.strip(" \t\r\n") or not content.strip():
                continue
            spellings.add(spelling)
            token_id = vocab.get(content, size)
            size += content not in vocab
            special = content in ("<unk>", "<s>") or self.flip()
            tokens.append(
                {"id": token_id, "content": content, "normalized": normalized, "special": special}
                | flags
            )
        return tokens


def _numbered(names):
    return {name: token_id for token_id, name in enumerate(dict.fromkeys(names))}


def reference_for(content):

    return tokenizers.Tokenizer.from_str(json.dumps(content))
