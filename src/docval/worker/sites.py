"""Reads the place where code raised or returned: the expression, and the condition around it."""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import linecache
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType

from docval.sources.code.lexer import parse
from docval.worker.inputs import watch

UNKNOWN = object()


class Site:
    """The instruction at which a frame stopped."""

    def __init__(self, frame: FrameType, offset: int, script: ast.Module | None = None) -> None:
        """`script` is the example's syntax tree, where the frame is the example's own."""
        self.frame = frame
        code = frame.f_code
        positions = itertools.islice(code.co_positions(), max(offset, 0) // 2, None)
        line, self._end_line, _, self._end_column = next(positions, (None,) * 4)
        self.line = line or code.co_firstlineno
        with watch.paused():  # The cache knows that this code ran, and needs none of the rest.
            tree = script or _tree("".join(linecache.getlines(code.co_filename, frame.f_globals)))
        self._tree = tree
        #: The statements that hold the instruction, from the outermost.
        self._path = list(_holding(tree, self.line)) if tree else []
        self.statement = self._path[-1] if self._path else None

    @property
    def is_raise(self) -> bool:
        return isinstance(self.statement, ast.Raise | ast.Assert)

    @functools.cached_property
    def branch(self) -> ast.If | ast.Try | ast.Assert | None:
        """The `if`, `except` or `assert` that led straight to the statement."""
        match self._path[-3:]:
            case [*_, ast.Assert() as branch] | [*_, ast.If() as branch, _]:
                return branch
            case [ast.Try() as branch, ast.ExceptHandler(), _]:
                return branch
        return None

    @property
    def condition(self) -> ast.expr | None:
        """That of a `raise` or `assert`."""
        return getattr(self.branch, "test", None) if self.is_raise else None

    @functools.cached_property
    def origins(self) -> list[ast.stmt]:
        """What set the flags in the condition, earlier in the function or else in the module."""
        parts = _operands(self.condition) if self.condition and self.refuses else ()
        flags = {getattr(getattr(part, "left", part), "id", None) for part in parts} - {None}
        local = flags & set(self.frame.f_code.co_varnames)
        inner = ast.walk(self._path[0]) if local else ()
        above = range(self.frame.f_code.co_firstlineno, self.line)
        assignments = [it for it in inner if isinstance(it, ast.Assign) and it.lineno in above]
        outer = self._tree.body if self._tree and flags - local else []
        outer = [it for it in outer if not isinstance(it, ast.FunctionDef | ast.ClassDef)]
        return [
            *(it for it in assignments if _stored(it) & local),
            *(it for it in outer if _stored(it) & (flags - local)),
        ]

    @functools.cached_property
    def expression(self) -> ast.expr | None:
        """What the instruction was computing, unless it is a `raise`."""
        nodes = ast.walk(self.statement) if self.statement and not self.is_raise else ()
        end = self._end_line, self._end_column
        ending = (
            it
            for it in nodes
            if isinstance(it, ast.expr) and (it.end_lineno, it.end_col_offset) == end
        )
        return next(ending, None)

    def answers(self, line: int | None) -> bool:
        """Whether the statement is how its branch responds to what was tried on `line`."""
        if line is None or self.branch is None:
            return False
        tried = self.branch.body[-1] if isinstance(self.branch, ast.Try) else self.branch.test
        spans = [(self.branch, tried), *((it, it) for it in self.origins)]
        return any(first.lineno <= line <= (last.end_lineno or 0) for first, last in spans)

    @property
    def refuses(self) -> bool:
        """Whether the code gave up for want of something, and not because of an argument."""
        if not self.is_raise:
            return bool(self.blanks)
        if self.condition is None:
            return True
        given = set(inspect.getargs(self.frame.f_code).args) - {"self", "cls"}
        return any(_is_flag(part, given) for part in _operands(self.condition))

    @property
    def blanks(self) -> list[str]:
        """The globals in the expression that hold no value, as after a failed import."""
        names = (
            it.id for it in ast.walk(self.expression or ast.Pass()) if isinstance(it, ast.Name)
        )
        names = (name for name in names if name in self.frame.f_code.co_names)
        values = (
            (name, self._scope.get(name)) for name in names if name not in self.frame.f_builtins
        )
        return [name for name, value in values if value is None or value is False]

    def identifiers(self, node: ast.AST | None) -> list[str]:
        nodes = ast.walk(node or ast.Pass())
        return [
            it.id if isinstance(it, ast.Name) else it.attr
            for it in nodes
            if isinstance(it, ast.Name | ast.Attribute)
        ]

    def values(self, node: ast.AST | None) -> Iterator[object]:
        """What the names and attributes in an expression hold. No code runs for it."""
        if isinstance(node, ast.Name | ast.Attribute):
            value = value_of(node, self._scope)
            yield from value.values() if type(value) is dict else [value]
        if node and not isinstance(node, ast.IfExp):  # Only one of its sides was used.
            for child in ast.iter_child_nodes(node):
                yield from self.values(child)

    def leading_up(self) -> list[str]:
        """The identifiers on which the error may rest."""
        if self.condition and not self.refuses:
            return self.identifiers(self.condition)
        functions = [it for it in self._path if isinstance(it, ast.FunctionDef)]
        nodes = ast.walk(functions[-1] if functions else self.statement or ast.Pass())
        above = (
            it
            for it in nodes
            if isinstance(it, ast.Name | ast.Attribute) and it.lineno <= self.line
        )
        return [name for node in above for name in self.identifiers(node)]

    @functools.cached_property
    def _scope(self) -> Mapping[str, object]:
        return ChainMap(dict(self.frame.f_locals), self.frame.f_globals)


def value_of(node: ast.AST, scope: Mapping[str, object]) -> object:
    match node:
        case ast.Name(name):
            return scope.get(name, UNKNOWN)
        case ast.Attribute(owner, name) if (value := value_of(owner, scope)) is not UNKNOWN:
            return inspect.getattr_static(value, name, UNKNOWN)
    return UNKNOWN


def is_code(value: object) -> bool:
    """A module, class or function. `isinstance` would ask a proxy for its class, and wake it."""
    kinds = ModuleType | type | FunctionType | MethodType | BuiltinFunctionType
    return issubclass(type(value), kinds)


def literals(node: ast.AST | None) -> Iterator[str]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif node and not isinstance(node, ast.IfExp):
        for child in ast.iter_child_nodes(node):
            yield from literals(child)


def words(*texts: object) -> list[str]:
    """`is_cuda_available` and `torch.cuda` both hold the word `cuda`."""
    names = (it.__name__ if type(it) is ModuleType else it for it in texts)
    return re.findall(r"[a-z0-9]+", " ".join(it for it in names if type(it) is str).lower())


@functools.lru_cache(8)
def _tree(text: str) -> ast.Module | None:
    return parse(text)


def _holding(node: ast.AST, line: int) -> Iterator[ast.stmt | ast.ExceptHandler]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.match_case):
            yield from _holding(child, line)
        elif isinstance(child, ast.stmt | ast.ExceptHandler) and child.lineno <= line <= (
            child.end_lineno or 0
        ):
            yield child
            yield from _holding(child, line)
            return


def _stored(node: ast.AST) -> set[str]:
    names = (it for it in ast.walk(node) if isinstance(it, ast.Name))
    return {it.id for it in names if isinstance(it.ctx, ast.Store)}


def _operands(test: ast.expr) -> Iterator[ast.expr]:
    match test:
        case ast.BoolOp(values=parts):
            for part in parts:
                yield from _operands(part)
        case ast.UnaryOp(operand=part):
            yield from _operands(part)
        case _:
            yield test


def _is_flag(test: ast.expr, parameters: set[str]) -> bool:
    """`HAS_JAX`, `is_ready()` and `jax is None` are flags. `heat < 0` is not."""
    compares = isinstance(test, ast.Compare) and not isinstance(test.ops[0], ast.Is | ast.IsNot)
    return not compares and not any(getattr(it, "id", None) in parameters for it in ast.walk(test))
