"""Decides which docstrings belong to the modules being checked, and what each is called.

An id must not depend on what else happens to be imported, or the front ends would disagree. So it
is chosen among the names in the docstring's *homes*: the modules that define the object or hold
its text, and the packages above them. If all those are private, a module that the package always
loads may lend a public one.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import ModuleSource
from docval.sources.code.prompts import may_hold_example
from docval.sources.discover import is_excluded, is_excluded_module
from docval.sources.docstrings.literals import literals_of
from docval.sources.docstrings.locate import Locator, Place
from docval.sources.docstrings.objects import (
    Documented,
    Name,
    Scanner,
    attribute,
    docstring_of,
    file_of,
)
from docval.sources.docstrings.unattached import unattached_docstrings
from docval.sources.headings import is_promptless

#: The objects that share one docstring. The one that it was written for comes first.
Group = list[Documented]


@dataclass(frozen=True)
class Entry:
    """One docstring."""

    id: str
    names: tuple[str, ...]
    doc: str
    place: Place | None
    #: As reports spell it.
    path: str
    #: The module whose globals its examples see, and its name there.
    source: ModuleSource
    module: object
    qualname: str
    #: The functions and classes that share it. The one that it was written for comes first.
    objects: tuple[object, ...] = ()
    public: bool = True


@functools.cache
def _lineage(module: str) -> tuple[str, ...]:
    """The packages above a module, then the module."""
    parts = module.split(".")
    return tuple(".".join(parts[:count]) for count in range(1, len(parts) + 1))


def _loaded_modules(package: str, top: object) -> dict[str, object]:
    if top is not None and attribute(top, "__path__") is None:
        return {package: top}
    inside = (item for item in list(sys.modules.items()) if item[0].partition(".")[0] == package)
    return {name: module for name, module in inside if module is not None}


def _neighbours(module: object) -> Iterator[str]:
    """The files of loaded modules in the folder of one that has no package to share texts in."""
    if (own := file_of(module)) and attribute(module, "__path__") is None:
        for file in filter(None, map(file_of, list(sys.modules.values()))):
            if file != own and os.path.dirname(file) == os.path.dirname(own):
                yield file


class Catalogue:
    def __init__(
        self,
        package: str,
        sources: Sequence[ModuleSource],
        loaded: Mapping[str, object],
        settings: Settings,
        sections: bool = False,
    ) -> None:
        """It lists docstrings with prompts; with `sections`, those without prompts."""
        self._sections = sections
        self._wanted = is_promptless if sections else may_hold_example
        self._package = package
        self._sources = {source.name: source for source in sources}
        self._loaded = loaded
        self._settings = settings
        ufuncs = settings.peer.ufuncs or not settings.dialect_rules.is_peer
        self._scanner = Scanner(package, ufuncs, self._wanted)
        self._modules = _loaded_modules(package, loaded.get(package))
        # A module takes its place in `sys.modules` as its import ends, so these are the ones that
        # importing the package always loads.
        self._core = set(itertools.takewhile(package.__ne__, self._modules))
        self._modules.update(loaded)
        files = {name: file_of(module) for name, module in sorted(self._modules.items())}
        files.update({name: self._sources[name].file for name in loaded if not files[name]})
        self._files = {name: file for name, file in files.items() if file}
        # A module that is also entered under an alias goes by its own name.
        ordered = sorted(self._files, key=lambda n: attribute(self._modules[n], "__name__") == n)
        self._by_file = {self._files[name]: name for name in ordered}
        self._locator = Locator(
            lambda: [*self._by_file, *_neighbours(self._modules.get(package))], sections
        )
        self._relative = functools.cache(settings.relative)
        self._places: dict[Documented, Place | None] = {}

    def entries(self) -> Iterator[Entry]:
        """The docstrings of the sources."""
        groups = None
        if self._sections or any(source.walked for source in self._sources.values()):
            self._scan(self._modules)
        else:
            groups = self._own_groups()
        if groups is None:
            groups = self._groups(bool)
            groups += [[found] for found in self._unattached(groups, self._loaded)]
        return (self._entry(group) for group in groups if self._is_wanted(group))

    def _own_groups(self) -> list[Group] | None:
        """The quick way, for modules whose every example is in a docstring of their own objects."""
        for name, module in self._loaded.items():
            self._scanner.scan(name, module)
        own = [found for found in self._scanner.documented(bool) if found.module in self._loaded]
        self._scan(self._loaded)
        places = filter(None, map(self._place, own))
        claimed = {place.literals[0] for place in places if place.verbatim}
        if all(claimed.issuperset(literals_of(self._files[name])) for name in self._loaded):
            return self._groups({found.doc for found in own}.__contains__)
        return None

    def _unattached(self, groups: list[Group], modules: Iterable[str]) -> Iterator[Documented]:
        """Docstrings of attributes, and those that a decorator dropped."""
        static = self._settings.reads_docstrings_statically
        if self._sections or not (static or self._settings.dialect_rules.docstrings == "all"):
            return
        places = filter(None, (self._place(found) for group in groups for found in group))
        claimed = {literal for place in places for literal in place.literals}
        taken = {str(name) for group in groups for found in group for name in found.names}
        for name in modules:
            unclaimed = [it for it in literals_of(self._files[name]) if it not in claimed]
            for text in unattached_docstrings(self._files[name], unclaimed):
                own = Name(name, text.qualname)
                if str(own) in taken or (text.of_attribute if static else text.conditional):
                    continue
                taken.add(str(own))
                found = self._scanner.add_text(text.doc, own, self._modules[name], text.line)
                found.names += self._reexports(own)
                yield found

    def _reexports(self, name: Name) -> Iterator[Name]:
        """The same attribute, in the packages above its module."""
        head = name.attribute.partition(".")[0]
        if (value := attribute(self._modules[name.module], head)) is not None:
            for package in _lineage(name.module)[:-1]:
                if attribute(self._modules.get(package), head) is value:
                    yield Name(package, name.attribute)

    def entry_of(self, obj: object, name: str) -> Entry | None:
        """The docstring that autodoc shows for an object."""
        holders = _lineage(name) if inspect.ismodule(obj) else _lineage(name)[:-1]
        module = next((it for it in reversed(holders) if it in self._modules), self._package)
        shown = Name(module, name[len(module) + 1 :])
        if doc := docstring_of(obj, self._wanted) or _inherited_docstring(obj, shown):
            self._scan([module, str(attribute(obj, "__module__"))])
            words = doc.split()

            def same(other: str) -> bool:
                return other is doc or (words[-1] in other and other.split() == words)

            if not (groups := self._groups(same)):
                self._scanner.add(obj, shown)
                groups = self._groups(same)
        else:
            groups = self._attribute_groups(shown)
        named = (g for g in groups if any(name in map(str, found.names) for found in g))
        group = next(named, groups[0] if groups else None)
        return self._entry(group) if group else None

    def _attribute_groups(self, shown: Name) -> list[Group]:
        head, _, member = shown.attribute.partition(".")
        owner = attribute(self._modules.get(shown.module), head) if member else None
        module = str(attribute(owner, "__module__")) if owner else shown.module
        literals = literals_of(self._files.get(module, ""))
        if not any(literal.stands_alone and not literal.opens_body for literal in literals):
            return []
        self._scan([module])
        found = self._unattached(self._groups(bool), [module])
        return [[documented] for documented in found if shown in documented.names]

    def _scan(self, modules: Iterable[str]) -> None:
        for name in (name for module in modules for name in _lineage(module)):
            if name in self._modules:
                self._scanner.scan(name, self._modules[name])

    def _place(self, found: Documented) -> Place | None:
        if found not in self._places:
            self._places[found] = self._locator.locate(found.doc, found.clues)
        return self._places[found]

    def _holder(self, found: Documented) -> str | None:
        """The module where the text is written."""
        place = self._place(found)
        return self._by_file.get(place.file) if place else None

    def _homes(self, found: Documented) -> set[str]:
        modules = [found.module, self._holder(found), *map(self._by_file.get, found.clues.files)]
        return {name for module in modules if module for name in _lineage(module)}

    def _groups(self, wanted: Callable[[str], bool]) -> list[Group]:
        found = self._scanner.documented(wanted)
        self._scan(sorted({home for documented in found for home in self._homes(documented)}))
        heads = {(home, it.qualname.partition(".")[0]) for it in found for home in self._homes(it)}
        for home, head in sorted(heads):
            self._scanner.wake(home, self._modules.get(home), head)
        if any(not self._best_name(it).public for it in self._scanner.documented(wanted)):
            self._scan(name for name in sorted(self._core) if Name(name, "").public)
        groups: dict[object, Group] = {}
        for documented in self._scanner.documented(wanted):
            place = self._place(documented)
            literal = place.literals[0] if place else None
            text = None if place and place.verbatim else tuple(documented.doc.split())
            groups.setdefault((literal, text), []).append(documented)
        return [sorted(group, key=self._distance) for group in groups.values()]

    def _distance(self, found: Documented) -> tuple[bool, bool, bool, str]:
        """How unlikely it is that the docstring was written for this object."""
        place = self._place(found)
        elsewhere = not place or place.file not in found.clues.files
        named = place and place.literals[0].follows(found.clues.name)
        private = not any(name.public for name in found.names)
        return elsewhere, private, not named, f"{found.module}.{found.qualname}"

    def _owner(self, found: Documented) -> str:
        """The module whose globals the examples see."""
        place, holder = self._place(found), self._holder(found)
        defined_in_python = self._files.get(found.module, "").endswith(".py") and not found.compiled
        if place and holder and (place.file in found.clues.files or not defined_in_python):
            return holder
        return found.module if found.module in self._modules else self._best_name(found).module

    def _is_wanted(self, group: Group) -> bool:
        owner = self._owner(group[0])
        if owner in self._sources:
            return True
        file = self._files.get(owner, "")
        if is_excluded_module(owner, self._settings) or is_excluded(Path(file), self._settings):
            return False
        # Its own module is not collected, for want of prompts, so that of the text stands in.
        if self._holder(group[0]) in self._sources and not literals_of(file):
            return True
        best = self._best_name(group[0])
        offering = {name.module for found in group for name in found.names if name.exported}
        return any(self._offers(module, best) for module in offering)

    def _offers(self, module: str, best: Name) -> bool:
        """Whether `-m` takes a docstring from elsewhere for a module that exports its object."""
        if module not in self._sources or not self._sources[module].walked:
            return False
        if module == best.module or not best.public:
            return True
        # `torch.fft` lists `Tensor`, but the methods of that are no part of it.
        is_outer_member = "." in best.attribute and module.startswith(f"{best.module}.")
        return bool(attribute(self._modules[module], "__all__")) and not is_outer_member

    def _best_name(self, found: Documented) -> Name:
        homes = self._homes(found)
        own = found.qualname.split(".")

        def rank(name: Name) -> tuple[object, ...]:
            parts = name.attribute.split(".")
            offered = name.exported or name.module in (found.module, self._holder(found))
            renamed = parts[-1] != own[-1], parts != own
            depth = str(name).count(".")
            at_home = name.module in homes
            stable = at_home or (name.module in self._core and name.exported and name.public)
            privacy = name.private_parts
            return not stable, privacy, not at_home, not offered, renamed, depth, str(name)

        return min(found.names, key=rank)

    def _entry(self, group: Group) -> Entry:
        primary = group[0]
        name = self._best_name(primary)
        best = str(name)
        homes = {home for found in group for home in self._homes(found)}
        public = {
            str(name)
            for found in group
            for name in found.names
            if name.public and (name.exported or name.module in homes)
        }
        names = [best, *sorted(public - {best})]
        owner = self._owner(primary)
        source, module = self._source(owner), self._modules.get(owner)
        place = self._place(primary)
        path = self._relative(place.file) if place else f"docstring of {best}"
        objects = tuple(found.value for found in group if found.value is not None)
        return Entry(
            best,
            tuple(names),
            primary.doc,
            place,
            path,
            source,
            module,
            primary.qualname,
            objects,
            name.public,
        )

    def _source(self, name: str) -> ModuleSource:
        if name in self._sources:
            return self._sources[name]
        file = self._files.get(name, "")
        if sibling := next(iter(self._sources.values()), None):
            return ModuleSource(name, file, sibling.import_root, sibling.walked)
        depth = name.count(".") + (Path(file).stem == "__init__")
        folders = Path(file).parents
        installed = len(folders) <= depth or folders[depth].name == "site-packages"
        return ModuleSource(name, file, None if installed else str(folders[depth]))


def _inherited_docstring(obj: object, shown: Name) -> str | None:
    """A base class's docstring, which autodoc shows for a member that has none."""
    doc = inspect.getdoc(obj) if inspect.isroutine(obj) or isinstance(obj, property) else None
    return doc if doc and may_hold_example(doc) and "." in shown.attribute else None
