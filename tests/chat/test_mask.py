"""The mask is 1 on what the model generates, up to and with the token at which a server stops."""

import pytest
from chats import (
    END,
    STYLES,
    TEXT,
    assistant,
    call,
    calling,
    each_message,
    learnt,
    on_request,
    own,
    result,
    system,
    tool,
    user,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import tiny
from support import shared
from tokenry import ChatError, OptionError, get_tokenizer
from tokenry_chat._jinja.template import Template

OSLO, BERN = 'weather{"city": "Oslo"}', 'weather{"city": "Bern"}'
# What the model writes for an answer, for a call, and for two calls at once.
WRITTEN = {
    "closed": (
        "{}<|im_end|>",
        f"<call>{OSLO}</call>{END}",
        f"<call>{OSLO}</call><call>{BERN}</call>{END}",
    ),
    "unclosed": (
        "{}<you>",
        f"<call>{OSLO}</call><seen>",
        f"<call>{OSLO}</call><call>{BERN}</call><seen>",
    ),
    "twice closed": (
        "<say>{}</say></turn>",
        f"<act>1={OSLO}</act></turn>",
        f"<act>1={OSLO}2={BERN}</act></turn>",
    ),
    "nested": (
        "{}<end>",
        f"<call>{OSLO}</call><wait>",
        f"<call>{OSLO}</call><call>{BERN}</call><wait>",
    ),
}
TEXTS = st.sampled_from(
    ["Yes", "", " a\n", "assistant:", "🦊", "<", f"a{END}<you><end></turn>", "<bot>"]
)
RESULTS = TEXTS | st.sampled_from(
    [{"degrees": 3}, {"sky": "<bot>"}, {"a": "b", "<bot>": 1}, [{"type": "rain"}], 7]
)


def with_markers():
    return own().with_tokens(["<|endoftext|>", "<repo_name>"], special=True)


@pytest.mark.parametrize("style", STYLES)
@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    st.lists(st.tuples(TEXTS, st.integers(0, 2), RESULTS, TEXTS), min_size=1, max_size=3),
    st.booleans(),
)
def test_answers_and_calls_are_learnt_with_their_stop_whatever_is_said(style, rounds, prompts):
    tok, messages, expected = own(style), [system("Yes")], []
    for question, count, found, answer in rounds:
        messages.append(user(question))
        if count:
            messages.append(assistant("", tool_calls=[call("Oslo", 1), call("Bern", 2)][:count]))
            messages += [result(found, 1), result(found, 2)][:count]
            expected.append(WRITTEN[style][count])
        messages.append(assistant(answer))
        expected.append(WRITTEN[style][0].format(answer))
    messages.append(user("Bye"))
    assert learnt(tok, messages, tools=[tool()], add_generation_prompt=prompts) == expected
    if not any(count for _, count, _, _ in rounds):
        assert learnt(tok, messages, add_generation_prompt=prompts) == expected

    chat = tok.annotate_chat(messages)
    edges = [edge for span in chat.message_spans for edge in span]
    assert edges == sorted(edges)
    for message, (start, end) in zip(messages, chat.message_spans, strict=True):
        assert str(message["content"]).strip() in tok.decode(chat.ids[start:end])
        assert (1 in chat.assistant_mask[start:end]) == (message["role"] == "assistant")


def test_a_span_has_a_messages_header_and_ending_but_not_the_templates_own_turns():
    tok = own("twice closed")
    chat = tok.annotate_chat([user("a"), assistant("b")])
    assert [tok.decode(chat.ids[start:end]) for start, end in chat.message_spans] == [
        "<turn><you>a</turn>",
        "<turn><bot><say>b</say></turn>",
    ]


def test_a_last_turn_that_nothing_closes_is_learnt_to_its_end():
    tok = own("unclosed")
    assert learnt(tok, [user("a"), assistant("b</call>")]) == ["b</call>"]
    assert learnt(tok, [user("a"), calling()[0]], add_generation_prompt=True) == [
        f"<call>{OSLO}</call>"
    ]
    assert learnt(tok, [user("a"), assistant("b"), user("")]) == ["b<you>"]


def test_reasoning_is_learnt_where_the_template_keeps_it():
    for answer in (assistant("<think>Hm.</think>One"), assistant("One", reasoning_content="Hm.")):
        assert learnt(own(), [user("a"), answer] * 2) == [
            f"One{END}",
            f"<think>Hm.</think>One{END}",
        ]


def test_an_answer_of_which_the_template_keeps_nothing_still_has_its_stop():
    messages = [user("a"), assistant("<think>Hm.</think>"), user("b")]
    assert learnt(own(), messages) == [END]


def test_what_the_generation_prompt_supplies_is_not_learnt():
    template = each_message("{{ m.role }}:" + TEXT + END, after=on_request("assistant:<think>"))
    messages = [user("a"), assistant("One"), user("b"), assistant("<think>Hm.</think>Two")]
    assert learnt(own(), messages, chat_template=template) == [f"One{END}", f"Hm.</think>Two{END}"]


def test_a_switch_in_a_message_changes_what_the_prompt_supplies():
    quiet = "{{ '<think></think>' if '/quiet' in messages[%s].content }}"
    header = (
        "{{ m.role }}:{% if m.role == 'assistant' %}" + quiet % "loop.index0 - 1" + "{% endif %}"
    )
    template = each_message(header + TEXT + END, after=on_request("assistant:" + quiet % -1))
    messages = [
        user("a"),
        assistant("A"),
        user("b"),
        assistant("B"),
        user("/quiet"),
        assistant("C"),
    ]
    assert learnt(own(), messages, chat_template=template) == [f"{text}{END}" for text in "ABC"]


def test_a_turn_that_the_template_adds_at_the_end_is_not_learnt():
    calls = "{% if m.tool_calls %}Action: {{ m.tool_calls[0].function | tojson }}"
    body = "<turn>{{ '<bot>' if m.role == 'assistant' else '<you>' }}" + TEXT + calls
    advice = '<turn><sys>Write Action: {"name": "a tool"}</turn>' + on_request("<turn><bot>")
    template = each_message(body + "{% else %}</turn>{% endif %}", after=advice)
    assert learnt(own("twice closed"), [user("a"), calling()[0]], chat_template=template) == [
        'Action: {"name": "weather", "arguments": {"city": "Oslo"}}<turn>'
    ]


@pytest.mark.parametrize("style", STYLES)
def test_weights_and_train_on_choose_among_the_answers(style):
    def conversation(*weights):
        answers = (
            assistant(text, weight=weight) for text, weight in zip("ABC", weights, strict=True)
        )
        return [*(message for answer in answers for message in (user("q"), answer)), user("q")]

    tok, written = own(style), WRITTEN[style][0].format
    assert learnt(tok, conversation(1, 0, None)) == [written("A"), written("C")]
    assert learnt(tok, conversation(1, 1, 1), train_on="last") == [written("C")]
    with pytest.raises(ChatError, match="nothing to learn"):
        tok.annotate_chat(conversation(1, 1, 0), train_on="last")
    with pytest.raises(ChatError, match="0 or 1"):
        tok.annotate_chat(conversation(1, 0.5, 1))
    with pytest.raises(OptionError, match="train_on"):
        tok.annotate_chat(conversation(1, 1, 1), train_on="first")


@pytest.mark.parametrize("messages", [[], [user("a")], [user("a"), assistant("b", weight=0)]])
def test_a_conversation_with_nothing_to_learn_is_an_error(messages):
    with pytest.raises(ChatError, match="nothing to learn"):
        own().annotate_chat(messages, add_generation_prompt=True)


def test_generation_marks_decide_and_weights_still_apply():
    marked = "{% generation %}:{{ m.content | upper }}{% endgeneration %}"
    body = "{{ m.role }}{% if m.role == 'user' %}" + TEXT + "{% else %}" + marked + "{% endif %}"
    tok = own().with_chat_template(each_message(body + END))
    assert learnt(tok, [user("a"), assistant("b"), user("c"), assistant("d")]) == [":B", ":D"]
    assert learnt(tok, [user("a"), assistant("b", weight=0), user("c"), assistant("")]) == [":"]


def test_answers_in_one_generation_block_keep_their_own_weights():
    answers = "{{ messages[1:] | map(attribute='content') | join('+') }}"
    template = f"{{{{ messages[0].content }}}}:{{% generation %}}{answers}.{{% endgeneration %}}"
    for weights, expected in [((1, 0), ["b"]), ((0, 1), ["+c."])]:
        messages = [user("a"), assistant("b", weight=weights[0]), assistant("c", weight=weights[1])]
        assert learnt(own(), messages, chat_template=template) == expected


def test_a_token_that_takes_whitespace_does_not_take_the_mask():
    phi = get_tokenizer(shared("json/phi-3-mini"))
    template = shared("chat/phi-3.5.jinja").read_text("utf-8")
    for question in ("a", "<|end|>"):
        messages = [user(question), assistant(" Fine")] * 2
        assert learnt(phi, messages, chat_template=template) == ["Fine<|end|>"] * 2


@pytest.mark.parametrize("question", ["the cat", "the <|e|> cat"])
def test_the_mask_works_on_any_backend(each, question):
    tok = each.with_roles(bos_token="<|b|>", eos_token="<|e|>")
    found = learnt(
        tok, [user(question), assistant("the dog"), user("the mat")], chat_template=tiny.CHAT
    )
    assert ["".join(text.split()) for text in found] == ["thedog<|e|>"]


def test_a_longer_conversation_takes_no_more_renderings(monkeypatch):
    def renderings(calls):
        messages = [user("a")]
        for number in range(calls):
            messages += calling(f"City {number}", f"Result {number}")
        lengths.clear()
        own("twice closed").annotate_chat(messages)
        return len(lengths), sum(lengths) / len(messages)

    def counting(template, variables, *rest):
        lengths.append(len(variables["messages"]))
        return render(template, variables, *rest)

    lengths, render = [], Template.render
    monkeypatch.setattr(Template, "render", counting)
    renderings(3)
    (count, passes), (count_of_more, passes_of_more) = renderings(20), renderings(200)
    assert count == count_of_more
    assert passes_of_more <= passes < 6


LOOP = "{%% for m in messages %%}%s{%% endfor %%}"


@pytest.mark.parametrize(
    ("template", "reply"),
    [
        # No generation prompt; one that always comes; no markers; markers that are plain text.
        (LOOP % "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n", "Two<|im_end|>"),
        (
            LOOP % "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>"
            + "<|im_start|>assistant{{ '\n' }}",
            "Two<|im_end|>",
        ),
        (LOOP % "{{ m.role }} {{ loop.index }}:\n{{ m.content }}\n\n", "Two"),
        (LOOP % "<{{ m.role }}>\n{{ m.content }} <end>\n" + "<eof>", "Two <end>"),
        (LOOP % "<|{{ m.role }}|>\n{{ m.content }} <end>\n" + "<|endoftext|>", "Two <end>"),
        (
            LOOP % "{{ m.role }}\n{{ m.content }}<repo_name>\n<|im_end|>\n",
            "Two<repo_name>\n<|im_end|>",
        ),
        (LOOP % "{{ m.role }}\n{{ m.content }}<|im_end|>" + "<|endoftext|>", "Two<|im_end|>"),
        (LOOP % "{{ '%s\n%s<|im_end|>' % (m.role, m.content | upper | indent) }}", "TWO<|im_end|>"),
        (
            "{% set all %}"
            + LOOP % "{{ m.role }}\n{{ m.content }}<|im_end|>"
            + "{% endset %}{{ all | trim }}",
            "Two<|im_end|>",
        ),
    ],
)
def test_other_styles_of_template(template, reply):
    assert (
        learnt(with_markers(), [user("One"), assistant("Two")] * 2, chat_template=template)
        == [reply] * 2
    )


def test_the_last_turn_may_end_in_a_token_of_its_own():
    template = (
        LOOP % "{{ m.role }}\n{{ m.content }}{{ '<|endoftext|>' if loop.last else '<|im_end|>' }}"
    )
    assert learnt(with_markers(), [user("One"), assistant("Two")] * 2, chat_template=template) == [
        "Two<|im_end|>",
        "Two<|endoftext|>",
    ]


def test_a_turn_that_is_left_open_has_no_ending():
    assert learnt(own(), [user("a"), assistant("One")] * 2, continue_final_message=True) == [
        "One<|im_end|>",
        "One",
    ]


@pytest.mark.parametrize(
    "template",
    [
        LOOP % "{{ m.content | length }}",
        LOOP % "{{ m.content }}" * 2,
        "{% for m in messages | reverse %}{{ m.content }}<|im_end|>{% endfor %}",
    ],
)
def test_a_mask_that_cannot_be_determined_is_an_error(template):
    with pytest.raises(ChatError, match="mask cannot be determined"):
        own().annotate_chat([user("One"), assistant("Two")] * 2, chat_template=template)
