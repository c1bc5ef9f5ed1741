import json
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from training.chat_model import CHAT, save_chat_model

from support import hub_folder

HOSTILE = '</div><script>alert(1)</script>"&amp; {style}\x1b[2J\x07\0\r\x9b\u202e🦊\n'
SPELT_OUT = '</div><script>alert(1)</script>"&amp; {style}\\x1b[2J\\x07\\x00\\r\\x9b\\u202e🦊\\n\n'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.open, self.tags, self.tips, self.columns = [], set(), [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.open.append(tag)
        self.tags.add(tag)
        self.tips += [value for name, value in attributes if name == "data-tip"]
        self.columns += [""] * (tag == "div")

    def handle_endtag(self, tag):
        while self.open.pop() != tag:
            pass

    def handle_data(self, data):
        if "div" in self.open and "sup" not in self.open:
            self.columns[-1] += data


def test_without_colour_brackets_mark_the_tokens(tokenry, wordpiece_file):
    assert tokenry("show", "bytes", "a🦊\nb").out == (
        "bytes (bytes): 7 tokens\n⟦a⟧⟦🦊×4⟧⟦\\n⟧\n⟦b⟧\n"
    )
    assert tokenry("show", wordpiece_file, " The Foxes ").out.splitlines()[1] == (
        "⟦[CLS]⟧⟦ The⟧⟦ Fox⟧⟦es⟧ ⟦[SEP]⟧"
    )


def test_text_that_became_the_unknown_token_is_marked(tokenry, wordpiece_file):
    out = tokenry(
        "show", wordpiece_file, "🦊 [UNK]", "--no-add-special-tokens", "--parse-special"
    ).out
    assert out.splitlines()[1] == "⟦🦊→[UNK]⟧⟦ [UNK]⟧"


def test_a_combining_mark_cut_from_its_letter_stays_visible(tokenry):
    assert tokenry("show", "bytes", "e\u0301").out.splitlines()[1] == "⟦e⟧⟦◌\u0301×2⟧"


def test_a_token_shows_the_space_that_trimmed_offsets_leave_out(tokenry, bpe_folder):
    assert tokenry("show", bpe_folder, "the  quick").out.splitlines()[1] == "⟦the⟧⟦ ⟧⟦ quick⟧"


@pytest.mark.parametrize(
    ("terminal", "no_color", "flags", "coloured"),
    [
        (True, "", [], True),
        (True, "1", [], False),
        (False, "", [], False),
        (False, "1", ["--color", "always"], True),
        (True, "", ["--color", "never"], False),
    ],
)
def test_colour_follows_the_terminal_and_no_color(
    tokenry, monkeypatch, terminal, no_color, flags, coloured
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b[" in tokenry("show", "bytes", "hi", *flags).out) == coloured


def test_text_stays_text_in_the_terminal(tokenry):
    out = tokenry("show", "bytes", HOSTILE, "--color", "always").out
    assert re.sub(r"\x1b\[[\d;]+m|×\d", "", out).partition("\n")[2] == SPELT_OUT


def test_text_and_names_stay_text_in_the_page(tokenry, bpe_folder):
    Path('<img src="x">').symlink_to(bpe_folder)
    result = tokenry("show", "bytes", HOSTILE, "--with", './<img src="x">', "--html", "a.html")
    page = Page("a.html")
    assert result == (0, "", "")
    assert page.columns == [SPELT_OUT, SPELT_OUT]
    assert not page.tags & {"script", "img", "link"}
    assert 'id 34  "  [22]' in page.tips


def test_the_page_gives_the_id_and_bytes_of_each_token_of_a_split_character(tokenry):
    tokenry("show", "bytes", "é", "--html", "a.html")
    assert Page("a.html").tips == ["id 195  Ã  [c3]\nid 169  ©  [a9]"]


@pytest.mark.parametrize(
    "repo",
    ["FacebookAI/roberta-base", "google-t5/t5-small", "google-bert/bert-base-multilingual-cased"],
)
@pytest.mark.parametrize(
    "text", ["", "  ", "  Ｆoxes ﬁ  e\u0301\u200b 東京は🦊</s> [SEP]\t\n end "]
)
def test_spans_hold_all_the_text_and_all_the_tokens(tokenry, repo, text):
    from tokenizers import Tokenizer

    path = hub_folder(repo) / "tokenizer.json"
    (shown,) = tokenry("show", path, text, "--parse-special", "--json").json["tokenizers"]
    assert "".join(span["text"] for span in shown["spans"]) == text
    ids = [token["id"] for span in shown["spans"] for token in span["tokens"]]
    assert ids == Tokenizer.from_file(str(path)).encode(text).ids


def test_a_backend_without_offsets_is_shown_by_its_bytes(tokenry, bpe_folder, monkeypatch):
    expected = tokenry("show", bpe_folder, "the 🦊 é")
    monkeypatch.setattr("tokenry.Tokenizer.supports", lambda self, feature: False)
    monkeypatch.setattr("tokenry.Tokenizer.annotate", None)
    assert tokenry("show", bpe_folder, "the 🦊 é") == expected


def test_a_page_replaces_only_an_earlier_page_or_an_empty_file(tokenry, write):
    write("a.html", "")
    for text in ("first", "second"):
        assert tokenry("show", "bytes", text, "--html", "a.html").status == 0
        assert Page("a.html").columns == [text]
    mine = write("index.html", "<!doctype html>\n<html>\n<head>\n<title>Tokens: mine")
    before = mine.read_bytes()
    status, _, err = tokenry("show", "bytes", "hi", "--html", mine)
    assert (status, mine.read_bytes()) == (1, before)
    assert "index.html exists" in err


def test_a_blank_line_parts_tokenizers_and_marks_have_an_ink_of_their_own(tokenry):
    one = "bytes (bytes): 1 token\n⟦a⟧\n"
    assert tokenry("show", "bytes", "a", "--with", "bytes").out == f"{one}\n{one}"
    out = tokenry("show", "bytes", "a\t", "--color", "always").out
    assert len(set(re.findall(r"\x1b\[38;5;(\d+)m", out))) == 2


def test_a_page_that_cannot_be_written_leaves_the_earlier_one(tokenry, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    tokenry("show", "bytes", "first", "--html", "a.html")
    monkeypatch.setattr("os.fsync", full)
    status, _, err = tokenry("show", "bytes", "second", "--html", "a.html")
    assert (status, Page("a.html").columns) == (1, ["first"])
    assert "No space left" in err and [path.name for path in Path().iterdir()] == ["a.html"]


def test_a_conversation_is_drawn_with_its_mask_however_it_is_stored(tokenry, write):
    save_chat_model("model")
    record = json.dumps({"messages": CHAT})
    sharegpt = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yo!"}]
    for arguments in (
        [json.dumps(CHAT)],
        [record],
        [json.dumps({"conversations": sharegpt})],
        [json.dumps({"turns": CHAT}), "--field", "turns"],
        ["-f", write("a.json", json.dumps(CHAT, indent=2))],
        [
            "-f",
            write("a.jsonl", f'{{"messages": {json.dumps(CHAT * 2)}}}\n{record}'),
            "--record",
            "1",
        ],
    ):
        assert tokenry("show", "model", "--chat", *arguments).out.splitlines() == [
            "model (bpe): 9 tokens, 4 to learn",
            "<user>Hi<end><assistant>⟦Y⟧⟦o⟧⟦!⟧⟦<end>⟧",
        ]
    (shown,) = tokenry("show", "model", "--chat", record, "--json").json["tokenizers"]
    assert [span["tokens"][0]["mask"] for span in shown["spans"]] == [0] * 5 + [1] * 4
    tokenry("show", "model", "--chat", record, "--html", "a.html")
    assert Page("a.html").columns == ["<user>Hi<end><assistant>Yo!<end>"]
    assert Path("a.html").read_text("utf-8").count('class="read"') == 5
    assert "not JSON" in tokenry("show", "model", "--chat", "Hi").err
    assert "no record 1" in tokenry("show", "model", "--chat", record, "--record", "1").err
