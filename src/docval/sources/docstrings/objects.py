"""Finds the objects whose run-time docstrings are wanted, and the names that they go by."""

from __future__ import annotations

import contextlib
import functools
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.machinery import EXTENSION_SUFFIXES
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any, NamedTuple

from docval.sources.code.prompts import may_hold_example
from docval.sources.docstrings.locate import Clues

_WRAPPED = ("__wrapped__", "__func__", "fget", "func")
#: The identities of types whose values have no docstring of their own.
_PLAIN = set(map(id, (str, int, float, bool, dict, list, set, tuple, type(None), ModuleType)))


class Name(NamedTuple):
    module: str
    #: Empty for the module itself.
    attribute: str
    #: The module defines it or offers it, and does not merely import it.
    exported: bool = True

    def __str__(self) -> str:
        return f"{self.module}.{self.attribute}" if self.attribute else self.module

    @property
    def private_parts(self) -> int:
        return _private_parts(str(self.module)) + _private_parts(str(self.attribute))

    @property
    def public(self) -> bool:
        return not self.private_parts


@functools.lru_cache(16384)
def _private_parts(dotted: str) -> int:
    return sum(part.startswith("_") and not part.endswith("__") for part in dotted.split("."))


@dataclass(eq=False)
class Documented:
    doc: str
    #: The module that it says it is from, which may only export it.
    module: str
    clues: Clues
    #: Its name within the module that defines it.
    qualname: str
    #: It is written in C, so its module says little about where its docstring is.
    compiled: bool = False
    names: list[Name] = field(default_factory=list)
    #: The object; None for a text that is no object's.
    value: object = None


def docstring_of(value: object, wanted: Callable[[str], bool] = may_hold_example) -> str | None:
    """An object's own docstring, if it is wanted. Lazy objects are left asleep."""
    kind = type(value)
    try:
        if issubclass(kind, type):
            # This also reads what C code has set since the class was made.
            doc = vars(type)["__doc__"].__get__(value)
        elif kind is staticmethod or kind is classmethod:
            doc = attribute(value, "__func__").__doc__
        elif isinstance(kind.__dict__.get("__doc__"), str | None):
            doc = object.__getattribute__(value, "__dict__").get("__doc__")
        else:
            doc = value.__doc__
    except Exception:
        return None
    return doc if isinstance(doc, str) and wanted(doc) else None


def attribute(value: object, name: str) -> Any:
    """Like `getattr`, but None in place of an error, and no `__getattr__` is called."""
    try:
        return (type if _is_class(value) else object).__getattribute__(value, name)
    except Exception:
        return None


def file_of(module: object) -> str | None:
    file = attribute(module, "__file__")
    return file if isinstance(file, str) else None


def is_within(module: str, package: str) -> bool:
    """`_decimal` is the C part of `decimal`."""
    return module.partition(".")[0].lstrip("_") == package.lstrip("_")


def _is_class(value: object) -> bool:
    return issubclass(type(value), type)


def layers_of(value: object) -> list[object]:
    """An object, then what it wraps."""
    layers = [value]
    while len(layers) < 20 and not _is_class(layers[-1]):
        inner = next(filter(callable, (attribute(layers[-1], key) for key in _WRAPPED)), None)
        # A `partial` with a docstring of its own does not document the function inside it.
        is_partial = attribute(layers[-1], "keywords") is not None
        if inner is None or (is_partial and docstring_of(inner, bool) != docstring_of(value, bool)):
            break
        layers.append(inner)
    return layers


def _describe(sighting: _Sighting, aliases: Mapping[str, str]) -> Documented:
    value, doc, name, owner = sighting
    layers = layers_of(value)
    functions = [it for it in layers if isinstance(attribute(it, "__code__"), CodeType)]
    named = functions or [it for it in layers if _is_class(it) or type(it) is BuiltinFunctionType]
    claimants = (*named[:1], owner, attribute(value, "__objclass__"))
    modules = (attribute(it, "__module__") for it in claimants if it is not None)
    module = next((text for text in modules if isinstance(text, str)), name.module)
    module = aliases.get(module, module)
    qualname = attribute(named[0], "__qualname__") if named else None
    if not isinstance(qualname, str) or "<" in qualname:
        qualname = name.attribute
    code = attribute(functions[-1], "__code__") if functions else None
    own_file = code.co_filename if code else _file_of_methods(value, qualname)
    files = (own_file, file_of(sys.modules.get(module)))
    line = code.co_firstlineno if code else attribute(value, "__firstlineno__")
    clues = Clues(qualname.rpartition(".")[2], tuple(dict.fromkeys(filter(None, files))), line)
    compiled = not functions and type(value).__module__ == "builtins" and not _is_class(value)
    return Documented(doc, module, clues, qualname, compiled, value=value)


def _file_of_methods(value: object, qualname: str) -> str | None:
    """Where a class is written, which its `__module__` may have been changed to hide."""
    members = attribute(value, "__dict__").values() if _is_class(value) else ()
    for code in (attribute(member, "__code__") for member in members):
        if isinstance(code, CodeType) and code.co_qualname.startswith(f"{qualname}."):
            return code.co_filename
    return None


def _is_borrowed(member: object, key: str, owner: type) -> bool:
    """Whether a class holds a copy of another's method, which is then as good as inherited."""
    home, _, name = str(attribute(member, "__qualname__")).rpartition(".")
    return bool(home) and name == key and home != attribute(owner, "__qualname__")


def _homes_of(value: object) -> list[str]:
    """The modules that keep an instance which cannot say where it is from.

    `typing.Union` is kept in the module of its class, and a ufunc in a compiled one.
    """
    names = [str(attribute(type(value), "__module__"))]
    if type(value).__name__ == "ufunc":
        loaded = list(sys.modules.items())
        names = [
            name for name, it in loaded if (file_of(it) or "").endswith(tuple(EXTENSION_SUFFIXES))
        ]
    namespaces = ((name, attribute(sys.modules.get(name), "__dict__") or {}) for name in names)
    return [name for name, kept in namespaces if any(it is value for it in list(kept.values()))]


class _Sighting(NamedTuple):
    value: object
    doc: str
    name: Name
    #: The class whose member it is.
    owner: type | None = None


class Scanner:
    """Reads the namespaces of modules of one package."""

    def __init__(self, package: str, ufuncs: bool, wanted: Callable[[str], bool]) -> None:
        self._wanted = wanted
        self._package = package
        self._ufuncs = ufuncs
        self._scanned: set[str] = set()
        #: The true names of modules that have changed their `__name__`, as `_pydecimal` does.
        self._aliases: dict[str, str] = {}
        self._sightings: list[_Sighting] = []
        # By identity, since classes and other objects may define their own equality.
        self._classes: dict[int, tuple[type, list[Name]]] = {}
        self._own_members: dict[int, list[tuple[str, Any]]] = {}
        self._described: dict[int, Documented] = {}

    def scan(self, name: str, module: object) -> None:
        if name in self._scanned:
            return
        self._scanned.add(name)
        namespace: dict[str, Any] = dict(attribute(module, "__dict__") or {})
        if not is_within(alias := str(namespace.get("__name__")), self._package):
            spec = attribute(namespace.get("__spec__"), "name")
            self._aliases.update({alias: name} if spec == name else {})
        if doc := docstring_of(module, self._wanted):
            self.add_text(doc, Name(name, ""), module)
        listed = namespace.get("__all__")
        offered = set(map(str, listed)) if isinstance(listed, list | tuple) else None
        for key, value in namespace.items():
            if id(type(value)) not in _PLAIN and (_is_class(value) or self._is_wanted(value)):
                exported = key in offered if offered is not None else "__path__" in namespace
                self.add(value, Name(name, key, exported or attribute(value, "__module__") == name))
        tests = namespace.get("__test__")
        for key, value in tests.items() if isinstance(tests, Mapping) else ():
            if not isinstance(value, str):
                self.add(value, Name(name, f"__test__.{key}"))
            elif ">>>" in value:
                self.add_text(value, Name(name, f"__test__.{key}"), module)

    def wake(self, name: str, module: object, key: str) -> None:
        """Fetch one name that a module lists but only imports on demand."""
        namespace = attribute(module, "__dict__") or {}
        lazy = "__getattr__" in namespace or hasattr(type(module), "__getattr__")
        listed = namespace.get("__all__")
        if lazy and key not in namespace and isinstance(listed, list | tuple) and key in listed:
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                self.add(getattr(module, key), Name(name, key))

    def add_text(self, doc: str, name: Name, module: object, line: int = 1) -> Documented:
        """Add a docstring that is no object's."""
        file = file_of(module)
        clues = Clues(name.attribute.rpartition(".")[2], (file,) if file else (), line)
        found = Documented(doc, name.module, clues, name.attribute, names=[name])
        self._described[id(found)] = found
        self._sightings.append(_Sighting(found, doc, name))
        return found

    def add(self, value: Any, name: Name) -> None:
        if _is_class(value):
            if not self._is_ours(value):
                return
            self._classes.setdefault(id(value), (value, []))[1].append(name)
        doc = docstring_of(value, self._wanted)
        if doc and (self._ufuncs or type(value).__name__ != "ufunc"):
            self._sightings.append(_Sighting(value, doc, name))

    def _is_wanted(self, value: object) -> bool:
        if not docstring_of(value, self._wanted) or issubclass(type(value), ModuleType):
            return False
        homes = _homes_of(value)
        return not homes or any(is_within(home, self._package) for home in homes)

    def _is_ours(self, cls: type) -> bool:
        module = attribute(cls, "__module__")
        return isinstance(module, str) and is_within(
            self._aliases.get(module, module), self._package
        )

    def documented(self, wanted: Callable[[str], bool]) -> list[Documented]:
        """The package's objects found so far whose docstring is wanted, with all their names."""
        sightings = [sighting for sighting in self._sightings if wanted(sighting.doc)]
        borrowed: list[_Sighting] = []
        for cls, names in self._classes.values():
            for key, member, owner in self._members(cls, ()):
                if (doc := docstring_of(member, self._wanted)) and wanted(doc):
                    inner = (name._replace(attribute=f"{name.attribute}.{key}") for name in names)
                    kind = borrowed if _is_borrowed(member, key, owner) else sightings
                    kind += (_Sighting(member, doc, name, owner) for name in inner)
        seen_at_home = {id(sighting.value) for sighting in sightings}
        sightings += (it for it in borrowed if id(it.value) not in seen_at_home)
        found: dict[Documented, dict[Name, None]] = {}
        for sighting in sightings:
            if id(sighting.value) not in self._described:
                self._described[id(sighting.value)] = _describe(sighting, self._aliases)
            found.setdefault(self._described[id(sighting.value)], {})[sighting.name] = None
        for documented, seen in found.items():
            documented.names = list(seen)
        return [documented for documented in found if is_within(documented.module, self._package)]

    def _members(self, cls: type, outer: tuple[int, ...]) -> Iterator[tuple[str, object, type]]:
        """Own members, and those inherited from bases that have no public name."""
        bases = attribute(cls, "__mro__") or (cls,)
        for position, base in enumerate(bases):
            if position and (not self._is_ours(base) or self._is_public(base)):
                break
            for key, member in self._members_of(base):
                if any(key in attribute(nearer, "__dict__") for nearer in bases[:position]):
                    continue
                yield key, member, base
                if _is_class(member) and id(member) not in outer:
                    for inner, value, owner in self._members(member, (*outer, id(member))):
                        yield f"{key}.{inner}", value, owner

    def _members_of(self, cls: type) -> list[tuple[str, Any]]:
        """The documented members of a class itself, and the classes defined inside it."""
        if id(cls) not in self._own_members:
            prefix = attribute(cls, "__qualname__")
            self._own_members[id(cls)] = [
                (key, member)
                for key, member in list(attribute(cls, "__dict__").items())
                if (
                    attribute(member, "__qualname__") == f"{prefix}.{key}"
                    if _is_class(member)
                    else self._is_wanted(member)
                )
            ]
        return self._own_members[id(cls)]

    def _is_public(self, cls: type) -> bool:
        own = Name(attribute(cls, "__module__"), attribute(cls, "__qualname__"))
        names = self._classes.get(id(cls), (cls, []))[1]
        return own.public or any(name.exported and name.public for name in names)
