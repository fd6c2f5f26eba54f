"""Finds the failures that a skipped statement or another device explains.

Authors often write what follows a skip to hold without it, so such a claim is still compared.
Only where it does not hold is it left unchecked.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from docval.core.model import Statement
from docval.experiments.runs import Run
from docval.judge.flow import downstream, with_downstream
from docval.judge.statements import Verdict

_DEVICE = re.compile(r"cuda|\b(?:mps|xpu|gpu)\b", re.IGNORECASE)
_QUERY = re.compile(r"\b(?:cuda|mps|xpu|accelerator)\.(?:is_available|device_count)\(\)")
#: It changes where a value lives, and nothing else about it.
_MOVE = re.compile(r"(?:(\w+) = \1|[\w.]+)\.(?:cuda|xpu|to)\(.*")
_ASKS_WHERE = re.compile(r"\.(?:is_(?:cuda|mps|xpu|cpu)|get_device)\b")
_MISSING_FILE = re.compile(r"No such file or directory: ['\"]([^'\"]+)")
_BY_DEVICE = "depends on which device there is"


def excused(statements: Sequence[Statement], run: Run) -> Run:
    if not run.failures:
        return run
    skipped = {i for i, verdict in enumerate(run.verdicts) if verdict.state == "skipped"}
    moves = {i for i in skipped if _MOVE.fullmatch(statements[i].source)}
    queries = {i for i, statement in enumerate(statements) if _QUERY.search(statement.source)}
    after_skip = downstream(statements, skipped - moves)
    after_move = downstream(statements, moves)
    after_query = with_downstream(statements, queries)

    revised = {}
    for index in run.failures:
        verdict, source = run.verdicts[index], statements[index].source
        if index >= len(run.trace.observations) or verdict.code in ("syntax", "deprecation"):
            continue
        cause = after_skip.get(index)
        if raised := run.trace.observations[index].raised:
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
            revised[index] = run.verdicts[cause]
    return run.revised(revised)


def _about_the_device(source: str, verdict: Verdict) -> bool:
    named = {bool(_DEVICE.search(text)) for text in (verdict.want or "", verdict.got)}
    return verdict.want is not None and (len(named) > 1 or bool(_ASKS_WHERE.search(source)))
