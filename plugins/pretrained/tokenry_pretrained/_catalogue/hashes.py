"""The files behind Tokenry's own names, pinned by hash."""

from typing import NamedTuple

from tokenry.plugin import SourceFile

OPENAI_URL = "https://openaipublic.blob.core.windows.net/encodings"
GPT2_REPO = "openai-community/gpt2"
GPT2_COMMIT = "607a30d783dfa663caf39e06633721c8d4cfcd7e"
GPT2_PATH = f"{GPT2_REPO}/resolve/{GPT2_COMMIT}/tokenizer.json"
GPT2_SHA256 = "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6"
# tiktoken keeps GPT-2 as two other files, which hold the same vocabulary and merges.
GPT2_TIKTOKEN_URL = "https://openaipublic.blob.core.windows.net/gpt-2/encodings/main"
GPT2_OPENING = (
    '{"version":"1.0","truncation":null,"padding":null,"added_tokens":[{"id":50256,"special":true,'
    '"content":"<|endoftext|>","single_word":false,"lstrip":false,"rstrip":false,'
    '"normalized":true}],"normalizer":null,"pre_tokenizer":{"type":"ByteLevel",'
    '"add_prefix_space":false,"trim_offsets":true},"post_processor":{"type":"ByteLevel",'
    '"add_prefix_space":true,"trim_offsets":false},"decoder":{"type":"ByteLevel",'
    '"add_prefix_space":true,"trim_offsets":true},"model":{"dropout":null,"unk_token":null,'
    '"continuing_subword_prefix":"","end_of_word_suffix":"","fuse_unk":false,'
)
GPT2_CONFIG = b'{"tokenizer_class": "GPT2Tokenizer", "model_max_length": 1024}'

RANK_FILES = {
    "r50k_base": "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    "p50k_base": "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}


class Variant(NamedTuple):
    """An encoding that is another one's rank file with other special tokens."""

    ranks: str
    named: dict[str, int]
    reserved: range = range(0)

    def special_tokens(self) -> dict[str, int]:
        """Return all of its special tokens."""
        # <|endofprompt|> keeps its reserved spelling beside its name, as in tiktoken.
        taken = set(self.named.values()) - {200018}
        return {f"<|{name}|>": token_id for name, token_id in self.named.items()} | {
            f"<|reserved_{token_id}|>": token_id
            for token_id in self.reserved
            if token_id not in taken
        }


VARIANTS = {
    "p50k_edit": Variant(
        "p50k_base",
        {"endoftext": 50256, "fim_prefix": 50281, "fim_middle": 50282, "fim_suffix": 50283},
    ),
    "o200k_harmony": Variant(
        "o200k_base",
        {
            "startoftext": 199998,
            "endoftext": 199999,
            "return": 200002,
            "constrain": 200003,
            "channel": 200005,
            "start": 200006,
            "end": 200007,
            "message": 200008,
            "call": 200012,
            "endofprompt": 200018,
        },
        range(200000, 201088),
    ),
}


def encoding_of(file: SourceFile) -> str | None:
    """Return the name of OpenAI's encoding that a file holds, such as `"r50k_base"`, or None."""
    by_hash = {pin: encoding for encoding, pin in RANK_FILES.items()}
    return by_hash.get(file.sha256) or by_hash.get(file.with_plain_lines().sha256)


def check_pin(file: SourceFile, encoding: str | None) -> None:
    """Refuse a rank file that goes by a name of the catalogue and holds something else."""
    expected = "r50k_base" if encoding == "gpt2" else encoding
    if expected in RANK_FILES and file.format == "ranks" and encoding_of(file) != expected:
        raise file.invalid(f"its sha256 is not that of {encoding}: it is truncated or another")
