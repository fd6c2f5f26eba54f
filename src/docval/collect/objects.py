"""Finds the objects whose run-time docstrings hold prompts, and the names that they go by."""

from __future__ import annotations

import inspect
import sys
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from docval.collect.locate import Clues

_WRAPPED = ("__wrapped__", "__func__", "fget", "func")


class Name(NamedTuple):
    module: str
    #: Empty for the module itself.
    attribute: str
    #: The module defines it or offers it, and does not merely import it.
    exported: bool = True

    def __str__(self) -> str:
        return f"{self.module}.{self.attribute}" if self.attribute else self.module

    @property
    def public(self) -> bool:
        parts = str(self).split(".")
        return not any(part.startswith("_") and not part.endswith("__") for part in parts)


@dataclass
class Documented:
    doc: str
    #: The name of the module that claims it, which may be one that only exports it.
    module: str
    clues: Clues
    #: Its name within the module that defines it, as doctest gives it.
    qualname: str
    names: list[Name] = field(default_factory=list)


def docstring_of(value: object) -> str | None:
    """An object's own docstring, if it holds `>>>`. Proxies and lazy objects are left asleep."""
    kind = type(value)
    try:
        if issubclass(kind, type):
            doc = type.__getattribute__(value, "__dict__").get("__doc__")
            if not isinstance(doc, str | None):
                doc = value.__doc__
        elif isinstance(kind.__dict__.get("__doc__"), str | None):
            doc = object.__getattribute__(value, "__dict__").get("__doc__")
            if doc is None and kind in (staticmethod, classmethod):
                doc = _own(value, "__func__").__doc__
        else:
            doc = value.__doc__
    except Exception:
        return None
    return doc if type(doc) is str and ">>>" in doc else None


def _own(value: object, attribute: str) -> Any:
    try:
        if isinstance(value, type):
            return type.__getattribute__(value, attribute)
        return object.__getattribute__(value, attribute)
    except Exception:
        return None


def file_of(module: object) -> str | None:
    file = _own(module, "__file__")
    return file if isinstance(file, str) else None


def describe(value: object, doc: str, name: Name, owner: type | None = None) -> Documented:
    """`owner` is the class whose member the object is."""
    layers = [value]
    while len(layers) < 20 and not isinstance(layers[-1], type):
        inner = next(filter(callable, (_own(layers[-1], key) for key in _WRAPPED)), None)
        if inner is None:
            break
        layers.append(inner)

    def first(attribute: str) -> str | None:
        found = (_own(layer, attribute) for layer in layers)
        return next((text for text in found if isinstance(text, str)), None)

    functions = [layer for layer in layers if type(layer) is types.FunctionType]
    described = functions or isinstance(value, type) or type(value) is types.BuiltinFunctionType
    module = first("__module__") if described else None
    if functions and isinstance(claimed := functions[0].__module__, str):
        module = claimed
    owner = owner or _own(value, "__objclass__")
    module = module or (_own(owner, "__module__") if owner else None) or name.module
    code = functions[-1].__code__ if functions else None
    files = [code.co_filename if code else None, file_of(sys.modules.get(module))]
    qualname = first("__qualname__") or name.attribute
    clues = Clues(
        qualname.rpartition(".")[2],
        tuple(dict.fromkeys(filter(None, files))),
        code.co_firstlineno if code else _first_line(value),
    )
    return Documented(doc, module, clues, qualname, [name])


def _first_line(value: object) -> int | None:
    return _own(value, "__firstlineno__") if isinstance(value, type) else None


class Scanner:
    """Reads the namespaces of modules of one package."""

    def __init__(self, package: str, ufuncs: bool) -> None:
        self._package = package
        self._ufuncs = ufuncs
        self._scanned: set[str] = set()
        #: By identity. The objects are kept so that no id is used twice.
        self._found: dict[int, tuple[object, Documented]] = {}
        self._classes: dict[int, tuple[type, list[Name]]] = {}

    def scan(self, name: str, module: object) -> None:
        if name in self._scanned:
            return
        self._scanned.add(name)
        namespace: dict[str, Any] = dict(_own(module, "__dict__") or {})
        if doc := docstring_of(module):
            self.add_text(doc, Name(name, ""), module)
        offered = namespace.get("__all__")
        offered = (
            {n for n in offered if isinstance(n, str)}
            if isinstance(offered, list | tuple)
            else None
        )
        for key, value in namespace.items():
            if not isinstance(key, str) or issubclass(type(value), types.ModuleType):
                continue
            is_class = issubclass(type(value), type)
            if not is_class and not docstring_of(value):
                continue
            exported = key in offered if offered is not None else "__path__" in namespace
            self.add(value, Name(name, key, exported or _own(value, "__module__") == name))
        tests = namespace.get("__test__")
        for key, value in tests.items() if isinstance(tests, Mapping) else ():
            if not isinstance(value, str):
                self.add(value, Name(name, f"__test__.{key}"))
            elif ">>>" in value:
                self.add_text(value, Name(name, f"__test__.{key}"), module)

    def add_text(self, doc: str, name: Name, module: object, line: int = 1) -> None:
        """Add a docstring that is no object's."""
        file = file_of(module)
        clues = Clues(name.attribute.rpartition(".")[2], (file,) if file else (), line)
        found = Documented(doc, name.module, clues, name.attribute, [name])
        self._found[id(found)] = found, found

    def add(self, value: Any, name: Name, owner: type | None = None) -> None:
        if issubclass(type(value), type):
            if not self._is_ours(value):
                return
            self._classes.setdefault(id(value), (value, []))[1].append(name)
        if type(value).__name__ == "ufunc" and not self._ufuncs:
            return
        if doc := docstring_of(value):
            if id(value) not in self._found:
                self._found[id(value)] = value, describe(value, doc, name, owner)
            elif name not in (names := self._found[id(value)][1].names):
                names.append(name)

    def _is_ours(self, cls: type) -> bool:
        module = _own(cls, "__module__")
        return isinstance(module, str) and is_within(module, self._package)

    def documented(self) -> list[Documented]:
        """All that was found so far, members of classes included."""
        named = {key for key, (_, names) in self._classes.items() if any(n.public for n in names)}
        for cls, names in list(self._classes.values()):
            for attribute, member, owner in self._members(cls, named, ()):
                for name in names:
                    self.add(
                        member, name._replace(attribute=f"{name.attribute}.{attribute}"), owner
                    )
        return [found for _, found in self._found.values()]

    def _members(
        self, cls: type, named: set[int], outer: tuple[type, ...]
    ) -> Iterator[tuple[str, object, type]]:
        """Own members, and those inherited from bases that have no public name."""
        seen: set[str] = set()
        for base in inspect.getmro(cls):
            if base is not cls and (
                id(base) in named or not self._is_ours(base) or _looks_public(base)
            ):
                break
            for key, member in list(_own(base, "__dict__").items()):
                if key in seen or not isinstance(key, str):
                    continue
                seen.add(key)
                if not issubclass(type(member), type):
                    if docstring_of(member):
                        yield key, member, base
                elif (
                    member not in outer
                    and _own(member, "__qualname__") == f"{base.__qualname__}.{key}"
                ):
                    if docstring_of(member):
                        yield key, member, base
                    for inner, value, owner in self._members(member, named, (*outer, member)):
                        yield f"{key}.{inner}", value, owner


def _looks_public(cls: type) -> bool:
    return Name(cls.__module__, cls.__qualname__).public


def is_within(module: str, package: str) -> bool:
    """`_decimal` is the C part of `decimal`."""
    return module.partition(".")[0].lstrip("_") == package.lstrip("_")
