"""Runs one example in this process, statement by statement, and says what it observes."""

from __future__ import annotations
import __future__

import ast
import contextlib
import contextvars
import functools
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from types import CodeType
from typing import TYPE_CHECKING, Any

from docval.core.config import Settings
from docval.core.constants import assigned_after, substituted
from docval.core.gaps import AFTER_FAILURE, NOT_REACHED, Gap, Need
from docval.core.model import Example, Finding, Forks, Graph, Observation, Plan, Statement
from docval.core.overrides import settings_of
from docval.gaps import wording
from docval.protocol.messages import Drawn, Driver, Facts, Forked, Joined, Loaded, Ready
from docval.worker import randomness, requirements, surroundings
from docval.worker.calls import Calls, Occasion, tried_choices
from docval.worker.capture import Abridger, Capture, Limit
from docval.worker.confinement.guard import Refusals, guard
from docval.worker.console import Console, assigned_value, printed_value
from docval.worker.facts import leaving
from docval.worker.forks import in_fork
from docval.worker.gaps import Gaps
from docval.worker.implicit_names import implicit_imports
from docval.worker.importing import load, when_imported
from docval.worker.inputs import watch
from docval.worker.lookups import Search, lookups
from docval.worker.names import undefined_names
from docval.worker.perturbations import Perturbation
from docval.worker.recorder import Recorder
from docval.worker.script import Script, lent_to
from docval.worker.watches import Watcher

if TYPE_CHECKING:
    import asyncio

    from docval.pytorch.observers import Observers
    from docval.worker.kernel import Kernel

#: Shorter times are not recorded, which would cost a good part of them.
_NOTABLE_SECONDS = 0.001


class Execution:
    """One run of one example. `emit` receives the events of `docval.protocol.messages`."""

    def __init__(
        self,
        example: Example,
        plan: Plan,
        settings: Settings,
        folder: Path,
        streams: Sequence[int],
        emit: Callable[[object], None],
        on_error: Callable[[int, BaseException], None] | None = None,
    ) -> None:
        settings = settings_of(example, settings)
        self.example = example
        self.namespace: dict[str, Any] = {}
        self.last_value: object = None
        self._plan = plan
        self._settings = settings
        self._folder = folder
        self._capture = Capture(streams, settings.max_output)
        abridge = Abridger(settings.max_output)
        self._emit: Callable[[object], None] = lambda event: emit(abridge(event))
        self._on_error = on_error
        self._refusals = Refusals(example, plan, settings, emit)
        self._dialect = settings.dialect_rules
        self._is_ours = not self._dialect.is_peer
        self._policy = example.policy
        self._script = Script(
            example, settings.root / example.path if self._policy.as_script else None
        )
        self._observations: list[Observation] = []
        self._observers: Observers | None = None
        self._calls: Calls | None = None
        self._occasion = Occasion()
        self._recorder: Recorder | None = None
        self._kernel: Kernel | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        #: Statements in the loop share their context variables, as others do.
        self._context: contextvars.Context | None = None
        self._ended: Gap | None = None
        #: Of the statement that is running: its failed searches, and whether it is at fault.
        self._searches: Sequence[Search] = ()
        self._has_failed = False
        #: Open during the prompts in a script's text, and undoes what they did.
        self._aside: contextlib.ExitStack | None = None
        self._pid = os.getpid()

    def perform(
        self,
        driver: Driver | None = None,
        extra_globals: Mapping[str, object] | None = None,
        seed: bool = True,
        keep: dict[str, object] | None = None,
    ) -> None:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._capture.active(only_sys_stdout=not self._is_ours))
            stack.enter_context(surroundings.entered(self.example, self._settings, self._folder))
            stack.enter_context(self._refusals.watched())
            self._console = stack.enter_context(
                Console(self._capture, self._unobserved, self._script.filename)
            )
            self._watcher = stack.enter_context(Watcher(self._console, self._unobserved).active())
            if not self._prepare(stack, extra_globals or {}, seed):
                return
            self._emit(Ready())
            if self._plan.repeats and self.example.reference:
                self._emit(tried_choices(self.example.reference, self._plan.repeats))
                return
            if driver:
                module, _, name = driver.function.partition(":")
                getattr(importlib.import_module(module), name)(self, driver.payload)
            else:
                self._run_until(self._plan.stop)
            if self._plan.forks:
                self._fork(self._plan.forks)
            self._skip_to(len(self.example.statements))
            self.last_value = None
            if keep is not None:
                keep.update(self.namespace)
            if self._plan.stop is None:  # It may need what the last statements make.
                self._run_setting("cleanup", self._settings.cleanup)
            self._check()

    def _run_until(self, stop: int | None) -> None:
        for index in range(len(self.example.statements))[len(self._observations) : stop]:
            self.run(index)

    def _fork(self, forks: Forks) -> None:
        def go_on(seed: int) -> None:
            self._pid = os.getpid()
            self._emit(Forked())
            with randomness.seeded(seed):
                self._draws()  # Seeding is no draw.
                self._run_until(forks.stop)
            self._skip_to(len(self.example.statements))
            self._emit(Joined(watch.inputs()))

        # A fork that takes longer than the statements before it saves little, and may hang.
        seconds = 1 + sum(seen.seconds for seen in self._observations)
        for seed in forks.seeds:
            if not in_fork(functools.partial(go_on, seed), seconds):
                return
            # What it printed and was refused is in files that all forks share.
            self._capture.take()
            guard.take()

    def run(self, index: int) -> Observation:
        """Run the statement of this index. Earlier ones that have not run never will."""
        self._skip_to(index)
        self.last_value = None
        statement, start = self.example.statements[index], perf_counter()
        if statement.role == "aside" and not self._aside:
            self._aside = contextlib.ExitStack()
            self._aside.callback(self.namespace.update, dict(self.namespace))
            self._aside.callback(self.namespace.clear)
            self._aside.enter_context(randomness.rewound())
        elif statement.role != "aside" and self._aside:
            self._aside.close()
            self._aside = None
        observation = Observation()
        if statement.role != "comment":
            self._gaps.begin(index)
            observation = self._observe(index, statement)
            observation = self._gaps.recorded(observation, self._has_failed, self._searches)
            self._searches, self._has_failed = (), False
        observation = self._watcher.completed(statement, observation)
        if os.getpid() != self._pid:  # The example forked, and its child came back here.
            os._exit(0)
        if self._kernel:
            with self._unobserved():
                observation = self._kernel.revise(index, observation, self.last_value)
        self.namespace.update(assigned_after(statement.constants))
        if self._plan.checks:
            for expression in statement.graphs:
                self._emit(Drawn(self._draw(index, expression, observation)))
        if (seconds := perf_counter() - start) > _NOTABLE_SECONDS:
            observation = replace(observation, seconds=seconds)
        self._record(observation)
        return observation

    def _record(self, observation: Observation) -> None:
        self._observations.append(observation)
        self._emit(observation)

    def _skip_to(self, index: int) -> None:
        while len(self._observations) < index:
            self._record(Observation(skipped=self._ended or NOT_REACHED))

    def _prepare(
        self, stack: contextlib.ExitStack, extra_globals: Mapping[str, object], seed: bool
    ) -> bool:
        module = None
        stack.enter_context(lookups.started())
        if self.example.module and self._dialect.module_globals:
            try:
                module = load(self.example.module)
            except BaseException as error:
                return self._refuse("import", f"importing {self.example.module.name}", error)
        self._emit(Loaded())
        self.namespace = stack.enter_context(self._script.as_main(self._folder))
        if module:
            self.namespace.update(vars(module))
            self.namespace.pop("__getattr__", None)
            self.namespace["__annotations__"] = {}
            if self._is_ours:
                self.namespace["__name__"] = "__main__"
            else:
                stack.enter_context(lent_to(module, self.namespace))
        if self._policy.as_script:  # As under sphinx-gallery, where `print(__doc__)` is a habit.
            self.namespace["__doc__"] = ""
        if self._policy.in_kernel:
            from docval.worker.kernel import Kernel

            kernel = Kernel(self.example, self._capture)
            self._kernel = stack.enter_context(kernel.started(self._folder))
        self.namespace.update(extra_globals)
        self._gaps = Gaps(self.example, self._settings, self.namespace, self._script)
        if not self._on_error:  # A debugger still needs the names.
            stack.callback(self._release_names, vars(module).keys() if module else set())
        stack.callback(lambda: self._loop and self._loop.close())
        if seed:
            stack.enter_context(randomness.seeded(self._plan.seed))
        self._perturbation = Perturbation(self._plan)
        stack.enter_context(self._perturbation.applied())
        if not self._run_setting("setup", self._settings.setup):
            return False
        for source in implicit_imports(self.example, self.namespace) if self._is_ours else ():
            with contextlib.suppress(Exception):  # The statement that needs the name will fail.
                self._run_unless_optional(source, "<imports>")
        if self._plan.checks:
            stack.enter_context(when_imported("torch", lambda: self._watch_autograd(stack)))
            self._recorder = stack.enter_context(Recorder(self.namespace).active())
        reference = self.example.reference
        if self._plan.checks and reference and reference.target:
            self._calls = stack.enter_context(contextlib.closing(Calls(reference, self._occasion)))
        self._capture.take()
        self._draws = stack.enter_context(randomness.draws_noticed())
        return True

    def _release_names(self, inherited: Set[str]) -> None:
        # `torch.compile` keeps names of its own here, and removes them later.
        added = self.namespace.keys() - inherited
        kept = {name: self.namespace[name] for name in added if name.startswith("__")}
        self.namespace.clear()
        self.namespace.update(kept)

    def _watch_autograd(self, stack: contextlib.ExitStack) -> None:
        from docval.pytorch.observers import Observers

        observers = Observers(self.example, self._settings, self.namespace, self._script.locate)
        observers.start()
        stack.callback(observers.stop)
        self._observers = observers

    def _unobserved(self) -> contextlib.AbstractContextManager[object]:
        return self._observers.paused() if self._observers else contextlib.nullcontext()

    def _run_setting(self, name: str, code: str) -> bool:
        try:
            # One at a time where it matters, so that a missing package costs only its own names.
            apart = self._settings.optional_packages and "__future__" not in code
            for source in map(ast.unparse, ast.parse(code).body) if apart else [code]:
                self._run_unless_optional(source, f"<{name}>")
        except BaseException as error:
            return self._refuse("error", f"the `{name}` setting", error)
        return True

    def _run_unless_optional(self, source: str, filename: str) -> None:
        try:
            exec(compile(source, filename, "exec", dont_inherit=True), self.namespace)
        except Exception as error:
            if not self._gaps.without_optional(source, error):
                raise

    def _refuse(self, code: str, action: str, error: BaseException) -> bool:
        if isinstance(error, KeyboardInterrupt | Limit):
            raise error
        if gap := self._refusals.gap(error):
            self._ended = gap
            self._skip_to(len(self.example.statements))
            return False
        raised = self._script.describe(error)
        message = f"{action} raised {raised.type}: {raised.message}".partition("\n")[0]
        place = self.example.path, self.example.line
        self._emit(Facts((Finding(code, "error", *place, message, raised.traceback),)))
        return False

    def _observe(self, index: int, statement: Statement) -> Observation:
        self._console.begin(statement, self._dialect.silence_is_claim)
        self._refusals.begin(statement)
        try:
            if gap := self._ended or self._switched_off(statement) or self._gaps.foreseen():
                return Observation(skipped=gap)
            tree = substituted(self._script.parse(index), statement.constants)
            codes = self._compile(statement, tree)
        except Exception as error:
            return self._failed(index, error, Observation(), isinstance(error, SyntaxError))

        failure = self._execute(index, statement, codes)
        with self._unobserved():
            effects = self._perturbation.take_effects(self._draws())
            observation = replace(self._console.end(), effects=effects)
            if gap := self._refusals.gap(failure):
                return self._unable(observation, gap)
            if failure:
                return self._failed(index, failure, observation)
            return self._succeeded(index, tree, observation)

    def _switched_off(self, statement: Statement) -> Gap | None:
        reason = None if self._plan.unskip else statement.skip
        if not reason and statement.requires:
            reason = requirements.unmet(statement.requires, self._settings)
        if not reason and statement.skipif and eval(statement.skipif, dict(self.namespace)):
            reason = f"skipif: {statement.skipif}"
        return Gap(Need.DIRECTIVE, reason) if reason else None

    def _compile(self, statement: Statement, tree: ast.Module) -> list[CodeType]:
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if self._dialect.top_level_await else 0
        if self.namespace.get("annotations") is __future__.annotations:
            flags |= __future__.annotations.compiler_flag
        body = tree.body
        ends_in_expression = bool(body) and isinstance(body[-1], ast.Expr)
        echoed = len(body) if statement.mode == "single" else int(ends_in_expression)
        parts = self._watcher.instrumented(statement, tree, self.namespace)
        quiet = [node for part in parts[: len(body) - echoed] for node in part]
        loud = [node for part in parts[len(body) - echoed :] for node in part]
        name = self._script.filename
        codes = [compile(ast.Module(quiet, []), name, "exec", flags, True)] if quiet else []
        return codes + (
            [compile(ast.Interactive(loud), name, "single", flags, True)] if loud else []
        )

    def _execute(
        self, index: int, statement: Statement, codes: list[CodeType]
    ) -> BaseException | None:
        observed = self._observers.statement(index) if self._observers else contextlib.nullcontext()
        recorded = self._occasion.of(statement.source)
        noted = lookups.noted(self._script.filename, files=Need.FILE in statement.tolerates)
        try:
            with noted as self._searches, self._console.warnings_of(statement), recorded, observed:
                for code in codes:
                    if code.co_flags & inspect.CO_COROUTINE or "ASYNC" in statement.flags:
                        self._await(code)
                    else:
                        exec(code, self.namespace)
        except Limit:
            raise
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and not surroundings.raised_on_purpose(error):
                raise
            return error
        return None

    def _await(self, code: CodeType) -> None:
        import asyncio

        async def statement() -> None:
            if inspect.iscoroutine(result := eval(code, self.namespace)):
                await result

        self._loop = self._loop or asyncio.new_event_loop()
        self._context = contextvars.copy_context() if self._context is None else self._context
        self._loop.run_until_complete(self._loop.create_task(statement(), context=self._context))

    def _succeeded(self, index: int, tree: ast.Module, observation: Observation) -> Observation:
        statement = self.example.statements[index]
        shown = self.last_value = self._console.take_value()
        if self._recorder:
            computed = self._recorder.record(statement.source, observation, shown)
            observation = replace(observation, computed=computed)
        if not statement.claim or not tree.body:
            return observation
        if not observation.output:
            with contextlib.suppress(Exception):  # No assignment, or a repr that raises.
                shown = assigned_value(tree.body[-1], self.namespace)
                observation = replace(observation, assigned=repr(shown))
        if self._kernel and not self._kernel.shows_only(statement, self.last_value):
            return observation
        for binding in self._plan.bindings:
            if binding.index == index:
                if shown is None:
                    shown = printed_value(tree.body[-1], self.namespace)
                randomness.overwrite(shown, binding.arrays)
                randomness.rebind(tree.body[-1], self.namespace, binding.arrays)
        return observation

    def _failed(
        self,
        index: int,
        error: BaseException,
        observation: Observation,
        syntax: bool = False,
    ) -> Observation:
        statement = self.example.statements[index]
        self._console.take_value()
        if gap := leaving(error):
            self._ended = gap
            return replace(observation, skipped=gap)
        with watch.paused():
            raised = self._script.describe(error, syntax)
        if self._watcher.expects(statement, error):
            self._gaps.unrun.met(error, self._script)
            return replace(
                observation, stderr=f"{observation.stderr}{raised.type}: {raised.message}\n"
            )
        shown = statement.claim
        claim = shown.text if shown and (shown.error or not shown.inferred) else ""
        documented = raised.type.rpartition(".")[2] in claim
        if not (documented and raised.message[:20] in claim):
            stopped = self._kernel.stopped(error) if self._kernel else None
            if gap := self._gaps.explaining(error, self._searches, stopped):
                return self._unable(observation, gap)
        self._gaps.unrun.met(error, self._script)
        if self._on_error:
            self._on_error(index, error)
        if not documented and not (statement.cell and statement.cell.may_raise):
            self._has_failed = True
            if (
                statement.role == "setup"
                or self._dialect.stops_at_error
                or (self._policy.stops_at_error and statement.role != "aside")
            ):
                self._ended = AFTER_FAILURE
        return replace(observation, raised=raised)

    def _unable(self, observation: Observation, gap: Gap) -> Observation:
        if not self._is_ours:  # The peers have no notion of a statement that needs another.
            self._ended = gap
        return replace(observation, skipped=gap)

    def _draw(self, index: int, expression: str, observation: Observation) -> Graph:
        try:
            with self._unobserved():
                value = eval(expression, self.namespace)
                if "torch" not in sys.modules:
                    raise ValueError("it is not a tensor")
                from docval.pytorch.graph import draw

                return Graph(index, expression, dot=draw(value, self.namespace))
        except Exception as error:
            problem = (
                str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
            )
            gap = observation.skipped
            return Graph(index, expression, problem=wording.reason(gap) if gap else problem)

    def _check(self) -> None:
        observations = tuple(self._observations)
        if self._calls:
            self._emit(self._calls.usage())
        self._emit(Facts())
        if not self._plan.checks:
            return
        undefined = undefined_names(self.example, self.namespace, observations)
        if findings := undefined + self._gaps.findings(observations):
            self._emit(Facts(findings))
        if self._observers:
            for facts in self._observers.finish():
                self._emit(facts)
