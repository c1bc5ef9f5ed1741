"""Exports, read back by other people's readers. Those that need torch run in `make test-jobs`."""

import errno
import os
import struct
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer, models

from tokenry import OptionError, StorageError, get_tokenizer
from tokenry_tools import CorpusError, encode_corpus
from tokenry_tools._corpus.export import documents as batching
from tokenry_tools._corpus.export import llmc, parquet

TEMPLATE = (
    "{% for m in messages %}{{ m.role[0] }}{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}.{% endgeneration %}{% else %}{{ m.content }}.{% endif %}"
    "{% endfor %}"
)
CHAT_IDS = [list(b"uHi.aYo."), list(b"uA.aBye.")]
CHAT_MASKS = [[0, 0, 0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 1, 1, 1, 1]]


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(batching, "_MOST_DOCUMENTS", 50)
    monkeypatch.setattr(batching, "_MOST_TOKENS", 500)


@pytest.fixture
def corpus(jsonl):
    return encode_corpus("bytes", jsonl, "out", shard_size=2000)


@pytest.fixture(params=["whole", "shuffled", "split"])
def view(request, corpus, documents):
    """A corpus or a view of it, and the ids that it should have."""
    view = {"whole": corpus, "shuffled": corpus.shuffled(0), "split": corpus.split(0.2)[0]}
    view = view[request.param]
    return view, [list(documents[view.origin(i)[1]].encode()) for i in range(len(view))]


@pytest.fixture
def chats():
    pairs = [("Hi", "Yo"), ("A", "Bye")]
    turns = [
        [{"role": "user", "content": q}, {"role": "assistant", "content": a}] for q, a in pairs
    ]
    return encode_corpus(get_tokenizer("bytes").with_chat_template(TEMPLATE), turns, "c", chat=True)


@pytest.fixture
def wide():
    """A corpus with an id that needs more than two bytes."""
    Tokenizer(models.WordLevel({f"w{i}": i for i in range(70_000)}, "w0")).save("wide.json")
    return encode_corpus("./wide.json", iter(["w69999", "w1"]), "wide")


def test_datasets_opens_the_parquet(view, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(parquet, "FILE_TOKENS", 5000)
    files = view[0].export("folder", format="parquet")
    assert len(files) > 1
    assert list(datasets.Dataset.from_parquet(files, cache_dir="cache")["input_ids"]) == view[1]


def test_parquet_has_the_masks_and_labels_of_chats(chats):
    assert chats.export("a.parquet", format="parquet") == ["a.parquet"]
    assert pq.read_table("a.parquet").to_pydict() == {
        "input_ids": CHAT_IDS,
        "assistant_masks": CHAT_MASKS,
        "labels": [[-100] * 5 + list(b"Yo."), [-100] * 4 + list(b"Bye.")],
    }


def test_megatrons_files_are_laid_out_as_it_specifies(wide):
    wide.export("data/web.v1", format="megatron")
    assert Path("data/web.v1.bin").read_bytes() == struct.pack("<2i", 69_999, 1)
    index = b"MMIDIDX\0\0" + struct.pack("<QBQQ2i2q3q", 1, 4, 2, 3, 1, 1, 0, 4, 0, 1, 2)
    assert Path("data/web.v1.idx").read_bytes() == index


def test_llmc_shards_are_of_one_size_and_have_its_header(view, wide, monkeypatch):
    monkeypatch.setattr(llmc, "SHARD_TOKENS", 4000)
    files = view[0].export("shards", format="llm.c")
    shards = [np.fromfile(file, "<u2", offset=1024).tolist() for file in files]
    assert [id for shard in shards for id in shard] == [id for ids in view[1] for id in ids]
    assert len(shards[0]) - len(shards) < len(shards[-1]) <= len(shards[0]) <= 4000
    assert np.fromfile(files[-1], "<i4", 4).tolist() == [20240520, 1, len(shards[-1]), 0]
    (file,) = wide.export("wide-shards", format="llm.c")
    assert np.fromfile(file, "<i4").tolist() == [20240801, 7, 2, *[0] * 253, 69_999, 1]


def test_llmc_has_the_masks_of_chats_beside_it(chats):
    chats.export("shards", format="llm.c")
    assert list(Path("shards/shard_000000.mask").read_bytes()) == CHAT_MASKS[0] + CHAT_MASKS[1]


@pytest.mark.parametrize("format", ["megatron", "llm.c", "parquet"])
def test_an_export_is_replaced_only_on_request_and_only_by_a_whole_one(
    chats, corpus, format, contents, write, monkeypatch
):
    chats.export("x/a", format=format)
    write("x/notes.txt", "mine")
    before = contents(Path("x"))
    with pytest.raises(StorageError, match=r"already exists.*overwrite=True"):
        corpus.export("x/a", format=format)

    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="No space left"):
        patch.setattr(os, "fsync", full_disk)
        corpus.export("x/a", format=format, overwrite=True)
    assert contents(Path("x")) == before
    corpus.export("x/a", format=format, overwrite=True)
    corpus.export("fresh/a", format=format)
    assert contents(Path("x")) == contents(Path("fresh")) | {"notes.txt": b"mine"}


def test_a_damaged_corpus_is_not_exported(corpus, spoil):
    spoil(max(Path("out").glob("*.ids.npy")))
    with pytest.raises(CorpusError, match="is damaged"):
        corpus.export("a.parquet", format="parquet")
    assert not Path("a.parquet").exists()


def test_an_unknown_format_names_the_known_ones(corpus):
    with pytest.raises(OptionError, match=r"megatron, llm\.c, parquet"):
        corpus.export("a", format="npy")


def test_the_command_exports_a_shuffle_and_a_validation_split(tokenry, corpus):
    command = [
        "export",
        "out",
        "--format",
        "parquet",
        "--out",
        "a.parquet",
        "--shuffle",
        "--seed=4",
    ]
    assert tokenry(*command, "--validation", "0.005").status == 2
    result = tokenry(*command, "--validation", "0.005", "--validation-out", "b.parquet")
    assert result.out == "a.parquet: 119 documents in 1 file\nb.parquet: 1 document in 1 file\n"
    expected = [ids.tolist() for ids in corpus.split(0.005, seed=4)[0].shuffled(4)]
    assert pq.read_table("a.parquet")["input_ids"].to_pylist() == expected


@pytest.mark.parametrize("again", ["./web", "{here}/web", "web.bin", "{url}/web"])
def test_the_validation_split_never_replaces_the_rest(tokenry, corpus, again):
    again = again.format(here=Path.cwd(), url=Path.cwd().as_uri())
    held_out = ["--validation", "0.1", "--validation-out", again, "--overwrite"]
    result = tokenry("export", "out", "--format", "megatron", "--out", "web", *held_out)
    assert (result.status, "two different paths" in result.err) == (2, True)


@pytest.mark.parametrize("path", ["data/", ".", "memory://bucket", "memory://bucket/data/"])
def test_a_folder_or_a_bucket_is_no_prefix_for_megatron(corpus, path):
    with pytest.raises(OptionError, match="has no name to put before"):
        corpus.export(path, format="megatron")


@pytest.mark.jobs
@pytest.mark.filterwarnings("default")
class TestTrainers:
    def megatron(self, prefix):
        from megatron.core.datasets.indexed_dataset import IndexedDataset

        dataset = IndexedDataset(prefix)
        assert dataset.document_indices.tolist() == list(range(len(dataset) + 1))
        return [dataset[i].tolist() for i in range(len(dataset))]

    def test_megatron_reads_the_documents(self, view):
        view[0].export("web", format="megatron")
        assert self.megatron("web") == view[1]

    def test_megatron_reads_wide_ids_and_masks(self, wide, chats):
        wide.export("wide-ids", format="megatron")
        chats.export("chats", format="megatron")
        assert self.megatron("wide-ids") == [[69_999], [1]]
        assert (self.megatron("chats"), self.megatron("chats.mask")) == (CHAT_IDS, CHAT_MASKS)

    def test_nemo_reads_llmc_shards(self, view):
        from nemo_automodel.components.datasets.llm.nanogpt_dataset import load_bin_shard

        (file,) = view[0].export("shards", format="llm.c")
        assert load_bin_shard(file).tolist() == [id for ids in view[1] for id in ids]

    def test_trl_learns_only_the_answers(self, chats, bpe_folder):
        from datasets import Dataset
        from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel
        from trl import SFTConfig, SFTTrainer

        trainer = SFTTrainer(
            GPT2LMHeadModel(GPT2Config(vocab_size=400, n_embd=8, n_layer=1, n_head=1)),
            SFTConfig("run", use_cpu=True, bf16=False, report_to=[]),
            train_dataset=Dataset.from_parquet(
                chats.export("a.parquet", format="parquet"), cache_dir="cache"
            ),
            processing_class=AutoTokenizer.from_pretrained(bpe_folder),
        )
        batch = trainer.data_collator(list(trainer.train_dataset))
        assert batch["input_ids"].tolist() == CHAT_IDS
        assert (batch["labels"] != -100).int().tolist() == CHAT_MASKS
