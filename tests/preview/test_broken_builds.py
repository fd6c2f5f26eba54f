"""A build that broke, or lost most of its pages, never replaces what is published."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from preview_support import docval, make_site, page, publish

from docval.preview import layout

each_area = pytest.mark.parametrize("area", [["--main"], ["--pr", 1]], ids=["main", "preview"])

CONF = """
import os
extensions = ["docval"]
templates_path = ["templates"]

def setup(app):
    app.connect("write-started", lambda *_: os.environ.get("KILLED") and os._exit(9))
    app.connect("build-finished", lambda *_: os.environ.get("LATE") and 1 / 0, priority=999)
"""


def published():
    return {file: file.read_bytes() for file in Path("www").rglob("*") if file.is_file()}


def build(out="site"):
    command = [sys.executable, "-m", "sphinx", "-q", "-D", "docval_json=report.json", "docs", out]
    return subprocess.run(command, capture_output=True).returncode


def test_only_a_build_that_finished_is_published_whatever_its_examples_did(monkeypatch):
    make_site("docs", {"conf.py": CONF, "index.rst": "Home\n====\n\n>>> 1 + 1\n3\n"})
    areas = [["--main", "--report", "report.json"], ["--pr", 1]]

    def is_refused(folder):
        before = published()
        outputs = [publish(folder, "www", *a, "--allow-deletions", status=2) for a in areas]
        return all("did not finish" in output for output in outputs) and published() == before

    assert build() == 1
    for area in areas:
        publish("site", "www", *area)
    assert not list(Path("www").rglob(layout.UNFINISHED))

    template = make_site("docs/templates", {"page.html": "{% if %}"}) / "page.html"
    assert build("fresh") == 2 and is_refused("fresh")
    template.unlink()
    # These leave all the pages of the first build in the folder.
    for fault, status in [("LATE", 2), ("KILLED", 9)]:
        with monkeypatch.context() as patch:
            patch.setenv(fault, "1")
            assert build() == status and is_refused("site")
    assert build() == 1
    publish("site", "www", "--main")


@each_area
@pytest.mark.parametrize(
    ("kept", "said"),
    [
        (["a", "b", "c"], "1 of the 4 pages of .*, the front page among them"),
        (["index"], "3 of the 4 pages"),
    ],
)
def test_deleting_the_front_page_or_most_pages_needs_a_flag(area, kept, said):
    def site(folder, names):
        return make_site(folder, {f"{name}.html": page(name) for name in names})

    publish(site("whole", ["index", "a", "b", "c"]), "www", *area)
    before = published()
    output = publish(site("part", kept), "www", *area, status=2)
    assert re.search(said, output) and "--allow-deletions" in output and published() == before
    if area == ["--main"]:
        publish("part", "www", *area, "--dry-run", status=2)
    publish("part", "www", *area, "--allow-deletions")
    assert sorted(file.stem for file in Path("www").rglob("*.html")) == kept
    publish("whole", "www", *area)
    publish(site("half", ["index", "a"]), "www", *area)


@each_area
def test_a_folder_with_no_page_is_no_site(area):
    site = make_site("site", {"_static/basic.css": "p{}"})
    assert "no file that is a page" in publish(site, "www", *area, status=2)


def test_a_branch_from_before_docval_is_told_to_rebase():
    site = make_site("site", {"index.html": page("")})
    assert "rebase" in docval("compare", "report.json", "--from", "www", status=2)
    assert "rebase" in publish(site, "www", "--pr", 1, "--report", "report.json", status=2)
