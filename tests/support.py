"""A project in a temporary folder, driven as a user would drive it."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

from docval.core import config
from docval.session import Session


@dataclass
class Run:
    status: int
    output: str
    report: dict | None = None

    @property
    def examples(self):
        assert self.report is not None, self.output
        return {example["id"]: example for example in self.report["examples"]}

    @property
    def statuses(self):
        return {name: example["status"] for name, example in self.examples.items()}

    def findings(self, severity="error"):
        found = (finding for example in self.examples.values() for finding in example["findings"])
        return [finding for finding in found if finding["severity"] == severity]

    @property
    def errors(self):
        return [(finding["code"], finding["path"], finding["line"]) for finding in self.findings()]


class Project:
    def __init__(self, root: Path):
        self.root = root
        self.configure("")

    def write(self, name, text):
        """Write dedented text. A leading newline is dropped, so line 1 is the first one shown."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).removeprefix("\n"), encoding="utf-8")
        return path

    def configure(self, text):
        self.write("pyproject.toml", "[tool.docval]\n" + textwrap.dedent(text))

    def python(self, *arguments, env=None):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.root,
            env={**os.environ, "COLUMNS": "200", **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        return Run(done.returncode, done.stdout)

    def docval(self, *arguments, env=None):
        return self.python("-P", "-m", "docval", *arguments, env=env)

    def check(self, *arguments, env=None):
        file = self.root.parent / f"{self.root.name}-report.json"
        file.unlink(missing_ok=True)
        run = self.docval("check", *arguments, "--json", file, env=env)
        run.report = json.loads(file.read_text()) if file.exists() else None
        return run


def check_here(project, **settings):
    """Check from this process, which is quicker than the command. Gives the results by id."""
    with Session(replace(config.load(project.root), **settings)) as session:
        report = session.check(session.collect([project.root], []))
    return {result.id: result for result in report.examples}


def kept_part(now, then):
    """`now` without the keys that `then` lacks, since a format may gain fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: kept_part(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(kept_part, now, then))
    return now
