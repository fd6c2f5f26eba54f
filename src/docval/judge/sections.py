"""Judges the reference sections of a docstring, by its code and by the calls that were made."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from docval.compare.fingerprints import fingerprint
from docval.core.config import Settings
from docval.core.model import Example, Finding, Trace
from docval.core.sections import Fault, Reference, Section, Usage
from docval.gaps import wording
from docval.judge.calls import judge_calls
from docval.judge.findings import levelled

#: With these, the object may run where its calls are not heard.
_ELSEWHERE = re.compile(r"compile|jit|export|script|spawn|process|pool|worker", re.IGNORECASE)
#: The sections that only a call can check.
_NEED_CALLS = (Section("Shape"), Section("Returns"))


def judge_sections(
    example: Example, trace: Trace, settings: Settings
) -> tuple[tuple[Finding, ...], tuple[Section, ...]]:
    """What is false, and which sections were checked."""
    if (reference := example.reference) is None:
        return (), ()
    judged = judge_calls(reference.claims, trace.usage.calls, by_tests=False)
    faults = dict.fromkeys((*reference.faults, *_rejected(reference, trace.usage)), "")
    faults |= {fault: call.origin for fault, call in judged.faults.items()}
    findings = [_finding(example, fault, source) for fault, source in faults.items()]
    if _never_runs_its_object(example, trace) and not settings.dialect_rules.is_peer:
        name = reference.target.rpartition(":")[2]
        findings.append(
            Finding("section", "note", example.path, example.line, f"the example never runs {name}")
        )
    reason = wording.NOT_SHOWN if trace.usage.entered else wording.NOT_CALLED
    sections = (
        replace(it, unchecked=reason) if it in _NEED_CALLS and it.kind not in judged.checked else it
        for it in reference.sections
    )
    return levelled(findings, example, settings), tuple(sections)


def judge_tests(
    example: Example, usage: Usage, settings: Settings
) -> tuple[tuple[Finding, ...], tuple[Section, ...]]:
    """What the calls of the project's tests prove false, and which sections they checked."""
    reference = example.reference or Reference()
    judged = judge_calls(reference.claims, usage.calls, by_tests=True)
    findings = [
        replace(_finding(example, fault, ""), detail=f"repeating a call by {usage.repeated}")
        for fault in _rejected(reference, usage)
    ]
    for fault, call in judged.faults.items():
        findings.append(replace(_finding(example, fault, ""), detail=f"called by {call.origin}"))
    if usage.rejections:
        judged.checked.add("Args")
    return levelled(findings, example, settings), tuple(map(Section, sorted(judged.checked)))


def _finding(example: Example, fault: Fault, source: str) -> Finding:
    line = example.line + fault.offset
    return Finding(
        "section",
        "error",
        example.path,
        line,
        fault.message,
        source=source,
        hint=fault.hint,
        subject=fault.subject,
        rewording=fault.rewording,
        fingerprint=fingerprint("section", source, fault.subject),
    )


def _rejected(reference: Reference, usage: Usage) -> Iterator[Fault]:
    offsets = {choice.parameter: choice.offset for choice in reference.choices}
    for it in usage.rejections:
        said = f"{it.parameter!r} is documented with the option {it.option!r}"
        yield Fault(offsets[it.parameter], f"{said}, but that raises {it.error}", it.option)


def _never_runs_its_object(example: Example, trace: Trace) -> bool:
    return (
        trace.usage.entered is False
        and not any(seen.skipped or seen.raised for seen in trace.observations)
        and not any(_ELSEWHERE.search(statement.source) for statement in example.statements)
    )
