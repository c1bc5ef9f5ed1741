import io
import json
import os
import sys
from collections import namedtuple
from pathlib import Path

import pytest
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from tokenry_tools import encode_corpus
from tokenry_tools._cli.main import run
from tokenry_tools._inputs.reader import Reader
from tokenry_tools._inputs.reading import Reading

WORDS = "the quick brown fox jumps over a lazy dog while naïve foxes nap in Zürich"


class Result(namedtuple("Result", "status out err")):
    @property
    def json(self):
        assert (self.status, self.err) == (0, "")
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture
def tokenry(capsys, monkeypatch):
    """Run a command line in this process."""

    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        status = run([os.fspath(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def bpe_folder(tmp_path_factory):
    """A byte-level BPE whose end-of-text token is `<|end|>`."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=True, add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([WORDS], trainer)
    folder = tmp_path_factory.mktemp("bpe")
    tokenizer.save(str(folder / "tokenizer.json"))
    roles = {"eos_token": "<|end|>", "unk_token": "<|end|>"}
    config = {"tokenizer_class": "PreTrainedTokenizerFast", **roles}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def bpe_reference(bpe_folder):
    return Tokenizer.from_file(str(bpe_folder / "tokenizer.json"))


@pytest.fixture(scope="session")
def wordpiece_file(tmp_path_factory):
    """A WordPiece that lowers case, drops spaces and has a template."""
    names = ["[UNK]", "[CLS]", "[SEP]", "the", "fox", "##es", "nap"]
    tokenizer = Tokenizer(models.WordPiece({n: i for i, n in enumerate(names)}, unk_token="[UNK]"))
    tokenizer.add_special_tokens(names[:3])
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.decoder = decoders.WordPiece()
    path = tmp_path_factory.mktemp("wordpiece") / "tokenizer.json"
    tokenizer.save(str(path))
    return path


@pytest.fixture
def wordpiece_reference(wordpiece_file):
    return Tokenizer.from_file(str(wordpiece_file))


@pytest.fixture
def documents():
    """Texts of many lengths, with the characters that naive line readers take for line ends."""
    return [f"{i} {WORDS[: i * 7 % 90]}\n\u2028\x85🦊" * (i % 4) for i in range(120)]


@pytest.fixture
def jsonl(tmp_path, documents):
    path = tmp_path / "input.jsonl"
    lines = (json.dumps({"id": i, "text": t}, ensure_ascii=False) for i, t in enumerate(documents))
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


@pytest.fixture
def contents():
    """Every file under a folder, by name."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.fixture
def die_at():
    """Source code that makes its process die, as by `kill -9`, just before its n-th rename."""
    return lambda n: (
        "import itertools, os\n"
        "renames, replace = itertools.count(1), os.replace\n"
        "def dying(source, target):\n"
        f"    if 'unfinished' in str(source) and next(renames) == {n}:\n"
        "        os._exit(9)\n"
        "    replace(source, target)\n"
        "os.replace = dying\n"
    )


@pytest.fixture
def write():
    """Write a file, and the folders above it."""

    def write(name, data):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return write


@pytest.fixture
def read():
    """The documents that a job finds in its inputs."""

    def read(inputs, **options):
        return [bytes(ids).decode() for ids in encode_corpus("bytes", inputs, "out", **options)]

    return read


@pytest.fixture
def stream_texts():
    """The texts that `count`, `compare` and `train` find in their inputs."""

    def stream_texts(inputs, field=None, **options):
        return Reader(Reading((field,) if field else (), **options)).texts(inputs)

    return stream_texts


@pytest.fixture
def spoil():
    """Flip one bit among an array's items, but not in its first or last."""

    def spoil(path):
        data = bytearray(path.read_bytes())
        data[-16] ^= 1
        path.write_bytes(data)

    return spoil
