"""Holds what a docstring says of arguments and results against recorded calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from docval.compare.shapes import Symbols, matches
from docval.core.sections import (
    MANY,
    RESULT,
    Call,
    CallClaim,
    Fault,
    Rewording,
    SectionKind,
    Sizes,
    Value,
)

#: For each claim that a call bears on: what is false in it, or None if it holds.
Verdicts = dict[CallClaim, Fault | None]


class Judged(NamedTuple):
    #: Each with a call that shows it.
    faults: dict[Fault, Call]
    #: The sections of which a claim was compared, and could have been false.
    checked: set[SectionKind]


def judge_calls(claims: Sequence[CallClaim], calls: Iterable[Call], by_tests: bool) -> Judged:
    """A claim is false if no call fits it. A `Shape` section must fit each call of its example.

    Tests misuse things on purpose. So their calls count only where the arguments fit the docs.
    """
    seen: dict[CallClaim, list[tuple[Fault | None, Call]]] = {}
    for call in calls:
        for claim, fault in _verdicts(claims, call, by_tests).items():
            seen.setdefault(claim, []).append((fault, call))
    judged = Judged({}, set())
    for claim, verdicts in seen.items():
        false = [(fault, call) for fault, call in verdicts if fault]
        is_strict = claim.section == "Shape" and not by_tests
        if false and (is_strict or len(false) == len(verdicts)):
            if claim.partial:
                continue
            fault, call = false[0]
            rewordings = {it and it.rewording for it, _ in verdicts}
            if not any(other.offset == fault.offset for other in judged.faults):
                kept = fault.rewording if len(rewordings) == 1 else None
                judged.faults[replace(fault, rewording=kept)] = call
        if not claim.partial:
            judged.checked.add(claim.section)
    return judged


def _verdicts(claims: Sequence[CallClaim], call: Call, by_tests: bool) -> Verdicts:
    """The arguments come first, and give the symbols their sizes. A misfit among them ends it."""
    values = dict(call.values)
    whose = "the test's" if by_tests else "the example's"
    verdicts: Verdicts = {}
    readings: list[Symbols] = [{}]
    for claim in sorted(claims, key=lambda claim: claim.subject.startswith(RESULT)):
        is_result = claim.subject.startswith(RESULT)
        value = values.get(claim.subject)
        # Docs seldom say that something may be None.
        if not value or (value.types[0] == "NoneType" and "NoneType" not in claim.types):
            continue
        if claim.among and values[RESULT].length != claim.among:
            continue
        if claim.shapes and value.sizes is not None:
            fitting = _fitting(claim, value.sizes, readings, broadcast=not is_result)
            fault = _shape_fault(claim, value.sizes, values, fitting, readings[0], whose)
            if fault and claim.section != "Shape" and _is_loosely_put(claim, value.sizes, readings):
                break
            readings = fitting or readings
        elif claim.types or (claim.lengths and value.length is not None):
            fault = _type_fault(claim, value, whose)
        else:
            continue
        if is_result or (claim.shapes and not by_tests):
            verdicts[claim] = fault
        if fault and not is_result and (by_tests or claim.shapes):
            break
    return verdicts


def _is_loosely_put(claim: CallClaim, sizes: Sizes, readings: Sequence[Symbols]) -> bool:
    """Words often show the batched case alone, and reuse a letter between arguments."""
    if claim.subject.startswith(RESULT):
        unbatched = (shape[1:] for shape in claim.shapes if shape[:1] == ("B",))
        free = [known for known in readings if "B" not in known]
        return any(True for it in unbatched for known in free for _ in matches(it, sizes, known))
    ends = ((MANY, *shape[-len(sizes) :]) if sizes else () for shape in claim.shapes)
    return any(True for shape in ends for _ in matches(shape, sizes, {}))


def _type_fault(claim: CallClaim, value: Value, whose: str) -> Fault | None:
    if claim.types and set(claim.types).isdisjoint(value.types):
        got = f"is of type {value.types[0]}"
    elif claim.lengths and value.length not in (None, *claim.lengths):
        got = f"has {value.length} item{'s' * (value.length != 1)}"
    else:
        return None
    return Fault(
        claim.offset,
        f"{claim.label} is documented as {claim.text}, but {whose} {got}",
        _subject(claim),
    )


def _fitting(
    claim: CallClaim, sizes: Sizes, readings: Sequence[Symbols], broadcast: bool
) -> list[Symbols]:
    """Each way to give the symbols sizes. Among arguments, a size of 1 agrees with any other."""
    fitting: list[Symbols] = []
    for shape in claim.shapes:
        for known in readings:
            if not broadcast:
                fitting += matches(shape, sizes, known)
                continue
            for own in matches(shape, sizes, {}):
                if all(
                    size in (1, known.get(name, size)) or known[name] == 1
                    for name, size in own.items()
                ):
                    fitting.append(
                        {**own, **{k: n for k, n in known.items() if n != 1 or k not in own}}
                    )
    return list({frozenset(it.items()): it for it in fitting}.values())


def _shape_fault(
    claim: CallClaim,
    sizes: Sizes,
    values: Mapping[str, Value],
    fitting: Sequence[Symbols],
    known: Symbols,
    whose: str,
) -> Fault | None:
    got = f"but {whose} is {_spell(sizes)}"
    if not fitting:
        axes = " ".join(axis for shape in claim.shapes for axis in shape)
        used = "".join(char if char not in "+-*/()" else " " for char in axes).split()
        given = ", ".join(f"{name} = {size}" for name, size in known.items() if name in used)
        said = f"{claim.label} is documented as {claim.text}{f' with {given}' * bool(given)}"
        return Fault(
            claim.offset,
            f"{said}, {got}",
            _subject(claim),
            rewording=_reworded(claim, sizes, known),
        )
    other = values.get(claim.same_as or "", Value()).sizes
    if claim.subject.startswith(RESULT) and other not in (None, sizes):
        said = (
            f"{claim.label} is documented with the shape of {claim.same_as}, {_spell(other or ())}"
        )
        return Fault(claim.offset, f"{said}, {got}", _subject(claim))
    return None


def _reworded(claim: CallClaim, sizes: Sizes, known: Symbols) -> Rewording | None:
    """A result's shape in the symbols of the arguments, if each size is that of exactly one."""
    if not claim.written or not claim.subject.startswith(RESULT) or MANY in claim.shapes[0]:
        return None
    names = [[name for name, size in known.items() if size == wanted] for wanted in sizes]
    # A size of 1 may be a constant, and a name with an index is spelled in its own markup.
    if not sizes or 1 in sizes or any(len(it) != 1 for it in names):
        return None
    axes = [name for (name,) in names]
    line, old = claim.written
    if any(mark in old for mark in "{\\") or any(
        "_" in axis and axis[0].isupper() for axis in axes
    ):
        return None
    comma = "," * (len(axes) == 1 and old[0] == "(")
    return Rewording(line, old, f"{old[0]}{', '.join(axes)}{comma}{old[-1]}")


def _subject(claim: CallClaim) -> str:
    """The labels of results in `Returns` are our own words, and may change."""
    return claim.subject if claim.section == "Returns" else claim.label


def _spell(sizes: Sizes) -> str:
    return f"({', '.join(map(str, sizes))})"
