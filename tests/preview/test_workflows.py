"""The CI files that `docval init` writes, and this repository's own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from preview_servers import ROOT, tool
from preview_support import git, make_site

from docval.preview import workflows

OWN = {"build": "make html", "doctest": "make doctest", "source": "."}
VARIANTS = {
    "default": {},
    "odd names": {
        "docs": "my docs: #1",
        "branch": "3.x",
        "source": "git+https://forge.invalid/d@abc",
    },
    "own": OWN,
}
each_variant = pytest.mark.parametrize("options", VARIANTS.values(), ids=VARIANTS)


def passes(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_this_repository_uses_the_templates():
    for path, text in workflows.files("github", **OWN).items():
        assert (ROOT / path).read_text() == text


@each_variant
def test_the_github_files_pass_actionlint(options):
    git("init", "--quiet")
    make_site(".", workflows.files("github", **options))
    passes(tool("actionlint"), "-oneline")


@each_variant
def test_the_github_files_pass_zizmor(options):
    make_site(".", workflows.files("github", **options))
    passes(
        Path(sys.executable).with_name("zizmor"),
        "--offline",
        "--strict-collection",
        ".github/workflows",
    )


@each_variant
def test_the_gitlab_file_fits_gitlabs_schema(options):
    [path] = files = workflows.files("gitlab", **options)
    make_site(".", files)
    schema = ["--builtin-schema", "vendor.gitlab-ci", "--regex-variant", "nonunicode"]
    passes(sys.executable, "-m", "check_jsonschema", *schema, "--data-transform", "gitlab-ci", path)


def test_the_job_that_runs_a_pull_requests_code_has_no_secret_and_the_other_runs_none():
    build, publish = workflows.files("github").values()
    assert "secrets." not in build and "github.token" not in build
    assert yaml.safe_load(build)["permissions"] == {"contents": "read"}
    steps = [step for job in yaml.safe_load(publish)["jobs"].values() for step in job["steps"]]
    assert "head" not in json.dumps(steps) and "cache" not in json.dumps(steps)
    commands = [step["run"] for step in steps if "run" in step]
    assert all(c.startswith(("pip install", "docval preview")) and " -e" not in c for c in commands)


def test_the_source_of_docval_is_the_commit_that_is_installed_without_its_login(monkeypatch):
    origin = {"url": "https://me:secret@forge.invalid/docval", "vcs_info": {"commit_id": "abc"}}
    installed = SimpleNamespace(read_text=lambda _: json.dumps(origin))
    monkeypatch.setattr(workflows.metadata, "distribution", lambda _: installed)
    for text in workflows.files("github").values():
        assert "pip install git+https://forge.invalid/docval@abc" in text
        assert "secret@" not in text and "DOCVAL_SOURCE" not in text
    del origin["vcs_info"]
    assert "DOCVAL_SOURCE" in workflows.next_steps("github")[-1]


def test_the_steps_of_the_build_do_what_they_say(work):
    make_site(
        ".", {"docs/conf.py": 'extensions = ["docval"]', "docs/index.rst": "T\n=\n\n>>> 1 + 1\n3\n"}
    )
    workflow = yaml.safe_load(workflows.files("github")[".github/workflows/docs.yml"])
    steps = {step.get("name"): step for step in workflow["jobs"]["docs"]["steps"]}

    def run(name):
        values = steps[name].get("env", {}).items()
        env = {key: value.replace("${{ github.workspace }}", str(work)) for key, value in values}
        env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        command = ["bash", "-e", "-c", steps[name]["run"]]
        return subprocess.run(command, env={**os.environ, **env}).returncode

    assert run("Build") == 0
    assert Path("docs/_build/html/index.html").exists()
    assert run("Fail on the failures that this pull request brings") == 1
    assert run("Build, checking every example afresh and alone") == 1
    [example] = json.loads(Path("docval-report.json").read_text())["examples"]
    assert (example["status"], example["cached"]) == ("failed", False)
