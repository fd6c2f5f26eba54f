"""Loosens an output by what reruns show of its free signs and its rounding error."""

from __future__ import annotations

import cmath
from collections import defaultdict
from collections.abc import Sequence

from docval.compare.arrays import Reading
from docval.compare.meaning import Comparison
from docval.compare.tokens import Token
from docval.compare.variation import Compare, columns_of

_TURNS = (1, -1, 1j, -1j)
#: Rounding error is at most this share of the largest number beside it, or of 1.
_LARGEST_ERROR = 1e-3
#: A number that moves by this share of itself has no digits to rely on.
_ONLY_ERROR = 0.05
#: Another machine's error, as a multiple of the change seen here, or of such a number itself.
_MARGIN, _ONLY_ERROR_MARGIN = 4, 30


def _is_real(token: Token) -> bool:
    return token.kind in ("float", "complex") and cmath.isfinite(token.value)


def _near(one: complex, other: complex) -> bool:
    return abs(one - other) <= 0.01 * (abs(one) + abs(other)) + _LARGEST_ERROR


def differs_in_sign(want: Reading, got: Reading, comparison: Comparison) -> bool:
    """Whether the first numbers that differ have one size."""
    ours, theirs = comparison.at or (len(want.tokens), 0)
    pair = [*want.tokens[ours : ours + 1], *got.tokens[theirs : theirs + 1]]
    if len(pair) < 2 or not all(map(_is_real, pair)):
        return False
    shown, actual = (token.value for token in pair)
    slack = abs(pair[0].unit) + pair[1].slack
    same_size = _near(abs(shown), abs(actual)) or abs(abs(shown) - abs(actual)) <= slack
    return same_size and abs(shown - actual) > abs(abs(shown) - abs(actual))


def with_signs_of(
    want: Reading, got: Reading, turned: Sequence[Reading], compare: Compare
) -> Reading:
    """`got` with the documented sign on each group of numbers that turned together.

    `turned` are the output of a plain run, and then of runs in which some vectors were turned.
    """
    groups: dict[tuple[complex | None, ...], list[int]] = defaultdict(list)
    for index, (first, *others) in enumerate(columns_of(turned) or ()):
        if _is_real(first) and first.value:
            turns = tuple(_turn(first.value, other.value) for other in others)
            if None not in turns and set(turns) - {1}:
                groups[turns].append(index)
    group_of = {index: group for group in groups.values() for index in group}
    tokens = list(got.tokens)
    while (at := compare(want, got).at) and (group := group_of.get(at[1])):
        # A cut in the docs shifts the places.
        shown = dict(enumerate(want.tokens, at[1] - at[0]))
        overlap = sum(shown[i].value * tokens[i].value.conjugate() for i in group if i in shown)
        for index in group:
            token = tokens[index]
            # Turning a complex number mixes the rounding errors of its parts.
            slack = token.slack + abs(token.unit) * (token.kind == "complex")
            value = token.value * (overlap / abs(overlap) if overlap else 1)
            tokens[index] = token._replace(text="", value=value, slack=slack)
            del group_of[index]
        got = got.with_tokens(tokens)
    return got


def _turn(before: complex, after: complex) -> complex | None:
    turn = min(_TURNS, key=lambda turn: abs(before * turn - after))
    return turn if _near(before * turn, after) else None


def with_largest_error(got: Reading, only_tiny: bool = False) -> Reading:
    """With as much slack as rounding could ever explain, or only on what may be error alone."""
    limit = _LARGEST_ERROR if only_tiny else cmath.inf
    scales = [
        max(1, abs(t.value)) if _is_real(t) and abs(t.value) < limit else 0 for t in got.tokens
    ]
    for array in got.arrays:
        largest = max((scales[index] for index in array.elements), default=0)
        for index in array.elements:
            scales[index] = scales[index] and largest
    both = zip(got.tokens, scales, strict=True)
    return got.with_tokens(t._replace(slack=t.slack + _LARGEST_ERROR * scale) for t, scale in both)


def with_rounding_error(
    got: Reading, rounded: Sequence[Reading], double: Sequence[Reading]
) -> tuple[Reading, bool]:
    """`got` with the slack that its rounding error calls for, and whether a number is only error.

    Each sequence starts with a plain run's output. `rounded` goes on with those of runs that
    round down and up, and `double` with that of a run in double precision.
    """
    tokens, only_error = list(got.tokens), False
    limits = with_largest_error(got).tokens
    vanished = {
        index
        for index, (first, *others) in enumerate(columns_of(double) or ())
        if others and abs(others[0].value) < abs(first.value) * 1e-6
    }
    for index, column in enumerate(columns_of(rounded) or ()):
        first, limit = column[0], limits[index].slack
        change = max(abs(token.value - first.value) for token in column)
        if not all(map(_is_real, column)) or change > limit:
            continue
        # One step of the last digit may come from the smallest change.
        error = max(0, change - abs(first.unit) * 1.01)
        slack = change + (_MARGIN - 1) * error
        size = max(abs(token.value) for token in column)
        if size < limit and (error > _ONLY_ERROR * size or index in vanished):
            slack, only_error = _ONLY_ERROR_MARGIN * size, True
        tokens[index] = tokens[index]._replace(slack=tokens[index].slack + min(slack, limit))
    return got.with_tokens(tokens), only_error
