"""Tells a fragment, which is not meant to run as it stands, from code with a slip in it."""

from __future__ import annotations

import ast
import builtins
import difflib
import importlib
import importlib.util
import os
import pkgutil
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from inspect import ismodule
from pathlib import Path
from types import FunctionType, ModuleType

from docval.core.flow import GRADIENTS, names_of
from docval.core.import_lines import conventional_module
from docval.core.model import Claim, Example, Finding, Statement
from docval.sources.code.lexer import parse
from docval.sources.code.placeholders import PLACEHOLDER, names_any_member, placeholder_in
from docval.worker.implicit_names import resembles_own_name
from docval.worker.inputs import watch
from docval.worker.interfaces import misuses
from docval.worker.skips import Gaps

_AFTER_FAILURE = "follows a statement that failed"
_READS_A_FILE = "a fragment that reads a file of the reader's"
_FILE_NAME = re.compile(r"""(?<=["'])[\w./-]+\.[a-z]\w{0,10}(?=["'])""")
_CONSTANTS = (ModuleType, FunctionType, type, int, float, str, tuple)
#: One block may only sketch the code that a tutorial goes on to build.
_LEAST_OPEN_BLOCKS = 2
_LEAST_FORMS = 3


class Fragments:
    """Speaks only of statements with `may_be_fragment`."""

    def __init__(
        self, example: Example, namespace: Mapping[str, object], gaps: Gaps, root: Path
    ) -> None:
        self._example = example
        self._statements = example.statements
        self._namespace = namespace
        self._gaps = gaps
        self._root = root
        self._findings: dict[str, Finding] = {}
        #: For each name, the blocks that left it to the reader.
        self._left_open: dict[str, set[int]] = defaultdict(set)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(self._findings.values())

    def reason_to_skip(self, index: int) -> str | None:
        """Why a statement is a fragment, as far as can be told before it runs."""
        statement = self._statements[index]
        documented = [claim.text for claim in _claims(statement)]
        if not statement.may_be_fragment or any(
            re.search("(?:Name|Syntax)Error|BaseException", text) for text in documented
        ):
            return None
        if reason := placeholder_in(statement.source):
            if statement.source.partition("#")[0].strip() == "...":
                self._gaps.spoil(self._bound(self._block_before(index)), reason)
            return reason
        names = names_of(statement.source)
        free = names.read - {GRADIENTS}
        if names.deferred:
            free |= names.deferred.keys() - self._bound(self._statements)
        if "NameError" in names.mentioned:
            return None
        # Every name is asked about, so that each one left open is noted.
        reasons = [self._undefined(index, name) for name in sorted(free)]
        return next(filter(None, reasons), None)

    def explaining(self, index: int, error: BaseException) -> str | None:
        """Why a statement that raised `error` is a fragment all the same."""
        if not self._statements[index].may_be_fragment:
            return None
        # A call that did not end has not changed its arguments as the docs go on to say.
        source = self._statements[index].source
        passed = names_of(source).passed & self._namespace.keys()
        changeable = (name for name in passed if not isinstance(self._namespace[name], _CONSTANTS))
        self._gaps.spoil(changeable, _AFTER_FAILURE)
        if isinstance(error, NameError) and error.name:
            reason = self._undefined(index, error.name)
            # Every further use of the name would report the same slip again.
            self._gaps.spoil([error.name], reason or _AFTER_FAILURE)
            return reason
        if isinstance(error, AttributeError) and names_any_member(error.obj, error.name or ""):
            return PLACEHOLDER
        if self._statements[index].mode == "single" and self._statements[index].role == "code":
            return None  # `allow-undefined-names` excuses no missing package or file of a prompt.
        with watch.paused():
            if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
                return None if _is_misspelled_module(error.name) else f"needs {error.name}"
            if isinstance(error, FileNotFoundError) and not self._has_file_like(error.filename):
                return _READS_A_FILE
            # Many libraries report a missing file with an error of their own.
            message = " ".join(part for part in error.args if isinstance(part, str))
            quoted = (name for name in _FILE_NAME.findall(source) if name in message)
            if re.search(r"(?i)\bfile", message) and not all(map(self._has_file_like, quoted)):
                return _READS_A_FILE
        if name := self._stand_in(index):
            self.inspect(self._statements[index])
            return f"a fragment: `{name}` stands for any value here"
        return None

    def inspect(self, statement: Statement) -> None:
        """Check what can be checked of a statement that does not run."""
        if statement.may_be_fragment:
            known = {n: v for n, v in self._namespace.items() if not self._gaps.reason_for(n)}
            problems = list(misuses(statement.source, known))
            if statement.mode == "single":
                free = names_of(statement.source).read - self._bound(self._statements)
                problems += (
                    (1, f"NameError: name {name!r} is not defined")
                    for name in sorted(free - self._namespace.keys())
                    if resembles_own_name(name, self._example)
                )
            for line, message in problems:
                place = statement.path, statement.line + line - 1
                finding = Finding("error", "error", *place, message, source=statement.source)
                self._findings.setdefault(message, finding)

    def _undefined(self, index: int, name: str) -> str | None:
        if name in self._namespace or hasattr(builtins, name) or name == "__annotations__":
            return None
        if reason := self._gaps.reason_for(name):
            return reason
        earlier = self._statements[:index]
        was_defined = name in self._bound(earlier)
        if was_defined or self._is_near_miss(index, name) or self._lacks_import(index, name):
            return None
        self._left_open[name].add(self._statements[index].block)
        return f"a fragment: nothing defines `{name}`"

    def _stand_in(self, index: int) -> str | None:
        """A variable of another block, which this statement seems to mean as any value."""
        names = names_of(self._statements[index].source)
        is_listed = any(self._is_list_of_forms(index, target) for target in names.bound)
        for name in sorted(names.read - self._bound(self._block_before(index))):
            value = self._namespace.get(name)
            is_data = name in self._namespace and not (ismodule(value) or callable(value))
            if is_data and (is_listed or len(self._left_open[name]) >= _LEAST_OPEN_BLOCKS):
                return name
        return None

    def _is_list_of_forms(self, index: int, target: str) -> bool:
        """Whether a block assigns a name again and again, and never uses it: `z = x + y`, ..."""
        block = self._statements[index].block
        names = [names_of(each.source) for each in self._statements if each.block == block]
        is_used = any(target in each.used for each in names)
        return not is_used and sum(target in each.bound for each in names) >= _LEAST_FORMS

    def _bound(self, statements: Iterable[Statement]) -> set[str]:
        return {name for statement in statements for name in names_of(statement.source).bound}

    def _block_before(self, index: int) -> list[Statement]:
        block = self._statements[index].block
        statements = (each for each in self._statements[:index] if each.block == block)
        return [each for each in statements if not names_of(each.source).imported]

    def _is_near_miss(self, index: int, name: str) -> bool:
        tree = parse(self._statements[index].source) or ast.Module([], [])
        nearby = self._bound(self._block_before(index))
        for node in ast.walk(tree) if name in names_of(ast.unparse(tree)).deferred else ():
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                nearby.add(node.id)
            elif isinstance(node, ast.arg):
                nearby.add(node.arg)
        # `labels` after `label` is a slip within one block, and another variable elsewhere.
        distant = self._bound(self._statements[:index]) - {f"{name}s", name.removesuffix("s")}
        return any(_is_slip(name, known) for known in nearby | distant) or any(
            _is_slip(name, known) and sorted(name) == sorted(known) for known in vars(builtins)
        )

    def _lacks_import(self, index: int, name: str) -> bool:
        tree = parse(self._statements[index].source) or ast.Module([], [])
        for node in ast.walk(tree):
            match node:
                case ast.Attribute(ast.Name(owner), attribute) if owner == name:
                    return hasattr(_library(conventional_module(name)), attribute)
                case ast.Call(ast.Name(called)) | ast.ClassDef(bases=[ast.Name(called)]) if (
                    called == name
                ):
                    modules = self._imported_modules(index, every=name[0].isupper())
                    return any(callable(vars(module).get(name)) for module in modules)
        return False

    def _imported_modules(self, index: int, every: bool) -> list[ModuleType]:
        """The modules that the example takes names from; with `every`, all that it imports."""
        sources = "\n".join(statement.source for statement in self._statements[:index])
        names = set(re.findall(r"^from ([\w.]+) import", sources, re.MULTILINE))
        # torch has a function for most verbs, and so may the reader.
        modules = [sys.modules.get(name) for name in names - {"torch"}]
        if every:
            modules += (value for value in self._namespace.values() if type(value) is ModuleType)
        return [module for module in modules if module]

    def _has_file_like(self, name: object) -> bool:
        """Whether the project or the example has the missing file, or one of nearly its name."""
        if not isinstance(name, str | Path):
            return False
        path = Path(name)
        siblings = os.listdir(path.parent) if path.parent.is_dir() else []
        near = difflib.get_close_matches(path.name, siblings, cutoff=0.8)
        return bool(near) or (self._root / path).exists()


def _claims(statement: Statement) -> list[Claim]:
    watched = [watch.claim for watch in statement.watches]
    return [*watched, statement.claim] if statement.claim else watched


def _library(name: str) -> ModuleType | None:
    """An installed package. A lone `model.py` is not imported: it may be a script."""
    try:
        top = name.partition(".")[0]
        if top not in sys.modules and top not in sys.stdlib_module_names:
            spec = importlib.util.find_spec(top)
            if not (spec and spec.origin and spec.submodule_search_locations):
                return None
        return None if top in ("this", "antigravity") else importlib.import_module(name)
    except Exception:
        return None


def _is_slip(name: str, known: str) -> bool:
    """Whether `name` is `known` with one letter added, dropped, changed, or two swapped."""
    if min(len(name), len(known)) < 4 or name == known or abs(len(name) - len(known)) > 1:
        return False
    start = _shared(name, known)
    end = _shared(name[start:][::-1], known[start:][::-1])
    ours, theirs = name[start : len(name) - end], known[start : len(known) - end]
    if len(ours) == 2 and ours == theirs[::-1]:
        return ours.isalpha()
    # `loss2`, `w_k` and `patch` are other variables than `loss1`, `w_q` and `batch`.
    lone = "_" in name[start - 1 : start] and name[len(name) - end :][:1] in ("", "_")
    is_letter = (ours + theirs).isalpha() and (ours + theirs).islower()
    return len(ours) <= 1 and len(theirs) <= 1 and is_letter and start > 0 and not lone


def _shared(first: str, second: str) -> int:
    """The length of their common start."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def _is_misspelled_module(name: str) -> bool:
    """`torchx` and `timm` are packages, so only swapped, dropped and doubled letters count."""
    installed = (module.name for module in pkgutil.iter_modules())
    return any(_is_slip(name, known) and set(name) <= set(known) for known in installed)
