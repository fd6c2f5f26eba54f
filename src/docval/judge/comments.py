"""Judges the claims that ordinary comments and output blocks make.

Such a text may turn out to be about something else, as `# (3, 3)` beside a module is. It is
then unread: its statement merely ran.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from docval.compare.difference import excerpt
from docval.compare.spellings import modernised
from docval.compare.styles import COUNT, as_count, as_floats, hides_floats, is_near, restyled
from docval.core.claims import DocumentedError
from docval.core.comments import (
    TRAITS,
    Attribute,
    Error,
    Inferred,
    Output,
    Shape,
    Unread,
    Value,
    Warns,
)
from docval.core.model import Claim, Observation, Raised, Statement, UnreadComment
from docval.core.reprs import NUMBER, is_call, is_values
from docval.core.sightings import Sighting
from docval.gaps import wording
from docval.judge import statements
from docval.judge.rules import Rules
from docval.judge.shapes import judge_shape, open_reading
from docval.judge.statements import Verdict, unchecked

_NO_CLAIM = Verdict("ran")
_OTHER_KIND = Verdict("ran", unread=wording.OTHER_KIND)
_NEVER_RAN = Verdict("ran", reason=wording.NEVER_RAN)
_IGNORED = Verdict("ran", reason=wording.IGNORED)
_DATUM = re.compile(rf"{NUMBER}|True|False")
#: The share of its words that an unannounced block must have in common with the output.
_ALIKE = 0.6


def judge(
    rules: Rules, statement: Statement, seen: Observation, earlier: Sequence[Observation] = ()
) -> Verdict:
    """The verdict on any statement. `earlier` are the observations since the last claim."""
    claim = statement.claim
    if not isinstance(claim, Inferred):
        verdict = statements.judge(rules, statement, seen, earlier)
        return _explicit(rules, statement, seen, verdict)
    if isinstance(claim, Unread):
        return _NO_CLAIM
    if seen.skipped is not None:
        return unchecked(seen.skipped)
    if seen.raised and not (isinstance(claim, Output) and (claim.error or not claim.text)):
        plain = statements.judge(rules, replace(statement, claim=None), seen)
        return _explicit(rules, statement, seen, plain)
    if rules.flags & statements.IGNORING and not seen.raised:
        return _IGNORED
    verdict = _inferred(rules, statement, claim, seen)
    return verdict if claim.mendable else replace(verdict, kept=None)


def _inferred(rules: Rules, statement: Statement, claim: Inferred, seen: Observation) -> Verdict:
    sightings = list(dict.fromkeys(each for each in seen.sightings if not each.missed))
    if isinstance(claim, Error):
        assert claim.error
        return _error(rules, claim, claim.error, seen.sightings)
    if isinstance(claim, Warns):
        return _best([_warning(claim, sightings)] if sightings else [], seen.sightings)
    if isinstance(claim, Shape):
        return _best([_shape(rules, claim, each) for each in sightings], seen.sightings)
    if claim.form == "block":
        return _block(rules, statement, claim, seen)
    if statement.role != "comment" and not any(w.claim == claim for w in statement.watches):
        return _shown(rules, statement, claim, seen)
    # In a loop, a comment shows one round or all of them.
    outputs = [each.output for each in seen.sightings if not each.missed]
    whole = [] if claim.subjects or isinstance(claim, Attribute) else ["".join(outputs)]
    texts = dict.fromkeys([*outputs[:1], *whole, *outputs] if outputs else ())
    shown = (Observation(output=text, printed=text) for text in texts)
    return _best([_shown(rules, statement, claim, each) for each in shown], seen.sightings)


def _best(verdicts: Sequence[Verdict], sightings: Iterable[Sighting]) -> Verdict:
    """A line may run many times, and a comment need fit only one of them."""
    for state in ("value", "structure"):
        if held := next((verdict for verdict in verdicts if verdict.state == state), None):
            return held
    if gap := next((each.missed for each in sightings if each.missed), None):
        return unchecked(gap)
    failed = [verdict for verdict in verdicts if verdict.state == "failed"]
    if not failed or any(verdict.unread and verdict.notes for verdict in verdicts):
        return max(
            verdicts, key=lambda verdict: bool(verdict.unread and verdict.notes), default=_NEVER_RAN
        )
    return failed[0] if len({each.got for each in failed}) == 1 else replace(failed[0], kept=None)


def _explicit(rules: Rules, statement: Statement, seen: Observation, verdict: Verdict) -> Verdict:
    """What the forms of comments add to the usual verdict."""
    claim, raised = statement.claim, seen.raised
    if verdict.state != "failed" or not rules.by_meaning:
        return verdict
    watched = (watch.claim for watch in statement.watches)
    errors = (each.error for each in watched if isinstance(each, Error) and not each.caught)
    if raised and (expected := next((error.type for error in errors if error), "")):
        return replace(verdict, message=f"documented {expected}, got {verdict.message}")
    if not claim or claim.form not in ("comment", "trailing-comment"):
        return verdict
    if raised:
        fills = not claim.text and not raised.syntax
        shown = {"error": statements.spelled(raised)}
        return replace(verdict, reason=None, want="", shown=shown, kept="") if fills else verdict
    if verdict.got.startswith("torch.Size(") and is_values(claim.text):
        return _as_values(rules, claim.text, verdict.got) or verdict
    return verdict


def _shown(rules: Rules, statement: Statement, claim: Inferred, seen: Observation) -> Verdict:
    got = seen.output or seen.assigned or ""
    if isinstance(claim, Attribute):
        if claim.name in TRAITS:
            return _trait(claim, got)
        return _as_values(rules, claim.text, got) or _OTHER_KIND
    usual = _explicit(rules, statement, seen, statements.judge(rules, statement, seen))
    # A comment is no console, so what a console would show is not worth a note.
    usual = replace(usual, notes=())
    if isinstance(claim, Value):
        return _value(rules, claim, usual, got, printed=bool(seen.output) and not claim.subjects)
    if is_values(claim.text) and not seen.raised:
        loose = _as_values(rules, claim.text, got, claim.doubtful)
        if loose and not loose.unread and (loose.state == "value" or usual.state != "value"):
            return loose
    if usual.state != "failed" or not claim.doubtful or _words(claim.text) == _words(got):
        return usual
    if isinstance(claim, Output) and claim.labelled and _resembles(claim.text, got):
        return replace(usual, kept=None) if claim.form == "block" else usual
    looks_like_one = got.strip() and (claim.form == "block" or _DATUM.search(claim.text))
    return Verdict("ran", unread=wording.OTHER_WORDS) if looks_like_one else _NO_CLAIM


def _value(rules: Rules, claim: Value, usual: Verdict, got: str, printed: bool) -> Verdict:
    """`usual` is the verdict on the claim as a copy of the whole output."""
    for label in claim.labels:
        got = got.replace(label, " ")
    is_count = COUNT.fullmatch(claim.text) and not re.fullmatch(NUMBER, claim.text)
    if is_count or claim.approximate:
        texts = [as_count(claim.text, got)] if is_count else restyled(claim.text, got)
        if len(texts) != 1 or texts[0] is None:
            return usual if usual.state == "value" else _OTHER_KIND
        return _number(claim, texts[0])
    loose = _as_values(rules, claim.text, got, claim.doubtful)
    if loose and (loose.state == "value" or usual.state != "value"):
        return loose
    return usual if usual.state != "failed" or (is_call(claim.text) and printed) else _OTHER_KIND


def _number(claim: Value, right: str) -> Verdict:
    """A count or an estimate. `right` is the result, in the style of the claim."""
    holds = is_near(claim.text, right) if claim.approximate else right == claim.text
    message = f"documented {'about ' * claim.approximate}{claim.text}, got {excerpt(right)}"
    if holds is None:
        return open_reading(f"{message}, which is neither near nor far")
    # Experiments compare these texts, which must show one kind of number.
    want, shown = (as_floats(re.sub(r"(?<=\d)[,_](?=\d{3})", "", t)) for t in (claim.text, right))
    if holds:
        return Verdict("value", want=want, shown={"number": want})
    kept = None if claim.approximate else ""
    shows = {"number": shown}
    return Verdict("failed", "output", message, want=want, shown=shows, kept=kept, styled=right)


def _as_values(rules: Rules, want: str, got: str, same_form: bool = False) -> Verdict | None:
    if not (texts := restyled(want, got, same_form)):
        return None
    # Rounding error shows in some runs only, and all runs must show one kind of number.
    spell = as_floats if hides_floats(want, got) else str
    shown = {f"values {count}": spell(text) for count, text in enumerate(texts)}
    verdict = replace(statements.compared(rules, spell(want), shown), notes=(), styled=texts[0])
    wrong = [text for text in texts if not rules.compare(spell(want), spell(text)).holds]
    if len(set(texts)) == 1 or not wrong:
        return verdict
    if verdict.state == "failed":
        return replace(verdict, kept=None)
    if want in ("True", "False") and is_values(got):  # One answer to several questions.
        return replace(statements.compared(rules, want, {"output": got}), kept=None)
    return open_reading(f"{excerpt(want)} fits only some of the values in {excerpt(got)}")


def _trait(claim: Attribute, got: str) -> Verdict:
    values = set(re.findall(rf"(?<![\w.])(?:{TRAITS[claim.name]})\b", got))
    if len(values) != 1:
        return Verdict("ran", unread=f"the code gives no single `{claim.name}`")
    library, dot, name = claim.text.rpartition(".")
    actual = values.pop().rpartition(".")[2]
    if claim.name == "dtype":
        is_family = name in ("float", "int") and not library and name in actual
        holds = is_family or modernised(f"torch.{name}") == f"torch.{actual}"
    else:
        holds = name in (actual, actual.rstrip("0123456789"))
    right = claim.text if holds else library + dot + actual
    message = f"{claim.name}: documented {claim.text}, got {right}"
    verdict = Verdict("value", want=claim.text, shown={claim.name: right})
    # `<None>` would be no value.
    kept = "" if right != "None" or not claim.lead.endswith("<") else None
    return (
        verdict
        if holds
        else replace(verdict, state="failed", code="output", message=message, kept=kept)
    )


def _shape(rules: Rules, claim: Shape, seen: Sighting) -> Verdict:
    """Without a label, `[2, 3]` is the value of a vector that has two elements."""
    verdict = judge_shape(claim, seen)
    if claim.labelled or seen.shows_shapes or not is_values(claim.text) or claim.text == "()":
        return verdict
    is_square = claim.text[0] == "["
    as_value = _as_values(rules, claim.text, seen.output, same_form=True)
    if as_value is None:
        if not (is_square and seen.shows and seen.output):
            return verdict
        if verdict.state == "value":
            return open_reading(f"{claim.text} is the shape of the vector shown, and not its value")
        return replace(verdict, kept=None)  # It may list too few values.
    if (is_square and seen.shows) or not any(seen.shapes):
        return as_value
    if len(claim.shapes[0].axes) == 1 or (verdict.unread and as_value.state != "value"):
        return verdict
    # As a shape it has the wrong rank. If it is no value either, it is false both ways.
    is_value = as_value.state == "value" or is_square or "." not in as_value.got
    return replace(as_value if is_value else verdict, kept=None)


def _words(text: str) -> list[str]:
    return _DATUM.sub("0", text).split()


def _resembles(want: str, got: str) -> bool:
    """Whether a text is this output, however stale. A few lines of a long one are an excerpt."""
    ours, theirs = ({*re.findall(r"[^\W\d]+", text)} for text in (want, got))
    if 2 * len(want.strip().splitlines()) < len(got.strip().splitlines()):
        return False
    if len(ours & theirs) >= _ALIKE * max(len(ours), 1):
        return True
    # A short line may have lost its only word to a new spelling.
    old, new = _words(want), _words(got)
    matcher = difflib.SequenceMatcher(None, " ".join(old), " ".join(new))
    return len(old) == len(new) and matcher.ratio() >= _ALIKE


def _block(rules: Rules, statement: Statement, claim: Inferred, seen: Observation) -> Verdict:
    """`seen` is the last statement of a block. Its sightings are of the ones before it."""
    before = "".join(each.output for each in seen.sightings)
    whole = replace(seen, output=before + seen.output, printed=before + seen.printed, assigned=None)
    for each in seen.sightings:
        if each.error_types and not seen.raised:
            whole = replace(whole, raised=Raised(each.error_types[0], each.error_message))
    if not (whole.output or whole.raised or whole.warnings or claim.error):
        return _NO_CLAIM if claim.doubtful else Verdict("ran", unread=wording.SHOWS_NOTHING)
    parts = (whole, replace(seen, raised=whole.raised, assigned=None))
    verdicts = [_shown(rules, statement, claim, part) for part in parts]
    verdict = _best(verdicts, seen.sightings)
    return verdicts[0] if verdict.state == verdicts[0].state == "failed" else verdict


def _warning(claim: Warns, sightings: Sequence[Sighting]) -> Verdict:
    category = claim.text.partition(":")[0]
    given = [name for each in sightings for name in each.warnings]
    if category in given:
        return Verdict("structure" if ":" in claim.text else "value")
    if given:
        return open_reading(f"it names a {category}, and the code gives a {given[0]}")
    message = f"documented {category}, but no warning was given"
    return Verdict("failed", "warning", message, want=claim.text)


def _error(
    rules: Rules, claim: Error, error: DocumentedError, sightings: Sequence[Sighting]
) -> Verdict:
    raised = [each for each in sightings if each.error_types]
    if expected := next((each for each in raised if claim.allows(each)), None):
        return _NO_CLAIM if claim.caught else _message(rules, error, expected)
    if not sightings or any(each.missed for each in sightings):
        return _best([], sightings)
    if claim.caught:
        note = ("error", "this `try` is there to print an error, but nothing was raised")
        return Verdict("ran", notes=(note,))
    if claim.doubtful:
        return Verdict("ran", unread=wording.MAYBE_NO_ERROR)
    got = f"got {raised[0].error_types[0]}" if raised else "but nothing was raised"
    documented = error.type.replace("BaseException", "") or "an error"
    return Verdict("failed", "error", f"documented {documented}, {got}", want=claim.text)


def _message(rules: Rules, error: DocumentedError, seen: Sighting) -> Verdict:
    """A comment may shorten a message or put it in its own words. Only a quote can be wrong."""
    ours, theirs = (re.findall(r"\w+", m.lower()) for m in (error.message, seen.error_message))
    remaining = iter(theirs)
    if "IGNORE_EXCEPTION_DETAIL" in rules.flags or all(word in remaining for word in ours):
        return Verdict("value", want=error.type)
    shared = difflib.SequenceMatcher(None, ours, theirs[:200], autojunk=False).get_matching_blocks()
    got = f"{error.type}: {seen.error_message}".partition("\n")[0]
    if len(ours) >= 4 and sum(run.size for run in shared) >= 0.7 * len(ours):
        return statements.compared(rules, error.text, {"error": got}, "error")
    if seen.misquoted:  # The page teaches one error and shows another, which `fix` would hide.
        message = f"documented {excerpt(error.text)}, got {excerpt(got, width=160)}"
        return Verdict("failed", "error", message, want=error.text)
    return Verdict("structure", notes=(("spelling", f"it raises {excerpt(got)}"),))


def as_notes(
    claimed: Sequence[Statement], verdicts: Sequence[Verdict], rules: Sequence[Rules]
) -> dict[int, Verdict]:
    """The new verdict on each wrong claim that is only worth a note."""
    revised = {}
    for index, (statement, verdict) in enumerate(zip(claimed, verdicts, strict=True)):
        claim = blamed_comment(statement, verdict)
        if claim and claim.severity == "note":
            message = verdict.message or rules[index].describe(verdict.want or "", verdict.got)
            revised[index] = Verdict("ran", notes=((verdict.code, f"in a comment: {message}"),))
    return revised


def blamed_comment(statement: Statement, verdict: Verdict) -> Inferred | None:
    """The comment that a verdict finds false. With a reason, it is the statement that failed."""
    claim = statement.claim
    if not isinstance(claim, Inferred) or verdict.state != "failed" or verdict.reason:
        return None
    raised = verdict.code == "error" and statement.role != "comment" and not verdict.want
    return None if raised or claim.form == "directive" else claim


def how_it_was_read(claim: Inferred) -> str:
    what = "block below" if claim.form == "block" else "comment"
    return (
        f"The {what} was read as {claim.reading}. "
        "If it is no claim, add `# docval: +IGNORE(comment)` beside the statement."
    )


def is_counted(claim: Claim | None, verdict: Verdict) -> bool:
    """Whether a statement's claim counts as one. An unchecked guess must not lower the coverage."""
    if not isinstance(claim, Inferred):
        return bool(claim)
    if isinstance(claim, Unread) or (isinstance(claim, Error) and claim.caught and verdict.reason):
        return False
    if verdict.reason:
        return claim.severity == "error" and not claim.doubtful
    return verdict.state != "ran"


def unread_comments(pairs: Iterable[tuple[Statement, Verdict]]) -> tuple[UnreadComment, ...]:
    """One for each comment that was not read, in whole or in part."""
    found: dict[tuple[str, int], UnreadComment] = {}
    for statement, verdict in pairs:
        if not isinstance(claim := statement.claim, Inferred):
            continue
        reason = claim.reason if isinstance(claim, Unread) else verdict.unread
        if verdict.reason and claim.doubtful and not isinstance(claim, Output):
            reason = wording.READING_NEEDS_A_RUN
        if reason:
            line = statement.cell.line_in_file(claim.line) if statement.cell else claim.line
            text = excerpt((claim.lead + claim.text + claim.tail).lstrip("# "), width=100)
            found.setdefault(
                (statement.path, claim.line), UnreadComment(statement.path, line, text, reason)
            )
    return tuple(found[place] for place in sorted(found))
