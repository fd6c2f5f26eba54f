"""The claims that are read from ordinary comments and output blocks. Each type is one reading.

`text` is the part of the comment that `fix` would rewrite; `lead` and `tail` stand around it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from docval.core.model import Claim, Severity
from docval.core.sightings import Sighting

#: The values of the attributes that are compared by name, and not as numbers.
DTYPE = (
    r"(?:(?:torch|np|numpy)\.)?(?:(?:b?float|u?int|complex)\d+\w*)"
    r"|torch\.(?:bool|long|int|short|half|float|double|cfloat|cdouble)"
)
NODE = r"[A-Z]\w*Backward\d?|AccumulateGrad|CopySlices|CopyBackwards"
TRAITS = {
    "dtype": rf"{DTYPE}|bool|long|half|double|float|int",
    "grad_fn": rf"{NODE}|None",
    "requires_grad": "True|False",
    "is_leaf": "True|False",
    "retains_grad": "True|False",
}


@dataclass(frozen=True, kw_only=True)
class Inferred(Claim):
    inferred: ClassVar[bool] = True

    #: The variables that it names, such as `x.grad`; none where it is about its statement's result.
    subjects: tuple[str, ...] = ()
    #: It is a claim only if what the code gives has its form: its rank, its length or its words.
    doubtful: bool = False
    #: No words around it can become false when it is rewritten.
    mendable: bool = True
    #: Of the finding, if it is wrong.
    severity: Severity = field(default="error", compare=False)

    @property
    def reading(self) -> str:
        """How it was read, for users."""
        return "what the code shows"

    @property
    def subject(self) -> str:
        return " and ".join(f"`{name}`" for name in self.subjects) or "the result"


@dataclass(frozen=True, kw_only=True)
class Output(Inferred):
    """Text, as a console shows it."""

    #: Something like `Output:` introduces it.
    labelled: bool = False


@dataclass(frozen=True, kw_only=True)
class Value(Inferred):
    """A repr, or a loose copy of one."""

    approximate: bool = False
    #: The fixed texts that its `print` puts around the values. Numbers in them are no results.
    labels: tuple[str, ...] = ()

    @property
    def reading(self) -> str:
        return f"the {'approximate ' * self.approximate}value of {self.subject}"


@dataclass(frozen=True)
class Axis:
    #: Its span in the claim's text.
    start: int
    end: int
    #: As `compare.shapes` takes it.
    text: str


@dataclass(frozen=True)
class Axes:
    """One shape, as it is written."""

    #: Its span in the claim's text, without brackets.
    start: int
    end: int
    axes: tuple[Axis, ...]
    #: What stands between the axes of a shape without brackets, as in `2x3x4`.
    separator: str | None = None


@dataclass(frozen=True, kw_only=True)
class Shape(Inferred):
    #: One for each result, or for each subject.
    shapes: tuple[Axes, ...]
    #: Those before an arrow: the shapes of what the statement computes with.
    operands: tuple[Axes, ...] = ()
    #: A word says that it is a shape, so it is no value and no range.
    labelled: bool = False
    #: The names of its axes that may be integers in scope; and those that its own function or
    #: block mentions. The others may have been set for another purpose.
    names: tuple[str, ...] = ()
    local_names: tuple[str, ...] = ()

    @property
    def reading(self) -> str:
        return f"the shape of {'an operand and of ' * bool(self.operands)}{self.subject}"


@dataclass(frozen=True, kw_only=True)
class Attribute(Inferred):
    """One of `TRAITS`, or a field of a named tuple."""

    name: str
    #: The statement shows this very attribute, as `print(x.dtype)` does.
    is_shown: bool = False

    @property
    def reading(self) -> str:
        return f"the `{self.name}` of {self.subject}"


@dataclass(frozen=True, kw_only=True)
class Error(Inferred):
    """`error` says which. A doubtful one allows an error, and does not require it."""

    #: No comment states it: a `try` is there to print it.
    caught: bool = False

    def allows(self, seen: Sighting) -> bool:
        """A comment such as "this fails" does not document a typo."""
        error = self.error
        return bool(error and error.is_of(seen.error_types) and (error.type or not seen.misspelt))

    @property
    def reading(self) -> str:
        return "the error that the code raises"


@dataclass(frozen=True, kw_only=True)
class Warns(Inferred):
    """Its text is a category, with or without a message."""

    @property
    def reading(self) -> str:
        return "the warning that the code gives"


@dataclass(frozen=True, kw_only=True)
class Unread(Inferred):
    """It looks like a claim, and has no certain reading."""

    reason: str
