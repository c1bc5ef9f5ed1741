"""Rewriting a template's syntax tree, so that all that makes or repeats text is counted.

Jinja's sandbox has hooks for calls and some operators. Loops, `+`, `~` and literals are turned
into filters here, under names that are no identifiers, so that no template can call them.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from tokenry import ChatError

DICT_ATTRIBUTES = frozenset(dir(dict))
_CHANGING_METHODS = {"append", "extend", "insert", "pop", "remove", "update", "setdefault"}
_PUNCTUATION = re.compile(r"[^\w\s]|[A-Z]")


class Literal(NamedTuple):
    """A text in a template that could hold a token. A rendering may put another in its place.

    Its `use` is "text", "test" (it is compared with something), "argument" (of a filter or a
    method), or "generation" (an empty text at either end of a `{% generation %}` block).
    """

    text: str
    use: str


def _through(name: str, node: Any, line: int) -> nodes.Filter:
    return nodes.Filter(node, f"<{name}>", [], [], None, None, lineno=line)


class Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and renders as its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        start, end = (nodes.Output([_through("generation", None, line)]) for _ in range(2))
        return nodes.Scope([start, *body, end], lineno=line)


class QuickLookups(CodeGenerator):
    """Compiles `message.role` to a plain look-up in a dict, since a call takes thrice as long."""

    def _look_up(self, subject: nodes.Expr, key: str, method: str, frame: Frame) -> None:
        name = self.temporary_identifier()
        self.write(f"({name}[{key!r}] if type({name} := ")
        self.visit(subject, frame)
        self.write(f") is dict and {key!r} in {name} else environment.{method}({name}, {key!r}))")

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        if node.attr in DICT_ATTRIBUTES:
            super().visit_Getattr(node, frame)
        else:
            self._look_up(node.node, node.attr, "getattr", frame)

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if isinstance(node.arg, nodes.Const) and isinstance(node.arg.value, str):
            self._look_up(node.node, node.arg.value, "getitem", frame)
        else:
            super().visit_Getitem(node, frame)


class Rewriter(NodeTransformer):
    """Rewrites one template, and collects its `literals`, which the filter `<literal>` indexes."""

    def __init__(self) -> None:
        self.literals: list[Literal] = []
        self._uses: dict[int, str] = {}

    def _literal(self, text: str, use: str, line: int) -> nodes.Expr:
        self.literals.append(Literal(text, use))
        return _through("literal", nodes.Const(len(self.literals) - 1), line)

    def _note_use(self, use: str, operands: list[Any]) -> None:
        for operand in operands:
            items = operand.items if isinstance(operand, (nodes.List, nodes.Tuple)) else [operand]
            self._uses |= dict.fromkeys(map(id, items), use)

    def _counted(self, name: str, node: Any) -> nodes.Expr:
        return _through(name, self.generic_visit(node), node.lineno)

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Expr:
        return self.visit_Const(nodes.Const(node.data, lineno=node.lineno))

    def visit_Const(self, node: nodes.Const) -> nodes.Expr:
        use = self._uses.pop(id(node), "text")
        if isinstance(node.value, str) and _PUNCTUATION.search(node.value):
            return self._literal(node.value, use, node.lineno)
        return node

    def visit_Output(self, node: nodes.Output) -> nodes.Output:
        is_text = (nodes.TemplateData, nodes.Const, nodes.Concat)
        node.nodes = [
            self.visit(child)
            if isinstance(child, is_text)
            else _through("print", self.visit(child), node.lineno)
            for child in node.nodes
        ]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Expr:
        return self._counted("join", nodes.Tuple(node.nodes, "load", lineno=node.lineno))

    def visit_Add(self, node: nodes.Add) -> nodes.Node:
        if isinstance(node.right, nodes.Const) and isinstance(node.right.value, int):
            return self.generic_visit(node)
        terms: list[nodes.Expr] = [node]
        while isinstance(first := terms[0], nodes.Add):
            terms[:1] = first.left, first.right
        return self._counted("add", nodes.Tuple(terms, "load", lineno=node.lineno))

    def visit_For(self, node: nodes.For) -> nodes.For:
        outputs = sum(len(output.nodes) for output in node.find_all(nodes.Output))
        self.generic_visit(node)
        # A step for every few outputs keeps the list of a block's pieces within bounds.
        steps = _through("steps", nodes.Const(1 + outputs // 4), node.lineno)
        node.body.insert(0, nodes.ExprStmt(steps, lineno=node.lineno))
        node.test = node.test and _through("step", node.test, node.lineno)
        return node

    def visit_List(self, node: Any) -> nodes.Node:
        if getattr(node, "ctx", "load") != "load":
            return node  # type: ignore[no-any-return]
        if all(isinstance(item, nodes.Const) for item in node.items):
            return self.generic_visit(node)
        return self._counted("checked", node)

    visit_Dict = visit_Tuple = visit_List

    def visit_Name(self, node: nodes.Name) -> nodes.Expr:
        is_new_container = node.ctx == "load" and node.name in ("varargs", "kwargs")
        return self._counted("checked", node) if is_new_container else node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        if isinstance(node.arg, nodes.Slice):
            return self._counted("slice", node)
        return self.generic_visit(node)

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self._note_use("test", [node.expr, *(operand.expr for operand in node.ops)])
        last = node.ops[-1]
        if len(node.ops) == 1 and isinstance(last.expr, nodes.Const):
            return self.generic_visit(node)  # This takes no longer than the constant is.
        return self._counted("step", node)

    def visit_Call(self, node: Any) -> nodes.Node:
        if getattr(node, "name", "") == "<generation>":
            return self._literal("", "generation", node.lineno)
        method = getattr(node.node, "attr", None) if isinstance(node, nodes.Call) else "filter"
        if method:
            is_test = method in ("startswith", "endswith") or isinstance(node, nodes.Test)
            self._note_use("test" if is_test else "argument", node.args)
        self.generic_visit(node)
        node.dyn_args = node.dyn_args and _through("spread", node.dyn_args, node.lineno)
        if method in _CHANGING_METHODS:
            arguments = [nodes.Const(method), *node.args], node.kwargs
            spread = node.dyn_args, node.dyn_kwargs
            return nodes.Filter(node.node.node, "<change>", *arguments, *spread, lineno=node.lineno)
        return node  # type: ignore[no-any-return]

    visit_Filter = visit_Test = visit_Call

    def visit_ScopedEvalContextModifier(self, node: nodes.ScopedEvalContextModifier) -> nodes.Node:
        if any(option.value != nodes.Const(False) for option in node.options):
            raise ChatError("The chat template turns on autoescape, which is for HTML. Remove it.")
        return self.generic_visit(node)
