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
    assert list(found) == ["new", "upstream", "flaky", "fixed", "unclassified"]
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
        (failed(WRONG, reason="no cuda"), example("a", "partial", reason="no cuda"), "fixed"),
        (failed(WRONG), example("a", "partial", reason="+SKIP"), None),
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
