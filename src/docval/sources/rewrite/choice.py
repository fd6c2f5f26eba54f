"""Decides which failed claims may be rewritten, and to what."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from docval.core.flow import names_of
from docval.core.local_paths import local_paths
from docval.core.model import Claim, Example, Finding, Outcome, Result, Statement
from docval.core.secrets import MASK, masked
from docval.sources.rewrite.ellipses import keep_ellipses
from docval.sources.rewrite.literals import parse
from docval.sources.rewrite.mend import Mend, Refusal, Unmendable
from docval.sources.rewrite.prose import authors_text

_ADDRESS = re.compile(r"(?<= at 0x)[0-9a-fA-F]{6,}")
#: After one of these, the numbers that an example prints are themselves in doubt.
_WRONG_AUTOGRAD = ("gradient", "saved-tensor", "use-after-free")
_WRONG_GRADIENT = "the example has a wrong gradient, which a new output would hide"
_AFTER_A_SKIP = "an earlier statement was skipped, and may change this output"
#: One line may hold two claims, such as an output and a shape.
_Place = tuple[str, int, Claim | None]


def choose(checked: Iterable[tuple[Example, Result]]) -> tuple[list[Mend], list[Refusal]]:
    """The mends, and the stale claims that are held back. Other failures are in neither."""
    wishes: dict[_Place, set[str | None]] = defaultdict(set)
    mends: dict[_Place, Mend] = {}
    refusals = set()
    for example, result in checked:
        for statement, outcome, obstacle in _statements(example, result):
            place = statement.path, statement.line, statement.claim
            if outcome.state != "skipped" and outcome.replacement is None:
                wishes[place].add(None)
            if outcome.replacement is None:
                continue
            try:
                if obstacle:
                    raise Unmendable(obstacle)
                mends[place] = Mend(statement, claim_text(statement, outcome.replacement))
                wishes[place].add(mends[place].text)
            except Unmendable as reason:
                wishes[place].add(None)
                refusals.add(Refusal(statement.path, statement.line_in_file, str(reason)))
    for place in [place for place in mends if len(wishes[place]) > 1]:
        del mends[place]
        refusals.add(
            Refusal(*place[:2], "several examples share this text, and they disagree on it")
        )
    return list(mends.values()), sorted(refusals)


def _statements(
    example: Example, result: Result
) -> Iterator[tuple[Statement, Outcome, str | None]]:
    """Each statement and its outcome, with the reason why its output cannot be trusted."""
    obstacle = None
    if not example.located:
        obstacle = "its text is in no source file"
    elif result.status == "flaky":
        obstacle = "the example is flaky"
    tainted = _after_wrong_autograd(example, result)
    after_a_skip = False
    for index, (statement, outcome) in enumerate(
        zip(example.statements, result.outcomes, strict=False)
    ):
        reached = after_a_skip and outcome.replacement is not None and not _stands_alone(statement)
        yield (
            statement,
            outcome,
            obstacle
            or (_WRONG_GRADIENT if index in tainted else _AFTER_A_SKIP if reached else None),
        )
        unmended = outcome.state == "failed" and outcome.replacement is None
        if unmended and statement.source and _broke(statement, result.errors):
            obstacle = obstacle or "an earlier statement fails, and this output may follow from it"
        after_a_skip = after_a_skip or (outcome.state == "skipped" and not _only_shows(statement))


def _after_wrong_autograd(example: Example, result: Result) -> set[int]:
    """The statements that a wrong backward can reach, through any variable that it came near."""
    places = {(it.path, it.line) for it in result.gradients if it.verdict == "wrong"}
    places |= {(it.path, it.line) for it in result.errors if it.code in _WRONG_AUTOGRAD}
    reached: set[int] = set()
    marked: set[str] = set()
    #: For each variable, those from which it was made: an optimizer holds its model's weights.
    sources: dict[str, frozenset[str]] = {}
    unplaced = set(places)
    for index, statement in enumerate(example.statements if places else ()):
        names = names_of(statement.source or statement.about)
        lines = range(statement.line, statement.line + statement.source.count("\n") + 1)
        own = {(path, line) for path, line in places if path == statement.path and line in lines}
        used = frozenset[str]().union(*(sources[it] | {it} for it in names.used if it in sources))
        unplaced -= own
        if own or used & marked:
            reached.add(index)
            marked |= names.bound | used
        else:
            marked -= names.bound
        sources |= dict.fromkeys(names.bound - names.imported, used - names.bound)
    # Nothing tells which statements apply a library's Function.
    return set(range(len(example.statements))) if unplaced else reached


def _only_shows(statement: Statement) -> bool:
    """Whether a statement can change nothing, as `x` and `print(x.shape)` cannot.

    Any other call may reach later outputs through a library's state, a file or a variable.
    """
    try:
        body = parse(statement.source).body
    except (SyntaxError, ValueError):
        return False
    calls = (node for line in body for node in ast.walk(line) if isinstance(node, ast.Call))
    only_prints = all(ast.unparse(call.func) == "print" for call in calls)
    return only_prints and all(isinstance(line, ast.Expr) for line in body)


def _stands_alone(statement: Statement) -> bool:
    """Whether nothing earlier can matter to a statement, as to `1 + 1`."""
    names = names_of(statement.source).mentioned
    return bool(statement.source) and names <= {"print", "len", "sum", "sorted", "list", "range"}


def _broke(statement: Statement, errors: Iterable[Finding]) -> bool:
    return any(
        finding.code in ("error", "syntax")
        and (finding.path, finding.line) == (statement.path, statement.line_in_file)
        for finding in errors
    )


def claim_text(statement: Statement, replacement: str) -> str:
    """What to write under a statement that printed `replacement`."""
    claim = statement.claim
    prompt = claim is None or claim.form == "prompt"
    stack, stale, text = [], claim.text if claim else "", replacement
    if claim and (error := claim.error) and error.header:
        above = error.before + error.header
        stack, stale, text = above.splitlines(), error.text, replacement.removeprefix(above)
    if stale and _kind_of(stale) != _kind_of(text) and _is_assignment(statement):
        raise Unmendable("the output under this assignment shows something other than its value")
    if not (claim and claim.is_stored) and (line := authors_text(stale, text)):
        raise Unmendable(f"{line[:60]!r} may be the author's text, which a new output would delete")
    if "ELLIPSIS" in statement.flags:
        text = _ADDRESS.sub("...", text)
        kept = keep_ellipses(stale.replace("<BLANKLINE>", ""), text)
        # Right under a prompt, or in a traceback's stack, leading dots mean something else.
        if not (kept.lstrip().startswith("...") and (prompt or stack)):
            text = kept
    if masked(text).count(MASK) > stale.count(MASK):
        raise Unmendable("the output holds a secret")
    if any(path not in stale + statement.source for path in local_paths(text)):
        raise Unmendable("the output holds a path of this machine")
    lines = text.split("\n") if text else []
    if not prompt:
        return "\n".join([*stack, *(line.rstrip() for line in lines)]).strip("\n")
    if any(line.lstrip().startswith(">>>") for line in lines) or (
        not stack and re.match(r" *\.\.\.(\s|$)", text)
    ):
        raise Unmendable("the output has a line that would be read as a prompt")
    return "\n".join([*stack, *(line if line.strip() else "<BLANKLINE>" for line in lines)])


def _is_assignment(statement: Statement) -> bool:
    try:
        body = parse(statement.source).body
    except (SyntaxError, ValueError):
        return False
    return bool(body) and isinstance(body[-1], ast.Assign | ast.AnnAssign | ast.AugAssign)


def _kind_of(text: str) -> str | None:
    """`torch.Size` for `torch.Size([2])`; None for what is no call."""
    call = re.match(r"\s*([\w.]+)\(", text)
    return call[1] if call else None
