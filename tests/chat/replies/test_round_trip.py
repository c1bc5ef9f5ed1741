"""A message that a template writes is read back equal."""

import pytest
from chat.replies.formats import (
    OWN,
    QUESTION,
    SHARED,
    TOOLS,
    WITH_CALLS,
    assistant,
    call,
    calls_of,
    ids_of,
    labels,
    tokenizer,
    with_reply,
    written,
)

from support import shared
from tokenry import ChatError, Reply, get_tokenizer

TEXT = 'Zürich 🦊 said "no" & it\'s <b>\n\n\tif a < b: print("c", d)\n</p> C:\\new'
ARGUMENTS = {
    "path": "007", "text": TEXT, "size": 7, "ratio": 0.25, "force": True,
    "tags": ["a", "b, c", 3], "meta": {"depth": {"list": [1, False]}, "note": "x"},
}  # fmt: skip
ONE_CALL_ONLY = ["gigachat-3.1", "gpt-oss-120b", "llama-3.1"]
CALLS_ALONE = [
    "command-r7b", "deepseek-r1", "gpt-oss-120b", "hermes-3", "llama-3.1", "mistral-nemo",
    "json-bare", "json-bare-list", "json-wrapped", "python-repr",
]  # fmt: skip
# Whether each template writes reasoning before an answer, and before a call.
REASONING = {
    "command-r7b": (False, True), "deepseek-v3.2": (True, True), "gemma-4": (False, True),
    "glm-4.6": (True, True), "gpt-oss-120b": (True, True), "qwen3": (True, True),
    "qwen3.5": (True, True), "seed-oss": (True, True), "json": (True, True),
    "wrapped-answer": (True, True), "worded-reasoning": (True, True),
    "reasoning-as-a-turn": (True, True), "name-then-whole-call": (True, True),
    "a-turn-for-each-recipient": (True, True),
}  # fmt: skip


def read_back(tok, message, **options):
    prompt, ids = written(tok, message, **options)
    return tok.parse_reply(ids, prompt_ids=prompt, **options)


@pytest.mark.parametrize("name", [*OWN, *SHARED, "gpt-oss"])
def test_an_answer_is_read_back(name):
    reply = read_back(tokenizer(name), assistant(TEXT))
    assert (reply.content, reply.reasoning, reply.tool_calls) == (TEXT, "", [])


@pytest.mark.parametrize("name", WITH_CALLS)
def test_calls_are_read_back(name):
    full, bare = call(**ARGUMENTS), call("get-time", "call00002")
    for calls in [
        [full],
        [bare],
        *([] if name in ONE_CALL_ONLY else [[bare, full], [full, bare, full]]),
    ]:
        reply = read_back(tokenizer(name), assistant("", *calls), tools=TOOLS)
        assert calls_of(reply) == [tuple(item["function"].values()) for item in calls]
        assert (reply.content, reply.reasoning) == ("", "")


@pytest.mark.parametrize("name", [name for name in WITH_CALLS if name not in CALLS_ALONE])
def test_content_beside_a_call_is_read_back(name):
    reply = read_back(tokenizer(name), assistant("One moment.", call(path="a")), tools=TOOLS)
    assert (reply.content, calls_of(reply)) == ("One moment.", [("write_file", {"path": "a"})])


@pytest.mark.parametrize(
    "name", ["deepseek-r1", "deepseek-v3.1", "gemma-4", "mistral-nemo", "apertus"]
)
def test_a_reply_is_read_where_no_header_parts_it_from_a_result(name):
    tok = tokenizer(name)
    result = {"role": "tool", "content": "noon", "tool_call_id": "call00001"}
    history = [QUESTION, assistant("", call("get-time")), result]
    prompt = tok.encode_chat(history, add_generation_prompt=True)
    assert tok.parse_reply(b"Noon.", prompt_ids=prompt) == Reply("Noon.", "", [], False)


def test_a_stop_token_ends_the_turn_although_a_third_call_could_follow_it():
    tok = tokenizer("deepseek-r1")
    prompt, ids = written(tok, assistant("", call(), call()))
    stream = tok.reply_stream(prompt)
    assert (len(stream.step(ids)), stream.finished) == (2, True)
    assert (stream.step([*b"\nMore", *ids]), stream.finish().finished) == ([], True)


@pytest.mark.parametrize("name", REASONING)
def test_reasoning_is_read_back(name):
    messages = [assistant("Yes.", reasoning=TEXT), assistant("", call(size=1), reasoning=TEXT)]
    for message, is_written in zip(messages, REASONING[name], strict=True):
        reply = read_back(tokenizer(name), message, tools=TOOLS, enable_thinking=True)
        assert (reply.reasoning, reply.content) == (TEXT if is_written else "", message["content"])
        assert len(reply.tool_calls) == len(message.get("tool_calls", ()))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("deepseek-r1", "Hm.\n</think>\n\nYes."),
        ("deepseek-v3.1", "Hm.</think>Yes."),
        ("smollm3", "<think>\nHm.\n</think>\nYes."),
        ("lfm2.5", "<think>Hm.</think>Yes."),
        ("ministral-3", "[THINK]Hm.[/THINK]Yes."),
        ("apertus", "<|inner_prefix|>Hm.<|inner_suffix|>Yes."),
        ("gemma-4", "<|channel>thought\nHm.\n<channel|>Yes."),
        (
            "command-r7b",
            "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>Yes.<|END_RESPONSE|>",
        ),
    ],
)
def test_reasoning_is_read_where_the_template_would_not_write_it_again(name, text):
    tok = tokenizer(name)
    prompt = tok.encode_chat([QUESTION], add_generation_prompt=True, enable_thinking=True)
    reply = tok.parse_reply(ids_of(tok, text), prompt_ids=prompt)
    assert (reply.reasoning, reply.content) == ("Hm.", "Yes.")


@pytest.mark.parametrize(
    "name", ["json", "tags", "qwen3-coder", "glm-4.6", "deepseek-v3.2", "gemma-4"]
)
@pytest.mark.parametrize(
    "text",
    ["", " a ", "\nb\n\n", "true", "null", '"q"', "[1]", "</parameter>", "<tool_call></tool_call>"],
)
def test_a_string_stays_that_string(name, text):
    reply = read_back(tokenizer(name), assistant("", call(text=text, path=text)), tools=TOOLS)
    assert calls_of(reply) == [("write_file", {"text": text, "path": text})]


@pytest.mark.parametrize("name", ["json", "qwen2.5"])
def test_content_keeps_the_whitespace_that_the_template_keeps(name):
    for calls in ([], [call(size=1)]):
        assert (
            read_back(tokenizer(name), assistant("\n a \n", *calls), tools=TOOLS).content
            == "\n a \n"
        )


@pytest.mark.parametrize("name", ["name-and-id", "id-and-name", "json-whole-call", "mistral-nemo"])
def test_an_id_that_is_written_is_read(name):
    reply = read_back(tokenizer(name), assistant("", call(call_id="abcDEF123")), tools=TOOLS)
    assert reply.tool_calls[0].id == reply.message["tool_calls"][0]["id"] == "abcDEF123"


@pytest.mark.parametrize("name", ["json", "qwen3", "qwen3-coder", "mistral-nemo", "gpt-oss-120b"])
def test_the_message_of_a_reply_gives_the_same_ids_again(name):
    tok = tokenizer(name)
    prompt, ids = written(tok, assistant("", call(**ARGUMENTS)), tools=TOOLS)
    message = tok.parse_reply(ids, prompt_ids=prompt, tools=TOOLS).message
    assert written(tok, message, tools=TOOLS) == (prompt, ids)


@pytest.mark.parametrize("folder", ["json/qwen3", "json/mistral01"])
@pytest.mark.parametrize("name", ["qwen3.5", "ministral-3"])
def test_real_vocabularies_are_read_too(folder, name):
    entry = labels(name)
    tok = get_tokenizer(shared(folder)).with_tokens(entry["special"], special=True)
    tok = tok.with_tokens(entry["added"]).with_roles(
        eos_token=entry["eos_token"], bos_token=entry["bos_token"]
    )
    tok = tok.with_chat_template(tokenizer(name).chat_template)
    reply = read_back(tok, assistant(TEXT, call(**ARGUMENTS)), tools=TOOLS)
    assert (reply.content, calls_of(reply), reply.finished) == (
        TEXT,
        [("write_file", ARGUMENTS)],
        True,
    )


@pytest.mark.parametrize(
    "call_text",
    [
        "<|call|>{{ c.function.name }} {{ c.function.arguments.values() | join(' ') }}",
        "<|call|>{{ c.function.name }}{{ c.function.arguments | tojson | replace('a', '4') }}",
        "<|call|>{{ c.function.name }}{{ c.function.arguments | tojson | replace('<', '(') }}",
        "<|call|>{{ c.function.name }}{% for k, v in c.function.arguments.items() %} {{ k }} {{ v }}{% endfor %}",
    ],
)
def test_a_template_that_cannot_be_learnt_is_refused(call_text):
    tok = with_reply(
        f"{{{{ m.content }}}}{{% for c in m.tool_calls or [] %}}{call_text}{{% endfor %}}"
    )
    with pytest.raises(ChatError, match="could not be learnt"):
        tok.parse_reply(b"Hi", tools=TOOLS)
    assert tok.token_to_id("<|end|>") in tok.stop_ids


def test_calls_are_learnt_where_a_last_reply_is_taken_for_one_to_continue():
    last = "{% if loop.last %}<think>{{ m.content }}{% else %}"
    tok = with_reply(last + OWN["json-list"] + "{% endif %}")
    text = '<|calls|>[{"name": "get-time", "arguments": {}}]<|/calls|><|end|>'
    assert calls_of(tok.parse_reply(ids_of(tok, text), tools=TOOLS)) == [("get-time", {})]
    result = {"role": "tool", "content": "noon"}
    added = tok.continue_chat(ids_of(tok, text), [result])[len(ids_of(tok, text)) :]
    assert tok.decode(added) == "\n<|turn|>tool\nnoon<|end|>\n<|turn|>assistant\n"


def test_a_name_is_read_from_the_id_where_only_that_is_written():
    tok = with_reply(OWN["name-and-id"].replace("{{ c.function.name }}<|id|>", ""))
    reply = read_back(
        tok, assistant("", call(call_id="functions.write_file:0", size=1)), tools=TOOLS
    )
    assert calls_of(reply) == [("write_file", {"size": 1})]


def test_text_is_read_with_tools_where_the_template_writes_no_calls():
    tok = with_reply("<|think|>{{ m.reasoning_content }}<|/think|>{{ m.content }}")
    reply = tok.parse_reply(ids_of(tok, "<|think|>Hm<|/think|>Hi"), tools=TOOLS)
    assert (reply.reasoning, reply.content, reply.tool_calls) == ("Hm", "Hi", [])


@pytest.mark.parametrize("name", sorted(set(SHARED) - {"gpt-oss-120b"}))
def test_stop_ids_are_the_ends_of_an_answer_of_a_call_and_of_a_text(name):
    tok, entry = tokenizer(name), labels(name)
    expected = {entry[key] for key in ("ends_answer", "ends_call", "eos_token")} - {None}
    assert set(map(tok.id_to_token, tok.stop_ids)) == expected


def test_a_token_that_also_ends_the_reasoning_is_no_stop_id():
    tok = tokenizer("gpt-oss-120b")
    assert set(map(tok.id_to_token, tok.stop_ids)) == {"<|return|>", "<|call|>"}


def test_stop_ids_include_those_of_the_generation_config(tmp_path):
    get_tokenizer(shared("json/qwen3")).save(tmp_path / "model")
    (tmp_path / "model" / "generation_config.json").write_text('{"eos_token_id": [151645, 151643]}')
    assert get_tokenizer(tmp_path / "model").stop_ids == (151645, 151643)
