"""The plugin that `fixtures.py` loads into pytest, to pick examples and hand results back."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Generator
from pathlib import Path

import pytest

from docval.frontends.pytest.nodes import ExampleItem


class Exchange:
    def __init__(self, folder: Path) -> None:
        question = json.loads((folder / "question.json").read_text())
        self._folder = folder
        self._places = {(path, line) for path, line in question["places"]}
        self._scratch = question["scratch"]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [
            item
            for item in items
            if isinstance(item, ExampleItem)
            and (item.example.path, item.example.line) in self._places
        ]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        """As under `docval check`, what an example saves does not land in the project."""
        with contextlib.chdir(tempfile.mkdtemp(dir=self._folder) if self._scratch else "."):
            return (yield)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if attached := vars(report).get("docval"):
            with (self._folder / "answers").open("a") as answers:
                answers.write(f"{attached}\n")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    vars(config.option).update(numprocesses=0, dist="no", usepdb=False)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Exchange(Path(os.environ["DOCVAL_FIX_FOLDER"])))
