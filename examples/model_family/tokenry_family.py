"""A family whose folders hold a SentencePiece model, and name the class `FerryTokenizer`."""

from tokenry.plugin import hookimpl
from tokenry_pretrained import Family, roles


@hookimpl
def tokenry_families() -> dict[str, Family]:
    ferry = Family(
        format="sentencepiece",
        roles=roles(bos="<s>", eos="</s>", unk="<unk>"),
        appended=("<|port|>",),  # the class numbers this after the file's own pieces
        single="bos <|port|> A eos",
        pair="bos <|port|> A eos B:1 eos:1",
    )
    return {"FerryTokenizer": ferry}
