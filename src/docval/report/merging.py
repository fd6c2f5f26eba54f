"""Joins the reports of a run's shards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from docval.core.model import Blocks, Report, Shard, UsageError
from docval.report import objects


def merge(reports: Mapping[str, Report]) -> Report:
    """Join the shards of one run, given by file name."""
    shards: dict[int, str] = {}
    first_name, first = next(iter(reports.items()))
    for name, report in reports.items():
        if report.shard is None or first.shard is None:
            raise UsageError(f"{name}: not a shard; it was made without --shard")
        if difference := _difference(report, first):
            raise UsageError(f"{name} and {first_name} are shards of different runs: {difference}")
        if report.shard.index in shards:
            other = shards[report.shard.index]
            raise UsageError(f"{name} repeats shard {_spell(report.shard)}, which is in {other}")
        if report.shard.size not in (None, len(report.examples)):
            raise UsageError(
                f"{name} is incomplete: it holds {len(report.examples)} of the "
                f"{report.shard.size} examples of shard {_spell(report.shard)}"
            )
        shards[report.shard.index] = name
    assert first.shard
    if missing := [n for n in range(1, first.shard.count + 1) if n not in shards]:
        spelled = ", ".join(_spell(replace(first.shard, index=n)) for n in missing[:20])
        raise UsageError(f"missing shard{'s' * (len(missing) > 1)} {spelled}")
    results = [result for report in reports.values() for result in report.examples]
    if repeated := [name for name, n in Counter(result.id for result in results).items() if n > 1]:
        raise UsageError(f"{repeated[0]} is in more than one shard")
    devices = sorted({report.environment.device for report in reports.values()})
    # Every shard reads all files, so each lists the blocks that are in no example.
    unrun = sorted({block for report in reports.values() for block in report.unrun_blocks})
    return Report(
        tuple(sorted(results, key=lambda result: (result.path, result.line, result.id))),
        replace(first.environment, device=", ".join(devices)),
        tuple(sorted({name for report in reports.values() for name in report.mended})),
        seconds=max(report.seconds for report in reports.values()),
        blocks=Blocks.of(sum(report.blocks.run for report in reports.values()), unrun),
        unrun_blocks=tuple(unrun),
        objects=objects.account((it for r in reports.values() for it in r.objects), results),
    )


def _spell(shard: Shard) -> str:
    return f"{shard.index}/{shard.count}"


def _difference(one: Report, other: Report) -> str | None:
    assert one.shard and other.shard
    if one.shard.count != other.shard.count:
        return f"one of {one.shard.count} shards, the other of {other.shard.count}"
    for tool in ("docval", "torch"):
        versions = getattr(one.environment, tool), getattr(other.environment, tool)
        if versions[0] != versions[1]:
            return f"{tool} {versions[0]} against {versions[1]}"
    if one.shard.plan != other.shard.plan:
        return "their examples, settings or `durations` differ"
    return None
