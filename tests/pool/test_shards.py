import json

import pytest
from support import Project


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shards") / "project")
    for number in range(7):
        project.write(f"{number}.rst", f">>> {number}\n{number or 'wrong'}\n")
    for index in (1, 2, 3):
        project.docval("check", "--shard", f"{index}/3", "--json", f"{index}.json")
    project.docval("check", "--shard", "2/2", "--json", "halves.json")
    project.docval("check", "--shard", "3/3", "--json", "fewer.json", "--only", "[0-5].rst")
    project.docval("check", "--json", "whole.json")
    return project


def verdicts(file):
    return [(e["id"], e["status"]) for e in json.loads(file.read_text())["examples"]]


def test_merged_shards_equal_the_whole_run(sharded):
    run = sharded.docval("merge", "3.json", "1.json", "2.json", "--json", "merged.json")
    assert run.status == 1
    assert "1 failed, 6 passed" in run.output
    assert verdicts(sharded.root / "merged.json") == verdicts(sharded.root / "whole.json")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ("1 3", "missing shard 2/3"),
        ("1 2 3 3", "3.json is repeated"),
        ("1 2 3 ./3", "repeats shard 3/3"),
        ("1 halves 3", "different runs"),
        ("1 2 fewer", "different runs"),
        ("whole", "not a shard"),
        ("1 absent", "absent.json: cannot be read"),
    ],
)
def test_merge_refuses(sharded, files, words):
    run = sharded.docval("merge", *(f"{name}.json" for name in files.split()), "--json", "no.json")
    assert (run.status, (sharded.root / "no.json").exists()) == (2, False)
    assert words in run.output


def test_merge_refuses_a_shard_that_lost_examples(sharded):
    report = json.loads((sharded.root / "2.json").read_text())
    sharded.write("cut.json", json.dumps({**report, "examples": report["examples"][1:]}))
    run = sharded.docval("merge", "1.json", "cut.json", "3.json", "--json", "no.json")
    assert run.status == 2
    assert "cut.json is incomplete" in run.output


def test_shards_are_balanced_by_recorded_durations(sharded):
    report = json.loads((sharded.root / "whole.json").read_text())
    for example in report["examples"]:
        example["seconds"] = 60 if example["id"] == "4.rst" else 10
    sharded.write("durations.json", json.dumps(report))
    run = sharded.check("--shard", "1/2", "--durations", "durations.json")
    assert list(run.examples) == ["4.rst"]


def test_a_shard_without_examples_passes(sharded):
    assert sharded.check("--shard", "9/9").status == 0
