"""The tests that every backend must pass."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tokenry import Tokenizer, UnknownIdError, UnsupportedFeatureError, from_files, get_tokenizer
from tokenry._pickling import forget
from tokenry._registry.extras import HOOK_EXTRAS
from tokenry._registry.registry import registry

_PLAIN = ["the cat sat on the mat", "a", "it is here and there"]
_TEXTS = [
    *_PLAIN,
    "",
    " ",
    "Hello, World! It's 12:30.",
    "  two  spaces  ",
    "line\nbreaks\r\n\n\ttabs",
    "Zürich, 東京 and Москва",
    "e\u0301 🦊👩\u200d🚀 \U0010ffff",
    "nul \0 and \ufeff \ufffd",
    "z" * 3000,
    " " * 3000 + "x",
]
_MARKER = "<|conformance|>"


def _needs(hook: str) -> pytest.MarkDecorator:
    reason = f"this needs the extra `{HOOK_EXTRAS[hook]}`"
    return pytest.mark.skipif(registry().ask(hook) is None, reason=reason)


class Conformance:
    """Subclass this under a name that starts with `Test`, and supply the fixture `tokenizer`.

    Set `lossless = False` if the tokenizer normalises text or has an unknown token. Only plain
    lower-case words must then come back from `decode` unchanged.
    """

    lossless = True

    def test_text_survives_a_round_trip(self, tokenizer: Tokenizer) -> None:
        for text in _TEXTS if self.lossless else _PLAIN:
            assert tokenizer.decode(tokenizer.encode(text, add_special_tokens=False)) == text

    def test_ids_are_in_the_vocabulary(self, tokenizer: Tokenizer) -> None:
        vocab = tokenizer.get_vocab()
        assert max(vocab.values()) + 1 == tokenizer.vocab_size
        for token_id in set(tokenizer.encode_batch(_TEXTS).ids):
            name = tokenizer.id_to_token(token_id)
            assert name is not None
            assert vocab[name] == tokenizer.token_to_id(name) == token_id

    def test_a_call_does_not_depend_on_earlier_ones(self, tokenizer: Tokenizer) -> None:
        expected = [list(tokenizer.encode(text)) for text in _TEXTS]
        for text in _TEXTS:
            tokenizer.encode(text).append(0)
        assert [tokenizer.encode(text) for text in reversed(_TEXTS)] == expected[::-1]

    def test_batches_and_counts_equal_singles(self, tokenizer: Tokenizer) -> None:
        singles = [tokenizer.encode(text) for text in _TEXTS]
        for threads in (1, 2):
            assert tokenizer.encode_batch(_TEXTS, threads=threads).tolist() == singles
        assert [tokenizer.count(text) for text in _TEXTS] == list(map(len, singles))
        assert tokenizer.decode_batch(singles) == list(map(tokenizer.decode, singles))
        assert tokenizer.encode_batch([]).tolist() == []

    @_needs("tokenry_streams")
    def test_a_stream_joins_to_the_whole_decode(self, tokenizer: Tokenizer) -> None:
        chance, known = random.Random(0), sorted(tokenizer.get_vocab().values())
        rows = [tokenizer.encode(text[:100]) for text in _TEXTS]
        rows += [chance.choices(pool, k=12) for pool in (known, known[:300]) for _ in range(50)]
        for ids in rows:
            stream = tokenizer.decode_stream()
            assert "".join(map(stream.step, ids)) + stream.flush() == tokenizer.decode(ids)

    def test_special_tokens_are_parsed_only_when_allowed(self, tokenizer: Tokenizer) -> None:
        marked = tokenizer.with_tokens([_MARKER], special=True)
        marker = marked.special_tokens[_MARKER]
        ids = marked.encode(f"the{_MARKER}cat", add_special_tokens=False)
        assert ids.count(marker) == 1
        assert _MARKER in marked.decode(ids)
        assert _MARKER not in marked.decode(ids, skip_special_tokens=True)
        forbidden = set(marked.special_tokens.values()) - {marked.unk_id}
        for token in [_MARKER, *list(marked.special_tokens)[:20]]:
            ids = marked.encode(f"a{token} {token}", add_special_tokens=False, parse_special=False)
            assert forbidden.isdisjoint(ids)

    def test_an_added_token_changes_no_other_text(self, tokenizer: Tokenizer) -> None:
        grown = tokenizer.with_tokens(["zqxjk"])
        assert grown.token_to_id("zqxjk") in grown.encode("the zqxjk cat")
        assert list(map(grown.encode, _TEXTS)) == list(map(tokenizer.encode, _TEXTS))

    def test_odd_input_is_repaired_or_refused(self, tokenizer: Tokenizer) -> None:
        assert tokenizer.encode("x\ud83dy") == tokenizer.encode("x\ufffdy")
        assert tokenizer.encode_batch(["x\ud83dy"])[0] == tokenizer.encode("x\ufffdy")
        with pytest.raises(TypeError):
            tokenizer.encode(b"bytes")  # type: ignore[arg-type]
        for bad in (-100, tokenizer.vocab_size, 2**70):
            with pytest.raises(UnknownIdError, match=str(bad)):
                tokenizer.decode([bad])

    def test_threads_each_get_their_own_answer(self, tokenizer: Tokenizer) -> None:
        texts = [f"{text[:200]} {number}" for number in range(30) for text in _TEXTS]

        def round_trip(text: str) -> tuple[list[int], str]:
            ids = tokenizer.encode(text)
            return ids, tokenizer.decode(ids)

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(round_trip, texts)) == list(map(round_trip, texts))

    def test_a_pickle_rebuilds_the_same_tokenizer(self, tokenizer: Tokenizer) -> None:
        pickled = pickle.dumps(tokenizer)
        forget()  # or `loads` would find the original alive, and return that
        rebuilt = pickle.loads(pickled)
        assert rebuilt is not tokenizer
        assert (rebuilt.fingerprint, rebuilt.backend) == (tokenizer.fingerprint, tokenizer.backend)
        assert list(map(rebuilt.encode, _TEXTS)) == list(map(tokenizer.encode, _TEXTS))

    @_needs("tokenry_layout")
    def test_a_saved_tokenizer_loads_the_same(self, tokenizer: Tokenizer, tmp_path: Path) -> None:
        tokenizer.save(tmp_path)
        loaded = get_tokenizer(tmp_path, backend=tokenizer.backend)
        assert loaded.fingerprint == tokenizer.fingerprint
        assert list(map(loaded.encode, _TEXTS)) == list(map(tokenizer.encode, _TEXTS))

    @_needs("tokenry_layout")
    def test_its_files_in_memory_load_the_same(self, tokenizer: Tokenizer) -> None:
        loaded = from_files(tokenizer.to_files(), backend=tokenizer.backend)
        assert loaded.fingerprint == tokenizer.fingerprint
        assert list(map(loaded.encode, _TEXTS)) == list(map(tokenizer.encode, _TEXTS))

    @_needs("tokenry_chunks")
    def test_chunks_fit_and_join(self, tokenizer: Tokenizer) -> None:
        text = " ".join(text[:100] for text in _TEXTS)
        chunks = tokenizer.split(text, 16)
        assert "".join(chunk.text for chunk in chunks) == text
        assert max(tokenizer.count(chunk.text) for chunk in chunks) <= 16

    @_needs("tokenry_inputs")
    def test_offsets_point_at_their_tokens(self, tokenizer: Tokenizer) -> None:
        if not tokenizer.supports("offsets"):
            with pytest.raises(UnsupportedFeatureError, match=tokenizer.backend):
                tokenizer.annotate("a")
            return
        for text in _TEXTS:
            encoding = tokenizer.annotate(text, add_special_tokens=False)
            assert encoding.ids == tokenizer.encode(text, add_special_tokens=False)
            assert len(encoding.offsets) == len(encoding.word_ids) == len(encoding.ids)
            assert all(0 <= start <= end <= len(text) for start, end in encoding.offsets)
        for text in [*_PLAIN, "東京 🦊 the cat"]:
            encoding = tokenizer.annotate(text, add_special_tokens=False)
            for token_id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
                spelt = tokenizer.token_bytes(token_id).strip()
                if spelt.isalpha():
                    assert text[start:end].strip().encode() == spelt
