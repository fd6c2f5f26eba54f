"""Publishing to a folder, a git branch and MinIO."""

import datetime
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import requests
from preview_support import COMMAND, commit, docval, git, make_site, page, publish

from docval.preview import layout, publishing, serve
from docval.preview.errors import ServiceError
from docval.preview.hosts import folder as folder_host
from docval.preview.hosts import open_host, s3_lock
from docval.preview.hosts.base import Update, constant, stages

A, B = "a" * 40, "b" * 40


def held(target):
    with open_host(target) as host:
        return {path: host.read(path) for path in host.files("")}


def site(name, **files):
    return make_site(name, {"index.html": page(f"<p>{name}</p>"), "_static/a.css": "p{}", **files})


def test_a_preview_has_a_banner_and_noindex_but_no_doctrees_or_caches(target):
    debris = [
        ".doctrees/environment.pickle",
        "x/a.doctree",
        ".docval_cache/a",
        ".buildinfo",
        ".htaccess",
    ]
    kept = {'guide/é "x".html': page(""), ".gitignore": "*"}
    publish(site("one", **kept, **dict.fromkeys(debris, "x")), target, "--pr", 7, "--commit", A)
    files = held(target)
    assert {path for path in files if "_docval/" not in path} - {".nojekyll"} == {
        f"pr-7/{name}" for name in ("index.html", "_static/a.css", *kept)
    }
    nested = files['pr-7/guide/é "x".html'].decode()
    assert '<meta name="robots" content="noindex, nofollow"></head>' in nested
    assert "pull request #7" in nested and A[:12] in nested
    assert 'src="../_docval/preview.js"' in nested
    assert files["pr-7/_static/a.css"] == b"p{}"


def test_only_what_changed_is_written_again(target):
    pages = {f"p{i}.html": page(str(i)) for i in range(5)}
    publish(site("one", **pages, gone="x"), target, "--pr", 1, "--commit", A)
    assert "0 written, 10 unchanged" in publish("one", target, "--pr", 1, "--commit", A)
    site("two", **{**pages, "p0.html": page("new")})
    # The changed page, the index, the script and the manifest.
    assert "4 written, 5 unchanged, 1 deleted" in publish("two", target, "--pr", 1, "--commit", B)
    files = held(target)
    assert "pr-1/gone" not in files
    assert [
        B[:12].encode() in files[f"pr-1/{n}"] for n in ("p0.html", "p1.html", layout.SCRIPT)
    ] == [True, False, True]


def test_the_main_site_and_each_preview_leave_the_others_alone(target):
    with open_host(target) as host:
        host.update("", lambda _: Update({"CNAME": constant(b"docs.example.org")}))
    for number in (1, 12):
        publish(site("preview"), target, "--pr", number)
    previews = {path: data for path, data in held(target).items() if path.startswith("pr-12/")}
    publish(site("old", **{"sub/old.html": page("")}), target, "--main")
    publish(site("new"), target, "--main")
    assert "Removed the preview of #1" in docval("preview", "remove", "--pr", 1, "--to", target)
    assert "There is no preview" in docval("preview", "remove", "--pr", 1, "--to", target)
    files = held(target)
    assert {path: data for path, data in files.items() if path.startswith("pr-")} == previews
    assert files["index.html"] == Path("new/index.html").read_bytes()
    assert "CNAME" in files and "sub/old.html" not in files


@pytest.mark.parametrize("which", [["--pr", 1], ["--main"]], ids=["preview", "main"])
@pytest.mark.parametrize("kind", ["folder", "git"])
def test_a_file_may_become_a_folder_and_back(kind, which, tmp_path, remote):
    target = f"git+{remote}#pages" if kind == "git" else str(tmp_path / "www")
    for name in ("x", "x/y", "x"):
        publish(site(os.urandom(4).hex(), **{name: "data"}), target, *which)
        found = [path.removeprefix("pr-1/") for path in held(target)]
        assert [path for path in found if path.startswith("x")] == [name]


@pytest.mark.parametrize("which", [["--pr", 1], ["--main"]], ids=["preview", "main"])
def test_an_older_commit_never_replaces_a_newer_one(target, which):
    git("init", "--quiet")
    # The child's clock is behind its parent's, so only ancestry gives the right order.
    older, newer = commit("older", time=50), commit("newer", time=0)
    publish(site("newer"), target, *which, "--commit", newer)
    assert "which is newer" in publish(site("older"), target, *which, "--commit", older)
    index = "pr-1/index.html" if "--pr" in which else "index.html"
    assert b"<p>newer</p>" in held(target)[index]


def test_commits_are_ordered_after_a_rebase_and_in_a_shallow_clone(tmp_path, monkeypatch):
    target = str(tmp_path / "www")
    git("init", "--quiet")
    root, first = commit("root"), commit("first", time=10)
    git("clone", "--quiet", "--depth=1", Path.cwd().as_uri(), tmp_path / "shallow")
    commit("second", time=10)
    publish(site("second"), target, "--pr", 1)
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path / "shallow")
        assert "which is newer" in publish(site("first"), target, "--pr", 1)
    git("checkout", "--quiet", root)
    commit("rebased", time=20)
    assert "Published" in publish(site("rebased"), target, "--pr", 1)
    assert "which is newer" in publish(site("first"), target, "--pr", 1, "--commit", first[:8])


def test_without_a_known_commit_the_last_publisher_wins(tmp_path):
    for name, flags in [
        ("a", ["--commit", A]),
        ("b", ["--commit", B]),
        ("c", []),
        ("d", ["--commit", A]),
    ]:
        publish(site(name), tmp_path / "www", "--pr", 1, *flags)
        assert f"<p>{name}</p>" in (tmp_path / "www/pr-1/index.html").read_text()


def at_once(commands):
    started = [
        subprocess.Popen(
            [*COMMAND, "preview", "publish", *map(str, command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        for command in commands
    ]
    outputs = [process.communicate(timeout=300)[0].decode() for process in started]
    assert [process.returncode for process in started] == [0] * len(started), outputs


def test_eight_publishers_at_once_to_one_branch_lose_nothing(remote):
    target = f"git+{remote.as_uri()}#gh-pages"
    # A slow server makes sure that they overlap.
    make_site(remote, {"hooks/pre-receive": "#!/bin/sh\nsleep 0.3\n"})
    (remote / "hooks/pre-receive").chmod(0o755)
    at_once([[site(f"s{n}"), "--to", target, "--pr", n] for n in range(1, 9)])
    for n in range(1, 9):
        assert f"<p>s{n}</p>" in git("show", f"gh-pages:pr-{n}/index.html", cwd=remote)
    assert git("rev-list", "--count", "gh-pages", cwd=remote) == "1"


def test_publishers_of_one_preview_at_once_leave_the_newest_whole(target):
    git("init", "--quiet")
    shas = [commit(str(n), time=n) for n in range(4)]
    sites = [site(f"s{n}", **{f"only{n}/{i}": "x" for i in range(20)}) for n in range(4)]
    at_once([[sites[n], "--to", target, "--pr", 1, "--commit", shas[n]] for n in (3, 1, 2, 0)])
    files = held(target)
    assert b"<p>s3</p>" in files["pr-1/index.html"]
    assert {path for path in files if "only" in path} == {f"pr-1/only3/{i}" for i in range(20)}


def test_an_interrupted_publish_leaves_the_old_preview(target):
    publish(site("old"), target, "--pr", 1)
    before = held(target)

    def interrupt():
        raise KeyboardInterrupt

    write = {
        "pr-1/index.html": constant(b"new"),
        "pr-1/a.png": constant(b"a"),
        "pr-1/b.png": interrupt,
    }
    with open_host(target) as host, pytest.raises(KeyboardInterrupt):
        host.update("pr-1/", lambda _: Update(write, ["pr-1/_static/a.css"]))
    assert before.items() <= held(target).items()
    publish("old", target, "--pr", 1)
    assert held(target) == before


def test_a_killed_publisher_leaves_the_folder_usable_and_unlocked(tmp_path):
    www = tmp_path / "www"
    publish(site("old"), www, "--pr", 1)
    before = held(str(www))
    dies_in_mid_write = (
        "import signal; from docval.preview.hosts import base, open_host\n"
        "write = {'pr-1/index.html': lambda: b'new', 'pr-1/a': lambda: signal.raise_signal(9)}\n"
        f"open_host({str(www)!r}).update('pr-1/', lambda _: base.Update(write))"
    )
    assert subprocess.run([sys.executable, "-c", dies_in_mid_write]).returncode == -9
    assert (www / ".docval-draft/pr-1/index.html").exists()
    assert {path: data for path, data in held(str(www)).items() if path.startswith("pr-")} == before
    publish("old", www, "--pr", 1)
    assert held(str(www)) == before


def test_a_folder_works_where_the_system_has_no_atomic_swap(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_host, "_exchange", lambda *_: False)
    www = tmp_path / "www"
    publish(site("old"), www, "--pr", 1)
    written = (www / "pr-1/_static/a.css").stat().st_mtime_ns
    publish(site("new"), www, "--pr", 1)
    (www / "pr-1").rename(
        www / ".docval-parked-pr-1"
    )  # As a kill between the two renames leaves it.
    publish("new", www, "--pr", 2)
    assert sorted(os.listdir(www)) == ["pr-1", "pr-2"]
    assert "<p>new</p>" in (www / "pr-1/index.html").read_text()
    assert (www / "pr-1/_static/a.css").stat().st_mtime_ns == written


def test_files_are_written_before_the_pages_that_point_to_them():
    paths = [layout.MANIFEST, "old.html", "old.css", "new.html", "new.png"]
    order = stages(paths, {layout.MANIFEST, "old.html", "old.css"})
    assert order == [[path] for path in reversed(paths)]


def test_the_branch_does_not_grow_and_keeps_the_commits_of_others(remote, tmp_path):
    git("init", "--quiet")
    make_site(".", {"CNAME": "docs.example.org"})
    git("add", "CNAME")
    theirs = commit("by hand")
    git("push", "--quiet", remote, "HEAD:refs/heads/gh-pages")
    for seed in range(6):
        payload = random.Random(seed).randbytes(200_000)
        publish(site("s", payload=payload), f"git+{remote}#gh-pages", "--pr", 1)
    assert git("rev-list", "gh-pages", cwd=remote).split()[1:] == [theirs]
    assert git("ls-tree", "--name-only", "gh-pages", cwd=remote).split() == [
        ".nojekyll",
        "CNAME",
        "pr-1",
    ]
    git("clone", "--quiet", "--bare", remote.as_uri(), tmp_path / "clone")
    assert sum(file.stat().st_size for file in (tmp_path / "clone").rglob("*.pack")) < 250_000


@pytest.mark.parametrize("commits_of_others", [0, 1, 3])
def test_a_push_sends_only_what_changed(remote, commits_of_others):
    git("init", "--quiet")
    for number in range(commits_of_others):
        git("push", "--quiet", remote, f"{commit(str(number))}:refs/heads/gh-pages")
    git("config", "receive.unpackLimit", "1", cwd=remote)  # Each push stays a pack.
    payload = random.Random(0).randbytes(300_000)
    for number, name in [(1, "one"), (1, "two"), (2, "three")]:
        publish(site(name, payload=payload), f"git+{remote.as_uri()}#gh-pages", "--pr", number)
    sizes = sorted(file.stat().st_size for file in remote.rglob("*.pack"))
    assert len(sizes) == 3 and sizes[1] < 10_000


def test_a_branch_that_refuses_forced_pushes_gets_ordinary_commits(remote):
    git("config", "receive.denyNonFastForwards", "true", cwd=remote)
    publish(site("one"), f"git+{remote}#gh-pages", "--pr", 1)
    assert "history will grow" in publish("one", f"git+{remote}#gh-pages", "--pr", 2)
    assert git("rev-list", "--count", "gh-pages", cwd=remote) == "2"


def test_a_remote_can_be_named_and_the_users_clone_is_not_touched(remote, monkeypatch):
    git("init", "--quiet")
    head = commit("work")
    git("remote", "add", "origin", remote)
    monkeypatch.setenv("GIT_DIR", str(Path(".git").resolve()))  # As in a hook.
    publish(site("one"), "git+origin#gh-pages", "--pr", 1)
    assert git("for-each-ref", "--format=%(objectname)") == head
    monkeypatch.delenv("GIT_DIR")
    assert head[:12] in git("show", "gh-pages:pr-1/index.html", cwd=remote)


def test_a_jekyll_site_stays_one(remote):
    git("init", "--quiet")
    make_site(".", {"_config.yml": ""})
    git("add", "_config.yml")
    commit("jekyll")
    git("push", "--quiet", remote, "HEAD:refs/heads/gh-pages")
    assert "Jekyll" in publish(site("one"), f"git+{remote}#gh-pages", "--pr", 1)
    assert ".nojekyll" not in git("ls-tree", "gh-pages", cwd=remote)


def test_s3_gets_content_types_and_handles_more_than_a_thousand_keys(s3):
    files = {f"n/{i}": "" for i in range(1005)}
    target = f"s3://{s3.bucket}"
    publish(site("one", **files, **{"f.woff2": "x"}), target, "--pr", 1)
    for key, kind in [("index.html", "text/html; charset=utf-8"), ("f.woff2", "font/woff2")]:
        assert s3.head_object(Bucket=s3.bucket, Key=f"pr-1/{key}")["ContentType"] == kind
    assert "0 written" in publish("one", target, "--pr", 1)
    docval("preview", "remove", "--pr", 1, "--to", target)
    assert s3.list_objects_v2(Bucket=s3.bucket)["KeyCount"] == 0


def test_an_s3_lock_is_renewed_while_held_and_lapses_when_abandoned(s3, monkeypatch):
    monkeypatch.setattr(s3_lock, "LEASE", 1.5)
    s3.put_object(Bucket=s3.bucket, Key="lock", Body=b"of a publisher that was killed")
    events = []

    def second():
        with s3_lock.Lock(s3, s3.bucket, "lock"):
            events.append("second")

    rival = threading.Thread(target=second)
    with s3_lock.Lock(s3, s3.bucket, "lock"):
        rival.start()
        time.sleep(4)
        events.append("first")
    rival.join()
    assert events == ["first", "second"]


def test_a_publisher_that_lost_its_s3_lock_stops(s3, monkeypatch):
    monkeypatch.setattr(s3_lock, "LEASE", 0.3)

    def plan(_):
        s3.put_object(Bucket=s3.bucket, Key="_docval/locks/pr-1", Body=b"another's")
        time.sleep(0.4)
        return Update({"pr-1/index.html": constant(b"late")})

    with open_host(f"s3://{s3.bucket}") as host:
        with pytest.raises(ServiceError, match="lapsed"):
            host.update("pr-1/", plan)
        assert host.files("pr-1/") == {}


def test_s3_faults_are_named(s3, monkeypatch):
    assert "NoSuchBucket" in publish(site("one"), "s3://no-such-bucket", "--pr", 1, status=1)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    output = publish("one", f"s3://{s3.bucket}", "--pr", 1, status=1)
    assert "SignatureDoesNotMatch" in output and "wrong-secret" not in output


def test_a_sweep_removes_old_previews_and_nothing_else(target, monkeypatch):
    with open_host(target) as host:
        host.update("", lambda _: Update({"pr-3/of-another-tool.html": constant(b"x")}))
    publish(site("one"), target, "--pr", 2)
    long_ago = (datetime.date.today() - datetime.timedelta(days=40)).isoformat()
    monkeypatch.setattr(publishing, "_today", lambda: long_ago)
    publish("one", target, "--pr", 1)
    publish("one", target, "--main")
    before = held(target)
    assert "Would remove the preview of #1" in docval(
        "preview", "sweep", "--to", target, "--dry-run"
    )
    assert "No preview" in docval("preview", "sweep", "--to", target, "--older-than", 50)
    assert held(target) == before
    docval("preview", "sweep", "--to", target)
    assert held(target) == {path: data for path, data in before.items() if "pr-1/" not in path}


def test_the_previews_published_longest_ago_make_room(target, monkeypatch):
    Path("pyproject.toml").write_text('[tool.docval.preview]\nmax-total-size = "450kB"')
    with open_host(target) as host:
        host.update("", lambda _: Update({"pr-9/of-another-tool.html": constant(b"x")}))

    def previews_after(day, kilobytes, *flags):
        monkeypatch.setattr(publishing, "_today", lambda: f"2030-01-0{day}")
        output = publish(site("one", data="x" * 1000 * kilobytes), target, *flags)
        with open_host(target) as host:
            return host.previews(), "Warning" in output

    previews_after(1, 100, "--main")
    for day, number in enumerate((3, 1, 2), 1):
        previews_after(day, 100, "--pr", number)
    assert previews_after(4, 100, "--pr", 4) == ([1, 2, 4, 9], False)
    assert previews_after(5, 300, "--main") == ([4, 9], False)
    # Removing the others would not be enough, so they stay.
    assert previews_after(6, 200, "--pr", 5) == ([4, 5, 9], True)


def test_serve_shows_a_preview_and_nothing_outside_the_target(target, tmp_path):
    publish(site("one"), target, "--pr", 1)
    (tmp_path / "private").write_text("private")
    with open_host(target) as host, serve.server(host, 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert "<p>one</p>" in requests.get(f"{url}/pr-1").text
        assert "text/css" in requests.get(f"{url}/pr-1/_static/a.css?v=1").headers["Content-Type"]
        assert 'href="pr-1/"' in requests.get(url).text
        for path in ("..%2fprivate", f"%2f{tmp_path}/private", "pr-2/"):
            assert requests.get(f"{url}/{path}").status_code == 404
        server.shutdown()


def test_the_serve_command_prints_the_address_of_the_preview(tmp_path):
    publish(site("one"), tmp_path / "www", "--pr", 4)
    assert "holds no preview of #5" in docval(
        "preview", "serve", tmp_path / "www", "--pr", 5, status=2
    )
    command = [*COMMAND, "preview", "serve", tmp_path / "www", "--pr", "4", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "<p>one</p>" in requests.get(process.stdout.readline().split()[1]).text
        finally:
            process.kill()
