"""Finds the failures that a skipped statement or another device explains.

Authors often write what follows a skip to hold without it, so such a claim is still compared.
Only where it does not hold is it left unchecked.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from docval.core.flow import downstream, names_of
from docval.core.model import Observation, Statement
from docval.judge.statements import Verdict

_DEVICE = re.compile(r"cuda|\b(?:mps|xpu|gpu)\b", re.IGNORECASE)
_ASKS_WHERE = frozenset({"is_cuda", "is_mps", "is_xpu", "is_cpu", "get_device"})
_MISSING_FILE = re.compile(r"No such file or directory: ['\"]([^'\"]+)")


def explained_by_skips(
    statements: Sequence[Statement],
    observations: Sequence[Observation],
    verdicts: Sequence[Verdict],
) -> dict[int, Verdict]:
    """The new verdict on each failed statement that is left unchecked."""
    observed = range(len(observations))
    failures = [i for i in observed if verdicts[i].code not in ("", "syntax", "deprecation")]
    causes = {i: verdicts[i] for i in observed if observations[i].skipped is not None}
    queries = {i: seen.effects.device for i, seen in enumerate(observations) if seen.effects.device}
    if not failures or not (causes or queries):
        return {}
    sources = [statement.source for statement in statements]
    handed = {i: names_of(sources[i]).called | names_of(sources[i]).passed for i in causes}
    # Nobody wrote what follows a fragment to hold without it.
    given = {i: names_of(sources[i]).given for i in causes if statements[i].may_be_fragment}
    writes = {i: handed[i].union(given.get(i, ())) - observations[i].effects.spared for i in causes}
    moves = {i: handed[i] for i in causes if _only_moves(sources[i])}
    after_skip = downstream(sources, {i: writes[i] for i in writes.keys() - moves})
    after_device = downstream(sources, moves | dict.fromkeys(queries, ())) | {i: i for i in queries}
    causes = {i: Verdict("skipped", reason=reason) for i, reason in queries.items()} | causes
    asking = {i: () for i in observed if names_of(sources[i]).mentioned & _ASKS_WHERE}
    asks_where = asking.keys() | downstream(sources, asking)

    revised = {}
    for index in failures:
        # A stored output is that of its whole cell.
        claim, cell = statements[index].claim, statements[index].cell
        is_stored = claim and claim.is_stored
        own = [i for i in range(index + 1) if statements[i].cell == cell] if is_stored else [index]
        verdict, cause = (
            verdicts[index],
            next((after_skip[i] for i in own if i in after_skip), None),
        )
        if raised := observations[index].raised:
            if raised.type == "NameError":
                continue
            if file := _MISSING_FILE.search(raised.message):
                writers = (i for i in handed if i < index and file[1] in sources[i])
                cause = min(writers, default=downstream(sources, handed).get(index))
        elif cause is None and verdict.want is not None:
            names_a_device = {bool(_DEVICE.search(text)) for text in (verdict.want, verdict.got)}
            if len(names_a_device) > 1 or index in asks_where:
                cause = after_device.get(index)
        if cause is not None:
            revised[index] = causes[cause]
    return revised


def _only_moves(source: str) -> bool:
    """Whether a statement changes where a value lives, and nothing else: `x = x.cuda()`."""
    names = names_of(source)
    match ast.parse(source).body if names.compiles else None:
        case [ast.Expr(ast.Call(ast.Attribute(attr="cuda" | "xpu" | "to")))]:
            return True
        case [ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(owner, "cuda" | "xpu" | "to")))]:
            return isinstance(owner, ast.Name) and owner.id == name
    return False
