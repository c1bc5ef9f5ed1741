"""Encoding a prompt in which only the template may spell a control token.

The template runs twice. The first rendering is the prompt. For the second, the *witness*, one
letter of each control token in the template's own text is replaced by a *mark*, a character that
the input does not have. The two line up, so a token in the prompt is the template's own exactly
where the witness shows the mark. Nothing that the template does to its input, such as joining,
stripping or lowercasing it, can put a mark there.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenry import AddedToken, ChatError
from tokenry.plugin import ROLES
from tokenry_chat._jinja.template import Template
from tokenry_chat._messages import SPEAKERS, Message, map_leaves

if TYPE_CHECKING:
    from tokenry import Tokenizer

Variables = dict[str, Any]
Offsets = list[tuple[int, int]]
# No filter escapes these or changes their case. After the ASCII signs come Chinese characters.
_ASCII_MARKS = "^`$@!;?#"
_OTHER_MARKS = range(0x4E00, 0xA000)
_DATA_FIELDS = ("tool_calls", "function_call", "tool_responses")


class Site(NamedTuple):
    """A token's place in the prompt."""

    start: int
    end: int
    token: str


class Encoded(NamedTuple):
    """A prompt's ids, their offsets if they were asked for, and the template's control tokens."""

    ids: list[int]
    offsets: Offsets
    sites: list[Site]


@lru_cache(maxsize=256)
def pattern_of(tokens: frozenset[str], flags: int = 0) -> re.Pattern[str]:
    """Return a pattern that finds any of these texts, the longest first."""
    longest_first = sorted(tokens, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)", flags)


def sites_of(tokens: frozenset[str], text: str) -> list[Site]:
    """Return where a text spells any of these tokens."""
    return [Site(*found.span(), found[0]) for found in pattern_of(tokens).finditer(text)]


def is_markup(token: str) -> bool:
    """Tell a token such as `<think>` from an added word, or a run of spaces or dashes."""
    return bool(re.search(r"[^\w\s]", token) and (re.search(r"\w", token) or len(set(token)) > 2))


class Guard:
    """Encodes one template's prompts with one tokenizer.

    `markers` open and close turns. `sample` is a prompt that shows the tokens which the template
    puts together from pieces.
    """

    def __init__(
        self, tokenizer: Tokenizer, template: Template, markers: Iterable[str], sample: str
    ) -> None:
        self._tokenizer, self._template = tokenizer, template
        self._added = {token.content: token for token in tokenizer.added_tokens}
        self._ids = {token.content: token_id for token, token_id in tokenizer.added_tokens.items()}
        listed = tokenizer.settings.metadata.get("chat_control_tokens") or ()
        control = {*tokenizer.special_tokens, *markers, *map(str, listed)}
        #: The tokens that no input may spell.
        self.control = frozenset(control & self._added.keys())
        self.control_ids = frozenset(self._ids[token] for token in self.control)
        own_text = "\0".join(literal.text for literal in template.literals).lower()
        #: The added tokens that the template writes.
        self.written = frozenset(
            token for token in self._added if token.lower() in own_text or token in sample
        )
        #: The template's other tokens, which only a call, a result or a document may not spell.
        self.markup = frozenset(filter(is_markup, self.written - self.control))
        self._marked_literals = lru_cache(maxsize=16)(self._mark_literals)

    def encode(
        self, variables: Variables, text: str, end: int, parse_special: Any, offsets: bool = False
    ) -> Encoded:
        """Encode `text[:end]`, where `text` is what the template makes of `variables`."""
        prompt = text[:end]
        # Nearly every prompt is harmless, and then its ids are the usual ones.
        ids, spans = self.encode_unguarded(prompt, offsets)
        if parse_special is True:
            return Encoded(ids, spans, sites_of(self.control, prompt) if offsets else [])
        allowed = self._allowed(parse_special)
        mark = _unused_mark(repr(variables) + self._template.source)
        own = self._own_sites(variables, text, mark, allowed)
        found = self.control_ids_in(ids)
        if found != [self._ids[site.token] for site in own]:
            own = sorted(own + self._assembled_sites(variables, text, mark, allowed, own))
        own = [site for site in own if site.end <= end]
        quoted = self._quoted_sites(variables, text, mark, allowed)
        if not quoted and found == [self._ids[site.token] for site in own]:
            return Encoded(ids, spans, own)
        markup = set(sites_of(self.written, prompt)) - quoted
        kept = own + [site for site in markup if site.token in self.markup]
        return Encoded(*self._encode_only(prompt, sorted(kept), allowed, offsets), own)

    def encode_unguarded(self, prompt: str, offsets: bool) -> tuple[list[int], Offsets]:
        """Encode a prompt with every token that it spells."""
        return _encode(self._tokenizer, prompt, True, offsets)

    def control_ids_in(self, ids: list[int]) -> list[int]:
        """Return those of the ids that are control tokens."""
        return list(filter(self.control_ids.__contains__, ids))

    def _allowed(self, parse_special: Any) -> frozenset[str]:
        if not parse_special:
            return frozenset()
        self._strict.encode("", parse_special=parse_special)  # This checks the tokens' names.
        return frozenset(parse_special)

    # Which tokens are the template's own.

    def _own_sites(
        self, variables: Variables, text: str, mark: str, allowed: frozenset[str]
    ) -> list[Site]:
        """Return the control tokens that stand whole in the template, or in a role's variable."""
        roles = {
            name: token
            for name, token in variables.items()
            if name in ROLES and isinstance(token, str) and token in self.control
        }
        marked = {
            name: _marked(token, mark) for name, token in roles.items() if token not in allowed
        }
        # A template may test its own output for a token, or a message. If it tests a message that
        # spells the token, the renderings agree only when the test is left as it is.
        for unmarked_use in (None, "test"):
            literals = self._marked_literals(mark, allowed, unmarked_use)
            if witness := self._witness(variables | marked, literals, text, mark):
                return [
                    site
                    for site in sites_of(self.written.union(roles.values()), text)
                    if site.token in self.control
                    and (site.token in allowed or mark in witness[site.start : site.end])
                    and not (self._added[site.token].single_word and _touches_word(text, site))
                ]
        if not text:
            return []
        raise ChatError(
            "The chat template acts on a control token that the input spells, or changes one of "
            "its own. Take the token out of the input, or allow it with parse_special=."
        )

    def _mark_literals(self, mark: str, allowed: frozenset[str], skip: str | None) -> list[str]:
        guarded = {token.lower() for token in self.written & self.control - allowed}

        def replacement(found: re.Match[str]) -> str:
            return _marked(found[0], mark) if found[0].lower() in guarded else found[0]

        tokens = pattern_of(self.written, re.IGNORECASE)
        return [
            text if use == skip else tokens.sub(replacement, text)
            for text, use in self._template.literals
        ]

    def _witness(
        self, variables: Variables, literals: list[str] | None, text: str, mark: str
    ) -> str | None:
        """Render again, and return the result if it differs from `text` only by marks."""
        try:
            witness = self._template.render(variables, literals)
        except ChatError:
            return None
        position = 0
        for piece in witness.split(mark):
            if not text.startswith(piece, position):
                return None
            position += len(piece) + 1
        return witness if len(witness) == len(text) else None

    def _assembled_sites(
        self, variables: Variables, text: str, mark: str, allowed: frozenset[str], own: list[Site]
    ) -> list[Site]:
        """Return the tokens that the template opens and closes itself, as in `<|{{ role }}|>`."""
        taken = {position for site in own for position in range(site.start, site.end)}
        spelt = [
            site
            for site in sites_of(self.control - allowed, text)
            if taken.isdisjoint(range(site.start, site.end)) and is_markup(site.token)
        ]
        if not spelt:
            return []
        mark_edges = _edge_marker([site.token for site in spelt], mark)
        literals = [
            mark_edges(own) if use == "text" else own for own, use in self._template.literals
        ]
        witness = self._witness(variables, literals, text, mark) or text
        assembled = [site for site in spelt if witness[site.start] == witness[site.end - 1] == mark]
        # The middle of such a token is the template's choice if other input gives the same token.
        blank = self._render_blank(variables, mark) if assembled else ""
        for site in assembled:
            if site.token not in blank:
                raise ChatError(
                    f"The chat template makes the control token {site.token!r} out of a role, a "
                    "message or a variable. Change that, or allow the token with parse_special=."
                )
        return assembled

    def _render_blank(self, variables: Variables, mark: str) -> str:
        """Render a witness in which the input keeps only words that the template knows."""
        known = self._template.words | {*SPEAKERS, "tool", "role", "content"}

        def blank(leaf: Any) -> Any:
            if isinstance(leaf, str):
                return leaf if leaf in known else "x" * len(leaf)
            return leaf + 1 if type(leaf) is int else leaf

        blanked = {name: map_leaves(value, blank, keys=True) for name, value in variables.items()}
        try:
            return self._template.render(blanked, self._marked_literals(mark, frozenset(), None))
        except ChatError:
            return ""

    def _quoted_sites(
        self, variables: Variables, text: str, mark: str, allowed: frozenset[str]
    ) -> set[Site]:
        """Return the tokens such as `</tool_call>` that come from a call, a result or a document.

        Here the witness is the other way round: the marks go into those.
        """
        messages, documents = variables["messages"], variables["documents"]
        quotes = list(map(_quoted_fields, messages))
        tokens = self.markup - allowed
        if not tokens or not (any(quotes) or documents):
            return set()
        mark_edges = _edge_marker(tokens, mark)
        marked_documents, *marked_quotes = map_leaves([documents, *quotes], mark_edges, keys=True)
        if (marked_documents, marked_quotes) == (documents, quotes):
            return set()
        marked = [message | quote for message, quote in zip(messages, marked_quotes, strict=True)]
        changes = {"messages": marked, "documents": marked_documents}
        if witness := self._witness(variables | changes, None, text, mark):
            return {
                site for site in sites_of(tokens, text) if mark in witness[site.start : site.end]
            }
        if spelt := pattern_of(tokens).search(repr([quotes, documents])):
            raise ChatError(
                f"The chat template acts on {spelt[0]!r} in a tool's call or result, or a "
                "document. Take the token out, or allow it with parse_special=."
            )
        return set()

    # Encoding a prompt that spells more tokens than it may.

    @cached_property
    def _stand_ins(self) -> dict[AddedToken, str]:
        """A spelling that nobody can guess, for each way in which a token takes whitespace."""
        kinds = {_kind(self._added[token]) for token in self.control | self.markup}
        return {kind: f"<{os.urandom(16).hex()}>" for kind in kinds}

    @cached_property
    def _strict(self) -> Tokenizer:
        """The tokenizer with the stand-ins, on which every guarded token is special."""
        guarded = self._tokenizer.with_tokens(sorted(self.control | self.markup), special=True)
        return guarded.with_tokens(
            [kind._replace(content=spelling) for kind, spelling in self._stand_ins.items()]
        )

    def _encode_only(
        self, prompt: str, sites: list[Site], allowed: frozenset[str], offsets: bool
    ) -> tuple[list[int], Offsets]:
        """Encode with tokens at `sites` alone, by putting stand-ins there and parsing only those.

        Encoding the text between the sites piece by piece would change the ids at its ends.
        """
        stand_ins = [self._stand_ins[_kind(self._added[site.token])] for site in sites]
        pieces, done = [], 0
        for site, stand_in in zip(sites, stand_ins, strict=True):
            pieces += [prompt[done : site.start], stand_in]
            done = site.end
        parsed = {*self._stand_ins.values(), *allowed}
        ids, spans = _encode(self._strict, "".join([*pieces, prompt[done:]]), parsed, offsets)
        stand_in_ids = {self._strict.token_to_id(text) for text in self._stand_ins.values()}
        places = [place for place, token_id in enumerate(ids) if token_id in stand_in_ids]
        if len(places) != len(sites):
            raise ChatError("The tokenizer's normalizer hides a token of the chat template.")
        ids, spans, shift = list(ids), list(spans), 0
        for number, (place, site) in enumerate(zip(places, sites, strict=True)):
            ids[place] = self._ids[site.token]
            if offsets:
                spans[place] = site.start, site.end
                shift += len(stand_ins[number]) - len(site.token)
                until = places[number + 1] if number + 1 < len(places) else len(ids)
                after = slice(place + 1, until)
                spans[after] = [(start - shift, end - shift) for start, end in spans[after]]
        return ids, spans


def _encode(
    tokenizer: Tokenizer, text: str, parse_special: Any, offsets: bool
) -> tuple[list[int], Offsets]:
    # The chat template writes the start token, so the post-processor must not add another.
    if not offsets:
        return tokenizer.encode(text, add_special_tokens=False, parse_special=parse_special), []
    encoding = tokenizer.annotate(text, add_special_tokens=False, parse_special=parse_special)
    return encoding.ids, encoding.offsets


def _quoted_fields(message: Message) -> Message:
    """Return the fields of a message that are data, and not a speaker's own words."""
    if message["role"] not in SPEAKERS:
        return message
    return {key: message[key] for key in _DATA_FIELDS if key in message}


def _unused_mark(text: str) -> str:
    for mark in _ASCII_MARKS:
        if mark not in text:
            return mark
    used = set(text)
    for mark in map(chr, chain(_OTHER_MARKS, range(0x20000, 0x2A6D0))):
        if mark not in used:
            return mark
    raise ChatError("The chat holds every Chinese character, so it cannot be guarded. Split it.")


def _marked(token: str, mark: str) -> str:
    """Put the mark in place of a letter, since filters such as `escape` change the signs."""
    marked, count = re.subn("[0-9A-Za-z]", mark, token, count=1)
    return marked if count else mark + token[1:]


def _edge_marker(tokens: Collection[str], mark: str) -> Callable[[Any], Any]:
    """Return a function that marks the signs with which these tokens begin and end."""
    edges = {edge for token in tokens for edge in (token[0], token[-1]) if not edge.isalnum()}
    pattern = pattern_of(frozenset(edges))
    return lambda leaf: pattern.sub(mark, leaf) if isinstance(leaf, str) else leaf


def _kind(token: AddedToken) -> AddedToken:
    return token._replace(content="", single_word=False, special=True)


def _touches_word(text: str, site: Site) -> bool:
    neighbours = text[max(site.start - 1, 0) : site.start] + text[site.end : site.end + 1]
    return re.search(r"\w", neighbours) is not None
