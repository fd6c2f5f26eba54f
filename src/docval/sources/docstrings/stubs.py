"""Reads the docstrings of a `.pyi` stub. Their examples see the module that it describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from types import ModuleType

from docval.core.config import Settings
from docval.core.model import ModuleSource
from docval.sources.docstrings.catalogue import Entry
from docval.sources.docstrings.literals import literals_of
from docval.sources.docstrings.locate import Place
from docval.sources.docstrings.objects import file_of
from docval.sources.docstrings.unattached import unattached_docstrings


def entries(
    stub: ModuleSource, settings: Settings, load: Callable[[ModuleSource], ModuleType]
) -> Iterator[Entry]:
    """None where there is no such module, as in a checkout that has not been compiled."""
    try:
        module = load(stub)
    except Exception:
        return
    if not file_of(module) and hasattr(module, "__path__"):  # A folder of nothing but stubs.
        return
    source = replace(stub, file=file_of(module) or stub.file)
    literals = [it for it in literals_of(stub.file) if it.stands_alone]
    qualnames = {it.line: it.qualname for it in unattached_docstrings(stub.file, literals)}
    for literal in literals:
        qualname = qualnames.get(literal.start, "")
        name, path = f"{stub.name}.{qualname}".rstrip("."), settings.relative(stub.file)
        yield Entry(name, (name,), literal.text, Place.of(literal), path, source, module, qualname)
