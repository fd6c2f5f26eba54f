"""Files that the first release, commit 8bb6fc8, wrote must open whole in every later one.

That commit wrote all of these from `data/project`. Never write them again with a later docval.

- `project/docval-known-failures.txt`: `docval baseline`.
- `report.json`: `docval check docs examples shapes/__init__.py --json`.
- `www/`: `docval preview publish` of the Sphinx build without its theme's files and search; first
  with `--main`, then with `--pr 7` after one word of the guide was changed.
"""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from preview_support import docval, publish
from support import Project, kept_part

from docval.core.config import Settings
from docval.report import json_file, known_failures

DATA = Path(__file__).with_name("data")
MAIN, HEAD = "a" * 40, "b" * 40
STORED_REPORT = DATA / f"www/_docval/commits/{MAIN}.report.json.gz"


@pytest.mark.parametrize(
    "data",
    [(DATA / "report.json").read_bytes(), gzip.decompress(STORED_REPORT.read_bytes())],
    ids=["of the command", "of a build"],
)
def test_a_report_opens_with_every_field(data):
    again = json.loads(json_file.dumps(json_file.loads(data, "report.json")))
    assert kept_part(again, json.loads(data)) == json.loads(data)


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("released") / "project")
    shutil.copytree(DATA / "project", project.root, dirs_exist_ok=True)
    return project.check()


def test_every_known_failure_is_still_known(rerun):
    recorded = known_failures.load(Settings(DATA / "project")).entries
    assert len(recorded) == 35 and len({entry.code for entry in recorded}) == 16
    found = [
        (name, finding["code"], finding["fingerprint"])
        for name, example in rerun.examples.items()
        for finding in example["findings"]
        if finding["severity"] == "error"
    ]
    assert sorted(found) == [(entry.id, entry.code, entry.fingerprint) for entry in recorded]
    assert (rerun.status, rerun.report["mended"]) == (0, [])


def test_the_failures_of_an_old_report_are_the_same_failures_today(rerun, tmp_path):
    examples = [{**e, "known": False} for e in rerun.examples.values() if e["id"] != "shapes.extra"]
    head, groups = tmp_path / "head.json", tmp_path / "groups.json"
    head.write_text(json.dumps({**rerun.report, "examples": examples}))
    docval("compare", head, "--base", DATA / "report.json", "--json", groups)
    failed = [example["id"] for example in examples if example["status"] == "failed"]
    assert json.loads(groups.read_text())["upstream"] == failed != []


@pytest.fixture
def www(tmp_path, monkeypatch):
    """A copy of the published folder, beside `site`, the build that its main site came from."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    Path("pyproject.toml").touch()
    Path("report.json").write_bytes(gzip.decompress(STORED_REPORT.read_bytes()))
    shutil.copytree(DATA / "www", "site", ignore=shutil.ignore_patterns("_docval", "pr-7"))
    return Path(shutil.copytree(DATA / "www", "www"))


def test_the_stored_pages_and_report_still_serve_as_a_merge_base(www):
    flags = ["--pr", 8, "--commit", HEAD, "--merge-base", MAIN, "--report", "report.json"]
    comment = publish("site", www, *flags, "--dry-run")
    assert "**Pages:** none changed." in comment and "Broken upstream: 2 of 2" in comment

    guide = Path("site/guide.html")
    guide.write_text(guide.read_text().replace("easy", "quick"))
    assert "Warning" not in publish("site", www, *flags)
    marked = (www / "pr-8/guide.docval-changes.html").read_text()
    assert ">easy</del>" in marked and ">quick</ins>" in marked and marked.count("</del>") == 1


def test_the_manifests_still_say_what_is_published(www):
    Path("site/guide.html").unlink()
    assert "Warning" not in publish("site", www, "--main", "--commit", "c" * 40)
    assert not (www / "guide.html").exists() and (www / "pr-7/guide.html").exists()

    manifest = json.loads((www / "pr-7/_docval/manifest.json").read_text())
    output = docval("preview", "sweep", "--to", www, "--older-than", 0)
    assert f"#7: last published on {manifest['published']}" in output
    assert not (www / "pr-7").exists()
