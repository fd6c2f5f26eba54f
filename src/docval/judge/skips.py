"""Leaves unchecked the claims that differ where a gap or the choice of a device reaches them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from docval.core.comments import Inferred
from docval.core.flow import GRADIENTS, names_of
from docval.core.gaps import Gap, Shortfall
from docval.core.model import Claim, Observation, Statement
from docval.gaps.ledger import Ledger, only_moves
from docval.judge.statements import Verdict, unchecked

_DEVICE = re.compile(r"cuda|\b(?:mps|xpu|gpu)\b", re.IGNORECASE)
_ASKS_WHERE = frozenset({"is_cuda", "is_mps", "is_xpu", "is_cpu", "get_device"})


def explained_by_gaps(
    statements: Sequence[Statement],
    observations: Sequence[Observation],
    verdicts: Sequence[Verdict],
) -> dict[int, Verdict]:
    """The new verdict on each such claim. The worker has already decided about errors."""
    differ = {
        index
        for index, seen in enumerate(observations)
        if verdicts[index].code not in ("", "syntax", "deprecation") and not seen.raised
    }
    if not differ or not any(seen.shortfall or seen.effects.device for seen in observations):
        return {}
    # A move to another device changes no value, so it excuses only a claim about the device.
    values, places = Ledger(statements), Ledger(statements)
    by_value: Gap | None = None
    by_place: Gap | None = None
    asks_where = False
    #: The claims inside statements are judged last, by the gaps that reached those statements.
    watched: dict[Claim | None, tuple[Gap | None, Gap | None]] = {}
    revised = {}
    for index, (statement, seen) in enumerate(
        zip(statements[: max(differ) + 1], observations, strict=False)
    ):
        if not _goes_on(statements, index):
            (by_value, by_place), asks_where = watched.get(statement.claim, (None, None)), False
        values.begin(index)
        places.begin(index)
        names = names_of(statement.source)
        by_value = by_value or values.reaching([*seen.state, *_subjects(statement)])
        by_place = by_place or seen.effects.device or places.reaching()
        asks_where = asks_where or bool(names.mentioned & _ASKS_WHERE)
        if by_value or by_place:
            watched.update((watch.claim, (by_value, by_place)) for watch in statement.watches)
        values.record(seen.shortfall, seen.state)
        moved = seen.skipped if seen.skipped and only_moves(statement.source) else None
        gap = seen.effects.device or moved
        places.record(Shortfall(gap, stopped=False) if gap else None)
        if index in differ:
            texts = verdicts[index].want or "", verdicts[index].got
            about_device = asks_where or len({bool(_DEVICE.search(text)) for text in texts}) > 1
            own = seen.shortfall.gap if seen.shortfall else None
            if gap := by_value or own or (by_place if about_device else None):
                revised[index] = unchecked(gap)
    return revised


def _goes_on(statements: Sequence[Statement], index: int) -> bool:
    """A stored output speaks of its whole cell."""
    statement, above = statements[index], statements[index - 1]
    in_same_cell = statement.cell is not None and statement.cell == above.cell
    return index > 0 and in_same_cell and statement.role != "comment"


def _subjects(statement: Statement) -> Iterator[str]:
    """The variables that its comments name, which its code need not mention."""
    for claim in (watch.claim for watch in statement.watches):
        for name in claim.subjects if isinstance(claim, Inferred) else ():
            yield from {name.partition(".")[0], GRADIENTS if ".grad" in name else name}
