"""Reads a project's dependencies and extras from its packaging files. None of them is run."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from docval.core.config import read_pyproject
from docval.core.files import read_settings_file
from docval.frontends.init.pytest_ini import read_ini, table_at
from docval.sources.code.lexer import parse

_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[(<>=!~;@#])")


@dataclass(frozen=True)
class Requirements:
    """The names of distributions."""

    required: frozenset[str]
    #: Those that only an extra, a dependency group or the docs ask for.
    optional: frozenset[str]


def read(root: Path) -> Requirements:
    tables = read_pyproject(root / "pyproject.toml")[1]
    project = table_at(tables, "project") or {}
    setup_cfg = read_ini(root / "setup.cfg") if (root / "setup.cfg").is_file() else {}
    poetry = table_at(tables, "tool", "poetry", "dependencies") or {}
    in_extra = {name for name, spec in poetry.items() if (table_at(spec) or {}).get("optional")}
    required = _names(
        project.get("name"),
        project.get("dependencies"),
        setup_cfg.get("options", {}).get("install_requires"),
        list(poetry.keys() - in_extra),
        list(_given_to_setup(root, "install_requires")),
    )
    optional = _names(
        project.get("optional-dependencies"),
        tables.get("dependency-groups"),
        [file.read_text("utf-8-sig", "replace") for file in root.glob("doc*/requirements*.txt")],
        setup_cfg.get("options.extras_require"),
        list(in_extra),
        list(_given_to_setup(root, "extras_require")),
    )
    return Requirements(required, optional - required)


def _names(*values: object) -> frozenset[str]:
    matches = map(_REQUIREMENT.match, _lines(values))
    return frozenset(re.sub(r"[-_.]+", "-", match[1]).lower() for match in matches if match)


def _lines(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield from value.splitlines()
        elif isinstance(value, list | dict):
            yield from _lines(value.values() if isinstance(value, dict) else value)


def _given_to_setup(root: Path, keyword: str) -> Iterator[str]:
    """The strings in the lists of an argument of `setup()`, through the variables that it names."""
    file = root / "setup.py"
    tree = parse(read_settings_file(file, "replace")) if file.is_file() else None
    nodes = list(ast.walk(tree)) if tree else []
    assigned = {
        ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)
    }
    pending = [
        node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == keyword
    ]
    while pending:
        for node in ast.walk(pending.pop()):
            if isinstance(node, ast.Name) and node.id in assigned:
                pending.append(assigned.pop(node.id))
            elif isinstance(node, ast.List | ast.Tuple):
                yield from (str(item.value) for item in node.elts if isinstance(item, ast.Constant))
