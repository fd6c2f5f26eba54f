"""Judges one statement against what it did in one run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from docval.compare.difference import describe, excerpt
from docval.compare.spellings import is_unquoted, without_quotes
from docval.compare.tokens import CUT
from docval.compare.variation import without_values
from docval.core.claims import DocumentedError, class_name, error_in, members_in
from docval.core.gaps import Gap
from docval.core.model import Claim, Observation, Raised, Statement
from docval.gaps import wording
from docval.judge import claims
from docval.judge.rules import Rules

ASSIGNED = ("assignment", "an assignment prints nothing; the output shown is that of its value")
_UNQUOTED = ("spelling", "the docs leave out the quotes of a string")
_QUOTED = ("spelling", "the docs put quotes around printed text")
IGNORING = frozenset({"IGNORE_OUTPUT", "IGNORE_OUTPUT_3", "IGNORE_WANT"})
#: Of how many earlier statements a claim may include the unclaimed output.
_EARLIER = 32
#: How many lines a documented warning may be wrapped over.
_WARNING_LINES = 20
#: Its message starts with a line break.
_WRAPPED_WARNING = re.compile(r"Warning: *\n\s*")
_ADVICE = re.compile(r"\sHint: |\nException raised from ")
#: What some versions of Python add when they show these errors. It is no part of the message.
_SUGGESTED_FOR = ("NameError", "AttributeError", "ImportError")
_SUGGESTION = re.compile(r"(?:(?:\. Did| Or did) you (?:mean:|forget to import) '\w+'\??)+$")


@dataclass(frozen=True, slots=True)
class Verdict:
    state: Literal["ran", "value", "structure", "skipped", "failed"]
    #: Of the finding, where it failed.
    code: str = ""
    #: What is wrong; empty where the difference of `want` and `got` says it.
    message: str = ""
    #: Why it was skipped, or its claim not compared.
    reason: str | None = None
    gap: Gap | None = None
    #: The text that was compared; None where none was.
    want: str | None = None
    #: Each text that the claim may stand for, by a name that is the same in every run. The
    #: first is the one that a console shows.
    shown: dict[str, str] = field(default_factory=dict)
    #: The code and message of each note.
    notes: tuple[tuple[str, str], ...] = ()
    #: What a mended claim keeps above the new text; None where rewriting would hide a fault.
    kept: str | None = None
    #: Experiments found that the output differs between runs.
    varies: bool = False
    #: `shown` is from a run in which the random inputs had their documented values.
    replayed: bool = False
    #: Where it varies: the new output, with the documented values in place of those that vary.
    mended: str | None = None
    #: The output in the style of the comment that claims it.
    styled: str | None = None
    #: Why a comment, or a part of it, turned out to have no certain reading.
    unread: str | None = None

    @property
    def got(self) -> str:
        return next(iter(self.shown.values()), "")

    @property
    def mismatched(self) -> bool:
        return self.state == "failed" and bool(self.shown)


def unchecked(gap: Gap) -> Verdict:
    return Verdict("skipped", reason=wording.reason(gap), gap=gap)


def spelled(raised: Raised) -> str:
    return f"{raised.type}: {raised.message}" if raised.message else raised.type


def _outputs(rules: Rules, seen: Observation, earlier: Sequence[Observation]) -> dict[str, str]:
    """What a claim may stand for. Authors show a value, prints, or several at once."""
    if "SHOW_WARNINGS" in rules.flags:
        return {"output": seen.output + "".join(f"{rules.warning(w)}\n" for w in seen.warnings)}
    if rules.dialect.silence_is_claim:
        return {"output": seen.output}
    return rules.outputs(seen, [each for each in reversed(earlier) if each.output][:_EARLIER])


def compared(rules: Rules, want: str, shown: dict[str, str], code: str = "output") -> Verdict:
    verdict = Verdict("failed", code, want=want, shown=shown, kept="")
    for name, got in shown.items():
        if (comparison := rules.compare(want, got)).holds:
            notes = []
            if comparison.omitted:
                notes.append(("spelling", f"the docs leave out grad_fn={comparison.omitted}"))
            if name == "assigned":
                notes.append(ASSIGNED)
            if name == "echo" and rules.by_meaning:
                notes.append(("spelling", "the docs leave out what the statement prints"))
            return Verdict("value", want=want, shown={name: got} | shown, notes=tuple(notes))
    if not rules.by_meaning:
        return verdict
    if is_unquoted(want, verdict.got):
        return Verdict("value", want=want, shown=shown, notes=(_UNQUOTED,))
    if "MAY_VARY" in rules.flags or claims.may_vary(want):
        documented, printed = rules.readings_of(want)[-1], rules.printed(verdict.got, want)
        comparison = rules.compare_readings(documented, without_values(printed, strings=True))
        if comparison.holds:
            return Verdict("structure", want=want)
        return replace(verdict, message=describe(documented, printed, comparison), kept=None)
    return verdict


def _error(rules: Rules, error: DocumentedError, raised: Raised) -> Verdict:
    if raised.type in _SUGGESTED_FOR:
        raised = replace(raised, message=_SUGGESTION.sub("", raised.message))
        error = replace(error, text=_SUGGESTION.sub("", error.text))
    got = spelled(raised)
    same_type = class_name(error.type) == class_name(raised.type)
    if rules.by_meaning and (CUT in error.type or not error.type):
        same_type = not error.type or rules.compare(error.type, raised.type).holds
        same_type = same_type or rules.compare(error.text, got).holds
        if same_type and not error.message:
            return Verdict("value", want=error.text)
    if rules.flags & IGNORING - {"IGNORE_WANT"}:
        return Verdict("ran", reason=wording.IGNORED)
    if same_type and "IGNORE_EXCEPTION_DETAIL" in rules.flags:
        return Verdict("value", want=error.type)
    if not rules.by_meaning:
        verdict = compared(rules, error.text, {"error": got}, "error")
    elif same_type and not error.message:
        return Verdict("value", want=error.type)
    else:
        shown = {"error": f"{error.type}: {raised.message}"}
        if advice := _ADVICE.search(raised.message):
            shown["without advice"] = f"{error.type}: {raised.message[: advice.start()]}"
        verdict = compared(rules, error.text, shown, "error")
    if same_type or (verdict.state != "failed" and not rules.by_meaning):
        return replace(verdict, kept=error.before + error.header)
    message = f"documented {excerpt(error.type)}, got {excerpt(got, width=160)}"
    return Verdict("failed", "error", message, want=error.text)


def _wrong_cause(rules: Rules, error: DocumentedError, raised: Raised) -> Verdict | None:
    """Each cause in the docs must be in the chain, in order. The docs may leave some out."""
    chain = error_in(raised.traceback) if error.causes else None
    actual = [Raised(cause.type, cause.message) for cause in (chain.causes if chain else ())]
    remaining = iter(actual)
    for cause in error.causes:
        if all(_error(rules, cause, each).state == "failed" for each in remaining):
            got = excerpt(", then ".join(map(spelled, actual)), width=160) if actual else "none"
            message = f"documented the cause {excerpt(cause.text)}, got {got}"
            return Verdict("failed", "error", message, want=cause.text)
    return None


def _without_warnings(rules: Rules, want: str, seen: Observation) -> tuple[str, str | None]:
    """The claim without the warnings that were given, and the first one that was not."""
    lines, rest = want.split("\n"), []
    given = list(dict.fromkeys(map(rules.warning, seen.warnings)))
    index = 0
    while index < len(lines):
        match = claims.WARNING_LINE.fullmatch(lines[index].strip())
        index += 1
        if not match:
            rest.append(lines[index - 1])
            continue
        for end in range(index, min(index + _WARNING_LINES, len(lines)) + 1):
            text = claims.ORIGIN.sub("", "\n".join([match["text"], *lines[index:end]]))
            if any(rules.compare(text, warning).holds for warning in given):
                # Python shows the line that warned, indented, under a warning with a place.
                echoed = match["place"] and end < len(lines) and lines[end].startswith("  ")
                index = end + bool(echoed)
                break
        else:
            return want, match["text"]
    return "\n".join(rest), None


def _missing_warning(rules: Rules, missing: str, seen: Observation) -> Verdict:
    if not seen.warnings:
        message = f"documented {excerpt(missing, width=120)}, but no warning was given"
        return Verdict("failed", "warning", message, want=missing)
    warnings = enumerate(seen.warnings[:_EARLIER])
    given = {str(count): rules.warning(warned) for count, warned in warnings}
    return Verdict("failed", "warning", want=missing, shown=given)


def _raised(rules: Rules, claim: Claim | None, seen: Observation, raised: Raised) -> Verdict:
    error = claim.error_if_raised if claim else None
    if error and error.guessed and class_name(error.type) != class_name(raised.type):
        error = None
    if raised.syntax and not (error and class_name(error.type) == raised.type):
        error = None
    if error is None:
        code = "syntax" if raised.syntax else "error"
        return Verdict("failed", code, excerpt(spelled(raised), width=200), wording.RAISED)
    verdict = _error(rules, error, raised)
    if error.members is not None:
        if verdict.state == "value" and error.members:
            members = {"members": members_in(raised.traceback)}
            verdict = compared(rules, error.members, members, "error")
        verdict = replace(verdict, kept=None)
    if verdict.state != "failed" and (wrong := _wrong_cause(rules, error, raised)):
        return wrong
    if verdict.state != "failed" and rules.by_meaning and error.before.strip():
        before, missing = _without_warnings(rules, error.before, seen)
        if missing:
            return _missing_warning(rules, missing, seen)
        if (printed := compared(rules, before, {"output": seen.output})).state == "failed":
            return replace(printed, kept=None)
    return verdict


def judge(
    rules: Rules, statement: Statement, seen: Observation, earlier: Sequence[Observation] = ()
) -> Verdict:
    """`earlier` are the observations since the last claim."""
    if seen.skipped is not None:
        return unchecked(seen.skipped)
    claim = statement.claim
    if seen.raised:
        return _raised(rules, claim, seen, seen.raised)
    ignored = bool(rules.flags & IGNORING)
    if claim is None:
        if not rules.dialect.silence_is_claim or ignored:
            return Verdict("ran")
        verdict = compared(rules, "", _outputs(rules, seen, ()))
        return verdict if verdict.state == "failed" else Verdict("ran")

    want, error = claim.text, claim.error
    verdict = compared(rules, want, _outputs(rules, seen, earlier))
    # A statement that prints the error which it caught documents an output.
    if verdict.state == "failed" and error and (error.type or "Traceback") not in seen.printed:
        message = f"documented {excerpt(error.type or 'an error')}, but nothing was raised"
        return Verdict("failed", "error", message, want=want)
    if ignored:
        return Verdict("ran", reason=wording.IGNORED)
    if rules.by_meaning and claims.is_remark(want) and not seen.output.lstrip().startswith("#"):
        uncommented = compared(rules, claims.uncommented(want), verdict.shown)
        return (
            uncommented
            if uncommented.state == "value"
            else Verdict("ran", reason=wording.ONLY_A_REMARK)
        )
    prints = rules.by_meaning and seen.printed and seen.printed == seen.output
    if verdict.state == "failed" and prints and (bare := without_quotes(want, seen.output)) != want:
        verdict = compared(rules, bare, verdict.shown)
        return verdict if verdict.state == "failed" else replace(verdict, notes=(_QUOTED,))
    if verdict.state == "value" and want.strip() == CUT and "ELLIPSIS" in rules.flags:
        return Verdict("ran", reason=wording.ALL_CUT)
    want = _WRAPPED_WARNING.sub("Warning: ", want)
    if verdict.state != "failed" or "Warning: " not in want:
        return verdict
    if "SHOW_WARNINGS" in rules.flags:
        return replace(verdict, code="warning")
    if not rules.by_meaning or "Warning: " in seen.output:
        return verdict
    rest, missing = _without_warnings(rules, want, seen)
    if missing:
        return _missing_warning(rules, missing, seen)
    if rest == want:
        return verdict
    if not rest.strip():
        return Verdict("value", want=want)
    return replace(compared(rules, rest, _outputs(rules, seen, earlier)), kept=None)
