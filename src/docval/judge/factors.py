"""The vectors of a factorisation are defined only up to their sign, or complex phase."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from docval.compare.arrays import Reading
from docval.core.model import Statement

_CALL = re.compile(r"\b(?:svd|svd_lowrank|pca_lowrank|eigh?|symeig|lobpcg|qr)\(")
_ASSIGNMENT = re.compile(r"([\w, ()\[\]*]+)=(?!=)")
_NAME = re.compile(r"(?:print\()?(\w+)(?:\.\w+|\[\d\])?\)?\s*(?:#.*)?")


def showing_factors(statements: Sequence[Statement]) -> set[int]:
    """The statements that call a factorisation, or show a name that one was assigned to."""
    found = set()
    factors: set[str] = set()
    for index, statement in enumerate(statements):
        source = statement.source.strip()
        calls, shown = _CALL.search(source), _NAME.fullmatch(source)
        if calls or (shown and shown[1] in factors):
            found.add(index)
        if (calls or factors) and (assignment := _ASSIGNMENT.match(source)):
            names = set(re.findall(r"\w+", assignment[1]))
            factors = factors | names if calls else factors - names
    return found


def _vectors(shape: tuple[int, ...], columns: bool) -> Iterator[range]:
    height, width = shape[-2:]
    for start in range(0, math.prod(shape), height * width):
        if columns:
            yield from (range(start + i, start + height * width, width) for i in range(width))
        else:
            yield from (range(start + i * width, start + (i + 1) * width) for i in range(height))


def aligned(want: Reading, got: Reading) -> Reading:
    """`got` with the columns or rows of each matrix turned to the documented phase."""
    if len(want.arrays) != len(got.arrays):
        return got
    tokens = list(got.tokens)
    for ours, theirs in zip(want.arrays, got.arrays, strict=True):
        shape = theirs.shape
        if (
            shape is None
            or shape != ours.shape
            or len(shape) < 2
            or theirs.kind not in ("float", "complex")
        ):
            continue
        shown = [want.tokens[index].value for index in ours.elements]
        actual = [got.tokens[index].value for index in theirs.elements]
        options = []
        for columns in (True, False):
            turned = list(actual)
            for vector in _vectors(shape, columns):
                overlap = sum(shown[i] * actual[i].conjugate() for i in vector)
                for i in vector:
                    turned[i] = actual[i] * (overlap / abs(overlap) if overlap else 1)
            options.append(turned)
        best = min(options, key=lambda t: sum(abs(a - b) for a, b in zip(shown, t, strict=True)))
        for index, value in zip(theirs.elements, best, strict=True):
            token = tokens[index]
            # Turning a complex number mixes the rounding errors of its parts.
            slack = token.slack + (abs(token.unit) if theirs.kind == "complex" else 0)
            tokens[index] = token._replace(value=value, slack=slack)
    return got.with_tokens(tokens)
