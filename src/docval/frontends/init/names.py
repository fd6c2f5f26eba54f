"""Works out, without running them, which names a project's examples take for granted."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import re
import symtable
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from docval.core.config import Settings
from docval.core.flow import free_names, names_of
from docval.core.import_lines import CONVENTIONS, Package, import_line, package_in
from docval.core.model import Example, ModuleSource
from docval.sources import discover, formats
from docval.sources.docstrings.text import read_unimported

#: Undefined names are a habit of the docs where this many examples, and this share, have one.
_LEAST_EXAMPLES, _LEAST_SHARE = 3, 0.05
_OFTEN_VARIABLES = ("dist", "optim", "tensor")
#: Importing these has effects.
_JOKES = ("this", "antigravity")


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

    @property
    def is_habit(self) -> bool:
        return self.unfinished >= max(_LEAST_EXAMPLES, _LEAST_SHARE * self.prompted)


@dataclass(frozen=True)
class _Usage:
    """The names of one example."""

    code: str
    #: Those that nothing defines, and those that it takes from its module.
    free: frozenset[str]
    inherited: frozenset[str]
    #: Those that it binds, other than by an import.
    variables: frozenset[str]
    module: str = ""
    #: The free names of its prompts. In plain code, a name may be left to the reader anyway.
    prompted: frozenset[str] = frozenset()
    has_prompts: bool = True


def assumed_names(settings: Settings, declared: Collection[str]) -> AssumedNames:
    """`declared` holds the import names of the project's dependencies and extras."""
    paths = [settings.root / path for path in settings.paths]
    wide = replace(settings, scope="all")
    modules = discover.discover(paths, wide).modules
    tops = [*(Path(it.top_level) for it in modules), *paths]
    packages = [package_in(top) for top in dict.fromkeys(tops) if (top / "__init__.py").is_file()]
    given = names_of(settings.setup).bound
    well_known = {*CONVENTIONS, *(package.name for package in packages)}
    usages = [usage for module in modules for usage in _in_module(module, given, wide)]
    for file in discover.discover(paths, settings).files:
        examples = (it for it in formats.read(file, wide) if not it.policy.fresh_worker)
        for usage in (_usage(example, given) for example in examples):
            # Readers copy a page's plain code, so it may leave out only what they all know.
            usages.append(replace(usage, free=usage.prompted | (usage.free & well_known)))
    usages = [usage for usage in usages if usage.code]

    variables = {name for usage in usages for name in usage.variables}
    lines = {}
    for name in sorted({name for usage in usages for name in usage.free}):
        code = "\n".join(usage.code for usage in usages if name in usage.free)
        line = _import_for(name, code, name in variables, packages)
        if (
            line
            and _is_available(line, declared, packages)
            and not _hides(name, line, usages, packages)
        ):
            lines[name] = line
    left = [usage.prompted - lines.keys() for usage in usages if usage.has_prompts]
    undefined = Counter(name for names in left for name in sorted(names))
    return AssumedNames(
        len(usages),
        _merged(lines.values()),
        sum(bool(usage.free & lines.keys()) for usage in usages),
        [name for name, _ in undefined.most_common()],
        sum(map(bool, left)),
        len(left),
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
        yield replace(
            usage,
            free=usage.free - own,
            inherited=usage.free & own,
            module=module.name,
            prompted=usage.prompted - own,
        )


def _usage(example: Example, known: Collection[str]) -> _Usage:
    statements = [it for it in example.statements if not it.skip and not example.skip]
    sources = [it.source for it in statements]
    names = [names_of(source) for source in sources]
    bound = {*known, *(name for it in names for name in it.bound)}
    deferred = free_names((name for it in names for name in it.deferred), bound)
    free = frozenset().union(*free_names(sources, known), *deferred)
    variables = frozenset().union(*(it.bound - it.imported for it in names))
    prompts = [it for it, s in zip(names, statements, strict=True) if not s.may_be_fragment]
    prompted = free & {name for it in prompts for name in it.used}
    return _Usage("\n".join(sources), free, frozenset(), variables, "", prompted, bool(prompts))


def _import_for(name: str, code: str, is_variable: bool, packages: list[Package]) -> str | None:
    """The import of a free name, unless the examples in `code` seem to mean a variable by it."""
    attributes = set(re.findall(rf"(?<![\w.]){name}\.(\w+)", code))
    is_called = bool(re.search(rf"(?<![\w.]){name}\(", code))
    is_class = bool(re.fullmatch(r"[a-z]?[A-Z][^\W_]+", name))
    if not (is_called or attributes or is_class):
        return None
    if name in CONVENTIONS:
        is_variable = is_variable and name in _OFTEN_VARIABLES
    if is_variable:
        return None
    line = import_line(name, packages)
    if line == f"import {name}" and name in sys.stdlib_module_names:
        return line if _has_attributes(name, attributes) else None
    if line is None and attributes:
        # An alias that the docs never spell out, as `pp` in `pp.randn_SO3()`.
        fitting = (
            it for it in packages if 2 * sum(map(bool, map(it.homes, attributes))) > len(attributes)
        )
        return next(
            (f"import {it.name} as {name}" for it in fitting if _abbreviates(name, it.name)), None
        )
    return line


def _abbreviates(alias: str, name: str) -> bool:
    return bool(re.match(".*".join(alias.lower()), name.lower()))


def _has_attributes(standard_module: str, attributes: set[str]) -> bool:
    with contextlib.suppress(ImportError), warnings.catch_warnings(action="ignore"):
        if attributes and standard_module not in _JOKES:
            module = importlib.import_module(standard_module)
            return all(hasattr(module, attribute) for attribute in attributes)
    return False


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
