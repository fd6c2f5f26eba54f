"""Every private name of pytest that the plugin uses."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import pytest
from _pytest._code.code import ReprFileLocation, TerminalRepr
from _pytest._io import TerminalWriter
from _pytest.pathlib import fnmatch_ex
from _pytest.python import FunctionDefinition


@dataclass(frozen=True, slots=True)
class Fixture:
    name: str
    #: The module that defines it.
    module: str
    autouse: bool


def fixtures(node: pytest.Collector | pytest.Item, optional: Sequence[str]) -> Iterator[Fixture]:
    """What is set up for `node` unasked, and those of `optional` that exist."""
    manager = node.session._fixturemanager
    automatic = list(manager._getautousenames(node))
    used = [name for mark in node.iter_markers("usefixtures") for name in mark.args]
    for name in (*automatic, *used, *node.config.getini("usefixtures"), *optional):
        for definition in (manager.getfixturedefs(name, node) or ())[-1:]:
            module = getattr(definition.func, "__module__", "")
            yield Fixture(name, module, name in automatic)


def parameter_sets(node: pytest.Collector) -> list[Any]:
    """pytest's plan for each run of an item under `node`; none without a parametrized fixture."""
    manager = node.session._fixturemanager
    asked = manager.getfixtureinfo(node=cast(Any, node), func=None, cls=None).name2fixturedefs
    if all(fixture.params is None for chain in asked.values() for fixture in chain):
        return []
    test = FunctionDefinition.from_parent(node, name="example", callobj=lambda: None)
    plan = pytest.Metafunc(test, test._fixtureinfo, node.config, _ispytest=True)
    # Not the hook itself: a project's `pytest_generate_tests` expects a test function.
    manager.pytest_generate_tests(plan)
    return plan._calls


def request(item: pytest.DoctestItem) -> pytest.FixtureRequest:
    return item._request


def set_up_fixtures(item: pytest.DoctestItem) -> None:
    """Also those of `usefixtures` marks that a hook added after the item was made."""
    item._request._fillfixtures()
    for mark in item.iter_markers("usefixtures"):
        for name in mark.args:
            item._request.getfixturevalue(name)


def tear_down_fixtures(item: pytest.DoctestItem) -> None:
    """Finish the function-scoped fixtures, in mid-call."""
    # tmp_path's teardown takes a record from the stash that its next teardown needs too.
    stashed = dict(item.stash._storage)
    try:
        item.session._setupstate.teardown_exact(cast(pytest.Item, item.parent))
    finally:
        item.stash._storage.update(stashed)
    item._initrequest()


def set_up_again(item: pytest.DoctestItem) -> None:
    item.session._setupstate.setup(item)


def register_fixtures(module: ModuleType, node: pytest.Collector) -> None:
    """Let the examples under `node` use the fixtures that their own module defines."""
    manager = cast(Any, node.session._fixturemanager)
    if "holder" in inspect.signature(manager.parsefactories).parameters:
        manager.parsefactories(holder=module, node=node)
    else:
        manager.parsefactories(module, node.nodeid)


def temporary_folders(config: pytest.Config) -> list[Path]:
    """The one that holds every `tmp_path`, once a fixture has asked for one."""
    base = getattr(getattr(config, "_tmp_path_factory", None), "_basetemp", None)
    return [base] if base else []


def conftests(node: pytest.Collector | pytest.Item) -> Sequence[ModuleType]:
    return node.config.pluginmanager._getconftestmodules(node.path)


def matches(pattern: str, path: Path) -> bool:
    """As pytest and doctest-plus match the globs in their settings."""
    return fnmatch_ex(pattern, path)


def skipped_at_item(reason: str) -> BaseException:
    """A skip that is reported at the item's line, not at ours."""
    return pytest.skip.Exception(reason, _use_item_location=True)


@dataclass(eq=False)
class _Failure(TerminalRepr):
    text: str
    #: What the short summary, `--tb=line` and `--junitxml` show.
    reprcrash: ReprFileLocation

    def toterminal(self, tw: TerminalWriter) -> None:
        for line in self.text.split("\n"):
            tw.line(line, red=line.startswith("    -"), green=line.startswith("    +"))


def failure(text: str, path: str, line: int, message: str) -> TerminalRepr:
    return _Failure(text, ReprFileLocation(path, line, message))
