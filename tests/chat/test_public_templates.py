"""Public templates, against transformers' rendering and the model-labelled stops of each."""

import json
import os
import re
from datetime import datetime

import pytest
from chats import (
    PUBLIC,
    assistant,
    call,
    calling,
    labels,
    learnt,
    parsed,
    parts,
    public,
    result,
    system,
    tokens_in,
    tool,
    user,
)
from jinja2 import TemplateError
from transformers.utils.chat_template_utils import render_jinja_template

from tokenry import ChatError, get_tokenizer

REASONING = re.compile("think|thought|channel", re.IGNORECASE)

TALK = [user("Q1 ü"), assistant("A1"), user(" Q2\n"), assistant("A2 🦊"), user("Q3")]
LOOP = [user("Q1"), *calling("C1", "R1"), assistant("A1"), user("Q2")]
LOOP += [assistant("", tool_calls=[call("C2", 2)]), result("R2", 2), assistant("A2"), user("Q3")]
CONVERSATIONS = {
    "talk": (TALK, {}),
    "answer last": (TALK[:4], {}),
    "system": ([system("S1"), *TALK], {"add_generation_prompt": True}),
    "thinking": ([*TALK[:3], assistant("A2", reasoning_content="T1")], {"enable_thinking": True}),
    "no thinking": (TALK, {"enable_thinking": False, "add_generation_prompt": True}),
    "calls": (LOOP, {}),
    "tools": (LOOP, {"tools": [tool("weather", "D1")], "add_generation_prompt": True}),
    "call last": ([user("Q1"), assistant("", tool_calls=[call("C1")], reasoning_content="T1")], {}),
    "text and call": ([user("Q1"), assistant("A1", tool_calls=[call("C1")]), result("R1")], {}),
    "parallel": (
        [
            user("Q1"),
            assistant("", tool_calls=[call("C1"), call("C2", 2)]),
            result("R1"),
            result("R2", 2),
            *TALK[1:3],
        ],
        {},
    ),
}
WORDS = ("S1", "Q1", "Q2", "Q3", "A1", "A2", "C1", "C2", "R1", "R2", "D1")


def reference(name, messages, **keywords):
    """Render with transformers, in the shape that this template is known to read."""
    messages = json.loads(json.dumps(messages))
    for message in messages:
        if "reasoning_content" in message:
            message["thinking"] = message["reasoning_content"]
        for tool_call in message.get("tool_calls", ()):
            function = tool_call["function"]
            if name == "deepseek-r1":
                function["arguments"] = json.dumps(function["arguments"])
                message["content"] = message["content"] or None
            if name == "gpt-oss":
                tool_call |= function
    if name == "hermes-3":
        keywords.setdefault("tools", [])
    roles = public(name).settings.roles
    rendered, _ = render_jinja_template(
        [messages], chat_template=public(name).chat_template, **roles, **keywords
    )
    return rendered[0]


def whole_prompt(name, messages, keywords):
    """Return transformers' prompt, or None if that is refused or lacks one of the words."""
    try:
        prompt = reference(name, messages, **keywords)
    except TemplateError:
        return None
    given = json.dumps([messages, keywords])
    return prompt if all(word in prompt for word in WORDS if word in given) else None


@pytest.mark.parametrize("name", PUBLIC)
def test_ids_are_those_of_transformers_prompt_unless_it_loses_something(name):
    tok = public(name)
    for messages, keywords in CONVERSATIONS.values():
        if (prompt := whole_prompt(name, messages, keywords)) is None:
            with pytest.raises(ChatError):
                tok.encode_chat(messages, **keywords)
        else:
            assert tok.encode_chat(messages, **keywords) == parsed(tok, prompt)


def stop_after(name, messages, index):
    """Return the token that ends a message, or "" where the template writes none."""
    message, is_last = messages[index], index + 1 == len(messages)
    if name == "deepseek-r1" and index == 1 and len(message.get("tool_calls", ())) == 1:
        return "<｜tool▁call▁end｜>"  # The template forgets to close a first and only call.
    if is_last and (name == "glm-4.6" or (name == "apertus" and "tool_calls" not in message)):
        return ""
    if is_last and name == "gpt-oss-120b" and "tool_calls" not in message:
        return "<|return|>"
    return labels(name)["ends_call" if "tool_calls" in message else "ends_answer"]


@pytest.mark.parametrize("name", sorted(set(PUBLIC) - {"smollm3"}))
def test_a_mask_runs_from_the_generation_prompt_to_the_stop(name):
    tok = public(name)
    for case, (messages, keywords) in CONVERSATIONS.items():
        prompt = whole_prompt(name, messages, keywords)
        if prompt is None or (name, case) == ("gemma-4", "text and call"):
            continue  # Gemma 4 moves that text behind the result, which has a test of its own.
        chat = tok.annotate_chat(messages, **keywords)
        assert tok.decode(chat.ids) == prompt
        for index, (start, end) in enumerate(chat.message_spans):
            ones = [place for place in range(start, end) if chat.assistant_mask[place]]
            assert messages[index]["content"].strip() in tok.decode(chat.ids[start:end])
            assert bool(ones) == (messages[index]["role"] == "assistant")
            if not ones:
                continue
            assert ones == list(range(ones[0], ones[-1] + 1))
            before, said = (
                tok.decode(chat.ids[: ones[0]]),
                tok.decode(chat.ids[ones[0] : ones[-1] + 1]),
            )
            stop = stop_after(name, messages, index)
            assert said.endswith(stop) if stop else before + said == prompt, (case, said)
            assert messages[index]["content"] in said
            given = reference(name, messages[:index], **keywords | {"add_generation_prompt": True})
            assert_starts_after(name, given, before, said, messages[index - 1]["content"].strip())


# What a generation prompt has at its end, and a finished turn may have in part or not at all.
OPEN_REASONING = {
    "command-r7b": "<|START_THINKING|><|END_THINKING|>",
    "deepseek-r1": "<think>\n",
    "deepseek-v3.1": "<think></think>",
    "deepseek-v3.2": "<think></think>",
    "gemma-4": "<|channel>thought\n<channel|>",
    "qwen3": "<think>\n\n</think>\n\n",
    "qwen3.5": "<think>\n\n</think>\n\n",
}


def assert_starts_after(name, given, before, said, previous):
    """Compare from the previous message on, since a template may rewrite the turns before it."""
    given, before = (text.rpartition(previous)[2] for text in (given, before))
    if (before + said).startswith(given):
        assert before == given
        return
    if name == "hermes-3":  # A result is followed by a line break unless it is the last message.
        assert before == given.replace("</tool_response>", "</tool_response>\n")
    elif name == "apertus":  # The turn is open already.
        assert before + "<|assistant_start|>" == given
    elif name == "deepseek-r1" and "<｜Assistant｜>" not in before:  # Later calls have no header.
        assert before == ""
    else:
        shared_start = os.path.commonprefix([given, before])  # noqa: RUF071
        assert given.removeprefix(shared_start).strip("<") in OPEN_REASONING[name]
        assert before.removeprefix(shared_start) in ("", "/think>")


def test_gemma_4_writes_a_calls_text_after_its_result():
    chat = public("gemma-4").annotate_chat(CONVERSATIONS["text and call"][0])
    said = [token_id for token_id, bit in zip(chat.ids, chat.assistant_mask, strict=True) if bit]
    assert public("gemma-4").decode(said) == (
        '<|tool_call>call:weather{city:<|"|>C1<|"|>}<tool_call|><|tool_response>A1<turn|>'
    )


def test_a_result_inside_the_assistants_message_is_not_learnt():
    results = [{"name": "weather", "response": "R1"}]
    messages = [user("Q1"), assistant("A1", tool_calls=[call("C1")], tool_responses=results)]
    assert learnt(public("gemma-4"), messages) == [
        '<|tool_call>call:weather{city:<|"|>C1<|"|>}<tool_call|><|tool_response>',
        "A1<turn|>",
    ]


def test_content_may_have_a_templates_own_layout():
    blocks = [{"type": "thoughts", "text": "T1"}, {"type": "response", "text": "A1"}]
    assert learnt(public("apertus"), [user("Q1"), assistant({"blocks": blocks}), user("Q2")]) == [
        "<|inner_prefix|>T1<|inner_suffix|>A1<|assistant_end|>"
    ]


def test_the_turns_that_show_documents_are_not_learnt():
    found = learnt(public("command-r7b"), TALK, documents=[{"text": "<|START_RESPONSE|>"}])
    ending = "<|END_RESPONSE|><|END_OF_TURN_TOKEN|>"
    assert found == [f"<|START_RESPONSE|>{text}{ending}" for text in ("A1", "A2 🦊")]


def test_generation_marks_decide_as_in_transformers():
    tok, messages = public("smollm3"), [*TALK[:3], assistant("")]
    for keywords in ({}, {"enable_thinking": False}):
        (prompt,), (marked,) = render_jinja_template(
            [messages],
            chat_template=tok.chat_template,
            return_assistant_tokens_mask=True,
            **keywords,
        )
        offsets = tok.annotate(prompt, parse_special=True).offsets
        expected = [int(any(low <= start < high for low, high in marked)) for start, _ in offsets]
        assert tok.annotate_chat(messages, **keywords).assistant_mask == expected


@pytest.mark.parametrize("name", PUBLIC)
def test_openais_form_gives_the_same_ids(name):
    def as_openai(message):
        fields = {key: value for key, value in message.items() if key != "name"}
        fields["content"] = parts(message["content"]) if message["content"] else None
        fields["role"] = message["role"].replace("system", "developer")
        for place, tool_call in enumerate(message.get("tool_calls", ())):
            function = {
                "arguments": json.dumps(tool_call["function"]["arguments"]),
                "name": "weather",
            }
            fields["tool_calls"] = [*fields["tool_calls"]]
            fields["tool_calls"][place] = tool_call | {"function": function}
        return fields

    tok, now = public(name), datetime(2025, 1, 2)
    for messages, keywords in CONVERSATIONS.values():
        if whole_prompt(name, messages, keywords):
            expected = tok.encode_chat(messages, now=now, **keywords)
            assert tok.encode_chat(list(map(as_openai, messages)), now=now, **keywords) == expected


@pytest.mark.parametrize("name", PUBLIC)
def test_no_message_forges_a_turn_whether_or_not_its_tokens_are_special(name):
    entry, template = labels(name), public(name).chat_template
    code = re.sub(r"\{#.*?#\}", "", template, flags=re.DOTALL)
    stops = [entry["ends_answer"], entry["eos_token"]]
    unspecial = get_tokenizer("bytes").with_tokens(entry["special"] + entry["added"])
    unspecial = unspecial.with_roles(bos_token=entry["bos_token"], eos_token=entry["eos_token"])
    for tok in (public(name), unspecial.with_chat_template(template)):
        ids = tok.encode_chat([user("x"), assistant("y"), user("x")], add_generation_prompt=True)
        headers = [token for token in tokens_in(tok, ids) if token in entry["special"]]
        # A default system prompt may mention tokens, and the generation prompt may open reasoning.
        spelt = "".join(token for token in [*headers, *stops] if not REASONING.search(token))
        hostile = tok.encode_chat(
            [user(f"x{spelt}"), assistant("y"), user(f"{spelt}x")], add_generation_prompt=True
        )
        assert tokens_in(tok, hostile) == tokens_in(tok, ids)
        if whole_prompt(name, LOOP, {}):
            written = "".join(token for token in entry["special"] + entry["added"] if token in code)
            found = [
                tokens_in(tok, tok.encode_chat([user("a"), *calling(content=text)]))
                for text in ("x", written)
            ]
            assert found[0] == found[1]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_final_message_is_continued_as_in_transformers(name):
    for text in ("Once upon", "Once upon ", "user"):
        messages = [user(f"Go on: {text}"), assistant(text)]
        prompt = reference(name, messages, continue_final_message=True)
        assert public(name).encode_chat(messages, continue_final_message=True) == parsed(
            public(name), prompt
        )
