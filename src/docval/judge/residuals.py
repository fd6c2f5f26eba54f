"""A distance that is zero but for rounding has no right digits, and differs between machines."""

from __future__ import annotations

import re
from collections.abc import Sequence

from docval.compare.arrays import Reading
from docval.core.flow import downstream
from docval.core.model import Statement

_DISTANCE = re.compile(r"\b(?:dist|det|\w*norm)\(|\babs\(.*\b(?:max|sum|mean)\(")
#: A small literal, unless it is a tolerance.
_TINY = re.compile(r"(?<!tol=)(?<!eps=)(?<![\w.])(?:[\d.]++e-0?[3-9]|[\d.]++e-[1-9]\d|0\.000)")
_SUBTRACTION = re.compile(r"[\w)\]] ?(?<!\de)(?<!\.e)-|\b(?:dist|sub_?|backward|grad)\(")
#: What rounding leaves of numbers near 1, in single and in double precision.
_SINGLE, _DOUBLE = (1e-8, 1e-5), (1e-19, 1e-13)


def measuring_distances(statements: Sequence[Statement]) -> set[int]:
    """Leaves out the size of what is tiny by design: the code spells it, and subtracts nothing."""
    sources = [statement.source[:1000] for statement in statements]
    found = {index for index, source in enumerate(sources) if _DISTANCE.search(source)}
    if not found:
        return found

    def reached(pattern: re.Pattern[str]) -> set[int]:
        origins = {index for index, source in enumerate(sources) if pattern.search(source)}
        return origins | downstream(sources, dict.fromkeys(origins, ())).keys()

    tiny = found & reached(_TINY)
    return found - (tiny and tiny - reached(_SUBTRACTION))


def both_round_off(want: Reading, got: Reading) -> bool:
    """Whether each shows one float, and the two are zero or rounding errors of one precision."""
    shown = [[abs(t.value) for t in side.tokens if t.kind == "float"] for side in (want, got)]
    return all(len(sizes) == 1 for sizes in shown) and any(
        all(size == 0 or low <= size <= high for (size,) in shown)
        for low, high in (_SINGLE, _DOUBLE)
    )
