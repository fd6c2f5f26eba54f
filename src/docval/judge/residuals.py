"""A distance that is zero but for rounding has no right digits, and differs between machines."""

from __future__ import annotations

import re

from docval.judge.reading import Reading

_DISTANCE = re.compile(r"\b(?:dist|det|\w*norm)\(|\babs\(.*\b(?:max|sum|mean)\(")
#: What rounding leaves of numbers near 1, in single and in double precision.
_SINGLE, _DOUBLE = (1e-8, 1e-5), (1e-19, 1e-13)


def measures_distance(source: str) -> bool:
    return bool(_DISTANCE.search(source[:1000]))


def both_round_off(want: Reading, got: Reading) -> bool:
    """Whether each shows one float, and the two are zero or rounding errors of one precision."""
    shown = [[abs(t.value) for t in side.tokens if t.kind == "float"] for side in (want, got)]
    return all(len(sizes) == 1 for sizes in shown) and any(
        all(size == 0 or low <= size <= high for (size,) in shown)
        for low, high in (_SINGLE, _DOUBLE)
    )
