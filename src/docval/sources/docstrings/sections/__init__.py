"""Checks a docstring's reference sections against the objects that it documents."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from docval.core.model import Statement
from docval.core.sections import CallClaim, Choices, Fault, Reference, Section
from docval.gaps import wording
from docval.sources.docstrings.catalogue import Entry
from docval.sources.docstrings.objects import attribute, layers_of
from docval.sources.docstrings.sections.attributes import attribute_faults
from docval.sources.docstrings.sections.choices import choices_of
from docval.sources.docstrings.sections.parameters import parameter_faults, signature_line
from docval.sources.docstrings.sections.raises import raises_faults
from docval.sources.docstrings.sections.reading import Sections, read_sections
from docval.sources.docstrings.sections.results import argument_claims, result_claims
from docval.sources.docstrings.sections.shapes import shape_claims
from docval.sources.docstrings.sections.signatures import (
    STARRED,
    called_function,
    signature_of,
    signatures_of,
)
from docval.sources.source import Line

Placed = TypeVar("Placed", Fault, CallClaim, Choices)


def reference_of(
    entry: Entry, lines: Sequence[Line], statements: Sequence[Statement], origin: int
) -> Reference | None:
    """What the sections claim, and what is false in them. Offsets count from the line `origin`."""
    try:
        return _reference(entry, lines, statements, origin) if entry.objects else None
    except Exception as error:  # Inspecting an object may run any code of its own.
        return Reference((Section("Args", f"inspecting the object raised {type(error).__name__}"),))


def _reference(
    entry: Entry, lines: Sequence[Line], statements: Sequence[Statement], origin: int
) -> Reference | None:
    value, name = entry.objects[0], entry.id.removesuffix(".__init__").rpartition(".")[2]
    scope = attribute(entry.module, "__dict__") or {}
    found = read_sections(lines)
    sections: list[Section] = []
    faults: list[Fault] = []
    items = [*signature_line(lines, name), *found.parameters]
    signatures = signatures_of(entry.objects) if items else None
    if signatures or "Args" in found.kinds:
        faults += parameter_faults(items, signatures, name) if signatures else ()
        reason = None if signatures else wording.NO_SIGNATURE if items else wording.UNPARSED
        sections.append(Section("Args", reason))
    claims = _call_claims(found, value, scope)
    for kind in sorted(found.kinds.intersection(("Shape", "Returns"))):
        is_read = any(claim.section == kind and not claim.partial for claim in claims or ())
        unread = wording.UNPARSED if kind == "Shape" else "it gives no one type or shape"
        sections.append(
            Section(kind, wording.NO_SIGNATURE if claims is None else None if is_read else unread)
        )
    if "Attributes" in found.kinds and inspect.isclass(value):
        false = attribute_faults(found.attributes, value)
        faults += false or ()
        reason = wording.COMPUTED_ATTRIBUTES if false is None else None
        sections.append(Section("Attributes", reason if found.attributes else wording.UNPARSED))
    if "Raises" in found.kinds:
        false = raises_faults(found.raises, value, scope, statements)
        faults += false or ()
        reason = wording.NO_ERROR_SHOWN if false is None else None
        sections.append(Section("Raises", reason))
    if not (sections or statements):
        return None

    def placed(parts: Sequence[Placed]) -> tuple[Placed, ...]:
        return tuple(replace(part, offset=part.offset - origin) for part in dict.fromkeys(parts))

    choices = list(choices_of(found.parameters)) if signatures else []
    target = f"{entry.source.name}:{entry.qualname}"
    return Reference(tuple(sections), placed(faults), placed(claims or ()), placed(choices), target)


def _call_claims(found: Sections, value: object, scope: Any) -> list[CallClaim] | None:
    """None where the calls cannot be heard."""
    function = called_function(value)
    if not (signature := signature_of(function)):
        return None
    names = [name for name in signature.parameters if name not in ("self", "cls")]
    # The item of `*sizes` describes each of them, and not their tuple.
    starred = [name for name in names if signature.parameters[name].kind in STARRED]
    items = [item for item in found.parameters if item.name not in starred]
    claims = [*shape_claims(found.shape, names), *argument_claims(items, names, scope)]
    # Their docs often say "returns" of what they yield.
    if found.returns and not inspect.isgeneratorfunction(layers_of(function)[-1]):
        of_result = list(result_claims(*found.returns, names, scope))
        # A class's docstring may speak of what the constructor gives.
        own = {base.__name__ for base in value.__mro__} if inspect.isclass(value) else set()
        claims += [] if any(own.intersection(it.types) for it in of_result) else of_result
    return claims
