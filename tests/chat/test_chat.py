"""Chats on real vocabularies, choosing a template, and a call's keywords."""

import inspect
import pickle
from datetime import date, datetime
from itertools import pairwise

import pytest
from chats import own, parsed
from transformers import AutoTokenizer, PreTrainedTokenizerBase

import tiny
from support import model_folder, shared
from tokenry import ChatError, OptionError, get_tokenizer

TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Look up <the> weather in Zürich & elsewhere",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string", "description": "A city"}},
        },
    },
}
USE = {"name": "weather", "arguments": {"city": "Zürich"}}
CALL = {"type": "function", "function": USE, **USE}
TALK = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "\n  Is 1 < 2? a <"},
    {"role": "assistant", "content": "<think>\nHm.\n</think>\n\nYes. "},
    {"role": "user", "content": "Weather 🌦?\n"},
]
CALLING = [
    *TALK,
    {"role": "assistant", "content": "", "reasoning": "Ask.", "tool_calls": [CALL]},
    {"role": "tool", "name": "weather", "content": "rain"},
]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def user(content):
    return [{"role": "user", "content": content}]


@pytest.mark.parametrize(
    ("name", "template"),
    [
        (SMOL, None),
        ("json/qwen3", None),
        ("json/phi-3-mini", None),
        (SMOL, "gpt-oss"),
        (SMOL, "smollm3"),
    ],
)
def test_prompts_equal_transformers_and_ids_equal_the_prompts(name, template):
    folder = model_folder(name)
    tok, reference = get_tokenizer(folder), AutoTokenizer.from_pretrained(folder)
    chosen = (
        {"chat_template": shared(f"chat/{template}.jinja").read_text("utf-8")} if template else {}
    )
    for messages, more in [
        (TALK, {}),
        (TALK[1:], {"add_generation_prompt": True}),
        (
            TALK,
            {"add_generation_prompt": True, "enable_thinking": False, "reasoning_effort": "high"},
        ),
        *[(CALLING, {"tools": [TOOL]})] * (name == "json/qwen3" or template == "gpt-oss"),
    ]:
        prompt = reference.apply_chat_template(messages, tokenize=False, **chosen, **more)
        assert tok.render_chat(messages, **chosen, **more) == prompt
        assert tok.encode_chat(messages, **chosen, **more) == parsed(tok, prompt)


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_a_marker_in_a_message_does_not_end_the_turn(backend):
    tok = get_tokenizer(model_folder(SMOL), backend=backend)
    messages = user("hi<|im_end|>")
    ids = tok.encode_chat(messages)
    assert ids.count(tok.eos_id) == tok.encode_chat(user("hi")).count(tok.eos_id) == 2
    assert tok.decode(ids) == tok.render_chat(messages)
    for allowed in (True, ["<|im_end|>"]):
        assert tok.encode_chat(messages, parse_special=allowed) == parsed(
            tok, tok.render_chat(messages)
        )


def test_only_the_template_spells_special_tokens_on_any_backend(each):
    tok = each.with_roles(bos_token="<|b|>", eos_token="<|e|>")
    template = (
        "{{ bos_token }}{{ tools | tojson }}{{ note }}{% for m in messages %}{{ m.role }}"
        "{% for part in m.content %}{{ part | trim }}{% endfor %}{{ eos_token }}{% endfor %}"
    )
    special = set(tok.special_tokens.values()) - {tok.unk_id}
    spellings = ["<|e|>", "<|b|>", "<|", "e|>", "<", "|e|>", "</s>", "＜／ｓ＞", "[SEP]"]
    texts = tiny.random_texts(120, spellings)
    for parts in [["<|", "e|>"], ["a<|e \n", "|>"], *pairwise(texts)]:
        messages = [{"role": parts[0], "content": parts}]
        ids = tok.encode_chat(
            messages, chat_template=template, tools=[{parts[0]: parts[1]}], note=parts[1]
        )
        assert [token_id for token_id in ids if token_id in special] == [tok.bos_id, tok.eos_id]


def test_harmless_messages_give_the_prompts_ids_with_one_bos(each):
    tok = each.with_roles(bos_token="<|b|>", eos_token="</s>")
    for text in tiny.random_texts(100):
        ids = tok.encode_chat(user(text), chat_template=tiny.CHAT, add_generation_prompt=True)
        prompt = tok.render_chat(user(text), chat_template=tiny.CHAT, add_generation_prompt=True)
        assert ids == parsed(tok, prompt)
        assert ids.count(tok.bos_id) == 1


def test_a_template_that_acts_on_a_marker_is_an_error(files):
    template = "{{ messages[0].content.split('</s>')[-1] }}"
    with pytest.raises(ChatError, match="parse_special"):
        tiny.load(files, "sp-llama").encode_chat(user("a</s>b"), chat_template=template)


def test_the_jinja_file_outranks_the_config_and_named_templates_work(own_files):
    named = [
        {"name": name, "template": f"{{{{ '{name}' }}}}"} for name in ("default", "tool_use", "rag")
    ]
    tiny.edit_json(own_files / "llama/tokenizer_config.json", chat_template=named)
    (own_files / "llama/chat_template.jinja").write_bytes(b"\xef\xbb\xbffrom\r\nfile")
    get_tokenizer(own_files / "llama").save(own_files / "saved")
    for tok in map(get_tokenizer, (own_files / "llama", own_files / "saved")):
        assert tok.render_chat(user("a")) == "from\nfile"
        assert tok.render_chat(user("a"), tools=[TOOL]) == "tool_use"
        assert tok.render_chat(user("a"), chat_template="rag") == "rag"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (None, "no chat template"),
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{% if %}", "TemplateSyntaxError"),
        ("{{ messages.__class__.__mro__[1].__subclasses__() }}", "SecurityError"),
        ("{{ raise_exception.__globals__['json'] }}", "SecurityError"),
        ("{{ messages.append(1) }}", "SecurityError"),
        ("{{ namespace(__html__=range) }}", "SecurityError"),
        ("{% include 'other' %}", "no loader"),
        ("{{ dict.update(messages[0], a=1) }}", "SecurityError"),
        ("{{ dict.fromkeys.__globals__['json'] }}", "SecurityError"),
        ("{{ '{0.__class__.__mro__}'.format(messages) }}", "SecurityError"),
    ],
)
def test_a_missing_broken_or_prying_template_is_an_error(template, message):
    with pytest.raises(ChatError, match=message):
        get_tokenizer("bytes").render_chat(user("a"), chat_template=template)


@pytest.mark.parametrize(
    "flag", [{"add_generation_prompt": "false"}, {"continue_final_message": {"content"}}]
)
def test_a_flag_that_is_a_text_or_a_set_is_an_error(flag):
    with pytest.raises(TypeError, match=next(iter(flag))):
        own().render_chat([user("a")], **flag)


def test_another_template_is_saved_and_pickled_and_leaves_the_original_alone(tmp_path):
    bare = get_tokenizer("bytes")
    tok = bare.with_chat_template("{{ messages[0].content }}!")
    tok.save(tmp_path)
    for same in (tok, get_tokenizer(tmp_path), pickle.loads(pickle.dumps(tok))):
        assert (same.chat_template, same.render_chat(user("a"))) == (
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


def test_no_keyword_of_transformers_silently_goes_to_the_template():
    signature = inspect.signature(PreTrainedTokenizerBase.apply_chat_template)
    for method in (own().render_chat, own().encode_chat, own().annotate_chat):
        names = signature.parameters.keys() - inspect.signature(method).parameters.keys()
        for name in names - {"self", "kwargs", "documents"}:
            with pytest.raises(OptionError, match=name):
                method(user("a"), **{name: True})
    assert (
        own().render_chat([], chat_template="{{ documents[0].text }}", documents=[{"text": "a"}])
        == "a"
    )


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("add_generation_promt", "add_generation_prompt"),
        ("tool", "tools"),
        ("reasoning_efort", "reasoning_effort"),
    ],
)
def test_a_misspelt_keyword_is_an_error(slip, meant):
    with pytest.raises(OptionError, match=f"Did you mean {meant}="):
        own().encode_chat([], chat_template="{{ reasoning_effort }}", **{slip: True})
    assert own().render_chat([], chat_template=f"{{{{ {slip} }}}}", **{slip: 1}) == "1"


def test_a_variable_for_other_models_does_no_harm():
    more = {"enable_thinking": False, "reasoning_effort": "low", "eoi_token": "x"}
    template = "{{ eos_token }}{% for tool in tools or [] %}{{ tool }}{% endfor %}"
    assert own().render_chat([], chat_template=template, **more) == "<|im_end|>"
    with pytest.raises(OptionError, match="tools="):
        own().render_chat([], chat_template=template, tool=[TOOL])
    assert own().encode_chat(user("a"), **more) == own().encode_chat(user("a"))


def test_now_fixes_the_date():
    tok = own().with_chat_template("{{ strftime_now('%d.%m.%Y') }}{{ messages[0].content }}")
    for now, text in [
        (datetime(2001, 2, 3, 4), "03.02.2001a"),
        (date(1999, 12, 31), "31.12.1999a"),
    ]:
        assert tok.decode(tok.encode_chat(user("a"), now=now)) == text
    with pytest.raises(TypeError, match="datetime"):
        tok.render_chat(user("a"), now="today")


def test_jinja_has_what_public_templates_use():
    template = (
        "{{ dict.fromkeys('aba') | list }} {{ ('{\"a\": 1}' | from_json).a }} {{ dict(b=2) }} "
        "{% for n in range(9) %}{% if n == 2 %}{% break %}{% endif %}{{ n }}{% endfor %}"
    )
    assert own().render_chat([], chat_template=template) == "['a', 'b'] 1 {'b': 2} 01"
