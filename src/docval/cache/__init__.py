"""Remembers the verdicts of examples, until something that could change them does."""

from __future__ import annotations

import functools
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from docval.cache import mentions
from docval.cache.content import Code, Contents
from docval.cache.dependencies import DAMAGED, Dependencies, Detail, Needs
from docval.cache.docstrings import reads_docstrings
from docval.cache.inventory import Inventory
from docval.cache.keys import environment_key, example_key
from docval.cache.store import Store
from docval.core.config import Settings
from docval.core.digests import digest
from docval.core.model import Example, Finding, GradientCheck, ModuleSource, Outcome, Result
from docval.core.overrides import settings_of
from docval.core.paths import is_installed
from docval.protocol.messages import Inputs

T = TypeVar("T")
Placed = TypeVar("Placed", Finding, Outcome, GradientCheck)
#: Imports modules, and gives the examples in their docstrings.
Reader = Callable[[Sequence[ModuleSource]], tuple[list[Example], Inputs]]

#: The environment's key, some needs, and the project's files where they matter.
Snapshot = tuple[str, Needs, dict[str, str] | None]

_HISTORY = "history"
_FAILED = "it failed last time"
#: Ids of removed examples are forgotten once there are this many.
_MOST_REMEMBERED = 50_000
_PROSE = re.compile(r"[A-Za-z]{2,}\s+[A-Za-z]+")


@dataclass(frozen=True)
class _Entry:
    #: The name of its `Needs` in the store.
    needs: str
    #: The project's functions that it ran; None where any may have.
    calls: tuple[str, ...] | None
    result: Result
    #: The project's files that it wrote itself, before any reading.
    written: tuple[str, ...] = ()
    #: The lines of its statements, where the result holds for those alone.
    lines: tuple[int, ...] | None = None


@dataclass(frozen=True)
class _Collection:
    needs: Needs
    calls: tuple[str, ...] | None
    #: The name of its examples in the store.
    examples: str


@dataclass(frozen=True)
class _LastRun:
    seconds: float
    example: str
    environment: str
    #: Why its result was not kept.
    refusal: str = ""


@dataclass(frozen=True)
class _History:
    runs: dict[str, _LastRun] = field(default_factory=dict)
    environments: dict[str, dict[str, str]] = field(default_factory=dict)
    slow_imports: tuple[str, ...] = ()
    device: str = "cpu"
    #: The files that hold examples.
    pages: tuple[str, ...] = ()


class Cache:
    """With the `cache` setting off, it finds nothing and writes nothing.

    Of the failures, it keeps only those that `is_known` accepts.
    """

    def __init__(
        self, settings: Settings, is_known: Callable[[Result], bool] = lambda result: False
    ) -> None:
        self._is_known = is_known
        self._outputs: list[str | Path] = []
        self._settings = settings
        self._store = Store(settings.root, settings.cache_size)
        self._contents = Contents(settings)
        self._started = time.time_ns()
        self._lock = threading.RLock()
        self._results: list[tuple[Example, Result, Inputs]] = []
        #: Each with the needs of the stored one that it renews, or else with its own inputs.
        self._collections: list[tuple[str, list[Example], Inputs | _Collection]] = []
        self._example_keys: dict[str, tuple[Example, str]] = {}
        #: Why each example that was looked up had to run.
        self.misses: dict[str, str] = {}
        #: The files and folders that examples read, now or when they were cached.
        self.paths_read: set[str] = set()
        #: The files that the examples wrote.
        self.paths_written: set[str] = set()

    @functools.cached_property
    def history(self) -> _History:
        return self._load(_HISTORY, _History) or _History()

    @property
    def is_empty(self) -> bool:
        """Whether every example is sure to run."""
        return not self.history.runs

    def add_outputs(self, paths: Iterable[str | Path]) -> None:
        """Name the files and folders that this run writes, which are no inputs of its examples."""
        self._outputs += paths
        if "_inventory" in vars(self):
            self._inventory.add_outputs(self._outputs)

    def begin(self) -> None:
        """Call before any example runs, so that the files are listed as it will find them."""
        if self._settings.cache:
            with self._lock:
                _ = self._inventory

    def result(self, example: Example) -> Result | None:
        entry = self._entry(example)
        return _moved(entry.result, example) if entry else None

    def collection(self, modules: Sequence[ModuleSource], read: Reader) -> list[Example]:
        """The examples in these modules' docstrings. `read` is asked for what may have changed."""
        if not self._settings.cache:
            examples, inputs = read(modules)
            self._note(inputs)
            return examples
        self.begin()
        name = self._collection_name(modules)
        entry = self._store.load(name, _Collection)
        if entry and (kept := self._restore(name, entry, modules, read)) is not None:
            return kept
        examples, inputs = read(modules)
        self._note(inputs)
        if not inputs.untraceable:
            code = {module.top_level for module in modules if not is_installed(module.file)}
            self._collections.append((name, examples, inputs | Inputs(code=frozenset(code))))
        return list(examples)

    def add_result(self, example: Example, result: Result, inputs: Inputs) -> None:
        self._note(inputs)
        if self._settings.cache:
            self._results.append((example, result, inputs))

    def attach(self, example: Example, data: bytes) -> None:
        """Keep bytes with an example's cached result, for as long as that result holds."""
        if name := self._attachment_name(example):
            self._store.write(name, data)

    def attachment(self, example: Example) -> bytes | None:
        name = self._attachment_name(example)
        return self._store.read(name) if name else None

    def snapshot(self, inputs: Inputs, since: int) -> Snapshot | None:
        """Inputs as they are now; None if any was edited after `since`, in nanoseconds."""
        dependencies, inventory = self._dependencies, self._inventory
        needs = dependencies.needs(inputs, "text")
        if dependencies.edited_since(needs, since):
            return None
        if not inputs.code:  # Installed libraries do not know of the project.
            return self._key, needs, None
        edited = (file for file, moment in inventory.changed_at.items() if moment > since)
        if inputs.untraceable or any(dependencies.may_have_seen(needs, file) for file in edited):
            return None
        return self._key, needs, inventory.files

    def is_unchanged(self, snapshot: Snapshot) -> bool:
        key, needs, files = snapshot
        others = [] if files is None else self._inventory.differences(files)
        changes = self._dependencies.changes(needs, others)
        return key == self._key and not changes.reason and not changes.files

    def save(self, slow_imports: Sequence[str] = (), device: str | None = None) -> None:
        """Write what was added. Digests are taken anew, to notice edits made during the run."""
        with self._lock:
            results, self._results = self._results, []
            collections, self._collections = self._collections, []
            if not results and not collections:
                return
            environment, self._contents = self._environment, Contents(self._settings)
            vars(self).pop("_dependencies", None)
            self._inventory.look_again(functools.partial(self._was_written, results))
            for collection in collections:
                self._keep_collection(*collection)
            earlier = self._load(_HISTORY, _History) or _History()  # Another run may have added.
            runs = dict(earlier.runs)
            for example, result, inputs in results:
                key = self._example_key(example)
                refusal = self._keep(example, key, result, inputs)
                runs.pop(example.id, None)
                runs[example.id] = _LastRun(round(result.seconds, 3), key, self._key, refusal)
            runs = dict(list(runs.items())[-_MOST_REMEMBERED:])
            used = {run.environment for run in runs.values()}
            known = earlier.environments | {self._key: environment}
            imports = tuple(slow_imports) or earlier.slow_imports
            environments = {key: parts for key, parts in known.items() if key in used}
            pages = tuple(sorted({*earlier.pages, *(example.path for example, *_ in results)}))
            self.history = _History(runs, environments, imports, device or "cpu", pages)
            self._store.dump(_HISTORY, self.history)

    def close(self) -> None:
        if "_inventory" in vars(self) and self._settings.cache:
            self._inventory.save()
        self._store.trim()

    @functools.cached_property
    def _environment(self) -> dict[str, str]:
        return environment_key(self._settings, self._contents)

    @functools.cached_property
    def _key(self) -> str:
        return digest(*self._environment.values())

    @functools.cached_property
    def _dependencies(self) -> Dependencies:
        pages = set(self.history.pages)
        return Dependencies(
            self._contents, self._inventory, self._store, self._key, pages, self.paths_read
        )

    @functools.cached_property
    def _inventory(self) -> Inventory:
        return Inventory(self._settings, self._store, self._outputs)

    def _was_written(self, results: list[tuple[Example, Result, Inputs]], file: str) -> bool:
        """Whether a file that changed during the run is an example's doing, in Python or in C."""
        return str(self._settings.root / file) in self.paths_written or any(
            mentions.names_file(self._source(example), file) for example, *_ in results
        )

    def _source(self, example: Example) -> bytes:
        settings = settings_of(example, self._settings)
        sources = [settings.setup, settings.cleanup, *(s.source for s in example.statements)]
        return "\n".join(sources).encode(errors="replace")

    def _note(self, inputs: Inputs) -> None:
        self.paths_read.update(inputs.code, inputs.files, inputs.folders)
        self.paths_written.update(inputs.written)

    def _example_key(self, example: Example) -> str:
        known = self._example_keys.get(example.id)
        if known is None or known[0] is not example:
            known = example, example_key(example, self._settings, self._contents)
            self._example_keys[example.id] = known
        return known[1]

    def _entry(self, example: Example) -> _Entry | None:
        if not self._settings.cache:
            return None
        with self._lock:
            key = self._example_key(example)
            if entry := self._store.load(digest(key, self._key), _Entry):
                miss = self._outdated(entry, example)
            else:
                miss = self._explain(example, key)
            if miss:
                self.misses[example.id] = miss
                return None
            return entry

    def _outdated(self, entry: _Entry, example: Example) -> str | None:
        if entry.result.status == "failed" and not self._is_known(entry.result):
            return _FAILED
        if entry.lines is not None and entry.lines != _lines(example):
            return "it moved, and its line numbers may be shown"
        changes = self._dependencies.changes_of(entry.needs)
        if reason := changes.reaching(entry.calls):
            return reason
        source = self._source(example) if changes.others else b""
        named = (file for file in changes.others if mentions.example_names_file(source, file))
        return next((f"{file} changed" for file in named if file not in entry.written), None)

    def _explain(self, example: Example, key: str) -> str:
        last = self.history.runs.get(example.id)
        if last is None:
            return "it has not run before"
        if last.example != key:
            return "the example changed"
        earlier = self.history.environments.get(last.environment, {})
        now = self._environment
        changed = [part for part in now | earlier if earlier.get(part) != now.get(part)]
        return f"{changed[0]} changed" if changed else last.refusal or DAMAGED

    def _keep(self, example: Example, key: str, result: Result, inputs: Inputs) -> str:
        """Store a result, or say why not."""
        name, dependencies = digest(key, self._key), self._dependencies
        failed = result.status == "failed"
        if result.status == "flaky" or (failed and not self._is_known(result)):
            self._store.remove(name)
            return _FAILED
        if inputs.untraceable:
            return inputs.untraceable
        calls = dependencies.calls(inputs.calls, inputs)
        detail = self._detail(example, inputs, calls)
        needs = dependencies.needs(inputs, detail)
        if edited := dependencies.edited_since(needs, self._started):
            return f"{edited} changed while it ran"
        written = tuple(sorted(map(self._contents.relative, inputs.written)))
        lines = _lines(example) if failed or detail == "lines" else None  # A traceback has lines.
        self._store.dump(name, _Entry(dependencies.store(needs), calls, result, written, lines))
        return ""

    def _detail(self, example: Example, inputs: Inputs, calls: Sequence[str] | None) -> Detail:
        source = self._source(example)
        shown = " ".join(s.claim.text for s in example.statements if s.claim and not s.claim.error)
        packages = {p: self._contents.code(p) for p in map(self._contents.relative, inputs.code)}
        reading = tuple(f"{p}{file}::" for p in packages for file in packages[p].reading_lines)
        if (
            mentions.reads_line_numbers(source)
            or mentions.shows_line_numbers(shown)
            or (reading and (calls is None or any(call.startswith(reading) for call in calls)))
        ):
            return "lines"
        return "text" if self._reads_docstrings(example, source, [*packages.values()]) else "code"

    def _reads_docstrings(self, example: Example, source: bytes, units: Sequence[Code]) -> bool:
        if not units:
            return False
        if reads_docstrings(source) or any(unit.reads_docstrings for unit in units):
            return True
        # Another library, such as click, may be the one that reads them.
        claims = (statement.claim.text for statement in example.statements if statement.claim)
        shown = " ".join(" ".join(claims).split())
        summaries = (summary for unit in units for summary in unit.summaries if " " in summary)
        return bool(_PROSE.search(shown)) and any(summary in shown for summary in summaries)

    def _restore(
        self, name: str, entry: _Collection, modules: Sequence[ModuleSource], read: Reader
    ) -> list[Example] | None:
        """A stored collection, if at most the bodies of functions have changed since."""
        changes = self._dependencies.changes(entry.needs)
        if changes.reaching(entry.calls) or (kept := self._store.unpickle(entry.examples)) is None:
            return None
        relative = self._contents.relative
        current = {(module.name, relative(module.file)): module for module in modules}
        examples = [self._localised(example, current) for example in kept]
        if not changes.files:
            return examples
        # The examples of the edited files have moved, so only those files are read again.
        edited = [module for (_, file), module in current.items() if file in changes.files]
        moved = [e for e in (read(edited)[0] if edited else ()) if e.path in changes.files]
        stale = [example for example in examples if example.path in changes.files]
        if sorted(map(self._example_key, stale)) != sorted(map(self._example_key, moved)):
            return None
        examples = [example for example in examples if example.path not in changes.files] + moved
        examples.sort(key=lambda example: (example.path, example.line, example.id))
        self._collections.append((name, examples, entry))
        return list(examples)

    def _keep_collection(
        self, name: str, examples: list[Example], basis: Inputs | _Collection
    ) -> None:
        dependencies = self._dependencies
        if isinstance(basis, Inputs):
            needs = dependencies.needs(basis, "text")
            calls = dependencies.calls(basis.calls, basis)
        else:
            needs, calls = dependencies.renewed(basis.needs), basis.calls
        if not dependencies.edited_since(needs, self._started):
            dependencies.store(needs)
            kept = self._store.pickle(list(map(self._portable, examples)))
            self._store.dump(name, _Collection(needs, calls, kept))

    def _portable(self, example: Example) -> Example:
        if not (module := example.module):
            return example
        relative = self._contents.relative
        root = module.import_root and relative(module.import_root)
        return replace(
            example, module=replace(module, file=relative(module.file), import_root=root)
        )

    def _localised(self, example: Example, current: dict[tuple[str, str], ModuleSource]) -> Example:
        """Undo `_portable`. `current` has the modules by name and portable file."""
        if not (module := example.module):
            return example
        if (module.name, module.file) not in current:
            root = self._settings.root
            folder = module.import_root and str((root / module.import_root).resolve())
            return replace(
                example, module=replace(module, file=str(root / module.file), import_root=folder)
            )
        return replace(example, module=current[module.name, module.file])

    def _collection_name(self, modules: Sequence[ModuleSource]) -> str:
        names = [f"{m.name} {m.walked} {self._contents.relative(m.file)}" for m in modules]
        installed = sorted({module.top_level for module in modules if is_installed(module.file)})
        packages = [self._contents.value(f"installed:{folder}") for folder in installed]
        return digest(self._key, *names, *packages, *self._settings.exclude)

    def _attachment_name(self, example: Example) -> str | None:
        entry = self._entry(example)
        return digest(self._example_key(example), self._key, entry.needs) if entry else None

    def _load(self, name: str, kind: type[T]) -> T | None:
        return self._store.load(name, kind) if self._settings.cache else None


def _lines(example: Example) -> tuple[int, ...]:
    return tuple(statement.line for statement in example.statements)


def _moved(result: Result, example: Example) -> Result:
    """A stored result, on the lines where its example stands now."""
    shifts = [(result.path, result.line, example.line - result.line)]
    for outcome, statement in zip(result.outcomes, example.statements, strict=False):
        shifts.append((outcome.path, outcome.line, statement.line - outcome.line))
    if not any(shift for *_, shift in shifts):
        return replace(result, cached=True)

    def move(item: Placed) -> Placed:
        above = [(line, by) for path, line, by in shifts if path == item.path and line <= item.line]
        return replace(item, line=item.line + max(above, default=shifts[0])[-1])

    outcomes = zip(result.outcomes, example.statements, strict=False)
    return replace(
        result,
        line=example.line,
        findings=tuple(map(move, result.findings)),
        outcomes=tuple(replace(outcome, line=statement.line) for outcome, statement in outcomes),
        gradients=tuple(map(move, result.gradients)),
        cached=True,
    )
