"""Observes the code that comments speak of, also inside loops and functions.

A statement with watches is compiled with calls of this module's functions added. They keep no
value alive, and do nothing while torch traces or compiles the code.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from docval.core.claims import Sighting
from docval.core.gaps import AFTER_FAILURE
from docval.core.model import Claim, Observation, Statement, Watch
from docval.worker.console import Console

T = TypeVar("T")

#: This module's name in an example's namespace.
_NAME = "__docval__"
_MOST_SIGHTINGS, _MOST_VALUES = 200, 12
#: A vector up to this length may be what a comment such as `[2, 3]` shows.
_SHORT = 32
_PRINTED_SHAPE = re.compile(r"torch\.Size\(\[([\d, ]*)\]\)|\(((?:\d+, ?)+\d*)\)")
_active: Watcher | None = None


class Watcher:
    """Gathers the sightings of one run, by claim."""

    def __init__(
        self, console: Console, unobserved: Callable[[], contextlib.AbstractContextManager[object]]
    ) -> None:
        self.console = console
        self._unobserved = unobserved
        self._watches: list[Watch] = []
        self._sightings: dict[Claim, list[Sighting]] = defaultdict(list)

    @contextlib.contextmanager
    def active(self) -> Iterator[Watcher]:
        global _active
        _active = self
        try:
            yield self
        finally:
            _active = None

    def instrumented(
        self, statement: Statement, tree: ast.Module, namespace: dict[str, Any]
    ) -> list[list[ast.stmt]]:
        """What to run in place of each top-level node."""
        if all(watch.node is None for watch in statement.watches):
            return [[node] for node in tree.body]
        namespace[_NAME] = sys.modules[__name__]
        tree = copy.deepcopy(tree)
        nodes = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
        inserter = _Inserter()
        for watch in statement.watches:
            if watch.node is not None:
                inserter.watches[nodes[watch.node]].append((len(self._watches), watch))
                self._watches.append(watch)
        return [inserter.visit(node) for node in tree.body]

    def record(self, key: int, sight: Callable[[Claim], Sighting]) -> None:
        claim = self._watches[key].claim
        sightings = self._sightings[claim]
        if len(sightings) < _MOST_SIGHTINGS:
            with self._unobserved(), _hidden(), contextlib.suppress(Exception):
                sightings.append(sight(claim))

    def expects(self, statement: Statement, error: BaseException) -> bool:
        """Whether a comment or an output block documents this error, which then is no failure."""
        sighting = _of_error(error)
        for watch in statement.watches:
            claim = watch.claim
            if claim.kind != "caught" and claim.error and claim.error.is_of(sighting.error_types):
                if watch.node is None:
                    self._sightings[claim].append(sighting)
                if sighting in self._sightings[claim]:
                    return True
        return False

    def completed(self, statement: Statement, seen: Observation) -> Observation:
        """Record what a whole statement did, and give it the sightings for its own claim."""
        missed = seen.skipped or (AFTER_FAILURE if seen.raised else None)
        for watch in statement.watches:
            if missed or watch.node is None:
                self._sightings[watch.claim].append(Sighting(seen.output, missed=missed))
        sightings = self._sightings.get(statement.claim) if statement.claim else None
        return replace(seen, sightings=tuple(sightings)) if sightings else seen


def _watcher() -> Watcher | None:
    torch = sys.modules.get("torch")
    if torch is not None and (torch.compiler.is_compiling() or torch.jit.is_tracing()):
        return None
    return _active


def _hidden() -> contextlib.AbstractContextManager[object]:
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    from docval.pytorch.private import hidden

    return hidden()


def result(key: int, value: T, is_shown: bool) -> T:
    if watcher := _watcher():
        watcher.record(key, lambda claim: _of_values(claim, [value], is_shown))
    return value


def variables(key: int, *values: object) -> None:
    if watcher := _watcher():
        watcher.record(key, lambda claim: _of_values(claim, values, False))


def arguments(key: int, *values: object) -> tuple[object, ...]:
    if watcher := _watcher():
        watcher.record(key, lambda claim: _of_values(claim, values, True))
    return values


def position(key: int) -> int:
    watcher = _watcher()
    return watcher.console.position() if watcher else 0


def output(key: int, start: int, value: T) -> T:
    if watcher := _watcher():
        printed = watcher.console.printed_since(start)
        watcher.record(
            key, lambda _: Sighting(printed or ("" if value is None else f"{value!r}\n"))
        )
    return value


def ended(key: int, raised: bool) -> None:
    if watcher := _watcher():
        error = sys.exception() if raised else None
        watcher.record(key, lambda _: _of_error(error) if error else Sighting())


def _of_error(error: BaseException) -> Sighting:
    types = tuple(kind.__name__ for kind in type(error).__mro__)
    try:
        return Sighting(error_types=types, error_message=str(error)[:4000])
    except Exception:
        return Sighting(error_types=types)


def _of_values(claim: Claim, values: Sequence[object], is_shown: bool) -> Sighting:
    if claim.kind != "shape":
        return Sighting(" ".join(map(repr, values)) + "\n")
    shapes = [shape for value in values for shape in _shapes(value, is_shown, len(values) == 1)]
    texts = (str(value) for value in values if _is_short_vector(value, is_shown))
    return Sighting(" ".join(texts)[:4000], tuple(shapes[:_MOST_VALUES]))


def _shapes(value: object, is_shown: bool, unpacks: bool) -> list[tuple[int, ...] | None]:
    if isinstance(value, str) and is_shown:
        found = map("".join, _PRINTED_SHAPE.findall(value))
        return [tuple(map(int, re.findall(r"\d+", sizes))) for sizes in found]
    if isinstance(value, tuple | list) and all(type(item) is int for item in value):
        # Shown, a tuple of numbers is a shape. Assigned, it may be a setting with alternatives.
        return [tuple(value) if is_shown or type(value).__name__ == "Size" else None]
    if isinstance(value, tuple | list) and unpacks:
        return [shape for item in value[:_MOST_VALUES] for shape in _shapes(item, False, True)]
    return [_shape(value)]


def _shape(value: object) -> tuple[int, ...] | None:
    try:
        shape = value.shape  # type: ignore[attr-defined]
    except Exception:  # A nested tensor, too, has none.
        return None
    is_sizes = isinstance(shape, tuple) and all(type(size) is int for size in shape)
    return tuple(shape) if is_sizes else None


def _is_short_vector(value: object, is_shown: bool) -> bool:
    if isinstance(value, str):
        return is_shown
    if isinstance(value, tuple | list):
        scalars = (isinstance(item, int | float) or _shape(item) == () for item in value)
        return is_shown and len(value) <= _SHORT and all(scalars)
    shape = _shape(value)
    return shape is not None and len(shape) == 1 and shape[0] <= _SHORT


class _Inserter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.watches: dict[ast.AST, list[tuple[int, Watch]]] = defaultdict(list)

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.stmt):
            return node if isinstance(node, ast.expr) else self.generic_visit(node)
        self.generic_visit(node)
        body = [node]
        for key, watch in self.watches.get(node, ()):
            body = _watched(node, body, key, watch)
        return [ast.fix_missing_locations(ast.copy_location(each, node)) for each in body]


def _watched(node: ast.stmt, body: list[ast.stmt], key: int, watch: Watch) -> list[ast.stmt]:
    """`body`, which runs `node`, with one more watch."""

    def call(function: str, *given: ast.expr) -> ast.expr:
        hook = ast.Attribute(ast.Name(_NAME, ast.Load()), function, ast.Load())
        return ast.Call(hook, [ast.Constant(key), *given], [])

    def attempt(body: list[ast.stmt], handler: list[ast.stmt], then: list[ast.stmt]) -> ast.stmt:
        return ast.Try(body, [ast.ExceptHandler(None, None, handler)], then, [])

    if watch.subject:
        look = ast.Expr(call("variables", _expression(watch.subject)))
        guarded = attempt([look], [ast.Pass()], [])
        must_lead = isinstance(node, ast.Global | ast.Nonlocal) or (
            isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        )
        return [guarded, *body] if watch.before and not must_lead else [*body, guarded]
    if watch.claim.kind in ("error", "caught"):
        raised, passed = (ast.Expr(call("ended", ast.Constant(each))) for each in (True, False))
        return [attempt(body, [raised, ast.Raise()], [passed])]
    match node:
        case ast.Expr(value) if watch.claim.kind != "shape":
            node.value = call("output", call("position"), value)
        case ast.Expr(ast.Call(ast.Name("print")) as printing):
            printing.args = [ast.Starred(call("arguments", *printing.args), ast.Load())]
        case ast.Assign([target]) | ast.AugAssign(target) if names := _names(target):
            return [*body, ast.Expr(call("variables", *names))]
        case ast.Expr(value) | ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            node.value = call("result", value, ast.Constant(isinstance(node, ast.Expr)))
        case ast.Return(ast.expr() as value):
            node.value = call("result", value, ast.Constant(False))
    return body


def _expression(dotted: str) -> ast.expr:
    owner, dot, name = dotted.rpartition(".")
    return (
        ast.Attribute(_expression(owner), name, ast.Load()) if dot else ast.Name(name, ast.Load())
    )


def _names(target: ast.expr) -> list[ast.expr]:
    """The variables that a target binds; none where it has other parts."""
    parts = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    parts = [part for part in parts if not isinstance(part, ast.Starred)]
    names = [_expression(part.id) for part in parts if isinstance(part, ast.Name)]
    return names if len(names) == len(parts) else []
