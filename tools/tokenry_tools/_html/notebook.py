"""What a notebook shows for a tokenizer, an encoding and an annotated chat."""

from tokenry import AnnotatedChat, Encoding, Tokenizer
from tokenry.plugin import ROLES
from tokenry_tools._html.spans import Span, Token, chat_spans, spans_of_bytes
from tokenry_tools._html.tokens import draw, safe, style
from tokenry_tools._wording import counted

# More would make the notebook's file large, and the browser slow.
_MOST_TOKENS = 2000
# Without the last two, Jupyter would typeset a text that has dollar signs as a formula.
_CLASSES = "tokenry tex2jax_ignore mathjax_ignore"


def render(value: object) -> str | None:
    """Return a value's HTML, or None if a notebook should show its `repr`."""
    if isinstance(value, Tokenizer):
        body = _summary(value)
    elif isinstance(value, Encoding):
        body = _encoding(value)
    elif isinstance(value, AnnotatedChat):
        body = _chat(value)
    else:
        return None
    return f'<div class="{_CLASSES}"><style>{style()}</style>{body}</div>'


def _summary(tokenizer: Tokenizer) -> str:
    facts = {
        "backend": tokenizer.backend,
        "ids": f"{tokenizer.vocab_size:,}",
        "special tokens": f"{len(tokenizer.special_tokens):,}",
    }
    for role in ROLES:
        id = getattr(tokenizer, role.replace("_token", "_id"), None)
        if id is not None:
            facts[role] = f"{tokenizer.id_to_token(id)} ({id})"
    if tokenizer.model_max_length is not None:
        facts["model_max_length"] = f"{tokenizer.model_max_length:,}"
    facts["chats"] = "yes" if tokenizer.supports("chat") else "no"
    rows = "".join(f"<tr><th>{key}</th><td>{safe(fact)}</td></tr>" for key, fact in facts.items())
    return f"<p>Tokenizer <strong>{safe(tokenizer.name)}</strong></p><table>{rows}</table>"


def _encoding(encoding: Encoding) -> str:
    tokens = []
    for id, name in zip(encoding.ids[:_MOST_TOKENS], encoding.tokens, strict=False):
        # A pickled copy knows only its tokens' names, and padding may have an id with no token.
        data = encoding.spell(id) if encoding.spell and name else name.encode()
        tokens.append(Token(id, name or str(id), data))
    return _tokens(spans_of_bytes(tokens), len(encoding), "")


def _chat(chat: AnnotatedChat) -> str:
    shown = AnnotatedChat(chat.ids[:_MOST_TOKENS], chat.assistant_mask[:_MOST_TOKENS])
    if (tokenizer := getattr(chat, "tokenizer", None)) is not None:
        spans = chat_spans(tokenizer, shown)
    else:  # A pickled copy knows only its ids.
        masked = zip(shown.ids, shown.assistant_mask, strict=True)
        spans = [Span(f"{id} ", [Token(id, "", b"", mask=mask)]) for id, mask in masked]
    remark = f", of which a model learns the {sum(chat.assistant_mask):,} in colour"
    return _tokens(spans, len(chat.ids), remark)


def _tokens(spans: list[Span], count: int, remark: str) -> str:
    cut = f" The first {_MOST_TOKENS:,} are shown." if count > _MOST_TOKENS else ""
    return f"<p>{counted(count, 'token')}{remark}.{cut}</p>{draw(spans)}"
