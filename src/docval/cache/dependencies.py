"""Records what a run depended on, and tells later whether a change can reach it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from docval.cache.content import Contents
from docval.cache.edits import edited_functions
from docval.cache.store import Store
from docval.core.digests import digest
from docval.core.paths import lies_in
from docval.protocol.messages import ALL_VARIABLES, Function, Inputs

_REASONS = {
    "code": "the code in {} changed",
    "text": "{} changed, and its docstrings may be read",
    "file": "{} changed",
    "folder": "the files in {} changed",
    "variable": "the environment variable {} changed",
}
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


@dataclass(frozen=True)
class Changes:
    """What has become of some `Needs`."""

    #: Why nothing that has these needs still holds.
    reason: str | None = None
    #: The functions whose bodies were edited, as `file::name`, each with the reason to give.
    functions: dict[str, str] = field(default_factory=dict)
    #: The source files that differ in any way.
    files: tuple[str, ...] = ()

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

    def __init__(self, contents: Contents, store: Store, environment: str, paths: set[str]) -> None:
        """`environment` is the key that covers Python and docval, which compare sources.

        `paths` receives the files and folders of all the needs that are examined.
        """
        self._paths = paths
        self._environment = environment
        self.contents = contents
        self._store = store
        self._needs: dict[tuple[Inputs, bool], Needs] = {}
        self._names: dict[int, tuple[Needs, str]] = {}
        self._changes: dict[str, Changes] = {}
        self._stored_code: set[str] = set()

    def needs(self, inputs: Inputs, with_docstrings: bool) -> Needs:
        key = replace(inputs, calls=None, written=frozenset()), with_docstrings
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
        return replace(needs, digests=digests, modules=self._modules(needs))

    def edited_since(self, needs: Needs, nanoseconds: int) -> str | None:
        edited = (name for name in needs.digests if self.contents.changed_at(name) > nanoseconds)
        return next((name.partition(":")[2] for name in edited), None)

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

    def changes(self, needs: Needs) -> Changes:
        names = (name.partition(":")[2] for name in needs.digests if name[:9] != "variable:")
        self._paths.update(os.path.join(self.contents.root, name) for name in names)
        if moved := set(self._modules(needs)).symmetric_difference(needs.modules):
            module = os.path.basename(min(moved).removesuffix("/")).partition(".")[0]
            return Changes(f"the module {module} appeared or went")
        functions: dict[str, str] = {}
        files: list[str] = []
        for dependency, earlier in needs.digests.items():
            if self.contents.value(dependency) == earlier:
                continue
            kind, _, name = dependency.partition(":")
            reason = _REASONS[kind].format(name)
            if kind not in ("code", "text"):
                return Changes("the environment changed" if name == ALL_VARIABLES else reason)
            if (edits := self._edits(name, earlier, with_docstrings=kind == "text")) is None:
                return Changes(reason)
            files += edits
            reason = _REASONS["code"].format(name)
            functions |= {f"{file}::{each}": reason for file in edits for each in edits[file]}
        changes = Changes(None, functions, tuple(files))
        return replace(changes, reason=changes.reaching(needs.import_calls))

    def _modules(self, needs: Needs) -> tuple[str, ...]:
        return tuple(self.contents.modules(set(needs.imports), set(needs.search_path)))

    def _digest(self, inputs: Inputs, with_docstrings: bool) -> Needs:
        relative = self.contents.relative
        paths = {
            "text" if with_docstrings else "code": inputs.code,
            "file": inputs.files,
            "folder": inputs.folders,
        }
        names = [f"{kind}:{relative(path)}" for kind in paths for path in paths[kind]]
        names += [f"variable:{name}" for name in inputs.variables]
        search_path = set(map(relative, inputs.search_path))
        return Needs(
            {name: self.contents.value(name) for name in sorted(names)},
            tuple(sorted(inputs.imports)),
            tuple(sorted(search_path)),
            tuple(self.contents.modules(inputs.imports, search_path)),
            self.calls(inputs.import_calls, inputs) or (),
        )

    def _store_code(self, name: str) -> None:
        code = self.contents.code(name)
        for key, source in code.sources.items():
            if self._store.read(key) is None:
                self._store.write(key, source)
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
