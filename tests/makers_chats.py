"""Conversations in OpenAI's layout, and tokenizers in every version of Mistral's format."""

import base64
import json
from importlib import resources

from hypothesis import settings
from hypothesis import strategies as st

QUICK = settings(
    max_examples=12, derandomize=True, deadline=None, database=None, phases=["generate"]
)
MISTRAL_DATA = resources.files("mistral_common") / "data"
SHIPPED = {
    "v1": "tokenizer.model.v1",
    "v2": "mistral_instruct_tokenizer_240216.model.v2",
    "v3": "mistral_instruct_tokenizer_240323.model.v3",
    "v7": "mistral_instruct_tokenizer_241114.model.v7",
    "v7m1": "mistral_instruct_tokenizer_241114.model.v7m1",
    "tekken-240718": "tekken_240718.json",
    "tekken-240911": "tekken_240911.json",
}
# mistral-common ships no file of these versions, but reads ours.
MADE = ["tekken-v7", "tekken-v11", "tekken-v13", "tekken-v15"]
SPECIALS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT] [ARGS] [CALL_ID]"
)
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Tell the weather.",
        "parameters": {
            "type": "object",
            "properties": {
                "city": {"type": "string", "description": "Où"},
                "days": {"type": "integer"},
            },
            "required": ["city"],
        },
    },
}
TOOLS = [WEATHER, {"type": "function", "function": {"name": "now", "strict": True}}]


def write_tekken(folder, version):
    names = SPECIALS.split()
    if version in ("v13", "v15"):
        names += ["[THINK]", "[/THINK]", "[MODEL_SETTINGS]", "[/MODEL_SETTINGS]"]
    tokens = [bytes([byte]) for byte in range(256)] + [b"\n\n", b'":', b" a", b"th", b"the", b'{"']
    content = {
        "config": {
            "pattern": r" ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+",
            "default_vocab_size": 40 + len(tokens),
            "default_num_special_tokens": 40,
            "version": version,
        },
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
            for rank, token in enumerate(tokens)
        ],
        "special_tokens": [
            {"rank": rank, "token_str": name, "is_control": True} for rank, name in enumerate(names)
        ],
    }
    if version == "v15":
        effort = {
            "type": "enum",
            "accepts_none": True,
            "default": "none",
            "values": ["none", "high"],
        }
        content["model_settings_builder"] = {
            "reasoning_effort": effort,
            "json_schema": {"type": "json_schema"},
        }
    path = folder / "tekken.json"
    path.write_text(json.dumps(content))
    return path


def user(content):
    return {"role": "user", "content": content}


def assistant(content="", **fields):
    return {"role": "assistant", "content": content, **fields}


def call(number, arguments=None):
    function = {"name": "weather", "arguments": json.dumps(arguments or {"city": "Oslo"})}
    return {"id": f"call{number:05}", "type": "function", "function": function}


def result(number, content="Rain"):
    return {
        "role": "tool",
        "tool_call_id": f"call{number:05}",
        "name": "weather",
        "content": content,
    }


def learnt(chat):
    return [token_id for token_id, bit in zip(chat.ids, chat.assistant_mask, strict=True) if bit]


FRAGMENTS = ["the", " a", " ", "\n", "é🦊", '"', "007", '{"a":1}', "</s>", "[INST]", "[TOOL_CALLS]"]
FRAGMENTS += ["[THINK]", "[REFERENCE_DOC_1]", "<|end|>", "<|start|>", "<|channel|>", "<|call|>"]
texts = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=4).map("".join)


@st.composite
def conversations(draw, calls=2, text_beside_calls=True, reasoning=True):
    """Rounds of a user's message, tool calls with results, and an answer, cut after any of them."""
    messages = [{"role": "system", "content": text} for text in draw(st.lists(texts, max_size=2))]
    ends = []

    def thinking():
        return {"reasoning_content": draw(texts)} if reasoning and draw(st.booleans()) else {}

    for _ in range(draw(st.integers(1, 3))):
        messages += map(user, draw(st.lists(texts, min_size=1, max_size=2)))
        ends.append(len(messages))
        for _ in range(draw(st.integers(0, 2)) if calls else 0):
            numbers = [len(messages) * 10 + n for n in range(draw(st.integers(1, calls)))]
            made = [call(number, {"city": draw(texts), "days": 2}) for number in numbers]
            text = draw(st.just("") | texts) if text_beside_calls else ""
            messages.append(assistant(text, tool_calls=made, **thinking()))
            ends.append(len(messages))
            for number in draw(st.permutations(numbers)):
                messages.append(result(number, draw(st.just("") | texts)))
            ends.append(len(messages))
        messages.append(assistant(draw(texts), **thinking()))
        ends.append(len(messages))
    return messages[: draw(st.sampled_from(ends[::-1]))]


def check_round_trip(tok, messages, tools, keeps_ids):
    """Read the last message back from its ids, whole and an id at a time."""
    *history, answer = messages
    prompt = tok.encode_chat(history, tools=tools, add_generation_prompt=True)
    ids = learnt(tok.annotate_chat(messages, tools=tools, train_on="last"))
    reply = tok.parse_reply(ids, prompt_ids=prompt, tools=tools)
    assert (reply.content, reply.reasoning) == (
        answer["content"],
        answer.get("reasoning_content", ""),
    )
    calls = answer.get("tool_calls", [])
    assert [(read.name, read.arguments) for read in reply.tool_calls] == [
        (made["function"]["name"], json.loads(made["function"]["arguments"])) for made in calls
    ]
    assert not keeps_ids or [read.id for read in reply.tool_calls] == [made["id"] for made in calls]
    assert reply.finished and ids[-1] in tok.stop_ids
    stream = tok.reply_stream(prompt, tools=tools)
    deltas = [delta for token_id in ids for delta in stream.step(token_id)]
    assert "".join(delta.get("content", "") for delta in deltas) == reply.content
    # A reply is ready to go back into the chat, and gives the same ids there.
    if keeps_ids or not calls:
        assert tok.encode_chat([*history, reply.message], tools=tools) == tok.encode_chat(
            messages, tools=tools
        )


ODD = 'Say "007",\n<b>é🦊</b> [TOOL_CALLS] [THINK] </s> <|call|> <|channel|>final'
