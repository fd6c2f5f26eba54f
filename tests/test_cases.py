"""The inputs in `cases/` and `stress/` get the verdicts in their `cases.tsv`, in every mode."""

import csv
import shutil
from pathlib import Path

import pytest
from support import Project

HERE = Path(__file__).parent
MODES = {"shared": "", "isolate": "isolate = true", "spawn": 'start-method = "spawn"'}


def read_cases():
    for folder in ("cases", "stress"):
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


@pytest.mark.parametrize(("folder", "case"), list(read_cases()))
def test_verdict(runs, folder, case):
    examples = [e for e in runs["shared"].values() if e["path"] == f"{folder}/{case['file']}"]
    statuses = {example["status"] for example in examples}
    if innocent := case.get("innocent"):
        assert [e["status"] for e in examples if e["id"].endswith(innocent)] == ["passed"]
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
