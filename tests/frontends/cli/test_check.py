import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import kept_part

from docval.core import config
from docval.core.model import UsageError
from docval.report import json_file

DATA = Path(__file__).parent / "data"


def test_a_failure_shows_place_statement_diff_and_summary(project):
    project.write("guide.md", "# Guide\n\n```pycon\n>>> sorted('ba')\n['b', 'a']\n```\n")
    run = project.check()
    assert run.status == 1
    assert run.output.startswith("guide.md:4: error: ")
    assert "    >>> sorted('ba')\n" in run.output
    assert re.search(r"^    - ?\['b', 'a'\]\n(.*\n)?    \+ ?\['a', 'b'\]$", run.output, re.M)
    assert "Claims: 1 documented, 1 checked by value, 0 by structure, 0 not checked" in run.output
    assert "1 example: 1 failed" in run.output


def test_no_example_exits_5(project):
    project.write("empty.rst", "Words.\n")
    run = project.check()
    assert (run.status, run.output) == (5, "No example found.\n")


@pytest.mark.parametrize(
    ("setting", "arguments", "words"),
    [
        (
            "\ntimout = 5",
            [],
            "pyproject.toml:3: 'timout' in [tool.docval]: unknown setting. Did you mean 'timeout'?",
        ),
        ("timeout = 'soon'", [], "expected a positive number of seconds"),
        ("timeout = ", [], "pyproject.toml:2: not valid TOML"),
        ("timeout =\u00a05", [], "the line holds a NO-BREAK SPACE"),
        ("checks = {gradeint = 'off'}", [], "Did you mean 'gradient'?"),
        ("hints = [{pattern = '(', hint = 'x'}]", [], "no regular expression"),
        ("paths = ['absent']", [], "does not exist"),
        ("", ["--dialect", "xdoc"], "Did you mean 'xdoctest'?"),
        ("", ["--memory", "much"], "--memory is 'much'"),
        ("", ["--shard", "3/2"], "I from 1 to N"),
        ("", ["--setup", "import ("], "expected Python code"),
        ("", ["--only", "a.rts"], "Did you mean 'a.rst'?"),
        ("", ["-m", "no_such_package"], "no_such_package"),
        ("", ["absent.rst"], "does not exist"),
        ("", ["--junit", "a.rst/report.xml"], "cannot be written"),
    ],
)
def test_wrong_usage_exits_2_with_the_cause(project, setting, arguments, words):
    project.configure(setting)
    project.write("a.rst", ">>> 1\n1\n")
    run = project.docval("check", *arguments)
    assert run.status == 2
    assert words in run.output
    assert "Traceback" not in run.output


def test_one_example_is_selected_by_id(project):
    project.write("lib.py", 'def f():\n    ">>> 1"\n\ndef g():\n    ">>> 1 / 0"\n')
    assert project.check("--only", "lib.f").statuses == {"lib.f": "passed"}


def test_flags_override_settings_from_any_folder(project):
    project.configure('setup = "x = 1"\npaths = ["docs"]')
    project.write("docs/a.rst", ">>> x\n1\n")
    project.write("other.rst", ">>> 1 / 0\n")
    assert project.check().statuses == {"docs/a.rst": "passed"}
    assert project.check("--setup", "x = 2").status == 1
    assert config.load(project.root / "docs").root == project.root


def test_fail_under_guards_coverage(project):
    project.write("a.rst", ">>> 1\n1\n>>> 2  # doctest: +SKIP\n2\n")
    assert project.check("--fail-under", "50").status == 0
    run = project.check("--fail-under", "51")
    assert run.status == 1
    assert "Too few claims were checked: 50%" in run.output


def test_failures_with_one_cause_are_one_group(project):
    for name in "abcd":
        project.write(f"{name}.rst", ">>> math.pi\n")
    output = project.check().output
    assert "4 failures have one cause" in output
    assert output.count("hint:") == 1
    assert all(f"{name}.rst:1" in output for name in "abcd")


def test_output_stays_text_in_the_terminal_and_in_junit(project):
    project.write("a.rst", '>>> print("\\x1b]0;title\\x07</failure>\\x00 [red]")\nplain\n')
    project.write("b.rst", ">>> 1  # doctest: +SKIP\n")
    project.write("c.rst", ">>> 1\n1\n")
    run = project.docval("check", "--junit", "out/junit.xml")
    assert not {"\x1b", "\x07", "\x00"} & set(run.output)
    suite = ElementTree.parse(project.root / "out/junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "</failure>\\x00 [red]" in suite.find("testcase/failure").text


def test_a_terminal_gets_a_progress_bar(project):
    project.write("a.rst", ">>> 1\n1\n")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "docval", "check"]
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(command, cwd=project.root, env=environment, stderr=theirs, check=True)
    assert "1/1" in os.read(ours, 1_000_000).decode()
    os.close(ours)
    os.close(theirs)


def test_a_stored_report_of_format_1_opens_whole():
    stored = (DATA / "report-format-1.json").read_text()
    report = json_file.loads(stored, "stored")
    assert {result.status for result in report.examples} == {"failed", "partial", "passed"}
    then = json.loads(stored)
    assert kept_part(json.loads(json_file.dumps(report)), then) == then


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"format": 1,\n"examples": [}', "r.json:2: not valid JSON"),
        ('{"format": 2, "examples": []}', "needs a newer docval"),
        ("[]", "no `format`"),
        ('{"format": 1, "examples": [{"id": "a"}]}', "field `path` - at `$.examples[0]`"),
        ('{"format": 1, "examples": [], "seconds": NaN}', "the number NaN"),
        (
            '{"format": 1, "examples": [{"id": "a", "path": "a", "line": "1"}]}',
            "Expected `int`, got `str` - at `$.examples[0].line`",
        ),
        ("[" * 100_000, "not a docval report"),
    ],
    ids=range(7),
)
def test_a_damaged_report_is_refused_with_the_cause(text, words):
    with pytest.raises(UsageError, match=re.escape(words)):
        json_file.loads(text, "r.json")
