"""Decides which docstrings belong to the modules being checked, and what each is called.

An id must not depend on what else happens to be imported, or the front ends would disagree. So it
is chosen among the names in the docstring's *homes*: the modules that define the object or hold
its text, and the packages above them.
"""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType

from docval.collect.literals import literals_of
from docval.collect.locate import Locator, Place
from docval.collect.objects import Documented, Name, Scanner, docstring_of, file_of, is_within
from docval.config import Settings
from docval.model import ModuleSource


@dataclass(frozen=True)
class Entry:
    """One docstring."""

    id: str
    names: tuple[str, ...]
    doc: str
    place: Place | None
    #: The module whose globals its examples see, and its name there.
    source: ModuleSource
    module: object
    qualname: str


def _lineage(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]


class Catalogue:
    def __init__(
        self,
        package: str,
        sources: Sequence[ModuleSource],
        loaded: Mapping[str, ModuleType],
        settings: Settings,
    ) -> None:
        self._package = package
        self._sources = {source.name: source for source in sources}
        self._loaded = loaded
        self._settings = settings
        ufuncs = settings.peer.ufuncs or settings.dialect == "docval"
        self._scanner = Scanner(package, ufuncs)
        self._modules: dict[str, object] = {
            name: module
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] == package and module is not None
        }
        self._modules.update(loaded)
        files = {name: file_of(module) for name, module in sorted(self._modules.items())}
        files.update({name: self._sources[name].file for name in loaded if not files[name]})
        self._files = {name: file for name, file in files.items() if file}
        # A module that is also entered under an alias goes by its own name.
        by_alias = sorted(self._files, key=lambda n: getattr(self._modules[n], "__name__", n) == n)
        self._by_file = {self._files[name]: name for name in by_alias}
        self._locator = Locator(lambda: self._by_file)
        self._places: dict[int, Place | None] = {}

    def entries(self) -> Iterator[Entry]:
        walked = any(source.walked for source in self._sources.values())
        for name in self._modules if walked else self._loaded:
            self._scan(name)
        for group in self._groups():
            if self._is_wanted(group):
                yield self._entry(group)

    def entry_of(self, obj: object, name: str) -> Entry | None:
        module = next(
            m
            for m in reversed(_lineage(name))
            if m in self._modules and (m != name or inspect.ismodule(obj)) or m == self._package
        )
        attribute = name[len(module) + 1 :]
        doc = docstring_of(obj) or (inspect.getdoc(obj) if attribute and "." in attribute else None)
        if not doc or ">>>" not in doc:
            return None
        self._scan(module)
        self._scan(getattr(obj, "__module__", None) or module)
        return self._find(doc, name) or self._added(obj, doc, Name(module, attribute))

    def _find(self, doc: str, name: str) -> Entry | None:
        text = doc.split()
        groups = self._groups(lambda found: found.doc.split() == text)
        named = [g for g in groups if any(str(n) == name for found in g for n in found.names)]
        return self._entry((named or groups)[0]) if groups else None

    def _added(self, obj: object, doc: str, name: Name) -> Entry | None:
        self._scanner.add(obj, name)
        return self._find(doc, str(name))

    def _scan(self, module: str) -> None:
        for name in _lineage(module):
            if name in self._modules:
                self._scanner.scan(name, self._modules[name])

    def _place(self, found: Documented) -> Place | None:
        if id(found) not in self._places:
            self._places[id(found)] = self._locator.locate(found.doc, found.clues)
        return self._places[id(found)]

    def _homes(self, found: Documented) -> list[str]:
        place = self._place(found)
        files = [*found.clues.files[:1], *([place.file] if place else [])]
        homes = [self._by_file[file] for file in files if file in self._by_file]
        return [*homes, found.module]

    def _groups(self, keep=lambda found: True) -> list[list[Documented]]:  # type: ignore[no-untyped-def]
        """The objects that share each docstring. The one that it was written for comes first."""

        def candidates() -> list[Documented]:
            found = self._scanner.documented()
            return [item for item in found if is_within(item.module, self._package) and keep(item)]

        for home in {home for found in candidates() for home in self._homes(found)}:
            self._scan(home)
        groups: dict[object, list[Documented]] = {}
        for found in candidates():
            place = self._place(found)
            key = (place.literals[0] if place else None, tuple(found.doc.split()))
            groups.setdefault(key, []).append(found)
        return [sorted(group, key=self._distance) for group in groups.values()]

    def _distance(self, found: Documented) -> tuple[bool, bool, str]:
        place = self._place(found)
        elsewhere = not place or place.file not in found.clues.files
        renamed = not place or (
            place.literals[0].definition != found.clues.name
            and found.clues.name not in place.literals[0].lead
        )
        return elsewhere, renamed, f"{found.module}.{found.qualname}"

    def _owner(self, found: Documented) -> str:
        """The module whose globals the examples see."""
        place = self._place(found)
        holder = self._by_file.get(place.file) if place else None
        if holder and place and place.file in found.clues.files:
            return holder
        if (
            self._files.get(found.module, "").endswith(".py")
            and found.clues.files
            and (found.clues.line or not holder or self._is_class(found))
        ):
            return found.module
        return holder or (found.module if found.module in self._modules else found.names[0].module)

    def _is_class(self, found: Documented) -> bool:
        return isinstance(getattr(self._modules.get(found.module), found.qualname, None), type)

    def _is_wanted(self, group: list[Documented]) -> bool:
        owner, place = self._owner(group[0]), self._place(group[0])
        if owner in self._sources:
            return True
        # Its own module is not collected for want of prompts, so that of the text stands in.
        holder = self._by_file.get(place.file) if place else None
        if holder in self._sources and not literals_of(self._files.get(owner, "")):
            return True
        if _is_excluded(owner, self._files.get(owner), self._settings):
            return False
        names = (name for found in group for name in found.names if name.exported)
        return any(
            name.module in self._sources and self._sources[name.module].walked for name in names
        )

    def _entry(self, group: list[Documented]) -> Entry:
        primary = group[0]
        homes = {name for found in group for home in self._homes(found) for name in _lineage(home)}
        own_homes = {name for home in self._homes(primary) for name in _lineage(home)}

        def rank(name: Name) -> tuple[bool, bool, bool, bool, int, str]:
            alias = name.attribute.split(".")[-2:] != primary.qualname.split(".")[-2:]
            shadowed = name.module != primary.module and not name.exported
            return (
                name.module not in own_homes,
                not name.public,
                shadowed and alias,
                alias,
                str(name).count("."),
                str(name),
            )

        best = min(primary.names, key=rank)
        others = {
            str(name)
            for found in group
            for name in found.names
            if name.public and (name.exported or name.module in homes)
        }
        names = (
            (str(best), *sorted(others - {str(best)}))
            if best.public or not others
            else tuple(sorted(others))
        )
        owner = self._owner(primary)
        return Entry(
            str(best),
            names,
            primary.doc,
            self._place(primary),
            self._source(owner),
            self._modules.get(owner),
            primary.qualname,
        )

    def _source(self, name: str) -> ModuleSource:
        if name in self._sources:
            return self._sources[name]
        file = self._files.get(name, "")
        if sibling := next(iter(self._sources.values()), None):
            return ModuleSource(name, file, sibling.import_root, sibling.walked)
        root = os.path.abspath(file)
        for _ in range(name.count(".") + 1 + (os.path.basename(file) == "__init__.py")):
            root = os.path.dirname(root)
        installed = not file or "site-packages" in root
        return ModuleSource(name, file, None if installed else root)


def _is_excluded(module: str, file: str | None, settings: Settings) -> bool:
    from pathlib import Path

    from docval.collect.discover import _is_excluded_module, is_excluded

    return _is_excluded_module(module, settings) or bool(file and is_excluded(Path(file), settings))
