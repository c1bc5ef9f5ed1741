"""How each family's class in transformers rebuilds a saved tokenizer: data only."""

_WORDS = "WhitespaceSplit Metaspace:always"
# The steps that each class builds. `_outline` in `saving/classes.py` spells them.
FAMILIES_BY_STEPS = {
    "": "esmc",
    "BertNormalizer BertPreTokenizer": """bert distilbert dpr dprreader funnel herbert layoutlmv2
        mpnet openaigpt splinter""",
    "ByteLevel": "blenderbot codegen deberta gpt2 layoutlmv3 luke markuplm roberta whisper",
    "NFC ByteLevel": "gptneox",
    "NFC Digits ByteLevel": "cohere",
    "NFC Split ByteLevel:whole": "qwen2 qwen35",
    "NFC Replace Lowercase Split ByteLevel": "clip",
    "NFKC Split Digits Split ByteLevel": "nougat",
    "NFKC Split Digits Split Split ByteLevel": "nougat",
    _WORDS: "camembert lasr t5 tipsv2 videoprism xlmroberta",
    f"Replace Replace {_WORDS}": "albert xlnet",
    f"Strip Replace {_WORDS}": "mbart udop",
    "Metaspace:always": "nllb reformer",
    "Replace Metaspace:always": "nllb pegasus reformer xglm",
    "Replace Replace Metaspace:always": "bigbird mluke pegasus",
    "Replace Replace Replace Metaspace:always": "rembert",
    "Replace NFC Strip Metaspace:always": "barthez debertav2",
    "Strip Replace Metaspace:always": "barthez debertav2 layoutxlm mbart50",
    "Replace Strip Replace Replace Replace Metaspace:first": "seamlessm4t",
    "Replace NFKC Strip Replace Replace Replace Metaspace:first": "seamlessm4t",
    "Metaspace:first": "codellama llama",
    "Replace": "ergo",
    "Replace Split": "gemma siglip2",
}
DROPS_CHARACTER_MAP = ("bigbird", "codellama", "ergo", "gemma", "llama", "mluke", "siglip2")
RUNS_THE_FILE = ("fnet", "parakeet")
# These read no tokenizer.json, and know of added tokens only through the config.
READS_THE_LIST = ("prophetnet", "rocbert", "tapas")
# transformers gives these other ids than the model's when it has only the SentencePiece model.
MISCONVERTED = ("barthez", "fnet", "mluke", "pegasus", "rembert")
# With only that model, these treat the space beside an added token in another way than we do.
SPACES_DIFFER = "bigbird debertav2 layoutxlm mbart50 nllb reformer seamlessm4t siglip"
# With this key set, these build other steps than those above.
OTHER_STEPS_IF = {"llama": "legacy"}
ALWAYS_LOWERCASE = ("dpr", "dprreader")
