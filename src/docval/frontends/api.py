"""The work behind `docval.check`, `docval.collect` and `docval.fix`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from docval.core import config
from docval.core.config import Settings
from docval.core.model import Example, Report
from docval.fix.fixtures import SecondOpinion
from docval.fix.repair import repair
from docval.frontends.selection import gather
from docval.session import Session, write_report_files

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Fixes:
    """What `docval.fix` did."""

    #: The path and line of each statement whose claim was rewritten.
    mended: list[tuple[str, int]]
    #: The path, line and reason of each failure that remains.
    left_alone: list[tuple[str, int, str]]


class Request:
    """The arguments of one call, checked."""

    def __init__(self, paths: Paths, modules: Iterable[str], values: Mapping[str, object]) -> None:
        several = [paths] if isinstance(paths, str | os.PathLike) else paths
        self._paths = [Path(path) for path in several]
        self._modules = [modules] if isinstance(modules, str) else list(modules)
        self._values = values
        self._settings: Settings = config.override(
            config.load(Path.cwd()), values, lambda key: f"the argument `{key}`"
        )

    def _gather(self, session: Session) -> list[Example]:
        return gather(session, self._paths, self._modules)

    def collect(self) -> list[Example]:
        with Session(self._settings, warnings.warn) as session:
            return self._gather(session)

    def check(self) -> Report:
        with Session(self._settings, warnings.warn) as session:
            report = session.check(self._gather(session))
        write_report_files(report, self._settings)
        return report

    def fix(self) -> Fixes:
        settings = self._settings
        under_pytest = SecondOpinion(settings, self._values)
        done = repair(settings, self._paths, self._gather, Session.check, under_pytest, write=True)
        return Fixes(
            [(statement.path, statement.line_in_file) for statement in done.mended],
            [(each.path, each.line, each.reason) for each in done.left_alone(settings.strict)],
        )
