"""Makes sense of reruns that were kept from repeating an upload, or a write to a shared folder."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from docval.core.model import Trace


def completed(sealed: Trace, first: Trace, failures: Collection[int]) -> tuple[Trace, set[int]]:
    """A sealed run, with what the first run did in place of what it could not do itself.

    Once an effect is missing, a rerun can only explain `failures` of the first, and add none.
    Also gives the indices of the statements that it says nothing about.
    """
    if sealed.withheld is None:
        return sealed, set()
    own = {
        index: seen
        for index, seen in enumerate(sealed.observations)
        if index < sealed.withheld or (index in failures and not (seen.skipped or seen.raised))
    }
    observations = []
    for index, seen in enumerate(first.observations):
        # What the rerun noticed of draws and clocks still tells which outputs may vary.
        noticed = sealed.observations[index : index + 1]
        effects = noticed[0].effects if noticed and not noticed[0].skipped else seen.effects
        observations.append(own.get(index) or replace(seen, effects=effects))
    whole = replace(first, observations=tuple(observations), withheld=sealed.withheld)
    taken = set(range(len(observations))) - own.keys()
    return replace(whole, fresh=sealed.fresh, seconds=sealed.seconds, spared=sealed.spared), taken
