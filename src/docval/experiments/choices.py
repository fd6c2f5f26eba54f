"""Repeats recorded calls with each option that a docstring offers."""

from __future__ import annotations

from docval.core.config import Settings
from docval.core.model import Plan, Runner
from docval.core.sections import Rejection, Usage
from docval.experiments.runs import first_seed


def rejections(usage: Usage, settings: Settings, run: Runner) -> tuple[Rejection, ...]:
    if not usage.repeats:
        return ()
    plan = Plan(first_seed(settings), checks=False, sealed=True, repeats=usage.repeats)
    return run(plan).usage.rejections
