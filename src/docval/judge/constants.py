"""Judges the statements that depend on an overridden constant: their values are not the docs'."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from docval.compare.variation import without_values
from docval.core.constants import Constant
from docval.core.flow import names_of
from docval.core.gaps import Gap, Need
from docval.core.model import Claim, Observation, Statement
from docval.judge.rules import Rules
from docval.judge.statements import Verdict, unchecked

#: Stands for the state of the random generators.
_GENERATORS = ".random"
#: What one statement saves under such a name, another may load.
_FILE = re.compile(r"""(?<=["'])[^"'\s]*[./][A-Za-z][^"'\s]*(?=["'])""")
#: The first word of a line that goes on to a number: `loss` in `loss: 0.25`.
_LABEL = re.compile(r"^\W*([A-Za-z]+)(?=.*\d)", re.MULTILINE)


def shortened(
    statements: Sequence[Statement],
    observations: Sequence[Observation],
    verdicts: Sequence[Verdict],
    rules: Sequence[Rules],
) -> Iterator[Verdict]:
    """The verdicts, with those that depend on a constant judged by structure alone."""
    reached = dict(enumerate(_dependence(statements, observations)))
    for index, verdict in enumerate(verdicts):
        if not reached.get(index):
            yield verdict
            continue
        reason = f"checked with {', '.join(sorted(f'`{it}`' for it in reached[index]))}"
        raised = observations[index].raised
        if raised and raised.type == "AssertionError":
            yield unchecked(Gap(Need.DIRECTIVE, f"its assertion need not hold when {reason}"))
        elif raised or verdict.state not in ("value", "failed") or not statements[index].claim:
            yield verdict
        elif verdict.state == "value" or _has_structure(rules[index], verdict):
            yield Verdict("structure", reason=reason, want=verdict.want)
        elif _has_other_labels(verdict):
            message = f"documented {verdict.want!r:.80}, got {verdict.got.strip()!r:.80}, {reason}"
            yield Verdict("failed", verdict.code, message, want=verdict.want)
        else:
            yield Verdict("ran", reason=f"its output has another form when {reason}")


def _has_structure(rules: Rules, verdict: Verdict) -> bool:
    """Whether each line has the form of a documented one. A log has a line for each round."""
    want = verdict.want or ""

    def fits(want: str, got: str) -> bool:
        printed = without_values(rules.printed(got, want), strings=True)
        return rules.compare_readings(rules.readings_of(want)[-1], printed).holds

    documented = set(re.sub(r"\d+", "1", want).splitlines())
    lines = set(re.sub(r"\d+", "1", verdict.got).splitlines())
    return bool(verdict.got) and (
        fits(want, verdict.got) or all(any(fits(it, line) for it in documented) for line in lines)
    )


def _has_other_labels(verdict: Verdict) -> bool:
    """Other values change the numbers and the length of an output, but not all its labels."""
    documented, shown = (set(_LABEL.findall(text)) for text in (verdict.want or "", verdict.got))
    return bool(documented and shown) and documented.isdisjoint(shown)


def _dependence(
    statements: Sequence[Statement], observations: Sequence[Observation]
) -> Iterator[frozenset[Constant]]:
    """For each statement, the constants that may have changed what it does."""
    if not any(statement.constants for statement in statements):
        return
    marked: dict[str, frozenset[Constant]] = {}
    #: What each variable was made from. An optimiser changes the model that it was given.
    parts: dict[str, set[str]] = {}
    modules: set[str] = set()
    #: For the claims of comments, which come last: those of the statements that they speak of.
    watched: defaultdict[Claim | None, frozenset[Constant]] = defaultdict(frozenset)
    for statement, seen in zip(statements, observations, strict=False):
        if statement.role == "comment":
            yield watched[statement.claim]
            continue
        names = names_of(statement.source)
        modules |= names.imported
        used = set(names.used - modules) & (parts.keys() | marked.keys())
        used |= {part for name in used for part in parts.get(name, ())}
        shared = {*_FILE.findall(statement.source), *[_GENERATORS] * seen.effects.drew}
        own = frozenset(it for it in statement.constants if not it.after)
        own = own.union(*(marked.get(name, ()) for name in used | shared))
        yield own
        for watch in statement.watches:
            watched[watch.claim] |= own
        parts |= dict.fromkeys(names.bound - modules, used)
        # Any call may change what it is given, but not one such as `print(x, epochs)`.
        changes = names.changed or names.called or names.passed or names.given
        for name in names.bound:
            marked.pop(name, None)
        if own:
            written = (names.bound - modules) | shared | (used if changes else set())
            marked |= dict.fromkeys(written, own)
        marked |= {it.name: frozenset([it]) for it in statement.constants if it.after}
