"""Accounts for every Python block: it ran, or there is a reason why not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from docval.core.model import Outcome, Result, UnrunBlock


def account(
    results: Iterable[Result], unread: Iterable[UnrunBlock]
) -> tuple[int, tuple[UnrunBlock, ...]]:
    """How many blocks ran, and the others. `unread` has those that are in no example."""
    ran = set()
    unrun = {(block.path, block.line): block for block in sorted(unread)}
    for result in results:
        blocks: dict[tuple[str, int], list[Outcome]] = defaultdict(list)
        for outcome in result.outcomes:
            blocks[outcome.path, outcome.block].append(outcome)
        for outcomes in blocks.values():
            # Examples may share a block, as `sphinx.ext.doctest` groups do, so its place names it.
            first = outcomes[0]
            if any(outcome.state != "skipped" for outcome in outcomes):
                ran.add((first.path, first.line))
            else:
                block = UnrunBlock(first.path, first.line, first.reason or "skipped")
                unrun.setdefault((first.path, first.line), block)
    return len(ran), tuple(sorted(block for place, block in unrun.items() if place not in ran))
