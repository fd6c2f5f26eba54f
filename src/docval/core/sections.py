"""What the reference sections of a docstring claim: `Args`, `Shape` and `Raises`.

An `offset` counts lines from the example's own line, so it holds when the whole docstring moves.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

SectionKind = Literal["Args", "Shape", "Raises"]
Sizes = tuple[int, ...]

#: In a documented shape: any number of dimensions, and one dimension of any size.
MANY, ONE = "*", "?"
#: The subject of a claim about what a call returns. `<result>1` is the first item of a tuple.
RESULT = "<result>"


@dataclass(frozen=True, slots=True)
class Section:
    kind: SectionKind
    #: Why it was not checked.
    unchecked: str | None = None


@dataclass(frozen=True, slots=True)
class Fault:
    """Something false in a section."""

    offset: int
    message: str
    hint: str | None = None


@dataclass(frozen=True, slots=True)
class ShapeClaim:
    """One item of a `Shape` section."""

    offset: int
    #: As the docs write it.
    label: str
    #: The name of a parameter, or `RESULT` with any number.
    subject: str
    #: The shapes that it may have. A dimension is a number, a symbol, `MANY` or `ONE`.
    shapes: tuple[tuple[str, ...], ...]
    #: The same, as the docs write them.
    text: str
    #: The subject whose shape it also has.
    same_as: str | None = None


@dataclass(frozen=True, slots=True)
class Reference:
    sections: tuple[Section, ...] = ()
    #: Those that can be found without running the example.
    faults: tuple[Fault, ...] = ()
    shapes: tuple[ShapeClaim, ...] = ()
    #: The object whose calls `shapes` describes, as `module:qualname`.
    target: str = ""
    #: If that is a class, the method that runs when an instance is called.
    method: str = ""


@dataclass(frozen=True, slots=True)
class Call:
    """A call of the documented object: the sizes of its array arguments, and of `RESULT`."""

    sizes: tuple[tuple[str, Sizes], ...]
