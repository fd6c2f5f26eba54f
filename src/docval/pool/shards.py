"""Splits a run between machines."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence

from docval.core.config import Settings
from docval.core.digests import digest
from docval.core.model import Example, Shard


def estimate(example: Example) -> float:
    """Seconds, for an example that has never been timed."""
    return 0.002 * (1 + len(example.statements)) + example.policy.long_running


def select(
    examples: Sequence[Example], settings: Settings, durations: Mapping[str, float]
) -> tuple[list[Example], Shard | None]:
    """This shard's examples. The cache's timings play no part, as they differ between machines."""
    if settings.shard is None:
        return list(examples), None
    index, count = settings.shard
    costs = {example.id: durations.get(example.id) or estimate(example) for example in examples}
    loads = [(0.0, number) for number in range(1, min(count, len(costs)) + 1)]
    owners = {}
    for name in sorted(costs, key=lambda name: (-costs[name], name)):
        load, owners[name] = loads[0]
        heapq.heapreplace(loads, (load + costs[name], owners[name]))
    judged = f"{settings.dialect} {settings.seed} {settings.setup} {settings.flags}"
    plan = digest(judged, *sorted(f"{owners[e.id]} {e.id} {_content(e)}" for e in examples))
    return [e for e in examples if owners[e.id] == index], Shard(index, count, plan)


def _content(example: Example) -> str:
    return digest(*(f"{s.source}\0{s.claim and s.claim.text}" for s in example.statements))
