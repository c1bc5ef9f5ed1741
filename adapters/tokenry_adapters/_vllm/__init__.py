"""`vllm serve MODEL --tokenizer-mode tokenry`.

vLLM calls `register` in each of its processes, whichever mode is in use, so this module imports
nothing more of Tokenry.
"""

MODE = "tokenry"


def register() -> None:
    """Name the mode's tokenizer, and its renderer, which turns a request's chat into ids."""
    from vllm.tokenizers import TokenizerRegistry

    TokenizerRegistry.register(MODE, f"{__name__}.tokenizer", "VllmTokenizer")

    from vllm.renderers.registry import RENDERER_REGISTRY

    RENDERER_REGISTRY.register(MODE, f"{__name__}.renderer", "GuardedRenderer")
