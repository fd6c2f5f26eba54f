"""Observes the code that comments speak of, also inside loops and functions.

A statement with watches is compiled with calls of this module's functions added. They keep no
value alive, and do nothing while torch traces or compiles the code.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import difflib
import keyword
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from docval.core.claims import class_name
from docval.core.comments import TRAITS, Attribute, Error, Inferred, Shape
from docval.core.gaps import AFTER_FAILURE
from docval.core.model import Claim, Observation, Statement, Watch
from docval.core.sections import Sizes
from docval.core.sightings import Sighting
from docval.worker.console import Console
from docval.worker.quotes import quotes_another

T = TypeVar("T")
#: Gives the value of a name where the comment stands, or raises.
_LookUp = Callable[[], object]

#: This module's name in an example's namespace.
_NAME = "__docval__"
_MOST_SIGHTINGS, _MOST_VALUES = 200, 12
#: A vector up to this length may be what a comment such as `[2, 3]` shows.
_SHORT = 32
_PRINTED_SHAPE = re.compile(r"torch\.Size\(\[([\d, ]*)\]\)|\(((?:\d+, ?)+\d*)\)")
_RANGE = r"\[\d+, ?\d+\]"
_ABSENT = object()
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
        #: By watch, the shapes of the operands of a statement that is running.
        self.operands: dict[int, list[Sizes]] = defaultdict(list)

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

    def look(self, key: int, action: Callable[[Claim], None]) -> None:
        claim = self._watches[key].claim
        if len(self._sightings[claim]) < _MOST_SIGHTINGS:
            with self._unobserved(), _hidden(), contextlib.suppress(Exception):
                action(claim)

    def record(self, key: int, sight: Callable[[Claim], Sighting]) -> None:
        operands = tuple(self.operands.pop(key, ()))[-_MOST_VALUES:]
        self.look(key, lambda c: self._sightings[c].append(replace(sight(c), operands=operands)))

    def expects(self, statement: Statement, error: BaseException) -> bool:
        """Whether a comment or an output block documents this error, which then is no failure."""
        for watch in statement.watches:
            claim = watch.claim
            if not claim.error or (isinstance(claim, Error) and claim.caught):
                continue
            seen = _of_error(claim, error)
            if (
                claim.allows(seen)
                if isinstance(claim, Error)
                else claim.error.is_of(seen.error_types)
            ):
                if watch.node is None:
                    self._sightings[claim].append(seen)
                if seen in self._sightings[claim]:
                    return True
        return False

    def completed(self, statement: Statement, seen: Observation) -> Observation:
        """Record what a whole statement did, and give it the sightings for its own claim."""
        missed = seen.skipped or (AFTER_FAILURE if seen.raised else None)
        for watch in statement.watches:
            if missed or watch.node is None:
                warned = tuple(class_name(each.category) for each in seen.warnings)
                sighting = Sighting(seen.output, warnings=warned, missed=missed)
                self._sightings[watch.claim].append(sighting)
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


def operand(key: int, value: T) -> T:
    if watcher := _watcher():
        shapes = watcher.operands[key]
        watcher.look(key, lambda _: shapes.extend(filter(None, _shapes(value, False, True))))
    return value


def result(key: int, names: Sequence[_LookUp], value: T, is_shown: bool) -> T:
    if watcher := _watcher():
        watcher.record(key, lambda claim: _of_values(claim, names, [value], is_shown))
    return value


def assigned(key: int, names: Sequence[_LookUp], *values: object) -> None:
    if watcher := _watcher():
        watcher.record(key, lambda claim: _of_values(claim, names, values, False))


def variables(key: int, names: Sequence[_LookUp], *subjects: _LookUp) -> None:
    if watcher := _watcher():
        watcher.record(key, lambda claim: _of_values(claim, names, _looked_up(subjects), False))


def arguments(key: int, names: Sequence[_LookUp], *values: object) -> tuple[object, ...]:
    if watcher := _watcher():
        watcher.record(key, lambda claim: _of_values(claim, names, values, True))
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
        watcher.record(key, lambda claim: _of_error(claim, error) if error else Sighting())


def _of_error(claim: Claim, error: BaseException) -> Sighting:
    seen = Sighting(error_types=tuple(kind.__name__ for kind in type(error).__mro__))
    with contextlib.suppress(Exception):
        seen = replace(seen, error_message=str(error)[:4000])
        if isinstance(error, AttributeError) and error.name and error.name not in dir(error.obj):
            near = difflib.get_close_matches(error.name, dir(error.obj), cutoff=0.8)
            seen = replace(seen, misspelt=bool(near))
        if isinstance(claim, Error) and claim.error:
            seen = replace(seen, misquoted=quotes_another(claim.error.message, error))
    return seen


def _looked_up(look_ups: Sequence[_LookUp]) -> list[object]:
    """`_ABSENT` for a name that has no value here."""
    values: list[object] = []
    for look_up in look_ups:
        values.append(_ABSENT)
        # torch warns of a look at the `grad` of a tensor that is no leaf.
        quiet = "grad" in look_up.__code__.co_names
        muted = warnings.catch_warnings(action="ignore") if quiet else contextlib.nullcontext()
        with muted, contextlib.suppress(Exception):
            values[-1] = look_up()
    return values


def _of_values(
    claim: Claim, names: Sequence[_LookUp], values: Sequence[object], is_shown: bool
) -> Sighting:
    if isinstance(claim, Attribute):
        # A module has fields too, but `align_corners=False` beside one tells of a default.
        owners = (v for v in values if claim.name in TRAITS or isinstance(v, tuple))
        values = [getattr(owner, claim.name, _ABSENT) for owner in owners]
        values = [value for value in values if claim.name in TRAITS or not callable(value)]
    if not isinstance(claim, Shape):
        return Sighting(" ".join(repr(value) for value in values if value is not _ABSENT) + "\n")
    each = [_shapes(value, is_shown, len(values) == 1) for value in values]
    if len(claim.subjects) > 1:
        each = [shapes[:1] or [None] for shapes in each]
    texts = (str(value) for value in values if _is_short_vector(value, is_shown))
    sizes = zip(claim.names, _looked_up(names), strict=True)
    return Sighting(
        " ".join(texts)[:4000],
        tuple(shape for shapes in each for shape in shapes)[:_MOST_VALUES],
        shows_shapes=any(
            type(value).__name__ == "Size" or (isinstance(value, str) and "Size([" in value)
            for value in values
        ),
        shows=is_shown,
        symbols=tuple((name, size) for name, size in sizes if type(size) is int and size > 0),
        bounds=_bounds(values[-1]) if values and re.fullmatch(_RANGE, claim.text) else None,
    )


def _bounds(value: Any) -> tuple[float, float] | None:
    with contextlib.suppress(Exception):
        value = value.detach() if hasattr(value, "detach") else value
        low, high = float(value.min()), float(value.max())
        return (low, high) if low < high or set(value.shape) <= {1} else None
    return None


def _shapes(value: object, is_shown: bool, unpacks: bool) -> list[Sizes | None]:
    if isinstance(value, str) and is_shown:
        found = map("".join, _PRINTED_SHAPE.findall(value))
        return [tuple(map(int, re.findall(r"\d+", sizes))) for sizes in found]
    if isinstance(value, tuple | list) and all(type(item) is int for item in value):
        # Shown, a tuple of numbers is a shape. Assigned, it may be a setting with alternatives.
        return [tuple(value) if is_shown or type(value).__name__ == "Size" else None]
    if isinstance(value, tuple | list) and unpacks:
        return [shape for item in value[:_MOST_VALUES] for shape in _shapes(item, False, True)]
    return [_shape(value)]


def _shape(value: object) -> Sizes | None:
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
        body, value = [node], getattr(node, "value", None)
        for key, watch in self.watches.get(node, ()):
            body = _watched(node, value, body, key, watch)
        return [ast.fix_missing_locations(ast.copy_location(each, node)) for each in body]


def _watched(
    node: ast.stmt, written: ast.expr | None, body: list[ast.stmt], key: int, watch: Watch
) -> list[ast.stmt]:
    """`body`, which runs `node`, with one more watch. `written` is its value without any."""

    def call(function: str, *given: ast.expr) -> ast.expr:
        hook = ast.Attribute(ast.Name(_NAME, ast.Load()), function, ast.Load())
        return ast.Call(hook, [ast.Constant(key), *given], [])

    claim = watch.claim
    names = ast.Tuple([*map(_look_up, claim.names if isinstance(claim, Shape) else ())], ast.Load())
    if isinstance(claim, Inferred) and claim.subjects:
        look = ast.Expr(call("variables", names, *map(_look_up, claim.subjects)))
        if isinstance(node, ast.Return) and node.value:  # Nothing runs after it.
            return [look, *body]
        must_lead = isinstance(node, ast.Global | ast.Nonlocal) or (
            isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        )
        return [look, *body] if watch.before and not must_lead else [*body, look]
    if isinstance(claim, Error):
        raised, passed = (ast.Expr(call("ended", ast.Constant(each))) for each in (True, False))
        return [ast.Try(body, [ast.ExceptHandler(None, None, [raised, ast.Raise()])], [passed], [])]
    if isinstance(claim, Shape) and written:
        _wrap_operands(written, lambda part: call("operand", part))
        if isinstance(node, ast.AugAssign):
            body = [
                ast.Expr(call("operand", ast.Name(n, ast.Load()))) for n in _names(node.target)
            ] + body
    of_values = isinstance(claim, Shape) or (isinstance(claim, Attribute) and not claim.is_shown)
    match node, written:
        case ast.Expr(value) as shown, _ if not of_values:
            shown.value = call("output", call("position"), value)
        case ast.Expr(), ast.Call(ast.Name("print")) as printing:
            printing.args = [ast.Starred(call("arguments", names, *printing.args), ast.Load())]
        case ast.Assign([target]) | ast.AugAssign(target), _ if targets := _names(target):
            if not isinstance(claim, Shape) or len(claim.shapes) < len(targets):
                targets = [name for name in targets if name != "_"] or targets
            values = (ast.Name(name, ast.Load()) for name in targets)
            return [*body, ast.Expr(call("assigned", names, *values))]
        case ast.Expr() | ast.Assign() | ast.AnnAssign() | ast.Return() as giving, _ if (
            giving.value
        ):
            giving.value = call(
                "result", names, giving.value, ast.Constant(isinstance(node, ast.Expr))
            )
    return body


def _wrap_operands(node: ast.expr, wrap: Callable[[ast.expr], ast.expr]) -> None:
    """Have each value that an expression computes with pass through `wrap`."""

    def wrapped(part: ast.expr) -> ast.expr:
        _wrap_operands(part, wrap)
        is_value = isinstance(part, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.BinOp)
        return ast.copy_location(wrap(part), part) if is_value else part

    match node:
        case ast.Call():
            if isinstance(node.func, ast.Attribute):
                node.func.value = wrapped(node.func.value)
            node.args = list(map(wrapped, node.args))
            for argument in node.keywords:
                argument.value = wrapped(argument.value)
        case ast.BinOp():
            node.left, node.right = wrapped(node.left), wrapped(node.right)
        case ast.Subscript() | ast.Attribute():
            node.value = wrapped(node.value)
        case ast.UnaryOp():
            node.operand = wrapped(node.operand)
        case ast.List() | ast.Tuple():
            node.elts = list(map(wrapped, node.elts))


def _look_up(dotted: str) -> ast.Lambda:
    """A function gives the name's value in any scope, and costs nothing unless it is called."""
    root, *attributes = dotted.split(".")
    value: ast.expr = ast.Constant(None) if keyword.iskeyword(root) else ast.Name(root, ast.Load())
    for name in attributes:
        value = ast.Attribute(value, name, ast.Load())
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), value)


def _names(target: ast.expr) -> list[str]:
    """The variables that a target binds; none where it has other parts."""
    parts = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    parts = [part for part in parts if not isinstance(part, ast.Starred)]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names if len(names) == len(parts) else []
