"""Gathers the facts about an error from its frames and from the searches that failed before it."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib.metadata
import importlib.util
import inspect
import itertools
import os
import pkgutil
import shutil
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from types import FrameType, ModuleType, TracebackType

from docval.core.config import Settings
from docval.core.gaps import Gap, Lacking, Need
from docval.core.model import ModuleSource
from docval.core.optional import import_names
from docval.core.overrides import settings_at
from docval.core.source_code import source_of
from docval.gaps import rules
from docval.gaps.facts import Failure, Lookup
from docval.worker import devices
from docval.worker.importing import load
from docval.worker.lookups import Search, lookups, module_of
from docval.worker.project import Project, is_conditional
from docval.worker.script import Script, is_machinery
from docval.worker.sites import Site, literals, words

_MOST_CAUSES = 10
_LEAVING = (
    ("unittest.case", "SkipTest"),
    ("_pytest.outcomes", "Skipped"),
    ("xdoctest.exceptions", "ExitTestException"),
)


class Evidence:
    """Around one error. `texts` are the strings that its statement holds or reads."""

    def __init__(
        self,
        error: BaseException,
        settings: Settings,
        project: Project,
        script: Script | None = None,
        searches: Iterable[Search] = (),
        texts: Collection[str] = (),
    ) -> None:
        self._error, self._project, self._script = error, project, script
        self._optional = settings.optional_packages
        self._searches, self._texts = list(searches), texts
        self.site = self._site(error)

    def failure(self) -> Failure:
        error, site = self._error, self.site
        frames = [link.tb_frame for link in _links(error)]
        is_import_error = isinstance(error, ImportError) and bool(site and site.is_raise)
        found = {(it.need, it.what): it for it in reversed([*self._lookups()])}
        return Failure(
            types=frozenset(kind.__name__ for kind in type(error).__mro__),
            message=_message(error),
            name=(error.name if isinstance(error, NameError | AttributeError) else None) or "",
            on_module=isinstance(error, AttributeError) and isinstance(error.obj, ModuleType),
            in_project=bool(frames) and self._is_projects(frames[-1]),
            importing_project=any(
                it.f_code.co_name == "<module>"
                and "." not in module_of(it)
                and self._is_projects(it)
                for it in frames
            ),
            refused=is_import_error or isinstance(error, NameError) or bool(site and site.refuses),
            lookups=tuple(reversed(found.values())),
            texts=tuple(text for text in self._texts if not os.path.exists(text)),
        )

    def _is_projects(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        is_example = self._script and file == self._script.filename
        return not is_example and self._project.owns(module_of(frame), file)

    def _site(self, error: BaseException) -> Site | None:
        if not (links := _links(error)):
            return None
        frame, script = links[-1].tb_frame, self._script
        tree = script.tree if script and frame.f_code.co_filename == script.filename else None
        return Site(frame, links[-1].tb_lasti, tree)

    def _lookups(self) -> Iterator[Lookup]:
        """The surest first."""
        error: BaseException | None = self._error
        for depth in range(_MOST_CAUSES):
            if error is None:
                break
            site = self._site(error) if depth else self.site
            if found := _sought_by(error) or self._guarded_export(error):
                caught = bool(depth) or not isinstance(
                    error, ModuleNotFoundError | OSError | KeyError
                )
                yield replace(self._lookup(*found), uncaught=not caught, answered=caught)
            if site and (
                device := devices.sought(error, site, [it.tb_frame for it in _links(error)])
            ):
                yield Lookup(device.need, device.what, answered=True)
            # An error in the code that runs instead is not about what was missing.
            is_answer = site and site.is_raise and isinstance(site.branch, ast.Try)
            error = error.__cause__ or (error.__context__ if is_answer else None)
        if not (site := self.site):
            return
        yield from (Lookup(Need.VARIABLE, name, answered=True) for name in _unset(site))
        code = site.frame.f_code
        answers = [
            it for it in self._searches if site.is_raise and site.answers(it.lines.get(code))
        ]
        for search in [*answers, *self._searches]:
            lookup = replace(self._lookup(search.need, search.what), answered=search in answers)
            is_tied = lookup.answered or lookup.named or lookup.asked
            if is_tied and _is_absent(search.need, search.what):
                yield lookup
        packages = {module_of(link.tb_frame).partition(".")[0] for link in _links(self._error)}
        earlier = [
            name
            for name, askers in list(lookups.askers.items())
            if packages & {it.partition(".")[0] for it in askers}
        ]
        for name in [*self._optional, *earlier]:
            lookup = self._lookup(Need.PACKAGE, name)
            if (lookup.named or lookup.asked) and _is_absent(Need.PACKAGE, name):
                yield lookup

    def _guarded_export(self, error: BaseException) -> tuple[Need, str] | None:
        """A module lacks a name that its source defines, since a package was missing."""
        if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
            module, name = error.obj, error.name or ""
        elif type(error) is ImportError and error.name in sys.modules:
            module, name = sys.modules[error.name], error.msg.partition("'")[2].partition("'")[0]
        else:
            return None
        if not is_conditional(module, name):
            return None
        # The module tests for the package itself, or imports a module of its own that needs it.
        mentioned, askers = words(source := source_of(module)), dict(lookups.askers)
        tested = [it for it in askers if _spells(mentioned, it)]
        needed = [it for it in askers if module.__name__ in askers[it] and it not in tested]
        packages = tested + needed if name in source else needed + tested
        return next(((Need.PACKAGE, it) for it in packages if _is_absent(Need.PACKAGE, it)), None)

    def _lookup(self, need: Need, what: str) -> Lookup:
        if need is Need.FILE:
            asked = any(
                len(it) > 1 and os.path.expanduser(it).strip("./") in what for it in self._texts
            )
            neighbours: tuple[str, ...] = ()
            with contextlib.suppress(OSError):
                neighbours = tuple(os.listdir(os.path.dirname(what) or ".")) if asked else ()
            is_shipped = self._project.ships(what, asked)
            named = bool(what) and what in _message(self._error)
            return Lookup(
                need, what, named=named, asked=asked, is_projects=is_shipped, neighbours=neighbours
            )
        declared = next(
            (it for it in self._optional if import_names(it) & import_names(what)), None
        )
        names = {what, *import_names(declared or what)}
        is_import = isinstance(self._error, ModuleNotFoundError) and self._error.name == what
        is_examples = is_import and self.site and module_of(self.site.frame) == "__main__"
        return Lookup(
            need,
            declared or what,
            named=any(_spells(self._words, name) for name in names),
            asked=bool(is_examples)
            or any(len(it) > 2 and _spells(words(what), it) for it in self._texts),
            optional=bool(declared) and need is Need.PACKAGE,
            is_projects=need is Need.PACKAGE and what in self._project.packages,
            neighbours=tuple(it.name for it in pkgutil.iter_modules()) if is_examples else (),
        )

    @functools.cached_property
    def _words(self) -> list[str]:
        site = self.site
        around = [*site.identifiers(site.condition), *site.blanks] if site else []
        origins = map(ast.unparse, site.origins if site else ())
        return words(_message(self._error), *around, *origins)


def load_documented(module: ModuleSource, settings: Settings) -> ModuleType:
    """Import a module for its docstrings. Raises `Lacking` where a gap explains the failure."""
    try:
        with lookups.started():
            return load(module)
    except BaseException as error:
        own = settings_at(settings, module.file, [module.name])
        failure = Evidence(error, own, Project(own, module)).failure()
        if gap := leaving(error) or rules.gap_of_import(failure, module.walked):
            raise Lacking(gap) from None
        raise


def leaving(error: BaseException) -> Gap | None:
    """Where code skips itself, in the way of a test runner."""
    kinds = (getattr(sys.modules.get(module), name, ()) for module, name in _LEAVING)
    return Gap(Need.DIRECTIVE, str(error)) if isinstance(error, tuple(kinds)) else None


def fallback(searches: Iterable[Search], texts: Collection[str]) -> Gap | None:
    """Of a statement that ran: it got a dummy for want of a package, or listed an absent folder."""
    for search in searches:
        is_asked = any(os.path.normpath(it).startswith(search.what) for it in texts)
        if search.is_listing and is_asked and _is_absent(Need.FILE, search.what):
            return Gap(Need.FILE, search.what)
        if (frame := search.entry) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
            site = Site(frame, frame.f_lasti)
            gave_up = isinstance(site.statement, ast.Return) and site.answers(
                search.lines.get(frame.f_code)
            )
            if gave_up and _is_absent(Need.PACKAGE, search.what):
                return Gap(Need.EXTRA, search.what)
    return None


def _unset(site: Site) -> Iterator[str]:
    """The environment variables for want of which code raised, as in `if not os.getenv("A")`."""
    match site.condition:
        case None | ast.BoolOp(ast.And()):
            return
        case ast.Compare(key, [ast.In() | ast.NotIn()], [ast.Attribute(attr="environ")]):
            yield from (name for name in literals(key) if name not in os.environ)
    for root in [site.condition, *site.origins] if site.refuses else ():
        for call in (it for it in ast.walk(root) if isinstance(it, ast.Call) and it.args):
            if ast.unparse(call.func).endswith(("getenv", "environ.get")):
                yield from (name for name in literals(call.args[0]) if name not in os.environ)


def _links(error: BaseException) -> list[TracebackType]:
    links, link = [], error.__traceback__
    while link:
        links += [] if is_machinery(link.tb_frame.f_code.co_filename) else [link]
        link = link.tb_next
    return links


def _message(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).partition(": ")[2][:2000]


def _sought_by(error: BaseException) -> tuple[Need, str] | None:
    """What Python itself did not find, where the error is its answer to a search."""
    frames = [link.tb_frame for link in _links(error)]
    raiser = module_of(frames[-1]) if frames else ""
    if isinstance(error, ModuleNotFoundError) and error.name:
        # A package that is there lacks a submodule by its own fault. A namespace does not.
        parent = sys.modules.get(error.name.rpartition(".")[0])
        return None if getattr(parent, "__file__", None) else (Need.PACKAGE, error.name)
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, str | os.PathLike):
        return Need.PROGRAM if raiser == "subprocess" else Need.FILE, os.fspath(error.filename)
    if isinstance(error, SystemExit) and raiser == "argparse":
        return Need.PLACEHOLDER, "arguments"
    if isinstance(error, EOFError) and frames and "input" in frames[-1].f_code.co_names:
        return Need.PLACEHOLDER, "input"
    if isinstance(error, KeyError) and raiser == "os":
        return Need.VARIABLE, str(error.args[0])
    return None


def _is_absent(need: Need, what: str) -> bool:
    """A later finder, a later folder of `PATH` or the statement itself may have supplied it."""
    if need is not Need.PACKAGE:
        return not (shutil.which(what) if need is Need.PROGRAM else os.path.exists(what))
    for name in import_names(what):
        if sys.modules.get(name) or (
            name not in sys.modules and name.isidentifier() and importlib.util.find_spec(name)
        ):
            return False
    return not any(importlib.metadata.distributions(name=what))


def _spells(text: Sequence[str], name: str) -> bool:
    """Whether some words in a row make up the name: `TransformerEngine`, or `pyg-lib`."""
    whole = "".join(words(name))
    starts = (index for index, word in enumerate(text) if whole.startswith(word))
    return any(whole in itertools.accumulate(text[start : start + 4]) for start in starts)
