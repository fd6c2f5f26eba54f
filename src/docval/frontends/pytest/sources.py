"""Knows which files of a pytest session are docval's, and reads their examples."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import pytest

from docval.core.model import Example, ModuleSource, UsageError
from docval.core.paths import search_path
from docval.frontends.pytest import placement, private
from docval.frontends.pytest.settings import ini
from docval.session import Session
from docval.sources import discover, formats, public
from docval.sources.docstrings import collect_modules
from docval.sources.headings import is_read_without_prompts
from docval.sources.source import Unreadable
from docval.worker.facts import load_documented
from docval.worker.importing import load

_FIXTURE = re.compile(rb"^@(?:pytest\.)?fixture\b", re.MULTILINE)


class Sources:
    """The same files as `docval check` takes for the same paths, less those that pytest ignores."""

    def __init__(self, config: pytest.Config, engine: Session) -> None:
        self._config = config
        self.engine = engine
        self._settings = engine.settings
        paths, modules = self._wanted()
        self._paths = paths
        found = discover.discover(paths, self._settings)
        walked = [source for name in modules for source in discover.walk(name, self._settings)]
        engine.objects = public.objects_in(found, walked, self._settings)
        self.files = set(found.files)
        self._modules = {Path(source.file): source for source in (*found.modules, *walked)}
        self._refused = {self._settings.root / example.path: example for example in found.refused}
        self._docstrings: dict[Path, list[Example]] = {}
        self._places: dict[str, tuple[str, int]] = {}

    def _wanted(self) -> tuple[list[Path], list[str]]:
        config, settings = self._config, self._settings
        if config.args_source != pytest.Config.ArgsSource.ARGS and (
            settings.paths or settings.modules
        ):
            return self._add_configured(), list(settings.modules)
        paths, modules = [], []
        for argument in config.args:
            name = argument.partition("::")[0]
            if config.getoption("pyargs") and self._is_module(name):
                modules.append(name)
            elif (path := config.invocation_params.dir / name).exists():
                paths.append(path)
        return paths, modules

    def _is_module(self, name: str) -> bool:
        try:
            return bool(discover.walk(name, self._settings))
        except UsageError:
            return False

    def _add_configured(self) -> list[Path]:
        """Have pytest visit what the settings name, beside its own `testpaths`."""
        config, settings = self._config, self._settings
        paths = [settings.root / path for path in settings.paths]
        if missing := [path for path in paths if not path.exists()]:
            raise UsageError(f"the `paths` setting names {missing[0]}, which does not exist")
        tops = [
            Path(s.file) for name in settings.modules for s in discover.walk(name, settings)[:1]
        ]
        wanted = [*paths, *(top.parent if top.stem == "__init__" else top for top in tops)]
        visited = [config.invocation_params.dir / argument for argument in config.args]
        config.args += [
            str(path)
            for path in wanted
            if not discover.is_excluded(path, settings)
            and not any(map(path.is_relative_to, visited))
        ]
        return paths

    def owns(self, file: Path) -> bool:
        if (source := self._modules.get(file)) and source.walked:
            return file.suffix == ".py" and (
                file.stem == "__init__"
                or _holds_prompt(file)
                or is_read_without_prompts(file, self._settings)
            )
        return any(file in kind for kind in (self.files, self._modules, self._refused))

    def is_switched_off(self, file: Path) -> bool:
        """Whether doctest-plus would leave the file out."""
        active = self._config.pluginmanager.has_plugin("doctestplus")
        is_page = file in self.files and file.suffix != ".py"
        if (active or self._settings.dialect == "doctestplus") and is_page:
            parts = self._settings.relative(file).split("/")
            below_docs = parts[parts.index("docs") :] if "docs" in parts else parts[-1:]
            if any(part.startswith("_") or part == "api" for part in below_docs):
                return True
        patterns = ini(self._config, "doctest_norecursedirs", ())
        return any(private.matches(glob, path) for glob in patterns for path in self._chain(file))

    def _chain(self, file: Path) -> Iterator[Path]:
        """A file and the folders above it, as far as the root."""
        yield file
        yield from (p for p in file.parents if not self._config.rootpath.is_relative_to(p))

    def examples(self, node: pytest.File) -> list[Example]:
        file = node.path
        if file in self._refused:
            return [self._refused[file]]
        if file in self.files:
            return formats.read(file, self._settings, self._paths)
        if file not in self._docstrings:
            self._collect_batch(node)
        examples = self._docstrings[file]
        if any(map(_is_failed_import, examples)) and placement.may_need_conftest(node):
            return self._import_here([self._modules[file]])
        return examples

    def of_project(self) -> list[Example]:
        """All of the project's docstrings. The command line may name only its tests."""
        others = [it for it in self.project_modules if Path(it.file) not in self._docstrings]
        collected = [example for examples in self._docstrings.values() for example in examples]
        return [*self.engine.docstrings(others), *collected]

    @functools.cached_property
    def project_modules(self) -> list[ModuleSource]:
        settings = self._settings
        paths = [settings.root / path for path in settings.paths or [""] * (not settings.modules)]
        found = discover.discover([path for path in paths if path.exists()], settings)
        walked = [source for name in settings.modules for source in discover.walk(name, settings)]
        self.engine.objects += public.objects_in(found, walked, settings)
        return [*found.modules, *walked]

    def module_with_fixtures(self, node: pytest.File) -> ModuleType | None:
        """A module that defines fixtures gives them to its own examples, as under doctest."""
        source = self._modules.get(node.path)
        if not source or node.path.name == "conftest.py":
            return None
        if self._config.getoption("docval_mode") == "workers":
            return None
        with contextlib.suppress(Exception), self._importing([source]):  # Its item reports that.
            return load(source) if _FIXTURE.search(node.path.read_bytes()) else None
        return None

    def _collect_batch(self, node: pytest.File) -> None:
        """Read all modules under the same conftests at once: one pass finds their public names."""
        batch = {
            file: source
            for file, source in self._modules.items()
            if file == node.path
            or (
                file not in self._docstrings
                and _nearest_conftest(file.parent) == _nearest_conftest(node.path.parent)
                and not self._is_ignored(file, node)
            )
        }
        if placement.by_options(self._config) or placement.by_project(node):
            examples = self._import_here(list(batch.values()))
        else:
            examples = self.engine.docstrings(list(batch.values()))
        by_file = defaultdict(list)
        for example in filter(None, map(self._once, examples)):
            homes = [self._settings.root / example.path]
            homes += [Path(example.module.file)] if example.module else []
            home = next((file for file in homes if file in batch and self.owns(file)), node.path)
            by_file[home].append(example)
        self._docstrings.update({file: by_file[file] for file in batch})

    def _once(self, example: Example) -> Example | None:
        """Drop a docstring that an earlier batch had, and keep ids unique across batches."""
        place = example.path, example.line
        if example.id not in self._places:
            self._places[example.id] = place
            return example
        if self._places[example.id] == place:
            return None
        return replace(example, id=f"{example.id}@{example.path}")

    def _is_ignored(self, file: Path, node: pytest.File) -> bool:
        for path in self._chain(file):
            if node.session.isinitpath(path, with_parents=True):
                break
            if node.ihook.pytest_ignore_collect(collection_path=path, config=self._config):
                return True
        return self.is_switched_off(file)

    def _import_here(self, sources: list[ModuleSource]) -> list[Example]:
        with self._importing(sources):
            return collect_modules(
                sources, self._settings, lambda it: load_documented(it, self._settings)
            )

    @contextlib.contextmanager
    def _importing(self, sources: list[ModuleSource]) -> Iterator[None]:
        """Give imports a worker's search path. Only what they add to it stays."""
        path = sys.path[:]
        first, last = search_path(self._settings)
        sys.path[:] = dict.fromkeys([*first, *path, *last])
        ours = set(sys.path).union(source.import_root or "" for source in sources) - set(path)
        try:
            yield
        finally:
            sys.path[:] = [*(e for e in sys.path if e not in ours and e not in path), *path]


@functools.cache
def _nearest_conftest(folder: Path) -> Path | None:
    if (folder / "conftest.py").is_file():
        return folder
    return _nearest_conftest(folder.parent) if folder.parent != folder else None


def _holds_prompt(file: Path) -> bool:
    try:
        return discover.holds_prompt(file)
    except Unreadable:
        return True


def _is_failed_import(example: Example) -> bool:
    """An import that raised. One that crashed or hung must not be tried in pytest's process."""
    return any(f.message.startswith("cannot be imported: ") for f in example.findings)
