"""Records what a run depended on, and tells later whether a change can reach it."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from docval.cache.content import PAGES, Contents
from docval.cache.edits import edited_functions
from docval.cache.inventory import Inventory
from docval.cache.mentions import package_names_file
from docval.cache.store import Store
from docval.core.digests import digest
from docval.core.paths import lies_in
from docval.protocol.messages import ALL_VARIABLES, Function, Inputs
from docval.sources.ignored import ignored_paths

#: How much of a package matters: what its code does, its docstrings too, or every byte.
Detail = Literal["code", "text", "lines"]

_REASONS = {
    "code": "the code in {} changed",
    "text": "{} changed, and its docstrings may be read",
    "lines": "{} changed, and its line numbers may be read",
    "file": "{} changed",
    "path": "{} appeared or went",
    "status": "the size or date of {} changed",
    "folder": "the files in {} changed",
    "variable": "the environment variable {} changed",
}
#: A larger file is data, and is not searched for the names of other files.
_MOST_SEARCHED = 2**20
#: Why a result runs again when the cache has lost a part of it.
DAMAGED = "its entry is gone or damaged"


@dataclass(frozen=True)
class Needs:
    """`Inputs` with their digests and portable paths. Many examples share one."""

    #: By dependency, as `Contents` spells it.
    digests: dict[str, str]
    imports: tuple[str, ...]
    search_path: tuple[str, ...]
    #: What those imports could find in the project's folders.
    modules: tuple[str, ...]
    #: As `file::name`.
    import_calls: tuple[str, ...]
    #: The name of the project's `Inventory` in the store.
    inventory: str


@dataclass(frozen=True)
class Changes:
    """What has become of some `Needs`."""

    #: Why nothing that has these needs still holds.
    reason: str | None = None
    #: The functions whose bodies were edited, as `file::name`, each with the reason to give.
    functions: dict[str, str] = field(default_factory=dict)
    #: The source files that differ in any way.
    files: tuple[str, ...] = ()
    #: The project's changed files that reach an example only if it names them itself.
    others: tuple[str, ...] = ()

    def reaching(self, calls: Iterable[str] | None) -> str | None:
        """Why a run that made these calls must be repeated. None stands for any call."""
        if self.reason or not self.functions:
            return self.reason
        called = self.functions if calls is None else calls
        return next((self.functions[name] for name in called if name in self.functions), None)


@dataclass(frozen=True)
class _Edit:
    functions: list[str] | None


class Dependencies:
    """Sees the project as it is when each file is first asked for."""

    def __init__(
        self,
        contents: Contents,
        inventory: Inventory,
        store: Store,
        environment: str,
        pages: Set[str],
        paths: set[str],
    ) -> None:
        """`environment` is the key that covers Python and docval, which compare sources.

        `pages` are files that hold examples. `paths` receives the files and folders of all the
        needs that are examined.
        """
        self._paths = paths
        self._pages = pages
        self._environment = environment
        self.contents = contents
        self._inventory = inventory
        self._store = store
        self._changes_since = functools.cache(inventory.changes_since)
        self._is_named_in_code = functools.cache(self._search_code)
        self._ignored = functools.cache(ignored_paths)
        self._needs: dict[tuple[Inputs, Detail], Needs] = {}
        self._names: dict[int, tuple[Needs, str]] = {}
        self._changes: dict[str, Changes] = {}
        self._stored_code: set[str] = set()

    def needs(self, inputs: Inputs, detail: Detail) -> Needs:
        key = replace(inputs, calls=None, written=frozenset()), detail
        if key not in self._needs:
            self._needs[key] = self._digest(*key)
        return self._needs[key]

    def calls(self, functions: Iterable[Function] | None, inputs: Inputs) -> tuple[str, ...] | None:
        """Name each function by the package that holds it, as a later comparison of that will."""
        if functions is None:
            return None
        names = (
            f"{self.contents.relative(place)}{file[len(place) :]}::{name}"
            for file, name in functions
            for place in inputs.code
            if lies_in(file, place)
        )
        return tuple(sorted(names))

    def renewed(self, needs: Needs) -> Needs:
        """The same dependencies, as they are now."""
        digests = {name: self.contents.value(name) for name in needs.digests}
        modules = self._modules(needs)
        return replace(needs, digests=digests, modules=modules, inventory=self._kept_inventory)

    def edited_since(self, needs: Needs, nanoseconds: int) -> str | None:
        for dependency in needs.digests:
            kind, _, name = dependency.partition(":")
            if kind != "variable" and (
                name in self._inventory.moved or self.contents.changed_at(dependency) > nanoseconds
            ):
                return name
        return None

    def store(self, needs: Needs) -> str:
        """Keep the needs, and the code that later edits are compared with. Gives their name."""
        if id(needs) not in self._names:
            self._names[id(needs)] = needs, self._store.add(needs)
            for dependency in needs.digests:
                kind, _, name = dependency.partition(":")
                if kind in ("code", "text") and name not in self._stored_code:
                    self._stored_code.add(name)
                    self._store_code(name)
        return self._names[id(needs)][1]

    def changes_of(self, name: str) -> Changes:
        """What has become of the needs that are stored under this name."""
        if name not in self._changes:
            needs = self._store.load(name, Needs)
            self._changes[name] = self.changes(needs) if needs else Changes(DAMAGED)
        return self._changes[name]

    def changes(self, needs: Needs, others: list[str] | None = None) -> Changes:
        """`others` are the project's changed files, where no stored inventory tells them."""
        paths = (name.partition(":") for name in needs.digests)
        read = (name for kind, _, name in paths if kind not in ("variable", "path"))
        self._paths.update(os.path.join(self.contents.root, name) for name in read)
        if moved := set(self._modules(needs)).symmetric_difference(needs.modules):
            module = os.path.basename(min(moved).removesuffix("/")).partition(".")[0]
            return Changes(f"the module {module} appeared or went")
        functions: dict[str, str] = {}
        files: list[str] = []
        for dependency, earlier in needs.digests.items():
            if self.contents.value(dependency) == earlier:
                continue
            kind, _, name = dependency.partition(":")
            if name == ALL_VARIABLES:  # One that changed or went has a dependency of its own.
                new = (n for n in sorted(os.environ) if f"variable:{n}" not in needs.digests)
                if not (name := next(new, "")):
                    continue
            reason = _REASONS[kind].format(name)
            if kind not in ("code", "text"):
                return Changes(reason)
            if (edits := self._edits(name, earlier, with_docstrings=kind == "text")) is None:
                return Changes(reason)
            files += edits
            reason = _REASONS["code"].format(name)
            functions |= {f"{file}::{each}": reason for file in edits for each in edits[file]}
        if others is None and (others := self._changes_since(needs.inventory)) is None:
            return Changes(DAMAGED)
        if seen := next((file for file in others if self.may_have_seen(needs, file)), None):
            return Changes(f"{seen} changed, and may have been read")
        changes = Changes(None, functions, tuple(files), tuple(others))
        return replace(changes, reason=changes.reaching(needs.import_calls))

    def may_have_seen(self, needs: Needs, file: str) -> bool:
        """Whether a run may have used a changed file of the project without Python's help.

        That holds for any file that docval cannot account for. To reach a module, a page or an
        output, the run must have had its name: from a listing, from its code, or from a file.
        """
        is_source = file.endswith((".py", *PAGES)) or file in self._pages
        if not is_source and not self._inventory.is_output(file):
            return True
        in_code = False
        for dependency in needs.digests:
            kind, _, name = dependency.partition(":")
            if kind in ("code", "text", "lines", "file"):
                in_code |= kind != "file" and file.endswith(".py") and lies_in(file, name)
                if self._is_named_in_code(dependency, file):
                    return True
        return (
            is_source and not in_code and f"folder:{os.path.dirname(file) or '.'}" in needs.digests
        )

    def _search_code(self, dependency: str, file: str) -> bool:
        kind, _, name = dependency.partition(":")
        if kind != "file":
            return package_names_file(self.contents.code(name).sources.values(), file)
        with contextlib.suppress(OSError):
            path = self.contents.root / name
            if path.is_file() and path.stat().st_size < _MOST_SEARCHED:
                return os.fsencode(os.path.basename(file)) in path.read_bytes()
        return False

    @functools.cached_property
    def _kept_inventory(self) -> str:
        return self._inventory.keep()

    def _modules(self, needs: Needs) -> tuple[str, ...]:
        return tuple(self.contents.modules(set(needs.imports), set(needs.search_path)))

    def _digest(self, inputs: Inputs, detail: Detail) -> Needs:
        relative = self.contents.relative
        paths = {
            detail: inputs.code,
            "file": inputs.files,
            "folder": inputs.folders,
            "path": inputs.looked_up,
            "status": inputs.dated,
        }
        names = [f"{kind}:{relative(path)}" for kind in paths for path in paths[kind]]
        listed = os.environ if ALL_VARIABLES in inputs.variables else ()
        names += [f"variable:{name}" for name in inputs.variables.union(listed)]
        search_path = set(map(relative, inputs.search_path))
        return Needs(
            {name: self.contents.value(name) for name in sorted(names)},
            tuple(sorted(inputs.imports)),
            tuple(sorted(search_path)),
            tuple(self.contents.modules(inputs.imports, search_path)),
            self.calls(inputs.import_calls, inputs) or (),
            self._kept_inventory,
        )

    def _store_code(self, name: str) -> None:
        """Copy a package's sources. CI may publish the cache, so not those that git ignores."""
        code, place = self.contents.code(name), self.contents.root / name
        ignored = self._ignored(place.parent if os.path.isabs(name) else self.contents.root)
        for file, key in code.files.items():
            path = Path(f"{place}{file}")
            is_private = ignored and not ignored.isdisjoint([path, *path.parents])
            if key in code.sources and not is_private and self._store.read(key) is None:
                self._store.write(key, code.sources[key])
        self._store.dump(code.digest, code.files)

    def _edits(self, name: str, earlier: str, with_docstrings: bool) -> dict[str, list[str]] | None:
        """The edited functions of each changed file of a package; None if more has changed."""
        code, old_files = self.contents.code(name), self._store.load(earlier, dict[str, str])
        if old_files is None or old_files.keys() != code.files.keys():
            return None
        edits = {}
        for file, new in code.files.items():
            if (old := old_files[file]) == new:
                continue
            if file in code.reading_lines:
                return None
            key = digest(old, new, str(with_docstrings), self._environment)
            if not (edit := self._store.load(key, _Edit)):
                if new not in code.sources or (source := self._store.read(old)) is None:
                    return None
                edit = _Edit(edited_functions(source, code.sources[new], with_docstrings))
                self._store.dump(key, edit)
            if edit.functions is None:
                return None
            edits[name + file] = edit.functions
        return edits
