"""Recognises code that stands for other code: `...`, `<your file>`, pseudo-code."""

from __future__ import annotations

import ast
import keyword
import re
from types import ModuleType

from docval.core.flow import names_of
from docval.sources.code.lexer import STRING_OR_COMMENT, parse

PLACEHOLDER = "a fragment with a placeholder"
PSEUDO_CODE = "a fragment that is not Python"

_STAND_IN = re.compile(r"(?i:path[/_]to[/_]|\byour[-_ ]\w|\bmy[-_]bucket)|^(?:[\w/:.-]*<[\w -]+>)")
#: In code that does not compile: dots, `<name>`, an arrow, a shell, a signature, a missing body,
#: or a field such as `torch.{op}(x)`.
_SKETCH = re.compile(
    r"\.\.\.|\u2026|<[\w][\w .-]*>|=>|^\s*(?:[$%!+@-]\s|[$%!])|^(?!.*\bdef ).*->|:\s*\Z"
    r"|^[\w.]+\((?:.*\b|[^(){}]*\n\s*)[^\W\d]\w*: \w|^\s+\S|,\s*\Z"
    r"|[\w.]\{\w+\}|\{\w+\}\w"
    r"|^(?:return|yield|break|continue|else|elif|except)\b",
)
#: Once comments are removed: a heading, a line of spaces, and a line that is no deeper.
_COMMENT_AS_BODY = re.compile(r"^( *)\S.*: *\n(?:\1 +\n)+(?!\1 +\S)", re.MULTILINE)
_ANY_MEMBER = re.compile(r"(?:[Ss]ome|[Mm]y|[Yy]our)[A-Z_]|(?:SOME|MY|YOUR)_")
_MEANT_EMPTY = re.compile(r"Protocol|Error|Exception|Warning|abstractmethod|overload")


def placeholder_in(source: str) -> str | None:
    """Why a statement cannot run as it is written. None for a plain syntax error, too."""
    tree = parse(source)
    if tree is None or not names_of(source).compiles:
        code = STRING_OR_COMMENT.sub(lambda part: "0" if part[1] else "", source)
        return PSEUDO_CODE if _is_sketch(code.rstrip()) else None
    return PLACEHOLDER if _has_placeholder(tree) else None


def names_any_member(owner: object, name: str) -> bool:
    """Whether a name that a module lacks stands for any of its members: `losses.SomeLoss`."""
    return isinstance(owner, ModuleType) and bool(_ANY_MEMBER.match(name))


def _is_sketch(code: str) -> bool:
    if _SKETCH.search(code) or not re.search(r"[=(:]|\b(?:import|print)\b", code):
        return True
    if _COMMENT_AS_BODY.search(code):
        return True
    bare = code
    while (shorter := re.sub(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}", "()", bare)) != bare:
        bare = shorter.replace("()", "\0")
    # Two words in a row are prose, or a command.
    pairs = re.findall(r"(?=\b(\w+) +([^\W\d]\w*)\b)", bare)
    return any(not any(map(keyword.iskeyword, pair)) and pair[0] != "print" for pair in pairs)


def _has_placeholder(node: ast.AST) -> bool:
    match node:
        case ast.Constant(value):
            return value is ...
        case ast.Subscript(value):  # `x[..., 0]`, `tuple[int, ...]`
            return _has_placeholder(value)
        case ast.Compare() | ast.ExceptHandler():
            return False
        case ast.ClassDef(bases=marks) | ast.FunctionDef(decorator_list=marks) if any(
            _MEANT_EMPTY.search(ast.unparse(mark)) for mark in marks
        ):
            return False
        case ast.Call(ast.Name("print")):
            return False
        case ast.Call(args=values) | ast.Assign(targets=values) if any(
            isinstance(part, ast.Constant) and _is_stand_in(part.value)
            for part in [*values, *ast.iter_child_nodes(node)]
        ):
            return True
        case ast.keyword(value=ast.Constant(value)) if _is_stand_in(value):
            return True
    return any(map(_has_placeholder, ast.iter_child_nodes(node)))


def _is_stand_in(value: object) -> bool:
    """A path or a key that the reader is to replace. `<pad>` is a token, and a sentence text."""
    if not isinstance(value, str):
        return False
    if " " in value and "<" not in value:
        return value.lower().startswith("path to ")
    return bool(_STAND_IN.search(value)) and not re.fullmatch(r"<[a-z]{1,5}>|<[A-Z]{1,4}>", value)
