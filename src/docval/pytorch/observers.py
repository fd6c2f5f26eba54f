"""Watches one example's use of autograd, without changing what the example does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from docval.core.config import Settings
from docval.core.model import Example, Finding, GradientCheck, Observation, Severity, Statement
from docval.pytorch import private, state
from docval.pytorch.checks import host_sync
from docval.pytorch.checks.gradient import replay
from docval.pytorch.checks.gradient.functions import Functions, Subject
from docval.pytorch.checks.gradient.replay import Judgement
from docval.pytorch.checks.saved_tensors import SavedTensors
from docval.pytorch.checks.use_after_free import FreedTensors
from docval.pytorch.watch import Locate, Watch, mildest_level

_SURROGATE = "SURROGATE_GRAD"
#: `torch.compile` switches it off for good, which is no fault of an example.
_SET_BY_TORCH = ("validation of distributions",)
_SAYINGS = {
    "wrong": "{name}: {reason}",
    "surrogate": "{name} is taken to have a surrogate gradient: {reason}",
    "unchecked": "{name} was not checked: {reason}",
}


class Observers:
    def __init__(
        self, example: Example, settings: Settings, namespace: dict[str, Any], locate: Locate
    ) -> None:
        self._watch = Watch(example, settings, locate)
        self._namespace = namespace
        self._functions = Functions(self._watch, namespace)
        self._saved = SavedTensors(self._watch)
        self._freed: FreedTensors | None = None
        self._syncs: host_sync.HostSyncs | None = None
        self._first_state: dict[str, object] = {}
        self._state: dict[str, object] = {}
        #: For each setting, the statement that last changed it.
        self._changers: dict[str, Statement] = {}
        self._awaiting: list[Subject] = []

    def start(self) -> None:
        watch = self._watch
        if not watch.example.statements:
            return
        if watch.wants("global-state"):
            self._first_state = self._state = state.snapshot()
        wanted = watch.wants("gradient") or watch.wants("ctx-tensor")
        if wanted and self._available("gradient", "apply", "Function", "register_autograd"):
            self._functions.start()
        if watch.wants("saved-tensor"):
            self._saved.start()
        wanted = watch.mentions(private.RAW_PREFIX) and watch.wants("use-after-free")
        if wanted and self._available("use-after-free", "raw"):
            self._freed = FreedTensors(watch, self._namespace)
            self._freed.start()
        wanted = any(host_sync.FLAG in statement.flags for statement in watch.example.statements)
        if wanted and watch.wants("host-sync") and self._available("host-sync", "dispatch"):
            self._syncs = host_sync.HostSyncs(watch)
        # torch may have been imported in mid-statement.
        watch.active = True

    def _available(self, code: str, feature: str, *signs: str) -> bool:
        """If not, say so; with `signs`, only to an example whose source has one of them."""
        if not private.has(feature) and (not signs or any(map(self._watch.mentions, signs))):
            message = f"the {code} check is unavailable with torch {torch.__version__}"
            self._watch.report(code, "note", self._watch.example.statements[0], message)
        return private.has(feature)

    def stop(self) -> None:
        self._watch.active = False
        self._watch.unpatch()

    @contextlib.contextmanager
    def statement(self, index: int) -> Iterator[None]:
        watch = self._watch
        watch.index = index
        try:
            with self._syncs.during(watch.statement) if self._syncs else contextlib.nullcontext():
                yield
        finally:
            if self._freed:
                with watch.aside():
                    self._freed.after_statement()
            if self._state:
                before, self._state = self._state, state.snapshot()
                if before != self._state:
                    changed = (name for name in before if before[name] != self._state[name])
                    self._changers.update(dict.fromkeys(changed, watch.statement))

    def paused(self) -> contextlib.AbstractContextManager[None]:
        return self._watch.paused()

    def observed(
        self, observations: Sequence[Observation]
    ) -> tuple[tuple[Finding, ...], tuple[GradientCheck, ...]]:
        """What is known without running any of the example's code again."""
        self._watch.active = False
        self._report_state()
        checks = []
        for subject in self._distinct_subjects():
            judgement = self._without_replay(subject)
            if judgement:
                self._watch.findings += self._findings(subject, judgement)
            else:
                self._awaiting.append(subject)
            checks.append(
                _check(subject, judgement or Judgement("unchecked", "its replay did not end"))
            )
        return self._take_findings(), tuple(checks)

    def replay(self) -> Iterator[tuple[GradientCheck, tuple[Finding, ...]]]:
        recorded = any(subject.recorded_in_pass is not None for subject in self._awaiting)
        last_pass = _next_backward_pass() - 1 if recorded else -1
        while self._awaiting:
            subject = self._awaiting.pop(0)
            # A backward pass was recorded, and another one followed.
            twice = subject.recorded_in_pass is not None and (
                subject.recorded_in_pass < last_pass or not private.has("passes")
            )
            twice = twice or any(call.order > 1 for call in subject.calls)
            try:
                judgement = replay.judge(subject, twice)
            except Exception as error:
                judgement = Judgement("unchecked", f"the check raised {type(error).__name__}")
            subject.calls.clear()
            yield _check(subject, judgement), self._findings(subject, judgement)

    def unused_hooks(self) -> tuple[Finding, ...]:
        """Runs the unpack hooks that the example never made torch call."""
        self._saved.try_unused()
        return self._take_findings()

    def _take_findings(self) -> tuple[Finding, ...]:
        findings, self._watch.findings = self._watch.findings, []
        return tuple(findings)

    def _distinct_subjects(self) -> list[Subject]:
        """A class statement inside a function runs many times, and is one Function to a reader."""
        merged: dict[tuple[str, tuple[str, int]], Subject] = {}
        for subject in self._functions.subjects() if self._watch.wants("gradient") else ():
            first = merged.setdefault((subject.name, subject.place), subject)
            if first is not subject:
                first.absorb(subject)
        return [s for s in merged.values() if mildest_level("gradient", s.statements) != "off"]

    def _without_replay(self, subject: Subject) -> Judgement | None:
        if _is_marked(subject):
            return Judgement("surrogate", f"it is marked {_SURROGATE}")
        if not subject.has_backward and not subject.defines("jvp"):
            return Judgement("unchecked", "it has no backward")
        if subject.calls:
            return None
        never = "it is never applied" + (" to an input that requires grad" if subject.op else "")
        never += " outside compiled code" if self._watch.mentions("compile") else ""
        return Judgement("unchecked", subject.obstacle or never)

    def _findings(self, subject: Subject, judgement: Judgement) -> tuple[Finding, ...]:
        if judgement.verdict == "right" or _is_marked(subject):
            return ()
        fails = judgement.verdict == "wrong"
        demoted = mildest_level("gradient", subject.statements) == "note"
        severity: Severity = "error" if fails and not demoted else "note"
        message = _SAYINGS[judgement.verdict].format(name=subject.name, reason=judgement.reason)
        defining = self._watch.statement_at(subject.place)
        source = defining.source if defining and fails else ""
        place, detail = subject.place, judgement.detail
        return (Finding("gradient", severity, *place, message, detail, source, judgement.hint),)

    def _report_state(self) -> None:
        for name, statement in self._changers.items():
            before, after = self._first_state[name], self._state[name]
            # `set_default_device` works through such a mode.
            implied = name == "torch function modes" and self._watch.mentions("set_default_device")
            if before != after and not implied and name not in _SET_BY_TORCH:
                if isinstance(before, dict) and isinstance(after, dict):
                    changed = [key for key in after if after[key] != before.get(key)]
                    before, after = ({k: side.get(k) for k in changed} for side in (before, after))
                message = f"global state is left changed: {name}, from {before} to {after}"
                hint = "Put it back, or use a context manager: the reader's session keeps it."
                self._watch.report("global-state", "note", statement, message, hint=hint)


def _is_marked(subject: Subject) -> bool:
    return any(_SURROGATE in statement.flags for statement in subject.statements)


def _check(subject: Subject, judgement: Judgement) -> GradientCheck:
    return GradientCheck(subject.name, *subject.place, judgement.verdict, judgement.reason)


def _next_backward_pass() -> int:
    """Passes are numbered, but the number can be read only inside one."""
    seen = [-1]
    with contextlib.suppress(Exception), torch.inference_mode(False), private.hidden():
        leaf = torch.zeros((), device="cpu", requires_grad=True)
        leaf.register_hook(lambda _: seen.append(private.backward_pass()))  # type: ignore[no-untyped-call]
        torch.autograd.backward(leaf)
    return seen[-1]
