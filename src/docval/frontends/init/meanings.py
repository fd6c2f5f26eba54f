"""Decides which import, if any, the examples mean by a name that they never define.

A wrong import in `setup` fails right examples, so a name such as `Model` or `aggr` gets one only
where the way that it is used speaks for it.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from docval.core.flow import ANY_NAME, names_of
from docval.core.import_lines import CONVENTIONS, Package, import_line, package_in
from docval.frontends.init.imports import body_of, file_of
from docval.sources.code.lexer import parse

_OFTEN_VARIABLES = ("dist", "optim", "tensor")
#: Importing these has effects.
_JOKES = ("this", "antigravity")
_ONE_WORD = re.compile(r"[A-Za-z][a-z]*")


@dataclass(frozen=True)
class Uses:
    """What some statements do with one name."""

    attributes: frozenset[str]
    calls: tuple[ast.Call, ...]

    @classmethod
    def of(cls, name: str, sources: Iterable[str]) -> Uses:
        attributes, calls = set(), []
        for node in _nodes(source for source in sources if name in source):
            match node:
                case ast.Attribute(ast.Name(owner), attribute) if owner == name:
                    attributes.add(attribute)
                case ast.Call(ast.Name(called)) if called == name:
                    calls.append(node)
        return cls(frozenset(attributes), tuple(calls))


class Meanings:
    def __init__(self, folders: Sequence[Path], sources: Iterable[str]) -> None:
        """`folders` are the project's packages, and `sources` all statements of its examples."""
        self._folders: Mapping[str, Path] = {folder.name: folder for folder in folders}
        self._packages = list(map(package_in, folders))
        #: How often the examples spell out each import, by the name that it binds.
        self._spelled: dict[str, Counter[str]] = {}
        #: The names that they take from a module or object, as in `mp.Encoder`.
        self._qualified: set[str] = set()
        for node in _nodes(sources):
            if isinstance(node, ast.Attribute):
                self._qualified.add(node.attr)
            elif isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    lines = self._spelled.setdefault(alias.asname or alias.name, Counter())
                    lines[f"{start}import {ast.unparse(alias)}"] += 1

    def import_for(self, name: str, uses: Uses, is_variable: bool) -> str | None:
        """`is_variable` says that some example assigns the name."""
        line = self._meant(name, uses, is_variable)
        return line if line and self._is_there(line) else None

    def _is_there(self, line: str) -> bool:
        """A module may define a class only under `try` or `if`, as where an extension is built."""
        folder, words = self._folder_of(line), line.split()
        if folder is None or words[0] == "import" or self._file_of(line):
            return True
        file = file_of(words[1], folder)
        sure = [
            it for it in (body_of(file) if file else ()) if not isinstance(it, ast.Try | ast.If)
        ]
        bound = {name for it in sure for name in names_of(ast.unparse(it)).bound}
        return bool(bound & {words[3], "__getattr__", ANY_NAME})

    def _meant(self, name: str, uses: Uses, is_variable: bool) -> str | None:
        is_class = bool(re.fullmatch(r"[a-z]?[A-Z][^\W_]+", name))
        if not (uses.calls or uses.attributes or is_class):
            return None
        if is_variable and (name not in CONVENTIONS or name in _OFTEN_VARIABLES):
            return None
        line = import_line(name, self._packages)
        if line == f"import {name}" and name in sys.stdlib_module_names:
            return line if _has_attributes(name, uses.attributes) else None
        if line is None:
            return self._alias(name, uses)
        if name in CONVENTIONS:
            return self._conventional(name, line)
        if line.startswith("import ") or self._file_of(line):  # A module cannot be called.
            return line if not uses.calls and self._may_hold(line, uses.attributes) else None
        if not _ONE_WORD.fullmatch(name):
            return line
        if name in self._spelled:
            return self._spelled[name].most_common(1)[0][0]
        return line if self._suits(name, line, uses) else None

    def _folder_of(self, line: str) -> Path | None:
        """The project's package from which a line imports."""
        return self._folders.get(line.split()[1].partition(".")[0])

    def _file_of(self, line: str) -> Path | None:
        """The project's module that a line binds."""
        folder = self._folder_of(line)
        return folder and file_of(_imported_by(line), folder)

    def _conventional(self, name: str, line: str) -> str:
        """A project's own habit beats the convention: `dist` may be its `distributions`."""
        usual = (package.usual_import(name) for package in self._packages)
        habits = [line for line, _ in self._spelled.get(name, Counter()).most_common(1)] or usual
        return next((habit for habit in habits if habit and self._file_of(habit)), line)

    def _alias(self, name: str, uses: Uses) -> str | None:
        """An alias that the docs never spell out, as `pp` in `pp.randn_SO3()`."""
        for package in self._packages:
            abbreviates = re.match(".*".join(name.lower()), package.name.lower())
            if abbreviates and _defines_most(package, uses.attributes):
                return f"import {package.name} as {name}"
        return None

    def _may_hold(self, line: str, attributes: frozenset[str]) -> bool:
        """Whether `data.x` may mean the module `data`, and not the reader's variable."""
        folder = self._folder_of(line)
        if folder is None or _imported_by(line) == folder.name:
            return True
        return _defines_most(package_in(folder), attributes, under=_imported_by(line))

    def _suits(self, name: str, line: str, uses: Uses) -> bool:
        """Whether one word means the class or function that happens to have this name."""
        is_class = name[0].isupper()
        # `Model()` and `Model(...)` would suit nearly any class.
        passes = any(call.keywords or _arguments(call) for call in uses.calls)
        if (folder := self._folder_of(line)) is None:
            return is_class and (passes or not uses.calls)
        origin = file_of(line.split()[1], folder)
        is_exported = origin is not None and origin.stem == "__init__"
        if is_class and name in self._qualified:
            return True
        homes = filter(None, (file_of(home, folder) for home in package_in(folder).homes(name)))
        definitions = [it for file in homes for it in body_of(file) if _is_named(it, name)]
        fits = any(all(_fits(call, it) for call in uses.calls) for it in definitions)
        return fits and (is_exported or (is_class and (passes or not uses.calls)))


def _imported_by(line: str) -> str:
    """The dotted name of what an import binds: `torch.nn` for `from torch import nn`."""
    words = line.split()
    return f"{words[1]}.{words[3]}" if words[0] == "from" else words[1]


def _nodes(sources: Iterable[str]) -> Iterable[ast.AST]:
    return (node for tree in map(parse, sources) if tree for node in ast.walk(tree))


def _defines_most(package: Package, names: frozenset[str], under: str = "") -> bool:
    defined = [any(home.startswith(under) for home in package.homes(name)) for name in names]
    return 2 * sum(defined) > len(defined)


def _has_attributes(standard_module: str, attributes: frozenset[str]) -> bool:
    with contextlib.suppress(ImportError), warnings.catch_warnings(action="ignore"):
        if attributes and standard_module not in _JOKES:
            module = importlib.import_module(standard_module)
            return all(hasattr(module, attribute) for attribute in attributes)
    return False


def _is_named(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [it for it in call.args if ast.unparse(it) != "..."]


def _fits(call: ast.Call, definition: ast.stmt) -> bool:
    """Whether a call gives no more than a function or constructor takes, and all that it needs."""
    is_class = isinstance(definition, ast.ClassDef)
    if isinstance(definition, ast.ClassDef):
        if "abstractmethod" in ast.unparse(definition):
            return False
        definition = next((it for it in definition.body if _is_named(it, "__init__")), definition)
    if not isinstance(definition, ast.FunctionDef):
        return True  # The constructor is inherited.
    takes = definition.args
    positional = [it.arg for it in (*takes.posonlyargs, *takes.args)][is_class:]
    required = positional[: max(len(positional) - len(takes.defaults), 0)]
    keywords, count = {it.arg for it in call.keywords}, len(_arguments(call))
    return (
        (takes.vararg is not None or count <= len(positional))
        and (
            takes.kwarg is not None
            or keywords <= {*positional, *(it.arg for it in takes.kwonlyargs)}
        )
        and set(required[count:]) <= keywords
    )
