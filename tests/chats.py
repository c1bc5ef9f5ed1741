"""Conversations, and chat templates on the byte vocabulary with the tokens that they write."""

import functools
import json
from itertools import groupby

from support import shared
from tokenry import get_tokenizer

END = "<|im_end|>"
# The public templates in the shared data. Those of `STYLES` need no data.
PUBLIC = [
    "apertus",
    "command-r7b",
    "deepseek-r1",
    "deepseek-v3.1",
    "deepseek-v3.2",
    "gemma-2",
    "gemma-4",
    "gigachat-3.1",
    "glm-4.6",
    "gpt-oss",
    "gpt-oss-120b",
    "granite-3.3",
    "hermes-3",
    "lfm2.5",
    "llama-3.1",
    "ministral-3",
    "mistral-nemo",
    "phi-3.5",
    "qwen2.5",
    "qwen3",
    "qwen3-coder",
    "qwen3.5",
    "seed-oss",
    "smollm3",
]


def each_message(body, before="", after=""):
    return f"{before}{{% for m in messages %}}{body}{{% endfor %}}{after}"


def on_request(text):
    return f"{{% if add_generation_prompt %}}{text}{{% endif %}}"


def each_call(body):
    return f"{{% for c in m.tool_calls or [] %}}{body}{{% endfor %}}"


def by_role(**bodies):
    branches = (
        f"{{% if m.role == '{role}' %}}{body}{{% endif %}}" for role, body in bodies.items()
    )
    return "".join(branches)


TEXT = "{{ m.content }}"
TOOLS = "{% if tools %}Tools: {{ tools | tojson }}{% endif %}"
CALL = "{{ c.function.name }}{{ c.function.arguments | tojson }}"
# Only the last answer keeps its reasoning, which may also stand in its content.
_THINKING = (
    "{% set text = m.content.split('</think>')[-1] %}"
    "{% set thought = m.reasoning_content or m.content.rpartition('</think>')[0]"
    ".removeprefix('<think>') %}"
    "{% if thought and loop.last %}<think>{{ thought }}</think>{% endif %}{{ text }}"
)
# Each has a template, its tokens, and which of them the vocabulary calls special.
STYLES = {
    "closed": (
        each_message(
            "<|im_start|>{{ m.role }}:"
            + by_role(
                system=TEXT,
                user=TEXT,
                assistant=_THINKING + each_call(f"<call>{CALL}</call>"),
                tool=f"<result>{TEXT}</result>",
            )
            + "<|im_end|> ",
            TOOLS + "{% for d in documents or [] %}Read: {{ d.text }}{% endfor %}",
            on_request("<|im_start|>assistant:"),
        ),
        "<think> </think> <call> </call> <result> </result>",
        "<|im_start|> <|im_end|>",
    ),
    # No token closes a turn, and none is special.
    "unclosed": (
        each_message(
            by_role(
                system=f"<sys>{TEXT}",
                user=f"<you>{TEXT}",
                assistant=f"<bot>{TEXT}" + each_call(f"<call>{CALL}</call>"),
                tool=f"<seen>{TEXT}",
            ),
            TOOLS,
            on_request("<bot>"),
        ),
        "<sys> <you> <bot> <seen> <call> </call>",
        "",
    ),
    # Two tokens close an answer, calls are numbered, and the last turn is always opened.
    "twice closed": (
        each_message(
            by_role(
                system=f"<turn><sys>{TEXT}",
                user=f"<turn><you>{TEXT}",
                tool=f"<turn><seen>{{{{ loop.index }}}}={TEXT}",
                assistant="<turn><bot>{% if m.tool_calls %}<act>"
                + each_call("{{ loop.index }}=" + CALL)
                + f"</act>{{% else %}}<say>{TEXT}</say>{{% endif %}}",
            )
            + "</turn>",
            "<turn><sys>Be good." + TOOLS + "</turn>",
            "<turn><bot><plan></plan>",
        ),
        "",
        "<turn> </turn> <sys> <you> <bot> <seen> <act> </act> <say> </say> <plan> </plan>",
    ),
    # Results stand inside the assistant's turn.
    "nested": (
        each_message(
            by_role(
                system=f"<you>{TEXT}<end>",
                user=f"<you>{TEXT}<end>",
                assistant="{% if loop.previtem.role != 'tool' %}<bot>{% endif %}"
                + TEXT
                + each_call(f"<call>{CALL}</call>")
                + "{{ '<wait>' if m.tool_calls else '<end>' }}",
                tool=f"<seen>{{{{ m.name }}}}={TEXT}</seen>",
            ),
            TOOLS,
            on_request("{% if messages[-1].role != 'tool' %}<bot>{% endif %}"),
        ),
        "",
        "<you> <bot> <end> <call> </call> <wait> <seen> </seen>",
    ),
}


@functools.cache
def own(style="closed"):
    """Return a tokenizer with one of `STYLES`."""
    template, added, special = STYLES[style]
    tok = get_tokenizer("bytes").with_tokens(special.split(), special=True)
    tok = tok.with_tokens(added.split()).with_chat_template(template)
    return tok.with_roles(eos_token=END) if style == "closed" else tok


@functools.cache
def labels(name):
    """Return a public template's tokens and stops. The draft of gpt-oss's has none of its own."""
    index = json.loads(shared("chat/index.json").read_bytes())
    return index["gpt-oss-120b"] | {"ends_call": "<|end|>"} if name == "gpt-oss" else index[name]


@functools.cache
def public(name):
    """Return a tokenizer with one of `PUBLIC`."""
    entry = labels(name)
    tok = get_tokenizer("bytes").with_tokens(entry["special"], special=True)
    tok = tok.with_tokens(entry["added"])
    tok = tok.with_roles(bos_token=entry["bos_token"], eos_token=entry["eos_token"])
    return tok.with_chat_template(shared(f"chat/{name}.jinja").read_text("utf-8"))


def tokens_in(tok, ids):
    """Return the added tokens among some ids."""
    names = {token_id: token.content for token, token_id in tok.added_tokens.items()}
    return [names[token_id] for token_id in ids if token_id in names]


def parsed(tok, text):
    """Return the ids of a text with every token that it spells."""
    return tok.encode(text, add_special_tokens=False, parse_special=True)


def learnt(tok, messages, **keywords):
    """Return the text of each run of ones in a conversation's mask."""
    chat = tok.annotate_chat(messages, **keywords)
    keywords.pop("train_on", None)
    assert chat.ids == tok.encode_chat(messages, **keywords)
    runs = groupby(zip(chat.assistant_mask, chat.ids, strict=True), lambda pair: pair[0])
    return [tok.decode([token_id for _, token_id in run]) for bit, run in runs if bit]


def system(content):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def tool(name="weather", text="A city"):
    city = {"type": "string", "description": text}
    parameters = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    function = {"name": name, "description": text, "parameters": parameters}
    return {"type": "function", "function": function}


def call(city="Oslo", number=1):
    function = {"name": "weather", "arguments": {"city": city}}
    return {"type": "function", "id": f"call0000{number}", "function": function}


def result(content="rain", number=1):
    return {
        "role": "tool",
        "name": "weather",
        "content": content,
        "tool_call_id": f"call0000{number}",
    }


def calling(city="Oslo", content="rain"):
    """Return a call and its result."""
    return [assistant("", tool_calls=[call(city)]), result(content)]
