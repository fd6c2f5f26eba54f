"""`docval compare`, and finding the merge base's report."""

import json
import threading
from pathlib import Path

import pytest
from preview_support import (
    commit,
    docval,
    example,
    finding,
    git,
    make_site,
    page,
    publish,
    write_report,
)

from docval.preview import baselines, serve
from docval.preview.hosts import open_host

WRONG = finding("expected 1, got 2")


def groups(*flags, status):
    docval("compare", "head.json", *flags, "--json", "out.json", status=status)
    found = json.loads(Path("out.json").read_text())
    assert list(found) == ["new", "upstream", "flaky", "fixed", "unclassified", "lost", "changed"]
    return {group: ids for group, ids in found.items() if ids}


def failed(*findings, **fields):
    return example("a", "failed", *findings, **fields)


@pytest.mark.parametrize(
    ("base", "head", "group"),
    [
        (example("a"), failed(WRONG), "new"),
        (example("other"), failed(WRONG), "new"),
        (example("a", "skipped"), failed(WRONG), "new"),
        (failed(WRONG), failed({**WRONG, "line": 90}), "upstream"),
        (failed(WRONG), failed(finding("expected 1, got 3")), "new"),
        (failed(WRONG), failed({**WRONG, "code": "error"}), "new"),
        (failed(WRONG), failed(WRONG, finding("another")), "new"),
        (failed(WRONG), failed(WRONG, WRONG), "new"),
        (failed(WRONG), failed(WRONG, finding("a remark", severity="note")), "upstream"),
        (failed(WRONG, finding("another")), failed(WRONG), "upstream"),
        (failed(WRONG), failed(), "new"),
        (
            failed(finding("<A at 0x7f0011223344>")),
            failed(finding("<A at 0x7f00aabbccdd>")),
            "upstream",
        ),
        (failed(finding(fingerprint="1")), failed(finding(fingerprint="2")), "new"),
        (failed(finding("x", fingerprint="1")), failed(finding("y", fingerprint="1")), "upstream"),
        (failed(finding()), failed(finding(fingerprint="1")), "upstream"),
        (example("old.a", "failed", WRONG), failed(WRONG, names=["a", "old.a"]), "upstream"),
        (example("a"), example("a", "flaky", WRONG), "flaky"),
        (example("a", "flaky", WRONG), failed(WRONG), "flaky"),
        (example("a", "flaky", WRONG), failed(finding("another")), "new"),
        (failed(WRONG), example("a"), "fixed"),
        (failed(WRONG), example("a", "skipped"), None),
        (failed(WRONG), example("other"), None),
        (failed(WRONG), failed(WRONG, known=True), None),
    ],
)
def test_each_failure_falls_in_its_group(base, head, group):
    write_report("base.json", base)
    write_report("head.json", head)
    found = groups("--base", "base.json", status=int(group == "new"))
    assert found == ({group: ["a"]} if group else {})


@pytest.mark.parametrize("flags", [[], ["--base", "missing.json"], ["--from", "nothing-published"]])
def test_without_the_bases_report_failures_are_unclassified(flags):
    write_report("head.json", failed(WRONG), example("b", "flaky"))
    assert groups(*flags, status=1) == {"flaky": ["b"], "unclassified": ["a"]}
    write_report("head.json", example("a"))
    assert groups(*flags, status=0) == {}


def test_a_damaged_base_is_an_error():
    write_report("head.json", example("a"))
    Path("base.json").write_text("{\n!")
    assert "base.json:2" in docval("compare", "head.json", "--base", "base.json", status=2)


def publish_main(target, sha, *examples):
    site = make_site("site", {"index.html": page(sha)})
    publish(
        site, target, "--main", "--commit", sha, "--report", write_report("main.json", *examples)
    )


def branch_off_a_broken_commit(target):
    git("init", "--quiet")
    healthy, broken, mended = (commit(str(n), time=n) for n in range(3))
    publish_main(target, healthy, example("a"))
    publish_main(target, mended, example("a"))
    publish_main(target, broken, failed(WRONG))  # Its build ended last.
    git("checkout", "--quiet", broken)
    commit("pull request", time=9)
    write_report("head.json", failed(WRONG))
    return healthy


def test_the_report_of_the_merge_base_is_found(target):
    healthy = branch_off_a_broken_commit(target)
    output = docval("compare", "head.json", "--from", target)
    assert output.startswith("None of the failures comes from this pull request.")
    assert "mended on the main branch: rebase" in output
    git("checkout", "--quiet", healthy)
    assert groups("--from", target, status=1) == {"new": ["a"]}


def test_it_is_found_on_the_published_site_too():
    branch_off_a_broken_commit("www")
    with open_host("www") as host, serve.server(host, 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert groups("--from", url, status=0) == {"upstream": ["a"]}
        server.shutdown()


def test_it_is_found_in_the_clone_where_the_remote_is_out_of_reach(remote):
    branch_off_a_broken_commit(f"git+{remote}#gh-pages")
    git("remote", "add", "origin", remote)
    git("fetch", "--quiet", "origin")
    remote.rename(remote.with_name("gone"))
    assert groups("--from", "git+origin#gh-pages", status=0) == {"upstream": ["a"]}


def test_only_the_latest_commits_are_kept(monkeypatch):
    monkeypatch.setattr(baselines, "COMMITS_KEPT", 2)
    for digit in "1234":
        publish_main("www", digit * 40, example(digit))
    with open_host("www") as host:
        kept = [baselines.load(host, digit * 40) for digit in "1234"]
        assert [b and b.report.examples[0].id for b in kept] == [None, None, "3", "4"]
        assert baselines.text(host, kept[2].pages["index.html"])
        assert (len(host.files("_docval/commits/")), len(host.files("_docval/texts/"))) == (4, 2)


@pytest.mark.parametrize(
    ("before", "after", "group"),
    [
        ("at 2031-01-09T23:59:01.5+00:00", "at 2031-02-10T00:00:11.25+00:00", "upstream"),
        ("at Thu Jan  9 23:59:01 2031", "at Mon Feb 10 00:00:11 2031", "upstream"),
        ("Date: Thu, 09 Jan 2031 23:59:01 GMT", "Date: Mon, 10 Feb 2031 00:00:11 GMT", "upstream"),
        ("no runs/20310109-235901.log", "no runs/20310210-000011.log", "upstream"),
        ("expired at 1925769541.25", "expired at 1928448011.5", "upstream"),
        ("gave up after 0.53 s", "gave up after 12.1 s", "upstream"),
        ("no /tmp/run-a1/model.pt", "no /tmp/run-zz9/model.pt", "upstream"),
        ("no /scratch/tmpab_12cde", "no /scratch/tmp0z9y8x7w", "upstream"),
        ("no /builds/1/lib/a.pt", "no /home/ci/lib/a.pt", "upstream"),
        ("('127.0.0.1', 40211) refused", "('127.0.0.1', 5877) refused", "upstream"),
        ("http://localhost:40211/a", "http://localhost:5877/a", "upstream"),
        ("worker (pid(s) 311) exited", "worker (pid(s) 40877) exited", "upstream"),
        ("object 140211887766544", "object 94211887766000", "upstream"),
        ("job 0b1e7c52-9d0a-4c1e-8f3a-5a6b7c8d9e0f", "job " + "7f" * 16, "upstream"),
        ("refused at 10:00:01", "denied at 10:00:02", "new"),
        ("no /tmp/a/model.pt", "no /tmp/b/data.pt", "new"),
        ("no /data/a.pt", "no /data/b.pt", "new"),
        ("size 40211", "size 5877", "new"),
        ("timed out after 30 s", "timed out after 60 s", "new"),
        ("got 0.1925769541", "got 0.1928448011", "new"),
        ("got 0.20310109", "got 0.20310210", "new"),
        ("cannot process 12 items", "cannot process 16 items", "new"),
    ],
)
def test_what_varies_between_runs_is_no_new_failure(before, after, group):
    write_report("base.json", failed(finding(before, code="error")))
    write_report("head.json", failed(finding(after, code="error")))
    assert groups("--base", "base.json", status=int(group == "new")) == {group: ["a"]}


def test_real_errors_that_name_the_moment_stay_upstream(project):
    start = ">>> import datetime, os, tempfile, time\n"
    pages = {
        "time.rst": ">>> raise OSError('x' * 190 + f' {datetime.datetime.now()} {time.time()}')\n",
        "file.rst": ">>> open(os.path.basename(tempfile.mktemp()))\n",
        "pid.rst": ">>> raise OSError(f'pid {os.getpid()} at {id(object())}')\n",
        "other.rst": ">>> raise OSError(f'{time.time()} ' + 'x' * 300 + os.environ['CAUSE'])\n",
    }
    for report, lines in (("base", 0), ("head", 3)):
        for name, text in pages.items():
            project.write(name, "Text\n\n" * lines + start + text)
        project.docval("check", "--json", Path(f"{report}.json").absolute(), env={"CAUSE": report})
    assert groups("--base", "base.json", status=1) == {
        "new": ["other.rst"],
        "upstream": ["file.rst", "pid.rst", "time.rst"],
    }


def test_an_example_with_a_skipped_part_can_be_fixed_but_not_by_a_skip(project):
    skip = "  # doctest: +SKIP"
    rest = ">>> 5  # docval: +REQUIRES(module:not_installed)\n5\n"
    pages = {
        "output.rst": (">>> 1\n2\n" + rest, ">>> 1\n1\n" + rest),
        "error.rst": (">>> 1 / 0\n" + rest, ">>> 1 / 1\n" + rest),
        "skipped_output.rst": (rest + ">>> 0\n>>> 1\n2\n", rest + f">>> 0\n>>> 1{skip}\n2\n"),
        "skipped_error.rst": (">>> 0\n>>> 1 / 0\n", f">>> 0\n>>> 1 / 0{skip}\n"),
    }
    for index, report in enumerate(("base.json", "head.json")):
        for name, texts in pages.items():
            project.write(name, texts[index])
        project.docval("check", "--json", Path(report).absolute())
    assert groups("--base", "base.json", status=0) == {"fixed": ["error.rst", "output.rst"]}
