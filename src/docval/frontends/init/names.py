"""Works out, without running them, which names a project's examples take for granted."""

from __future__ import annotations

import importlib.util
import symtable
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from docval.core.config import Settings
from docval.core.flow import free_names, names_of
from docval.core.import_lines import CONVENTIONS, Package, package_in
from docval.core.model import Example, ModuleSource
from docval.frontends.init.meanings import Meanings, Uses
from docval.sources import discover, formats
from docval.sources.docstrings.text import read_unimported

#: Undefined names are a habit of the docs, and no slip, where this many prompts use one.
_LEAST_PROMPTS = 3


@dataclass(frozen=True)
class AssumedNames:
    examples: int
    #: Import statements, and how many examples need one of them.
    imports: list[str]
    importing: int
    #: The names that no import gives, the commonest first, and how many examples have one.
    undefined: list[str]
    unfinished: int
    #: How many examples have prompts. Only those can be unfinished.
    prompted: int
    is_habit: bool


@dataclass(frozen=True)
class _Usage:
    """The names of one example."""

    sources: tuple[str, ...]
    #: Those that nothing defines, and those that it takes from its module.
    free: frozenset[str]
    inherited: frozenset[str]
    #: Those that it binds, other than by an import.
    variables: frozenset[str]
    module: str = ""
    #: The names that each of its prompts uses. Plain code may leave a name to the reader anyway.
    prompts: tuple[frozenset[str], ...] = ()


def assumed_names(settings: Settings, declared: Collection[str]) -> AssumedNames:
    """`declared` holds the import names of the project's dependencies and extras."""
    paths = [settings.root / path for path in settings.paths]
    wide = replace(settings, scope="all")
    modules = discover.discover(paths, wide).modules
    tops = [*(Path(it.top_level) for it in modules), *paths]
    folders = [top for top in dict.fromkeys(tops) if (top / "__init__.py").is_file()]
    packages = list(map(package_in, folders))
    given = names_of(settings.setup).bound
    well_known = {*CONVENTIONS, *(package.name for package in packages)}
    usages = [usage for module in modules for usage in _in_module(module, given, wide)]
    for file in discover.discover(paths, settings).files:
        examples = (it for it in formats.read(file, wide) if not it.policy.fresh_worker)
        for usage in (_usage(example, given) for example in examples):
            # Readers copy a page's plain code, so it may leave out only what they all know.
            usages.append(replace(usage, free=usage.free & well_known.union(*usage.prompts)))
    usages = [usage for usage in usages if any(usage.sources)]

    meanings = Meanings(folders, (source for usage in usages for source in usage.sources))
    variables = {name for usage in usages for name in usage.variables}
    lines = {}
    for name in sorted({name for usage in usages for name in usage.free}):
        sources = (source for usage in usages if name in usage.free for source in usage.sources)
        line = meanings.import_for(name, Uses.of(name, sources), name in variables)
        if (
            line
            and _is_available(line, declared, packages)
            and not _hides(name, line, usages, packages)
        ):
            lines[name] = line
    left = [
        [names for used in usage.prompts if (names := (used & usage.free).difference(lines))]
        for usage in usages
        if usage.prompts
    ]
    undefined = Counter(name for prompts in left for name in sorted(set().union(*prompts)))
    return AssumedNames(
        len(usages),
        _merged(lines.values()),
        sum(bool(usage.free & lines.keys()) for usage in usages),
        [name for name, _ in undefined.most_common()],
        sum(map(bool, left)),
        len(left),
        sum(map(len, left)) >= _LEAST_PROMPTS,
    )


def _in_module(module: ModuleSource, given: frozenset[str], settings: Settings) -> Iterator[_Usage]:
    try:
        with warnings.catch_warnings(action="ignore"):
            table = symtable.symtable(Path(module.file).read_bytes(), module.file, "exec")  # type: ignore[arg-type]
    except (OSError, SyntaxError, ValueError):
        return
    own = {it.get_name() for it in table.get_symbols() if it.is_assigned() or it.is_imported()}
    known = given | {module.name.partition(".")[0]}
    for example in read_unimported(Path(module.file), settings):
        usage = _usage(example, known)
        yield replace(usage, free=usage.free - own, inherited=usage.free & own, module=module.name)


def _usage(example: Example, known: Collection[str]) -> _Usage:
    statements = [it for it in example.statements if not it.skip and not example.skip]
    sources = [it.source for it in statements]
    names = [names_of(source) for source in sources]
    bound = {*known, *(name for it in names for name in it.bound)}
    deferred = free_names((name for it in names for name in it.deferred), bound)
    free = frozenset().union(*free_names(sources, known), *deferred)
    variables = frozenset().union(*(it.bound - it.imported for it in names))
    prompts = [it.used for it, s in zip(names, statements, strict=True) if not s.plain]
    return _Usage(tuple(sources), free, frozenset(), variables, "", tuple(prompts))


def _top(line: str) -> str:
    return line.split()[1].partition(".")[0]


def _is_available(line: str, declared: Collection[str], packages: list[Package]) -> bool:
    """An import that fails in `setup` would fail every example."""
    top = _top(line)
    is_own = any(package.name == top for package in packages)
    return is_own or top in declared or (bool(top) and importlib.util.find_spec(top) is not None)


def _hides(name: str, line: str, usages: list[_Usage], packages: list[Package]) -> bool:
    """Whether the import would replace something else that a docstring takes from its module."""
    for module in {usage.module for usage in usages if name in usage.inherited}:
        for package in (it for it in packages if it.name == module.partition(".")[0]):
            homes = package.homes(name)
            origin = module if module in homes else package.origin(name, module)
            if origin and origin.partition(".")[0] != _top(line):
                return True
            if len(homes) > 1 and origin in homes and not origin.startswith(line.split()[1]):
                return True
    return False


def _merged(lines: Collection[str]) -> list[str]:
    """Plain imports, then one `from` line for each module."""
    taken: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        if line.startswith("from "):
            start, _, name = line.partition(" import ")
            taken[start].append(name)
    plain = sorted(line for line in lines if not line.startswith("from "))
    return plain + [f"{start} import {', '.join(names)}" for start, names in sorted(taken.items())]
