"""Asks pytest about failed examples that a `conftest.py` may prepare.

Without its fixtures a right output can look stale, and a stale one may never be reached.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from docval.compare.tokens import without_accidents
from docval.core.config import Settings
from docval.core.model import Example, Outcome, Result
from docval.gaps import wording
from docval.sources.rewrite.mend import Refusal

_ERROR = re.compile(r"^(?:E |ERROR: (?!usage)|.*pytest.*: error: )(.+)", re.MULTILINE)
_ADVICE = "move what examples need from conftest.py into the `setup` and `seed` settings"


class SecondOpinion:
    def __init__(self, settings: Settings, flags: Mapping[str, object]) -> None:
        """`flags` has the settings that the command line overrides."""
        self._settings = settings
        self._flags = {key: value for key, value in flags.items() if value is not None}

    def revise(
        self, examples: Sequence[Example], results: Sequence[Result]
    ) -> tuple[list[Result], list[Refusal]]:
        """pytest's result where it has one, less the new outputs that are in doubt."""
        doubted = {
            example.id: example
            for example, result in zip(examples, results, strict=True)
            if self._is_in_doubt(example, result)
        }
        answers, trouble = self._ask(list(doubted.values())) if doubted else ({}, "")
        refusals: list[Refusal] = []
        revised = [
            _reconcile(result, answers.get(result.id, []), trouble, refusals)
            if result.id in doubted
            else result
            for result in results
        ]
        return revised, refusals

    def _is_in_doubt(self, example: Example, result: Result) -> bool:
        if result.status != "failed" or example.policy.fresh_worker or not example.statements:
            return False
        root = self._settings.root
        folders = [folder for folder in self._file(example).parents if folder.is_relative_to(root)]
        has_conftest = any((folder / "conftest.py").is_file() for folder in folders)
        return has_conftest and not result.interrupted

    def _file(self, example: Example) -> Path:
        """The file under which pytest collects it."""
        if example.module and not example.located:
            return Path(example.module.file)
        return self._settings.root / example.path

    def _ask(self, examples: Sequence[Example]) -> tuple[dict[str, list[Result]], str]:
        """The results by id, one for each set of parameters, and why others may be missing."""
        settings = self._settings
        files = {self._file(example) for example in examples}
        files |= {Path(example.module.file) for example in examples if example.module}
        with tempfile.TemporaryDirectory(prefix="docval-") as name:
            folder = Path(name)
            places = [[example.path, example.line] for example in examples]
            question = {"places": places, "scratch": not settings.runs_in_root}
            (folder / "question.json").write_text(json.dumps(question))
            (folder / "answers").touch()
            overrides = {**self._flags, "json": folder / "report", "junit": folder / "junit"}
            command = [
                *(
                    sys.executable,
                    "-P",
                    "-m",
                    "pytest",
                    "-pdocval",
                    "-pdocval.frontends.pytest.fix_plugin",
                ),
                *("--docval", "--docval-mode=in-process", "--continue-on-collection-errors"),
                *("--maxfail=0", "--color=no", "--tb=short", f"-ocache_dir={folder / 'cache'}"),
                *(f"--docval-set={key}={_toml(value)}" for key, value in overrides.items()),
                *sorted(map(str, files)),
            ]
            done = subprocess.run(
                command,
                cwd=settings.root,
                env={**os.environ, "DOCVAL_FIX_FOLDER": name, "DOCVAL_ANNOTATE": "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
            lines = (folder / "answers").read_text().split("\n")[:-1]
        # By place, since pytest may know fewer public names than a run over the whole package.
        ids = defaultdict(list)
        for example in examples:
            ids[example.path, example.line].append(example.id)
        answers = defaultdict(list)
        for result in (msgspec.convert(json.loads(line)[0], Result) for line in lines):
            sharing = ids[result.path, result.line]
            for key in [result.id] if result.id in sharing or len(sharing) > 1 else sharing:
                answers[key].append(result)
        return answers, _trouble(done)


def _toml(value: object) -> str:
    return json.dumps(str(value), ensure_ascii=False)


def _trouble(done: subprocess.CompletedProcess[str]) -> str:
    error = _ERROR.search(done.stdout + done.stderr)
    return error[1].strip() if error else f"it gave no result, and exit status {done.returncode}"


def _reconcile(
    alone: Result, answers: Sequence[Result], trouble: str, refusals: list[Refusal]
) -> Result:
    def hold_back(outcome: Outcome, reason: str) -> Outcome:
        if outcome.replacement is not None:
            refusals.append(Refusal(outcome.path, outcome.line, reason))
        return replace(outcome, replacement=None)

    ran = [a for a in answers if a.status != "skipped" and len(a.outcomes) == len(alone.outcomes)]
    if not ran:
        skipped = next((a.reason for a in answers if a.reason == wording.SKIPPED_BY_PYTEST), None)
        reason = f"conftest.py may change it, and pytest did not run it: {skipped or trouble}"
        return replace(alone, outcomes=tuple(hold_back(o, reason) for o in alone.outcomes))
    chosen = next((answer for answer in ran if answer.status == "failed"), ran[0])
    theirs = {finding.fingerprint for finding in chosen.errors}
    # From here on, the example cannot run without its fixtures, so only pytest has a say.
    broken = {f.line for f in alone.errors if f.code == "error" and f.fingerprint not in theirs}
    needs_fixtures = False
    outcomes = []
    for index, (ours, outcome) in enumerate(zip(alone.outcomes, chosen.outcomes, strict=True)):
        needs_fixtures |= ours.line in broken and ours.replacement is None
        if len({_new_text(answer.outcomes[index]) for answer in ran}) > 1:
            outcome = hold_back(outcome, "its output depends on the parameter of a fixture")
        elif not needs_fixtures and _new_text(ours) != _new_text(outcome):
            outcome = hold_back(outcome, f"its output is another under pytest; {_ADVICE}")
        outcomes.append(outcome)
    return replace(chosen, id=alone.id, known=alone.known, outcomes=tuple(outcomes))


def _new_text(outcome: Outcome) -> str | None:
    return None if outcome.replacement is None else without_accidents(outcome.replacement)
