"""Templates whose turns, tags or values are unlike most. Each is our own, after a public kind."""

import pytest
from chat.replies.formats import (
    OWN,
    QUESTION,
    TOOLS,
    assistant,
    call,
    calls_of,
    ids_of,
    tokenizer,
    with_template,
    written,
)

from tokenry import ChatError, Reply, ToolCall, get_tokenizer

NEXT = {"role": "user", "content": "Is 7 more?"}
CALLS = "{% for c in m.tool_calls or [] %}<|call|>{{ c.function | tojson }}<|/call|>{% endfor %}"


def chat(message, prompt="<|turn|>assistant\n"):
    """Return a tokenizer whose template writes each message in this way."""
    return with_template(
        f"{{% for m in messages %}}{message}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{prompt}{{% endif %}}"
    )


def result(number):
    return {"role": "tool", "content": "1 done", "tool_call_id": f"call0000{number}"}


def assert_continues(tok, history, new, last_word="h3re"):
    """Compare with the whole conversation, from the stop token after a word, and from before it."""
    whole = tok.encode_chat([*history, *new], add_generation_prompt=True)
    text = tok.decode(whole)
    end = len(ids_of(tok, text[: text.index("<|end|>", text.index(last_word))]))
    assert tok.continue_chat(whole[:end], new) == whole
    assert tok.continue_chat(whole[: end + 1], new) == whole


def test_reasoning_with_no_opening_is_known_by_its_closing():
    tok = chat(
        "<|turn|>{{ m.role }}\n{% if m.reasoning_content and loop.last %}{{ m.reasoning_content }}"
        "\n[ANSWER]\n{% endif %}{{ m.content }}" + CALLS + "<|end|>",
        prompt="<|turn|>assistant\nLet me see:\n",
    )
    for reasoning in ("Hm", ""):
        prompt, ids = written(tok, assistant("Yes", call("get-time"), reasoning=reasoning))
        for given in (prompt, ()):
            expected = Reply("Yes", reasoning, [ToolCall("get-time", {})], True)
            assert tok.parse_reply(ids, prompt_ids=given) == expected
    stream = tok.reply_stream(tok.encode_chat([QUESTION], add_generation_prompt=True))
    assert stream.step(b"Hm") == [{"reasoning_content": "Hm"}]
    assert stream.step(b"\n[ANSWER]\nYes") == [{"content": "Yes"}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yes<|end|>", Reply("Yes", "", [], True)),
        ("Hm\n</think>\n\nYes<|end|>", Reply("Yes", "Hm", [], True)),
        ("Hm", Reply("", "Hm", [], False)),
    ],
)
def test_an_answer_is_content_where_the_template_writes_it_in_open_reasoning(text, expected):
    tok = chat(
        "<|turn|>{{ m.role }}\n{% if loop.last and m.role == 'assistant' %}<think>\n{% endif %}"
        "{{ m.content }}<|end|>",
        prompt="<|turn|>assistant\n<think>\n",
    )
    prompt = tok.encode_chat([QUESTION], add_generation_prompt=True)
    assert tok.parse_reply(ids_of(tok, text), prompt_ids=prompt) == expected


def test_a_tag_may_be_a_word_between_two_markers():
    tok = chat(
        "<|in|>turn {{ m.role }}<|go|>{% if m.role == 'assistant' %}<|in|>think<|go|>"
        "{{ m.reasoning_content }}<|out|>think<|go|><|in|>say<|go|>{{ m.content }}<|out|>say<|go|>"
        "{% for c in m.tool_calls or [] %}<|in|>call {{ c.function.name }}<|go|>"
        "{{ c.function.arguments | tojson }}<|out|>call<|go|>{% endfor %}"
        "{% else %}{{ m.content }}{% endif %}<|out|>turn<|go|><|end|>",
        prompt="<|in|>turn assistant<|go|><|in|>think<|go|>",
    )
    message = assistant("Yes", call(path="h3re"), reasoning="Hm")
    prompt, ids = written(tok, message)
    expected = Reply("Yes", "Hm", [ToolCall("write_file", {"path": "h3re"})], True)
    assert tok.parse_reply(ids, prompt_ids=prompt) == expected
    assert set(map(tok.id_to_token, tok.stop_ids)) == {"<|end|>", "<|eos|>"}
    assert_continues(tok, [QUESTION, message], [result(1)])
    assert_continues(tok, [QUESTION, assistant("h3re")], [NEXT])


@pytest.mark.parametrize("name", ["name-then-whole-call", "a-turn-for-each-recipient"])
def test_reasoning_content_and_calls_may_each_be_a_turn(name):
    tok = tokenizer(name)
    prompt, ids = written(tok, assistant("Yes", call(), call("get-time"), reasoning="Hm"))
    calls = [ToolCall("write_file", {}), ToolCall("get-time", {})]
    assert tok.parse_reply(ids, prompt_ids=prompt) == Reply("Yes", "Hm", calls, True)


@pytest.mark.parametrize("before", ["", "<|think|>Hm<|end|><|turn|>assistant\n"])
def test_a_model_may_leave_out_the_empty_answer_before_its_call(before):
    tok = tokenizer("name-then-whole-call")
    text = before + 'get-time<|args|>{"name": "NAME", "arguments": {}}<|end|>'
    same, other = (ids_of(tok, text.replace("NAME", name)) for name in ("get-time", "write_file"))
    assert calls_of(tok.parse_reply(same)) == [("get-time", {})]
    assert calls_of(tok.parse_reply(other)) == []


def test_results_find_calls_that_are_turns_of_their_own():
    tok = chat(
        "<|turn|>{{ m.role }}\n{% if m.role == 'assistant' %}"
        + OWN["a-turn-for-each-recipient"]
        + "{% else %}{{ m.name }}:{{ m.content }}{% endif %}<|end|>"
    )
    ids = tok.encode_chat([QUESTION, assistant("", call("get-time"), call())])
    added = tok.decode(tok.continue_chat(ids, [result(1), result(2)])[len(ids) :])
    assert added.startswith("<|turn|>tool\nget-time:1 done<|end|><|turn|>tool\nwrite_file:1 done")


def test_a_token_that_also_stands_before_a_call_is_no_stop_id():
    tok = tokenizer("call-as-a-turn")
    assert tok.stop_ids == (tok.eos_id,)


def test_a_token_that_closes_the_text_of_every_turn_is_no_stop_id():
    tok = chat("<|turn|>{{ m.role }}\n<|text|>{{ m.content }}<|/text|><|end|>")
    assert set(map(tok.id_to_token, tok.stop_ids)) == {"<|end|>", "<|eos|>"}


def test_nested_tags_get_the_types_of_the_nested_schema():
    row = {"type": "object", "properties": {"code": {"type": "string"}, "li": {"type": "integer"}}}
    kinds = {"rows": {"type": "array", "items": row}, "none": {"type": "array"}}
    properties = kinds | {"page": {"type": "string"}}
    tools = [{"name": "f", "parameters": {"properties": properties}}]
    arguments = {"rows": [{"code": "12"}, {"li": 12}, {}], "none": [], "page": "<b>1</b>"}
    tok = tokenizer("tags-nested")
    prompt, ids = written(tok, assistant("", call("f", **arguments)))
    assert calls_of(tok.parse_reply(ids, prompt_ids=prompt, tools=tools)) == [("f", arguments)]


@pytest.mark.parametrize(
    "text", ["<a><a></a>" * 200, "<a>" * 2000 + "</a>" * 2000], ids=["open", "deep"]
)
def test_a_string_of_endless_tags_stays_that_string(text):
    tok = tokenizer("tags-nested")
    prompt, ids = written(tok, assistant("", call(text=text)))
    reply = tok.parse_reply(ids, prompt_ids=prompt, tools=TOOLS)
    assert calls_of(reply) == [("write_file", {"text": text})]


def test_a_turn_is_continued_whose_calls_have_ids_only_in_a_history():
    tok = chat(
        "<|turn|>{{ m.role }}\n{{ m.content }}{% set is_old = not loop.last %}"
        '{% for c in m.tool_calls or [] %}<|call|>{"name": "{{ c.function.name }}", "arguments": '
        '{{ c.function.arguments | tojson }}{% if is_old %}, "id": "{{ c.id }}"{% endif %}}'
        "{% endfor %}<|end|>"
    )
    assert_continues(tok, [QUESTION, assistant("", call(path="h3re"))], [result(1)])


@pytest.mark.parametrize("earlier", [0, 2])
def test_a_marker_for_the_first_result_alone_is_written_once(earlier):
    tok = chat(
        "<|turn|>{{ m.role }}\n{% if m.role == 'tool' and loop.index == 3 %}<|results|>{% endif %}"
        "{{ m.content }}" + CALLS + "<|end|>"
    )
    history = [QUESTION, *[assistant("", call()), result(1)] * earlier]
    assert_continues(tok, [*history, assistant("", call(path="h3re"))], [result(1)])


@pytest.mark.parametrize("rounds", [0, 1, 4, 60])
@pytest.mark.parametrize("system", [[], [{"role": "system", "content": "Be brief."}]])
@pytest.mark.parametrize(
    ("number", "in_prompt"),
    [
        ("#{{ loop.index }} ", "#{{ messages | length + 1 }} "),
        ("{% if m.role == 'user' %}[Round {{ loop.index0 // 2 }}] {% endif %}", ""),
        ("{{ '%03d' % loop.index }}:", "{{ '%03d' % (messages | length + 1) }}:"),
    ],
)
def test_turns_are_numbered_on_from_the_historys(number, in_prompt, system, rounds):
    message = f"<|turn|>{number}{{{{ m.role }}}}\n{{{{ m.content }}}}<|end|>"
    tok = chat(message, prompt=f"<|turn|>{in_prompt}assistant\n")
    history = [*system, *[QUESTION, assistant("[Round 5] #9 ")] * rounds, QUESTION]
    assert_continues(tok, [*history, assistant("h3re")], [NEXT])


def test_a_count_of_any_size_is_carried_on_without_the_history():
    tok = chat("<|turn|>{{ loop.index }} {{ m.role }}:{{ m.content }}<|end|>", prompt="")
    ids = [*[None] * 1000, *[32] * 300, *ids_of(tok, "<|end|><|turn|>999999 assistant:Yes<|end|>")]
    added = tok.continue_chat(ids, [NEXT])[len(ids) :]
    assert tok.decode(added) == "<|turn|>1000000 user:Is 7 more?<|end|>"


def test_only_the_last_turn_is_read_where_a_template_has_no_markers():
    tok = chat("{{ m.role }}: {{ m.content }};", prompt="assistant: ")
    ids = [*[None] * 1000, *b"user: Hi;assistant: Yes;" * 20, *b"user: Hi;assistant: No"]
    assert bytes(tok.continue_chat(ids, [NEXT])[len(ids) :]) == b";user: Is 7 more?;assistant: "


def test_turns_that_differ_in_more_than_a_number_are_refused():
    template = "{% for m in messages %}{{ '>' * loop.index }} {{ m.content }}\n{% endfor %}"
    with pytest.raises(ChatError, match="more than its numbers change"):
        get_tokenizer("bytes").continue_chat(b"> A\n>> B", [NEXT], chat_template=template)


@pytest.mark.parametrize(
    ("first", "second", "begun"),
    [("", "", "<think>"), ("/fast", "", "<think></think>"), ("/fast", "/slow", "<think>")],
)
def test_a_switch_that_is_taken_out_of_the_text_is_known_by_the_last_prompt(first, second, begun):
    tok = with_template(
        "{% set mode = namespace(fast=false) %}{% for m in messages %}"
        "{% set mode.fast = '/fast' in m.content or mode.fast and '/slow' not in m.content %}"
        "<|turn|>{{ m.role }}:{{ m.content.replace('/fast', '') }}<|end|>{% endfor %}"
        "{% if add_generation_prompt %}<|turn|>assistant:<think>{{ '</think>' if mode.fast }}{% endif %}"
    )
    prompt = tok.encode_chat([{"role": "user", "content": first}], add_generation_prompt=True)
    longer = tok.continue_chat([*prompt, *b"Yes"], [{"role": "user", "content": second}])
    assert tok.decode(longer).endswith(f"assistant:{begun}")


def test_a_token_that_closes_each_part_of_a_reply_does_not_hide_the_stop():
    tok = chat(
        "{% if m.reasoning_content %}<|turn|>assistant\n<|think|>{{ m.reasoning_content }}<|part|>{% endif %}"
        "<|turn|>{{ m.role }}\n<|text|>{{ m.content }}<|part|>{{ '<|end|>' if m.role == 'assistant' }}"
    )
    assert set(map(tok.id_to_token, tok.stop_ids)) == {"<|end|>", "<|eos|>"}
    assert_continues(tok, [QUESTION, assistant("h3re")], [NEXT])


def test_a_header_that_the_prompt_leaves_to_the_model_is_no_content():
    tok = chat(
        "<|turn|>{{ m.role }}\n{{ m.content }}" + CALLS + "<|end|>",
        prompt="{{ '<|turn|>assistant\\n' if messages[-1].role == 'user' }}",
    )
    history = [QUESTION, assistant("", call()), result(1)]
    prompt = tok.encode_chat(history, add_generation_prompt=True)
    ids = tok.encode_chat([*history, assistant("Yes")])[len(prompt) :]
    assert tok.parse_reply(ids, prompt_ids=prompt) == Reply("Yes", "", [], True)


def test_results_find_calls_that_each_have_a_stop_token():
    tok = chat(
        "{% for c in m.tool_calls or [] %}<|start|>assistant to=functions.{{ c.function.name }}"
        "<|channel|>commentary<|message|>{{ c.function.arguments | tojson }}<|call|>{% else %}"
        "<|start|>{{ m.name or m.role }}<|channel|>final<|message|>{{ m.content }}<|end|>{% endfor %}",
        prompt="<|start|>assistant",
    )
    history = [QUESTION, assistant("", call("get-time", "call00001"), call(call_id="call00002"))]
    whole = tok.encode_chat([*history, result(1), result(2)], add_generation_prompt=True)
    assert tok.continue_chat(tok.encode_chat(history), [result(1), result(2)]) == whole


@pytest.mark.parametrize("system", ["Be brief.", "Be /fast and brief."])
@pytest.mark.parametrize("begun", ["'' if FAST else '<think>'", "'<think></think>' if FAST"])
def test_a_switch_is_not_guessed_from_what_every_answer_starts_with(system, begun):
    begun = begun.replace("FAST", "'/fast' in messages[0].content")
    tok = chat(
        "<|turn|>{{ m.role }}\n{{ '<think></think>' if m.role == 'assistant' }}{{ m.content }}<|end|>"
        if "</think>" in begun
        else "<|turn|>{{ m.role }}\n{{ m.content }}<|end|>",
        prompt=f"<|turn|>assistant\n{{{{ {begun} }}}}",
    )
    history = [{"role": "system", "content": system}, QUESTION, assistant("h3re")]
    assert_continues(tok, history, [NEXT])
