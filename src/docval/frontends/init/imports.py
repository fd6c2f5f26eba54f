"""Tells the packages that a project's code needs from those that it can do without."""

from __future__ import annotations

import ast
import functools
import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path

from docval.sources.code.lexer import parse

#: `find_spec("h5py")`, and helpers such as `optional_import("h5py")`.
_PROBE = re.compile(r"""(?:find_spec|optional_import|import_optional\w*)\(\s*["'](\w+)""")


def imports_in(source: str) -> Iterator[tuple[str, bool]]:
    """Each package that a module imports or probes for, and whether it always imports it."""
    yield from ((name, False) for name in _PROBE.findall(source))
    tree = parse(source)
    for statement in tree.body if tree else ():
        for node in ast.walk(statement):
            for module in _modules_of(node, package=""):
                yield module.partition(".")[0], node is statement


def needed_by(folder: Path) -> set[str]:
    """The other packages without which the package in `folder` cannot be imported."""
    seen, pending = set(), [folder.name]
    while pending:
        if (name := pending.pop()) and name not in seen:
            seen.add(name)
            pending.append(name.rpartition(".")[0])
            if file := file_of(name, folder):
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                pending += (it for node in body_of(file) for it in _modules_of(node, package))
    return {name for name in seen if "." not in name} - {folder.name}


def file_of(module: str, folder: Path) -> Path | None:
    """The file of a module, if it belongs to the package in `folder`."""
    top, *rest = module.split(".")
    path = folder.joinpath(*rest)
    files = (path / "__init__.py", path.with_name(f"{path.name}.py"))
    return next((file for file in files if top == folder.name and file.is_file()), None)


@functools.lru_cache(1024)
def body_of(file: Path) -> list[ast.stmt]:
    try:
        tree = parse(file.read_text("utf-8-sig", errors="replace"))
    except OSError:
        return []
    return tree.body if tree else []


def _modules_of(node: ast.AST, package: str) -> list[str]:
    """What an import may load. With no `package`, a relative import gives nothing."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    try:
        origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    except ImportError:
        return []
    return [f"{origin}.{alias.name}" for alias in node.names]
