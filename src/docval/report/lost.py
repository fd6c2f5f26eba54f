"""Finds the statements that ran at the merge base, and that a pull request turns into skips."""

from __future__ import annotations

from collections import Counter

from docval.core.gaps import Need
from docval.core.model import Outcome, Result
from docval.report.alignment import align

#: The author said so, the machine lacks it whatever the docs say, or a failure is shown already.
_EXPLAINED = frozenset(
    {Need.DIRECTIVE, Need.EXTRA, Need.DEVICE, Need.RANKS, Need.NETWORK, Need.EARLIER_FAILURE}
)
#: The machine explains these where the statement that asks for them is unchanged. A new or
#: edited one may hold a typo.
_INSTALLED = frozenset({Need.PACKAGE, Need.PROGRAM, Need.VARIABLE, Need.CREDENTIAL})


def lost_statements(before: Result, after: Result) -> tuple[Outcome, ...]:
    if not any(outcome.gap for outcome in after.outcomes):
        return ()
    known = {outcome.source for outcome in before.outcomes}
    # Counted by source, or a new copy of a line that still runs could be taken for that line.
    missing = _ran(before) - _ran(after)
    lost = []
    for now, then in align(before.outcomes, after.outcomes).items():
        new, old = after.outcomes[now], before.outcomes[then]
        if new.state != "skipped" or not new.gap or new.gap.need in _EXPLAINED:
            continue
        origin = after.outcomes[new.gap.origin :][:1] if new.gap.origin is not None else [new]
        if new.gap.need in _INSTALLED and all(each.source in known for each in origin):
            continue
        if old.state != "skipped" and missing[old.source]:
            lost.append(new)
    return tuple(lost)


def _ran(result: Result) -> Counter[str]:
    return Counter(outcome.source for outcome in result.outcomes if outcome.state != "skipped")
