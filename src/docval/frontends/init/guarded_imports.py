"""Finds the modules that a project's code is prepared to do without."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from docval.sources.code.lexer import parse

#: `find_spec("h5py")`, and helpers such as `optional_import("h5py")`.
_PROBE = re.compile(r"""(?:find_spec|optional_import|import_optional\w*)\(\s*["'](\w+)""")
_ABSENCE = re.compile("ImportError|ModuleNotFoundError")


def guarded_imports(source: str) -> Iterator[str]:
    """The top-level name of each module that is probed for, or imported under `try`."""
    yield from _PROBE.findall(source)
    tree = parse(source) if _ABSENCE.search(source) else None
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Try) and any(map(_expects_absence, node.handlers)):
            for statement in node.body:
                match statement:
                    case ast.Import(names):
                        yield from (alias.name.partition(".")[0] for alias in names)
                    case ast.ImportFrom(str(module), level=0):
                        yield module.partition(".")[0]


def _expects_absence(handler: ast.ExceptHandler) -> bool:
    return bool(handler.type and _ABSENCE.search(ast.unparse(handler.type)))
