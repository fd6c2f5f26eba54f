"""Chooses the mends that replace a few words: in a reference section, or of a moved import."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Example, Finding, Result, Statement, UsageError
from docval.core.secrets import MASK
from docval.sources import discover
from docval.sources.code.lexer import parse
from docval.sources.headings import is_test
from docval.sources.rewrite.mend import Mend
from docval.sources.source import Unreadable, read_source


def rewordings(checked: Iterable[tuple[Example, Result]], settings: Settings) -> list[Mend]:
    packages = functools.cache(lambda name: _Package(name, settings))
    mends: dict[tuple[str, int], Mend] = {}
    for example, result in checked:
        for finding in result.errors if example.located else ():
            if (words := finding.rewording) and MASK not in words.new:
                place = Statement("", finding.path, finding.line + words.line)
                mend = Mend(place, words.new, words.old, finding, example.id)
                mends.setdefault((place.path, place.line), mend)
            for statement, old, names in _failed_imports(example, finding):
                if (new := packages(old.partition(".")[0]).home_of(names)) not in (None, old):
                    mend = Mend(statement, f"from {new} import", f"from {old} import", finding)
                    mends[statement.path, statement.line] = mend
    return list(mends.values())


def _failed_imports(
    example: Example, finding: Finding
) -> Iterator[tuple[Statement, str, list[str]]]:
    if re.match(r"ImportError|ModuleNotFoundError", finding.message) and finding.cell is None:
        for statement in example.statements:
            if (statement.path, statement.line) == (finding.path, finding.line):
                match parse(statement.source):
                    case ast.Module([ast.ImportFrom(str(module), names, 0)]):
                        yield statement, module, [alias.name for alias in names]


class _Package:
    """Which modules define and import each name at their top level. Nothing is imported."""

    def __init__(self, name: str, settings: Settings) -> None:
        self._texts: dict[str, str] = {}
        with contextlib.suppress(UsageError):
            for module in discover.walk(name, settings):
                with contextlib.suppress(Unreadable):
                    file = Path(module.file)
                    if file.suffix == ".py" and not is_test(file, settings.root):
                        self._texts[module.name] = read_source(file).text

    def home_of(self, names: list[str]) -> str | None:
        """The nearest to the top of the public modules that offer all of them."""
        homes = set.intersection(*map(self._offering, names))
        return min((it for it in homes if "._" not in it), key=len, default=None)

    def _offering(self, name: str) -> set[str]:
        """The one module that defines a name, and the packages above it that import it."""
        defined = re.compile(
            rf"^(?:(?:async +)?def +|class +){re.escape(name)}\b|^{re.escape(name)} *[:=]", re.M
        )
        homes = [module for module, text in self._texts.items() if defined.search(text)]
        if len(homes) != 1:
            return set()
        above = (it for it in self._texts if homes[0].startswith(f"{it}."))
        return {*homes, *(it for it in above if name in _imported(self._texts[it]))}


def _imported(source: str) -> set[str]:
    body = tree.body if (tree := parse(source)) else []
    imports = (node for node in body if isinstance(node, ast.ImportFrom))
    return {alias.asname or alias.name for node in imports for alias in node.names}
