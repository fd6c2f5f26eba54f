"""Decides whether examples run in workers or in pytest's own process."""

from __future__ import annotations

import ast
import functools
import inspect
from types import ModuleType

import pytest

from docval.frontends.pytest import private

NAMESPACES = ("doctest_namespace", "xdoctest_namespace")
#: A conftest with one of these prepares each item, as an autouse fixture would.
_ITEM_HOOKS = ("pytest_runtest_setup", "pytest_runtest_call")
_START_HOOKS = ("pytest_configure", "pytest_sessionstart")


def by_options(config: pytest.Config) -> str | None:
    """The option that needs every example in this process."""
    mode = config.getoption("docval_mode")
    if mode != "auto":
        return "--docval-mode" if mode == "in-process" else None
    if config.getoption("usepdb", False):
        return "--pdb"
    if config.getoption("cov_source", None) and not config.getoption("no_cov", False):
        return "--cov"
    return None


def is_automatic(config: pytest.Config) -> bool:
    return bool(config.getoption("docval_mode") == "auto")


def by_project(node: pytest.Collector | pytest.Item) -> str | None:
    """What the project sets up for this node that a worker would not see."""
    if not is_automatic(node.config):
        return None
    # The autouse fixtures of installed plugins serve ordinary tests.
    plugins = node.config.pluginmanager.list_plugin_distinfo()
    installed = {"_pytest", *(_package(getattr(plugin, "__name__", "")) for plugin, _ in plugins)}
    for fixture in private.fixtures(node, NAMESPACES):
        asked_for = not fixture.autouse and fixture.name not in NAMESPACES
        if asked_for or _package(fixture.module) not in installed:
            return f"the fixture {fixture.name}"
    for conftest in private.conftests(node):
        if hook := next((name for name in _ITEM_HOOKS if hasattr(conftest, name)), None):
            return f"{hook} in conftest.py"
    return None


def may_need_conftest(node: pytest.Collector | pytest.Item) -> bool:
    """Whether a failure in a worker may be for lack of what a conftest did when it was loaded."""
    return is_automatic(node.config) and any(map(_acts_on_load, private.conftests(node)))


@functools.cache
def _acts_on_load(conftest: ModuleType) -> bool:
    """Whether it does more than import, define, and name constants."""
    if any(hasattr(conftest, hook) for hook in _START_HOOKS):
        return True
    try:
        tree = ast.parse(inspect.getsource(conftest))
    except (OSError, SyntaxError):
        return False
    statements = (s for s in tree.body if not isinstance(s, ast.FunctionDef | ast.ClassDef))
    nodes = (node for statement in statements for node in ast.walk(statement))
    return any(isinstance(node, ast.Call | ast.Attribute | ast.Subscript) for node in nodes)


def _package(module: str) -> str:
    return module.partition(".")[0]
