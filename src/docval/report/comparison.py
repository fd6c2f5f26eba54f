"""Sorts the failures of a pull request by whose doing they are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from docval.core.model import Finding, Outcome, Report, Result
from docval.core.transient import without_transients
from docval.report.changed import Difference, first_difference
from docval.report.lost import lost_statements
from docval.report.migration import is_record_of

GROUPS = ("new", "upstream", "flaky", "fixed", "unclassified", "lost", "changed")

#: A frame of a traceback, whose lines move with every edit above them.
_FRAME = re.compile(r'^  File ".*\n(?:    .*\n)*', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Comparison:
    head: Report
    #: The report of the merge base.
    base: Report | None = None
    new: tuple[Result, ...] = ()
    upstream: tuple[Result, ...] = ()
    flaky: tuple[Result, ...] = ()
    fixed: tuple[Result, ...] = ()
    unclassified: tuple[Result, ...] = ()
    lost: tuple[Result, ...] = ()
    changed: tuple[Result, ...] = ()
    #: The statements that each of `lost` no longer runs.
    losses: tuple[tuple[Outcome, ...], ...] = ()
    #: Where each of `changed` first differs.
    differences: tuple[Difference, ...] = ()
    #: Ids of the upstream failures that the main branch has mended since the merge base.
    mended_on_main: frozenset[str] = frozenset()

    @property
    def blocking(self) -> tuple[Result, ...]:
        return self.new + self.unclassified

    @property
    def excused(self) -> tuple[Result, ...]:
        return self.upstream + self.flaky

    def ids(self) -> dict[str, list[str]]:
        return {group: [result.id for result in getattr(self, group)] for group in GROUPS}


def compare(head: Report, base: Report | None, main: Report | None = None) -> Comparison:
    """`main` is the newest report of the main branch. Known failures block nothing."""
    at_base, on_main = _Lookup(base), _Lookup(main)
    groups: dict[str, list[Result]] = {group: [] for group in GROUPS}
    losses, differences = [], []
    for result in head.examples:
        before = at_base.find(result)
        group = _group(result, before, base is not None)
        if before and group != "new" and (statements := lost_statements(before, result)):
            groups["lost"].append(result)
            losses.append(statements)
            group = None if group == "fixed" else group
        elif before and group in (None, "upstream") and (first := first_difference(before, result)):
            groups["changed"].append(result)
            differences.append(first)
        if group:
            groups[group].append(result)
    mended = (
        result.id
        for result in groups["upstream"]
        if (later := on_main.find(result)) and _mends(later, result)
    )
    sorted_results = {group: tuple(results) for group, results in groups.items()}
    return Comparison(
        head,
        base,
        losses=tuple(losses),
        differences=tuple(differences),
        mended_on_main=frozenset(mended),
        **sorted_results,
    )


def added_errors(result: Result, base: Report | None) -> tuple[Finding, ...]:
    """The errors of an example that it does not have at the merge base."""
    before = _Lookup(base).find(result)
    return _unmatched(result.errors, before.errors if before else ())


class _Lookup:
    """Finds an example by id or, where a new alias has changed its id, by another name."""

    def __init__(self, report: Report | None) -> None:
        results = report.examples if report else ()
        self._results = {name: result for result in results for name in result.names}
        self._results |= {result.id: result for result in results}

    def find(self, result: Result) -> Result | None:
        known = (name for name in (result.id, *result.names) if name in self._results)
        return next((self._results[name] for name in known), None)


def _group(result: Result, before: Result | None, has_base: bool) -> str | None:
    if result.known:
        return None
    if result.status == "flaky":
        return "flaky"
    if result.status != "failed":
        return "fixed" if before and before.status == "failed" and _mends(result, before) else None
    if not has_base:
        return "unclassified"
    if before is None or bool(result.errors) != bool(before.errors):
        return "new"
    if _unmatched(result.errors, before.errors):
        return "new"
    return {"failed": "upstream", "flaky": "flaky"}.get(before.status, "new")


def _mends(result: Result, failure: Result) -> bool:
    """Skipping the statement that failed is no mend."""
    if result.status != "partial":
        return result.status == "passed"
    now, then = result.claims, failure.claims
    skips_more = now.documented - now.checked > then.documented - then.checked
    # Claims tell that an output is still checked, but not that a statement without one still runs.
    counted = all(error.code == "output" for error in failure.errors)
    return not skips_more and (counted or result.reason in (failure.reason, *then.unchecked))


def _unmatched(errors: Iterable[Finding], earlier: Sequence[Finding]) -> tuple[Finding, ...]:
    """An earlier error excuses one error only, so a second copy of a fault is new."""
    unused = list(earlier)
    unmatched = []
    for error in errors:
        match = next((other for other in unused if _same_failure(error, other)), None)
        if match is None:
            unmatched.append(error)
        else:
            unused.remove(match)
    return tuple(unmatched)


def _same_failure(one: Finding, other: Finding) -> bool:
    if one.code != other.code:
        return False
    if one.fingerprint and one.fingerprint == other.fingerprint:
        return True
    if is_record_of(other.code, other.fingerprint, other.message, one):
        return True
    return _equal_without_transients(one, other)


def _equal_without_transients(one: Finding, other: Finding) -> bool:
    """Whether two findings say the same once what is transient in them is left out."""
    # A message may be cut short, at a place that depends on what is transient.
    detailed = one.detail and other.detail
    texts = [_FRAME.sub("", f.detail) if detailed else f.message for f in (one, other)]
    if one.fingerprint and other.fingerprint and texts[0] == texts[1]:
        return False  # The fingerprints saw a difference that these texts do not show.
    if one.source and other.source and one.source.split() != other.source.split():
        return False
    return without_transients(texts[0]) == without_transients(texts[1])
