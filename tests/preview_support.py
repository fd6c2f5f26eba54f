"""Sites, reports and repositories for the tests of previews."""

import json
import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from docval.frontends.cli import main

COMMAND = [sys.executable, "-P", "-m", "docval"]


def docval(*arguments, status=0, env=None):
    """Run the command in this process, and return all that it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def publish(site, target, *arguments, **options):
    return docval("preview", "publish", site, "--to", target, *arguments, **options)


def page(body, title="Title", sidebar=""):
    return (
        f'<!doctype html><html><head><meta charset="utf-8"><title>{title}</title></head><body>'
        f'<nav>{sidebar}</nav><div role="main"><h1>{title}</h1>{body}</div></body></html>'
    )


def make_site(folder, files):
    for name, content in files.items():
        file = Path(folder) / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder)


def finding(message="the output differs", **fields):
    defaults = {"code": "output", "severity": "error", "path": "docs/a.md", "line": 7}
    return {**defaults, "message": message, **fields}


def example(name, status="passed", *findings, **fields):
    claims = {"documented": 2, "by_value": 2, "by_structure": 0}
    defaults = {"id": name, "path": name, "line": 1, "claims": claims}
    return {**defaults, "status": status, "findings": list(findings), **fields}


def write_report(file, *examples):
    Path(file).write_text(json.dumps({"format": 1, "examples": examples}))
    return Path(file)


def git(*arguments, cwd=None, time=None):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    dated = {"GIT_COMMITTER_DATE": f"{1_700_000_000 + time} +0000"} if time is not None else {}
    done = subprocess.run(
        ["git", *identity, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **dated},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(message, time=0, cwd=None):
    git("commit", "--quiet", "--allow-empty", "--message", message, cwd=cwd, time=time)
    return git("rev-parse", "HEAD", cwd=cwd)


def actions_environment(folder, server, api, event, repository="acme/lib", token="t0ken-secret"):
    """The variables of a GitHub Actions job."""
    file = Path(folder) / "event.json"
    file.write_text(json.dumps({"repository": {"default_branch": "main"}, **event}))
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_SERVER_URL": server,
        "GITHUB_API_URL": api,
        "GITHUB_REPOSITORY": repository,
        "GITHUB_EVENT_PATH": str(file),
        "GITHUB_TOKEN": token,
    }


def workflow_run(sha, branch, repository="acme/lib", event="pull_request"):
    """The event that the publishing job gets. For a fork, GitHub lists no pull request in it."""
    run = {"event": event, "head_sha": sha, "head_branch": branch, "pull_requests": []}
    return {"workflow_run": {**run, "head_repository": {"full_name": repository}}}
