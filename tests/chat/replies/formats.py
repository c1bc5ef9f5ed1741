"""Chat templates for the tests of replies, and the oracle: the ids that a template writes."""

import functools
import json
import re

from support import shared
from tokenry import get_tokenizer

_TURNS = """
{%- if tools %}<|turn|>tools\n{{ tools | tojson }}<|end|>{{ '\\n' }}{% endif %}
{%- for m in messages %}<|turn|>{{ m.role }}{{ '\\n' }}
{%- if m.role == 'assistant' %}REPLY{% else %}{{ m.content }}{% endif %}<|end|>{{ '\\n' }}
{%- endfor %}{% if add_generation_prompt %}<|turn|>assistant{{ '\\n' }}{% endif %}"""
_THINK = "{% if m.reasoning_content %}<|think|>{{ m.reasoning_content }}<|/think|>{% endif %}"
_NAME, _ARGUMENTS = "{{ c.function.name }}", "{{ c.function.arguments | tojson }}"
_RAW = "{{ v if v is string else v | tojson }}"


def _calls(call, opening="", separator="", closing="", before=_THINK + "{{ m.content }}"):
    return (
        f"{before}{{% if m.tool_calls %}}{opening}{{% for c in m.tool_calls %}}{call}"
        f"{{% if not loop.last %}}{{{{ {separator!r} }}}}{{% endif %}}{{% endfor %}}{closing}"
        "{% endif %}"
    )


def _parameters(parameter, separator=""):
    return (
        f"{{% for k, v in c.function.arguments.items() %}}{parameter}"
        f"{{% if not loop.last %}}{separator}{{% endif %}}{{% endfor %}}"
    )


def _python(value):
    return f"{_NAME}({_parameters('{{ k }}=' + value, ', ')})"


def _invoke(parameter):
    return _calls(
        f'<invoke name="{_NAME}">{_parameters(parameter)}</invoke>', "<|calls|>", "\n", "<|/calls|>"
    )


_OBJECT = f'{{"name": "{_NAME}", "arguments": {_ARGUMENTS}}}'
_ALONE = "{% if not m.tool_calls %}{{ m.content }}{% endif %}"
_TYPE = "{{ 'text' if v is string else 'flag' if v is boolean else 'data' }}"
_CDATA = "{% if v is string and '<' in v %}<![CDATA[{{ v }}]]>{% else %}" + _RAW + "{% endif %}"
_NESTED = (
    "{% macro nested(v) %}{% if v is mapping %}{% for k, x in v.items() %}"
    "<{{ k }}>{{ nested(x) }}</{{ k }}>{% endfor %}{% elif v is sequence and v is not string %}"
    "{% for x in v %}<li>{{ nested(x) }}</li>{% endfor %}{% else %}{{ v }}{% endif %}{% endmacro %}"
)
# Our own templates, one for each way of writing a reply that public ones have.
OWN = {
    "json": _calls(f"<|call|>\n{_OBJECT}\n<|/call|>", separator="\n"),
    "json-list": _calls(_OBJECT, "<|calls|>[", ", ", "]<|/calls|>"),
    "json-plain-tags": _calls(f"<call>{_OBJECT}</call>"),
    "json-after-a-word": _calls(_OBJECT, " functools[", ", ", "]"),
    "json-fenced": _calls(_OBJECT, "\nAction:\n```json\n[", ",\n", "]\n```"),
    "json-bare": _calls(_OBJECT, separator="\n", before=_ALONE),
    "json-bare-list": _calls(_OBJECT, "[", ", ", "]", before=_ALONE),
    "json-wrapped": _calls(_OBJECT, '{"tool_calls": [', ", ", "]}", before=_ALONE),
    "json-whole-call": _calls("<|call|>{{ c | tojson }}<|/call|>"),
    "json-in-a-string": _calls(
        f'<|call|>{{"name": "{_NAME}", "arguments": '
        "{{ c.function.arguments | tojson | tojson }}}<|/call|>"
    ),
    "json-indented": _calls("<|call|>{{ c.function | tojson(indent=2) }}<|/call|>"),
    "python-dict": _calls(
        f"<|call|>{{'name': '{_NAME}', 'arguments': {{{{ dict(c.function.arguments.items()) }}}}}}<|/call|>"
    ),
    "name-in-a-tag": _calls(f"<function={_NAME}>{_ARGUMENTS}</function>"),
    "name-is-the-tag": _calls(f"<{_NAME}>{_ARGUMENTS}</{_NAME}>", "<|calls|>", "", "<|/calls|>"),
    "name-last": _calls(f"<|call|>{_ARGUMENTS}<|id|>{_NAME}<|/call|>"),
    "lines": _calls(
        f"<|call|>name: {_NAME}\n" + _parameters("{{ k }}: {{ v | tojson }}\n") + "<|/call|>"
    ),
    "name-and-id": _calls(f"<|call|>{_NAME}<|id|>{{{{ c.id }}}}<|args|>{_ARGUMENTS}"),
    "id-and-name": _calls(f"<|call|>{{{{ c.id }}}}<|id|>{_NAME}<|args|>{_ARGUMENTS}<|/call|>"),
    "name-and-number": _calls(
        f"<|call|>functions.{_NAME}:{{{{ loop.index0 }}}}<|args|>{_ARGUMENTS}<|/call|>",
        "<|calls|>",
        "",
        "<|/calls|>",
    ),
    "name-and-fence": _calls(
        f"<|call|>{_NAME}\n```json\n{_ARGUMENTS}\n```<|/call|>", separator="\n"
    ),
    "recipients": _calls(
        f">>>{_NAME}\n{_ARGUMENTS}", before="{% if m.content %}>>>all\n{{ m.content }}{% endif %}"
    ),
    "react": _calls(f"\nAction: {_NAME}\nAction Input: {_ARGUMENTS}"),
    "python": _calls(_python("{{ v | tojson }}"), "<|calls|>[", ", ", "]<|/calls|>"),
    "python-lines": _calls(_python("{{ v | tojson }}"), "<calls>", "\n", "</calls>"),
    "python-repr": _calls(_python("{{ '%r' | format(v) }}"), "[", ", ", "]", before=_ALONE),
    "python-unescaped": _calls(
        _python("""{% if v is string %}"{{ v }}"{% else %}{{ v | tojson }}{% endif %}"""),
        "<|calls|>[",
        ", ",
        "]<|/calls|>",
    ),
    "python-all-quoted": _calls(_python(f'"{_RAW}"'), "<|calls|>[", ", ", "]<|/calls|>"),
    "tags": _invoke(f'<parameter name="{{{{ k }}}}">{_RAW}</parameter>\n'),
    "tags-typed": _invoke(f'<arg name="{{{{ k }}}}" type="{_TYPE}">{_RAW}</arg>'),
    "tags-json": _invoke('<arg name="{{ k }}">{{ v | tojson }}</arg>'),
    "tags-cdata": _invoke(f'<param name="{{{{ k }}}}">{_CDATA}</param>'),
    "tags-escaped": _invoke(
        '<arg name="{{ k }}">{{ (v if v is string else v | tojson) | e }}</arg>'
    ),
    "tags-by-key": _invoke(f"<{{{{ k }}}}>{_RAW}</{{{{ k }}}}>"),
    "keys-and-values": _calls(
        f"<|call|>{_NAME}{_parameters(f'<|key|>{{{{ k }}}}<|value|>{_RAW}')}<|/call|>"
    ),
    "wrapped-answer": _calls(
        f"<|call|>{_OBJECT}<|/call|>",
        before="<think>{{ m.reasoning_content }}</think>\n"
        "{% if m.content %}<answer>\n{{ m.content }}\n</answer>{% endif %}",
    ),
    "worded-reasoning": _calls(
        f"<|call|>{_OBJECT}<|/call|>",
        before="{% if m.reasoning_content %}My steps:\n{{ m.reasoning_content }}\n"
        "[FINAL ANSWER]\n{% endif %}{{ m.content }}",
    ),
    "reasoning-as-a-turn": _calls(
        f"<|call|>{_OBJECT}<|/call|>",
        before="{% if m.reasoning_content %}<|think|>{{ m.reasoning_content }}<|end|>"
        "<|turn|>assistant\n{% endif %}{% if m.content %}<|text|>{{ m.content }}{% endif %}",
    ),
    "call-as-a-turn": _calls(f"<|end|>\n<|turn|>call\n{_OBJECT}"),
    "answer-and-calls-as-turns": _calls(
        f"<|call|>{{{{ c.id }}}}<|id|>{_NAME}<|args|>{_ARGUMENTS}<|/call|>",
        "<|calls|>",
        before="{% if m.content %}<|text|>{{ m.content }}"
        "{% if m.tool_calls %}<|end|><|turn|>assistant\n{% endif %}{% endif %}",
    ),
    "tags-nested": _NESTED + _invoke("<{{ k }}>{{ nested(v) }}</{{ k }}>"),
    "name-then-whole-call": _calls(
        f"<|end|><|turn|>assistant\n{_NAME}<|args|>{_OBJECT}",
        before="{% if m.reasoning_content %}<|think|>{{ m.reasoning_content }}<|end|>"
        "<|turn|>assistant\n{% endif %}<|text|>{{ m.content }}",
    ),
    "a-turn-for-each-recipient": _calls(
        f"to {_NAME}<|text|>{_ARGUMENTS}",
        separator="<|more|><|turn|>assistant\n",
        before="{% if m.reasoning_content %}to me<|text|>{{ m.reasoning_content }}"
        "<|more|><|turn|>assistant\n{% endif %}{% if not m.tool_calls %}to you<|text|>{{ m.content }}"
        "{% elif m.content %}to all<|text|>{{ m.content }}<|more|><|turn|>assistant\n{% endif %}",
    ),
    "calls-then-content": _calls(f"<|call|>{_OBJECT}<|/call|>", before=_THINK) + "{{ m.content }}",
}
SHARED = [
    "apertus", "command-r7b", "deepseek-r1", "deepseek-v3.1", "deepseek-v3.2", "gemma-2", "gemma-4",
    "gigachat-3.1", "glm-4.6", "gpt-oss-120b", "granite-3.3", "hermes-3", "lfm2.5", "llama-3.1",
    "ministral-3", "mistral-nemo", "phi-3.5", "qwen2.5", "qwen3", "qwen3-coder", "qwen3.5",
    "seed-oss", "smollm3",
]  # fmt: skip
WITHOUT_CALLS = ["gemma-2", "granite-3.3", "lfm2.5", "phi-3.5", "smollm3"]
WITH_CALLS = [name for name in (*OWN, *SHARED) if name not in WITHOUT_CALLS]


def with_reply(reply):
    """Return a tokenizer whose template writes an assistant's message in this way."""
    return with_template(_TURNS.replace("REPLY", reply))


def with_template(template):
    """Return a tokenizer of bytes with a template, whose `<|markers|>` are special tokens."""
    tokens = sorted(set(re.findall(r"<\|/?\w+\|>", template)))
    tok = get_tokenizer("bytes").with_tokens([*tokens, "<|eos|>"], special=True)
    return tok.with_roles(eos_token="<|eos|>").with_chat_template(template)


def labels(name):
    return json.loads(shared("chat/index.json").read_bytes())[name]


@functools.cache
def tokenizer(name):
    """Return a tokenizer of bytes with a template and its markers."""
    if name in OWN:
        return with_reply(OWN[name])
    entry = labels("gpt-oss-120b" if name == "gpt-oss" else name)
    tok = get_tokenizer("bytes").with_tokens(entry["special"], special=True)
    tok = tok.with_tokens(entry["added"])
    tok = tok.with_roles(bos_token=entry["bos_token"], eos_token=entry["eos_token"])
    return tok.with_chat_template(shared(f"chat/{name}.jinja").read_text("utf-8"))


def _tool(name, **types):
    properties = {key: {"type": kind, "description": key} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": []}
    return {
        "type": "function",
        "function": {"name": name, "description": name, "parameters": parameters},
    }


TOOLS = [
    _tool(
        "write_file",
        path="string",
        text="string",
        size="integer",
        ratio="number",
        force="boolean",
        tags="array",
        meta="object",
    ),
    _tool("get-time"),
]
QUESTION = {"role": "user", "content": "Well?"}


def call(name="write_file", call_id="call00001", **arguments):
    return {"type": "function", "id": call_id, "function": {"name": name, "arguments": arguments}}


def assistant(content="", *calls, reasoning=None):
    message = {
        "role": "assistant",
        "content": content,
        "reasoning_content": reasoning,
        "tool_calls": list(calls),
    }
    return {key: value for key, value in message.items() if value or key == "content"}


def written(tok, message, **options):
    """Return the ids before a message, and those that the template writes for it."""
    options.pop("tools", None)  # which some templates cannot list, though they write calls
    prompt = tok.encode_chat([QUESTION], add_generation_prompt=True, **options)
    whole = tok.encode_chat([QUESTION, message], **options)
    pairs = enumerate(zip(prompt, whole, strict=False))
    start = next((index for index, (one, other) in pairs if one != other), len(prompt))
    return whole[:start], whole[start:]


def ids_of(tok, text):
    """Return the ids of a reply as a model might write it, with its markers as tokens."""
    return tok.encode(text, add_special_tokens=False, parse_special=True)


def calls_of(reply):
    return [(call.name, call.arguments) for call in reply.tool_calls]
