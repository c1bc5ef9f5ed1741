"""A plugin's chat format is learnt like a template, or brings its own reader."""

from tokenry import Reply, ToolCall, get_tokenizer

PLUGIN = """
import json

class Learnt(ChatFormat):
    name = "learnt"

    def pieces(self, chat):
        turn, end, call = map(self.tokenizer.token_to_id, ["<turn>", "<end>", "<call>"])
        for message in chat.messages:
            parts = [turn, f"{message['role']}:{message['content']}"]
            for item in message.get("tool_calls", ()):
                parts += [call, json.dumps(item["function"])]
            yield from map(ChatPiece, [*parts, end])
        if chat.add_generation_prompt:
            yield from map(ChatPiece, [turn, "assistant:"])

class Reader:
    def __init__(self, reply, call):
        self.reply, self.markers, self.name = reply, {call}, None

    def text(self, text):
        if self.name is None:
            self.reply.add_content(text.upper())
        else:
            self.name += text

    def marker(self, token_id):
        self.name = ""

    def end(self):
        if self.name:
            self.reply.add_call(self.name, {})

class Own(Learnt):
    name = "own"

    def reply_reader(self, reply, prompt_ids, chat):
        return Reader(reply, self.tokenizer.token_to_id("<call>"))

@hookimpl
def tokenry_chat_formats():
    return [Learnt, Own]
"""


def with_markers():
    return get_tokenizer("bytes").with_tokens(["<turn>", "<end>", "<call>"], special=True)


def test_a_format_without_a_reader_is_learnt(install):
    install("formats", PLUGIN)
    tok = with_markers()
    ids = tok.encode('So<call>{"name": "f", "arguments": {"a": 1}}<end>', parse_special=True)
    reply = tok.parse_reply(ids, chat_template="learnt")
    assert reply == Reply("So", "", [ToolCall("f", {"a": 1})], True)
    longer = tok.continue_chat(ids, [{"role": "tool", "content": "2"}], chat_template="learnt")
    assert tok.decode(longer[len(ids) :]) == "<turn>tool:2<end><turn>assistant:"


def test_a_formats_own_reader_is_used(install):
    install("formats", PLUGIN)
    tok = with_markers()
    reply = tok.parse_reply(tok.encode("é<call>f<end>x", parse_special=True), chat_template="own")
    assert reply == Reply("É", "", [ToolCall("f", {})], True)


def test_a_tokenizer_without_a_chat_has_the_stop_ids_of_its_roles():
    tok = with_markers().with_roles(eos_token="<end>")
    assert tok.stop_ids == (tok.eos_id,)
