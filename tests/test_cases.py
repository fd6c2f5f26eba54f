"""Each folder of inputs gets the verdicts in its `cases.tsv`."""

import csv
import functools
import shutil
from pathlib import Path

import pytest
from support import Project

HERE = Path(__file__).parent
MODES = {"shared": "", "isolate": "isolate = true", "spawn": 'start-method = "spawn"'}
MORE = [f"more-cases/{table.parent.name}" for table in sorted(HERE.glob("more-cases/*/cases.tsv"))]

pytestmark = pytest.mark.process


def read_cases(*folders):
    for folder in folders:
        with (HERE / folder / "cases.tsv").open(newline="") as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                yield pytest.param(folder, row, id=row["file"])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    found = {}
    for mode, setting in MODES.items():
        project = Project(tmp_path_factory.mktemp(mode) / "project")
        project.configure(setting)
        for folder in ("cases", "stress"):
            shutil.copytree(HERE / folder, project.root / folder)
        cases = project.check("cases")
        stress = project.check("stress", "--timeout", "4", "--memory", "700MiB")
        assert (cases.status, stress.status) == (1, 1), cases.output + stress.output
        found[mode] = cases.examples | stress.examples
    return found


@pytest.mark.parametrize(("folder", "case"), list(read_cases("cases", "stress")))
def test_verdict(runs, folder, case):
    path = f"{folder}/{case['file']}"
    assert_verdict(case, [e for e in runs["shared"].values() if e["path"] == path])


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """Checks a folder that is a project of its own, once."""

    @functools.cache
    def check(folder):
        project = Project(tmp_path_factory.mktemp("more") / "project")
        shutil.copytree(HERE / folder, project.root, dirs_exist_ok=True)
        return list(project.check(".").examples.values())

    return check


@pytest.mark.parametrize(("folder", "case"), list(read_cases(*MORE)))
def test_verdict_in_a_project_of_its_own(checked, folder, case):
    assert_verdict(case, [e for e in checked(folder) if e["path"] == case["file"]])


def assert_verdict(case, examples):
    statuses = {example["status"] for example in examples}
    if innocent := case.get("innocent"):
        assert [e["status"] for e in examples if e["id"].endswith(innocent)] == ["passed"]
    if case["verdict"] == "holds":
        assert statuses and statuses <= {"passed", "partial", "skipped"}
        return
    if case["verdict"] != "fail":
        assert statuses == {"partial" if case["verdict"] == "partial" else "passed"}
        return
    first, _, last = case["line"].partition("-")
    errors = [f for e in examples for f in e["findings"] if f["severity"] == "error"]
    assert "failed" in statuses
    assert any(
        int(first) <= error["line"] <= int(last or first) and case["code"] in ("", error["code"])
        for error in errors
    ), errors


@pytest.mark.parametrize("mode", ["isolate", "spawn"])
def test_every_mode_gives_the_same_verdicts(runs, mode):
    def verdicts(examples):
        return {
            name: (e["status"], e["claims"], [(f["code"], f["line"]) for f in e["findings"]])
            for name, e in examples.items()
        }

    assert verdicts(runs[mode]) == verdicts(runs["shared"])
