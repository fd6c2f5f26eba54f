"""Proves that a check sees on this build of torch, by giving it an example with a known fault."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import itertools
import os
from pathlib import Path
from typing import Any

import torch

from docval import __version__
from docval.core.config import Settings
from docval.core.model import Example, Statement
from docval.pytorch import state
from docval.pytorch.check import Check, SelfTest
from docval.pytorch.context import Context
from docval.pytorch.sandbox import sandbox

_FILE = "<self-test>"
_serials = itertools.count()
#: A failure is not remembered, since the state of one process may have caused it.
_passed: set[str] = set()


def passes(check: type[Check], test: SelfTest, settings: Settings) -> bool:
    """Runs the test, unless it has passed in this process or the cache says that it has."""
    build = torch.__version__, torch.version.git_version, torch.__file__, __version__
    key = hashlib.sha256(repr((build, check.__name__, test.source)).encode()).hexdigest()[:16]
    record = settings.root / ".docval_cache" / "self-tests" / key
    if key not in _passed and not (settings.cache and os.path.exists(record)):
        if not finds_fault(check, test):
            return False
        if settings.cache:
            with contextlib.suppress(OSError):  # The cache has no folder yet, or is read-only.
                record.parent.mkdir(exist_ok=True)
                record.touch()
    _passed.add(key)
    return True


def finds_fault(check_class: type[Check], test: SelfTest) -> bool:
    # An op cannot safely be defined twice.
    source = test.source.replace("SELF_TEST", f"docval_self_test_{next(_serials)}")
    nodes = ast.parse(source).body
    statements = tuple(
        Statement(ast.get_source_segment(source, node) or "", _FILE, node.lineno, flags=test.flags)
        for node in nodes
    )
    namespace: dict[str, Any] = {"torch": torch, "__name__": "self_test"}
    context = Context(
        Example(_FILE, "page", _FILE, 1, statements),
        Settings(Path()),
        namespace,
        lambda file, line: (file, line) if file == _FILE else None,
    )
    check, before = check_class(context), state.snapshot()
    try:
        with sandbox():
            check.start()
            context.active = True
            for context.index, node in enumerate(nodes):
                with check.statement(context.statement):
                    exec(compile(ast.Module([node], []), _FILE, "exec"), namespace)
            context.active = False
            list(check.finish())
    except Exception:
        return False
    finally:
        context.active = False
        context.unpatch()
        namespace.clear()
        state.restore(before)
    return any(
        (finding.code, finding.severity) == (check.codes[0], test.severity)
        for finding in context.findings
    )
