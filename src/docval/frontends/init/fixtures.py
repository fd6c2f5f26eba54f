"""Reads what a project's `conftest.py` gives its doctests: names, and a seed. It is never run."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from docval.core.files import read_settings_file
from docval.sources.code.lexer import parse

_SEEDING = re.compile(r"(?:\w+\.)*(?:manual_seed|seed|seed_everything|set_seed)")


@dataclass(frozen=True)
class Fixtures:
    #: Statements that bind what `doctest_namespace` is given, where that is something imported.
    imports: list[str]
    #: What an `autouse` fixture seeds with.
    seed: int | None


def conftests(root: Path, paths: list[str]) -> list[Path]:
    files = [root / "conftest.py", root / "src" / "conftest.py"]
    files += [file for path in paths for file in sorted((root / path).glob("**/conftest.py"))]
    return [file for file in dict.fromkeys(files) if file.is_file()]


def plugins(root: Path) -> list[Path]:
    """Other modules of the tests that may hold fixtures, for pytest to load with `-p`."""
    files = (file for folder in ("tests", "test") for file in sorted(root.glob(f"{folder}/*.py")))
    given = (file for file in files if file.is_file() and not file.name.startswith("test_"))
    return [file for file in given if b"doctest_namespace" in file.read_bytes()]


def read(files: list[Path]) -> Fixtures:
    trees = [tree for file in files if (tree := parse(read_settings_file(file, "replace")))]
    imports = [line for tree in trees for line in _namespace_imports(tree)]
    seeds = {seed for tree in trees for seed in _seeds(tree)}
    return Fixtures(list(dict.fromkeys(imports)), seeds.pop() if len(seeds) == 1 else None)


def _namespace_imports(tree: ast.Module) -> Iterator[str]:
    imported: dict[str, tuple[str, str]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
            start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            imported |= {alias.asname or alias.name: (start, alias.name) for alias in node.names}
    for name, value in _namespace_entries(tree):
        text = ast.unparse(value)
        top = text.partition(".")[0]
        if name.isidentifier() and text in imported:
            yield _import(*imported[text], name)
        elif name.isidentifier() and top in imported and text.replace(".", "_").isidentifier():
            yield _import(*imported[top], top)  # As for `torch.distributions`.
            yield f"{name} = {text}"


def _import(start: str, original: str, name: str) -> str:
    return f"{start}import {original}" + f" as {name}" * (name != original)


def _namespace_entries(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Subscript(ast.Name("doctest_namespace"), ast.Constant(str(key)))]):
                yield key, node.value
            case ast.Call(ast.Attribute(ast.Name("doctest_namespace"), "update"), given, keywords):
                yield from ((keyword.arg or "", keyword.value) for keyword in keywords)
                for table in (it for it in given if isinstance(it, ast.Dict)):
                    pairs = zip(table.keys, table.values, strict=True)
                    yield from ((str(k.value), v) for k, v in pairs if isinstance(k, ast.Constant))


def _seeds(tree: ast.Module) -> Iterator[int]:
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        decorators = " ".join(map(ast.unparse, function.decorator_list))
        # A fixture of a wider scope seeds only the first example.
        is_for_each = not re.search(r"scope='(?!function)", decorators)
        for node in ast.walk(function) if "autouse=True" in decorators and is_for_each else ():
            match node:
                case ast.Call(called, [ast.Constant(int(seed))]) if 0 <= seed < 2**32:
                    if _SEEDING.fullmatch(ast.unparse(called)):
                        yield seed
