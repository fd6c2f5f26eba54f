"""The names that a docstring sees besides its module's globals.

These are its package's own name, and what its module imports under `TYPE_CHECKING`. Only those that
the example uses are imported.
"""

from __future__ import annotations

import ast
import functools
import re
import sys
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path

from docval.core.flow import free_names, names_of
from docval.core.model import Example
from docval.sources.code.lexer import parse
from docval.worker.inputs import watch


def implicit_imports(example: Example, known: Collection[str]) -> Iterator[str]:
    """An import statement for each such name that is not `known`."""
    if example.module is None:
        return
    sources = [statement.source for statement in example.statements]
    package = example.module.name.partition(".")[0]
    if package not in known and _means_package(package, sources):
        yield f"import {package}"
    if "TYPE_CHECKING" in known or "typing" in known:
        missing = set().union(*free_names(sources), *(names_of(it).deferred for it in sources))
        if missing := missing.difference(known):
            yield from (
                code for name, code in _typing_imports(example.module.file) if name in missing
            )


def _means_package(package: str, sources: list[str]) -> bool:
    """Whether the examples mean the package by its name, and not a variable of the reader's."""
    if not any(re.search(rf"\b{package}\.", source) for source in sources):
        return False
    if not any(package in names_of(source).mentioned for source in sources):
        return True  # Only imports and strings spell it.
    nodes = [node for tree in map(parse, sources) if tree for node in ast.walk(tree)]
    uses = sum(isinstance(node, ast.Name) and node.id == package for node in nodes)
    attributes = [
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == package
    ]
    # `graph.copy() is graph`: it is used as a value, and the package has none of its attributes.
    own = getattr(sys.modules.get(package), "__dict__", {})
    return uses == len(attributes) or any(name in own for name in attributes)


@functools.cache
def _typing_imports(file: str) -> list[tuple[str, str]]:
    """Each import that a module makes under `TYPE_CHECKING`, after the name that it binds."""
    found = []
    try:
        with watch.paused():  # The cache knows the module as code.
            data = Path(file).read_bytes() if file.endswith(".py") else b""
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(data if b"TYPE_CHECKING" in data else b"")
    except (OSError, SyntaxError, ValueError):
        return []
    for guard in tree.body:
        if isinstance(guard, ast.If) and ast.unparse(guard.test).endswith("TYPE_CHECKING"):
            for node in (
                node for node in guard.body if isinstance(node, ast.Import | ast.ImportFrom)
            ):
                for alias in list(node.names):
                    node.names = [alias]
                    found.append((alias.asname or alias.name.partition(".")[0], ast.unparse(node)))
    return found
