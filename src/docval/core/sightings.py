"""What the worker sees of the code that a comment speaks of."""

from __future__ import annotations

from dataclasses import dataclass

from docval.core.gaps import Gap
from docval.core.sections import Sizes


@dataclass(frozen=True)
class Sighting:
    """What that code did, on one of the times that it ran."""

    #: What it printed, or the repr of its value.
    output: str = ""
    #: One for each value; None for a value that has no shape.
    shapes: tuple[Sizes | None, ...] = ()
    #: The statement shows these shapes themselves, as `print(x.shape)` does.
    shows_shapes: bool = False
    #: It prints or echoes its values.
    shows: bool = False
    #: The shapes of the arrays from which it computed them.
    operands: tuple[Sizes, ...] = ()
    #: The names of axes that are integers in its scope.
    symbols: tuple[tuple[str, int], ...] = ()
    #: The least and the greatest element, unless several are all the same.
    bounds: tuple[float, float] | None = None
    #: The class of the error that it raised, then its bases.
    error_types: tuple[str, ...] = ()
    error_message: str = ""
    #: The error is about an attribute whose name is nearly that of a real one.
    misspelt: bool = False
    #: The comment quotes a message that the library has, and that this error does not.
    misquoted: bool = False
    #: The categories of its warnings.
    warnings: tuple[str, ...] = ()
    #: Why nothing was seen: it was skipped, or failed.
    missed: Gap | None = None
