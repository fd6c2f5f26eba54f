"""What the reader of a comment needs to know of the code around it."""

from __future__ import annotations

import ast
import re
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

_PLACEHOLDER = re.compile(r"%[-+ #\d.]*[a-z]|\{[^{}]*\}")


@dataclass(frozen=True)
class Site:
    #: The simple statement that the comment stands beside or below.
    node: ast.stmt | None = None
    #: The comment has a line of its own, so it may be code that was switched off.
    alone: bool = False
    in_function: bool = False
    #: The names that its block mentions.
    variables: Set[str] = frozenset()
    #: Those that its function binds, or else its block mentions. And those that count a loop.
    local_names: Set[str] = frozenset()
    counters: Set[str] = frozenset()
    #: Other comments of the block give shapes in square brackets, so `[12]` is no citation.
    square_shapes: bool = False

    @cached_property
    def value(self) -> ast.expr | None:
        """What the statement shows, assigns or returns."""
        simple = ast.Expr | ast.Return | ast.Assign | ast.AugAssign | ast.AnnAssign
        return self.node.value if isinstance(self.node, simple) else None

    @cached_property
    def kind(self) -> Literal["print", "expression", "assignment", "other"]:
        match self.node:
            case ast.Expr(ast.Call(ast.Name("print"))):
                return "print"
            case ast.Expr():
                return "expression"
        return "assignment" if self.value else "other"

    @property
    def shows(self) -> bool:
        return isinstance(self.node, ast.Expr)

    @cached_property
    def source(self) -> str:
        return ast.unparse(self.node) if self.node else ""

    @cached_property
    def arguments(self) -> list[ast.expr]:
        """Of a `print`."""
        return self.value.args if isinstance(self.value, ast.Call) and self.kind == "print" else []

    @cached_property
    def last_step(self) -> str:
        """The name of what gives its value: `len` for `print(len(x))`, `shape` for `x.shape[0]`."""
        node = self.arguments[-1] if self.arguments else self.value
        while True:
            match node:
                case ast.Name(name) | ast.Attribute(attr=name):
                    return name
                case ast.Call(ast.Name("sum"), [ast.GeneratorExp(node) | ast.ListComp(node)]):
                    continue
                case ast.Call(node) | ast.Subscript(node):
                    continue
            return ""

    @cached_property
    def operands(self) -> Set[str]:
        """The variables that it passes or computes with."""
        nodes = list(ast.walk(self.value)) if self.value and self.kind != "print" else []
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
        return {n.id for n in nodes if isinstance(n, ast.Name) and n not in called | owners}

    @cached_property
    def changed(self) -> Set[str]:
        """What it assigns to, prints or calls a method of. A constant may offer other choices."""
        match self.node:
            case ast.Assign(value=ast.Constant() | ast.Tuple() | ast.List() | ast.UnaryOp()):
                nodes = []
            case ast.Assign(targets):
                nodes = [node for target in targets for node in ast.walk(target)]
            case ast.AugAssign(node) | ast.Expr(ast.Call(ast.Attribute(node))):
                nodes = [node]
            case _:
                nodes = list(self.arguments)
        return {node.id for node in nodes if isinstance(node, ast.Name)}

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The fixed texts that a `print` shows."""
        texts: list[object] = []
        for argument in self.arguments:
            match argument:
                case ast.JoinedStr(parts):
                    texts += (part.value for part in parts if isinstance(part, ast.Constant))
                case (
                    ast.Constant(text)
                    | ast.BinOp(ast.Constant(text))
                    | ast.Call(ast.Attribute(ast.Constant(text), "format"))
                ):
                    texts.append(text)
        pieces = (_PLACEHOLDER.split(text) for text in texts if isinstance(text, str))
        return tuple(piece for each in pieces for piece in each if re.search(r"[^\W\d]", piece))
