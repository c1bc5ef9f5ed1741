"""Rewriting a template's syntax tree, so that all that makes or repeats text goes through us.

Jinja's sandbox has hooks for calls and some operators. Literals, loops, `+` and `~` are turned
into filters here, under names that are no identifiers.
"""

from __future__ import annotations

from typing import Any

from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from tokenry.errors import ChatError
from tokenry_chat._jinja.traced import OWN, OwnNumber, from_origin


def _through(name: str | None, node: nodes.Expr | None, line: int) -> nodes.Filter:
    return nodes.Filter(node, f"<{name}>", [], [], None, None, lineno=line)


class Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and renders as its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.FilterBlock(body, _through("generated", None, line), lineno=line)


class Rewriter(NodeTransformer):
    """Rewrites one template, and collects its `literals`, which the filter `<literal>` indexes."""

    def __init__(self) -> None:
        self.literals: list[str | int] = []

    def _literal(self, value: str | int, line: int) -> nodes.Expr:
        self.literals.append(
            from_origin(value, OWN) if isinstance(value, str) else OwnNumber(value)
        )
        return _through("literal", nodes.Const(len(self.literals) - 1), line)

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Expr:
        return self._literal(node.data, node.lineno)

    def visit_Const(self, node: nodes.Const) -> nodes.Expr:
        return self._literal(node.value, node.lineno) if type(node.value) in (str, int) else node

    def _all_through(self, name: str, operands: list[nodes.Expr], line: int) -> nodes.Expr:
        return _through(name, nodes.Tuple(list(map(self.visit, operands)), "load"), line)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Expr:
        return self._all_through("join", node.nodes, node.lineno)

    def visit_Add(self, node: nodes.Add) -> nodes.Expr:
        first: nodes.Expr = node
        later = []
        while isinstance(first, nodes.Add):
            later.append(first.right)
            first = first.left
        return self._all_through("add", [first, *reversed(later)], node.lineno)

    def visit_For(self, node: nodes.For) -> nodes.For:
        self.generic_visit(node)
        node.iter = _through("steps", node.iter, node.lineno)  # type: ignore[arg-type]
        return node

    def _checked(self, node: Any) -> nodes.Expr:
        return _through("checked", self.generic_visit(node), node.lineno)  # type: ignore[arg-type]

    visit_List = visit_Dict = _checked

    def visit_Tuple(self, node: nodes.Tuple) -> nodes.Node:
        return self._checked(node) if node.ctx == "load" else node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        if isinstance(node.arg, nodes.Slice):
            return self._checked(node)
        return self.generic_visit(node)

    def _step(self, node: Any) -> nodes.Expr:
        return _through("step", self.generic_visit(node), node.lineno)  # type: ignore[arg-type]

    visit_Compare = visit_Test = _step

    def visit_ScopedEvalContextModifier(self, node: nodes.ScopedEvalContextModifier) -> nodes.Node:
        # Jinja would escape the output after we have seen it, and its origins would be lost.
        if any(option.value != nodes.Const(False) for option in node.options):
            raise ChatError("The chat template turns on autoescape, which is for HTML. Remove it.")
        return self.generic_visit(node)
