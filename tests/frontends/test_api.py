"""`docval.check`, `docval.collect` and `docval.fix`."""

import json

import pytest

import docval

pytestmark = pytest.mark.process


@pytest.fixture(autouse=True)
def pages(project, monkeypatch):
    project.write("right.rst", ">>> 1 + 1\n2\n")
    project.write("stale.rst", "Text\n\n>>> 1 + 2\n4\n>>> 1 / 0\n")
    monkeypatch.chdir(project.root)


def test_check_gives_the_verdicts_and_findings_of_the_json_report(project, capsys):
    report = docval.check(json="report.json")
    assert {e.id: e.status for e in report.examples} == {
        "right.rst": "passed",
        "stale.rst": "failed",
    }
    stored = json.loads((project.root / "report.json").read_text())["examples"][1]["findings"]
    fields = ("code", "severity", "path", "line", "message")
    found = [[getattr(f, name) for name in fields] for f in report.examples[1].findings]
    assert found == [[finding[name] for name in fields] for finding in stored]
    assert found[0] == ["output", "error", "stale.rst", 3, "documented 4, got 3"]
    assert capsys.readouterr().out == ""


def test_collect_runs_nothing_and_takes_a_lone_path_or_module(project):
    project.configure('writable = ["."]')
    project.write("acts.rst", f">>> open({str(project.root / 'ran')!r}, 'w')\n")
    project.write("lib.py", '""">>> 1\n1\n"""\n')
    assert [example.id for example in docval.collect("acts.rst")] == ["acts.rst"]
    assert [example.id for example in docval.collect(modules="lib")] == ["lib"]
    assert not (project.root / "ran").exists()


def test_fix_stays_a_function_and_says_what_it_left(project):
    fixes = docval.fix([project.root / "stale.rst"])
    assert fixes.mended == [("stale.rst", 3)]
    assert [place[:2] for place in fixes.left_alone] == [("stale.rst", 5)]
    assert "1 + 2\n3\n" in (project.root / "stale.rst").read_text()
    assert docval.fix(["right.rst"]).mended == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"timeot": 5}, "`timeot`: unknown setting. Did you mean 'timeout'"),
        ({"scope": "some"}, "`scope` is 'some': expected one of prompts, all"),
        ({"paths": ["absent.md"]}, "absent.md: no such file"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(docval.UsageError, match=message):
        docval.check(**arguments)
