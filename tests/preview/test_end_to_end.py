"""Real Sphinx builds, Gitea, MinIO and Chromium."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests
from preview_support import (
    actions_environment,
    commit,
    docval,
    example,
    finding,
    git,
    make_site,
    page,
    publish,
    workflow_run,
    write_report,
)

from docval.preview.sticky import MARKER

DOCS = {
    "pyproject.toml": "",
    ".gitignore": "_build/\n.docval_cache/\n*.json\n",
    "docs/conf.py": 'extensions = ["docval"]\nhtml_theme = "furo"\n',
    "docs/index.rst": "Library\n=======\n\n.. toctree::\n\n   usage\n   legacy\n",
    "docs/usage.rst": "Usage\n=====\n\nAdding is easy.\n\n>>> 1 + 1\n2\n",
    "docs/legacy.rst": "Legacy\n======\n\n>>> 2 * 2\n5\n",
}


class Repository:
    """A new repository of the user `acme`, with the current folder as its clone."""

    def __init__(self, gitea, token):
        self.gitea, self.token = gitea, token
        self.name = f"acme/lib{os.urandom(3).hex()}"
        self.url = f"{gitea.url}/{self.name}"
        gitea.call(token, "POST", "/user/repos", name=self.name.split("/")[1])
        git("init", "--quiet", "--initial-branch=main")

    def call(self, method, path, token=None, **body):
        return self.gitea.call(token or self.token, method, f"/repos/{self.name}{path}", **body)

    def push(self, branch, files, token=None, name=None):
        token, name = token or self.token, name or self.name
        git("checkout", "--quiet", "-B", branch)
        make_site(".", files)
        git("add", *files)
        sha = commit(branch, time=None)
        header = f"http.extraHeader=Authorization: Bearer {token}"
        git("-c", header, "push", "--quiet", f"{self.gitea.url}/{name}", branch)
        self._await(f"/repos/{name}", '"empty":false')
        self._await(f"/repos/{name}/branches/{branch}", f'"id":"{sha}"')
        return sha

    def await_head(self, number, sha):
        self._await(f"/repos/{self.name}/pulls/{number}", f'"sha":"{sha}"')

    def _await(self, path, text):
        """Gitea learns of a push through a queue."""
        deadline = time.monotonic() + 60
        while text not in requests.get(self.gitea.api + path, timeout=60).text:
            assert time.monotonic() < deadline, f"{path} never showed {text}"
            time.sleep(0.1)

    def environment(self, event, token=None):
        gitea = self.gitea
        return actions_environment(
            "..", gitea.url, gitea.api, event, self.name, token or self.token
        )

    def comments(self, number):
        return self.call("GET", f"/issues/{number}/comments")

    def rendered(self, text):
        return self.gitea.call(
            self.token, "POST", "/markdown", Text=text, Mode="comment", Context=self.name
        )


@pytest.fixture(scope="module")
def tokens(gitea):
    return {name: gitea.add_user(name) for name in ("acme", "guest")}


@pytest.fixture
def repository(gitea, tokens):
    return Repository(gitea, tokens["acme"])


def build(*options):
    shutil.rmtree("_build", ignore_errors=True)
    report = f"docval_json={Path('report.json').resolve()}"
    command = [sys.executable, "-m", "sphinx", "-q", "-D", report, *options, "docs", "_build"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 1) and Path("_build/index.html").exists(), done.stderr


def test_the_life_of_a_pull_request(repository, s3, minio, browser):
    statement = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    policy = {
        "Version": "2012-10-17",
        "Statement": [{**statement, "Resource": f"arn:aws:s3:::{s3.bucket}/*"}],
    }
    s3.put_bucket_policy(Bucket=s3.bucket, Policy=json.dumps(policy))
    target, url = f"s3://{s3.bucket}/docs", f"{minio}/{s3.bucket}/docs/"

    def run_ci(sha, branch, event):
        build()
        env = repository.environment(workflow_run(sha, branch, repository.name, event))
        publish("_build", target, "--report", "report.json", "--url", url, env=env)

    run_ci(repository.push("main", DOCS), "main", "push")

    broken = DOCS["docs/usage.rst"].replace("easy", "simple").replace("1 + 1", "1 + 2")
    sha = repository.push("topic", {"docs/usage.rst": broken})
    number = repository.call("POST", "/pulls", head="topic", base="main", title="Edit")["number"]
    run_ci(sha, "topic", "pull_request")
    [comment] = repository.comments(number)
    new, _, upstream = comment["body"].partition("Broken upstream: 1 of 2 failures")
    assert "This pull request breaks 1 of 2 examples." in new
    assert "**Pages:** [1 changed]" in new and "Changed: [`usage.html`]" in new
    assert "docs/usage.rst:6" in new and "legacy" not in new and "docs/legacy.rst:4" in upstream
    assert "docs/usage.rst" in docval("compare", "report.json", "--from", url, status=1)
    reproduce = re.search("^docval (check .*)", new, re.MULTILINE)[1]
    assert "docs/usage.rst:6" in docval(*reproduce.split(), status=1)

    tab = browser.new_page()
    faults = []
    tab.on("pageerror", faults.append)
    tab.on("response", lambda r: r.status >= 400 and r.url.startswith(url) and faults.append(r.url))

    def follow(text):
        tab.goto(f"{repository.url}/pulls/{number}", wait_until="domcontentloaded")
        tab.get_by_role("link", name=text, exact=True).click()
        tab.wait_for_url(re.compile(re.escape(url)))

    follow("open the docs")
    assert tab.url == f"{url}pr-{number}/index.html"
    assert tab.get_attribute("meta[name=robots]", "content").startswith("noindex")
    tab.get_by_role("link", name="Changed pages (1)").click()
    tab.get_by_role("link", name="Show changes").click()
    tab.get_by_role("link", name="Next change").click()
    assert tab.locator("del.docval-removed").first.inner_text() == "easy"
    assert tab.locator("ins.docval-added").first.inner_text() == "simple"
    follow("see the block")
    assert "1 + 2" in tab.locator(":target + *").inner_text()

    sha = repository.push("topic", {"docs/usage.rst": broken.replace("\n2\n", "\n3\n")})
    repository.await_head(number, sha)
    run_ci(sha, "topic", "pull_request")
    [edited] = repository.comments(number)
    assert edited["id"] == comment["id"]
    assert (
        edited["body"].splitlines()[1] == "### None of the failures comes from this pull request."
    )
    docval("compare", "report.json", "--from", url)
    # This page did not change, and its banner names the new commit all the same.
    tab.goto(f"{url}pr-{number}/legacy.html")
    assert f"pull request #{number} at commit {sha[:12]}" in tab.inner_text("#docval-preview")
    assert faults == []

    repository.call("PATCH", f"/pulls/{number}", state="closed")
    docval("preview", "sweep", "--to", target, env=repository.environment({}))
    assert tab.request.get(f"{url}pr-{number}/index.html").status == 404
    assert tab.request.get(f"{url}index.html").status == 200
    assert ["has been removed" in c["body"] for c in repository.comments(number)] == [True]


def test_a_forks_report_mentions_nobody_and_its_marker_is_not_ours(repository, tokens):
    repository.push("main", {"a": "1"})
    fork = repository.call("POST", "/forks", tokens["guest"], name=repository.name.split("/")[1])
    sha = repository.push("topic", {"a": "2"}, tokens["guest"], fork["full_name"])
    opened = repository.call(
        "POST", "/pulls", tokens["guest"], head="guest:topic", base="main", title="Edit"
    )
    number = opened["number"]
    repository.call("POST", f"/issues/{number}/comments", tokens["guest"], body=f"{MARKER} mine")
    text = "@guest #1 ```\n```\n@guest <h1>x</h1> `@guest"
    write_report(
        "r.json", example(text, "failed", finding(text, detail=text, hint=text, path=text))
    )
    env = repository.environment(workflow_run(sha, "topic", fork["full_name"]))
    site = make_site("site", {"index.html": page("")})
    assert "Not hosted" in publish(site, "www", "--report", "r.json", env=env)
    theirs, ours = (comment["body"] for comment in repository.comments(number))
    assert theirs == f"{MARKER} mine" and not Path("www").exists()
    live = r'class="[^"]*(mention|ref-issue)|href="[^"]*/guest"|<h1'
    assert re.search(live, repository.rendered("@guest"))
    assert not re.search(live, repository.rendered(ours))


def test_a_push_over_http_keeps_the_token_out_of_arguments_and_names_a_missing_scope(
    repository, gitea, tmp_path
):
    repository.push("main", {"a": "1"})
    repository.push("topic", {"a": "2"})
    repository.call("POST", "/pulls", head="topic", base="main", title="Edit")
    # Gitea runs its own git, so this records only what docval starts.
    recorder = f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments\nexec {shutil.which("git")} "$@"\n'
    (make_site(tmp_path / "bin", {"git": recorder}) / "git").chmod(0o755)
    site = make_site("site", {"index.html": page("")})
    target = f"git+{repository.url}.git#gh-pages"

    def attempt(token, status, target=target):
        env = {"DOCVAL_TOKEN": token, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        flags = ["--pr", 1, "--forge", f"gitea+{repository.url}"]
        output = publish(site, target, *flags, env=env, status=status)
        seen = output + (tmp_path / "arguments").read_text()
        assert (
            token not in seen and base64.b64encode(f"oauth2:{token}".encode()).decode() not in seen
        )
        return output

    assert "write:repository" in attempt(gitea.add_token("acme", "read:repository"), 1)
    assert "write:issue" in attempt(gitea.add_token("acme", "write:repository,read:issue"), 1)
    assert "Comment: created" in attempt(repository.token, 0)
    with_login = target.replace("//", f"//acme:{repository.token}@").replace("gh-pages", "other")
    assert "Comment: unchanged" in attempt(repository.token, 0, with_login)
    assert "push" in (tmp_path / "arguments").read_text()
    for branch in ("gh-pages", "other"):
        assert "pull request #1" in repository.call("GET", f"/raw/pr-1/index.html?ref={branch}")


GALLERY = {
    "docs/conf.py": (
        'extensions = ["docval", "sphinx_gallery.gen_gallery"]\nhtml_theme = "furo"\n'
        'sphinx_gallery_conf = {"examples_dirs": "../examples", "gallery_dirs": "gallery"}\n'
    ),
    "docs/index.rst": "Library\n=======\n\n>>> 1\n2\n\n.. toctree::\n\n   gallery/index\n",
    "examples/GALLERY_HEADER.rst": "Gallery\n=======\n",
    "examples/plot_line.py": (
        '"""\nLine\n====\n"""\nimport time\nimport matplotlib.pyplot as plt\n\n'
        'print(object(), f"took {time.time() % 1:.6f} s")\n'
        'plt.plot(eval(open("../points").read()))\n'
    ),
    "points": "[1, 2, 3]",
}


def test_two_builds_of_a_gallery_differ_in_no_page_until_a_plot_changes():
    def rebuild():
        shutil.rmtree("docs/gallery", ignore_errors=True)
        build("-D", "docval_cache=0")

    make_site(".", GALLERY)
    rebuild()
    publish("_build", "www", "--main")
    rebuild()
    page = "gallery/plot_line.html"
    assert Path("_build", page).read_text() != Path("www", page).read_text()
    assert "**Pages:** none changed." in publish("_build", "www", "--pr", 1, "--dry-run")
    make_site(".", {"points": "[3, 1, 2]"})
    rebuild()
    assert f"Changed: `{page}`" in publish("_build", "www", "--pr", 1, "--dry-run")
