"""Judges the claims that ordinary comments and output blocks make.

Such a text may turn out to be about something else, as `# (3, 3)` beside a module is. It is
then no claim at all: its statement merely ran.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from docval.compare.difference import excerpt
from docval.compare.styles import as_floats, hides_floats, restyled, with_shapes
from docval.core.claims import DocumentedError, Sighting
from docval.core.model import Claim, Observation, Raised, Statement
from docval.core.reprs import NUMBER, is_call, is_values
from docval.judge import statements
from docval.judge.rules import Rules
from docval.judge.statements import Verdict, unchecked

_NO_CLAIM = Verdict("ran")
_NEVER_RAN = Verdict("ran", reason="no example runs its line")
_DATUM = re.compile(rf"{NUMBER}|True|False")
_IGNORED = Verdict("ran", reason="output ignored by a directive")


def judge(
    rules: Rules, statement: Statement, seen: Observation, earlier: Sequence[Observation] = ()
) -> Verdict:
    """The verdict on any statement. `earlier` are the observations since the last claim."""
    verdict = _judge(rules, statement, seen, earlier)
    return verdict if _may_rewrite(statement.claim) else replace(verdict, kept=None)


def _may_rewrite(claim: Claim | None) -> bool:
    """A guess is left alone, and so are a demand and a claim with a remark that may rest on it."""
    if not claim or not claim.inferred or claim.form == "block":
        return True
    remark = re.search(r"\w", claim.tail.partition("#")[0])
    is_guess = claim.doubtful and claim.kind == "shape"
    return not (is_guess or remark or re.search(r"(?i)\b(?:should|must)\b", claim.lead))


def _judge(
    rules: Rules, statement: Statement, seen: Observation, earlier: Sequence[Observation]
) -> Verdict:
    claim = statement.claim
    if not claim or not claim.inferred:
        verdict = statements.judge(rules, statement, seen, earlier)
        return _explicit(rules, statement, seen, verdict)
    if seen.skipped is not None:
        return unchecked(seen.skipped)
    if seen.raised and not (claim.kind == "output" and (claim.error or not claim.text)):
        plain = statements.judge(rules, replace(statement, claim=None), seen)
        return _explicit(rules, statement, seen, plain)
    if rules.flags & statements.IGNORING and not seen.raised:
        return _IGNORED
    if claim.kind in ("error", "caught"):
        assert claim.error
        return _error(rules, claim, claim.error, seen.sightings)
    if claim.form == "block":
        return _block(rules, statement, claim, seen)
    if claim.kind != "shape" and statement.role != "comment":
        return _output(rules, statement, claim, seen)

    sightings = [each for each in seen.sightings if not each.missed]
    if claim.kind == "shape":
        verdicts = [_shape(rules, claim, each) for each in sightings]
    else:
        # In a loop, a comment shows one round or all of them.
        outputs = [each.output for each in sightings]
        texts = dict.fromkeys([*outputs[:1], "".join(outputs), *outputs] if outputs else ())
        shown = (Observation(output=text, printed=text) for text in texts)
        verdicts = [_output(rules, statement, claim, each) for each in shown]
    return _best(verdicts, seen.sightings)


def _best(verdicts: Sequence[Verdict], sightings: Iterable[Sighting]) -> Verdict:
    """A line may run many times, and a comment need fit only one of them."""
    if held := next((verdict for verdict in verdicts if verdict.state == "value"), None):
        return held
    if gap := next((each.missed for each in sightings if each.missed), None):
        return unchecked(gap)
    failed = (verdict for verdict in verdicts if verdict.state == "failed")
    return next(failed, _NO_CLAIM if verdicts else _NEVER_RAN)


def _explicit(rules: Rules, statement: Statement, seen: Observation, verdict: Verdict) -> Verdict:
    """What the forms of comments add to the usual verdict."""
    claim, raised = statement.claim, seen.raised
    if verdict.state != "failed" or not rules.by_meaning:
        return verdict
    errors = (watch.claim.error for watch in statement.watches if watch.claim.kind == "error")
    if raised and (expected := next((error.type for error in errors if error), "")):
        return replace(verdict, message=f"documented {expected}, got {verdict.message}")
    if not claim or claim.form not in ("comment", "trailing-comment"):
        return verdict
    if raised:
        fills = not claim.text and not raised.syntax
        shown = {"error": statements.spelled(raised)}
        return replace(verdict, reason=None, want="", shown=shown, kept="") if fills else verdict
    if verdict.got.startswith("torch.Size(") and is_values(claim.text):
        return _as_values(rules, claim, verdict.got) or verdict
    return verdict


def _as_values(rules: Rules, claim: Claim, got: str, same_form: bool = False) -> Verdict | None:
    if not (texts := restyled(claim.text, got, same_form)):
        return None
    # Rounding error shows in some runs only, and all runs must show one kind of number.
    spell = as_floats if hides_floats(claim.text, got) else str
    shown = {f"values {count}": spell(text) for count, text in enumerate(texts)}
    return replace(statements.compared(rules, spell(claim.text), shown), notes=(), styled=texts[0])


def _shape(rules: Rules, claim: Claim, seen: Sighting) -> Verdict:
    # `[2, 3]` may as well be the value.
    is_list = is_values(claim.text) and not is_call(claim.text)
    as_value = _as_values(rules, claim, seen.output, same_form=True) if is_list else None
    right = with_shapes(claim.text, claim.shapes, seen.shapes, claim.doubtful)
    if right == claim.text:
        return Verdict("value", want=claim.text, shown={"shape": right})
    fits = as_value and (
        as_value.state == "value" or "." not in as_value.got or claim.text[0] == "["
    )
    if right is None or fits:
        return as_value or _NO_CLAIM
    message = f"documented the shape {excerpt(claim.text)}, got {excerpt(right)}"
    return Verdict("failed", "output", message, want=claim.text, shown={"shape": right}, kept="")


def _output(rules: Rules, statement: Statement, claim: Claim, seen: Observation) -> Verdict:
    usual = _explicit(rules, statement, seen, statements.judge(rules, statement, seen))
    # A comment is no console, so what a console would show is not worth a note.
    usual = replace(usual, notes=())
    got = seen.output or seen.assigned or ""
    if is_values(claim.text) and not seen.raised:
        loose = _as_values(rules, claim, got, claim.doubtful)
        if loose and (loose.state == "value" or usual.state != "value"):
            return loose
    if usual.state != "failed":
        return usual
    if claim.kind == "value":
        return usual if is_call(claim.text) and seen.output else _NO_CLAIM
    return usual if not claim.doubtful or _resembles(claim, got) else _NO_CLAIM


def _resembles(claim: Claim, got: str) -> bool:
    """Whether free text is an output: it has the same words, or after a label, nearly so."""
    ours, theirs = (_DATUM.sub("0", text).split() for text in (claim.text, got))
    if ours == theirs or not claim.labelled or len(ours) != len(theirs):
        return ours == theirs
    return difflib.SequenceMatcher(None, " ".join(ours), " ".join(theirs)).ratio() >= 0.6


def _block(rules: Rules, statement: Statement, claim: Claim, seen: Observation) -> Verdict:
    """`seen` is the last statement of a block. Its sightings are of the ones before it."""
    before = "".join(each.output for each in seen.sightings)
    whole = replace(seen, output=before + seen.output, printed=before + seen.printed, assigned=None)
    for each in seen.sightings:
        if each.error_types and not seen.raised:
            whole = replace(whole, raised=Raised(each.error_types[0], each.error_message))
    if not (whole.output or whole.raised or whole.warnings or claim.error):
        return _NO_CLAIM
    parts = (whole, replace(seen, raised=whole.raised, assigned=None))
    return _best([_output(rules, statement, claim, part) for part in parts], seen.sightings)


def _error(
    rules: Rules, claim: Claim, error: DocumentedError, sightings: Sequence[Sighting]
) -> Verdict:
    raised = [each for each in sightings if each.error_types]
    if expected := next((each for each in raised if error.is_of(each.error_types)), None):
        return _NO_CLAIM if claim.kind == "caught" else _message(rules, error, expected)
    if not sightings or any(each.missed for each in sightings):
        return _best([], sightings)
    if claim.kind == "caught":
        note = ("error", "this `try` is there to print an error, but nothing was raised")
        return Verdict("ran", notes=(note,))
    got = f"got {raised[0].error_types[0]}" if raised else "but nothing was raised"
    message = f"documented {error.type.replace('BaseException', 'an error')}, {got}"
    return _NO_CLAIM if claim.doubtful else Verdict("failed", "error", message, want=claim.text)


def _message(rules: Rules, error: DocumentedError, seen: Sighting) -> Verdict:
    """A comment shortens a message or puts it in its own words. Only a near quote can be wrong."""
    ours, theirs = (re.findall(r"\w+", m.lower()) for m in (error.message, seen.error_message))
    remaining = iter(theirs)
    if "IGNORE_EXCEPTION_DETAIL" in rules.flags or all(word in remaining for word in ours):
        return Verdict("value", want=error.type)
    shared = difflib.SequenceMatcher(None, ours, theirs[:200], autojunk=False).get_matching_blocks()
    got = f"{error.type}: {seen.error_message}".partition("\n")[0]
    if len(ours) < 4 or sum(run.size for run in shared) < 0.7 * len(ours):
        return Verdict("value", want=error.type, notes=(("spelling", f"it raises {excerpt(got)}"),))
    return statements.compared(rules, error.text, {"error": got}, "error")


def as_notes(
    claimed: Sequence[Statement], verdicts: Sequence[Verdict], rules: Sequence[Rules]
) -> dict[int, Verdict]:
    """The new verdict on each wrong claim that is only worth a note."""
    revised = {}
    for index, (statement, verdict) in enumerate(zip(claimed, verdicts, strict=True)):
        claim = statement.claim
        # With a reason, it is the statement that failed, and not its claim.
        if claim and claim.severity == "note" and verdict.state == "failed" and not verdict.reason:
            if verdict.code == "error" and statement.role != "comment" and not verdict.want:
                continue
            message = verdict.message or rules[index].describe(verdict.want or "", verdict.got)
            revised[index] = Verdict("ran", notes=((verdict.code, f"in a comment: {message}"),))
    return revised


def is_counted(claim: Claim | None, verdict: Verdict) -> bool:
    """Whether a statement's claim counts as one. An unchecked guess must not lower the coverage."""
    if not claim or not claim.inferred:
        return bool(claim)
    if verdict.reason:
        return claim.severity == "error" and not claim.doubtful and claim.kind != "caught"
    return verdict.state != "ran"
