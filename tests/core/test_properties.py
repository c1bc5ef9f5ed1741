"""What holds for any text, on every backend."""

import pickle
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenry import from_files
from tokenry._pickling import forget

SPELLINGS = ["<s>", "</s>", "[CLS]", "[SEP]", "<pad>", "＜/s＞", "<", "/s>", "<mine>", " ", "the"]
texts = st.lists(st.sampled_from(SPELLINGS) | st.text(max_size=4), max_size=8).map("".join)
quick = settings(max_examples=40)


@pytest.fixture(scope="module")
def copies(each):
    tok = each.with_tokens(["<mine>"], special=True)
    pickled = pickle.dumps(tok)
    forget()
    return tok, from_files(tok.to_files(), backend=tok.backend), pickle.loads(pickled)


@quick
@given(texts)
def test_by_default_no_text_gives_a_control_token(each, text):
    blanks = {name for name in each.special_tokens if name.startswith("<extra_id_")}
    control = {each.special_tokens[name] for name in each.special_tokens.keys() - blanks}
    with warnings.catch_warnings(action="ignore"):
        ids = each.encode(text, add_special_tokens=False)
    assert control.intersection(ids) <= {each.unk_id, each.mask_id}


@quick
@given(texts, st.sampled_from([None, True, False]))
def test_a_saved_or_pickled_tokenizer_gives_the_same_ids(copies, text, parse_special):
    with warnings.catch_warnings(action="ignore"):
        ids, saved, pickled = (tok.encode(text, parse_special=parse_special) for tok in copies)
    assert saved == pickled == ids


@quick
@given(st.lists(texts, max_size=4), st.booleans())
def test_every_way_to_encode_agrees(each, rows, parse_special):
    keywords = {"parse_special": parse_special}
    expected = [each.encode(text, **keywords) for text in rows]
    assert each.encode_batch(rows, **keywords).tolist() == expected
    assert [each.annotate(text, **keywords).ids for text in rows] == expected
    assert list(each.count_batch(rows, **keywords)) == list(map(len, expected))
