"""The other names of the families, and the signs by which a folder without one shows its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

# Classes that add nothing to their files.
GENERIC_CLASSES = (
    "BloomTokenizer",
    "BloomTokenizerFast",
    "PreTrainedTokenizer",
    "PreTrainedTokenizerFast",
    "PythonBackend",
    "TokenizersBackend",
)

# The classes and model types that go by each family, spelt as its key is.
RELATIVES = {
    "albert": "yoso",
    "bert": """align bark berttokenizerlegacy blip bros chineseclip convbert
        electra ernie flava git groundingdino layoutlm lxmert
        megatronbert mmgroundingdino mobilebert nezha nomicbert qdqbert realm retribert
        squeezebert tvp vilt visualbert""",
    "clip": "aimv2 clipseg groupvit omdetturbo oneformer owlv2 owlvit sam3 sam3video xclip",
    "cohere": "ayavision cohere2",
    "dpr": "dprcontextencoder dprquestionencoder",
    "esmc": "esmfold2",
    "gemma": """diffusiongemma gemma2 gemma3 gemma3n gemma3ntext gemma3text recurrentgemma
        shieldgemma2 t5gemma zaya""",
    "gpt2": """blip2 dbrx emu3 gptbigcode gptj gptneo hyperclovaxvisionv2 instructblip
        instructblipvideo jais2 opt phi starcoder2""",
    "gptneox": "falconmamba mamba mamba2 mpt olmo olmoe rwkv xlstm",
    "lasr": "lasrctc lasrencoder",
    "llama": "idefics idefics2 mistral mistralcommonbackend mixtral",
    "nllb": "nllbmoe",
    "nougat": "ppformulanet",
    "parakeet": """granitespeech5ctc nemotron35asr nemotronasrstreaming omniasrctc parakeetctc
        parakeetrnnt parakeettdt""",
    "qwen2": """audioflamingo3 colqwen2 cosmos3omni dots3note funasrnano hunyuanvl internvl
        lightonocr llavaonevision15 mosstranscribediarize ovis2 qianfanocr qwen25omni qwen25vl
        qwen2audio qwen2moe qwen2vl qwen3 qwen3asr qwen3moe qwen3next qwen3omnimoe qwen3vl
        qwen3vlmoe vibevoice""",
    "qwen35": "qwen35moe qwen35moetext qwen35text qwen4 qwen4exp qwen4moe qwen4moetext qwen4text",
    "roberta": """bart bridgetower clap data2vectext florence2 ibert led lilt longformer mega mra
        mvp robertaprelayernorm""",
    "seamlessm4t": "seamlessm4tv2",
    "speech2text": "speechtotext",
    "t5": "mt5 musicgen musicgenmelody switchtransformers",
    "wav2vec2ctc": """data2vecaudio hubert unispeech unispeechsat wav2vec2 wav2vec2bert
        wav2vec2conformer""",
    "wav2vec2phonemectc": "wav2vec2phoneme",
    "xlmroberta": "gte jinaembeddingsv3 metaclip2 trocr xmod",
}

# Those of the relatives that are, or have been, classes of transformers.
RELATED_CLASSES = frozenset(
    """bart berttokenizerlegacy convbert dprcontextencoder dprquestionencoder electra
    layoutlm led longformer lxmert mistralcommonbackend mobilebert mt5 mvp realm retribert
    squeezebert wav2vec2""".split()  # noqa: SIM905
)

# The families of the extra `small`, so that an error can name it.
IN_EXTRA_SMALL = (
    *("bertweet", "blenderbotsmall", "byt5", "canine", "ctrl", "dia", "esm", "esmc"),
    *("gptneoxjapanese", "mgpstr", "myt5", "perceiver", "phobert", "vits", "wav2vec2ctc"),
)

# These go through mistral_common where a tekken.json is their only vocabulary.
TEKKEN = (
    *("MistralCommonBackend", "ministral", "ministral3", "mistral", "mistral3", "mistral_large4"),
    *("mixtral", "pixtral", "voxtral", "voxtral_realtime"),
)
TEKKEN_FAMILY = "mistralcommon"

# Published folders of these model types name a class that lacks a step of theirs.
MISNAMED = {"gemma": "siglip2"}


class Sign(NamedTuple):
    """A file, with config keys or lines of that file, that only one family has.

    A key's value is the token that it must name, or None for any value.
    """

    family: str
    file: str
    keys: Mapping[str, Any] = {}
    lines: tuple[str, ...] = ()


# The first that fits is taken.
SIGNS = (
    Sign("bertjapanese", "vocab.txt", {"word_tokenizer_type": None}),
    Sign("mpnet", "vocab.txt", {"do_lower_case": None, "cls_token": "<s>"}, ("<s>", "</s>")),
    Sign("bert", "vocab.txt", {"do_lower_case": None}, ("[CLS]", "[SEP]")),
    Sign("marian", "source.spm"),
    Sign("m2m100", "vocab.json", {"language_codes": "m2m100"}),
    Sign("wav2vec2ctc", "vocab.json", {"word_delimiter_token": "|"}),
    Sign("roberta", "merges.txt", {"cls_token": "<s>", "sep_token": "</s>"}),
    Sign("t5", "spiece.model", {"extra_ids": None}),
)
