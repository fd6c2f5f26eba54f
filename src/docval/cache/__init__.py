"""Remembers examples that passed, until something that could change their verdict does."""

from __future__ import annotations

import contextlib
import functools
import json
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from docval.cache.content import Contents, reads_docstrings
from docval.cache.keys import environment_key, example_key
from docval.cache.store import Store
from docval.core.config import Settings
from docval.core.digests import digest
from docval.core.model import Example, Finding, GradientCheck, ModuleSource, Outcome, Result
from docval.core.paths import is_installed
from docval.core.plain import from_plain, to_compact
from docval.protocol.messages import Inputs

T = TypeVar("T")
Placed = TypeVar("Placed", Finding, Outcome, GradientCheck)

_HISTORY = "history"
#: Ids of removed examples are forgotten once there are this many.
_MOST_REMEMBERED = 50_000
_PROSE = re.compile(r"[A-Za-z]{2,}\s+[A-Za-z]+")
_KINDS = {
    "code": "the code in {} changed",
    "text": "{} changed, and its docstrings may be read",
    "file": "{} changed",
    "folder": "the files in {} changed",
    "variable": "the environment variable {} changed",
    "module": "the module {} appeared or went",
}


@dataclass(frozen=True)
class _Entry:
    #: The digest of each dependency.
    needs: dict[str, str]
    result: Result


@dataclass(frozen=True)
class _Collection:
    needs: dict[str, str]
    examples: tuple[Example, ...]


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


class Cache:
    """With the `cache` setting off, it finds nothing and writes nothing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = Store(settings.root, settings.cache_size)
        self._contents = Contents(settings)
        self._started = time.time_ns()
        self._lock = threading.RLock()
        self._results: list[tuple[Example, Result, Inputs]] = []
        self._collections: list[tuple[str, list[Example], Inputs]] = []
        self._example_keys: dict[str, tuple[Example, str]] = {}
        #: Why each example that was looked up had to run.
        self.misses: dict[str, str] = {}

    @functools.cached_property
    def history(self) -> _History:
        return self._load(_HISTORY, _History) or _History()

    @property
    def is_empty(self) -> bool:
        """Whether every example is sure to run."""
        return not self.history.runs

    def result(self, example: Example) -> Result | None:
        entry = self._entry(example)
        return _moved(entry.result, example) if entry else None

    def collection(self, modules: Sequence[ModuleSource]) -> list[Example] | None:
        """The examples in these modules' docstrings, if nothing has changed at all."""
        if not self._settings.cache:
            return None
        entry = self._load(self._collection_name(modules), _Collection)
        if entry is None or self._stale(entry.needs):
            return None
        current = {
            (module.name, self._settings.relative(module.file)): module for module in modules
        }
        examples = []
        for example in entry.examples:
            if module := example.module:
                root = module.import_root and str(
                    (self._settings.root / module.import_root).resolve()
                )
                moved = replace(
                    module, file=str(self._settings.root / module.file), import_root=root
                )
                example = replace(example, module=current.get((module.name, module.file), moved))
            examples.append(example)
        return examples

    def add_result(self, example: Example, result: Result, inputs: Inputs) -> None:
        if self._settings.cache:
            self._results.append((example, result, inputs))

    def add_collection(
        self, modules: Sequence[ModuleSource], examples: list[Example], inputs: Inputs
    ) -> None:
        if self._settings.cache and not inputs.untraceable:
            code = {module.top_level for module in modules if not is_installed(module.file)}
            inputs |= Inputs(code=frozenset(code))
            self._collections.append((self._collection_name(modules), examples, inputs))

    def attach(self, example: Example, data: bytes) -> None:
        """Keep bytes with an example's cached result, for as long as that result holds."""
        if name := self._attachment_name(example):
            self._store.write(name, data)

    def attachment(self, example: Example) -> bytes | None:
        name = self._attachment_name(example)
        return self._store.read(name) if name else None

    def save(self, slow_imports: Sequence[str] = (), device: str | None = None) -> None:
        """Write what was added. Digests are taken anew, to notice edits made during the run."""
        with self._lock:
            results, self._results = self._results, []
            collections, self._collections = self._collections, []
            if not results and not collections:
                return
            environment, self._contents = self._environment, Contents(self._settings)
            for name, examples, inputs in collections:
                needs = self._needs(inputs, whole=True)
                if not self._edited(needs):
                    self._dump(name, _Collection(needs, tuple(map(self._portable, examples))))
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
            self.history = _History(runs, environments, imports, device or "cpu")
            self._dump(_HISTORY, self.history)

    def close(self) -> None:
        self._store.trim()

    @functools.cached_property
    def _environment(self) -> dict[str, str]:
        return environment_key(self._settings, self._contents)

    @functools.cached_property
    def _key(self) -> str:
        return digest(*self._environment.values())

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
            entry = self._load(digest(key, self._key), _Entry)
            if miss := self._stale(entry.needs) if entry else self._explain(example, key):
                self.misses[example.id] = miss
                return None
            return entry

    def _stale(self, needs: dict[str, str]) -> str | None:
        for dependency, value in needs.items():
            if self._contents.value(dependency) != value:
                kind, _, name = dependency.partition(":")
                return _KINDS[kind].format(name)
        return None

    def _explain(self, example: Example, key: str) -> str:
        last = self.history.runs.get(example.id)
        if last is None:
            return "it has not run before"
        if last.example != key:
            return "the example changed"
        earlier = self.history.environments.get(last.environment, {})
        changed = [part for part, value in self._environment.items() if earlier.get(part) != value]
        return (
            f"{changed[0]} changed" if changed else last.refusal or "its entry is gone or damaged"
        )

    def _keep(self, example: Example, key: str, result: Result, inputs: Inputs) -> str:
        """Store a result, or say why not."""
        name = digest(key, self._key)
        if result.status in ("failed", "flaky"):
            self._store.remove(name)
            return "it failed last time"
        if inputs.untraceable:
            return inputs.untraceable
        needs = self._needs(inputs, whole=self._reads_docstrings(example, inputs))
        if edited := self._edited(needs):
            return f"{edited} changed while it ran"
        self._dump(name, _Entry(needs, result))
        return ""

    def _reads_docstrings(self, example: Example, inputs: Inputs) -> bool:
        if not inputs.code:
            return False
        sources = [self._settings.setup, *(statement.source for statement in example.statements)]
        units = [self._contents.code(self._relative(path)) for path in inputs.code]
        source = "\n".join(sources)
        if (
            "getsource" in source
            or reads_docstrings(source)
            or any(u.reads_docstrings for u in units)
        ):
            return True
        # Another library, such as click, may be the one that reads them.
        claims = (statement.claim.text for statement in example.statements if statement.claim)
        shown = " ".join(" ".join(claims).split())
        summaries = (summary for unit in units for summary in unit.summaries if " " in summary)
        return bool(_PROSE.search(shown)) and any(summary in shown for summary in summaries)

    def _needs(self, inputs: Inputs, whole: bool) -> dict[str, str]:
        paths = {
            "text" if whole else "code": inputs.code,
            "file": inputs.files,
            "folder": inputs.folders,
        }
        names = [f"{kind}:{self._relative(path)}" for kind in paths for path in paths[kind]]
        names += [f"variable:{name}" for name in inputs.variables]
        names += [f"module:{name}" for name in inputs.absent]
        return {name: self._contents.value(name) for name in sorted(names)}

    @functools.cached_property
    def _relative(self) -> functools._lru_cache_wrapper[str]:
        return functools.cache(self._settings.relative)

    def _edited(self, needs: dict[str, str]) -> str | None:
        edited = (name for name in needs if self._contents.changed_at(name) > self._started)
        return next((name.partition(":")[2] for name in edited), None)

    def _portable(self, example: Example) -> Example:
        if not (module := example.module):
            return example
        root = module.import_root and self._relative(module.import_root)
        return replace(
            example, module=replace(module, file=self._relative(module.file), import_root=root)
        )

    def _collection_name(self, modules: Sequence[ModuleSource]) -> str:
        names = [f"{m.name} {m.walked} {self._relative(m.file)}" for m in modules]
        installed = sorted({module.top_level for module in modules if is_installed(module.file)})
        packages = [self._contents.value(f"installed:{folder}") for folder in installed]
        return digest(self._key, *names, *packages, *self._settings.exclude)

    def _attachment_name(self, example: Example) -> str | None:
        if entry := self._entry(example):
            key = self._example_key(example)
            return digest(key, self._key, json.dumps(entry.needs))
        return None

    def _load(self, name: str, kind: type[T]) -> T | None:
        if self._settings.cache and (data := self._store.read(name)):
            with contextlib.suppress(ValueError):
                return from_plain(kind, json.loads(data))
        return None

    def _dump(self, name: str, value: object) -> None:
        self._store.write(
            name, json.dumps(value, default=to_compact, separators=(",", ":")).encode()
        )


def _moved(result: Result, example: Example) -> Result:
    """A stored result, on the lines where its example stands now."""
    shifts = [(result.path, result.line, example.line - result.line)]
    for outcome, statement in zip(result.outcomes, example.statements, strict=False):
        shifts.append((outcome.path, outcome.line, statement.line - outcome.line))
    if not any(shift for *_, shift in shifts):
        return replace(result, cached=True)

    def move(item: Placed) -> Placed:
        above = [(line, by) for path, line, by in shifts if path == item.path and line <= item.line]
        return replace(item, line=item.line + max(above, default=(0, 0))[1])

    outcomes = zip(result.outcomes, example.statements, strict=False)
    return replace(
        result,
        line=example.line,
        findings=tuple(map(move, result.findings)),
        outcomes=tuple(replace(outcome, line=statement.line) for outcome, statement in outcomes),
        gradients=tuple(map(move, result.gradients)),
        cached=True,
    )
