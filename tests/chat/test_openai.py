"""The estimate of a request to OpenAI."""

import pytest
import tiktoken.load
from chats import assistant, calling, own, parts, tool, user

from support import shared
from tokenry import ChatError, UnsupportedFeatureError, get_tokenizer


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
    described = tool(text="A city.")
    city = {"type": "string", "description": "A city.", "enum": ["<", ">", "A city."]}
    described["function"]["parameters"]["properties"] = {"weather": city}
    assert tok.estimate_openai_chat(messages, tools=[described]) == with_tool
    call = calling("Zürich")[0] | {"content": None}
    assert tok.estimate_openai_chat([call]) == 6 + count(
        "assistant", "weather", '{"city": "Zürich"}'
    )
    with pytest.raises(ChatError, match="image_url"):
        tok.estimate_openai_chat([user([{"type": "image_url"}])])
    with pytest.raises(UnsupportedFeatureError, match="encode_chat"):
        own().estimate_openai_chat(messages)
