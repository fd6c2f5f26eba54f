"""Finds an example's statements at the merge base, though lines have moved or been edited."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher

from docval.core.model import Outcome

#: An edited statement is looked for among this many, so that a rewritten page is quick.
_REACH = 20


def align(before: Sequence[Outcome], after: Sequence[Outcome]) -> dict[int, int]:
    """For each statement of `after` that has one, the index of its counterpart in `before`."""
    old, new = ([outcome.source for outcome in side] for side in (before, after))
    if old == new:
        return {index: index for index in range(len(new))}
    edits = SequenceMatcher(None, old, new, autojunk=len(new) > 2000).get_opcodes()
    pairs = {
        j: i
        for kind, a, b, c, d in edits
        if kind == "equal"
        for i, j in zip(range(a, b), range(c, d), strict=True)
    }
    kept = set(pairs.values())
    left = {source: i for i, source in enumerate(old) if i not in kept}
    for j, source in enumerate(new):
        if j not in pairs and source in left:  # It was moved.
            pairs[j] = left.pop(source)
    kept = set(pairs.values())
    for _, a, b, c, d in edits:
        candidates = [i for i in range(a, b) if i not in kept]
        likeness = (
            (_likeness(old[i], new[j]), j, i)
            for position, j in enumerate(j for j in range(c, d) if j not in pairs)
            for i in candidates[max(position - _REACH, 0) : position + _REACH]
        )
        for score, j, i in sorted(likeness, key=lambda each: -each[0]):
            if score >= 0.5 and j not in pairs and i not in kept:
                pairs[j] = i
                kept.add(i)
    return dict(sorted(pairs.items()))


def _likeness(old: str, new: str) -> float:
    """At least a half where both assign to the same target."""
    same_target = " = " in old and old.partition(" = ")[0] == new.partition(" = ")[0]
    return SequenceMatcher(None, old[:200], new[:200]).ratio() + 0.5 * same_target
