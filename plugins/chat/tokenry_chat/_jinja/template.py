"""A compiled chat template, and what its source tells without running it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any

from jinja2 import nodes

from tokenry import ChatError
from tokenry_chat._jinja.sandbox.environment import Sandbox, current_budget, current_literals
from tokenry_chat._jinja.sandbox.limits import Budget, runaway
from tokenry_chat._jinja.sandbox.rewrite import Rewriter

_MOST_WORDS = 50_000


class Template:
    """A compiled chat template. Get one from `compiled`."""

    def __init__(self, source: str) -> None:
        sandbox, rewriter = Sandbox(), Rewriter()
        if next(islice(sandbox.lex(source), _MOST_WORDS, None), None):
            raise runaway(f"has more than {_MOST_WORDS:,} names, signs and spaces")
        tree = sandbox.parse(source)
        self.source = source
        #: The variables that the template reads.
        self.names = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "load"}
        targets = nodes.Tuple([loop.target for loop in tree.find_all(nodes.For)], "store")
        #: Those that its loops set, such as `tool`.
        self.loop_names = {name.name for name in targets.find_all(nodes.Name)}
        #: The keys, roles and other single words that it spells out.
        self.words = {lookup.attr for lookup in tree.find_all(nodes.Getattr)}
        constants = {str(constant.value) for constant in tree.find_all(nodes.Const)}
        self.words |= set(filter(str.isidentifier, constants))
        self._compiled = sandbox.from_string(rewriter.visit(tree).set_environment(sandbox))
        # Jinja copies these for each rendering, and its own `ChainMap` is slow to copy.
        self._compiled.globals = dict(sandbox.globals)
        self.literals = rewriter.literals
        self._own_texts = [literal.text for literal in self.literals]

    def render(self, variables: dict[str, Any], literals: Sequence[str] | None = None) -> str:
        """Run the template, perhaps with other texts in place of its `literals`."""
        budget_before = current_budget.set(Budget(variables))
        literals_before = current_literals.set(literals or self._own_texts)
        try:
            return self._compiled.render(variables)
        except Exception:
            with _explained():
                raise
        finally:
            current_literals.reset(literals_before)
            current_budget.reset(budget_before)


@lru_cache(maxsize=16)
def compiled(source: str) -> Template:
    """Compile a template."""
    with _explained():
        return Template(source)


@contextmanager
def _explained() -> Iterator[None]:
    """Turn whatever goes wrong in a template into a `ChatError`."""
    try:
        yield
    except ChatError:
        raise
    except RecursionError:
        raise ChatError("The chat template nests or calls itself too deeply. Check it.") from None
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise ChatError(
            f"The chat template failed ({cause:.500}). Check the messages' keys, and the template."
        ) from error
