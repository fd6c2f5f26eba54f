"""Matches a documented shape, from a comment or a reference section, with actual sizes.

An axis is a number, a name, a formula such as `2*C`, `ONE` for any size, or `MANY` for any
number of axes.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence

from docval.core.sections import MANY

#: The size that each name has been given.
Symbols = Mapping[str, int]

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}


def matches(shape: Sequence[str], sizes: Sequence[int], known: Symbols) -> Iterator[Symbols]:
    """`known` with the names of `shape` added, for each way in which `sizes` fit it."""
    for pairs in alignments(shape, sizes):
        symbols = dict(known)
        for index, size in pairs:
            if is_name(shape[index]):
                symbols.setdefault(shape[index], size)
        if all(fits(shape[index], size, symbols) for index, size in pairs):
            yield symbols


def alignments(
    shape: Sequence[str], sizes: Sequence[int], first: int = 0
) -> Iterator[list[tuple[int, int]]]:
    """Each way to pair the indices of the axes, but for `MANY`, with the sizes."""
    if first == len(shape):
        yield from () if sizes else ([],)
    elif shape[first] == MANY:
        for count in range(len(sizes) + 1):
            yield from alignments(shape, sizes[count:], first + 1)
    elif sizes:
        for rest in alignments(shape, sizes[1:], first + 1):
            yield [(first, sizes[0]), *rest]


def is_name(axis: str) -> bool:
    """`H'`, `cfg.width` and `size[0]` are names too."""
    return axis[:1].isidentifier() and set(axis).isdisjoint("+-*/() ")


def fits(axis: str, size: int, symbols: Symbols) -> bool:
    """An axis whose size is not known fits any. `H/2` may be rounded up or down."""
    expected = size_of(axis, symbols)
    return expected is None or abs(expected - size) < 1


def size_of(axis: str, symbols: Symbols) -> float | None:
    """None unless each name in the axis has a size."""
    if axis in symbols:
        return symbols[axis]
    try:
        return _value(ast.parse(axis, mode="eval").body, symbols)
    except (SyntaxError, ValueError, LookupError, ArithmeticError, RecursionError):
        return None


def _value(node: ast.expr, symbols: Symbols) -> float:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](_value(left, symbols), _value(right, symbols))
    return symbols[ast.unparse(node)]
