"""What is refused, before anything is written."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from preview_support import docval, example, make_site, page, publish, write_report


@pytest.fixture
def site():
    return make_site("site", {"index.html": page("<p>text</p>")})


def refused(site, *flags, target="www"):
    output = publish(site, target, *(flags or ("--pr", 1)), status=2)
    assert not Path("www").exists()
    return output


@pytest.mark.parametrize("points_to", ["../pyproject.toml", "..", "index.html", "nowhere"])
def test_a_symbolic_link(site, points_to):
    (site / "link").symlink_to(points_to)
    assert "site/link': a site may hold no symbolic link" in refused(site)


def test_a_site_that_is_itself_a_link_or_missing_or_empty(site):
    Path("link").symlink_to(site)
    Path("empty").mkdir()
    assert "symbolic link" in refused("link")
    assert "no such folder" in refused("missing")
    assert "no file" in refused("empty")


def test_a_pipe(site):
    os.mkfifo(site / "pipe")
    assert "only files and folders" in refused(site)


@pytest.mark.parametrize(
    "name",
    [
        ".git/config",
        "a/.GIT/hooks",
        "..\\up",
        "a\n::error::b",
        "\udcff",
        "_docval/manifest.json",
        "docval-changes.html/x",
    ],
    ids=ascii,
)
def test_a_name_that_could_leave_the_site_or_pass_for_docvals_own(site, name):
    make_site(site, {name: "x"})
    assert len(refused(site).splitlines()) == 1


def test_a_main_site_that_would_overwrite_a_preview(site):
    make_site(site, {"pr-1/index.html": "x"})
    assert "previews use this name" in refused(site, "--main")


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("max-files = 1", "more than 1 files, the limit that `max-files` sets"),
        ('max-size = "1kB"', "more than 1000 bytes, the limit that `max-size` sets"),
        (
            "fork = true",
            "toml:3: 'fork' in [tool.docval.preview]: unknown setting. Did you mean 'forks'?",
        ),
        ('forks = "no"', "expected true or false"),
        ('url = "javascript:x"', "expected an address"),
        ("ignore = 3", "expected a list"),
    ],
)
def test_limits_and_settings(site, setting, said):
    make_site(site, {"large": "x" * 2000})
    Path("pyproject.toml").write_text(f"[tool.docval.preview]\n\n{setting}\n")
    assert said in refused(site)


@pytest.mark.parametrize(
    "target",
    [
        "git+https://me:hunter2@127.0.0.1/x",
        "git+.#a..b",
        "s3://",
        "s3://b/../x",
        "gs://b",
        "git@host:a/b",
        "",
        "pyproject.toml",
        "site/www",
        "site",
    ],
)
def test_a_wrong_target(site, target):
    assert "hunter2" not in refused(site, target=target)
    assert os.listdir(site) == ["index.html"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--pr", 0],
        ["--pr", "../1"],
        ["--pr", 1, "--main"],
        ["--commit", "abcdef"],
        ["--pr", 1, "--commit", "<b>"],
        ["--pr", 1, "--forge", "x"],
        ["--pr", 1, "--url", "x"],
    ],
    ids=str,
)
def test_wrong_flags(site, flags):
    assert "Error" in refused(site, *flags)


def test_a_report_that_is_not_valid(site):
    write_report("bad.json", example("a", "##[error]x"))
    Path("link.json").symlink_to(write_report("good.json"))
    output = refused(site, "--pr", 1, "--report", "bad.json")
    assert "examples[0].status" in output and "##[" not in output
    assert "plain file" in refused(site, "--pr", 1, "--report", "link.json")
    assert "cannot be read" in refused(site, "--pr", 1, "--report", "missing.json")


def test_a_link_in_the_target_is_not_followed(site):
    make_site("elsewhere", {"keep": "x"})
    Path("www").mkdir()
    Path("www/pr-1").symlink_to("../elsewhere")
    assert "symbolic link" in publish(site, "www", "--pr", 1, status=1)
    assert "symbolic link" in docval("preview", "remove", "--pr", 1, "--to", "www", status=1)
    assert os.listdir("elsewhere") == ["keep"]


def test_a_damaged_manifest_is_replaced_and_a_newer_one_is_respected(site):
    publish(site, "www", "--pr", 1)
    manifest = Path("www/pr-1/_docval/manifest.json")
    manifest.write_text("{")
    assert "damaged" in publish(site, "www", "--pr", 1)
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 2}))
    assert "needs a newer docval" in publish(site, "www", "--pr", 1, status=2)


def test_a_repository_that_is_not_there(site):
    assert "does not appear to be a git repository" in publish(
        site, "git+missing#p", "--pr", 1, status=1
    )


def test_the_publisher_imports_neither_the_project_nor_torch_nor_sphinx(site):
    make_site(".", {"conf.py": "raise SystemExit(9)"})
    Path("pyproject.toml").write_text('[tool.docval]\nsetup = "import conf"\nmodules = ["conf"]\n')
    code = (
        "import sys; from docval.frontends.cli import main\n"
        "main('preview publish site --to www --pr 1'.split(), standalone_mode=False)\n"
        "print({'conf', 'torch', 'sphinx', 'docval.session'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "set()", done.stderr
