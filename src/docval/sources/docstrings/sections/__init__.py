"""Checks a docstring's reference sections against the objects that it documents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from docval.core.model import Statement
from docval.core.sections import Fault, Reference, Section, ShapeClaim
from docval.sources.docstrings.catalogue import Entry
from docval.sources.docstrings.objects import attribute
from docval.sources.docstrings.sections.parameters import parameter_faults, signature_line
from docval.sources.docstrings.sections.raises import raises_faults
from docval.sources.docstrings.sections.reading import read_sections
from docval.sources.docstrings.sections.shapes import shape_claims
from docval.sources.docstrings.sections.signatures import (
    called_function,
    signature_of,
    signatures_of,
)
from docval.sources.source import Line

_NO_SIGNATURE = "the object has no signature in Python"
_UNPARSED = "no item could be parsed"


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
    found = read_sections(lines)
    sections: list[Section] = []
    faults: list[Fault] = []
    shapes: list[ShapeClaim] = []
    method = ""
    items = [*signature_line(lines, name), *found.parameters]
    signatures = signatures_of(entry.objects) if items else None
    if signatures or "Args" in found.kinds:
        faults += parameter_faults(items, signatures, name) if signatures else ()
        reason = None if signatures else _NO_SIGNATURE if items else _UNPARSED
        sections.append(Section("Args", reason))
    if "Shape" in found.kinds:
        method, function = called_function(value)
        signature = signature_of(function)
        names = signature.parameters if signature else ()
        shapes += shape_claims(found.shape, [it for it in names if it not in ("self", "cls")])
        reason = _NO_SIGNATURE if not signature else None if shapes else _UNPARSED
        sections.append(Section("Shape", reason))
    if "Raises" in found.kinds:
        scope = attribute(entry.module, "__dict__") or {}
        false = raises_faults(found.raises, value, scope, statements)
        faults += false or ()
        reason = "no example shows an error that the object raises" if false is None else None
        sections.append(Section("Raises", reason))
    if not sections:
        return None
    return Reference(
        tuple(sections),
        tuple(replace(fault, offset=fault.offset - origin) for fault in dict.fromkeys(faults)),
        tuple(replace(claim, offset=claim.offset - origin) for claim in shapes),
        f"{entry.source.name}:{entry.qualname}" if shapes else "",
        method,
    )
