"""Reads the values of a Sphinx `conf.py` from its syntax tree. The file is never run."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

_USUAL_PLACES = ("docs", "doc", "docs/source", "doc/source", "docs/src", "documentation", "source")
#: All that a value may be computed with, as in `re.escape(os.sep) + os.getenv("ONLY", "plot_")`.
_NAMES = {"os": os, "re": re, "Path": Path, "str": str, "bool": bool, "int": int}
_ATTRIBUTES = {
    *("escape", "sep", "path", "join", "dirname", "environ", "get", "getenv"),
    *("parent", "parents", "format", "lower"),
}
_GALLERY_KEYS = ("examples_dirs", "filename_pattern", "ignore_pattern")


@dataclass(frozen=True)
class ConfPy:
    file: Path
    #: The last expression assigned to each name, or given to a key of `sphinx_gallery_conf`.
    expressions: dict[str, ast.expr]
    extensions: frozenset[str]

    def strings(self, name: str) -> list[str] | None:
        """A literal string or list of strings; empty if unset, None if it is computed."""
        if name not in self.expressions:
            return []
        try:
            value = ast.literal_eval(self.expressions[name])
        except (ValueError, TypeError):
            return None
        values = list(value) if isinstance(value, list | tuple) else [value]
        return values if all(isinstance(item, str) for item in values) else None

    def value(self, name: str, default: Any) -> Any:
        """Raises ValueError where it takes more than simple work on strings and paths."""
        if name not in self.expressions:
            return default
        expression = self.expressions[name]
        nodes = list(ast.walk(expression))
        if any(isinstance(node, ast.Attribute) and node.attr not in _ATTRIBUTES for node in nodes):
            raise ValueError(f"{name} is computed")
        others = replace(self, expressions={k: v for k, v in self.expressions.items() if k != name})
        used = {node.id for node in nodes if isinstance(node, ast.Name)} & others.expressions.keys()
        names = _NAMES | {"__builtins__": {}, "__file__": str(self.file)}
        names |= {each: others.value(each, None) for each in used}
        try:
            return eval(compile(ast.Expression(expression), self.file, "eval"), names)
        except Exception:
            raise ValueError(f"{name} is computed") from None

    def flags(self) -> list[str]:
        """The names in an expression such as `doctest.ELLIPSIS | NORMALIZE_WHITESPACE`."""
        expression = self.expressions.get("doctest_default_flags")
        nodes = ast.walk(expression) if expression else ()
        names = (getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes)
        return sorted({name for name in names if name.isupper()})


def find(root: Path) -> Path | None:
    usual = (root / place / "conf.py" for place in (*_USUAL_PLACES, "."))
    others = (
        file
        for pattern in ("*/conf.py", "*/*/conf.py")
        for file in sorted(root.glob(pattern))
        if any(file.parent.glob("index.*")) and not file.relative_to(root).parts[0].startswith(".")
    )
    return next((file for file in usual if file.is_file()), None) or next(others, None)


def read(file: Path) -> ConfPy:
    """Raises OSError, SyntaxError or ValueError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(file.read_bytes())
    expressions: dict[str, ast.expr] = {}
    amended: dict[str, ast.expr] = {}
    extensions: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case (
                ast.Assign(targets=[ast.Name(id="extensions")], value=value)
                | ast.AnnAssign(target=ast.Name(id="extensions"), value=ast.expr() as value)
                | ast.AugAssign(target=ast.Name(id="extensions"), value=value)
                | ast.Call(func=ast.Attribute(ast.Name("extensions"), "append"), args=[value])
                | ast.Call(func=ast.Attribute(ast.Name("extensions"), "extend"), args=[value])
            ):
                extensions.update(str(n.value) for n in ast.walk(value) if type(n) is ast.Constant)
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                expressions[name] = value
            case ast.Assign([ast.Subscript(ast.Name("sphinx_gallery_conf"), ast.Constant(key))]):
                amended[str(key)] = node.value
    if "sphinx_gallery_conf" in expressions:
        items = dict(_items(expressions["sphinx_gallery_conf"])) | amended
        # In `"examples_dirs": examples_dirs`, the variable already stands for the key.
        expressions |= {key: it for key, it in items.items() if getattr(it, "id", None) != key}
    return ConfPy(file, expressions, frozenset(extensions))


def _items(table: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(table, ast.Dict):
        for key, value in zip(table.keys, table.values, strict=True):
            if isinstance(key, ast.Constant):
                yield str(key.value), value
    elif isinstance(table, ast.Call) and ast.unparse(table.func) == "dict":
        yield from ((keyword.arg, keyword.value) for keyword in table.keywords if keyword.arg)
    else:
        yield from ((key, table) for key in _GALLERY_KEYS)
