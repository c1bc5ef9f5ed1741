"""GGUF files written by the `gguf` package, hard texts, and llama.cpp as the reference."""

import ast
import functools
import os
import random
import shutil
import string
import subprocess
from itertools import groupby, pairwise

import pytest

import tokenry
from support import ROOT
from tokenry.plugin import bytes_to_name

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
SCALE = int(os.environ.get("TOKENRY_TEST_SCALE", "1"))
LARGE, TEXT_COUNT = SCALE > 1, 200 * SCALE
large = pytest.mark.skipif(not LARGE, reason="it is slow: set TOKENRY_TEST_SCALE")
# It parts the texts of one run of llama.cpp, which encodes each segment by itself.
SEPARATOR = "<|next|>"

ATOMS = [
    *("the", "The", "THE", "camelCase", "HTMLParser", "a", "I", "x", "s", "Zürich", "ÉCOLE", "éÉa"),
    *("'s", "'S", "'t", "'re", "'RE", "'ve", "'m", "'ll", "'Ll", "'d", "'ſ", "'", "’s"),
    *(" ", " ", " ", "  ", "     ", " " * 19, "\t", "\n", "\n\n", "\r\n", "\r", " \n ", "\v", "\f"),
    *("\x85", "\xa0", "\u1680", "\u2003", "\u2028", "\u3000", "\u200b", "\u200c", "\u200d"),
    *("1", "12", "123", "1234", "12345678", "٣٤", "²", "½", "Ⅷ", "１２"),
    *string.punctuation,
    *"…。，、！：—“‟।۔،¿€™©～︰¨▁龥鿿㐀𠀀豈あカーㄅㄱꀀςǅʰªµßİﬁＡ𝐀𐐀",
    *("...", "//", "~~", "中文", "ｶﾞ", "ﾊﾟ", "ㅎㅏ", "한국어", "\u1112\u1161\u11ab"),
    *("Привет", "ΑΣ", "हिन्दी", "தமிழ்", "ทำไม่", "עברית", "العَرَبية"),
    *("\u0301", "e\u0301", "e\u0323\u0302", "ê\u0323", "a\u0302\u0323", "\u0344", "\u20e3"),
    *("😀", "👍🏽", "❤\ufe0f", "🇩🇪", "\x01", "\x04", "\x1c", "\x7f", "\xad", "\ufeff", "\ufffd"),
    *("\ue000", "\u0378", "\U000f0000", "<sentinel:12>", "IMGIMGABZ", "<0x41>"),
]


def hard_texts(count=TEXT_COUNT, seed=0, without=""):
    """Each atom alone, and random strings of them."""
    atoms = [atom for atom in ATOMS if not set(atom) & set(without)]
    draw = random.Random(seed)
    return atoms + ["".join(draw.choices(atoms, k=draw.randint(2, 12))) for _ in range(count)]


def write_gguf(path, metadata, architecture="llama", tensors=None, **keywords):
    """Write a file. A key that starts with a dot is under `tokenizer.ggml`."""
    gguf = pytest.importorskip("gguf")
    writer = gguf.GGUFWriter(path, architecture, **keywords)
    adders = {str: writer.add_string, bool: writer.add_bool, int: writer.add_uint32}
    for key, value in metadata.items():
        if value is not None:
            add = adders.get(type(value), writer.add_array)
            add(f"tokenizer.ggml{key}" if key.startswith(".") else key, value)
    for name, weights in (tensors or {}).items():
        writer.add_tensor(name, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    if tensors:
        writer.write_tensors_to_file()
    writer.close()
    return path


def with_tokens(metadata, tokens, score=0.0):
    """Return the metadata with more tokens, given with their types."""
    more = {
        ".tokens": metadata[".tokens"] + list(tokens),
        ".token_type": metadata[".token_type"] + list(tokens.values()),
    }
    if ".scores" in metadata:
        more[".scores"] = metadata[".scores"] + [score] * len(tokens)
    return metadata | more


def tiny_bpe(pre="gpt-2"):
    """A byte-level vocabulary in which `hello` is 259, with `<s>` 260 and `</s>` 261."""
    merges = ["h e", "l l", "he ll", "hell o"]
    tokens = [*bytes_to_name(bytes(range(256))), *(it.replace(" ", "") for it in merges)]
    metadata = {".model": "gpt2", ".pre": pre, ".tokens": tokens, ".merges": merges}
    metadata |= {".token_type": [NORMAL] * 260, ".bos_token_id": 260, ".eos_token_id": 261}
    return with_tokens(metadata, {"<s>": CONTROL, "</s>": CONTROL, SEPARATOR: CONTROL})


@functools.cache
def telling_bpe(byte_level=True):
    """A vocabulary in which any neighbours of the hard texts merge, so that each cut shows."""
    if byte_level:
        names = [bytes_to_name(text.encode()) for text in hard_texts()]
        singles = list(bytes_to_name(bytes(range(256))))
    else:
        names = [text.replace(" ", "▁") for text in hard_texts()]
        singles = sorted(set("".join(names)) - set("€한")) + [f"<0x{it:02X}>" for it in range(256)]
    known = set(singles)
    pairs = sorted({pair for name in names for pair in pairwise(name) if known.issuperset(pair)})
    random.Random(0).shuffle(pairs)
    # Only `ignore_merges` reaches the last ones.
    tokens = [*singles, *map("".join, pairs), "the", "The", "123"]
    metadata = {".model": "gpt2", ".tokens": tokens, ".merges": list(map(" ".join, pairs))}
    metadata |= {".token_type": [NORMAL] * len(tokens), ".bos_token_id": len(tokens)}
    return with_tokens(metadata, {"<s>": CONTROL, SEPARATOR: CONTROL})


def from_sentencepiece(path):
    """The metadata that llama.cpp's converter makes of a SentencePiece model."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    proto = ModelProto.FromString(path.read_bytes())
    normalizer, is_unigram = proto.normalizer_spec, proto.trainer_spec.model_type == 1
    metadata = {
        ".model": "t5" if is_unigram else "llama",
        ".tokens": [piece.piece for piece in proto.pieces],
        ".scores": [piece.score for piece in proto.pieces],
        ".token_type": [piece.type for piece in proto.pieces],
        ".unknown_token_id": proto.trainer_spec.unk_id,
        ".eos_token_id": proto.trainer_spec.eos_id,
        ".add_space_prefix": normalizer.add_dummy_prefix,
        ".remove_extra_whitespaces": normalizer.remove_extra_whitespaces,
        ".precompiled_charsmap": normalizer.precompiled_charsmap or None,
    }
    return with_tokens(metadata, {SEPARATOR: CONTROL})


def llama_cpp(path, text, *flags):
    """Return the ids that llama.cpp gives, or skip the test where it is not installed."""
    program = shutil.which("llama-tokenize", path=ROOT / "build" / "llama.cpp" / "bin")
    if program is None:
        pytest.skip("llama.cpp is absent: run `make build/llama.cpp`")
    command = [program, "-m", path, "--stdin", "--ids", "--no-escape", *flags]
    done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return ast.literal_eval(done.stdout.decode())


def assert_like_llama_cpp(path, texts, separator=SEPARATOR, **options):
    """Compare each text, in one run of llama.cpp. That adds the template once, around them all."""
    tok = tokenry.get_tokenizer(path, **options)
    whole = separator + separator.join(texts) + separator
    expected = llama_cpp(path, whole)
    template = tok.encode("")
    if template and expected[0] != template[0] == tok.eos_id:
        expected += template  # The program adds nothing at all unless the model wants BOS.
    if tok.encode(whole, parse_special=True) == expected:
        return
    separator_id = tok.token_to_id(separator)
    rows = groupby(expected[expected.index(separator_id) :], lambda it: it == separator_id)
    rows = (list(row) for is_separator, row in rows if not is_separator)
    for text in texts:
        if ids := tok.encode(text, add_special_tokens=False, parse_special=True):
            assert ids == next(rows), ascii(text)
    assert tok.encode(whole, parse_special=True) == expected
