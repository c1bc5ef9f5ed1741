"""Replies as models really write them: spaced otherwise, cut off, malformed, and step by step."""

import itertools

import numpy as np
import pytest
from chat.replies.formats import (
    QUESTION,
    TOOLS,
    WITH_CALLS,
    assistant,
    call,
    calls_of,
    ids_of,
    tokenizer,
    with_reply,
    written,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenry import Reply, ToolCall
from tokenry_chat._replies import calls

SOME = [
    "json",
    "json-list",
    "json-bare",
    "python",
    "tags",
    "wrapped-answer",
    "call-as-a-turn",
    "reasoning-as-a-turn",
    "recipients",
    "tags-nested",
    "name-then-whole-call",
    "gpt-oss-120b",
    "gemma-4",
    "qwen3.5",
    "deepseek-v3.2",
]


def read(name, text, tools=TOOLS, **options):
    tok = tokenizer(name)
    return tok.parse_reply(ids_of(tok, text), tools=tools, **options)


def joined(deltas):
    """Return what a client makes of deltas: content, reasoning and calls."""
    texts = (
        "".join(delta.get(key, "") for delta in deltas) for key in ("content", "reasoning_content")
    )
    return *texts, [item for delta in deltas for item in delta.get("tool_calls", ())]


def test_a_marker_in_ordinary_tokens_is_content():
    tok, text = (
        tokenizer("json"),
        '<|think|>a<|/think|><|call|>{"name": "get-time", "arguments": {}}<|/call|><|end|>',
    )
    assert tok.parse_reply(text.encode(), tools=TOOLS) == Reply(text, "", [], False)
    assert read("json", text) == Reply("", "a", [ToolCall("get-time", {})], True)


def test_a_call_within_the_reasoning_is_reasoning():
    text = '<|call|>{"name": "get-time", "arguments": {}}<|/call|>'
    assert read("json", f"<|think|>{text}<|/think|>No.") == Reply("No.", text, [], False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("json", '<|call|>{"arguments":{"size":3},"name":"write_file"}<|/call|>'),
        (
            "json",
            '\n<|call|>\n\n{\n  "name" : "write_file",\n  "parameters": {"size": "3"}\n}  <|/call|>\n',
        ),
        ("json", '<|call|>{"name": "write_file", "arguments": "{\\"size\\": 3}"}<|/call|>'),
        ("python", "<|calls|> [ write_file( size = 3 ) ] <|/calls|>"),
        (
            "tags",
            '<|calls|>\n <invoke name="write_file">\n  <parameter name="size"> 3 </parameter></invoke>\n<|/calls|>',
        ),
        (
            "qwen3-coder",
            "<tool_call><function=write_file><parameter=size>3</parameter></function></tool_call>",
        ),
        (
            "llama-3.1",
            '<|python_tag|>{"type": "function", "name": "write_file", "parameters": {"size": 3}}<|eot_id|>',
        ),
        (
            "gpt-oss-120b",
            '<|channel|>commentary to=functions.write_file <|constrain|>json<|message|>{"size":3}<|call|>',
        ),
        (
            "gpt-oss",
            ' to=functions.write_file<|channel|>commentary json<|message|>{"size": 3}<|end|>',
        ),
    ],
)
def test_spacing_and_key_order_may_differ_from_the_templates(name, text):
    reply = read(name, text)
    assert (reply.content, calls_of(reply)) == ("", [("write_file", {"size": 3})])


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": ["string", "null"]}, "null", None),
        ({"type": ["string", "null"]}, "12", "12"),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, "12", 12),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"$ref": "#/$defs/Code"}, "12", "12"),
        ({"type": "boolean"}, "True", True),
        ({"type": "integer"}, "many", "many"),
        ({}, "[1]", [1]),
        ({}, "007", "007"),
    ],
)
def test_an_argument_gets_the_type_of_its_schema(schema, text, value):
    parameters = {"properties": {"a": schema}, "$defs": {"Code": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": parameters}}]
    reply = read("keys-and-values", f"<|call|>f<|key|>a<|value|>{text}<|/call|>", tools)
    assert [(type(got), got) for got in reply.tool_calls[0].arguments.values()] == [
        (type(value), value)
    ]


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, "3.10", "3.10"),
        ({"type": "string"}, "true", "true"),
        ({"type": "string"}, "null", None),
        ({"type": "integer"}, "3.0", 3),
        ({"type": "integer"}, "3.5", 3.5),
        ({"type": "number"}, "3.0", 3.0),
        ({"type": "array", "items": {"type": "integer"}}, '["1", 2]', [1, 2]),
        ({"properties": {"zip": {"type": "string"}}}, '{"zip": 10}', {"zip": "10"}),
    ],
)
def test_a_json_value_gets_the_type_of_its_schema_at_any_depth(schema, text, value):
    tools = [{"name": "f", "parameters": {"properties": {"a": schema}}}]
    reply = read("json", f'<|call|>{{"name": "f", "arguments": {{"a": {text}}}}}<|/call|>', tools)
    got = reply.tool_calls[0].arguments["a"]
    assert (type(got), got) == (type(value), value)


@pytest.mark.parametrize(
    "body",
    [
        '{"name": "get-time", "arguments": {"a": 1,}}',
        "{'name': 'get-time', 'arguments': {}}",
        '{"name": "get-time", "arguments": [1]}',
        '{"name": "get-time", "args": {"a": 1}}',
        '{"name": 7, "arguments": {}}',
        '{"name": "get-time", "arguments": {"a": NaN}}',
        '{"name": "get-time", "arguments": {"a": 1e999}}',
        '{"name": "get-time", "arguments": {}} and more',
        '{"name": "get-time", "arguments": {"a": ' + "[" * 2000 + "]" * 2000 + "}}",
        '{"name": "get-time", "arguments": {"a": ' + "9" * 5000 + "}}",
        "",
    ],
    ids=lambda body: body[-24:],
)
def test_a_malformed_call_is_content_and_harms_no_other(body):
    bad, good = f"So:\n<|call|>{body}<|/call|>", '<|call|>{"name": "get-time"}<|/call|>'
    assert read("json", bad + good + "<|end|>") == Reply(bad, "", [ToolCall("get-time", {})], True)


def test_a_call_is_read_after_a_malformed_one_in_the_same_block():
    bad = "<|calls|><|call|>functions.a:0<|args|>{]<|/call|>"
    reply = read("name-and-number", bad + "<|call|>functions.b:1<|args|>{}<|/call|><|/calls|>")
    assert (reply.content, calls_of(reply)) == (bad, [("b", {})])


def test_a_call_that_breaks_off_does_not_swallow_the_next():
    bad = "<|call|>write_file<|key|>text<|value|>ab"
    reply = read("keys-and-values", bad + "<|call|>write_file<|key|>size<|value|>1<|/call|>")
    assert (reply.content, calls_of(reply)) == (bad, [("write_file", {"size": 1})])


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "arguments": {}}',
        '{"name": "get-time", "arguments": {}} is one.',
        '{"name": "get-time"}',
    ],
)
def test_an_answer_that_looks_like_an_unmarked_call_is_content(text):
    assert read("json-bare", text + "<|end|>") == Reply(text, "", [], True)


@pytest.mark.parametrize("name", WITH_CALLS)
def test_a_cut_call_is_no_call_and_its_text_is_kept(name):
    tok = tokenizer(name)
    prompt, ids = written(tok, assistant("", call(text="abc", size=1234)))
    for length in range(len(ids)):
        reply = tok.parse_reply(ids[:length], prompt_ids=prompt, tools=TOOLS)
        assert calls_of(reply) in ([], [("write_file", {"text": "abc", "size": 1234})])
        for seen in ("write_file", "abc", "12"):
            assert reply.tool_calls or (seen in reply.content) == (seen in tok.decode(ids[:length]))


def test_the_prompt_tells_whether_the_reasoning_is_open():
    tok = tokenizer("qwen3.5")
    asked = [{"role": "user", "content": "What is <think>?"}]
    opened, closed = (
        tok.encode_chat(asked, add_generation_prompt=True, enable_thinking=on)
        for on in (True, False)
    )
    assert tok.parse_reply(b"Hm", prompt_ids=opened) == Reply("", "Hm", [], False)
    assert tok.parse_reply(b"Hm", prompt_ids=np.array(closed)) == Reply("Hm", "", [], False)
    for text in ("Hm\n</think>\n\nYes", "<think>\nHm\n</think>\n\nYes"):
        for prompt in (opened, ()):
            assert read("qwen3.5", text, prompt_ids=prompt) == Reply("Yes", "Hm", [], False)


def test_the_prompt_may_have_begun_the_reply():
    tok = tokenizer("json")
    prompt = tok.encode_chat([QUESTION], add_generation_prompt=True)
    assert read("json", " you", prompt_ids=prompt + ids_of(tok, "Thank")).content == " you"
    begun = prompt + ids_of(tok, '<|call|>\n{"name": "')
    assert calls_of(read("json", 'get-time", "arguments": {}}<|/call|>', prompt_ids=begun)) == [
        ("get-time", {})
    ]


def test_the_reply_may_have_the_end_of_the_header():
    tok = tokenizer("json")
    prompt = tok.encode_chat([QUESTION], add_generation_prompt=True)
    assert tok.parse_reply(b"\n\nHi", prompt_ids=prompt[:-1]).content == "\nHi"


def test_ids_after_the_stop_and_outside_the_vocabulary_are_passed_over():
    tok = tokenizer("json")
    assert tok.parse_reply([97, 10**6, -100, 98, tok.eos_id, 99]) == Reply("ab", "", [], True)


def test_harmony_is_read_up_to_another_speakers_message():
    one = " to=functions.get-time<|channel|>commentary<|message|>{}<|call|>"
    text = f"<|channel|>commentary<|message|>Wait.<|end|><|start|>assistant{one}<|start|>assistant{one}"
    expected = Reply("Wait.", "", [ToolCall("get-time", {})] * 2, True)
    for rest in ("", "<|call|>x", f"<|start|>user<|message|>Hi<|end|><|start|>assistant{one}"):
        assert read("gpt-oss-120b", text + rest) == expected


@pytest.mark.parametrize("before", ["", "a", "<|think|>", "<|think|>a<|/think|>"])
def test_endless_whitespace_is_not_held_back(before):
    tok = tokenizer("json")
    deltas = tok.reply_stream().step(ids_of(tok, before + "\n" * 1000))
    assert "".join(joined(deltas)[:2]).count("\n") > 900


def test_deltas_come_as_soon_as_they_are_settled():
    tok = tokenizer("json-plain-tags")
    stream = tok.reply_stream(tools=TOOLS)
    assert [stream.step(byte) for byte in "é<".encode()] == [[], [{"content": "é"}], []]
    assert stream.step(b"b <call") == [{"content": "<b"}]
    *_, delta = stream.step(b'>{"name": "get-time", "arguments": {}}</call>')
    assert delta["tool_calls"][0]["function"] == {"name": "get-time", "arguments": "{}"}
    assert (stream.step(b"<call>{\xc3"), stream.finished) == ([], False)
    assert joined(stream.flush())[0] == "<call>{\ufffd"


@pytest.mark.parametrize("name", SOME)
@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_any_ids_in_any_steps_join_to_the_same_reply(name, data):
    tok = tokenizer(name)
    _, whole = written(tok, assistant("", call(text="é", size=1), reasoning="Hm"))
    slices = st.tuples(*[st.integers(0, len(whole))] * 2).map(
        lambda ends: whole[min(ends) : max(ends)]
    )
    others = st.sampled_from(
        [whole[:-2], [10], [32] * 70, [0xC3], *([i] for i in tok.added_tokens.values())]
    )
    ids = list(itertools.chain(*data.draw(st.lists(slices | others, max_size=6))))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(ids)), max_size=5)))
    stream = tok.reply_stream(tools=TOOLS)
    steps = [stream.step(ids[start:end]) for start, end in itertools.pairwise([0, *cuts, len(ids)])]
    deltas = list(itertools.chain(*steps, stream.flush()))
    reply = tok.parse_reply(ids, tools=TOOLS)
    listed = [
        {"index": index, **item} for index, item in enumerate(reply.message.get("tool_calls", ()))
    ]
    assert stream.finish() == reply
    assert joined(deltas) == (reply.content, reply.reasoning, listed)
    (reply.content + reply.reasoning).encode()  # which raises for a marker's symbol


@pytest.mark.parametrize("unit", ["<|call|>", "<|/call|>", '<|call|>{"name": "'])
def test_a_model_in_a_loop_does_not_have_its_text_read_over_and_over(unit, monkeypatch):
    tok, attempts = (
        with_reply(
            "{% for c in m.tool_calls or [] %}<|call|>{{ c.function | tojson }}<|/call|>{% endfor %}{{ m.content }}"
        ),
        [],
    )
    stream, real = tok.reply_stream(), calls.CallSyntax.read
    monkeypatch.setattr(calls.CallSyntax, "read", lambda *given: attempts.append(1) or real(*given))
    text = '<|call|>{"name": "' + unit * 2000
    stream.step(ids_of(tok, text))
    assert stream.finish().content == text
    assert len(attempts) < 150


@pytest.mark.parametrize("ids", ["Hi", [[97]], [97.0], {"input_ids": [97]}])
def test_what_is_no_row_of_ids_is_refused(ids):
    with pytest.raises(TypeError):
        tokenizer("json").parse_reply(ids)
