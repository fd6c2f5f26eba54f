"""Finds the failures that a skipped statement or another device explains.

Authors often write what follows a skip to hold without it, so such a claim is still compared.
Only where it does not hold is it left unchecked.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from docval.core.flow import downstream, names_of
from docval.core.model import Observation, Statement
from docval.judge.statements import Verdict

_DEVICE = re.compile(r"cuda|\b(?:mps|xpu|gpu)\b", re.IGNORECASE)
_QUERY = re.compile(r"\b(?:cuda|mps|xpu|accelerator)\.(?:is_available|device_count)\(\)")
#: It changes where a value lives, and nothing else about it.
_MOVE = re.compile(r"(?:(\w+) = \1|[\w.]+)\.(?:cuda|xpu|to)\(.*")
_ASKS_WHERE = re.compile(r"\.(?:is_(?:cuda|mps|xpu|cpu)|get_device)\b")
_MISSING_FILE = re.compile(r"No such file or directory: ['\"]([^'\"]+)")
_BY_DEVICE = "depends on which device there is"


def explained_by_skips(
    statements: Sequence[Statement],
    observations: Sequence[Observation],
    verdicts: Sequence[Verdict],
) -> dict[int, Verdict]:
    """The new verdict on each failed statement that is left unchecked."""
    failures = [index for index, verdict in enumerate(verdicts) if verdict.state == "failed"]
    if not failures:
        return {}
    sources = [statement.source for statement in statements]
    skipped = {i for i, verdict in enumerate(verdicts) if verdict.state == "skipped"}
    moves = {i for i in skipped if _MOVE.fullmatch(statements[i].source)}
    queries = {i for i, statement in enumerate(statements) if _QUERY.search(statement.source)}
    writes = {i: names_of(sources[i]).called | names_of(sources[i]).passed for i in skipped}
    after_skip = downstream(sources, {i: writes[i] for i in skipped - moves})
    after_move = downstream(sources, {i: writes[i] for i in moves})
    after_query = queries | downstream(sources, dict.fromkeys(queries, ())).keys()

    revised = {}
    for index in failures:
        verdict, source = verdicts[index], statements[index].source
        if index >= len(observations) or verdict.code in ("syntax", "deprecation"):
            continue
        cause = after_skip.get(index)
        if raised := observations[index].raised:
            if raised.type == "NameError":
                continue
            if file := _MISSING_FILE.search(raised.message):
                writers = (i for i in skipped if i < index and file[1] in statements[i].source)
                cause = min(writers, default=cause)
        elif cause is None and _about_the_device(source, verdict):
            cause = after_move.get(index)
            if cause is None and index in after_query:
                revised[index] = Verdict("skipped", reason=_BY_DEVICE)
        elif index in queries and source.startswith("if ") and not verdict.got:
            revised[index] = Verdict("skipped", reason=_BY_DEVICE)
        if cause is not None:
            revised[index] = verdicts[cause]
    return revised


def _about_the_device(source: str, verdict: Verdict) -> bool:
    named = {bool(_DEVICE.search(text)) for text in (verdict.want or "", verdict.got)}
    return verdict.want is not None and (len(named) > 1 or bool(_ASKS_WHERE.search(source)))
