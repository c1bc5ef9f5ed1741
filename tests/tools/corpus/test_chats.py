import json
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tokenry import InvalidFileError, OptionError, Tokenizer, get_tokenizer
from tokenry_tools import CorpusError, encode_corpus, open_corpus
from tokenry_tools._corpus import runners

TEMPLATE = (
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for m in messages %}"
    "{% if m.role not in ('user', 'assistant') %}{{ raise_exception('Unknown role') }}{% endif %}"
    "{{ '\\n' + m.role + '\\n' }}{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content }}{% if 'tool_calls' in m %}{{ m.tool_calls | tojson }}{% endif %}<|end|>"
    "{% endgeneration %}{% else %}{{ m.content }}<|end|>{% endif %}"
    "{% endfor %}"
)


def turns(*contents):
    return [{"role": ("user", "assistant")[i % 2], "content": c} for i, c in enumerate(contents)]


def calling(**arguments):
    call = {"type": "function", "function": {"name": "find", "arguments": arguments}}
    messages = [*turns("a fox?"), {"role": "assistant", "content": "", "tool_calls": [call]}]
    return {"messages": messages, "tools": [{"name": "find"}]}


RECORDS = [
    {"messages": turns("the fox", "naps 🦊")},
    calling(city="Zürich"),
    {"messages": turns("quick", "brown", "lazy", "dog")},
    calling(count=2),
]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture(scope="module")
def tokenizer(bpe_folder):
    return get_tokenizer(bpe_folder).with_chat_template(TEMPLATE)


@pytest.fixture(scope="module")
def expected(bpe_folder):
    """Each record's ids and mask, by transformers."""
    from transformers import AutoTokenizer

    reference = AutoTokenizer.from_pretrained(bpe_folder)
    options = {"chat_template": TEMPLATE, "return_assistant_tokens_mask": True}
    found = [
        reference.apply_chat_template(record["messages"], record.get("tools"), **options)
        for record in RECORDS
    ]
    return [(record["input_ids"], record["assistant_masks"]) for record in found]


@pytest.fixture
def chats(write):
    return write("chats.jsonl", json_lines(RECORDS))


def stored(corpus):
    return [(ids.tolist(), corpus.mask(i).tolist()) for i, ids in enumerate(corpus)]


def test_chats_are_stored_with_their_masks(tokenizer, chats, expected):
    corpus = encode_corpus(tokenizer, chats, "out", chat=True, shard_size=300)
    assert len(corpus.manifest["shards"]) > 1
    assert stored(corpus) == expected
    assert corpus.mask(-1).tolist() == expected[-1][1]
    assert (corpus.manifest["version"], corpus.mask(0).dtype.name) == (1, "uint8")


def as_strings(record):
    return {
        "messages": json.dumps(record["messages"]),
        "tools": json.dumps(record.get("tools", [])),
    }


@pytest.mark.parametrize("kind", ["structs", "strings", "json values"])
def test_chats_in_a_table_lose_the_nulls_that_its_columns_add(tokenizer, expected, kind):
    table = pa.table(
        {key: [record.get(key) for record in RECORDS] for key in ("messages", "tools")}
    )
    if kind == "strings":
        table = pa.Table.from_pylist(list(map(as_strings, RECORDS)))
    if kind == "json values":
        texts = pa.array([list(map(json.dumps, record["messages"])) for record in RECORDS])
        messages = pa.ListArray.from_arrays(texts.offsets, texts.values.cast(pa.json_()))
        table = table.set_column(0, "messages", messages)
    pq.write_table(table, "a.parquet", row_group_size=3)
    with pa.ipc.new_stream("a.arrow", table.schema) as writer:
        writer.write_table(table)
    assert (
        stored(encode_corpus(tokenizer, ["a.parquet", "a.arrow"], "out", chat=True)) == expected * 2
    )


@pytest.mark.parametrize("field", ["text", "meta.turns"])
def test_the_messages_may_be_in_any_field(tokenizer, write, expected, field):
    messages = RECORDS[0]["messages"]
    path = write("a.jsonl", json_lines([{"text": messages, "meta": {"turns": messages}}]))
    assert stored(encode_corpus(tokenizer, path, "out", chat=True, field=field)) == expected[:1]


def test_a_long_number_in_a_tool_call_is_not_rounded(tokenizer, write):
    path = write("a.jsonl", json_lines([calling(id=10**25 + 1)]))
    (ids,) = encode_corpus(tokenizer, path, "out", chat=True)
    assert str(10**25 + 1) in tokenizer.decode(ids)


def test_packed_rows_have_masks_in_which_an_appended_end_is_0(tokenizer, chats, expected):
    corpus = encode_corpus(tokenizer, chats, "out", chat=True, append_eos=True, shard_size=300)
    ended = [([*ids, tokenizer.eos_id], [*mask, 0]) for ids, mask in expected]
    assert stored(corpus) == ended
    packed, masks = corpus.packed(50), [bit for _, mask in ended for bit in mask]
    found = [bit for i in range(len(packed)) for bit in packed.mask(i).tolist()]
    assert found == masks[: len(masks) // 50 * 50]


def test_a_message_cannot_spell_a_special_token(tokenizer, write):
    path = write("a.jsonl", json_lines([{"messages": turns("a<|end|>b", "c")}]))
    (ids,) = encode_corpus(tokenizer, path, "out", chat=True)
    assert ids.tolist().count(tokenizer.eos_id) == 2


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"text": "hi"}, "no field 'messages'"),
        ({"messages": "hi"}, "'messages' is a string, not an array"),
        ({"messages": "[oops"}, "the JSON in 'messages' cannot be read"),
        ({"messages": ["hi"]}, "'messages' holds a string"),
        ({"messages": []}, "'messages' has no messages"),
        ({"messages": turns("a", "b"), "tools": 5}, "'tools' is a number"),
        ({"messages": [{"role": "robot", "content": "a"}]}, ".*Unknown role"),
    ],
)
def test_a_chat_that_cannot_be_used_is_a_bad_record(tokenizer, write, expected, record, cause):
    path = write("a.jsonl", json_lines([RECORDS[0], record, RECORDS[1]]))
    with pytest.raises(InvalidFileError, match=f"line 2: {cause}"):
        encode_corpus(tokenizer, path, "out", chat=True)
    assert stored(encode_corpus(tokenizer, path, "out", chat=True, skip_bad=True)) == expected[:2]


def test_what_cannot_make_chats_is_refused_at_once(tokenizer, chats):
    for used, options, cause in [
        ("bytes", {}, "has no chat template"),
        (tokenizer, {"add_special_tokens": True}, "template adds the special tokens"),
        (tokenizer, {"format": "lines"}, "chats come in jsonl"),
    ]:
        with pytest.raises(OptionError, match=cause):
            encode_corpus(used, chats, "out", chat=True, **options)
    assert not Path("out").exists()


def test_a_mask_is_checked_restored_and_overwritten_with_its_shard(
    tokenizer, chats, jsonl, contents, spoil
):
    corpus = encode_corpus(tokenizer, chats, "out", chat=True)
    before = contents(Path("out"))
    spoil(Path("out/000000-0000.mask.npy"))
    with pytest.raises(CorpusError, match=r"mask\.npy is damaged"):
        corpus.verify()
    encode_corpus(tokenizer, chats, "out", chat=True)
    assert contents(Path("out")) == before
    encode_corpus(tokenizer, jsonl, "out", overwrite=True)
    assert not list(Path("out").glob("*.mask.npy"))


def test_a_corpus_of_chats_is_not_resumed_with_another_template_or_as_text(tokenizer, chats):
    encode_corpus(tokenizer, chats, "out", chat=True)
    with pytest.raises(CorpusError, match="the tokenizer has changed"):
        encode_corpus(tokenizer.with_chat_template("!" + TEMPLATE), chats, "out", chat=True)
    with pytest.raises(CorpusError, match="chat has changed from True to False"):
        encode_corpus(tokenizer, chats, "out", field="messages")


def test_the_command_encodes_chats(tokenry, tokenizer, chats, expected):
    tokenizer.save("model")
    assert (
        tokenry("corpus", "./model", chats, "--out", "out", "--chat", "--json").json["documents"]
        == 4
    )
    assert stored(open_corpus("out")) == expected


def test_a_chat_with_nothing_to_learn_is_a_bad_record(tokenizer, write):
    path = write("a.jsonl", json_lines([RECORDS[0], {"messages": turns("only a question")}]))
    with pytest.raises(InvalidFileError, match=r"line 2: .*nothing to learn"):
        encode_corpus(tokenizer, path, "out", chat=True)


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "iterable"])
def test_sharegpts_rows_are_read(tokenizer, write, expected, kind):
    said = [{"from": "human", "value": "the fox"}, {"from": "gpt", "value": "naps 🦊"}]
    rows = [{"conversations": said, "system": "", "tools": ""}]
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    inputs = {"jsonl": write("a.jsonl", json_lines(rows)), "parquet": "a.parquet", "iterable": rows}
    assert stored(encode_corpus(tokenizer, inputs[kind], "out", chat=True)) == expected[:1]


def test_sharegpts_system_prompt_is_not_lost(tokenizer):
    tokenizer = tokenizer.with_chat_template(TEMPLATE.replace("('user',", "('system', 'user',"))
    said = [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]
    rows = [{"conversations": said, "system": "Be brief"}]
    (ids,) = encode_corpus(tokenizer, rows, "out", chat=True)
    assert tokenizer.decode(ids).startswith("\nsystem\nBe brief<|end|>\nuser\na")


def test_the_mask_may_cover_only_the_last_answer(tokenizer):
    corpus = encode_corpus(tokenizer, RECORDS[2:3], "out", chat=True, train_on="last")
    assert tokenizer.decode(corpus[0][corpus.mask(0) == 1]) == "dog<|end|>"


def test_a_resumed_job_prints_the_date_on_which_it_began(tokenizer, chats):
    dated = tokenizer.with_chat_template("{{ strftime_now('%d %b %Y') }}" + TEMPLATE)
    options = {"chat": True, "shard_size": 300}
    encode_corpus(dated, chats, "out", now=date(2001, 2, 3), **options)
    max(Path("out").glob("*.ids.npy")).unlink()
    corpus = encode_corpus(dated, chats, "out", **options)
    assert {dated.decode(ids)[:11] for ids in corpus} == {"03 Feb 2001"}
    with pytest.raises(CorpusError, match="the option now has changed"):
        encode_corpus(dated, chats, "out", now=date(2001, 2, 4), **options)


def test_processes_give_the_same_chats_and_the_same_bad_lines(
    tokenizer, write, expected, monkeypatch
):
    monkeypatch.setattr(runners, "_CHATS_WORTH_PROCESSES", 1)
    monkeypatch.setattr(Tokenizer, "annotate_chat", None)  # Only other processes can do the work.
    path = write("a.jsonl", json_lines([*RECORDS * 10, {"messages": turns("?")}, *RECORDS * 10]))
    corpus = encode_corpus(tokenizer, path, "out", chat=True, skip_bad=True, workers=2)
    assert stored(corpus) == expected * 20
    assert corpus.origin(40) == ("a.jsonl", 41)


def test_whole_chats_are_packed_with_their_masks(tokenizer, chats, expected):
    rows = encode_corpus(tokenizer, chats, "out", chat=True).packed(1000, whole=True)
    masks = [bit for _, mask in expected for bit in mask]
    assert rows.mask(0).tolist() == masks + [0] * (1000 - len(masks))
