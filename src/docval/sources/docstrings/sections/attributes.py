"""Finds the items of an `Attributes` section that no instance can have."""

from __future__ import annotations

import difflib
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType

from docval.core.sections import Fault
from docval.core.signatures import annotations_of
from docval.sources.docstrings.objects import attribute, file_of, layers_of
from docval.sources.docstrings.sections.parameters import REMARK
from docval.sources.docstrings.sections.reading import Item
from docval.sources.docstrings.sections.signatures import own_source

#: Code that makes attributes whose names it does not spell, or lets other code do so.
_COMPUTES_NAMES = re.compile(
    r"setattr|__dict__|__getattr|\b(?:vars|locals)\(|save_hyperparameters"
    r"|(?:register_\w+|add_module)\(\s*(?![\s\"'])"
    r"|(?<![\w.])(?!super|type|len|id|isinstance)\w+\(\s*self[,)]"
)


def attribute_faults(items: Sequence[Item], cls: type) -> list[Fault] | None:
    """None where that cannot be told. Each fault's `offset` is its line."""
    # torch's own bases only store what a subclass assigns or registers.
    bases = [it for it in cls.__mro__ if it is cls or it.__module__ != "torch.nn.modules.module"]
    known = {*dir(cls), *(name for base in cls.__mro__ for name in _names_in(base))}
    absent = [it for it in items if it.name not in known and not REMARK.fullmatch(it.name)]
    absent = [item for item in absent if not _is_assigned_in_package(item.name, cls)]
    if absent:
        functions = (function for base in bases for function in _functions(base))
        bodies = (re.sub(r"def \w+", "", own_source(function)) for function in functions)
        is_lazy = any("__getattr__" in vars(base) for base in bases)
        if is_lazy or any(map(_COMPUTES_NAMES.search, bodies)):
            return None
    own = sorted(_names_in(cls) - {item.name for item in items})
    return [
        Fault(
            item.line,
            f"no instance of {cls.__name__} has the attribute {item.name!r}",
            item.name,
            next(
                (f"Did you mean {it!r}?" for it in difflib.get_close_matches(item.name, own)), None
            ),
        )
        for item in absent
    ]


def _functions(cls: type) -> Iterator[object]:
    layers = (layer for member in vars(cls).values() for layer in layers_of(member))
    return (it for it in layers if isinstance(attribute(it, "__code__"), CodeType))


def _names_in(cls: type) -> set[str]:
    """Its annotations, and each name and string in the code of its methods."""
    names = set(annotations_of(cls))
    codes = [attribute(function, "__code__") for function in _functions(cls)]
    for code in codes:
        names.update(code.co_names, (it for it in code.co_consts if type(it) is str))
        codes += (it for it in code.co_consts if isinstance(it, CodeType))
    return names


def _is_assigned_in_package(name: str, cls: type) -> bool:
    """Whether a subclass, or any other code of the package, may set it."""
    file = Path(file_of(sys.modules.get(cls.__module__.partition(".")[0])) or "")
    files = file.parent.rglob("*.py") if file.stem == "__init__" else [file] * file.is_file()
    assigned = re.compile(rf"\.{name}\b[\w., ]*(?::[^=\n]*)?=(?!=)|\(\s*[\"']{name}[\"'],".encode())
    return any(assigned.search(file.read_bytes()) for file in files)
