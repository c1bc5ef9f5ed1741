"""Each of transformers' classes is right, or is refused by name."""

import pickle
import re

import pytest

from families import folders
from support import ROOT
from tokenry import DeclinedError, _pickling, from_files, get_tokenizer

RIGHT = sorted(folders.CLASSES)
# These name no algorithm, and are tested in test_naming.py.
GENERIC = ["MistralCommonBackend", "TokenizersBackend"]
REFUSED = {
    "BertJapanese": "segmenter",
    "BioGpt": "Moses",
    "Clvp": "numbers",
    "Cpm": "Jieba",
    "CpmAnt": "Jieba",
    "FSMT": "Moses",
    "FastSpeech2Conformer": "phonemiser",
    "Flaubert": "Moses",
    "Pop2Piano": "MIDI",
    "Rag": "subfolder=",
    "RoFormer": "Jieba",
    "Wav2Vec2PhonemeCTC": "phonemiser",
    "XLM": "Moses",
}
ORDINARY = [*folders.TEXT[:6], "BOOK A", "a"]
ODD = ["", " ", "  two  spaces ", "a line\nand\ta tab\n", "e\u0301 ﬁ 🦊 ``so'' ¡", "don't (go)!\n"]

# Their calls take boxes, nodes or tables. Plain text goes to the pipeline beneath.
MORE_THAN_TEXT = {"LayoutLMv2", "LayoutLMv3", "LayoutXLM", "MarkupLM", "Udop"}
# Their calls take a table or passages, and give more columns.
OTHER_INPUTS = {"DPRReader", "RoCBert", "Tapas"}
# The rest are the departures that docs/families.md lists.
TYPE_IDS_THAT_THE_MODEL_TAKES = {"Albert"}
DECODES_NON_ASCII_BYTE_BY_BYTE = {"Dia", "GPTNeoXJapanese"}
SPACES_BESIDE_SPECIAL_TOKENS = {"GPTSw3", "Siglip"}
LOSES_ITS_TEMPLATE_WITHOUT_TOKENIZER_JSON = {
    "Barthez": "<s> $A </s>",
    "Blenderbot": "$A </s>",
    "FNet": "[CLS] $A [SEP]",
    "MLuke": "<s> $A </s>",
}


def expected_ids(name, reference, text, **keywords):
    if name in MORE_THAN_TEXT:
        return reference.backend_tokenizer.encode(text, **keywords).ids
    if name in OTHER_INPUTS:
        return reference.encode(text, **keywords)
    return reference(text, **keywords)["input_ids"]


def check(name, tok, reference, texts):
    for text in texts:
        ids = expected_ids(name, reference, text)
        assert tok.encode(text, parse_special=True) == ids, text
        if name in DECODES_NON_ASCII_BYTE_BY_BYTE and not text.isascii():
            continue
        for skip in (True, False):
            if name == "Vits" and skip:  # transformers drops the blanks twice
                continue
            expected = reference.decode(
                ids, skip_special_tokens=skip, clean_up_tokenization_spaces=False
            )
            decoded = tok.decode(ids, skip_special_tokens=skip)
            if name in SPACES_BESIDE_SPECIAL_TOKENS and not skip:
                decoded, expected = decoded.replace(" ", ""), expected.replace(" ", "")
            # Where the text ends in the midst of a word, transformers leaves the mark.
            assert decoded == expected.removesuffix("@@"), (text, skip)
    for role in ("bos", "eos", "unk", "pad", "cls", "sep", "mask"):
        if getattr(reference, f"{role}_token") is not None:
            assert getattr(tok, f"{role}_id") == getattr(reference, f"{role}_token_id"), role
    assert (tok.model_max_length or int(1e30)) == reference.model_max_length
    if name not in MORE_THAN_TEXT | OTHER_INPUTS:
        check_inputs(name, tok, reference)


def check_inputs(name, tok, reference):
    texts = ORDINARY[:3]
    calls = [{"text": texts}, {"text": texts, "text_target": texts[::-1]}]
    if name != "Blenderbot":
        # transformers' Python classes number the types by a rule that no model of theirs uses.
        types = reference.is_fast or None
        calls.append({"text": texts, "text_pair": texts[::-1], "return_token_type_ids": types})
    for call in calls:
        keywords = {"padding": tok.pad_id is not None, **call}
        expected = dict(reference(**keywords))
        ours = tok(keywords.pop("text"), keywords.pop("text_pair", None), **keywords)
        if name in TYPE_IDS_THAT_THE_MODEL_TAKES and "text_pair" not in call:
            del ours["token_type_ids"]
        assert ours == expected


def with_special_tokens(reference):
    tokens = [it for it in reference.all_special_tokens[:8] if it != "<FILL_ME>"]
    return [f"the {token} cat{token}s" for token in tokens]


@pytest.mark.parametrize("name", RIGHT)
def test_a_folder_that_transformers_saved_gives_its_results(name, saved):
    folder, reference = saved(name)
    tok = get_tokenizer(folder)
    texts = [*ORDINARY, *ODD]
    if name == "Tapas":  # it takes a blank text for an empty cell
        texts.remove(" ")
    if name not in ("Tapas", "Vits"):  # they clean the text before they look for special tokens
        texts += with_special_tokens(reference)
    check(name, tok, reference, texts)


@pytest.mark.parametrize("name", RIGHT)
def test_a_folder_with_only_the_makers_files_gives_them_too(name, saved, published):
    tok, (_, reference) = get_tokenizer(published(name)), saved(name)
    if name in LOSES_ITS_TEMPLATE_WITHOUT_TOKENIZER_JSON:
        single, _ = tok.explain().settings["template"]
        assert single == LOSES_ITS_TEMPLATE_WITHOUT_TOKENIZER_JSON[name]
        if name != "MLuke":  # transformers also leaves out fairseq's shift
            ours, theirs = tok(ORDINARY, add_special_tokens=False), reference(ORDINARY)
            assert ours["input_ids"] == theirs["input_ids"]
        return
    check(name, tok, reference, ORDINARY)


@pytest.mark.parametrize("name", RIGHT)
def test_a_saved_or_pickled_tokenizer_is_the_same(name, saved, published):
    def results(tok):
        ids = tok(ORDINARY, text_target=ORDINARY)
        texts = [tok.decode_batch(ids["labels"], skip_special_tokens=it) for it in (True, False)]
        return tok.fingerprint, ids, texts

    for folder in (saved(name)[0], published(name)):
        tok = get_tokenizer(folder)
        expected = results(tok)
        assert results(from_files(tok.to_files())) == expected
        pickled = pickle.dumps(tok)
        _pickling.forget()
        assert results(pickle.loads(pickled)) == expected


# In transformers the one is slow to load, and the other joins added tokens to an unknown one.
@pytest.mark.parametrize("name", sorted(set(RIGHT) - {"Canine", "Siglip"}))
def test_a_save_in_place_keeps_the_class_and_its_ids(name, saved, copied, auto):
    folder = copied(name)
    tok = get_tokenizer(folder).with_tokens(["zqx"])
    for _ in range(2):
        tok.save(folder)
    reference = auto(folder)
    assert type(reference) is type(saved(name)[1])
    assert get_tokenizer(folder).fingerprint == tok.fingerprint
    for text in (*ORDINARY[:3], "a zqx cat"):
        assert tok.encode(text) == expected_ids(name, reference, text)


@pytest.mark.parametrize("name", REFUSED)
def test_a_class_that_needs_more_is_refused_by_name(name, tmp_path):
    folder = folders.write(tmp_path / "model", name, folders.word_pieces(), {})
    with pytest.raises(DeclinedError, match=f"{name}Tokenizer needs .*{REFUSED[name]}"):
        get_tokenizer(folder)


def test_every_class_of_transformers_is_in_one_group():
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

    theirs = {it.removesuffix("Fast") for it in TOKENIZER_MAPPING_NAMES.values() if it}
    ours = [*GENERIC, *(f"{name}Tokenizer" for name in (*RIGHT, *REFUSED))]
    assert len(ours) == len(set(ours))
    assert theirs - set(ours) == set()


def test_the_docs_list_every_class():
    words = set(re.findall(r"\w+", (ROOT / "docs/families.md").read_text("utf-8")))
    assert {*RIGHT, *GENERIC, *REFUSED} - words == set()
