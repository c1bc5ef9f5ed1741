"""Messages as people store them give the ids of the clean conversation, or an error."""

import copy
import dataclasses
import json

import pyarrow as pa
import pytest
from chats import (
    CALL,
    TEXT,
    TOOLS,
    assistant,
    by_role,
    call,
    calling,
    each_call,
    each_message,
    learnt,
    own,
    parts,
    result,
    system,
    tool,
    user,
)

from tokenry import ChatError, OptionError

CLEAN = [system("Be brief."), user("Weather?"), *calling("Zürich"), assistant("Rain.")]
PROMPT = (
    '<you>Be brief.<end><you>Weather?<end><bot><call>weather{"city": "Zürich"}</call><wait>'
    "<seen>weather=rain</seen>Rain.<end>"
)
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
PARTS_ONLY = each_message(
    "{% for p in m.content %}{{ '<img>' if p.type == 'image' else p.text }}{% endfor %};"
)


def render(template, messages, **keywords):
    return own().render_chat(messages, chat_template=template, **keywords)


class Model:
    """An object of OpenAI's SDK, as far as Tokenry looks at it."""

    def __init__(self, **fields):
        self.model_dump = lambda: fields


OPENAI_CALL = call() | {"function": {"arguments": '{"city":"Z\\u00fcrich"}', "name": "weather"}}
LAYOUTS = {
    "clean": CLEAN,
    "OpenAI": [
        {"role": "developer", "content": "Be brief."},
        user(parts("Weather?")),
        Model(
            role="assistant", content=None, refusal=None, annotations=[], tool_calls=[OPENAI_CALL]
        ),
        {"role": "tool", "tool_call_id": "call00001", "content": parts("rain")},
        assistant("Rain.", tool_calls=[]),
    ],
    "OpenAI's functions": [
        *CLEAN[:2],
        assistant(None, function_call=OPENAI_CALL["function"]),
        {"role": "function", "name": "weather", "content": "rain"},
        dataclasses.make_dataclass("Answer", ["role", "content"])("assistant", "Rain."),
    ],
    "ShareGPT": [
        {"from": "system", "value": "Be brief."},
        {"from": "human", "value": "Weather?"},
        {"from": "function_call", "value": json.dumps(call("Zürich")["function"])},
        {"from": "observation", "value": "rain"},
        {"from": "gpt", "value": "Rain."},
    ],
    "ShareGPT's roles in another case": [
        *CLEAN[:2],
        {"from": "Function_Call", "value": json.dumps(call("Zürich")["function"])},
        {"from": "Observation", "value": "rain"},
        {"from": "Bard", "value": "Rain."},
    ],
    "a role for calls": [
        *CLEAN[:2],
        {"role": "function_call", "content": json.dumps([call("Zürich")["function"]])},
        *CLEAN[3:],
    ],
    "records of nulls": [
        system([None, *parts("Be brief.", None)]) | {"tool_calls": [None]},
        user(parts("Weather?")[0]) | {"function_call": {"name": None, "arguments": None}},
        assistant(float("nan"), tool_calls=[json.dumps(call("Zürich"))]),
        result() | {"tool_calls": float("nan")},
        assistant("", refusal="Rain.", weight=float("nan")),
    ],
    "other cases": [message | {"role": message["role"].title()} for message in CLEAN],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_clean_conversations_ids_and_mask(layout):
    tok, messages = own("nested"), LAYOUTS[layout]
    before = repr(messages)
    assert tok.render_chat(messages) == PROMPT
    assert tok.annotate_chat(messages) == tok.annotate_chat(CLEAN)
    assert repr(messages) == before


def test_a_tables_nulls_are_dropped_at_any_depth():
    row = {"messages": [m | {"content": parts(m["content"])} for m in CLEAN], "tools": [tool()]}
    other = copy.deepcopy(row)
    other["messages"][1]["content"].append({"type": "image", "image": "a.png"})
    other["messages"][2]["tool_calls"][0]["function"]["arguments"] = {"day": 1}
    other["tools"][0]["function"]["parameters"]["properties"] = {"day": {"default": 1}}
    table = pa.Table.from_pylist([row, other])
    stored = table.to_pylist()[0]
    assert stored["tools"][0]["function"]["parameters"]["properties"]["day"] is None
    as_arrays = {name: table[name].to_numpy()[0] for name in ("messages", "tools")}
    expected = own().encode_chat(CLEAN, tools=[tool()])
    assert own().encode_chat(**stored) == own().encode_chat(**as_arrays) == expected
    assert own().encode_chat(CLEAN, tools=json.dumps([tool()])) == expected


def test_tools_may_be_missing_or_json_text_one_by_one():
    for missing in ("", "null", float("nan")):
        assert own().encode_chat(CLEAN, tools=missing) == own().encode_chat(CLEAN)
    expected = own().encode_chat(CLEAN, tools=[tool()])
    assert own().encode_chat(CLEAN, tools=[json.dumps(tool()), None]) == expected


def test_a_text_part_with_an_empty_image_record_is_no_image():
    template = each_message(
        "{% for p in m.content %}{{ '<img>' if 'image_url' in p else p.text }}{% endfor %}"
    )
    text = {"type": "text", "text": "a", "image_url": {"url": None}}
    assert render(template, [user([IMAGE, text])]) == "<img>a"


def test_sharegpts_results_are_those_of_its_calls_in_order():
    calls = json.dumps([{"name": "f", "arguments": {}}, {"name": "g", "arguments": {}}])
    results = [{"from": "observation", "value": text} for text in "ab"]
    messages = [user("?"), {"from": "function_call", "value": calls}, *results]
    assert own("nested").render_chat(messages).endswith("<seen>f=a</seen><seen>g=b</seen>")


def test_a_null_that_is_meant_stays():
    nullable = {"name": "f", "city": {"type": ["string", "null"], "default": None}}
    prompt = own().render_chat([user("a"), *calling(None)], tools=[nullable])
    assert '"default": null' in prompt
    assert '{"city": null}' in prompt


@pytest.mark.parametrize(
    "body",
    [
        each_call(CALL),
        each_call("{{ c.function.name + c.function.arguments }}"),
        each_call("{{ c.function.name }}{{ c.function.arguments }}"),
        each_call("{{ c.name }}{{ c.arguments | tojson }}"),
        "{% if m.content is none %}" + each_call(CALL) + "{% endif %}",
        "{% if 'content' not in m %}" + each_call(CALL) + "{% endif %}",
        "{{ m.function_call.name }}{{ m.function_call.arguments | tojson }}",
    ],
)
def test_a_call_comes_in_the_shape_that_the_template_reads(body):
    template = each_message(by_role(user=TEXT, assistant=body))
    for given in (call("Zürich"), OPENAI_CALL):
        messages = [user("a:"), assistant("", tool_calls=[given])]
        assert render(template, messages) == 'a:weather{"city": "Zürich"}'


def test_a_template_may_name_a_call_by_its_id():
    calls = each_call("<call>{{ c.id }}{{ c.function.arguments | tojson }}</call>")
    template = each_message("<|im_start|>{{ m.role }}:" + TEXT + calls + "<|im_end|>")
    said = learnt(own(), [user("a"), *calling()], chat_template=template)
    assert said == ['<call>call00001{"city": "Oslo"}</call><|im_end|>']
    with pytest.raises(ChatError, match="drops the call"):
        render(template, [user("a"), assistant("", tool_calls=[call()["function"]])])


def test_developer_stays_only_for_a_template_that_names_it():
    messages = [{"role": "developer", "content": "a"}, user("b")]
    assert render(each_message("{{ m.role }}=" + TEXT), messages) == "system=auser=b"
    assert render(each_message(by_role(developer="D" + TEXT, user=TEXT)), messages) == "Dab"


def test_content_is_text_or_parts_as_the_template_reads_it():
    assert render(each_message(TEXT), [user(parts("Read this", "A cat"))]) == "Read this\nA cat"
    assert render(PARTS_ONLY, [user("a"), assistant(parts("b", "c"))]) == "a;bc;"
    assert (
        render(PARTS_ONLY, [user([IMAGE, {"type": "image", "image": object()}, "a"])])
        == "<img><img>a;"
    )


def test_a_tools_result_may_be_any_json():
    template = each_message("{{ m.content | tojson }}")
    records = [{"type": "rain", "text": "wet"}], [{"type": "file", "size": 3}], [{"type": "text"}]
    for content in (*records, ["a", "b"], {"degrees": 3}, 3, []):
        assert render(template, [result(content)]) == json.dumps(content)


@pytest.mark.parametrize("body", ["{{ '' + m.content }}", "{{ m.content if m.content is string }}"])
@pytest.mark.parametrize("content", [{"degrees": 3}, [{"sky": "grey"}], 3, True])
def test_a_result_is_json_text_for_a_template_that_reads_only_text(body, content):
    assert render(each_message(body), [result(content)]) == json.dumps(content)


def test_a_result_keeps_a_layout_that_the_template_reads():
    outputs = "{% for r in m.content %}({{ r.output }}){% endfor %}"
    template = each_message(
        f"{{% if m.content is string %}}{TEXT}{{% else %}}{outputs}{{% endif %}}"
    )
    assert render(template, [result([{"output": "a"}])]) == "(a)"
    assert render(template, [result([{"other": "a"}])]) == '[{"other": "a"}]'


def test_a_tool_gets_only_those_optional_fields_that_the_template_needs():
    tools = [{"type": "function", "function": {"name": "now"}}]
    each_tool = "{% for t in tools or [] %}{{ t.function | tojson }}BODY{% endfor %}"
    assert render(each_tool.replace("BODY", ""), [], tools=tools) == '{"name": "now"}'
    template = each_tool.replace("BODY", "{{ '' + t.function.description }}")
    assert render(template, [], tools=tools) == '{"name": "now", "description": ""}'


@pytest.mark.parametrize("key", ["reasoning_content", "thinking", "reasoning"])
@pytest.mark.parametrize("read", ["reasoning_content", "thinking", "reasoning"])
def test_reasoning_goes_by_any_name(key, read):
    assert render(each_message(f"{{{{ m.{read} }}}}{TEXT}"), [assistant("b", **{key: "a"})]) == "ab"


SKIPS_IMAGES = each_message("{% for p in m.content %}{{ p.text }}{% endfor %}")
PRINTS_IMAGES = each_message("{% for p in m.content %}{{ p.text or p }}{% endfor %}")
ITEMS = each_call(
    "{{ c.function.name }}{{ c.function.arguments if c.function.arguments is mapping }}"
)
FILE = {"type": "file", "file": {"file_data": "AAAA"}}
SPACES_IMAGES = each_message("{% for p in m.content %}{{ p.text }} {% endfor %}")
FUNCTIONS_ONLY = "{% for t in tools or [] if t.function %}{{ t.function.name }}{% endfor %}"
BROKEN_CALL = call() | {"function": {"name": "f", "arguments": '{"city": '}}


@pytest.mark.parametrize(
    ("template", "messages", "keywords", "cause"),
    [
        (each_message(by_role(user=TEXT)), [system("a"), user("a")], {}, "text of message 0"),
        (each_message(by_role(user=TEXT)), [{"role": "critic", "content": "a"}], {}, "'critic'"),
        (each_message(TEXT), [user("weather"), *calling()], {}, "call of 'weather'"),
        (
            each_message(TEXT + "{{ m.tool_calls[0].function if m.tool_calls }}"),
            [user("a"), assistant("", tool_calls=[call(), call()])],
            {},
            "call of 'weather'",
        ),
        (
            each_message("{{ m.tool_calls or m.content }}"),
            [user("a"), assistant("a", tool_calls=[call()])],
            {},
            "beside its tool calls",
        ),
        (
            each_message(TEXT + ITEMS),
            [assistant("", tool_calls=[BROKEN_CALL])],
            {},
            "no JSON object",
        ),
        (each_message(TEXT), [user("a")], {"tools": [tool()]}, "the tools"),
        (each_message(TEXT, TOOLS), [user("a")], {"documents": [{"text": "a"}]}, "the documents"),
        (each_message(TEXT), [user([IMAGE])], {}, "image_url"),
        (each_message(TEXT), [result([*parts("a"), IMAGE])], {}, "image_url"),
        (each_message(TEXT), [result(["a", IMAGE])], {}, "image_url"),
        (each_message(TEXT), [result(IMAGE)], {}, "image_url"),
        (each_message(TEXT), [result([{"rows": 3, "columns": 2}, IMAGE])], {}, "without a 'type'"),
        (each_message(TEXT), [result([FILE])], {}, "'file'"),
        (each_message(TEXT), [assistant(None, audio={"id": "a"})], {}, "another key"),
        (each_message(TEXT), [user("a") | {"images": ["aGk="]}], {}, "beside its content"),
        (
            each_message(TEXT, FUNCTIONS_ONLY),
            [user("a")],
            {"tools": [tool(), {"type": "web_search"}]},
            "web_search",
        ),
        (SPACES_IMAGES, [user([IMAGE])], {}, "image_url"),
        (SKIPS_IMAGES, [user([IMAGE])], {}, "image_url"),
        (PRINTS_IMAGES, [user([IMAGE])], {}, "image_url"),
        (each_message(TEXT), [{"speaker": "a", "content": "b"}], {}, "no role"),
        (each_message(TEXT), [{"role": "user", "text": "b"}], {}, "another key"),
        (each_message(TEXT), [assistant("", tool_calls=[{"id": "1"}])], {}, "no function's name"),
        (each_message(TEXT), [user("a")], {"tools": "weather"}, "no JSON"),
    ],
)
def test_what_would_vanish_is_an_error(template, messages, keywords, cause):
    for method in (own().render_chat, own().encode_chat, own().encode_chat):
        with pytest.raises(ChatError, match=cause):
            method(messages, chat_template=template, **keywords)


def test_a_template_may_leave_out_old_reasoning():
    messages = [user("a"), assistant("<think>Hm</think>b", reasoning_content="Hm"), user("c")]
    assert "Hm" not in own().render_chat(messages)
    template = each_message("{{ m.content if loop.last or not m.tool_calls }}" + each_call(CALL))
    assert "Hm" not in render(template, [assistant("Hm", tool_calls=[call()]), result()])


def test_a_template_that_always_loops_over_the_tools_works_without_any():
    assert render(each_message(TEXT, "{% for t in tools %}{{ t }}{% endfor %}"), [user("a")]) == "a"


@pytest.mark.parametrize("wrong", ["a", ["a"], [[user("a")]], user("a"), [user(object())]])
def test_other_things_are_no_conversation(wrong):
    with pytest.raises(TypeError):
        own().render_chat(wrong)


def test_text_reasoning_and_parts_can_be_continued():
    assert (
        own().render_chat([assistant("a ")], continue_final_message=True).endswith("assistant:a ")
    )
    thinking = [assistant("", reasoning="Let me")]
    assert own().render_chat(thinking, continue_final_message="thinking").endswith("<think>Let me")
    assert (
        render(PARTS_ONLY, [assistant([*parts("a", "b"), IMAGE])], continue_final_message=True)
        == "ab"
    )


def test_what_cannot_be_continued_is_an_error():
    with pytest.raises(OptionError, match="Choose one"):
        own().render_chat([user("a")], continue_final_message=True, add_generation_prompt=True)
    for messages, template, cause in [
        ([], None, "no message"),
        ([assistant([IMAGE])], None, "no text"),
        ([assistant("a")], "{{ 1 }}", "does not print"),
        ([assistant("a")], "{{ messages[0].content | upper }}", "unchanged"),
    ]:
        with pytest.raises(ChatError, match=cause):
            render(template, messages, continue_final_message=True)
