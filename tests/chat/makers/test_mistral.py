"""Mistral's chat formats, against mistral-common."""

import functools
import pickle
import shutil
from typing import Any, NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

from makers_chats import (
    MADE,
    MISTRAL_DATA,
    ODD,
    QUICK,
    SHIPPED,
    TOOLS,
    assistant,
    call,
    check_round_trip,
    conversations,
    learnt,
    result,
    user,
    write_tekken,
)
from tokenry import ChatError, OptionError, _pickling, get_tokenizer

SYSTEM = {"role": "system", "content": "Be brief."}


class Model(NamedTuple):
    tok: Any
    reference: Any
    version: int

    def expected(self, messages, **keywords):
        request = ChatCompletionRequest.from_openai(messages, **keywords)
        return self.reference.encode_chat_completion(request).tokens

    @property
    def tools(self):
        return TOOLS if self.version > 1 else None

    def conversations(self):
        calls = {1: 0, 2: 1}.get(self.version, 2)
        return conversations(calls, self.version >= 7, self.version >= 13)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    @functools.cache
    def load(name):
        if name in SHIPPED:
            path = MISTRAL_DATA / SHIPPED[name]
        else:
            path = write_tekken(tmp_path_factory.mktemp(name), name.removeprefix("tekken-"))
        reference = MistralTokenizer.from_file(path, mode=ValidationMode.agnostic)
        return Model(get_tokenizer(path), reference, int(reference.version.value[1:]))

    return load


@pytest.fixture(scope="module", params=[*SHIPPED, *MADE])
def model(request, load):
    return load(request.param)


@QUICK
@given(data=st.data())
def test_ids_are_those_of_mistral_common(model, data):
    messages = data.draw(model.conversations())
    tools = data.draw(st.sampled_from([model.tools, None]))
    assert model.tok.encode_chat(messages, tools=tools) == model.expected(messages, tools=tools)


@pytest.mark.parametrize(
    "messages",
    [
        [SYSTEM],
        [SYSTEM, assistant("Hi"), user("")],
        [user("a"), SYSTEM, user("b"), assistant("c "), assistant("d  ")],
        [user([{"type": "text", "text": text} for text in ("a", "", "b")]), user("c")],
    ],
)
def test_unusual_orders_and_parts_are_those_of_mistral_common(model, messages):
    if model.version == 15 and len(messages) == 1:
        messages = [*messages, user("Settings need a user's message.")]
    assert model.tok.encode_chat(messages) == model.expected(messages)


def test_the_last_answer_can_be_continued(model):
    messages = [user("Count."), assistant("One, ")]
    expected = model.expected(messages, continue_final_message=True)
    assert model.tok.encode_chat(messages, continue_final_message=True) == expected
    assert model.tok.encode_chat([messages[0], messages[1] | {"prefix": True}]) == expected


def test_reasoning_can_be_continued(load):
    model = load("tekken-v13")
    opened = assistant([{"type": "thinking", "thinking": "Hm", "closed": False}])
    assert model.tok.encode_chat(
        [user("Hi"), assistant(reasoning_content="Hm")], continue_final_message="reasoning_content"
    ) == model.expected([user("Hi"), opened], continue_final_message=True)


def test_the_mask_is_what_follows_each_prompt(model):
    messages, expected = [user("Hi")], []
    answers = (
        [assistant(tool_calls=[call(1)]), assistant("Wet.")] if model.tools else [assistant("Wet.")]
    )
    for answer in answers:
        prompt = model.expected(messages, tools=model.tools)
        expected += model.expected([*messages, answer], tools=model.tools)[len(prompt) :]
        messages += [answer, result(1)] if "tool_calls" in answer else [answer]
    chat = model.tok.annotate_chat(messages, tools=model.tools)
    assert learnt(chat) == expected
    start, end = chat.message_spans[-1]
    assert model.tok.decode(chat.ids[start:end]).strip() == "Wet.</s>"


def test_weights_and_train_on_choose_the_answers(load):
    tok = load("tekken-v13").tok
    messages = [user("1"), assistant("a"), user("2"), assistant("b", weight=0), assistant("c")]
    assert tok.decode(learnt(tok.annotate_chat(messages))) == "a</s>c</s>"
    assert tok.decode(learnt(tok.annotate_chat(messages, train_on="last"))) == "c</s>"


@pytest.mark.parametrize("name", ["v1", "v2", "v3", "v7m1", "tekken-v13", "tekken-v15"])
def test_the_version_survives_saving_and_pickling(load, name, tmp_path):
    model = load(name)
    messages = [SYSTEM, user("Hi"), assistant("Yes?"), user("Rain?")]
    if model.tools:
        messages += [assistant(tool_calls=[call(1)]), result(1)]
    model.tok.save(tmp_path / "saved")
    pickled = pickle.dumps(model.tok)
    _pickling.forget()
    for tok in (get_tokenizer(tmp_path / "saved"), pickle.loads(pickled)):
        assert tok is not model.tok and tok.supports("chat")
        assert tok.encode_chat(messages, tools=model.tools) == model.expected(
            messages, tools=model.tools
        )


def test_the_name_of_a_file_decides_its_version(tmp_path):
    path = shutil.copy(MISTRAL_DATA / SHIPPED["v2"], tmp_path / "tokenizer.model.v3")
    messages = [user("Hi"), assistant(tool_calls=[call(1)]), result(1)]
    expected = MistralTokenizer.from_file(path).encode_chat_completion(
        ChatCompletionRequest.from_openai(messages)
    )
    assert get_tokenizer(tmp_path).encode_chat(messages) == expected.tokens
    assert not get_tokenizer(path.rename(tmp_path / "tokenizer.model")).supports("chat")


def test_an_unknown_version_is_refused(tmp_path):
    tok = get_tokenizer(write_tekken(tmp_path, "v99"))
    with pytest.raises(ChatError, match="version v99"):
        tok.encode_chat([user("Hi")])


def test_settings_are_those_of_mistral_common(load):
    model = load("tekken-v15")
    schema = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}}
    for settings in (
        {"reasoning_effort": "high"},
        {"response_format": schema},
        {"response_format": {"type": "json_object"}},
    ):
        assert model.tok.encode_chat([user("Hi")], **settings) == model.expected(
            [user("Hi")], **settings
        )
    with pytest.raises(OptionError, match="'low'"):
        model.tok.encode_chat([user("Hi")], reasoning_effort="low")


@pytest.mark.parametrize(
    ("name", "messages", "tools", "cause"),
    [
        ("v1", [user("Hi")], TOOLS, "no place for tools"),
        ("v1", [user("Hi"), assistant(tool_calls=[call(1)])], None, "no place for tool calls"),
        (
            "v2",
            [user("Hi"), assistant(tool_calls=[call(1), call(2)]), result(1), result(2)],
            None,
            "parallel",
        ),
        ("v3", [user("Hi"), assistant("Wait.", tool_calls=[call(1)])], None, "text beside"),
        ("v3", [user("Hi"), assistant(tool_calls=[call(1) | {"id": "call_1"}])], None, "9 letters"),
        ("v7", [user("Hi"), assistant("a", reasoning_content="b")], None, "reasoning"),
        ("v7", [user("Hi"), assistant("")], None, "empty answer"),
        ("v7", [SYSTEM], TOOLS, "without a user message"),
        ("v7", [user("Hi"), result(1)], None, "does not allow"),
        (
            "v7",
            [user("Hi"), assistant(tool_calls=[call(1)]), assistant("a")],
            None,
            "has no result",
        ),
        ("v7m1", [user([{"type": "image_url", "image_url": {"url": "data:,"}}])], None, "not text"),
        ("tekken-v13", [user("Hi"), assistant(tool_calls=[call(1)]), result(2)], None, "no call"),
        ("tekken-v13", [{"role": "narrator", "content": "Hi"}], None, "narrator"),
    ],
)
def test_what_a_version_cannot_write_is_refused(load, name, messages, tools, cause):
    with pytest.raises(ChatError, match=cause):
        load(name).tok.encode_chat(messages, tools=tools)


def test_a_reply_is_read_back_equal(model):
    calls = [call(1, {"city": ODD, "days": 2}), call(2, {"city": "007"})]
    answers = [assistant(ODD), assistant('[{"name": "weather", "arguments": {}}]')]
    if model.version >= 2:
        answers += [assistant(tool_calls=calls[:1]), assistant(tool_calls=calls)]
    if model.version >= 7:
        answers.append(assistant("Wait.", tool_calls=calls))
    if model.version >= 13:
        answers += [
            assistant(ODD, reasoning_content=ODD),
            assistant(reasoning_content="Hm", tool_calls=calls),
        ]
    for answer in answers:
        check_round_trip(model.tok, [user("Hi"), answer], model.tools, 3 <= model.version < 13)
    assert model.tok.stop_ids == (model.reference.instruct_tokenizer.tokenizer.eos_id,)


def test_continuing_gives_the_ids_of_the_whole_conversation(model):
    tok, history = model.tok, [user("Hi"), assistant("Yes?")]
    expected = model.expected([*history, user(ODD)])
    ids = model.expected(history)
    assert tok.continue_chat(ids, [user(ODD)]) == expected
    assert tok.continue_chat(ids[:-1], [user(ODD)]) == expected  # the answer was cut off
    if model.tools:
        numbers = [1] if model.version == 2 else [1, 2]
        history = [SYSTEM, user("Hi"), assistant(tool_calls=[call(number) for number in numbers])]
        results = [result(number, f"{ODD} {number}") for number in numbers]
        ids = model.expected(history, tools=TOOLS)
        expected = model.expected(history + results, tools=TOOLS)
        assert tok.continue_chat(ids, results, tools=TOOLS) == expected


def test_results_are_put_in_the_order_of_their_calls_when_continuing(load):
    model = load("tekken-v11")
    history = [user("Hi"), assistant(tool_calls=[call(1), call(2)])]
    results = [result(2, "Sun"), result(1, "Rain")]
    assert model.tok.continue_chat(model.expected(history), results) == model.expected(
        history + results
    )


def test_continuing_with_a_user_message_repeats_no_tools_that_open_the_chat(load):
    model, history = load("tekken-v15"), [user("Hi"), assistant("Yes?")]
    ids = model.expected(history, tools=TOOLS)
    expected = model.expected([*history, user("Rain?")], tools=TOOLS)
    assert model.tok.continue_chat(ids, [user("Rain?")], tools=TOOLS) == expected
