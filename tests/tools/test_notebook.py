import pickle
from dataclasses import asdict
from html.parser import HTMLParser

from training.chat_model import CHAT, chat_model

from tokenry import get_tokenizer

HOSTILE = '</div><script>alert(1)</script>"&amp; $x$ 東京'


class Shown(HTMLParser):
    """A value's text, that of its coloured tokens, and the tags."""

    def __init__(self, value):
        super().__init__()
        self.text, self.coloured, self.tags, self.inside = "", "", set(), ("", "")
        self.feed(value._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.inside = (tag, dict(attributes).get("class", ""))

    def handle_data(self, data):
        tag, kind = self.inside
        self.text += data if tag not in ("style", "sup") else ""
        self.coloured += data if tag == "span" and kind.startswith("c") else ""


def test_an_encoding_shows_its_text_in_coloured_tokens(bpe_folder):
    encoding = get_tokenizer(bpe_folder).annotate(HOSTILE)
    shown = Shown(encoding)
    assert shown.coloured == HOSTILE and "script" not in shown.tags
    assert Shown(pickle.loads(pickle.dumps(encoding))).coloured == "".join(encoding.tokens)


def test_a_long_encoding_is_cut_and_says_so():
    shown = Shown(get_tokenizer("bytes").annotate("x" * 5000))
    assert len(shown.coloured) == 2000 and "5,000 tokens. The first 2,000" in shown.text


def test_a_chat_shows_its_mask_and_stays_plain_data():
    chat = chat_model().annotate_chat([{"role": "user", "content": HOSTILE}, CHAT[1]])
    shown = Shown(chat)
    assert shown.coloured == "Yo!<end>" and HOSTILE in shown.text and "script" not in shown.tags
    assert asdict(chat).keys() == vars(chat).keys() == {"ids", "assistant_mask", "message_spans"}
    copy = pickle.loads(pickle.dumps(chat))
    assert copy == chat and Shown(copy).coloured.split() == list(map(str, chat.ids[-4:]))


def test_a_tokenizer_shows_a_summary():
    shown = Shown(chat_model().with_roles(pad_token="<img>"))
    assert "260" in shown.text and "<end> (2)" in shown.text and "<img> (259)" in shown.text
    assert "img" not in shown.tags
