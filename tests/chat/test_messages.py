"""Messages, tools and keywords as users have them."""

import dataclasses
import enum
import inspect
import pickle
from typing import Any, Literal

import numpy as np
import pytest
import tiktoken.load
from chats import SMOL, TEMPLATES, assistant, calling, smol, tool, user, with_template
from transformers import AutoTokenizer, PreTrainedTokenizerBase
from transformers.utils import get_json_schema

from support import hub_folder, shared
from tokenry import ChatError, OptionError, UnsupportedFeatureError, get_tokenizer


@pytest.fixture(scope="module")
def theirs():
    reference = AutoTokenizer.from_pretrained(hub_folder(SMOL))

    def render(name, messages, **more):
        template = with_template(name)[1] if name in TEMPLATES else name
        roles = dict(zip(("bos_token", "eos_token"), TEMPLATES.get(name, ()), strict=False))
        return reference.apply_chat_template(
            messages, chat_template=template, tokenize=False, **roles, **more
        )

    return render


def ours(name, messages, **more):
    tok, template = with_template(name) if name in TEMPLATES else (smol(), name)
    return tok.render_chat(messages, chat_template=template, **more)


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


@pytest.mark.parametrize("name", TEMPLATES)
def test_empty_fields_of_a_row_are_not_seen(name, theirs):
    messages = [user("Hi"), assistant("Hello"), user("And?")]
    if name not in ("gemma-2", "deepseek-r1"):
        messages += calling(name)
    rows = [{"tool_calls": None, "name": None, "thinking": None} | it for it in messages]
    assert ours(name, rows, tools=[tool()]) == theirs(name, messages, tools=[tool()])


def test_a_template_that_needs_an_empty_content_gets_it():
    assert "<｜tool▁sep｜>weather" in ours("deepseek-r1", [user("Hi"), *calling("deepseek-r1")])


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_final_message_is_continued_as_in_transformers(name, theirs):
    for text in ("Once upon", "Once upon ", "user", ""):
        messages = [user(f"Go on: {text}"), assistant(text)]
        prompt = theirs(name, messages, continue_final_message=True)
        assert ours(name, messages, continue_final_message=True) == prompt
        tok, template = with_template(name)
        assert tok.encode_chat(
            messages, chat_template=template, continue_final_message=True
        ) == tok.encode(prompt)


def test_reasoning_and_parts_can_be_continued(theirs):
    messages = [user("Hi"), assistant("", reasoning="Let me")]
    more = {"continue_final_message": "reasoning_content"}
    assert ours("qwen3", messages, **more) == theirs("qwen3", messages, **more)
    template = "{% for p in messages[0].content %}[{{ p.text }}]{% endfor %}"
    messages = [assistant([*parts("a", "b"), {"type": "image"}])]
    assert ours(template, messages, continue_final_message=True) == "[a][b"


def test_what_cannot_be_continued_is_an_error():
    with pytest.raises(OptionError, match="Choose one"):
        smol().render_chat([user("a")], continue_final_message=True, add_generation_prompt=True)
    for messages, template, cause in [
        ([], None, "no message"),
        ([assistant(None)], None, "no text"),
        ([assistant("a")], "{{ 1 }}", "does not print"),
        ([assistant("a")], "{{ messages[0].content | upper }}", "unchanged"),
    ]:
        with pytest.raises(ChatError, match=cause):
            smol().render_chat(messages, chat_template=template, continue_final_message=True)


@pytest.mark.parametrize("name", TEMPLATES)
def test_text_parts_are_joined_for_a_template_that_takes_text(name):
    tok, template = with_template(name)
    whole = tok.annotate_chat([user("Hi there"), assistant("Yes")], chat_template=template)
    messages = [user(parts("Hi ", "there")), assistant(parts("Yes"))]
    assert tok.annotate_chat(messages, chat_template=template) == whole
    with pytest.raises(ChatError, match="image_url"):
        ours(name, [user([*parts("Hi"), {"type": "image_url", "text": None}])])


def test_a_template_that_reads_parts_gets_them(theirs):
    template = "{% for m in messages %}{% for p in m.content %}{{ '<|im_start|>' if p.type == 'image' else p.text }}|{% endfor %}<|im_end|>{% endfor %}"
    messages = [
        user([{"type": "image", "image": np.zeros(2)}, *parts("a", "b")]),
        assistant(parts("c", "d")),
    ]
    assert ours(template, messages) == theirs(template, messages)
    found = smol().annotate_chat(messages, chat_template=template)
    marked = [it for it, bit in zip(found.ids, found.assistant_mask, strict=True) if bit]
    assert smol().decode(marked) == "c|d|<|im_end|>"


def test_a_tools_result_may_be_any_list(theirs):
    messages = [user("a"), *calling("llama-3.1", result=[{"type": "rain"}])]
    assert ours("llama-3.1", messages) == theirs("llama-3.1", messages)


def test_a_message_may_be_a_dataclass_or_a_model():
    class Reply:
        def model_dump(self):
            return assistant("b", tool_calls=None)

    question = dataclasses.make_dataclass("Question", ["role", "content"])("user", "a")
    assert smol().render_chat([question, Reply()]) == smol().render_chat(
        [user("a"), assistant("b")]
    )
    for wrong in ("a", ["a"], [[user("a")]], user("a"), [user(object())]):
        with pytest.raises(TypeError):
            smol().render_chat(wrong)


def test_no_keyword_of_transformers_silently_goes_to_the_template():
    signature = inspect.signature(PreTrainedTokenizerBase.apply_chat_template)
    for method in (smol().render_chat, smol().encode_chat, smol().annotate_chat):
        names = signature.parameters.keys() - inspect.signature(method).parameters.keys()
        for name in names - {"self", "kwargs", "documents"}:
            with pytest.raises(OptionError, match=name):
                method([user("a")], **{name: True})
    assert ours("{{ documents[0].text }}", [], documents=[{"text": "a"}]) == "a"


class Unit(enum.Enum):
    CELSIUS = "C"
    KELVIN = "K"


def forecast(
    city: str,
    days: list[int],
    place: tuple[float, float],
    unit: Unit = Unit.KELVIN,
    style: Literal["short", 2] = "short",
    hour: int | str | None = None,
    more: dict[str, list[bool]] | str = "",
    wind: str = "m/s",
    anything: Any = None,
) -> dict[str, float]:
    """Tell the weather.

    It may be wrong.

    Args:
        city (str): A city, such as
            this one: Zürich.
        days: Which days
        place:
            Where
        unit: A unit

        style: How
        hour: When
        more: More
        wind: The wind's unit (choices: ["m/s", " knots"])
        anything: Anything

    Returns:
        Degrees by day.

    Raises:
        ValueError: For the moon.
    """


class Clock:
    def now(self) -> "Clock":
        """Tell the time."""


def test_a_function_is_described_as_transformers_does():
    functions = [forecast, Clock().now]
    template = "{{ tools | tojson }}"
    assert ours(template, [], tools=functions) == ours(
        template, [], tools=list(map(get_json_schema, functions))
    )


def test_a_function_that_says_too_little_is_an_error():
    def untyped(a):
        """Do."""

    def unexplained(a: int):
        """Do."""

    def strange(a: Clock):
        """Do.

        Args:
            a: A clock
        """

    for function, cause in [
        (lambda: 0, "no docstring"),
        (untyped, "type hint"),
        (unexplained, "Args"),
        (strange, "Clock"),
    ]:
        with pytest.raises(ChatError, match=f"{function.__name__}.*{cause}"):
            smol().render_chat([user("a")], tools=[function])


def test_another_template_is_saved_and_pickled_and_leaves_the_original_alone(tmp_path):
    bare = get_tokenizer("bytes")
    tok = bare.with_chat_template("{{ messages[0].content }}!")
    tok.save(tmp_path)
    for same in (tok, get_tokenizer(tmp_path), pickle.loads(pickle.dumps(tok))):
        assert (same.chat_template, same.render_chat([user("a")])) == (
            "{{ messages[0].content }}!",
            "a!",
        )
    assert bare.chat_template is tok.with_chat_template(None).chat_template is None
    named = bare.with_chat_template({"default": "{{ 1 }}", "tool_use": "{{ 2 }}"})
    assert (
        named.render_chat([], tools=[])
        == named.with_chat_template("tool_use").render_chat([])
        == "2"
    )
    assert named.with_chat_template("{{ 3 }}").render_chat([], tools=[]) == "3"
    with pytest.raises(ChatError, match=r"template\.jinja"):
        named.with_chat_template("template.jinja")
    with pytest.raises(TypeError):
        bare.with_chat_template(tmp_path)


@pytest.mark.parametrize(("name", "per_tool"), [("cl100k_base", 10), ("o200k_base", 7)])
def test_a_request_to_openai_is_estimated_by_the_published_rule(name, per_tool, monkeypatch):
    monkeypatch.setenv("TOKENRY_PATH", str(shared("ranks")))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    read = tiktoken.load.read_file
    monkeypatch.setattr(
        tiktoken.load, "read_file", lambda _: read(str(shared(f"ranks/{name}.tiktoken")))
    )
    tok, reference = get_tokenizer(name), tiktoken.get_encoding(name)

    def count(*texts):
        return sum(len(reference.encode_ordinary(text)) for text in texts)

    messages = [
        user("Hi <|endoftext|>") | {"name": "first_user"},
        assistant(parts("Yes", "?"), tool_calls=None),
    ]
    plain = 2 * 3 + 1 + 3 + count("user", "Hi <|endoftext|>", "first_user", "assistant", "Yes?")
    assert tok.estimate_openai_chat(messages) == plain
    texts = count("weather:A city", "weather:string:A city", "<", ">", "A city.")
    with_tool = plain + per_tool + 3 + 3 - 3 + 3 * 3 + 12 + texts
    assert tok.estimate_openai_chat(messages, tools=[tool(text="A city.")]) == with_tool
    call = calling("gpt-oss")[0] | {"content": None}
    assert tok.estimate_openai_chat([call]) == 6 + count(
        "assistant", "weather", '{"city": "Zürich"}'
    )
    with pytest.raises(ChatError, match="image_url"):
        tok.estimate_openai_chat([user([{"type": "image_url"}])])
    with pytest.raises(UnsupportedFeatureError, match="encode_chat"):
        smol().estimate_openai_chat(messages)
