"""Files that a release wrote must open whole in every later one.

Commit 8bb6fc8 wrote `data`, and f7c0368 wrote `f7c0368`, each from the `project` in that folder.
Never write these files again with a later docval.

- `project/docval-known-failures.txt`: `docval baseline`.
- `report.json`: `docval check --json`; in `data`, without `shapes/extra.py`.
- `www/`: `docval preview publish` of the Sphinx build without its theme's files and search; first
  with `--main`, then with `--pr 7` after one word of the guide was changed.
"""

import gzip
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from preview_support import docval, publish
from support import Project, kept_part

from docval.core.config import Settings
from docval.report import baseline, comparison, json_file, known_failures

DATA = Path(__file__).with_name("data")
SECOND = DATA.with_name("f7c0368")
MAIN, HEAD = "a" * 40, "b" * 40
STORED_REPORT = DATA / f"www/_docval/commits/{MAIN}.report.json.gz"


@pytest.mark.parametrize(
    "data",
    [
        (DATA / "report.json").read_bytes(),
        gzip.decompress(STORED_REPORT.read_bytes()),
        (SECOND / "report.json").read_bytes(),
    ],
    ids=["of the command", "of a build", "of f7c0368"],
)
def test_a_report_opens_with_every_field(data):
    again = json.loads(json_file.dumps(json_file.loads(data, "report.json")))
    assert kept_part(again, json.loads(data)) == json.loads(data)


@pytest.fixture(scope="module", params=[DATA, SECOND], ids=["8bb6fc8", "f7c0368"])
def rerun(request, tmp_path_factory):
    """The release's folder, and today's report on its project."""
    project = Project(tmp_path_factory.mktemp("released") / "project")
    shutil.copytree(request.param / "project", project.root, dirs_exist_ok=True)
    run = project.check()
    assert (run.status, run.report["mended"]) == (0, []), run.output
    return request.param, json_file.loads(json.dumps(run.report), "report.json")


def changed(result, **fields):
    findings = tuple(replace(finding, **fields) for finding in result.findings)
    return replace(result, findings=findings, known=False)


@pytest.mark.parametrize("fields", [{}, {"message": "reworded"}])
def test_every_known_failure_is_still_known(rerun, fields):
    folder, report = rerun
    known = known_failures.load(Settings(folder / "project"))
    assert len(known.entries) == {DATA: 35, SECOND: 13}[folder]
    assert {entry.id for entry in known.entries} == {r.id for r in report.examples if r.errors}
    for result in report.examples:
        assert known.differences(changed(result, **fields)) == ([], [])


def test_an_old_entry_excuses_no_other_failure(rerun):
    folder, report = rerun
    known = known_failures.load(Settings(folder / "project"))
    for result in report.examples:
        other = changed(result, message="other", subject="other", fingerprint="0" * 16)
        assert known.differences(other)[0] == list(other.errors)


def test_baseline_migrates_an_old_file_and_counts_no_change(rerun, tmp_path):
    folder, report = rerun
    settings = Settings(tmp_path)
    shutil.copy(folder / "project" / settings.known_failures, tmp_path)
    done = baseline.update(report, False, settings)
    assert (done.added, done.removed) == (0, 0)
    assert {len(entry.fingerprint) for entry in known_failures.load(settings).entries} == {16}


@pytest.mark.parametrize("fields", [{}, {"message": "reworded"}])
def test_the_failures_of_an_old_report_are_the_same_failures_today(rerun, fields):
    folder, report = rerun
    examples = tuple(changed(r, **fields) for r in report.examples if r.id != "shapes.extra")
    base = json_file.read(folder / "report.json")
    groups = comparison.compare(replace(report, examples=examples), base).ids()
    assert groups["upstream"] == [r.id for r in examples if r.status == "failed"] != []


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
