"""Reads the types and shapes that an item of `Args` or `Returns` gives in passing."""

from __future__ import annotations

import ast
import builtins
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from docval.core.sections import ARRAY, MANY
from docval.sources.code.lexer import parse
from docval.sources.docstrings.objects import attribute
from docval.sources.docstrings.sections.shapes import BRACKETED, Shape, dimensions, plain

#: What an instance of a type that docs name may be. Python's own rule lets an int be a float.
_TYPES = {
    "tensor": (ARRAY,),
    "array": (ARRAY, "Sequence"),
    "ndarray": ("ndarray", "generic"),
    "none": ("NoneType",),
    **dict.fromkeys(("int", "integer"), ("Integral", "SymInt")),
    "float": ("Real", "SymFloat"),
    **dict.fromkeys(("bool", "boolean"), ("bool", "bool_")),
    **dict.fromkeys(("str", "string"), ("str",)),
    **dict.fromkeys(("dict", "dictionary", "mapping"), ("Mapping",)),
    **{name: (name,) for name in ("list", "tuple", "set", "bytes")},
    "namedtuple": ("tuple",),
    **{it.lower(): (it,) for it in ("Sequence", "Iterable", "Iterator", "Generator", "Callable")},
}
_ROLE = re.compile(r"(?::\w+)*:`~?([^`<]+?)(?: <[^`>]*>)?`|``?~?([^`]+)``?")
#: `LongTensor` and its like name a dtype, which is not compared.
_TENSOR = re.compile(r"(?:torch\.(?:\w+\.)?)?(?:Long|Float|Double|Half|Bool|Int|Byte)?Tensor")

_AXIS = r"(?:\.\.\.|\d+|[A-Z][A-Z_\d]*|\([A-Z\d+*/ -]+\))"
#: `...x3x3 tensor`, `[BxN]`
_CROSSED = re.compile(
    rf"(?<![\w.)])(?:(?<=shape )|(?<=\[)(?=\S+\])|(?=[^\s,]+ (?:tensor|array)\b))"
    rf"{_AXIS}(?:x{_AXIS})+(?![\w(])"
)
_SHAPED = re.compile(
    r"(?:\b(?:of|with|has|have|in)(?: an?| the)? (?:shape|size|dimensions?)(?: of)?|\bshaped"
    r"|(?:^|[,.:;(] ?|'s )shapes?(?: is)?|\bshape (?:must|should|will) be)[:= ]*$",
    re.IGNORECASE,
)
_ALSO = re.compile(r"§,? or (?:of shape )?$")
#: Without the word "shape", only such axes tell one from a range or a list of names.
_PLAIN_AXIS = re.compile(r"\*|\d+|[A-Z]{1,2}(?:_\w+|\d|')?")
_OF_A_PART = re.compile(r"\b(?:(?:batch|list|sequence|stack|set)(?:es|s)? of|each|per|every)\b")
_CONDITION = re.compile(
    r"\b(?:if|when|unless|otherwise|depending|e\.g)\b|\w="
    r"|§\W*(?:\w+\W+){0,3}(?:by default|or(?! none))\b|\b(?:by default|or)\b[^§]*§"
)
#: "If it is of shape (3, 4), ..." names a case, and not all that are allowed.
_SUPPOSED = re.compile(r"\b(?:if|when) (?:\w+ ){1,3}(?:is|has|are|have) [^,]*§")
_SAME = re.compile(
    r"\bsame (?:shape|size) as (?:the )?(\w+)(?: tensor| image)?(?:[.,)]|$| contain)"
)


class Kind(NamedTuple):
    """One type that a value may have."""

    #: Empty where it could be any.
    types: tuple[str, ...] = ()
    #: For a tuple of known length, each item as it is written.
    items: tuple[str, ...] | None = None


class Shapes(NamedTuple):
    shapes: tuple[Shape, ...]
    #: As the docs write each.
    written: list[str]
    same_as: str | None
    #: The words may allow another.
    partial: bool


def without_roles(text: str) -> str:
    return _ROLE.sub(lambda role: role[1] or role[2], text)


def kinds_of(text: str, scope: Mapping[str, object]) -> list[Kind]:
    """The alternatives of a type such as `Tensor or (Tensor, int), optional`."""
    text = re.sub(
        r",? *\(?(?:optional|named ?tuple\))\)?$|, *(?:default|shape).*", "", without_roles(text)
    )
    parts = re.sub(r"\b(list|tuple|dict|sequence) of [\w.]+$", r"\1", text.strip(" ."), flags=re.I)
    match parse(parts):
        # `int, float` may be a pair or a choice, and `(N, C)` is a shape.
        case ast.Module([ast.Expr(ast.Tuple(items))]) if parts[0] != "(" or not any(
            kind.types for item in items for kind in _kinds(item, scope)
        ):
            pass
        case ast.Module([ast.Expr(node)]):
            return list(_kinds(node, scope))
    return [Kind()]


def types_of(kinds: list[Kind]) -> tuple[str, ...]:
    """Empty if any of them could be anything."""
    known = all(kind.types for kind in kinds)
    return tuple(dict.fromkeys(name for kind in kinds for name in kind.types)) * known


def _kinds(node: ast.expr, scope: Mapping[str, object]) -> Iterator[Kind]:
    match node:
        case ast.BoolOp(ast.Or(), options):
            yield from (kind for option in options for kind in _kinds(option, scope))
        case ast.BinOp(left, ast.BitOr(), right):
            yield from (*_kinds(left, scope), *_kinds(right, scope))
        case ast.Tuple(items):
            is_open = any(isinstance(it, ast.Starred) or ast.unparse(it) == "..." for it in items)
            is_fixed = len(items) > 1 and not is_open
            yield Kind(("tuple",), tuple(map(ast.unparse, items)) if is_fixed else None)
        case ast.Subscript(outer, inner):
            items = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            name = ast.unparse(outer).rpartition(".")[2].lower()
            if name in ("union", "optional"):
                yield from (kind for item in items for kind in _kinds(item, scope))
                yield from [Kind(_TYPES["none"])] * (name == "optional")
            else:
                yield from _kinds(ast.Tuple(items) if name == "tuple" else outer, scope)
        case ast.Call(ast.Name("tuple" | "Tuple"), items):
            yield from _kinds(ast.Tuple(items), scope)
        case _:
            yield Kind(_named(ast.unparse(node), scope))


def _named(name: str, scope: Mapping[str, object]) -> tuple[str, ...]:
    head, *path = name.split(".")
    value = scope.get(head, sys.modules.get(head) if path else None)
    for part in path:
        value = attribute(value, part)
    if _TENSOR.fullmatch(name) and (value is None or inspect.isclass(value)):
        return ("Tensor",)
    # An abstract class or a protocol may have instances that do not inherit from it.
    home = str(attribute(value, "__module__"))
    if inspect.isclass(value) and home not in ("typing", "collections.abc", "numbers", "builtins"):
        is_virtual = attribute(value, "_is_protocol") or issubclass(value, dict)
        is_label = name.islower() and not path
        names = _TYPES["ndarray"] if value.__name__ == "ndarray" else (value.__name__,)
        return () if is_virtual or is_label else names
    is_standard = (
        value is None
        or home in ("typing", "collections.abc")
        or value is getattr(builtins, name, None)
    )
    return _TYPES.get(name.rpartition(".")[2].lower(), ()) * is_standard


def shapes_in(text: str) -> Shapes | None:
    """The shapes that a description gives its subject."""
    shapes: list[Shape] = []
    written: list[str] = []
    prose, position = "", 0
    text = without_roles(text).replace("$", "").replace("\\times", "x")
    crossed = list(_CROSSED.finditer(text))
    inside = (it for it in BRACKETED.finditer(text) if not _CROSSED.search(it[0]))
    for match in sorted((*crossed, *inside), key=re.Match.start):
        if match.start() < position:
            continue
        prose += text[position : match.start()]
        position = match.end()
        listed = match[0] if match.re is BRACKETED else f"({match[0].replace('x', ', ')})"
        axes = dimensions(plain(listed))
        is_announced = match.re is _CROSSED or _SHAPED.search(prose) or _ALSO.search(prose)
        is_shape = is_announced and not re.search(r"[a-z] [a-z]", plain(listed))
        # In `(a * b) x q`, the brackets hold one axis.
        is_axis = re.match(r" ?x ", text[position:]) or prose.endswith(" x ")
        if (is_shape or _is_plain(axes, prose)) and not is_axis:
            is_whole = MANY in axes or re.match(r"B|N$|batch|num_", axes[0] if axes else "")
            is_of_part = _OF_A_PART.search(prose.rpartition(". ")[2].lower()) and not is_whole
            shapes.append((MANY, *axes) if is_of_part else axes)
            written.append(plain(match[0]))
            prose += "§"
        else:
            prose += match[0]
    prose = (prose + text[position:]).lower()
    same = None if shapes else _SAME.search(prose)
    if not (shapes or same):
        return None
    # Each condition or alternative needs a shape of its own.
    claim = re.sub(r"\b(?:where|containing|representing|whose)\b[^.§]*", "", prose)
    partial = any(
        len(set(shapes)) < 2 or "§" not in sentence or _SUPPOSED.search(sentence)
        for sentence in claim.split(". ")
        if _CONDITION.search(sentence)
        and re.search(r"§|shape|size|dim|scalar|reduc|batch", sentence)
    )
    if "broadcast" in prose:
        return None
    if same:
        return Shapes(((MANY,),), [f"the shape of {same[1]}"], same[1], partial)
    return Shapes(tuple(shapes), written, None, partial)


def _is_plain(axes: Shape, before: str) -> bool:
    """`(B, 3, H, W)` is a shape. In "the size (H, W)" it is the values of one."""
    if re.search(r"(?i)(?:\w|(?:size|shape|range|interval|\bin|between|format|[=^_]) ?)$", before):
        return False
    is_open = not all(axis.isdigit() for axis in axes) and not {"X", "Y"} <= set(axes)
    return len(axes) > 1 and axes[0] != "0" and is_open and all(map(_PLAIN_AXIS.fullmatch, axes))
