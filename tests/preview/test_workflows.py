"""The CI files that `docval init` writes, and this repository's own."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template
from types import SimpleNamespace

import pytest
import yaml
from preview_servers import ROOT, tool
from preview_support import docval, git, make_site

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
    "hosted elsewhere": {"hosted_at": "https://lib--{pr}.docs.invalid/{pr}/"},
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
    build, *writers = workflows.files("github").values()
    assert "secrets." not in build and "github.token" not in build
    assert yaml.safe_load(build)["permissions"] == {"contents": "read"}
    jobs = [job for text in writers for job in yaml.safe_load(text)["jobs"].values()]
    assert all(job["permissions"]["pages"] == "write" for job in jobs)
    steps = [step for job in jobs for step in job["steps"]]
    assert "head" not in json.dumps(steps) and "cache" not in json.dumps(steps)
    commands = [step["run"] for step in steps if "run" in step]
    assert all(c.startswith(("pip install", "docval preview")) and " -e" not in c for c in commands)


def test_githubs_policies_can_stop_neither_the_check_nor_the_previews():
    # YAML reads the key `on` as True.
    triggers = [set(yaml.safe_load(text)[True]) for text in workflows.files("github").values()]
    assert triggers == [
        {"push", "pull_request"},
        {"workflow_run"},
        {"schedule", "workflow_dispatch"},
    ]


def test_a_missing_artifact_does_not_keep_the_comment_from_saying_so():
    workflow = yaml.safe_load(workflows.files("github")[".github/workflows/docs-preview.yml"])
    steps = workflow["jobs"]["publish"]["steps"]
    downloads = [step for step in steps if "download-artifact" in step.get("uses", "")]
    assert [step["continue-on-error"] for step in downloads] == [True, True]


def test_gitlab_keeps_the_projects_own_jobs_in_merge_request_pipelines():
    [text] = workflows.files("gitlab").values()
    assert yaml.load(text, yaml.BaseLoader)["workflow"]["rules"] == [
        {"if": '$CI_PIPELINE_SOURCE == "merge_request_event"'},
        {"when": "always"},
    ]
    assert "not protected" in " ".join(workflows.next_steps("gitlab"))


def test_the_main_branch_saves_a_cache_that_only_pull_requests_restore():
    workflow = yaml.safe_load(workflows.files("github")[".github/workflows/docs.yml"])
    steps = workflow["jobs"]["docs"]["steps"]
    restore, save = (step for step in steps if "actions/cache" in step.get("uses", ""))
    assert "/restore@" in restore["uses"] and restore["if"] == "github.event_name == 'pull_request'"
    assert "/save@" in save["uses"] and save["if"] == "${{ !cancelled() }}"
    assert save["with"]["key"].startswith(restore["with"]["restore-keys"])

    [text] = workflows.files("gitlab").values()
    job = yaml.load(text, yaml.BaseLoader)["docs-build"]
    request, main = (
        yaml.safe_load(Template(json.dumps(job["cache"])).substitute(rule["variables"]))
        for rule in job["rules"]
    )
    assert (main["policy"], request["policy"], main["unprotect"]) == ("push", "pull-push", "true")
    assert request["fallback_keys"] == [main["key"]] != [request["key"]]


HERE = f"3.{sys.version_info.minor}"
NEXT = f"3.{sys.version_info.minor + 1}"


@pytest.mark.parametrize("forge", ["github", "gitlab"])
@pytest.mark.parametrize(
    ("required", "python"),
    [(">=3.9", HERE), (f">={NEXT}", NEXT), (f"~={NEXT}.2", NEXT), (f"=={NEXT}.4", f"{NEXT}.4")],
)
def test_every_job_gets_a_python_that_the_project_allows(forge, required, python):
    Path("pyproject.toml").write_text(f'[project]\nrequires-python = "{required}"\n')
    docval("init", "--ci", forge)
    text = "".join(file.read_text() for file in Path().glob(".git*/**/*.yml"))
    assert set(re.findall(r'python(?:-version: "|:)([\d.]+)', text)) == {python}


def test_pip_is_upgraded_before_it_installs_a_dependency_group():
    Path("pyproject.toml").write_text("[dependency-groups]\ndocs = []\n")
    docval("init", "--ci", "gitlab")
    expected = "pip install --upgrade pip && pip install --group docs"
    assert expected in Path(".gitlab/docval.yml").read_text()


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
    pages = {"index.rst": "T\n=\n\n>>> 1 + 1\n3\n", "right.rst": ":orphan:\n\n>>> 1 + 1\n2\n"}
    make_site("docs", {"conf.py": 'extensions = ["docval"]', **pages})
    workflow = yaml.safe_load(workflows.files("github")[".github/workflows/docs.yml"])
    steps = {step.get("name"): step for step in workflow["jobs"]["docs"]["steps"]}

    def run(name):
        values = steps[name].get("env", {}).items()
        env = {key: value.replace("${{ github.workspace }}", str(work)) for key, value in values}
        env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        command = ["bash", "-e", "-c", steps[name]["run"]]
        return subprocess.run(command, env={**os.environ, **env}).returncode

    def results():
        examples = json.loads(Path("docval-report.json").read_text())["examples"]
        return [(example["status"], example["cached"]) for example in examples]

    assert run("Build, checking every example afresh") == 1
    assert results() == [("failed", False), ("passed", False)]
    shutil.rmtree("docs/_build")
    assert run("Build") == 0
    assert results() == [("failed", False), ("passed", True)]
    assert Path("docs/_build/html/index.html").exists()
    assert run("Fail on the failures that this pull request brings") == 1


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_init_leaves_the_hosting_to_read_the_docs(forge):
    readme = (
        "[NumPy](https://numpy.readthedocs.io) [Docs](https://my-libs.readthedocs.io/en/latest)"
    )
    project = {"pyproject.toml": '[project]\nname = "My_Lib"', "README.md": readme}
    make_site(".", {**project, ".readthedocs.yaml": "version: 2"})
    assert "Read the Docs" in docval("init", "--ci", forge)
    texts = "".join(file.read_text() for file in Path().glob(".git*/**/*.yml"))
    assert "--hosted-at 'https://my-libs--{pr}.org.readthedocs.build/en/{pr}/'" in texts
    assert not re.search("pages|sweep|docs-site", texts)
