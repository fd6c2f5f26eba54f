"""Makes sense of reruns that were kept from repeating an upload, or a write to a shared folder."""

from __future__ import annotations

from dataclasses import replace

from docval.core.model import Trace


def completed(sealed: Trace, first: Trace) -> tuple[Trace, set[int]]:
    """A sealed run, with what the first run did in place of what it could not do itself.

    Also gives the indices of those statements: no experiment says anything about them.
    """
    if sealed.withheld is None:
        return sealed, set()
    own = dict(enumerate(sealed.observations))
    taken = {
        index
        for index in range(sealed.withheld, len(first.observations))
        if index not in own or own[index].skipped or own[index].raised
    }
    observations = (
        seen if i in taken else own.get(i, seen) for i, seen in enumerate(first.observations)
    )
    whole = replace(first, observations=tuple(observations), withheld=sealed.withheld)
    return replace(whole, fresh=sealed.fresh, seconds=sealed.seconds), taken
