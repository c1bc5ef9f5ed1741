"""With no option given, text stays text, and a slip is an error."""

import pickle

import pytest
import sentencepiece
import tokenizers

import tiny
from support import hub_folder, model_folder, shared
from tokenry import InvalidFileError, TokenryWarning, UnknownIdError, from_files, get_tokenizer
from tokenry._backend.arguments import _cpu_quota
from tokenry._pickling import forget

CALLS = {
    "encode": lambda tok, text, **keywords: tok.encode(text, **keywords),
    "count": lambda tok, text, **keywords: tok.count(text, **keywords),
    "tokenize": lambda tok, text, **keywords: tok.tokenize(text, **keywords),
    "batch": lambda tok, text, **keywords: tok.encode_batch(["a", text], **keywords).tolist(),
    "counts": lambda tok, text, **keywords: list(tok.count_batch([text], **keywords)),
    "annotate": lambda tok, text, **keywords: tok.annotate(text, **keywords).ids,
    "windows": lambda tok, text, **keywords: tok.windows(text, max_length=99, **keywords)[0].ids,
    "call": lambda tok, text, **keywords: tok([text, "a"], padding=True, pad_id=5, **keywords),
    "truncate": lambda tok, text, **keywords: tok.truncate(text, 5, **keywords),
    "split": lambda tok, text, **keywords: tok.split(text, 5, **keywords),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("case", ["bpe-json", "hf-bytelevel", "unigram", "sp-llama"])
def test_no_call_lets_text_spell_a_control_token_and_the_first_warns(case, call, files):
    tok, text = tiny.load(files, case), "the</s></s></s></s>"
    with pytest.warns(TokenryWarning, match="'</s>', which stayed text") as caught:
        result = call(tok, text)
        assert call(tok, text) == result
    assert [warning.filename for warning in caught] == [__file__]
    assert result == call(tok, text, parse_special=False) != call(tok, text, parse_special=True)


def test_a_price_in_strikethrough_is_no_start_token():
    text, path = "Was <s>$5</s> now $3", shared("sentencepiece/mistral01.model")
    with pytest.warns(TokenryWarning):
        ids = get_tokenizer(shared("json/mistral01")).encode(text)
    assert ids == [1, *sentencepiece.SentencePieceProcessor(model_file=str(path)).encode(text)]


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("google-bert/bert-base-uncased", "It is [MASK]."),
        ("FacebookAI/roberta-base", "It is <mask>."),
        ("google-t5/t5-small", "It is <extra_id_0> and <extra_id_1>."),
    ],
)
def test_a_mask_and_a_blank_are_meant_to_be_typed(name, text, alone):
    path = hub_folder(name) / "tokenizer.json"
    tok = get_tokenizer(path if alone else path.parent)
    expected = tokenizers.Tokenizer.from_file(str(path)).encode(text).ids
    assert tok.encode(text) == from_files(tok.to_files()).encode(text) == expected


def test_the_callers_own_tokens_match_also_after_a_save_or_a_pickle(each):
    tok = each.with_tokens(["<mine>"], special=True).with_roles(pad_token="<fill>")
    pickled = pickle.dumps(tok)
    forget()
    for copy in (tok, from_files(tok.to_files()), pickle.loads(pickled)):
        assert copy.encode("<mine><fill>", add_special_tokens=False) == [
            each.vocab_size,
            tok.pad_id,
        ]


def test_a_token_from_an_option_is_the_callers_own(files):
    tok = tiny.load(files, "bpe-json", additional_special_tokens=["<mine>", "</s>"])
    assert tok.tokenize("<mine>") == ["<mine>"]
    with pytest.warns(TokenryWarning):
        assert "</s>" not in tok.tokenize("</s>")


def test_a_role_for_a_control_token_does_not_let_text_spell_it(files):
    tok = tiny.load(files, "bpe-json", pad_token="</s>").with_tokens(["<s>"], special=True)
    for copy in (tok, from_files(tok.to_files())):
        with pytest.warns(TokenryWarning):
            assert {"<s>", "</s>"}.isdisjoint(copy.tokenize("<s></s>"))


def test_a_config_that_pads_with_an_ordinary_sign_still_encodes_it(own_files):
    expected = tiny.load(own_files, "bpe-json").encode("hi!")
    tiny.edit_json(own_files / "roberta-json/tokenizer_config.json", pad_token="!")
    assert tiny.load(own_files, "bpe-json").encode("hi!") == expected


def test_only_a_caller_can_make_parsing_the_default(own_files):
    tiny.edit_json(own_files / "roberta-json/tokenizer_config.json", split_special_tokens=False)
    with pytest.warns(TokenryWarning):
        assert tiny.load(own_files, "bpe-json").tokenize("</s>") != ["</s>"]
    tok = tiny.load(own_files, "bpe-json", split_special_tokens=False)
    assert tok.tokenize("</s>") == from_files(tok.to_files()).tokenize("</s>") == ["</s>"]


@pytest.mark.parametrize(
    "name", ["json/qwen3", "json/mistral01", "google-bert/bert-base-uncased", "google-t5/t5-small"]
)
def test_the_default_runs_on_the_engine_itself(name):
    """Anything wrapped around it would cost speed."""
    codec = get_tokenizer(model_folder(name))._codec
    assert type(codec.engine_for(None)) is type(codec.engine_for(True))


@pytest.mark.parametrize(
    "call",
    [
        lambda tok: tok.decode([5], skip_special_tokens={"</s>"}),
        lambda tok: tok.decode([5], skip_special_tokens=[]),
        lambda tok: tok.decode_batch([[5]], skip_special_tokens="false"),
        lambda tok: tok.decode_bytes([5], skip_unknown=[-100]),
        lambda tok: tok.decode_stream(skip_special_tokens={"</s>"}),
        lambda tok: tok.encode("a", add_special_tokens={"</s>"}),
        lambda tok: tok.count("a", add_special_tokens="no"),
        lambda tok: tok("a", add_special_tokens=("</s>",)),
        lambda tok: tok("a", return_attention_mask="no"),
        lambda tok: tok.with_tokens(["a"], special=["a"]),
    ],
)
def test_a_collection_is_not_taken_for_a_flag(call):
    with pytest.raises(TypeError, match="True or False"):
        call(get_tokenizer("bytes"))


def test_token_bytes_advises_no_keyword_that_it_lacks():
    with pytest.raises(UnknownIdError, match="999") as caught:
        get_tokenizer("bytes").token_bytes(999)
    assert "skip_unknown" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('```json\n{"pad_token": "<pad>"}\n```\n', "Markdown code fence"),
        ('{"pad_token": "<pad>"}\nHope this helps!', "damaged"),
        ('Here it is:\n{"pad_token": "<pad>"}', "damaged"),
        ('{"pad_token": "<pad>",}', "damaged"),
        ('{"pad_token": "<pa', "truncated"),
        ('{"pad_token": "<pad>",\n', "truncated"),
    ],
)
def test_only_a_config_that_stops_short_is_called_truncated(content, cause, own_files):
    (own_files / "t5/tokenizer_config.json").write_text(content)
    with pytest.raises(InvalidFileError, match=cause):
        get_tokenizer(own_files / "t5")


@pytest.mark.parametrize(
    ("groups", "limits", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/pod/app", {"pod/cpu.max": "50000 100000\n", "pod/app/cpu.max": "max 100000\n"}, 1),
        ("3:cpu,cpuacct:/docker/1", {"cpu,cpuacct/cpu.cfs_quota_us": "400000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)  # fmt: skip
def test_threads_follow_a_containers_quota(groups, limits, cores, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in {**files, "proc/self/cgroup": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _cpu_quota(tmp_path) == cores
