"""Harmony, against openai-harmony."""

import json
import pickle
from datetime import datetime

import openai_harmony as harmony
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from makers_chats import (
    ODD,
    QUICK,
    TOOLS,
    assistant,
    call,
    check_round_trip,
    conversations,
    learnt,
    result,
    texts,
    user,
)
from support import shared
from tokenry import ChatError, OptionError, _pickling, get_tokenizer

Message, Role = harmony.Message, harmony.Role


@pytest.fixture(scope="module")
def tok():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENRY_PATH", str(shared("ranks")))
        return get_tokenizer("o200k_harmony")


@pytest.fixture(scope="module")
def reference():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_ENCODINGS_BASE", str(shared("ranks")))
        return harmony.load_harmony_encoding("HarmonyGptOss")


def said(text, channel):
    return Message.from_role_and_content(Role.ASSISTANT, text).with_channel(channel)


def converted(messages, tools=None, system=None):
    """Return a conversation in openai-harmony's classes."""
    out = [Message.from_role_and_content(Role.SYSTEM, system or harmony.SystemContent.new())]
    if tools and messages[0]["role"] != "system":
        messages = [{"role": "system", "content": None}, *messages]
    for message in messages:
        role, text = message["role"], message["content"]
        if role == "system":
            content = harmony.DeveloperContent(instructions=text)
            if tools and len(out) == 1:
                functions = [tool["function"] for tool in tools]
                content.with_function_tools(
                    [
                        harmony.ToolDescription.new(
                            f["name"], f.get("description", ""), f.get("parameters")
                        )
                        for f in functions
                    ]
                )
            out.append(Message.from_role_and_content(Role.DEVELOPER, content))
        elif role == "user":
            out.append(
                Message.from_author_and_content(
                    harmony.Author(role=Role.USER, name=message.get("name")), text
                )
            )
        elif role == "tool":
            author = harmony.Author.new(Role.TOOL, f"functions.{message['name']}")
            out.append(
                Message.from_author_and_content(author, text)
                .with_channel("commentary")
                .with_recipient("assistant")
            )
        else:
            if "reasoning_content" in message:
                out.append(said(message["reasoning_content"], "analysis"))
            if text:
                out.append(said(text, "commentary" if "tool_calls" in message else "final"))
            for made in message.get("tool_calls", ()):
                arguments = json.dumps(
                    json.loads(made["function"]["arguments"]), ensure_ascii=False
                )
                written = said(arguments, "commentary").with_content_type("<|constrain|>json")
                out.append(written.with_recipient(f"functions.{made['function']['name']}"))
    return harmony.Conversation.from_messages(out)


@settings(QUICK, max_examples=30)
@given(messages=conversations(), tools=st.sampled_from([TOOLS, None]), drops=st.booleans())
def test_ids_are_those_of_openai_harmony(tok, reference, messages, tools, drops):
    conversation = converted(messages, tools)
    prompt = reference.render_conversation_for_completion(conversation, Role.ASSISTANT)
    assert tok.encode_chat(messages, tools=tools, add_generation_prompt=True) == prompt
    config = harmony.RenderConversationConfig(auto_drop_analysis=drops)
    example = reference.render_conversation_for_training(conversation, config)
    assert tok.encode_chat(messages, tools=tools, auto_drop_analysis=drops) == example


values = st.recursive(
    texts
    | st.booleans()
    | st.integers(-9, 9)
    | st.sampled_from([0.5, 2.0, 1e-5, 1.5e-7, 1e16, 2e21]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
NOTES = {
    "description": st.sampled_from(["", "one", "two\nlines"]),
    "title": st.just("Title"),
    "default": values,
    "enum": st.sampled_from([[], ["a", 'b"'], [1, 2]]),
    "examples": st.sampled_from([[], ["a", 1]]),
    "nullable": st.booleans(),
}
TYPES = ["string", "integer", "number", "boolean", "array", "object", "null", ["integer", "null"]]


def nested(inner):
    properties = st.dictionaries(st.sampled_from("bac"), inner, max_size=3)
    kinds = [
        {"type": st.just("object"), "properties": properties, "required": st.just(["a"])},
        {"type": st.just("array"), "items": inner},
        {"oneOf": st.lists(inner, max_size=2)},
        {"anyOf": st.lists(inner, max_size=1)},
    ]
    return st.one_of(st.fixed_dictionaries(kind, optional=NOTES) for kind in kinds)


schemas = st.recursive(
    st.fixed_dictionaries({"type": st.sampled_from(TYPES)}, optional=NOTES), nested, max_leaves=5
)


@settings(QUICK, max_examples=80)
@given(schema=schemas, description=st.sampled_from(["", "a\r\n\nb\n"]))
def test_tools_are_declared_as_openai_harmony_does(tok, reference, schema, description):
    functions = [
        {"name": "bare", "description": description, "parameters": schema},
        {"name": "wrapped", "parameters": {"type": "object", "properties": {"p": schema}}},
    ]
    tools = [{"type": "function", "function": function} for function in functions]
    expected = reference.render_conversation(converted([user("Hi")], tools))
    assert tok.render_chat([user("Hi")], tools=tools) == reference.decode(expected)


def test_keywords_fill_the_system_message(tok, reference):
    system = harmony.SystemContent(
        model_identity="A <|end|> bot.",
        reasoning_effort="High",
        knowledge_cutoff="2020-01",
        conversation_start_date="2025-03-04",
    )
    messages = [user("Hi") | {"name": "reader"}]
    keywords = {
        "model_identity": "A <|end|> bot.",
        "reasoning_effort": "high",
        "knowledge_cutoff": "2020-01",
    }
    ids = tok.encode_chat(messages, now=datetime(2025, 3, 4), **keywords)
    assert ids == reference.render_conversation(converted(messages, system=system))
    with pytest.raises(OptionError, match="reasoning_effort"):
        tok.encode_chat(messages, reasoning_effort="most")


def test_the_mask_is_what_follows_each_prompt_with_its_reasoning(tok, reference):
    keep = harmony.RenderConversationConfig(auto_drop_analysis=False)
    calls = assistant("Wait.", reasoning_content="Ask.", tool_calls=[call(1), call(2)])
    messages = [user("Hi"), calls, result(1), result(2), assistant("Wet.", reasoning_content="So.")]
    expected = []
    for index in (1, 4):
        prompt = reference.render_conversation_for_completion(
            converted(messages[:index]), Role.ASSISTANT
        )
        expected += reference.render_conversation_for_training(
            converted(messages[: index + 1]), keep
        )[len(prompt) :]
    assert learnt(tok.annotate_chat(messages)) == expected


def test_the_last_text_can_be_continued(tok):
    answer = tok.render_chat([user("Hi"), assistant("One,")], continue_final_message=True)
    assert answer.endswith("<|start|>assistant<|channel|>final<|message|>One,")
    messages = [user("Hi"), assistant(reasoning_content="Hm")]
    reasoning = tok.render_chat(messages, continue_final_message="reasoning_content")
    assert reasoning.endswith("<|start|>assistant<|channel|>analysis<|message|>Hm")


def test_chats_survive_saving_and_pickling(tok, reference, tmp_path):
    tok.save(tmp_path / "saved")
    pickled = pickle.dumps(tok)
    _pickling.forget()
    for copy in (get_tokenizer(tmp_path / "saved"), pickle.loads(pickled)):
        assert copy.encode_chat([user("Hi")]) == reference.render_conversation(
            converted([user("Hi")])
        )


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "tool", "content": "Rain"}, "tool's name"),
        ({"role": "narrator", "content": "Hi"}, "narrator"),
        (user([{"type": "image_url", "image_url": {"url": "data:,"}}]), "image"),
    ],
)
def test_what_harmony_cannot_write_is_refused(tok, message, cause):
    with pytest.raises(ChatError, match=cause):
        tok.encode_chat([message])


@pytest.mark.parametrize(
    "answer",
    [
        assistant(ODD),
        assistant(ODD, reasoning_content=ODD),
        assistant(tool_calls=[call(1), call(2, {"city": "Rome"})]),
        assistant(tool_calls=[call(1, {"city": ODD, "days": 2})]),
        assistant("Wait.", reasoning_content="Hm", tool_calls=[call(1, {"city": "007"})]),
    ],
)
def test_a_reply_is_read_back_equal(tok, answer):
    check_round_trip(tok, [user("Hi"), answer], TOOLS, keeps_ids=False)


def test_stop_ids_are_those_of_openai_harmony(tok, reference):
    assert set(tok.stop_ids) == {*reference.stop_tokens_for_assistant_actions(), tok.eos_id}


def test_continuing_gives_the_ids_of_the_whole_conversation(tok, reference):
    def prompt(messages):
        return reference.render_conversation_for_completion(
            converted(messages, TOOLS), Role.ASSISTANT
        )

    history = [user("Hi"), assistant(reasoning_content="Hm", tool_calls=[call(1)])]
    ids = reference.render_conversation(converted(history, TOOLS))
    unnamed = {"role": "tool", "tool_call_id": "call00001", "content": ODD}
    assert tok.continue_chat(ids, [unnamed], tools=TOOLS) == prompt([*history, result(1, ODD)])

    history = [user("Hi"), assistant("Yes?")]
    cut_off = reference.render_conversation(converted(history, TOOLS))[:-1]
    assert tok.continue_chat(cut_off, [user(ODD)], tools=TOOLS) == prompt([*history, user(ODD)])
