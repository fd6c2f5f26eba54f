"""Judges made-up observations, so that no process is needed."""

from pathlib import Path

from docval.core.config import Settings
from docval.core.dialects import DIALECTS
from docval.core.model import Claim, Example, Observation, Raised, Statement, Trace
from docval.experiments.verify import verify
from docval.sources.code.outputs import typed

SETTINGS = Settings(Path("/project"))


def statement(source="f()", want=None, *flags, line=1, dialect="docval", **fields):
    claim = None if want is None else typed(Claim(want, line + 1, line + 1), DIALECTS[dialect])
    flags = DIALECTS[dialect].flags | frozenset(flags)
    return Statement(source, "page.rst", line, claim, flags, **fields)


def example(*statements, kind="page", **fields):
    return Example("page.rst", kind, "page.rst", 1, statements, **fields)


def echoed(text, **fields):
    return Observation(output=text + "\n", echo=text, **fields)


def printed(text, **fields):
    return Observation(output=text + "\n", printed=text + "\n", **fields)


def raised(type, message="", **fields):
    return Observation(raised=Raised(type, message), **fields)


class Script:
    """A runner whose observations are a function of the plan. It records the plans."""

    def __init__(self, observe, **trace):
        self.observe, self.trace, self.plans = observe, trace, []

    def __call__(self, plan):
        self.plans.append(plan)
        return Trace(tuple(self.observe(plan)), fresh=plan.fresh, **self.trace)


def judge(statements, observations, settings=SETTINGS, **trace):
    return verify(example(*statements), settings, Script(lambda plan: observations, **trace))


def found(result, severity="error"):
    return [finding.code for finding in result.findings if finding.severity == severity]
