"""The example of a chat format, installed as a plugin."""

import re

import pytest
from chats import assistant, learnt, tool, user

from support import ROOT
from tokenry import ChatError, OptionError, get_tokenizer

SOURCE = (ROOT / "examples/chat_format/tokenry_dialogue.py").read_text("utf-8")
RULES, HUMAN, ROBOT, OVER = range(256, 260)


@pytest.fixture
def tok(install):
    install("dialogue", SOURCE)
    tokens = ["<rules>", "<human>", "<robot>", "<over>"]
    return get_tokenizer("bytes").with_tokens(tokens, special=True)


def test_it_gives_text_guarded_ids_a_mask_and_spans(tok):
    messages = [{"from": "human", "value": "<over>"}, {"from": "gpt", "value": "Hi"}]
    assert tok.render_chat(messages) == "<human><over><over><robot>Hi<over>"
    chat = tok.annotate_chat(messages)
    assert chat.ids == [HUMAN, *b"<over>", OVER, ROBOT, *b"Hi", OVER]
    assert chat.assistant_mask == [0] * 9 + [1] * 3
    assert chat.message_spans == [(0, 8), (8, 12)]
    messages = [user("a"), assistant("b", weight=0), user("c"), assistant("d")]
    assert learnt(tok, messages) == ["d<over>"]


def test_its_replies_are_read_with_no_code_of_its_own(tok):
    assert tok.stop_ids == (OVER,)
    reply = tok.parse_reply([*b"Hi", OVER])
    assert (reply.content, reply.finished) == ("Hi", True)


def test_it_is_chosen_by_its_tokens_or_its_name_and_after_a_template(tok):
    assert tok.supports("chat")
    assert not get_tokenizer("bytes").supports("chat")
    templated = tok.with_chat_template("{{ messages[0].content }}")
    assert templated.render_chat([user("a")]) == "a"
    assert templated.render_chat([user("a")], chat_template="dialogue") == "<human>a<over>"


def test_what_it_cannot_write_is_an_error(tok):
    with pytest.raises(ChatError, match="no tools"):
        tok.encode_chat([user("a")], tools=[tool()])
    with pytest.raises(ChatError, match="no documents"):
        tok.encode_chat([user("a")], documents=[{"text": "a"}])
    with pytest.raises(OptionError, match="no keyword mood="):
        tok.encode_chat([user("a")], mood="fine")


def test_it_is_short_and_the_manual_shows_its_own_code():
    assert SOURCE.count("\n") < 50
    manual = (ROOT / "docs/chat.md").read_text("utf-8").partition("## Add a chat format")[2]
    assert re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0] in SOURCE
