"""What the reference sections of a docstring claim, and the calls that they are held against.

An `offset` counts lines from the example's own line, so it holds when the whole docstring moves.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

SectionKind = Literal["Args", "Returns", "Shape", "Attributes", "Raises"]
Sizes = tuple[int, ...]

#: In a documented shape: any number of dimensions, and one dimension of any size.
MANY, ONE = "*", "?"
#: The subject of a claim about what a call returns. `<result>1` is the first item of a tuple.
RESULT = "<result>"
#: Stands among the types of every tensor and NumPy array.
ARRAY = "array"


@dataclass(frozen=True)
class Section:
    kind: SectionKind
    #: Why it was not checked.
    unchecked: str | None = None


@dataclass(frozen=True)
class Rewording:
    """The one right text for some words of a docstring."""

    line: int
    #: As the line has them, once.
    old: str
    new: str


@dataclass(frozen=True)
class Fault:
    """Something false in a section."""

    offset: int
    message: str
    #: The parameter, error or label, as the docs spell it.
    subject: str
    hint: str | None = None
    #: Its `line` counts from the fault's own.
    rewording: Rewording | None = None


@dataclass(frozen=True)
class CallClaim:
    """What an item says of one argument or result. It may leave the shape or the type open."""

    offset: int
    section: SectionKind
    #: As messages call the subject.
    label: str
    #: The name of a parameter, or `RESULT` with any number.
    subject: str
    #: The shapes or the type, as the docs write them.
    text: str
    #: The shapes that it may have. A dimension is a number, a symbol, a formula, `MANY` or `ONE`.
    shapes: tuple[tuple[str, ...], ...] = ()
    #: The subject whose shape it also has.
    same_as: str | None = None
    #: The names of the classes that it may be an instance of.
    types: tuple[str, ...] = ()
    #: The lengths that it may have, if it is a tuple.
    lengths: tuple[int, ...] = ()
    #: For an item of a tuple: the length of the tuple that the docs speak of.
    among: int | None = None
    #: The words allow more than was read. So it can hold, and is not false where it does not.
    partial: bool = False
    #: The source line that holds its only shape, counted from the claim's own, and its text.
    written: tuple[int, str] | None = None


@dataclass(frozen=True)
class Choices:
    """The strings that the docs offer for a parameter."""

    offset: int
    parameter: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Reference:
    sections: tuple[Section, ...] = ()
    #: Those that can be found without a call.
    faults: tuple[Fault, ...] = ()
    claims: tuple[CallClaim, ...] = ()
    choices: tuple[Choices, ...] = ()
    #: The documented object, as `module:qualname`.
    target: str = ""


@dataclass(frozen=True)
class Value:
    """What is kept of an argument or a result."""

    #: The names of its class, then of the bases.
    types: tuple[str, ...] = ()
    #: Of a tensor or a NumPy array.
    sizes: Sizes | None = None
    #: Of a tuple.
    length: int | None = None
    #: The repr of a bool or a short string, since an option often decides what is returned.
    option: str = ""


@dataclass(frozen=True)
class Call:
    """A call of the documented object that returned: its arguments by name, and `RESULT`."""

    values: tuple[tuple[str, Value], ...]
    #: The statement or test that made it.
    origin: str = field(default="", compare=False)


@dataclass(frozen=True)
class Rejection:
    """A documented option that made a repeated call raise, as a made-up one does."""

    parameter: str
    option: str
    error: str


@dataclass(frozen=True)
class Usage:
    """What an example, or the tests, did with the documented object."""

    #: None where its calls cannot be seen.
    entered: bool | None = None
    #: Different ones.
    calls: tuple[Call, ...] = ()
    #: Pickled arguments with which to try the documented choices. For a class, those of the
    #: constructor come first, then any of a call of that instance.
    repeats: tuple[tuple[bytes, ...], ...] = ()
    #: The statement or test of the first of them.
    repeated: str = ""
    rejections: tuple[Rejection, ...] = ()


@dataclass(frozen=True, slots=True)
class PublicObject:
    """A public class or function that has a docstring."""

    module: str
    name: str
    path: str
    line: int
    #: The last line before the next definition.
    end_line: int
    #: An example or a test called it.
    called: bool = False
    #: An output or a section was checked, in its docstring or in that of one of its methods.
    checked: bool = False
