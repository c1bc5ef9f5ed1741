"""Where `split` cuts. The tokenizer `bytes` makes each budget a number of bytes."""

import ast
import inspect
import json.decoder
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tokenry import get_tokenizer

BYTES = get_tokenizer("bytes")
GUIDE = """\
# Ferries

Boats leave from the north pier. They run all year, except in a storm.

## Tickets
1. Queue at the window. Cards are fine.
2. Keep the stub,
   which the crew may ask for.
3. Board.

Prices
------

| Who | Fare |
|---|---|
| Adult. Or a dog. | 3.14 |
| Child | 1 |

Ask the machine:
```python
# Not a heading

def fare(age):
    return 1 if age < 12 else 3.14
```
It prints a number. Pay that much.

### Islands

#### The far one

Nobody lives there. Birds do. The boat waits for an hour, and then it goes back.
"""
PYTHON = '''\
import os
LIMIT = 3

# Reads the file.
@cached(
    size=2,
)
def read(path):
    text = open(path).read()

# print(text)
    return text
def query():
    sql = """
SELECT name

FROM piers"""

    return sql


class Pier:
    def open(
        self,
    ) -> None:
        try:
            self.gate.lift()

        except OSError:
            pass

    @property
    def name(self):
        first = self.names[0]

        return first.title()
'''
C_FUNCTIONS = [
    "static int lift(struct gate *gate)\n{\n\tint error = 0;\n\n#ifdef DEBUG\n\tlog(gate);\n#endif\n\n\tgoto out;\n\nout:\n\treturn error;\n}",
    "func lower(gate *Gate) error {\n\tif gate == nil {\n\t\treturn nil\n\t} else {\n\t\tgate.Stop()\n\t}\n\n\treturn gate.Drop()\n}",
    "function wait(ms) {\n  const end = now() + ms;\n\n  while (now() < end) {}\n}",
]


def texts(text, budget, **keywords):
    return [chunk.text for chunk in BYTES.split(text, budget, **keywords)]


def check_whole(text, budget, units, **keywords):
    chunks = texts(text, budget, **keywords)
    for unit in units:
        if len(unit.encode()) + 2 <= budget:
            assert any(unit in chunk for chunk in chunks), (budget, unit)


def functions_of(source):
    lines = source.splitlines(keepends=True)
    nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    return ["".join(lines[node.lineno - 1 : node.end_lineno]).rstrip() for node in nodes]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("One. Two.\n\nThree. Four five six", "One. Two.\n\n"),
        ("One.\r\n\r\nTwo. Three four five", "One.\r\n\r\n"),
        ("One.\n \t\nTwo. Three four five", "One.\n \t\n"),
        ("One two three. Fives\n\nNext", "One two three. Fives"),
        ("Tea. Milk\nBread. Jam and eggs", "Tea. Milk\n"),
        ("Yes. It was\nwrapped in here.", "Yes. "),
        ('One "two." Three four five', 'One "two." '),
        ("it is late. we go home now", "it is late. "),
        ("In 1999. We went home", "In 1999. "),
        ("One 3.5 two three fourteen", "One 3.5 two three "),
        ("東京。大阪 京都奈良神戸", "東京。"),
        ("「はい。」と言った。次", "「はい。」"),
        ("यह है। वह भी है", "यह है। "),
        ("هل هو؟ نعم هو هنا", "هل هو؟ "),
        ("a" * 19 + "e\u0301z", "a" * 19),
        ("abcdefghijk👩\u200d🚀", "abcdefghijk"),
        ("🇳🇴🇸🇪🇩🇰", "🇳🇴🇸🇪"),
        ("One two.\n\n#\tHead\n\nThree four", "One two.\n\n"),
        ("# A long heading\nFerries run late", "# A long heading\n"),
    ],
)
def test_the_cut_is_at_the_largest_boundary_that_fits(text, first):
    assert texts(text, 20)[0] == first


@pytest.mark.parametrize(
    "words",
    ["Dr. Who", "e.g. Oslo", "2. Pay", "3.14 m", "J. K. Doe", "No. 5", "etc. and", '"Why?" he'],
)
def test_some_stops_end_no_sentence(words):
    sentence = f"See {words} there."
    assert texts(f"Go on. {sentence}", len(sentence) + 3) == ["Go on. ", sentence]


def test_a_chunk_ends_where_a_section_does():
    sections = [
        f"## Part {n}\n\nFirst of it.\n\nSecond of it.\n\nThird of it.\n\n" for n in range(4)
    ]
    assert texts("".join(sections), 90) == sections


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_markdown_keeps_its_blocks_headings_and_numbers(line_end, start):
    lines = GUIDE.splitlines(keepends=True)
    blocks = [
        "".join(lines[slice(*token.map)]).rstrip().replace("\n", line_end)
        for token in MarkdownIt().enable("table").parse(GUIDE)
        if token.type in ("fence", "table_open", "list_item_open")
    ]
    text = start + GUIDE.replace("\n", line_end)
    for budget in range(60, len(text), 3):
        check_whole(text, budget, blocks)
        for chunk in texts(text, budget):
            last_line = chunk.rstrip().rpartition("\n")[2]
            assert not re.fullmatch(r"\d\.|#+ (?!Not).*|Prices\s*", last_line), (budget, chunk)
            # A table that fits only without its heading goes alone.
            assert last_line != "------" or len(blocks[3]) <= budget < len(blocks[3]) + 25


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("overlap", [0, 20])
def test_functions_that_fit_are_not_cut(line_end, overlap):
    for source, functions in [
        (PYTHON, functions_of(PYTHON)),
        ("\n".join(C_FUNCTIONS * 2), C_FUNCTIONS),
    ]:
        text = source.replace("\n", line_end)
        functions = [function.replace("\n", line_end) for function in functions]
        for budget in range(50, 330, 2):
            check_whole(text, budget, functions, overlap=overlap)


def test_a_string_at_the_margin_is_known_far_into_a_class():
    method = "    def hint(self):\n        print('''\nAsk.\n\nWait.\n''')"
    source = "class Desk:\n" + f"{method}\n\n" * 250
    assert all(chunk.count("'''") % 2 == 0 for chunk in texts(source, 100))


def test_decorators_and_comments_stay_with_their_function():
    read = PYTHON[PYTHON.index("# Reads") : PYTHON.index("\ndef query")]
    name = PYTHON[PYTHON.index("    @property") :]
    for budget in range(80, 330):
        check_whole(PYTHON, budget, [read, name])


@pytest.mark.parametrize("module", [textwrap, json.decoder])
@pytest.mark.parametrize("budget", [150, 700, 2000])
def test_real_source_is_cut_between_lines_and_around_functions(module, budget):
    source = inspect.getsource(module)
    check_whole(source, budget, functions_of(source))
    for chunk in BYTES.split(source, budget)[1:]:
        before = source[: chunk.start].rpartition("\n")[2]
        assert not before.isspace()  # the indentation is with its line


def test_an_overlap_repeats_whole_words_and_keeps_indentation():
    assert texts("one two three four five six seven", 20, overlap=10) == [
        "one two three four ",
        "four five six seven",
    ]
    for chunk in BYTES.split(PYTHON, 90, overlap=30):
        assert not PYTHON[: chunk.start].rpartition("\n")[2].isspace()


def test_the_last_line_end_is_no_chunk_of_its_own():
    assert texts("One two. Three four.\n", 20) == ["One two. ", "Three four.\n"]


def test_a_block_that_must_be_cut_starts_in_the_room_that_is_left():
    text = "Short.\n\n" + "This is a sentence. " * 9
    assert texts(text, 50)[0] == "Short.\n\n" + "This is a sentence. " * 2


FRAGMENTS = [
    "\n",
    "\n\n",
    "\r\n",
    " ",
    "    ",
    "\t",
    "```",
    "~~~~",
    '"""',
    "# ",
    "===",
    "| a |",
    "- ",
]
FRAGMENTS += [
    "2. ",
    "def f():",
    "}",
    "{",
    "@x",
    "word",
    "end. ",
    "。",
    "é",
    "🦊",
    "\u0301",
    "\ufeff",
]


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    text=st.lists(st.sampled_from(FRAGMENTS), min_size=5, max_size=80).map("".join),
    budget=st.integers(5, 40),
    overlap=st.sampled_from([0, 0, 1, 4]),
)
def test_any_markup_gives_slices_that_fit_and_cover_the_text(text, budget, overlap):
    done, previous_start = 0, -1
    for chunk in BYTES.split(text, budget, overlap=overlap):
        assert chunk.text == text[chunk.start : chunk.end]
        assert len(chunk.text.encode()) <= budget
        assert previous_start < chunk.start <= done < chunk.end
        assert len(text[chunk.start : done].encode()) <= overlap
        done, previous_start = chunk.end, chunk.start
    assert done == len(text)


BODY = "  a = load(x);\n\n  if (a) {\n    go(a);\n  }\n\n  return a;\n"
METHOD_BODY = textwrap.indent(BODY, "  ")
# In each document, « and » enclose what must not be cut if it fits.
DOCUMENTS = {
    "javascript": f"""\
«export const f = async (x) => {{\n{BODY}}};»
«const g = x => {{\n{BODY}}};»
«export default function h(\n  x: T,\n): Promise<T> {{\n{BODY}}}»
module.exports = {{ f, g, h, and, many, more }};

class A extends B {{
«  constructor(\n    x\n  ) {{\n{METHOD_BODY}  }}»
«  async m(x) {{\n{METHOD_BODY}  }}»
}}
«function k(x) {{ // why\n{BODY}}}»

""",
    "rust": f"""\
«/// Reads.\n#[inline]\npub fn f(x: u8) -> u8 {{\n{BODY}}}»

«pub async fn g<T>(\n  x: T,\n) -> u8\nwhere\n  T: Copy,\n{{\n{BODY}}}»

impl A for B {{
«  #[test]\n  fn m(&self) {{\n{METHOD_BODY}  }}»
«  unsafe fn n(\n    &self,\n  ) {{\n{METHOD_BODY}  }}»
}}

""",
    "braces on their own lines": f"""\
#include <gate.h>
«static int\nlift(struct gate *gate)\n{{\n{BODY}}}»
/* Lowers the gate, and waits
   for the boat to pass. */
«void lower(int speed,  /* in knots */\n           int depth)\n{{\n{BODY}}}»
int gates = the_number_of_gates_on_the_pier;

class Pier
{{
  /// Opens the pier to the boats.
«  public int Open(int x)\n  {{\n{METHOD_BODY}  }}»
«  public int Close(int x)\n  {{\n{METHOD_BODY}  }}»
}}

""",
    "shell": "«lift() {\n  open_the_gate\n\n  ## Wait.\n  sleep 1\n\n  # Done.\n\n}»\n\n" * 3,
    "perl": f"# Lifts the gate for the boat.\n«sub lift {{\n{BODY}}}»\n«sub lower {{\n{BODY}}}»\n\n",
    "python": """\
# The gate lets one boat through at a time.
«class Gate:\n    width = 3\n\n    depth = 2\n\n    height = 1»

class Pier:
«    @property\n    @cache(size=1)\n    def name(self):\n        a = 1\n\n        return a»
«    @route(\n        'a',\n    )\n    async def get(self):\n        a = 1\n\n        return a»
    gate = make_a_gate(of_a_long_name, and_more)

«    def page(self):\n        return '''\n<html>\n<body>\n</html>''' % self.title»

«def sample():\n    code = dedent('''\\\ndef inner():\n    pass\n\nclass Inner:\n    pass\n''')\n    return code»

«def size(x):\n    a = 1\n\n    return a + the_length_of_the_pier»
print(size(1), 'and some more words')
""",
    "markdown": """\
A list.
«~~~~\ncode\n\n~~~\nmore code, which is the longer part\n~~~~»

A table follows here:
«Who | Fare\n--- | ---\nAdult | 3\nChild of five | 1\nDog | 0»

«- One item\n  - inner\n  - inner too\n    - the deepest»
«- ```sh\n  ls\n\n  cd to/a/folder/with/a/long/name\n  ```»

> Quoted.
«> ```\n> a = 1\n> b = the_length_of_the_pier\n> ```»

Some words before it.

«  ## Fares\n\nThe words under it.»

Or not.

« # Dogs\n\nThey ride for nothing.»

«Go\n--\nThe words under a short title.»
""",
    "hindi": "यह है। «प्रो. वर्मा आए।» यह है। «श्री. राम ने कहा॥» यह है।",
    "arabic": "نعم. «ذهب د. أحمد إلى السوق.\u200f» نعم. «هل أنت بخير، يا صديقي؟» نعم.",
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("kind", DOCUMENTS)
def test_units_of_many_kinds_of_text_stay_whole(kind, line_end):
    marked = DOCUMENTS[kind].replace("\n", line_end)
    text, units = re.sub("[«»]", "", marked), re.findall("«([^»]*)»", marked)
    for budget in range(30, 200, 2):
        check_whole(text, budget, units)


@pytest.mark.parametrize("gap", ["\n", "\n\n\n"])
def test_a_function_that_fills_a_chunk_exactly_is_not_cut(gap):
    functions = [f"def {name}(x):\n    y = x + 1\n    return y" for name in "fgh"]
    chunks = texts(gap.join(functions) + gap, len(functions[0]))
    assert [chunk for chunk in chunks if not chunk.isspace()] == functions
