import time

import pytest

import tiny
from tokenry import get_tokenizer, register_backend
from tokenry._registry.bytes_backend import BytesBackend
from tokenry.plugin import Loader, Spans
from tokenry.testing import Conformance


class TestLossless(Conformance):
    @pytest.fixture(params=sorted(tiny.LOSSLESS))
    def tokenizer(self, request, files):
        return tiny.load(files, request.param)


class TestLossy(Conformance):
    lossless = False

    @pytest.fixture(params=sorted(tiny.CASES.keys() - tiny.LOSSLESS))
    def tokenizer(self, request, files):
        return tiny.load(files, request.param)


class TestPythonEngine(Conformance):
    @pytest.fixture(params=["bpe-json", "bpe-ranks"])
    def tokenizer(self, request, files, monkeypatch):
        monkeypatch.setenv("TOKENRY_BPE_ENGINE", "python")
        return tiny.load(files, request.param)


class DropsNul(BytesBackend):
    def encode(self, text):
        return super().encode(text.replace("\0", ""))


class ShuffledBatch(BytesBackend):
    def encode_batch(self, texts, threads):
        return [self.encode(text) for text in sorted(texts)]


class DecodesTooEarly(BytesBackend):
    def decode(self, ids):
        return bytes(ids).decode(errors="ignore").encode()


class ByteOffsets(BytesBackend):
    def encode_spans(self, text):
        ids = self.encode(text)
        return Spans(ids, [(at, at + 1) for at in range(len(ids))], [0] * len(ids))


class SharedBuffer(BytesBackend):
    def encode(self, text):
        self.buffer = text
        time.sleep(0.001)
        return super().encode(self.buffer)


class IdsBeyondVocab(BytesBackend):
    def get_vocab(self):
        return dict(list(super().get_vocab().items())[:128])


class DiffersOnEachLoad(BytesBackend):
    loads = 0

    def __init__(self):
        self.shift = DiffersOnEachLoad.loads = DiffersOnEachLoad.loads + 1

    def encode(self, text):
        return [(byte + self.shift) % 256 for byte in text.encode()]


class DeniesItsIds(BytesBackend):
    @property
    def added_tokens(self):
        from tokenry import AddedToken

        return {AddedToken("!", special=True): ord("!")}

    def can_emit(self, token_id):
        return False


@pytest.mark.parametrize(
    ("wrong", "test"),
    [
        (DropsNul, "test_text_survives_a_round_trip"),
        (ShuffledBatch, "test_batches_and_counts_equal_singles"),
        (DecodesTooEarly, "test_a_stream_joins_to_the_whole_decode"),
        (ByteOffsets, "test_offsets_point_at_their_tokens"),
        (SharedBuffer, "test_threads_each_get_their_own_answer"),
        (IdsBeyondVocab, "test_ids_are_in_the_vocabulary"),
        (DiffersOnEachLoad, "test_a_pickle_rebuilds_the_same_tokenizer"),
        (DeniesItsIds, "test_special_tokens_are_parsed_only_when_allowed"),
    ],
)
@pytest.mark.usefixtures("own_registry")
def test_the_suite_fails_a_wrong_backend(wrong, test, tmp_path, monkeypatch):
    monkeypatch.delenv("CI", raising=False)  # or pytest takes minutes to describe the difference
    (tmp_path / "wrong").write_text("wrong")
    register_backend(Loader("wrong", [], lambda _: True, lambda _: wrong()))
    with pytest.raises(AssertionError):
        getattr(Conformance(), test)(get_tokenizer(tmp_path / "wrong"))
