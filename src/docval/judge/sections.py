"""Judges the reference sections of a docstring: `Shape` against the calls that its example made."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from docval.core.config import Settings
from docval.core.model import Example, Finding, Trace
from docval.core.sections import MANY, ONE, RESULT, Call, Fault, Section, ShapeClaim, Sizes
from docval.judge.findings import fingerprint, levelled

#: The size that each symbol has been given.
Symbols = Mapping[str, int]


def judge_sections(
    example: Example, trace: Trace, settings: Settings
) -> tuple[tuple[Finding, ...], tuple[Section, ...]]:
    """What is false, and which sections were checked."""
    if (reference := example.reference) is None:
        return (), ()
    subjects = {claim.subject for claim in reference.shapes}
    calls = [
        (call, statement)
        for seen, statement in zip(trace.observations, example.statements, strict=False)
        for call in seen.calls
        if subjects.intersection(dict(call.sizes))
    ]
    faults = dict.fromkeys(reference.faults, "")
    for call, statement in calls:
        if fault := shape_fault(reference.shapes, call):
            faults[fault] = statement.source
            break
    findings = (
        Finding(
            "section",
            "error",
            example.path,
            example.line + fault.offset,
            fault.message,
            source=source,
            hint=fault.hint,
            fingerprint=fingerprint("section", source, fault.message),
        )
        for fault, source in faults.items()
    )
    unseen = Section("Shape", "no example calls the object with a tensor")
    sections = (
        unseen if section == Section("Shape") and not calls else section
        for section in reference.sections
    )
    return levelled(findings, example, settings), tuple(sections)


def shape_fault(claims: Sequence[ShapeClaim], call: Call) -> Fault | None:
    """The first item that a call contradicts, given the items before it. The result comes last."""
    sizes = dict(call.sizes)
    readings: list[Symbols] = [{}]
    for claim in sorted(claims, key=lambda claim: claim.subject.startswith(RESULT)):
        if (actual := sizes.get(claim.subject)) is None:
            continue
        fault = Fault(claim.offset, f"{claim.label} is documented as {claim.text}")
        got = f"the example's is {_spell(actual)}"
        fitting = [
            _merged(known, own)
            for shape in claim.shapes
            for own in _matches(shape, actual, {})
            for known in readings
            if _agree(known, own, broadcast=not claim.subject.startswith(RESULT))
        ]
        if not fitting:
            used = {dimension for shape in claim.shapes for dimension in shape}
            given = ", ".join(f"{name} = {n}" for name, n in readings[0].items() if name in used)
            return replace(
                fault, message=f"{fault.message}{f' with {given}' * bool(given)}, but {got}"
            )
        if claim.subject == RESULT and (other := sizes.get(claim.same_as or "", actual)) != actual:
            said = f"{claim.label} is documented with the shape of {claim.same_as}, {_spell(other)}"
            return replace(fault, message=f"{said}, but {got}")
        readings = list({frozenset(it.items()): it for it in fitting}.values())
    return None


def _matches(shape: Sequence[str], sizes: Sizes, symbols: Symbols) -> Iterator[Symbols]:
    """Each way to give the symbols of a documented shape these sizes."""
    if not shape:
        yield from () if sizes else (symbols,)
    elif shape[0] == MANY:
        for count in range(len(sizes) + 1):
            yield from _matches(shape[1:], sizes[count:], symbols)
    elif sizes and (shape[0] == ONE or shape[0] == str(sizes[0])):
        yield from _matches(shape[1:], sizes[1:], symbols)
    elif sizes and not shape[0].isdigit() and symbols.get(shape[0], sizes[0]) == sizes[0]:
        yield from _matches(shape[1:], sizes[1:], {**symbols, shape[0]: sizes[0]})


def _agree(known: Symbols, own: Symbols, broadcast: bool) -> bool:
    """Among arguments, a size of 1 agrees with any other."""
    pairs = ((known[name], own[name]) for name in known.keys() & own.keys())
    return all(left == right or (broadcast and 1 in (left, right)) for left, right in pairs)


def _merged(known: Symbols, own: Symbols) -> Symbols:
    return {**own, **{name: n for name, n in known.items() if n != 1 or name not in own}}


def _spell(sizes: Sizes) -> str:
    return f"({', '.join(map(str, sizes))})"
