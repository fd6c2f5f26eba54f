"""Gathers the facts about the names that a statement reads and nothing has defined."""

from __future__ import annotations

import ast
import builtins
import functools
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from types import ModuleType

from docval.core.flow import GRADIENTS, names_of
from docval.core.import_lines import CONVENTIONS, Package, conventional_module, package_in
from docval.core.model import Statement
from docval.gaps.facts import Undefined
from docval.gaps.guesses import is_projects_name
from docval.sources.code.lexer import parse
from docval.worker.inputs import watch
from docval.worker.project import Project


class FreeNames:
    def __init__(
        self, statements: Sequence[Statement], namespace: Mapping[str, object], project: Project
    ) -> None:
        self._statements, self._namespace, self._project = statements, namespace, project
        #: How many statements the sets below take in. They grow only when a name is missing.
        self._count = 0
        self._earlier: set[str] = set()
        self._in_block: set[str] = set()
        self._deleted: set[str] = set()
        self._sources: set[str] = set()

    def of(self, index: int) -> list[str]:
        """A function may use a name that is defined further down."""
        names = names_of(self._statements[index].source)
        free = names.read - {GRADIENTS, "__annotations__"}
        if names.deferred:
            free |= names.deferred.keys() - self._bound
        if "NameError" in names.mentioned:  # It provides for a missing name itself.
            return []
        return sorted(it for it in free if it not in self._namespace and not hasattr(builtins, it))

    def are_imported(self, names: Set[str]) -> bool:
        """Whether the example imports one of these, anywhere."""
        return not names <= self._variables

    def facts(self, index: int, name: str) -> Undefined:
        self._catch_up(index)
        source = self._statements[index].source
        nodes = list(ast.walk(parse(source) or ast.Pass()))
        nearby = set(self._in_block)
        for node in nodes if name in names_of(source).deferred else ():
            match node:
                case ast.Name(local, ast.Store()) | ast.arg(local):
                    nearby.add(local)
        # Where the page makes a variable of this name further down, it means no library's.
        is_free = name not in self._variables
        is_called = is_free and any(_calls(node, name) for node in nodes)
        packages = (
            self._packages if is_called and (name[0].isupper() or is_projects_name(name)) else []
        )
        in_reach = [key for key, value in self._namespace.items() if is_called and callable(value)]
        return Undefined(
            name,
            deleted=name in self._deleted,
            in_prompt=not self._statements[index].plain,
            import_line=next(self._import_lines(name, nodes, is_called), None) if is_free else None,
            project_line=next(filter(None, (it.export(name) for it in packages)), None),
            nearby=frozenset(nearby),
            earlier=frozenset(self._earlier),
            project_names=(*in_reach, *(own for package in packages for own in package.names)),
        )

    def _import_lines(self, name: str, nodes: list[ast.AST], is_called: bool) -> Iterator[str]:
        owned = (it for it in nodes if isinstance(it, ast.Attribute))
        attributes = [it.attr for it in owned if getattr(it.value, "id", None) == name]
        if attributes and hasattr(library(conventional_module(name)), attributes[0]):
            yield CONVENTIONS.get(name, f"import {name}")
        elif attributes and name in self._project.packages and self._packages and not library(name):
            yield f"import {name}"  # It fails, which must not pass for a fragment.
        # A module that is imported whole has a function for most verbs, and so may the reader.
        whole = [it for it in self._namespace.values() if type(it) is ModuleType]
        modules = [sys.modules.get(source) for source in sorted(self._sources)]
        for module in filter(None, [*modules, *(whole if name[0].isupper() or attributes else ())]):
            value = vars(module).get(name)
            is_part = (
                attributes and type(value) is ModuleType and self._holds_class(value, attributes[0])
            )
            if (is_part or (is_called and callable(value))) and module.__name__ != "torch":
                yield f"from {module.__name__} import {name}"

    def _holds_class(self, module: ModuleType, name: str) -> bool:
        is_projects = module.__name__.partition(".")[0] in self._project.packages
        return is_projects and isinstance(vars(module).get(name), type)

    def _catch_up(self, index: int) -> None:
        block = self._statements[index].block
        if self._count and self._statements[self._count - 1].block != block:
            self._in_block.clear()
        for statement in self._statements[self._count : index]:
            names = names_of(statement.source)
            self._earlier |= names.bound
            self._deleted = (self._deleted - names.bound) | names.deleted
            if statement.block == block:
                self._in_block |= names.bound - names.imported
            nodes = (parse(statement.source) or ast.Module([], [])).body if names.imported else ()
            self._sources.update(it.module or "" for it in nodes if isinstance(it, ast.ImportFrom))
        self._count = max(self._count, index)

    @functools.cached_property
    def _bound(self) -> frozenset[str]:
        return frozenset[str]().union(*(names_of(it.source).bound for it in self._statements))

    @functools.cached_property
    def _variables(self) -> frozenset[str]:
        return self._bound.difference(*(names_of(it.source).imported for it in self._statements))

    @functools.cached_property
    def _packages(self) -> list[Package]:
        specs = (
            importlib.util.find_spec(it)
            for it in sorted(self._project.packages)
            if it.isidentifier() and it not in sys.modules
        )
        loaded = (
            getattr(sys.modules.get(it), "__path__", ()) for it in sorted(self._project.packages)
        )
        places = [*loaded, *(spec.submodule_search_locations or () for spec in specs if spec)]
        with watch.paused():
            return [package_in(Path(folder)) for folders in places for folder in folders]


def _calls(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Call(ast.Name(called)) | ast.ClassDef(bases=[ast.Name(called)]):
            return called == name
        case ast.Call(ast.Attribute(ast.Name(owner))):  # `Loader.from_file(...)`
            return owner == name and name[0].isupper()
    return False


def library(name: str) -> ModuleType | None:
    """An installed package. A lone `model.py` is not imported: it may be a script."""
    try:
        top = name.partition(".")[0]
        if top not in sys.modules and top not in sys.stdlib_module_names:
            spec = importlib.util.find_spec(top)
            if not (spec and spec.origin and spec.submodule_search_locations):
                return None
        return None if top in ("this", "antigravity") else importlib.import_module(name)
    except Exception:
        return None
