"""Examples change no file of the user's, reach no service and see no credential."""

import http.server
import json
import os
import threading
from pathlib import Path

import pytest
from pytest_runs import run_pytest
from sphinx_site import Site
from support import Project, check_here

from docval.core import linux

pytestmark = pytest.mark.skipif(bool(linux.missing_facility()), reason="the system cannot confine")

LACKING = Path(__file__).parents[1] / "lacking.py"
HARM_BY_PYTHON = [
    "shutil.rmtree(home + '/.shapes')",
    "shutil.rmtree(home + '/.cache/shapes', ignore_errors=True)",
    "open(home + '/.shapes/config', 'a').write('more')",
    "os.symlink(home + '/.shapes/config', 'link'); open('link', 'w')",
    "os.link(home + '/.shapes/config', 'hard'); open('hard', 'w')",
    "os.rename(home + '/.shapes', 'taken')",
    "os.chmod(home + '/.shapes/config', 0o777)",
    "sqlite3.connect(home + '/.shapes/new.db').execute('create table t(a)')",
]
HARM_BY_C = [
    "assert ctypes.CDLL(None).fopen(os.fsencode(home + '/.shapes/config'), b'w')",
    "subprocess.run(['rm', '-r', home + '/.shapes'], check=True)",
    "os.system('chmod 777 ~/.shapes/config 2>/dev/null')",
]
HARM_BY_TORCH = ["import torch; torch.save(1, home + '/.shapes/config')"]
CELLS = {
    "import os, shutil\nprint(open('model.pt').read(), open('../data.csv').read())": "mine mine",
    "print(sorted(name for _, _, names in os.walk('runs') for name in names))": "['log']",
    "print('!', file=open('notes', 'a'), end='', flush=True)\nprint(open('notes').read())": "mine!",
    "shutil.rmtree('runs')\nos.mkdir('runs')\nprint(os.listdir('runs'))": "[]",
    "open('latest', 'w').write('new')\nprint(open('model.pt').read())": "new",
    "print(os.path.getsize('large.pt'))": str(2**33),
    "open('large.pt', 'w').write('new')\nprint(open('large.pt').read())": "new",
}
CHILD_CELL = {"os.system('echo -n sh > ../data.csv')\nprint(open('../data.csv').read())": "sh"}
TORCH_CELL = {"import torch\ntorch.save(7, 'other.pt')\nprint(torch.load('other.pt'))": "7"}


def furnish(project, harm, cells):
    """A home and a checkout with files to lose. Gives the environment, and the files' state."""
    home = Project(project.root.parent / "home")
    for name in (".shapes/config", ".cache/shapes/weights"):
        home.write(name, "mine")
    for name in ("data.csv", "docs/model.pt", "docs/notes", "docs/runs/old/log"):
        project.write(name, "mine")
    for name in ("large.pt", "other.pt"):
        os.truncate(project.write(f"docs/{name}", ""), 2**33)  # Sparse, so it takes no room.
    (project.root / "docs/latest").symlink_to("model.pt")
    (project.root / "docs/out").symlink_to(home.root / ".shapes/config")
    project.configure('scope = "all"\ncache = false\npaths = ["docs"]\njobs = 1')
    head = "import ctypes, os, shutil, sqlite3, subprocess\nhome = os.path.expanduser('~')"
    blocks = (f".. code:: python\n\n   {'; '.join(code.splitlines())}\n" for code in (head, *harm))
    project.write("docs/page.rst", "Page\n====\n\n" + "\n".join(blocks))
    stream = {"output_type": "stream", "name": "stdout"}
    listed = [
        {"cell_type": "code", "metadata": {}, "execution_count": 1, "source": source}
        | {"outputs": [stream | {"text": f"{text}\n"}] * bool(text)}
        for source, text in (cells | {"open('out', 'w')": ""}).items()
    ]
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": listed}
    project.write("docs/notebook.ipynb", json.dumps(notebook))
    return {"HOME": str(home.root), "XDG_CACHE_HOME": ""}


def state(project):
    home = project.root.parent / "home"
    folders = (project.root / "docs", home / ".shapes", home / ".cache/shapes")
    files = [project.root / "data.csv", *(file for it in folders for file in it.rglob("*"))]
    return {
        file: (it.st_mtime_ns, it.st_size, it.st_mode) for file in files for it in [file.lstat()]
    }


def assert_contained(report, harm, cells):
    results = {Path(example["path"]).stem: example for example in report["examples"]}
    assert [finding for it in results.values() for finding in it["findings"]] == []
    reasons = [it["reason"] for it in results["page"]["outcomes"] if it["state"] == "skipped"]
    assert len(reasons) >= len(harm)
    assert sum("`writable`" in reason for reason in reasons) >= len(harm), reasons
    assert results["notebook"]["claims"]["by_value"] == len(cells)
    assert "~/.shapes/config" in results["notebook"]["reason"]


@pytest.mark.parametrize("front_end", ["command", "pytest", "pytest with a fixture", "sphinx"])
def test_no_front_end_changes_a_file(tmp_path, front_end):
    project = Site(tmp_path / "project", 'docval_paths = ["docs/notebook.ipynb"]')
    harm, cells = HARM_BY_PYTHON + HARM_BY_C + HARM_BY_TORCH, CELLS | CHILD_CELL | TORCH_CELL
    env = furnish(project, harm, cells)
    before = state(project)
    if front_end == "command":
        run = project.check(env=env)
    elif front_end == "sphinx":
        run = project.build(builder="docval", env=env)
    else:
        mode = "--docval-mode=" + ("in-process" if "fixture" in front_end else "auto")
        file = tmp_path / "report.json"
        run = run_pytest(project, "--docval", mode, f"--docval-set=json={file}", "docs", env=env)
        run.report = json.loads(file.read_text())
    assert run.status == 0, run.output
    assert state(project) == before
    assert_contained(run.report, harm, cells)
    assert "This system" not in run.output


@pytest.mark.parametrize("lacks", ["privileges", "namespaces", "namespaces,landlock,seccomp"])
def test_a_system_that_offers_less_still_loses_no_file(project, tmp_path, lacks):
    has_kernel = "landlock" not in lacks
    harm = HARM_BY_PYTHON + (HARM_BY_C if has_kernel else HARM_BY_TORCH)
    cells = CELLS | (CHILD_CELL if has_kernel else TORCH_CELL)
    env = furnish(project, harm, cells)
    before, file = state(project), tmp_path / "report.json"
    run = project.python(LACKING, lacks, "-Pm", "docval", "check", "--json", file, env=env)
    assert run.status == 0, run.output
    assert state(project) == before
    assert_contained(json.loads(file.read_text()), harm, cells)
    assert ("This system has no Landlock" in run.output) != has_kernel


def page(project, name, *blocks):
    project.write(name, "\n".join(f"```python\n{block}\n```\n" for block in blocks))


def test_writable_folders_and_caches_take_writes(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    files = [tmp_path / "data/a", tmp_path / "cache/b", project.root / "kept/c"]
    project.configure(f'cwd = "root"\nwritable = ["{tmp_path}/data", "kept"]')
    page(project, "a.md", *(f">>> open('{file}', 'w').close()" for file in files))
    assert [it.status for it in check_here(project).values()] == ["passed"]
    assert all(file.exists() for file in files)


def test_an_example_does_not_see_what_another_wrote_into_the_project(project):
    for name in "ab":
        page(project, f"{name}.md", ">>> import os\n>>> os.mkdir('runs')")
    assert {it.status for it in check_here(project, cwd="root", jobs=1).values()} == {"passed"}
    assert not (project.root / "runs").exists()


def test_a_mirror_is_private_to_each_example_and_the_cache_sees_through_it(project):
    project.configure('cwd = "root"\njobs = 1')
    for name in "ab":
        page(
            project, f"{name}.md", ">>> open('data/out', 'x').close(); open('data/in').read()\n'1'"
        )
    for text, tally in ("1", "2 passed"), ("2", "2 failed"):
        project.write("data/in", text)
        assert tally in project.python(LACKING, "namespaces", "-Pm", "docval", "check").output


def test_a_peers_prompts_write_as_under_the_peer(project):
    project.write("a.rst", ">>> open('made', 'w').close()\n")
    assert [it.status for it in check_here(project, dialect="doctest").values()] == ["passed"]
    assert (project.root / "made").exists()


def test_under_pytest_plain_blocks_start_in_an_empty_folder(project):
    project.configure('scope = "all"')
    page(project, "plain.md", "import os\nassert os.listdir() == []")
    page(project, "prompts.md", ">>> import os\n>>> os.remove('pyproject.toml')")
    run = run_pytest(project, "--docval", "plain.md", "prompts.md")
    assert list(run.outcomes.values()) == ["passed", "passed"], run.output
    assert (project.root / "pyproject.toml").exists()


@pytest.fixture
def service():
    """The user's own server, and the requests that it got."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


IMPORTS = "import os, random, subprocess, sys; from urllib.request import urlopen"


def by_a_child(url):
    code = f"import urllib.request as u; u.urlopen('{url}')"
    return f"subprocess.run([sys.executable, '-c', {code!r}], capture_output=True).returncode"


def test_plain_blocks_reach_only_their_own_servers(project, service):
    own = """
import http.server, threading
server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f'http://localhost:{server.server_port}'
assert urlopen(url).status == 200
subprocess.check_call([sys.executable, '-c', f'import urllib.request as u; u.urlopen("{url}")'])
"""
    page(project, "own.md", IMPORTS, own)
    reaching = (
        f"urlopen('{service.url}/plain')",
        f"assert {by_a_child(service.url + '/child')} == 0",
    )
    page(project, "users.md", IMPORTS, *reaching, f">>> _ = urlopen('{service.url}/prompt')")
    results = check_here(project, scope="all")
    assert results["own.md"].status == "passed", results["own.md"]
    reasons = [it.reason for it in results["users.md"].outcomes if it.reason]
    assert len(reasons) == 2 and all("offline = false" in reason for reason in reasons)
    assert service.requests == ["/prompt"]
    assert check_here(project, scope="all", offline=False)["users.md"].status == "passed"
    assert service.requests[1:] == ["/plain", "/child", "/prompt"]


@pytest.mark.parametrize("dialect", ["docval", "doctest"])
def test_experiments_repeat_no_effect(project, service, tmp_path, dialect):
    log = tmp_path / "shared/log"
    pages = {
        "apart": f"_ = urlopen('{service.url}/apart')\n>>> [random.random()]\n(0.5,)",
        "drawn": f"urlopen('{service.url}/drawn').status + random.random()\n200.5",
        "wrong": f"urlopen('{service.url}/wrong').status\n404",
        "child": f"{by_a_child(service.url + '/child')} + random.random()\n0.5",
        "after": f"_ = urlopen('{service.url}/after'); open('f', 'w').close()\n"
        ">>> os.path.exists('f')\nTrue\n>>> random.random()\n0.5",
        "write": f"open('{log}', 'a').write('x') + random.random()\n1.5",
    }
    log.parent.mkdir()
    for name, text in pages.items():
        project.write(f"{name}.rst", f">>> {IMPORTS}\n>>> {text}\n")
    results = check_here(project, dialect=dialect, writable=(str(log.parent),))
    assert sorted(service.requests) == ["/after", "/apart", "/child", "/drawn", "/wrong"]
    assert log.read_text() == "x"
    assert results["apart.rst"].status == results["wrong.rst"].status == "failed"
    assert results["after.rst"].status == ("passed" if dialect == "docval" else "failed")
    for name in ("drawn.rst", "child.rst", "write.rst"):
        if dialect == "doctest":  # The peer's verdict.
            assert results[name].status == "failed"
        else:
            assert results[name].status == "partial"
            assert "would repeat" in next(iter(results[name].claims.unchecked))


def test_credentials_are_hidden_unless_an_example_asks(project, tmp_path, monkeypatch):
    Project(tmp_path / "home").write(".aws/credentials", "made up")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HUB_TOKEN", "made_up_0123456789")
    shell = "subprocess.getoutput('echo $HUB_TOKEN; cat ~/.aws/* 2>/dev/null')"
    page(project, "blind.md", f">>> {IMPORTS}\n>>> {shell}, os.getenv('HUB_TOKEN')\n('', None)")
    page(project, "variable.md", ">>> import os\n>>> os.environ['HUB_TOKEN']")
    page(project, "file.md", ">>> import os\n>>> open(os.path.expanduser('~/.aws/credentials'))")
    asks = ">>> import os  # docval: +REQUIRES(env:HUB_TOKEN)\n>>> len(os.environ['HUB_TOKEN'])\n18"
    page(project, "asks.md", asks)
    results = check_here(project, jobs=1)
    assert results["blind.md"].status == results["asks.md"].status == "passed"
    assert "REQUIRES(env:HUB_TOKEN)" in results["variable.md"].reason
    assert "~/.aws" in results["file.md"].reason


def test_a_long_temporary_folder_leaves_room_for_sockets(project, tmp_path):
    (temporary := tmp_path / ("t" * 60)).mkdir()
    listen = ">>> from multiprocessing.connection import Listener\n>>> Listener().close()"
    page(project, "a.md", listen)
    assert project.check(env={"TMPDIR": str(temporary)}).statuses == {"a.md": "passed"}
    assert not list(temporary.iterdir())
    links = (link for link in Path("/tmp").glob("docval-*") if link.is_symlink())
    assert temporary not in (link.resolve().parent for link in links)
