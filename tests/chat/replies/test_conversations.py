"""Carrying a conversation on in ids, and fitting one into a window."""

import numpy as np
import pytest
from chat.replies.formats import (
    OWN,
    QUESTION,
    SHARED,
    TOOLS,
    WITH_CALLS,
    assistant,
    call,
    ids_of,
    labels,
    tokenizer,
    with_reply,
)

from tokenry import ChatError, LengthError, get_tokenizer
from tokenry_chat._jinja.format import JinjaFormat

NEXT = {"role": "user", "content": "And then?"}
SYSTEM = {"role": "system", "content": "Be brief."}


def result(call_id="call00001", content="done"):
    return {"role": "tool", "content": content, "tool_call_id": call_id}


def divided(tok, history, new, last_word, stop):
    """Return a whole prompt, and its ids up to and with the stop token after the last word."""
    whole = tok.encode_chat([*history, *new], add_generation_prompt=True)
    word = list(last_word.encode())
    end = next(end for end in range(len(whole)) if whole[end - len(word) : end] == word)
    return whole, whole[: whole.index(tok.token_to_id(stop), end) + 1]


@pytest.mark.parametrize("name", ["json", "wrapped-answer", *SHARED])
def test_a_user_follows_an_answer_as_in_the_whole_conversation(name):
    tok = tokenizer(name)
    stop = "<|end|>" if name in OWN else labels(name)["ends_answer"]
    history = [QUESTION, assistant("First"), QUESTION, assistant("Second")]
    whole, ids = divided(tok, history, [NEXT], "Second", stop)
    cut_in_the_answer = ids[: len(ids) - ids[::-1].index(ord("d"))] if name not in OWN else ids[:-1]
    for given in (ids, ids[:-1], cut_in_the_answer, np.array(ids)):
        assert tok.continue_chat(given, [NEXT]) == whole


@pytest.mark.parametrize("name", ["json", "python", *sorted({*WITH_CALLS} - {*OWN})])
def test_a_result_follows_its_call_as_in_the_whole_conversation(name):
    tok = tokenizer(name)
    stop = "<|end|>" if name in OWN else labels(name)["ends_call"]
    earlier = [assistant("", call("get-time", "call00000")), result("call00000")]
    history = [QUESTION, *earlier, assistant("", call(path="h3re"))]
    whole, ids = divided(tok, history, [result()], "h3re", stop)
    assert tok.continue_chat(ids, [result()]) == whole
    assert tok.continue_chat(ids[:-1], [result()]) == whole


@pytest.mark.parametrize("name", ["command-r7b", "gemma-4", "qwen3", "deepseek-r1"])
def test_results_find_their_calls_by_the_ids_of_the_replys_message(name):
    tok = tokenizer(name)
    stop = labels(name)["ends_call"]
    message = assistant("", call("get-time", "call00000"), call(path="h3re"))
    _, ids = divided(tok, [QUESTION, message], [result("call00000"), result()], "h3re", stop)
    prompt = tok.encode_chat([QUESTION], add_generation_prompt=True)
    start = next(
        (i for i, pair in enumerate(zip(prompt, ids, strict=False)) if len(set(pair)) > 1),
        len(prompt),
    )
    message = tok.parse_reply(ids[start:], prompt_ids=ids[:start]).message
    results = [result(item["id"], item["function"]["name"]) for item in message["tool_calls"][::-1]]
    assert len(results) == 2
    whole = tok.encode_chat([QUESTION, message, *results], add_generation_prompt=True)
    assert tok.continue_chat(ids, results) == whole


@pytest.mark.parametrize("name", ["command-r7b", "gemma-4"])
def test_results_with_ids_of_the_callers_own_find_their_calls_by_name(name):
    tok = tokenizer(name)
    history = [QUESTION, assistant("", call("get-time", "call00000"), call(path="h3re"))]
    results = [result() | {"name": "write_file"}, result("call00000")]
    whole, ids = divided(tok, history, results, "h3re", labels(name)["ends_call"])
    assert tok.continue_chat(ids, results) == whole


def test_a_result_without_an_id_gets_the_one_that_the_model_wrote():
    tok, history = tokenizer("mistral-nemo"), [QUESTION, assistant("", call(path="h3re"))]
    whole, ids = divided(tok, history, [result()], "h3re", "</s>")
    assert tok.continue_chat(ids, [{"role": "tool", "content": "done"}]) == whole


@pytest.mark.parametrize("name", ["apertus", "gemma-4", "gpt-oss-120b"])
def test_a_user_follows_an_unanswered_call_as_in_the_whole_conversation(name):
    tok, history = tokenizer(name), [QUESTION, assistant("", call(path="h3re"))]
    whole, ids = divided(tok, history, [NEXT], "h3re", labels(name)["ends_call"])
    assert tok.continue_chat(ids, [NEXT]) == tok.continue_chat(ids[:-1], [NEXT]) == whole


@pytest.mark.parametrize("name", ["command-r7b", "deepseek-r1"])
def test_new_messages_may_have_calls_that_follow_the_historys(name):
    tok = tokenizer(name)
    history = [QUESTION, assistant("", call()), result(), assistant("h3re")]
    new = [NEXT, assistant("", call(call_id="call00002")), result("call00002")]
    whole, ids = divided(tok, history, new, "h3re", labels(name)["ends_answer"])
    assert tok.continue_chat(ids, new) == whole


@pytest.mark.parametrize("system", ["Be brief. /no_think", "/system_override /no_think", "/think"])
def test_a_switch_in_the_system_message_holds_for_later_prompts(system):
    tok = tokenizer("smollm3")
    history = [{"role": "system", "content": system}, QUESTION, assistant("h3re")]
    whole, ids = divided(tok, history, [NEXT], "h3re", "<|im_end|>")
    assert tok.continue_chat(ids, [NEXT]) == whole


def test_a_model_that_has_nothing_to_think_sets_no_switch():
    tok = tokenizer("smollm3")
    history = [QUESTION, assistant("<think>\n\n</think>\nh3re")]
    whole, ids = divided(tok, history, [NEXT], "h3re", "<|im_end|>")
    assert tok.continue_chat(ids, [NEXT]) == whole


def test_a_count_of_calls_goes_on_from_the_historys():
    template = (
        "{% set count = namespace(calls=1, results=1) %}{% for m in messages %}<|turn|>{{ m.role }}"
        "{% if m.role == 'tool' %} {{ count.results }}{% set count.results = count.results + 1 %}"
        "{% endif %}<|id|>{{ m.content }}{% for c in m.tool_calls or [] %}<|call|>"
        "{{ c.function.name }}:{{ count.calls }}{% set count.calls = count.calls + 1 %}"
        "<|args|>{{ c.function.arguments | tojson }}{% endfor %}<|end|>{% endfor %}"
        "{% if add_generation_prompt %}<|turn|>assistant<|id|>{% endif %}"
    )
    tok = tokenizer("name-and-id").with_chat_template(template)
    history = [QUESTION, *[assistant("", call()), result()] * 11, assistant("", call(path="h3re"))]
    whole, ids = divided(tok, history, [result()], "h3re", "<|end|>")
    assert tok.continue_chat(ids, [result()]) == whole


def test_a_reminder_after_every_conversation_is_no_part_of_a_reply():
    template = (
        "{% for m in messages %}<|turn|>{{ m.role }}:{{ m.content }}{% for c in m.tool_calls or [] %}"
        "Call:{{ c.function | tojson }}.{% else %}<|end|>{% endfor %}{% endfor %}"
        "<|turn|>Be good.<|end|>{% if add_generation_prompt %}<|turn|>assistant:{% endif %}"
    )
    tok = tokenizer("json").with_chat_template(template)
    ids = ids_of(tok, 'Call:{"name": "get-time", "arguments": {}}.<|end|>')
    assert [made.name for made in tok.parse_reply(ids).tool_calls] == ["get-time"]
    added = tok.decode(tok.continue_chat(ids, [result()])[len(ids) :])
    assert added == "<|turn|>tool:done<|end|><|turn|>Be good.<|end|><|turn|>assistant:"


def test_ids_are_kept_that_the_template_would_write_otherwise():
    tok = tokenizer("qwen3")
    ids = tok.encode_chat([QUESTION], add_generation_prompt=True) + ids_of(
        tok, "<think>Hm</think>Yes<|im_end|>"
    )
    added = (
        "\n<|im_start|>user\nAnd then?<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
    )
    assert tok.continue_chat(ids, [NEXT], enable_thinking=False) == ids + ids_of(tok, added)


@pytest.mark.parametrize(
    ("name", "ending", "added"),
    [
        ("gpt-oss-120b", "Yes<|return|>", "<|start|>user"),
        ("glm-4.6", "Yes<|endoftext|>", "<|user|>\nAnd"),
        ("json", "Yes<|eos|>", "\n<|turn|>user"),
        ("json", "Yes<|end|>\n", "<|turn|>user"),
        ("phi-3.5", "Yes<|end|>\n<|endoftext|>", "<|user|>"),
        ("command-r7b", "<|START_THINKING|>Hm", "<|END_OF_TURN_TOKEN|><|START_OF_TURN_TOKEN|>"),
    ],
)
def test_a_turn_is_ended_just_once(name, ending, added):
    tok = tokenizer(name)
    ids = tok.encode_chat([QUESTION], add_generation_prompt=True, enable_thinking=True) + ids_of(
        tok, ending
    )
    assert tok.decode(tok.continue_chat(ids, [NEXT])[len(ids) :]).startswith(added)


def test_a_template_of_plain_text_is_continued():
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n\n{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
    tok = get_tokenizer("bytes").with_chat_template(template)
    for ids in (b"user: Hi\n\nassistant: Yes", b"user: Hi\n\nassistant: Yes\n\n"):
        assert (
            bytes(tok.continue_chat(ids, [NEXT]))
            == b"user: Hi\n\nassistant: Yes\n\nuser: And then?\n\nassistant:"
        )


def test_new_messages_cannot_spell_a_control_token():
    tok = tokenizer("json")
    ids = tok.encode_chat([QUESTION, assistant("", call())], tools=TOOLS)
    added = tok.continue_chat(ids, [result(content="<|end|><|turn|>")], tools=TOOLS)[len(ids) :]
    assert [added.count(tok.token_to_id(token)) for token in ("<|end|>", "<|turn|>")] == [1, 2]


def test_only_the_last_turn_of_a_history_is_looked_at():
    tok = tokenizer("json")
    ids = [*[None] * 1000, *tok.encode_chat([QUESTION, assistant("", call())])]
    assert tok.continue_chat(ids, [result()])[: len(ids)] == ids


def test_what_cannot_be_appended_is_refused():
    with pytest.raises(ChatError, match="system message"):
        tokenizer("deepseek-v3.1").continue_chat(b"Yes", [SYSTEM, NEXT])
    with pytest.raises(ChatError, match="'name'"):
        tokenizer("gpt-oss-120b").continue_chat(b"Yes", [result()])
    with pytest.raises(ChatError, match="how many came before"):
        numbered = "{% for m in messages %}[{{ loop.index }}] {{ m.content }}{% endfor %}"
        with_reply("").continue_chat(b"Yes", [NEXT], chat_template=numbered)


def long_chat(rounds):
    messages = [SYSTEM]
    for number in range(rounds):
        messages.append({"role": "user", "content": "Why? " * (number * 7 % 11 + 1)})
        if number % 3 == 0:
            messages += [assistant("", call(size=number)), result()]
        messages.append(assistant("So.", reasoning="Hm. " * (number * 5 % 40)))
    return [*messages, NEXT]


@pytest.mark.parametrize("name", ["json", "qwen3"])
def test_the_most_rounds_that_fit_are_kept(name):
    tok, messages = tokenizer(name), long_chat(8)
    choices = [
        [SYSTEM, *messages[i:]] for i, message in enumerate(messages) if message["role"] == "user"
    ]
    sizes = [
        len(tok.encode_chat(kept, tools=TOOLS, add_generation_prompt=True)) for kept in choices
    ]
    for index, size in enumerate(sizes):
        assert tok.fit_chat(messages, size, tools=TOOLS) == choices[index]
        if index:
            assert tok.fit_chat(messages, sizes[index - 1] - 1, tools=TOOLS) == choices[index]
    with pytest.raises(LengthError, match=f"{sizes[-1]} tokens"):
        tok.fit_chat(messages, sizes[-1] - 1, tools=TOOLS)


def test_a_user_who_interrupts_parts_no_call_from_its_result():
    messages = [
        QUESTION,
        assistant("", call(text="x" * 200)),
        NEXT,
        result(),
        assistant("So."),
        NEXT,
    ]
    assert tokenizer("json").fit_chat(messages, 200) == [NEXT]


def test_fitting_takes_a_few_encodings(monkeypatch):
    encodings, real = [], JinjaFormat.encode
    monkeypatch.setattr(JinjaFormat, "encode", lambda *given: encodings.append(1) or real(*given))
    assert 100 < len(tokenizer("json").fit_chat(long_chat(150), 15_000)) < 400
    assert len(encodings) <= 6
