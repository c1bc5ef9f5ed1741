"""The mask is 1 on an assistant's content and tool calls, and on the token that ends its turn."""

import random
from itertools import groupby

import pytest
from chats import SMOL, TEMPLATES, assistant, calling, smol, tool, user, with_template
from transformers import AutoTokenizer

import tiny
from support import hub_folder, shared
from tokenry import ChatError, get_tokenizer

# What each template has around a plain reply, after its generation prompt.
REPLIES = {
    "deepseek-r1": "{}<｜end▁of▁sentence｜>",
    "gemma-2": "{}<end_of_turn>",
    "gpt-oss": "<|message|>{}<|end|>",
    "llama-3.1": "{}<|eot_id|>",
    "mistral-nemo": "{}</s>",
    "phi-3.5": "{}<|end|>",
    "qwen2.5": "{}<|im_end|>",
    "qwen3": "{}<|im_end|>",
    "smollm3": "<|im_start|>assistant\n<think>\n\n</think>\n{}<|im_end|>\n",
}
CITY = '{"city": "Zürich"}'
QWEN_CALL = f'<tool_call>\n{{"name": "weather", "arguments": {CITY}}}\n</tool_call><|im_end|>'
CALLS = {
    "deepseek-r1": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>weather\n```json\n{CITY}\n```<｜tool▁call▁end｜>",
    "gpt-oss": f"<|channel|>analysis<|message|><|end|><|start|>assistant to=functions.weather<|channel|>commentary json<|message|>{CITY}<|end|>",
    "llama-3.1": f'{{"name": "weather", "parameters": {CITY}}}<|eot_id|>',
    "mistral-nemo": f'[TOOL_CALLS][{{"name": "weather", "arguments": {CITY}, "id": "call12345"}}]</s>',
    "qwen2.5": QWEN_CALL,
    "qwen3": QWEN_CALL,
}


def said(tok, messages, template=None, **more):
    """Return the text of each run of ones."""
    found = tok.annotate_chat(messages, chat_template=template, **more)
    assert found.ids == tok.encode_chat(messages, chat_template=template, **more)
    runs = groupby(zip(found.assistant_mask, found.ids, strict=True), lambda pair: pair[0])
    return [tok.decode([token_id for _, token_id in run]) for bit, run in runs if bit == 1]


@pytest.mark.parametrize("name", TEMPLATES)
def test_replies_and_their_endings_are_marked_whatever_is_said(name):
    tok, template = with_template(name)
    chance = random.Random(name)
    texts = ["Yes", "Yes", "", "assistant", "user\nNo 🦊", "a<|im_end|></s><|eot_id|>b", "<"]
    for _ in range(12):
        replies = chance.choices(texts, k=chance.randint(1, 3))
        messages = [
            it for reply in replies for it in (user(chance.choice(texts)), assistant(reply))
        ]
        if name != "gemma-2" and chance.random() < 0.5:
            messages.insert(0, {"role": "system", "content": "Yes"})
        messages += [user("Yes")] * chance.randrange(2)
        more = {"add_generation_prompt": chance.random() < 0.5, "enable_thinking": False}
        assert said(tok, messages, template, **more) == list(map(REPLIES[name].format, replies))


@pytest.mark.parametrize("name", CALLS)
def test_a_tool_call_is_marked_and_its_result_is_not(name):
    tok, template = with_template(name)
    messages = [user("Weather?"), *calling(name, result="weather"), assistant("Rain."), user("Oh.")]
    expected = [CALLS[name], REPLIES[name].format("Rain.")]
    assert said(tok, messages, template, tools=[tool()]) == expected
    assert said(tok, messages[:3], template, add_generation_prompt=True) == expected[:1]


def test_reasoning_is_marked_where_the_template_keeps_it():
    messages = [user("a"), assistant("<think>\nHm.\n</think>\n\nOne")] * 2
    last = "<think>\nHm.\n</think>\n\nOne<|im_end|>"
    qwen = get_tokenizer(shared("json/qwen3"))
    assert said(qwen, messages) == ["One<|im_end|>", last]
    apart = [user("a"), assistant("One", reasoning_content="Hm.")] * 2
    assert said(qwen, apart) == ["One<|im_end|>", last]
    tok, template = with_template("deepseek-r1")
    assert said(tok, messages, template) == ["\n\nOne<｜end▁of▁sentence｜>"] * 2


def test_generation_tags_decide_as_in_transformers():
    reference = AutoTokenizer.from_pretrained(hub_folder(SMOL))
    messages = [user("Hi"), assistant("Hello 🦊"), user("And?"), assistant("")]
    inside = "{% for m in messages %}{{ m.role }}: {% if loop.index == 1 %}{% generation %}{{ m.content | upper }}<|im_end|>{% endgeneration %}{% endif %}{% endfor %}"
    for template in (shared("chat/smollm3.jinja").read_text("utf-8"), inside):
        expected = reference.apply_chat_template(
            messages, chat_template=template, return_assistant_tokens_mask=True
        )
        found = smol().annotate_chat(messages, chat_template=template)
        assert (found.ids, found.assistant_mask) == (
            expected["input_ids"],
            expected["assistant_masks"],
        )


def test_a_marker_that_takes_whitespace_does_not_take_the_mask():
    phi = get_tokenizer(shared("json/phi-3-mini"))
    template = shared("chat/phi-3.5.jinja").read_text("utf-8")
    assert said(phi, [user("a"), assistant(" Fine")] * 2, template) == ["Fine<|end|>"] * 2


def test_the_mask_works_on_any_backend(each):
    tok = each.with_roles(bos_token="<|b|>", eos_token="<|e|>")
    found = said(tok, [user("the cat"), assistant("the dog"), user("the mat")], tiny.CHAT)
    assert ["".join(it.split()) for it in found] == ["thedog<|e|>"]


LOOP = "{%% for m in messages %%}%s{%% endfor %%}"


@pytest.mark.parametrize(
    ("template", "reply"),
    [
        # No generation prompt; one that always comes; no markers; markers that are plain text.
        (LOOP % "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n", "Two<|im_end|>"),
        (
            LOOP % "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>"
            + "<|im_start|>assistant\n",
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
    assert said(smol(), [user("One"), assistant("Two")] * 2, template) == [reply] * 2


def test_the_last_turn_may_end_in_a_token_of_its_own():
    template = (
        LOOP % "{{ m.role }}\n{{ m.content }}{{ '<|endoftext|>' if loop.last else '<|im_end|>' }}"
    )
    assert said(smol(), [user("One"), assistant("Two")] * 2, template) == [
        "Two<|im_end|>",
        "Two<|endoftext|>",
    ]


def test_a_turn_that_is_left_open_has_no_ending():
    assert said(smol(), [user("a"), assistant("One")] * 2, continue_final_message=True) == [
        "One<|im_end|>",
        "One",
    ]


def test_a_conversation_without_a_reply_has_nothing_to_learn():
    assert said(smol(), [user("a")], add_generation_prompt=True) == []


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages | tojson }}",
        "{{ messages[0].content }}",
        LOOP % "{{ m.content | length }}",
        LOOP % "{{ m.content.encode().decode() }}",
        LOOP % "{{ (m.role ~ ': ' ~ m.content) | indent }}",
        LOOP % "{{ m.content }}" * 2,
        "{% for m in messages | reverse %}{{ m.content }}<|im_end|>{% endfor %}",
        "{% filter indent %}a{% generation %}b{% endgeneration %}{% endfilter %}",
    ],
)
def test_a_mask_that_cannot_be_determined_is_an_error(template):
    with pytest.raises(ChatError, match="mask cannot be determined"):
        smol().annotate_chat([user("One"), assistant("Two")] * 2, chat_template=template)
