"""Tallies the failures that an undefined name causes, with the import that mends each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from docval.core.model import Report
from docval.judge.hints import DEFINE_HINT, IMPORT_HINT, UNDEFINED

_LEAST_FAILURES, _MOST_NAMES = 3, 30
_IMPORT = re.compile(IMPORT_HINT.format("(.*)"))


def tally(report: Report) -> Iterator[str]:
    counts: Counter[str] = Counter()
    lines: dict[str, str] = {}
    may_be_left_open = False
    for finding in (f for result in report.examples if not result.known for f in result.errors):
        if finding.cause and finding.cause.startswith(UNDEFINED):
            name = finding.cause.removeprefix(UNDEFINED)
            counts[name] += 1
            if line := _IMPORT.fullmatch(finding.hint or ""):
                lines[name] = line[1]
            may_be_left_open |= finding.hint == DEFINE_HINT.format(name)
    if counts.total() < _LEAST_FAILURES:
        return
    yield "Undefined names, with their failures and the line of `setup` that mends them:"
    shown = counts.most_common(_MOST_NAMES)
    width = max(len(name) for name, _ in shown)
    for name, number in shown:
        yield f"  {number:>5,}  {name:{width}}  {lines.get(name, '(no import is known)')}"
    if others := len(counts) - len(shown):
        yield f"  {counts.total() - sum(n for _, n in shown):>5,}  for {others:,} other names"
    if may_be_left_open:
        yield "  If examples leave such names to the reader, set `allow-undefined-names`."
