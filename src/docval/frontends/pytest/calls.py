"""`--docval-calls`: holds the docstrings against the calls that ordinary tests make."""

from __future__ import annotations

import contextlib
import pickle
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace

import pytest

from docval.core.model import BY_TESTS, Example, GradientCheck, Result, Statement, UsageError
from docval.core.overrides import settings_of
from docval.core.sections import Usage
from docval.frontends.pytest.nodes import ExampleItem
from docval.frontends.pytest.sources import Sources
from docval.frontends.pytest.watcher import Heard, Watcher
from docval.gaps import wording
from docval.judge.sections import judge_tests
from docval.session import Session
from docval.worker.repeats import Step


class Hearing:
    """Each process that runs tests watches them. The one that reports judges what they heard."""

    def __init__(self, engine: Session, sources: Callable[[], Sources]) -> None:
        self._engine = engine
        self._sources = sources
        self._watcher: Watcher | None = None
        self._heard: list[Heard] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        is_controller = session.config.pluginmanager.has_plugin("dsession")
        if not (is_controller or session.config.option.collectonly):
            # The server then imports the project while pytest does.
            # An error shows at the first test.
            with contextlib.suppress(UsageError):
                self._engine.warm_for(self._sources().project_modules)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if isinstance(item, ExampleItem):
            return (yield)
        if not self._watcher:
            try:
                examples = self._sources().of_project()
            except UsageError as error:
                pytest.exit(f"docval: {error}", pytest.ExitCode.USAGE_ERROR)
            self._watcher = Watcher(examples, self._engine.objects, self._engine.settings)
        with self._watcher.during(item.nodeid):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if self._watcher:
                self._heard.append(self._watcher.finish())
            if (output := getattr(session.config, "workeroutput", None)) is not None:
                output["docval_calls"] = [pickle.dumps(heard) for heard in self._heard]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        self._heard += map(pickle.loads, getattr(node, "workeroutput", {}).get("docval_calls", ()))

    def conclude(self, results: Sequence[Result], session: pytest.Session) -> list[Result]:
        """Add the results that the calls give, and fail the run for them."""
        if session.exitstatus == pytest.ExitCode.INTERRUPTED:
            return list(results)
        self._engine.objects += (it for heard in self._heard for it in heard.objects)
        results = _with_calls(results, self._heard, self._engine)
        if any(it.basis == "tests" and it.fails_run() for it in results) and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        return results


def _with_calls(
    results: Sequence[Result], heard: Sequence[Heard], session: Session
) -> list[Result]:
    """The results of the examples, and one for each object that the tests' calls checked."""
    by_id = {result.id: result for result in results}
    usages: dict[str, tuple[Example, Usage]] = {}
    applications: dict[str, dict[str, Step]] = defaultdict(dict)
    for part in heard:
        for example, usage in part.usages:
            known = usages.get(example.id, (example, Usage()))[1]
            fuller = max(known, usage, key=lambda it: sum(map(len, it.repeats)))
            usages[example.id] = example, replace(fuller, calls=known.calls + usage.calls)
        for target, copies in part.applications.items():
            applications[target] |= copies
    added = [_gradient(target, copies, session) for target, copies in applications.items()]
    for name, (example, usage) in usages.items():
        usage = replace(usage, rejections=session.rejections(example, usage))
        findings, sections = judge_tests(example, usage, settings_of(example, session.settings))
        if own := by_id.get(name):
            # Each fault and each section is reported once.
            said = {finding.line for finding in own.findings if finding.code == "section"}
            findings = tuple(finding for finding in findings if finding.line not in said)
            kinds = {section.kind for section in sections}
            kept = tuple(it for it in own.sections if it.kind not in kinds)
            by_id[name] = replace(own, sections=kept)
        if findings or sections:
            failed = any(finding.severity == "error" for finding in findings)
            result = Result(
                name + BY_TESTS,
                example.path,
                example.line,
                "failed" if failed else "passed",
                names=example.names,
                findings=findings,
                sections=sections,
                basis="tests",
            )
            added.append(session.known.apply(result))
    return [*by_id.values(), *added]


def _gradient(target: str, copies: Mapping[str, Step], session: Session) -> Result:
    """An example that applies the Function to the copies gets the gradient check like any other."""
    module, _, name = target.partition(":")
    lines = ["from docval.worker.repeats import apply_again"]
    lines += (f"apply_again({target!r}, {step.hex()!r})" for step in copies.values())
    # As plain code it is confined in every dialect.
    statements = tuple(Statement(line, module, n, plain=True) for n, line in enumerate(lines, 1))
    example = Example(f"{module}.{name}{BY_TESTS}", "page", module, 1, statements)
    result = session.verify(example) if copies else Result(example.id, module, 1, "skipped")
    reason = wording.NOT_REPEATABLE
    gradients = result.gradients or (
        GradientCheck(f"{module}.{name}", module, 1, "unchecked", reason),
    )
    tests = ", ".join(copies)
    findings = tuple(
        replace(finding, source="", detail=f"{finding.detail}\napplied by {tests}".lstrip())
        for finding in result.findings
        if finding.code in ("gradient", "ctx-tensor")
    )
    failed = any(finding.severity == "error" for finding in findings)
    is_unchecked = all(check.verdict == "unchecked" for check in gradients)
    judged = Result(
        example.id,
        gradients[0].path,
        gradients[0].line,
        "failed" if failed else "skipped" if is_unchecked else "passed",
        reason=gradients[0].reason if is_unchecked else None,
        findings=findings,
        gradients=gradients,
        basis="tests",
    )
    return session.known.apply(judged)
