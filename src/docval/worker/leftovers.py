"""Finds what an example left behind, or took from an earlier one, in its objects and its code."""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
import gc
import re
from collections.abc import Container, Iterable, Mapping
from types import CodeType, FunctionType

from docval.core.model import Example

_MAY_ASSIGN_INTO = re.compile(r"(?:\.\w+|\])\s*[-+*/|&]?=(?!=)|\b(?:del|setattr|delattr)\b")


def outlives(example: Example, packages: Container[str]) -> bool:
    """Whether a library has kept a function or class of an example that has ended.

    A new instance of a class of the project, whose `packages` these are, counts too.
    """
    gc.collect()  # Quick, since all that is older than the example is frozen.
    survivors = gc.get_objects()
    try:
        kinds = set(map(type, survivors))
        of_code = {kind for kind in kinds if kind is FunctionType or issubclass(kind, type)}
        homes = (str(vars(kind).get("__module__")) for kind in kinds - of_code)
        if any(home.partition(".")[0] in packages for home in homes):
            return True
        return bool(of_code) and any(
            _is_made_by(example, value) for value in survivors if type(value) in of_code
        )
    finally:
        gc.freeze()


def _is_made_by(example: Example, function_or_class: object) -> bool:
    if type(function_or_class) is FunctionType:
        return function_or_class.__code__.co_filename.rstrip(">").endswith(example.path)
    modules = ("__main__", example.module.name if example.module else None)
    return vars(function_or_class).get("__module__") in modules


def assigns_to_shared_object(example: Example) -> bool:
    """Whether it sets an attribute or item of something that it did not make, as in `a.b.c = 1`."""
    sources = [statement.source for statement in example.statements]
    if not any(map(_MAY_ASSIGN_INTO.search, sources)):
        return False
    changed, made, aliases = set(), set(), set()
    for source in sources:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            for node in ast.walk(ast.parse(source)):
                match node:
                    case ast.Assign([ast.Name(name)], value) if _root(value):
                        aliases.add((name, _root(value)))
                    case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ClassDef(name):
                        made.add(name)
                    case ast.Attribute() | ast.Subscript() if type(node.ctx) is not ast.Load:
                        changed.add(_root(node))
                    case ast.Call(ast.Name("setattr" | "delattr"), [target, *_]):
                        changed.add(_root(target))
    made -= {name for name, root in aliases if root not in made}
    return bool(changed - made - {None})


def _root(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def uses_unimported(
    ran: Iterable[tuple[CodeType, CodeType]], parents: Mapping[str, set[str]]
) -> bool:
    """Whether code reaches one of some submodules through its package, without importing it.

    `ran` has each function or module that ran, with the code of its module. `parents` has, by the
    last part of a submodule's name, the part before that.
    """
    for code, module in ran:
        for last in parents.keys() & code.co_names:
            imported = _parts(code, "IMPORT_") | _parts(module, "IMPORT_")
            is_attribute = last in _parts(code, ("LOAD_ATTR", "LOAD_METHOD"))
            if (
                is_attribute
                and last not in imported
                and parents[last] & {*imported, *code.co_names}
            ):
                return True
    return False


@functools.cache
def _parts(code: CodeType, operations: str | tuple[str, ...]) -> set[str]:
    """The parts of the dotted names that the instructions of some kind use."""
    found = (i.argval for i in dis.get_instructions(code) if i.opname.startswith(operations))
    return {part for name in found for part in str(name).split(".")}
